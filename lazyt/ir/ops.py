"""The op table: one record per operation.

Functions, methods, operators, NumPy's hooks and the tests' op list all come from here. A back end
implements the primitives: the ops with no expansion, or whose expansion declines a dtype.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf, pi
from typing import Any, TypeAlias

import numpy as np

from lazyt.ir import composites

Expansion: TypeAlias = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    typed_like: np.ufunc | None  # whose promotion it follows; None for ops that users don't call as ufuncs
    cost: int  # roughly, vector instructions per element
    aliases: tuple[str, ...] = ()
    operator: str = ""  # the name inside its special method: "add" for `__add__`
    expand: Expansion | None = None
    is_predicate: bool = False
    widens_half: bool = False  # float16 is expanded in float32 and rounded once, as NumPy does

    @cached_property
    def arity(self) -> int:
        assert self.typed_like is not None
        return self.typed_like.nin

    @cached_property
    def is_numpys(self) -> bool:
        """Whether NumPy has this very op, and not just one that is typed like it."""
        return any(getattr(np, name, 0) is self.typed_like for name in self.names)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)


OPS: dict[str, Op] = {}


def _define(names: str, cost: int, like: np.ufunc | None = None, **fields: Any) -> None:
    """The first name is the Array API's, if it has one; the others are NumPy's."""
    name, *aliases = names.split()
    ufunc = like or getattr(np, name, None)
    OPS[name] = Op(name, ufunc if isinstance(ufunc, np.ufunc) else None, cost, tuple(aliases), **fields)


def _predicate(names: str, cost: int, expand: Expansion | None = None, operator: str = "") -> None:
    _define(names, cost, is_predicate=True, expand=expand, operator=operator)


def _logical(name: str, bitwise: str) -> None:
    _predicate(name, 1, lambda k, *args: k(bitwise, *(k.cast(arg, np.dtype(bool)) for arg in args)))


_define("add", 1, operator="add", expand=composites.on_bool("bitwise_or"))
_define("subtract", 1, operator="sub")
_define("multiply", 1, operator="mul", expand=composites.on_bool("bitwise_and"))
_define("divide true_divide", 6, operator="truediv")
_define("floor_divide", 40, operator="floordiv", expand=composites.floor_divide, widens_half=True)
_define("remainder mod", 30, operator="mod", expand=composites.remainder, widens_half=True)
_define("fmod", 24, expand=composites.fmod)
_define("pow power", 90, operator="pow")
_define("negative", 1, operator="neg")
_define("positive", 0, operator="pos", expand=lambda k, x: x)
_define("abs absolute", 1, operator="abs", expand=composites.absolute)
_define("fabs", 1, expand=lambda k, x: k("abs", x))
_define("square", 1, expand=lambda k, x: k("multiply", x, x))
_define("sqrt", 8)
_define("reciprocal", 6, expand=composites.reciprocal)
_define("conj conjugate", 0, expand=lambda k, x: x)
_define("deg2rad radians", 1, expand=lambda k, x: k("multiply", x, pi / 180), widens_half=True)
_define("rad2deg degrees", 1, expand=composites.degrees, widens_half=True)
_define("fmin", 7, expand=composites.ignoring_nan("minimum"))
_define("fmax", 7, expand=composites.ignoring_nan("maximum"))
_define("nextafter", 16, expand=composites.nextafter)
_define("minimum", 3, expand=composites.extremum("minimum", "bitwise_and"))
_define("maximum", 3, expand=composites.extremum("maximum", "bitwise_or"))
_define("sign", 5, expand=composites.sign)
_define("copysign", 3)
_define("floor", 1, expand=composites.rounding)
_define("ceil", 1, expand=composites.rounding)
_define("trunc", 1, expand=composites.rounding)
_define("rint", 1)
_define("frac", 2, like=np.positive, expand=lambda k, x: k("subtract", x, k("trunc", x)))

_predicate("equal", 1, composites.comparison("equal", False, False), "eq")
_predicate("not_equal", 1, composites.comparison("not_equal", True, True), "ne")
_predicate("less", 1, composites.comparison("less", True, False), "lt")
_predicate("less_equal", 1, composites.comparison("less_equal", True, False), "le")
_predicate("greater", 1, lambda k, a, b: k("less", b, a), "gt")
_predicate("greater_equal", 1, lambda k, a, b: k("less_equal", b, a), "ge")
_predicate("signbit", 1)
_predicate("isnan", 1, composites.float_test(lambda k, x: k("not_equal", x, x), False))
_predicate("isinf", 2, composites.float_test(lambda k, x: k("equal", k("abs", x), inf), False))
_predicate("isfinite", 2, composites.float_test(lambda k, x: k("less", k("abs", x), inf), True))
_logical("logical_and", "bitwise_and")
_logical("logical_or", "bitwise_or")
_logical("logical_xor", "bitwise_xor")
_logical("logical_not", "bitwise_invert")

_define("bitwise_and", 1, operator="and")
_define("bitwise_or", 1, operator="or")
_define("bitwise_xor", 1, operator="xor")
_define("bitwise_invert invert bitwise_not", 1, operator="invert")
_define("bitwise_left_shift left_shift", 2, operator="lshift")
_define("bitwise_right_shift right_shift", 2, operator="rshift")

_define("exp", 18)
_define("exp2", 17)
_define("expm1", 22)
_define("log", 22)
_define("log2", 24)
_define("log10", 28)
_define("log1p", 38)
_define("sin", 22)
_define("cos", 24)
_define("tan", 50)
_define("asin arcsin", 36)
_define("acos arccos", 38)
_define("atan arctan", 34)
_define("sinh", 32)
_define("cosh", 28)
_define("tanh", 38)
_define("asinh arcsinh", 56)
_define("acosh arccosh", 52)
_define("atanh arctanh", 44)
_define("atan2 arctan2", 46)
_define("hypot", 30)
_define("logaddexp", 64, expand=composites.logaddexp, widens_half=True)
_define("erf", 32, like=np.exp)
_define("erfc", 80, like=np.exp)
_define("sigmoid", 28, like=np.exp)
_define("rsqrt", 14, like=np.exp)

# Not ufuncs: the API applies these itself.
_define("where", 1)
_define("cast", 1, expand=lambda k, x: x)  # operands arrive converted, so as a node this is a copy
_define("empty", 0, expand=lambda k, x: x)  # a fill that is skipped when it is the whole result
_define("quotient", 16)  # of integers, truncated; 0 for a zero divisor, and MIN / -1 wraps
_define("round_away", 7, expand=composites.round_away)
_define("cube", 2, expand=lambda k, x: k("multiply", k("square", x), x), widens_half=True)
_define("fourth_power", 2, expand=lambda k, x: k("square", k("square", x)), widens_half=True)

UFUNC_OPS = [op for op in OPS.values() if op.typed_like]


@dataclass(frozen=True)
class Reduction:
    name: str
    combine: str | None  # the op that joins two partial results; None if it finds a position
    identity: int | None  # the result over no elements; None if that is an error
    cost: int = 1


REDUCTIONS = {
    reduction.name: reduction
    for reduction in [
        Reduction("sum", "add", 0),
        Reduction("prod", "multiply", 1),
        Reduction("min", "minimum", None, 3),
        Reduction("max", "maximum", None, 3),
        Reduction("any", "logical_or", 0),
        Reduction("all", "logical_and", 1),
        Reduction("argmin", None, None, 6),
        Reduction("argmax", None, None, 6),
    ]
}
