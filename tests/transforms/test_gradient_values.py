"""Derivatives at the values where a short cut, a singularity or the range of floats could spoil them."""

import itertools
from fractions import Fraction
from math import inf, log, nan, pi, prod

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lazyt as lt
from tests.support import assert_same, counted

SHORT_CUTS = [2.0, 0.5, -1.0, 0.0, 1.0, 3.0, 4.0]


def derivative(function, order=1):
    """Of a pointwise function, at each element."""
    return derivative(lt.grad(lambda x: function(x).sum()), order - 1) if order else function


def exactly(function, x, order):
    with mpmath.workdps(1000):
        return float(mpmath.diff(function, mpmath.mpf(float(x)), order, h=mpmath.mpf(10) ** -400))


POWERS_OF_THREE = {
    "operator": lambda p: 3.0**p,
    "array base": lambda p: (lt.full(4, 3.0) ** p).mean(),
    "one-element exponent": lambda p: (lt.full(4, 3.0) ** p[None]).mean(),
    "in place": lambda p: lt.full(4, 3.0).pow_(p).mean(),
    "numpy": lambda p: np.power(np.full(4, 3.0), p).mean(),
    "float_power": lambda p: np.float_power(3.0, p),
    "vectorize": lambda p: lt.vectorize(lambda b, e: b**e)(lt.full(4, 3.0), p).mean(),
    "vectorize, with a number": lambda p: lt.vectorize(lambda e: 3.0**e)(p * lt.ones(4)).mean(),
    "logspace": lambda p: lt.logspace(p, 7, 1, base=3.0)[0],
    "jit inside": lt.jit(lambda p: 3.0**p),
}


@pytest.mark.parametrize("name", POWERS_OF_THREE)
def test_by_an_exponent_that_has_a_short_cut(name):
    function = POWERS_OF_THREE[name]
    for order in (1, 2):
        function = lt.grad(function)
        for way, p in itertools.product((function, lt.jit(function)), SHORT_CUTS):
            assert float(way(p)) == pytest.approx(3**p * log(3) ** order, rel=1e-14)


@pytest.mark.parametrize("p", SHORT_CUTS)
def test_by_the_base_and_then_the_exponent(p):
    def power(b, e):
        return (b[None] ** e).sum()

    for first, second in ((0, 1), (1, 0)):
        mixed = lt.grad(lt.grad(power, first), second)(3.0, p)
        assert float(mixed) == pytest.approx(3 ** (p - 1) * (1 + p * log(3)), rel=1e-14)


def test_powers_of_zero_and_infinity():
    exponents = lt.asarray([0.0, 1, 2, 3])
    for order, wanted in enumerate(([0, 1, 0, 0], [0, 0, 2, 0], [0, 0, 0, 6]), 1):
        assert derivative(lambda x: x**exponents, order)(np.zeros(4)).tolist() == wanted
    assert derivative(lambda p: np.array([0, inf]) ** p)(np.array([2.0, -2])).tolist() == [0, 0]


@pytest.mark.parametrize("order", [1, 2, 3])
def test_sinc_at_and_near_zero(order):
    x = np.array([0, 1e-100, -1e-9, 1e-4, 0.1, 0.47, -0.48, 1.25, 30.3])
    with mpmath.workdps(200):
        wanted = [float(mpmath.diff(mpmath.sincpi, mpmath.mpf(each), order)) for each in x]
    assert_allclose(derivative(np.sinc, order)(x), wanted, rtol=1e-12, atol=1e-150)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_sinc_in_every_dtype(dtype):
    x = np.linspace(-4, 4, 801).astype(dtype)
    angle = pi * lt.asarray(x)
    angle = lt.where(angle, angle, np.finfo(dtype).eps)
    assert_same(np.sinc(lt.asarray(x)), (angle.sin() / angle).numpy())
    curvature = derivative(np.sinc, 2)(np.zeros(1, dtype))
    assert_allclose(curvature, -(pi**2) / 3, rtol=4 * np.finfo(dtype).eps)


RANGES = {
    "tanh": (lt.tanh, mpmath.tanh, [1e-20, 5, 20, -300, 1000]),
    "sigmoid": (lt.sigmoid, mpmath.sigmoid, [1e-20, 40, -700, 2000]),
    "asin": (lt.asin, mpmath.asin, [1e-20, 1 - 1e-12]),
    "acos": (lt.acos, mpmath.acos, [1e-20, 1e-12 - 1]),
    "atanh": (lt.atanh, mpmath.atanh, [1e-20, 1 - 1e-12]),
}


@pytest.mark.parametrize("name", RANGES)
def test_no_cancellation_near_zero_or_in_a_tail(name):
    ours, theirs, points = RANGES[name]
    for order in (1, 2):
        wanted = [exactly(theirs, x, order) for x in points]
        assert_allclose(derivative(ours, order)(np.array(points)), wanted, rtol=1e-13)


@pytest.mark.parametrize(
    ("function", "x", "wanted"),
    [
        (lambda x: 1e200 * x.atan(), 1e200, 1e-200),
        (lambda x: 1e200 * lt.atan2(x, 1), 1e200, 1e-200),
        (lambda x: 1e10 * x.log10(), 1e308, 1e-298 / log(10)),
        (lambda x: x.rsqrt().log(), 1e-300, -0.5e300),
        (lambda x: x.rsqrt().log(), 1e300, -0.5e-300),
        (lambda x: (x**-2.0).log(), 1e150, -2e-150),
        (lambda x: (x**-1.5).log(), 1e-200, -1.5e200),
        (lambda x: x**0.0, 5e-324, 0),
        (lambda x: 1e-300 * x**3, 1e200, 3e100),
        (lambda x: 1e300 * x**4, 1e-150, 4e-150),
        (lambda x: 1e-200 * (1e-300 / x), 1e-100, -1e-300),
        (lambda x: 1e200 * (1e300 / x), 1e100, -1e300),
        (lambda x: lt.logaddexp(x, -inf), -inf, 0.5),
    ],
)
def test_a_derivative_in_range_whose_factors_are_not(function, x, wanted):
    assert_allclose(lt.grad(function)(x), wanted, rtol=1e-13)


