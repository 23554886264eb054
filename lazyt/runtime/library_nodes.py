"""Runs the nodes that have no kernel, those on complex numbers, through NumPy or CuPy."""

import warnings
from typing import Any

import numpy as np

from lazyt.ir.node import GATHER, REDUCTION, SCALAR, Form, Node, stored_form
from lazyt.ir.ops import OPS
from lazyt.ir.views import view
from lazyt.runtime.counters import counters
from lazyt.runtime.timing import Work, observers, timed


def computed(form: Form, *args: Node) -> list[Node]:
    """The DATA node for a computation whose arguments are data and scalars."""
    device = form.device
    buffer = device.allocate(form.nbytes)
    counters.bytes_allocated += form.nbytes
    result = Node(stored_form(form), value=buffer.address, buffer=buffer)
    if not form.size or form.op == "empty":
        return [result]
    fill = timed(_fill, Work("library", form.op or "gather", device)) if observers else _fill
    fill(result, form, args)
    return [result]


def _fill(result: Node, form: Form, args: tuple[Node, ...]) -> None:
    device = form.device
    if form.kind is GATHER:
        args = view(args[0], (args[0].form.size,), (form.dtype.itemsize,)), args[1]
    counters.fallbacks += 1
    with device.library() as xp, np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        arrays = [
            xp.asarray(np.array(arg.value, arg.form.dtype))
            if arg.form.kind is SCALAR
            else device.to_array(arg)
            for arg in args
        ]
        if form.kind is GATHER:
            values = _gathered(xp, form, *arrays)
        else:
            arrays = [
                xp.asarray(array, dtype) for array, dtype in zip(arrays, form.operand_dtypes, strict=True)
            ]
            values = _reduced(xp, form, *arrays) if form.kind is REDUCTION else _pointwise(xp, form, arrays)
        xp.copyto(device.to_array(result), values)


def _pointwise(xp: Any, form: Form, arrays: list[Any]) -> Any:
    if form.op == "cast":
        return arrays[0]
    ufunc = OPS[form.op].typed_like
    return getattr(xp, ufunc.__name__ if ufunc else form.op)(*arrays)


def _reduced(xp: Any, form: Form, array: Any) -> Any:
    finds_position = form.op.startswith("arg")
    axis = (form.axes[0] if len(form.axes) == 1 else None) if finds_position else form.axes
    return xp.reshape(getattr(xp, form.op)(array, axis=axis), form.shape)


def _gathered(xp: Any, form: Form, source: Any, offsets: Any) -> Any:
    for axis, (extent, stride) in enumerate(zip(form.shape, form.source_strides, strict=True)):
        steps = xp.multiply(xp.arange(extent), stride)
        offsets = xp.add(offsets, xp.reshape(steps, (extent, *[1] * (len(form.shape) - axis - 1))))
    return xp.take(source, xp.clip(xp.floor_divide(offsets, form.dtype.itemsize), 0, source.size - 1))


def copy_into(target: Node, value: Node) -> list[Node]:
    """Between DATA nodes of one shape and dtype that do not overlap."""
    device = target.form.device
    counters.fallbacks += 1
    with device.library() as xp:
        copy = timed(xp.copyto, Work("library", "copyto", device)) if observers else xp.copyto
        copy(device.to_array(target), device.to_array(value))
    return []
