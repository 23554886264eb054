"""The complex exponential and hyperbolic functions, with C's special values."""

from collections.abc import Callable
from math import exp as real_exp
from math import inf, nan

from lazyt.ir.complex_numbers.extended import LN2, Extended
from lazyt.ir.complex_numbers.reals import Complex, Real, fma, where
from lazyt.ir.dtypes import complex_of


def _cis(angle: Real) -> Complex:
    """Its cosine and its sine."""
    return Complex.of(angle.k, angle.k.add("cis", complex_of(angle.term.dtype), [angle.term]))


def _in_range(x: Real) -> tuple[Real, Callable[[Real], Real]]:
    """Where exp(x) overflows, its product with a sine may not. Gives a smaller x, and the way back."""
    limit, step = (88.72, 60.0) if x.is_single else (709.78, 660.0)
    once, twice = x > limit, x > limit + step
    first, second = (where(each, x.like(real_exp(step)), 1) for each in (once, twice))
    return x - where(twice, 2 * step, where(once, x.like(step), 0)), lambda value: value * first * second


def _polar(x: Real, y: Real, turn: Complex) -> Complex:
    """exp(x + iy), given the cosine and the sine of y."""
    has_no_angle = x("isinf") & ~y("isfinite")
    cosine = where(has_no_angle, 1, turn.real)
    sine = where(has_no_angle & (x < 0), y.like(0)("copysign", y), turn.imag)
    smaller, restored = _in_range(x)
    length = smaller("exp")
    return Complex(restored(length * cosine), where(y.equals(0), y, restored(length * sine)))


def exp(z: Complex) -> Complex:
    y = where(z.imag("isnan"), nan, z.imag)  # whose sign would show in a zero
    return _polar(z.real, y, _cis(z.imag))


def exp_of_extended(x: Extended, y: Extended) -> Complex:
    (cosine, sine), nudge = _cis(y.rounded), _cis(y.correction)
    growth = where(abs(x.correction) < 1, x.correction, 0)  # a larger one is far out of range
    real = fma(cosine, nudge.real, cosine * growth - sine * nudge.imag)
    imag = fma(sine, nudge.real, sine * growth + cosine * nudge.imag)
    return _polar(x.rounded, y.value, Complex(real, imag))


def exp2(z: Complex) -> Complex:
    return exp_of_extended(Extended(z.real) * LN2, Extended(z.imag) * LN2)


def expm1(z: Complex) -> Complex:
    """Unlike its `exp`, NumPy's has no special cases for infinities."""
    (x, y), (cosine, sine) = z, _cis(z.imag)
    smaller, restored = _in_range(x)
    grown = Extended(smaller("expm1"))
    # 1 - cos y, which would cancel for a small y.
    versine = (Extended(sine) * sine / (Extended(cosine) + 1)).where(cosine > 0.7, Extended(-cosine) + 1)
    imag = where(x < -0.5, x("exp") * sine, (grown * sine + sine).value)
    imag = where(y.equals(0), where(x < inf, y, nan), restored(imag))
    return Complex(restored((grown * cosine - versine).value), imag)


def _hyperbolic(z: Complex, of_cosine: str, of_sine: str) -> Complex:
    """f(x) cos y + i g(x) sin y, for the real functions named."""
    (x, y), (cosine, sine) = z, _cis(z.imag)
    smaller, restored = _in_range(abs(x))
    smaller = smaller.with_sign_of(x)
    has_no_angle = ~y("isfinite")
    real = restored(smaller(of_cosine) * cosine)
    imag = restored(smaller(of_sine) * sine)
    # A zero factor gives zero, even if the other is infinite or NaN.
    if of_sine == "sinh":
        imag = where(
            y.equals(0), where(x("signbit") & ~x("isnan"), -y, y), where(x.equals(0) & has_no_angle, 0, imag)
        )
    else:
        real, imag = where(x.equals(0) & has_no_angle, x, real), where(y.equals(0), y, imag)
    return Complex(where(x("isinf") & has_no_angle, inf, real), imag)


def sinh(z: Complex) -> Complex:
    return _hyperbolic(z, "sinh", "cosh")


def cosh(z: Complex) -> Complex:
    return _hyperbolic(z, "cosh", "sinh")


def cos(z: Complex) -> Complex:
    return cosh(Complex(-z.imag, z.real))


def tanh(z: Complex) -> Complex:
    """(a + ib) / (1 + iab), with a = tanh x and b = tan y."""
    x, y = z
    a, b = Extended(x("tanh")), Extended(y("tan"))
    flatness = (-(a * a) + 1).where(abs(x) < 1, x("sech_squared"))
    divisor = (a * b) * (a * b) + 1
    real, imag = (a * (b * b + 1) / divisor).value, (b * flatness / divisor).value
    imag = where(y.equals(0) | (x("isinf") & ~y("isfinite")), y.like(0).with_sign_of(y), imag)
    return Complex(where(x("isinf") | x.equals(0), a.rounded, real), imag)
