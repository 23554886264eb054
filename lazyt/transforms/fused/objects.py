"""Python's own objects, as the tracer meets them: attributes, containers, numbers, and stores into them.

Reads go to the prologue. Stores wait until the region's arrays are ready, so a read looks at them first.
"""

import builtins
import operator
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from lazyt.transforms.capture.lookup import (
    MISSING,
    Attribute,
    Found,
    attribute_of,
    settable_attribute,
)
from lazyt.transforms.fused.arrays import INTEGER_TYPES, SCALAR_TYPES
from lazyt.transforms.fused.values import (
    Bound,
    Boundary,
    Built,
    Iteration,
    Labelled,
    Made,
    Path,
    Pending,
    Prologue,
    Real,
    Traced,
    Unsized,
)

MAX_ITEMS = 32  # of a container that is taken apart

_NUMBERS = SCALAR_TYPES | {bool, int, float, complex}
_PLAIN = _NUMBERS | {str, range, type(None), type(...)}
_KEYS = INTEGER_TYPES | {str, bool, type(None)}
_SYMBOLS = {
    operator.add: "+",
    operator.sub: "-",
    operator.mul: "*",
    operator.truediv: "/",
}  # quicker than calls
_CONTAINER_METHODS: dict[Any, tuple[str, ...]] = {list: ("append",), dict: ("get", "items", "keys", "values")}


class Store(NamedTuple):
    how: str  # "attribute", "item" or "append"
    owner: Real
    key: Any
    value: Traced


def is_tuple(kind: type) -> bool:
    """A named one too, unless it changes how its items are read."""
    hooks = ("__getitem__", "__iter__", "__len__", "__contains__", "__reversed__", "__bool__")
    return issubclass(kind, tuple) and all(
        getattr(kind, hook, None) is getattr(tuple, hook, None) for hook in hooks
    )


def _as_tuple(value: Traced) -> Traced:
    """If it is a named one that the region makes."""
    return value.sequence if isinstance(value, Made) and value.sequence else value


def _step(owner: Real, step: Any) -> Path | None:
    return owner.path and (*owner.path, (type(owner.value), step))


