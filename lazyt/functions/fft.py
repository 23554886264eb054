"""Discrete Fourier transforms, and their frequencies."""

import operator
from collections.abc import Callable
from typing import Any

from lazyt.functions.pointwise import where
from lazyt.functions.ranges import arange
from lazyt.functions.rearranging import roll
from lazyt.functions.reductions import checked_axis
from lazyt.ir import dtypes, layout
from lazyt.tensor.library import call, delivered, tensor
from lazyt.tensor.registry import calls_library, fuses
from lazyt.tensor.tensor import Tensor


def _published(function: Callable[..., Tensor], name: str, summary: str) -> Callable[..., Tensor]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return calls_library(function)


def _along_one_axis(name: str, what: str) -> Callable[..., Tensor]:
    def transform(
        x: Any, /, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None
    ) -> Tensor:
        return delivered(name, call(f"fft.{name}", x, n=n, axis=axis, norm=norm), out)

    return _published(transform, name, f"{what}, of length `n` along one axis.")


def _along_axes(name: str, what: str, default: tuple[int, int] | None = None) -> Callable[..., Tensor]:
    def transform(
        x: Any, /, s: Any = None, axes: Any = default, norm: str | None = None, out: Any = None
    ) -> Tensor:
        if axes is None and s is not None:  # what NumPy does too, but with a warning
            axes = tuple(range(-len(s), 0))
        return delivered(name, call(f"fft.{name}", x, s=s, axes=axes, norm=norm), out)

    which = "the last two" if default else "all"
    return _published(transform, name, f"{what}, of lengths `s` along `axes`: by default {which}.")


def _family(name: str, what: str) -> tuple[Callable[..., Tensor], ...]:
    return _along_one_axis(name, what), _along_axes(f"{name}2", what, (-2, -1)), _along_axes(f"{name}n", what)


fft, fft2, fftn = _family("fft", "The Fourier transform")
ifft, ifft2, ifftn = _family("ifft", "The inverse Fourier transform")
rfft, rfft2, rfftn = _family("rfft", "The non-negative frequencies of real values")
irfft, irfft2, irfftn = _family("irfft", "The real values that have these non-negative frequencies")
hfft = _along_one_axis("hfft", "The real transform of half a Hermitian signal")
ihfft = _along_one_axis("ihfft", "Half the Hermitian signal that has this real transform")


def _checked_length(name: str, n: Any) -> int:
    if not hasattr(n, "__index__") or n < 0:
        raise ValueError(f"{name}: n must be an integer that is not negative, not {n!r}")
    return operator.index(n)


def _frequencies(name: str, cycles: Tensor, duration: Any, dtype: Any) -> Tensor:
    if dtype is not None and dtypes.supported(dtype).kind != "f":
        raise ValueError(f"{name}: dtype must be a real floating-point type, not {dtypes.supported(dtype)}")
    result = cycles * (1.0 / duration)
    return result if dtype is None else result.astype(dtype, copy=False)


@fuses
def fftfreq(n: int, /, d: Any = 1.0, device: Any = None, *, dtype: Any = None) -> Tensor:
    """The frequency of each element of `fft`, for `n` samples that are `d` apart."""
    n = _checked_length("fftfreq", n)
    index = arange(n, device=device)
    return _frequencies("fftfreq", where(index < (n + 1) // 2, index, index - n), n * d, dtype)


@fuses
def rfftfreq(n: int, /, d: Any = 1.0, device: Any = None, *, dtype: Any = None) -> Tensor:
    """The frequency of each element of `rfft`, for `n` samples that are `d` apart."""
    n = _checked_length("rfftfreq", n)
    return _frequencies("rfftfreq", arange(n // 2 + 1, device=device), n * d, dtype)


def _shifted(name: str, x: Any, axes: Any, direction: int) -> Tensor:
    x = tensor(x)
    given = range(x.ndim) if axes is None else layout.as_integers(axes)
    axes = tuple(checked_axis(name, x._node, axis) for axis in given)
    return roll(x, tuple(direction * (x.shape[axis] // 2) for axis in axes), axes) if axes else x.copy("K")


@fuses
def fftshift(x: Any, /, axes: Any = None) -> Tensor:
    """With the zero frequency moved to the middle of `axes`, by default of all."""
    return _shifted("fftshift", x, axes, 1)


@fuses
def ifftshift(x: Any, /, axes: Any = None) -> Tensor:
    """Undoes `fftshift`."""
    return _shifted("ifftshift", x, axes, -1)
