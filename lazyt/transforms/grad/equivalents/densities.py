"""The formulas of the common distributions, at location 0 and scale 1, by their names in `scipy.stats`.

Each takes a point inside the support and valid shapes, all as float64 tensors.
"""

from collections.abc import Callable
from math import inf, log, pi
from typing import Any, NamedTuple

import numpy as np

from lazyt.ir.rules.scipys import sp
from lazyt.special import expit, gammaln, ndtr, xlogy
from lazyt.transforms.grad.equivalents import namespace as lt

_LOG_ROOT_TWO_PI = 0.5 * log(2 * pi)
_MANY = 30  # from this half of the degrees of freedom on, a series is better than two `gammaln`


def _all_positive(*shapes: Any) -> Any:
    return shapes[0] > 0 if len(shapes) == 1 else (shapes[0] > 0) & (shapes[1] > 0)


class Family(NamedTuple):
    log_density: Callable[..., Any]
    shapes: str = ""
    low: Any = -inf  # or a function of the shapes
    high: Any = inf
    is_open: bool = False  # the support lacks its ends
    is_discrete: bool = False
    is_valid: Callable[..., Any] = _all_positive  # of the shapes
    tails: dict[str, Callable[..., Any]] = {}  # noqa: RUF012  (`cdf`, `sf`, `ppf`; logarithms, if better)


def _xlog1py(x: Any, y: Any) -> Any:
    return x * lt.where((x == 0) & (y == -1), 0, y).log1p()


def _normal(z: Any) -> Any:
    return -0.5 * z.square() - _LOG_ROOT_TWO_PI


def _student(z: Any, df: Any) -> Any:
    is_normal = df == inf
    half = 0.5 * lt.where(is_normal, 1, df)
    small, large = half.minimum(2 * _MANY), 1 / half.maximum(_MANY / 2)
    square = large.square()
    series = large * (-1 / 8 + square * (1 / 192 + square * (-1 / 640 + square * (17 / 14336))))
    ratio = lt.where(half < _MANY, gammaln(small + 0.5) - gammaln(small) - 0.5 * small.log(), series)
    tail = (half + 0.5) * (z.square() / (2 * half)).log1p()
    return lt.where(is_normal, _normal(z), ratio - _LOG_ROOT_TWO_PI - tail)


def _student_quantile(q: Any, df: Any) -> Any:
    return lt.where(q == 0, -inf, lt.where(q == 1, inf, sp.stdtrit(df, q)))


def _gamma(z: Any, a: Any) -> Any:
    return xlogy(a - 1, z) - z - gammaln(a)


def _beta(z: Any, a: Any, b: Any) -> Any:
    return xlogy(a - 1, z) + _xlog1py(b - 1, -z) - _log_beta(a, b)


def _binomial(k: Any, n: Any, p: Any) -> Any:
    return gammaln(n + 1) - (gammaln(k + 1) + gammaln(n - k + 1)) + xlogy(k, p) + _xlog1py(n - k, -p)


def _negative_binomial(k: Any, n: Any, p: Any) -> Any:
    return gammaln(n + k) - gammaln(k + 1) - gammaln(n) + n * p.log() + _xlog1py(k, -p)


def _symmetric(
    cdf: Callable[..., Any], logcdf: Callable[..., Any] | None = None, to: Any = None
) -> dict[str, Any]:
    """`to` gives the variable in which the distribution is symmetric about 0."""
    to = to or (lambda z, *shapes: z)
    tails = {"cdf": lambda z, *s: cdf(to(z, *s), *s), "sf": lambda z, *s: cdf(-to(z, *s), *s)}
    if logcdf:
        tails |= {"logcdf": lambda z, *s: logcdf(to(z, *s)), "logsf": lambda z, *s: logcdf(-to(z, *s))}
    return tails


