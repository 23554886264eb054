"""Reductions over any axes."""

import builtins
import operator
from math import prod as product
from typing import Any

from numpy.exceptions import AxisError

from lazyt.api.apply import apply
from lazyt.api.assignment import with_out
from lazyt.api.catalogue import fuses
from lazyt.api.operands import array_node
from lazyt.api.tensor import Tensor, method
from lazyt.ir import dtypes, views
from lazyt.ir.dtypes import FLOAT16, FLOAT32, FLOAT64, DType
from lazyt.ir.node import Node, scalar
from lazyt.ir.ops import OPS, REDUCTIONS
from lazyt.ir.reductions import reduced

Axis = int | tuple[int, ...] | None


def checked_axis(name: str, node: Node, axis: Any, rank: int | None = None) -> int:
    rank = len(node.form.shape) if rank is None else rank
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(f"{name}({node.form}): an axis must be an integer, not {type(axis).__name__}")
    axis = operator.index(axis)
    if not -rank <= axis < rank:
        raise AxisError(axis, rank, f"{name}({node.form})")
    return axis % rank


def checked_axes(name: str, node: Node, axis: Any, rank: int | None = None) -> tuple[int, ...]:
    axes = tuple(
        checked_axis(name, node, each, rank) for each in (axis if isinstance(axis, tuple) else (axis,))
    )
    if len(set(axes)) < len(axes):
        raise ValueError(f"{name}({node.form}): repeated axis in {axis}")
    return axes


def _reduced_axes(name: str, node: Node, axis: Axis) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(len(node.form.shape)))
    if not node.form.shape and name in REDUCTIONS and axis in (0, -1):  # NumPy allows this
        return ()
    return tuple(sorted(checked_axes(name, node, axis)))


def _count(node: Node, axes: tuple[int, ...]) -> int:
    return product(node.form.shape[axis] for axis in axes)


def _reduce(name: str, x: Any, axis: Axis, out: Any, keepdims: bool, dtype: Any = None) -> Tensor:
    node = array_node(x)
    axes = _reduced_axes(name, node, axis)
    if REDUCTIONS[name].identity is None and not _count(node, axes):
        raise ValueError(f"{name}({node.form}): zero-size array to a reduction that has no identity")
    if dtype is None and name in ("sum", "prod") and hasattr(out, "dtype"):  # a wider output widens the sum
        dtype = apply(OPS["add"], node, scalar(0, dtypes.supported(out.dtype))).form.dtype
    result = reduced(name, node, axes, bool(keepdims), None if dtype is None else dtypes.supported(dtype))
    return with_out(name, result, out, "unsafe", broadcasts=False)


@fuses
@method()
def sum(x: Any, /, axis: Axis = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """Float sums are as accurate as pairwise summation, with the same bits on any number of threads."""
    return _reduce("sum", x, axis, out, keepdims, dtype)


@fuses
@method()
def prod(x: Any, /, axis: Axis = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """Floats are multiplied in NumPy's order, so one product runs on one thread."""
    return _reduce("prod", x, axis, out, keepdims, dtype)


@fuses
@method()
def min(x: Any, /, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """The smallest value, or NaN if there is one."""
    return _reduce("min", x, axis, out, keepdims)


@fuses
@method()
def max(x: Any, /, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """The largest value, or NaN if there is one."""
    return _reduce("max", x, axis, out, keepdims)


@fuses
@method()
def any(x: Any, /, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """Whether some element is not zero."""
    return _reduce("any", x, axis, out, keepdims)


@fuses
@method()
def all(x: Any, /, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """Whether no element is zero."""
    return _reduce("all", x, axis, out, keepdims)


def _position(name: str, x: Any, axis: int | None, out: Any, keepdims: bool) -> Tensor:
    if isinstance(axis, tuple):
        raise TypeError(f"{name}: axis must be an integer or None, not a tuple")
    return _reduce(name, x, axis, out, keepdims)


@fuses
@method()
def argmin(x: Any, /, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Tensor:
    """The index of the first smallest value, or of the first NaN."""
    return _position("argmin", x, axis, out, keepdims)


@fuses
@method()
def argmax(x: Any, /, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Tensor:
    """The index of the first largest value, or of the first NaN."""
    return _position("argmax", x, axis, out, keepdims)


def _average(node: Node, axes: tuple[int, ...], keepdims: bool, dtype: DType, count: float) -> Node:
    """As in NumPy, the division is in float64 whatever the sum is in."""
    quotient = apply(OPS["divide"], reduced("sum", node, axes, bool(keepdims), dtype), scalar(count, FLOAT64))
    return quotient if dtype is quotient.form.dtype else views.copied(quotient, dtype)


def _statistic_dtype(node: Node, dtype: Any) -> DType:
    if dtype is not None:
        return dtypes.supported(dtype)
    return node.form.dtype if node.form.dtype.kind in "fc" else FLOAT64


@fuses
@method()
def mean(x: Any, /, axis: Axis = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """Integers are averaged in float64, and float16 in float32."""
    node = array_node(x)
    axes, widens = _reduced_axes("mean", node, axis), dtype is None and node.form.dtype is FLOAT16
    result = _average(
        node, axes, keepdims, FLOAT32 if widens else _statistic_dtype(node, dtype), _count(node, axes)
    )
    return with_out(
        "mean", views.copied(result, FLOAT16) if widens else result, out, "unsafe", broadcasts=False
    )


def _variance(
    name: str, x: Any, axis: Axis, dtype: Any, keepdims: bool, ddof: float, correction: float | None
) -> Node:
    if correction is not None and ddof:
        raise ValueError(f"{name}: ddof and correction cannot be given together")
    node = array_node(x)
    axes, dtype = _reduced_axes(name, node, axis), _statistic_dtype(node, dtype)
    count = _count(node, axes)
    deviations = apply(OPS["subtract"], node, _average(node, axes, True, dtype, count))
    if deviations.form.dtype.kind == "c":
        deviations = apply(OPS["abs"], deviations)
        dtype = deviations.form.dtype
    freedom = builtins.max(count - float(ddof if correction is None else correction), 0)
    return _average(apply(OPS["square"], deviations), axes, keepdims, dtype, freedom)


@fuses
@method()
def var(
    x: Any,
    /,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The variance, in two passes. `ddof`, or `correction`, is taken from the count that divides it."""
    result = _variance("var", x, axis, dtype, keepdims, ddof, correction)
    return with_out("var", result, out, "unsafe", broadcasts=False)


@fuses
@method()
def std(
    x: Any,
    /,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The square root of `var`."""
    variance = _variance("std", x, axis, dtype, keepdims, ddof, correction)
    result = apply(OPS["sqrt"], variance)
    if result.form.dtype is not variance.form.dtype:
        result = views.copied(result, variance.form.dtype)
    return with_out("std", result, out, "unsafe", broadcasts=False)
