"""Carries a loop's accesses from a node down to its arguments.

An access is an offset and one stride per loop axis: where the node's elements would be if it
were stored. Keeping that form at every node makes a cut free to place anywhere.
"""

from functools import lru_cache
from typing import NamedTuple

from lazyt.ir.layout import Shape, Strides
from lazyt.ir.node import Form


class Access(NamedTuple):
    offset: int
    strides: Strides


class Run(NamedTuple):
    """Neighbouring axes of a node, over which its argument is evenly spaced too."""

    own_stride: int
    length: int
    argument_stride: int


class NeedsFinerAxis(Exception):
    """The access can be followed if loop axis `axis` becomes two, the inner one `inner` long."""

    def __init__(self, axis: int, inner: int) -> None:
        self.axis, self.inner = axis, inner


@lru_cache(maxsize=1024)
def _runs(form: Form, argument_strides: Strides) -> list[Run]:
    runs: list[Run] = []
    for run in sorted(map(Run, form.strides, form.shape, argument_strides)):
        if run.length == 1:
            continue
        if runs and run.argument_stride == runs[-1].argument_stride * runs[-1].length:
            runs[-1] = runs[-1]._replace(length=runs[-1].length * run.length)
        else:
            runs.append(run)
    return runs


def follow(access: Access, extents: Shape, form: Form, argument_strides: Strides) -> Access | None:
    """The access to an argument that has `argument_strides` along the axes of the computed node `form`.

    None if no strides can express it, as when a slice of a flattened array crosses rows.
    """
    runs = _runs(form, argument_strides)

    def position(offset: int) -> list[int]:
        return [offset // run.own_stride % run.length for run in runs]

    def distance(steps: list[int]) -> int:
        return sum(step * run.argument_stride for step, run in zip(steps, runs, strict=True))

    start = position(access.offset)
    lowest, highest, strides = list(start), list(start), []
    for extent, stride in zip(extents, access.strides, strict=True):
        steps = [
            after - before for before, after in zip(start, position(access.offset + stride), strict=True)
        ]
        for number, step in enumerate(steps):
            (highest if step > 0 else lowest)[number] += step * (extent - 1)
        strides.append(distance(steps))
    if all(low >= 0 and high < run.length for low, high, run in zip(lowest, highest, runs, strict=True)):
        return Access(distance(start), tuple(strides))

    for axis, (extent, stride) in enumerate(zip(extents, access.strides, strict=True)):
        for run in runs[1:] if stride else ():
            inner, rest = divmod(run.own_stride, abs(stride))
            if not rest and 1 < inner < extent and extent % inner == 0:
                raise NeedsFinerAxis(axis, inner)
    return None


def split_strides(strides: Strides, pieces: list[Shape]) -> Strides:
    """The same access after each axis is divided into axes of the extents in `pieces`."""
    result: list[int] = []
    for stride, extents in zip(reversed(strides), reversed(pieces), strict=True):
        for extent in reversed(extents):
            result.append(stride)
            stride *= extent
    return tuple(reversed(result))
