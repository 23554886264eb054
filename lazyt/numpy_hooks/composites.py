"""NumPy functions that are not among our public ones, but stay lazy: each does NumPy's own arithmetic.

They have NumPy's parameter names. For arguments that they do not cover, wrong ones included, the
hook calls NumPy. The hook finds each through its record in `table.py`.
"""

from math import inf, pi
from typing import Any

import numpy as np

from lazyt.functions import pointwise, products
from lazyt.functions.creation import asarray, empty_like, full, zeros_like
from lazyt.functions.joining import concat, diff
from lazyt.functions.ranges import arange
from lazyt.functions.rearranging import flip
from lazyt.functions.reductions import checked_axes, checked_axis
from lazyt.ir import layout, views
from lazyt.ir.dtypes import BOOL, FLOAT64
from lazyt.tensor.assignment import assign, can_extend, destination
from lazyt.tensor.checks import Check, require
from lazyt.tensor.library import NoCounterpartError, tensor, tensors
from lazyt.tensor.registry import fuses, is_view
from lazyt.tensor.tensor import Tensor, wrap


def _only_if(condition: Any) -> None:
    if not condition:
        raise NoCounterpartError


def _is_number(value: Any) -> bool:
    return type(value) in (int, float, complex)


def _fits(value: Tensor, shape: tuple[int, ...]) -> bool:
    return layout.broadcast([value.shape, shape]) == shape


def _scalar_if_0d(x: Tensor) -> Tensor:
    return x if x.ndim else x[()]


