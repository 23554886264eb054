"""Reductions over any axes."""

import builtins
import operator
from math import prod as product
from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from lazyt.devices.cpu.device import cpu
from lazyt.functions.slopes import as_deviation, needs_slopes
from lazyt.ir import dtypes, layout, views
from lazyt.ir.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, DType
from lazyt.ir.node import Node, scalar
from lazyt.ir.ops import OPS
from lazyt.ir.reduction_nodes import reduced
from lazyt.ir.reductions import REDUCTIONS, Accumulation, operand_dtype
from lazyt.ir.templates import by_form, is_plain
from lazyt.tensor.assignment import assigned_node, with_out
from lazyt.tensor.checks import Check, require
from lazyt.tensor.library import library_call
from lazyt.tensor.operands import array_node, device_among
from lazyt.tensor.pointwise import apply, select
from lazyt.tensor.registry import fuses
from lazyt.tensor.selections import Selection, chosen
from lazyt.tensor.tensor import Tensor, method, wrap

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
        checked_axis(name, node, axis, rank=1)  # but not 0.0 or False
        return ()
    return tuple(sorted(checked_axes(name, node, axis)))


def _count(node: Node, axes: tuple[int, ...]) -> int:
    return product(node.form.shape[axis] for axis in axes)


def _mask(name: str, node: Node, where: Any) -> Node | None:
    """A `where=` argument in the shape of the operand, or None if it leaves nothing out."""
    if where is True:
        return None
    mask = array_node(where if hasattr(where, "dtype") else np.asarray(where, bool), node.form.device)
    if mask.form.dtype is not BOOL:
        raise TypeError(f"{name}({node.form}): where must be of dtype bool, not {mask.form.dtype}")
    return mask if mask.form.shape == node.form.shape else views.broadcast_to(mask, node.form.shape)


def _reduced_where(
    name: str,
    node: Node,
    mask: Node | None,
    axes: tuple[int, ...],
    keepdims: bool,
    dtype: DType | None,
    start: Node | None = None,
) -> Node:
    """What the mask leaves out counts as the identity, or as `start` if the reduction has none."""
    if mask is None:
        return reduced(name, node, axes, bool(keepdims), dtype)
    order = layout.result_order(node.form, mask.form)  # an empty selection would have no strides to tell it
    reduction, source = REDUCTIONS[name], node.form.dtype
    dtype = operand_dtype(name, node.form, dtype)
    if dtype is not source and (start or reduction.start(source) != reduction.start(dtype)):
        node = views.copied(node, dtype)  # what stands in must not be converted along with the elements
    instead = start or scalar(reduction.start(node.form.dtype), node.form.dtype)
    return reduced(name, select(mask, node, instead), axes, bool(keepdims), dtype, order)


def _check_identity(name: str, node: Node, axes: tuple[int, ...], mask: Node | None) -> None:
    if not REDUCTIONS[name].has_identity:
        if mask is not None:
            raise ValueError(f"{name}({node.form}): the reduction has no identity, so where= needs initial=")
        if not _count(node, axes):
            raise ValueError(f"{name}({node.form}): zero-size array to a reduction that has no identity")


def _is_usual(x: Any, axis: Axis, dtype: Any, out: Any, where: Any) -> bool:
    """Whether a call is so simple that its nodes can be remembered."""
    return type(x) is Tensor and dtype is None and out is None and where is True and is_plain(axis)


def _opened(x: Any, axis: Any, keepdims: bool, where: Any) -> tuple[Any, Any, Any]:
    """The operand, axes and mask, with a selection taken apart if the reduction removes its first axis."""
    state = chosen(x)
    if (
        not state
        or keepdims
        or where is not True
        or not (axis is None or (type(axis) is int and axis in (0, -x.ndim)))
    ):
        return x, axis, where
    if state.row_rank and state.has_few_wide_rows():
        return x, axis, where
    return state.whole, axis if axis is None else tuple(range(state.mask.ndim)), state.where


def _of_selection(name: str, x: Selection, axis: Any, keepdims: bool, dtype: Any) -> Tensor | None:
    """None if it must be compacted first."""
    reduction, (whole, axis, where) = REDUCTIONS[name], _opened(x, axis, keepdims, True)
    if whole is x or reduction.finds_position or (x.dtype.kind == "c" and name != "sum"):
        return None
    if reduction.has_identity:
        follows_memory = reduction.on_floats is Accumulation.IN_ORDER and not whole.flags.c_contiguous
        return None if follows_memory else reduce_by(name, whole, axis, None, False, dtype, where=where)
    node, mask = whole._node, _mask(name, whole._node, where)
    dtype = None if dtype is None else dtypes.supported(dtype)
    result = _reduced_where(name, node, mask, _reduced_axes(name, node, axis), False, dtype)
    description = f"{name}({whole.dtype}[0])"

    def test(is_any_chosen: np.ndarray) -> None:
        if not is_any_chosen:
            raise ValueError(f"{description}: zero-size array to a reduction that has no identity")

    require(Check([where.any()._node], test), [result])
    return wrap(result)


