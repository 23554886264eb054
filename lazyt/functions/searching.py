"""Looking values up in a sorted table. In a small table that is a bisection without branches, and fuses."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.functions.creation import zeros_like
from lazyt.functions.pointwise import where
from lazyt.ir import layout
from lazyt.ir.dtypes import FLOAT64, INT64
from lazyt.ir.node import DATA
from lazyt.runtime.context import active, open_traces
from lazyt.tensor.checks import decided
from lazyt.tensor.index_maps import gather
from lazyt.tensor.library import call, tensors
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor, method, wrap

SMALL_TABLE = 1 << 12  # in a longer one, NumPy gains more by starting from the previous answer
_SHORT_TABLE = 1 << 7  # up to here, our threads make up for that
_PAIRS = 32
_PIVOTS = 8  # comparing with so many entries costs less than gathering the few that a bisection would


def is_sorted(table: np.ndarray) -> bool:
    """And free of NaN."""
    return bool((table[:-1] <= table[1:]).all() if table.size > 1 else (table == table).all())


def numpy_is_quicker(table: np.ndarray, keys: np.ndarray) -> bool:
    """For `interp`, which starts from its previous answer. Samples show if keys are that near each other."""
    if table.ndim != 1 or table.size <= _SHORT_TABLE or keys.size < _PAIRS**2 or keys.dtype.kind not in "fiu":
        return False
    starts = np.arange(_PAIRS) * (keys.size // _PAIRS)
    first, second = (np.searchsorted(table, keys.flat[starts + each]) for each in (0, 1))
    return bool(np.count_nonzero(abs(first - second) > 1) <= _PAIRS // 8)


def _are_in_order(table: Tensor, keys: Tensor) -> bool:
    """A trace must not depend on that."""
    forms = table._node.form, keys._node.form
    is_known = all(each.kind is DATA and each.device is cpu for each in forms) and not open_traces
    return is_known and numpy_is_quicker(cpu.to_host(table._node), cpu.to_host(keys._node))


def _can_bisect(table: Tensor, keys: Tensor, may_be_long: bool = False) -> bool:
    device = table._node.form.device
    if table.ndim != 1 or not table.size or device.is_remote or "c" in (table.dtype.kind, keys.dtype.kind):
        return False
    if not may_be_long and (table.size > SMALL_TABLE or keys.size < 2):
        return False
    # What NumPy finds in a table that is not sorted depends on the keys before, so it must look itself.
    if not device.can_evaluate:  # whoever traces with stand-ins checks the real table
        return True
    return bool(decided(lambda array: int(is_sorted(array)), [table.eval()._node]))


def _at(table: Tensor, places: Tensor) -> Tensor:
    """The places are known to be in range."""
    return wrap(gather(table._node, [None], [places._node], places.shape, layout.c_order(places.ndim)))


def _last_passed(table: Tensor, keys: Tensor, is_passed: Callable[[Tensor], Tensor]) -> Tensor:
    """The place of the last entry that each key has passed, or 0 if there is none."""
    # The first step narrows the search to a power of two of entries, so one kernel serves many lengths.
    width = 1 << ((table.size - 1) // _PIVOTS).bit_length()
    place = zeros_like(keys, INT64)
    for start in range(width, table.size, width):
        start = min(start, table.size - width)
        place = where(is_passed(table[start, ...]), start, place)
    while width := width // 2:
        place = where(is_passed(_at(table[width:], place)), place + width, place)
    return place


def _in_c_order(x: Tensor) -> Tensor:
    return x.copy("C") if x.ndim else x[()]


def _searchsorted_on_gpu(xp: Any, x: Any, v: Any, side: str, sorter: Any) -> Any:
    """CuPy would take any other side for "left", and wrap the indices in `sorter`."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    if sorter is not None and xp.any(xp.logical_or(xp.less(sorter, 0), xp.greater_equal(sorter, x.size))):
        raise ValueError("sorter index out of range")
    return xp.searchsorted(x, v, side, sorter)


@fuses
@method()
def searchsorted(x: Any, v: Any, /, side: str = "left", sorter: Any = None) -> Tensor:
    """Where each of `v` would go in the sorted vector `x`: to the "left" of its equals, or the "right"."""
    table, keys = tensors(x, v, borrow=True)
    is_plain = sorter is None and side in ("left", "right") and table.ndim == 1
    if is_plain and keys.size != 1 and not (table.size and keys.size):
        return _in_c_order(zeros_like(keys, INT64))
    if not (is_plain and _can_bisect(table, keys)):
        return call("searchsorted", x, v, on_gpu=_searchsorted_on_gpu, side=side, sorter=sorter)
    table, keys = tensors(x, v)
    dtype = np.promote_types(table.dtype, keys.dtype)
    table, keys = table.astype(dtype, copy=False), keys.astype(dtype, copy=False)

    def is_passed(entry: Tensor) -> Tensor:
        """NaN counts as the largest value."""
        return (entry <= keys) | keys.isnan() if side == "right" else ~((keys <= entry) | entry.isnan())

    return _in_c_order(_last_passed(table, keys, is_passed) + is_passed(table[0, ...]))


def _number_or(given: Any, default: Tensor) -> Any:
    return default if given is None else given


@fuses
def interp(x: Any, xp: Any, fp: Any, /, left: Any = None, right: Any = None, period: Any = None) -> Tensor:
    """At each of `x`, the line through the points `(xp, fp)`, or `left` or `right` beyond the rising `xp`."""
    keys, knots, values = tensors(x, xp, fp, borrow=True)
    ends = tensors(keys, *(each for each in (left, right) if each is not None))[1:]
    is_plain = period is None and values.shape == knots.shape and knots.size > 1 and values.dtype.kind != "c"
    if not (
        is_plain
        and all(not each.ndim and each.dtype.kind in "biuf" for each in ends)
        and _can_bisect(knots, keys, may_be_long=bool(active.get().tapes))
        and not _are_in_order(knots, keys)
    ):
        return call("interp", x, xp, fp, left=left, right=right, period=period)
    keys, knots, values = (each.astype(FLOAT64, copy=False) for each in tensors(x, xp, fp))
    place = _last_passed(knots[:-1], keys, lambda knot: knot <= keys)
    start, stop, first, last = (
        _at(part, place) for table in (knots, values) for part in (table[:-1], table[1:])
    )

    def limited(inside: Tensor) -> Tensor:
        inside = where(keys > knots[-1, ...], _number_or(right, values[-1, ...]), inside)
        return where(keys < knots[0, ...], _number_or(left, values[0, ...]), inside)

    slope = (last - first) / (stop - start)
    line = slope * (keys - start) + first
    # NumPy's steps for infinite values, and for keys that are knots. The gradient is the line's.
    backwards = slope * (keys - stop) + last
    exact = where(line.isnan(), where(backwards.isnan() & (first == last), first, backwards), line)
    exact = where(keys == stop, last, where(keys == start, first, exact))
    exact = where(keys.isnan(), keys, exact)._applied("stop_gradient")
    return _in_c_order(limited(exact._applied("changing_as", where(stop == start, last, line))))
