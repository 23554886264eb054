"""SciPy's transforms, filters and integrals of samples."""

from functools import partial
from typing import Any

import numpy as np

from lazyt.ir.rules.fourier import RULES
from lazyt.ir.rules.scans import shifted
from lazyt.tensor.library import tensors
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.grad.equivalents import namespace as lt
from lazyt.transforms.grad.equivalents.table import applied, equivalent, only_if


def _transform(
    name: str, x: Any, *args: Any, overwrite_x: bool = False, workers: Any = None, **keywords: Any
) -> Any:
    only_if(len(args) <= 3)
    return applied(getattr(lt.fft, name), x, *args, **keywords)


for _name in (*(name.removeprefix("fft.") for name in RULES), "fftshift", "ifftshift"):
    equivalent(_name, "scipy.fft", replaces=True)(partial(_transform, _name))


@equivalent("convolve fftconvolve oaconvolve", "scipy.signal", replaces=True)
def _convolve(in1: Any, in2: Any, mode: str = "full", method: Any = "auto") -> Tensor:
    a, b = tensors(in1, in2)
    only_if(a.ndim == b.ndim > 0 and a.size and b.size and mode in ("full", "same", "valid"))
    pairs = list(zip(a.shape, b.shape, strict=True))
    only_if(mode != "valid" or all(m >= n for m, n in pairs) or all(m <= n for m, n in pairs))
    shape = [m + n - 1 for m, n in pairs]
    if a.ndim == 1:
        full = lt.convolve(a, b)
    elif "c" in (a.dtype.kind, b.dtype.kind):
        full = lt.fft.ifftn(lt.fft.fftn(a, shape) * lt.fft.fftn(b, shape))
    else:
        full = lt.fft.irfftn(lt.fft.rfftn(a, shape) * lt.fft.rfftn(b, shape), shape)
    wanted = {"full": shape, "same": a.shape, "valid": [abs(m - n) + 1 for m, n in pairs]}[mode]
    return full[tuple(slice((n - kept) // 2, (n + kept) // 2) for n, kept in zip(shape, wanted, strict=True))]


@equivalent("scipy.signal.convolve2d", replaces=True)
def _convolve2d(in1: Any, in2: Any, mode: str = "full") -> Tensor:
    only_if(np.ndim(in1) == 2)
    return _convolve(in1, in2, mode)


@equivalent("scipy.signal.lfilter", replaces=True)
def _lfilter(b: Any, a: Any, x: Any, axis: int = -1) -> Tensor:
    """The feedback is a linear recurrence on the last few outputs. Each round doubles its reach."""
    b, a, x = tensors(b, a, x)
    b, a, x = lt.atleast_1d(b), lt.atleast_1d(a), lt.moveaxis(x, axis, 0)
    only_if(b.ndim == a.ndim == 1 and x.size)
    y = sum((b[n] * shifted(x, n, 0) for n in range(1, min(len(b), len(x)))), b[0] * x) / a[0]
    if order := len(a) - 1:
        step = lt.concat([-a[None, 1:] / a[0], lt.eye(order - 1, order, dtype=y.dtype, device=y.device)]).T
        state, reach = lt.pad(y[..., None], {-1: (0, order - 1)}), 1
        while reach < len(x):
            state, step, reach = (state + shifted(state, reach, 0) @ step).eval(), step @ step, 2 * reach
        y = state[..., 0]
    return lt.moveaxis(y, 0, axis)


def _strips(y: Any, x: Any, dx: Any, axis: int) -> Tensor:
    """The areas between neighbouring samples, along the last axis."""
    y, points = tensors(y, 0.0 if x is None else x)
    y = lt.moveaxis(y, axis, -1)
    widths = dx if x is None else lt.diff(points if points.ndim == 1 else lt.moveaxis(points, axis, -1))
    return widths * (y[..., 1:] + y[..., :-1]) / 2.0


@equivalent("scipy.integrate.trapezoid", replaces=True)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Tensor:
    return _strips(y, x, dx, axis).sum(-1)


@equivalent("scipy.integrate.cumulative_trapezoid", replaces=True)
def _cumulative_trapezoid(
    y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: Any = None
) -> Tensor:
    only_if(initial is None or initial == 0)
    totals = lt.cumulative_sum(_strips(y, x, dx, axis), axis=-1, include_initial=initial is not None)
    return lt.moveaxis(totals, -1, axis)