def _usual_reduction(node: Node, name: str, axis: Axis, keepdims: bool) -> Node:
    axes = _reduced_axes(name, node, axis)
    _check_identity(name, node, axes, None)
    return reduced(name, node, axes, keepdims)


def reduce_by(
    name: str,
    x: Any,
    axis: Axis,
    out: Any,
    keepdims: bool,
    dtype: Any = None,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """Any reduction of the table, with the arguments of NumPy's `ufunc.reduce`."""
    if initial is None and _is_usual(x, axis, dtype, out, where):
        return wrap(by_form(_usual_reduction, x._node, name, axis, bool(keepdims)))
    is_lazy = type(x) is Selection and out is None and initial is None and where is True
    if is_lazy and (total := _of_selection(name, x, axis, keepdims, dtype)) is not None:
        return total
    node = array_node(x) if where is True else array_node(x, device_among((where, out)))
    axes, mask = _reduced_axes(name, node, axis), _mask(name, node, where)
    reduction = REDUCTIONS[name]
    if initial is None:
        _check_identity(name, node, axes, mask)
    if dtype is not None:
        dtype = dtypes.supported(dtype)
    elif hasattr(out, "dtype") and (not reduction.beats or initial is not None):
        dtype = operand_dtype(name, node.form, out=out.dtype)  # a wider output widens a sum
    result = _reduced_where(name, node, mask, axes, keepdims, dtype)
    if initial is not None:
        form, start = result.form, assigned_node(result.form, initial)
        if start.form.shape:
            raise ValueError(f"{name}({node.form}): initial must be a scalar, not {start.form}")
        start = start if start.form.dtype is form.dtype else views.copied(start, form.dtype)
        if not reduction.has_identity and mask is not None:
            result = _reduced_where(name, node, mask, axes, keepdims, dtype, start)
        if reduction.accumulation(form.dtype) is Accumulation.IN_ORDER and form.device is cpu:
            # NumPy takes `initial` first, and a kernel could only take it last.
            counted = True if mask is None else wrap(mask)
            first = wrap(views.converted(start, form.dtype, (), (), True, cpu))
            result = library_call(name, (wrap(node), axes, dtype, None, bool(keepdims), first, counted))._node
        elif _count(node, axes):
            result = apply(OPS[reduction.combine], start, result)
        else:
            result = views.shaped_like(start, form)
    return with_out(name, result, out, "unsafe", broadcasts=False)


@fuses
@method()
def sum(
    x: Any,
    /,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """Float sums are as accurate as pairwise summation, with the same bits on any number of threads."""
    return reduce_by("sum", x, axis, out, keepdims, dtype, initial, where)


@fuses
@method()
def prod(
    x: Any,
    /,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """Floats are multiplied in NumPy's order, so one product runs on one thread."""
    return reduce_by("prod", x, axis, out, keepdims, dtype, initial, where)


@fuses
@method()
def min(
    x: Any,
    /,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """The smallest value, or NaN if there is one."""
    return reduce_by("min", x, axis, out, keepdims, None, initial, where)


@fuses
@method()
def max(
    x: Any,
    /,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """The largest value, or NaN if there is one."""
    return reduce_by("max", x, axis, out, keepdims, None, initial, where)


@fuses
@method()
def any(
    x: Any, /, axis: Axis = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Tensor:
    """Whether some element is not zero."""
    return reduce_by("any", x, axis, out, keepdims, where=where)


@fuses
@method()
def all(
    x: Any, /, axis: Axis = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Tensor:
    """Whether no element is zero."""
    return reduce_by("all", x, axis, out, keepdims, where=where)


def _position(name: str, x: Any, axis: int | None, out: Any, keepdims: bool) -> Tensor:
    if isinstance(axis, tuple):
        raise TypeError(f"{name}: axis must be an integer or None, not a tuple")
    if hasattr(out, "dtype") and not np.can_cast(out.dtype, INT64):
        raise TypeError(f"{name}: out must be of a dtype that int64 can hold, not {out.dtype}")
    return reduce_by(name, x, axis, out, keepdims)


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


def _counts(node: Node, mask: Node | None, axes: tuple[int, ...], keepdims: bool, ddof: float = 0) -> Node:
    """What each sum is divided by."""
    if mask is None:
        return scalar(builtins.max(_count(node, axes) - ddof, 0), FLOAT64)
    counts = apply(OPS["subtract"], reduced("sum", mask, axes, bool(keepdims)), float(ddof))
    return apply(OPS["maximum"], counts, 0.0)


def _average(
    node: Node,
    mask: Node | None,
    axes: tuple[int, ...],
    keepdims: bool,
    dtype: DType,
    out: Any = None,
    ddof: float = 0,
) -> Node:
    """As in NumPy, the sum passes through `out`, and the division is in float64 whatever the sum is in."""
    total = _reduced_where("sum", node, mask, axes, keepdims, dtype)
    if hasattr(out, "dtype") and out.dtype != dtype:
        total = views.copied(total, dtypes.supported(out.dtype))
    quotient = apply(OPS["divide"], total, _counts(node, mask, axes, keepdims, ddof))
    if mask is not None:  # the counts have a layout too, but NumPy divides in place
        return views.shaped_like(quotient, total.form)
    return quotient if total.form.dtype is quotient.form.dtype else views.copied(quotient, total.form.dtype)


def _statistic_dtype(node: Node, dtype: Any, out: Any = None) -> DType:
    if dtype is not None:
        return dtypes.supported(dtype)
    if node.form.dtype.kind not in "fc":
        return FLOAT64
    return operand_dtype("sum", node.form, out=getattr(out, "dtype", None))


@fuses
@method()
def mean(
    x: Any,
    /,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Tensor:
    """Integers are averaged in float64, and float16 in float32."""
    if _is_usual(x, axis, dtype, out, where):
        return wrap(by_form(_mean, x._node, axis, bool(keepdims)))
    x, axis, where = _opened(x, axis, keepdims, where)
    result = _mean(array_node(x, device_among((where, out))), axis, keepdims, dtype, out, where)
    return with_out("mean", result, out, "unsafe", broadcasts=False)


def _mean(
    node: Node, axis: Axis, keepdims: bool, dtype: Any = None, out: Any = None, where: Any = True
) -> Node:
    axes, widens = _reduced_axes("mean", node, axis), dtype is None and node.form.dtype is FLOAT16
    dtype = FLOAT32 if widens else _statistic_dtype(node, dtype, out)
    result = _average(node, _mask("mean", node, where), axes, keepdims, dtype, out)
    return views.copied(result, FLOAT16) if widens and out is None else result


def _spread(
    name: str,
    x: Any,
    axis: Axis,
    dtype: Any,
    out: Any,
    keepdims: bool,
    where: Any,
    ddof: float,
    correction: float | None,
) -> Tensor:
    if correction is not None and ddof:
        raise ValueError(f"{name}: ddof and correction cannot be given together")
    ddof = float(ddof if correction is None else correction)
    x, axis, where = _opened(x, axis, keepdims, where)
    has_slopes = name == "std" and isinstance(x, Tensor) and needs_slopes(x)
    if _is_usual(x, axis, dtype, out, where) and not has_slopes:
        return wrap(by_form(_variance_or_root, x._node, name, axis, bool(keepdims), ddof))
    node = array_node(x, device_among((where, out)))
    result = _variance_or_root(node, name, axis, keepdims, ddof, dtype, out, where, has_slopes)
    return with_out(name, result, out, "unsafe", broadcasts=False)


def _variance_or_root(
    node: Node,
    name: str,
    axis: Axis,
    keepdims: bool,
    ddof: float,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    has_slopes: bool = False,
) -> Node:
    axes, mask = _reduced_axes(name, node, axis), _mask(name, node, where)
    deviations = apply(OPS["subtract"], node, _average(node, mask, axes, True, _statistic_dtype(node, dtype)))
    if deviations.form.dtype.kind == "c":
        deviations, dtype = apply(OPS["abs"], deviations), None
    squares = apply(OPS["square"], deviations)
    variance = _average(squares, mask, axes, keepdims, _statistic_dtype(squares, dtype, out), out, ddof)
    result = variance if name == "var" else apply(OPS["sqrt"], variance)
    if has_slopes:
        counted = wrap(deviations if mask is None else select(mask, deviations, 0))
        freedom = _counts(node, mask, axes, True, ddof)
        result = as_deviation(
            wrap(result), counted, wrap(freedom) if freedom.args else freedom.value, axes
        )._node
    return result if result.form.dtype is variance.form.dtype else views.copied(result, variance.form.dtype)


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
    where: Any = True,
    correction: float | None = None,
) -> Tensor:
    """The variance, in two passes. `ddof`, or `correction`, is taken from the count that divides it."""
    return _spread("var", x, axis, dtype, out, keepdims, where, ddof, correction)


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
    where: Any = True,
    correction: float | None = None,
) -> Tensor:
    """The square root of `var`."""
    return _spread("std", x, axis, dtype, out, keepdims, where, ddof, correction)
