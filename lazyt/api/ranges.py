"""Evenly spaced values, as expressions over the index. Each rounding is where NumPy has it."""

import math
import operator
from typing import Any

import numpy as np

from lazyt.api.apply import apply, select
from lazyt.api.creation import empty
from lazyt.api.library import library_call
from lazyt.api.operands import chosen_device, host_array
from lazyt.api.tensor import Tensor, wrap
from lazyt.ir import dtypes, views
from lazyt.ir.dtypes import BOOL, FLOAT16, FLOAT32, INT64, DType
from lazyt.ir.node import Node, index_form, scalar
from lazyt.ir.ops import OPS


def _number(name: str, value: Any) -> Any:
    if type(value) in (int, float):
        return value
    array = host_array(value)
    if array.ndim:
        raise TypeError(f"{name}: expected a number, not an array of shape {array.shape}")
    return array[()]


def _node(value: np.generic) -> Node:
    return scalar(value.item(), dtypes.supported(value.dtype))


def _index(length: int, dtype: DType, device: Any) -> Node:
    return views.converted(
        Node(index_form((length,), (1,))), dtype, (length,), (0,), device=chosen_device(device)
    )


def _with_value_at(node: Node, position: int, value: np.generic) -> Node:
    return select(
        apply(OPS["equal"], _index(node.form.size, INT64, node.form.device), position), _node(value), node
    )


def arange(
    start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None, *, device: Any = None
) -> Tensor:
    """The values from `start`, or 0, up to but not including `stop`, `step` apart."""
    if stop is None:
        start, stop = None, start
    if stop is None:
        raise TypeError("arange: stop must be given")
    given = (0 if start is None else start, stop, 1 if step is None else step)
    start, stop, step = (_number("arange", value) for value in given)
    natural = np.result_type(INT64, *(np.asarray(value).dtype for value in (start, stop, step)))
    dtype = dtypes.supported(natural if dtype is None else dtype)
    if step == 0:
        raise ZeroDivisionError("arange: step must not be zero")
    with np.errstate(all="ignore"):
        steps = float((stop - start) / step)
        if not math.isfinite(steps):
            raise ValueError(f"arange({start}, {stop}, {step}): cannot compute the length")
        # A quotient that underflows still means one element.
        length = max(math.ceil(steps), int(steps == 0 and stop != start and math.copysign(1, steps) > 0))
        if dtype is BOOL and length > 2:
            raise TypeError("arange: a range of bools has at most two elements")
        if not length:
            return empty(0, dtype, device=device)
        # NumPy converts the first two values, and continues by their difference.
        ends = np.empty(2, dtype)
        ends[0], ends[1] = start, start + step if length > 1 else start
        work = {FLOAT16: FLOAT32, BOOL: INT64}.get(dtype, dtype)
        first, second = ends.astype(work)
        spacing = second - first
    node = apply(
        OPS["add"], _node(first), apply(OPS["multiply"], _index(length, work, device), _node(spacing))
    )
    if dtype.kind == "f":
        node = _with_value_at(_with_value_at(node, 0, first), 1, second)
    return wrap(node if work is dtype else views.copied(node, dtype))


def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, *, dtype: Any = None, device: Any = None
) -> Tensor:
    """`num` values from `start` to `stop`, which is included unless `endpoint` is false."""
    num = operator.index(num)
    if num < 0:
        raise ValueError(f"linspace: the number of samples, {num}, must not be negative")
    if np.ndim(start) or np.ndim(stop):
        return library_call("linspace", start, stop, num, endpoint, dtype=dtype, device=device)
    start, stop = _number("linspace", start), _number("linspace", stop)
    work = dtypes.supported(np.result_type(start, stop, 1.0))
    dtype = work if dtype is None else dtypes.supported(dtype)
    node, intervals = _index(num, work, device), num - 1 if endpoint else num
    with np.errstate(all="ignore"):
        first, last = work.type(start), work.type(stop)
        factor = last - first
        if intervals > 0 and factor / intervals == 0:  # the step is too small for the dtype
            node = apply(OPS["divide"], node, intervals)
        elif intervals > 0:
            factor /= intervals
    node = apply(OPS["add"], apply(OPS["multiply"], node, _node(factor)), _node(first))
    if endpoint and num > 1:
        node = _with_value_at(node, num - 1, last)
    if dtype.kind in "iu":
        node = apply(OPS["floor"], node)
    return wrap(node if work is dtype else views.copied(node, dtype))
