"""Views: slicing, transposing, reshaping and broadcasting, on data and on expressions alike."""

import operator
from functools import lru_cache
from math import prod
from typing import Any

from lazyt.ir import layout
from lazyt.ir.dtypes import DType, part_of
from lazyt.ir.layout import Order, Shape, Strides
from lazyt.ir.node import (
    DATA,
    FORM_CACHE_SIZE,
    POINTWISE,
    VIEW,
    Form,
    Node,
    computed_form,
    data_form,
    derived,
    view_form,
)


def view(
    node: Node,
    shape: Shape,
    strides: Strides,
    offset: int = 0,
    readonly: bool = False,
    dtype: DType | None = None,
) -> Node:
    """Other strides over the memory of `node`. A view of data is itself data."""
    if node.form.is_scalar:  # NumPy's scalars share memory with nothing
        node = converted(node, node.form.dtype, (), ())
    form = node.form
    dtype, readonly = form.dtype if dtype is None else dtype, readonly | form.readonly
    if form.kind is VIEW:
        node, offset = node.args[0], offset + form.offset
    if 0 in shape:
        offset = 0
    if node.form.kind is DATA:
        described = data_form(dtype, shape, strides, form.device, swapped=form.swapped, readonly=readonly)
        return Node(described, value=node.value + offset, buffer=node.buffer)
    node.viewed = True
    return derived(view_form(form, shape, strides, offset, readonly, dtype), node)


def part(node: Node, name: str) -> Node:
    """The "real" or the "imag" of complex numbers."""
    form, dtype = node.form, part_of(node.form.dtype)
    if form.is_scalar:
        return derived(computed_form(POINTWISE, name, (form.dtype,), dtype, (), (), form.device, True), node)
    return view(node, form.shape, form.strides, dtype.itemsize * (name == "imag"), dtype=dtype)


def converted(
    node: Node, dtype: DType, shape: Shape, order: Order, is_scalar: bool = False, device: Any = None
) -> Node:
    """A fresh copy of `node`, cast to `dtype` and broadcast to `shape`. A scalar goes to `device`."""
    form = computed_form(
        POINTWISE, "cast", (dtype,), dtype, shape, order, node.form.device or device, is_scalar
    )
    return derived(form, node)


def copied(node: Node, dtype: DType | None = None, order: str = "K") -> Node:
    form = node.form
    return converted(
        node, form.dtype if dtype is None else dtype, form.shape, form.order(order), form.is_scalar
    )


def shaped_like(node: Node, model: Form) -> Node:
    """A copy of `node` with the dtype, shape and layout of `model`."""
    order = layout.memory_order(model.strides)
    return converted(node, model.dtype, model.shape, order, model.is_scalar, model.device)


def transposed(node: Node, axes: Order) -> Node:
    form = node.form
    return view(node, tuple(form.shape[a] for a in axes), tuple(form.strides[a] for a in axes))


def broadcast_to(node: Node, shape: Shape) -> Node:
    form = node.form
    if layout.broadcast([form.shape, shape]) != shape:
        raise ValueError(f"broadcast_to({form}): cannot broadcast shape {form.shape} to {shape}")
    return view(node, shape, layout.broadcast_strides(form.shape, form.strides, len(shape)), readonly=True)


def reshaped(node: Node, shape: Shape, copy: bool | None = None) -> Node:
    """In C order. As in NumPy, the result is a view if the strides allow it."""
    form = node.form
    known = prod(extent for extent in shape if extent >= 0)
    unknown = sum(extent < 0 for extent in shape)
    if unknown > 1:
        raise ValueError(f"reshape({form}, {shape}): can only specify one unknown dimension")
    if (not known or form.size % known) if unknown else known != form.size:
        raise ValueError(f"reshape({form}): cannot reshape array of size {form.size} into shape {shape}")
    shape = tuple(form.size // known if extent < 0 else extent for extent in shape)
    strides = None if copy else layout.reshaped_strides(form.shape, form.strides, shape, form.dtype.itemsize)
    if strides is not None:
        return view(node, shape, strides)
    if copy is not None and not copy:
        raise ValueError(f"reshape({form}, {shape}): unable to avoid creating a copy")
    return reshaped(copied(node, order="C"), shape)


def _hashable(item: Any) -> Any:
    if type(item) is slice:
        return tuple([n if n is None else operator.index(n) for n in (item.start, item.stop, item.step)])
    return item


def indexed(node: Node, key: tuple[Any, ...]) -> tuple[Node, bool]:
    """Apply Python ints, slices, None and `...`. Also tells whether NumPy would give a scalar."""
    shape, strides, offset, is_element = _selection(node.form, *map(_hashable, key))
    return view(node, shape, strides, offset), is_element


def selects_everything(form: Form, key: tuple[Any, ...]) -> bool:
    return _selection(form, *map(_hashable, key)) == (form.shape, form.strides, 0, False)


@lru_cache(maxsize=FORM_CACHE_SIZE)
def _selection(form: Form, *key: Any) -> tuple[Shape, Strides, int, bool]:
    rank, used = len(form.shape), sum(item is not None and item is not ... for item in key)
    if used > rank:
        raise IndexError(f"too many indices for {form}: it is {rank}-dimensional, but {used} were indexed")
    if key.count(...) > 1:
        raise IndexError(f"an index of {form} can only have a single ellipsis ('...')")
    at = key.index(...) if ... in key else len(key)
    shape, strides, offset, axis = [], [], 0, 0
    for item in (*key[:at], *[(None, None, None)] * (rank - used), *key[at + 1 :]):
        if item is None:
            shape.append(1)
            strides.append(0)
            continue
        extent, stride = form.shape[axis], form.strides[axis]
        if isinstance(item, tuple):
            start, stop, step = slice(*item).indices(extent)
            length = len(range(start, stop, step))
            shape.append(length)
            strides.append(stride * step if length > 1 else stride)
            offset += stride * start
        elif -extent <= item < extent:
            offset += stride * (item % extent)
        else:
            raise IndexError(f"index {item} is out of bounds for axis {axis} with size {extent} of {form}")
        axis += 1
    return tuple(shape), tuple(strides), offset, not shape and ... not in key
