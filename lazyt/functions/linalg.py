"""`linalg`: norms, which fuse, and the library's factorisations and solvers, over stacks of matrices."""

import operator
from math import inf
from typing import Any, NamedTuple

import numpy as np

from lazyt.functions import norms, products, views
from lazyt.functions import triangular as triangular  # which adds a method
from lazyt.functions.inspection import broadcast_shapes, ndim
from lazyt.functions.reductions import checked_axes, checked_axis
from lazyt.tensor.library import call, described, tensor, tensors
from lazyt.tensor.registry import calls_library, fuses, is_view
from lazyt.tensor.tensor import Tensor


@is_view
def diagonal(x: Any, /, *, offset: int = 0) -> Tensor:
    """A read-only view of a diagonal of the last two axes."""
    return views.diagonal(x, offset, -2, -1)


@fuses
def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Tensor:
    """The sum of a diagonal of the last two axes."""
    return products.trace(x, offset, -2, -1, dtype)


@fuses
def outer(x1: Any, x2: Any, /) -> Tensor:
    """The outer product of two vectors."""
    a, b = tensors(x1, x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"{described('linalg.outer', a, b)}: both arrays must be one-dimensional")
    return products.outer(a, b)


@fuses
def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Tensor:
    """The cross products of the three-element vectors along `axis`."""
    a, b = tensors(x1, x2)
    if any(x.shape[checked_axis("linalg.cross", x._node, axis)] != 3 for x in (a, b)):
        raise ValueError(f"{described('linalg.cross', a, b)}: the vectors must have three elements")
    return products.cross(a, b, axis)


def _inexact(x: Any) -> Tensor:
    x = tensor(x)
    return x if x.dtype.kind in "fc" else x.astype(float)


@fuses
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Tensor:
    """The norm of order `ord` of the vectors along the given axes, or of all the elements."""
    if isinstance(ord, str):
        raise ValueError(f"linalg.vector_norm: invalid norm order {ord!r} for vectors")
    return norms.norm(_inexact(x), 2 if ord is None else ord, axis, keepdims)


def _matrix_norm(x: Tensor, ord: Any, pair: tuple[int, ...], keepdims: bool) -> Tensor:
    rows, columns = pair = checked_axes("linalg.norm", x._node, pair)
    if ord in (None, "fro", "f"):
        return norms.norm(x, 2, pair, keepdims)
    if ord in (2, -2, "nuc"):
        return call("linalg.norm", x, ord=ord, axis=pair, keepdims=keepdims)
    if ord not in (1, -1, inf, -inf):
        raise ValueError(f"{described('linalg.norm', x)}: invalid norm order {ord!r} for matrices")
    sums = abs(x).sum(rows if abs(ord) == 1 else columns, keepdims=True)
    if ord < 0:
        return sums.min(pair, keepdims=keepdims)
    # The largest of no sums counts as 0, which is their sum.
    return sums.max(pair, keepdims=keepdims) if sums.size else sums.sum(pair, keepdims=keepdims)


@fuses
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Tensor:
    """The norm over the last two axes. The orders 2, -2 and "nuc" are library calls."""
    return _matrix_norm(_inexact(x), ord, (-2, -1), keepdims)