def _by_hazard(total: Callable[..., Any], lower: str = "cdf", upper: str = "sf") -> dict[str, Any]:
    """For a tail that is `exp(-total)`."""
    return {
        lower: lambda *args: -(-total(*args)).expm1(),
        upper: lambda *args: (-total(*args)).exp(),
        f"log{upper}": lambda *args: -total(*args),
    }


def _is_probability(p: Any) -> Any:
    return (p >= 0) & (p <= 1)


def _log_ndtr(z: Any) -> Any:
    return sp.log_ndtr(z)


def _is_finite(shape: Any) -> Any:
    return shape.isfinite()


def _log_beta(a: Any, b: Any) -> Any:
    return gammaln(a) + gammaln(b) - gammaln(a + b)


def _stretched(z: Any, c: Any) -> Any:
    """`log1p(c * z) / c`. Near `c = 0`, where fits often start, a series keeps its derivatives."""
    is_near, series = abs(c * z) < 0.05, 0.0
    near, divisor = lt.where(is_near, c * z, 0), lt.where(is_near, 1, c)
    for n in range(16, 0, -1):
        series = 1 / n - near * series
    return lt.where(is_near | (c == 0), z * series, lt.where(is_near, 0, c * z).log1p() / divisor)


def _generalised_pareto(z: Any, c: Any) -> Any:
    return -(1 + c) * _stretched(lt.where((c == -1) & (z == 1), 0, z), c)


def _generalised_extreme(z: Any, c: Any) -> Any:
    is_end = c * z == 1
    reduced = _stretched(lt.where(is_end, 0, z), -c)
    return lt.where(is_end, lt.where(c == 1, 0.0, -inf), (c - 1) * reduced - (-reduced).exp())


def _truncated_normal(z: Any, a: Any, b: Any) -> Any:
    """The mass is taken on the side where the tails are small."""
    low, high = lt.where(a > 0, -b, a), lt.where(a > 0, -a, b)
    return _normal(z) - _log_ndtr(high) - (-(_log_ndtr(low) - _log_ndtr(high)).expm1()).log()


