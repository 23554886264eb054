"""Sends each operation on local arrays to the lazy engine, or to NumPy if it would not gain."""

import operator
import sys
from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir import layout
from lazyt.ir.layout import Shape
from lazyt.runtime.context import active
from lazyt.runtime.pending import track
from lazyt.tensor.containers import leaves
from lazyt.tensor.evaluation import eval
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.fused.proxy import (
    NATIVE_DTYPES,
    Call,
    LocalArray,
    before_write,
    can_hold,
    exported,
    fresh,
    from_engine,
    host,
    is_pending,
    is_traced,
)

SMALL = 1 << 15  # elements: NumPy has finished these before a kernel is launched
WORTH_PLANNING = 1 << 21  # elements: these repay a run of the fuser, even for one use
MAX_SHAPES = 64  # a call with more is probably a loop whose shapes never repeat
MAX_SMALL_STEPS = 16  # enough for the work between a reduction and its broadcast
FIRST = slice(1)
_SWAPPED = ">" if sys.byteorder == "little" else "<"
_SIMPLE = {bool, int, float, complex, slice, range, type, type(None), type(...)}


def largest(shapes: Sequence[Shape]) -> Shape:
    return max(shapes, key=prod, default=())


def broadcast(shapes: Sequence[Shape]) -> Shape:
    return layout.broadcast(shapes) or largest(shapes)


def joined(shapes: Sequence[Shape]) -> Shape:
    return sum(shapes, ())


class Operation(NamedTuple):
    function: Callable[..., Any]  # takes ndarrays or tensors
    # From the operands' shapes, that of the work. None: on the CPU there is nothing to gain.
    extent: Callable[[Sequence[Shape]], Shape] | None = largest
    writes: slice | None = slice(None)  # the positional arguments that it may write to, besides `out=`
    lazy_function: Callable[..., Any] | None = None  # where tensors need another one


