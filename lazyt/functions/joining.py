"""Arrays made of pieces of others. Each is an expression, which chooses its piece by position."""

import operator
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from lazyt.functions.reductions import checked_axis
from lazyt.ir import dtypes, layout, promotion, views
from lazyt.ir.dtypes import BOOL, DType
from lazyt.ir.kinds.index_map import AxisMap, Piece
from lazyt.ir.node import POINTWISE, Form, Node, computed_form, derived, scalar
from lazyt.ir.ops import OPS
from lazyt.runtime.evaluate import materialized
from lazyt.runtime.recording import current
from lazyt.tensor.assignment import store, with_out
from lazyt.tensor.index_maps import index_map
from lazyt.tensor.operands import array_node, device_among
from lazyt.tensor.pointwise import apply, common_dtype
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor, wrap

MAX_FUSED_PIECES = 8  # a kernel computes every piece for every element, so more are written one by one


def sliced(node: Node, axis: int, start: int | None, stop: int | None) -> Node:
    return views.indexed(node, (*[slice(None)] * axis, slice(start, stop)))[0]


def _joined_order(forms: Sequence[Form]) -> layout.Order:
    """An axis goes outside another only if all the pieces agree. Unlike in a ufunc, zero strides count."""
    order: list[int] = []
    for axis in range(len(forms[0].shape)):
        place = len(order)
        for rival, other in reversed(list(enumerate(order))):
            voters = (form.strides for form in forms if form.shape[axis] != 1 != form.shape[other])
            votes = [abs(strides[axis]) > abs(strides[other]) for strides in voters]
            if not all(votes):
                break
            if votes:
                place = rival
        order.insert(place, axis)
    return tuple(order)


def joined(name: str, nodes: Sequence[Node], axis: int, dtype: DType | None = None) -> Node:
    forms = [node.form for node in nodes]
    first, rank = forms[0].shape, len(forms[0].shape)
    for form in forms:
        if len(form.shape) != rank or any(form.shape[n] != first[n] for n in range(rank) if n != axis):
            raise ValueError(f"{name}({forms[0]}, {form}): the shapes must match, except along axis {axis}")
    device = promotion.common_device(name, forms, None)
    dtype = common_dtype(nodes) if dtype is None else dtype
    ends = list(accumulate(form.shape[axis] for form in forms))
    shape = (*first[:axis], ends[-1], *first[axis + 1 :])
    order = _joined_order(forms)
    pieces = [
        (end - node.form.shape[axis], end, node)
        for end, node in zip(ends, nodes, strict=True)
        if node.form.size
    ]
    if device.is_remote and len(pieces) > MAX_FUSED_PIECES:
        raise device.lacks(f"{name} of more than {MAX_FUSED_PIECES} arrays")
    if not 0 < len(pieces) <= MAX_FUSED_PIECES:
        result = materialized(
            derived(
                computed_form(POINTWISE, "empty", (dtype,), dtype, shape, order, device), scalar(0, dtype)
            )
        )
        for start, end, node in pieces:
            store(wrap(sliced(result, axis, start, end)), node)
        return result

    sources = [node for _, _, node in pieces]
    if len(sources) == 1:
        return views.converted(sources[0], dtype, shape, order)
    parts = tuple(Piece(number, 0, 1, end - start) for number, (start, end, _) in enumerate(pieces, 1))
    return index_map("concat", AxisMap(axis, parts), sources, dtype, shape, order, device)


def _nodes(name: str, arrays: Any) -> list[Node]:
    if not hasattr(arrays, "__getitem__"):
        raise TypeError(f"{name}: expected a sequence of arrays, not {type(arrays).__name__}")
    arrays = list(arrays)
    if not arrays:
        raise ValueError(f"{name}: need at least one array")
    device = device_among(arrays)
    return [array_node(array, device) for array in arrays]


def _is_number(value: Any) -> bool:
    return type(current(value)) in (int, float, complex)


