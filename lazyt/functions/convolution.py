"""Sliding products of two vectors. With a short kernel they are sums of shifted views, and fuse."""

from typing import Any

import numpy as np

from lazyt.functions.joining import concat
from lazyt.functions.pointwise import where
from lazyt.functions.rearranging import sliding_window_view
from lazyt.functions.views import atleast_1d
from lazyt.ir.dtypes import BOOL, FLOAT16
from lazyt.runtime.context import active
from lazyt.tensor.index_maps import gather, positions
from lazyt.tensor.library import call, tensors
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor, wrap

SHORT_KERNEL = 64  # taps. A longer one is quicker in BLAS, and is summed here only for its gradient


def _inside(signal: Tensor, taps: Tensor) -> Tensor:
    """Where the kernel lies wholly on the signal."""
    length = signal.size - taps.size + 1
    if taps.size > SHORT_KERNEL:
        return (sliding_window_view(signal, length) * taps[:, None]).sum(0, taps.dtype)
    first, *others = (signal[tap : tap + length] * taps[tap, ...] for tap in range(taps.size))
    return sum(others, 0 + first)  # as NumPy starts from 0, no sum is -0.0


def _ends(signal: Tensor, taps: Tensor, before: int, after: int) -> Tensor:
    """The results for which the kernel hangs over the start, and then those over the end.

    Padding the signal would multiply taps by zeros, which spoils a sum if one of them is infinite.
    """
    device = signal._node.form.device
    row, tap = (wrap(positions(n, axis, 2, device)) for axis, n in enumerate((before + after, taps.size)))
    places = where(row < before, row - before, row + (signal.size - taps.size + 1 - before)) + tap
    inside = places.maximum(0).minimum(signal.size - 1)
    samples = wrap(gather(signal._node, [None], [inside._node], inside.shape, (0, 1)))
    return where(places == inside, samples * taps, 0).sum(1, taps.dtype)


def _correlated(signal: Tensor, taps: Tensor, mode: str, leans_left: bool = True) -> Tensor:
    dtype = np.promote_types(signal.dtype, taps.dtype)
    signal, taps = signal.astype(dtype, copy=False), taps.astype(dtype, copy=False)
    inside, overhang = _inside(signal, taps), taps.size - 1
    if mode == "valid" or not overhang:
        return inside
    before = overhang if mode == "full" else (overhang + leans_left) // 2
    ends = _ends(signal, taps, before, overhang if mode == "full" else overhang - before)
    return concat([ends[:before], inside, ends[before:]])


def _can_fuse(a: Tensor, v: Tensor, mode: Any) -> bool:
    dtype, shorter = np.promote_types(a.dtype, v.dtype), min(a.size, v.size)
    return (
        type(mode) is str
        and mode in ("full", "same", "valid")
        and a.ndim == v.ndim == 1
        and not (dtype.kind == "c" or dtype in (BOOL, FLOAT16) or a._node.form.device.is_remote)
        and shorter > 0
        and (shorter <= SHORT_KERNEL or bool(active.get().tapes))
    )


@fuses
def convolve(a: Any, v: Any, /, mode: str = "full") -> Tensor:
    """The convolution of two vectors: "full", the "same" length as the longer, or only its "valid" part."""
    a, v = map(atleast_1d, tensors(a, v))
    if not _can_fuse(a, v, mode):
        return call("convolve", a, v, mode=mode)
    signal, taps = (v, a) if v.size > a.size else (a, v)
    return _correlated(signal, taps[::-1], mode)


@fuses
def correlate(a: Any, v: Any, /, mode: str = "valid") -> Tensor:
    """For each shift of `v` along `a`, the sum of their products. The modes are those of `convolve`."""
    a, v = tensors(a, v)
    if not _can_fuse(a, v, mode):
        return call("correlate", a, v, mode=mode)
    return (
        _correlated(v[::-1], a[::-1], mode, leans_left=False) if v.size > a.size else _correlated(a, v, mode)
    )
