"""A launch as a stage of a chain: its axes, and the bytes that each operand touches along them."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from math import prod
from operator import mul
from typing import NamedTuple

from lazyt.ir.body import LaunchConstant, needed
from lazyt.ir.dtypes import INT64
from lazyt.ir.kernel import Launch, Schedule
from lazyt.ir.layout import Shape, Strides, may_overlap_itself, memory_order
from lazyt.lower_cpu.tiles import MAX_WORDS
from lazyt.runtime.program import Place, Run
from lazyt.runtime.timing import PlannedLaunch

_MAX_PIECES = 16


class Piece(NamedTuple):
    """A stretch of an axis, along which an address is linear."""

    start: int
    stop: int
    first: int  # the bytes at `start`
    slope: int


def bounds(pieces: tuple[Piece, ...]) -> tuple[int, int]:
    ends = [each.first + each.slope * step for each in pieces for step in (0, each.stop - each.start - 1)]
    return min(ends), max(ends)


class Footprint(NamedTuple):
    """An element's address is that of the slot, plus the offset, plus one term for each axis."""

    operand: int
    slot: int
    offset: int
    axes: tuple[tuple[Piece, ...], ...] | None  # None if values decide where a gather reads
    itemsize: int
    span: tuple[int, int]  # from the slot's address; no value comes from outside it
    is_written: bool
    is_gathered: bool


class Stage(NamedTuple):
    step: Run
    launch: Launch
    extents: Shape  # at least two, whose flat positions are the kernel's units
    footprints: tuple[Footprint, ...]  # the last is an output's

    @property
    def size(self) -> int:
        return prod(self.extents)

    def in_one_row(self) -> "Stage":
        """With a first axis of length 1, as suits a boundary row or a face."""
        still = (Piece(0, 1, 0, 0),)
        footprints = (each._replace(axes=each.axes and (still, *each.axes)) for each in self.footprints)
        return self._replace(extents=(1, *self.extents), footprints=tuple(footprints))


def stage_of(step: Run) -> Stage | None:
    """None unless any range of the kernel's units can run by itself, and is a range of elements."""
    if step.launch is None or len(step.arguments) > MAX_WORDS - 2 or not (found := _unplaced(step.launch)):
        return None
    extents, footprints = found[0], []
    for each in found[1]:
        if not isinstance(place := step.arguments[each.operand], Place):
            return None
        (low, high), by = each.span, place.offset
        footprints.append(each._replace(slot=place.slot, offset=each.offset + by, span=(low + by, high + by)))
    return Stage(step, step.launch.launch, extents, tuple(footprints))


@lru_cache(maxsize=256)
def _unplaced(planned: PlannedLaunch) -> tuple[Shape, list[Footprint]] | None:
    """The extents, and the footprints from each argument's address. A traced loop repeats its launches."""
    launch, kernel = planned.launch, planned.launch.kernel
    if planned.device != "cpu" or kernel.schedule is not Schedule.MAP:
        return None
    for operand, output in zip(kernel.operands[kernel.input_count :], launch.outputs, strict=True):
        if may_overlap_itself(launch.extents, output.strides, operand.dtype.itemsize):
            return None
    result = planned.graph.forms[launch.operands[-1].slot]
    extents, strides = _with_rows(launch, [result.shape[axis] for axis in memory_order(result.strides)])
    shifts = {each.detail: each.args[0] for each in kernel.body if each.op == "load" and each.args}
    spans, footprints = iter(launch.spans), []
    for number, (operand, reference) in enumerate(zip(kernel.operands, launch.operands, strict=True)):
        span = next(spans) if operand.gathered else None
        if operand.is_index:
            continue
        offset, size = reference.offset, operand.dtype.itemsize
        if span:
            axes = _gathered(launch, extents, strides, number, shifts[number])
        else:
            axes = tuple((Piece(0, n, 0, by),) for n, by in zip(extents, strides[number], strict=True))
            lows, highs = zip(*map(bounds, axes), strict=True)
            span = offset + sum(lows), offset + sum(highs) + size
        is_written = number >= kernel.input_count
        footprints.append(
            Footprint(number, reference.slot, offset, axes, size, span, is_written, operand.gathered)
        )
    return extents, footprints


