"""`lt.jit`: trace a function, then replay its launches for as long as all that it read is as it was."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lazyt.runtime.context import active
from lazyt.runtime.tape import tapes_over
from lazyt.tensor.evaluation import eval
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture.lookup import MISSING
from lazyt.transforms.capture.on_tensors import on_tensors
from lazyt.transforms.capture.purity import exactly
from lazyt.transforms.jit.body import is_array, node_of
from lazyt.transforms.jit.tracing import Invocation, Replay

MAX_SIGNATURES = 256  # for each function
MAX_REPLAYS = 32  # for each signature
# A signature that keeps needing new traces runs its body instead, and tries again only so often.
EAGER_TRACES, RETRACE_EVERY = 32, 64


@dataclass
class _Signature:
    replays: list[Replay] = field(default_factory=list)
    floats: dict[Any, Any] = field(default_factory=dict)  # the captured ones, as traces have found them
    misses: int = 0  # calls that no replay suited


def _described(value: Any) -> Any:
    """Enough to tell most calls apart. The guards see to the rest."""
    if isinstance(value, tuple | list):
        return type(value), *map(_described, value)
    if isinstance(value, dict):
        return type(value), *((exactly(key), _described(item)) for key, item in value.items())
    if type(value) is float or isinstance(value, np.inexact):
        return type(value)
    return (type(value), node_of(value).form) if is_array(value) else exactly(value)


class _Jitted:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.signatures: dict[Hashable, _Signature] = {}
        self.latest: Replay = _no_replay
        self._recent: dict[
            Hashable, Replay
        ] = {}  # by a key that is quick to build, for calls that take turns

    def __reduce__(self) -> tuple[Any, ...]:
        return _Jitted, (self.function,)

    def _signature(self, call: Invocation) -> _Signature:
        key = _described((call.args, call.keywords)), active.get().fusing, active.get().device
        if (found := self.signatures.get(key)) is None:
            if len(self.signatures) >= MAX_SIGNATURES:
                self.signatures.pop(next(iter(self.signatures)), None)
            found = self.signatures[key] = _Signature()
        return found

    def missed(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        key: Any = tuple(
            [
                arg._node.form if type(arg) is Tensor else arg if type(arg) is int else type(arg)
                for arg in args
            ]
        )
        replay = self._recent.get(key)
        if replay and replay is not self.latest:
            self.latest = replay
            if (result := replay(args, keywords, _Trial(self))) is not MISSING:
                return result
        result = self._looked_up(args, keywords)
        if len(self._recent) >= MAX_SIGNATURES:
            self._recent.clear()
        self._recent[key] = self.latest
        return result

    def _looked_up(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        context = active.get()
        if context.recording or context.tapes:
            if (
                context.recording
            ):  # a trace calls the function inside; this call comes from code that it cannot see
                context.recording.give_up()
            return on_tensors(self.function)(*args, **keywords)
        call = Invocation(self.function, args, keywords)
        eval(*(each for each in call.tensors if not each._node.form.device.is_remote))
        if tapes_over(*(each._node for each in call.tensors)):  # another thread's gradient must see the work
            return call.run_body()
        signature = self._signature(call)
        for replay in signature.replays.copy():
            if (result := replay(args, keywords, _Trial(self))) is not MISSING:
                self.latest = replay if replay in signature.replays else _no_replay
                return result
        if signature.misses >= EAGER_TRACES and signature.misses % RETRACE_EVERY:
            signature.misses += 1
            return call.run_body()
        made, result = call.trace(signature.floats, is_first=not signature.misses)
        signature.misses += 1
        if made:
            signature.replays = [made, *signature.replays[: MAX_REPLAYS - 1]]
            self.latest = made
        return result

    def ran_body(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return Invocation(self.function, args, keywords).run_body()

    def abandoned(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        signature = self._signature(call := Invocation(self.function, args, keywords))
        signature.replays, self.latest, self._recent = [], _no_replay, {}
        signature.misses = max(signature.misses, EAGER_TRACES)
        return call.run_body()


class _Trial:
    """What a replay turns to while others are still to be tried."""

    def __init__(self, jitted: _Jitted) -> None:
        self.ran_body, self.abandoned = jitted.ran_body, jitted.abandoned

    def missed(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return MISSING


def _no_replay(args: tuple[Any, ...], keywords: dict[str, Any], otherwise: _Jitted) -> Any:
    return otherwise.missed(args, keywords)


def jit(function: Callable[..., Any], /) -> Callable[..., Any]:
    """Trace a function once for each signature, and from then on only launch its kernels.

    Whatever else it reads is checked in each call, and arrays and floats are taken afresh. A function with
    side effects runs its body every time.
    """
    if not callable(function):
        raise TypeError(f"jit takes a function, not {type(function).__name__}")
    state = _Jitted(function)

    @functools.wraps(function)
    def jitted(*args: Any, **keywords: Any) -> Any:
        latest = state.latest
        return latest(args, keywords, state)

    vars(jitted)["__lazyt_jit__"] = function
    return jitted
