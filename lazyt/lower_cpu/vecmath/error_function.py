"""The error function and its complement."""

from lazyt.lower_cpu.builder import Value
from lazyt.lower_cpu.vecmath.arithmetic import (
    at_most,
    fma,
    format_of,
    is_single,
    mul_add,
    ordered_two_sum,
    polynomial,
    select,
    two_product,
    two_sum,
    with_sign_of,
)
from lazyt.lower_cpu.vecmath.coefficients import ERF_FAR, ERF_NEAR, ERFC
from lazyt.lower_cpu.vecmath.exponential import expm1_of_remainder, nearest_multiple_of_ln2


def erf(x: Value) -> Value:
    """A series below 1. Above, the fourth root of erfc is tame enough for a polynomial, with no exp."""
    element, a = x.type.element, abs(x)
    near = mul_add(a, polynomial(a * a, ERF_NEAR[element]), a)
    fourth_root = polynomial(at_most(a, 4.0 if is_single(x) else 6.0) - 1.0, ERF_FAR[element])
    square_root = fourth_root * fourth_root
    return with_sign_of(select(a < 1.0, near, mul_add(-square_root, square_root, 1.0)), x)


def erfc(x: Value) -> Value:
    """exp(h - a^2) / (1 + 1.75 a), where h is small enough for its rounding errors to be harmless."""
    a = at_most(abs(x), 10.1 if is_single(x) else 27.3)
    u = a / (a + 1.5)
    h = u * polynomial(u - 0.5, ERFC[x.type.element], leading=4)
    square, square_error = two_product(a, a)
    n = nearest_multiple_of_ln2(h - square, 2 * format_of(x).bias)
    head, tail = expm1_of_remainder(-square, n, h - square_error)
    top, top_error = ordered_two_sum(1.0, head)
    top_error = top_error + tail

    slope, slope_error = two_product(a, 1.75)
    bottom, bottom_error = two_sum(slope, a.like(1.0))
    inverse = 1.0 / bottom
    rough = (top + top_error) * inverse
    residual = mul_add(-rough, bottom_error + slope_error, fma(-rough, bottom, top) + top_error)
    result = n.scale(mul_add(residual, inverse, rough))
    return select(x < 0.0, 2.0 - result, result)
