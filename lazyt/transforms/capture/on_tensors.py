"""Runs NumPy code on tensors: new arrays are tensors too, and tensors pass for ndarrays."""

import copy
from collections.abc import Callable
from functools import partial
from operator import matmul
from random import Random
from typing import Any

import numpy as np

from lazyt.functions import creation, ranges, special
from lazyt.functions.joining import stack
from lazyt.numpy_hooks.table import record_of
from lazyt.runtime.context import active, changed
from lazyt.runtime.recording import Variable, current
from lazyt.tensor.containers import leaves
from lazyt.tensor.library import library_call
from lazyt.tensor.operands import device_among
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture import for_gradients
from lazyt.transforms.capture.following import (
    Follower,
    Keywords,
    Prepared,
    completed,
    followed,
    is_followed,
    unchanged,
)
from lazyt.transforms.capture.purity import is_constant, is_plain_array, module_of

CREATORS: dict[Any, Callable[..., Tensor] | None] = {
    **{
        getattr(np, name): getattr(creation, name)
        for stem in ("zeros", "ones", "empty", "full")
        for name in (stem, f"{stem}_like")
    },
    **{getattr(np, name): getattr(ranges, name) for name in ("arange", "linspace", "logspace")},
    **dict.fromkeys((np.eye, np.identity, np.tri, np.indices, np.geomspace, np.fromiter)),
}
CONVERTERS: dict[Any, Callable[..., Tensor]] = {
    np.array: lambda obj, dtype=None, subok=False, **options: creation.array(obj, dtype, **options),
    np.asarray: creation.asarray,
    np.asanyarray: creation.asarray,
    np.ascontiguousarray: creation.ascontiguousarray,
    np.asfortranarray: partial(creation.array, copy=None, order="F", ndmin=1),
}
_NEVER_SHARED = (list, tuple, range, int, float, complex, np.generic)


def has_tensors(value: Any) -> bool:
    return any(isinstance(each, Tensor) for each in leaves(value))


def is_native(value: Any) -> bool:
    """False for a dtype whose byte order an expression would lose."""
    if type(value) is str:
        return not value.startswith(">")
    dtype = value.dtype if isinstance(value, np.ndarray) else value
    return dtype.isnative if isinstance(dtype, np.dtype) else True


def _new_tensor(made: Any) -> Any:
    if not (is_plain_array(made) and made.dtype.isnative):
        return made
    if active.get().recording:  # a replay needs its own
        return creation.asarray(made, copy=True)
    tensor = creation.asarray(made)
    return tensor.copy("K") if for_gradients.is_in_a_journal() else tensor  # and so does each example


def _created(function: Any, /, *args: Any, **keywords: Any) -> Any:
    given = list(leaves((args, keywords)))
    is_known = all(
        is_constant(each) or is_plain_array(each) or isinstance(each, Tensor | Variable) for each in given
    )
    if (ours := CREATORS[function]) and is_known and all(map(is_native, given)):
        try:
            return ours(*args, **keywords)
        except TypeError:
            pass  # a dtype or an argument that only NumPy knows
    return _new_tensor(function(*args, **keywords))


def _stacked(value: Any) -> Any:
    is_nested = type(value) in (list, tuple) and has_tensors(value)
    return stack([_stacked(each) for each in value]) if is_nested else value


def _converted(function: Any, /, *args: Any, **keywords: Any) -> Any:
    source = _stacked(args[0]) if args else None
    if isinstance(source, Tensor):
        return CONVERTERS[function](source, *args[1:], **keywords)
    made = function(*args, **keywords)
    # Memory that NumPy code can still write to must not be read lazily.
    is_copy = isinstance(source, np.ndarray) and made is not source and not np.may_share_memory(made, source)
    return _new_tensor(made) if is_copy or isinstance(source, _NEVER_SHARED) else made


def _joined(joiner: Any, key: Any) -> Any:
    """`np.r_[key]` or `np.c_[key]`."""
    items: Any = key if type(key) is tuple else (key,)
    if any(isinstance(each, str) or (type(each) is slice and not is_constant(each)) for each in items):
        return library_call("r_", items, find=lambda xp: lambda *items: joiner[items])
    items = [np.r_[each] if type(each) is slice else _stacked(each) for each in items]
    is_number = [type(current(each)) in (bool, int, float, complex) for each in items]
    arrays = [each if weak else creation.asarray(each) for each, weak in zip(items, is_number, strict=True)]
    dtype = np.result_type(
        *(current(a) if weak else a.dtype for a, weak in zip(arrays, is_number, strict=True))
    )
    device = next(each.device for each in items if isinstance(each, Tensor))
    arrays = [
        creation.full(1, each, dtype, device=device) if weak else creation.asarray(each, dtype, device=device)
        for each, weak in zip(arrays, is_number, strict=True)
    ]
    if joiner is np.r_:
        return np.concatenate([each if each.ndim else each[None] for each in arrays])
    return np.concatenate([each if each.ndim > 1 else each.reshape(-1, 1) for each in arrays], -1)


def _isscalar(element: Any) -> bool:
    return element._node.form.is_scalar if isinstance(element, Tensor) else np.isscalar(element)