class Objects:
    def __init__(self, prologue: Prologue) -> None:
        self.prologue = prologue
        self.stores: list[Store] = []
        self.change_count = 0  # of lists, dicts and arrays that a loop could be over
        self.iterated: set[Traced] = set()

    # Stores

    def stored(self, how: str, owner: Real, key: Any) -> Traced | None:
        """What the region has put there, through this name for the object or through another."""
        for store in reversed(self.stores):
            if store.how == "append" or store.key != key:
                continue
            if store.how != how:  # an object's attributes can also be reached as a dict's items
                raise Boundary("a store may or may not be seen")
            if self._is_same(store.owner, owner):
                return store.value
        return None

    def _is_same(self, first: Real, second: Real) -> bool:
        is_same = first.value is second.value
        if first is not second:
            self.prologue.guard(f"{first.name} is {'' if is_same else 'not '}{second.name}")
        return is_same

    def _refuse_if_changed(self, container: Real) -> None:
        for store in self.stores:
            is_of_its_kind = type(store.owner.value) is type(container.value)
            if store.how == "attribute" and type(container.value) is dict and store.key in container.value:
                raise Boundary("a store may or may not be seen")
            if is_of_its_kind and self._is_same(store.owner, container):
                raise Boundary("the container has been changed")

    def store(self, how: str, owner: Real, key: Any, value: Traced) -> None:
        self.check_can_leave(value)
        self.change_count += how != "attribute"
        self.stores.append(Store(how, owner, key, value))

    def check_can_leave(self, value: Traced) -> None:
        """Only what the end of the region can make for real."""
        if isinstance(value, Built):
            for item in value.items.values() if value.kind is dict else value.items:
                self.check_can_leave(item)
        elif isinstance(value, Bound):
            self.check_can_leave(value.owner)
        elif not isinstance(value, Real | Pending | Unsized | Labelled | Made):
            raise Boundary("a function or an iterator would leave its helper")

    # Variables and attributes

    def global_variable(self, scope: dict[str, Any], name: str) -> Traced:
        owner, key = self.prologue.constant(scope), self.prologue.constant(name).name
        if stored := self.stored("item", owner, name):
            return stored
        if name in scope:
            return self.prologue.read(
                f"{owner.name}[{key}]", scope[name], path=(("global", owner.value, name),)
            )
        if vars(builtins) is not getattr(scope["__builtins__"], "__dict__", scope["__builtins__"]):
            raise Boundary("the function has builtins of its own")
        self.prologue.guard(f"{key} not in {owner.name}")
        return self.global_variable(vars(builtins), name) if name in vars(builtins) else self.missing()

    def missing(self) -> Traced:
        raise Boundary("a name is not defined")

    def guard_class(self, attribute: Attribute, name: str) -> None:
        prologue = self.prologue
        for namespace, value in attribute.guards:
            key, space = prologue.constant(name).name, prologue.constant(namespace).name
            is_same = f"{space}[{key}] is {prologue.constant(value).name}"
            prologue.guard(f"{key} not in {space}" if value is MISSING else is_same)

    def attribute(self, owner: Traced, name: str, call: Callable[[Traced, list[Traced]], Traced]) -> Traced:
        prologue = self.prologue
        kind = owner.kind if isinstance(owner, Built) else isinstance(owner, Real) and prologue.type_of(owner)
        if name in _CONTAINER_METHODS.get(kind, ()):
            return Bound(name, owner)
        if not isinstance(owner, Real) or not name.isidentifier():
            raise Boundary("the attribute is not understood")
        if kind in _NUMBERS or kind is np.ufunc or isinstance(owner.value, np.dtype):
            value = getattr(owner.value, name)
            if kind is np.ufunc:
                prologue.same_object(owner)
                return prologue.constant(value)
            return prologue.read(f"{owner.name}.{name}", value)
        if kind is ModuleType:
            return self._module_variable(prologue.same_object(owner), name)
        if kind is type:
            prologue.same_object(owner)
        elif stored := self.stored("attribute", owner, name):
            return stored
        attribute = attribute_of(owner.value, name)
        if attribute is None or (attribute.found is Found.PROPERTY and hasattr(kind, "__getattr__")):
            raise Boundary("reading the attribute runs code")
        key = prologue.constant(name).name
        if attribute.found is Found.SHARED:  # it is read below, and may be a number that changes
            self.guard_class(attribute._replace(guards=attribute.guards[:-1]), name)
        else:
            self.guard_class(attribute, name)
        if attribute.found is Found.OWN:
            spelled = (
                f"{owner.name}.__dict__[{key}]" if hasattr(kind, "__getattr__") else f"{owner.name}.{name}"
            )
            return prologue.read(spelled, vars(owner.value)[name], path=_step(owner, name))
        if attribute.found is Found.FIELD:
            descriptor = prologue.constant(attribute.value)
            value = attribute.value.__get__(owner.value)
            return prologue.read(f"{descriptor.name}.__get__({owner.name})", value, path=_step(owner, name))
        if attribute.found is Found.PROPERTY:
            return call(prologue.constant(attribute.value.fget), [owner])
        if kind is not type and type(owner.value).__dictoffset__:
            prologue.guard(f"{key} not in {owner.name}.__dict__")
        if attribute.found is Found.SHARED:
            if not attribute.guards:
                return prologue.constant(attribute.value)
            namespace = prologue.constant(attribute.guards[-1][0]).name
            shared = prologue.read(f"{namespace}[{key}]", attribute.value, path=_step(owner, name))
            prologue.type_of(shared)
            return shared
        if attribute.found is Found.METHOD:
            return Bound(prologue.constant(attribute.value), owner)
        function = prologue.constant(attribute.value.__func__)
        if attribute.found is Found.STATIC_METHOD:
            return function
        return Bound(function, owner if kind is type else prologue.constant(kind))

    def _module_variable(self, module: ModuleType, name: str) -> Traced:
        if name not in vars(module):
            raise Boundary("reading the attribute runs code")
        return self.global_variable(vars(module), name)

    def set_attribute(self, owner: Traced, name: str, value: Traced) -> None:
        if not isinstance(owner, Real) or not name.isidentifier():
            raise Boundary("the assignment is not understood")
        if self.prologue.type_of(owner) is ModuleType and not name.startswith("__"):
            return self.store(
                "item", self.prologue.constant(vars(self.prologue.same_object(owner))), name, value
            )
        attribute = settable_attribute(owner.value, name)
        if attribute is None:
            raise Boundary("assigning to the attribute runs code")
        self.guard_class(attribute, name)
        self.store("attribute", owner, name, value)

    # Containers

    def key(self, key: Traced) -> Any:
        if isinstance(key, Built) and key.kind in (tuple, slice):
            items = tuple(map(self.key, key.items))
            return items if key.kind is tuple else slice(*items)
        if isinstance(key, Real) and self.prologue.type_of(key) in (tuple, slice):
            return self.key(self.opened(key))
        if isinstance(key, Real) and type(key.value) in _KEYS:
            return self.prologue.same_value(key)
        raise Boundary("the key is not understood")

    def opened(self, value: Real) -> Built:
        """A tuple, list, slice or dict that exists, as its items."""
        prologue, kind = self.prologue, self.prologue.type_of(value)
        if kind is slice:
            parts = ("start", "stop", "step")
            return Built(slice, [self._part(value, f".{each}", getattr(value.value, each)) for each in parts])
        if not (kind in (list, dict) or is_tuple(kind)) or len(value.value) > MAX_ITEMS:
            raise Boundary("the container is not understood")
        self._refuse_if_changed(value)
        if kind is dict:
            if not all(type(key) is str for key in value.value):
                raise Boundary("the keys are not understood")
            prologue.guard(f"[*{value.name}] == {prologue.constant([*value.value]).name}")
            return Built(dict, {key: self.item(value, prologue.constant(key)) for key in value.value})
        if kind is not tuple or not value.is_fixed:
            prologue.guard(f"len({value.name}) == {len(value.value)}")
        items = [self._part(value, f"[{number}]", item, (number,)) for number, item in enumerate(value.value)]
        return Built(list if kind is list else tuple, items)

    def _part(self, whole: Real, suffix: str, value: Any, step: Any = None) -> Real:
        if whole.is_fixed and type(whole.value) in (tuple, slice):
            return self.prologue.constant(value)
        return self.prologue.read(whole.name + suffix, value, path=step and _step(whole, step))

    def begun(self, iteration: Iteration) -> Iteration:
        if iteration.is_view and iteration.is_begun:
            raise Boundary("the view would start again")
        iteration.is_begun = True
        return self.unchanged(iteration)

    def unchanged(self, iteration: Iteration) -> Iteration:
        if iteration.begun_at not in (None, self.change_count):
            raise Boundary("what it is over may have changed")
        return iteration

    def items_of(self, value: Traced) -> list[Traced]:
        """What iterating over it gives."""
        if isinstance(value, Real) and self.prologue.type_of(value) is range:
            if len(self.prologue.same_value(value)) > MAX_ITEMS:
                raise Boundary("the loop is long")
            return list(map(self.prologue.constant, value.value))
        if isinstance(value, Iteration):
            return list(self.begun(value).remaining)
        value = self.opened(value) if isinstance(value, Real) else _as_tuple(value)
        self.iterated.add(value)
        if not isinstance(value, Built) or value.kind is slice:
            raise Boundary("it cannot be iterated over here")
        return list(map(self.prologue.constant, value.items) if value.kind is dict else value.items)

    def item(self, container: Traced, key: Traced) -> Traced:
        prologue, container = self.prologue, _as_tuple(container)
        if isinstance(container, Built):
            chosen = self.key(key)
            found = container.items[chosen]
            return Built(container.kind, found) if type(chosen) is slice else found
        if not isinstance(container, Real):
            raise Boundary("the subscript is not understood")
        kind = prologue.type_of(container)
        if kind is dict:
            chosen = self.key(key)
            if stored := self.stored("item", container, chosen):
                return stored
            spelled = f"{container.name}[{prologue.constant(chosen).name}]"
            return prologue.read(spelled, container.value[chosen], path=_step(container, (chosen,)))
        if kind is not list and not is_tuple(kind):
            return self.calculate(operator.getitem, [container, key])
        self._refuse_if_changed(container)
        if isinstance(key, Real) and prologue.type_of(key) in INTEGER_TYPES:
            value = container.value[key.value]
            if key.is_fixed:
                return self._part(container, f"[{int(key.value)}]", value, (int(key.value),))
            return prologue.read(f"{container.name}[{key.name}]", value)
        return self.item(self.opened(container), key)

    def set_item(self, container: Traced, key: Traced, value: Traced) -> None:
        prologue = self.prologue
        if (
            isinstance(container, Built)
            and container.kind in (list, dict)
            and type(self.key(key)) is not slice
        ):
            self.check_can_leave(value)
            self.change_count += container in self.iterated
            container.items[self.key(key)] = value
        elif isinstance(container, Real) and prologue.type_of(container) is dict:
            hash(chosen := self.key(key))
            self.store("item", container, chosen, value)
        elif isinstance(container, Real) and type(container.value) is list and type(self.key(key)) is int:
            container.value[number := self.key(key)]  # which raises if it is out of range
            prologue.guard(f"-len({container.name}) <= {number} < len({container.name})")
            self.store("item", container, number, value)
        else:
            raise Boundary("the assignment is not understood")

    def call_method(self, owner: Traced, name: str, args: list[Traced], may_iterate: bool) -> Traced:
        if name == "append":
            (item,) = args
            self.change_count += isinstance(owner, Built) and owner in self.iterated
            self.check_can_leave(item)
            owner.items.append(item) if isinstance(owner, Built) else self.store("append", owner, None, item)  # type: ignore[arg-type]
            return self.prologue.constant(None)
        items = (owner if isinstance(owner, Built) else self.opened(owner)).items  # type: ignore[arg-type]
        if name == "get" and len(args) in (1, 2):
            return items.get(self.key(args[0]), args[1] if len(args) == 2 else self.prologue.constant(None))
        if args or not may_iterate or name == "get":
            raise Boundary("the method is not understood")
        self.iterated.add(owner)
        pairs = [Built(tuple, [self.prologue.constant(key), item]) for key, item in items.items()]
        part = {"keys": 0, "values": 1}.get(name)
        return Iteration(
            iter([pair if part is None else pair.items[part] for pair in pairs]),
            self.change_count,
            is_view=True,
        )

    def length(self, container: Traced) -> Traced:
        container = _as_tuple(container)
        if isinstance(container, Built) and container.kind is not slice:
            return self.prologue.constant(len(container.items))
        if isinstance(container, Real) and (
            (kind := self.prologue.type_of(container)) in (list, dict) or is_tuple(kind)
        ):
            self._refuse_if_changed(container)
            return self.prologue.read(f"len({container.name})", len(container.value), has_known_type=True)
        return self.calculate(len, [container])

    # Numbers, strings and the like

    def plain(self, value: Traced) -> Real:
        """A value on which Python's operators and pure functions run no foreign code."""
        prologue = self.prologue
        if isinstance(value, Built) and value.kind in (tuple, slice):
            items = list(map(self.plain, value.items))
            made = (lambda *parts: parts) if value.kind is tuple else slice
            if all(item.is_fixed for item in items):
                return prologue.constant(made(*(item.value for item in items)))
            spelled = f"{'slice' * (value.kind is slice)}({''.join(f'{item.name}, ' for item in items)})"
            return prologue.read(
                spelled, made(*(item.value for item in items)), has_known_type=True, is_plain=True
            )
        if not isinstance(value, Real):
            raise Boundary("an operand is not understood")
        kind = prologue.type_of(value)
        if kind is type:
            if type(prologue.same_object(value)) is type and (value.value in _PLAIN or value.value is tuple):
                return value
        elif kind in (tuple, slice) and not value.is_plain:
            list(map(self.plain, self.opened(value).items))
            return value
        elif value.is_plain or kind in _PLAIN or isinstance(value.value, np.dtype):
            return value
        raise Boundary("an operand is not understood")

    def calculate(self, function: Callable[..., Any], args: list[Traced], is_new: bool = False) -> Real:
        """A pure function, in the prologue."""
        prologue, operands = self.prologue, list(map(self.plain, args))
        value = function(*(each.value for each in operands))
        if all(each.is_fixed for each in operands) and not is_new and type(value) is not np.ndarray:
            return prologue.constant(value)
        names = [each.name for each in operands]
        if function in _SYMBOLS:
            is_known = all(type(each.value) in (int, float) for each in operands)
            return prologue.read(f" {_SYMBOLS[function]} ".join(names), value, has_known_type=is_known)
        spelled = f"{prologue.constant(function).name}({', '.join(names)})"
        return prologue.read(spelled, value, is_new=is_new or type(value) is np.ndarray)
