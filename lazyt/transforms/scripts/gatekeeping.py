"""Puts gates before a module's code and its functions, and decides at each whether a call is watched.

Watching costs a few milliseconds for each function, so a script cannot afford it for all. Code that is near
large arrays is always watched. Code that might make some is watched while an allowance lasts. A gate that
brings nothing lets more and more calls pass unseen, and closes if it has never met an array.
"""

import inspect
import sys
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from types import CodeType, FunctionType
from typing import Any
from weakref import ref

from lazyt.devices.cpu.device import cpu
from lazyt.runtime.context import active, open_traces
from lazyt.runtime.device import Device
from lazyt.transforms.capture.assembly import IS_SUPPORTED
from lazyt.transforms.capture.gates import Gate, gate_of
from lazyt.transforms.capture.on_tensors import OnTensors
from lazyt.transforms.fused.glances import glance
from lazyt.transforms.fused.on_device import call_on_device
from lazyt.transforms.fused.sites import is_traced
from lazyt.transforms.fused.sizes import nearby_tensors
from lazyt.transforms.fused.tracing_time import many_elements_in_script, tracing_time
from lazyt.transforms.fused.variants import Captured, Variant, captured
from lazyt.transforms.scripts import survey
from lazyt.transforms.scripts.single_calls import is_called_once

ALLOWANCE = 6e7  # nanoseconds, for watching code that is near no large array
_PER_WORD, _PER_FUNCTION = 1.2e4, 5e5  # the price of that, by the length of its code
_OF_ANOTHER_SIZE = 0.25  # of the price
_LARGE, _MEDIUM = 1 << 15, 1 << 10  # elements
_CALLS_THAT_REPAY = 128  # on medium arrays
_PATIENCE, _FIRST_PATIENCE = 256, 16  # calls without gain: of code that is watched, and of code that is not
_LONGEST_PAUSE = 1024  # calls; it is never more than a sixteenth of those so far
_DEEPEST = 120  # frames. A watched call counts twice towards the recursion limit.
_PAUSES = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@dataclass(eq=False)
class Gatekeeper:
    """Of one script or notebook."""

    mode: str  # as in LAZYT_FUSE
    device: Device = cpu
    allowance: float = ALLOWANCE
    uses_libraries: bool = False  # in any of its files
    script: str | None = None  # its file; a notebook has none, as later cells may call its functions

    def gated(self, code: CodeType, is_main: bool = False, has_libraries: bool = False) -> CodeType:
        """A module's code. `has_libraries` is for code whose imports are elsewhere, as a cell's are."""
        if not IS_SUPPORTED or (self.mode == "never" and self.device is cpu):
            return code
        self.script = code.co_filename if is_main and not has_libraries else self.script
        has_libraries = has_libraries or survey.imports_libraries(code)
        self.uses_libraries |= has_libraries
        code = self._with_gates_inside(code, has_libraries)
        # What an import runs once, with no loop, all but never repays compiling.
        is_wanted = is_main or self.mode == "always" or self.device is not cpu or survey.has_loop(code)
        if is_wanted and has_libraries and survey.may_compute(code) and not code.co_flags & _PAUSES:
            return _ModuleGate(code, self, is_main).gated()
        return code

    def gated_function(self, code: CodeType, has_libraries: bool = True) -> CodeType:
        if gate_of(code) is not None:
            return code
        code = self._with_gates_inside(code, has_libraries)
        # Class bodies run as written, and a comprehension is watched as a part of what it is in.
        is_function = code.co_flags & inspect.CO_OPTIMIZED and not survey.is_comprehension(code)
        if is_function and survey.may_compute(code):
            return _FunctionGate(code, self, has_libraries).gated()
        return code

    def _with_gates_inside(self, code: CodeType, has_libraries: bool) -> CodeType:
        if CodeType not in map(type, code.co_consts):
            return code
        constants = (
            self.gated_function(each, has_libraries) if type(each) is CodeType else each
            for each in code.co_consts
        )
        return code.replace(co_consts=tuple(constants))

    def affords(self, code: CodeType, share: float = 1) -> bool:
        """If so, it has been paid for."""
        if (price := share * (_PER_FUNCTION + _PER_WORD * len(code.co_code) / 2)) > self.allowance:
            return False
        self.allowance -= price
        return True


def _is_in_other_hands() -> bool:
    """A debugger or a profiler would be told of a return without a call, and tensors need no regions."""
    return bool(is_traced() or sys.getprofile() or active.get().follower)


def _captured(function: FunctionType, keeper: Gatekeeper) -> Captured:
    known = captured(function, keeper.mode == "always")
    known.has_gate = True
    if (code := known.code).co_filename == keeper.script:
        known.is_called_once = partial(is_called_once, code)
    return known


def _on_device(function: FunctionType, device: Device, values: tuple[Any, ...]) -> Any:
    is_lazy = isinstance(active.get().follower, OnTensors) or active.get().recording or nearby_tensors(values)
    if is_lazy or function.__code__.co_flags & _PAUSES:
        return None
    return lambda *args: call_on_device(function, device, args, {})


