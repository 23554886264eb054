"""Complex powers. NumPy multiplies out small whole exponents; any other gives exp(w log z).

The exponent magnifies the error of the logarithm, so that is found to about 64 bits.
"""

import struct
from math import inf, nan

from lazyt.ir.complex_numbers import MULTIPLIED_OUT, arithmetic
from lazyt.ir.complex_numbers.exponential import exp_of_extended
from lazyt.ir.complex_numbers.extended import LN2, QUARTER_PI, Extended
from lazyt.ir.complex_numbers.logarithm import scale_for_squares
from lazyt.ir.complex_numbers.reals import Complex, Real, choose, fma, where
from lazyt.ir.dtypes import FLOAT64, INT64

_THIRD, _ATAN_OF_HALF = (1 / 3, 1.850371707708594e-17), (0.4636476090008061, 2.2698777452961687e-17)
(_BITS_OF_ROOT_HALF,) = struct.unpack("q", struct.pack("d", 0.5**0.5))


def _odd_series(t: Extended, square: Extended) -> Extended:
    """t (1 + s / 3 + s^2 / 5 + ...), for |t| < 1/4: atanh t if s is t^2, and atan t if it is -t^2."""
    tail = square.rounded.like(0)
    for divisor in range(31, 3, -2):
        tail = fma(tail, square.rounded, 1 / divisor)
    return t + t * square * (square * tail + _THIRD)


def _log_length(x: Real, y: Real, exponent: Real) -> Extended:
    square = Extended(x) * x + Extended(y) * y
    twos = (square.rounded.reinterpreted(INT64) - _BITS_OF_ROOT_HALF)("bitwise_right_shift", 52)
    near_one = square.scaled((1023 - twos)("bitwise_left_shift", 52).reinterpreted(FLOAT64))
    t = (near_one - 1) / (near_one + 1)
    return Extended(fma(twos.cast(FLOAT64), 0.5, exponent)) * LN2 + _odd_series(t, t * t)


def _angle(x: Real, y: Real) -> Extended:
    is_steep = abs(y) > abs(x)
    rise, run = where(is_steep, abs(x), abs(y)), where(is_steep, abs(y), abs(x))
    # Turn back by the angle whose slope is 0, 1/2 or 1.
    is_high, is_middle = rise > 0.72 * run, rise > 0.236 * run
    slope = where(is_high, 1, where(is_middle, 0.5, x.like(0)))
    t = (Extended(rise) - slope * run) / (Extended(run) + slope * rise)
    eighth = t.like(QUARTER_PI)
    angle = eighth.where(is_high, t.like(_ATAN_OF_HALF).where(is_middle, 0)) + _odd_series(t, -(t * t))
    angle = (eighth.scaled(2) - angle).where(is_steep, angle)
    angle = (eighth.scaled(4) - angle).where(x("signbit"), angle)
    return angle.scaled(x.like(1).with_sign_of(y))


def _by_logarithm(z: Complex, w: Complex) -> Complex:
    dtype = z.real.term.dtype
    z, w = (each.each(lambda part: part.cast(FLOAT64)) for each in (z, w))
    scale, exponent = scale_for_squares(z)
    direction = z.each(lambda part: part("isinf").cast(FLOAT64).with_sign_of(part))
    x, y = choose(z.has("isinf"), direction, z.each(lambda part: part * scale))
    length, angle = _log_length(x, y, exponent).where(~z.has("isinf"), inf), _angle(x, y)
    result = exp_of_extended(length * w.real - angle * w.imag, angle * w.real + length * w.imag)
    return result.each(lambda part: part.cast(dtype))


def _by_products(z: Complex, n: Real) -> Complex:
    multiply, one = arithmetic.multiply_without_fma, z.like(1, 0)
    result, square, rest = one, z, abs(n)
    for _ in range(MULTIPLIED_OUT.bit_length()):
        half = (0.5 * rest)("floor")
        result = choose(half + half < rest, multiply(result, square), result)
        square, rest = multiply(square, square), half
    result = choose(n < 0, arithmetic.divide(one, result), result)
    # NumPy does not start these from 1, which would spoil an infinity.
    for value, product in enumerate([z, multiply(z, z), multiply(z, multiply(z, z))], 1):
        result = choose(n.equals(value), product, result)
    return result


def power(z: Complex, w: Complex) -> Complex:
    is_whole = w.imag.equals(0) & w.real("rint").equals(w.real) & (abs(w.real) < MULTIPLIED_OUT)
    result = choose(is_whole, _by_products(z, w.real), _by_logarithm(z, w))
    of_zero = choose(w.real > 0, z.like(0, 0), z.like(nan, nan))
    return choose(w.is_zero, z.like(1, 0), choose(z.is_zero, of_zero, result))
