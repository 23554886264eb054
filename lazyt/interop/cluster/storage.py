"""Chunked arrays behind DATA nodes, and how an offset and strides map to places in them."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import dask.array as da

from lazyt.interop.cluster import grids
from lazyt.interop.cluster.grids import Box, Cuts, Grid
from lazyt.ir.layout import Shape, Strides, memory_order
from lazyt.ir.node import Form, Node

# Each array has a range of its own, above all real addresses, so tests for overlap hold here too.
_addresses = itertools.count(1 << 64, 1 << 64)


class Stored:
    """The buffer of a DATA node. `form` has the dense layout that the array would have on one machine."""

    __slots__ = ("__weakref__", "address", "array", "depth", "form")

    def __init__(self, form: Form, array: da.Array, depth: int) -> None:
        self.form, self.array, self.address = form, array, next(_addresses)
        self.depth = depth  # the longest chain of tasks that reading a chunk runs; 0 if workers hold it

    @property
    def nbytes(self) -> int:
        """What it keeps alive on the workers."""
        return 0 if self.depth else self.form.nbytes

    def node(self) -> Node:
        return Node(self.form, value=self.address, buffer=self)


class Window(NamedTuple):
    """A view's element `i` is the element `start + sum(i[k] * steps[k])` of `array`."""

    array: da.Array
    cuts: tuple[Cuts, ...]  # of `array`
    start: tuple[int, ...]
    steps: tuple[tuple[int, ...], ...]
    shape: Shape
    depth: int

    def reach(self, block: Box) -> tuple[tuple[int, ...], Box]:
        """Where a block of the view starts in the array, and the box that it stays within."""
        first, box = [], []
        for axis, place in enumerate(self.start):
            below = above = 0
            for (start, stop), step in zip(block, self.steps, strict=True):
                place += start * step[axis]
                span = (stop - 1 - start) * step[axis]
                below, above = below + min(span, 0), above + max(span, 0)
            first.append(place)
            box.append((place + below, place + above + 1))
        return tuple(first), tuple(box)

    def is_whole(self) -> bool:
        return self.shape == self.array.shape and all(
            extent == 1 or step == tuple(int(other == axis) for other in range(len(step)))
            for axis, (extent, step) in enumerate(zip(self.shape, self.steps, strict=True))
        )

    def grid(self) -> Grid:
        """Cuts of the view whose blocks each read about one chunk."""
        result = list(grids.uncut(self.shape).cuts)
        for axis, cuts in enumerate(self.cuts):
            if len(cuts) == 2:
                continue
            moving = [
                (abs(step[axis]), self.shape[own], own) for own, step in enumerate(self.steps) if step[axis]
            ]
            width = max(grids.widths(cuts))
            for number, (distance, extent, own) in enumerate(sorted(moving, reverse=True)):
                if number:  # inside an axis whose every step skips a chunk
                    found: Cuts = (*range(0, extent, max(1, width // distance)), extent)
                else:
                    found = _crossings(cuts, self.start[axis], self.steps[own][axis], extent)
                result[own] = max(result[own], found, key=len)
                if distance <= width:
                    break
        return Grid(tuple(result), grids.from_chunks(self.array.chunks).largest)


def _crossings(cuts: Cuts, start: int, step: int, extent: int) -> Cuts:
    """The indices at which a walk enters another chunk."""
    entered = (-((start - cut) // step) if step > 0 else (start - cut) // -step + 1 for cut in cuts[1:-1])
    return (0, *sorted({index for index in entered if 0 < index < extent}), extent)


def window(stored: Stored, form: Form, offset: int) -> Window:
    """For an array of that form, not empty, `offset` bytes into `stored`."""
    array, whole, depth = stored.array, stored.form, stored.depth
    if form.dtype is not whole.dtype:
        if whole.dtype.kind != "c" or form.dtype != f"f{whole.dtype.itemsize // 2}":
            raise TypeError(
                f"the bytes of {whole} on {whole.device} cannot be read as {form.dtype}; a function"
                " under lt.fused needs tensors that are on the cluster, and no `device`"
            )
        within = offset % whole.dtype.itemsize
        array, offset, depth = array.imag if within else array.real, offset - within, depth + 1
    if found := _affine(array, whole.strides, form, offset, depth):
        return found
    # A reshape joined axes. Along a single axis, every offset and stride is a plain step.
    flat = array.transpose(memory_order(whole.strides)).reshape(-1)
    found = _affine(without_empty_chunks(flat), (whole.dtype.itemsize,), form, offset, depth + 1)
    assert found is not None
    return found


def _affine(array: da.Array, strides: Strides, form: Form, offset: int, depth: int) -> Window | None:
    def place(offset: int) -> tuple[int, ...]:
        return tuple(offset // stride % extent for stride, extent in zip(strides, array.shape, strict=True))

    start = place(offset)
    steps = tuple(
        tuple(b - a for a, b in zip(start, place(offset + stride * (extent > 1)), strict=True))
        for extent, stride in zip(form.shape, form.strides, strict=True)
    )
    found = Window(array, grids.from_chunks(array.chunks).cuts, start, steps, form.shape, depth)
    _, box = found.reach(tuple((0, extent) for extent in form.shape))
    fits = all(low >= 0 and high <= extent for (low, high), extent in zip(box, array.shape, strict=True))
    return found if fits else None


def without_empty_chunks(array: da.Array) -> da.Array:
    if not array.size or all(map(all, array.chunks)):
        return array
    return array.rechunk(tuple(tuple(filter(None, widths)) for widths in array.chunks))
