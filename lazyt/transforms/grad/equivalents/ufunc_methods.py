"""`at`, `reduceat`, `accumulate` and `reduce` of associative ufuncs, as scans that restart at each group."""

from functools import partial
from typing import Any

import numpy as np

from lazyt.ir import layout
from lazyt.ir.rules.scans import shifted
from lazyt.tensor.library import tensors
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.grad.equivalents import namespace as lt
from lazyt.transforms.grad.equivalents.table import equivalent, only_if

_INVERSES: dict[Any, Any] = {np.subtract: np.add, np.divide: np.multiply}


def _scanned(ufunc: np.ufunc, x: Tensor, ranks: Tensor) -> Tensor:
    """Along the first axis. `ranks` counts each row's place in its group. A round doubles the reach."""
    ranks, reach = ranks.reshape(-1, *[1] * (x.ndim - 1)), 1
    while reach < len(x):
        x, reach = lt.where(ranks >= reach, ufunc(shifted(x, reach, 0), x), x).eval(), 2 * reach
    return x


def _accumulate(ufunc: np.ufunc, array: Any, axis: int = 0, dtype: Any = None) -> Tensor:
    rows = lt.moveaxis(array, axis, 0)
    return lt.moveaxis(_scanned(ufunc, rows, lt.arange(len(rows), device=rows.device)), 0, axis)


def _reduce(
    ufunc: np.ufunc,
    array: Tensor,
    axis: Any = 0,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
) -> Tensor:
    only_if(array.size)
    axes = tuple(range(array.ndim)) if axis is None else layout.as_integers(axis)
    if ufunc is np.logaddexp:
        total = lt.special.logsumexp(array, axes)
    else:
        rows = lt.moveaxis(array, axes, tuple(range(len(axes))))
        total = _accumulate(ufunc, rows.reshape(-1, *rows.shape[len(axes) :]))[-1]
    return total if initial is None else ufunc(initial, total)


def _reduceat(ufunc: np.ufunc, array: Any, indices: Any, axis: int = 0, dtype: Any = None) -> Tensor:
    array, starts = tensors(array, indices)
    rows, starts = lt.moveaxis(array, axis, 0), starts.astype(np.int64)
    lengths = lt.diff(starts, append=len(rows)).maximum(1)
    ends = lengths.cumsum()
    groups = lt.repeat(lt.arange(len(starts), device=rows.device), lengths)
    ranks = lt.arange(len(groups), device=rows.device) - (ends - lengths)[groups]
    return lt.moveaxis(_scanned(ufunc, rows[starts[groups] + ranks], ranks)[ends - 1], 0, axis)


def _at(ufunc: np.ufunc, target: Any, key: Any, values: Any) -> None:
    only_if(isinstance(target, Tensor) and target.dtype.kind in "fc")
    numbers, combine = lt.arange(target.size, device=target.device), _INVERSES.get(ufunc, ufunc)
    places = numbers.reshape(target.shape)[key]
    values = lt.broadcast_to(tensors(target, values)[1], places.shape).reshape(-1)
    if not (places := places.reshape(-1)).size:
        return
    if combine is np.add:
        target[...] = ufunc(target, values._summed_at(places, target.size).reshape(target.shape))
        return
    order = lt.argsort(places, stable=True)
    places = places[order]
    ranks = lt.arange(places.size, device=target.device) - lt.searchsorted(places, places)
    last = (lt.searchsorted(places, numbers, "right") - 1).reshape(target.shape)
    totals = _scanned(combine, values[order], ranks)[last]
    target[...] = lt.where(places[last] == numbers.reshape(target.shape), ufunc(target, totals), target)


for _ufunc in (np.add, np.multiply, np.maximum, np.minimum, np.fmax, np.fmin, np.logaddexp, np.hypot):
    for _method in (_accumulate, _reduce, _reduceat):
        equivalent(_ufunc.__name__ + _method.__name__.replace("_", "."))(partial(_method, _ufunc))
    equivalent(f"{_ufunc.__name__}.at", replaces=True)(partial(_at, _ufunc))
for _ufunc in _INVERSES:
    equivalent(f"{_ufunc.__name__}.at", replaces=True)(partial(_at, _ufunc))
