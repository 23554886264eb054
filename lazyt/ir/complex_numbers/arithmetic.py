"""Complex arithmetic and order. Each formula rounds where NumPy's ufunc does, and so has its bits."""

from functools import cache
from math import inf, nan

import numpy as np

from lazyt.ir.complex_numbers.reals import Complex, Real, choose, fma, where
from lazyt.ir.numpy_version import RECIPROCAL_OF_0J_IS_INFINITE


@cache
def numpy_uses_fma() -> bool:
    """Its vector loops do, if the processor can. The real part here is what rounding a product would lose."""
    z = np.full(8, (1 + 2.0**-30) * (1 + 1j))
    return bool((z * z)[0].real)


@cache
def prod_uses_fma() -> bool:
    """On Windows it does, with each element as the first operand."""
    return bool(np.full(2, (1 + 2.0**-30) * (1 + 1j)).prod().real)


def _multiply_add(a: Real, b: Real, c: Real | float) -> Real:
    return fma(a, b, c) if numpy_uses_fma() else a * b + c


def multiply(a: Complex, b: Complex) -> Complex:
    return Complex(
        _multiply_add(a.real, b.real, -(a.imag * b.imag)), _multiply_add(a.real, b.imag, a.imag * b.real)
    )


def multiply_without_fma(a: Complex, b: Complex) -> Complex:
    """As inside NumPy's `power` and `prod`."""
    return Complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def _as_divisor(z: Complex) -> tuple[Real, Real, Real]:
    """Whether the real part is the larger, the smaller part over the larger, and |z|^2 over the larger."""
    is_flat = abs(z.real) >= abs(z.imag)
    larger, smaller = where(is_flat, z.real, z.imag), where(is_flat, z.imag, z.real)
    ratio = smaller / larger
    return is_flat, ratio, larger + smaller * ratio


def divide(a: Complex, b: Complex) -> Complex:
    is_flat, ratio, divisor = _as_divisor(b)
    real, imag = a.real * ratio, a.imag * ratio
    turned = choose(is_flat, Complex(a.real + imag, a.imag - real), Complex(real + a.imag, imag - a.real))
    scale = where(b.is_zero, inf, 1 / divisor)
    return choose(b.is_zero, a, turned).each(lambda part: part * scale)


def reciprocal(z: Complex) -> Complex:
    is_flat, ratio, divisor = _as_divisor(z)
    result = Complex(where(is_flat, 1, ratio) / divisor, -where(is_flat, ratio, 1) / divisor)
    return choose(z.is_zero, z.like(inf, nan), result) if RECIPROCAL_OF_0J_IS_INFINITE else result


def absolute(z: Complex) -> Real:
    x, y = z.each(abs)
    # A NaN on either side survives in one of the two.
    larger, smaller = where(y > x, y, x), where(y > x, x, y)
    ratio = where(larger.equals(0), smaller, smaller / larger)
    return where(z.has("isinf"), inf, _multiply_add(ratio, ratio, 1)("sqrt") * larger)


def sign(z: Complex) -> Complex:
    """Not NumPy's very bits, as it divides by the C library's `hypot`."""
    far = 2.0 ** (60 if z.real.is_single else 600)
    scale = where(z.exceeds(far), 1 / far, where(z.exceeds(1 / far), z.real.like(1), far))
    x, y = z.each(lambda part: part * scale)
    length = x("hypot", y)
    on_axis = z.each(lambda part: where(part("isinf"), part("sign"), 0))
    result = choose(z.has("isinf"), on_axis, Complex(x / length, y / length))
    return choose(x("isinf") & y("isinf"), z.like(nan, nan), choose(z.is_zero, z.like(0, 0), result))


def equal(a: Complex, b: Complex) -> Real:
    return a.real.equals(b.real) & a.imag.equals(b.imag)


def ordered(name: str, a: Complex, b: Complex) -> Real:
    """By the real parts, and then by the comparison `name` of the imaginary ones."""
    has_nan = a.imag("isnan") | b.imag("isnan")
    return ((a.real < b.real) & ~has_nan) | (a.real.equals(b.real) & a.imag(name, b.imag))


def extremum(a: Complex, b: Complex, *, largest: bool, keeps_nan: bool) -> Complex:
    wins = ordered("less_equal", b, a) if largest else ordered("less_equal", a, b)
    return choose(wins | (a if keeps_nan else b).has("isnan"), a, b)
