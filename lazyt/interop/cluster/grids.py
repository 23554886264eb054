"""Where arrays are cut into chunks."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import NamedTuple, TypeAlias

from lazyt.ir.layout import Order, Shape

Cuts: TypeAlias = tuple[int, ...]  # along one axis, from 0 to its extent
Box: TypeAlias = tuple[tuple[int, int], ...]  # a start and a stop for each axis

SMALLEST_CHUNK = 1 << 20  # bytes; below this, a task costs far more than its kernel


class Grid(NamedTuple):
    cuts: tuple[Cuts, ...]
    largest: int = 0  # the elements in the largest chunk of the data behind it, which the user accepted


class Capacity(NamedTuple):
    """Of a cluster."""

    threads: int
    memory: int  # 0 if there is no limit
    largest_chunk: int  # in bytes


def uncut(shape: Shape) -> Grid:
    return Grid(tuple((0, extent) for extent in shape))


def from_chunks(chunks: Sequence[Sequence[int]]) -> Grid:
    return Grid(tuple((0, *accumulate(widths)) for widths in chunks), prod(map(max, chunks)))


def widths(cuts: Cuts) -> tuple[int, ...]:
    return tuple(stop - start for start, stop in pairwise(cuts))


def finest(shape: Shape, grids: Iterable[Grid]) -> Grid:
    """For operands that broadcast to `shape`. Joining all their cuts instead would leave slivers."""
    cuts, largest = list(uncut(shape).cuts), 0
    for grid in grids:
        largest = max(largest, grid.largest)
        for axis, own in enumerate(grid.cuts, len(shape) - len(grid.cuts)):
            if len(own) > len(cuts[axis]):
                cuts[axis] = own
    return Grid(tuple(cuts), largest)


def bounded(grid: Grid, order: Order, itemsize: int, capacity: Capacity) -> Grid:
    """Cut further, slow axes first, what is larger than its data's chunks: a new array, or a table."""
    cuts = list(grid.cuts)
    share = -(-prod(each[-1] for each in cuts) // capacity.threads)
    wanted = min(max(share, SMALLEST_CHUNK // itemsize), capacity.largest_chunk // itemsize)
    allowed = max(grid.largest, wanted, 1)
    widest = [max(widths(each)) for each in cuts]
    for axis in order:
        if prod(widest) <= allowed:
            break
        width = max(1, allowed // (prod(widest) // widest[axis]))
        cuts[axis] = _divided(cuts[axis], width)
        widest[axis] = max(widths(cuts[axis]))
    return Grid(tuple(cuts), grid.largest)


def _divided(cuts: Cuts, width: int) -> Cuts:
    result = [0]
    for start, stop in pairwise(cuts):
        parts = -(-(stop - start) // width)
        result += [start + (stop - start) * (part + 1) // parts for part in range(parts)]
    return tuple(result)


def volume(box: Box) -> int:
    return prod(stop - start for start, stop in box)
