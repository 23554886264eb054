"""Turns a loop into a launch: orders and joins its axes, picks a schedule, and forgets its sizes."""

from math import prod
from typing import NamedTuple

from lazyt.fuse import thresholds
from lazyt.fuse.loop import Loop
from lazyt.fuse.unrolling import unrolled, with_fewer_rows
from lazyt.ir.body import Instruction, needed, pruned
from lazyt.ir.graph import Graph
from lazyt.ir.kernel import Kernel, KernelOperand, Launch, Reference, Schedule, StrideClass
from lazyt.ir.node import INDEX
from lazyt.ir.reductions import REDUCTIONS

_LONG_ENOUGH = 64  # an axis worth leaving the natural one for


class JoinedAxis(NamedTuple):
    extent: int
    strides: tuple[int, ...]  # one for each operand


class ScheduleChoice(NamedTuple):
    schedule: Schedule
    kept: list[JoinedAxis]
    reduced: list[JoinedAxis]
    fast_axis: int
    staged: frozenset[int] = frozenset()
    folded: bool = False


def schedule(graph: Graph, loop: Loop, wanted: set[int]) -> Launch:
    """`wanted` has the slots that must reach memory; the loop's other stores are dropped."""
    stores = {reference: value for reference, value in loop.stores.items() if reference.slot in wanted}
    loop = Loop(loop.extents, loop.reduced, loop.body, stores)
    body, numbers = pruned(loop.body, stores.values())
    details: dict[str, list] = {"load": [], "scalar": []}
    for number, instruction in enumerate(body):
        if instruction.op in details:
            body[number] = instruction._replace(detail=len(details[instruction.op]))
            details[instruction.op].append(instruction.detail)

    gathered = sorted(each.detail for each in body if each.op == "load" and each.args)
    references: list[Reference] = [*details["load"], *stores]
    forms = [graph.forms[reference.slot] for reference in references]
    sizes = [form.dtype.itemsize for form in forms]
    kept, reduced = (_joined_axes(loop, references, reduced) for reduced in (False, True))
    is_worth_it = loop.size * len(body) >= thresholds.WORTH_UNROLLING
    if loop.scatterings:
        choice = ScheduleChoice(Schedule.SCATTER, [], reduced, len(reduced) - 1)
    elif reduced:
        choice = _for_reduction(
            loop, kept, reduced, sizes, [n for n in _index_sources(body) if forms[n].kind is not INDEX]
        )
        if is_worth_it and _interleaves_rows(choice) and (fewer := with_fewer_rows(loop)):
            return schedule(graph, fewer, wanted)
    else:
        # With one element any strides will do, so take those of the commonest kernel.
        can_stage = [number for number in range(len(details["load"])) if number not in gathered]
        choice = _for_map(kept or [JoinedAxis(1, tuple(sizes))], sizes, can_stage)
        if is_worth_it and _wastes_lanes(choice) and (longer := unrolled(loop)):
            return schedule(graph, longer, wanted)

    axes = choice.kept + choice.reduced
    strides = [tuple(axis.strides[number] for axis in axes) for number in range(len(references))]
    is_large = loop.size >= thresholds.WORTH_SPECIALISING
    operands = tuple(
        KernelOperand(
            form.dtype,
            tuple(_step(stride, form.dtype.itemsize) for stride in strides[number]),
            form.swapped,
            form.kind is INDEX,
            number in choice.staged,
            number in gathered,
            _pitch(strides[number][choice.fast_axis - (number in choice.staged)], sizes[number])
            if is_large and number not in gathered and form.kind is not INDEX
            else 0,
        )
        for number, form in enumerate(forms)
    )
    revisits_rows = loop.passes > 1 or any(each.op == "scan" for each in body)
    keeps_rows = (
        choice.schedule is Schedule.ROW and revisits_rows and loop.reduced_size <= thresholds.ROW_LIMIT
    )
    shuffles_rows = choice.folded and any(strides[n][-2] for n in choice.staged)
    keeps_columns = (
        choice.schedule is Schedule.COLUMN
        and loop.passes > 1
        and axes[-1].extent == loop.reduced_size <= thresholds.SHORT_AXIS
        and any(operand.pitch for operand in operands)
    )
    kernel = Kernel(
        choice.schedule,
        len(choice.kept),
        len(choice.reduced),
        choice.fast_axis,
        operands,
        tuple(each.dtype for each in body if each.op == "scalar"),
        tuple(body),
        tuple(numbers[value] for value in stores.values()),
        choice.folded,
        thresholds.ROW_LIMIT if keeps_rows else 0,
        axes[-1].extent if is_large and (shuffles_rows or keeps_columns) else 0,
    )
    placed = tuple(
        reference._replace(strides=each) for reference, each in zip(references, strides, strict=True)
    )
    extents = tuple(axis.extent for axis in axes)
    return Launch(kernel, extents, placed, tuple(details["scalar"]), tuple(forms[n].span for n in gathered))


def _step(stride: int, itemsize: int) -> StrideClass:
    return {0: StrideClass.ZERO, itemsize: StrideClass.UNIT, -itemsize: StrideClass.BACK}.get(
        stride, StrideClass.ANY
    )


