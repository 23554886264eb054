"""The summaries of samples in `scipy.stats`."""

from functools import partial
from typing import Any

import numpy as np

from lazyt.ir.rules.scipys import sp
from lazyt.tensor.library import tensors
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.grad.equivalents import namespace as lt
from lazyt.transforms.grad.equivalents.table import equivalent, only_if

_stats = partial(equivalent, below="scipy.stats", replaces=True)


@_stats("zscore")
def _zscore(a: Any, axis: Any = 0, ddof: int = 0) -> Tensor:
    """As in SciPy, a spread that is only the rounding of the mean gives NaN."""
    (a,) = tensors(a)
    only_if(a.dtype.kind == "f" and a.ndim)
    mean, spread = a.mean(axis, keepdims=True), a.std(axis, ddof=ddof, keepdims=True)
    is_rounding = spread <= abs(mean) * float(np.finfo(a.dtype).eps)
    return (a - mean) / spread * lt.where(is_rounding, np.nan, 1.0).astype(a.dtype)


@_stats("skew")
def _skew(a: Any, axis: Any = 0) -> Tensor:
    return (_zscore(a, axis) ** 3).mean(axis)


@_stats("kurtosis")
def _kurtosis(a: Any, axis: Any = 0, fisher: bool = True) -> Tensor:
    return (_zscore(a, axis) ** 4).mean(axis) - 3 * bool(fisher)


@_stats("entropy")
def _entropy(pk: Any, qk: Any = None, base: Any = None, axis: Any = 0) -> Tensor:
    only_if(base is None or base > 0)
    given = lt.broadcast_arrays(*tensors(pk, *[qk] * (qk is not None)))
    shares = [each / each.sum(axis, keepdims=True) for each in given]
    total = (sp.entr if qk is None else sp.rel_entr)(*shares).sum(axis)
    return total if base is None else total / tensors(total, base)[1].log().astype(total.dtype)
