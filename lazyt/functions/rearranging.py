"""The same elements in other places: reversed, rotated, repeated, padded or masked by position."""

import operator
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from lazyt.functions.joining import with_rank
from lazyt.functions.reductions import checked_axes, checked_axis
from lazyt.ir import layout, views
from lazyt.ir.layout import Shape
from lazyt.ir.node import Node, scalar
from lazyt.ir.ops import OPS
from lazyt.ir.templates import by_graph, is_plain
from lazyt.runtime.tape import tapes_over
from lazyt.tensor.assignment import assigned_node
from lazyt.tensor.index_maps import Coordinate, positions, reindexed
from lazyt.tensor.library import library_call
from lazyt.tensor.operands import array_node
from lazyt.tensor.pointwise import apply, select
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
    return wrap(_remembered(_rolled, array_node(x), shift, axis))


def _remembered(build: Callable[..., Node], node: Node, *options: Any) -> Node:
    """Working out the positions takes as long as moving a million elements."""
    can_remember = is_plain(options) and not tapes_over(node)  # under a tape, other nodes are built
    return by_graph(build, node, *options) if can_remember else build(node, *options)


def _rolled(node: Node, shift: Any, axis: Any) -> Node:
    form, rank = node.form, len(node.form.shape)
    if axis is None:
        return views.reshaped(_rolled(views.reshaped(node, (-1,)), shift, 0), form.shape)
    totals = dict.fromkeys(range(rank), 0)
    pairs = np.broadcast_arrays(
        np.array(layout.as_integers(shift), object), np.array(layout.as_integers(axis), int)
    )
    for amount, each in zip(*pairs, strict=True):
        totals[checked_axis("roll", node, each)] += amount
    coordinates = []
    for each, extent in enumerate(form.shape):
        amount = totals[each] % extent if extent else 0
        wraps = apply(OPS["less"], positions(extent, each, rank, form.device), amount)
        coordinates.append(Coordinate(each, select(wraps, extent - amount, -amount) if amount else None))
    return views.copied(reindexed(node, coordinates, form.shape, form.order()))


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
    return wrap(_spread(node, (*ones[len(counts) :], *counts), ones))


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


def _triangle(name: str, x: Any, k: int, keeps_when: str) -> Tensor:
    node = array_node(x)
    form = node.form
    if not form.shape:
        raise TypeError(f"{name} needs an array with at least one dimension")
    rows, columns = (form.shape * 2)[-2:]
    offsets = apply(
        OPS["subtract"], positions(columns, 1, 2, form.device), positions(rows, 0, 2, form.device)
    )
    return wrap(select(apply(OPS[keeps_when], offsets, operator.index(k)), node, scalar(0, form.dtype)))


@fuses
def tril(x: Any, /, k: int = 0) -> Tensor:
    """With zeros above the `k`th diagonal of the last two axes."""
    return _triangle("tril", x, k, "less_equal")


@fuses
def triu(x: Any, /, k: int = 0) -> Tensor:
    """With zeros below the `k`th diagonal of the last two axes."""
    return _triangle("triu", x, k, "greater_equal")


def _pairs(values: Any, rank: int) -> list[list[Any]]:
    """Something for before and after each axis, from any of NumPy's short forms."""
    array = np.asarray(values)
    return np.broadcast_to(array.reshape(-1) if array.size == 1 else array, (rank, 2)).tolist()


def _folded(position: Node, extent: int, mode: str, is_near: bool) -> Node:
    """A position outside an axis, brought inside. `is_near` says that it is less than a length away."""
    if mode == "edge" or extent == 1:
        return apply(OPS["minimum"], apply(OPS["maximum"], position, 0), extent - 1)
    period = {"wrap": extent, "reflect": 2 * extent - 2, "symmetric": 2 * extent}[mode]
    if is_near:  # no division
        position = select(apply(OPS["less"], position, 0), apply(OPS["add"], position, period), position)
        position = select(
            apply(OPS["less"], position, period), position, apply(OPS["subtract"], position, period)
        )
    else:
        position = apply(OPS["remainder"], position, period)
    if mode == "wrap":
        return position
    return apply(OPS["minimum"], position, apply(OPS["subtract"], period - (mode == "symmetric"), position))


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


def _padded(node: Node, pad_width: Any, mode: str, constant_values: Any) -> Node:
    form, rank = node.form, len(node.form.shape)
    widths = _pairs(pad_width, rank)
    if min(map(min, widths), default=0) < 0:
        raise ValueError(f"pad({form}): a width cannot be negative")
    shape = tuple(extent + sum(pair) for extent, pair in zip(form.shape, widths, strict=True))
    order = form.order("A")
    places = [positions(extent, axis, rank, form.device) for axis, extent in enumerate(shape)]
    coordinates = []
    for axis, (extent, (before, after)) in enumerate(zip(form.shape, widths, strict=True)):
        if mode == "constant" or not before + after:
            coordinates.append(Coordinate(axis, -before if before + after else None))
            continue
        if not extent:
            raise ValueError(f"pad({form}): can't extend empty axis {axis} using mode {mode!r}")
        source = _folded(
            apply(OPS["subtract"], places[axis], before), extent, mode, max(before, after) < extent
        )
        coordinates.append(Coordinate(axis, apply(OPS["subtract"], source, places[axis])))
    result = reindexed(node, coordinates, shape, order)
    values = _pairs(constant_values, rank) if mode == "constant" else []
    for axis, (first, last) in enumerate(values):  # in NumPy's order, which decides the corners
        before, after = widths[axis]
        for width, test, bound, value in (
            (before, "less", before, first),
            (after, "greater_equal", shape[axis] - after, last),
        ):
            if width:
                result = select(apply(OPS[test], places[axis], bound), assigned_node(form, value), result)
    return views.converted(result, form.dtype, shape, order)
