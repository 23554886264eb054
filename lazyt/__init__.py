"""A lazy tensor engine: NumPy's answers, from fused, vectorised and threaded kernels."""

import sys
from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from numpy import (
    bool,
    complex64,
    complex128,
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

import lazyt.system  # first, as it refuses a system that the rest would fail on
from lazyt import fft, linalg, pickled_names, special
from lazyt import interop as interop
from lazyt.devices.cpu.device import cpu
from lazyt.devices.cpu.threads import get_num_threads, set_num_threads
from lazyt.devices.gpu.device import gpu
from lazyt.devices.gpu.driver import GpuUnavailableError
from lazyt.functions import indexing, pointwise
from lazyt.functions.comparing import allclose, array_equal, isclose
from lazyt.functions.convolution import convolve, correlate
from lazyt.functions.creation import (
    array,
    asarray,
    ascontiguousarray,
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
from lazyt.functions.histograms import bincount, histogram
from lazyt.functions.inspection import (
    __array_api_version__,
    __array_namespace_info__,
    broadcast_shapes,
    can_cast,
    finfo,
    iinfo,
    isdtype,
    ndim,
    result_type,
    shape,
    size,
)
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
from lazyt.functions.nonzero import argwhere, flatnonzero, nonzero
from lazyt.functions.norms import norm, renorm
from lazyt.functions.placement import default_device
from lazyt.functions.pointwise import angle, astype, clip, imag, real, round, where
from lazyt.functions.products import (
    cross,
    dot,
    einsum,
    inner,
    kron,
    matmul,
    outer,
    tensordot,
    trace,
    vdot,
    vecdot,
)
from lazyt.functions.ranges import arange, diag, eye, identity, linspace, logspace, meshgrid
from lazyt.functions.rearranging import flip, pad, repeat, roll, sliding_window_view, tile, tril, triu
from lazyt.functions.reductions import all, any, argmax, argmin, max, mean, min, prod, std, sum, var
from lazyt.functions.scans import cumprod, cumsum, cumulative_prod, cumulative_sum
from lazyt.functions.searching import interp, searchsorted
from lazyt.functions.sets import isin, unique, unique_all, unique_counts, unique_inverse, unique_values
from lazyt.functions.sorting import (
    argpartition,
    argsort,
    count_nonzero,
    partition,
    sort,
)
from lazyt.functions.statistics import histc, median, ptp
from lazyt.functions.views import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    broadcast_arrays,
    broadcast_to,
    copy,
    diagonal,
    expand_dims,
    matrix_transpose,
    moveaxis,
    ravel,
    reshape,
    squeeze,
    swapaxes,
    transpose,
    unstack,
)
from lazyt.interop.cluster import cluster
from lazyt.ir.kinds import DifferentiationError
from lazyt.numpy_hooks import ufuncs
from lazyt.numpy_hooks.names import gradient, lib
from lazyt.runtime.buffers import empty_cache
from lazyt.runtime.context import unfused
from lazyt.runtime.counters import stats
from lazyt.runtime.recording import TracingError
from lazyt.tensor.evaluation import eval
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.fused import fused
from lazyt.transforms.grad import grad, hessian, jacobian, jvp, stop_gradient, value_and_grad, vjp
from lazyt.transforms.grad.decorators import checkpoint, custom_vjp
from lazyt.transforms.inspecting import explain, profile
from lazyt.transforms.jit import jit
from lazyt.transforms.vectorize import vectorize
from lazyt.transforms.vmap import vmap

if TYPE_CHECKING:  # these functions come from factories, which editors cannot see into
    from lazyt.stubs.functions import *  # noqa: F403
else:
    from lazyt.functions.statistics import percentile, quantile

    globals().update(pointwise.FUNCTIONS)

__version__ = "0.1.0"

# NumPy's spellings and the Array API's.
amax, amin, around, bool_, permute_dims = max, min, round, bool, transpose
clamp, concatenate = clip, concat

__all__ = [
    "DifferentiationError", "GpuUnavailableError", "Tensor", "TracingError", "__array_api_version__",
    "__array_namespace_info__", "all", "allclose", "amax", "amin", "angle", "any", "arange", "argmax",
    "argmin", "argpartition", "argsort", "argwhere", "around", "array", "array_equal", "asarray",
    "ascontiguousarray", "astype", "atleast_1d", "atleast_2d", "atleast_3d", "bincount", "bool", "bool_",
    "broadcast_arrays", "broadcast_shapes", "broadcast_to", "can_cast", "checkpoint", "clamp", "clip",
    "cluster", "column_stack", "complex128", "complex64", "concat", "concatenate", "convolve", "copy",
    "correlate", "count_nonzero", "cpu", "cross", "cumprod", "cumsum", "cumulative_prod", "cumulative_sum",
    "custom_vjp", "default_device", "diag", "diagonal", "diff", "dot", "e", "einsum", "empty", "empty_cache",
    "empty_like", "eval", "expand_dims", "explain", "eye", "fft", "finfo", "flatnonzero", "flip", "float16",
    "float32", "float64", "from_dlpack", "full", "full_like", "fused", "get_num_threads", "gpu", "grad",
    "gradient", "hessian", "histc", "histogram", "hstack", "identity", "iinfo", "imag", "index_fill", "inf",
    "inner", "int16", "int32", "int64", "int8", "interp", "isclose", "isdtype", "isin", "jacobian", "jit",
    "jvp", "kron", "lib", "linalg", "linspace", "logspace", "matmul", "matrix_transpose", "max", "mean",
    "median", "meshgrid", "min", "moveaxis", "nan", "nanargmax", "nanargmin", "nanmax", "nanmean", "nanmin",
    "nanprod", "nanstd", "nansum", "nanvar", "ndim", "newaxis", "nonzero", "norm", "ones", "ones_like",
    "outer", "pad", "partition", "percentile", "permute_dims", "pi", "prod", "profile", "ptp", "quantile",
    "ravel", "real", "renorm", "repeat", "reshape", "result_type", "roll", "round", "searchsorted",
    "set_num_threads", "shape", "size", "sliding_window_view", "sort", "special", "squeeze", "stack", "stats",
    "std", "stop_gradient", "sum", "swapaxes", "take", "take_along_axis", "tensordot", "tile", "trace",
    "transpose", "tril", "triu", "uint16", "uint32", "uint64", "uint8", "unfused", "unique", "unique_all",
    "unique_counts", "unique_inverse", "unique_values", "unstack", "value_and_grad", "var", "vdot", "vecdot",
    "vectorize", "vjp", "vmap", "vstack", "where", "zeros", "zeros_like",
]  # fmt: skip
__all__ += [*pointwise.FUNCTIONS]


def load_ipython_extension(shell: object) -> None:
    """`%load_ext lazyt`."""
    from lazyt.interop import notebooks

    notebooks.load(shell)


def unload_ipython_extension(shell: object) -> None:
    from lazyt.interop import notebooks

    notebooks.unload(shell)


pickled_names.give_public_names(sys.modules[__name__], linalg, fft, special)

# These were imported to attach their families' methods, or for the lines above.
del TYPE_CHECKING, indexing, lazyt, pointwise, sys, ufuncs
