"""Views that reshape, move, add, split or join axes, and copies."""

import operator
from typing import Any

from lazyt.functions.inspection import broadcast_shapes
from lazyt.functions.reductions import checked_axes, checked_axis
from lazyt.ir import layout, views
from lazyt.ir.node import VIEW, Node
from lazyt.ir.templates import by_form
from lazyt.tensor.library import described, tensor, tensors
from lazyt.tensor.operands import array_node
from lazyt.tensor.registry import fuses, is_view
from lazyt.tensor.tensor import Tensor, attribute, method, wrap


def _reversed(node: Node) -> Node:
    return views.transposed(node, layout.c_order(len(node.form.shape))[::-1])


@is_view
def reshape(x: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Tensor:
    """The same elements in another shape, of which one extent may be -1. A view, where NumPy's is."""
    node, shape = array_node(x), layout.as_integers(shape)
    if order not in ("C", "F", "A"):
        raise ValueError(f"reshape({node.form}): order must be one of 'C', 'F' or 'A', not {order!r}")
    if order == "C" or (order == "A" and (node.form.is_laid_out("C") or not node.form.is_laid_out("F"))):
        return wrap(views.reshaped(node, shape, copy))
    return wrap(_reversed(views.reshaped(_reversed(node), shape[::-1], copy)))


@method("reshape")
def _reshape(self: Tensor, shape: Any, *more: int, order: str = "C", copy: bool | None = None) -> Tensor:
    return reshape(self, (shape, *more) if more else shape, order, copy=copy)


def _in_reading_order(node: Node, order: str) -> Node:
    """With the axes rearranged so that C order visits the elements as `order` does."""
    if order == "C":
        return node
    return views.transposed(node, layout.result_order(node.form) if order == "K" else node.form.order(order))


@is_view
@method()
def ravel(x: Any, /, order: str = "C") -> Tensor:
    """The elements in that order, along one axis: a view if they are contiguous."""
    node = _in_reading_order(array_node(x), order)
    return wrap(views.reshaped(node, (node.form.size,), None if node.form.is_laid_out("C") else True))


@fuses
@method()
def flatten(self: Tensor, order: str = "C") -> Tensor:
    """A copy of the elements in that order, along one axis."""
    return wrap(views.reshaped(_in_reading_order(self._node, order), (self.size,), copy=True))


@is_view
def transpose(x: Any, /, axes: Any = None) -> Tensor:
    """A view with the axes in the given order, or else reversed."""
    node = array_node(x)
    if axes is None:
        return wrap(_reversed(node) if node.form.kind is VIEW else by_form(_reversed, node))
    axes = layout.as_integers(axes)
    if len(axes) != len(node.form.shape):
        raise ValueError(f"transpose({node.form}): axes {axes} don't match the array")
    return wrap(views.transposed(node, checked_axes("transpose", node, axes)))


@method("transpose")
def _transpose(self: Tensor, *axes: Any) -> Tensor:
    return transpose(self, axes[0] if len(axes) == 1 else axes or None)


attribute("T", transpose)


@is_view
@method()
def swapaxes(x: Any, /, axis1: int, axis2: int) -> Tensor:
    """A view with two axes exchanged."""
    node = array_node(x)
    first, second = (checked_axis("swapaxes", node, axis) for axis in (axis1, axis2))
    axes = list(range(len(node.form.shape)))
    axes[first], axes[second] = second, first
    return wrap(views.transposed(node, tuple(axes)))


@is_view
def expand_dims(x: Any, /, axis: Any = 0) -> Tensor:
    """A view with new axes of extent 1 at the given places."""
    node, places = array_node(x), layout.as_integers(axis)
    rank, extents = len(node.form.shape) + len(places), iter(node.form.shape)
    places = checked_axes("expand_dims", node, places, rank)
    return wrap(views.reshaped(node, tuple(1 if each in places else next(extents) for each in range(rank))))


@is_view
@method()
def squeeze(x: Any, /, axis: Any = None) -> Tensor:
    """A view without the given axes of extent 1, or else without all of them."""
    node = array_node(x)
    shape = node.form.shape
    axes = (
        [n for n, extent in enumerate(shape) if extent == 1]
        if axis is None
        else checked_axes("squeeze", node, axis)
    )
    if any(shape[each] != 1 for each in axes):
        raise ValueError(f"squeeze({node.form}): cannot squeeze out axis {axis}, whose size is not one")
    return wrap(views.reshaped(node, tuple(extent for n, extent in enumerate(shape) if n not in axes)))


@is_view
def broadcast_to(x: Any, /, shape: Any) -> Tensor:
    """A read-only view that repeats `x` to fill `shape`."""
    return wrap(views.broadcast_to(array_node(x), layout.as_integers(shape)))


@fuses
def copy(x: Any, /, order: str = "K") -> Tensor:
    """The same values in memory of their own."""
    node = array_node(x)
    return wrap(views.converted(node, node.form.dtype, node.form.shape, node.form.order(order)))


@method("copy")
def _copy(self: Tensor, order: str = "C") -> Tensor:
    """Unlike the function's, this copy of a scalar is a scalar."""
    return wrap(views.copied(self._node, order=order))


@method("__copy__")
def _shallow_copy(self: Tensor) -> Tensor:
    return _copy(self, "K")


@method("__deepcopy__")
def _deepcopy(self: Tensor, memo: Any) -> Tensor:
    return _shallow_copy(self).eval()


def check_rank(name: str, x: Tensor, least: int) -> None:
    if x.ndim < least:
        raise ValueError(f"{described(name, x)}: the array must have at least {least} dimension(s)")


@is_view
def broadcast_arrays(*arrays: Any) -> tuple[Tensor, ...]:
    """The arrays in their common shape. Those that had to be stretched are read-only."""
    operands = tensors(*arrays)
    shape = broadcast_shapes(*(each.shape for each in operands))
    return tuple(
        each if each.shape == shape and not each._node.form.is_scalar else broadcast_to(each, shape)
        for each in operands
    )


@is_view
def moveaxis(x: Any, /, source: Any, destination: Any) -> Tensor:
    """A view with the axes `source` at the places `destination`, and the others in their order."""
    x = tensor(x)
    moved, places = (checked_axes("moveaxis", x._node, layout.as_integers(n)) for n in (source, destination))
    if len(moved) != len(places):
        raise ValueError(f"{described('moveaxis', x)}: source and destination must have the same length")
    at, others = dict(zip(places, moved, strict=True)), (n for n in range(x.ndim) if n not in moved)
    return transpose(x, [at[place] if place in at else next(others) for place in range(x.ndim)])


@is_view
def matrix_transpose(x: Any, /) -> Tensor:
    """A view with the last two axes exchanged; also `x.mT`."""
    x = tensor(x)
    check_rank("matrix_transpose", x, 2)
    return swapaxes(x, -1, -2)


attribute("mT", matrix_transpose)


@is_view
def unstack(x: Any, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """A view for each position along an axis."""
    x = tensor(x)
    check_rank("unstack", x, 1)
    rows = moveaxis(x, checked_axis("unstack", x._node, axis), 0)
    return tuple(rows[index] for index in range(len(rows)))


@is_view
@method()
def diagonal(x: Any, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A read-only view, along a new last axis, of where the index on `axis2` is `offset` past `axis1`'s."""
    x, offset = tensor(x), operator.index(offset)
    check_rank("diagonal", x, 2)
    matrices = moveaxis(x, checked_axes("diagonal", x._node, (axis1, axis2)), (-2, -1))
    corner = matrices[..., max(-offset, 0) :, max(offset, 0) :]
    shape, strides = corner.shape, corner.strides
    return wrap(
        views.view(
            corner._node, (*shape[:-2], min(shape[-2:])), (*strides[:-2], sum(strides[-2:])), readonly=True
        )
    )


def _with_new_axes(arrays: tuple[Any, ...], *places: tuple[int, ...]) -> Any:
    """`places[n]` says where an array of n axes gets its new ones."""
    results = tuple(expand_dims(x, places[x.ndim]) if x.ndim < len(places) else x for x in tensors(*arrays))
    return results[0] if len(results) == 1 else results


@is_view
def atleast_1d(*arrays: Any) -> Any:
    """Each array, with one axis if it had none."""
    return _with_new_axes(arrays, (0,))


@is_view
def atleast_2d(*arrays: Any) -> Any:
    """Each array, with leading axes of extent 1 until it has two."""
    return _with_new_axes(arrays, (0, 1), (0,))


@is_view
def atleast_3d(*arrays: Any) -> Any:
    """Each array with at least three axes: (n,) becomes (1, n, 1), and (m, n) becomes (m, n, 1)."""
    return _with_new_axes(arrays, (0, 1, 2), (0, 2), (2,))
