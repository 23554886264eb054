"""The public functions that equivalents are written with. `lazyt` itself lies above this layer."""

from lazyt import fft, linalg, special
from lazyt.devices.cpu.device import cpu
from lazyt.functions.convolution import convolve, correlate
from lazyt.functions.creation import asarray, zeros, zeros_like
from lazyt.functions.gathers import take_along_axis
from lazyt.functions.histograms import bincount
from lazyt.functions.joining import concat, diff
from lazyt.functions.pointwise import where
from lazyt.functions.products import vecdot
from lazyt.functions.ranges import arange, eye
from lazyt.functions.rearranging import pad, repeat, tril, triu
from lazyt.functions.scans import cumulative_sum
from lazyt.functions.searching import interp, searchsorted
from lazyt.functions.sorting import argsort, partition
from lazyt.functions.views import atleast_1d, atleast_2d, broadcast_arrays, broadcast_to, moveaxis
from lazyt.transforms.grad import stop_gradient
from lazyt.transforms.grad.decorators import custom_vjp

__all__ = [
    "arange", "argsort", "asarray", "atleast_1d", "atleast_2d", "bincount", "broadcast_arrays",
    "broadcast_to", "concat", "convolve", "correlate", "cpu", "cumulative_sum", "custom_vjp", "diff", "eye",
    "fft", "interp", "linalg", "moveaxis", "pad", "partition", "repeat", "searchsorted", "special",
    "stop_gradient", "take_along_axis", "tril", "triu", "vecdot", "where", "zeros", "zeros_like",
]  # fmt: skip
