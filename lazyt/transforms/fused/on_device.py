"""`fused(device=...)`: the function only ever holds real ndarrays, while its operations run on their mirrors.

A result is a placeholder until foreign code is about to run, or the call ends. Views are NumPy's own.
"""

import inspect
import mmap
import operator
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lazyt.numpy_hooks.table import record_of
from lazyt.runtime.context import changed
from lazyt.runtime.device import Device
from lazyt.runtime.evaluate import owner
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.registry import RunsAs
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture.following import Keywords, Prepared, completed, done, unchanged
from lazyt.transforms.capture.on_tensors import CONVERTERS, CREATORS, for_tensors, has_tensors, is_native
from lazyt.transforms.capture.purity import ATOMS, is_constant, is_plain_array, module_of
from lazyt.transforms.capture.watching import Watcher
from lazyt.transforms.fused.mirrors import Mirrors, root_of
from lazyt.transforms.jit.results import as_numpy

_WRITING_OPERATORS = {operator.setitem} | {
    getattr(operator, f"i{name}")
    for name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()  # noqa: SIM905
}
_READS_NO_VALUES = (len, np.shares_memory, np.may_share_memory, np.isscalar)
_TAKING_TENSORS = (abs, float, int, complex, *CONVERTERS)


def _written(function: Any, args: tuple[Any, ...], keywords: Keywords) -> Any:
    """The arguments that it may write to, or None if it has no version for tensors."""
    if function in _WRITING_OPERATORS:
        return args[:1]
    if type(function) is np.ufunc:
        return args[function.nin :], keywords.get("out")
    if getattr(function, "__objclass__", None) is np.ufunc:
        return args[1:2] if function.__name__ == "at" else args[4:], keywords.get("out")
    if module_of(function) == "_operator." or function in _TAKING_TENSORS:
        return ()
    record = record_of(function)
    if record is None or record.touches_files or record.runs_as is RunsAs.METADATA:
        return None
    return record.written(args, keywords)


def _suits_a_device(array: np.ndarray) -> bool:
    return array.flags.aligned and array.dtype.isnative


def _can_be_written_later(array: np.ndarray) -> bool:
    """Two maps of one file overlap at different addresses."""
    return array.flags.writeable and not isinstance(root_of(array).base, mmap.mmap | memoryview)


def _shares_memory(tensor: Tensor, other: Tensor) -> bool:
    first, second = owner(tensor._node), owner(other._node)
    return first is second or (first.buffer is not None and first.buffer is second.buffer)


class _OnDevice(Watcher):
    simple = ATOMS | {np.float64, np.float32, np.int64, np.bool_}

    def __init__(self, function: Any, mirrors: Mirrors) -> None:
        super().__init__(function)
        self.mirrors = mirrors
        self._foreign_calls = 0  # that are under way, or ended by raising

    def foreign(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        self.mirrors.go_home()
        self._foreign_calls += 1
        return partial(function, *args, **keywords), self._returned

    def _returned(self, value: Any) -> Any:
        self._foreign_calls -= 1
        return value

    def _may_serve_foreign_code(self) -> bool:
        """As a generator does that foreign code is iterating over."""
        frame: Any = sys._getframe() if self._foreign_calls else None
        while frame and frame.f_code is not call_on_device.__code__:
            if frame.f_code.co_flags & inspect.CO_GENERATOR:
                return True
            frame = frame.f_back
        return False

    def iterable(self, value: Any) -> Any:
        if is_plain_array(value) and value.ndim:
            return (self.operation(value, place, operator.getitem) for place in range(len(value)))
        return super().iterable(value)

    def computed(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        given = [each for each in leaves((args, keywords)) if not is_constant(each)]
        on_host = partial(function, *args, **keywords)
        if module_of(function).startswith("lazyt."):
            return self.foreign(function, args, keywords)
        record = record_of(function)
        is_metadata = function in _READS_NO_VALUES or (
            record and record.runs_as is RunsAs.METADATA and not record.writes
        )
        if is_metadata or (all(type(each) is np.errstate for each in given) and not CREATORS.get(function)):
            return on_host, unchanged
        if function is operator.getitem and len(given) == 1 and given[0] is args[0] and is_constant(args[1]):
            result = on_host()
            is_view = isinstance(result, np.ndarray) and np.may_share_memory(result, args[0])
            if is_view or not self.mirrors.is_newer(args[0]):
                return done(result)
        written = () if function in CREATORS else _written(function, args, keywords)
        targets = [each for each in leaves(written) if isinstance(each, np.ndarray)]
        if (
            written is None
            or not all(is_plain_array(each) and _suits_a_device(each) for each in given)
            or not all(map(is_native, leaves((args, keywords))))
            or not all(map(_can_be_written_later, targets))
            or {"raise", "call", "log"} & {*np.geterr().values()}  # kernels do not notice those errors
            or self._may_serve_foreign_code()
        ):
            return self.foreign(function, args, keywords)
        return partial(self._on_mirrors, function, args, keywords, given, targets), unchanged

    def _on_mirrors(
        self,
        function: Any,
        args: Any,
        keywords: Keywords,
        arrays: list[np.ndarray],
        targets: list[np.ndarray],
    ) -> Any:
        for array in arrays:
            self.mirrors.load(array)
        written = {id(each): each for each in targets}
        tensors = {id(each): self.mirrors.tensor(each, id(each) in written) for each in arrays}
        ours, named = mapped(lambda value: tensors.get(id(value), value), (args, keywords))
        is_method = getattr(function, "__objclass__", None) is np.ndarray
        try:
            lazy, ours = (
                (getattr(Tensor, function.__name__), ours) if is_method else for_tensors(function, ours)
            )
            result = lazy(*ours, **named)
        except Exception:
            pass  # nothing has changed yet, and NumPy either can do it or has the right complaint
        else:
            originals = {id(tensors[key]): array for key, array in written.items()}
            made = [each for each in leaves(result) if id(each) not in originals and not is_constant(each)]
            if not all(isinstance(each, Tensor | np.ndarray) for each in made):
                return completed(self.foreign(function, args, keywords))
            if not any(
                _shares_memory(new, old)
                for new in made
                if isinstance(new, Tensor)
                for old in tensors.values()
            ):
                return mapped(
                    lambda value: originals[id(value)] if id(value) in originals else self._taken(value),
                    result,
                )
            result = function(*args, **keywords)  # views, which need no values
            if all(any(np.may_share_memory(view, each) for each in arrays) for view in leaves(result)):
                return result
        return completed(self.foreign(function, args, keywords))

    def _taken(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        is_there = value._node.form.device is self.mirrors.device and not value._node.form.is_scalar
        return self.mirrors.placeholder(value) if is_there else as_numpy(value)


def call_on_device(
    function: Callable[..., Any], device: Device, args: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """Call it with its operations on `device`. It takes and gives ndarrays."""
    mirrors = Mirrors(device, [each for each in leaves((args, keywords)) if is_plain_array(each)])
    follower = _OnDevice(function, mirrors)
    with changed(follower=follower, device=device):
        try:
            result = follower.run(function, *args, **keywords)
        finally:
            mirrors.go_home()
    return as_numpy(result) if has_tensors(result) else result
