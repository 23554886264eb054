"""Library calls on tensors that run at their line, since their results' shapes or errors depend on values."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np

from lazyt.devices.cpu import batches
from lazyt.devices.cpu.device import cpu
from lazyt.ir import dtypes
from lazyt.ir.kinds import no_rule
from lazyt.ir.node import SCALAR, Node, scalar, scalar_snapshot_form
from lazyt.ir.promotion import common_device, describe
from lazyt.runtime.calls import in_library, note_origin
from lazyt.runtime.context import active, open_traces
from lazyt.runtime.device import Device
from lazyt.runtime.journals import journals_over, noting_call
from lazyt.runtime.readers import protect
from lazyt.runtime.recording import Recording, Variable
from lazyt.runtime.tape import is_differentiated, note_call, tapes_over
from lazyt.tensor.assignment import with_out
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.evaluation import eval
from lazyt.tensor.operands import array_node, chosen_device, device_among, host_array, may_borrow
from lazyt.tensor.tensor import Tensor, wrap

Find = Callable[[Any], Callable[..., Any]]  # from the library to the function to call

# These keywords take an array, unless they are given None, a Python number or a name.
_ARRAY_KEYWORDS = {"bins", "q", "rcond", "rtol", "sorter", "tol", "weights"}
_PLAIN_ERRORS = (IndexError, TypeError, ValueError, np.exceptions.AxisError, np.linalg.LinAlgError)


# What a layer above offers for calls on differentiated values: from the function's name, a way to make the
# call on other arguments, and the arguments and keywords, it gives the result or NotImplemented.
gradient_hooks: list[Callable[..., Any]] = []


class NoCounterpartError(Exception):
    """Raised by a lazy version of a NumPy function for arguments that only NumPy's own can take."""


# A call that ends in one of these has changed nothing, and NumPy may well be able to do it.
NEEDS_LIBRARY = (NoCounterpartError, dtypes.UnsupportedDtypeError)


def counterpart(xp: Any, path: str) -> Any:
    """The function with that dotted name in a library."""
    found = xp
    for name in path.split("."):
        found = getattr(found, name, None)
    if found is None:
        raise TypeError(
            f"{path} has no kernel, and {xp.__name__} does not have it; move the operands to the CPU"
        )
    return found


def library_call(
    name: str,
    args: Sequence[Any],
    keywords: dict[str, Any] | None = None,
    *,
    find: Find | None = None,
    writes: Sequence[Any] = (),
    never_lent: Sequence[Any] = (),
    device: Any = None,
    as_given: str | None = None,
) -> Any:
    """Evaluate the tensors among the arguments, call the library of their device, and wrap what it gives.

    The function is the one that `find` gives, or else the one of that name, such as "linalg.svd". It may
    write to the arrays in `writes`. No result shares memory with a bare ndarray that it only reads, or with
    the tensors in `never_lent`. `device` is for a call without tensors. `as_given` is the function's full
    name, if the arguments are just as the user gave them and not in the form that a derivative rule takes.
    """
    arguments = args, keywords or {}
    given = list(leaves(arguments))
    tensors = [each for each in given if isinstance(each, Tensor)]
    place: Any = common_device(name, [tensor._node.form for tensor in tensors], None) or chosen_device(device)
    if place.is_remote:
        raise place.lacks(described(name, *tensors))
    eval(*tensors)
    if open_traces and any(is_differentiated(tensor.eval()._node) for tensor in tensors):
        again = partial(library_call, name, find=find, writes=writes, device=device, as_given=as_given)
        for differentiated in gradient_hooks:
            result = differentiated(name if as_given is None else as_given, again, *arguments)
            if result is not NotImplemented:
                return result
    finish = _noting(name, arguments, find, writes, as_given, tensors) if open_traces else None
    for array in writes:
        _before_write(name, array, place)
    outs, private = set(map(id, leaves(arguments[1].get("out")))), set(map(id, never_lent))
    is_private = [
        id(each) in private or (isinstance(each, np.ndarray) and place is cpu and id(each) not in outs)
        for each in given
    ]

    def compute(xp: Any, arguments: Any) -> Any:
        args, keywords = arguments = mapped(lambda value: _for_library(value, place), arguments)
        function = find(xp) if find else counterpart(xp, name)
        if place is cpu and batches.splittable_time(function, args):
            function = partial(batches.split, function, True)
        result = function(*args, **keywords)
        unshared = list(compress(leaves(arguments), is_private)) if any(is_private) else []
        return mapped(lambda value: _from_library(name, value, place, xp, unshared), result)

    def run(arguments: Any) -> Any:
        return in_library(name, place, compute, arguments)

    recording = active.get().recording
    result = _recorded(recording, name, run, arguments) if recording else run(arguments)
    if finish:
        finish(
            [each._node if isinstance(each, Tensor) else each for each in leaves(result) if each is not None]
        )
    if open_traces:
        options = arguments[1] if as_given is None else None
        _note_for_gradients(name, [tensor.eval()._node for tensor in tensors], options, result, bool(writes))
    return result


