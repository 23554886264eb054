"""Evenly spaced values, grids and diagonals, as expressions over the index, rounded as NumPy does."""

import math
import operator
from typing import Any

import numpy as np

from lazyt.functions.creation import array, asarray, empty, full, zeros
from lazyt.functions.joining import concat
from lazyt.functions.pointwise import where
from lazyt.functions.reductions import checked_axis
from lazyt.functions.views import broadcast_arrays, diagonal, expand_dims, reshape
from lazyt.ir import dtypes, layout, views
from lazyt.ir.dtypes import BOOL, FLOAT16, FLOAT32, INT64, DType
from lazyt.ir.node import Node, index_form, scalar
from lazyt.ir.ops import OPS
from lazyt.runtime.device import Device
from lazyt.tensor.library import described, tensor, tensors
from lazyt.tensor.operands import chosen_device, device_among, host_array, operands
from lazyt.tensor.pointwise import apply, common_dtype, select
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor, wrap


def _number(name: str, value: Any) -> Any:
    if type(value) in (int, float, complex):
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


def _place(device: Any, *values: Any) -> Device:
    return device_among(values) if device is None else chosen_device(device)


def _inclusive_length(start: Any, stop: Any, step: Any) -> tuple[int, bool]:
    """Also tells whether the last value is `stop`, but for the rounding of the three numbers."""
    from fractions import Fraction  # slow to import

    given = (start, stop, step)
    first, last, gap = (Fraction(n.item() if isinstance(n, np.generic) else n) for n in given)
    errors = (float(np.finfo(type(n)).eps) if isinstance(n, float | np.floating) else 0 for n in given)
    slack = sum(error * abs(n) for error, n in zip(errors, (first, last, last - first), strict=True))
    steps = (last - first) / gap
    reaches_stop = abs((round(steps) - steps) * gap) <= slack
    return max((round(steps) if reaches_stop else math.floor(steps)) + 1, 0), reaches_stop


@fuses
def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = None,
    dtype: Any = None,
    *,
    endpoint: bool = False,
    device: Any = None,
) -> Tensor:
    """The values from `start`, or 0, to `stop`, `step` apart. Only with `endpoint` may `stop` be one."""
    device = _place(device, start, stop, step)
    if stop is None:
        start, stop = None, start
    if stop is None:
        raise TypeError("arange: stop must be given")
    given = (0 if start is None else start, stop, 1 if step is None else step)
    start, stop, step = (_number("arange", value) for value in given)
    natural = np.result_type(INT64, *(np.asarray(value).dtype for value in (start, stop, step)))
    if natural.kind == "c":
        raise TypeError("arange: start, stop and step must be real; use linspace for complex ends")
    dtype = dtypes.supported(natural if dtype is None else dtype)
    if step == 0:
        raise ZeroDivisionError("arange: step must not be zero")
    with np.errstate(all="ignore"):
        steps = float((stop - start) / step)
        if not math.isfinite(steps):
            raise ValueError(f"arange({start}, {stop}, {step}): cannot compute the length")
        # A quotient that underflows still means one element.
        length = max(math.ceil(steps), int(steps == 0 and stop != start and math.copysign(1, steps) > 0))
        reaches_stop = False
        if endpoint and math.isfinite(step):
            length, reaches_stop = _inclusive_length(start, stop, step)
        elif endpoint:
            length += start == stop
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
        last = dtype.type(stop) if dtype.kind in "fc" else second
    node = apply(
        OPS["add"], _node(first), apply(OPS["multiply"], _index(length, work, device), _node(spacing))
    )
    if dtype.kind in "fc":
        node = _with_value_at(_with_value_at(node, 0, first), 1, second)
        if reaches_stop and length > 1:
            node = _with_value_at(node, length - 1, last)
    return wrap(node if work is dtype else views.copied(node, dtype))


def _between_numbers(
    start: Any, stop: Any, num: int, intervals: int, device: Device
) -> tuple[Tensor, Tensor]:
    """The values and their step. The ends are known, so this makes fewer nodes than `_between_arrays`."""
    start, stop = _number("linspace", start), _number("linspace", stop)
    work = dtypes.supported(np.result_type(start, stop, 1.0))
    node = _index(num, work, device)
    with np.errstate(all="ignore"):
        first, last = work.type(start), work.type(stop)
        span = last - first
        step = span / intervals if intervals > 0 else span
    if intervals > 0 and step == 0:  # too small for the dtype
        node = apply(OPS["multiply"], apply(OPS["divide"], node, intervals), _node(span))
    else:
        node = apply(OPS["multiply"], node, _node(step))
    node = apply(OPS["add"], node, _node(first))
    if 0 < intervals < num:
        node = _with_value_at(node, intervals, last)
    return wrap(node), wrap(views.converted(_node(step), work, (), (), True, device))


