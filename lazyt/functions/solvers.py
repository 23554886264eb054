"""The part of `linalg` that solves, inverts and multiplies out."""

import operator
from typing import Any

import numpy as np

from lazyt.functions.decompositions import as_read
from lazyt.functions.inspection import broadcast_shapes, ndim
from lazyt.tensor.calling import call, tensor
from lazyt.tensor.registry import calls_library
from lazyt.tensor.tensor import Tensor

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
