"""The derivative rules that are too long for a line of the op table.

A rule takes the gradient `g` of the result, the result `y` and the operands, all as tensors, and gives
one operand's gradient before any broadcast is summed away. As it uses only our own operations, it
fuses, and can be differentiated in turn. So each branch of a `where` must be right on an interval, and
not just at a point. And `g` is multiplied in first, as it may make up for a slope that is out of range.
"""

from collections.abc import Callable
from math import factorial, pi
from typing import Any, TypeAlias

import numpy as np

Derivative: TypeAlias = Callable[..., Any]


def where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    return condition.__array_namespace__().where(condition, chosen, otherwise)


def only(condition: Any, value: Any) -> Any:
    """Zero elsewhere, even where `value` is infinite or NaN."""
    return where(condition, value, 0)


def same(g: Any, *rest: Any) -> Any:
    return g


def negated(g: Any, *rest: Any) -> Any:
    return -g


def zero(g: Any, *rest: Any) -> Any:
    return g.__array_namespace__().zeros_like(g)


def from_parts(real: Any, imag: Any) -> Any:
    """`real + 1j * imag`, but an infinite part does not spoil the other."""
    return real._with_imag(imag)


PRODUCT: tuple[Derivative, ...] = (lambda g, y, a, b: g * b, lambda g, y, a, b: g * a)


def _is_normal(x: Any) -> Any:
    return x.isfinite() & (abs(x) >= float(np.finfo(x.dtype).smallest_normal))


def times_ratio(g: Any, a: Any, b: Any) -> Any:
    """`g * a / b`. Two large factors, or two small ones, could leave the range before the division."""
    divides_first = (abs(g) > 1) == (abs(a) > 1)
    return where(divides_first, 1, g) * a / b * where(divides_first, g, 1)


def _power_by_base(g: Any, y: Any, base: Any, exponent: Any) -> Any:
    # x**0 is flat even at 0, where the formula would be 0 * inf.
    lower = base ** where((exponent == 0) & (base == 0), 0, exponent - 1)
    is_out_of_range = _is_normal(y) & ~_is_normal(lower)
    return where(is_out_of_range, g * exponent * y / base, g * lower * exponent)


def _power_by_exponent(g: Any, y: Any, base: Any, exponent: Any) -> Any:
    is_flat = (base == 0) | (base.isinf() & (y == 0))
    return g * y * where(is_flat, 1, base).log()


POWER: tuple[Derivative, ...] = (_power_by_base, _power_by_exponent)


def over_squared_length(g: Any, a: Any, b: Any) -> Any:
    length = a.hypot(b)
    return times_ratio(g, a / length, length)


def arctangent(g: Any, y: Any, x: Any) -> Any:
    length = x.hypot(1)  # as 1 + x * x overflows
    return g / length / length


def logaddexp(g: Any, y: Any, own: Any, other: Any) -> Any:
    """Equal infinities have no difference, and get half each as any tie does."""
    return g * where(own.isinf() & (own == other), 0, own - other).sigmoid()


# The slope of sin(x) / x is x times this polynomial in x * x, which has its highest power first.
_SINE_RATIO_SERIES = [(-1) ** n * 2 * n / factorial(2 * n + 1) for n in range(12, 0, -1)]
_SERIES_RADIUS = 1.5


def sine_ratio(g: Any, y: Any, value: Any, x: Any) -> Any:
    """Near 0 the quotient rule cancels, and more so at each order."""
    x = x.astype(np.promote_types(x.dtype, np.float32), copy=False)
    is_near = abs(x) < _SERIES_RADIUS
    square, series = x.square(), _SINE_RATIO_SERIES[0]
    for coefficient in _SINE_RATIO_SERIES[1:]:
        series = series * square + coefficient
    return g * where(is_near, x * series, (x.cos() - y) / x)


XLOGY: tuple[Derivative, ...] = (
    lambda g, result, x, y: g * y.log(),
    lambda g, result, x, y: times_ratio(g, x, where((x == 0) & (y == 0), 1, y)),
)

# The Bernoulli numbers B(2n) over 2n, from n = 7 down to 1: Stirling's series for the digamma function.
_DIGAMMA_SERIES = (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12)
_DIGAMMA_STEPS = 10


def log_gamma(g: Any, y: Any, x: Any) -> Any:
    """The digamma function: a negative x is reflected, and any x then moves up to where the series holds."""
    x = x.astype(np.float64, copy=False)
    is_negative = x < 0
    positive = where(is_negative, 1 - x, x)
    far = positive + _DIGAMMA_STEPS
    inverse = 1 / far
    square, series = inverse.square(), _DIGAMMA_SERIES[0]
    for coefficient in _DIGAMMA_SERIES[1:]:
        series = series * square + coefficient
    passed = 0.5 * inverse + series * square
    for step in reversed(range(_DIGAMMA_STEPS)):
        passed = passed + 1 / (positive + step)
    slope = far.log() - passed - only(is_negative, pi / (pi * (x - x.rint())).tan())
    return (g * slope).astype(g.dtype, copy=False)


def _is_chosen(y: Any, x: Any) -> Any:
    return (x == y) | (x.isnan() & y.isnan())


def _share(g: Any, y: Any, own: Any, other: Any) -> Any:
    """Equal operands get half each."""
    return only(_is_chosen(y, own), where(own == other, g * 0.5, g))


EXTREMUM: tuple[Derivative, ...] = (_share, lambda g, y, a, b: _share(g, y, b, a))


def extreme_element(g: Any, y: Any, x: Any, axes: tuple[int, ...]) -> Any:
    """Ties share equally."""
    chosen = _is_chosen(y, x)
    return only(chosen, (g / chosen.sum(axes, keepdims=True)).astype(g.dtype))


def summed_to(gradient: Any, shape: tuple[int, ...]) -> Any:
    """Undo a broadcast."""
    if gradient.shape == shape:
        return gradient
    extra = gradient.ndim - len(shape)
    axes = tuple(
        axis for axis, extent in enumerate(gradient.shape) if extent != (1, *shape)[max(0, axis - extra + 1)]
    )
    return (gradient.sum(axes, keepdims=True) if axes else gradient).reshape(shape)
