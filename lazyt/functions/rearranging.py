"""The same elements in other places: reversed, rotated, repeated, padded or masked by position."""

import operator
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from lazyt.functions.joining import with_rank
from lazyt.functions.reductions import checked_axes, checked_axis
from lazyt.ir import layout, views
from lazyt.ir.kinds.index_map import AxisMap, Piece
from lazyt.ir.layout import Order, Shape
from lazyt.ir.node import Form, Node, scalar
from lazyt.ir.templates import by_form, is_plain
from lazyt.tensor.assignment import assigned_node
from lazyt.tensor.index_maps import index_map, positions
from lazyt.tensor.library import library_call
from lazyt.tensor.operands import array_node
from lazyt.tensor.pointwise import select
from lazyt.tensor.registry import fuses, is_view
from lazyt.tensor.tensor import Tensor, method, wrap


@is_view
def flip(x: Any, /, axis: Any = None) -> Tensor:
    """Reversed along the given axes, or along all."""
    node = array_node(x)
    every = range(len(node.form.shape))
    axes = every if axis is None else checked_axes("flip", node, layout.as_integers(axis))
    if not every:  # NumPy gives a scalar, which shares no memory
        return wrap(node)[()]
    return wrap(views.indexed(node, tuple(slice(None, None, -1 if each in axes else 1) for each in every))[0])


@is_view
def sliding_window_view(x: Any, /, window_shape: Any, axis: Any = None) -> Tensor:
    """Every window of that shape, along new last axes. Read-only."""
    node, windows = array_node(x), layout.as_integers(window_shape)
    form, name = node.form, "sliding_window_view"
    axes = (
        range(len(form.shape))
        if axis is None
        else [checked_axis(name, node, n) for n in layout.as_integers(axis)]
    )
    if len(axes) != len(windows):
        raise ValueError(f"{name}({form}): the window {windows} needs one extent for each axis")
    shape = list(form.shape)
    for each, window in zip(axes, windows, strict=True):
        if not 0 <= window <= shape[each]:
            raise ValueError(f"{name}({form}): the window {windows} is negative, or larger than the array")
        shape[each] -= window - 1
    strides = (*form.strides, *(form.strides[each] for each in axes))
    return wrap(views.view(node, (*shape, *windows), strides, readonly=True))


@fuses
def roll(x: Any, /, shift: Any, axis: Any = None) -> Tensor:
    """Shifted along axes, or flattened, with what falls off one end coming in at the other."""
    node = array_node(x)
    shape = node.form.shape
    if axis is None and len(shape) != 1:
        return wrap(views.reshaped(_remembered(_rolled, views.reshaped(node, (-1,)), shift, 0), shape))
    return wrap(_remembered(_rolled, node, shift, 0 if axis is None else axis))


def _remembered(build: Callable[..., Node], node: Node, *options: Any) -> Node:
    """Checking the options takes longer than moving a small array."""
    return by_form(build, node, *options) if is_plain(options) else build(node, *options)


def _rolled(source: Node, shift: Any, axis: Any) -> Node:
    node, form = source, source.form
    totals = [0] * len(form.shape)
    pairs = np.broadcast_arrays(
        np.array(layout.as_integers(shift), object), np.array(layout.as_integers(axis), int)
    )
    for amount, each in zip(*pairs, strict=True):
        totals[checked_axis("roll", node, each)] += amount
    for each, (extent, total) in enumerate(zip(form.shape, totals, strict=True)):
        if amount := total % (extent or 1):
            map = AxisMap(each, (Piece(1, extent - amount, 1, amount), Piece(1, 0, 1, extent - amount)))
            node = index_map("roll", map, [node], form.dtype, form.shape, form.order(), form.device)
    return views.copied(node) if node is source else node


def _spread(node: Node, before: Shape, after: Shape) -> Node:
    """Each axis repeated whole `before` times, and each of its elements `after` times."""
    form = node.form
    shape = tuple(n for each in zip(before, form.shape, after, strict=True) for n in each if n != 1)
    triples = zip(before, form.shape, after, form.strides, strict=True)
    strides = tuple(s for b, n, a, own in triples for count, s in ((b, 0), (n, own), (a, 0)) if count != 1)
    merged = tuple(map(prod, zip(before, form.shape, after, strict=True)))
    return views.reshaped(views.view(node, shape, strides), merged, copy=True)


@fuses
def tile(x: Any, /, repetitions: Any) -> Tensor:
    """The whole array, repeated along each axis."""
    counts = layout.as_integers(repetitions)
    layout.check_shape(counts, 1)
    node = with_rank(array_node(x), len(counts))
    ones = (1,) * len(node.form.shape)
    counts = (*ones[len(counts) :], *counts)
    if not node.form.size and counts != ones:  # NumPy gives a view, which is read-only if `x` is
        return wrap(views.reshaped(node, tuple(map(operator.mul, node.form.shape, counts))))
    return wrap(_spread(node, counts, ones))


