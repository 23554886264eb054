"""Reduction nodes: their dtypes and layouts, and the cases that need no loop."""

from functools import lru_cache

from lazyt.ir import layout
from lazyt.ir.dtypes import BOOL, INT64, UINT64, DType
from lazyt.ir.node import (
    FORM_CACHE_SIZE,
    POINTWISE,
    REDUCTION,
    Form,
    Node,
    computed_form,
    derived,
    scalar,
)
from lazyt.ir.ops import REDUCTIONS


def reduced(
    name: str,
    node: Node,
    axes: tuple[int, ...],
    keepdims: bool,
    dtype: DType | None = None,
    order: layout.Order | None = None,
) -> Node:
    """`axes` are sorted and not negative; `dtype` is NumPy's keyword; `order` replaces that of `node`."""
    form = _reduction_form(name, node.form, axes, keepdims, dtype, order)
    if form.kind is POINTWISE:
        node = scalar(REDUCTIONS[name].identity or 0, form.dtype)
    return derived(form, node)


@lru_cache(maxsize=FORM_CACHE_SIZE)
def _reduction_form(
    name: str,
    source: Form,
    axes: tuple[int, ...],
    keepdims: bool,
    dtype: DType | None,
    order: layout.Order | None,
) -> Form:
    if dtype is None:
        dtype = BOOL if name in ("any", "all") else source.dtype
        if name in ("sum", "prod") and dtype.kind in "biu":
            dtype = UINT64 if dtype.kind == "u" else INT64
    if dtype is BOOL:
        name = {"sum": "any", "max": "any", "prod": "all", "min": "all"}.get(name, name)
    rank = len(source.shape)
    kept = [axis for axis in range(rank) if keepdims or axis not in axes]
    shape = tuple(1 if axis in axes else source.shape[axis] for axis in kept)
    finds_position = REDUCTIONS[name].combine is None
    order = layout.c_order(rank) if finds_position else order or iteration_order(source)
    order = tuple(kept.index(axis) for axis in order if axis in kept)
    result = INT64 if finds_position else dtype
    if source.size:
        return computed_form(REDUCTION, name, (dtype,), result, shape, order, source.device, not shape, axes)
    return computed_form(POINTWISE, "cast", (result,), result, shape, order, source.device, not shape)


def iteration_order(*forms: Form) -> layout.Order:
    """The order in which NumPy's reductions visit the axes of an operand, and of its mask."""
    rank = len(forms[0].shape)
    return layout.result_order(rank, [layout.broadcast_strides(f.shape, f.strides, rank) for f in forms])