def others(values):
    """In exact arithmetic, with IEEE's rules for what is not finite."""

    def product(factors):
        if special := [each for each in factors if not (each and np.isfinite(each))]:
            return prod(special) * prod(np.sign(each) for each in factors if each and np.isfinite(each))
        exact = prod(map(Fraction, factors))
        return float(exact) if abs(exact) < 2**1024 else inf if exact > 0 else -inf

    return [product(values[:n] + values[n + 1 :]) for n in range(len(values))]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("ones", [0, 20, 2000])
def test_products_out_of_range(dtype, ones):
    limits = np.finfo(dtype)
    small, large = float(limits.smallest_normal) ** 0.6, float(limits.max) ** 0.6
    values = [0, -3, small, -large, limits.max, limits.smallest_subnormal, inf, nan]
    rows = np.array(list(itertools.combinations_with_replacement(values, 4)), dtype)
    found = lt.grad(lambda x: x.prod(axis=1).sum())(np.pad(rows, ((0, 0), (0, ones)), constant_values=1))
    with np.errstate(all="ignore"):
        wanted = np.array([others(row) for row in rows.tolist()]).astype(dtype)
    assert_allclose(found[:, :4], wanted, rtol=4 * limits.eps, atol=limits.smallest_subnormal)


def test_a_long_product_whose_fractions_would_overflow():
    x = np.tile([1.4, -1.4, 1 / 1.96], 3001)
    assert_allclose(lt.grad(lt.prod)(x), x.prod() / x, rtol=1e-11)


def test_the_logarithm_of_a_product():
    x = np.array([1e-200, 1e200, 1e200])
    assert_allclose(lt.grad(lambda x: x.prod().log())(x), 1 / x, rtol=1e-14)


@pytest.mark.parametrize("values", [[1e-20, 2, 3, 5, 7], [0, 0, 0, 2, 3], [1e-100, 1e-100, 0, 1e50, 2]])
def test_higher_derivatives_of_a_product(values):
    x = np.array(values, float)
    for chosen in ([0], [1], [0, 1], [0, 0], [2, 0, 1]):
        function = lt.prod
        for number in chosen:
            function = lambda x, inner=function, number=number: lt.grad(inner)(x)[number]  # noqa: E731
        wanted = [
            np.delete(x, [*chosen, n]).prod() * (len({*chosen, n}) > len(chosen)) for n in range(len(x))
        ]
        assert_allclose(lt.grad(function)(x), wanted, rtol=1e-14)


def test_the_gradient_of_a_product_fuses():
    x = lt.asarray(np.linspace(0.5, 1.5, 50_000).reshape(500, 100))
    with counted() as work:
        lt.grad(lambda x: x.prod(axis=1).sum())(x).eval()
    assert work.launches == 1


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lt.norm, 1 / 5),
        (np.linalg.norm, 1 / 5),
        (lambda x: np.linalg.norm(x[None]), 1 / 5),
        (lambda x: lt.nanvar(x + np.array([0, 0, 1])), 4 / 9),
    ],
)
def test_the_curvature_of_a_sum_of_squares_where_one_is_zero(function, wanted):
    curvature = lt.grad(lambda x: lt.grad(function)(x)[0])(np.array([0.0, 3, -4]))
    assert curvature[0] == pytest.approx(wanted)


ROOTS_OF_POWERS = {
    **{f"norm {p}": lambda x, p=p: lt.norm(x, p, -1) for p in (2, 3, 4, -2, -1, 1.5, -0.5)},
    "std": lambda x: x.std(-1),
    "std, masked": lambda x: x.std(-1, ddof=1, keepdims=True, where=np.arange(4) != 1),
    "nanstd": lambda x: np.nanstd(lt.where(np.arange(4) != 1, x, nan), -1, ddof=1),
}


@pytest.mark.parametrize("name", ROOTS_OF_POWERS)
@pytest.mark.parametrize(("dtype", "power"), [("float64", 900), ("float32", 100)])
def test_the_derivatives_of_a_norm_follow_its_scale(name, dtype, power):
    function, row = ROOTS_OF_POWERS[name], np.array([0.5, -1.25, 2.0, 0.75])
    steps = 1e-4 * np.eye(4)

    def differences(x):
        return np.ravel(function(lt.asarray(x + steps)) - function(lt.asarray(x - steps))) / 2e-4

    scales = 2.0 ** np.array([[-power], [-power // 2], [0], [power // 2], [power]])
    x, gradient = (row * scales).astype(dtype), derivative(function)
    assert_allclose(gradient(x), np.tile(differences(row), (5, 1)), rtol=1e-5, atol=1e-6)
    curvature = (differences(row + steps[0]) - differences(row - steps[0])) / 2e-4
    found = derivative(lambda x: gradient(x)[:, 0])(x)
    assert_allclose(found * scales, np.tile(curvature, (5, 1)), rtol=1e-4, atol=1e-5)


def test_a_negative_norm_follows_its_tiny_element():
    value, gradient = lt.value_and_grad(lambda x: lt.norm(x, -2))(np.array([-1e-110, 1e-10, 1.0]))
    assert_allclose([value, *gradient], [1e-110, -1, 1e-300, 0], rtol=1e-14)
