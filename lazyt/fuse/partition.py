"""Decides which nodes are stored, and makes one loop for each.

Nodes are visited from the roots down, so that every way in which a node is read is known when
the choice is made between recomputing it at each read and storing it once.
"""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from lazyt.fuse import thresholds
from lazyt.fuse.loop import Loop
from lazyt.fuse.loop_builder import Draft
from lazyt.fuse.ordering import Unscheduled
from lazyt.fuse.scatters import scatter_reads
from lazyt.ir import layout
from lazyt.ir.access import Access, CannotFollow, NeedsFinerAxis, Read, Visit, split_strides
from lazyt.ir.graph import Graph
from lazyt.ir.kernel import LibraryStep
from lazyt.ir.kinds.reduction import source_axes, source_order
from lazyt.ir.layout import Shape
from lazyt.ir.node import DATA, LEAVES, POINTWISE, REDUCTION, SCAN, STORE, VIEW
from lazyt.ir.reductions import REDUCTIONS


class Use(NamedTuple):
    draft: Draft
    access: Access

    @property
    def moving(self) -> set[int]:
        return self.draft.axes.moving(self.access)


class Weight(NamedTuple):
    """Of the work below a node, down to data and long reductions."""

    cost: int
    arrays: frozenset[int]
    largest_array: int
    parts: Mapping[int, int] = {}  # the cost by slot, while it is low enough for a shared part to matter


@dataclass
class _Findings:
    """Of earlier attempts, by slot."""

    finer_axes: dict[int, list[tuple[int, int]]] = field(default_factory=lambda: defaultdict(list))
    too_wide: set[int] = field(default_factory=set)  # its loop came to read too many arrays
    costly: set[int] | None = None  # once known, all that is stored to save recomputing it


class _Restart(Exception):
    pass


def partition(graph: Graph, fused: bool, states: Container[int]) -> tuple[list[Unscheduled], dict[int, str]]:
    """The steps, each after those whose results it reads, and why each stored node is stored."""
    findings = _Findings()
    while True:
        try:
            return _Partition(graph, fused, states, findings).run()
        except _Restart:
            continue