def perform(operation: Operation, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    if is_traced():
        return _lazily(operation, args, keywords, None, [])
    call, values = active.get().fused_call, list(leaves((args, keywords)))
    written = list(leaves([args[operation.writes] if operation.writes else (), keywords.get("out", ())]))
    if not all(map(is_understood, values)):
        return _directly(operation, args, keywords, values, written, None)
    if call and _gains(call, operation, values, operation.writes == FIRST or "out" in keywords, written):
        try:
            return _lazily(operation, args, keywords, call, values)
        except (AttributeError, NotImplementedError, TypeError):
            pass  # nothing has changed yet, and NumPy either can do it or has the right complaint
    return _directly(operation, args, keywords, values, written, call)


def is_understood(value: Any) -> bool:
    """Whether the engine treats this argument exactly as NumPy does."""
    if type(value) in _SIMPLE or isinstance(value, Tensor):
        return True
    if type(value) is str:
        return not value.startswith(_SWAPPED)
    if isinstance(value, np.dtype | np.generic):
        return getattr(value, "dtype", value) in NATIVE_DTYPES
    return can_hold(value)


def _replaced(function: Callable[[Any], Any], value: Any) -> Any:
    """Maps nested containers. One that would not change stays itself, as a callback may append to it."""
    if not isinstance(value, tuple | list) and type(value) is not dict:
        return function(value)
    old = value.values() if type(value) is dict else value
    new = [_replaced(function, item) for item in old]
    if all(map(operator.is_, new, old)):
        return value
    if type(value) is dict:
        return dict(zip(value, new, strict=True))
    return tuple.__new__(type(value), new) if isinstance(value, tuple) else new


def _shares_memory(array: np.ndarray, others: Iterable[Any]) -> bool:
    return any(isinstance(each, np.ndarray) and np.may_share_memory(array, each) for each in others)


def _gains(call: Call, operation: Operation, values: list[Any], is_write: bool, written: list[Any]) -> bool:
    arrays = [value for value in values if isinstance(value, Tensor | np.ndarray)]
    if any(type(each) is Tensor for each in arrays):
        return True
    if call.device is not cpu:
        return not (is_write and any(isinstance(each, np.ndarray) for each in written))
    if operation.extent is None:
        return False
    locals_ = [each for each in arrays if type(each) is LocalArray]
    for plain in call.unguarded():
        if any(not is_pending(each) and np.may_share_memory(host(each), plain) for each in locals_):
            return False
    shape = operation.extent([each.shape for each in arrays])
    size = prod(shape)
    if size <= SMALL:
        call.small_steps += 1
        return not is_write and call.small_steps <= MAX_SMALL_STEPS and any(map(is_pending, locals_))
    if len(call.shapes) < MAX_SHAPES:
        call.shapes.add(shape)
    elif size < WORTH_PLANNING and shape not in call.shapes:
        return False
    call.small_steps = 0
    return True


def _is_held(value: Any) -> bool:
    return type(value) is LocalArray and value.device == cpu and not is_pending(value)


def _note_alias(call: Call, result: np.ndarray, sources: Iterable[np.ndarray]) -> None:
    """For a view that cannot be a local array, such as a matrix or one of another dtype."""
    if _shares_memory(result, sources):
        before_write(result)
        call.aliases.append(result)


def _lazily(
    operation: Operation, args: Sequence[Any], keywords: dict[str, Any], call: Call | None, values: list[Any]
) -> Any:
    """The engine is given ordinary tensors, so that what it does with them takes no short cuts."""
    twins: dict[int, tuple[Any, Any]] = {}

    def ordinary(value: Any) -> Any:
        if isinstance(value, Tensor) and id(value) not in twins:
            twin = value
            if type(value) is LocalArray:
                twin = object.__new__(Tensor)
                twin._node = value._node
            twins[id(value)] = value, twin
        return twins[id(value)][1] if isinstance(value, Tensor) else value

    def adopted(value: Any) -> Any:
        for given, twin in twins.values():
            if value is twin:
                return given
        if call and isinstance(value, np.ndarray) and value.base is not None:
            _note_alias(call, value, [host(given) for given, _ in twins.values() if _is_held(given)])
        if type(value) is not Tensor or not call or value._node.form.device.is_symbolic:
            return value
        local = from_engine(value)
        is_bare = (
            type(local) is LocalArray and local._array is not None and _shares_memory(local._array, values)
        )
        return local._array if is_bare else local

    args, keywords = _replaced(ordinary, (args, keywords))
    result = (operation.lazy_function or operation.function)(*args, **keywords)
    for given, twin in twins.values():
        if given._node is not twin._node:  # a write extended its expression
            given._node = twin._node
            if twin._node.args:
                track(given)
    return _replaced(adopted, result)


def _directly(
    operation: Operation,
    args: Sequence[Any],
    keywords: dict[str, Any],
    values: list[Any],
    written: list[Any],
    call: Call | None,
) -> Any:
    """Without `call`, the results stay plain and the arrays count as handed to unknown code."""
    locals_ = {id(value): value for value in values if type(value) is LocalArray}
    if pending := [each for each in locals_.values() if each._array is None]:
        eval(*pending)
    arrays = {key: host(each) for key, each in locals_.items()}
    if not call:
        arrays.update({key: exported(each) for key, each in locals_.items() if each._array is not None})
    copies = []
    for each in written:
        if type(each) is LocalArray and each._array is None:
            copies.append((each, arrays[id(each)].tobytes()))
        elif type(each) is LocalArray:
            before_write(each._array)
        elif isinstance(each, np.ndarray):
            before_write(each)
    if locals_:
        args, keywords = _replaced(lambda value: arrays.get(id(value), value), (args, keywords))
    result = operation.function(*args, **keywords)
    for each, before in copies:
        if arrays[id(each)].tobytes() != before:
            Tensor.__setitem__(each, ..., arrays[id(each)])

    def adopted(value: Any) -> Any:
        for key, array in arrays.items():
            if value is array:
                return locals_[key]
        if not call or not isinstance(value, np.ndarray) or _shares_memory(value, values):
            return value
        if not can_hold(value):
            _note_alias(call, value, arrays.values())
        return fresh(value, call.device)

    is_numbers = type(result) is list and not (result and isinstance(result[0], np.ndarray))
    return result if is_numbers else _replaced(adopted, result)
