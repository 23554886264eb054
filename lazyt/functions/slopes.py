"""Gradients of norms and standard deviations, from elements that are scaled to at most 1.

The chain rule would go through the sum of powers, which may be out of range where the gradient is not.
"""

from typing import Any

from lazyt.ir.derivatives import where
from lazyt.runtime.tape import tapes_over
from lazyt.tensor.tensor import Tensor


def needs_slopes(x: Tensor) -> bool:
    """Outside `grad`, nothing is added to the graph."""
    return bool(tapes_over(x._node)) and x.dtype.kind in "fc" and x.size > 0


def _scaled(x: Tensor, p: float, axis: Any) -> tuple[Tensor, Tensor]:
    """So that the largest power is 1, and where there is no such scale as the result is 0.

    The slopes do not depend on the scale, so it is a constant. At the kink all elements become 1, so that
    no derivative of the slopes is NaN.
    """
    x = x.astype("float32") if x.dtype == "float16" else x
    sizes = abs(x._applied("stop_gradient"))
    scale = (sizes.max if p > 0 else sizes.min)(axis, keepdims=True)
    return where(scale == 0, 1, x / where(scale.isfinite() & (scale > 0), scale, 1)), scale == 0


def _with_slopes(value: Tensor, x: Tensor, slopes: Tensor, axis: Any) -> Tensor:
    """`value`, with `slopes` as its gradient by `x`. The sum only carries that, and is never computed."""
    linear = x._applied("linear", slopes).sum(axis).reshape(value.shape)
    return value._applied("stop_gradient")._applied("changing_as", linear)


def as_norm(value: Tensor, sizes: Tensor, p: float, axis: Any) -> Tensor:
    """`sizes` may be negative only if `p` is even."""
    scaled, is_kink = _scaled(sizes, p, axis)
    slopes = scaled ** (p - 1) * (scaled**p).sum(axis, keepdims=True) ** (1 / p - 1)
    # Below 1, each element has a kink at 0.
    return _with_slopes(value, sizes, where(is_kink | (sizes == 0) if p < 1 else is_kink, 0, slopes), axis)


def as_deviation(value: Tensor, deviations: Tensor, freedom: Any, axis: Any) -> Tensor:
    """`deviations` is 0 where an element is left out. `freedom` divides the squares, and keeps the axes."""
    deviations = abs(deviations) if deviations.dtype.kind == "c" else deviations
    scaled, is_kink = _scaled(deviations, 2, axis)
    root = (scaled.square().sum(axis, keepdims=True) * freedom).sqrt().astype(scaled.dtype, copy=False)
    return _with_slopes(value, deviations, where(is_kink, 0, scaled / root), axis)
