"""A lazy tensor engine: NumPy's answers, from fused, vectorised and threaded kernels."""

import sys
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

from lazyt import fft, linalg, pickled_names, special
from lazyt import interop as interop
from lazyt.devices.cpu.device import cpu
from lazyt.devices.cpu.threads import get_num_threads, set_num_threads
from lazyt.devices.gpu.device import gpu
from lazyt.devices.gpu.driver import GpuUnavailableError
from lazyt.functions import indexing, pointwise, standard
from lazyt.functions.creation import (
    asarray,
    empty,
    empty_like,
    full,
    full_like,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from lazyt.functions.filling import index_fill
from lazyt.functions.gathers import take, take_along_axis
from lazyt.functions.interchange import from_dlpack
from lazyt.functions.joining import column_stack, concat, diff, hstack, stack, vstack
from lazyt.functions.nan_reductions import (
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
from lazyt.functions.norms import norm, renorm
from lazyt.functions.placement import default_device
from lazyt.functions.pointwise import astype, clip, imag, real, round, where
from lazyt.functions.products import cross
from lazyt.functions.ranges import arange, linspace
from lazyt.functions.rearranging import flip, pad, repeat, roll, sliding_window_view, tile, tril, triu
from lazyt.functions.reductions import all, any, argmax, argmin, max, mean, min, prod, std, sum, var
from lazyt.functions.standard import *  # noqa: F403
from lazyt.functions.statistics import histc
from lazyt.functions.views import (
    broadcast_to,
    copy,
    expand_dims,
    ravel,
    reshape,
    squeeze,
    swapaxes,
    transpose,
)
from lazyt.interop.cluster import cluster
from lazyt.numpy_hooks import ufuncs
from lazyt.numpy_hooks.names import gradient, lib
from lazyt.runtime.buffers import empty_cache
from lazyt.runtime.context import unfused
from lazyt.runtime.counters import stats
from lazyt.runtime.recording import TracingError
from lazyt.runtime.tape import DifferentiationError
from lazyt.tensor.evaluation import eval, explain, profile
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.fused import fused
from lazyt.transforms.grad import grad, stop_gradient, value_and_grad, vjp
from lazyt.transforms.jit import jit
from lazyt.transforms.vectorize import vectorize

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
pickled_names.give_public_names(sys.modules[__name__], linalg, fft, special)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Tensor]: ...


# These were imported to attach their families' methods, or for the lines above.
del Callable, TYPE_CHECKING, indexing, pointwise, standard, sys, ufuncs
