"""`lt.jit`: trace a pure function once for each signature, then replay its launches."""

import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir.node import Form, Node, scalar_snapshot_form
from lazyt.runtime.context import active, open_traces
from lazyt.runtime.readers import addresses, protect
from lazyt.runtime.tape import tapes_over
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.evaluation import eval
from lazyt.tensor.operands import chosen_device, gpu_array, host_array
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.jit.tracing import Trace, are_current, as_given, trace, translated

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
    latest: Callable[..., Any] = _no_entry  # of the last among those to be used

    def remember(cache: dict[Hashable, Any], key: Hashable, value: Any) -> None:
        if len(cache) >= MAX_SIGNATURES:
            cache.pop(next(iter(cache)), None)
        cache[key] = value

    def general(arguments: tuple[tuple[Any, ...], dict[str, Any]], quick_key: Hashable) -> Any:
        tensors = [each for each in leaves(arguments) if isinstance(each, Tensor)]
        eval(*tensors)
        call = _Call(arguments)
        key = call.signature, active.get().fusing, chosen_device()
        # NumPy's arrays follow the tensors, and NumPy's arrays in give NumPy's arrays out.
        device = tensors[0]._node.form.device if tensors else None
        gives_numpy = not tensors and any(isinstance(each, np.ndarray) for each in call.given)
        traced = traces.get(key)
        nodes = [each for each in call.inputs if type(each) is Node]
        if tapes_over(*nodes, *(traced.captured if traced else ())):  # another thread's gradient needs this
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

    def by_key(args: tuple[Any, ...]) -> Any:
        nonlocal latest
        parts: list[Any] = [active.get().fusing, chosen_device().name]
        for arg in args:
            if type(arg) is Tensor and not arg._node.args:
                parts.append(arg._node.form)
            elif type(arg) is float or type(arg) is int:
                parts.append(None if type(arg) is float else arg)
            else:
                return general((args, {}), None)
        key = tuple(parts)
        traced = quick.get(key)
        if traced is None or not traced.is_current():
            return general((args, {}), key)
        latest = traced.entry = traced.entry or _entry(traced, key)
        return traced.replay(
            *[arg if type(arg) is float else arg._node for arg in args if type(arg) is not int]
        )

    @functools.wraps(function)
    def jitted(*args: Any, **keywords: Any) -> Any:
        if not (keywords or open_traces):
            return latest(args, by_key)
        if active.get().recording:  # it becomes part of the caller's trace
            return translated(function)(*args, **keywords)
        if active.get().tapes:
            return function(*args, **keywords)
        return general((args, keywords), None)

    return jitted


def _no_entry(args: tuple[Any, ...], otherwise: Callable[..., Any]) -> Any:
    return otherwise(args)


def _entry(traced: Trace, key: tuple[Any, ...]) -> Callable[..., Any]:
    """A function that replays if its arguments have this key, which is quicker to test than to build."""
    names = [f"arg{number}" for number in range(len(key) - 2)]
    scope = {f"wanted_{name}": part for name, part in zip(names, key[2:], strict=True)}
    scope.update(Tensor=Tensor, active=active, device=active.get().device, replay=traced.replay)
    tests, inputs = [f"(context := active.get()).fusing is {key[0]}", "context.device is device"], []
    for name, part in zip(names, key[2:], strict=True):
        if isinstance(part, Form):
            tests.append(f"type({name}) is Tensor and ({name} := {name}._node).form is wanted_{name}")
        else:
            tests.append(
                f"type({name}) is float"
                if part is None
                else f"type({name}) is int and {name} == wanted_{name}"
            )
        inputs += [name] * (type(part) is not int)
    if traced.guards:
        scope["is_current"] = functools.partial(are_current, traced.guards)
        tests.append("is_current()")
    source = f"""def entry(args, otherwise):
        if len(args) == {len(names)}:
            {", ".join(names)}, = args
            if {" and ".join(tests)}:
                return replay({", ".join(inputs)})
        return otherwise(args)"""
    exec(compile(source, "<lazyt.jit>", "exec"), scope)
    return scope.pop("entry")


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
