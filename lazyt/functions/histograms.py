"""PyTorch's histogram. The bins are found by a fused kernel, and counted by the library."""

import builtins
import math
import operator
from typing import Any

import numpy as np

from lazyt.functions.pointwise import where
from lazyt.functions.reductions import checked_axis
from lazyt.ir import views
from lazyt.ir.dtypes import FLOAT32, FLOAT64, INT64, UINT64
from lazyt.tensor.evaluation import eval
from lazyt.tensor.index_maps import positions
from lazyt.tensor.library import library_call
from lazyt.tensor.operands import array_node, number
from lazyt.tensor.registry import calls_library
from lazyt.tensor.tensor import Tensor, method, wrap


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
    counts = library_call("bincount", found.reshape(-1), minlength=count * length)
    return counts.reshape(*lines[:axis], *lines[axis + 1 :], length)
