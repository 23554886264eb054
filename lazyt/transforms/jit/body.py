"""Runs a jitted function's body. Arrays become tensors on the way in, and the caller's kind going out."""

import builtins
import operator
from collections import deque
from collections.abc import Iterator
from functools import partial
from types import CellType, FunctionType, MemberDescriptorType, MethodType
from typing import Any
from weakref import WeakValueDictionary, ref

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.devices.transfer import transferred
from lazyt.ir import views
from lazyt.ir.graph import flatten
from lazyt.ir.node import Node
from lazyt.runtime.context import active
from lazyt.runtime.device import Device
from lazyt.runtime.handles import registry
from lazyt.runtime.pending import evaluate_in_batches
from lazyt.runtime.readers import protect
from lazyt.runtime.recording import Variable, cannot_replay, current
from lazyt.tensor.operands import gpu_array
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.capture.following import Keywords, Prepared, is_followed, unchanged
from lazyt.transforms.capture.on_tensors import OnTensors, has_tensors, with_callbacks_followed
from lazyt.transforms.capture.purity import (
    ATOMS,
    is_constant,
    is_container,
    is_plain_array,
    is_pure,
    module_of,
)
from lazyt.transforms.capture.watching import Watcher, rebuilt
from lazyt.transforms.jit.traced_float import TracedFloat


