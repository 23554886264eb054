"""Builds the node of a reduction or a scan."""

from functools import lru_cache

from lazyt.ir import layout
from lazyt.ir.dtypes import BOOL, FLOAT32, FLOAT64, INT64, DType
from lazyt.ir.node import (
    FORM_CACHE_SIZE,
    POINTWISE,
    REDUCTION,
    SCAN,
    Form,
    Node,
    computed_form,
    derived,
    scalar,
)
from lazyt.ir.reductions import REDUCTIONS, operand_dtype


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
        node = scalar(REDUCTIONS[name].start(form.dtype), form.dtype)
    return derived(form, node)


def _is_across_rows(source: Form, axes: tuple[int, ...], dtype: DType) -> bool:
    """Then NumPy's inner loop runs along a kept axis, so it adds in the order of memory, and not in pairs."""
    steps = {axis: abs(source.strides[axis]) for axis, extent in enumerate(source.shape) if extent > 1}
    is_clear = bool(steps) and len({0, *steps.values()}) > len(steps)
    return is_clear and dtype in (FLOAT32, FLOAT64) and min(steps, key=steps.__getitem__) not in axes


@lru_cache(maxsize=FORM_CACHE_SIZE)
def _reduction_form(
    name: str,
    source: Form,
    axes: tuple[int, ...],
    keepdims: bool,
    dtype: DType | None,
    order: layout.Order | None,
) -> Form:
    reduction = REDUCTIONS[name]
    dtype = operand_dtype(name, source, dtype)
    if dtype is BOOL and reduction.on_bool:
        name = reduction.on_bool
    if name == "sum" and source.device.sums_in_order and not order and _is_across_rows(source, axes, dtype):
        name = "sum_in_order"
    rank = len(source.shape)
    kept = [axis for axis in range(rank) if keepdims or axis not in axes]
    shape = tuple(1 if axis in axes else source.shape[axis] for axis in kept)
    order = layout.c_order(rank) if reduction.finds_position else order or layout.result_order(source)
    order = tuple(kept.index(axis) for axis in order if axis in kept)
    result = INT64 if reduction.finds_position else dtype
    if source.size:
        return computed_form(REDUCTION, name, (dtype,), result, shape, order, source.device, not shape, axes)
    return computed_form(POINTWISE, "cast", (result,), result, shape, order, source.device, not shape)


def scanned(name: str, node: Node, axis: int, dtype: DType) -> Node:
    """`axis` is not negative, and `dtype` is that of the totals."""
    return derived(_scan_form(name, node.form, axis, dtype), node)


@lru_cache(maxsize=FORM_CACHE_SIZE)
def _scan_form(name: str, source: Form, axis: int, dtype: DType) -> Form:
    result = (dtype,), dtype, source.shape, layout.result_order(source), source.device
    if not source.size or source.shape[axis] == 1:
        return computed_form(POINTWISE, "cast", *result)
    name = (dtype is BOOL and REDUCTIONS[name].on_bool) or name
    return computed_form(SCAN, name, *result, axes=(axis,))
