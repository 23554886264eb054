"""Records what a function runs, as one program that can run again on other memory.

The function really runs meanwhile. Every address is written as an offset into some memory, which
is known by its buffer: an argument's, one that the function allocated, or else a captured array's.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import ref

from lazyt.ir.graph import flatten
from lazyt.ir.node import Node
from lazyt.runtime.context import active, changed, open_traces, update
from lazyt.runtime.journals import OutsideWork, lies_within, noting_call
from lazyt.runtime.planning import Program
from lazyt.runtime.program import Allocate, Argument, Calculate, Call, Constant, Emitter, Place, Run, Step


class TracingError(TypeError):
    """A function given to `jit`, `vectorize` or `unary_expr` does something that cannot be recorded."""

    __module__ = "lazyt"


class ShapeChangedError(Exception):
    """In a replay, a library has given an array of another shape than in the trace."""


NO_INPUTS = frozenset[int]()


def cannot_replay(what: str) -> TracingError:
    return TracingError(f"lt.jit cannot replay a function that {what}; lt.fused runs the body on every call")


class Variable:
    """A Python number that may differ in each replay."""

    __slots__ = ("recording", "slot", "value")

    def __init__(self, recording: Recording, slot: int, value: Any) -> None:
        self.recording, self.slot, self.value = recording, slot, value

    def mapped(self, function: Callable[..., Any], *operands: Any) -> Any:
        """`function` of `operands`, or else of this."""
        operands = operands or (self,)
        recording = self.recording
        result = recording.attempted(function, *map(current, operands))
        if active.get().recording is not recording:  # it outlived its trace
            return result
        slot = recording.new_slot()
        recording.sources[slot] = NO_INPUTS.union(*map(recording.sources_of_number, operands))
        recording.steps.append(Calculate(function, tuple(map(recording.number, operands)), slot))
        return type(self)(recording, slot, result)


def current(value: Any) -> Any:
    return value.value if isinstance(value, Variable) else value


@dataclass(eq=False)
class RecordedMemory:
    slot: int
    address: int
    origin: str  # "argument", "own", "captured", or "view" for what a library made of the others
    is_written: bool = False
    is_exported: bool = False  # NumPy code can read it, unseen
    parents: Sequence[RecordedMemory] = ()  # those that a view may lie in


class Recording:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.captured: list[Node] = []
        self.is_replayable = True
        self.steps_before_write: int | None = None  # before the first to an input
        self.sources: dict[int, frozenset[int]] = {}  # by slot, those of the inputs that its values come from
        # Is told of values that Python reads, with their inputs. It must fix those, give up or raise.
        self.on_read: Callable[[frozenset[int], Sequence[Node], str], None] = _refuse
        self.borrowed: list[tuple[Any, Any]] = []  # bare arrays, each with a copy from when it was used
        self.new_slot = itertools.count().__next__
        self.emitter = Emitter()  # its scope holds the captured memory
        self._memories: dict[int, tuple[RecordedMemory, Any]] = {}  # by the buffer's id

    def give_up(self) -> None:
        """The function runs on, unrecorded."""
        self.is_replayable = False
        if active.get().recording is self:
            update(recording=None)

    def attempted(self, function: Callable[..., Any], *args: Any) -> Any:
        """If it fails on these values, what the traced function does about that may not suit others."""
        try:
            return function(*args)
        except Exception:
            self.is_replayable = False
            raise

    def number(self, value: Any) -> Argument:
        is_ours = isinstance(value, Variable) and value.recording is self
        return Place(value.slot) if is_ours else Constant(current(value))

    # Memory

    def add_memory(self, buffer: Any, address: int, origin: str, slot: int | None = None) -> RecordedMemory:
        memory = RecordedMemory(self.new_slot() if slot is None else slot, address, origin)
        # A weak reference lets temporaries die during the trace, and forgets their ids when they do.
        self._memories[id(buffer)] = memory, ref(buffer, partial(self._memories.pop, id(buffer)))
        return memory

    def memory(self, node: Node) -> RecordedMemory:
        if id(node.buffer) not in self._memories:
            slot = self.add_memory(node.buffer, node.value, "captured").slot
            self.emitter.scope.update({f"memory{slot}": node.buffer, f"at{slot}": node.value})
        memory = self._memories[id(node.buffer)][0]
        if memory.origin == "captured":
            self.captured.append(node)
        return memory

    def argument(self, node: Node, offset: int = 0) -> Argument:
        """How a step is given the address or the value of a node that needs no computing."""
        if node.buffer is None:
            return self.number(node.value)
        memory = self.memory(node)
        return Place(memory.slot, node.value + offset - memory.address)

    def note_write(self, node: Node) -> None:
        for memory in self.with_parents(node):
            if memory.origin == "captured" or memory.is_exported:
                self.give_up()
            if memory.origin == "argument" and self.steps_before_write is None:
                self.steps_before_write = len(self.steps)
            memory.is_written = True

    def note_export(self, node: Node) -> None:
        for memory in self.with_parents(node):
            memory.is_exported = True

    def with_parents(self, node: Node) -> list[RecordedMemory]:
        memories = [self.memory(node)]
        for memory in memories:
            memories += memory.parents
        return memories

    # Which inputs a value comes from

    def sources_of_number(self, value: Any) -> frozenset[int]:
        is_ours = isinstance(value, Variable) and value.recording is self
        return self.sources.get(value.slot, NO_INPUTS) if is_ours else NO_INPUTS

    def _sources_of_leaf(self, node: Node) -> frozenset[int]:
        if node.buffer is None:
            return self.sources_of_number(node.value)
        return NO_INPUTS.union(*(self.sources.get(each.slot, ()) for each in self.with_parents(node)))

    def sources_of(self, nodes: Sequence[Node]) -> frozenset[int]:
        below = flatten(list(dict.fromkeys(nodes)))[0] if nodes else ()
        return NO_INPUTS.union(*map(self._sources_of_leaf, below))

    def _note_stored(self, target: Node, sources: frozenset[int]) -> None:
        for memory in self.with_parents(target):
            self.sources[memory.slot] = sources.union(self.sources.get(memory.slot, ()))

    def read(self, nodes: Sequence[Node], what: str) -> None:
        """Python is about to see their values."""
        self.on_read(self.sources_of(nodes), nodes, what)

    # Work

    def add_program(self, program: Program, nodes: list[Node], results: Sequence[Any]) -> None:
        """Append the steps of a program that has just run, and made the buffers `results`."""
        own: dict[int, int] = {}  # by the program's slot

        def renamed(argument: Argument) -> Argument:
            if isinstance(argument, Constant):
                return argument
            slot, offset = argument
            return Place(own[slot], offset) if slot in own else self.argument(nodes[slot], offset)

        for step in program.steps:
            if isinstance(step, Allocate):
                own[step.slot] = self.new_slot()
                self.steps.append(step._replace(slot=own[step.slot]))
            else:
                assert isinstance(step, Run), "a graph's program has no other steps"
                self.steps.append(step._replace(arguments=tuple(map(renamed, step.arguments))))
        sources: dict[int, frozenset[int]] = {}
        for slot in program.graph.arguments_first() if self.sources else ():
            args = program.graph.args[slot]
            sources[slot] = self._sources_of_leaf(nodes[slot]).union(*(sources[arg] for arg in args))
            if args and nodes[slot].buffer is not None:  # a store
                self._note_stored(nodes[slot], sources[slot])
        for slot, buffer in zip(program.results, results, strict=True):
            self.add_memory(buffer, buffer.address, "own", own[slot])
            if slot in sources:
                self.sources[own[slot]] = sources[slot]

    def add_call(self, function: Callable[..., Sequence[Node]], nodes: Sequence[Node]) -> Sequence[Node]:
        """Run it, and append it as a step."""
        arguments = tuple(map(self.argument, nodes))
        with changed(recording=None):
            results = self.attempted(function, *map(_with_current_value, nodes))
        slots, sources = [], self.sources_of(nodes)
        for node in nodes:
            if node.buffer is not None and self.memory(node).is_written:
                self._note_stored(node, sources)
        for result in results:
            parents = [self.memory(node) for node in nodes if lies_within(result, node)]
            memory = self.add_memory(result.buffer, result.value, "view" if parents else "own")
            memory.parents = parents
            slots.append(memory.slot)
            self.sources[memory.slot] = sources
        checked = partial(_as_before, function, _layouts(results))
        self.steps.append(Call(checked, arguments, tuple(node.form for node in nodes), tuple(slots)))
        return results


def _refuse(inputs: frozenset[int], nodes: Sequence[Node], what: str) -> None:
    raise cannot_replay(what)


def _with_current_value(node: Node) -> Node:
    return Node(node.form, value=current(node.value), buffer=node.buffer)


def _layouts(nodes: Sequence[Node]) -> list[tuple[Any, ...]]:
    return [(node.form.dtype, node.form.shape, node.form.strides) for node in nodes]


def _as_before(function: Callable[..., Sequence[Node]], layouts: list[Any], *nodes: Node) -> Sequence[Node]:
    results = function(*nodes)
    if _layouts(results) != layouts:
        raise ShapeChangedError
    return results


def outside_kernels(
    function: Callable[..., Sequence[Node]],
    *nodes: Node,
    for_batch: Callable[..., Sequence[Node]] | None = None,
) -> Sequence[Node]:
    """Call a function from DATA nodes to DATA nodes. A replay calls it again.

    All work on values that is not a graph's program or a library call must come through here. `vmap` calls
    the function for each example, unless `for_batch` does its work on nodes with a first axis for them.
    """
    if not open_traces:
        return function(*nodes)
    recording, finish = active.get().recording, noting_call(partial(OutsideWork, function, for_batch), nodes)
    results = recording.add_call(function, nodes) if recording else function(*nodes)
    finish(results)
    return results


def refuse_reading(node: Node) -> None:
    if recording := active.get().recording:
        recording.read([node], f"reads the values of a tensor ({node.form}) into Python or NumPy")