@fuses
def norm(x: Any, /, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    """`vector_norm` over one axis or `matrix_norm` over two; by default, the 2-norm of all the elements."""
    x = _inexact(x)
    if axis is None and ord is None:
        return vector_norm(x, keepdims=keepdims)
    chosen = tuple(range(x.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if len(chosen) == 1:
        return vector_norm(x, axis=chosen, keepdims=keepdims, ord=ord)
    if len(chosen) != 2:
        raise ValueError(f"{described('linalg.norm', x)}: a norm is over one axis or two, not {len(chosen)}")
    return _matrix_norm(x, ord, chosen, keepdims)


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


def _cholesky_on_gpu(xp: Any, x: Any, upper: bool) -> Any:
    if not upper or x.ndim < 2:
        return xp.linalg.cholesky(x)
    return xp.swapaxes(xp.linalg.cholesky(xp.swapaxes(x, -1, -2)), -1, -2)


@calls_library
def cholesky(x: Any, /, *, upper: bool = False) -> Tensor:
    """The lower triangular L with `L @ L.conj().mT == x`, or with `upper` its conjugate transpose."""
    return call("linalg.cholesky", x, on_gpu=_cholesky_on_gpu, upper=upper)


@calls_library
def det(x: Any, /) -> Tensor:
    """The determinant."""
    return call("linalg.det", x)


@calls_library
def slogdet(x: Any, /) -> SlogdetResult:
    """The sign of the determinant, and the logarithm of its size."""
    return SlogdetResult(*call("linalg.slogdet", x))


@calls_library
def eig(x: Any, /) -> EigResult:
    """The eigenvalues, and the right eigenvectors as columns."""
    return EigResult(*call("linalg.eig", x))


@calls_library
def eigvals(x: Any, /) -> Tensor:
    """The eigenvalues."""
    return call("linalg.eigvals", x)


@calls_library
def eigh(x: Any, /, UPLO: str = "L") -> EigResult:
    """The rising eigenvalues and the eigenvectors of a Hermitian matrix, given by its triangle `UPLO`."""
    return EigResult(*call("linalg.eigh", x, UPLO=UPLO))


@calls_library
def eigvalsh(x: Any, /, UPLO: str = "L") -> Tensor:
    """The rising eigenvalues of a Hermitian matrix, given by its triangle `UPLO`."""
    return call("linalg.eigvalsh", x, UPLO=UPLO)


@calls_library
def qr(x: Any, /, mode: str = "reduced") -> Any:
    """Q with orthonormal columns and an upper triangular R. `mode` may be "complete", "r" or "raw"."""
    result = call("linalg.qr", x, mode=mode)
    return QRResult(*result) if mode in ("reduced", "complete") else result


def as_read(xp: Any, x: Any, hermitian: bool) -> Any:
    """CuPy has no `hermitian` keyword, with which NumPy reads only the lower triangle."""
    if not hermitian or x.ndim < 2:
        return x
    return xp.add(xp.tril(x), xp.conj(xp.swapaxes(xp.tril(x, -1), -1, -2)))


def _svd_on_gpu(xp: Any, x: Any, hermitian: bool, **options: bool) -> Any:
    return xp.linalg.svd(as_read(xp, x, hermitian), **options)


@calls_library
def svd(x: Any, /, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    """The singular value decomposition U, S, Vh; only S unless `compute_uv`."""
    result = call(
        "linalg.svd",
        x,
        on_gpu=_svd_on_gpu,
        full_matrices=full_matrices,
        compute_uv=compute_uv,
        hermitian=hermitian,
    )
    return SVDResult(*result) if compute_uv else result


@calls_library
def svdvals(x: Any, /) -> Tensor:
    """The singular values, falling."""
    return svd(x, compute_uv=False)


_NOT_GIVEN: Any = object()


@calls_library
def inv(x: Any, /) -> Tensor:
    """The inverse. A singular matrix is a `LinAlgError`."""
    return call("linalg.inv", x)


def _solve_on_gpu(xp: Any, a: Any, b: Any) -> Any:
    """CuPy does not broadcast stacks of matrices."""
    if a.ndim >= 2 and b.ndim >= 2:
        stack = broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (xp.broadcast_to(x, (*stack, *x.shape[-2:])) for x in (a, b))
    return xp.linalg.solve(a, b)


@calls_library
def solve(a: Any, b: Any, /) -> Tensor:
    """The x with `a @ x == b`, where `b` is one vector, or else matrices."""
    return call("linalg.solve", a, b, on_gpu=_solve_on_gpu)


@calls_library
def lstsq(a: Any, b: Any, /, rcond: float | None = None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The least-squares x for `a @ x == b`, the squared residuals, and `a`'s rank and singular values."""
    return call("linalg.lstsq", a, b, rcond=None if rcond is None else float(rcond))


def _pinv_on_gpu(xp: Any, x: Any, rcond: Any, hermitian: bool) -> Any:
    return xp.linalg.pinv(as_read(xp, x, hermitian), rcond)


@calls_library
def pinv(x: Any, /, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NOT_GIVEN) -> Tensor:
    """The pseudo-inverse, without the singular values below `rcond`, or `rtol`, times the largest."""
    if rcond is not None and rtol is not _NOT_GIVEN:
        raise ValueError("linalg.pinv: rtol and rcond cannot be given together")
    if rtol is None:  # the standard's default, where NumPy's is 1e-15
        x = tensor(x, borrow=True)
        rcond = float(max(x.shape[-2:]) * np.finfo(x.dtype).eps)
    elif rcond is None:
        rcond = 1e-15 if rtol is _NOT_GIVEN else rtol
    return call("linalg.pinv", x, on_gpu=_pinv_on_gpu, rcond=rcond, hermitian=hermitian)


def _matrix_rank_on_gpu(xp: Any, x: Any, tol: Any, hermitian: bool, rtol: Any) -> Any:
    values = xp.linalg.svd(as_read(xp, x, hermitian), compute_uv=False)
    if tol is None:
        rtol = max(x.shape[-2:]) * np.finfo(values.dtype).eps if rtol is None else rtol
        threshold = xp.multiply(values[..., :1], xp.asarray(rtol)[..., None])
    else:
        threshold = xp.asarray(tol)[..., None]
    return xp.sum(xp.greater(values, threshold), axis=-1)


@calls_library
def matrix_rank(x: Any, /, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Tensor:
    """How many singular values exceed `tol`, or `rtol` times the largest."""
    if tol is not None and rtol is not None:
        raise ValueError("linalg.matrix_rank: tol and rtol cannot be given together")
    if ndim(x) < 2:
        return tensor(x).any().astype(np.int64)
    return call("linalg.matrix_rank", x, on_gpu=_matrix_rank_on_gpu, tol=tol, hermitian=hermitian, rtol=rtol)


@calls_library
def cond(x: Any, /, p: Any = None) -> Tensor:
    """The condition number in the matrix norm of order `p`, by default 2."""
    return call("linalg.cond", x, p=p)


@calls_library
def matrix_power(x: Any, /, n: int) -> Tensor:
    """The product of `n` copies of a square matrix, or of its inverse if `n` is negative."""
    return call("linalg.matrix_power", x, n=operator.index(n))


@calls_library
def tensorinv(x: Any, /, ind: int = 2) -> Tensor:
    """The inverse with respect to `tensordot` over `ind` axes."""
    return call("linalg.tensorinv", x, ind=ind)


@calls_library
def tensorsolve(a: Any, b: Any, /, axes: Any = None) -> Tensor:
    """The x with `tensordot(a, x, x.ndim) == b`."""
    return call("linalg.tensorsolve", a, b, axes=axes)
