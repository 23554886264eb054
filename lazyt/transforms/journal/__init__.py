"""Writes down the work that a function does, so that it can be done again without the function.

`vmap` does it again for a whole batch, and `checkpoint` during the backward pass. A journal follows some
*blocks* of memory, and keeps none of them alive. All other data are constants, which it holds as a tape does.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias
from weakref import ref

from lazyt.ir.graph import Graph, Key, flatten, graph_of
from lazyt.ir.node import DATA, STORE, Form, Node, stored_form
from lazyt.ir.views import copied
from lazyt.runtime.journals import lies_within
from lazyt.runtime.tape import Tape, mark_of


@dataclass(eq=False)
class Block:
    form: Form  # of an array that covers it
    address: int = 0  # of that array
    is_written: bool = False  # after it was first filled


class Read(NamedTuple):
    """An array within a block, with the values that it has at that point of the journal."""

    block: Block
    form: Form
    offset: int = 0


Operand: TypeAlias = Read | Node  # a node is a constant


@dataclass(eq=False)
class Entry:
    operands: list[Operand]
    fills: list[Block] = field(default_factory=list)  # or writes to
    is_effect: bool = False  # it matters even if nothing reads what it fills


@dataclass(eq=False)
class Adoption(Entry):
    """A block is followed from here on. The operand has its contents so far."""


@dataclass(eq=False, kw_only=True)
class Evaluation(Entry):
    """The operands are the graph's leaves."""

    graph: Graph
    leaves: list[int]  # their slots
    computed: list[int]  # the other slots, each after its arguments
    marks: dict[int, Any]  # by slot, as on the nodes
    results: dict[int, Block] = field(default_factory=dict)
    stores: dict[int, Read] = field(default_factory=dict)


@dataclass(eq=False, kw_only=True)
class Invoked(Entry):
    """Work on data that is not a graph."""

    call: Any  # a `CallTemplate` of `tensor/library.py`, or an `OutsideWork`
    line: str = ""  # the user's
    results: list[Block | None] = field(default_factory=list)  # None for a view of an operand
    forms: list[Form] = field(default_factory=list)  # of the results


@lru_cache(maxsize=256)
def _ordered(key: Key) -> tuple[Graph, list[int]]:
    graph = graph_of(key)
    return graph, graph.arguments_first()


