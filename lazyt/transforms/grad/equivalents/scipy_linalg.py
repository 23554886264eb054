"""`scipy.linalg` and `scipy.spatial.distance`, through the functions that NumPy has too."""

import sys
from functools import partial
from typing import Any

import numpy as np

from lazyt.tensor.library import library_call, tensors
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.grad.equivalents import namespace as lt
from lazyt.transforms.grad.equivalents.table import equivalent, only_if

_linalg = partial(equivalent, below="scipy.linalg", replaces=True)
_HINTS = {"check_finite", "overwrite_a", "overwrite_b", "lapack_driver", "driver"}  # they change no result


def _ignored(hints: dict[str, Any]) -> None:
    only_if(hints.keys() <= _HINTS)


@_linalg("cholesky")
def _cholesky(a: Any, lower: bool = False, **hints: Any) -> Tensor:
    _ignored(hints)
    return lt.linalg.cholesky(lt.atleast_2d(a), upper=not lower)


@_linalg("cho_factor")
def _cho_factor(a: Any, lower: bool = False, **hints: Any) -> tuple[Tensor, bool]:
    return _cholesky(a, lower, **hints), lower


@_linalg("solve_triangular")
def _solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False, **hints: Any
) -> Tensor:
    _ignored(hints)
    a, b = tensors(a, b)
    a = lt.where(lt.eye(a.shape[-1], dtype=bool, device=a.device), 1, a) if unit_diagonal else a
    if trans in (0, "N"):
        return a._solved_by_triangle(b, bool(lower))
    return (a if trans in (1, "T") or a.dtype.kind != "c" else a.conj()).mT._solved_by_triangle(b, not lower)


@_linalg("cho_solve")
def _cho_solve(c_and_lower: Any, b: Any, **hints: Any) -> Tensor:
    factor, lower = c_and_lower
    half = _solve_triangular(factor, b, "N" if lower else "C", lower, **hints)
    return _solve_triangular(factor, half, "C" if lower else "N", lower)


@_linalg("solve")
def _solve(a: Any, b: Any, lower: bool = False, *, assume_a: Any = None, **hints: Any) -> Tensor:
    """With an assumption, SciPy reads only one triangle."""
    _ignored(hints)
    a, b = tensors(a, b)
    if assume_a not in (None, "gen", "general"):
        only_if(assume_a[:3] in ("sym", "her", "pos"))
        kept, rest = (lt.tril(a), lt.tril(a, -1)) if lower else (lt.triu(a), lt.triu(a, 1))
        a = kept + (rest if assume_a.startswith("sym") else rest.conj()).mT
    return lt.linalg.solve(a, b)


def _as_in_numpy(name: str, a: Any, **hints: Any) -> Any:
    _ignored(hints)
    return getattr(lt.linalg, name)(a)


for _name in ("inv", "det", "svdvals"):
    _linalg(_name)(partial(_as_in_numpy, _name))


@_linalg("pinv")
def _pinv(a: Any, *, rtol: Any = None, **hints: Any) -> Tensor:
    _ignored(hints)
    (a,) = tensors(a)
    only_if(a.dtype.kind in "fc")
    return lt.linalg.pinv(a, max(a.shape[-2:]) * float(np.finfo(a.dtype).eps) if rtol is None else rtol)


@_linalg("norm")
def _norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, **hints: Any) -> Tensor:
    _ignored(hints)
    return lt.linalg.norm(a, ord, axis, keepdims)


@_linalg("eigvalsh")
def _eigvalsh(a: Any, *, lower: bool = True, **hints: Any) -> Tensor:
    _ignored(hints)
    return lt.linalg.eigvalsh(a, "L" if lower else "U")


@_linalg("eigh")
def _eigh(a: Any, *, lower: bool = True, eigvals_only: bool = False, **hints: Any) -> Any:
    """The signs of the vectors are those of SciPy's own routine."""
    if eigvals_only:
        return _eigvalsh(a, lower=lower, **hints)
    _ignored(hints)
    from scipy import linalg

    (a,) = tensors(a)
    only_if(a.ndim == 2 and a.device == lt.cpu)
    values, vectors = lt.linalg.eigh(a, "L" if lower else "U")
    find = partial(linalg.eigh, lower=lower, driver=hints.get("driver"))
    theirs = library_call("scipy.linalg.eigh", [lt.stop_gradient(a)], find=lambda xp: find)[1]
    return values, vectors * lt.stop_gradient(lt.vecdot(vectors, theirs, axis=0).sign())


