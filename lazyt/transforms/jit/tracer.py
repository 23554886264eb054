"""Watches one run of a jitted function, and writes a guard for everything that it reads from outside."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import CellType, FunctionType, MemberDescriptorType
from typing import Any
from weakref import ref

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir.node import Node, scalar_snapshot_form
from lazyt.runtime.context import active, changed
from lazyt.runtime.device import Device
from lazyt.runtime.evaluate import materialized
from lazyt.runtime.recording import RecordedMemory, Recording, cannot_replay
from lazyt.runtime.tape import tapes_over
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture.following import Keywords, Prepared, done, in_class
from lazyt.transforms.capture.lookup import MISSING, settable_attribute
from lazyt.transforms.capture.on_tensors import has_tensors
from lazyt.transforms.capture.purity import exactly, is_constant, is_container, module_of
from lazyt.transforms.jit.body import Body, is_array, node_of
from lazyt.transforms.jit.guards import Guards
from lazyt.transforms.jit.traced_float import TracedFloat, read

MAX_GUARDS = 50_000
_TOO_LARGE_TO_COMPUTE = 1 << 30  # bytes, of a captured expression
_LARGEST_FIXED = 1 << 16  # bytes, of a captured array whose values Python reads
_FEW_FLOATS = 16  # a longer captured sequence of them is a constant
_FLOATS = (float, np.float64, np.float32)
_VARIES = object()


@dataclass
class Input:
    """An array or a float that each replay takes afresh."""

    variable: str
    given: Any
    is_argument: bool
    memory: RecordedMemory | None = None

    @property
    def node(self) -> str:
        return f"{self.variable}_node"


def input_node(value: Any) -> Node:
    if not isinstance(value, np.generic):
        return node_of(value)
    node = cpu.from_host(np.array(value))
    node.form = scalar_snapshot_form(node.form)
    return node


def _has_floats(constant: Any) -> bool:
    return any(type(each) is float or isinstance(each, np.inexact) for each in leaves(constant))


def _bytes_of(node: Node) -> bytes:
    return cpu.to_host(node).tobytes()


class Tracer(Body):
    def __init__(
        self, function: Any, device: Device, has_tensors: bool, floats: dict[Any, Any], is_first: bool
    ) -> None:
        """`floats` has the captured ones that earlier traces saw. Only a first trace may raise."""
        super().__init__(function, device, has_tensors)
        self.recording = Recording()
        self.recording.on_read = self._fix
        self.guards = Guards(self.recording.emitter)
        self.inputs: dict[int, Input] = {}  # by slot
        self.may_catch = False  # whether any of the code handles exceptions
        self._root, self._floats, self._float_count, self._is_first = function, floats, 0, is_first
        self._found: dict[str, Any] = {}  # by the expression that finds it
        self._variables: dict[
            int, tuple[str, Any]
        ] = {}  # by the id of what is there, with the function's view
        self._argument_containers: set[int] = set()
        self._variables[id(function)] = self.guards.name_of(function), Body.reached(self, function)

    def give_up(self) -> None:
        self.recording.give_up()

    def refuse(self, what: str) -> None:
        if self._is_first and self.recording.is_replayable:
            raise cannot_replay(what)
        self.give_up()

    # Reads

    def argument(self, value: Any, variable: str) -> Any:
        seen = self._guarded(value, variable, is_argument=True)
        self.contents(seen)  # the kind of the results depends on all the arrays, even those never read
        return seen

    def require(self, test: str, *parts: Any) -> None:
        if self.recording.is_replayable:
            self.guards.require(self.guards.expression(test, parts))

    def require_identity(self, value: Any) -> None:
        if self.is_outside(value):
            self.require("{} is {}()", value, ref(value))

    def reached(self, value: Any, path: str = "", *parts: Any) -> Any:
        if len(self.guards.lines) > MAX_GUARDS or not self.recording.is_replayable:
            self.give_up()
            return super().reached(value)
        expression = self.guards.expression(path, parts)
        if expression not in self._found:
            is_argument = path != "getattr({}, {})" or isinstance(parts[0], tuple | dict)
            is_argument &= any(id(part) in self._argument_containers for part in parts)
            self._found[expression] = self._guarded(value, expression, is_argument)
        return self._found[expression]

    def _guarded(self, value: Any, expression: str, is_argument: bool) -> Any:
        guards = self.guards
        if type(value) is float if is_argument else type(value) in _FLOATS and self._varies(value):
            return self._float_input(value, guards.variable(expression), is_argument)
        is_opened = is_argument or (type(value) is tuple and len(value) <= _FEW_FLOATS)
        if is_constant(value) and not (is_opened and _has_floats(value)):
            guards.require_constant(expression, value)
            return value
        if id(value) in self._variables and not is_constant(value):
            variable, seen = self._variables[id(value)]
            guards.require(f"{expression} is {variable}")
            return seen
        variable = guards.variable(expression)
        if type(value) is not CellType:
            guards.require_type(variable, value)
        if type(value) is tuple and is_constant(value):  # it is replaced by one of traced floats
            guards.require(f"len({variable}) == {len(value)}")
            return tuple(self._guarded(item, f"{variable}[{n}]", is_argument) for n, item in enumerate(value))
        if isinstance(value, np.inexact) or is_array(value):
            seen = self._array_input(value, variable, is_argument)
        else:
            seen = self._outside[id(value)] = value
            has_float_keys = isinstance(value, dict | set | frozenset) and _has_floats(tuple(value))
            if is_argument and is_container(value) and not has_float_keys:  # a look-up needs their values
                self._argument_containers.add(id(value))
        guards.bind(seen, variable)
        self._variables[id(value)] = variable, seen
        self._found[variable] = value  # which keeps its id
        return seen

    def _varies(self, value: Any) -> bool:
        """A captured float is a constant, until a later trace finds another in its place."""
        self._float_count += 1
        if self._floats.setdefault(self._float_count, exactly(value)) != exactly(value):
            self._floats[self._float_count] = _VARIES
        return self._floats[self._float_count] is _VARIES

    def _add_input(self, slot: int, new: Input) -> None:
        self.inputs[slot], self.recording.sources[slot] = new, frozenset([slot])

    def _float_input(self, value: Any, variable: str, is_argument: bool) -> TracedFloat:
        self._add_input(slot := self.recording.new_slot(), Input(variable, value, is_argument))
        self.guards.require_type(variable, value)
        self.guards.add(f"at{slot} = {variable}")
        return TracedFloat(self.recording, slot, value)

    def _array_input(self, value: Any, variable: str, is_argument: bool) -> Any:
        guards, new = self.guards, Input(variable, value, is_argument)
        if isinstance(value, Tensor):
            self.has_tensors, pending = True, value._node
            is_elsewhere = pending.form.device.is_remote or pending.form.device.is_symbolic
            if is_elsewhere and is_argument:
                raise cannot_replay(f"computes on {pending.form.device}")
            is_followed = any(tape not in active.get().tapes for tape in tapes_over(pending))
            if is_elsewhere or is_followed or (pending.args and pending.form.nbytes >= _TOO_LARGE_TO_COMPUTE):
                self.give_up()
                return value
        with changed(recording=None, tapes=()):
            node = input_node(value)
        form = guards.name_of(node.form)
        test = f"({new.node} := {guards.name_of(input_node)}({variable})).form is {form}"
        if isinstance(value, Tensor):  # pending arguments are left to be evaluated together
            quick = f"({new.node} := {variable}._node).form is {form}"
            test = quick if is_argument else f"{quick} or {test}"
        guards.require(test)
        self._lending = new
        return self.lend(value, node)

    def note_lent(self, node: Node) -> None:
        if self.recording.is_replayable:
            memory = self._lending.memory = self.recording.add_memory(node.buffer, node.value, "argument")
            self._add_input(memory.slot, self._lending)

    def outside_items(self, container: Any) -> Iterator[Any]:
        if not self.recording.is_replayable:
            return super().outside_items(container)
        source = container
        if not isinstance(container, list | tuple) or is_constant(tuple(container)):
            source = self.reached(tuple(container), "tuple({})", container)
        if self.is_outside(source):
            self.reached(len(source), "len({})", source)
        # The container itself is iterated, since the function may go on to change it.
        return (self._item(item, source, place) for place, item in enumerate(container))

    def _item(self, item: Any, source: Any, place: int) -> Any:
        is_known = self.recording.is_replayable and not self.is_outside(source)
        return source[place] if is_known else self.reached(item, "{}[{}]", source, place)

    def copy_of(self, function: FunctionType) -> FunctionType:
        self.may_catch |= bool(function.__code__.co_exceptiontable)
        if self.is_outside(function):
            self.require("{}.__code__ is {}", function, function.__code__)
            if function is not self._root:
                self.require("{}.__globals__ is {}", function, function.__globals__)
        return super().copy_of(function)

    def memoised(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        """Each replay asks the cache again."""
        if not is_constant((*args, *keywords.values())):
            return self.foreign(function, args, keywords)
        with changed(recording=None, follower=None):
            value = self.recording.attempted(lambda: function(*args, **keywords))
        return done(self.reached(value, "{}(*{}, **{})", function, args, keywords))

    def is_same(self, first: Any, second: Any, is_negated: bool) -> bool:
        found = [
            id(each) in self._variables or (isinstance(each, Tensor) and self.given_for(each) is not None)
            for each in (first, second)
        ]
        if all(found) and first is not second:
            self.require("{} is not {}", first, second)
        return (first is second) != is_negated

    def attribute(self, owner: Any, name: str) -> Any:
        if type(owner) is TracedFloat and not hasattr(owner, name):
            owner = read(owner)
        return super().attribute(owner, name)

    # Values that Python needs

    def _fix(self, slots: frozenset[int], nodes: Sequence[Node], what: str) -> None:
        """Python may read what comes only from captured inputs. The trace then needs those values."""
        inputs = [self.inputs[slot] for slot in slots]
        if any(each.is_argument for each in inputs):
            return self.refuse(what)
        for each in inputs:
            if each.memory is None:
                self.guards.require_constant(each.variable, each.given)
                continue
            node = input_node(each.given)
            if each.memory.is_written or node.form.device is not cpu or node.form.nbytes > _LARGEST_FIXED:
                return self.give_up()
            wanted = self.guards.name_of(_bytes_of(node))
            self.guards.require(f"{self.guards.name_of(_bytes_of)}({each.node}) == {wanted}")
        for node in nodes:
            if node.form.device is cpu and not node.form.is_scalar:  # NumPy code may get the memory itself
                self.recording.note_export(node := materialized(node))
                self.recording.borrowed.append((cpu.to_host(node), cpu.to_host(node).copy()))
        return None

    def computed(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        floats = [each for each in leaves((args, keywords)) if type(each) is TracedFloat]
        takes_them = type(function) is np.ufunc or module_of(function) == "_operator." or function is round
        if (
            floats
            and not (takes_them or has_tensors((args, keywords)))
            and not any(map(self._is_given, floats))
        ):
            is_math = module_of(function) == "math." and not keywords and not any(map(is_container, args))
            if is_math and type(result := floats[0].mapped(function, *args)) is TracedFloat:
                return done(result if type(result.value) is float else read(result))
            args, keywords = mapped(read, (args, keywords))
        return super().computed(function, args, keywords)

    def _is_given(self, number: TracedFloat) -> bool:
        return any(self.inputs[slot].is_argument for slot in self.recording.sources_of_number(number))

    # `self.u += 1` ends by storing the array where it already is, which a replay need not repeat.

    def set_attribute(self, value: Any, owner: Any, name: str) -> None:
        if self.is_outside(owner) and isinstance(value, Tensor) and settable_attribute(owner, name):
            is_slot = type(in_class(type(owner), name)) is MemberDescriptorType
            there = getattr(owner, name, MISSING) if is_slot else vars(owner).get(name, MISSING)
            if there is self.given_for(value) is not None and self.part(owner, name) is value:
                return None if is_slot else self.require("{} in vars({})", name, owner)
        return super().set_attribute(value, owner, name)

    def set_item(self, value: Any, owner: Any, key: Any) -> None:
        if type(owner) in (dict, list) and self.is_outside(owner) and isinstance(value, Tensor):
            is_there = type(key) in (int, str) and key in (
                owner if type(owner) is dict else range(len(owner))
            )
            if is_there and owner[key] is self.given_for(value) is not None:
                self.operation(owner, key, operator.getitem)
                return
        super().set_item(value, owner, key)
