"""Turns whatever users pass into nodes."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.devices.gpu import device as gpu
from lazyt.devices.gpu import dlpack
from lazyt.devices.lookup import find_device
from lazyt.devices.remote import RemoteDevice, holder_of
from lazyt.devices.transfer import from_host
from lazyt.ir import dtypes, views
from lazyt.ir.dtypes import BOOL, DType
from lazyt.ir.node import Node, scalar
from lazyt.runtime.context import active, open_traces
from lazyt.runtime.device import Device
from lazyt.runtime.evaluate import materialized
from lazyt.runtime.handles import Handle
from lazyt.runtime.recording import Variable, current
from lazyt.runtime.tape import refuse_export, tapes_over
from lazyt.tensor.containers import leaves

# A Python int, float or complex stays as it is, since it takes its dtype from the other operands.
Operand: TypeAlias = Node | complex | Variable

_GPU_TYPES = (dlpack.CUDA, dlpack.CUDA_MANAGED)
_PLAIN = (np.ndarray, np.generic, int, float, list, tuple, range)
_WORTH_COPYING = 1 << 16  # bytes
_ALWAYS_HERE = {np.ndarray, bool, int, float, type(None)}


def chosen_device(device: Any = None) -> Device:
    """The device for a `device=` argument, checked to be usable."""
    if device is None:
        return active.get().device or cpu
    found = find_device(device)
    found.check()
    return found


def device_among(values: Iterable[Any]) -> Device:
    """Where the bare operands among these go: to the first tensor, or else to a cluster that has one."""
    holder = None
    for value in values:
        if isinstance(value, Handle):
            return value._node.form.device
        if not (holder or type(value) in _ALWAYS_HERE):
            holder = holder_of(value)
    return holder or active.get().device or cpu


def _is_masked(value: Any) -> bool:
    # The first tests keep np.ma, which is slow to import, out of the common case.
    return isinstance(value, np.ndarray) and type(value) is not np.ndarray and np.ma.isMaskedArray(value)


def host_array(value: Any, dtype: DType | None = None, copy: bool | None = None) -> np.ndarray:
    """`np.asarray`, but for what would lose its meaning on the way."""
    if _is_masked(value):
        raise TypeError("lazyt does not support masked arrays: the mask would be lost; pass `a.filled(...)`")
    if isinstance(value, np.ndarray | np.generic):
        dtypes.supported(value.dtype)
    array = np.asarray(value, dtype, copy=copy)
    dtypes.supported(array.dtype)
    return array


def gpu_array(value: Any) -> Node | None:
    """A node over the memory of another library's GPU array, if `value` is one."""
    if isinstance(value, _PLAIN):
        return None
    # DLPack comes first, as some libraries name no stream in the older interface.
    if hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _GPU_TYPES:
        return gpu.from_dlpack(value)
    return gpu.from_cuda_array_interface(value) if hasattr(value, "__cuda_array_interface__") else None


def is_cupy_array(kind: type) -> bool:
    return issubclass(kind, getattr(sys.modules.get("cupy"), "ndarray", ()))


def is_chunked(value: Any) -> bool:
    """If so, it may be too large for this machine."""
    return hasattr(value, "chunks") or holder_of(value) is not None


def _python_number(value: Any) -> Any:
    return np.asarray(value).item()


def stacked(value: Any) -> Any:
    """Under `grad`, nested lists that hold tensors become one. NumPy would read their values."""
    if type(value) not in (list, tuple) or not active.get().tapes:
        return value
    first: Any = next((each for each in leaves(value) if isinstance(each, Handle)), None)
    return value if first is None else first.__array_namespace__().stack([stacked(each) for each in value])


def array_operand(value: Any, device: Device, borrow: bool = False) -> Node:
    """`borrow` is for an operation that runs at once. Otherwise an array is copied: it was never lent."""
    if isinstance(value, Handle):
        return value._node
    if isinstance(value, Variable):
        return scalar(value.mapped(_python_number), dtypes.supported(np.asarray(value.value).dtype))
    if open_traces and isinstance(value := stacked(value), Handle):
        return value._node
    if node := gpu_array(value):
        return node if borrow else materialized(views.copied(node))
    if device.is_remote and is_chunked(value):
        return cast(RemoteDevice, device).adopt(value)
    array = host_array(value)
    if open_traces:
        refuse_export(cpu.from_host(array))
    # A replay must read an array again, but in a rehearsal only our own constants come this way.
    if not array.ndim and not (array is value and active.get().recording and not device.is_rehearsal):
        return scalar(array.item(), dtypes.supported(array.dtype))
    copy = not (borrow or isinstance(value, list | tuple | range))
    if 0 not in array.strides:
        return from_host(device, array, copy)
    distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    return views.broadcast_to(from_host(device, distinct, copy), array.shape)


def is_large_and_bare(value: Any) -> bool:
    """If so, it is better to borrow it and run at once than to copy it and wait."""
    return isinstance(value, np.ndarray) and value.nbytes > _WORTH_COPYING


def may_borrow(values: Iterable[Any]) -> bool:
    """Whether an operation that runs at once is done with its operands then: a backward pass is not."""
    return not (open_traces and tapes_over(*(value._node for value in values if isinstance(value, Handle))))


def operand(value: Any, device: Device, borrow: bool = False) -> Operand:
    if type(current(value)) in (float, int, complex):
        return value
    return scalar(value, BOOL) if type(value) is bool else array_operand(value, device, borrow)


def operands(values: Sequence[Any], out: Any = None, borrow: bool = False) -> list[Operand]:
    device, borrow = device_among([*values, out]), borrow and may_borrow([*values, out])
    return [operand(value, device, borrow) for value in values]


def array_node(value: Any, device: Device | None = None, borrow: bool = False) -> Node:
    """An operand that is an array on some device, even if it was given as a number."""
    if isinstance(value, Handle):
        return value._node
    device = device or active.get().device or cpu
    if not (device.is_remote or type(value) in _ALWAYS_HERE):
        device = holder_of(value) or device
    node = array_operand(value, device, borrow)
    return node if node.form.device else views.converted(node, node.form.dtype, (), (), device=device)


def number(name: str, role: str, value: Any, kinds: str = "biuf") -> Any:
    """`value`, which must be one number of those kinds of dtype. A Python integer stays exact."""
    if type(current(value)) in (bool, int, float) or (type(value) is complex and "c" in kinds):
        return value
    is_number = isinstance(value, int | float | np.generic | np.ndarray | Handle) and not getattr(
        value, "ndim", 0
    )
    if not is_number or np.asarray(value).dtype.kind not in kinds:
        raise TypeError(
            f"{name}: {role} must be a{' real' * ('c' not in kinds)} scalar, not {type(value).__name__}"
        )
    return np.asarray(value)[()]


def is_array_like(value: Any) -> bool:
    """Whether an operator should take this on, rather than leave it to the other operand's type."""
    if getattr(value, "__array_ufunc__", True) is None:
        return False
    return isinstance(value, (*_PLAIN, complex, str, bytes)) or hasattr(value, "__array__")
