"""A follower that misses nothing: whatever it cannot account for, it treats as foreign code."""

import operator
from collections import defaultdict, deque
from collections.abc import ItemsView, Iterator, KeysView
from functools import partial
from types import FunctionType, GeneratorType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from lazyt.runtime.recording import Variable
from lazyt.tensor.containers import refilled
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture.assembly import IS_SUPPORTED
from lazyt.transforms.capture.following import (
    Follower,
    Keywords,
    Prepared,
    completed,
    done,
    in_class,
    unchanged,
)
from lazyt.transforms.capture.instrumented import is_instrumented
from lazyt.transforms.capture.lookup import settable_attribute, special_method
from lazyt.transforms.capture.purity import (
    ATOMS,
    is_constant,
    is_container,
    is_plain_array,
    is_pure,
    module_of,
)

# Containers' methods. The first kind looks at no item, and the second only at its first argument.
_MOVING = {"append", "appendleft", "popleft", "popitem", "clear", "reverse", "copy"}
_KEYED = {"__getitem__", "__setitem__", "__delitem__", "__mul__", "get", "setdefault", "pop", "insert", "add"}
_SURVEYING = {"__len__", "keys", "values", "items"}
_JOINING = {"__add__", "__iadd__", "__or__", "__ior__", "extend", "update"}
_READING = {
    *(
        "__getitem__",
        "__contains__",
        "__add__",
        "__mul__",
        "__or__",
        "__and__",
        "__sub__",
        "__eq__",
        "__ne__",
    ),
    *("__lt__", "__le__", "__gt__", "__ge__", "get", "copy", "index", "count"),
}
# Parts of the standard library that stand between the user's functions.
_GLUE_MODULES = ("functools.", "contextlib.", "typing.")
_SAMPLES: tuple[Any, ...] = ((), [], range(0), "", set(), {}, {}.values(), {}.items())
_PLAIN_ITERATORS = {type(iter(each)) for each in _SAMPLES}


class _OpaqueError(Exception):
    """Pure code could run the user's, or read something unseen, through this value."""


def _passed_on(items: Iterator[Any]) -> Iterator[Any]:
    yield from items


def rebuilt(model: Any, items: list[Any]) -> Any:
    """A container like the model. A dict's items are pairs."""
    if isinstance(model, dict):
        return refilled(model, dict(items))
    if isinstance(model, tuple):
        return tuple.__new__(type(model), items)
    if isinstance(model, KeysView | ItemsView):
        return dict(items).items() if isinstance(model, ItemsView) else dict.fromkeys(items).keys()
    if isinstance(model, deque):
        return deque(items, model.maxlen)
    if isinstance(model, set | frozenset):
        return set(items) if isinstance(model, set) else frozenset(items)
    return items


