"""Estimates for the functions that NumPy computes in one loop, and not in the passes of our graph."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from lazyt.ir.node import GATHER, Node


class Estimate(NamedTuple):
    """In nanoseconds for each element of the step's largest array."""

    numpy: float
    ours: float
    is_exact: bool


@cache
def _interpolates_as_we_do() -> bool:
    """On some processors NumPy's compiler fuses the multiplication into the addition."""
    x = np.arange(64) / 64.3
    return bool((np.interp(x, [0, 1], [0.3, 1.9]) == (1.9 - 0.3) * x + 0.3).all())


def _look_up(nodes: list[Node], is_exact: bool) -> Estimate:
    """NumPy takes a third of this on sorted keys, and twice as much on random ones."""
    steps = 3 + sum(node.form.kind is GATHER for node in nodes)
    return Estimate(3 * steps, 0.6 * steps, is_exact)


def _sliding_product(nodes: list[Node]) -> Estimate:
    taps, is_float = sum(node.form.op == "multiply" for node in nodes), nodes[0].form.dtype.kind == "f"
    has_own_loop = is_float and taps < 12  # or else it makes a call for each element
    return Estimate(1 + 0.25 * taps + (0 if has_own_loop else 8), 0.07 * taps, not is_float)


ESTIMATES: dict[str, Callable[[list[Node]], Estimate]] = {
    "convolve": _sliding_product,
    "correlate": _sliding_product,
    "interp": lambda nodes: _look_up(nodes, _interpolates_as_we_do()),
    "logsumexp": lambda nodes: Estimate(15, 1, False),
    "searchsorted": lambda nodes: _look_up(nodes, True),
    **dict.fromkeys(
        ("random_doubles", "random_singles", "uniform_doubles"), lambda nodes: Estimate(3, 0.7, True)
    ),
}
