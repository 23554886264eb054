"""Records what a function runs, as Python source that runs it again on other memory.

The function really runs meanwhile. Every address is written as an offset into some memory, which
is known by its buffer: an argument's, one that the function allocated, or else a captured array's.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from types import FunctionType
from typing import Any
from weakref import ref

from lazyt.ir.node import DATA, SCALAR, Node
from lazyt.runtime.counters import counters
from lazyt.runtime.timing import PlannedLaunch, observers, timed


class TracingError(TypeError):
    """A function given to `jit`, `vectorize` or `unary_expr` does something that cannot be recorded."""

    __module__ = "lazyt"


def cannot_replay(what: str) -> TracingError:
    return TracingError(f"lt.jit cannot replay a function that {what}; lt.fused runs the body on every call")


class Variable:
    """A Python number that may differ in each replay."""

    __slots__ = ("name", "recording", "value")

    def __init__(self, recording: Recording, name: str, value: Any) -> None:
        self.recording, self.name, self.value = recording, name, value

    def mapped(self, function: Callable[..., Any], *operands: Any) -> Any:
        """`function` of `operands`, or else of this."""
        operands = operands or (self,)
        result = function(*map(current, operands))
        if recorder.get() is not self.recording:  # it outlived its trace
            return result
        recording = self.recording
        name, arguments = recording.fresh("number"), ", ".join(map(recording.number, operands))
        recording.lines.append(f"{name} = {recording.constant(function)}({arguments})")
        return type(self)(recording, name, result)


def current(value: Any) -> Any:
    return value.value if isinstance(value, Variable) else value


@dataclass(eq=False)
class Memory:
    """In the source, `{name}` is its buffer and `{name}_at` its address."""

    name: str
    address: int
    origin: str  # "argument", "own", "captured", or "view" for what a library made of the others
    is_written: bool = False
    last_line: int = -1
    parents: Sequence[Memory] = ()  # those that a view may lie in


class Recording:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.scope: dict[str, Any] = {"Node": Node, "counters": counters}
        self.captured: list[Node] = []
        self.borrowed: list[tuple[Any, Any]] = []  # bare arrays, each with a copy from when it was used
        self.launches = self.bytes_allocated = 0
        self._memories: dict[int, tuple[Memory, Any]] = {}  # by the buffer's id
        self._own: list[Memory] = []
        self._planned: dict[str, PlannedLaunch] = {}  # by the name of the function that launches it
        self._names = 0

    def fresh(self, prefix: str) -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def constant(self, value: Any) -> str:
        """No value is ever spelled out in the source."""
        name = self.fresh("constant")
        self.scope[name] = value
        return name

    def number(self, value: Any) -> str:
        is_ours = isinstance(value, Variable) and value.recording is self
        return value.name if is_ours else self.constant(current(value))

    # Memory

    def _register(self, buffer: Any, memory: Memory) -> Memory:
        # A weak reference lets temporaries die during the trace, and forgets their ids when they do.
        key = id(buffer)
        self._memories[key] = memory, ref(buffer, lambda _: self._memories.pop(key, None))
        return memory

    def argument(self, node: Node, name: str) -> Memory:
        """`node` must have a buffer of its own. `name` is the parameter that will hold its like."""
        memory = Memory(self.fresh("memory"), node.value, "argument")
        self.lines.append(f"{memory.name}, {memory.name}_at = {name}.buffer, {name}.value")
        return self._register(node.buffer, memory)

    def _owned(self, buffer: Any, address: int) -> Memory:
        self._own.append(Memory(self.fresh("memory"), address, "own"))
        return self._register(buffer, self._own[-1])

    def memory(self, buffer: Any, node: Node | None = None) -> Memory:
        if id(buffer) not in self._memories:
            assert node is not None
            memory = self._register(buffer, Memory(self.fresh("memory"), node.value, "captured"))
            self.scope[memory.name], self.scope[f"{memory.name}_at"] = buffer, node.value
        memory = self._memories[id(buffer)][0]
        if memory.origin == "captured" and node is not None:
            self.captured.append(node)
        memory.last_line = len(self.lines)
        return memory

    def _address(self, memory: Memory, address: int) -> str:
        return f"{memory.name}_at" + (f" + {address - memory.address}" if address != memory.address else "")

    def node(self, node: Node) -> str:
        """Source that makes the like of a DATA or SCALAR node."""
        if node.form.kind is SCALAR:
            return f"Node({self.constant(node.form)}, (), 0, {self.number(node.value)})"
        return f"Node({self.constant(node.form)}, (), 0, {self.place(node)})"

    def place(self, node: Node) -> str:
        """Source for the address and the buffer of a DATA node."""
        memory = self.memory(node.buffer, node)
        return f"{self._address(memory, node.value)}, {memory.name}"

    def note_write(self, node: Node) -> None:
        memories = [self.memory(node.buffer, node)]
        for memory in memories:
            if memory.origin == "captured":
                raise cannot_replay(f"writes to an array ({node.form}) that it did not get or make")
            memory.is_written = True
            memories += memory.parents

    # Work

    def allocator(self, allocate: Callable[[int], Any]) -> Callable[[int], Any]:
        def recorded(nbytes: int) -> Any:
            buffer = allocate(nbytes)
            name = self._owned(buffer, buffer.address).name
            self.lines.append(f"{name} = {self.constant(allocate)}({nbytes}); {name}_at = {name}.address")
            self.bytes_allocated += nbytes
            return buffer

        return recorded

    def launch(
        self,
        run: Callable[..., None],
        planned: PlannedLaunch,
        slots: Sequence[int],
        nodes: list[Node],
        buffers: dict[int, Any],
    ) -> None:
        """`buffers` has the results so far, which are not in their nodes yet."""
        values, arguments = [], []
        for slot in slots:
            node = nodes[slot]
            value = buffers[slot].address if slot in buffers else current(node.value)
            if slot in buffers:
                arguments.append(self._address(self.memory(buffers[slot]), value))
            elif node.buffer is not None:
                arguments.append(self._address(self.memory(node.buffer, node), value))
            else:
                arguments.append(self.number(node.value))
            values.append(value)
        name = self.constant(run)
        self._planned[name] = planned
        self.lines.append(f"{name}({', '.join(arguments)})")
        self.launches += 1
        (timed(run, planned) if observers else run)(*values)

    def call(self, function: Callable[..., Sequence[Node]], nodes: Sequence[Node]) -> Sequence[Node]:
        arguments = ", ".join(map(self.node, nodes))
        token = recorder.set(None)
        try:
            results = function(*(Node(n.form, value=current(n.value), buffer=n.buffer) for n in nodes))
        finally:
            recorder.reset(token)
        forms = self.constant(
            [(result.form.dtype, result.form.shape, result.form.strides) for result in results]
        )
        line = f"results = {self.constant(_as_before)}({self.constant(function)}({arguments}), {forms})"
        for number, result in enumerate(results):
            parents = [self.memory(node.buffer, node) for node in nodes if _lies_within(result, node)]
            memory = self._owned(result.buffer, result.value)
            memory.origin, memory.parents, name = "view" if parents else "own", parents, memory.name
            line += f"; {name}, {name}_at = results[{number}].buffer, results[{number}].value"
        self.lines.append(line + "; del results")
        return results

    def compiled(self, parameters: Sequence[str], result: str) -> Callable[..., Any]:
        """The replay. It frees each temporary after its last use."""
        lines = list(self.lines)
        for memory in self._own:
            if 0 <= memory.last_line < len(self.lines):
                lines[memory.last_line] += f"; del {memory.name}"
        lines += [
            f"counters.launches += {self.launches}",
            f"counters.bytes_allocated += {self.bytes_allocated}",
        ]
        listed = ", ".join(parameters)
        lines.insert(0, f"if observers: return with_timing(globals())({listed})")
        source = "\n    ".join([f"def replay({listed}):", *lines, f"return {result}"])
        exec(compile(source, "<lazyt.jit>", "exec"), self.scope)
        replay = self.scope.pop("replay")
        self.scope.update(
            observers=observers, with_timing=_with_timing, code=replay.__code__, planned=self._planned
        )
        return replay


def _with_timing(scope: dict[str, Any]) -> Callable[..., Any]:
    """The same replay, in a scope whose launches are timed."""
    launches = {name: timed(scope[name], planned) for name, planned in scope["planned"].items()}
    return FunctionType(scope["code"], {**scope, **launches, "observers": ()})


def _lies_within(inner: Node, outer: Node) -> bool:
    if outer.form.kind is not DATA or not inner.form.size:
        return False
    return outer.value + outer.form.span[0] <= inner.value < outer.value + outer.form.span[1]


def _as_before(results: Sequence[Node], forms: list[tuple[Any, ...]]) -> Sequence[Node]:
    if [(result.form.dtype, result.form.shape, result.form.strides) for result in results] != forms:
        raise cannot_replay("makes an array whose shape depends on the data")
    return results


recorder: ContextVar[Recording | None] = ContextVar("recorder", default=None)


def outside_kernels(function: Callable[..., Sequence[Node]], *nodes: Node) -> Sequence[Node]:
    """Call a function from DATA and SCALAR nodes to DATA nodes. A replay calls it again.

    All work on values that is not a kernel must come through here.
    """
    recording = recorder.get()
    return recording.call(function, nodes) if recording else function(*nodes)


def refuse_reading(node: Node) -> None:
    if recorder.get():
        raise cannot_replay(f"reads the values of a tensor ({node.form}) into Python or NumPy")