def _with_rows(launch: Launch, shape: list[int]) -> tuple[Shape, list[Strides]]:
    """The extents and each operand's strides, with the axes that the fuser joined taken apart again."""
    extents, strides = list(launch.extents), [list(each.strides) for each in launch.operands]
    indices = [own for own, operand in zip(strides, launch.kernel.operands, strict=True) if operand.is_index]
    axis, shape = 0, [extent for extent in shape if extent > 1]
    if prod(shape) == prod(extents):
        for outer, total in zip(shape[:2], accumulate(shape, mul), strict=False):
            inner, rest = divmod(extents[axis], outer)
            if (
                rest
                or prod(extents[:axis]) * outer != total
                or any(own[axis] for own in indices if inner > 1)
            ):
                break
            if inner > 1:
                extents[axis : axis + 1] = outer, inner
                for own in strides:
                    own.insert(axis, own[axis] * inner)
            axis += 1
    padding = len(extents) < 2
    return (*extents, *[1] * padding), [(*own, *[0] * padding) for own in strides]


def _gathered(
    launch: Launch, extents: Shape, strides: list[Strides], operand: int, shift: int
) -> tuple[tuple[Piece, ...], ...] | None:
    """For rolls, pads and joins, whose shift is a sum of terms that each follow one axis."""
    body, terms = launch.kernel.body, [list[int]() for _ in extents]
    waiting = [shift]
    while waiting:
        number = waiting.pop()
        loads = [body[each].detail for each in needed(body, [number]) if body[each].op == "load"]
        moving = {axis for each in loads for axis, stride in enumerate(strides[each]) if stride}
        if len(moving) <= 1:
            terms[min(moving, default=0)].append(number)
        elif body[number].op == "add":
            waiting += body[number].args
        else:
            return None
    try:
        return tuple(
            tuple(_pieces(launch, [each[axis] for each in strides], operand, terms[axis], extent))
            for axis, extent in enumerate(extents)
        )
    except _NotLinear:
        return None


class _NotLinear(Exception):
    pass


def _pieces(
    launch: Launch, strides: list[int], operand: int, terms: list[int], extent: int
) -> Iterator[Piece]:
    """Along one axis. Each value is worked out at a piece's start, with its change for each step."""
    body, start = launch.kernel.body, 0
    for _ in range(_MAX_PIECES):
        stop, lines = extent, dict[int, tuple[int, int]]()
        for number in needed(body, terms):
            op, dtype, args, detail = body[number]
            given = [lines[arg] for arg in args]
            if op == "precedes":
                (position, pace), (end, end_pace) = given
                gap, closing = end - position, pace - end_pace
                if gap > 0 and closing > 0:
                    stop = min(stop, start - (-gap // closing))
                elif gap <= 0 and closing < 0:
                    stop = min(stop, start + gap // closing + 1)
                lines[number] = gap > 0, 0
            elif dtype is not INT64:
                raise _NotLinear
            elif op == "load" and launch.kernel.operands[detail].is_index:  # its address is the position * 8
                lines[number] = (
                    (launch.operands[detail].offset + start * strides[detail]) // 8,
                    strides[detail] // 8,
                )
            elif op == "scalar" and isinstance(constant := launch.scalars[detail], LaunchConstant):
                lines[number] = constant.value, 0
            elif op == "where":
                lines[number] = given[1] if given[0][0] else given[2]
            elif op == "add":
                lines[number] = given[0][0] + given[1][0], given[0][1] + given[1][1]
            elif op == "multiply" and not (given[0][1] and given[1][1]):
                (a, a_pace), (b, b_pace) = given
                lines[number] = a * b, a * b_pace + a_pace * b
            else:
                raise _NotLinear
        first = start * strides[operand] + sum(lines[each][0] for each in terms)
        yield Piece(start, stop, first, strides[operand] + sum(lines[each][1] for each in terms))
        if (start := stop) == extent:
            return
    raise _NotLinear
