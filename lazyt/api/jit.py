"""`lt.jit`: trace a pure function once for each signature, then replay its launches."""

import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from lazyt.api.execution import eval
from lazyt.api.library import leaves, mapped
from lazyt.api.operands import default, gpu_array, host_array
from lazyt.api.tensor import Tensor, wrap
from lazyt.api.tracing import Trace, as_given, trace, translated
from lazyt.ir.node import Node, scalar_snapshot_form
from lazyt.runtime.cpu import cpu
from lazyt.runtime.evaluate import fusing
from lazyt.runtime.readers import addresses, protect
from lazyt.runtime.recording import recorder
from lazyt.runtime.tape import differentiating, tapes

MAX_SIGNATURES = 256  # for each function


class _Call:
    """The arguments, divided into the signature and the inputs, which may change between replays."""

    def __init__(self, arguments: Any) -> None:
        self.inputs: list[Node | float] = []
        self.given: list[Any] = []  # each input as the caller has it
        self.signature = self._described(arguments)

    def _described(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, tuple | list):
            return kind, *map(self._described, value)
        if isinstance(value, dict):
            return kind, *((_exactly(key), self._described(item)) for key, item in value.items())
        if kind is float:
            self.inputs.append(value)
            self.given.append(value)
            return float
        if node := _input_node(value):
            self.inputs.append(node)
            self.given.append(value)
            return Tensor if isinstance(value, Tensor) else kind, node.form
        if not isinstance(value, Hashable):
            raise TypeError(
                f"lt.jit: an argument of type {kind.__name__} is no array, container or hashable value"
            )
        return _exactly(value)

    def with_inputs(self, arguments: Any, inputs: list[Any]) -> Any:
        remaining, given = iter(inputs), set(map(id, self.given))
        return mapped(lambda value: next(remaining) if id(value) in given else value, arguments)


def _exactly(value: Any) -> tuple[Any, ...]:
    """A key that tells apart the equal values that compute differently: 1, 1.0 and True; 0.0 and -0.0."""
    kind = type(value)
    if isinstance(value, float | complex | np.inexact):
        return kind, repr(value)
    if isinstance(value, tuple):
        return kind, *map(_exactly, value)
    if isinstance(value, frozenset):
        return kind, frozenset(map(_exactly, value))
    if dataclasses.is_dataclass(kind) and kind.__eq__ is not object.__eq__:
        fields = (getattr(value, each.name) for each in dataclasses.fields(value) if each.compare)
        return kind, value, *(_exactly(each) for each in fields if isinstance(each, Hashable))
    return kind, value


def _input_node(value: Any) -> Node | None:
    if isinstance(value, Tensor):
        return value.eval()._node
    if isinstance(value, np.inexact):
        node = cpu.from_host(np.array(value))
        node.form = scalar_snapshot_form(node.form)
        return node
    if isinstance(value, np.matrix):
        raise TypeError("lt.jit does not take np.matrix, whose operators have other meanings")
    if isinstance(value, np.ndarray):
        return cpu.from_host(host_array(value))
    return gpu_array(value)


def _writes_to_an_alias(traced: Trace, inputs: list[Any]) -> bool:
    """A trace assumes that what it writes to overlaps nothing else that it was given."""
    for number in traced.written:
        written = addresses(inputs[number])
        others = [each for place, each in enumerate(inputs) if place != number and type(each) is Node]
        if any(
            r.start < written.stop and written.start < r.stop
            for r in map(addresses, others + traced.captured)
        ):
            return True
    return False


