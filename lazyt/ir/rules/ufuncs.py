"""The rules of the ufuncs that have no kernel, by their names in NumPy or in `scipy.special`.

They are in the form of the op table's. None stands for an operand by which there is no rule.
"""

from collections.abc import Callable
from math import log, pi, sqrt
from typing import Any

import numpy as np

from lazyt.ir import derivatives as d
from lazyt.ir.derivatives import Derivative, only, where
from lazyt.ir.rules import tails
from lazyt.ir.rules.scipys import sp

_LOG_ROOT_TWO_PI = 0.5 * log(2 * pi)


def _trigamma(g: Any, y: Any, x: Any) -> Any:
    is_negative = x < 0
    mirrored = sp._zeta(2, where(is_negative, 1 - x, x))
    return g * where(
        is_negative, (pi / (pi * where(is_negative, x, 0.5)).sin()).square() - mirrored, mirrored
    )


def _log_beta(g: Any, own: Any, other: Any) -> Any:
    return g * (sp.psi(own) - sp.psi(own + other))


def _with_inverse(name: str, inverse: str, *slopes: Callable[..., Any]) -> dict[str, tuple[Derivative, ...]]:
    """A distribution function with these slopes, of which the last is the density, and its quantiles."""

    def rule(slope: Callable[..., Any]) -> Derivative:
        return lambda g, y, *args: g * slope(*args)

    def by_shape(slope: Callable[..., Any]) -> Derivative:
        return lambda g, y, *args: -g * slope(*args[:-1], y) / slopes[-1](*args[:-1], y)

    return {
        name: tuple(map(rule, slopes)),
        inverse: (*map(by_shape, slopes[:-1]), lambda g, y, *args: g / slopes[-1](*args[:-1], y)),
    }


def _log_ndtr(g: Any, y: Any, x: Any) -> Any:
    """In the lower tail both logarithms are large, and their difference is not."""
    lower = sqrt(2 / pi) / sp.erfcx(only(x < 0, x) * -sqrt(0.5))
    return g * where(x < 0, lower, (-0.5 * x * x - _LOG_ROOT_TWO_PI - y).exp())


def _by_neighbours(name: str, lower: float, higher: float) -> tuple[None, Derivative]:
    """The slope of a Bessel function is a mix of the orders on either side."""
    return (
        None,
        lambda g, y, v, x: g * (lower * getattr(sp, name)(v - 1, x) + higher * getattr(sp, name)(v + 1, x)),
    )


def _box_cox(g: Any, y: Any, x: Any, power: Any) -> Any:
    """By the power: `log(x)**2` times the slope of `expm1(t) / t`, which is a series near 0."""
    logarithm = x.log()
    t = power * logarithm
    is_near, series = abs(t) < 0.5, 0.0
    for n in range(16, 0, -1):
        series = (series * t + n) / (n + 1)
    far = where(is_near, 1, t)
    return g * logarithm.square() * where(is_near, series, (far * far.exp() - far.expm1()) / far.square())


_CUBE_ROOT: tuple[Derivative, ...] = (lambda g, y, x: g / (3 * y * y),)