def _before_write(name: str, array: Any, device: Device) -> None:
    if isinstance(array, Tensor):
        protect(array.eval()._node)
    elif isinstance(array, np.ndarray) and device is not cpu:
        raise ValueError(f"{name}: the operands are on {device}, and the output on cpu")
    elif isinstance(array, np.ndarray) and dtypes.is_supported(array.dtype):
        protect(cpu.from_host(array))


def _note_for_gradients(name: str, nodes: list[Node], options: Any, result: Any, writes: bool) -> None:
    if not any(map(is_differentiated, nodes)):
        return
    made = list(leaves(result))
    if writes or not all(isinstance(each, Tensor | int | type | None) for each in made):
        next(tape for tape in tapes_over(*nodes) if any(map(tape.value_of, nodes))).refuse(no_rule(name))
    note_call(name, nodes, [each._node for each in made if isinstance(each, Tensor)], options)


class _Varying:
    """Where a tensor, or a number that varies, goes in a recorded call."""


class CallTemplate(NamedTuple):
    """A library call without its tensors, for a journal."""

    name: str
    outline: Any  # the arguments and the keywords
    find: Any
    written: list[int]  # the tensors that it writes to, by number
    as_given: str | None
    is_pure: bool  # it writes nothing, and calls nobody back

    def arguments(self, tensors: Sequence[Any]) -> tuple[Sequence[Any], dict[str, Any]]:
        given = iter(tensors)
        return mapped(lambda value: next(given) if value is _Varying else value, self.outline)

    def run(self, args: Sequence[Any], keywords: dict[str, Any], writes: Sequence[Tensor] = ()) -> Any:
        kept_apart = [] if writes else [each for each in leaves((args, keywords)) if isinstance(each, Tensor)]
        return library_call(
            self.name,
            args,
            keywords,
            find=self.find,
            writes=writes,
            never_lent=kept_apart,
            as_given=self.as_given,
        )

    def on(self, tensors: Sequence[Tensor]) -> Any:
        return self.run(*self.arguments(tensors), [tensors[number] for number in self.written])


def _noting(
    name: str, arguments: Any, find: Any, writes: Sequence[Any], as_given: str | None, tensors: list[Tensor]
) -> Callable[[Sequence[Any]], None]:
    nodes = [tensor.eval()._node for tensor in tensors]
    written = [number for number, tensor in enumerate(tensors) if any(tensor is each for each in writes)]

    def without_tensors(value: Any) -> Any:
        return (
            _Varying
            if isinstance(value, Tensor)
            else value.copy()
            if isinstance(value, np.ndarray)
            else value
        )

    def template() -> CallTemplate:
        calls_back = any(callable(each) and not isinstance(each, type) for each in leaves(arguments))
        return CallTemplate(
            name, mapped(without_tensors, arguments), find, written, as_given, not (writes or calls_back)
        )

    if any(isinstance(each, np.ndarray) for each in writes):
        for journal, node in product(journals_over(*nodes), nodes):
            journal.note_export(node)
    return noting_call(template, nodes, [nodes[number] for number in written])


