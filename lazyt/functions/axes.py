"""Views that move, add, split or join axes."""

import operator
from typing import Any

from lazyt.functions.inspection import broadcast_shapes
from lazyt.functions.reductions import checked_axes, checked_axis
from lazyt.functions.views import broadcast_to, expand_dims, swapaxes, transpose
from lazyt.ir import layout, views
from lazyt.tensor.calling import described, tensor, tensors
from lazyt.tensor.registry import is_view
from lazyt.tensor.tensor import Tensor, attribute, method, wrap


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
