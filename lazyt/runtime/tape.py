"""Remembers how differentiated values were made, through evaluations and writes.

Evaluation forgets a node's arguments, and a write changes what memory holds. So while a function is
being differentiated, each graph that runs is copied here first, and each memory has a current value.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, NoReturn
from weakref import ref

from lazyt.ir.dtypes import DType, complex_of, part_of
from lazyt.ir.graph import Key, flatten, graph_of
from lazyt.ir.kinds import CallDetails, DifferentiationError, users_line
from lazyt.ir.node import (
    DATA,
    POINTWISE,
    VIEW,
    Form,
    Node,
    computed_form,
    data_form,
    derived,
    store_form,
    view_form,
)
from lazyt.ir.views import copied
from lazyt.runtime.buffers import Buffer
from lazyt.runtime.context import active, open_traces
from lazyt.runtime.planning import program_for
from lazyt.runtime.program import Allocate

LONG_GRAPH, FEW_STATES = 64, 4  # nodes, and those that are stored

next_serial = itertools.count().__next__


@dataclass(eq=False)
class Memory:
    """A buffer that holds differentiated values."""

    buffer: Any  # or a weak reference to it; either way its id stays its own
    form: Form  # of the result that fills it, or else of the first write to it
    address: int
    is_result: bool
    value: TapeValue | None = None
    low: int = 0  # the bytes that have been touched, from `address`
    high: int = 0


class Stretch(NamedTuple):
    """A long graph that ran, such as some rounds of a loop."""

    serials: range  # of its values
    states: dict[Node, None]  # the twins of what it stored on the way, and did not keep


@dataclass(eq=False)
class TapeValue:
    """One step. `parents` has None for each argument that is not differentiated.

    A view's parent is its base. A store's are the memory's old value and what is written; the store
    itself stands for the whole memory afterwards.
    """

    form: Form
    parents: tuple[TapeValue | None, ...] = ()
    args: tuple[Node, ...] = ()  # the arguments' values, and below the step's own
    node: Node | None = None
    call: str = ""  # the name of a library call
    details: CallDetails | None = None  # of that call
    memory: Memory | None = None  # of a store
    offset: int = 0
    stretch: Stretch | None = None
    serial: int = field(default_factory=next_serial)


_PARTS = ("real", "imag")


def _converted(op: str, dtype: DType, like: Form, *parents: TapeValue | None) -> TapeValue | None:
    """A step between complex numbers and their parts. Its rule reads no values, so it keeps none."""
    form = computed_form(POINTWISE, op, (), dtype, like.shape, like.order(), like.device)
    return TapeValue(form, parents) if any(parents) else None


def _retyped(data: Node, dtype: DType, offset: int) -> Node:
    """The elements of another dtype that lie `offset` bytes on."""
    form = data_form(dtype, data.form.shape, data.form.strides, data.form.device)
    return Node(form, value=data.value + offset, buffer=data.buffer)


def _parts(data: Node) -> list[Node]:
    dtype = part_of(data.form.dtype)
    return [_retyped(data, dtype, offset) for offset in (0, dtype.itemsize)]


def _around(part: Node, memory: Memory) -> tuple[Node, int]:
    """The complex numbers that these reals are parts of, and which part that is."""
    offset = (part.value - memory.address) % memory.form.dtype.itemsize
    return _retyped(part, memory.form.dtype, -offset), int(offset > 0)


def _part_of_view(form: Form, base: TapeValue) -> TapeValue | None:
    """For a view of a part of complex numbers that are not stored."""
    offset, dtype = form.offset % base.form.dtype.itemsize, complex_of(form.dtype)
    whole = TapeValue(view_form(form, form.shape, form.strides, form.offset - offset, False, dtype), (base,))
    return _converted(_PARTS[offset > 0], form.dtype, form, whole)


def mark_of(node: Node) -> object:
    return getattr(node, "mark", None)


def marked(node: Node, mark: object = None) -> Node:
    """Lets tapes know a pending node, and all its twins, as one of their `sources`."""
    node.mark = mark or mark_of(node) or object()
    return node


def twin_of(node: Node, form: Form, args: tuple[Node, ...]) -> Node:
    mark = mark_of(node)
    return marked(derived(form, *args), mark) if mark else derived(form, *args)


class Tape:
    differentiates = True  # which a `Journal` does not

    def __init__(self) -> None:
        self.sources: dict[object, Any] = {}  # by mark, the values that do not come from a node's arguments
        self.held: dict[Node, None] = {}  # pending copies of the data that the steps read
        self._memories: dict[int, Memory] = {}
        self._foreign: dict[int, Memory] = {}  # those that the pool did not give, which may overlap any other
        self.stand_in_for: Callable[[Node], Node] | None = None  # what `hold` comes to inside a checkpoint
        self.has_segments = False  # it has been inside one
        self.refusals: list[DifferentiationError] = []  # which the function may have caught

    def refuse(self, error: DifferentiationError) -> NoReturn:
        self.refusals.append(error)
        raise error

    def source(self, node: Node) -> TapeValue:
        """Makes a pending node stand for an argument."""
        value = self.sources[marked(node).mark] = TapeValue(node.form)
        return value

    def value_of(self, data: Node) -> TapeValue | None:
        memory, form = self._memories.get(id(data.buffer)), data.form
        if memory is None:
            self._refuse_alias(data)
        if memory is None or memory.value is None or not form.size:
            return None
        # Views and stores have their memory's dtype, which is that of its first write.
        if (form.dtype.kind, memory.form.dtype.kind) == ("c", "f"):
            return _converted("from_parts", form.dtype, form, *map(self.value_of, _parts(data)))
        if (form.dtype.kind, memory.form.dtype.kind) == ("f", "c"):
            around, part = _around(data, memory)
            return _converted(_PARTS[part], form.dtype, form, self.value_of(around))
        offset = self._touch(memory, data)
        whole = (offset, form.shape, form.strides) == (0, memory.form.shape, memory.form.strides)
        if whole and memory.is_result:
            return memory.value
        return TapeValue(view_form(form, form.shape, form.strides, offset, False), (memory.value,))

    def reaches(self, nodes: Sequence[Node]) -> bool:
        """Whether any of these very nodes is a value that it follows."""
        return any(
            (bool(node.args) and mark_of(node) in self.sources)
            or (node.buffer is not None and (id(node.buffer) in self._memories or self._is_alias(node)))
            for node in nodes
        )

    def _is_alias(self, data: Node) -> bool:
        """Memory is followed by its buffer, so a view that NumPy made of it would go unseen."""
        low, high = (data.value + bound for bound in data.form.span)
        return bool(data.form.size) and any(
            memory.address + memory.low < high
            and low < memory.address + memory.high
            and key != id(data.buffer)
            for key, memory in (self._foreign if type(data.buffer) is Buffer else self._memories)
            .copy()
            .items()
        )

    def _refuse_alias(self, data: Node) -> None:
        if self._is_alias(data):
            self.refuse(
                DifferentiationError(
                    f"a differentiated value ({data.form}) is used through a view that NumPy made, which has "
                    f"no derivative rule, at {users_line()}; use lazyt's indexing, reshape and transpose, or "
                    "give the function a rule with lt.custom_vjp"
                )
            )

    def _remember(self, data: Node, is_result: bool, value: TapeValue | None = None) -> Memory:
        memory = Memory(data.buffer, data.form, data.value, is_result, value, *data.form.span)
        self._memories[key := id(data.buffer)] = memory
        if type(data.buffer) is not Buffer:
            self._foreign[key] = memory
        if self.stand_in_for and (is_result or type(data.buffer) is Buffer):
            memory.buffer = ref(data.buffer, partial(_forget, self._memories, self._foreign, key))
        return memory

    def memory_around(self, data: Node) -> Node | None:
        """An array over these data and all that has been differentiated in their buffer, if any has."""
        memory, form, size = self._memories.get(id(data.buffer)), data.form, data.form.dtype.itemsize
        if memory is None or form.swapped or memory.form.swapped or form.dtype is not memory.form.dtype:
            return None
        if memory.is_result:
            return Node(memory.form, value=memory.address, buffer=data.buffer)
        offset = data.value - memory.address
        low, high = min(memory.low, offset + form.span[0]), max(memory.high, offset + form.span[1])
        flat = data_form(form.dtype, ((high - low) // size,), (size,), form.device)
        is_regular = not any(each % size for each in (offset, low, high, *form.strides))
        return Node(flat, value=memory.address + low, buffer=data.buffer) if is_regular else None

    def close(self) -> None:
        """A memory and its last store refer to each other, which would keep both until a collection."""
        for memory in list(self._memories.values()):
            memory.value = None
        self.refusals.clear()

    def _touch(self, memory: Memory, data: Node) -> int:
        offset, (low, high) = data.value - memory.address, data.form.span
        memory.low, memory.high = min(memory.low, offset + low), max(memory.high, offset + high)
        return offset

    def hold(self, data: Node) -> Node:
        """What stands for these values in a later pass."""
        return self.stand_in_for(data) if self.stand_in_for else self.copy_of(data)

    def copy_of(self, data: Node) -> Node:
        copy = copied(data)
        self.held[copy] = None
        return copy

    def follow(self, roots: Sequence[Node], will_run: bool = True) -> list[tuple[TapeValue | None, Node]]:
        """For each root, its value and a twin that no later evaluation or write can change."""
        nodes, key, _ = flatten(roots)
        graph, first_serial = graph_of(key), next_serial()
        values: dict[int, TapeValue | None] = {}
        order = graph.arguments_first()
        for slot in order:
            form, parents = graph.forms[slot], tuple(values[arg] for arg in graph.args[slot])
            if form.kind is DATA:
                values[slot] = self.value_of(nodes[slot])
            elif (mark := mark_of(nodes[slot])) in self.sources:
                values[slot] = self.sources[mark]
            elif form.kind is VIEW and parents[0] and form.dtype is not parents[0].form.dtype:
                values[slot] = _part_of_view(form, parents[0])
            elif any(parents) and _passes_derivatives(form):
                values[slot] = TapeValue(form, parents)
            else:
                values[slot] = None
        if not any(values[slot] for slot in range(len(roots))):
            return [(None, root) for root in roots]
        twins: dict[int, Node] = {}
        stored = _temporaries(key) if will_run and len(nodes) >= LONG_GRAPH else []
        stretch = Stretch(range(first_serial, next_serial()), {}) if len(stored) >= FEW_STATES else None
        for slot in order:
            form, args = graph.forms[slot], tuple(twins[arg] for arg in graph.args[slot])
            node = nodes[slot]
            twins[slot] = (
                twin_of(node, form, args) if args else self.hold(node) if form.kind is DATA else node
            )
            if args and (value := values[slot]):
                value.args, value.node = args, twins[slot]
                value.stretch = stretch if value.serial > first_serial else None
        if stretch:
            stretch.states.update(dict.fromkeys(twins[slot] for slot in stored if slot in twins))
        return [(values[slot], twins[slot]) for slot in range(len(roots))]

    def has_value_among(self, roots: Sequence[Node]) -> bool:
        """Whether `follow` would give a value for any."""
        stack, seen = list(roots), set(roots)
        while stack:
            node = stack.pop()
            form, args = node.form, node.args
            if form.kind is DATA:
                if self.value_of(node):
                    return True
            elif (mark := mark_of(node)) in self.sources:
                if self.sources[mark]:
                    return True
            elif _passes_derivatives(form):
                stack += (found := set(args) - seen)
                seen |= found
        return False

    def note_export(self, data: Node) -> None:
        if self.value_of(data):
            self.refuse(
                DifferentiationError(
                    f"exporting a differentiated value ({data.form}) to NumPy or Python would cut its "
                    f"gradient, at {users_line()}; use lazyt's operations, give the function a rule with "
                    "lt.custom_vjp, or pass the value through lt.stop_gradient"
                )
            )

    def note_draw(self) -> None:
        """The function draws random numbers, which are constants like any others."""

    def note_result(self, data: Node, value: TapeValue | None) -> None:
        if value and data.form.size:
            self._remember(data, True, value)

    def note_store(self, store: Node, written: TapeValue | None) -> None:
        self._refuse_alias(store)
        memory = self._memories.get(id(store.buffer))
        if memory is not None or written is not None:
            self._store(memory or self._remember(store, False), store, written and written.parents[0])

    def _store(self, memory: Memory, target: Node, value: TapeValue | None) -> None:
        form = target.form
        if (form.dtype.kind, memory.form.dtype.kind) == ("c", "f"):
            for name, part in zip(_PARTS, _parts(target), strict=True):
                self._store(memory, part, _converted(name, part.form.dtype, form, value))
        elif (form.dtype.kind, memory.form.dtype.kind) == ("f", "c"):
            around, which = _around(target, memory)
            parts = [value if n == which else self.value_of(each) for n, each in enumerate(_parts(around))]
            self._store(memory, around, _converted("from_parts", around.form.dtype, form, *parts))
        else:
            form = store_form(form) if form.kind is DATA else form
            offset = self._touch(memory, target)
            memory.value = TapeValue(form, (memory.value, value), memory=memory, offset=offset)

    def endangered(self, target: Node) -> list[Node]:
        """The held copies to make now, as `target` is about to be written."""
        low, high = (target.value + bound for bound in target.form.span)
        found = []
        for copy in list(self.held):  # another thread may be adding to them
            if not (args := copy.args):
                self.held.pop(copy, None)
            elif args[0].value + args[0].form.span[0] < high and low < args[0].value + args[0].form.span[1]:
                found.append(copy)
        return found


def _temporaries(key: Key) -> list[int]:
    """The slots that the graph's program stores, and does not keep."""
    program = program_for(key, active.get().fusing)
    return [
        step.slot for step in program.steps if type(step) is Allocate and step.slot not in program.results
    ]