class Journal(Tape, ABC):
    """Evaluation tells it of each graph, as it tells any tape. Its `sources` have blocks."""

    differentiates = False

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Entry] = []
        self._blocks: dict[int, tuple[Block, Any]] = {}  # by the buffer's id, with a weak reference to that

    @abstractmethod
    def follows_result(self, has_followed_argument: bool) -> bool: ...

    @abstractmethod
    def block_to_write(self, target: Node, is_followed: bool) -> Block | None:
        """The block of some memory, if a write to it belongs in the journal. The value may be followed."""

    @abstractmethod
    def begin_call(self, call: Any, nodes: Sequence[Node], written: Sequence[Node]) -> Invoked | None:
        """The entry for work that is about to be done on data, if that belongs in the journal."""

    def note_new_memory(self, data: Node) -> None:
        """Of a result that is not followed."""

    def depends_on_example(self, nodes: Sequence[Node]) -> bool:
        return False

    def around_checkpoint(self) -> AbstractContextManager[None]:
        return nullcontext()

    # Memory

    def block_of(self, data: Node) -> Block | None:
        return self._blocks.get(id(data.buffer), (None,))[0] if data.form.size else None

    def track(self, buffer: Any, block: Block) -> None:
        self._blocks[id(buffer)] = block, ref(buffer, partial(self._blocks.pop, id(buffer)))

    def forget(self, block: Block) -> None:
        for key in [key for key, (each, _) in list(self._blocks.items()) if each is block]:
            self._blocks.pop(key, None)

    def adopt(self, whole: Node) -> Block:
        block = Block(whole.form, whole.value)
        self.entries.append(Adoption([self.hold(whole)], [block]))
        self.track(whole.buffer, block)
        return block

    def operand(self, data: Node) -> Operand:
        block = self.block_of(data)
        return Read(block, data.form, data.value - block.address) if block else self.hold(data)

    def value_of(self, data: Node) -> None:
        """It differentiates nothing."""

    def reaches(self, nodes: Sequence[Node]) -> bool:
        return any(
            mark_of(node) in self.sources if node.args else id(node.buffer) in self._blocks for node in nodes
        )

    def close(self) -> None:
        self._blocks.clear()

    # Graphs

    def _followed_slots(self, nodes: list[Node], graph: Graph, order: list[int]) -> set[int]:
        followed: set[int] = set()
        for slot in order:
            form, args = graph.forms[slot], graph.args[slot]
            if not args:
                is_followed = form.kind is DATA and self.block_of(nodes[slot]) is not None
            else:
                is_followed = mark_of(nodes[slot]) in self.sources
                is_followed |= self.follows_result(not followed.isdisjoint(args))
            if is_followed and form.size:
                followed.add(slot)
        return followed

    def _evaluation(self, nodes: list[Node], graph: Graph, order: list[int]) -> Evaluation:
        entry = Evaluation([], graph=graph, leaves=[], computed=[], marks={})
        needed = set(graph.roots)
        for slot in reversed(order):
            if slot not in needed:  # only a source's own expression has it
                continue
            node, form, args = nodes[slot], graph.forms[slot], graph.args[slot]
            mark = mark_of(node) if args else None
            if args and mark not in self.sources:
                needed.update(args)
                entry.computed.append(slot)
                if mark:
                    entry.marks[slot] = mark
                continue
            entry.leaves.append(slot)
            if args:
                entry.operands.append(Read(self.sources[mark], form))
            else:
                entry.operands.append(self.operand(node) if form.kind is DATA else node)
        entry.computed.reverse()
        return entry

    def follow(self, roots: Sequence[Node], will_run: bool = True) -> list[tuple[Any, Node]]:
        """Each root's value is its entry and its slot there, or None."""
        nodes, key, _ = flatten(roots)
        graph, order = _ordered(key)
        followed = self._followed_slots(nodes, graph, order)
        stores = {}
        for slot, root in enumerate(roots):
            if root.form.kind is STORE:
                if block := self.block_to_write(root, slot in followed):
                    stores[slot] = Read(block, root.form, root.value - block.address)
                    block.is_written = True
                followed.discard(slot)
        kept = [slot for slot in graph.roots if slot in followed or slot in stores]
        if not kept:
            return [(None, root) for root in roots]
        entry = self._evaluation(nodes, graph, order)
        entry.stores = stores
        return [((entry, slot) if slot in kept else None, root) for slot, root in enumerate(roots)]

    def _ran(self, entry: Evaluation, block: Block) -> None:
        if not entry.fills:
            self.entries.append(entry)
        entry.fills.append(block)

    def note_result(self, data: Node, value: Any) -> None:
        if value is None:
            return self.note_new_memory(data)
        entry, slot = value
        block = entry.results[slot] = Block(data.form, data.value)
        self.track(data.buffer, block)
        return self._ran(entry, block)

    def note_store(self, store: Node, written: Any) -> None:
        if written:
            entry, slot = written
            self._ran(entry, entry.stores[slot].block)

    def blocks_for(self, given: Sequence[Node]) -> list[Block]:
        """Blocks that a replay fills with the values that any nodes have now. Nothing is computed yet."""
        if not given:
            return []
        nodes, key, _ = flatten(roots := [copied(node) for node in given])
        entry = self._evaluation(nodes, *_ordered(key))
        entry.results = {slot: Block(stored_form(root.form)) for slot, root in enumerate(roots)}
        entry.fills = list(entry.results.values())
        self.entries.append(entry)
        return entry.fills

    # Other work

    def end_call(self, entry: Invoked | None, nodes: Sequence[Node], results: Sequence[Any]) -> None:
        """The results that are not nodes are Python's values."""
        for node in () if all(isinstance(each, Node) for each in results) else nodes:
            self.note_export(node)
        for result in (each for each in results if isinstance(each, Node)):
            base = next((node for node in nodes if lies_within(result, node)), None)
            if shared := base and self.block_of(base):
                self.track(result.buffer, shared)
            block = Block(result.form, result.value) if entry and not shared else None
            if block:
                self.track(result.buffer, block)
            elif not base:
                self.note_new_memory(result)
            if entry:
                entry.results.append(block)
                entry.forms.append(result.form)
                entry.fills += [block] if block else []
        if entry:
            self.entries.append(entry)
