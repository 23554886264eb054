"""Carries a loop's accesses from a node down to its arguments.

An access is an offset and one stride per loop axis: where the node's elements would be if it
were stored. Keeping that form at every node makes a cut free to place anywhere. Index maps and
gathers add axes of their own, so that accesses below them keep it too.
"""

from __future__ import annotations

from collections import Counter
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from lazyt.ir.layout import Shape, Strides, broadcast_strides

if TYPE_CHECKING:
    from lazyt.ir.kinds.index_map import AxisMap
    from lazyt.ir.node import Form


class Access(NamedTuple):
    offset: int
    strides: Strides
    mapped: tuple[tuple[int, int], ...] = ()  # each mapped axis that it moves on: its number and stride

    def moved(self, distance: int) -> Access:
        return self._replace(offset=self.offset + distance)


class Read(NamedTuple):
    slot: int
    access: Access


class MappedAxis(NamedTuple):
    """An axis that a loop does not run along: the place on it is worked out for each element.

    Where a map's position lies in another argument's piece, the place is out of range. Any value will do
    there, so a load only has to stay within its array's memory.
    """

    extent: int
    position: Read
    map: AxisMap | None = None  # from the position to the place; without one, the position is the place
    argument: int = 0  # of the map


class LoopAxes:
    """A loop's own axes, and the mapped ones that its index maps and gathers add."""

    def __init__(self, extents: Shape) -> None:
        self.extents = extents
        self.mapped: list[MappedAxis] = []
        self._numbers: dict[MappedAxis, int] = {}
        self._moves_with: list[set[int]] = []

    def number(self, axis: MappedAxis) -> int:
        if axis not in self._numbers:
            self._numbers[axis] = len(self.mapped)
            self.mapped.append(axis)
            self._moves_with.append(self.moving(axis.position.access))
        return self._numbers[axis]

    def moving(self, access: Access) -> set[int]:
        """Those of the loop's own axes along which an access moves."""
        directly = {axis for axis, stride in enumerate(access.strides) if stride}
        return directly.union(*(self._moves_with[number] for number, _ in access.mapped))


class Visit(NamedTuple):
    """A loop's access to a computed node, with the slots and forms of that node's arguments."""

    axes: LoopAxes
    access: Access
    form: Form
    slots: list[int]
    arguments: list[Form]

    def strides(self, number: int) -> Strides:
        """Of an argument that is broadcast to the node's shape."""
        argument = self.arguments[number]
        return broadcast_strides(argument.shape, argument.strides, len(self.form.shape))

    def read(self, number: int, strides: Strides | None = None) -> Read:
        """Of an argument that has these strides along the node's axes, or else is broadcast."""
        extents = self.axes.extents
        for each, _ in self.access.mapped:
            extents += (self.axes.mapped[each].extent,)
        strides = self.strides(number) if strides is None else strides
        return Read(self.slots[number], _argument_access(self.access, extents, self.form, strides))

    def along(self, read: Read, axis: MappedAxis, stride: int) -> Read:
        """The same read, moving along a mapped axis too."""
        if not stride:
            return read
        mapped = Counter(dict(read.access.mapped))
        mapped[self.axes.number(axis)] += stride
        return Read(read.slot, read.access._replace(mapped=tuple(sorted(mapped.items()))))


class EvenRun(NamedTuple):
    """Neighbouring axes of a node, over which its argument is evenly spaced too."""

    own_stride: int
    length: int
    argument_stride: int


class CannotFollow(Exception):
    """No strides can express the access to an argument, as when a slice of a flattened array crosses rows."""


class NeedsFinerAxis(CannotFollow):
    """It could be followed if axis `axis` became two, the inner one `inner` long. Mapped axes count last."""

    def __init__(self, axis: int, inner: int) -> None:
        self.axis, self.inner = axis, inner


@lru_cache(maxsize=1024)
def _argument_access(access: Access, extents: Shape, form: Form, argument_strides: Strides) -> Access:
    rank, mapped = len(access.strides), dict(access.mapped)
    strides = (*access.strides, *mapped.values())
    offset, found = _follow(access.offset, strides, extents, _runs(form, argument_strides))
    moved_on = tuple((each, step) for each, step in zip(mapped, found[rank:], strict=True) if step)
    return Access(offset, found[:rank], moved_on)


@lru_cache(maxsize=1024)
def _runs(form: Form, argument_strides: Strides) -> list[EvenRun]:
    runs: list[EvenRun] = []
    for run in sorted(map(EvenRun, form.strides, form.shape, argument_strides)):
        if run.length == 1:
            continue
        if runs and run.argument_stride == runs[-1].argument_stride * runs[-1].length:
            runs[-1] = runs[-1]._replace(length=runs[-1].length * run.length)
        else:
            runs.append(run)
    return runs


def _follow(origin: int, strides: Strides, extents: Shape, runs: list[EvenRun]) -> tuple[int, Strides]:
    """From an offset and strides into a node, those into its argument."""

    def position(offset: int) -> list[int]:
        return [offset // run.own_stride % run.length for run in runs]

    def distance(steps: list[int]) -> int:
        return sum(step * run.argument_stride for step, run in zip(steps, runs, strict=True))

    start = position(origin)
    lowest, highest, found = list(start), list(start), []
    for extent, stride in zip(extents, strides, strict=True):
        steps = [after - before for before, after in zip(start, position(origin + stride), strict=True)]
        for number, step in enumerate(steps):
            (highest if step > 0 else lowest)[number] += step * (extent - 1)
        found.append(distance(steps))
    if all(low >= 0 and high < run.length for low, high, run in zip(lowest, highest, runs, strict=True)):
        return distance(start), tuple(found)

    for axis, (extent, stride) in enumerate(zip(extents, strides, strict=True)):
        for run in runs[1:] if stride else ():
            inner, rest = divmod(run.own_stride, abs(stride))
            if not rest and 1 < inner < extent and extent % inner == 0:
                raise NeedsFinerAxis(axis, inner)
    raise CannotFollow


def split_strides(strides: Strides, pieces: list[Shape]) -> Strides:
    """The same access after each axis is divided into axes of the extents in `pieces`."""
    result: list[int] = []
    for stride, extents in zip(reversed(strides), reversed(pieces), strict=True):
        for extent in reversed(extents):
            result.append(stride)
            stride *= extent
    return tuple(reversed(result))