def jit(function: Callable[..., Any], /) -> Callable[..., Any]:
    """Trace a pure function once for each signature, and from then on only launch its kernels.

    The signature has the arrays' dtypes, shapes, strides and devices, and the values of all other
    arguments but floats. Captured arrays are read afresh; other captured values are frozen.
    """
    if not callable(function):
        raise TypeError(f"jit takes a function, not {type(function).__name__}")
    traces: dict[Hashable, Trace] = {}
    quick: dict[Hashable, Trace] = {}  # those that write nothing, by a key of positional tensors and scalars

    def remember(cache: dict[Hashable, Any], key: Hashable, value: Any) -> None:
        if len(cache) >= MAX_SIGNATURES:
            cache.pop(next(iter(cache)), None)
        cache[key] = value

    def general(arguments: tuple[tuple[Any, ...], dict[str, Any]], quick_key: Hashable) -> Any:
        tensors = [each for each in leaves(arguments) if isinstance(each, Tensor)]
        eval(*tensors)
        call = _Call(arguments)
        key = call.signature, fusing.get(), default.get()
        # NumPy's arrays follow the tensors, and NumPy's arrays in give NumPy's arrays out.
        device = tensors[0]._node.form.device if tensors else None
        gives_numpy = not tensors and any(isinstance(each, np.ndarray) for each in call.given)
        traced = traces.get(key)
        if tapes:  # another thread is taking a gradient, which may be of these values
            result = run_plainly(call, arguments)
            return as_given(result, tensors) if tensors or gives_numpy else result
        if traced is None or not traced.is_current():
            is_bare = [isinstance(each, np.ndarray | np.generic) for each in call.given]
            with_inputs = functools.partial(call.with_inputs, arguments)
            traced, result = trace(function, call.inputs, with_inputs, is_bare, device)
            remember(traces, key, traced)
        elif _writes_to_an_alias(traced, call.inputs):
            result = mapped(functools.partial(_unless_written, call, traced), run_plainly(call, arguments))
        else:
            for number in traced.written:
                protect(call.inputs[number])  # type: ignore[arg-type]
            result = traced.replay(*call.inputs)
        if quick_key and tensors and not traced.written:
            remember(quick, quick_key, traced)
        if traced.written:
            result = mapped(lambda value: _own_object(value, call), result)
        return as_given(result, tensors) if tensors or gives_numpy else result

    def run_plainly(call: _Call, arguments: Any) -> Any:
        args, keywords = call.with_inputs(arguments, [wrap(n) if type(n) is Node else n for n in call.inputs])
        result = function(*args, **keywords)
        eval(*(each for each in leaves(result) if isinstance(each, Tensor)))
        return result

    @functools.wraps(function)
    def jitted(*args: Any, **keywords: Any) -> Any:
        if recorder.get():  # it becomes part of the caller's trace
            return translated(function)(*args, **keywords)
        if differentiating.get():
            return function(*args, **keywords)
        if keywords or tapes:
            return general((args, keywords), None)
        inputs: list[Any] = []
        key: list[Any] = [fusing.get(), default.get().name]
        for arg in args:
            if type(arg) is Tensor:
                node = arg._node
                inputs.append(node)
                key.append(node.form)
                if node.args:
                    return general((args, keywords), None)
            elif type(arg) is float:
                inputs.append(arg)
                key.append(None)
            elif type(arg) is int:
                key.append(arg)
            else:
                return general((args, keywords), None)
        traced = quick.get(tuple(key))
        if traced is None or (traced.guards and not traced.is_current()):
            return general((args, keywords), tuple(key))
        return traced.replay(*inputs)

    return jitted


def _unless_written(call: _Call, traced: Trace, value: Any) -> Any:
    """A copy, as a replay would give, of anything but an argument that was written to."""
    if not isinstance(value, Tensor):
        return value
    is_written = any(_own_object(value, call) is call.given[number] for number in traced.written)
    return value if is_written else value.copy("K").eval()


def _own_object(value: Any, call: _Call) -> Any:
    """An argument that was changed and returned comes back as the caller's own object."""
    if isinstance(value, Tensor):
        for node, given in zip(call.inputs, call.given, strict=True):
            if type(node) is Node and node.value == value._node.value and node.form is value._node.form:
                return given
    return value