@_linalg("svd")
def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, **hints: Any) -> Any:
    _ignored(hints)
    return lt.linalg.svd(a, full_matrices, compute_uv)


@_linalg("qr")
def _qr(a: Any, *, mode: str = "full", **hints: Any) -> Any:
    _ignored(hints)
    only_if(mode in ("full", "economic"))
    return lt.linalg.qr(a, "complete" if mode == "full" else "reduced")


@_linalg("lstsq")
def _lstsq(a: Any, b: Any, cond: Any = None, **hints: Any) -> Any:
    _ignored(hints)
    x, residuals, rank, values = lt.linalg.lstsq(a, b, -1 if cond is None else cond)
    return x, residuals[0] if np.ndim(b) == 1 and residuals.size else residuals, rank, values


@lt.custom_vjp
def _exponential(a: Tensor) -> Tensor:
    return library_call("scipy.linalg.expm", [a], find=lambda xp: sys.modules["scipy.linalg"].expm)


def _by_exponent(a: Tensor, g: Tensor) -> tuple[Tensor]:
    """A corner of the exponential of a matrix of twice the size. `g` is scaled, to add little to its norm."""
    scale, size = abs(lt.stop_gradient(g)).max((-2, -1), keepdims=True), a.shape[-1]
    scale = lt.where(scale > 0, scale, 1)
    rows = [lt.concat(row, axis=-1) for row in ([a.mT, g / scale], [lt.zeros_like(a), a.mT])]
    return (_exponential(lt.concat(rows, axis=-2))[..., :size, size:] * scale,)


_exponential.defvjp(lambda a: (_exponential(a), a), _by_exponent)


@_linalg("expm")
def _expm(A: Any) -> Tensor:
    (a,) = tensors(A)
    only_if(a.ndim >= 2 and a.size and a.device == lt.cpu)
    return _exponential(a)


@_linalg("toeplitz")
def _toeplitz(c: Any, r: Any = None) -> Tensor:
    c, r = tensors(c, np.conj(c) if r is None else r)
    only_if(c.ndim == r.ndim == 1)
    return lt.concat([r[:0:-1], c])[np.arange(len(c))[:, None] + np.arange(len(r))[::-1]]


@_linalg("circulant")
def _circulant(c: Any) -> Tensor:
    (c,) = tensors(c)
    return c[..., np.arange(c.shape[-1])[:, None] - np.arange(c.shape[-1])]


@_linalg("block_diag")
def _block_diag(*arrs: Any) -> Tensor:
    blocks = [lt.atleast_2d(each) for each in tensors(*arrs)]
    only_if(all(each.ndim == 2 for each in blocks))
    ends = np.cumsum([each.shape[1] for each in blocks]).tolist()
    margins = [(end - each.shape[1], ends[-1] - end) for each, end in zip(blocks, ends, strict=True)]
    return lt.concat([lt.pad(each, {1: margin}) for each, margin in zip(blocks, margins, strict=True)])


def _distances(differences: Tensor, metric: Any) -> Tensor:
    only_if(metric in ("euclidean", "sqeuclidean", "cityblock"))
    differences = differences.astype(np.float64, copy=False)
    if metric == "sqeuclidean":
        return differences.square().sum(-1)
    return lt.linalg.norm(differences, 2 if metric == "euclidean" else 1, -1)


@equivalent("scipy.spatial.distance.cdist", replaces=True)
def _cdist(XA: Any, XB: Any, metric: Any = "euclidean") -> Tensor:
    a, b = tensors(XA, XB)
    only_if(a.ndim == b.ndim == 2 and a.shape[1] == b.shape[1])
    return _distances(a[:, None] - b, metric)


@equivalent("scipy.spatial.distance.pdist", replaces=True)
def _pdist(X: Any, metric: Any = "euclidean") -> Tensor:
    (x,) = tensors(X)
    only_if(x.ndim == 2)
    first, second = np.triu_indices(len(x), 1)
    return _distances(x[first] - x[second], metric)


@equivalent("scipy.spatial.distance.squareform", replaces=True)
def _squareform(X: Any) -> Tensor:
    from scipy.spatial import distance

    (x,) = tensors(X)
    only_if(x.ndim == 1)
    return lt.pad(x, (1, 0))[distance.squareform(np.arange(1, x.size + 1))]
