"""Functions that need no polynomial: rsqrt, hypot and fmod."""

import math

from lazyt.lower_cpu.builder import Value
from lazyt.lower_cpu.vecmath.arithmetic import (
    at_least,
    at_most,
    clamp,
    fma,
    format_of,
    is_single,
    libm,
    mul_add,
    narrow,
    patched,
    select,
    sqrt,
    trunc,
    widen,
    with_sign_of,
)


def rsqrt(x: Value) -> Value:
    return 1.0 / sqrt(x)


def hypot(x: Value, y: Value) -> Value:
    a, b = abs(x), abs(y)
    if is_single(x):
        wide_a, wide_b = widen(a), widen(b)
        result = narrow(sqrt(mul_add(wide_a, wide_a, wide_b * wide_b)))
    else:
        # The larger side is scaled to near 1, and a NaN on either side survives in one of the two.
        larger, smaller = at_least(a, b), at_most(b, a)
        scale = clamp(larger, 2.0**-1000, 2.0**1000).as_bits() & (0x7FF << 52)
        inverse = ((2 * 1023 << 52) - scale).as_float()
        larger, smaller = larger * inverse, smaller * inverse
        result = sqrt(mul_add(larger, larger, smaller * smaller)) * scale.as_float()
    return select(a.eq(math.inf) | b.eq(math.inf), math.inf, result)


def fmod(x: Value, y: Value) -> Value:
    """C's fmod, exactly. While integers are exact, the rounded quotient is right or one too large."""
    a, b = abs(x), abs(y)
    quotient = trunc(a / b)
    remainder = fma(-quotient, b, a)
    remainder = select(remainder < 0.0, remainder + b, remainder)
    result = with_sign_of(select(a < b, a, remainder), x)
    hard = (quotient >= 2.0 ** (format_of(x).fraction_bits + 1)) & (b > 0.0)
    if is_single(x):
        return patched(result, hard, lambda: narrow(fmod(widen(x), widen(y))))
    if not x.builder.target.fma:
        hard = hard | (a > 2.0**1022)  # the emulated product could overflow
    return patched(result, hard, lambda: libm("fmod", hard, x, y))
