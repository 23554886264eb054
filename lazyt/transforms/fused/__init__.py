"""`@fused`: a NumPy function, with the runs of operations that gain from it replaced by kernels."""

import inspect
import operator
import os
from collections.abc import Callable
from functools import partial, wraps
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, overload

from lazyt.devices.cpu.device import cpu
from lazyt.runtime.context import active, changed, open_traces
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.evaluation import eval
from lazyt.tensor.operands import chosen_device, device_among
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture.on_tensors import on_tensors
from lazyt.transforms.fused.renting import Purse, first_call
from lazyt.transforms.fused.variants import MAX_VARIANTS, captured, python_function

__all__ = ["fused"]

Function = TypeVar("Function", bound=Callable[..., Any])
_MODES = ("auto", "always", "never")


@overload
def fused(function: Function, /, *, device: Any = None) -> Function: ...
@overload
def fused(*, device: Any = None) -> Callable[[Function], Function]: ...
def fused(function: Any = None, /, *, device: Any = None) -> Any:
    """Run a NumPy function with its operations fused: ndarrays in, ndarrays and NumPy scalars out.

    The body runs on every call, and arguments that it changes are changed in place. With `device`, it
    runs there. Given tensors, or under `jit` or `grad`, it stays lazy.
    """
    if function is None:
        return partial(fused, device=device)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(fused(function.__func__, device=device))
    if not callable(function):
        raise TypeError(f"fused takes a function, not {type(function).__name__}; name a device with device=")
    pauses = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    if any(test(function) for test in pauses):
        raise TypeError("fused: a generator or coroutine runs after its call returns; decorate what it calls")
    entry = _Entry(function, device)

    # It names nothing but `entry`, so that cloudpickle can copy it.
    @wraps(function)
    def run(*args: Any, **keywords: Any) -> Any:
        return entry.function_for(args, keywords)(*args, **keywords)

    vars(run)["__lazyt_fused__"] = function if device is None else None
    return run


class _Entry:
    def __init__(self, function: Any, device: Any) -> None:
        self.function, self.device = function, device
        self.mode = os.environ.get("LAZYT_FUSE") or "auto"
        if self.mode not in _MODES:
            raise ValueError(f"LAZYT_FUSE must be one of {', '.join(_MODES)}, not {self.mode!r}")
        self._code: CodeType | None = None  # of a plain function that needs no more than the short path
        self._defaults = self._keyword_defaults = self._captured = None
        self._copies: dict[Any, Any] = {}

    def __reduce__(self) -> Any:
        return _Entry, (self.function, self.device)

    def function_for(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """What to call. Small functions notice every line here."""
        function = self.function
        if (
            self._code
            and function.__code__ is self._code
            and function.__defaults__ is self._defaults
            and function.__kwdefaults__ is self._keyword_defaults
            and not (open_traces or active.get().device)
        ):
            if copy := self._copies.get(self._captured.key_of(function, args, keywords)):
                return copy
        return self._chosen(args, keywords)

    def _chosen(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        context, more = active.get(), dict(keywords)
        if context.recording or context.tapes:
            return on_tensors(self.function)
        function, given = python_function(self.function, args, more)
        if type(function) is not FunctionType:
            return self.function
        known = captured(function, self.mode == "always")
        variant = known.variant(key := known.key_of(function, given, more))
        if variant.has_tensors:
            return partial(_lazily, self.function, device_among(leaves((args, keywords))))
        if (device := chosen_device(self.device)) is not cpu:
            return lambda *args, **keywords: call_on_device(self.function, device, args, keywords)
        copy = function if self.mode == "never" else variant.copy_of(function)
        if _names_lazyt(function.__code__, function):
            copy = partial(_without_tensors, copy)
        if not variant.has_been_called:
            variant.has_been_called = True
            return lambda *_, **__: _for_the_first_time(copy, given, more)
        if function is not self.function or context.device is not None:
            return lambda *_, **__: copy(*given, **more)
        state = function.__code__, function.__defaults__, function.__kwdefaults__
        if (
            any(map(operator.is_not, state, (self._code, self._defaults, self._keyword_defaults)))
            or len(self._copies) >= MAX_VARIANTS
        ):
            self._copies = {}
        self._captured, (self._code, self._defaults, self._keyword_defaults) = known, state
        self._copies[key] = copy
        return copy


def _for_the_first_time(function: Any, args: Any, keywords: dict[str, Any]) -> Any:
    token = first_call.set(first_call.get() or Purse())
    try:
        return function(*args, **keywords)
    finally:
        first_call.reset(token)


def _lazily(function: Any, device: Any, /, *args: Any, **keywords: Any) -> Any:
    with changed(device=device):
        return on_tensors(function)(*args, **keywords)


def _names_lazyt(code: CodeType, function: Any) -> bool:
    """Whether it may make tensors itself."""
    values = (function.__globals__.get(name) for name in code.co_names)
    inner = (each for each in code.co_consts if type(each) is CodeType)
    return any(
        type(value) is Tensor or (type(value) in (ModuleType, FunctionType) and _home(value) == "lazyt")
        for value in values
    ) or any(_names_lazyt(each, function) for each in inner)


def _home(value: Any) -> str:
    return (value.__name__ if type(value) is ModuleType else value.__module__ or "").partition(".")[0]


def _without_tensors(function: Any, /, *args: Any, **keywords: Any) -> Any:
    """A caller who gave no tensors gets none."""
    result = function(*args, **keywords)
    if not (tensors := [each for each in leaves(result) if type(each) is Tensor]):
        return result
    eval(*tensors)
    arrays = {id(each): each.numpy()[()] if each._node.form.is_scalar else each.numpy() for each in tensors}
    return mapped(lambda value: arrays.get(id(value), value), result)


from lazyt.transforms.fused.numpy_module import numpy_translation  # noqa