def _join(name: str, nodes: list[Node], axis: int, out: Any = None, dtype: Any = None) -> Tensor:
    if not nodes[0].form.shape:
        raise ValueError(f"{name}: zero-dimensional arrays cannot be concatenated")
    if dtype is not None:
        dtype = dtypes.supported(dtype)
        for node in nodes:
            if not np.can_cast(node.form.dtype, dtype, "same_kind"):
                raise TypeError(f"{name}: cannot cast {node.form} to {dtype} with casting rule 'same_kind'")
    return with_out(
        name, joined(name, nodes, checked_axis(name, nodes[0], axis), dtype), out, broadcasts=False
    )


@fuses
def concat(arrays: Any, /, axis: int | None = 0, out: Any = None, *, dtype: Any = None) -> Tensor:
    """Join arrays along an axis, or flattened. More than eight are written one by one, at once."""
    nodes = _nodes("concat", arrays)
    if axis is None:
        if dtype is None and out is None:  # Python's numbers are weak here, and wrap if out of range
            pairs = zip(arrays, nodes, strict=True)
            common = common_dtype([each if _is_number(each) else node for each, node in pairs])
            nodes = [node if node.form.dtype is common else views.copied(node, common) for node in nodes]
        nodes, axis = [views.reshaped(node, (-1,)) for node in nodes], 0
    return _join("concat", nodes, axis, out, dtype)


@fuses
def stack(arrays: Any, /, axis: int = 0, out: Any = None, *, dtype: Any = None) -> Tensor:
    """Join arrays of one shape along a new axis."""
    nodes = _nodes("stack", arrays)
    shape = nodes[0].form.shape
    for node in nodes:
        if node.form.shape != shape:
            raise ValueError(f"stack({nodes[0].form}, {node.form}): all arrays must have the same shape")
    axis = checked_axis("stack", nodes[0], axis, len(shape) + 1)
    nodes = [views.reshaped(node, (*shape[:axis], 1, *shape[axis:])) for node in nodes]
    return _join("stack", nodes, axis, out, dtype)


def with_rank(node: Node, rank: int) -> Node:
    missing = rank - len(node.form.shape)
    return views.reshaped(node, (*[1] * missing, *node.form.shape)) if missing > 0 else node


@fuses
def hstack(arrays: Any, /) -> Tensor:
    """Join along the second axis, or along the only one."""
    nodes = [with_rank(node, 1) for node in _nodes("hstack", arrays)]
    return _join("hstack", nodes, int(len(nodes[0].form.shape) > 1))


@fuses
def vstack(arrays: Any, /) -> Tensor:
    """Join along the first axis, with vectors as rows."""
    return _join("vstack", [with_rank(node, 2) for node in _nodes("vstack", arrays)], 0)


@fuses
def column_stack(arrays: Any, /) -> Tensor:
    """Join along the second axis, with vectors as columns."""
    nodes = _nodes("column_stack", arrays)
    return _join(
        "column_stack",
        [each if len(each.form.shape) > 1 else views.reshaped(each, (each.form.size, 1)) for each in nodes],
        1,
    )


@fuses
def diff(x: Any, /, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Tensor:
    """The differences between neighbours along an axis, taken `n` times."""
    node, n = array_node(x), operator.index(n)
    if n < 0:
        raise ValueError(f"diff: the order must not be negative, but is {n}")
    if not n:
        return x if isinstance(x, Tensor) else wrap(node)
    if not node.form.shape:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = checked_axis("diff", node, axis)
    edge = tuple(1 if each == axis else extent for each, extent in enumerate(node.form.shape))
    parts = [array_node(part, node.form.device) for part in (prepend, wrap(node), append) if part is not None]
    if len(parts) > 1:
        node = joined(
            "diff", [part if part.form.shape else views.broadcast_to(part, edge) for part in parts], axis
        )
    op = OPS["not_equal" if node.form.dtype is BOOL else "subtract"]
    for _ in range(min(n, node.form.shape[axis] + 1)):
        node = wrap(apply(op, sliced(node, axis, 1, None), sliced(node, axis, None, -1)))._node
    return wrap(node)