def _recorded(recording: Recording, name: str, run: Callable[[Any], Any], arguments: Any) -> Any:
    varying = [each for each in leaves(arguments) if isinstance(each, Tensor | Variable)]
    nodes = [
        each.eval()._node if isinstance(each, Tensor) else scalar(each, dtypes.FLOAT64) for each in varying
    ]
    template = mapped(lambda value: _Varying if isinstance(value, Tensor | Variable) else value, arguments)
    first: list[Any] | None = []

    def again(*nodes: Node) -> list[Node]:
        given = (node.value if node.form.kind is SCALAR else wrap(node) for node in nodes)
        result = run(mapped(lambda value: next(given) if value is _Varying else value, template))
        if first is not None:
            first.append(result)
        return [each._node for each in leaves(result) if isinstance(each, Tensor)]

    recording.add_call(again, nodes)
    assert first is not None
    result, first = first[0], None
    if active.get().recording and any(
        each is not None and not isinstance(each, Tensor) for each in leaves(result)
    ):
        recording.read(nodes, f"reads values into Python, as {name} does")
    return result


def _for_library(value: Any, device: Device) -> Any:
    if isinstance(value, Tensor):
        array = device.to_array(value.eval()._node)
        return array[()] if value._node.form.is_scalar and device is cpu else array
    if isinstance(value, np.ndarray) and (device is not cpu or np.ma.isMaskedArray(value)):
        return device.to_array(device.from_host(host_array(value)))
    return value


def _from_library(name: str, value: Any, device: Device, xp: Any, unshared: list[Any]) -> Any:
    if isinstance(value, xp.ndarray) and any(xp.may_share_memory(value, each) for each in unshared):
        value = value.copy("K")
    if not isinstance(value, xp.ndarray | np.generic) or not dtypes.is_supported(value.dtype):
        return value
    node = device.from_host(np.asarray(value)) if isinstance(value, np.generic) else device.from_array(value)
    if isinstance(value, np.generic):
        node.form = scalar_snapshot_form(node.form)
    note_origin(node.buffer, name)
    return wrap(node)


# For the families of functions


def tensors(*values: Any, borrow: bool = False) -> list[Tensor]:
    """Bare values follow the first tensor's device. Only `borrow` them for a result that is made at once."""
    device, borrow = device_among(values), borrow and may_borrow(values)
    return [each if isinstance(each, Tensor) else wrap(array_node(each, device, borrow)) for each in values]


def tensor(value: Any, borrow: bool = False) -> Tensor:
    return tensors(value, borrow=borrow)[0]


def described(name: str, *operands: Tensor) -> str:
    """The start of an error message."""
    return describe(name, [each._node.form for each in operands])


def delivered(name: str, result: Tensor, out: Any, casting: str = "same_kind") -> Tensor:
    """`result`, or else `out` with that written to it."""
    return result if out is None else with_out(name, result._node, out, casting, broadcasts=False)


def call(
    name: str,
    /,
    *arrays: Any,
    on_gpu: Callable[..., Any] | None = None,
    leading: tuple[Any, ...] = (),
    **options: Any,
) -> Any:
    """`library_call` on anything that converts to arrays, with errors that name them.

    `on_gpu(cupy, ...)` is for where CuPy's function differs. `leading` has the arguments before the arrays.
    """
    keywords = [
        key
        for key, value in options.items()
        if key in _ARRAY_KEYWORDS and type(value) not in (type(None), int, float, str)
    ]
    given = [*arrays, *(options[key] for key in keywords)]
    operands = tensors(*given, borrow=True)
    options.update(zip(keywords, operands[len(arrays) :], strict=True))
    device = common_device(name, [each._node.form for each in operands], None)
    try:
        result = library_call(
            name,
            (*leading, *operands[: len(arrays)]),
            options,
            find=(lambda xp: partial(on_gpu, xp)) if on_gpu and device is not cpu else None,
            never_lent=[each for each, value in zip(operands, given, strict=True) if each is not value],
        )
    except _PLAIN_ERRORS as error:
        if type(error) not in _PLAIN_ERRORS:
            raise
        raise type(error)(f"{described(name, *operands)}: {error}") from None
    return result if device is cpu else mapped(_scalar_if_0d, result)


def _scalar_if_0d(value: Any) -> Any:
    """CuPy gives a 0-d array, perhaps a view, where NumPy gives a scalar."""
    return value[()].eval() if isinstance(value, Tensor) and not value.ndim else value
