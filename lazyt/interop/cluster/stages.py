"""Cuts a graph into chains, each of which one task can compute for one block.

A chain holds pointwise work and the reductions that stay inside a block. It ends at a reduction across
chunks, and at an expression that is read through a view.
"""

from collections.abc import Callable, Iterable, Sequence

import dask.array as da

from lazyt.interop.cluster import grids, tasks
from lazyt.interop.cluster.grids import Capacity, Grid
from lazyt.interop.cluster.storage import Stored, Window, window
from lazyt.interop.cluster.task_format import Labels, Output, Recipe, TaskNode
from lazyt.ir.dtypes import INT64
from lazyt.ir.graph import flatten, graph_of
from lazyt.ir.kinds.index_map import repeats_along
from lazyt.ir.layout import Shape, memory_order
from lazyt.ir.node import DATA, GATHER, INDEX, INDEX_MAP, REDUCTION, SCALAR, VIEW, Form, Node, stored_form
from lazyt.runtime.context import active
from lazyt.runtime.recording import current

# Is given reductions across chunks, by node, before anything that reads them is planned.
Barrier = Callable[[dict[Node, Stored]], None]


class Stages:
    """Of one graph, whose roots are computed nodes. Nodes go by their slots."""

    def __init__(self, roots: Sequence[Node], capacity: Capacity, barrier: Barrier) -> None:
        self.nodes, key, _ = flatten(roots)
        graph = graph_of(key)
        self.forms, self.args, self.capacity = graph.forms, graph.args, capacity
        self.stored: dict[int, Stored] = {}
        self.grids: dict[int, Grid] = {}
        self._windows: dict[int, Window] = {}
        needed = self._needed(len(roots))
        waiting = [slot for slot in graph.arguments_first() if slot in needed]
        while waiting:
            waiting = self._advance(waiting, barrier)

    def _needed(self, root_count: int) -> set[int]:
        """An empty array reads nothing, and nothing else reads one."""
        found = {slot for slot in range(root_count) if self.forms[slot].size}
        stack = list(found)
        while stack:
            new = set(self.args[stack.pop()]) - found
            found |= new
            stack += new
        return found

    def _advance(self, waiting: list[int], barrier: Barrier) -> list[int]:
        """Find the grids up to the next ends of chains, and store those. Gives what still waits."""
        bases: dict[int, None] = {}
        crossing = []
        for slot in waiting:
            form, args = self.forms[slot], self.args[slot]
            if not all(arg in self.grids for arg in args):
                continue
            if form.kind is GATHER or (
                form.kind is INDEX_MAP
                and not all(repeats_along(self.forms[n], form.map.axis) for n in args[1:])
            ):
                raise form.device.lacks(f"computing {form} from computed positions")
            if form.kind is VIEW and not self.is_data(args[0]):
                bases[args[0]] = None
            elif self.is_data(slot):
                self.grids[slot] = self.window(slot).grid()
            elif form.kind is not REDUCTION:
                self.grids[slot] = grids.finest(form.shape, (self.grids[arg] for arg in args))
            elif grid := self._grid_inside_blocks(slot):
                self.grids[slot] = grid
            else:
                crossing.append(slot)
        self.store(bases)
        if crossing:
            self._reduce(crossing)
            # If they ran in one graph with their readers, Dask would keep every input chunk meanwhile.
            barrier({self.nodes[slot]: self.stored[slot] for slot in crossing})
            self.grids.update({slot: self.window(slot).grid() for slot in crossing})
        return [slot for slot in waiting if slot not in self.grids]

    def is_data(self, slot: int) -> bool:
        return slot in self.stored or self.forms[slot].kind in (DATA, VIEW)

    def window(self, slot: int) -> Window:
        if slot not in self._windows:
            form = self.forms[slot]
            base = self.args[slot][0] if form.kind is VIEW else slot
            stored = self.stored.get(base) or self.nodes[base].buffer
            offset = 0 if base in self.stored else self.nodes[base].value - stored.address
            self._windows[slot] = window(stored, form, offset + form.offset)
        return self._windows[slot]

    def _grid_for(self, slots: Sequence[int]) -> Grid:
        """For computing nodes of one shape together."""
        form = self.forms[slots[0]]
        grid = grids.finest(form.shape, (self.grids[slot] for slot in slots))
        itemsize = max(self.forms[each].dtype.itemsize for slot in slots for each in (slot, *self.args[slot]))
        return grids.bounded(grid, memory_order(form.strides), itemsize, self.capacity)

    def _grid_inside_blocks(self, slot: int) -> Grid | None:
        """Of a reduction's result, if its axes are not cut."""
        form, grid = self.forms[slot], self._grid_for(self.args[slot])
        if any(len(grid.cuts[axis]) > 2 for axis in form.axes):
            return None
        keepdims = len(form.shape) == len(grid.cuts)
        kept = ((0, 1) if axis in form.axes else cuts for axis, cuts in enumerate(grid.cuts))
        cuts = tuple(each for axis, each in enumerate(kept) if keepdims or axis not in form.axes)
        return Grid(cuts, grid.largest)

    def store(self, slots: Iterable[int], grid: Grid | None = None) -> None:
        """Give computed nodes Dask arrays; nothing runs. Those of one shape share their tasks."""
        groups: dict[Shape, list[int]] = {}
        for slot in slots:
            form = self.forms[slot]
            if not form.size:
                array = da.empty(form.shape, dtype=form.dtype, chunks=-1)
                self.stored[slot] = Stored(stored_form(form), array, 1)
            elif slot not in self.stored and not self._share_chunks(slot, grid):
                groups.setdefault(form.shape, []).append(slot)
        for shape, group in groups.items():
            chain = _Chain(self, shape, grid or self._grid_for(group))
            outputs = [Output(chain.root(slot), self.forms[slot].dtype) for slot in group]
            self._note(group, chain.layer(outputs).mapped(), chain)

    def _share_chunks(self, slot: int, grid: Grid | None) -> bool:
        """Chunks never change, so a plain copy needs no tasks."""
        form, source = self.forms[slot], self.args[slot][0]
        if form.op != "cast" or not self.is_data(source):
            return False
        read = self.window(source)
        is_same = (form.shape, form.dtype, *form.operand_dtypes) == (read.shape, *[read.array.dtype] * 2)
        if not (is_same and read.is_whole() and (grid is None or grid.cuts == read.cuts)):
            return False
        self.stored[slot] = Stored(stored_form(form), read.array, read.depth)
        return True

    def _reduce(self, slots: list[int]) -> None:
        groups: dict[tuple[Shape, tuple[int, ...], int], list[int]] = {}
        for slot in slots:
            form, source = self.forms[slot], self.forms[self.args[slot][0]]
            groups.setdefault((source.shape, form.axes, len(form.shape)), []).append(slot)
        for (shape, axes, rank), group in groups.items():
            chain = _Chain(self, shape, self._grid_for([self.args[slot][0] for slot in group]))
            outputs = [
                Output(chain.root(self.args[slot][0]), form.dtype, form.op, form.operand_dtypes[0])
                for slot, form in ((slot, self.forms[slot]) for slot in group)
            ]
            self._note(group, chain.layer(outputs, axes).reduced(rank == len(shape)), chain)

    def counts(self, slot: int, axes: tuple[int, ...], result: Form) -> Stored:
        """Histograms of small integers along `axes`, whose bins are the last axis of `result`."""
        chain = _Chain(self, self.forms[slot].shape, self._grid_for([slot]))
        output = Output(chain.root(slot), INT64, "count", length=result.shape[-1])
        return Stored(result, chain.layer([output], axes).reduced(False)[0], chain.depth())

    def _note(self, slots: list[int], arrays: list[da.Array], chain: "_Chain") -> None:
        for slot, array in zip(slots, arrays, strict=True):
            self.stored[slot] = Stored(stored_form(self.forms[slot]), array, chain.depth())


