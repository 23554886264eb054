"""The exponential and what is built on it. All write x = n ln 2 + r, with |r| <= ln 2 / 2."""

from typing import NamedTuple

from lazyt.lower_cpu.builder import I32, Type, Value
from lazyt.lower_cpu.vecmath.arithmetic import (
    at_most,
    clamp,
    fma,
    format_of,
    horner,
    is_single,
    mul_add,
    ordered_two_sum,
    polynomial,
    select,
    with_sign_of,
)
from lazyt.lower_cpu.vecmath.coefficients import EXP, EXP2, EXPM1, LN2, LOG2_E, TANH


class Exponent(NamedTuple):
    """An integer n, as a float and in the low bits of an integer that holds n + bias."""

    value: Value
    biased: Value

    def power_of_two(self) -> Value:
        """2^(n + bias - the format's bias), which must be a normal number."""
        return (self.biased << format_of(self.value).fraction_bits).as_float()

    def scale(self, x: Value) -> Value:
        """x * 2^n for twice the format's bias: two factors, so that it can overflow and underflow."""
        shift, half = format_of(x).fraction_bits, self.biased.shift_right_unsigned(1)
        return x * (half << shift).as_float() * ((self.biased - half) << shift).as_float()


def nearest_exponent(x: Value, factor: float, bias: int) -> Exponent:
    """The integer nearest to x * factor."""
    rounder = format_of(x).rounder + bias
    shifted = x + rounder if factor == 1 else mul_add(x, factor, rounder)
    return Exponent(shifted - rounder, shifted.as_bits())


def nearest_multiple_of_ln2(x: Value, bias: int) -> Exponent:
    return nearest_exponent(x, LOG2_E[x.type.element][0], bias)


def _remainder(x: Value, n: Exponent) -> Value:
    high, low = LN2[x.type.element]
    return mul_add(n.value, -low, fma(n.value, -high, x))


def expm1_of_remainder(x: Value, n: Exponent, extra: Value | None = None) -> tuple[Value, Value]:
    """exp(x + extra - n ln 2) - 1, as an exact head and a smaller tail."""
    high, low = LN2[x.type.element]
    head = fma(n.value, -high, x)
    rest = n.value * -low if extra is None else mul_add(n.value, -low, extra)
    r = head + rest
    return head, mul_add(r * r, polynomial(r, EXPM1[x.type.element], leading=1), rest)


def _rounded_expm1(r: Value) -> Value:
    """exp(r) - 1 for a remainder r."""
    return mul_add(r * r, polynomial(r, EXPM1[r.type.element], leading=0), r)


def exp_range(x: Value) -> tuple[float, float]:
    """Arguments whose exponential is 0 and infinity.

    At the first, the factors of `Exponent.scale` are exactly zero, which is quicker than an underflow.
    """
    return (-176.0, 89.0) if is_single(x) else (-1418.0, 710.0)


def _saturation(x: Value) -> float:
    """Past this, exp(-x) is lost next to 1."""
    return 20.0 if is_single(x) else 40.0


def _scales_at_once(x: Value) -> bool:
    return x.builder.target.has_scaling and x.type.lanes * x.type.bits >= 512


def _bounded(x: Value, low: float, high: float) -> Value:
    """As `_scaled` needs an exponential's argument."""
    return at_most(x, high) if _scales_at_once(x) else clamp(x, low, high)


def _scaled(fraction: Value, n: Exponent) -> Value:
    """`n.scale` of a fraction near 1. A mask gives the zeros, whose fractions may be rubbish.

    That also spares them an underflow, which takes 50 ns.
    """
    if not _scales_at_once(fraction):
        return n.scale(fraction)
    builder, (fraction_bits, bias), lanes = fraction.builder, format_of(fraction), 512 // fraction.type.bits
    name = f"llvm.x86.avx512.mask.scalef.{'ps' if is_single(fraction) else 'pd'}.512"
    current_rounding, registers = builder.constant(I32, 4), []
    for first in range(0, fraction.type.lanes, lanes):
        part, exponent = (builder.shuffle(each, range(first, first + lanes)) for each in (fraction, n.value))
        is_kept = builder.compare("uge", exponent, -(bias + fraction_bits + 1))
        mask = builder.pure(Type(f"i{lanes}"), f"bitcast {is_kept} to i{lanes}")
        registers.append(builder.call(name, part.type, part, exponent, part.like(0), mask, current_rounding))
    return builder.joined(registers)


