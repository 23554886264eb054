"""Reductions across chunks: what each chunk contributes, and how two contributions combine."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from lazyt.interop.cluster.grids import Box
from lazyt.interop.cluster.task_format import Output, Recipe
from lazyt.ir import views
from lazyt.ir.dtypes import supported
from lazyt.ir.float16 import accumulated_in
from lazyt.ir.node import Node
from lazyt.ir.reduction_nodes import reduced
from lazyt.ir.reductions import REDUCTIONS, UFUNC_REDUCTIONS

PartialResult = tuple[np.ndarray, ...]


def nodes(output: Output, node: Node, axes: tuple[int, ...]) -> list[Node]:
    """What the kernel computes for one chunk."""
    if output.reduction == "count":
        return [views.copied(node)]
    reduction, dtype = REDUCTIONS[output.reduction], supported(output.operand_dtype)
    if reduction.finds_position:
        extreme = UFUNC_REDUCTIONS[reduction.ufunc]
        return [reduced(each.name, node, axes, True, dtype) for each in (extreme, reduction)]
    partial_dtype = accumulated_in(reduction.name, dtype)
    if partial_dtype is not dtype:
        node = views.copied(node, dtype)
    return [reduced(reduction.name, node, axes, True, partial_dtype)]


def state(recipe: Recipe, output: Output, block: Box, arrays: PartialResult) -> PartialResult:
    """From the values of `nodes`."""
    axes = recipe.axes
    if output.reduction == "count":
        return (_counts(arrays[0], axes, output.length),)
    if not REDUCTIONS[output.reduction].finds_position:
        return arrays
    best, position = arrays
    within = np.unravel_index(position.reshape(-1), [block[axis][1] - block[axis][0] for axis in axes])
    places = [place + block[axis][0] for place, axis in zip(within, axes, strict=True)]
    overall = np.ravel_multi_index(places, [recipe.shape[axis] for axis in axes])
    return best, np.reshape(overall, position.shape)


def _counts(numbers: np.ndarray, axes: tuple[int, ...], length: int) -> np.ndarray:
    lines = tuple(1 if axis in axes else extent for axis, extent in enumerate(numbers.shape))
    if prod(lines) > 1:
        numbers = numbers + length * np.arange(prod(lines)).reshape(lines)
    return np.bincount(numbers.ravel("K"), minlength=prod(lines) * length).reshape(*lines, length)


def combined(name: str, states: Sequence[PartialResult]) -> PartialResult:
    """By halves, so that a float sum stays pairwise."""
    if len(states) == 1:
        return states[0]
    half = len(states) // 2
    first, second = combined(name, states[:half]), combined(name, states[half:])
    reduction = REDUCTIONS["sum" if name == "count" else name]
    if reduction.finds_position:
        return _better(getattr(np, reduction.beats), first, second)
    return (reduction.ufunc(first[0], second[0]),)


def _better(beats: Any, first: PartialResult, second: PartialResult) -> PartialResult:
    """NaN beats all numbers, and of equals the earlier position wins."""
    (a, at_a), (b, at_b) = first, second
    a_is_nan, b_is_nan = a != a, b != b
    is_tie = (a == b) | (a_is_nan & b_is_nan)
    takes_second = np.where(is_tie, at_b < at_a, b_is_nan | beats(b, a))
    return np.where(takes_second, b, a), np.where(takes_second, at_b, at_a)
