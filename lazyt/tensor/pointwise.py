"""Builds the node of a pointwise operation, with NumPy's special cases."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import nan
from typing import Any

import numpy as np

from lazyt.ir import dtypes, promotion
from lazyt.ir.complex_numbers import MULTIPLIED_OUT
from lazyt.ir.dtypes import BOOL, FLOAT16, DType
from lazyt.ir.node import SCALAR, Node, derived, scalar
from lazyt.ir.ops import OPS, Op
from lazyt.ir.promotion import Promoted, ufunc_rule
from lazyt.ir.views import shaped_like
from lazyt.runtime.device import Device
from lazyt.runtime.recording import Variable, current
from lazyt.runtime.tape import tapes_over
from lazyt.tensor.checks import check_range
from lazyt.tensor.operands import Operand, chosen_device

POW = OPS["pow"]
_COMPARISONS = {
    OPS[name] for name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
}
_INTEGER_POWERS: dict[float, Op] = {
    1: OPS["positive"],
    2: OPS["square"],
    3: OPS["cube"],
    4: OPS["fourth_power"],
}
_FLOAT_POWERS = {**_INTEGER_POWERS, 0.5: OPS["sqrt"], -1: OPS["reciprocal"]}


def promoted(operands: Sequence[Operand]) -> list[Promoted]:
    return [each.form if isinstance(each, Node) else type(current(each)) for each in operands]


def _converted(number: Any, convert: Callable[[Any], Any]) -> Any:
    return number.mapped(convert) if isinstance(number, Variable) else convert(number)


def apply(
    op: Op, *operands: Operand, dtype: DType | None = None, device: Device | None = None, as_is: bool = False
) -> Node:
    """`device` is for operands that are all scalars. `as_is` forgoes the short cuts of `power`."""
    form, scalars = ufunc_rule(op, device or chosen_device(), dtype, *promoted(operands))
    pending = iter(scalars)
    nodes = []
    for each in operands:
        if not isinstance(each, Node):
            described, convert = next(pending)
            try:
                each = Node(described, value=_converted(each, convert))
            except OverflowError as error:
                has_bools = any(isinstance(other, Node) and other.form.dtype is BOOL for other in operands)
                if op in _COMPARISONS and described.dtype.kind in "iu" and not has_bools:
                    return shaped_like(scalar(_compared_out_of_range(op, operands), BOOL), form)
                raise OverflowError(f"{promotion.describe(op.name, promoted(operands))}: {error}") from None
        nodes.append(each)
    node = derived(form, *nodes)
    return checked_power(node) if op is POW and not as_is else node


def _compared_out_of_range(op: Op, operands: Sequence[Operand]) -> bool:
    """An integer beyond a dtype's range compares with all its values as it does with 0."""
    assert op.typed_like is not None
    return bool(op.typed_like(*(0 if isinstance(each, Node) else each for each in operands), dtype=object))


def checked_power(node: Node) -> Node:
    form, (base, exponent) = node.form, node.args
    is_known = exponent.form.kind is SCALAR and not isinstance(exponent.value, Variable)

    def refuse_negative(low: int, high: int = 0) -> None:
        if low < 0:
            described = promotion.describe("pow", forms)
            raise ValueError(f"{described}: Integers to negative integer powers are not allowed")

    forms = [base.form, exponent.form]
    if form.dtype.kind == exponent.form.dtype.kind == "i" and form.size and not form.device.is_symbolic:
        if is_known:
            refuse_negative(exponent.value)
        else:
            check_range(exponent, refuse_negative)
    if form.dtype.kind == "f" and (isinstance(exponent.value, Variable) or _is_one_exponent(node)):
        # The exponent is not known yet, so the kernel chooses among the short cuts.
        return derived(
            promotion.retyped_rule(OPS["power_by_number"], form.dtype, form.device, *forms), *node.args
        )
    if form.dtype.kind == "c":
        # The product has a case for 0, which would hide the derivatives there.
        return _multiplied_out(node, exponent.value) if is_known and not tapes_over(base) else node
    powers = _FLOAT_POWERS if form.dtype.kind == "f" else _INTEGER_POWERS
    simpler = powers.get(exponent.value) if is_known else None
    keeps_pow = form.dtype is FLOAT16 or base.form.is_scalar  # as NumPy does, for -0.0 and -inf
    if simpler is None or (keeps_pow and exponent.value == 0.5):
        return node
    return derived(promotion.retyped_rule(simpler, form.dtype, form.device, base.form), base)


