"""The pointwise functions and methods: those of the op table, then the few with rules of their own."""

import builtins
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lazyt.ir import dtypes, layout, views
from lazyt.ir.dtypes import BOOL, FLOAT16
from lazyt.ir.node import Node, computed_form, derived, scalar
from lazyt.ir.ops import OPS, UFUNC_OPS, Op
from lazyt.ir.promotion import result_form, retyped_rule
from lazyt.runtime.evaluate import materialized
from lazyt.runtime.handles import Handle
from lazyt.system import supported
from lazyt.tensor.assignment import check_result_dtype, destination, runs_now, store_result, with_out
from lazyt.tensor.operands import (
    Operand,
    array_node,
    array_operand,
    device_among,
    may_borrow,
    number,
    operand,
    operands,
)
from lazyt.tensor.operators import binary, unary
from lazyt.tensor.pointwise import apply, common_dtype, select
from lazyt.tensor.registry import fuses, is_view
from lazyt.tensor.selections import Selection, on_wholes
from lazyt.tensor.tensor import Function, Tensor, attribute, method, wrap

# On ARM, `maximum` takes 0.0 for more than -0.0, but NumPy's `clip` does not.
_ORDERS_ZEROS = supported.processor() != "x86_64"


def _keeping_selections(function: Callable[..., Tensor], *args: Any) -> Tensor:
    result = on_wholes(function, args) if Selection in map(type, args) else None
    return function(*args) if result is None else result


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
        return _keeping_selections(lambda *args: wrap(apply(op, *operands(args), dtype=dtype)), *args)
    target = destination(op.name, out)
    borrow, device = runs_now(target, args), target._node.form.device
    given = operands(args, target, borrow)
    try:
        result = apply(op, *given, dtype=dtype, device=device)
    except ValueError:
        check_result_dtype(op, given, target, dtype)
        raise
    if where is not True:
        mask, form = array_operand(where, device, borrow and may_borrow([*args, target])), target._node.form
        if mask.form.dtype is not BOOL:
            raise TypeError(f"{op.name}: where must be of dtype bool, not {mask.form.dtype}")
        if np.can_cast(result.form.dtype, form.dtype, "same_kind"):  # else the store reports it
            result = select(mask, views.copied(result, form.dtype), target._node)
    store_result(op.name, target, result)
    if borrow:
        target.eval()
    return out[0] if isinstance(out, tuple) else out


_SCALED = (OPS["add"], OPS["subtract"])


def _function(op: Op) -> Callable[..., Tensor]:
    arity = op.arity
    quickly: Any = unary(op) if arity == 1 else binary(op, False, lambda *args: call(op, args))

    def function(*args: Any, **keywords: Any) -> Tensor:
        if not keywords and len(args) == arity and type(args[0]) is Tensor:
            return quickly(args[0]) if arity == 1 else quickly(args[0], args[1])
        if op in _SCALED and "alpha" in keywords and len(args) > 1:
            args = (args[0], _scaled(op, args, keywords.pop("alpha")), *args[2:])
        if unknown := keywords.keys() - {"out", "where", "dtype"}:
            raise TypeError(f"{op.name}() got an unexpected keyword argument {unknown.pop()!r}")
        return call(op, args, **keywords)

    function.__name__ = function.__qualname__ = op.name
    parameters = "x" if op.arity == 1 else "x1, x2"
    function.__doc__ = f"{op.name}({parameters}, out=None, *, where=True, dtype=None): element by element."
    return three_forms(*op.names)(function)


def _scaled(op: Op, args: Sequence[Any], alpha: Any) -> Any:
    """`alpha` times the second operand, in the dtype that all three promote to."""
    alpha = number(op.name, "alpha", alpha, "biufc")
    if type(alpha) is int and alpha == 1:
        return args[1]
    a, b, factor = operands((*args[:2], alpha))
    scaled = apply(OPS["multiply"], factor, b, dtype=common_dtype([a, b, factor]), device=device_among(args))
    return _Operand(scaled)


class _Operand(Handle):
    """A node as an argument. It is no tensor, so a write need not keep its value."""

    __slots__ = ()

    def __init__(self, node: Node) -> None:
        self._node = node


def three_forms(*names: str) -> Callable[[Function], Function]:
    """Give a function that takes `out=` its method, and the method that works in place."""

    def attach(function: Function) -> Function:
        def in_place(self: Tensor, *args: Any, **keywords: Any) -> Tensor:
            return function(self, *args, out=self, **keywords)

        in_place.__name__, in_place.__doc__ = f"{names[0]}_", f"`{names[0]}`, in place. Returns this tensor."
        method(*(f"{name}_" for name in names))(in_place)
        return fuses(method(*names)(function))

    return attach


