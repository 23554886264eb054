"""The pointwise functions and methods: those of the op table, then the few with rules of their own."""

import builtins
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lazyt.api.apply import apply, common_dtype, select
from lazyt.api.assignment import can_extend, destination, store_result, with_out
from lazyt.api.operands import Operand, array_node, array_operand, device_among, operand, operands
from lazyt.api.operators import unary
from lazyt.api.tensor import Tensor, method, wrap
from lazyt.ir import dtypes, views
from lazyt.ir.dtypes import BOOL, FLOAT16
from lazyt.ir.node import Node
from lazyt.ir.ops import OPS, UFUNC_OPS, Op


def call(op: Op, args: Sequence[Any], out: Any = None, where: Any = True, dtype: Any = None) -> Any:
    """An op, called as NumPy's ufuncs are."""
    if len(args) == op.arity + 1 and out is None:
        *args, out = args
    if len(args) != op.arity:
        raise TypeError(f"{op.name}() takes {op.arity} operand{'s' * (op.arity > 1)}, not {len(args)}")
    dtype = None if dtype is None else dtypes.supported(dtype)
    if out is None:
        if where is not True:
            raise TypeError(f"{op.name}: where= needs out=, for the values of the other elements")
        return wrap(apply(op, *operands(args), dtype=dtype))
    target = destination(op.name, out)
    borrow, device = not can_extend(target), target._node.form.device
    result = apply(op, *operands(args, target, borrow), dtype=dtype, device=device)
    if where is not True:
        mask, form = array_operand(where, device, borrow), target._node.form
        if mask.form.dtype is not BOOL:
            raise TypeError(f"{op.name}: where must be of dtype bool, not {mask.form.dtype}")
        if np.can_cast(result.form.dtype, form.dtype, "same_kind"):  # else the store reports it
            result = select(mask, views.copied(result, form.dtype), target._node)
    store_result(op.name, target, result)
    return out[0] if isinstance(out, tuple) else out


def _function(op: Op) -> Callable[..., Tensor]:
    quickly = unary(op) if op.arity == 1 else None

    def function(*args: Any, out: Any = None, where: Any = True, dtype: Any = None) -> Tensor:
        if (
            quickly
            and len(args) == 1
            and type(args[0]) is Tensor
            and out is None
            and where is True
            and dtype is None
        ):
            return quickly(args[0])
        return call(op, args, out, where, dtype)

    function.__name__ = function.__qualname__ = op.name
    function.__module__ = "lazyt"
    parameters = "x" if op.arity == 1 else "x1, x2"
    function.__doc__ = (
        f"{op.name}({parameters}, out=None, *, where=True, dtype=None)\n\nElement by element, lazily."
    )
    return method(*op.names)(function)


FUNCTIONS = {name: function for op in UFUNC_OPS for function in [_function(op)] for name in op.names}


def where(condition: Any, x1: Any, x2: Any, /) -> Tensor:
    """The element of `x1` where `condition` is true, and else that of `x2`."""
    return wrap(select(*operands((condition, x1, x2))))


@method()
def clip(
    x: Any, /, min: Any = None, max: Any = None, out: Any = None, *, a_min: Any = None, a_max: Any = None
) -> Tensor:
    """Limit the values to a range. Either bound may be None, and NaN anywhere gives NaN."""
    if (min is not None and a_min is not None) or (max is not None and a_max is not None):
        raise TypeError("clip: give each bound once, as min and max or as a_min and a_max")
    low, high = a_min if min is None else min, a_max if max is None else max
    node = array_node(x, device_among((low, high, out)))
    if node.form.dtype.kind in "iu":  # a Python integer beyond the dtype's range limits nothing
        values = dtypes.integer_range(node.form.dtype)
        low = None if type(low) is int and low <= values[0] else low
        high = None if type(high) is int and high >= values[-1] else high
    bounds = {
        OPS[name]: operand(b, node.form.device)
        for name, b in (("maximum", low), ("minimum", high))
        if b is not None
    }
    dtype = common_dtype([node, *bounds.values()])
    # Between 0.0 and -0.0, NumPy keeps the value if both bounds are scalars, and otherwise the bound.
    keeps_value = len(bounds) == 2 and dtype is not FLOAT16 and all(map(_is_single, bounds.values()))
    for op, bound in bounds.items():
        node = apply(op, *((bound, node) if keeps_value else (node, bound)), dtype=dtype)
    return with_out("clip", node if bounds else apply(OPS["positive"], node), out)


def _is_single(bound: Operand) -> bool:
    return not isinstance(bound, Node) or bound.form.size == 1


@method()
def round(x: Any, /, decimals: int = 0, out: Any = None) -> Tensor:
    """Round to `decimals` places, with ties to even."""
    node, decimals = array_node(x), operator.index(decimals)
    dtype = node.form.dtype
    if dtype.kind in "iu" and decimals >= 0:
        return with_out("round", apply(OPS["positive"], node), out)
    if not decimals:
        return with_out("round", apply(OPS["rint"], node), out)
    if dtype is BOOL:
        raise TypeError(f"round({node.form}): a bool has no decimals")
    scale = 1.0
    for _ in range(builtins.min(abs(decimals), 400)):  # one step at a time, for NumPy's bits
        scale *= 10
    there, back = (OPS["multiply"], OPS["divide"])[:: 1 if decimals > 0 else -1]
    result = apply(back, apply(OPS["rint"], apply(there, node, scale)), scale)
    return with_out("round", result if dtype.kind in "fc" else views.copied(result, dtype), out)


@method("__round__")
def _round_builtin(self: Tensor, ndigits: int | None = None) -> Any:
    return builtins.round(self._number("round")) if ndigits is None else round(self, ndigits)


def astype(x: Any, dtype: Any, /, *, copy: bool = True) -> Tensor:
    """The values converted to `dtype`, by C's rules."""
    return (x if isinstance(x, Tensor) else wrap(array_node(x))).astype(dtype, copy=copy)


@method("astype")
def _astype(
    self: Tensor, dtype: Any, order: str = "K", casting: Any = "unsafe", *, copy: bool = True
) -> Tensor:
    """The values converted to `dtype`, by C's rules. The result has native byte order."""
    form, wanted = self._node.form, dtypes.supported(dtype)
    if not np.can_cast(self.dtype, dtype, casting):
        raise TypeError(f"astype: cannot cast {form} to {wanted} according to the rule {casting!r}")
    if not copy and self.dtype == np.dtype(dtype) and (order == "K" or form.is_laid_out(order)):
        return self
    return wrap(views.copied(self._node, wanted, order))