def _passes_derivatives(form: Form) -> bool:
    return form.dtype.kind in "fc" and form.op != "stop_gradient"


def _forget(memories: dict[int, Memory], foreign: dict[int, Memory], key: int, _: Any) -> None:
    foreign.pop(key, None)
    memories.pop(key).value = None


def open_tapes() -> list[Tape]:
    """Of all contexts, outermost first."""
    return [trace for trace in open_traces.copy() if isinstance(trace, Tape)]


def tapes_over(*nodes: Node) -> list[Tape]:
    """The tapes that follow work on these nodes: this context's, and any other whose values they use."""
    if not open_traces:
        return []
    own, tapes = active.get().tapes, open_tapes()
    if all(tape in own for tape in tapes):
        return tapes
    below = flatten(list(dict.fromkeys(nodes)))[0]
    return [tape for tape in tapes if tape in own or tape.reaches(below)]


def is_marked(node: Node) -> bool:
    """Whether an open tape tells it from its argument."""
    return any(mark_of(node) in tape.sources for tape in open_tapes())


def is_differentiated(node: Node) -> bool:
    """Of a DATA node."""
    return any(tape.value_of(node) for tape in tapes_over(node))


def may_be_differentiated(*nodes: Node) -> bool:
    """Of any nodes, without evaluating them."""
    tapes = tapes_over(*nodes)
    below = flatten(list(dict.fromkeys(nodes)))[0] if tapes and nodes else []
    return any(tape.differentiates and tape.reaches(below) for tape in tapes)


def note_call(
    name: str, args: Sequence[Node], results: Sequence[Node], options: dict[str, Any] | None = None
) -> None:
    """A library has made DATA nodes from DATA nodes. Without `options`, no rule applies to the call."""
    for tape in tapes_over(*args):
        if not any(parents := tuple(map(tape.value_of, args))):
            continue
        given, made, line = tuple(map(tape.hold, args)), tuple(map(tape.hold, results)), users_line()
        for index, result in enumerate(results):
            if result.form.dtype.kind in "fc":
                details = CallDetails(options, made, index, line)
                tape.note_result(result, TapeValue(result.form, parents, given, made[index], name, details))


def refuse_export(node: Node) -> None:
    """Other code is about to have the memory of a DATA node."""
    for tape in tapes_over(node):
        tape.note_export(node)
