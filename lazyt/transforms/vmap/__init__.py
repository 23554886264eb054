"""`lt.vmap`, with JAX's conventions for axes and nested containers."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lazyt.tensor.containers import leaves
from lazyt.tensor.registry import fuses
from lazyt.transforms.calling import as_given, check_callable, users


@fuses
def vmap(
    function: Callable[..., Any], /, in_axes: Any = 0, out_axes: Any = 0, *, axis_size: int | None = None
) -> Callable[..., Any]:
    """A function that applies `function` to each slice of its arguments, and stacks the results.

    `in_axes` has an axis, or None, for all the positional arguments or for each. Keywords are mapped over
    their first axis. The function runs once, so it cannot branch on a mapped value.
    """
    check_callable("vmap", function)
    for axis in leaves((in_axes, out_axes)):
        if axis is not None and not isinstance(axis, int | np.integer):
            raise TypeError(f"vmap: an axis must be an integer or None, not {type(axis).__name__}")
    if axis_size is not None and operator.index(axis_size) < 0:
        raise ValueError(f"vmap: axis_size must not be negative, and is {axis_size}")

    @functools.wraps(function)
    def vmapped(*args: Any, **keywords: Any) -> Any:
        from lazyt.transforms.vmap.mapping import mapped_call

        result = mapped_call(users(function), (args, keywords), in_axes, out_axes, axis_size)
        return as_given((args, keywords), result)

    return vmapped
