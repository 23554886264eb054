"""Reductions that pass over NaN."""

from math import inf, nan
from typing import Any

from lazyt.functions.pointwise import where
from lazyt.functions.reductions import Axis
from lazyt.functions.slopes import as_deviation, needs_slopes
from lazyt.ir.dtypes import FLOAT16, FLOAT32
from lazyt.tensor.assignment import with_out
from lazyt.tensor.checks import Check, require
from lazyt.tensor.operands import array_node
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor, wrap


def _tensor(x: Any) -> Tensor:
    return wrap(array_node(x))


def _without_nan(x: Tensor, instead: float) -> Tensor:
    return where(x.isnan(), instead, x) if x.dtype.kind in "fc" else x


def _result(name: str, result: Tensor, out: Any) -> Tensor:
    return with_out(name, result._node, out, "unsafe", broadcasts=False)


@fuses
def nansum(
    x: Any, /, axis: Axis = None, dtype: Any = None, out: Any = None, keepdims: bool = False
) -> Tensor:
    """The sum, with NaN as 0."""
    return _without_nan(_tensor(x), 0).sum(axis, dtype, out, keepdims)


@fuses
def nanprod(
    x: Any, /, axis: Axis = None, dtype: Any = None, out: Any = None, keepdims: bool = False
) -> Tensor:
    """The product, with NaN as 1."""
    return _without_nan(_tensor(x), 1).prod(axis, dtype, out, keepdims)


def _extreme(name: str, x: Tensor, worst: float, axis: Axis, out: Any, keepdims: bool) -> Tensor:
    best = getattr(_without_nan(x, worst), name)(axis, keepdims=keepdims)
    if x.dtype.kind in "fc":  # the unary plus makes a 0-d result a scalar again
        best = +where(x.isnan().all(axis, keepdims=keepdims), nan, best)
    return _result(f"nan{name}", best, out)


@fuses
def nanmin(x: Any, /, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """The smallest value that is not NaN, or NaN if there is none."""
    return _extreme("min", _tensor(x), inf, axis, out, keepdims)


@fuses
def nanmax(x: Any, /, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """The largest value that is not NaN, or NaN if there is none."""
    return _extreme("max", _tensor(x), -inf, axis, out, keepdims)


def _position(name: str, x: Tensor, worst: float, axis: int | None, out: Any, keepdims: bool) -> Tensor:
    position = getattr(_without_nan(x, worst), name)(axis, keepdims=keepdims)
    message = f"nan{name}({x._node.form}): All-NaN slice encountered"

    def test(is_all_nan: Any) -> None:
        if is_all_nan.any():
            raise ValueError(message)

    if x.dtype.kind in "fc":
        require(Check([x.isnan().all(axis).any()._node], test, takes_batches=True))
    return _result(f"nan{name}", position, out)


@fuses
def nanargmin(x: Any, /, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Tensor:
    """The index of `nanmin`. A pass at this line checks that there is one."""
    return _position("argmin", _tensor(x), inf, axis, out, keepdims)


@fuses
def nanargmax(x: Any, /, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Tensor:
    """The index of `nanmax`. A pass at this line checks that there is one."""
    return _position("argmax", _tensor(x), -inf, axis, out, keepdims)


def _average(x: Tensor, missing: Tensor, axis: Axis, dtype: Any, keepdims: bool, ddof: float = 0) -> Tensor:
    widens = dtype is None and x.dtype == FLOAT16
    total = where(missing, 0, x).sum(axis, FLOAT32 if widens else dtype, keepdims=keepdims)
    if total.dtype.kind not in "fc":
        raise TypeError(f"if the array is inexact, then dtype must be inexact, not {total.dtype}")
    freedom = (~missing).sum(axis, keepdims=keepdims) - ddof
    return (+where(freedom > 0, total / freedom, nan)).astype(FLOAT16 if widens else total.dtype)


@fuses
def nanmean(
    x: Any, /, axis: Axis = None, dtype: Any = None, out: Any = None, keepdims: bool = False
) -> Tensor:
    """The mean of the values that are not NaN."""
    x = _tensor(x)
    if x.dtype.kind not in "fc":
        return x.mean(axis, dtype, out, keepdims)
    return _result("nanmean", _average(x, x.isnan(), axis, dtype, keepdims), out)


@fuses
def nanvar(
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
    """The variance of the values that are not NaN."""
    x = _tensor(x)
    if x.dtype.kind not in "fc" or (correction is not None and ddof):  # `var` refuses the latter
        return x.var(axis, dtype, out, ddof, keepdims, correction=correction)
    missing = x.isnan()
    deviations = x - _average(x, missing, axis, dtype, True)
    if deviations.dtype.kind == "c":  # of a real number, the kink of `abs` would hide the square's curvature
        deviations = abs(deviations)
    freed = ddof if correction is None else correction
    return _result("nanvar", _average(deviations.square(), missing, axis, dtype, keepdims, freed), out)


@fuses
def nanstd(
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
    """The square root of `nanvar`."""
    x = _tensor(x)
    result = nanvar(x, axis, dtype, None, ddof, keepdims, correction=correction).sqrt()
    if needs_slopes(x):
        missing = x.isnan()
        deviations = where(missing, 0, x - _average(x, missing, axis, dtype, True))
        freedom = (~missing).sum(axis, keepdims=True) - (ddof if correction is None else correction)
        result = as_deviation(result, deviations, freedom, axis)
    return _result("nanstd", result, out)
