"""Chained assignment, such as `df["a"][0] = 1`, which changes nothing and which pandas warns of.

pandas tells it by counting references and reading its caller, so the function must do it as written.
"""

from types import MethodType
from typing import Any

from lazyt.transforms.capture.bytecode import Operation
from lazyt.transforms.fused.rewriting import NULL
from lazyt.transforms.fused.values import Bound, Real


def may_be_chained(operation: Operation, stack: list[Any]) -> bool:
    """Whether the operation, with these values of the tracer's, changes an object of pandas'."""
    operands = [each for each in stack[len(stack) - operation.takes :] if each is not NULL]
    if operation.name in ("set_item", "set_slice"):
        return _is_pandas(_real(operands[1]))
    if operation.name != "call":
        return False
    if isinstance(method := operands[0], Bound):
        name, owner = method.function, _real(method.owner)
    elif type(method := _real(method)) is MethodType:
        name, owner = getattr(method, "__name__", ""), method.__self__
    else:
        return False
    keywords = _real(operands[-1]) if operation.argument is None else operation.argument
    return _is_pandas(owner) and (name == "update" or "inplace" in keywords)


def _real(value: Any) -> Any:
    return value.value if isinstance(value, Real) else None


def _is_pandas(value: Any) -> bool:
    return str(type(value).__module__).partition(".")[0] == "pandas"
