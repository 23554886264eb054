"""Complex logarithms, roots and inverse functions. The sign of a zero part chooses the side of a cut."""

from math import inf, pi
from math import log as real_log

from lazyt.ir.complex_numbers.extended import LN2, Extended
from lazyt.ir.complex_numbers.reals import Complex, Real, fma, where

LOG2_E, LOG10_E = (1.4426950408889634, 2.0355273740931033e-17), (0.4342944819032518, 1.098319650216765e-17)


def scale_for_squares(z: Complex) -> tuple[Real, Real]:
    """A power of two that keeps the squares of float64 parts in range, and the exponent that undoes it."""
    is_large, is_small = z.exceeds(2.0**400), ~z.exceeds(2.0**-400)
    scale = where(is_large, 2.0**-600, where(is_small, 2.0**700, z.real.like(1)))
    return scale, where(is_large, 600, where(is_small, -700, z.real.like(0)))


def _log(x: Extended, y: Real) -> Complex:
    """The squared length is kept with its error, as all the rest cancels near the unit circle."""
    z = Complex(x.rounded, y)
    scale, exponent = scale_for_squares(z)
    across, up = x.scaled(scale), Extended(y * scale)
    square = across * across + up * up
    rest = Extended(square.rounded, square.correction / square.rounded).correction
    real = fma(exponent, LN2[0], 0.5 * (square.rounded("log") + rest))
    return Complex(where(z.has("isinf"), inf, real), y("atan2", x.rounded))


def log(z: Complex) -> Complex:
    return _log(Extended(z.real), z.imag)


def log1p(z: Complex) -> Complex:
    return _log(Extended(z.real) + 1, z.imag)


def log2(z: Complex) -> Complex:
    return log(z).each(lambda part: (Extended(part) * LOG2_E).value)


def log10(z: Complex) -> Complex:
    return log(z).each(lambda part: (Extended(part) * LOG10_E).value)


def sqrt(z: Complex) -> Complex:
    (x, y), root = z, 2.0 ** (30 if z.real.is_single else 100)
    is_large, is_small = z.exceeds(root**2), ~z.exceeds(root**-2)
    scale = where(is_large, root**-2, where(is_small, root**2, x.like(1)))
    across, up = abs(x) * scale, y * scale
    larger = (0.5 * (across + across("hypot", up)))("sqrt")
    larger *= where(is_large, root, where(is_small, 1 / root, x.like(1)))
    smaller = where(y("isinf"), inf, where(z.is_zero, 0, abs(y) / (larger + larger)))
    larger = where(y("isinf"), inf, larger)
    return Complex(where(x < 0, smaller, larger), where(x < 0, larger, smaller).with_sign_of(y))


def _ellipse(z: Complex) -> tuple[Real, Real]:
    """For z = sin(u + iv): a number that is to Re z as cos u is to sin u, and |v|.

    z lies on an ellipse with foci at 1 and -1, whose half axis is cosh v. The differences between that and
    1 or |Re z| would cancel, so they are written as sums.
    """
    x, y = z.each(abs)
    far, near = (x + 1)("hypot", y), (x - 1)("hypot", y)
    half_axis, outer, inner = 0.5 * (far + near), far + (x + 1), near + abs(x - 1)
    direct, over_y_squared = fma(y, y / outer, inner), 1 / outer + 1 / inner

    def root(other: Real | float, is_small: Real) -> Real:
        """Of half_axis^2 - other^2."""
        square = where(is_small, over_y_squared, direct) * (0.5 * (half_axis + other))
        return square("sqrt") * where(is_small, y, 1)

    is_huge = z.exceeds(2.0**100)
    height = where(is_huge, (0.5 * x)("hypot", 0.5 * y), root(1, x < 1))("asinh")
    run = where(x.equals(0), 1, where(is_huge, y, root(x, x > 1)))
    return run, where(is_huge, height + LN2[0], height)


def asin(z: Complex) -> Complex:
    run, height = _ellipse(z)
    return Complex(z.real("atan2", run), height.with_sign_of(z.imag))


def acos(z: Complex) -> Complex:
    run, height = _ellipse(z)
    return Complex(run("atan2", z.real), -height.with_sign_of(z.imag))


def acosh(z: Complex) -> Complex:
    run, height = _ellipse(z)
    return Complex(height, run("atan2", z.real).with_sign_of(z.imag))


def atanh(z: Complex) -> Complex:
    """Half the logarithm of (1 + z) / (1 - z)."""
    x, y = z.each(abs)
    gap, up = Extended(-x) + 1, Extended(y)
    # Beside the pole y^2 would underflow, so a larger y stands in, and the logarithm is shifted back.
    is_at_pole = x.equals(1) & (y < 2.0**-400)
    ratio = where(is_at_pole, 2.0**-299 / y, (Extended(4 * x) / (gap * gap + up * up)).value)
    real = where(is_at_pole, 0.5 * ratio("log1p") + 150 * real_log(2), 0.25 * ratio("log1p"))
    imag = 0.5 * (y + y)("atan2", (gap * (Extended(x) + 1) - up * up).value)

    is_huge, half_length = z.exceeds(2.0**100), (0.5 * x)("hypot", 0.5 * y)
    real = where(is_huge, 0.25 * x / half_length / half_length, real)
    real = where(z.has("isinf") | x.equals(0), 0, real)
    imag = where((is_huge & ~z.has("isnan")) | y("isinf"), pi / 2, imag)
    return Complex(real.with_sign_of(z.real), imag.with_sign_of(z.imag))
