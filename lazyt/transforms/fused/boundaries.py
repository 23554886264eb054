"""Why a region ends where it does, in the user's terms."""

import operator
import sys
import traceback
from types import FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from lazyt.reports.reasons import PYTHON, Reason, package_of, reason_for_call
from lazyt.runtime.timing import SourceLine
from lazyt.transforms.capture.bytecode import CALLABLE, Operation
from lazyt.transforms.fused import labelled
from lazyt.transforms.fused.rewriting import NULL
from lazyt.transforms.fused.values import Bound, Boundary, Built, Closure, Labelled, Pending, Real


class Stop(NamedTuple):
    line: SourceLine
    reason: Reason
    is_costly: bool = True  # it leaves work undone, and does not merely divide the work


SELECTION = Reason("`a[mask]` has a length that depends on values, so it cannot follow a write in one region")
ENOUGH = Reason("what follows gains more by itself, or nothing")

_SYMBOLS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "matmul": "@", "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>", "neg": "-", "pos": "+",
    "invert": "~", "lt": "<", "le": "<=", "eq": "==", "ne": "!=", "gt": ">", "ge": ">=",
}  # fmt: skip
_STRUCTURE = {
    "return": "the function returns",
    "iterate": "a loop begins",
    "next": "a loop takes its next item",
    **dict.fromkeys(("function", "function_part", "closure"), "a function or a comprehension is made"),
}
_READ_VALUES = ("bool", "complex", "float", "int", "item", "print", "repr", "str", "tolist")
_LOOP_IN_PYTHON = ("all", "any", "max", "min", "sorted", "sum")
# By how the tracer's message starts.
_MESSAGES = {
    "it is a library call": "{what} has no kernel, so NumPy runs it",
    "it needs values": "{what} has no kernel for these arguments, so NumPy runs it",
    "it is given no array": "{what} is given no array, so NumPy runs it",
    "no kernel takes": "no kernel takes the dtype that {what} is given",
    "the mask is sparse": "the mask chooses few elements, which NumPy does sooner",
    "the loop is long": "{what} has a long loop, which runs as Python",
    "the region is long enough": "the region is as long as one may be",
}


def stop_before(line: SourceLine, operation: Operation, position: int, is_loop_head: bool) -> Stop:
    """At an operation that only the function's own frame can do."""
    text = _STRUCTURE.get(operation.name, "Python does this step itself, as for `with`, `try` and `del`")
    if operation.target is not None and operation.target <= position:
        text = "the loop goes round"
    elif is_loop_head and operation.name != "next":
        text = "a loop begins"
    return Stop(line, Reason(text), is_costly=False)


def stop_at(
    line: SourceLine, operation: Operation, operands: list[Any], error: Exception, inner: Stop | None
) -> Stop:
    """At an operation that the tracer could not follow. `inner` is from the user's function that it calls."""
    operands = [each for each in operands if each is not NULL]
    is_call = operation.name.startswith("call")
    name, package = _callee(operands.pop(0)) if is_call and operands else (_symbol(operation), "")
    what = f"`{name}`" if name else "this operation"
    if inner:
        where = f"line {inner.line.line}" + f" of {inner.line.file}" * (inner.line.file != line.file)
        text = f"{what} is captured by itself, since on {where}: {inner.reason.text}"
        return Stop(line, Reason(text), is_costly=False)
    if operation.name.endswith("attribute") and operation.leaves == CALLABLE:
        return Stop(line, Reason(f"the method {what} is looked up by Python"), is_costly=False)
    kinds = [kind for each in operands for kind in _kinds(each)]
    has_arrays = any(isinstance(each, np.dtype) for each in kinds)
    if operation.name == "branch" or operation.argument in (operator.truth, operator.not_):
        text = "a branch needs an array's values" if has_arrays else "a branch tests an object's truth"
        return Stop(line, Reason(text), is_costly=False)
    if name in _READ_VALUES and package in ("", PYTHON, "numpy") and has_arrays:
        return Stop(line, Reason(f"{what} needs an array's values"), is_costly=False)
    if name in _LOOP_IN_PYTHON and package == PYTHON and has_arrays:
        return Stop(line, Reason(f"Python's {what} takes one element at a time: use NumPy's"))
    reason = (
        _for_labels(error)
        or (reason_for_call(name, package) if is_call or name == "@" else None)
        or _for_operands(what, kinds, str(error))
        or _for_message(what, error, has_arrays)
    )
    return Stop(line, reason._replace(place=_place(operation)))


