"""Python's operators on tensors, made from the op table.

On small arrays the time goes into building nodes, so the common cases take a short path.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lazyt.ir.dtypes import BOOL
from lazyt.ir.node import DATA, Form, Node, scalar
from lazyt.ir.ops import OPS, UFUNC_OPS, Op
from lazyt.ir.promotion import ufunc_rule
from lazyt.ir.templates import remember
from lazyt.ir.views import converted
from lazyt.runtime.writes import write
from lazyt.tensor.assignment import check_result_dtype, check_writable, runs_now, store_result
from lazyt.tensor.operands import is_array_like, is_cupy_array, operands
from lazyt.tensor.pointwise import POW, apply, power_operator
from lazyt.tensor.tensor import Tensor, blank_node, computed, method, wrap

IN_PLACE: list[str] = []
_NUMPYS = np.ndarray.__array_ufunc__

# A `Rule` for one number, as a plain tuple, which unpacks three times as fast as a named one.
_NumberRule = tuple[Form, Form, Callable[[Any], Any]]


def unary(op: Op) -> Callable[[Tensor], Tensor]:
    forms: dict[Form, Form] = {}

    def operator(self: Tensor) -> Tensor:
        node = self._node
        form = forms.get(node.form) or remember(forms, node.form, ufunc_rule(op, None, None, node.form).form)
        return computed(form, (node,), node.depth + 1)

    return operator


def binary(op: Op, reflected: bool, otherwise: Callable[[Tensor, Any], Any]) -> Callable[[Tensor, Any], Any]:
    """The short path for a tensor with another, or with a Python number."""
    forms: dict[tuple[Form, Form], Form] = {}
    with_float: dict[Form, _NumberRule] = {}
    with_int: dict[Form, _NumberRule] = {}

    def number_rule(form: Form, kind: type) -> _NumberRule:
        result, (number,) = ufunc_rule(op, None, None, *((kind, form) if reflected else (form, kind)))
        return result, *number

    def operator(self: Tensor, other: Any) -> Any:
        node = self._node
        kind: Any = type(other)
        if kind is Tensor and not reflected:
            second = other._node
            pair = node.form, second.form
            form = forms.get(pair) or remember(forms, pair, ufunc_rule(op, None, None, *pair).form)
            return computed(
                form, (node, second), (node.depth if node.depth > second.depth else second.depth) + 1
            )
        if kind is not float and kind is not int:
            return otherwise(self, other)
        rules, key = with_float if kind is float else with_int, node.form
        form, described, convert = rules.get(key) or remember(rules, key, number_rule(key, kind))
        try:
            value = other if convert is kind else convert(other)
        except OverflowError:
            return otherwise(self, other)
        second = blank_node()  # spelled out, as in `computed`
        second.form = described
        second.args = ()
        second.depth = second.runs = 0
        second.value = value
        second.buffer = None
        second.viewed = False
        return computed(form, (second, node) if reflected else (node, second), node.depth + 1)

    return otherwise if op is POW else operator


def _builder(op: Op) -> Callable[..., Node]:
    return power_operator if op is POW else partial(apply, op)


def has_own_ufuncs(value: Any) -> bool:
    if isinstance(value, Tensor) or getattr(type(value), "__array_ufunc__", _NUMPYS) is _NUMPYS:
        return False
    return not is_cupy_array(type(value))  # which is a bare array, as an ndarray is


def _binary_operator(op: Op, reflected: bool) -> Callable[[Tensor, Any], Any]:
    build = _builder(op)

    def general(self: Tensor, other: Any) -> Any:
        if other is None and op.name in ("equal", "not_equal"):
            form = self._node.form
            answer = scalar(op.name == "not_equal", BOOL)
            return wrap(converted(answer, BOOL, form.shape, form.order(), not form.shape, form.device))
        if not is_array_like(other):
            return NotImplemented
        pair = (other, self) if reflected else (self, other)
        if op.typed_like and has_own_ufuncs(other):
            return op.typed_like(*pair)  # as for an ndarray, which lets that type keep its labels
        return wrap(build(*operands(pair)))

    def power(self: Tensor, other: Any) -> Any:
        if type(other) is int and other == 2 and not self._node.form.is_scalar:
            return _square(self)
        return general(self, other)

    return power if op is POW and not reflected else binary(op, reflected, general)


_square = unary(OPS["square"])


def _in_place(op: Op) -> Callable[[Tensor, Any], Any]:
    build, plain = _builder(op), _binary_operator(op, reflected=False)

    def general(self: Tensor, other: Any) -> Any:
        # For a scalar, Python then falls back on the plain operator, and rebinds the name.
        if self._node.form.is_scalar or not is_array_like(other):
            return NotImplemented
        check_writable(op.name, self._node)
        now = runs_now(self, [other])
        given = operands((self, other), borrow=now)
        try:
            result = build(*given)
        except ValueError:
            check_result_dtype(op, given, self)
            raise
        store_result(op.name, self, result)
        return self.eval() if now else self

    def operator(self: Tensor, other: Any) -> Any:
        """The short path, for data whose dtype and shape the result has."""
        node, form = self._node, self._node.form
        is_writable = form.kind is DATA and not (form.readonly or form.is_scalar or form.device.is_remote)
        if is_writable and type(self) is Tensor and type(other) in (Tensor, float, int):
            try:
                result = plain(self, other)._node
            except ValueError:  # NumPy may report another fault first
                return general(self, other)
            if result.form.dtype is form.dtype and result.form.shape == form.shape:
                write(node, result)
                return self
        return general(self, other)

    return operator


def _attach(name: str, function: Any) -> None:
    """Under its public name, or cloudpickle would take it by value, with all that it remembers."""
    function.__module__, function.__qualname__ = "lazyt", f"Tensor.{name}"
    method(name)(function)


for _op in UFUNC_OPS:
    if not _op.operator:
        continue
    if _op.arity == 1:
        _attach(f"__{_op.operator}__", unary(_op))
        continue
    _attach(f"__{_op.operator}__", _binary_operator(_op, reflected=False))
    if not _op.is_predicate:
        _attach(f"__r{_op.operator}__", _binary_operator(_op, reflected=True))
        IN_PLACE.append(f"__i{_op.operator}__")
        _attach(IN_PLACE[-1], _in_place(_op))


@method("__divmod__")
def _divmod(self: Tensor, other: Any) -> Any:
    return (self // other, self % other) if is_array_like(other) else NotImplemented


@method("__rdivmod__")
def _reflected_divmod(self: Tensor, other: Any) -> Any:
    if not is_array_like(other):
        return NotImplemented
    return tuple(wrap(apply(OPS[name], *operands((other, self)))) for name in ("floor_divide", "remainder"))


@method("__bool__")
def _truth(self: Tensor) -> bool:
    form = self._node.form
    if form.size != 1:
        raise ValueError(f"the truth value of {form} is ambiguous; use any() or all()")
    return form.device.truth(self._node) if form.device.is_symbolic else bool(self.item())
