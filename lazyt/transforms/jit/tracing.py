"""One trace of a jitted function."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.devices.transfer import transferred
from lazyt.ir import dtypes, views
from lazyt.ir.graph import flatten
from lazyt.ir.node import VIEW, Node
from lazyt.runtime.context import active, open_traces, tracing
from lazyt.runtime.device import Device
from lazyt.runtime.evaluate import evaluate_pending, materialized
from lazyt.runtime.handles import registry
from lazyt.runtime.readers import protect
from lazyt.runtime.recording import RecordedMemory, Recording, Variable, cannot_replay, current
from lazyt.tensor.containers import leaves, mapped, refilled
from lazyt.tensor.evaluation import eval
from lazyt.tensor.operands import array_node, chosen_device
from lazyt.tensor.tensor import Tensor, stored, wrap
from lazyt.transforms.capture.rebinding import rebound
from lazyt.transforms.fused import numpy_translation
from lazyt.transforms.fused.proxy import LocalArray, from_engine
from lazyt.transforms.jit.traced_float import TracedFloat

_TOO_LARGE_TO_SETTLE = 1 << 30  # bytes
_LARGEST_CONTAINER = 1000  # of those that are searched for captured arrays
_CONSTANT_RESULTS = (type(None), int, float, complex, str, bytes, np.generic, np.dtype, type, slice, range)


@dataclass
class Trace:
    device: Device
    replay: Callable[..., Any] = field(init=False)
    written: list[int] = field(default_factory=list)  # the inputs that it writes to
    captured: list[Node] = field(default_factory=list)
    guards: dict[Callable[[], Any], Any] = field(default_factory=dict)
    stand_ins: dict[int, Any] = field(default_factory=dict)
    moved: list[RecordedMemory] = field(default_factory=list)  # copies of NumPy's arrays on a GPU
    entry: Callable[..., Any] | None = None  # recognises its arguments, and replays

    def brought(self, node: Node) -> Node:
        """A NumPy array's node, on the device of the tensors."""
        recording = active.get().recording
        if recording and self.device is not cpu:
            node = transferred(node, self.device)
            self.moved.append(recording.memory(node))
        return node

    def is_current(self) -> bool:
        """Whether the variables through which it found arrays still hold those."""
        return are_current(self.guards)


def are_current(guards: dict[Callable[[], Any], Any]) -> bool:
    try:
        return all(read() is value for read, value in guards.items())
    except (LookupError, NameError, TypeError):
        return False


def _translation(value: Any, read: Callable[[], Any]) -> Any:
    """A captured ndarray becomes a tensor, or NumPy would compute on it once and for all."""
    traced = active.get().jit_trace
    if traced is None:
        return numpy_translation(value, read)
    if value is type:
        return _type_of
    if type(value) in (dict, list, tuple) and len(value) <= _LARGEST_CONTAINER:
        return _translated_container(value, read)
    is_plain = type(value) in (np.ndarray, np.memmap) and dtypes.is_supported(value.dtype)
    if not (is_plain or isinstance(value, Tensor)):
        return numpy_translation(value, read)
    traced.guards[read] = value
    if is_plain and id(value) not in traced.stand_ins:
        traced.stand_ins[id(value)] = wrap(traced.brought(cpu.from_host(value)))
    return traced.stand_ins.get(id(value), value)


def _type_of(*args: Any, **keywords: Any) -> Any:
    return numpy_translation(type, lambda: type)(current(args[0]), *args[1:], **keywords)


def _translated_container(container: Any, read: Callable[[], Any], depth: int = 4) -> Any:
    """A copy, if it holds ndarrays."""
    items = dict(container) if type(container) is dict else dict(enumerate(container))
    changed = False
    for key, item in items.items():
        read_item = partial(lambda key: read()[key], key)
        if isinstance(item, np.ndarray | Tensor):
            items[key] = _translation(item, read_item)
        elif depth and type(item) in (dict, list, tuple) and len(item) <= _LARGEST_CONTAINER:
            items[key] = _translated_container(item, read_item, depth - 1)
        changed |= items[key] is not item
    if not changed:
        return container
    return items if type(container) is dict else type(container)(items.values())


def translated(function: Any) -> Any:
    """A callable that sees its captured arrays as tensors."""
    if type(function) is MethodType:
        return MethodType(translated(function.__func__), function.__self__)
    if type(function) is partial:
        args, keywords = _translated_container(
            (function.args, function.keywords), lambda: (function.args, function.keywords)
        )
        return partial(translated(function.func), *args, **keywords)
    if type(function) is not FunctionType:
        call = type(function).__call__
        return MethodType(translated(call), function) if type(call) is FunctionType else function
    copy: Any = rebound(function, _translation)
    if copy is not function:
        copy.__defaults__ = _translation(copy.__defaults__, partial(lambda given: given, copy.__defaults__))
        copy.__kwdefaults__ = _translation(
            copy.__kwdefaults__, partial(lambda given: given, copy.__kwdefaults__)
        )
    return copy


class _Argument:
    """A buffer for each argument, even where two share memory."""

    def __init__(self, buffer: Any) -> None:
        self.buffer = buffer


