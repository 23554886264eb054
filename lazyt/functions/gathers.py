"""Indexing by integer arrays. Each index is checked at its line, and the reads are fused."""

import operator
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from lazyt.functions.pointwise import where
from lazyt.functions.reductions import checked_axis
from lazyt.ir import layout, views
from lazyt.ir.dtypes import FLOAT64, INT64
from lazyt.ir.node import Form, Node
from lazyt.ir.promotion import common_device
from lazyt.tensor.assignment import with_out
from lazyt.tensor.checks import check_range
from lazyt.tensor.index_maps import gather
from lazyt.tensor.library import library_call
from lazyt.tensor.operands import array_node, device_among
from lazyt.tensor.registry import fuses
from lazyt.tensor.scatters import has_kernel, tally
from lazyt.tensor.tensor import Tensor, method, wrap


def index_node(name: str, index: Any, source: Form) -> Node:
    if isinstance(index, list | tuple | range) and not np.size(index):
        index = np.zeros(np.shape(index), INT64)
    node = array_node(index, source.device)
    common_device(name, [source, node.form], None)
    return node


def checked_positions(name: str, index: Node, source: Form, axis: int, beside_empty: bool = False) -> Node:
    """`index` as int64 positions along an axis, counted from its start.

    As in NumPy, an array that is broadcast with an empty one selects nothing, and so may hold anything.
    """
    if index.form.dtype.kind not in "iu":
        raise IndexError(
            f"{name}({source}): arrays used as indices must be of integer type, not {index.form}"
        )
    extent = source.shape[axis]

    def check(*extremes: int) -> None:
        for value in extremes:
            if not -extent <= value < extent:
                raise IndexError(
                    f"{name}({source}): index {value} is out of bounds for axis {axis} with size {extent}"
                )

    if index.form.size and not (beside_empty and index.form.shape):
        check_range(index, check)
    position = wrap(index).astype(INT64, copy=False)
    if index.form.dtype.kind == "u":
        return position._node
    return where(position < 0, position + extent, position)._node


def gathered(name: str, node: Node, indices: dict[int, Node], place: int, key: Sequence[Form] = ()) -> Node:
    """`indices` has checked positions for some axes. Their common shape replaces those, at `place`.

    The layout is that of indexing by the arrays of `key`, or C order if there are none.
    """
    form = node.form
    common = layout.broadcast(index.form.shape for index in indices.values())
    if common is None:
        shapes = " ".join(str(index.form.shape) for index in indices.values())
        raise IndexError(
            f"{name}({form}): indexing arrays could not be broadcast together with shapes {shapes}"
        )
    others = [axis for axis in range(len(form.shape)) if axis not in indices]
    moved = {axis: number + len(common) * (number >= place) for number, axis in enumerate(others)}
    extents = [form.shape[axis] for axis in others]
    shape = (*extents[:place], *common, *extents[place:])
    trailing = (1,) * (len(others) - place)
    follows = [moved.get(axis) for axis in range(len(form.shape))]
    arrays = [_with_axes(indices[axis], trailing) for axis in sorted(indices)]
    # NumPy puts the indexed axes outermost in memory, wherever they stand.
    # Where each index selects one element, they are laid out as a ufunc of the indices would be.
    outer = layout.result_order(*key) if prod(extents) == 1 else range(len(common))
    order = (*(place + axis for axis in outer), *(moved[axis] for axis in form.order() if axis in moved))
    return gather(node, follows, arrays, shape, order if key else layout.c_order(len(shape)))


def _with_axes(node: Node, trailing: Sequence[int]) -> Node:
    return views.reshaped(node, (*node.form.shape, *trailing)) if trailing else node


@fuses
@method()
def take(x: Any, /, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise") -> Tensor:
    """The elements at `indices` along an axis, or of the flattened array. `mode` may be "wrap" or "clip"."""
    node = array_node(x, device_among([indices]))
    if axis is None or not node.form.shape:
        node, axis = views.reshaped(node, (-1,)), 0 if axis is None else axis
    axis = checked_axis("take", node, axis)
    index, extent = index_node("take", indices, node.form), node.form.shape[axis]
    if index.form.dtype.kind not in "biu":
        raise TypeError(f"take({node.form}): the indices must be integers, not {index.form}")
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"take: mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    if mode != "raise" or index.form.dtype.kind == "b":
        index = views.copied(index, INT64)
    if 0 in node.form.shape[:axis]:  # NumPy checks the indices once for each of these rows
        index = views.copied(index, INT64)
    elif mode == "raise" or not extent:
        index = checked_positions("take", index, node.form, axis)
    elif mode == "wrap":
        index = (wrap(index) % extent)._node
    else:
        index = wrap(index).maximum(0).minimum(extent - 1)._node
    return with_out("take", gathered("take", node, {axis: index}, axis), out, broadcasts=False)


@fuses
def take_along_axis(x: Any, /, indices: Any, axis: int | None = -1) -> Tensor:
    """For each position on the other axes, the elements at that position's `indices`."""
    name, node = "take_along_axis", array_node(x, device_among([indices]))
    if axis is None:
        node, axis = views.reshaped(node, (-1,)), 0
    form, axis = node.form, checked_axis(name, node, operator.index(axis))
    index = index_node(name, indices, form)
    if len(index.form.shape) != len(form.shape):
        raise ValueError(f"{name}({form}, {index.form}): both must have the same number of dimensions")
    shape = layout.broadcast([index.form.shape, (*form.shape[:axis], 1, *form.shape[axis + 1 :])])
    if shape is None:
        raise IndexError(f"{name}({form}, {index.form}): the other axes could not be broadcast together")
    follows = [None if each == axis else each for each in range(len(shape))]
    position = checked_positions(name, index, form, axis, 0 in shape)
    return wrap(gather(node, follows, [position], shape, layout.result_order(index.form)))


@method()
def _summed_at(self: Tensor, places: Tensor, size: int) -> Tensor:
    """The transpose of a gather: for each of `size` places, the sum of the elements that belong there."""
    if self.dtype.kind == "c":
        return self.real._summed_at(places, size)._with_imag(self.imag._summed_at(places, size))
    spread = views.broadcast_to(places._node, self.shape)
    if has_kernel(self._node.form, FLOAT64):
        return wrap(tally("sum", spread, self._node, FLOAT64, size))
    flat = wrap(spread).ravel()
    return library_call("add_at", (flat, self.ravel(), size), find=lambda xp: xp.bincount)
