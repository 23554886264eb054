"""The arrays that the body of a fused function sees, and the state of one call.

They are a subclass of Tensor, so that ordinary tensors pay nothing for their short cuts. One that is in
host memory keeps an ndarray over it, and gets a node only when an expression needs one.
"""

import os
import sys
import sysconfig
from functools import lru_cache
from typing import Any
from weakref import ref

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lazyt.devices.cpu.device import cpu
from lazyt.ir import dtypes
from lazyt.ir.node import DATA, Node, data_form
from lazyt.runtime.context import active
from lazyt.runtime.device import Device
from lazyt.runtime.evaluate import owner
from lazyt.runtime.handles import Handle, registry
from lazyt.runtime.pending import track
from lazyt.runtime.readers import protect
from lazyt.tensor.tensor import Tensor

PLAIN_ARRAYS = (np.ndarray, np.memmap)
NATIVE_DTYPES = frozenset(dtypes.ALL + dtypes.COMPLEX)  # an expression would lose another byte order
_BYTE = dtypes.supported(np.uint8)
_MAX_REMEMBERED = 64
_tracked: list[Any] = registry.references
_new = object.__new__


class Call:
    """One outermost call of a fused function with ndarrays."""

    def __init__(self, device: Device, scope: Any, aliases: list[np.ndarray]) -> None:
        self.device, self.scope = device, scope
        self.aliases = aliases  # plain arrays that the body can reach, over the memory of local ones
        self.exports: list[ref[np.ndarray]] = []  # those that other libraries were given
        self.shapes: set[tuple[int, ...]] = set()  # of the operations that were made lazy
        self.small_steps = 0  # lazy operations since the last large one

    def unguarded(self) -> list[np.ndarray]:
        """The arrays through which memory may change without our knowing."""
        self.exports = [each for each in self.exports if each() is not None]
        return self.aliases + [array for each in self.exports if (array := each()) is not None]


def is_traced() -> bool:
    """Whether `jit` or `grad` must see every operation, so that none may go straight to NumPy."""
    context = active.get()
    return bool(context.recording or context.tapes)


class LocalArray(Tensor):
    """Stands for an ndarray. Outside a fused call it gives plain NumPy results, at once."""

    __slots__ = ("_array", "_unread")
    _array: Any  # None while it is pending, or on another device
    _unread: Any  # what `before_write` last gave for it
    _built: Any = vars(Handle)["_node"]  # the slot beneath the property

    @property
    def _node(self) -> Node:
        if self._built is None:
            self._built = cpu.from_host(self._array)
            self._built.buffer = _whole(self._array)  # so that views of one array count once
        return self._built

    @_node.setter
    def _node(self, node: Node) -> None:
        self._built = node

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` and `match` ask this. The user's code must take the branch that an ndarray takes,
        but a library that believed it would skip the conversion which its compiled parts need.
        """
        caller, call = sys._getframe(1), active.get().fused_call
        if _is_library(caller.f_code.co_filename) and not (call and caller.f_globals is call.scope):
            return LocalArray
        return np.ndarray if self._array is None else type(self._array)


@lru_cache(maxsize=1024)
def _is_library(file: str) -> bool:
    ours = os.path.dirname(os.path.dirname(__file__)) + os.sep
    return "-packages" + os.sep in file or file.startswith((ours, sysconfig.get_path("stdlib"), "<frozen"))


def can_hold(value: Any) -> bool:
    return type(value) in PLAIN_ARRAYS and value.dtype in NATIVE_DTYPES


def held(array: np.ndarray) -> LocalArray:
    local = _new(LocalArray)
    local._array = array
    local._built = local._unread = None
    return local


def over(node: Node) -> LocalArray:
    local = _new(LocalArray)
    local._built, local._unread = node, None
    local._array = cpu.to_host(node) if node.form.kind is DATA and node.form.device is cpu else None
    if node.args:
        track(local)
    return local


def from_engine(tensor: Tensor) -> Any:
    """What NumPy code would have in place of a new tensor: a local array, or a NumPy scalar."""
    return tensor.numpy()[()] if tensor._node.form.is_scalar else over(tensor._node)


def fresh(value: Any, device: Device) -> Any:
    """A local array for an ndarray that nothing else refers to. Other values stay as they are."""
    if not can_hold(value):
        return value
    return held(value) if device is cpu else over(device.from_host(value))


def is_pending(local: LocalArray) -> bool:
    return local._array is None and bool(owner(local._built).args)


def host(local: LocalArray) -> np.ndarray:
    """Its values, for reading. From another device they are a copy."""
    if local._array is not None:
        return local._array
    node = local.eval()._node
    array = node.form.device.to_host(node)
    if node.form.device is cpu:
        local._array = array
    return array


def exported(local: LocalArray) -> np.ndarray:
    """Its values for code that we cannot see into, which may write to them, now or later."""
    array = host(local)
    if local._array is None:
        array.flags.writeable = False  # a write to the copy would be lost
        return array
    before_write(array)
    if call := active.get().fused_call:
        array = cpu.to_host(local._node)  # its views keep this one alive, and not the original
        if len(call.exports) > _MAX_REMEMBERED:
            call.unguarded()
        call.exports.append(ref(array))
    return array


def _whole(array: np.ndarray) -> np.ndarray:
    """The array that this is a view of, unless the view has strides of its own making."""
    base = array.base
    return base if isinstance(base, np.ndarray) else array


class _Unread(dict[int, ref[np.ndarray]]):
    """Arrays that no pending expression reads, which is so while this is the registry's last entry.

    Any new expression is appended after it, and a sweep takes it for a dead reference.
    """

    def __call__(self) -> None:
        return None


def _last_entry() -> Any:
    try:
        return _tracked[-1]
    except IndexError:
        return None


def before_write(array: np.ndarray) -> Any:
    """Make pending expressions independent of this memory.

    There is no need to repeat that while the registry is empty, or its last entry is what this returns.
    """
    unread = _last_entry()
    if unread is None:
        return None
    whole = _whole(array)
    if type(unread) is not _Unread or len(unread) > _MAX_REMEMBERED:
        unread = _Unread()
    elif id(whole) in unread and unread[id(whole)]() is whole:
        return unread
    low, high = byte_bounds(whole)
    protect(Node(data_form(_BYTE, (high - low,), (1,), cpu), value=low))
    if _tracked:
        unread[id(whole)] = ref(whole)
        _tracked.append(unread)
    return unread
