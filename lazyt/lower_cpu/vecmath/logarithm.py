"""Logarithms and the inverse hyperbolic functions. All write x = 2^k (1 + f), with 1 + f near 1."""

import math

from lazyt.lower_cpu.builder import Value
from lazyt.lower_cpu.vecmath.arithmetic import (
    at_least,
    at_most,
    fma,
    format_of,
    is_single,
    mul_add,
    ordered_two_sum,
    polynomial,
    select,
    sqrt,
    two_product,
    two_sum,
    with_sign_of,
)
from lazyt.lower_cpu.vecmath.coefficients import LN2, LOG, LOG2_E, LOG10_2, LOG10_E


def _decompose_normal(x: Value) -> list[Value]:
    """k and f of a positive normal number, with 1 + f from sqrt(1/2) to sqrt(2). Always finite."""
    fraction_bits, bias = format_of(x)
    unit = 1 << fraction_bits
    lowest = (bias - 2) * unit + math.isqrt(2 * unit * unit)  # the bits of sqrt(1/2)
    if is_single(x):
        offset = x.as_bits() - lowest
        k = (offset >> fraction_bits).cast("sitofp", "float")
    else:  # AVX2 has neither the signed shift nor the conversion for 64 bits
        offset = x.as_bits() + (bias * unit - lowest)
        k = (offset.shift_right_unsigned(fraction_bits) | (bias + fraction_bits) * unit).as_float()
        k = k - float(unit + bias)
    return [k, ((offset & (unit - 1)) + lowest).as_float() - 1.0]


def decompose(x: Value) -> list[Value]:
    """k and f of any number. Where the logarithm is infinite or NaN, so is k."""
    builder, form = x.builder, format_of(x)
    unit = 1 << form.fraction_bits

    def in_general() -> list[Value]:
        subnormal = x < form.smallest_normal
        k, f = _decompose_normal(select(subnormal, x * float(unit), x))
        k = select(subnormal, k - form.fraction_bits, k)
        k = select(x < math.inf, k, x)
        return [select(x <= 0.0, select(x < 0.0, x.like(math.nan), -math.inf), k), f]

    # Adding one to the exponent carries infinity and NaN into the sign, so one comparison finds all.
    unusual = x.as_bits() + unit < 2 * unit
    return builder.either(builder.any(unusual), in_general, lambda: _decompose_normal(x), rare=True)


def _tail_factors(f: Value) -> tuple[Value, Value]:
    """Two numbers whose product is log(1 + f) - f."""
    if is_single(f):
        return f * f, polynomial(f, LOG["float"])
    s = f / (f + 2.0)
    z = s * s
    return s, mul_add(z, polynomial(z, LOG["double"], leading=1), -f)


def log(x: Value) -> Value:
    k, f = decompose(x)
    return fma(k, LN2[x.type.element][0], mul_add(*_tail_factors(f), f))


def _scaled_log1p(f: Value, factor: tuple[float, ...]) -> Value:
    high, low = factor
    first, second = _tail_factors(f)
    return fma(f, high, mul_add(first * second, high, f * low))


def log2(x: Value) -> Value:
    k, f = decompose(x)
    return k + _scaled_log1p(f, LOG2_E[x.type.element])


def log10(x: Value) -> Value:
    k, f = decompose(x)
    high, low = LOG10_2[x.type.element]
    result = fma(k, high, mul_add(k, low, _scaled_log1p(f, LOG10_E[x.type.element])))
    return select(abs(k) < math.inf, result, k)


def _corrected_log(k: Value, f: Value, correction: Value) -> Value:
    """log(2^k (1 + f)) + correction, which is ignored if k is not finite."""
    high, low = LN2[f.type.element]
    result = fma(k, high, f) + mul_add(*_tail_factors(f), mul_add(k, low, correction))
    return select(abs(k) < math.inf, result, k)


def log1p(x: Value) -> Value:
    total = x + 1.0
    k, f = decompose(total)
    result = _corrected_log(k, f, (x - (total - 1.0)) / total)
    return select(total.eq(1.0), x, result)


def _log_of_sum_with_root(a: Value, addend: float) -> Value:
    """log(a + sqrt(a^2 + addend)) for an addend of 1 or -1, carrying every rounding error."""
    form = format_of(a)
    limit = 1 / form.negligible  # past it the root is a, and the square may overflow
    bounded = at_most(a, limit)
    square, square_error = two_product(bounded, bounded)
    radicand, sum_error = two_sum(square, a.like(addend))
    error = sum_error + square_error
    root = sqrt(radicand + error)
    root_error = (fma(-root, root, radicand) + error) / at_least(root + root, form.smallest_normal)
    total, total_error = ordered_two_sum(root, bounded) if addend > 0 else ordered_two_sum(bounded, root)
    large = a > limit
    k, f = decompose(select(large, a, total))
    return _corrected_log(
        select(large, k + 1.0, k), f, select(large, 0.0, (total_error + root_error) / total)
    )


def asinh(x: Value) -> Value:
    a = abs(x)
    return select(a < format_of(x).negligible, x, with_sign_of(_log_of_sum_with_root(a, 1.0), x))


def acosh(x: Value) -> Value:
    return select(x < 1.0, math.nan, _log_of_sum_with_root(x, -1.0))


def atanh(x: Value) -> Value:
    a = abs(x)
    (above, above_error), (below, below_error) = ordered_two_sum(1.0, a), ordered_two_sum(1.0, -a)
    ratio = above / below
    residual = mul_add(-ratio, below_error, fma(-ratio, below, above) + above_error)
    k, f = decompose(ratio)
    result = with_sign_of(_corrected_log(k, f, residual / above) * 0.5, x)
    return select(a < format_of(x).negligible, x, result)


def xlogy(x: Value, y: Value) -> Value:
    """x log(y), or 0 where x is. The logarithm stays in two parts, so that the product rounds once."""
    (k, f), (high, low) = decompose(y), LN2[y.type.element]
    whole, whole_error = two_product(k, high)
    head, head_error = ordered_two_sum(whole, f)
    tail = mul_add(*_tail_factors(f), mul_add(k, low, whole_error + head_error))
    head, tail = ordered_two_sum(head, tail)
    rough = x * select(abs(k) < math.inf, head, k)
    is_ordinary = (abs(rough) < math.inf) & rough.ne(0.0)
    result = select(is_ordinary, fma(x, head, x * tail), rough)
    return select(x.eq(0.0) & ~y.is_nan(), 0.0, result)