class _Partition:
    def __init__(self, graph: Graph, fused: bool, states: Container[int], findings: _Findings) -> None:
        self.graph, self.forms, self.fused, self.findings = graph, graph.forms, fused, findings
        self.costly: set[int] = set()
        self.order = graph.arguments_first()
        self.uses: dict[int, dict[Use, None]] = defaultdict(dict)  # ordered sets
        self.in_memory: dict[int, str] = {}  # the slots that their readers need in memory, and why
        self.weights: dict[int, Weight] = {}
        for slot in self.order:
            weight, size = self.weigh(slot), self.forms[slot].size
            if slot in states and size <= max(4 * weight.largest_array, thresholds.WORTH_LONG_KERNELS):
                self.in_memory[slot] = "it ends a round of a loop, whose rounds share a kernel"
                weight = Weight(1, frozenset([slot]), size)
            self.weights[slot] = weight

    def run(self) -> tuple[list[Unscheduled], dict[int, str]]:
        drafts: list[Draft | LibraryStep] = []
        reasons = {}
        for slot in reversed(self.order):
            form, is_root = self.forms[slot], slot < self.graph.root_count
            is_read = bool(self.uses[slot]) or slot in self.in_memory
            if form.kind in LEAVES or not (is_root or is_read) or not form.size:
                continue
            if is_root and form.op == "empty" and not is_read:
                continue
            if self.graph.by_library(slot):
                reasons[slot] = "a library computes it"
                reads = frozenset(map(self.graph.owner, self.graph.args[slot]))
                self.in_memory.update(dict.fromkeys(reads, "a library reads it"))
                drafts.append(LibraryStep(slot, reads))
            elif reason := "it is a result" if is_root else self.reason_to_store(slot) or self.inline(slot):
                reasons[slot] = reason
                drafts.append(self.start_draft(slot))
        if self.findings.costly is None and self.costly:
            self.reconsider(reasons)
        steps: list[Unscheduled] = []
        wanted = set(self.graph.roots)
        for draft in drafts:
            if draft.slot in wanted:
                steps.append(draft.finish() if isinstance(draft, Draft) else draft)
                wanted |= steps[-1].reads
        loops = (
            step for step in steps if isinstance(step, Loop) and len(step.reads) >= thresholds.MAX_ARRAYS
        )
        if wide := {slot for loop in loops for slot in loop.writes if self.may_narrow(slot)}:
            self.findings.too_wide |= wide
            raise _Restart
        return steps[::-1], reasons

    # What pays

    def reduction_length(self, slot: int) -> int:
        return self.forms[self.graph.args[slot][0]].size // self.forms[slot].size

    def weigh(self, slot: int) -> Weight:
        form, below = self.forms[slot], [self.weights[arg] for arg in self.graph.args[slot]]
        if form.kind in LEAVES:
            return Weight(int(form.kind is DATA), frozenset([slot] if form.kind is DATA else []), form.size)
        if self.graph.by_library(slot) or form.scatters or form.kind is SCAN:
            return Weight(1, frozenset([slot]), form.size)
        cost = sum(weight.cost for weight in below)
        arrays = frozenset().union(*(weight.arrays for weight in below))
        largest = max(weight.largest_array for weight in below)
        if form.kind is POINTWISE and cost < thresholds.SURELY_COSTLY:
            # Its arguments are read at one place, so what they have in common is computed once.
            parts = {slot: form.cost}
            for arg, weight in zip(self.graph.args[slot], below, strict=True):
                parts.update(weight.parts or {arg: weight.cost})
            return Weight(sum(parts.values()), arrays, largest, parts)
        if form.kind is not REDUCTION:
            return Weight(min(cost + form.cost, thresholds.MAX_COST), arrays, largest)
        length = self.reduction_length(slot)
        cost = length * (cost + REDUCTIONS[form.op].cost)
        longest = thresholds.TABLE_REDUCTION if form.size > largest else thresholds.SHORT_REDUCTION - 1
        if (
            length <= longest
            and cost < thresholds.MAX_COST
            and length * len(arrays) <= thresholds.MAX_OPERANDS // 2
        ):
            return Weight(cost, arrays, largest)
        return Weight(1, frozenset([slot]), form.size)

    def needs_own_axes(self, slot: int) -> bool:
        """Whether a node is a reduction that loops. Under a broadcast, unrolling would repeat it."""
        if self.forms[slot].kind is not REDUCTION or self.reduction_length(slot) == 1:
            return False
        if slot in self.weights[slot].arrays:
            return True
        is_seldom_repeated = sum(map(_evaluations, self.uses[slot])) < 2 * self.forms[slot].size
        return self.is_broadcast(slot) and not (is_seldom_repeated and self.is_of_a_table(slot))

    def is_of_a_table(self, slot: int) -> bool:
        """Whether a reduction runs over more elements than its inputs have, as a product of matrices does."""
        return self.forms[self.graph.args[slot][0]].size > self.weights[slot].largest_array

    def is_too_costly_for_one_thread(self, scan: int) -> bool:
        form, (source,) = self.forms[scan], self.graph.args[scan]
        is_costly = self.weights[source].cost > thresholds.MOST_ON_ONE_THREAD
        return is_costly and form.size == form.shape[form.axes[0]] > thresholds.WORTH_SPLITTING

    def is_broadcast(self, slot: int) -> bool:
        return any(len(use.moving) < len(use.draft.axes.extents) for use in self.uses[slot])

    def reason_to_store(self, slot: int) -> str | None:
        form, uses, weight = self.forms[slot], self.uses[slot], self.weights[slot]
        if form.kind is VIEW:
            return None
        if slot in self.in_memory:
            return self.in_memory[slot]
        if form.scatters:
            return "it is a scatter"
        if not self.fused:
            # A write's conversion and the write itself are one operation.
            stores = (root for root in self.graph.roots if self.forms[root].kind is STORE)
            is_written = any(slot in self.graph.args[store] for store in stores)
            return None if is_written else "fusion is off"
        if form.kind is SCAN:
            return "it is a scan, and its readers do not follow it element by element"
        if self.needs_own_axes(slot):
            is_gathered = any(use.access.mapped for use in uses)
            why = "is gathered from" if is_gathered else "its readers run over other axes"
            return f"it is a reduction, and {why}"
        if form.dtype.kind in "ib" and not weight.arrays:  # arithmetic on positions is part of an index map
            return None
        if self.is_costly(slot) if self.findings.costly is None else slot in self.findings.costly:
            self.costly.add(slot)
            how = "under a broadcast" if self.is_broadcast(slot) else "at several places"
            return f"it is costly, and is read {how}"
        return None

    def is_costly(self, slot: int) -> bool:
        form, uses, weight = self.forms[slot], self.uses[slot], self.weights[slot]
        saved = weight.cost * (sum(map(_evaluations, uses)) - form.size)
        # A table that is larger than its inputs may not even fit in memory.
        price = thresholds.STORE_COST * form.size * (8 if form.size > 4 * weight.largest_array else 1)
        return saved >= price + thresholds.CUT_COST * max(prod(use.draft.axes.extents) for use in uses)

    def reconsider(self, stored: Container[int]) -> None:
        """From the leaves up. A value that seemed costly may be cheap, now that parts of it are stored."""
        cheap, first_weights, self.weights = set(), self.weights, {}
        for slot in self.order:
            self.weights[slot] = self.weigh(slot)
            if slot in self.costly and not self.is_costly(slot):
                cheap.add(slot)
            elif slot in stored:
                self.weights[slot] = Weight(1, frozenset([slot]), self.forms[slot].size)
        if cheap:
            self.findings.costly = self.costly - cheap
            raise _Restart
        self.weights = first_weights

    # What is possible

    def inline(self, slot: int) -> str | None:
        """Compute a node wherever it is read, or else say why that cannot be done."""
        expansions: dict[Draft, dict[Read, list[Read]]] = defaultdict(dict)
        for use in self.uses[slot]:
            try:
                expansions[use.draft][Read(slot, use.access)] = self.argument_reads(slot, use)
            except CannotFollow as error:
                if isinstance(error, NeedsFinerAxis) and error.axis < len(use.draft.axes.extents):
                    self.findings.finer_axes[use.draft.slot].append((error.axis, error.inner))
                    raise _Restart from None
                return "it is reshaped across axes that its operands do not keep together"
        fits = (draft.has_room(each, not self.may_narrow(draft.slot)) for draft, each in expansions.items())
        if self.forms[slot].kind is not VIEW and not all(fits):
            return "the kernel that reads it is full"
        for draft, each in expansions.items():
            self.expand(draft, each)
        return None

    def may_narrow(self, slot: int) -> bool:
        """Whether a loop's inputs are few, so that on the way to them it may await many more values."""
        arrays = sum(len(self.weights[arg].arrays) for arg in self.graph.args[slot])
        return arrays < thresholds.MAX_ARRAYS and slot not in self.findings.too_wide

    def expand(self, draft: Draft, expansions: dict[Read, list[Read]]) -> None:
        draft.expand(expansions)
        for reads in expansions.values():
            for read in reads:
                self.uses[read.slot][Use(draft, read.access)] = None

    def argument_reads(self, slot: int, use: Use) -> list[Read]:
        form, args = self.forms[slot], self.graph.args[slot]
        arguments = [self.forms[arg] for arg in args]
        return form.kind.reads(form, Visit(use.draft.axes, use.access, form, args, arguments))

    def start_draft(self, slot: int) -> Draft:
        form, args = self.forms[slot], self.graph.args[slot]
        if form.scatters:
            return self.start_scatter(slot)
        loops_over_source = self.needs_own_axes(slot)
        if loops_over_source:
            source = self.forms[args[0]]
            own = dict(zip(source_axes(form, source), form.strides, strict=True))
            written = [0 if axis in form.axes else own[axis] for axis in range(len(source.shape))]
            shape, order, axes, read = source.shape, source_order(form, source), form.axes, source.strides
        else:
            read = self.forms[args[0]].strides if form.kind is STORE else form.strides
            shape, order, written = form.shape, layout.memory_order(read), list(form.strides)
            axes = form.axes if form.kind is SCAN else ()
            if form.kind is SCAN and self.is_too_costly_for_one_thread(slot):
                self.in_memory.setdefault(self.graph.owner(args[0]), "a scan reads it on a single thread")
        order = tuple(axis for axis in order if shape[axis] > 1)
        pieces = self.pieces(slot, [shape[axis] for axis in order])
        draft = Draft(
            self.graph,
            slot,
            tuple(extent for each in pieces for extent in each),
            tuple(axis in axes for axis, each in zip(order, pieces, strict=True) for _ in each),
            split_strides(tuple(written[axis] for axis in order), pieces),
        )
        access = Access(0, split_strides(tuple(read[axis] for axis in order), pieces))
        reads = (
            [Read(args[0], access)] if loops_over_source else self.argument_reads(slot, Use(draft, access))
        )
        self.expand(draft, {Read(slot, access): reads})
        return draft

    def start_scatter(self, slot: int) -> Draft:
        places = self.forms[self.graph.args[slot][0]]
        order = [axis for axis in layout.memory_order(places.strides) if places.shape[axis] > 1]
        pieces = self.pieces(slot, [places.shape[axis] for axis in order])
        extents = tuple(extent for each in pieces for extent in each)
        draft = Draft(self.graph, slot, extents, (True,) * len(extents), (0,) * len(extents))
        steps = layout.dense_strides(extents, layout.c_order(len(extents)), 1)
        self.expand(draft, {Read(slot, Access(0, draft.written)): scatter_reads(self.graph, slot, steps)})
        return draft

    def pieces(self, slot: int, extents: list[int]) -> list[Shape]:
        """Each axis of a draft, divided as earlier attempts found necessary."""
        axes = list(enumerate(extents))
        for axis, inner in self.findings.finer_axes[slot]:
            origin, extent = axes[axis]
            axes[axis : axis + 1] = [(origin, extent // inner), (origin, inner)]
        return [tuple(extent for origin, extent in axes if origin == n) for n in range(len(extents))]


def _evaluations(use: Use) -> int:
    """How often a loop computes a value. One that is constant along the inner axes is hoisted."""
    extents, moving = use.draft.axes.extents, max(use.moving, default=-1) + 1
    return prod(extents[:moving] if prod(extents[moving:]) >= thresholds.SHORT_AXIS else extents)
