"""pow, as exp(y log |x|) with a logarithm far more precise than the result."""

import math

from lazyt.lower_cpu.builder import Value
from lazyt.lower_cpu.vecmath.arithmetic import (
    clamp,
    fma,
    format_of,
    horner,
    is_single,
    mul_add,
    narrow,
    ordered_two_sum,
    patched,
    polynomial,
    select,
    trunc,
    two_product,
    widen,
    with_sign_of,
)
from lazyt.lower_cpu.vecmath.coefficients import LN2, POW_LOG, SHORT_EXP2, SHORT_LOG2, THIRD
from lazyt.lower_cpu.vecmath.exponential import (
    exp_range,
    expm1_of_remainder,
    nearest_exponent,
    nearest_multiple_of_ln2,
)
from lazyt.lower_cpu.vecmath.logarithm import decompose


def _single_power(a: Value, y: Value) -> Value:
    k, f = map(widen, decompose(a))
    s = f / (f + 2.0)
    exponent = clamp(widen(y) * mul_add(s, horner(s * s, SHORT_LOG2["double"]), k), -200.0, 200.0)
    n = nearest_exponent(exponent, 1, format_of(exponent).bias)
    return narrow(horner(exponent - n.value, (1.0, *SHORT_EXP2["double"])) * n.power_of_two())


def half_logarithm(a: Value) -> tuple[Value, Value]:
    """log(a) / 2 = k ln 2 / 2 + atanh(s) to about 64 bits, as a sum of two doubles."""
    k, f = decompose(a)
    divisor, divisor_error = ordered_two_sum(2.0, f)
    inverse = 1.0 / divisor
    s = f * inverse
    s_error = mul_add(-s, divisor_error, fma(-s, divisor, f)) * inverse
    z, z_error = two_product(s, s)
    cube, cube_error = two_product(s, z)
    cube_error = mul_add(s, z_error, cube_error)

    third, third_error = THIRD["double"]
    series = mul_add(z, polynomial(z, POW_LOG["double"], leading=1), third_error)
    factor, factor_error = ordered_two_sum(third, series)
    term, error = two_product(cube, factor)
    error = mul_add(cube, factor_error, mul_add(cube_error, factor, error))
    error = mul_add(s_error, mul_add(z, z, z), error + s_error)  # the slope of atanh is 1 + z + z^2...
    fraction, fraction_error = ordered_two_sum(s, term)

    high, low = LN2["double"]
    whole, whole_error = two_product(k, high / 2)
    total, total_error = ordered_two_sum(whole, fraction)
    return total, (mul_add(k, low / 2, whole_error) + total_error) + (fraction_error + error)


def _double_power(a: Value, y: Value) -> Value:
    logarithm, logarithm_error = half_logarithm(a)
    y = clamp(y + y, -(2.0**70), 2.0**70)  # larger ones give the same 0, 1 or infinity
    exponent, error = two_product(logarithm, y)
    bounded = clamp(exponent, *exp_range(a))
    error = select(bounded.eq(exponent), mul_add(logarithm_error, y, error), 0.0)
    n = nearest_multiple_of_ln2(bounded, 2 * format_of(a).bias)
    head, tail = expm1_of_remainder(bounded, n, error)
    total, total_error = ordered_two_sum(1.0, head)
    return n.scale(total + (total_error + tail))


def _special_power(x: Value, y: Value, magnitude: Value) -> Value:
    """C's rules for signs, zeros, infinities and NaN, given |x|^y where that is ordinary."""
    a = abs(x)
    extreme_base = a.eq(0.0) | a.eq(math.inf)
    limit = select((a > 1.0) ^ (y > 0.0), 0.0, x.like(math.inf))
    result = select(extreme_base | abs(y).eq(math.inf), limit, magnitude)
    result = select(x.builder.compare("uno", x, y), math.nan, result)
    result = select(y.eq(0.0) | (a.eq(1.0) & ~y.is_nan()), 1.0, result)
    integer, half = trunc(y).eq(y), y * 0.5
    result = select(integer & trunc(half).ne(half), with_sign_of(result, x), result)
    return select((x < 0.0) & ~(integer | extreme_base), math.nan, select(x.eq(1.0), 1.0, result))


def power(x: Value, y: Value) -> Value:
    magnitude = (_single_power if is_single(x) else _double_power)(abs(x), y)
    compare = x.builder.compare
    special = compare("ule", x, 0.0) | compare("uge", x + abs(y), math.inf)
    return patched(magnitude, special, lambda: _special_power(x, y, magnitude))