def _place(operation: Operation) -> tuple[int | None, ...]:
    at = operation.instructions[-1].location
    return (at.lineno, at.end_lineno, at.col_offset, at.end_col_offset) if at else ()


def _for_labels(error: Exception) -> Reason | None:
    """The code for Series and DataArrays words its refusals for users."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    is_theirs = isinstance(error, Boundary) and frame.f_globals.get("__package__") == labelled.__name__
    return Reason(str(error), is_library=True) if is_theirs else None


def _for_operands(what: str, kinds: list[Any], message: str) -> Reason | None:
    for kind in kinds:
        if isinstance(kind, np.dtype):
            if not kind.isnative:
                return Reason(f"no kernel takes the other byte order; convert with `astype('{kind.name}')`")
            if kind.kind not in "biufc":
                return Reason(f"no kernel takes arrays of {kind.name}")
        elif issubclass(kind, np.ndarray):
            return Reason(f"{what} is given a {kind.__name__}, and only plain ndarrays fuse")
        elif (package := _package(kind.__module__)) not in ("", PYTHON, "numpy", "lazyt"):
            return Reason(f"{what} on a {kind.__name__} runs inside {package}", is_library=True)
    return None


def _for_message(what: str, error: Exception, has_arrays: bool) -> Reason:
    message = str(error) if isinstance(error, Boundary) else ""
    if text := next((text for start, text in _MESSAGES.items() if message.startswith(start)), None):
        return Reason(text.format(what=what))
    runner = "NumPy" if has_arrays else "Python"
    return Reason(f"{what} is left to {runner}: {message or 'its arguments are not understood'}")


def _symbol(operation: Operation) -> str:
    if operation.name.endswith("attribute"):
        return f".{operation.argument}"
    if operation.name.endswith(("item", "slice")) or operation.argument is operator.getitem:
        return "[...]"
    name = operation.argument.__name__.rstrip("_") if operation.name == "apply" else ""
    return _SYMBOLS.get(name) or _SYMBOLS.get(name[1:], "")  # or in place


def _callee(function: Any) -> tuple[str, str]:
    """Its name and its package."""
    if isinstance(function, Bound):
        return (function.function, "") if isinstance(function.function, str) else _callee(function.function)
    if isinstance(function, Closure):
        return function.code.co_name, package_of(function.code.co_filename)
    value = function.value if isinstance(function, Real) else None
    value = value.__func__ if type(value) is MethodType else value
    name, owner = _own(value, "__name__") or type(value).__name__, _own(value, "__self__")
    if type(owner) is np.ufunc:
        return f"{owner.__name__}.{name}", "numpy"
    if type(value) is FunctionType and "__lazyt_fused__" not in vars(value):
        return name, package_of(value.__code__.co_filename)
    return str(name), _package(
        _own(value, "__module__") or type(value if owner is None else owner).__module__
    )


def _own(value: Any, name: str) -> Any:
    """Without running any `__getattr__`."""
    try:
        return object.__getattribute__(value, name)
    except AttributeError:
        return None


def _package(module: Any) -> str:
    root = str(module).partition(".")[0]
    if root in sys.stdlib_module_names:
        return PYTHON
    return package_of(str(_own(sys.modules.get(root), "__file__")))


def _kinds(value: Any) -> list[Any]:
    """The dtype of each array in it, and the type of anything else."""
    if isinstance(value, Built):
        items = value.items.values() if value.kind is dict else value.items
        return [kind for each in items for kind in _kinds(each)]
    if isinstance(value, Pending):
        return [value.sketch.dtype]
    if isinstance(value, Labelled):
        return [type(value.labels.value.sample.value)]
    if not isinstance(value, Real):
        return []
    return [value.value.dtype if type(value.value) in (np.ndarray, np.memmap) else type(value.value)]