FUNCTIONS = {name: function for op in UFUNC_OPS for function in [_function(op)] for name in op.names}


@method()
def _applied(self: Tensor, name: str, *others: Tensor) -> Tensor:
    """One of the ops that have no public function, in this tensor's dtype."""
    nodes = [each._node for each in (self, *others)]
    return wrap(derived(retyped_rule(OPS[name], nodes[0].form.dtype, None, *(n.form for n in nodes)), *nodes))


@fuses
def where(condition: Any, x1: Any = None, x2: Any = None, /) -> Any:
    """The element of `x1` where `condition` holds, and else that of `x2`. With neither, `nonzero`."""
    if x1 is None and x2 is None:
        return wrap(array_node(condition)).nonzero()
    if x1 is None or x2 is None:
        raise ValueError("where: either both or neither of x1 and x2 should be given")
    return _keeping_selections(lambda *args: wrap(select(*operands(args))), condition, x1, x2)


@three_forms("clip", "clamp")
def clip(
    x: Any, /, min: Any = None, max: Any = None, out: Any = None, *, a_min: Any = None, a_max: Any = None
) -> Tensor:
    """Limit the values to a range. Either bound may be None, and NaN anywhere gives NaN."""
    if (min is not None and a_min is not None) or (max is not None and a_max is not None):
        raise TypeError("clip: give each bound once, as min and max or as a_min and a_max")
    low, high = a_min if min is None else min, a_max if max is None else max
    if type(x) is Selection and out is None and (result := on_wholes(clip, (x, low, high))) is not None:
        return result
    node = array_node(x, device_among((low, high, out)))
    if node.form.dtype.kind in "iu":  # a Python integer beyond the dtype's range limits nothing
        values = dtypes.integer_range(node.form.dtype)
        low = None if type(low) is int and low <= values[0] else low
        high = None if type(high) is int and high >= values[-1] else high
    given = {OPS["maximum"]: low, OPS["minimum"]: high}
    bounds = {op: operand(bound, node.form.device) for op, bound in given.items() if bound is not None}
    dtype = common_dtype([node, *bounds.values()])
    # Between 0.0 and -0.0, NumPy keeps the value if both bounds are scalars, and otherwise the bound.
    keeps_value = len(bounds) == 2 and dtype is not FLOAT16 and all(map(_is_single, bounds.values()))
    forms = [each.form for each in (node, *bounds.values()) if isinstance(each, Node)]
    for op, bound in bounds.items():
        node = apply(op, *((bound, node) if keeps_value else (node, bound)), dtype=dtype)
        if _ORDERS_ZEROS and len(bounds) == 2 and dtype in (dtypes.FLOAT32, dtypes.FLOAT64):
            node = _with_op(node, "at_least" if op.name == "maximum" else "at_most")
    if len(forms) == 3 and len(node.form.shape) > 1:  # all three decide the layout together
        node = _laid_out(node, node.form.dtype, layout.result_order(*forms))
    return with_out("clip", node if bounds else apply(OPS["positive"], node), out)


def _with_op(node: Node, name: str) -> Node:
    form = node.form
    typed = form.operand_dtypes, form.dtype, form.shape, form.order(), form.device, form.is_scalar
    return derived(computed_form(form.kind, name, *typed), *node.args)


def _laid_out(node: Node, dtype: dtypes.DType, order: layout.Order) -> Node:
    form = node.form
    if form.dtype is dtype and layout.is_dense(form.shape, form.strides, order, dtype.itemsize):
        return node
    return views.converted(node, dtype, form.shape, order, form.is_scalar)


def _is_single(bound: Operand) -> bool:
    return not isinstance(bound, Node) or bound.form.size == 1