FAMILIES = {
    "norm": Family(_normal, tails=_symmetric(ndtr, _log_ndtr) | {"ppf": lambda q: sp.ndtri(q)}),
    "lognorm": Family(
        lambda z, s: _normal(z.log() / s) - z.log() - s.log(),
        "s",
        low=0,
        is_open=True,
        tails=_symmetric(lambda z, s: ndtr(z), _log_ndtr, to=lambda z, s: z.log() / s)
        | {"ppf": lambda q, s: (s * sp.ndtri(q)).exp()},
    ),
    "t": Family(_student, "df", tails=_symmetric(lambda z, df: sp.stdtr(df, z)) | {"ppf": _student_quantile}),
    "gamma": Family(
        _gamma,
        "a",
        low=0,
        tails={
            "cdf": lambda z, a: sp.gammainc(a, z),
            "sf": lambda z, a: sp.gammaincc(a, z),
            "ppf": lambda q, a: sp.gammaincinv(a, q),
        },
    ),
    "beta": Family(
        _beta,
        "a b",
        low=0,
        high=1,
        tails={
            "cdf": lambda z, a, b: sp.betainc(a, b, z),
            "sf": lambda z, a, b: sp.betainc(b, a, 1 - z),
            "ppf": lambda q, a, b: sp.betaincinv(a, b, q),
        },
    ),
    "expon": Family(lambda z: -z, low=0, tails=_by_hazard(lambda z: z)),
    "weibull_min": Family(
        lambda z, c: c.log() + xlogy(c - 1, z) - z**c, "c", low=0, tails=_by_hazard(lambda z, c: z**c)
    ),
    "gumbel_r": Family(lambda z: -z - (-z).exp(), tails=_by_hazard(lambda z: (-z).exp(), "sf", "cdf")),
    "pareto": Family(
        lambda z, b: b.log() - (b + 1) * z.log(), "b", low=1, tails=_by_hazard(lambda z, b: b * z.log())
    ),
    "logistic": Family(
        lambda z: -np.logaddexp(0, z) - np.logaddexp(0, -z),
        tails=_symmetric(expit, lambda z: -np.logaddexp(0, -z)),
    ),
    "cauchy": Family(
        lambda z: -log(pi) - z.square().log1p(), tails=_symmetric(lambda z: np.atan2(1, -z) / pi)
    ),
    "laplace": Family(lambda z: -abs(z) - log(2)),
    "uniform": Family(lambda z: 0 * z, low=0, high=1, tails={"cdf": lambda z: z, "sf": lambda z: 1 - z}),
    "halfnorm": Family(lambda z: _normal(z) + log(2), low=0),
    "halfcauchy": Family(lambda z: log(2 / pi) - z.square().log1p(), low=0),
    "chi2": Family(lambda z, df: _gamma(0.5 * z, 0.5 * df) - log(2), "df", low=0),
    "invgamma": Family(lambda z, a: -(a + 1) * z.log() - gammaln(a) - 1 / z, "a", low=0, is_open=True),
    "invgauss": Family(
        lambda z, mu: _normal((z / mu - 1) / z.sqrt()) - 1.5 * z.log(), "mu", low=0, is_open=True
    ),
    "rayleigh": Family(lambda z: z.log() - 0.5 * z * z, low=0, tails=_by_hazard(lambda z: 0.5 * z * z)),
    "skewnorm": Family(lambda z, a: log(2) + _normal(z) + _log_ndtr(a * z), "a", is_valid=_is_finite),
    "truncnorm": Family(
        _truncated_normal, "a b", lambda a, b: a, lambda a, b: b, is_valid=lambda a, b: a < b
    ),
    "vonmises": Family(
        lambda z, kappa: -2 * kappa * (0.5 * z).sin().square() - (2 * pi * sp.i0e(kappa)).log(),
        "kappa",
        is_valid=lambda kappa: kappa >= 0,
    ),
    "genpareto": Family(
        _generalised_pareto,
        "c",
        low=0,
        high=lambda c: lt.where(c < 0, -1 / c, inf),
        is_valid=_is_finite,
        tails=_by_hazard(_stretched),
    ),
    "genextreme": Family(
        _generalised_extreme,
        "c",
        low=lambda c: lt.where(c < 0, 1 / c, -inf),
        high=lambda c: lt.where(c > 0, 1 / c, inf),
        is_valid=_is_finite,
        tails=_by_hazard(lambda z, c: (-_stretched(z, -c)).exp(), "sf", "cdf"),
    ),
    "poisson": Family(
        lambda k, mu: xlogy(k, mu) - gammaln(k + 1) - mu,
        "mu",
        low=0,
        is_discrete=True,
        is_valid=lambda mu: mu >= 0,
        tails={"cdf": lambda k, mu: sp.gammaincc(k + 1, mu), "sf": lambda k, mu: sp.gammainc(k + 1, mu)},
    ),
    "binom": Family(
        _binomial,
        "n p",
        low=0,
        high=lambda n, p: n,
        is_discrete=True,
        is_valid=lambda n, p: (n >= 0) & (n == n.rint()) & _is_probability(p),
    ),
    "bernoulli": Family(
        lambda k, p: xlogy(k, p) + _xlog1py(1 - k, -p),
        "p",
        low=0,
        high=1,
        is_discrete=True,
        is_valid=_is_probability,
    ),
    "nbinom": Family(
        _negative_binomial, "n p", low=0, is_discrete=True, is_valid=lambda n, p: (n > 0) & (p > 0) & (p <= 1)
    ),
    "geom": Family(
        lambda k, p: _xlog1py(k - 1, -p) + p.log(),
        "p",
        low=1,
        is_discrete=True,
        is_valid=lambda p: (p > 0) & (p <= 1),
    ),
}
