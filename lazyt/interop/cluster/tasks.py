"""Writes a chain as a layer of a Dask graph: a task for each block, and a tree if it is reduced."""

import operator
import pickle
import pkgutil
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from math import prod
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from lazyt.interop.cluster import grids
from lazyt.interop.cluster.grids import Box, Cuts, volume
from lazyt.interop.cluster.storage import Window
from lazyt.interop.cluster.task_format import Recipe, version
from lazyt.ir.node import DATA

ENTRY = "lazyt.interop.cluster.worker:run"
WORTH_SLICING = 1 << 18  # bytes of a chunk, from which a small part is cut out before it is sent
WIDE, NARROW = 16, 4  # how many contributions one task combines, if they are small or large


def _task(key: Any, name: str, *args: Any) -> Task:
    """It names our code only as text, so the scheduler needs no lazyt, and a worker's lack is an error."""
    return Task(key, operator.call, Task(None, pkgutil.resolve_name, ENTRY), version(), name, *args)


def _name(prefix: str) -> str:
    return f"lazyt-{prefix}-{uuid4().hex}"


def _blocks(cuts: Sequence[Cuts]) -> Iterator[tuple[tuple[int, ...], Box]]:
    indices = product(*(range(len(each) - 1) for each in cuts))
    return zip(indices, product(*map(pairwise, cuts)), strict=True)


def _shape(box: Box) -> tuple[int, ...]:
    return tuple(stop - start for start, stop in box)


def _within(box: Box, outer: Box) -> Box:
    return tuple((start - low, stop - low) for (start, stop), (low, _) in zip(box, outer, strict=True))


def _array(name: str, layer: dict[Any, Task], cuts: Sequence[Cuts], dtype: Any, needs: Sequence[Any]) -> Any:
    graph = HighLevelGraph.from_collections(name, layer, dependencies=needs)
    return da.Array(graph, name, tuple(map(grids.widths, cuts)), meta=np.empty((0,) * len(cuts), dtype))


