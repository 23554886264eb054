"""Sine, cosine, tangent and their inverses."""

import math
from collections.abc import Callable
from functools import partial

from lazyt.lower_cpu.builder import PTR, Type, Value
from lazyt.lower_cpu.vecmath.arithmetic import (
    at_most,
    flip_sign,
    fma,
    format_of,
    horner,
    is_single,
    libm,
    mul_add,
    narrow,
    ordered_two_sum,
    patched,
    polynomial,
    register_by_register,
    select,
    sign_bit,
    sqrt,
    trunc,
    two_product,
    two_sum,
    widen,
    with_sign_of,
)
from lazyt.lower_cpu.vecmath.coefficients import (
    ASIN,
    ATAN,
    HALF_PI,
    HALF_PI_FOR_ASIN,
    INVERSE_PI_IN_SHORT_PARTS,
    PI_IN_POSITIVE_PARTS,
    SIN,
    TAN,
)


def _with_huge_arguments(function: Callable[[Value], Value], x: Value, name: str) -> Value:
    """Redo the lanes where x / pi is too coarse to pick the nearest multiple.

    A float32 is widened, and past float64's limit too it is reduced in parts. A float64 goes to libm.
    """
    if not is_single(x):
        huge = abs(x) > 2.0**36
        return patched(function(x), huge, lambda: libm(name, huge, x))

    def widened() -> Value:
        wide = widen(x)
        in_parts = partial(register_by_register, partial(_of_huge_single, name=name), wide)
        return narrow(patched(function(wide), abs(wide) > 2.0**36, in_parts))

    return patched(function(x), abs(x) > 2.0**16, widened)


def _half_turns(x: Value, offset: float) -> tuple[Value, Value]:
    """x / pi + offset as its distance from the nearest integer, and that integer's parity as a sign bit.

    x has 24 bits and each part of 1 / pi has 29, so every product is exact, and so is dropping its
    whole turns. This is a loop so as to add little to the time to compile.
    """
    builder, parts = x.builder, INVERSE_PI_IN_SHORT_PARTS["double"]
    listed = ", ".join(str(builder.constant(Type("double"), part)) for part in parts)
    builder.declare("inverse_pi", f"@inverse_pi = private constant [{len(parts)} x double] [{listed}]")
    with builder.loop(0, 8 * len(parts), 8, carried=[x.like(offset), x.like(0.0)]) as loop:
        rest, whole = loop.carried
        part = builder.load(Type("double"), builder.offset(Value(builder, PTR, "@inverse_pi"), loop.index))
        product = x * builder.splat(part, x.type.lanes)
        product = product - 2.0 * builder.intrinsic("roundeven", product * 0.5)
        nearest = builder.intrinsic("roundeven", rest + product)
        loop.carried = [(rest - nearest) + product, whole + nearest]
    rest, whole = loop.carried
    return rest, (whole + format_of(x).rounder).as_bits() << 63


def _of_huge_single(x: Value, name: str) -> Value:
    """`x` is a float32 that has been widened."""
    if name == "tan":
        rest, odd = _half_turns(x + x, 0.0)
        r = rest * (math.pi / 2)
        t = mul_add(r * r * r, horner(r * r, TAN["float"]), r)
        return select(odd < 0, -1.0 / t, t)
    rest, odd = _half_turns(x, 0.5 if name == "cos" else 0.0)
    r = rest * math.pi
    return flip_sign(mul_add(r * r * r, horner(r * r, SIN["double"]), r), odd)


def _at_peak(z: Value) -> Value:
    """Whether sin(sqrt(z)) rounds to 1, which the series' rounding errors could miss or pass."""
    fraction_bits, bias = format_of(z)
    reach = 2.0 ** (-(fraction_bits + 1) / 2)
    # z is from 2 to 4 there. Sliding the interval's bits to the lowest integers leaves one comparison.
    first, last = (int((bias + (math.pi / 2 + side) ** 2 / 2) * 2**fraction_bits) for side in (-reach, reach))
    lowest = -(1 << (z.type.bits - 1))
    return z.as_bits() + (lowest - first) < lowest + (last - first)


def _sine_of_remainder(x: Value, turns: Value, parity: Value) -> Value:
    """sin(x - turns * pi), negated if the parity's lowest bit is set."""
    high, middle, low = PI_IN_POSITIVE_PARTS[x.type.element]
    r = mul_add(turns, -low, fma(turns, -middle, fma(turns, -high, x)))
    z = r * r
    # Adding +0 makes the cube of -0 positive; the series is negative, so the sum stays -0.
    result = fma(mul_add(r, z, 0.0), polynomial(z, SIN[x.type.element]), r)
    return flip_sign(select(_at_peak(z), trunc(r), result), parity << (x.type.bits - 1))


def _sin(x: Value) -> Value:
    rounder = format_of(x).rounder
    shifted = mul_add(x, 1 / math.pi, rounder)
    return _sine_of_remainder(x, shifted - rounder, shifted.as_bits())


def sin(x: Value) -> Value:
    return _with_huge_arguments(_sin, x, "sin")


def _cos(x: Value) -> Value:
    rounder = format_of(x).rounder
    shifted = mul_add(abs(x), 1 / math.pi, 0.5) + rounder
    turns = (shifted - rounder) - 0.5
    return _sine_of_remainder(abs(x), turns, shifted.as_bits())


