"""The part of `linalg` that factorises matrices, or stacks of them along the leading axes."""

from typing import Any, NamedTuple

from lazyt.tensor.calling import call
from lazyt.tensor.registry import calls_library
from lazyt.tensor.tensor import Tensor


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