def trace(
    function: Callable[..., Any],
    inputs: list[Node | float],
    arguments_with: Callable[[list[Any]], Any],
    is_bare: list[bool],
    device: Device | None,
) -> tuple[Trace, Any]:
    """Run the function and record it. Gives the trace and this call's result."""
    # A captured tensor must be memory, not the expression that it happened to be. None can be remote.
    others = [trace for trace in open_traces.copy() if type(trace) is Recording]
    for node in registry.sweep():
        place = node.form.device
        if any(other.reaches(flatten((node,))[0]) for other in others):  # it must run in that thread
            continue
        if node.form.nbytes < _TOO_LARGE_TO_SETTLE and not (place.is_symbolic or place.is_remote):
            evaluate_pending([node])
    for each in inputs:
        if isinstance(each, Node):
            protect(each)
    recording, traced = Recording(), Trace(device or chosen_device())
    names = [f"input{number}" for number in range(len(inputs))]
    memories: dict[int, RecordedMemory] = {}
    emitter, kept = recording.emitter, set[int]()
    with tracing(recording, recording=recording, jit_trace=traced, device=traced.device):
        stand_ins: list[Any] = []
        for number, each in enumerate(inputs):
            if not isinstance(each, Node):
                stand_ins.append(TracedFloat(recording, slot := recording.new_slot(), each))
                names[number] = f"at{slot}"
                continue
            node = Node(each.form, value=each.value, buffer=_Argument(each.buffer))
            memories[number] = recording.add_memory(node.buffer, node.value, "argument")
            slot, name = memories[number].slot, names[number]
            emitter.lines.append(f"memory{slot}, at{slot} = {name}.buffer, {name}.value")
            stand_ins.append(wrap(traced.brought(node) if is_bare[number] else node))
        arguments = arguments_with(stand_ins)
        before = _outline(arguments)
        result = translated(function)(*arguments[0], **arguments[1])
        if _outline(arguments) != before:
            raise cannot_replay("changes a list or a dict among its arguments")
        if any(memory.is_written for memory in traced.moved):
            raise cannot_replay(f"writes to a NumPy array from {traced.device}")
        result = _finished(result, recording)
        source = _source(result, recording, {}, kept)
    for array, snapshot in recording.borrowed:
        if not np.array_equal(array, snapshot, equal_nan=array.dtype.kind in "fc"):
            raise cannot_replay("changes a NumPy array after using it")
    emitter.add_steps(recording.steps, kept)
    emitter.lines.append(f"return {source}")
    traced.replay, traced.captured = emitter.function("replay", names), recording.captured
    traced.written = [number for number, memory in memories.items() if memory.is_written]
    traced.stand_ins.clear()
    return traced, mapped(current, result)


def _outline(arguments: Any) -> Any:
    return mapped(id, arguments)


def _finished(result: Any, recording: Recording) -> Any:
    """Evaluated, and with a copy of whatever would otherwise be shared from call to call."""
    done: dict[int, Any] = {}

    def fresh(value: Any) -> Any:
        if isinstance(value, (*_CONSTANT_RESULTS, Variable)):
            return value
        if not isinstance(value, Tensor | np.ndarray):
            raise cannot_replay(
                f"returns a {type(value).__name__}, not arrays, numbers and containers of them"
            )
        node = array_node(value)
        if not node.args or (node.form.kind is VIEW and not node.args[0].args):
            node = materialized(node)
            memory = recording.memory(node)
            if memory.origin != "own" and not memory.is_written:
                node = views.copied(node)
        return done.setdefault(id(value), wrap(node))

    result = mapped(fresh, result)
    eval(*done.values())
    return result


def _source(value: Any, recording: Recording, names: dict[int, str], kept: set[int]) -> str:
    """An expression that builds the result anew. It notes in `kept` the slots whose memory it needs."""
    emitter = recording.emitter
    if isinstance(value, Tensor):
        if id(value) in names:
            return names[id(value)]
        names[id(value)] = name = f"result{len(names)}"
        node = value.eval()._node
        kept.add(slot := recording.memory(node).slot)
        arguments = f"{emitter.name(node.form)}, {emitter.spelled(recording.argument(node))}, memory{slot}"
        return f"({name} := {emitter.name(stored)}({arguments}))"
    if isinstance(value, dict):
        items = (
            f"{emitter.name(key)}: {_source(item, recording, names, kept)}" for key, item in value.items()
        )
        return f"{emitter.name(partial(refilled, refilled(value, {})))}({{{', '.join(items)}}})"
    if not isinstance(value, tuple | list):
        return emitter.spelled(recording.number(value))
    listed = f"({''.join(_source(item, recording, names, kept) + ', ' for item in value)})"
    if type(value) is tuple:
        return listed
    return emitter.name(type(value)) + (listed if hasattr(value, "_fields") else f"({listed})")


def as_given(result: Any, tensors: list[Tensor]) -> Any:
    """Results of the arguments' kind: NumPy's if there was no tensor, and a fused call's inside one."""
    if not tensors:
        eval(*(each for each in leaves(result) if isinstance(each, Tensor)))
        return mapped(_as_numpy, result)
    if any(type(each) is not LocalArray for each in tensors):
        return result
    return mapped(lambda value: from_engine(value) if type(value) is Tensor else value, result)


def _as_numpy(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    return value.numpy()[()] if value._node.form.is_scalar else value.numpy()