def cos(x: Value) -> Value:
    return _with_huge_arguments(_cos, x, "cos")


def _tan(x: Value) -> Value:
    a, rounder = abs(x), format_of(x).rounder
    shifted = mul_add(a, 2 / math.pi, rounder)
    turns = shifted - rounder
    high, middle, low = (part / 2 for part in PI_IN_POSITIVE_PARTS[x.type.element])
    product, product_error = two_product(turns, -middle)
    rough, sum_error = two_sum(fma(turns, -high, a), product)
    r, r_error = ordered_two_sum(rough, mul_add(turns, -low, product_error) + sum_error)
    z = r * r
    tail = fma(r * z, polynomial(z, TAN[x.type.element], leading=3), mul_add(r_error, z, r_error))
    t, t_error = ordered_two_sum(r, tail)
    inverse = -1.0 / t
    inverse = mul_add(inverse, mul_add(inverse, t_error, fma(inverse, t, 1.0)), inverse)
    odd = (shifted.as_bits() << (x.type.bits - 1)) < 0
    return flip_sign(select(odd, inverse, t), sign_bit(x))


def tan(x: Value) -> Value:
    return _with_huge_arguments(_tan, x, "tan")


def cosine_and_sine(x: Value) -> list[Value]:
    """Both from one reduction, to an eighth of a turn. Taylor's series are short enough there."""
    a, rounder, last_bit = abs(x), format_of(x).rounder, x.type.bits - 1
    shifted = mul_add(a, 2 / math.pi, rounder)
    turns, quadrant = shifted - rounder, shifted.as_bits()
    high, middle, low = (part / 2 for part in PI_IN_POSITIVE_PARTS[x.type.element])
    r = mul_add(turns, -low, fma(turns, -middle, fma(turns, -high, a)))
    z = r * r
    series = [(-1) ** (power // 2) / math.factorial(power) for power in range(11 if is_single(x) else 18)]
    cosine, sine = polynomial(z, series[::2]), fma(r * z, polynomial(z, series[3::2], leading=1), r)

    odd, past_half = quadrant << last_bit, quadrant << last_bit - 1  # as sign bits
    cosine, sine = select(odd < 0, sine, cosine), select(odd < 0, cosine, sine)
    cosine = flip_sign(cosine, (past_half ^ odd) & (1 << last_bit))
    sine = flip_sign(sine, (past_half ^ x.as_bits()) & (1 << last_bit))

    huge, builder = a > 2.0 ** (16 if is_single(x) else 36), x.builder
    return builder.either(
        builder.any(huge),
        lambda: [select(huge, libm("cos", huge, x), cosine), select(huge, libm("sin", huge, x), sine)],
        lambda: [cosine, sine],
        rare=True,
    )


def _angle(right_angles: Value, u: Value, z: Value, series: Value) -> Value:
    """right_angles * pi / 2 + u + u z series."""
    high, low = HALF_PI[u.type.element]
    return mul_add(right_angles, high, u) + fma(u * z, series, right_angles * low)


def _arcsine_parts(a: Value) -> tuple[Value, Value, Value]:
    """z, the series at z, and 2 sqrt(z). Past a = 1/2, acos(a) = 2 asin(sqrt(z)) with z = (1 - a) / 2."""
    reflected = mul_add(a, -0.5, 0.5)
    z, root = at_most(a * a, reflected), sqrt(reflected)
    return z, polynomial(z, ASIN[a.type.element], leading=1), root + root


def asin(x: Value) -> Value:
    a = abs(x)
    z, series, chord = _arcsine_parts(a)
    high, low = HALF_PI_FOR_ASIN[x.type.element]
    large = a > 0.5
    u = select(large, -chord, a)
    result = (select(large, x.like(high), 0.0) + u) + mul_add(u * z, series, select(large, x.like(low), 0.0))
    return with_sign_of(result, x)


def acos(x: Value) -> Value:
    a = abs(x)
    z, series, chord = _arcsine_parts(a)
    large = a > 0.5
    right_angles = select(large, select(x < 0.0, x.like(2.0), 0.0), 1.0)
    return _angle(right_angles, select(large, with_sign_of(chord, x), -x), z, series)


def _arctangent(right_angles: Value, u: Value) -> Value:
    z, series = u * u, ATAN[u.type.element]  # near z = 1, the rounding of many terms counts
    return _angle(right_angles, u, z, polynomial(z, series, leading=len(series) // 2))


def atan(x: Value) -> Value:
    a = abs(x)
    steep = a >= 1.0  # from this side, atan(1) rounds to pi / 4
    return with_sign_of(_arctangent(select(steep, x.like(1.0), 0.0), select(steep, -1.0 / a, a)), x)


def atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    steep = rise > run
    ratio = select(steep, -run, rise) / select(steep, rise, run)
    right_angles = select(steep, 1.0, select(x.as_bits() < 0, x.like(2.0), 0.0))
    # On the diagonal the ratio may be 0 / 0 or inf / inf, and the angle needs no series.
    diagonal = rise.eq(run)
    half_way = select(x < 0.0, x.like(1.5), 0.5)
    right_angles = select(diagonal & (run > 0.0), half_way, right_angles)
    ratio = select(diagonal, 0.0, ratio)
    return with_sign_of(_arctangent(right_angles, flip_sign(ratio, sign_bit(x))), y)
