"""Expansions of composite ops into primitives. Each gives None for a dtype on which the op is primitive."""

from __future__ import annotations

from math import log
from typing import TYPE_CHECKING

import numpy as np

from lazyt.ir.dtypes import BOOL, FLOAT32, FLOAT64, INT64, UINT64, supported

if TYPE_CHECKING:
    from lazyt.ir.body import Body, Term
    from lazyt.ir.ops import Expansion


def on_bool(name: str) -> Expansion:
    return lambda k, *args: k(name, *args) if args[0].dtype is BOOL else None


def rounding(k: Body, x: Term) -> Term | None:
    return None if x.dtype.kind == "f" else x


def absolute(k: Body, x: Term) -> Term | None:
    if x.dtype.kind == "i":
        return k("maximum", x, k("negative", x))
    return None if x.dtype.kind == "f" else x


def comparison(name: str, if_left_negative: bool, if_right_negative: bool) -> Expansion:
    """int64 against uint64 is the one pair that NumPy compares without a common dtype."""

    def expand(k: Body, a: Term, b: Term) -> Term | None:
        if a.dtype is b.dtype:
            return None
        signed, answer = (a, if_left_negative) if a.dtype is INT64 else (b, if_right_negative)
        return k("where", k("less", signed, 0), answer, k(name, k.cast(a, UINT64), k.cast(b, UINT64)))

    return expand


def float_test(test: Expansion, for_integers: bool) -> Expansion:
    return lambda k, x: test(k, x) if x.dtype.kind == "f" else k.literal(for_integers, BOOL)


def sign(k: Body, x: Term) -> Term:
    # Adding zero turns -0.0 into 0.0, and leaves NaN.
    not_positive = k("where", k("less", x, 0), -1, k("add", x, 0))
    return k("where", k("greater", x, 0), 1, not_positive)


def fmod(k: Body, a: Term, b: Term) -> Term | None:
    if a.dtype.kind == "f":
        return None
    rest = k("remainder", a, b)
    return (
        rest if a.dtype.kind == "u" else k("where", _has_other_sign(k, rest, a), k("subtract", rest, b), rest)
    )


def _has_other_sign(k: Body, rest: Term, x: Term) -> Term:
    return k("bitwise_and", k("not_equal", rest, 0), k("bitwise_xor", k("less", rest, 0), k("less", x, 0)))


def remainder(k: Body, a: Term, b: Term) -> Term:
    if a.dtype.kind != "f":
        return k("where", k("equal", b, 0), 0, k("subtract", a, k("multiply", k("quotient", a, b), b)))
    rest = k("fmod", a, b)
    moved = k("where", _has_other_sign(k, rest, b), k("add", rest, b), rest)
    return k("where", k("equal", rest, 0), k("copysign", 0, b), moved)


def floor_divide(k: Body, a: Term, b: Term) -> Term:
    if a.dtype.kind != "f":
        return k("quotient", a, b)
    rest = k("fmod", a, b)
    whole = k("divide", k("subtract", a, rest), b)
    whole = k("where", _has_other_sign(k, rest, b), k("subtract", whole, 1), whole)
    # `whole` is an integer but for rounding, so take the nearest.
    below, ratio = k("floor", whole), k("divide", a, b)
    nearest = k("where", k("greater", k("subtract", whole, below), 0.5), k("add", below, 1), below)
    nearest = k("where", k("equal", whole, 0), k("copysign", 0, ratio), nearest)
    return k("where", k("equal", b, 0), ratio, nearest)


def reciprocal(k: Body, x: Term) -> Term:
    """NumPy divides integers as doubles, and truncates."""
    return k.cast(k("divide", 1, x if x.dtype.kind == "f" else k.cast(x, FLOAT64)), x.dtype)


def power_by_number(k: Body, base: Term, exponent: Term) -> Term:
    """The short cuts that NumPy takes when all the elements have one exponent."""
    result = k("pow", base, exponent)
    for value, simpler in ((2, "square"), (-1, "reciprocal"), (0.5, "sqrt")):
        result = k("where", k("equal", exponent, value), k(simpler, base), result)
    return result


def sech_squared(k: Body, x: Term) -> Term:
    small = k("exp", k("multiply", k("abs", x), -2))
    return k("divide", k("multiply", small, 4), k("square", k("add", small, 1)))


def round_away(k: Body, x: Term) -> Term:
    """Ties go away from zero. Adding a half first would round twice."""
    whole = k("trunc", x)
    is_far = k("greater_equal", k("abs", k("subtract", x, whole)), 0.5)
    return k("where", is_far, k("add", whole, k("copysign", 1, x)), whole)


def cube(k: Body, x: Term) -> Term:
    square = k("square", x)
    if x.dtype is FLOAT32:
        # The square of the largest number with a finite cube rounds up, far enough to overflow the product.
        most = k.literal(float.fromhex("0x1.428a2ep85"), x.dtype)
        square = k("where", k("less", square, most), square, most)
    return k("multiply", square, x)


def ignoring_nan(name: str) -> Expansion:
    def expand(k: Body, a: Term, b: Term) -> Term:
        return k("where", k("isnan", b), a, k("where", k("isnan", a), b, k(name, a, b)))

    return expand


def second_on_tie(beats: str) -> Expansion:
    """An extremum that is the same on every processor. NaN wins."""

    def expand(k: Body, a: Term, b: Term) -> Term:
        return k("where", k("bitwise_or", k("isnan", a), k(beats, a, b)), a, b)

    return expand


def logaddexp(k: Body, a: Term, b: Term) -> Term:
    # Equal infinities have no difference.
    rest = k("log1p", k("exp", k("negative", k("abs", k("subtract", a, b)))))
    return k("add", k("maximum", a, b), k("where", k("equal", a, b), log(2), rest))


def nextafter(k: Body, a: Term, b: Term) -> Term:
    """Neighbouring floats of one sign have neighbouring bits."""
    bits = k.add("reinterpret", supported(f"i{a.dtype.itemsize}"), [a])
    outwards = k("equal", k("less", a, b), k("greater", a, 0))
    moved = k.add("reinterpret", a.dtype, [k("where", outwards, k("add", bits, 1), k("subtract", bits, 1))])
    smallest = k("copysign", float(np.finfo(a.dtype).smallest_subnormal), b)
    result = k("where", k("equal", a, 0), smallest, moved)
    result = k("where", k("equal", a, b), b, result)
    return k("where", k("bitwise_or", k("isnan", a), k("isnan", b)), k("add", a, b), result)


def degrees(k: Body, x: Term) -> Term:
    """NumPy works the factor out in the dtype."""
    return k("multiply", x, float(x.dtype.type(180) / x.dtype.type(np.pi)))
