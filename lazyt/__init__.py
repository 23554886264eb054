"""A lazy tensor engine: NumPy's answers, from fused, vectorised and threaded kernels."""

from collections.abc import Callable
from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from numpy import (
    bool,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    newaxis,
    uint8,
    uint16,
    uint32,
    uint64,
)

from lazyt import interop as interop
from lazyt import special
from lazyt.api import indexing, pointwise, standard, ufuncs
from lazyt.api.creation import asarray, empty, empty_like, full, full_like, ones, ones_like, zeros, zeros_like
from lazyt.api.execution import eval, explain, profile
from lazyt.api.filling import index_fill
from lazyt.api.functors import vectorize
from lazyt.api.fused import fused
from lazyt.api.gathers import take, take_along_axis
from lazyt.api.geometry import cross
from lazyt.api.gradients import grad, stop_gradient, value_and_grad, vjp
from lazyt.api.histograms import histc
from lazyt.api.interchange import from_dlpack
from lazyt.api.jit import jit
from lazyt.api.joining import column_stack, concat, diff, hstack, stack, vstack
from lazyt.api.nan_reductions import (
    nanargmax,
    nanargmin,
    nanmax,
    nanmean,
    nanmin,
    nanprod,
    nanstd,
    nansum,
    nanvar,
)
from lazyt.api.norms import norm, renorm
from lazyt.api.placement import default_device
from lazyt.api.pointwise import astype, clip, imag, real, round, where
from lazyt.api.ranges import arange, linspace
from lazyt.api.rearranging import flip, pad, repeat, roll, sliding_window_view, tile, tril, triu
from lazyt.api.reductions import all, any, argmax, argmin, max, mean, min, prod, std, sum, var
from lazyt.api.shapes import broadcast_to, copy, expand_dims, ravel, reshape, squeeze, swapaxes, transpose
from lazyt.api.standard import *  # noqa: F403
from lazyt.api.tensor import Tensor
from lazyt.interop.cluster import cluster
from lazyt.interop.numpy_names import gradient, lib
from lazyt.runtime.buffers import empty_cache
from lazyt.runtime.counters import stats
from lazyt.runtime.cpu import cpu
from lazyt.runtime.evaluate import unfused
from lazyt.runtime.gpu import gpu
from lazyt.runtime.gpu_driver import GpuUnavailableError
from lazyt.runtime.recording import TracingError
from lazyt.runtime.tape import DifferentiationError
from lazyt.runtime.threads import get_num_threads, set_num_threads

__version__ = "0.1.0"

# NumPy's spellings and the Array API's.
amax, amin, around, bool_, permute_dims = max, min, round, bool, transpose
clamp, concatenate = clip, concat

__all__ = [
    "DifferentiationError", "GpuUnavailableError", "Tensor", "TracingError", "all", "amax", "amin", "any",
    "arange", "argmax", "argmin", "around", "asarray", "astype", "bool", "bool_", "broadcast_to", "clamp",
    "clip", "cluster", "column_stack", "concat", "concatenate", "copy", "cpu", "cross", "default_device",
    "diff", "e", "empty", "empty_cache", "empty_like", "eval", "expand_dims", "explain", "flip", "float16",
    "float32", "float64", "from_dlpack", "full", "full_like", "fused", "get_num_threads", "gpu", "grad",
    "gradient", "histc", "hstack", "imag", "index_fill", "inf", "int16", "int32", "int64", "int8", "jit",
    "lib", "linspace", "max", "mean", "min", "nan", "nanargmax", "nanargmin", "nanmax", "nanmean", "nanmin",
    "nanprod", "nanstd", "nansum", "nanvar", "newaxis", "norm", "ones", "ones_like", "pad", "permute_dims",
    "pi", "prod", "profile", "ravel", "real", "renorm", "repeat", "reshape", "roll", "round",
    "set_num_threads", "sliding_window_view", "special", "squeeze", "stack", "stats", "std", "stop_gradient",
    "sum", "swapaxes", "take", "take_along_axis", "tile", "transpose", "tril", "triu", "uint16", "uint32",
    "uint64", "uint8", "unfused", "value_and_grad", "var", "vectorize", "vjp", "vstack", "where", "zeros",
    "zeros_like",
]  # fmt: skip

globals().update(pointwise.FUNCTIONS)
__all__ += [*pointwise.FUNCTIONS, *standard.__all__]

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Tensor]: ...


# These were imported to attach their families' methods, or for the lines above.
del Callable, TYPE_CHECKING, indexing, pointwise, standard, ufuncs
