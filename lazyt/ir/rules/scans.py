"""The rules of running sums, products and extremes. Each takes the axis after the usual `g`, `y` and `x`."""

from math import prod
from typing import Any

import numpy as np

from lazyt.ir.derivatives import Derivative, where


def shifted(x: Any, by: int, axis: int, fill: Any = 0) -> Any:
    """Moved towards the end of an axis, or towards its start if `by` is negative."""
    kept = slice(None, -by) if by > 0 else slice(-by, None)
    widths = {axis: (by, 0) if by > 0 else (0, -by)}
    return x.__array_namespace__().pad(x[(*[slice(None)] * axis, kept)], widths, constant_values=fill)


def _sum(g: Any, y: Any, x: Any, axis: int) -> Any:
    backwards = (*[slice(None)] * axis, slice(None, None, -1))
    return g[backwards].cumsum(axis)[backwards]


def _product(g: Any, y: Any, x: Any, axis: int) -> Any:
    """The product before an element, times `later[i] = g[i] + x[i + 1] * later[i + 1]`.

    Each round doubles the reach of that recurrence. Nothing is divided, so zeros are no special case.
    """
    later, factors, reach = g, shifted(x, -1, axis), 1
    while reach < x.shape[axis]:
        later = (later + factors * shifted(later, -reach, axis)).eval()
        factors, reach = factors * shifted(factors, -reach, axis), 2 * reach
    return shifted(y, 1, axis, 1) * later


def _extreme(g: Any, y: Any, x: Any, axis: int) -> Any:
    """Each result comes from the last element so far that equals it."""
    numbers = x.__array_namespace__().arange(x.size, device=x.device).reshape(x.shape)
    places = np.maximum.accumulate(where((x == y) | x.isnan(), numbers, 0), axis)
    return g._summed_at(places, x.size).reshape(x.shape)


RULES: dict[str, Derivative] = {"sum": _sum, "prod": _product, "min": _extreme, "max": _extreme}


def complex_product(g: Any, y: Any, x: Any, axes: tuple[int, ...]) -> Any:
    """The rule of `prod`: the product of the elements before each, times that of those after it."""
    xp, front = x.__array_namespace__(), tuple(range(len(axes)))
    moved = xp.moveaxis(x, axes, front)
    if not x.size:
        return xp.zeros_like(x)
    rows = moved.reshape(prod(moved.shape[: len(axes)]), -1)
    before, after = (shifted(each.cumprod(0), 1, 0, 1) for each in (rows, rows[::-1]))
    return g * xp.moveaxis((before * after[::-1]).reshape(moved.shape), front, axes)
