"""Calls to NumPy, or to CuPy on a GPU, for what they do well and we have no kernel for."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from operator import attrgetter
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir import dtypes
from lazyt.ir.node import SCALAR, Node, scalar, scalar_snapshot_form
from lazyt.ir.promotion import common_device
from lazyt.runtime.counters import counters
from lazyt.runtime.device import Device
from lazyt.runtime.origins import note_origin
from lazyt.runtime.readers import protect
from lazyt.runtime.recording import Variable, cannot_replay, outside_kernels, recorder
from lazyt.runtime.tape import DifferentiationError, is_differentiated, note_call, tapes
from lazyt.runtime.timing import Work, observers, timed
from lazyt.tensor.evaluation import eval
from lazyt.tensor.operands import chosen_device, host_array
from lazyt.tensor.tensor import Tensor, wrap


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` to everything inside nested tuples, lists and dicts."""
    if isinstance(value, tuple | list):
        items = [mapped(function, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, dict):
        return refilled(value, {key: mapped(function, item) for key, item in value.items()})
    return function(value)


def refilled(model: dict[Any, Any], items: dict[Any, Any]) -> dict[Any, Any]:
    """`items` in a dict of the same class, such as an OrderedDict or a defaultdict."""
    if type(model) is dict:
        return items
    result = copy(model)
    result.clear()
    for key, item in items.items():
        result[key] = item
    return result


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def library_call(
    function: str | Callable[..., Any],
    /,
    *args: Any,
    writes: Sequence[Any] = (),
    device: Any = None,
    **keywords: Any,
) -> Any:
    """Evaluate the tensors among the arguments, call the library of their device, and wrap what it gives.

    `function` is a name in that library, such as "linalg.svd", or is called with the library and then
    the arguments. It may write to the arrays in `writes`. `device` is for a call without tensors.
    """
    tensors = [each for each in leaves((args, keywords)) if isinstance(each, Tensor)]
    name = function if isinstance(function, str) else function.__name__
    place: Any = common_device(name, [tensor._node.form for tensor in tensors], None) or chosen_device(device)
    if place.is_remote:
        raise place.lacks(f"{name}({', '.join(str(tensor._node.form) for tensor in tensors)})")
    eval(*tensors)
    for array in writes:
        if isinstance(array, Tensor):
            protect(array.eval()._node)
        elif isinstance(array, np.ndarray) and place is not cpu:
            raise ValueError(f"{name}: the operands are on {place}, and the output on cpu")
        elif isinstance(array, np.ndarray) and dtypes.is_supported(array.dtype):
            protect(cpu.from_host(array))
    result = (
        _recorded(name, function, args, keywords, place)
        if recorder.get()
        else _called(name, function, args, keywords, place)
    )
    if tapes:
        _note_for_gradients(name, [tensor.eval()._node for tensor in tensors], result, bool(writes))
    return result


def _note_for_gradients(name: str, nodes: list[Node], result: Any, writes: bool) -> None:
    if not any(map(is_differentiated, nodes)):
        return
    made = list(leaves(result))
    if writes or not all(isinstance(each, Tensor | int | None) for each in made):
        raise DifferentiationError(f"{name} has no derivative rule")
    note_call(name, nodes, [each._node for each in made if isinstance(each, Tensor)])


def _called(name: str, function: str | Callable[..., Any], args: Any, keywords: Any, device: Device) -> Any:
    call = timed(_call, Work("library", name, device)) if observers else _call
    return call(name, function, args, keywords, device)


def _call(name: str, function: str | Callable[..., Any], args: Any, keywords: Any, device: Device) -> Any:
    counters.fallbacks += 1
    with device.library() as xp, np.errstate(all="ignore"):
        args, keywords = mapped(lambda value: _for_library(value, device), (args, keywords))
        if isinstance(function, str):
            result = attrgetter(function)(xp)(*args, **keywords)
        else:
            result = function(xp, *args, **keywords)
        return mapped(lambda value: _from_library(name, value, device, xp), result)


class _Slot:
    """Where a tensor, or a number that varies, goes in a recorded call."""


def _recorded(name: str, function: str | Callable[..., Any], args: Any, keywords: Any, device: Device) -> Any:
    varying = [each for each in leaves((args, keywords)) if isinstance(each, Tensor | Variable)]
    nodes = [
        each.eval()._node if isinstance(each, Tensor) else scalar(each, dtypes.FLOAT64) for each in varying
    ]
    template = mapped(
        lambda value: _Slot if isinstance(value, Tensor | Variable) else value, (args, keywords)
    )
    first: list[Any] | None = []

    def again(*nodes: Node) -> list[Node]:
        given = (node.value if node.form.kind is SCALAR else wrap(node) for node in nodes)
        args, keywords = mapped(lambda value: next(given) if value is _Slot else value, template)
        result = _called(name, function, args, keywords, device)
        if first is not None:
            first.append(result)
        return [each._node for each in leaves(result) if isinstance(each, Tensor)]

    outside_kernels(again, *nodes)
    assert first is not None
    result, first = first[0], None
    if any(each is not None and not isinstance(each, Tensor) for each in leaves(result)):
        raise cannot_replay(f"reads values into Python, as {name} does")
    return result


def _for_library(value: Any, device: Device) -> Any:
    if isinstance(value, Tensor):
        array = device.to_array(value.eval()._node)
        return array[()] if value._node.form.is_scalar and device is cpu else array
    if isinstance(value, np.ndarray) and (device is not cpu or np.ma.isMaskedArray(value)):
        return device.to_array(device.from_host(host_array(value)))
    return value


def _from_library(name: str, value: Any, device: Device, xp: Any) -> Any:
    if not isinstance(value, xp.ndarray | np.generic) or not dtypes.is_supported(value.dtype):
        return value
    node = device.from_host(np.asarray(value)) if isinstance(value, np.generic) else device.from_array(value)
    if isinstance(value, np.generic):
        node.form = scalar_snapshot_form(node.form)
    note_origin(node.buffer, name)
    return wrap(node)
