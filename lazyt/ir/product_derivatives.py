"""The derivatives of `prod`: for each element, the product of the others.

Dividing the whole product by the element fuses, and is accurate once the exponents are set apart. But
the derivatives of that quotient cancel, or hide behind the cases for zeros. So the quotient goes through
the op `product_gradient`, whose own rules only multiply.
"""

from math import inf
from typing import Any

from lazyt.ir.derivatives import Derivative, only, where, zero

_MOST_FRACTIONS = 1800  # so many factors between 2**-0.5 and 2**0.5 stay well within the range of float64


def _scaled(x: Any, exponent: Any) -> Any:
    """`x * 2**exponent`, in two steps, as that power alone may be out of range."""
    exponent = exponent.clip(-2046, 2046)
    half = (exponent * 0.5).trunc()
    return x * half.exp2() * (exponent - half).exp2()


def _split(x: Any) -> tuple[Any, Any]:
    """Exactly, into a fraction near 1 or -1 and an exponent. Zeros, infinities and NaN stay as they are."""
    x = x._applied("stop_gradient").astype("float64", copy=False)
    exponent = abs(x).log2().rint()
    exponent = only(exponent.isfinite(), exponent)
    return _scaled(x, -exponent), exponent


def _split_product(fractions: Any, exponents: Any, axes: tuple[int, ...]) -> tuple[Any, Any]:
    exponent = exponents.sum(axes, keepdims=True)
    if fractions.size <= _MOST_FRACTIONS * exponent.size:
        return fractions.prod(axes, keepdims=True), exponent
    logarithm = abs(fractions).log2().sum(axes, keepdims=True)
    sign = 1 - 2 * ((fractions < 0).sum(axes, keepdims=True) & 1)
    return sign * logarithm.frac().exp2(), exponent + logarithm.trunc()


def product(g: Any, y: Any, x: Any, axes: tuple[int, ...]) -> Any:
    def if_any_other(is_special: Any, factor: float) -> Any:
        return where(is_special.sum(axes, keepdims=True) > is_special, factor, 1.0)

    fractions, exponents = _split(x)
    # A NaN counts as both, and their product is NaN again.
    is_zero, is_infinite = (x == 0) | x.isnan(), ~x.isfinite()
    fractions = where(is_zero | is_infinite, where(x.signbit(), -1.0, 1.0), fractions)
    fraction, exponent = _split_product(fractions, exponents, axes)
    others = fraction / fractions * if_any_other(is_zero, 0.0) * if_any_other(is_infinite, inf)
    g_fraction, g_exponent = _split(g)
    value = _scaled(g_fraction * others, g_exponent + exponent - exponents)
    return value.astype(x.dtype, copy=False)._applied("product_gradient", g, x)


def _others_and_slopes(x: Any, direction: Any) -> tuple[Any, Any]:
    """Along the first axis: the product of the others, and its slope as `x` moves in `direction`."""
    xp, length = x.__array_namespace__(), len(x)
    if length == 1:
        return xp.ones_like(x), xp.zeros_like(x)
    if length % 2:
        x, direction = xp.concat([x, xp.ones_like(x[:1])]), xp.concat([direction, xp.zeros_like(x[:1])])
    # Each element has a partner in the other half, and the pairs are the same problem at half the size.
    x, direction = (each.reshape(2, len(x) // 2, *x.shape[1:]) for each in (x, direction))
    others, slopes = _others_and_slopes(x[0] * x[1], x[0] * direction[1] + direction[0] * x[1])
    results = others * x[::-1], slopes * x[::-1] + others * direction[::-1]
    others, slopes = (each.reshape(-1, *x.shape[2:])[:length] for each in results)
    return others, slopes


def _reduced_axes(first: Any, x: Any) -> tuple[int, ...]:
    return tuple(axis for axis in range(x.ndim) if first.shape[axis] != x.shape[axis])


def _by_first(g: Any, y: Any, value: Any, first: Any, x: Any) -> Any:
    return g * product(x.__array_namespace__().ones_like(first), None, x, _reduced_axes(first, x))


def _by_elements(g: Any, y: Any, value: Any, first: Any, x: Any) -> Any:
    xp, axes = x.__array_namespace__(), _reduced_axes(first, x)
    front = tuple(range(len(axes)))
    x, g = (xp.moveaxis(each.astype("float64", copy=False), axes, front) for each in (x, g))
    _, slopes = _others_and_slopes(*(each.reshape(-1, *x.shape[len(axes) :]) for each in (x, g)))
    return first * xp.moveaxis(slopes.reshape(x.shape), front, axes)


# The operands are the gradient's value, and what that is a function of: the product's own gradient
# (`first`, with extent 1 along the reduced axes) and the elements.
PRODUCT_GRADIENT: tuple[Derivative, ...] = (zero, _by_first, _by_elements)