def for_tensors(function: Any, args: tuple[Any, ...]) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """What to call in place of a pure function, where NumPy would not ask the tensors."""
    if function is np.isscalar:
        return _isscalar, args
    if special.is_scipys_logsumexp(function) and has_tensors(args):
        return special.logsumexp, (_stacked(args[0]), *args[1:])
    if len(args) == 2 and (args[0] is np.r_ or args[0] is np.c_) and has_tensors(args[1]):
        return _joined, args
    if function in CREATORS or function in CONVERTERS:
        return partial(_created if function in CREATORS else _converted, function), args
    if type(function) is np.ufunc:
        return function, tuple(map(_stacked, args))
    if getattr(function, "__objclass__", None) is np.ufunc:
        return function, (args[0], *map(_stacked, args[1:2]), *args[2:])
    record = record_of(function) if args and type(args[0]) in (list, tuple) else None
    if record and function.__name__ not in for_gradients.TAKE_SEQUENCES and not record.writes:
        return function, (_stacked(args[0]), *args[1:])
    return function, args


def _is_scipys_draw(function: Any) -> bool:
    return module_of(function).startswith("scipy.stats.") and getattr(function, "__name__", None) == "rvs"


def _drawn(draw: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Random generators take anything but an ndarray for a list, and then shuffle it wrongly."""
    target: Any = keywords.get(
        "out", args[1] if draw.__name__ == "shuffle" and len(args) > 1 else keywords.get("x")
    )
    is_written = isinstance(target, Tensor) and ("out" in keywords or draw.__name__ == "shuffle")
    written = target.numpy().copy() if is_written else None

    def real(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        return written if is_written and value is target else value.numpy()[() if _isscalar(value) else ...]

    result = draw(*map(real, args), **{name: real(each) for name, each in keywords.items()})
    if is_written:
        target[...] = written
    return target if is_written and result is written else result


def with_callbacks_followed(function: Any, args: Any, keywords: Keywords) -> tuple[Any, Keywords]:
    """For the likes of `grad` and `sorted`, which call what they are given with the function's own values."""
    if not module_of(function).startswith(("lazyt.transforms.", "builtins.", "itertools.")):
        return args, keywords

    def seen(value: Any) -> Any:
        is_plain = not callable(value) or is_constant(value) or is_followed(value)
        return value if is_plain or module_of(type(value)).startswith("lazyt") else followed(value)

    return tuple(map(seen, args)), {name: seen(each) for name, each in keywords.items()}


def _adopted(given: Any, result: Any) -> Any:
    return _new_tensor(result) if for_gradients.is_new_array_of_floats(result, given) else result


class OnTensors(Follower):
    def prepared(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        if not active.get().tapes:
            return super().prepared(function, args, keywords)
        if module_of(function).startswith("numpy."):
            for_gradients.refuse_matrix(args)
        as_usual = partial(super().prepared, function, args, keywords)
        return for_gradients.by_stand_in(self, function, args, keywords, as_usual)

    def _users_operator(self, name: str, operands: tuple[Any, ...]) -> Any:
        if not active.get().tapes:
            return super()._users_operator(name, operands)
        if name != "__setitem__":
            for_gradients.refuse_matrix(operands)
        as_usual = partial(super()._users_operator, name, operands)
        if name != "__matmul__":
            return as_usual()
        return completed(for_gradients.by_stand_in(self, matmul, operands, {}, lambda: (as_usual, unchanged)))

    def type_of(self, value: Any) -> type:
        if isinstance(value, Tensor):
            return value.dtype.type if value._node.form.is_scalar else np.ndarray
        return type(current(value))

    def understood(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        args, keywords = with_callbacks_followed(function, args, keywords)
        finish: Callable[[Any], Any] = unchanged
        if active.get().tapes:
            args, keywords = for_gradients.with_lists_stacked(function, args, keywords)
            finish = partial(_adopted, (args, keywords))
        function, args = for_tensors(function, args)
        return partial(function, *args, **keywords), finish

    def foreign(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        is_random = bool(args) and isinstance(args[0], np.random.Generator | np.random.RandomState)
        if is_random or (args and isinstance(args[0], Random)) or _is_scipys_draw(function):
            for tape in active.get().tapes:
                tape.note_draw()
        is_draw = is_random and module_of(function).startswith("numpy.random.")
        finish: Callable[[Any], Any] = unchanged
        if active.get().tapes and (is_draw or function is copy.copy or function is copy.deepcopy):
            finish = partial(_adopted, (args[is_draw:], keywords))
        if is_draw and has_tensors((args, keywords)):
            function = partial(_drawn, function)
        elif active.get().tapes and for_gradients.is_compiled(function):
            function = partial(for_gradients.with_real_arrays, function)
        return partial(function, *args, **keywords), finish


def on_tensors(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, and whatever of the user's it calls, with tensors where NumPy would make arrays."""

    def run(*args: Any, **keywords: Any) -> Any:
        follower = active.get().follower
        if isinstance(follower, OnTensors):  # such as a trace's, which must see this too
            return follower.run(function, *args, **keywords)
        with changed(follower=(follower := OnTensors(function))):
            return follower.run(function, *args, **keywords)

    return run


def captured_for_gradients(function: Callable[..., Any]) -> Callable[..., Any]:
    """`on_tensors`, with the new arrays on the device of the arguments."""

    def run(*args: Any, **keywords: Any) -> Any:
        if (device := device_among(leaves((args, keywords)))).is_remote:
            return function(*args, **keywords)
        with changed(device=device):
            return on_tensors(function)(*args, **keywords)

    return run