def exp(x: Value) -> Value:
    x = _bounded(x, *exp_range(x))
    n = nearest_multiple_of_ln2(x, 2 * format_of(x).bias)
    return _scaled(polynomial(_remainder(x, n), (1.0, *EXP[x.type.element]), leading=3), n)


def exp2(x: Value) -> Value:
    bias = format_of(x).bias
    x = _bounded(x, -2 * bias, bias + 1)
    n = nearest_exponent(x, 1, 2 * bias)
    return _scaled(polynomial(x - n.value, (1.0, *EXP2[x.type.element]), leading=3), n)


def expm1(x: Value) -> Value:
    bounded = clamp(x, -_saturation(x), exp_range(x)[1])
    n = nearest_multiple_of_ln2(bounded, format_of(x).bias - 1)
    head, tail = expm1_of_remainder(bounded, n)
    half_scale = n.power_of_two()  # 2^n itself can overflow when the result does not
    half = mul_add(half_scale, tail, mul_add(half_scale, head, half_scale - 0.5))
    return select(abs(x) < format_of(x).negligible ** 2, x, half + half)


def sigmoid(x: Value) -> Value:
    """1 / (1 + exp(-x)), with both sides of the fraction scaled down so that neither overflows."""
    fraction_bits, bias = format_of(x)
    shift = fraction_bits + 8
    one = 2.0**-shift
    negated = clamp(-x, -_saturation(x), 105.0 if is_single(x) else 746.0)
    n = nearest_multiple_of_ln2(negated, bias - shift)
    scale = n.power_of_two()
    total, error = ordered_two_sum(scale, x.like(one))  # when out of order, the error is negligible
    return one / (total + mul_add(scale, _rounded_expm1(_remainder(negated, n)), error))


def tanh(x: Value) -> Value:
    """A series near zero, where 1 - 2 / (exp(2 |x|) + 1) would cancel."""
    element = x.type.element
    a = at_most(abs(x), _saturation(x) / 2)
    z = a * a
    near_zero = mul_add(a * z, polynomial(z, TANH[element], leading=1), a)
    n = nearest_exponent(a, 2 * LOG2_E[element][0], format_of(x).bias)
    half_r = fma(n.value, -LN2[element][0] / 2, a)  # the error of ln 2 fades faster than n grows
    series = [coefficient * 2**power for power, coefficient in enumerate((1.0, *EXP[element]))]
    far = 1.0 - 2.0 / mul_add(polynomial(half_r, series, leading=3), n.power_of_two(), 1.0)
    return with_sign_of(select(a < 0.625, near_zero, far), x)


def _hyperbolic(a: Value, odd: bool) -> Value:
    """sinh or cosh of a >= 0, by the addition formula for n ln 2 + r."""
    fraction_bits, bias = format_of(a)
    a = at_most(a, exp_range(a)[1] + 1)
    n = nearest_multiple_of_ln2(a, bias - 3)
    high, low = LN2[a.type.element]
    head, rest = fma(n.value, -high, a), n.value * -low
    r = head + rest
    z, series = r * r, EXPM1[a.type.element]
    cosh_tail = z * horner(z, series[::2])
    sinh_tail = mul_add(r * z, horner(z, series[1::2]), rest)
    # A quarter of 2^n / 2 and of 2^-n / 2: the whole can overflow when the result does not.
    rising = n.power_of_two()
    capped = at_most(rising, 2.0**fraction_bits)
    falling = (((2 * bias - 6) << fraction_bits) - capped.as_bits()).as_float()
    if odd:
        falling = -falling
    (own, own_error), other = ordered_two_sum(rising, falling), rising - falling
    return (fma(other, head, own) + mul_add(other, sinh_tail, mul_add(own, cosh_tail, own_error))) * 4.0


def sinh(x: Value) -> Value:
    a = abs(x)
    return select(a < format_of(x).negligible, x, with_sign_of(_hyperbolic(a, odd=True), x))


def cosh(x: Value) -> Value:
    return _hyperbolic(abs(x), odd=False)