class Watcher(Follower):
    watches_all = True

    def follows(self, function: Any) -> bool:
        is_glue = type(function) is FunctionType and module_of(function) in _GLUE_MODULES
        return (is_glue and IS_SUPPORTED and not is_pure(function)) or super().follows(function)

    # For subclasses

    def computed(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        """A pure function, of arguments that hold only inert values."""
        return super().understood(function, args, keywords)

    def is_inert(self, value: Any) -> bool:
        """Whether pure code may be handed this, which is no container."""
        if isinstance(value, type):
            is_subclass = issubclass(value, np.ndarray) and value is not np.ndarray
            return value.__module__.partition(".")[0] in ("builtins", "numpy", "lazyt") and not is_subclass
        if is_constant(value):
            return not callable(value) or is_pure(value)
        return is_plain_array(value) or type(value) is np.errstate

    def outside_items(self, container: Any) -> Iterator[Any]:
        return iter(container)

    # Values

    def consumed(self, value: Any) -> Any:
        """The value for pure code, which may read all of it. A container is copied if an item must differ."""
        if type(value) in ATOMS:
            return value
        if type(value) is slice:
            return slice(*self.consumed((value.start, value.stop, value.step)))
        if not is_container(value):
            if not self.is_inert(value):
                raise _OpaqueError
            return value
        if isinstance(value, dict):
            pairs = [(self.consumed(key), self.consumed(item)) for key, item in self.opened(value).items()]
            return value if all(value.get(key) is item for key, item in pairs) else rebuilt(value, pairs)
        if not self.is_outside(value) and ATOMS.issuperset(map(type, value)):
            return value
        items = [self.consumed(item) for item in self.iterable(value)]
        return value if all(map(operator.is_, items, value)) else rebuilt(value, items)

    def opened(self, value: Any) -> Any:
        """For an outside container, a new one with what the function is to see of its items."""
        if not (is_container(value) and self.is_outside(value)):
            return value
        if isinstance(value, dict):
            return rebuilt(
                value, [(key, self.operation(value, key, operator.getitem)) for key in self.iterable(value)]
            )
        return rebuilt(value, list(self.iterable(value)))

    def contents(self, value: Any) -> Any:
        if not (is_container(value) and isinstance(value, tuple | list | dict)):
            return value
        if isinstance(value, dict):
            return rebuilt(value, [(key, self.contents(item)) for key, item in self.opened(value).items()])
        return rebuilt(value, [self.contents(item) for item in self.iterable(value)])

    def understood(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        try:
            given, named = self.consumed(args), self.consumed(keywords)
        except _OpaqueError:
            return self.foreign(function, args, keywords)
        call, finish = self.computed(function, given, named)
        return call, self.made_iterator if finish is unchanged else finish

    def inspected(self, value: Any) -> Any:
        """Before it is formatted, or matched against a pattern."""
        if type(value) in self.simple or is_constant(value):
            return value
        return completed(self.foreign(unchanged, (value,), {}))

    def unseen_effect(self, _: None = None) -> None:
        self.foreign(unchanged, (None,), {})

    # Iteration

    def iterable(self, value: Any) -> Any:
        if is_container(value):
            return self.outside_items(value) if self.is_outside(value) else value
        if is_constant(value) or self.is_own_iterator(value):
            return value
        if method := self.special(value, "__iter__"):
            value = self.run(method, value)
            if self.is_own_iterator(value):
                return value
        return self._foreign_items(completed(self.foreign(iter, (value,), {})))

    def is_own_iterator(self, value: Any) -> bool:
        if type(value) is GeneratorType:
            is_ours = value.gi_code.co_filename.startswith(__file__.rpartition("transforms")[0])
            return (is_ours or is_instrumented(value.gi_code)) and not self.is_outside(value)
        return type(value) in _PLAIN_ITERATORS and not self.is_outside(value)

    def _foreign_items(self, iterator: Iterator[Any]) -> Iterator[Any]:
        while True:
            try:
                yield completed(self.foreign(next, (iterator,), {}))
            except StopIteration as stop:
                return stop.value

    def made_iterator(self, value: Any) -> Any:
        """Nothing tells a `zip` of ours from one over foreign code, so ours become generators."""
        is_lazy = type(value).__module__ in ("builtins", "itertools") and isinstance(value, Iterator)
        return _passed_on(value) if is_lazy and type(value) is not GeneratorType else value

    def backwards(self, sequence: Any) -> Iterator[Any]:
        if not isinstance(sequence, list | np.ndarray):
            return reversed(self.opened(sequence))
        places = reversed(range(self.operation(sequence, len)))
        return (self.operation(sequence, place, operator.getitem) for place in places)

    def mapping(self, value: Any) -> Any:
        if is_container(value):
            return (
                self.opened(value)
                if isinstance(value, dict)
                else list(map(tuple, map(self.iterable, self.iterable(value))))
            )
        if self.is_own_iterator(value):
            return [tuple(self.iterable(pair)) for pair in value]
        return self.opened(completed(self.foreign(dict, (value,), {})))

    # Containers

    def on_container(self, name: str, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        container, rest = args[0], args[1:]
        is_keyed = name in _KEYED or (
            name == "__contains__" and isinstance(container, dict | set | frozenset)
        )
        key = rest[0] if rest else None
        if is_keyed and not (is_constant(key) or isinstance(key, Tensor | Variable)):
            return self.foreign(function, args, keywords)
        if self.is_outside(container):
            if name in _SURVEYING or (
                is_keyed and name in ("__getitem__", "get", "__contains__") and type(key) is not slice
            ):
                return self._looked_up(name, function, container, *rest)
            if name not in _READING:
                return self.foreign(function, args, keywords)
            container = self.opened(container)
        if name == "__setitem__" and type(key) is slice:
            rest = key, self.iterable(rest[1])
        elif name in _JOINING and rest and not isinstance(container, set | frozenset):
            if name.startswith("__") and not is_container(key):
                return self.understood(function, (container, *rest), keywords)
            is_mapping = isinstance(container, dict)
            rest = (
                self.opened(key)
                if name.startswith("__")
                else self.mapping(key)
                if is_mapping
                else self.iterable(key),
                *rest[1:],
            )
        elif not (is_keyed or name in _MOVING or name in _SURVEYING):
            return self._comparing(name, function, (container, *rest), keywords)
        return partial(function, container, *rest, **keywords), unchanged

    def _comparing(self, name: str, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        try:
            if name in _READING or self.consumed(args[0]) is args[0]:  # a change to a copy would be lost
                return self.understood(function, args, keywords)
        except _OpaqueError:
            pass
        return self.foreign(function, args, keywords)

    def _looked_up(self, name: str, function: Any, container: Any, *rest: Any) -> Prepared:
        if name in _SURVEYING:
            return done(self.reached(function(container), "{}({})", function, container))
        key = rest[0] if is_constant(rest[0]) else _plain_key(rest[0], container)
        if name == "__contains__":
            return done(self.reached(key in container, "({} in {})", key, container))
        is_missing = isinstance(container, dict) and key not in container
        if is_missing and name == "__getitem__" and isinstance(container, defaultdict):
            return self.foreign(function, (container, *rest), {})
        if is_missing:
            self.require("{} not in {}", key, container)
            return partial(function, container, key, *rest[1:]), unchanged
        try:
            return done(self.reached(container[key], "{}[{}]", container, key))
        except IndexError:
            self.operation(container, len)
            raise

    def set_item(self, value: Any, owner: Any, key: Any) -> None:
        self.operation(owner, key, value, operator.setitem)

    def is_in(self, item: Any, container: Any, is_negated: bool) -> bool:
        return bool(self.operation(container, item, operator.contains)) != is_negated

    # Objects

    def set_attribute(self, value: Any, owner: Any, name: str) -> None:
        shared = in_class(type(owner), name)
        if method := self.special(owner, "__setattr__"):
            self.run(method, owner, name, value)
        elif type(shared) is property and self.follows(shared.fset) and not isinstance(owner, np.ndarray):
            setter = self.reached(shared.fset, "{}({}, {}).fset", in_class, type(owner), name)
            self.run(setter, owner, value)
        elif isinstance(owner, Tensor):
            completed(self.understood(setattr, (owner, name, value), {}))
        elif self.is_outside(owner) or isinstance(owner, type | ModuleType) or is_constant(owner):
            completed(self.foreign(setattr, (owner, name, value), {}))
        elif (
            settable_attribute(owner, name) or type(shared) is MemberDescriptorType or type(owner) is partial
        ):
            setattr(owner, name, value)
        else:
            completed(self.foreign(setattr, (owner, name, value), {}))

    def delete_attribute(self, owner: Any, name: str) -> None:
        is_own = not (
            self.is_outside(owner) or is_constant(owner) or special_method(type(owner), "__delattr__")
        )
        if is_own and settable_attribute(owner, name):
            delattr(owner, name)
        else:
            completed(self.foreign(delattr, (owner, name), {}))

    def entered(self, manager: Any) -> tuple[Any, Any]:
        enter, leave = (self.context_method(manager, name) for name in ("__enter__", "__exit__"))
        return self.run(enter), leave


def _plain_key(key: Any, container: Any) -> Any:
    """The number that a tensor or a traced float stands for."""
    return key.item() if isinstance(container, dict | set | frozenset) else operator.index(key)