def _multiplied_out(power: Node, exponent: complex) -> Node:
    """What a kernel's complex `pow` comes to for a small whole exponent, without the rest of it."""
    if exponent.imag or not 0 < abs(exponent.real) < MULTIPLIED_OUT or exponent.real % 1:
        return power
    dtype, device, n = power.form.dtype, power.form.device, int(exponent.real)

    def applied(name: str, *nodes: Node) -> Node:
        return derived(promotion.retyped_rule(OPS[name], dtype, device, *(x.form for x in nodes)), *nodes)

    times, base, one = partial(applied, "multiply_without_fma"), power.args[0], scalar(1, dtype)
    if 1 <= n <= 3:
        result = reduce(lambda product, factor: times(factor, product), [base] * n)
    else:
        result, square = one, base
        for bit in reversed(f"{abs(n):b}"):
            result, square = times(result, square) if bit == "1" else result, times(square, square)
        result = applied("divide", one, result) if n < 0 else result
    of_zero = scalar(0 if n > 0 else complex(nan, nan), dtype)
    return shaped_like(select(base, result, of_zero), power.form)


def _is_one_exponent(power: Node) -> bool:
    """Whether NumPy's loop would see an array exponent as a scalar, and so take its short cuts."""
    base, exponent = (arg.form for arg in power.args)
    if exponent.kind is SCALAR or exponent.size != 1 or power.form.dtype is FLOAT16 or base.is_scalar:
        return False
    return not exponent.shape or (base.shape != exponent.shape and bool(base.shape))


def power_operator(base: Operand, exponent: Operand) -> Node:
    """NumPy's `**` takes short cuts that differ from `power`."""
    if isinstance(base, Node) and not isinstance(exponent, Node) and not base.form.is_scalar:
        if type(exponent) is int and exponent == 2:
            return apply(OPS["square"], base)
        if type(exponent) is float and exponent == 0.5 and base.form.dtype.kind in "fc":
            return apply(OPS["sqrt"], base)
        if type(exponent) is int and exponent == -1 and base.form.dtype.kind == "c":
            return apply(OPS["reciprocal"], base)
    return apply(POW, base, exponent)


def common_dtype(operands: Sequence[Operand]) -> DType:
    return dtypes.supported(
        np.result_type(*(each.form.dtype if isinstance(each, Node) else current(each) for each in operands))
    )


def converted_operand(value: Operand, dtype: DType, device: Device) -> Node:
    """A Python integer that is out of range raises OverflowError."""
    if isinstance(value, Node):
        return derived(promotion.retyped_rule(OPS["cast"], dtype, device, value.form), value)
    return scalar(_converted(value, promotion.number_converter(dtype)), dtype)


def select(condition: Operand, chosen: Operand, otherwise: Operand) -> Node:
    """`np.where`, which wraps a Python integer that is out of range."""
    dtype = common_dtype([chosen, otherwise])

    def as_node(value: Operand, dtype: DType) -> Node:
        if isinstance(value, Node):
            return value
        if dtype.kind in "iu" and value not in dtypes.integer_range(dtype):
            value = np.where(True, current(value), dtype.type(0)).item()
        return converted_operand(value, dtype, chosen_device())

    nodes = [as_node(condition, BOOL), as_node(chosen, dtype), as_node(otherwise, dtype)]
    return derived(promotion.where_rule(dtype, chosen_device(), *(node.form for node in nodes)), *nodes)
