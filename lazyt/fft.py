"""Discrete Fourier transforms, as in `numpy.fft` and the Array API standard."""

from typing import TYPE_CHECKING

from lazyt.functions.fft import fftfreq, fftshift, ifftshift, rfftfreq

if TYPE_CHECKING:  # these functions come from factories, which editors cannot see into
    from lazyt.stubs.fft import *  # noqa: F403
else:
    from lazyt.functions.fft import fft, fft2, fftn, hfft, ifft, ifft2, ifftn, ihfft

    # isort: split
    from lazyt.functions.fft import irfft, irfft2, irfftn, rfft, rfft2, rfftn

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift", "ihfft",
    "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip
