"""Linear algebra, as in `numpy.linalg` and the Array API standard."""

from numpy.linalg import LinAlgError

from lazyt.api.standard.axes import matrix_transpose
from lazyt.api.standard.decompositions import (
    cholesky,
    det,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    qr,
    slogdet,
    svd,
    svdvals,
)
from lazyt.api.standard.matrices import cross, diagonal, matrix_norm, norm, outer, trace, vector_norm
from lazyt.api.standard.products import matmul, tensordot, vecdot
from lazyt.api.standard.solvers import (
    cond,
    inv,
    lstsq,
    matrix_power,
    matrix_rank,
    pinv,
    solve,
    tensorinv,
    tensorsolve,
)

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh",
    "inv", "lstsq", "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "norm",
    "outer", "pinv", "qr", "slogdet", "solve", "svd", "svdvals", "tensordot", "tensorinv", "tensorsolve",
    "trace", "vecdot", "vector_norm",
]  # fmt: skip
