"""The sets of workloads: making their inputs, running them in a namespace, and judging their results."""

from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import NamedTuple

import numpy as np

from benchmarks.workloads import standard, trades

# Of the largest magnitude in a result, by the width in bytes of NumPy's float.
TOLERANCE = {2: 4e-3, 4: 2e-5, 8: 1e-11}
_PIECE = 1 << 15  # elements handled at once, so that temporaries stay in the cache


class Workload(NamedTuple):
    name: str
    set: str
    function: Callable
    recipe: Callable

    def inputs(self, elements):
        generator = np.random.Generator(np.random.SFC64(0))
        return [_uniform(generator, *entry) for entry in self.recipe(elements)]


SETS = {"standard": standard, "trades": trades}
WORKLOADS = {
    name: Workload(name, set_name, *entry)
    for set_name, module in SETS.items()
    for name, entry in module.WORKLOADS.items()
}


def _uniform(generator, shape, dtype, low, high):
    array = np.empty(shape, dtype)
    for start in range(0, array.size, _PIECE):
        piece = array.reshape(-1)[start : start + _PIECE]
        piece[:] = generator.uniform(low, high, piece.size)
    return array


def extended(module, **names):
    """A copy of `module` with more names, or other meanings for some."""
    copy = ModuleType(module.__name__)
    vars(copy).update({name: value for name, value in vars(module).items() if not name.startswith("_")})
    vars(copy).update(names)
    return copy


def in_namespace(function, namespace):
    """`function`, with its global `xp` standing for `namespace`."""
    return FunctionType(function.__code__, function.__globals__ | {"xp": namespace})


def several(results):
    return results if isinstance(results, tuple) else (results,)


def agree(results, expected, same_dtypes):
    """Whether arrays are NumPy's: integers exactly, and floats within the tolerance."""
    return len(results) == len(expected) and all(
        got.shape == want.shape and (got.dtype == want.dtype or not same_dtypes) and _close(got, want)
        for got, want in zip(results, expected, strict=True)
    )


def _close(got, want):
    if want.dtype.kind != "f":
        return np.array_equal(got, want)
    wide = np.result_type(got, want, np.float32)
    errors, sizes = [], []
    for ours, theirs in np.nditer(
        [got, want], ["external_loop", "buffered"], op_dtypes=[wide, wide], buffersize=_PIECE
    ):
        errors.append(np.abs(ours - theirs).max())
        sizes.append(np.abs(theirs).max())
    return bool(np.max(errors) <= TOLERANCE[want.itemsize] * np.max(sizes))  # false if any is NaN