def is_array(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return is_plain_array(value)
    is_on_a_gpu = hasattr(type(value), "__cuda_array_interface__") or hasattr(
        type(value), "__dlpack_device__"
    )
    return isinstance(value, Tensor) or (is_on_a_gpu and gpu_array(value) is not None)


def node_of(array: Any) -> Any:
    """Its memory, where it is now."""
    if isinstance(array, Tensor):
        return array.eval()._node
    return cpu.from_host(array) if isinstance(array, np.ndarray) else gpu_array(array)


class Lent:
    """The buffer of an array that the function was given or found. Overlapping ones each have their own."""

    def __init__(self, given: Any, buffer: Any) -> None:
        self.given, self.buffer = given, buffer
        self.stand_in: Any = lambda: None  # a weak reference


class _Moved:
    """An ndarray with a copy on another device. A pending reader of the copy shows writes to that."""

    def __init__(self, array: np.ndarray, tensor: Tensor) -> None:
        self.array, self.tensor = array, tensor
        self.watch()

    def watch(self) -> None:
        self._read = self.tensor._node
        self._reader = wrap(views.copied(self._read))

    def was_written(self) -> bool:
        return self._reader._node.args != (self._read,) and self.array.flags.writeable


class Body(Watcher, OnTensors):
    simple = ATOMS | {Tensor, TracedFloat}
    transparent = (*Watcher.transparent, "__lazyt_jit__")

    def __init__(self, function: Any, device: Device, has_tensors: bool) -> None:
        super().__init__(function)
        self.device = device
        self.has_tensors = has_tensors  # if the caller has none, it is left none
        self._outside: dict[int, Any] = {}
        self._stand_ins: WeakValueDictionary[int, Tensor] = WeakValueDictionary()  # by their arrays' ids
        self._shared: WeakValueDictionary[int, Any] = (
            WeakValueDictionary()
        )  # buffers that NumPy code can reach
        self._moved: list[_Moved] = []

    def give_up(self) -> None:
        """The function does what no replay could."""

    # What comes in

    def is_outside(self, value: Any) -> bool:
        return id(value) in self._outside

    def reached(self, value: Any, path: str = "", *parts: Any) -> Any:
        if is_constant(value):
            return value
        if is_array(value):
            return self.stand_in(value)
        self._outside[id(value)] = value
        return value

    def stand_in(self, array: Any) -> Tensor:
        if (known := self._stand_ins.get(id(array))) is not None:
            return known
        if isinstance(array, Tensor):
            self.has_tensors |= not isinstance(array._node.buffer, Lent)
            return array
        return self.lend(array, node_of(array))

    def lend(self, array: Any, node: Node) -> Tensor:
        lent = Lent(array, node.buffer)
        self.note_lent(node := Node(node.form, value=node.value, buffer=lent))
        is_moved = isinstance(array, np.ndarray | np.generic) and self.device is not cpu
        tensor = self._stand_ins[id(array)] = wrap(transferred(node, self.device) if is_moved else node)
        lent.stand_in = ref(tensor)
        if is_moved and isinstance(array, np.ndarray):
            self._moved.append(_Moved(array, tensor))
        elif not isinstance(array, Tensor):
            self._shared[id(lent)] = lent
        return tensor

    def note_lent(self, node: Node) -> None: ...

    def outside_items(self, container: Any) -> Iterator[Any]:
        return (Body.reached(self, item) for item in container)

    def read_global(self, value: Any, scope: dict[str, Any], name: str) -> Any:
        if name in scope:
            return self.reached(value, "{}[{}]", scope, name)
        self.require("{} not in {}", name, scope)
        return self.reached(value, "{}[{}]", vars(builtins), name) if name in vars(builtins) else value

    def read_cell(self, value: Any, cell: CellType) -> Any:
        return self.reached(value, "{}.cell_contents", cell) if self.is_outside(cell) else value

    def imported(self, value: Any, module: Any, name: str) -> Any:
        return self.part(module, name) if hasattr(module, name) else value

    def copy_of(self, function: FunctionType) -> FunctionType:
        copy = super().copy_of(function)
        if self.is_outside(function):
            for number, cell in enumerate(function.__closure__ or ()):
                self.reached(cell, "{}.__closure__[{}]", function, number)
            for name in ("__defaults__", "__kwdefaults__"):
                if getattr(function, name):
                    setattr(copy, name, self.opened(self.part(function, name)))
        return copy

    # What goes out

    def given_for(self, tensor: Tensor) -> Any:
        """The array that this stands in for, if any."""
        buffer = tensor._node.buffer
        if type(buffer) is Lent and buffer.stand_in() is tensor:
            return buffer.given
        return next((moved.array for moved in self._moved if moved.tensor is tensor), None)

    def escaped(self, value: Any) -> Any:
        """What other code gets. A container or an object is changed in place, and is then outside."""
        if isinstance(value, Tensor):
            return self._exported(value)
        if isinstance(value, Variable):
            return current(value)
        if (
            type(value) in ATOMS
            or self.is_outside(value)
            or is_constant(value)
            or isinstance(value, np.ndarray)
        ):
            return value
        if isinstance(value, tuple):
            items = list(map(self.escaped, value))
            return value if all(map(operator.is_, items, value)) else rebuilt(value, items)
        if type(value) in (FunctionType, MethodType, partial) or isinstance(value, Iterator):
            return value
        self._outside[id(value)] = value
        if isinstance(value, dict):
            dict.update(value, {key: self.escaped(item) for key, item in dict.items(value)})
        elif isinstance(value, list | deque) and is_container(value):
            for place, item in enumerate(list(value)):
                value[place] = self.escaped(item)
        elif not module_of(type(value)).startswith("lazyt"):
            self._escape_attributes(value)
        return value

    def _escape_attributes(self, value: Any) -> None:
        if type(value).__dictoffset__:
            self.escaped(object.__getattribute__(value, "__dict__"))
        slots = (
            each for base in type(value).__mro__ if "__slots__" in vars(base) for each in vars(base).values()
        )
        for slot in slots:
            if type(slot) is MemberDescriptorType and hasattr(value, slot.__name__):
                slot.__set__(value, self.escaped(slot.__get__(value)))

    def _exported(self, tensor: Tensor) -> Any:
        if (given := self.given_for(tensor)) is not None and not (active.get().tapes and self.has_tensors):
            return given
        if active.get().tapes or tensor._node.form.device.is_symbolic:
            return tensor
        if self.has_tensors:
            return tensor.eval()
        array, node = tensor.numpy(), tensor._node
        if node.form.is_scalar:
            return array[()]
        if node.form.device is not cpu:
            self._stand_ins[id(array)] = tensor
            self._moved.append(_Moved(array, tensor))
        else:
            self._shared[id(node.buffer)] = node.buffer
        return array

    def settle(self) -> None:
        """Before other code runs, which may read or write any ndarray."""
        if self._shared:
            pending = [node for node in registry.sweep() if node.form.device is cpu]
            evaluate_in_batches(
                [root for root in pending if any(id(n.buffer) in self._shared for n in flatten((root,))[0])]
            )
        for moved in filter(_Moved.was_written, self._moved):
            if any(
                each is not moved and np.may_share_memory(each.array, moved.array) for each in self._moved
            ):
                raise cannot_replay(f"writes to one of two overlapping NumPy arrays from {self.device}")
            protect(cpu.from_host(moved.array))
            moved.array[...] = moved.tensor.numpy()
            moved.watch()

    def has_moved_writes(self) -> bool:
        return any(map(_Moved.was_written, self._moved))

    def foreign(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        self.give_up()
        if function is getattr(Tensor, "view", None) and not self.has_tensors:  # as a subclass of ndarray
            function = np.ndarray.view
        is_ours = module_of(function).startswith("lazyt.") and is_pure(function) and is_constant(function)
        keep = (
            (lambda value: value if isinstance(value, Tensor) else self.escaped(value))
            if is_ours
            else self.escaped
        )
        args, keywords = tuple(map(keep, args)), {name: keep(each) for name, each in keywords.items()}
        is_draw = module_of(function).startswith("numpy.random.") and is_constant(
            (*args[1:], *keywords.values())
        )
        if not is_draw:
            self.settle()
        return OnTensors.foreign(self, function, args, keywords)[
            0
        ], self.reached if is_draw else self._returned

    def _returned(self, value: Any) -> Any:
        for moved in self._moved:  # the other code may have written to them
            if moved.array.flags.writeable:
                moved.tensor[...] = moved.array
                moved.watch()
        if isinstance(value, Tensor):
            return value
        if type(value) is tuple:
            return tuple(each if isinstance(each, Tensor) else Body.reached(self, each) for each in value)
        return Body.reached(self, value)

    def for_global(self, value: Any) -> Any:
        self.give_up()
        return self.escaped(value)

    def for_cell(self, value: Any, cell: CellType) -> Any:
        return self.for_global(value) if self.is_outside(cell) else value

    # What pure code is given

    def is_inert(self, value: Any) -> bool:
        if isinstance(value, Tensor | Variable) or super().is_inert(value) or is_followed(value):
            return True
        is_ours = module_of(type(value)).startswith(("lazyt.", "numpy.")) and not isinstance(
            value, np.ndarray
        )
        return (is_ours or isinstance(value, BaseException)) and not self.is_outside(value)

    def consumed(self, value: Any) -> Any:
        if self.is_own_iterator(value):
            return (self._consumed_item(item) for item in value)
        return super().consumed(value if active.get().recording else current(value))

    def _consumed_item(self, item: Any) -> Any:
        call, _ = Watcher.understood(self, unchanged, ([item],), {})
        return call()[0]

    def understood(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        return super().understood(function, *with_callbacks_followed(function, args, keywords))

    def computed(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        if function is operator.setitem and isinstance(args[0], np.ndarray) and has_tensors(args):
            self.give_up()
        return super().computed(function, args, keywords)

    def iterable(self, value: Any) -> Any:
        return value if not is_container(value) and self.is_inert(value) else super().iterable(value)
