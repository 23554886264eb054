"""New tensors. Those that are not given data stay expressions, and fuse into whatever reads them."""

from functools import partial
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.devices.remote import RemoteDevice, holder_of
from lazyt.devices.transfer import from_host, transferred
from lazyt.ir import dtypes, layout, views
from lazyt.ir.layout import Order, Shape
from lazyt.ir.node import POINTWISE, computed_form, derived
from lazyt.runtime.context import active
from lazyt.runtime.device import Device
from lazyt.tensor.operands import (
    array_node,
    array_operand,
    chosen_device,
    gpu_array,
    host_array,
    is_chunked,
    stacked,
)
from lazyt.tensor.registry import fuses, is_view
from lazyt.tensor.tensor import Tensor, method, wrap


@is_view
def asarray(
    obj: Any,
    /,
    dtype: Any = None,
    order: str | None = None,
    *,
    device: Any = None,
    copy: bool | None = None,
    chunks: Any = None,
) -> Tensor:
    """A tensor over `obj`. An array's memory is borrowed, unless the other arguments call for a copy.

    While an expression over borrowed memory is pending, write to that memory only through lazyt.
    `chunks` is for a cluster, and means what it does in Dask.
    """
    if chunks is not None:
        return asarray(_chunked(obj, dtype, device, copy, chunks), dtype, order)
    if order not in (None, "K"):
        return _laid_out(obj, dtype, order, device, copy)
    if dtype is not None:
        dtypes.supported(dtype)
    if not isinstance(obj := stacked(obj), Tensor):
        node = gpu_array(obj)
        if node is None:
            place = chosen_device(device) if type(obj) is np.ndarray else _place_for(obj, device)
            if place.is_remote:
                return asarray(_chunked(obj, dtype, place, copy, None), dtype)
            if place is not cpu and copy is not None and not copy:
                raise ValueError(f"asarray: unable to avoid a copy from the host to {place}")
            if active.get().recording:  # every replay must make any copy anew
                is_array = isinstance(obj, np.ndarray)
                is_copy = bool(copy) or (is_array and dtype is not None and obj.dtype != dtype)
                source = wrap(from_host(place, host_array(obj, None if is_array else dtype), is_copy))
                return asarray(source, dtype, copy=copy if is_array else True)
            return wrap(place.from_host(host_array(obj, dtype, copy if place is cpu else None)))
        # What is copied was not lent, so the copy cannot wait.
        return asarray(wrap(node), dtype, device=device, copy=copy).eval()
    form = obj._node.form
    if device is not None and chosen_device(device) is not form.device:
        if copy is not None and not copy:
            raise ValueError(f"asarray({form}): unable to avoid a copy from {form.device} to {device}")
        return asarray(wrap(transferred(obj._node, chosen_device(device))), dtype)
    if not copy and (dtype is None or np.dtype(dtype) == obj.dtype) and not form.is_scalar:
        return obj
    if copy is not None and not copy:
        raise ValueError(f"asarray({form}): unable to avoid a copy")
    wanted = form.dtype if dtype is None else dtypes.supported(dtype)
    return wrap(views.converted(obj._node, wanted, form.shape, form.order()))


def _place_for(obj: Any, device: Any) -> Device:
    if device is None and isinstance(obj, Tensor):
        return obj._node.form.device
    return (device is None and holder_of(obj)) or chosen_device(device)


def _chunked(obj: Any, dtype: Any, device: Any, copy: bool | None, chunks: Any) -> Tensor:
    place = _place_for(obj, device)
    if not isinstance(place, RemoteDevice):
        raise ValueError(f"asarray: chunks are for a cluster, and the tensor would be on {place}")
    has_chunks = is_chunked(obj)
    if copy is not None and not copy and (chunks is not None or not has_chunks):
        raise ValueError(f"asarray: unable to avoid a copy into chunks on {place}")
    if isinstance(obj, Tensor) and obj._node.form.device is place:
        return wrap(place.adopt(obj._node, chunks))
    if isinstance(obj, Tensor):
        obj = obj.numpy()
    return wrap(place.adopt(obj if has_chunks else host_array(obj, dtype), chunks))


def _laid_out(obj: Any, dtype: Any, order: str, device: Any, copy: bool | None) -> Tensor:
    x = asarray(obj, dtype, device=device, copy=None if copy else copy)
    if not copy and (order == "A" or x._node.form.is_laid_out(order)):
        return x
    if copy is not None and not copy:
        raise ValueError(f"asarray({x._node.form}): unable to avoid a copy into order {order!r}")
    result = wrap(views.copied(x._node, order=order))
    return result if isinstance(obj, Tensor) else result.eval()  # what is copied was not lent