class _ModuleGate(Gate):
    def __init__(self, original: CodeType, keeper: Gatekeeper, is_main: bool) -> None:
        super().__init__(original)
        self._keeper, self._is_main = keeper, is_main

    def enter(self, function: FunctionType, values: tuple[Any, ...]) -> Any:
        keeper = self._keeper
        if values[0] is not function.__globals__:  # `exec` has given it other locals
            return None
        if keeper.device is not cpu:
            return _on_device(function, keeper.device, ())
        if _is_in_other_hands() or not (
            self._is_main or keeper.mode == "always" or keeper.affords(self.code)
        ):
            return None
        function.__code__ = _captured(function, keeper).variant(((),)).code
        return function


class _FunctionGate(Gate):
    _known: "ref[Captured] | None" = None  # from its first watched call on
    _latest: "ref[Variant] | None" = None
    _good_visits = _calls = _medium_calls = 0
    _patience = _FIRST_PATIENCE
    _has_gained = _has_met_arrays = False

    def __init__(self, original: CodeType, keeper: Gatekeeper, has_libraries: bool) -> None:
        super().__init__(original)
        self._keeper, self._has_libraries = keeper, has_libraries

    @cached_property
    def _names(self) -> set[str]:
        return survey.names_in(self.code)

    @cached_property
    def _many_elements(self) -> int:
        return many_elements_in_script(self._names)

    @cached_property
    def _has_loop(self) -> bool:
        return survey.has_own_loop(self.code)

    def enter(self, function: FunctionType, values: tuple[Any, ...]) -> Any:
        try:
            if self._keeper.device is not cpu:
                return _on_device(function, self._keeper.device, values)
            variant = None if _is_in_other_hands() else self._variant(function, values)
            self._keep_count(variant)
            if variant is None or variant.has_tensors or (code := variant.code) is self.code or _is_deep():
                return None
            function.__code__ = code
            return function
        except Exception:  # the stack is full, or another thread changed what we were looking at
            return None

    def _variant(self, function: FunctionType, values: tuple[Any, ...]) -> Variant | None:
        known = self._known and self._known()
        is_known = known and known.scope is function.__globals__
        if known and is_known and (variant := known.variants.get(known.key_of(function, values, {}))):
            is_at_work = variant.good_visits or variant.always or tracing_time.is_left
            return variant if is_at_work or not self._must_wait(self._size(function, values)) else None
        if not self._is_worth_watching(function, values):
            return None
        known = _captured(function, self._keeper)
        self._patience = max(self._patience, _FIRST_PATIENCE if self._known else _PATIENCE)
        self._known = ref(known)  # as the collector cannot see what a gate holds
        return known.variant(known.key_of(function, values, {}))

    def _size(self, function: FunctionType, values: tuple[Any, ...]) -> int:
        nearby = [*values, *(function.__closure__ or ()), *map(function.__globals__.get, self._names)]
        return glance(nearby).size

    def _must_wait(self, size: int) -> bool:
        """For time to trace it. A loop cannot: it may be the script's main one, with no second call."""
        can_wait = _MEDIUM <= size < self._many_elements and not self._has_loop
        return can_wait and not (tracing_time.is_left or open_traces)

    def _is_worth_watching(self, function: FunctionType, values: tuple[Any, ...]) -> bool:
        if self._keeper.mode == "always":
            return True
        size = self._size(function, values)
        self._has_met_arrays |= size > 0
        if size >= _MEDIUM:
            self._medium_calls += 1
            self._patience = _PATIENCE
        if self._must_wait(size):
            return False
        if self._has_gained or size >= _LARGE or self._medium_calls >= _CALLS_THAT_REPAY:
            self._medium_calls = 0
            return True
        may_have_arrays = size >= _MEDIUM or (self._has_libraries and survey.has_call(self.code))
        return may_have_arrays and self._keeper.affords(self.code, _OF_ANOTHER_SIZE if self._known else 1)

    def _keep_count(self, variant: Variant | None) -> None:
        """What a call has brought shows at the next one."""
        self._calls += 1
        if (latest := self._latest and self._latest()) and (
            latest.is_large or latest.good_visits != self._good_visits
        ):
            self._patience, self._has_gained = _PATIENCE, True
        self._latest, self._good_visits = (ref(variant), variant.good_visits) if variant else (None, 0)
        self._patience -= 1
        if self._patience > 0 or self._keeper.mode == "always":
            return
        if self._has_met_arrays or self._has_gained or (latest and latest.has_had_arrays):
            self.pause = repeat(None, pause := min(self._calls // 16, _LONGEST_PAUSE))
            self._calls += pause
        else:
            self.close()


def _is_deep() -> bool:
    try:
        sys._getframe(_DEEPEST)
    except ValueError:
        return False
    return True
