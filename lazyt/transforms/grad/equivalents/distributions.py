"""The methods of `scipy.stats`, on tensors: parameters, supports and frozen distributions."""

import sys
from collections.abc import Callable
from functools import partial
from math import inf, nan
from typing import Any

import numpy as np

from lazyt.tensor.library import NoCounterpartError, tensors
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.grad.equivalents import namespace as lt
from lazyt.transforms.grad.equivalents.densities import FAMILIES, Family
from lazyt.transforms.grad.equivalents.joint_densities import JOINT
from lazyt.transforms.grad.equivalents.table import applied, only_if

_METHODS = ("logpdf", "pdf", "logpmf", "pmf", "cdf", "sf", "logcdf", "logsf", "ppf")
_MULTIVARIATE = "multivariate_normal"


def _parameters(family: Family, point: Any, args: Any, keywords: dict[str, Any]) -> list[Tensor]:
    """The point, the shapes, the location and the scale."""
    shapes = family.shapes.split()
    names = [*shapes, "loc", *["scale"] * (not family.is_discrete)]
    given = dict(zip(names, args, strict=False))
    only_if(len(args) <= len(names) and keywords.keys() <= {*names} - given.keys())
    given = {"loc": 0.0, "scale": 1.0} | given | keywords
    only_if(all(name in given for name in shapes))
    values = tensors(point, *(given[name] for name in (*shapes, "loc", "scale")))
    only_if(all(each.dtype.kind != "c" for each in values))
    return [each.astype(np.float64, copy=False) for each in values]


def _support(family: Family, shapes: list[Tensor]) -> list[Any]:
    return [end(*shapes) if callable(end) else end for end in (family.low, family.high)]


def _inside(family: Family, z: Tensor, is_outside: Tensor) -> Tensor:
    """A point outside is replaced, so that its derivatives are 0 to any order."""
    is_shaped = callable(family.low) or (callable(family.high) and not family.is_discrete)
    return lt.where(is_outside, 0 if is_shaped else max(family.low, 0) + 0.5 * (not family.is_discrete), z)


def _log_density(family: Family, z: Tensor, shapes: list[Tensor]) -> Tensor:
    if not callable(family.low) and family.low == -inf:
        return family.log_density(z, *shapes)
    low, high = _support(family, shapes)
    is_outside = (z <= low) | (z >= high) if family.is_open else (z < low) | (z > high)
    if family.is_discrete:
        is_outside = is_outside | (z.floor() < z)
    return lt.where(is_outside, -inf, family.log_density(_inside(family, z, is_outside), *shapes))


def _tail(family: Family, method: str, z: Tensor, shapes: list[Tensor]) -> Tensor:
    plain, (low, high) = method.removeprefix("log"), _support(family, shapes)
    only_if(plain in family.tails)
    is_below, is_above = z < low if family.is_discrete else z <= low, z >= high
    inside = _inside(family, z.floor() if family.is_discrete else z, is_below | is_above)
    value = family.tails.get(method, family.tails[plain])(inside, *shapes)
    if method not in family.tails:  # near 1, only the other tail has the digits
        is_large, other = value > 0.5, family.tails["sf" if plain == "cdf" else "cdf"](inside, *shapes)
        value = lt.where(is_large, (-lt.where(is_large, other, 0)).log1p(), value.log())
    none, whole = (0.0, 1.0) if method == plain else (-inf, 0.0)
    below, above = (none, whole) if plain == "cdf" else (whole, none)
    return lt.where(is_below, below, lt.where(is_above, above, value))


def _joint(name: str, method: str, /, *args: Any, **keywords: Any) -> Tensor:
    density, formula = JOINT[name]
    only_if(method.removeprefix("log") == density)
    logarithm = applied(formula, *args, **keywords)
    return logarithm.exp() if method == density else logarithm


def _single(name: str, method: str, /, *args: Any, **keywords: Any) -> Tensor:
    family = FAMILIES[name]
    point = "q" if method == "ppf" else "k" if family.is_discrete else "x"
    only_if(args or point in keywords)
    x, *shapes, loc, scale = _parameters(family, args[0] if args else keywords.pop(point), args[1:], keywords)
    is_valid = (scale > 0) & family.is_valid(*shapes) if shapes else scale > 0
    if method == "ppf":
        only_if("ppf" in family.tails)
        result, is_valid = loc + scale * family.tails["ppf"](x, *shapes), is_valid & (x >= 0) & (x <= 1)
    elif method.endswith(("pdf", "pmf")):
        only_if(method.endswith("pmf") == family.is_discrete)
        result = _log_density(family, (x - loc) / scale, shapes) - scale.log()
        result = result if method.startswith("log") else result.exp()
    else:
        result = _tail(family, method, (x - loc) / scale, shapes)
    # The NaN is a factor, so that the gradient there is not a silent 0.
    return result * lt.where(is_valid, 1.0, nan)


def _evaluated(name: str, /, *args: Any, **keywords: Any) -> Tensor:
    result = (_joint if name in JOINT else _single)(name, *args, **keywords)
    return result if result.ndim else result[()]


def _evaluated_with(keywords: dict[str, Any], *args: Any) -> Tensor:
    return _evaluated(*args, **keywords)


class Frozen:
    """A distribution whose parameters are tensors."""

    def __init__(self, name: str, /, *args: Any, **keywords: Any) -> None:
        self._name, self.args, self.kwds = name, args, keywords

    def _evaluated(self, method: str, x: Any) -> Any:
        try:
            return _evaluated(self._name, method, x, *self.args, **self.kwds)
        except NoCounterpartError:
            return self.__getattr__(method)(x)

    def __getattr__(self, name: str) -> Any:
        """SciPy has the rest, and reads the parameters' values."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(getattr(sys.modules["scipy.stats"], self._name)(*self.args, **self.kwds), name)


def _frozen_method(method: str) -> Callable[..., Any]:
    return lambda self, x: self._evaluated(method, x)


for _method in _METHODS:
    setattr(Frozen, _method, _frozen_method(_method))


def name_of(distribution: Any) -> str:
    """Empty, unless it is one of SciPy's own that has formulas here."""
    name = type(distribution).__name__.removesuffix("_gen")
    is_known = name in FAMILIES or name in JOINT
    return (
        name
        if is_known and type(getattr(sys.modules.get("scipy.stats"), name, 0)) is type(distribution)
        else ""
    )


def stand_in(follower: Any, function: Any, args: tuple[Any, ...]) -> partial[Any] | None:
    """A method arrives as a function, with its object first."""
    if name := name_of(function):
        return partial(Frozen, name, *args)
    method = getattr(function, "__name__", None)
    if method not in _METHODS or not args or not type(args[0]).__module__.startswith("scipy.stats."):
        return None
    if name := name_of(args[0]):
        return partial(_evaluated, name, method, *args[1:])
    if len(args) != 2:
        return None
    if type(args[0]).__name__ == f"{_MULTIVARIATE}_frozen" and not args[0].allow_singular:
        name, given = _MULTIVARIATE, [follower.part(args[0], "mean"), follower.attribute(args[0], "cov")]
        return partial(_evaluated, name, method, args[1], *given)
    if hasattr(args[0], "dist") and (name := name_of(follower.part(args[0], "dist"))):
        given, named = (follower.contents(follower.part(args[0], each)) for each in ("args", "kwds"))
        return partial(_evaluated_with, named, name, method, args[1], *given)
    return None