class Layer:
    def __init__(self, recipe: Recipe, windows: Sequence[Window], cuts: tuple[Cuts, ...]) -> None:
        self.recipe, self.pickled, self.cuts = recipe, pickle.dumps(recipe), cuts
        self.reads = list(zip((step for step in recipe.steps if step.kind is DATA), windows, strict=True))
        self.tasks: dict[Any, Task] = {}
        self._pieces: dict[tuple[Any, Box], Any] = {}
        self._piece_name = _name("slice")

    def mapped(self) -> list[da.Array]:
        name = _name("map")
        for index, block in _blocks(self.cuts):
            self._compute((name, *index), block)
        return self._arrays(name, self.cuts)

    def reduced(self, keepdims: bool) -> list[da.Array]:
        name, partial, combine = _name("finish"), _name("reduce"), _name("combine")
        axes, length = self.recipe.axes, self.recipe.outputs[0].length
        groups: dict[tuple[int, ...], list[Any]] = {}
        for index, block in _blocks(self.cuts):
            self._compute((partial, *index), block)
            kept = tuple(number for axis, number in enumerate(index) if axis not in axes)
            groups.setdefault(kept, []).append((partial, *index))
        cuts = [
            (0, 1) if axis in axes else each
            for axis, each in enumerate(self.cuts)
            if keepdims or axis not in axes
        ]
        cuts += [(0, length)] * bool(length)
        for (index, block), keys in zip(_blocks(cuts), groups.values(), strict=True):
            fan_in = WIDE if 8 * volume(block) < grids.SMALLEST_CHUNK else NARROW
            while len(keys) > fan_in:
                keys = [
                    self._add((combine, len(self.tasks)), "combine", *map(TaskRef, keys[at : at + fan_in]))
                    for at in range(0, len(keys), fan_in)
                ]
            self._add((name, *index), "finish", _shape(block), *map(TaskRef, keys))
        return self._arrays(name, cuts)

    def _add(self, key: Any, task: str, *args: Any) -> Any:
        self.tasks[key] = _task(key, task, self.pickled, *args)
        return key

    def _arrays(self, name: str, cuts: Sequence[Cuts]) -> list[da.Array]:
        needs = list({window.array.name: window.array for _, window in self.reads}.values())
        together = _array(name, self.tasks, cuts, self.recipe.outputs[0].dtype, needs)
        if len(self.recipe.outputs) == 1:
            return [together]
        arrays = []
        for number, output in enumerate(self.recipe.outputs):
            own = _name("output")
            layer = {
                (own, *index): Task((own, *index), operator.getitem, TaskRef((name, *index)), number)
                for index, _ in _blocks(cuts)
            }
            arrays.append(_array(own, layer, cuts, output.dtype, [together]))
        return arrays

    def _compute(self, key: Any, block: Box) -> None:
        boxes: list[tuple[Window, Box]] = []
        firsts = []
        for step, window in self.reads:
            first, box = window.reach(step.part(block))
            firsts.append((_shared(boxes, window, box), first))
        chunks: dict[Any, int] = {}
        sources = tuple((_shape(box), tuple(self._parts(window, box, chunks))) for window, box in boxes)
        reads = tuple(
            (number, tuple(at - low for at, (low, _) in zip(first, boxes[number][1], strict=True)))
            for number, first in firsts
        )
        self._add(key, "compute", block, sources, reads, *map(TaskRef, chunks))

    def _parts(self, window: Window, box: Box, chunks: dict[Any, int]) -> Iterator[Any]:
        """The chunks that fill a box. It numbers their keys in `chunks`."""
        touched = (
            range(bisect_right(cuts, start) - 1, bisect_left(cuts, stop))
            for cuts, (start, stop) in zip(window.cuts, box, strict=True)
        )
        for index in product(*touched):
            whole = tuple((cuts[at], cuts[at + 1]) for cuts, at in zip(window.cuts, index, strict=True))
            common = tuple((max(a, c), min(b, d)) for (a, b), (c, d) in zip(whole, box, strict=True))
            key, shape, part = (window.array.name, *index), _shape(whole), _within(common, whole)
            if 4 * volume(part) <= prod(shape) and prod(shape) * window.array.itemsize >= WORTH_SLICING:
                key, shape, part = self._piece(key, shape, part), _shape(part), _within(part, part)
            yield chunks.setdefault(key, len(chunks)), shape, part, _within(common, box)

    def _piece(self, chunk: Any, shape: tuple[int, ...], part: Box) -> Any:
        if (chunk, part) not in self._pieces:
            key = self._pieces[chunk, part] = (self._piece_name, len(self._pieces))
            self.tasks[key] = _task(key, "piece", TaskRef(chunk), shape, part)
        return self._pieces[chunk, part]


def _shared(boxes: list[tuple[Window, Box]], window: Window, box: Box) -> int:
    """The number of an entry that covers `box`. Shifted slices of one array share one, and so one copy."""
    for number, (other, known) in enumerate(boxes):
        if other.array.name == window.array.name:
            both = tuple((min(a, c), max(b, d)) for (a, b), (c, d) in zip(known, box, strict=True))
            if 2 * volume(both) <= 3 * max(volume(known), volume(box)):
                boxes[number] = window, both
                return number
    boxes.append((window, box))
    return len(boxes) - 1


def marks(positions: np.ndarray, cuts: Cuts) -> da.Array:
    """Bools that are true at the sorted `positions`. Each task is given only its own."""
    name, layer = _name("marks"), {}
    for number, (start, stop) in enumerate(pairwise(cuts)):
        low, high = np.searchsorted(positions, (start, stop))
        layer[name, number] = _task((name, number), "marks", stop - start, positions[low:high] - start)
    return _array(name, layer, [cuts], bool, [])