def _pitch(stride: int, itemsize: int) -> int:
    elements, rest = divmod(stride, itemsize)
    return elements if not rest and 1 < elements <= thresholds.SHORT_AXIS else 0


def _joined_axes(loop: Loop, references: list[Reference], reduced: bool) -> list[JoinedAxis]:
    """The kept or the reduced axes, with neighbours joined wherever every operand allows."""
    axes: list[JoinedAxis] = []
    for number, extent in enumerate(loop.extents):
        if loop.reduced[number] != reduced:
            continue
        strides = tuple(reference.strides[number] for reference in references)
        if axes and axes[-1].strides == tuple(stride * extent for stride in strides):
            extent *= axes.pop().extent
        axes.append(JoinedAxis(extent, strides))
    return axes


def _for_map(axes: list[JoinedAxis], sizes: list[int], can_stage: list[int]) -> ScheduleChoice:
    *outer, inner = axes
    plain = ScheduleChoice(Schedule.MAP, axes, [], len(axes) - 1)
    if not outer:
        return plain
    if inner.extent < thresholds.SHORT_AXIS:
        uneven = {
            n for n, stride in enumerate(inner.strides) if outer[-1].strides[n] != stride * inner.extent
        }
        if len(uneven) <= thresholds.MAX_STAGED and uneven.issubset(can_stage):
            return plain._replace(schedule=Schedule.TILED, staged=frozenset(uneven), folded=True)
        return plain

    def crossing(axis: JoinedAxis) -> list[int]:
        """The inputs that are contiguous along `axis`, and far apart along the inner one."""
        return [n for n in can_stage if axis.strides[n] == sizes[n] < abs(inner.strides[n])]

    partner = max(reversed(outer), key=lambda axis: len(crossing(axis)))
    if not crossing(partner):
        return plain
    axes = [*(axis for axis in outer if axis is not partner), partner, inner]
    return ScheduleChoice(
        Schedule.TILED, axes, [], len(axes) - 1, frozenset(crossing(partner)[: thresholds.MAX_STAGED])
    )


def _wastes_lanes(choice: ScheduleChoice) -> bool:
    """Whether a map's lines are short even when folded, or folding them takes many copies."""
    line = prod(axis.extent for axis in choice.kept[-1 - choice.folded :])
    return line <= thresholds.SHORT_AXIS or (choice.folded and len(choice.staged) > thresholds.FEW_STAGED)


def _interleaves_rows(choice: ScheduleChoice) -> bool:
    """Whether whole rows take turns at the same memory, so that each would read it all again."""
    return choice.schedule is Schedule.ROW and len(choice.kept) > 1


def _index_sources(body: list[Instruction]) -> list[int]:
    """The operands that the offsets of gathers are computed from."""
    offsets = [each.args[0] for each in body if each.op == "load" and each.args]
    return [body[number].detail for number in needed(body, offsets) if body[number].op == "load"]


def _for_reduction(
    loop: Loop, kept: list[JoinedAxis], reduced: list[JoinedAxis], sizes: list[int], indices: list[int]
) -> ScheduleChoice:
    in_any_order = not loop.is_sequential and not any(
        REDUCTIONS[each.detail].finds_position for each in loop.body if each.op == "reduce"
    )
    along_rows = not kept or _prefers_rows(kept[-1], reduced, sizes, indices)
    if along_rows and in_any_order and reduced[-1].extent < thresholds.SHORT_AXIS // 2:
        longest = max(reduced, key=lambda axis: axis.extent)
        if longest.extent >= _LONG_ENOUGH:
            reduced = [*(axis for axis in reduced if axis is not longest), longest]
    can_split = loop.passes == 1 and not loop.is_sequential
    outputs = prod(axis.extent for axis in kept)
    if along_rows:
        few = not kept or (outputs < thresholds.FEW_ROWS and loop.reduced_size > thresholds.LONG_ROW)
        schedule = Schedule.SPLIT if can_split and few else Schedule.ROW
        return ScheduleChoice(schedule, kept, reduced, len(kept) + len(reduced) - 1)
    schedule = Schedule.SPLIT if can_split and outputs < thresholds.FEW_COLUMNS else Schedule.COLUMN
    return ScheduleChoice(schedule, kept, reduced, len(kept) - 1)


def _prefers_rows(
    column: JoinedAxis, reduced: list[JoinedAxis], sizes: list[int], indices: list[int]
) -> bool:
    """Whether lanes should run along the last reduced axis, rather than the last kept one."""
    row = reduced[-1]
    if row.extent < thresholds.SHORT_AXIS and column.extent >= min(_LONG_ENOUGH, max(16, 4 * row.extent)):
        return False
    if column.extent < thresholds.SHORT_AXIS // 2 and max(axis.extent for axis in reduced) >= _LONG_ENOUGH:
        return True
    # Operands that stay put along the reduced axes are read once, outside the inner loop.
    moving = [n for n in range(len(sizes)) if any(axis.strides[n] for axis in reduced)]

    def scatter(axis: JoinedAxis) -> tuple[int, int]:
        gaps = [abs(axis.strides[n]) // sizes[n] for n in moving]
        gathers = any(axis.strides[n] for n in indices)
        return gathers + sum(gap > 1 for gap in gaps), sum(gap for gap in gaps if gap > 1)

    return scatter(row) <= scatter(column)
