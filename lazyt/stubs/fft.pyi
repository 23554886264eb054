# Written by `make generate`. Do not edit.

from lazyt.tensor.tensor import Tensor
from typing import Any

def fft(x: Any, /, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Tensor:
    """The Fourier transform, of length `n` along one axis."""
def fft2(x: Any, /, s: Any = None, axes: Any = (-2, -1), norm: str | None = None, out: Any = None) -> Tensor:
    """The Fourier transform, of lengths `s` along `axes`: by default the last two."""
def fftn(x: Any, /, s: Any = None, axes: Any = None, norm: str | None = None, out: Any = None) -> Tensor:
    """The Fourier transform, of lengths `s` along `axes`: by default all."""
def hfft(x: Any, /, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Tensor:
    """The real transform of half a Hermitian signal, of length `n` along one axis."""
def ifft(x: Any, /, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Tensor:
    """The inverse Fourier transform, of length `n` along one axis."""
def ifft2(x: Any, /, s: Any = None, axes: Any = (-2, -1), norm: str | None = None, out: Any = None) -> Tensor:
    """The inverse Fourier transform, of lengths `s` along `axes`: by default the last two."""
def ifftn(x: Any, /, s: Any = None, axes: Any = None, norm: str | None = None, out: Any = None) -> Tensor:
    """The inverse Fourier transform, of lengths `s` along `axes`: by default all."""
def ihfft(x: Any, /, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Tensor:
    """Half the Hermitian signal that has this real transform, of length `n` along one axis."""
def irfft(x: Any, /, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Tensor:
    """The real values that have these non-negative frequencies, of length `n` along one axis."""
def irfft2(x: Any, /, s: Any = None, axes: Any = (-2, -1), norm: str | None = None, out: Any = None) -> Tensor:
    """The real values that have these non-negative frequencies, of lengths `s` along `axes`: by default the last two."""
def irfftn(x: Any, /, s: Any = None, axes: Any = None, norm: str | None = None, out: Any = None) -> Tensor:
    """The real values that have these non-negative frequencies, of lengths `s` along `axes`: by default all."""
def rfft(x: Any, /, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Tensor:
    """The non-negative frequencies of real values, of length `n` along one axis."""
def rfft2(x: Any, /, s: Any = None, axes: Any = (-2, -1), norm: str | None = None, out: Any = None) -> Tensor:
    """The non-negative frequencies of real values, of lengths `s` along `axes`: by default the last two."""
def rfftn(x: Any, /, s: Any = None, axes: Any = None, norm: str | None = None, out: Any = None) -> Tensor:
    """The non-negative frequencies of real values, of lengths `s` along `axes`: by default all."""
