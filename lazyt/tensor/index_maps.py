"""Builds the nodes that read other nodes by position: index maps and gathers."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from lazyt.ir import layout, views
from lazyt.ir.dtypes import INT64, DType
from lazyt.ir.kinds.index_map import AxisMap, repeats_along
from lazyt.ir.layout import Order, Shape
from lazyt.ir.node import FORM_CACHE_SIZE, GATHER, INDEX_MAP, Node, computed_form, derived, index_form, scalar
from lazyt.runtime.device import Device


@lru_cache(maxsize=FORM_CACHE_SIZE)
def _position_leaf(length: int, axis: int, rank: int) -> Node:
    """One node for all who ask, so that a kernel works out equal maps once."""
    shape = tuple(length if each == axis else 1 for each in range(rank))
    return Node(index_form(shape, layout.dense_strides(shape, layout.c_order(rank), 1)))


def positions(length: int, axis: int, rank: int, device: Device) -> Node:
    """0, 1, 2... along one of `rank` axes."""
    leaf = _position_leaf(length, axis, rank)
    return views.converted(leaf, INT64, leaf.form.shape, layout.c_order(rank), device=device)


def index_map(
    op: str, map: AxisMap, sources: Sequence[Node], dtype: DType, shape: Shape, order: Order, device: Device
) -> Node:
    """The pieces count the sources from 1. No source is empty, unless the result is."""
    if 0 in shape:
        return views.converted(scalar(0, dtype), dtype, shape, order, device=device)
    for source in sources if device.is_remote else ():
        if not repeats_along(source.form, map.axis):
            raise _not_on(device, source)
    form = computed_form(
        INDEX_MAP, op, (INT64, *[dtype] * len(sources)), dtype, shape, order, device, map=map
    )
    return derived(form, _position_leaf(shape[map.axis], map.axis, len(shape)), *sources)


def gather(
    source: Node, follows: Sequence[int | None], indices: Sequence[Node], shape: Shape, order: Order
) -> Node:
    """The indices are int64, and within their axes."""
    dtype, device = source.form.dtype, source.form.device
    if 0 in shape or not source.form.size:
        return views.converted(scalar(0, dtype), dtype, shape, order, device=device)
    if device.is_remote:
        raise _not_on(device, source)
    form = computed_form(GATHER, "gather", (), dtype, shape, order, device, not shape, follows=tuple(follows))
    return derived(form, source, *indices)


def _not_on(device: Any, source: Node) -> Exception:
    return device.lacks(f"reading {source.form} at computed positions (index arrays, concat, pad, roll)")
