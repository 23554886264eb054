"""Shapes and byte strides, by NumPy's rules."""

import operator
from collections.abc import Iterable
from math import prod
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from lazyt.ir.node import Form

Shape: TypeAlias = tuple[int, ...]
Strides: TypeAlias = tuple[int, ...]
Order: TypeAlias = tuple[int, ...]  # axes, from the slowest in memory to the fastest

MAX_AXES = 64


def as_integers(value: Any) -> tuple[int, ...]:
    """An integer or a sequence of them, as a tuple of Python ints."""
    if isinstance(value, Iterable) and getattr(value, "ndim", None) != 0:
        return tuple(map(operator.index, value))
    return (operator.index(value),)


def check_shape(shape: Shape, itemsize: int) -> None:
    if min(shape, default=0) < 0:
        raise ValueError(f"negative dimensions are not allowed: {shape}")
    if len(shape) > MAX_AXES:
        raise ValueError(f"an array has at most {MAX_AXES} dimensions, not {len(shape)}")
    if prod(extent or 1 for extent in shape) * itemsize >= 1 << 63:
        raise ValueError(f"an array of shape {shape} is too big")


def broadcast(shapes: Iterable[Shape]) -> Shape | None:
    """The common shape, or None if there is none."""
    result: list[int] = []
    for shape in shapes:
        result[:0] = [1] * (len(shape) - len(result))
        for axis in range(-len(shape), 0):
            if result[axis] == 1:
                result[axis] = shape[axis]
            elif shape[axis] not in (1, result[axis]):
                return None
    return tuple(result)


def broadcast_strides(shape: Shape, strides: Strides, rank: int) -> Strides:
    """Strides over `rank` axes, zero wherever the array would be repeated."""
    own = (0 if extent == 1 else stride for extent, stride in zip(shape, strides, strict=True))
    return (*[0] * (rank - len(shape)), *own)


def c_order(rank: int) -> Order:
    return tuple(range(rank))


def dense_strides(shape: Shape, order: Order, itemsize: int) -> Strides:
    strides, step = [0] * len(shape), itemsize
    for axis in reversed(order):
        strides[axis] = step
        step *= shape[axis] or 1
    return tuple(strides)


def is_dense(shape: Shape, strides: Strides, order: Order, itemsize: int) -> bool:
    wanted = dense_strides(shape, order, itemsize)
    return 0 in shape or all(n == 1 or a == b for n, a, b in zip(shape, strides, wanted, strict=True))


def result_order(*forms: "Form") -> Order:
    """The layout of a ufunc's result, and the order in which a reduction visits its operand and mask.

    An axis goes inside another only if every operand that moves along both agrees.
    """
    rank = max((len(form.shape) for form in forms), default=0)
    operands = [broadcast_strides(form.shape, form.strides, rank) for form in forms]
    fastest_first: list[int] = []
    for axis in reversed(range(rank)):
        place = len(fastest_first)
        for rival in reversed(range(len(fastest_first))):
            other = fastest_first[rival]
            votes = [abs(s[axis]) < abs(s[other]) for s in operands if s[axis] and s[other]]
            if not all(votes):
                break
            if votes:
                place = rival
        fastest_first.insert(place, axis)
    return tuple(reversed(fastest_first))


def copy_order(shape: Shape, strides: Strides, itemsize: int, order: str = "K") -> Order:
    """The layout of `array.copy(order)`."""
    c = c_order(len(shape))
    if order not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A' or 'K', not {order!r}")
    if order == "C" or (order != "F" and is_dense(shape, strides, c, itemsize)):
        return c
    if order == "F" or is_dense(shape, strides, c[::-1], itemsize):
        return c[::-1]
    return c if order == "A" else memory_order(strides)


def memory_order(strides: Strides) -> Order:
    return tuple(sorted(range(len(strides)), key=lambda axis: -abs(strides[axis])))


def reshaped_strides(shape: Shape, strides: Strides, new_shape: Shape, itemsize: int) -> Strides | None:
    """Strides that show the same elements, in C order, as `new_shape`; None if that takes a copy."""
    if 0 in shape:
        return dense_strides(new_shape, c_order(len(new_shape)), itemsize)
    runs: list[list[int]] = []  # evenly spaced stretches, as [length, stride], fastest last
    for extent, stride in zip(shape, strides, strict=True):
        if extent == 1:
            continue
        if runs and runs[-1][1] == extent * stride:
            runs[-1] = [runs[-1][0] * extent, stride]
        else:
            runs.append([extent, stride])
    result, left, step = [], 1, itemsize
    for extent in reversed(new_shape):
        if left == 1 and runs:
            left, step = runs.pop()
        if left % extent:
            return None
        result.append(step)
        left, step = left // extent, step * extent
    return tuple(reversed(result))


def byte_range(shape: Shape, strides: Strides, itemsize: int) -> tuple[int, int]:
    """The first byte that an array touches and the one after its last, relative to its address."""
    if 0 in shape:
        return 0, 0
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    return sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0) + itemsize


def may_overlap_itself(shape: Shape, strides: Strides, itemsize: int) -> bool:
    covered = itemsize
    for stride, extent in sorted((abs(s), n) for n, s in zip(shape, strides, strict=True) if n > 1):
        if stride < covered:
            return True
        covered += stride * (extent - 1)
    return False