def _along(x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    return x[(*[slice(None)] * axis, slice(start, stop))]


@fuses
def where(condition: Any, x: Any = ..., y: Any = ..., /) -> Any:
    _only_if(x is not None and y is not None)  # to NumPy, None is a value
    return pointwise.where(condition, *(each for each in (x, y) if each is not ...))


@fuses
def cross(a: Any, b: Any, /, *, axis: int = -1) -> Tensor:
    a, b = tensors(a, b)
    _only_if(all(-x.ndim <= axis < x.ndim and x.shape[axis] == 3 for x in (a, b)))
    return products.cross(a, b, axis)


@is_view
def broadcast_arrays(*args: Any) -> tuple[Any, ...]:
    """One by one, so that what is not a tensor stays NumPy's, whatever its dtype."""
    arrays = [asarray(each) if isinstance(each, Tensor) else np.asanyarray(each) for each in args]
    shape = np.broadcast_shapes(*(each.shape for each in arrays))
    _only_if(all(type(each) in (Tensor, np.ndarray) for each in arrays))
    return tuple(each if each.shape == shape else np.broadcast_to(each, shape) for each in arrays)


def iscomplexobj(x: Tensor, /) -> bool:
    return x.dtype.kind == "c"


def isrealobj(x: Tensor, /) -> bool:
    return x.dtype.kind != "c"


@is_view
def fliplr(m: Tensor, /) -> Tensor:
    _only_if(m.ndim >= 2)
    return flip(m, 1)


@is_view
def flipud(m: Tensor, /) -> Tensor:
    _only_if(m.ndim >= 1)
    return flip(m, 0)


@fuses
def append(arr: Any, values: Any, /, axis: int | None = None) -> Tensor:
    return concat(tensors(arr, values), axis)  # a Python number counts as an array here


@fuses
def copyto(dst: Any, src: Any, /, casting: Any = "same_kind", where: Any = True) -> None:
    _only_if(isinstance(dst, Tensor | np.ndarray))
    target = destination("copyto", dst)
    if _is_number(src):  # whether it may be cast depends on its value
        cell = np.empty((), target.dtype)
        np.copyto(cell, src, casting)
        src = cell
    _, source = tensors(target, src, borrow=where is True)
    _only_if(np.can_cast(source.dtype, target.dtype, casting))
    if where is True:
        assign(target, source, now=source is not src)
        return
    _, mask = tensors(target, where)
    _only_if(mask.dtype is BOOL and _fits(mask, target.shape) and _fits(source, target.shape))
    assign(target, pointwise.where(mask, source.astype(target.dtype), target))


@fuses
def fill_diagonal(a: Any, val: Any, /) -> None:
    """Of a matrix, with one value."""
    _only_if(type(a) is Tensor and a.ndim == 2 and a.size and not a._node.form.device.is_remote)
    is_array = isinstance(val, Tensor | np.generic)
    _only_if(
        not val.ndim and np.can_cast(val.dtype, a.dtype, "same_kind")
        if is_array
        else type(val) in (int, float)
    )
    if not can_extend(a):
        assign(wrap(views.view(a._node, (min(a.shape),), (sum(a.strides),))), val)
        return
    filled, (rows, columns) = empty_like(a), (arange(n, device=a.device) for n in a.shape)
    assign(filled, val)
    assign(a, pointwise.where(rows[:, None] == columns, filled, a))


@fuses
def putmask(a: Any, mask: Any, values: Any, /) -> None:
    # Values of another shape are repeated in a cycle, and are not broadcast.
    _only_if(isinstance(a, Tensor) and np.shape(mask) == a.shape)
    if type(values) is float and a.dtype.kind == "f":
        copyto(a, values, where=tensors(a, mask)[1].astype(BOOL))
        return
    _only_if(isinstance(values, Tensor) and values.shape in ((), a.shape))
    copyto(a, values, "safe", tensors(a, mask)[1].astype(BOOL))


@fuses
def nan_to_num(x: Tensor, /, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Tensor:
    _only_if(x.dtype.kind == "f")
    largest = float(np.finfo(x.dtype).max)
    fills = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
    _only_if(all(type(each) in (int, float) for each in fills))
    result = x
    for found, fill in zip((x.isnan(), x == inf, x == -inf), fills, strict=True):
        result = pointwise.where(found, fill, result)
    return _scalar_if_0d(result)


@fuses
def select(condlist: Any, choicelist: Any, /, default: Any = 0) -> Tensor:
    count = len(condlist)
    _only_if(0 < count == len(choicelist))
    given = [*choicelist, default]
    operands = tensors(*condlist, *given)
    conditions, choices = operands[:count], operands[count:]
    dtype = np.result_type(*(a if _is_number(a) else x.dtype for a, x in zip(given, choices, strict=True)))
    shape = layout.broadcast([each.shape for each in operands])
    _only_if(shape is not None and all(each.dtype is BOOL for each in conditions))
    _only_if(all(np.can_cast(each.dtype, dtype, "same_kind") for each in choices[:-1]))
    result = full(shape, choices[-1], dtype, device=choices[-1].device)
    for condition, choice in zip(conditions[::-1], choices[-2::-1], strict=True):
        result = pointwise.where(condition, choice.astype(dtype), result)
    return result.copy("C")


def _refuse_zero_total(is_zero: np.ndarray) -> None:
    if is_zero.any():
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")


@fuses
def average(a: Any, /, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Tensor:
    axis = None if axis is None else layout.as_integers(axis)
    if weights is None:
        return tensor(a).mean(axis, keepdims=keepdims)
    a, weights = tensors(a, weights)
    if weights.shape != a.shape:
        _only_if(axis is not None and len(axis) == 1)
        along = checked_axis("average", a._node, axis[0])
        _only_if(weights.shape == (a.shape[along],))
        weights = weights.reshape([-1 if each == along else 1 for each in range(a.ndim)])
    dtype = np.result_type(a.dtype, weights.dtype, *[FLOAT64] * (a.dtype.kind in "biu"))
    total = weights.sum(axis, dtype, keepdims=keepdims)
    require(Check([(total == 0).any()._node], _refuse_zero_total, takes_batches=True), [total._node])
    return a.multiply(weights, dtype=dtype).sum(axis, keepdims=keepdims) / total


@fuses
def polyval(p: Any, x: Any, /) -> Tensor:
    _only_if(not isinstance(x, np.poly1d))
    on_host = not isinstance(p, Tensor) and np.ndim(p) == 1  # then they become scalars of the kernel
    coefficients, x = (np.asarray(p), tensor(x)) if on_host else tensors(p, x)
    result = zeros_like(x)
    for coefficient in coefficients:
        result = result * x + coefficient
    return result


@fuses
def sinc(x: Tensor, /) -> Tensor:
    _only_if(x.dtype.kind != "c")
    angle = pi * x
    nonzero = pointwise.where(angle, angle, np.finfo(angle.dtype).eps)._applied("stop_gradient")
    return (nonzero.sin() / nonzero)._applied("sine_ratio", angle)


@fuses
def trapezoid(y: Any, /, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Tensor:
    y, points = tensors(y, 0 if x is None else x)
    _only_if(y.ndim and (x is None or points.ndim in (1, y.ndim)))
    axis = checked_axis("trapezoid", y._node, axis)
    if x is not None and points.ndim == 1:
        points = points[tuple(slice(None) if each == axis else None for each in range(y.ndim))]
    _only_if(x is not None or np.ndim(dx) == 0)
    widths = dx if x is None else diff(points, axis=axis)
    return (widths * (_along(y, axis, 1, None) + _along(y, axis, None, -1)) / 2.0).sum(axis)


@fuses
def gradient(f: Any, /, *varargs: Any, axis: Any = None) -> Any:
    _only_if(isinstance(f, Tensor) and f.dtype.kind != "b" and all(np.ndim(each) == 0 for each in varargs))
    axes = range(f.ndim) if axis is None else checked_axes("gradient", f._node, layout.as_integers(axis))
    steps = varargs if len(varargs) > 1 else (varargs or (1.0,)) * len(axes)
    _only_if(len(steps) == len(axes) and all(f.shape[each] > 1 for each in axes))
    model = empty_like(f, FLOAT64 if f.dtype.kind in "iu" else None)
    f, slopes = f.astype(model.dtype, copy=False), []
    for each, step in zip(axes, steps, strict=True):
        first = (_along(f, each, 1, 2) - _along(f, each, 0, 1)) / step
        inner = (_along(f, each, 2, None) - _along(f, each, None, -2)) / (2.0 * step)
        last = (_along(f, each, -1, None) - _along(f, each, -2, -1)) / step
        slopes.append(wrap(views.shaped_like(concat((first, inner, last), each)._node, model._node.form)))
    return slopes[0] if len(slopes) == 1 else tuple(slopes)
