"""The slopes of the distribution functions of gamma, beta and Student's t.

Those by the shapes have no closed form. Each is the integral, over the smaller tail, of the density times the
slope of its logarithm. In a variable that makes that logarithm concave, one fixed quadrature serves them all.
"""

from math import log
from typing import Any

import numpy as np

from lazyt.ir.derivatives import only, where
from lazyt.ir.rules.scipys import sp

# The trapezoidal rule, after a change of variable by which both ends of (0, inf) fall doubly exponentially.
_SPACING = 1 / 16
_GRID = np.arange(-3.5, 4.5, _SPACING)
_NODES = np.exp(_GRID - np.exp(-_GRID))
_WEIGHTS = _SPACING * _NODES * (1 + np.exp(-_GRID))


def gamma_density(a: Any, x: Any) -> Any:
    return (sp.xlogy(a - 1, x) - x - sp.gammaln(a)).exp()


def beta_density(a: Any, b: Any, x: Any) -> Any:
    return (sp.xlogy(a - 1, x) + sp.xlog1py(b - 1, -x) - sp.betaln(a, b)).exp()


def t_density(df: Any, t: Any) -> Any:
    return (-0.5 * (df + 1) * (t * t / df).log1p() - sp.betaln(0.5 * df, 0.5)).exp() / df.sqrt()


def _before_nodes(*arguments: Any) -> list[Any]:
    return [each.astype(np.float64, copy=False)[..., None] for each in arguments]


def _step(slope: Any, shape: Any) -> Any:
    """The length over which a tail falls by about e. The integral does not depend on it."""
    return (1 / (slope.maximum(0) + shape.minimum(shape.sqrt())))._applied("stop_gradient")


def _integral(log_density: Any, score: Any, step: Any) -> Any:
    """A negative step has gone down the lower tail. What the upper tail gains, the lower loses."""
    density = log_density.exp()
    return -(only(density > 0, density * score) * step * _WEIGHTS).sum(-1)


def _softplus(x: Any) -> Any:
    return np.logaddexp(0, x)


def gamma_by_shape(a: Any, x: Any) -> Any:
    """The variable is `log(x)`."""
    a, x = _before_nodes(a, x)
    step = where(x <= a + 1, -_step(a - x, a), _step(x - a, a))
    s = x.log() + step * _NODES
    return _integral(a * s - s.exp() - sp.gammaln(a), s - sp.psi(a), step)


def _beta_by_first_shape(a: Any, b: Any, logit: Any) -> Any:
    a, b, logit = _before_nodes(a, b, logit)
    slope, total = a * (-logit).sigmoid() - b * logit.sigmoid(), a + b + 1
    is_lower = logit <= a.log1p() - b.log1p()
    step = where(is_lower, -_step(slope, a * (b + 1) / total), _step(-slope, b * (a + 1) / total))
    s = logit + step * _NODES
    log_density = -a * _softplus(-s) - b * _softplus(s) - sp.betaln(a, b)
    return _integral(log_density, sp.psi(a + b) - sp.psi(a) - _softplus(-s), step)


def beta_by_a(a: Any, b: Any, x: Any) -> Any:
    return _beta_by_first_shape(a, b, x.log() - (-x).log1p())


def beta_by_b(a: Any, b: Any, x: Any) -> Any:
    return -_beta_by_first_shape(b, a, (-x).log1p() - x.log())


def t_by_freedom(df: Any, t: Any) -> Any:
    """The variable is `asinh(t / sqrt(df))`, which moves with `df` too."""
    by_start = only(~t.isinf(), t_density(df, t) * t / (-2 * df))
    df, t = _before_nodes(df, t)
    start = (t / df.sqrt()).asinh()
    step = where(t < 0, -1, 1) * _step(df * abs(start).tanh(), df)
    s = start + step * _NODES
    is_near = abs(s) < 1
    log_cosh = where(is_near, 0.5 * only(is_near, s).sinh().square().log1p(), np.logaddexp(s, -s) - log(2))
    score = 0.5 * (sp.psi(0.5 * df + 0.5) - sp.psi(0.5 * df)) - log_cosh
    return by_start + _integral(-df * log_cosh - sp.betaln(0.5 * df, 0.5), score, step)
