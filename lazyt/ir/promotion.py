"""The form of a pointwise result: NumPy's promotion, broadcasting and layout, cached."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lazyt.ir import dtypes, layout
from lazyt.ir.dtypes import BOOL, FLOAT16, DType
from lazyt.ir.node import FORM_CACHE_SIZE, POINTWISE, Form, computed_form, scalar_form
from lazyt.ir.ops import OPS, Op

# An operand as promotion sees it: an array's form, or the type of a weak Python number.
Promoted: TypeAlias = Form | type


class Rule(NamedTuple):
    form: Form
    # For each Python number: the form of its node, and what checks and converts its value.
    scalars: tuple[tuple[Form, Callable[[Any], Any]], ...]


def describe(name: str, operands: Sequence[Promoted]) -> str:
    """An operation and its operands, to start an error message."""
    return f"{name}({', '.join(str(o) if isinstance(o, Form) else o.__name__ for o in operands)})"


def common_device(name: str, forms: Sequence[Form], default: Any) -> Any:
    devices = {form.device for form in forms} - {None}
    if len(devices) > 1:
        devices = {
            device for device in devices if device.is_symbolic
        } or devices  # a traced function's captures
    if len(devices) > 1:
        raise ValueError(
            f"{describe(name, forms)}: operands are on {' and '.join(sorted(map(str, devices)))}"
        )
    return devices.pop() if devices else default


def result_form(
    op: Op, operands: Sequence[Promoted], signature: Sequence[DType], device: Any, is_ufunc: bool = True
) -> Form:
    """`signature` has the dtypes that the operands are converted to, then the result's."""
    forms = [operand for operand in operands if isinstance(operand, Form)]
    shape = layout.broadcast(form.shape for form in forms)
    if shape is None:
        shapes = " ".join(str(form.shape) for form in forms)
        raise ValueError(
            f"{describe(op.name, operands)}: operands could not be broadcast together with shapes {shapes}"
        )
    order = layout.result_order(*forms)
    device = common_device(op.name, forms, device)
    *inputs, output = signature
    return computed_form(
        POINTWISE, op.name, tuple(inputs), output, shape, order, device, is_ufunc and not shape
    )


def ufunc_signature(op: Op, operands: Sequence[Promoted], dtype: DType | None) -> list[DType]:
    ufunc = op.typed_like
    assert ufunc is not None
    given: list[Any] = [o.dtype if isinstance(o, Form) else o for o in operands]
    if op.is_predicate and not any(isinstance(o, Form) for o in operands):
        given = [np.dtype(o) for o in given]  # else NumPy compares them as objects
    try:
        resolved = ufunc.resolve_dtypes((*given, None), signature=(*[None] * ufunc.nin, dtype))
    except TypeError as error:
        raise TypeError(f"{describe(op.name, operands)}: {error}") from None
    if not op.is_numpys and resolved[0].kind == "c":
        raise TypeError(f"{describe(op.name, operands)}: complex numbers are not supported here")
    return [dtypes.supported(each) for each in resolved]


@lru_cache(maxsize=FORM_CACHE_SIZE)
def ufunc_rule(op: Op, device: Any, dtype: DType | None, *operands: Promoted) -> Rule:
    """`device` is used if no operand has one, and `dtype` is the ufunc's keyword."""
    signature = ufunc_signature(op, operands, dtype)
    weak = [each for operand, each in zip(operands, signature, strict=False) if not isinstance(operand, Form)]
    scalars = tuple((scalar_form(each), number_converter(each)) for each in weak)
    return Rule(result_form(op, operands, signature, device), scalars)


@lru_cache(maxsize=FORM_CACHE_SIZE)
def retyped_rule(op: Op, dtype: DType, device: Any, *operands: Form) -> Form:
    """An op that converts its operands to `dtype`, and gives that."""
    return result_form(op, operands, [dtype] * (len(operands) + 1), device)


@lru_cache(maxsize=FORM_CACHE_SIZE)
def where_rule(dtype: DType, device: Any, *operands: Form) -> Form:
    return result_form(OPS["where"], operands, [BOOL, dtype, dtype, dtype], device, is_ufunc=False)


def _round_to_half(value: float) -> float:
    value = float(value)
    return value * float("inf") if abs(value) >= 65520 else float(np.float16(value))


def number_converter(dtype: DType) -> Callable[[Any], Any]:
    """What makes a Python number fit to be the value of a scalar node."""
    if dtype.kind in "bc":
        return bool if dtype is BOOL else complex
    if dtype.kind == "f":
        return _round_to_half if dtype is FLOAT16 else float
    allowed = dtypes.integer_range(dtype)

    def check(value: int) -> int:
        if value not in allowed:
            raise OverflowError(f"Python integer {value} out of bounds for {dtype}")
        return value

    return check
