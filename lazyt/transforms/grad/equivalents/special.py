"""Pointwise functions that have no kernel: NumPy's, those of `scipy.special`, and those of `math`."""

from collections.abc import Callable
from functools import partial, reduce
from math import log, pi
from typing import Any

import numpy as np

from lazyt.ir.rules.scipys import sp
from lazyt.ir.rules.ufuncs import NUMPYS, SCIPYS
from lazyt.tensor.library import library_call, tensors
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.grad.equivalents import namespace as lt
from lazyt.transforms.grad.equivalents.table import equivalent, only_if


def _by_its_rule(library: Any, name: str, *args: Any) -> Tensor:
    """The same call with nothing but tensors, which is the form that a rule takes."""
    ufunc, given = getattr(library, name), tensors(*args)
    only_if(given[0].device == lt.cpu or library is np)
    kinds = [type(arg) if type(arg) in (int, float) else x.dtype for arg, x in zip(args, given, strict=True)]
    dtypes = ufunc.resolve_dtypes((*kinds, None))
    given = [x.astype(dtype, copy=False) for x, dtype in zip(given, dtypes, strict=False)]
    return library_call(name, given, find=lambda xp: ufunc if xp is np else getattr(xp, name))


for _name in NUMPYS:
    equivalent(f"{_name}.__call__", replaces=True)(partial(_by_its_rule, np, _name))
for _name in SCIPYS:
    equivalent(f"scipy.special.{_name}.__call__", replaces=True)(partial(_by_its_rule, sp, _name))

# These are carried by the library's values, so a formula need only have the right derivatives.
_FORMULAS: dict[str, Callable[..., Any]] = {
    "logaddexp2.__call__": lambda a, b: np.logaddexp(a * log(2), b * log(2)) / log(2),
    "modf.__call__": lambda x: (x, None),
    "fix": lambda x, out=None: None,
    "i0 scipy.special.i0.__call__": lambda x: sp.iv(0, x),
    "real_if_close": lambda a, tol=100: a,
    "unwrap": lambda p, discont=None, axis=-1: p,
    "nancumsum": lambda a, axis=None, dtype=None: lt.where(a.isnan(), 0, a).cumsum(axis),
    "nancumprod": lambda a, axis=None, dtype=None: lt.where(a.isnan(), 1, a).cumprod(axis),
    "scipy.special.binom.__call__": lambda n, k: (-np.log1p(n) - sp.betaln(n - k + 1, k + 1)).exp(),
    "scipy.special.boxcox1p.__call__": lambda x, power: sp.boxcox(1 + x, power),
    "scipy.special.pseudo_huber.__call__": lambda delta, r: delta * np.hypot(delta, r) - delta * delta,
    "scipy.special.voigt_profile.__call__": lambda x, sigma, gamma: (
        sp.wofz((x + 1j * gamma) / (sigma * 2**0.5)).real / (sigma * (2 * pi) ** 0.5)
    ),
}
for _name, _formula in _FORMULAS.items():
    equivalent(_name)(_formula)


@equivalent("scipy.special.log_softmax", replaces=True)
def _log_softmax(x: Any, axis: Any = None) -> Tensor:
    (x,) = tensors(x)
    x = x - lt.stop_gradient(x.max(axis, keepdims=True))
    return x - lt.special.logsumexp(x, axis, keepdims=True)


@equivalent("scipy.special.softmax", replaces=True)
def _softmax(x: Any, axis: Any = None) -> Tensor:
    (x,) = tensors(x)
    terms = (x - lt.stop_gradient(x.max(axis, keepdims=True))).exp()
    return terms / terms.sum(axis, keepdims=True)


@equivalent("scipy.special.softplus", replaces=True)
def _softplus(x: Any) -> Tensor:
    return tensors(x)[0].logaddexp(0)


@equivalent("scipy.special.polygamma", replaces=True)
def _polygamma(n: Any, x: Any) -> Tensor:
    only_if(type(n) is int)
    return (-1) ** (n + 1) * float(sp.gamma(n + 1)) * sp._zeta(n + 1, x) if n else sp.psi(x)


@equivalent("scipy.special.zeta", replaces=True)
def _zeta(x: Any, q: Any) -> Tensor:
    return sp._zeta(x, q)


@equivalent("scipy.special.multigammaln", replaces=True)
def _multigammaln(a: Any, d: int) -> Any:
    return sum((sp.gammaln(a - j / 2) for j in range(d)), d * (d - 1) / 4 * log(pi))


def _in_math(function: Callable[..., Any], *args: Any) -> Tensor:
    """`math` takes numbers, and works in float64."""
    given = tensors(*args)
    only_if(not any(x.ndim or x.dtype.kind == "c" for x in given))
    only_if(any(x.dtype.kind == "f" for x in given))
    return function(*(x.astype(np.float64) for x in given))


_SAME_NAMES = """
    acos acosh asin asinh atan atan2 atanh copysign cos cosh degrees erf erfc exp exp2 expm1 fabs fmod log10
    log1p log2 pow radians sin sinh sqrt tan tanh
    """
_MATH: dict[str, Callable[..., Any]] = {
    **{name: getattr(Tensor, name) for name in _SAME_NAMES.split()},
    "cbrt": np.cbrt,
    "gamma": lambda x: x._applied("gammaln").exp() * lt.where((x < 0) & (x.floor() % 2 != 0), -1, 1),
    "hypot": lambda first, *others: reduce(np.hypot, others, abs(first)),
    "lgamma": lambda x: x._applied("gammaln"),
    "log": lambda x, base=None: x.log() if base is None else x.log() / base.log(),
    "isfinite": lambda x: bool(x.isfinite()),
    "isinf": lambda x: bool(x.isinf()),
    "isnan": lambda x: bool(x.isnan()),
    "ceil": lambda x: int(x.ceil().astype(np.int64)),
    "floor": lambda x: int(x.floor().astype(np.int64)),
}
for _name, _function in _MATH.items():
    equivalent(_name, "math", replaces=True)(partial(_in_math, _function))