NUMPYS: dict[str, tuple[Derivative | None, ...]] = {
    "cbrt": _CUBE_ROOT,
    "heaviside": (d.zero, lambda g, y, x, at_zero: only(x == 0, g)),
    "ldexp": (lambda g, y, x, exponent: np.ldexp(g, exponent), None),
}
SCIPYS: dict[str, tuple[Derivative | None, ...]] = {
    "cbrt": _CUBE_ROOT,
    "log1p": (lambda g, y, x: g / (1 + x),),
    "expm1": (lambda g, y, x: g * x.exp(),),
    "logit": (lambda g, y, x: g / (x * (1 - x)),),
    "log_expit": (lambda g, y, x: g * (-x).sigmoid(),),
    "xlog1py": (
        lambda g, z, x, y: g * y.log1p(),
        lambda g, z, x, y: g * x / where((x == 0) & (y == -1), 1, 1 + y),
    ),
    "entr": (lambda g, y, x: -g * (x.log() + 1),),
    "rel_entr": (lambda g, z, x, y: g * ((x / y).log() + 1), lambda g, z, x, y: -g * x / y),
    "kl_div": (lambda g, z, x, y: g * (x / y).log(), lambda g, z, x, y: g * (1 - x / y)),
    "huber": (
        lambda g, y, delta, r: g * (abs(r) - delta).maximum(0),
        lambda g, y, delta, r: g * r.clip(-delta, delta),
    ),
    "boxcox": (lambda g, y, x, power: g * x ** (power - 1), _box_cox),
    "gamma": (lambda g, y, x: g * y * sp.psi(x),),
    "loggamma": (lambda g, y, x: g * sp.psi(x),),
    "psi": (_trigamma,),
    "_zeta": (None, lambda g, y, s, q: -g * s * sp._zeta(s + 1, q)),
    "betaln": (lambda g, y, a, b: _log_beta(g, a, b), lambda g, y, a, b: _log_beta(g, b, a)),
    "beta": (lambda g, y, a, b: _log_beta(g * y, a, b), lambda g, y, a, b: _log_beta(g * y, b, a)),
    **_with_inverse("gammainc", "gammaincinv", tails.gamma_by_shape, tails.gamma_density),
    **_with_inverse(
        "gammaincc",
        "gammainccinv",
        lambda a, x: -tails.gamma_by_shape(a, x),
        lambda a, x: -tails.gamma_density(a, x),
    ),
    **_with_inverse("betainc", "betaincinv", tails.beta_by_a, tails.beta_by_b, tails.beta_density),
    **_with_inverse("stdtr", "stdtrit", tails.t_by_freedom, tails.t_density),
    "log_ndtr": (_log_ndtr,),
    "ndtri": (lambda g, y, x: g * (0.5 * y * y + _LOG_ROOT_TWO_PI).exp(),),
    "erfinv": (lambda g, y, x: g * (sqrt(pi) / 2) * (y * y).exp(),),
    "erfcinv": (lambda g, y, x: g * (-sqrt(pi) / 2) * (y * y).exp(),),
    "erfcx": (lambda g, y, x: g * (2 * x * y - 2 / sqrt(pi)),),
    "dawsn": (lambda g, y, x: g * (1 - 2 * x * y),),
    "wofz": (lambda g, y, z: g * (2j / sqrt(pi) - 2 * z * y),),
    "exp1": (lambda g, y, x: -g * (-x).exp() / x,),
    "expi": (lambda g, y, x: g * x.exp() / x,),
    "jv": _by_neighbours("jv", 0.5, -0.5),
    "yv": _by_neighbours("yv", 0.5, -0.5),
    "iv": _by_neighbours("iv", 0.5, 0.5),
    "kv": _by_neighbours("kv", -0.5, -0.5),
    "j0": (lambda g, y, x: -g * sp.j1(x),),
    "j1": (lambda g, y, x: 0.5 * g * (sp.j0(x) - sp.jv(2, x)),),
    "i1": (lambda g, y, x: 0.5 * g * (sp.iv(0, x) + sp.iv(2, x)),),
    "i0e": (lambda g, y, x: g * (sp.i1e(x) - x.sign() * y),),
    "i1e": (lambda g, y, x: g * (0.5 * (sp.i0e(x) + sp.ive(2, x)) - x.sign() * y),),
    "ive": (None, lambda g, y, v, x: g * (0.5 * (sp.ive(v - 1, x) + sp.ive(v + 1, x)) - x.sign() * y)),
    "k0": (lambda g, y, x: -g * sp.k1(x),),
    "k1": (lambda g, y, x: -g * (sp.k0(x) + y / x),),
}
# The rules of the others are for real numbers only.
HOLOMORPHIC = frozenset(["log1p", "expm1", "erfcx", "dawsn", "wofz", "exp1", "jv", "yv", "iv", "kv"])