@three_forms("round")
def round(x: Any, /, decimals: int = 0, out: Any = None, *, ties: str = "even") -> Tensor:
    """Round to `decimals` places. Ties go to even, or with `ties="away"` away from zero."""
    if ties not in ("even", "away"):
        raise ValueError(f"round: ties must be 'even' or 'away', not {ties!r}")
    node, decimals = array_node(x), operator.index(decimals)
    dtype = node.form.dtype
    if dtype.kind == "c" and ties == "away":
        raise TypeError(f"round({node.form}): complex numbers round only to even")

    def to_integer(node: Node) -> Node:
        even = apply(OPS["rint"], node)
        form = even.form
        return (
            even
            if ties == "even"
            else derived(retyped_rule(OPS["round_away"], form.dtype, None, node.form), node)
        )

    if dtype.kind in "iu" and decimals >= 0:
        form = node.form  # NumPy copies it, which lays out a broadcast otherwise than a ufunc does
        return with_out("round", views.converted(node, dtype, form.shape, form.order(), form.is_scalar), out)
    if not decimals:
        return with_out("round", to_integer(node), out)
    if dtype is BOOL:
        raise TypeError(f"round({node.form}): a bool has no decimals")
    if dtype.kind == "c":
        parts = [round(_part(node, name), decimals)._node for name in ("real", "imag")]
        forms = [part.form for part in parts]
        form = result_form(OPS["from_parts"], forms, [forms[0].dtype, forms[1].dtype, dtype], None)
        return with_out("round", _laid_out(derived(form, *parts), dtype, node.form.order("C")), out)
    scale = 1.0
    for _ in range(builtins.min(abs(decimals), 400)):  # one step at a time, for NumPy's bits
        scale *= 10
    multiply, divide = OPS["multiply"], OPS["divide"]
    there, back = (multiply, divide) if decimals > 0 else (divide, multiply)
    result = apply(back, to_integer(apply(there, node, scale)), scale)
    return with_out("round", _laid_out(result, dtype, node.form.order("A")), out)


@method("__round__")
def _round_builtin(self: Tensor, ndigits: int | None = None) -> Any:
    return builtins.round(self._number("round")) if ndigits is None else round(self, ndigits)


def _part(node: Node, name: str) -> Tensor:
    """A cluster takes apart only stored numbers."""
    if node.form.device.is_remote:
        node = materialized(node)
    return wrap(views.part(node, name))


@method()
def _with_imag(self: Tensor, imag: Tensor) -> Tensor:
    """The complex numbers that have these two parts."""
    dtype = dtypes.supported(np.result_type(self.dtype, imag.dtype, np.float32))
    forms = [self._node.form, imag._node.form]
    form = result_form(OPS["from_parts"], forms, [dtype, dtype, dtypes.complex_of(dtype)], None)
    return wrap(derived(form, self._node, imag._node))


@is_view
def real(x: Any, /) -> Tensor:
    """The real parts."""
    x = x if isinstance(x, Tensor) else wrap(array_node(x))
    return _part(x._node, "real") if x.dtype.kind == "c" else x


@is_view
def imag(x: Any, /) -> Tensor:
    """The imaginary parts: read-only zeros, unless the dtype is complex."""
    node = array_node(x)
    form = node.form
    if form.dtype.kind == "c":
        return _part(node, "imag")
    zero = views.converted(scalar(0, form.dtype), form.dtype, (), (), form.is_scalar, form.device)
    return wrap(zero if form.is_scalar else views.broadcast_to(zero, form.shape))


@fuses
def angle(z: Any, /, deg: bool = False) -> Tensor:
    """The angle from the positive real axis, from -pi to pi, or in degrees."""
    node = array_node(z)
    sides = (_part(node, "imag"), _part(node, "real")) if node.form.dtype.kind == "c" else (0, wrap(node))
    radians = call(OPS["atan2"], sides)
    return radians * (180 / np.pi) if deg else radians


def _set_part(name: str, self: Tensor, value: Any) -> None:
    form = self._node.form
    if form.is_scalar:
        raise AttributeError(
            f"{name}: this {form.dtype} stands for a NumPy scalar, which cannot be written to"
        )
    if name == "imag" and form.dtype.kind != "c":
        raise TypeError(f"imag: {form} has no imaginary part to set")
    getattr(self, name)[...] = value


attribute("real", real, partial(_set_part, "real"))
attribute("imag", imag, partial(_set_part, "imag"))


@fuses
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Tensor:
    """The values converted to `dtype`, by C's rules."""
    result = (x if isinstance(x, Tensor) else wrap(array_node(x))).astype(dtype, copy=copy)
    return result if device is None else result.to_device(device)


@method("astype")
def _astype(
    self: Tensor, dtype: Any, order: str = "K", casting: Any = "unsafe", subok: bool = True, copy: bool = True
) -> Tensor:
    """The values converted to `dtype`, by C's rules. The result has native byte order."""
    form, wanted = self._node.form, dtypes.supported(dtype)
    if not np.can_cast(self.dtype, dtype, casting):
        raise TypeError(f"astype: cannot cast {form} to {wanted} according to the rule {casting!r}")
    if not copy and self.dtype == np.dtype(dtype) and (order == "K" or form.is_laid_out(order)):
        return self
    return wrap(views.copied(self._node, wanted, order))
