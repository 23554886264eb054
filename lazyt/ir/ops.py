"""The op table: one record per operation.

Functions, methods, operators, NumPy's hooks and the tests' op list all come from here. A back end
implements the primitives: the ops with no expansion, or whose expansion declines a dtype.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf, log, pi, sqrt
from typing import Any, TypeAlias

import numpy as np

from lazyt.ir import derivatives as d
from lazyt.ir import expansions
from lazyt.ir.derivatives import Derivative
from lazyt.ir.dtypes import complex_of
from lazyt.ir.product_derivatives import PRODUCT_GRADIENT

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
    derivatives: tuple[Derivative, ...] | None = None  # one for each operand; empty if the op is flat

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


def _define(
    names: str,
    cost: int,
    *derivatives: Derivative,
    like: np.ufunc | None = None,
    flat: bool = False,
    **fields: Any,
) -> None:
    """The first name is the Array API's, if it has one; the others are NumPy's."""
    name, *aliases = names.split()
    ufunc = like or getattr(np, name, None)
    fields["derivatives"] = derivatives if derivatives or flat else None
    OPS[name] = Op(name, ufunc if isinstance(ufunc, np.ufunc) else None, cost, tuple(aliases), **fields)


def _predicate(names: str, cost: int, expand: Expansion | None = None, operator: str = "") -> None:
    _define(names, cost, is_predicate=True, expand=expand, operator=operator)


def _logical(name: str, bitwise: str) -> None:
    _predicate(name, 1, lambda k, *args: k(bitwise, *(k.cast(arg, np.dtype(bool)) for arg in args)))


_define("add", 1, d.same, d.same, operator="add", expand=expansions.on_bool("bitwise_or"))
_define("subtract", 1, d.same, d.negated, operator="sub")
_define("multiply", 1, *d.PRODUCT, operator="mul", expand=expansions.on_bool("bitwise_and"))
_define(
    "divide true_divide",
    6,
    lambda g, y, a, b: g / b,
    lambda g, y, a, b: d.times_ratio(-g, y, b),
    operator="truediv",
)
_define("floor_divide", 40, flat=True, operator="floordiv", expand=expansions.floor_divide)
_define(
    "remainder mod", 30, d.same, lambda g, y, a, b: -g * (a // b), operator="mod", expand=expansions.remainder
)
_define("fmod", 24, d.same, lambda g, y, a, b: -g * ((a - y) / b).rint(), expand=expansions.fmod)
_define("pow power", 90, *d.POWER, operator="pow")
_define("negative", 1, d.negated, operator="neg")
_define("positive", 0, d.same, operator="pos", expand=lambda k, x: x)
_define("abs absolute", 1, lambda g, y, x: g * x.sign(), operator="abs", expand=expansions.absolute)
_define("fabs", 1, lambda g, y, x: g * x.sign(), expand=lambda k, x: k("abs", x))
_define("square", 1, lambda g, y, x: g * x * 2, expand=lambda k, x: k("multiply", x, x))
_define("sqrt", 8, lambda g, y, x: g / (2 * y))
_define("reciprocal", 6, lambda g, y, x: -g * y * y, expand=expansions.reciprocal)
_define("conj conjugate", 0, d.same, expand=lambda k, x: x)
_define("deg2rad radians", 1, lambda g, y, x: g.deg2rad(), expand=lambda k, x: k("multiply", x, pi / 180))
_define("rad2deg degrees", 1, lambda g, y, x: g.rad2deg(), expand=expansions.degrees)
_define("fmin", 7, *d.EXTREMUM, expand=expansions.ignoring_nan("minimum"))
_define("fmax", 7, *d.EXTREMUM, expand=expansions.ignoring_nan("maximum"))
_define("nextafter", 16, d.same, d.zero, expand=expansions.nextafter)
_define("minimum", 3, *d.EXTREMUM, expand=expansions.on_bool("bitwise_and"))
_define("maximum", 3, *d.EXTREMUM, expand=expansions.on_bool("bitwise_or"))
_define("sign", 5, flat=True, expand=expansions.sign)
_define("copysign", 3, lambda g, y, a, b: g * (a.sign() * y.sign()), d.zero)
_define("floor", 1, flat=True, expand=expansions.rounding)
_define("ceil", 1, flat=True, expand=expansions.rounding)
_define("trunc", 1, flat=True, expand=expansions.rounding)
_define("rint", 1, flat=True)
_define("frac", 2, d.same, like=np.negative, expand=lambda k, x: k("subtract", x, k("trunc", x)))

_predicate("equal", 1, expansions.comparison("equal", False, False), "eq")
_predicate("not_equal", 1, expansions.comparison("not_equal", True, True), "ne")
_predicate("less", 1, expansions.comparison("less", True, False), "lt")
_predicate("less_equal", 1, expansions.comparison("less_equal", True, False), "le")
_predicate("greater", 1, lambda k, a, b: k("less", b, a), "gt")
_predicate("greater_equal", 1, lambda k, a, b: k("less_equal", b, a), "ge")
_predicate("signbit", 1)
_predicate("isnan", 1, expansions.float_test(lambda k, x: k("not_equal", x, x), False))
_predicate("isinf", 2, expansions.float_test(lambda k, x: k("equal", k("abs", x), inf), False))
_predicate("isfinite", 2, expansions.float_test(lambda k, x: k("less", k("abs", x), inf), True))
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

_define("exp", 18, lambda g, y, x: g * y)
_define("exp2", 17, lambda g, y, x: g * y * log(2))
_define("expm1", 22, lambda g, y, x: g * x.exp())
_define("log", 22, lambda g, y, x: g / x)
_define("log2", 24, lambda g, y, x: g / x / log(2))
_define("log10", 28, lambda g, y, x: g / log(10) / x)
_define("log1p", 38, lambda g, y, x: g / (1 + x))
_define("sin", 22, lambda g, y, x: g * x.cos())
_define("cos", 24, lambda g, y, x: -g * x.sin())
_define("tan", 50, lambda g, y, x: g * (1 + y * y))
_define("asin arcsin", 36, lambda g, y, x: g / x._applied("one_minus_square").sqrt())
_define("acos arccos", 38, lambda g, y, x: -g / x._applied("one_minus_square").sqrt())
_define("atan arctan", 34, d.arctangent)
_define("sinh", 32, lambda g, y, x: g * x.cosh())
_define("cosh", 28, lambda g, y, x: g * x.sinh())
_define("tanh", 38, lambda g, y, x: g * x._applied("sech_squared"))
_define("asinh arcsinh", 56, lambda g, y, x: g / x.hypot(1))
_define("acosh arccosh", 52, lambda g, y, x: g / ((x - 1).sqrt() * (x + 1).sqrt()))
_define("atanh arctanh", 44, lambda g, y, x: g / x._applied("one_minus_square"))
_define(
    "atan2 arctan2",
    46,
    lambda g, y, a, b: d.over_squared_length(g, b, a),
    lambda g, y, a, b: d.over_squared_length(-g, a, b),
)
_define(
    "hypot", 30, lambda g, y, a, b: g * d.only(y != 0, a / y), lambda g, y, a, b: g * d.only(y != 0, b / y)
)
_define("logaddexp", 64, d.logaddexp, lambda g, y, a, b: d.logaddexp(g, y, b, a), expand=expansions.logaddexp)
_define("erf", 32, lambda g, y, x: g * (2 / sqrt(pi)) * (-x * x).exp(), like=np.exp)
_define("erfc", 80, lambda g, y, x: g * (-2 / sqrt(pi)) * (-x * x).exp(), like=np.exp)
_define("sigmoid", 28, lambda g, y, x: g * (0.25 * (0.5 * x)._applied("sech_squared")), like=np.exp)
_define("rsqrt", 14, lambda g, y, x: -0.5 * g * y / x, like=np.exp)

# SciPy's ufuncs, which `functions/special.py` applies.
_define("gammaln", 120, d.log_gamma)
_define("xlogy", 36, *d.XLOGY)

# Not ufuncs: the API applies these itself.
_define("where", 1, d.zero, lambda g, y, c, a, b: d.only(c, g), lambda g, y, c, a, b: d.only(~c, g))
_define("cast", 1, d.same, expand=lambda k, x: x)  # operands arrive converted, so as a node this is a copy
_define("stop_gradient", 0, flat=True, expand=lambda k, x: x)
_define("empty", 0, expand=lambda k, x: x)  # a fill that is skipped when it is the whole result
_define("quotient", 16)  # of integers, rounded down; 0 for a zero divisor, and MIN / -1 wraps
_define("pcg64", 45)  # random bits, from a count of steps, a state and its stride; on the CPU only
_define("fma", 1)  # a * b + c, rounded once
_define("cis", 32)  # the complex number cos x + i sin x
# A complex `multiply` may use FMA.
_define("multiply_without_fma", 1, *d.PRODUCT, expand=lambda k, a, b: k("multiply", a, b))
# The parts of a scalar. An array has views of its parts.
_define("real", 0, d.same, expand=lambda k, z: k.part(z, "real"))
_define("imag", 0, lambda g, *_: d.from_parts(d.zero(g), -g), expand=lambda k, z: k.part(z, "imag"))
_define(
    "from_parts",
    0,
    lambda g, *_: g.real,
    lambda g, *_: -g.imag,
    expand=lambda k, real, imag: k.add("complex", complex_of(real.dtype), [real, imag]),
)
_define("at_least", 3, *d.EXTREMUM, expand=expansions.second_on_tie("greater"))
_define("at_most", 3, *d.EXTREMUM, expand=expansions.second_on_tie("less"))
_define("round_away", 7, flat=True, expand=expansions.round_away)
_define("cube", 2, lambda g, y, x: g * x * x * 3, expand=expansions.cube)
_define("fourth_power", 2, lambda g, y, x: g * x * x * x * 4, expand=lambda k, x: k("square", k("square", x)))

# Each of these is one op, as the derivatives of its parts would be wrong or inaccurate somewhere.
_define("power_by_number", 111, *d.POWER, expand=expansions.power_by_number)
_define("sech_squared", 30, lambda g, y, x: g * y * (-2 * x.tanh()), expand=expansions.sech_squared)
_define(
    "one_minus_square",
    3,
    lambda g, y, x: g * x * -2,
    expand=lambda k, x: k("multiply", k("subtract", 1, x), k("add", 1, x)),
)
# These pass on a constant that is already computed, and give it derivatives by the other operands.
_define("sine_ratio", 0, d.zero, d.sine_ratio, expand=lambda k, value, x: value)
_define("product_gradient", 0, *PRODUCT_GRADIENT, expand=lambda k, value, first, x: value)
# With these two, `with_slopes` gives a reduction the gradient of a linear function.
_define("linear", 0, lambda g, y, x, slope: g * slope, lambda *_: None, expand=lambda k, x, slope: x)
_define("changing_as", 0, d.zero, d.same, expand=lambda k, value, other: value)

UFUNC_OPS = [op for op in OPS.values() if op.typed_like]
