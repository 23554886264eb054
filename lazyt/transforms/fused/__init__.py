"""`@fused`: runs a NumPy function on tensors, and gives its caller ndarrays again."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, overload

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.runtime.context import active, changed
from lazyt.runtime.device import Device
from lazyt.tensor.evaluation import eval
from lazyt.tensor.operands import chosen_device
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture.reachable import MAX_OBJECTS, Place, reachable, rebuilt, usage
from lazyt.transforms.capture.rebinding import rebound, wrapper_codes
from lazyt.transforms.fused import proxy_methods  # noqa: F401  (attaches them)
from lazyt.transforms.fused.device_arguments import Moved, overlapping_groups
from lazyt.transforms.fused.numpy_module import numpy_translation
from lazyt.transforms.fused.proxy import (
    Call,
    LocalArray,
    before_write,
    can_hold,
    held,
    host,
    is_traced,
)

__all__ = ["fused", "numpy_translation"]

Function = TypeVar("Function", bound=Callable[..., Any])
_NUMBERS = {bool, int, float, complex, str}


@overload
def fused(function: Function, /, *, device: Any = None) -> Function: ...
@overload
def fused(*, device: Any = None) -> Callable[[Function], Function]: ...
def fused(function: Any = None, /, *, device: Any = None) -> Any:
    """Run a NumPy function with its operations fused: ndarrays in, ndarrays and NumPy scalars out.

    The body runs on every call, and arguments that it changes are changed in place. With `device`, it
    runs there. Given tensors, or called by another fused or traced function, it stays lazy.
    """
    if function is None:
        return partial(fused, device=device)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(fused(function.__func__, device=device))
    if not callable(function):
        raise TypeError(f"fused takes a function, not {type(function).__name__}; name a device with device=")
    pauses = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    if any(test(function) for test in pauses):
        raise TypeError("fused: a generator or coroutine runs after its call returns; decorate what it calls")

    @wraps(function)
    def run(*args: Any, **keywords: Any) -> Any:
        if active.get().fused_call or is_traced() or active.get().stays_lazy:
            return _translated(function)(*args, **keywords)
        contents = _contents((args, keywords))
        tensor = next((each for each in contents.values() if type(each) is Tensor), None)
        if tensor is not None:
            return _on_tensors(function, args, keywords, tensor._node.form.device)
        return _Boundary(function, contents, chosen_device(device)).call(args, keywords)

    wrapper_codes.add(run.__code__)  # type: ignore[attr-defined]
    return run


def _translated(function: Callable[..., Any]) -> Callable[..., Any]:
    return rebound(function, numpy_translation, only_calls=True)


def _is_container(value: Any) -> bool:
    return type(value) in (tuple, list, dict) or (isinstance(value, tuple) and hasattr(value, "_fields"))


def _items(container: Any) -> Any:
    items = container.values() if type(container) is dict else container
    return () if _NUMBERS.issuperset(map(type, items)) else items


def _contents(root: Any) -> dict[int, Any]:
    """Everything in nested tuples, lists and dicts, these included, by id."""
    found, stack = {}, [root]
    while stack:
        value = stack.pop()
        if id(value) not in found:
            found[id(value)] = value
            if _is_container(value):
                stack += _items(value)
    return found


def _on_tensors(function: Callable[..., Any], args: Any, keywords: Any, device: Device) -> Any:
    with changed(stays_lazy=True, device=device):
        return _translated(function)(*args, **keywords)


class _Boundary:
    """Lends the arguments of one call, and takes back everything that leaves it."""

    def __init__(self, function: Callable[..., Any], contents: dict[int, Any], device: Device) -> None:
        self._function, self._device = function, device
        self._scope = getattr(inspect.unwrap(function), "__globals__", None)
        self._containers = [each for each in contents.values() if _is_container(each)]
        self._arrays = [each for each in contents.values() if can_hold(each)]
        self._objects = [each for each in contents.values() if not (_is_container(each) or can_hold(each))]
        self._inside: dict[int, Any] = {}  # by the id of what the caller gave, what the body sees
        self._outside: dict[
            int, tuple[Any, Any]
        ] = {}  # by the id of what the body has: that, and the caller's
        self._copies: list[tuple[Any, Any, list[Any]]] = []  # containers: original, copy, its first contents
        self._moved: list[Moved] = []

    def call(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        around = [value for value, _ in reachable([self._function, *self._objects], self._scope)]
        codes = [each.__code__ for each in around if inspect.isfunction(each)]
        if {"raise", "call"} & {*np.geterr().values()} or any(usage(code).traps_errors for code in codes):
            return self._function(*args, **keywords)
        call = Call(self._device, self._scope, self._aliases(around))
        self._lend(call)
        # A container that is also reached in another way must stay one object.
        self._inside.update({id(each): each for each in around if type(each) in (list, dict)})
        args, keywords = self._lent(args), {name: self._lent(value) for name, value in keywords.items()}
        result = [None]
        try:
            with changed(fused_call=call, device=self._device):
                result[0] = _translated(self._function)(*args, **keywords)
        finally:
            self._settle(result, call)
        return result[0]

    def _aliases(self, around: list[Any]) -> list[np.ndarray]:
        plain = {id(each): each for each in around if isinstance(each, np.ndarray)}.values()
        return [each for each in plain if any(np.may_share_memory(each, array) for array in self._arrays)]

    def _lend(self, call: Call) -> None:
        if self._device is cpu:
            for array in self._arrays:
                self._pair(array, held(array))
            return
        for group in overlapping_groups([array for array in self._arrays if array.size]):
            is_aliased = any(np.may_share_memory(array, alias) for array in group for alias in call.aliases)
            if not is_aliased and all(array.flags.aligned for array in group):
                self._moved.append(Moved(group, self._device))
                for array, local in zip(group, self._moved[-1].locals, strict=True):
                    self._pair(array, local)

    def _pair(self, outside: Any, inside: Any) -> None:
        self._inside[id(outside)], self._outside[id(inside)] = inside, (inside, outside)

    def _lent(self, value: Any) -> Any:
        """Containers are copied rather than changed, since other threads may be reading them."""
        if id(value) in self._inside or not _is_container(value):
            return self._inside.get(id(value), value)
        if not any(type(self._inside.get(key)) is LocalArray for key in _contents(value)):
            return value
        if isinstance(value, tuple):
            self._pair(value, rebuilt(value, [self._lent(item) for item in value]))
            return self._inside[id(value)]
        copy = value.copy()
        self._pair(value, copy)
        for key in list(value) if type(value) is dict else range(len(value)):
            copy[key] = self._lent(value[key])
        self._copies.append((value, copy, _flat(copy)))
        return copy

    def _settle(self, result: list[Any], call: Call) -> None:
        for original, copy, before in self._copies:
            after = _flat(copy)
            if len(after) != len(before) or any(a is not b for a, b in zip(after, before, strict=True)):
                original.clear()
                (original.update if type(original) is dict else original.extend)(copy)
        # What the caller is handed is searched to the end, and the rest as far as is cheap.
        direct = _contents([result, self._containers])
        others = [each for each in direct.values() if not (_is_container(each) or isinstance(each, Tensor))]
        places = reachable([*others, self._function], self._scope, MAX_OBJECTS + 4 * len(others))
        places += _container_places(direct)
        leaving = [value for value, _ in places if type(value) is LocalArray]
        made = [each for each in _contents(result).values() if type(each) is Tensor]
        eval(*[each for each in leaving if each._array is None], *made)
        for moved in self._moved:
            for array, values in moved.changes():
                before_write(array)
                array[...] = values
        for tensor in made:
            array = tensor.numpy()
            self._outside[id(tensor)] = tensor, array[()] if tensor._node.form.is_scalar else array
        for value, replace in places:
            if replace and (returned := self._returned(value)) is not value:
                replace(returned)
        # Whatever is still pending is held by a traceback or out of our sight. It need not be computed,
        # but must stop reading memory that the caller can write to.
        for array in (*self._arrays, *call.unguarded(), *(outside for _, outside in self._outside.values())):
            if isinstance(array, np.ndarray):
                before_write(array)

    def _returned(self, value: Any) -> Any:
        if id(value) in self._outside:
            return self._outside[id(value)][1]
        if type(value) is LocalArray:
            views = (view for moved in self._moved if (view := moved.view_for(value)) is not None)
            array = next(views, None)
            self._outside[id(value)] = value, host(value) if array is None else array
            return self._outside[id(value)][1]
        if isinstance(value, tuple) and _items(value):
            return rebuilt(value, [self._returned(item) for item in value])
        return value


def _flat(container: Any) -> list[Any]:
    return [*container, *container.values()] if type(container) is dict else list(container)


def _container_places(contents: dict[int, Any]) -> list[Place]:
    places: list[Place] = []
    for each in contents.values():
        if isinstance(each, tuple) and _is_container(each):
            places += [(item, None) for item in _items(each)]
        elif _is_container(each) and _items(each):
            pairs = each.items() if type(each) is dict else enumerate(each)
            places += [(item, partial(each.__setitem__, key)) for key, item in pairs]
    return places
