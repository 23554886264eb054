"""PyTorch's histogram. The bins are found by a fused kernel, and counted by the library."""

import math
import operator
from typing import Any

from lazyt.api.catalogue import calls_library
from lazyt.api.execution import eval
from lazyt.api.library import library_call
from lazyt.api.operands import array_node, number
from lazyt.api.pointwise import where
from lazyt.api.reductions import checked_axis
from lazyt.api.reindexing import positions
from lazyt.api.tensor import Tensor, method, wrap
from lazyt.ir import views
from lazyt.ir.dtypes import FLOAT32, FLOAT64, INT64


@calls_library
@method()
def histc(x: Any, /, bins: int = 100, min: float = 0, max: float = 0, axis: int | None = None) -> Tensor:
    """Counts in equal bins from `min` to `max`, or over the data's range if those are equal.

    With `axis`, each line along it has a histogram of its own, over the same bins.
    """
    node, bins = array_node(x), operator.index(bins)
    low, high = float(number("histc", "min", min)), float(number("histc", "max", max))
    if node.form.dtype.kind == "c":
        raise TypeError(f"histc({node.form}): complex numbers have no order")
    if bins < 1 or low > high:
        raise ValueError(
            f"histc: bins must be positive and min not above max, but they are {bins}, {low} and {high}"
        )
    if axis is None:
        node, axis = views.reshaped(node, (-1,)), 0
    axis = checked_axis("histc", node, axis)
    values = wrap(node).astype(FLOAT32 if node.form.dtype is FLOAT32 else FLOAT64)
    if low == high and values.size:
        low, high = map(float, eval(values.min(), values.max()))
    if not math.isfinite(high - low):
        raise ValueError(f"histc({node.form}): the range from {low} to {high} is not finite")
    if low == high:
        low, high = low - 1, high + 1

    # Each line has one more bin, for NaN and for what is out of range.
    found = ((values - low) * bins / (high - low)).clip(None, bins).astype(INT64).clip(0, bins - 1)
    found = where((values >= low) & (values <= high), found, bins)
    lines = (*values.shape[:axis], 1, *values.shape[axis + 1 :])
    count = math.prod(lines)
    found = found + wrap(views.reshaped(positions(count, 0, 1, node.form.device), lines)) * (bins + 1)
    counts = library_call("bincount", found.reshape(-1), minlength=count * (bins + 1))
    counts = counts.reshape(*lines[:axis], *lines[axis + 1 :], bins + 1)[..., :bins]
    others = list(range(len(lines) - 1))
    return counts.transpose(*others[:axis], len(others), *others[axis:]).copy()
