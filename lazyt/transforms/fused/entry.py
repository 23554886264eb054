"""Chooses how each call of a decorated function runs: as a watched copy, on tensors, or on another device."""

import operator
import os
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from lazyt.devices.cpu.device import cpu
from lazyt.runtime.context import active, changed, open_traces
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.evaluation import eval
from lazyt.tensor.operands import chosen_device, device_among
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture.on_tensors import on_tensors
from lazyt.transforms.fused.on_device import call_on_device
from lazyt.transforms.fused.renting import first_call, purse_for
from lazyt.transforms.fused.sites import is_traced
from lazyt.transforms.fused.sizes import key_source, nearby_tensors
from lazyt.transforms.fused.variants import MAX_VARIANTS, Captured, Variant, captured, python_function

_MODES = ("auto", "always", "never")
_CALLS_BEFORE_SHORT_PATH = 8  # which take about as long as writing it does


def fuse_mode() -> str:
    if (mode := os.environ.get("LAZYT_FUSE") or "auto") not in _MODES:
        raise ValueError(f"LAZYT_FUSE must be one of {', '.join(_MODES)}, not {mode!r}")
    return mode


class Entry:
    def __init__(self, function: Any, device: Any) -> None:
        self.function, self.device = function, device
        self.mode = fuse_mode()
        self.forget_copies()

    def __reduce__(self) -> Any:
        return Entry, (self.function, self.device)

    def forget_copies(self) -> None:
        self._calls = 0
        self._state: tuple[Any, ...] = ()  # the function's, and its paths, when the copies were made
        self._copies: dict[Any, Any] = {}  # by key
        self.known_copy: Callable[[Any, Any], Any] = lambda args, keywords: None

    def chosen(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """What to call, where `known_copy` has nothing."""
        context, more = active.get(), dict(keywords)
        if context.recording or context.tapes:
            return on_tensors(self.function)
        function, given = python_function(self.function, args, more)
        if type(function) is not FunctionType:
            return self.function
        known = captured(function, self.mode == "always")
        variant = known.variant(key := known.key_of(function, given, more))
        # The key sees only the first items of a container.
        if variant.has_tensors or (not variant.has_been_called and nearby_tensors((args, keywords))):
            return partial(_lazily, self.function, device_among(nearby_tensors((args, keywords))))
        if (device := chosen_device(self.device)) is not cpu:
            return lambda *args, **keywords: call_on_device(self.function, device, args, keywords)
        if _differentiates_its_own_closure(function.__code__, function.__globals__):
            return partial(_called_for_arrays, on_tensors(self.function))
        if self.mode == "never" or is_traced():
            return partial(_called_for_arrays, self.function)
        copy = variant.copy_of(function)
        if not variant.has_been_called:
            return lambda *_, **__: _for_the_first_time(variant, copy, given, more)
        if variant.gives_tensors or _names_lazyt(function.__code__, function.__globals__):
            copy = partial(_called_for_arrays, copy)
        if function is not self.function or context.device is not None:
            return lambda *_, **__: copy(*given, **more)
        self._remember(known, key, copy)
        return copy

    def _remember(self, known: Captured, key: Any, copy: Any) -> None:
        function = self.function
        state = function.__code__, function.__defaults__, function.__kwdefaults__, known.paths
        if any(map(operator.is_not, state, self._state)) or len(self._copies) >= MAX_VARIANTS:
            self.forget_copies()
        known.entries.add(self)
        self._state, self._copies[key] = state, copy
        self._calls += 1
        if self._calls == _CALLS_BEFORE_SHORT_PATH:
            self.known_copy = _short_path(function, known, self._copies)


def _short_path(function: FunctionType, known: Captured, copies: dict[Any, Any]) -> Any:
    """Finds a call's copy, or None. Small functions notice every line of it, so it is written out."""
    scope: dict[str, Any] = {
        "copies": copies,
        "active": active,
        "traces": open_traces,
        "is_traced": is_traced,
    }
    scope |= {"function": function, "code": function.__code__, "defaults": function.__defaults__}
    scope |= {"more_defaults": function.__kwdefaults__}
    lines, key = key_source(known.code, known.paths, scope)
    lines = [
        "def known_copy(args, keywords):",
        "if function.__code__ is not code or active.get().device or is_traced(): return",
        "if traces and (active.get().recording or active.get().tapes): return",
        *lines,
        f"if count < {known.code.co_argcount} and function.__defaults__ is not defaults: return",
        *["if function.__kwdefaults__ is not more_defaults: return"] * bool(known.code.co_kwonlyargcount),
        f"return copies.get({key})",
    ]
    exec(compile("\n    ".join(lines), "<lazyt.known_copy>", "exec"), scope)
    return scope.pop("known_copy")


def _for_the_first_time(variant: Variant, function: Any, args: Any, keywords: dict[str, Any]) -> Any:
    variant.has_been_called, token = True, first_call.set(first_call.get() or purse_for(function.__code__))
    try:
        result = function(*args, **keywords)
    finally:
        first_call.reset(token)
    arrays = _without_tensors(result)
    variant.gives_tensors |= arrays is not result
    return arrays


def _lazily(function: Any, device: Any, /, *args: Any, **keywords: Any) -> Any:
    with changed(device=device):
        return on_tensors(function)(*args, **keywords)


def _names_lazyt(code: CodeType, scope: dict[str, Any]) -> bool:
    """Whether it may make tensors itself, though its first call gave none."""
    values = [scope.get(name) for name in code.co_names]
    homes = [each.__name__ for each in values if type(each) is ModuleType]
    homes += [each.__module__ or "" for each in values if type(each) is FunctionType]
    return (
        any(type(each) is Tensor for each in values)
        or any(home.partition(".")[0] == "lazyt" for home in homes)
        or any(_names_lazyt(each, scope) for each in code.co_consts if type(each) is CodeType)
    )


def _differentiates_its_own_closure(code: CodeType, scope: dict[str, Any]) -> bool:
    """The closure may write to arrays that the function makes, which only tensors can record."""
    return bool(code.co_cellvars and {"grad", "value_and_grad"} & {*code.co_names}) and _names_lazyt(
        code, scope
    )


def _called_for_arrays(function: Any, /, *args: Any, **keywords: Any) -> Any:
    return _without_tensors(function(*args, **keywords))


def _without_tensors(result: Any) -> Any:
    """A caller who gave no tensors gets none."""
    if not nearby_tensors(result):
        return result
    tensors = [each for each in leaves(result) if issubclass(type(each), Tensor)]
    eval(*tensors)
    arrays = {id(each): each.numpy()[()] if each._node.form.is_scalar else each.numpy() for each in tensors}
    return mapped(lambda value: arrays.get(id(value), value), result)