@fuses
@method()
def repeat(x: Any, /, repeats: Any, axis: int | None = None) -> Tensor:
    """Each element repeated along an axis, or flattened. An array of counts makes it a library call."""
    node = array_node(x)
    if axis is None or not node.form.shape:
        node, axis = views.reshaped(node, (-1,)), 0 if axis is None else axis
    axis = checked_axis("repeat", node, axis)
    if np.size(repeats) != 1 or np.ndim(repeats) > 1:
        counts = wrap(array_node(repeats, node.form.device))
        counts = counts.astype("int64") if counts.dtype.kind == "u" else counts
        return library_call("repeat", (wrap(node), counts, axis))
    count = operator.index(np.asarray(repeats).item())
    layout.check_shape((count,), 1)
    ones = (1,) * len(node.form.shape)
    return wrap(_spread(node, ones, (*ones[:axis], count, *ones[axis + 1 :])))


def _triangle(name: str, x: Any, k: int, keeps_when: Callable[[Tensor, int], Tensor]) -> Tensor:
    node = array_node(x)
    form = node.form
    if not form.shape:
        raise TypeError(f"{name} needs an array with at least one dimension")
    rows, columns = (form.shape * 2)[-2:]
    offsets = wrap(positions(columns, 1, 2, form.device)) - wrap(positions(rows, 0, 2, form.device))
    return wrap(select(keeps_when(offsets, operator.index(k))._node, node, scalar(0, form.dtype)))


@fuses
def tril(x: Any, /, k: int = 0) -> Tensor:
    """With zeros above the `k`th diagonal of the last two axes."""
    return _triangle("tril", x, k, operator.le)


@fuses
def triu(x: Any, /, k: int = 0) -> Tensor:
    """With zeros below the `k`th diagonal of the last two axes."""
    return _triangle("triu", x, k, operator.ge)


def _pairs(values: Any, rank: int) -> list[list[Any]]:
    """Something for before and after each axis, from any of NumPy's short forms."""
    array = np.asarray(values)
    return np.broadcast_to(array.reshape(-1) if array.size == 1 else array, (rank, 2)).tolist()


@fuses
def pad(x: Any, /, pad_width: Any, mode: Any = "constant", **options: Any) -> Tensor:
    """With a border. The modes constant, edge, wrap, reflect and symmetric fuse; others are library calls."""
    node = array_node(x)
    if isinstance(pad_width, dict):
        given = {checked_axis("pad", node, axis): _pairs(width, 1)[0] for axis, width in pad_width.items()}
        pad_width = [given.get(axis, (0, 0)) for axis in range(len(node.form.shape))]
    if np.asarray(pad_width).dtype.kind not in "iu":
        raise TypeError(f"pad({node.form}): pad_width must be of integral type")
    known = {"constant_values"} if mode == "constant" else set()
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric") or options.keys() - known:
        return library_call("pad", (wrap(node), pad_width, mode), options)
    return wrap(_remembered(_padded, node, pad_width, mode, options.get("constant_values", 0)))


def _padded(source: Node, pad_width: Any, mode: str, constant_values: Any) -> Node:
    node, form, rank = source, source.form, len(source.form.shape)
    widths, order = _pairs(pad_width, rank), form.order("A")
    if min(map(min, widths), default=0) < 0:
        raise ValueError(f"pad({form}): a width cannot be negative")
    values = _pairs(constant_values, rank)
    for axis, (before, after) in enumerate(widths):  # in NumPy's order, which decides the corners
        if not before + after:
            continue
        if mode == "constant":
            node = _with_constants(node, axis, (before, after), values[axis], order)
        elif form.shape[axis]:
            node = _extended(node, axis, before, after, mode if form.shape[axis] > 1 else "edge", order)
        else:
            raise ValueError(f"pad({form}): can't extend empty axis {axis} using mode {mode!r}")
    return views.converted(node, form.dtype, form.shape, order) if node is source else node


def _lengthened(op: str, form: Form, map: AxisMap, sources: list[Node], order: Order) -> Node:
    length = sum(piece.length for piece in map.pieces)
    shape = (*form.shape[: map.axis], length, *form.shape[map.axis + 1 :])
    return index_map(op, map, sources, form.dtype, shape, order, form.device)


def _with_constants(node: Node, axis: int, widths: Shape, values: list[Any], order: Order) -> Node:
    form, extent = node.form, node.form.shape[axis]
    sources = [node if extent else scalar(0, form.dtype)]
    pieces = [Piece(1, 0, 1, extent)]
    for place, width, value in zip((0, 2), widths, values, strict=True):
        if width:
            sources.append(assigned_node(form, value))
            pieces.insert(place, Piece(len(sources), 0, 0, width))
    return _lengthened("constant", form, AxisMap(axis, tuple(pieces)), sources, order)


def _extended(node: Node, axis: int, before: int, after: int, mode: str, order: Order) -> Node:
    """A border that is wider than the array grows in rounds, each by whole repeats of the original."""
    skipped = int(mode == "reflect")
    period = node.form.shape[axis] - skipped
    while before or after:
        extent = node.form.shape[axis]
        room = max(before, after) if mode == "edge" else (extent - skipped) // period * period
        left, right = min(before, room), min(after, room)
        if mode == "edge":
            step, starts = 0, (0, extent - 1)
        elif mode == "wrap":
            step, starts = 1, (room - left, extent - room)
        else:
            step, starts = -1, (left - 1 + skipped, extent - 1 - skipped)
        pieces = Piece(1, starts[0], step, left), Piece(1, 0, 1, extent), Piece(1, starts[1], step, right)
        node = _lengthened(mode, node.form, AxisMap(axis, pieces), [node], order)
        before, after = before - left, after - right
    return node
