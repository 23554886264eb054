"""Vector norms, and scaling to a largest norm."""

from math import inf
from typing import Any

from lazyt.functions.pointwise import where
from lazyt.functions.reductions import Axis, checked_axis
from lazyt.functions.slopes import as_norm, needs_slopes
from lazyt.ir.dtypes import FLOAT16, FLOAT32, FLOAT64
from lazyt.tensor.assignment import assign
from lazyt.tensor.operands import array_node, number
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor, method, wrap


def _magnitudes(x: Tensor, p: float) -> tuple[Tensor, Any]:
    """In a dtype fit to work in, with the dtype of the norm."""
    if x.dtype.kind in "biu":
        x = x.astype(FLOAT64)
    # An even power needs no `abs`, whose kink would hide the curvature at 0.
    sizes = +x if x.dtype.kind == "f" and p % 2 == 0 else abs(x)
    return sizes.astype(FLOAT32) if sizes.dtype is FLOAT16 else sizes, sizes.dtype


def _norm(sizes: Tensor, p: float, axis: Axis, keepdims: bool) -> Tensor:
    if p == inf and not sizes.size:
        return sizes.sum(axis, keepdims=keepdims)
    if abs(p) == inf:
        return (sizes.max if p > 0 else sizes.min)(axis, keepdims=keepdims)
    if p == 0:
        return (sizes != 0).sum(axis, keepdims=keepdims).astype(sizes.dtype)
    value = (sizes**p).sum(axis, keepdims=keepdims) ** (1 / p)
    return as_norm(value, sizes, p, axis) if p != 1 and needs_slopes(sizes) else value


@fuses
@method()
def norm(x: Any, /, p: float = 2, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The p-norm of the elements over the given axes, or all. 0 counts those that are not zero."""
    x, p = wrap(array_node(x)), float(number("norm", "p", p))
    sizes, dtype = _magnitudes(x, p)
    return _norm(sizes, p, axis, keepdims).astype(dtype, copy=False)


@fuses
@method()
def renorm(x: Any, /, p: float, axis: int, maxnorm: float) -> Tensor:
    """Each slice along `axis` scaled down, if need be, to a p-norm of `maxnorm`, as PyTorch does."""
    x = wrap(array_node(x))
    p, maxnorm = float(number("renorm", "p", p)), float(number("renorm", "maxnorm", maxnorm))
    if x.dtype.kind not in "fc":
        raise TypeError(f"renorm({x._node.form}): the dtype must be floating")
    if not (p > 0 and maxnorm >= 0):
        raise ValueError(
            f"renorm: p must be positive and maxnorm not negative, but they are {p} and {maxnorm}"
        )
    axis = checked_axis("renorm", x._node, axis)
    norms = _norm(_magnitudes(x, p)[0], p, tuple(each for each in range(x.ndim) if each != axis), True)
    # The small term is PyTorch's. It keeps the result just inside the bound.
    return (x * where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)).astype(
        x.dtype.newbyteorder("="), copy=False
    )


@method()
def renorm_(self: Tensor, p: float, axis: int, maxnorm: float) -> Tensor:
    """`renorm`, in place."""
    assign(self, renorm(self, p, axis, maxnorm))
    return self
