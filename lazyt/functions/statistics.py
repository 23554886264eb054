"""How values are spread: their range, quantiles, and PyTorch's kind of histogram."""

import builtins
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lazyt.functions.histograms import bincount
from lazyt.functions.pointwise import where
from lazyt.functions.reductions import checked_axis
from lazyt.ir import views
from lazyt.ir.dtypes import FLOAT32, FLOAT64, INT64, UINT64
from lazyt.tensor.evaluation import eval
from lazyt.tensor.index_maps import positions
from lazyt.tensor.library import call, delivered, tensor
from lazyt.tensor.operands import array_node, number
from lazyt.tensor.registry import calls_library, fuses
from lazyt.tensor.tensor import Tensor, method, wrap

_WHOLES = {"quantile": 1, "percentile": 100}


@fuses
def ptp(x: Any, /, axis: Any = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """The largest value minus the smallest."""
    x = tensor(x)
    return delivered("ptp", x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims), out)


@calls_library
def median(
    x: Any, /, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Tensor:
    """The middle value, or NaN if there is one. `overwrite_input` permits a write that is never needed."""
    return delivered("median", call("median", x, axis=axis, keepdims=keepdims), out, "unsafe")


def _quantile_on_gpu(
    name: str, xp: Any, x: Any, q: Any, axis: Any, method: str, keepdims: bool, weights: Any
) -> Any:
    """CuPy's has other dtypes, lets a bad `q` or axis through, and takes NaN for a large value."""
    if weights is not None:
        raise NotImplementedError(f"{name}: CuPy has no weighted quantiles; move the tensors to the CPU")
    flat_q, whole = xp.ravel(xp.asarray(q, "float64")), _WHOLES[name]
    if not xp.all(xp.equal(xp.clip(flat_q, 0, whole), flat_q)):
        raise ValueError(f"q must be in the range [0, {whole}]")
    is_number = isinstance(q, int | float)
    sample_q = q if is_number else np.zeros((), q.dtype)
    dtype = getattr(np, name)(np.zeros(1, x.dtype), sample_q, method=method).dtype
    axis = tuple(axis) if isinstance(axis, list) else axis
    has_nan = xp.any(xp.isnan(x), axis=axis, keepdims=keepdims)
    if has_nan.size and not x.size:
        raise IndexError("there is no quantile of an empty axis")
    values = getattr(xp, name)(x, flat_q, axis=axis, method=method)
    values = xp.reshape(values, (*(() if is_number else q.shape), *has_nan.shape))
    return xp.asarray(xp.where(has_nan, np.nan, values) if dtype.kind == "f" else values, dtype)


def _order_statistic(name: str) -> Callable[..., Tensor]:
    def function(
        x: Any,
        /,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: Any = None,
    ) -> Tensor:
        on_gpu = partial(_quantile_on_gpu, name)
        result = call(
            name, x, on_gpu=on_gpu, q=q, axis=axis, method=method, keepdims=keepdims, weights=weights
        )
        return delivered(name, result, out)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The value with `q` parts in {_WHOLES[name]} of the data below it; NaN if any is NaN."
    return calls_library(function)


quantile = _order_statistic("quantile")
percentile = _order_statistic("percentile")


def _bin_numbers(values: Tensor, bins: int, low: Any, high: Any) -> Tensor:
    """With one more bin, for NaN and for what is out of range."""
    if (
        values.dtype.kind in "iu"
        and low == int(low)
        and high == int(high)
        and 0 < int(high) - int(low) < 1 << 63
    ):
        # Large integers are exact only until they become floats, so subtract first.
        low, high = int(low), int(high)
        inside, width = (values >= low) & (values <= high), float(high - low)
        distances = (values.astype(UINT64) - low % (1 << 64)).astype(FLOAT64)
    else:
        # float32 rounds at the bins' edges as in PyTorch, unless that would overflow.
        is_single = values.dtype == FLOAT32 and builtins.max(abs(low), abs(high)) * bins < 1e38
        work = FLOAT32 if is_single else FLOAT64
        values, low, high = values.astype(work), work.type(low), work.type(high)
        if low == high:
            margin = builtins.max(1, 2 * np.spacing(abs(low)))
            low, high = low - margin, high + margin
        inside, width, distances = (values >= low) & (values <= high), high - low, values - low
    found = distances * bins / width if float(width) * bins < math.inf else distances / width * bins
    return where(inside, found.clip(None, bins).astype(INT64).clip(0, bins - 1), bins)


@calls_library
@method()
def histc(x: Any, /, bins: int = 100, min: float = 0, max: float = 0, axis: int | None = None) -> Tensor:
    """Counts in equal bins from `min` to `max`, or over the data's range if those are equal.

    With `axis`, each line along it has a histogram of its own, over the same bins.
    """
    node, bins = array_node(x), operator.index(bins)
    low, high = number("histc", "min", min), number("histc", "max", max)
    if node.form.dtype.kind == "c":
        raise TypeError(f"histc({node.form}): complex numbers have no order")
    if bins < 1 or low > high:
        raise ValueError(
            f"histc: bins must be positive and min not above max, but they are {bins}, {low} and {high}"
        )
    device = node.form.device
    if axis is not None:
        axis = checked_axis("histc", node, axis)
    elif not device.is_remote:
        node, axis = views.reshaped(node, (-1,)), 0
    values = wrap(node)
    if low == high and values.size:
        low, high = (each.item() for each in eval(values.min(), values.max()))
    if not math.isfinite(float(high) - float(low)):
        raise ValueError(f"histc({node.form}): the range from {low} to {high} is not finite")
    found = _bin_numbers(values, bins, low, high)
    if device.is_remote:
        axes = tuple(range(values.ndim)) if axis is None else (axis,)
        counts = wrap(device.counts(found._node, axes, bins + 1))
    else:
        counts = _counts(found, axis or 0, bins + 1)
    others, axis = list(range(counts.ndim - 1)), axis or 0
    return counts[..., :bins].transpose(*others[:axis], len(others), *others[axis:]).copy()


def _counts(found: Tensor, axis: int, length: int) -> Tensor:
    """With the bins along a new last axis."""
    lines = (*found.shape[:axis], 1, *found.shape[axis + 1 :])
    count = math.prod(lines)
    found = found + wrap(views.reshaped(positions(count, 0, 1, found._node.form.device), lines)) * length
    counts = bincount(found.reshape(-1), minlength=count * length)
    return counts.reshape(*lines[:axis], *lines[axis + 1 :], length)
