"""Turns whatever users pass into nodes."""

from typing import Any, TypeAlias

import numpy as np

from lazyt.ir import dtypes, views
from lazyt.ir.dtypes import BOOL, DType
from lazyt.ir.node import Node, scalar
from lazyt.runtime.cpu import cpu
from lazyt.runtime.device import Device, find_device
from lazyt.runtime.pending import Handle

# A Python int or float stays as it is, since it takes its dtype from the other operands.
Operand: TypeAlias = Node | int | float


def chosen_device(device: Any = None) -> Device:
    return cpu if device is None else find_device(device)


def host_array(value: Any, dtype: DType | None = None, copy: bool | None = None) -> np.ndarray:
    """`np.asarray`, but for what would lose its meaning on the way."""
    if (
        type(value) is not np.ndarray
        and isinstance(value, np.ndarray)
        and isinstance(value, np.ma.MaskedArray)
    ):
        raise TypeError(
            "lazyt does not support masked arrays: the mask would be lost; pass `array.filled(...)`"
        )
    if isinstance(value, np.ndarray | np.generic):
        dtypes.supported(value.dtype)
    array = np.asarray(value, dtype, copy=copy)
    dtypes.supported(array.dtype)
    return array


def array_operand(value: Any, borrow: bool = False) -> Node:
    """`borrow` is for an operation that runs at once. Otherwise an ndarray is copied: it was never lent."""
    if isinstance(value, Handle):
        return value._node
    array = host_array(value)
    if not array.ndim:
        return scalar(array.item(), dtypes.supported(array.dtype))
    if borrow or isinstance(value, list | tuple | range):
        return chosen_device().from_host(array)
    if 0 not in array.strides:
        return chosen_device().from_host(array, copy=True)
    distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    return views.broadcast_to(chosen_device().from_host(distinct, copy=True), array.shape)


def operand(value: Any, borrow: bool = False) -> Operand:
    if type(value) is float or type(value) is int:
        return value
    return scalar(value, BOOL) if type(value) is bool else array_operand(value, borrow)


def array_node(value: Any, borrow: bool = False) -> Node:
    """An operand that is an array on some device, even if it was given as a number."""
    node = array_operand(value, borrow)
    if node.form.device is None:
        return views.converted(node, node.form.dtype, (), (), device=chosen_device())
    return node


def is_array_like(value: Any) -> bool:
    """Whether an operator should take this on, rather than leave it to the other operand's type."""
    if getattr(value, "__array_ufunc__", True) is None:
        return False
    return isinstance(value, int | float | complex | str | bytes | list | tuple | range) or hasattr(
        value, "__array__"
    )