def _placed(device: Any, *values: Any) -> list[Any]:
    """Tensors move only to a `device` that is given. Python's numbers stay, to take the arrays' dtype."""
    place = _place(device, *values)

    def placed(value: Any) -> Any:
        if isinstance(value, Tensor):
            return value if device is None else asarray(value, device=place)
        return value if type(value) in (int, float, complex) else array(value, device=place)

    return [placed(value) for value in values]


def _between_arrays(start: Any, stop: Any, num: int, intervals: int, device: Device) -> tuple[Tensor, Tensor]:
    """The values along a new first axis, and their steps."""
    first, last = operands((start, stop))
    work = common_dtype([first, last, 1.0])
    span = wrap(apply(OPS["subtract"], last, first, dtype=work))
    position = wrap(_index(num, INT64, device))[(..., *[None] * span.ndim)]
    index, step = position.astype(work), span / max(intervals, 1)
    offsets = index * step
    if intervals > 0:  # if any step is too small for the dtype, NumPy divides first
        offsets = wrap(select(*operands(((step == 0).any(), index / intervals * span, offsets))))
    values = offsets + start
    if 0 < intervals < num:
        values = wrap(select(*operands((position == intervals, stop, values))))
    return values, step


@fuses
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    """`num` values from `start` to `stop`, which is included unless `endpoint` is false."""
    num, place = operator.index(num), _place(device, start, stop)
    if num < 0:
        raise ValueError(f"linspace: the number of samples, {num}, must not be negative")
    intervals = num - 1 if endpoint else num
    if np.isscalar(start) and np.isscalar(stop):
        values, step = _between_numbers(start, stop, num, intervals, place)
    else:
        start, stop = _placed(device, start, stop)
        values, step = _between_arrays(start, stop, num, intervals, place)
    if axis := checked_axis("linspace", values._node, axis):
        values = values.transpose(*range(1, axis + 1), 0, *range(axis + 1, values.ndim))
    if dtype is not None:
        values = (values.floor() if dtypes.supported(dtype).kind in "iu" else values).astype(
            dtype, copy=False
        )
    return (values, step if intervals > 0 else math.nan) if retstep else values


@fuses
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Tensor:
    """`base` to the powers that `linspace` gives."""
    place = _place(device, start, stop, base)
    start, stop, base = _placed(device, start, stop, base)
    if getattr(base, "ndim", 0):
        ends = [n if isinstance(n, Tensor) else array(n, device=place) for n in (start, stop)]
        rank = max(each.ndim for each in (*ends, base))
        start, stop, base = (array(each, copy=None, ndmin=rank) for each in (*ends, base))
        base = expand_dims(base, axis)
    has_tensor = isinstance(start, Tensor) or isinstance(stop, Tensor)
    exponents = linspace(start, stop, num, endpoint, axis=axis, device=None if has_tensor else place)
    values = wrap(apply(OPS["pow"], *operands((base, exponents))))
    return values if dtype is None else values.astype(dtype, copy=False)


@fuses
def eye(
    N: int, M: int | None = None, k: int = 0, dtype: Any = None, order: str = "C", *, device: Any = None
) -> Tensor:
    """An N by M matrix with ones on the diagonal that is `k` above the main one; by default in float64."""
    rows, columns = shape = layout.as_integers((N, N if M is None else M))
    layout.check_shape(shape, 1)
    offsets = arange(columns, device=device) - arange(rows, device=device)[:, None]
    return full(shape, offsets == operator.index(k), np.dtype(dtype), order, device=device)


@fuses
def identity(n: int, dtype: Any = None, *, device: Any = None) -> Tensor:
    """The n by n identity matrix; by default in float64."""
    return eye(n, dtype=dtype, device=device)


@fuses
def diag(x: Any, /, k: int = 0) -> Tensor:
    """A square matrix with the vector `x` on its `k`th diagonal; or, of a matrix, `diagonal(x, k)`."""
    x, k = tensor(x), operator.index(k)
    if x.ndim == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise ValueError(f"{described('diag', x)}: the input must have one or two dimensions")
    if k:
        unused = zeros(abs(k), x.dtype, device=x.device)
        x = concat([unused, x] if k > 0 else [x, unused])
    return where(eye(len(x), k=k, dtype=bool, device=x.device), x, False)


@fuses
def meshgrid(
    *arrays: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Tensor, ...]:
    """One coordinate grid for each vector. With "xy" the first two axes are exchanged; with "ij" not."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = tuple(
        reshape(x, [x.size if axis == own else 1 for axis in range(len(axes))])
        for x, own in zip(tensors(*arrays), axes, strict=True)
    )
    grids = lines if sparse else broadcast_arrays(*lines)
    return tuple(grid.copy() for grid in grids) if copy else grids
