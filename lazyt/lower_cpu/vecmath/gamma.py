"""The logarithm of the gamma function.

From 3 on it is Stirling's formula. A smaller x moves to 2 + t, where a series holds, by the recurrence
gamma(x + 1) = x gamma(x). Either way takes one logarithm, and the zeros at 1 and 2 are those of t.
"""

import math

from lazyt.lower_cpu.builder import Value
from lazyt.lower_cpu.vecmath.arithmetic import (
    at_least,
    fma,
    format_of,
    is_single,
    libm,
    mul_add,
    narrow,
    patched,
    polynomial,
    select,
    trunc,
    two_product,
    two_sum,
    widen,
)
from lazyt.lower_cpu.vecmath.coefficients import (
    LOG_GAMMA,
    SHORT_LOG_GAMMA,
    SHORT_STIRLING,
    STIRLING,
    STIRLING_CONSTANT,
)
from lazyt.lower_cpu.vecmath.logarithm import log
from lazyt.lower_cpu.vecmath.power import half_logarithm

_STIRLING_FROM = 3.0


def _moved(x: Value) -> tuple[Value, Value]:
    """t, and the number whose logarithm is needed."""
    t = x - select(x < 0.5, 0.0, select(x < 1.5, 1.0, x.like(2.0)))
    return t, select(x < 0.5, fma(x, x, x), select((x < 1.5) | (x >= _STIRLING_FROM), x, 1.0))


def _stirling_rest(inverse: Value, coefficients: tuple[float, ...]) -> Value:
    series = polynomial(inverse * inverse, coefficients, leading=1)
    return mul_add(inverse, series, STIRLING_CONSTANT["double"][0])


def _of_positive_single(x: Value) -> Value:
    """In float64, which has bits to spare."""
    x = widen(x)
    t, factor = _moved(x)
    logarithm = log(factor)
    large = mul_add(x - 0.5, logarithm - 1.0, _stirling_rest(1.0 / x, SHORT_STIRLING["double"]))
    small = mul_add(t, polynomial(t, SHORT_LOG_GAMMA["double"], leading=0), -logarithm)
    return narrow(select(x < _STIRLING_FROM, small, large))


def _of_positive_double(x: Value) -> Value:
    t, factor = _moved(x)
    high, low = (part + part for part in half_logarithm(factor))
    inverse = 1.0 / at_least(factor, format_of(x).smallest_normal)
    large = fma(x - 0.5, high - 1.0, mul_add(x - 0.5, low, _stirling_rest(inverse, STIRLING["double"])))

    def with_small() -> list[Value]:
        first, *others = LOG_GAMMA["double"]
        rest, rest_error = two_product(t, polynomial(t, others))
        series, series_error = two_sum(rest, t.like(first))
        product, product_error = two_product(t, series)
        total, total_error = two_sum(product, -high)
        lost = select(x < 0.5, fma(x, x, x - factor) * inverse, 0.0)  # to the rounding of the factor
        error = mul_add(t, rest_error + series_error, product_error + total_error) - (low + lost)
        return [select(x < _STIRLING_FROM, total + error, large)]

    return x.builder.either(x.builder.any(x < _STIRLING_FROM), with_small, lambda: [large])[0]


def gammaln(x: Value) -> Value:
    """Negative lanes go to libm: they have zeros that no reflection in float64 resolves."""
    result = (_of_positive_single if is_single(x) else _of_positive_double)(x)
    is_extended = x.builder.target.has_long_double and not is_single(x)

    def otherwise() -> Value:
        is_between_poles = (x < 0.0) & trunc(x).ne(x)
        exact = libm("lgamma", is_between_poles, x, is_extended=is_extended)
        # SciPy keeps the sign of an infinity, as C does not.
        return select(is_between_poles | ~(abs(x) < math.inf), exact, math.inf)

    return patched(result, ~((x > 0.0) & (x < math.inf)), otherwise)