@fuses
def array(
    obj: Any,
    /,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str = "K",
    ndmin: int = 0,
    device: Any = None,
) -> Tensor:
    """`asarray`, but a copy by default, and with leading axes of extent 1 until there are `ndmin`."""
    x = asarray(obj, dtype, order, device=device, copy=copy)
    return x if x.ndim >= ndmin else x[(None,) * (ndmin - x.ndim)]


@fuses
def ascontiguousarray(x: Any, /, dtype: Any = None) -> Tensor:
    """The values in C order, with at least one axis: a tensor itself, if it is like that already."""
    return array(x, dtype, copy=None if isinstance(x, Tensor) else True, order="C", ndmin=1)


@method("__reduce__")
def _pickled(self: Tensor) -> tuple[Any, ...]:
    return partial(asarray, device=self._node.form.device.name), (self.numpy(),)


def _filled(name: str, value: Any, dtype: Any, shape: Shape, order: Order, device: Device) -> Tensor:
    if dtype is not None:
        dtype = dtypes.supported(dtype)
    if type(value) is int and dtype is not None:
        value = np.full((), value, dtype)  # with NumPy's range check
    node = array_operand(value, device)
    if node.form.device not in (None, device):
        raise ValueError(f"{name}: the fill value is on {node.form.device}, and the result on {device}")
    if layout.broadcast([node.form.shape, shape]) != shape:
        raise ValueError(
            f"{name}: could not broadcast the fill value from shape {node.form.shape} into shape {shape}"
        )
    dtype = node.form.dtype if dtype is None else dtype
    op = "empty" if name.startswith("empty") else "cast"
    return wrap(derived(computed_form(POINTWISE, op, (dtype,), dtype, shape, order, device), node))


def _new(name: str, shape: Any, value: Any, dtype: Any, order: str, device: Any) -> Tensor:
    shape = layout.as_integers(shape)
    layout.check_shape(shape, 1)
    if order not in ("C", "F"):
        raise ValueError(f"{name}: order must be 'C' or 'F', not {order!r}")
    axes = layout.c_order(len(shape))
    return _filled(name, value, dtype, shape, axes if order == "C" else axes[::-1], chosen_device(device))


def _like(name: str, x: Any, value: Any, dtype: Any, order: str, shape: Any, device: Any) -> Tensor:
    form = array_node(x, cpu, borrow=True).form
    shape, axes = form.shape if shape is None else layout.as_integers(shape), form.order(order)
    layout.check_shape(shape, 1)
    if len(shape) != len(axes):
        is_fortran = order == "F" or (order == "A" and axes != layout.c_order(len(axes)))
        axes = layout.c_order(len(shape))[:: -1 if is_fortran else 1]
    return _filled(name, value, form.dtype if dtype is None else dtype, shape, axes, _place_for(x, device))


@fuses
def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C", *, device: Any = None) -> Tensor:
    """`fill_value` everywhere; by default in its own dtype."""
    return _new("full", shape, fill_value, dtype, order, device)


@fuses
def zeros(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None) -> Tensor:
    """Zeros; by default in float64."""
    return _new("zeros", shape, 0, np.dtype(dtype), order, device)


@fuses
def ones(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None) -> Tensor:
    """Ones; by default in float64."""
    return _new("ones", shape, 1, np.dtype(dtype), order, device)


@fuses
def empty(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None) -> Tensor:
    """Arbitrary values, to be overwritten; by default in float64."""
    return _new("empty", shape, 0, np.dtype(dtype), order, device)


@fuses
def full_like(
    x: Any, /, fill_value: Any, dtype: Any = None, order: str = "K", *, shape: Any = None, device: Any = None
) -> Tensor:
    """`full`, with the shape, dtype, layout and device of `x`."""
    return _like("full_like", x, fill_value, dtype, order, shape, device)


@fuses
def zeros_like(
    x: Any, /, dtype: Any = None, order: str = "K", *, shape: Any = None, device: Any = None
) -> Tensor:
    """`zeros`, with the shape, dtype, layout and device of `x`."""
    return _like("zeros_like", x, 0, dtype, order, shape, device)


@fuses
def ones_like(
    x: Any, /, dtype: Any = None, order: str = "K", *, shape: Any = None, device: Any = None
) -> Tensor:
    """`ones`, with the shape, dtype, layout and device of `x`."""
    return _like("ones_like", x, 1, dtype, order, shape, device)


@fuses
def empty_like(
    x: Any, /, dtype: Any = None, order: str = "K", *, shape: Any = None, device: Any = None
) -> Tensor:
    """`empty`, with the shape, dtype, layout and device of `x`."""
    return _like("empty_like", x, 0, dtype, order, shape, device)