class _Chain:
    """The steps of one layer's tasks. A node has a step for each way in which it follows the block."""

    def __init__(self, stages: Stages, shape: Shape, grid: Grid) -> None:
        self.stages, self.shape, self.cuts = stages, shape, grid.cuts
        self.steps: list[TaskNode] = []
        self.windows: list[Window] = []
        self._numbers: dict[tuple[int, Labels], int] = {}

    def depth(self) -> int:
        return 1 + max((each.depth for each in self.windows), default=0)

    def layer(self, outputs: Sequence[Output], axes: tuple[int, ...] = ()) -> tasks.Layer:
        recipe = Recipe(tuple(self.steps), tuple(outputs), self.shape, axes, active.get().fusing)
        return tasks.Layer(recipe, self.windows, self.cuts)

    def root(self, slot: int) -> int:
        """The step that gives a node's block, after all that it needs."""
        wanted = slot, tuple(axis if len(cuts) > 2 else None for axis, cuts in enumerate(self.cuts))
        stack = [wanted]
        while stack:
            if stack[-1] in self._numbers:
                stack.pop()
                continue
            args = self._arguments(*stack[-1])
            if missing := [arg for arg in args if arg not in self._numbers]:
                stack += reversed(missing)
                continue
            self._numbers[stack[-1]] = len(self.steps)
            self.steps.append(self._step(*stack.pop(), tuple(self._numbers[arg] for arg in args)))
        return self._numbers[wanted]

    def _arguments(self, slot: int, labels: Labels) -> list[tuple[int, Labels]]:
        stages, form = self.stages, self.stages.forms[slot]
        if form.kind is REDUCTION and not stages.is_data(slot) and not self._can_reduce(slot, labels):
            stages.store([slot])
        if stages.is_data(slot):
            return []
        if form.kind is not REDUCTION:
            return [(arg, _broadcast(labels, stages.forms[arg].shape)) for arg in stages.args[slot]]
        (source,) = stages.args[slot]
        rank, kept = len(stages.forms[source].shape), iter(labels)
        if rank == len(labels):
            return [(source, labels)]
        return [(source, tuple(None if axis in form.axes else next(kept) for axis in range(rank)))]

    def _can_reduce(self, slot: int, labels: Labels) -> bool:
        """Not if several tasks would repeat it, or one would read more than a chunk for it."""
        if sum(label is not None for label in labels) < sum(len(cuts) > 2 for cuts in self.cuts):
            return False
        return all(
            len(own) <= (2 if label is None else len(self.cuts[label]))
            for own, label in zip(self.stages.grids[slot].cuts, labels, strict=True)
        )

    def _step(self, slot: int, labels: Labels, args: tuple[int, ...]) -> TaskNode:
        form = self.stages.forms[slot]
        if self.stages.is_data(slot) and not args:
            self.windows.append(self.stages.window(slot))
            return TaskNode(DATA, form.dtype, form.shape, labels, self.windows[-1].steps)
        if form.kind is SCALAR:
            return TaskNode(SCALAR, form.dtype, (), (), current(self.stages.nodes[slot].value))
        if form.kind is INDEX:
            steps = tuple(stride // INT64.itemsize for stride in form.strides)
            return TaskNode(INDEX, form.dtype, form.shape, labels, steps)
        order = memory_order(form.strides)
        return TaskNode(
            form.kind,
            form.dtype,
            form.shape,
            labels,
            form.map if form.kind is INDEX_MAP else None,
            form.op,
            form.operand_dtypes,
            order,
            form.axes,
            args,
        )


def _broadcast(labels: Labels, shape: Shape) -> Labels:
    own = labels[len(labels) - len(shape) :]
    return tuple(None if extent == 1 else label for extent, label in zip(shape, own, strict=True))
