"""`np.add.at` and its like: updates through index arrays, in which every occurrence of an index counts."""

from typing import Any

import numpy as np

from lazyt.functions.indexing import can_scatter_into, index_arrays, parsed, places_in_memory, places_of
from lazyt.ir import layout, views
from lazyt.ir.dtypes import BOOL, DType, supported
from lazyt.ir.node import Node
from lazyt.ir.numpy_version import NUMBERS_ARE_WEAK_IN_METHODS
from lazyt.ir.ops import OPS
from lazyt.ir.reductions import REDUCTIONS, UFUNC_REDUCTIONS
from lazyt.ir.scatters import ADD, is_crowded
from lazyt.runtime.recording import current
from lazyt.runtime.tape import tapes_over
from lazyt.tensor.assignment import store
from lazyt.tensor.checks import Check, postponed, settle
from lazyt.tensor.library import NoCounterpartError
from lazyt.tensor.operands import array_node
from lazyt.tensor.pointwise import apply
from lazyt.tensor.scatters import WORTH_A_KERNEL, has_kernel, is_pending, scatter_into, tally
from lazyt.tensor.tensor import Tensor

UPDATING_UFUNCS = {*UFUNC_REDUCTIONS, np.subtract}


def is_weak_in_methods(value: Any) -> bool:
    """Whether it takes its dtype from the other operand of `ufunc.at` or `ufunc.outer`."""
    return NUMBERS_ARE_WEAK_IN_METHODS and type(current(value)) in (int, float, complex)


def _working_dtype(ufunc: np.ufunc, target: DType, values: DType | type) -> DType:
    try:
        first, *others = ufunc.resolve_dtypes((target, values, None))
    except TypeError:
        raise NoCounterpartError from None
    is_same_kind = first.kind == target.kind or {first.kind, target.kind} == {"i", "u"}
    if not is_same_kind or any(each != first for each in others):
        raise NoCounterpartError
    return supported(first)


def update_at(ufunc: np.ufunc, target: Any, key: Any, values: Any) -> None:
    """Raises `NoCounterpartError`, with nothing changed, for what is left to the library."""
    if type(target) is not Tensor or target._node.form.readonly or not can_scatter_into(target._node.form):
        raise NoCounterpartError
    form = target._node.form
    items = parsed(key, form)[0]
    if is_weak_in_methods(values):
        dtype = _working_dtype(ufunc, form.dtype, type(current(values)))
        value = apply(OPS["positive"], values, dtype=dtype, device=form.device)
    else:
        value = array_node(values, form.device)
    dtype, arrays = _working_dtype(ufunc, form.dtype, value.form.dtype), index_arrays(items)
    if not arrays or value.form.device is not form.device:
        raise NoCounterpartError
    reduction = UFUNC_REDUCTIONS[np.add if ufunc is np.subtract else ufunc]
    op = (reduction.on_bool if dtype is BOOL else "") or reduction.name
    is_differentiated = dtype.kind == "f" and bool(tapes_over(target._node, value))

    checks: list[Check] = []
    with postponed(checks):
        places = places_of(form, items, layout.dense_strides(form.shape, form.order("C"), 1))
    count, fits = (
        places.form.size,
        layout.broadcast([value.form.shape, places.form.shape]) == places.form.shape,
    )
    is_worth_it = is_differentiated or count >= WORTH_A_KERNEL or is_pending([value, *arrays])
    if not (fits and is_worth_it and has_kernel(places.form, dtype)) or (is_differentiated and op != "sum"):
        raise NoCounterpartError
    if ufunc is np.subtract:
        value = apply(OPS["negative"], views.converted(value, dtype, value.form.shape, value.form.order()))

    in_any_order = op == "sum" or (dtype is form.dtype and not (op == "prod" and dtype.kind == "f"))
    in_any_order &= not (dtype.kind == "f" and form.device.sums_in_order)
    if is_differentiated or (in_any_order and is_crowded(count, form.size)):
        totals = tally(ADD if op == "sum" else op, places, value, dtype, form.size, in_any_order=True)
        settle(checks, [totals])
        store(target, _combined(op, target._node, totals))
        return
    settle(checks)
    scatter_into(target.eval()._node, op, places_in_memory(form, items), value, dtype)


def _combined(op: str, old: Node, totals: Node) -> Node:
    return apply(OPS[REDUCTIONS[op].combine], old, views.reshaped(totals, old.form.shape))
