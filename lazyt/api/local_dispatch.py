"""Sends each operation on local arrays to the lazy engine, or to NumPy if it would not gain."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from lazyt.api.execution import eval
from lazyt.api.library import leaves, mapped
from lazyt.api.local_arrays import (
    Call,
    LocalArray,
    before_write,
    can_hold,
    current,
    exported,
    fresh,
    host,
    is_pending,
    over,
)
from lazyt.api.tensor import Tensor
from lazyt.ir import dtypes, layout
from lazyt.ir.layout import Shape
from lazyt.runtime.cpu import cpu
from lazyt.runtime.pending import track
from lazyt.runtime.recording import recorder

SMALL = 1 << 15  # elements: NumPy has finished these before a kernel is launched
WORTH_PLANNING = 1 << 21  # elements: these repay a run of the fuser, even for one use
MAX_SHAPES = 32  # a call with more is probably a loop whose shapes never repeat
MAX_SMALL_STEPS = 16  # enough for the work between a reduction and its broadcast
_SIMPLE = {bool, int, float, complex, str, slice, range, type, type(None), type(...)}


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
    if recorder.get():
        return _lazily(operation, args, keywords, adopts=False)
    call, values = current.get(), list(leaves((args, keywords)))
    written = [*(args[operation.writes] if operation.writes else ()), keywords.get("out")]
    is_understood = all(map(_is_understood, values))
    if call and is_understood and _gains(call, operation, values, written[-1] is not None):
        try:
            return _lazily(operation, args, keywords, adopts=True)
        except (TypeError, NotImplementedError):
            pass  # nothing has changed yet, and NumPy either can do it or has the right complaint
    return _directly(operation, args, keywords, values, written, call, is_understood)


def _is_understood(value: Any) -> bool:
    if type(value) in _SIMPLE or isinstance(value, Tensor | np.dtype):
        return True
    return dtypes.is_supported(value.dtype) if isinstance(value, np.generic) else can_hold(value)


def _gains(call: Call, operation: Operation, values: list[Any], has_out: bool) -> bool:
    arrays = [value for value in values if isinstance(value, Tensor | np.ndarray)]
    if call.device is not cpu or any(type(each) is Tensor for each in arrays):
        return True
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
        is_write = has_out or operation.writes == slice(1)
        return not is_write and call.small_steps <= MAX_SMALL_STEPS and any(map(is_pending, locals_))
    if len(call.shapes) < MAX_SHAPES:
        call.shapes.add(shape)
    elif size < WORTH_PLANNING and shape not in call.shapes:
        return False
    call.small_steps = 0
    return True


def _lazily(operation: Operation, args: Sequence[Any], keywords: dict[str, Any], adopts: bool) -> Any:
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
        if type(value) is not Tensor or not adopts:
            return value
        return value.numpy()[()] if value._node.form.is_scalar else over(value._node)

    args, keywords = mapped(ordinary, (args, keywords))
    result = (operation.lazy_function or operation.function)(*args, **keywords)
    for given, twin in twins.values():
        if given._node is not twin._node:  # a write extended its expression
            given._node = twin._node
            if twin._node.args:
                track(given)
    return mapped(adopted, result)


def _directly(
    operation: Operation,
    args: Sequence[Any],
    keywords: dict[str, Any],
    values: list[Any],
    written: list[Any],
    call: Call | None,
    is_understood: bool,
) -> Any:
    locals_ = {id(value): value for value in values if type(value) is LocalArray}
    if pending := [each for each in locals_.values() if each._array is None]:
        eval(*pending)
    arrays = {key: host(each) for key, each in locals_.items()}
    if not (call and is_understood):  # code that we do not know may keep them
        arrays.update({key: exported(each) for key, each in locals_.items() if each._array is not None})
    copies = []
    for each in leaves(written):
        if type(each) is LocalArray and each._array is None:
            copies.append((each, arrays[id(each)].tobytes()))
        elif type(each) is LocalArray or isinstance(each, np.ndarray):
            before_write(arrays.get(id(each), each))
    if locals_:
        args, keywords = mapped(lambda value: arrays.get(id(value), value), (args, keywords))
    result = operation.function(*args, **keywords)
    for each, before in copies:
        if arrays[id(each)].tobytes() != before:
            Tensor.__setitem__(each, ..., arrays[id(each)])

    def adopted(value: Any) -> Any:
        for key, array in arrays.items():
            if value is array:
                return locals_[key]
        if not (call and is_understood and can_hold(value)):
            return value
        is_shared = any(isinstance(each, np.ndarray) and np.may_share_memory(value, each) for each in values)
        return value if is_shared else fresh(value, call.device)

    is_numbers = type(result) is list and not (result and isinstance(result[0], np.ndarray))
    return result if is_numbers else mapped(adopted, result)
