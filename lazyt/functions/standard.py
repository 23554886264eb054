"""The Array API standard beyond pointwise work, indexing and reductions, with its kin from NumPy."""

from numpy import complex64, complex128

from lazyt import fft, linalg
from lazyt.functions.comparing import allclose, array_equal, isclose
from lazyt.functions.creation import array, ascontiguousarray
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
from lazyt.functions.products import (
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
from lazyt.functions.ranges import diag, eye, identity, logspace, meshgrid
from lazyt.functions.scans import cumprod, cumsum, cumulative_prod, cumulative_sum
from lazyt.functions.sets import isin, unique, unique_all, unique_counts, unique_inverse, unique_values
from lazyt.functions.sorting import (
    argpartition,
    argsort,
    argwhere,
    count_nonzero,
    flatnonzero,
    nonzero,
    partition,
    searchsorted,
    sort,
)
from lazyt.functions.statistics import bincount, histogram, median, percentile, ptp, quantile
from lazyt.functions.views import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    broadcast_arrays,
    diagonal,
    matrix_transpose,
    moveaxis,
    unstack,
)

__all__ = [
    "__array_api_version__", "__array_namespace_info__", "allclose", "argpartition", "argsort", "argwhere",
    "array", "array_equal", "ascontiguousarray", "atleast_1d", "atleast_2d", "atleast_3d", "bincount",
    "broadcast_arrays", "broadcast_shapes", "can_cast", "complex128", "complex64", "count_nonzero",
    "cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "diag", "diagonal", "dot", "einsum", "eye",
    "fft", "finfo", "flatnonzero", "histogram", "identity", "iinfo", "inner", "isclose", "isdtype", "isin",
    "kron", "linalg", "logspace", "matmul", "matrix_transpose", "median", "meshgrid", "moveaxis", "ndim",
    "nonzero", "outer", "partition", "percentile", "ptp", "quantile", "result_type", "searchsorted",
    "shape", "size", "sort", "tensordot", "trace", "unique", "unique_all", "unique_counts",
    "unique_inverse", "unique_values", "unstack", "vdot", "vecdot",
]  # fmt: skip
