"""Sorting, quantiles and look-ups: the library finds the places, and a gather has the gradient."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lazyt.ir import layout
from lazyt.runtime.recording import current
from lazyt.runtime.tape import may_be_differentiated
from lazyt.tensor.library import tensors
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.grad.equivalents import namespace as lt
from lazyt.transforms.grad.equivalents.table import constant, equivalent, only_if


@equivalent("sort", replaces=True)
def _sort(a: Tensor, axis: Any = -1, kind: Any = None, stable: Any = None) -> Tensor:
    return lt.take_along_axis(a, lt.argsort(a, axis, stable=True), axis)


@equivalent("partition", replaces=True)
def _partition(a: Tensor, kth: Any, axis: Any = -1) -> Tensor:
    """`argpartition` need not arrange the two sides as `partition` does, so match them by rank."""
    ranks = lt.argsort(lt.argsort(lt.partition(constant(a), kth, axis), axis, stable=True), axis)
    return lt.take_along_axis(_sort(a, axis), ranks, axis)


def are_floats(numbers: tuple[Any, ...]) -> bool:
    """Whether there are several, and a tensor among them, and none would lose anything as a float64."""
    arrays = [each for each in numbers if isinstance(each, Tensor)]
    others = [current(each) for each in numbers if not isinstance(each, Tensor)]
    return (
        len(numbers) > 1
        and {(each.dtype, each.ndim) for each in arrays} == {(np.dtype(np.float64), 0)}
        and all(isinstance(each, float) or (type(each) is int and abs(each) <= 2**53) for each in others)
    )


def extreme_number(is_max: bool, *numbers: Any) -> Tensor:
    """Python's `max` or `min` without a branch. The first stays, unless a later one beats it."""
    best, *others = (each.astype(np.float64, copy=False) for each in tensors(*numbers))
    for each in others:
        best = lt.where(each > best if is_max else each < best, each, best)
    return best[()]


def _in_rows(a: Tensor, axis: Any) -> Tensor:
    """With the given axes joined into the last."""
    axes = tuple(range(a.ndim)) if axis is None else layout.as_integers(axis)
    moved = lt.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    return moved.reshape(*moved.shape[: a.ndim - len(axes)], -1)


def _quantile(
    whole: int,
    skips_nan: bool,
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    weights: Any = None,
) -> Tensor:
    a, q = tensors(a, q)
    only_if(weights is None and a.size)
    rows = _in_rows(a, axis)
    order, length = lt.argsort(rows, stable=True), rows.shape[-1]
    last = ((~rows.isnan()).sum(-1, keepdims=True) - 1).maximum(0) if skips_nan else length - 1
    if method == "linear":
        rank = q.reshape(-1).astype(np.float64) / whole * last
    else:  # every method is linear between neighbours, so it gives the rank as the quantile of the ranks
        only_if(not (skips_nan or may_be_differentiated(q._node)))
        ranks = lt.arange(length, dtype=np.float64, device=a.device)
        of_ranks: Any = np.quantile if whole == 1 else np.percentile
        rank = of_ranks(ranks, q.reshape(-1), method=method)
    rank = lt.broadcast_to(rank, (*rows.shape[:-1], q.size))
    below = rank.astype(np.int64)
    low, high = (
        lt.take_along_axis(rows, lt.take_along_axis(order, place))
        for place in (below, (below + 1).minimum(last))
    )
    return lt.moveaxis(low + (high - low) * (rank - below), -1, 0)


def _median(skips_nan: bool, a: Any, *args: Any, **keywords: Any) -> Tensor:
    return _quantile(1, skips_nan, a, 0.5, *args, **keywords)


for _prefix in ("", "nan"):
    equivalent(f"{_prefix}median")(partial(_median, bool(_prefix)))
    equivalent(f"{_prefix}quantile")(partial(_quantile, 1, bool(_prefix)))
    equivalent(f"{_prefix}percentile")(partial(_quantile, 100, bool(_prefix)))


@equivalent("interp")
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Tensor:
    """What `lt.interp` leaves to the library: a period, complex values or one knot."""
    x, xp, fp = tensors(x, xp, fp)
    if fp.dtype.kind == "c":
        ends = [(None, None) if end is None else (np.real(end), np.imag(end)) for end in (left, right)]
        parts = zip((fp.real, fp.imag), *ends, strict=True)
        real, imag = (lt.interp(x, xp, part, first, last, period) for part, first, last in parts)
        return real._with_imag(imag)
    if period is not None:
        period = abs(period)
        order = lt.argsort(xp % period)
        xp, fp = (xp % period)[order], fp[order]
        knots = lt.concat([xp[-1:] - period, xp, xp[:1] + period])
        return lt.interp(x % period, knots, lt.concat([fp[-1:], fp, fp[:1]]))
    only_if(xp.size == 1)
    inside = lt.where(x > xp[0], fp[0] if right is None else right, fp[0])
    return lt.where(x < xp[0], fp[0] if left is None else left, inside)


@equivalent("histogram", needs_library=True)
def _histogram(
    library: Callable[..., Any],
    a: Any,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: Any = None,
) -> tuple[Any, Any]:
    """The counts are flat, and the sums are linear in the weights."""
    only_if(not isinstance(bins, str))
    (a,) = tensors(a)
    if np.ndim(bins):
        edges = tensors(a, bins)[1]
    else:
        low, high = (a.min(), a.max()) if range is None else range
        edges = low + (high - low) * (lt.arange(int(bins) + 1, device=a.device) / int(bins))
    counts, exact = library(*constant([a]), **constant({"bins": bins, "range": range}))
    if weights is not None:
        places = lt.searchsorted(exact, constant(a), "right") - (a == exact[-1])
        counts = tensors(a, weights)[1]._summed_at(places, edges.size + 1)[1:-1]
    return (counts / lt.diff(edges) / counts.sum() if density else counts), edges


@equivalent("bincount")
def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Tensor:
    """What `lt.bincount` leaves to the library."""
    places, weights = tensors(x, weights)
    return weights._summed_at(places.astype(np.int64), lt.bincount(places, minlength=minlength).size)
