"""Linear algebra, as in `numpy.linalg` and the Array API standard."""

from numpy.linalg import LinAlgError

from lazyt.functions.axes import matrix_transpose
from lazyt.functions.decompositions import (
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
from lazyt.functions.matrices import cross, diagonal, matrix_norm, norm, outer, trace, vector_norm
from lazyt.functions.products import matmul, tensordot, vecdot
from lazyt.functions.solvers import (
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
