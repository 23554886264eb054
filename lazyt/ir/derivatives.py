"""The derivative rules that are too long for a line of the op table.

A rule takes the gradient `g` of the result, the result `y` and the operands, all as tensors, and gives
one operand's gradient before any broadcast is summed away. As it uses only our own operations, it
fuses, and can be differentiated in turn.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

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


def power_by_base(g: Any, y: Any, base: Any, exponent: Any) -> Any:
    # x**0 is flat even at 0, where the formula would be 0 * inf.
    return g * (exponent * base ** where((exponent == 0) & (base == 0), 1, exponent - 1))


def power_by_exponent(g: Any, y: Any, base: Any, exponent: Any) -> Any:
    return g * (y * where(base == 0, 1, base).log())


def over_squared_length(a: Any, b: Any) -> Any:
    length = a.hypot(b)
    return a / length / length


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


def product(g: Any, y: Any, x: Any, axes: tuple[int, ...]) -> Any:
    """The product of the other elements, with no division by zero."""
    is_zero = x == 0
    nonzero = where(is_zero, 1, x)
    other_zeros = is_zero.sum(axes, keepdims=True) - is_zero
    # A single other zero stays a factor, rather than a constant, for the second derivative's sake.
    that_zero = only(is_zero, x).sum(axes, keepdims=True) - only(is_zero, x)
    factor = where(other_zeros == 0, 1, only(other_zeros == 1, that_zero))
    return g * (nonzero.prod(axes, keepdims=True) / nonzero * factor)
