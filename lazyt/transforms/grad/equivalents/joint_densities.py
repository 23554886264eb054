"""The logarithms of the densities of vectors, with the parameters that they have in `scipy.stats`."""

from collections.abc import Callable
from math import inf, log, nan, pi
from typing import Any

import numpy as np

from lazyt.special import gammaln, xlogy
from lazyt.tensor.library import tensors
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.grad.equivalents import namespace as lt
from lazyt.transforms.grad.equivalents.table import only_if


def _floats(*values: Any) -> list[Tensor]:
    return [each.astype(np.float64, copy=False) for each in tensors(*values)]


def _multivariate_normal(x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Tensor:
    only_if(not allow_singular and not type(cov).__module__.startswith("scipy"))
    x, centre, cov = _floats(x, 0.0 if mean is None else mean, cov)
    size = centre.size if mean is not None else len(cov) if cov.ndim else 1
    cov = cov if cov.ndim == 2 else cov * lt.eye(size, device=x.device)
    errors = (x[..., None] if size == 1 and x.ndim < 2 else x) - centre.reshape(-1)
    factor = lt.linalg.cholesky(cov)
    whitened = factor._solved_by_triangle(errors.reshape(-1, size).T, True)
    distances = whitened.square().sum(0).reshape(errors.shape[:-1])
    return (-0.5 * (distances + size * log(2 * pi)) - factor.diagonal().log().sum()).squeeze()


def _dirichlet(x: Any, alpha: Any) -> Tensor:
    """The components are along the first axis. Where SciPy would raise for their values, this gives NaN."""
    x, alpha = _floats(x, alpha)
    only_if(alpha.ndim == 1 and x.ndim in (1, 2) and len(x) == len(alpha))
    is_valid = (alpha > 0).all() & (x >= 0).all(0) & (abs(x.sum(0) - 1) <= 1e-9)
    total = xlogy(alpha - 1, x.T).sum(-1) + gammaln(alpha.sum()) - gammaln(alpha).sum()
    return (total * lt.where(is_valid, 1.0, nan)).squeeze()


def _multinomial(x: Any, n: Any, p: Any) -> Tensor:
    """Versions of SciPy differ on chances that do not add up to 1. Here they give NaN."""
    x, n, p = _floats(x, n, p)
    only_if(x.ndim and p.ndim and x.shape[-1] == p.shape[-1])
    is_valid = (n >= 0) & (p >= 0).all(-1) & (abs(p.sum(-1) - 1) <= 1e-6)
    is_possible = ((x >= 0) & (x == x.floor())).all(-1) & (x.sum(-1) == n)
    total = gammaln(n + 1) + (xlogy(x, p) - gammaln(x + 1)).sum(-1)
    return lt.where(is_possible, total, -inf) * lt.where(is_valid, 1.0, nan)


# With the name of the method that gives the density itself.
JOINT: dict[str, tuple[str, Callable[..., Tensor]]] = {
    "multivariate_normal": ("pdf", _multivariate_normal),
    "dirichlet": ("pdf", _dirichlet),
    "multinomial": ("pmf", _multinomial),
}
