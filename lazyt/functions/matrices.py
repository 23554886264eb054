"""The part of `linalg` that fuses: norms, and stricter forms of some top-level functions."""

from math import inf
from typing import Any

from lazyt.functions import axes, geometry, norms, products
from lazyt.functions.reductions import checked_axes, checked_axis
from lazyt.tensor.calling import call, described, tensor, tensors
from lazyt.tensor.registry import fuses, is_view
from lazyt.tensor.tensor import Tensor


@is_view
def diagonal(x: Any, /, *, offset: int = 0) -> Tensor:
    """A read-only view of a diagonal of the last two axes."""
    return axes.diagonal(x, offset, -2, -1)


@fuses
def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Tensor:
    """The sum of a diagonal of the last two axes."""
    return products.trace(x, offset, -2, -1, dtype)


@fuses
def outer(x1: Any, x2: Any, /) -> Tensor:
    """The outer product of two vectors."""
    a, b = tensors(x1, x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"{described('linalg.outer', a, b)}: both arrays must be one-dimensional")
    return products.outer(a, b)


@fuses
def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Tensor:
    """The cross products of the three-element vectors along `axis`."""
    a, b = tensors(x1, x2)
    if any(x.shape[checked_axis("linalg.cross", x._node, axis)] != 3 for x in (a, b)):
        raise ValueError(f"{described('linalg.cross', a, b)}: the vectors must have three elements")
    return geometry.cross(a, b, axis)


def _inexact(x: Any) -> Tensor:
    x = tensor(x)
    return x if x.dtype.kind in "fc" else x.astype(float)


@fuses
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Tensor:
    """The norm of order `ord` of the vectors along the given axes, or of all the elements."""
    if isinstance(ord, str):
        raise ValueError(f"linalg.vector_norm: invalid norm order {ord!r} for vectors")
    return norms.norm(_inexact(x), 2 if ord is None else ord, axis, keepdims)


def _matrix_norm(x: Tensor, ord: Any, pair: tuple[int, ...], keepdims: bool) -> Tensor:
    rows, columns = pair = checked_axes("linalg.norm", x._node, pair)
    if ord in (None, "fro", "f"):
        return norms.norm(x, 2, pair, keepdims)
    if ord in (2, -2, "nuc"):
        return call("linalg.norm", x, ord=ord, axis=pair, keepdims=keepdims)
    if ord not in (1, -1, inf, -inf):
        raise ValueError(f"{described('linalg.norm', x)}: invalid norm order {ord!r} for matrices")
    sums = abs(x).sum(rows if abs(ord) == 1 else columns, keepdims=True)
    if ord < 0:
        return sums.min(pair, keepdims=keepdims)
    # The largest of no sums counts as 0, which is their sum.
    return sums.max(pair, keepdims=keepdims) if sums.size else sums.sum(pair, keepdims=keepdims)


@fuses
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Tensor:
    """The norm over the last two axes. The orders 2, -2 and "nuc" are library calls."""
    return _matrix_norm(_inexact(x), ord, (-2, -1), keepdims)


@fuses
def norm(x: Any, /, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    """`vector_norm` over one axis or `matrix_norm` over two; by default, the 2-norm of all the elements."""
    x = _inexact(x)
    if axis is None and ord is None:
        return vector_norm(x, keepdims=keepdims)
    chosen = tuple(range(x.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if len(chosen) == 1:
        return vector_norm(x, axis=chosen, keepdims=keepdims, ord=ord)
    if len(chosen) != 2:
        raise ValueError(f"{described('linalg.norm', x)}: a norm is over one axis or two, not {len(chosen)}")
    return _matrix_norm(x, ord, chosen, keepdims)
