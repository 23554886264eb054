"""The user's own classes, as the tracer meets them: constructors, operators and property setters.

An instance that a region makes is only its attributes until the region ends, so `a + b * c` on vectors
of arrays is one run of operations, and the vectors in between never exist.
"""

from __future__ import annotations

import inspect
import operator
import weakref
from types import FunctionType, MemberDescriptorType
from typing import TYPE_CHECKING, Any

import numpy as np

from lazyt.transforms.capture.lookup import (
    Author,
    Found,
    attribute_of,
    author_of,
    special_method,
)
from lazyt.transforms.fused.arrays import IN_PLACE, OPERATORS
from lazyt.transforms.fused.objects import is_tuple
from lazyt.transforms.fused.values import Bound, Boundary, Built, Made, Real, Traced

if TYPE_CHECKING:
    from lazyt.transforms.fused.calls import Calls

_IN_PLACE = IN_PLACE | {operator.imatmul: operator.matmul}
_METHODS = {
    each: f"__{each.__name__.rstrip('_')}__"
    for each in (*OPERATORS, *_IN_PLACE, operator.matmul, operator.getitem, operator.setitem)
}
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}
_PYTHON_NUMBERS = (int, float, complex)
_HEAP_TYPE = 1 << 9


class Instances:
    def __init__(self, calls: Calls) -> None:
        self.calls = weakref.proxy(calls)
        self.prologue, self.objects = calls.prologue, calls.objects

    def call(self, function: Any, args: list[Traced], keywords: dict[str, Traced]) -> Traced | None:
        """None unless the call is about one of the user's classes."""
        if isinstance(function, type):
            return self._constructed(function, args, keywords)
        if keywords or not args:
            return None
        if function is tuple.__new__:
            return self._named_tuple(*args)
        if function is getattr and len(args) == 2:
            return self._attribute(args[0], self.objects.key(args[1]))
        if (function is setattr or function is object.__setattr__) and len(args) == 3:
            return self._set_attribute(args[0], self.objects.key(args[1]), args[2], function is setattr)
        return self._operated(function, args) if any(function is each for each in _METHODS) else None

    def _is_users(self, function: Any) -> bool:
        """A library's classes are many layers deep, and may keep state that the prologue has read."""
        file = function.__code__.co_filename if type(function) is FunctionType else None
        return bool(file) and (
            author_of(file) is Author.USER or file == self.calls.tracer.top.code.co_filename
        )

    def _method(self, kind: type | None, name: str) -> Real | None:
        method = kind and special_method(kind, name)
        if not (method and self._is_users(method.value)):
            return None
        self.objects.guard_class(method, name)
        return self.prologue.constant(method.value)

    def _has(self, kind: type, name: str, value: Any) -> bool:
        """`value` is `...` for nothing at all."""
        found = self.prologue.call(getattr, *map(self.prologue.constant, (kind, name, ...)))
        return found.value is value and self.prologue.same_object(found) is value

    # Making them

    def _constructed(self, kind: type, args: list[Traced], keywords: dict[str, Traced]) -> Traced | None:
        is_named_tuple = is_tuple(kind) and self._is_users(kind.__new__)
        if not (is_named_tuple or self._is_users(inspect.getattr_static(kind, "__init__"))):
            return None
        calls, constant = self.calls, self.prologue.constant
        if not (
            calls.tracer.depth
            or calls.arrays.recipe.steps
            or calls.arrays.is_among([*args, *keywords.values()])
        ):
            raise Boundary(
                "no array is among its arguments"
            )  # and following every constructor would take long
        if (
            type(kind).__call__ is not type.__call__
            or inspect.isabstract(kind)
            or not self._has(kind, "__del__", ...)
        ):
            raise Boundary("its class has a metaclass or a `__del__` that must see each instance")
        if is_named_tuple and self._has(kind, "__init__", object.__init__):
            new = self.prologue.call(getattr, constant(kind), constant("__new__"))
            return calls.call(new, [constant(kind), *args], keywords)
        if not (self._has(kind, "__new__", object.__new__) and (method := self._method(kind, "__init__"))):
            raise Boundary("its class has a `__new__` of its own")
        made = Made(object.__new__(kind))
        result = calls.call(method, [made, *args], keywords)
        if not isinstance(result, Real) or self.prologue.same_object(result) is not None:
            raise Boundary("it would raise")
        return made

    def _named_tuple(self, kind: Any, items: Any) -> Traced:
        kind = self.prologue.same_object(kind)
        if not (
            is_tuple(kind)
            and isinstance(items, Built)
            and items.kind is tuple
            and self._has(kind, "__del__", ...)
        ):
            raise Boundary("its items are not known")
        self.objects.check_can_leave(items)
        return Made(tuple.__new__(kind, range(len(items.items))), sequence=items)

    # Attributes

    def _attribute(self, owner: Traced, name: str) -> Traced | None:
        kind, constant = _class_of(owner), self.prologue.constant
        if (
            isinstance(owner, Real) and owner.value is object and name == "__setattr__"
        ):  # of frozen dataclasses
            return constant(self.prologue.same_object(owner).__setattr__)
        if kind and name == "__class__":
            is_plain = not any({name, "__getattribute__"} & {*vars(base)} for base in kind.__mro__[:-1])
            return constant(self.calls.type_of(owner)) if is_plain else None
        if not isinstance(owner, Made):
            return None
        attribute = attribute_of(owner.blank, name)
        if attribute is None or (attribute.found is Found.PROPERTY and hasattr(kind, "__getattr__")):
            raise Boundary("reading the attribute runs code")
        if attribute.found is Found.SHARED:  # which may be a number that changes
            self.objects.guard_class(attribute._replace(guards=attribute.guards[:-1]), name)
            namespace = attribute.guards[-1][0] if attribute.guards else {name: attribute.value}
            shared = self.prologue.call(operator.getitem, constant(namespace), constant(name))
            self.prologue.type_of(shared)
            return shared
        self.objects.guard_class(attribute, name)
        if attribute.found is Found.FIELD and owner.sequence:
            return owner.sequence.items[attribute.value.__get__(owner.blank)]
        if attribute.found in (Found.OWN, Found.FIELD):
            return owner.attributes[name]
        if attribute.found is Found.PROPERTY:
            return self.calls.call(constant(attribute.value.fget), [owner])
        if attribute.found is Found.METHOD:
            return Bound(constant(attribute.value), owner)
        function = constant(attribute.value.__func__)
        return function if attribute.found is Found.STATIC_METHOD else Bound(function, constant(kind))

    def _set_attribute(self, owner: Traced, name: str, value: Traced, asks_class: bool) -> Traced | None:
        kind, constant = _class_of(owner), self.prologue.constant
        if kind is None or (asks_class and kind.__setattr__ is not object.__setattr__):
            return None
        instance = _instance(owner)
        attribute = attribute_of(instance, name)
        if attribute and attribute.found is Found.PROPERTY and self._is_users(attribute.value.fset):
            self.calls.type_of(owner)
            self.objects.guard_class(attribute, name)
            self.calls.call(constant(attribute.value.fset), [owner, value])
        elif isinstance(owner, Made):
            in_class = inspect.getattr_static(kind, name, None)
            if inspect.isdatadescriptor(in_class) and type(in_class) is not MemberDescriptorType:
                raise Boundary("assigning to the attribute runs code")
            object.__setattr__(instance, name, None)  # which raises if there is no room for it
            if (attribute := attribute_of(instance, name)) is None:
                raise Boundary("assigning to the attribute runs code")
            self.objects.guard_class(attribute, name)
            self.objects.check_can_leave(value)
            owner.attributes[name] = value
        else:
            return None
        return constant(None)

    # Operators

    def _operated(self, function: Any, args: list[Traced]) -> Traced | None:
        kinds = list(map(_class_of, args))
        is_binary = len(args) == 2 and function is not operator.getitem
        method = self._method(kinds[0], _METHODS[function])
        if not method and function in _IN_PLACE and any(kinds):
            has_none = not self.calls.arrays.is_array(args[0]) and self._has(
                self.calls.type_of(args[0]), _METHODS[function], ...
            )
            return self._operated(_IN_PLACE[function], args) if has_none else None
        if method:
            left = self.calls.type_of(args[0])
            if is_binary and left in self.calls.type_of(args[1]).__mro__[1:]:
                raise Boundary("the second operand is of a subclass, which Python asks first")
        elif is_binary and (method := self._method(kinds[1], _reflected(function))):
            if not self._gives_way(args[0], self.calls.type_of(args[1])):
                raise Boundary("the first operand decides what the operator does")
            args = args[::-1]
        else:
            return None
        result = self.calls.call(method, args)
        if isinstance(result, Real) and self.prologue.holds(
            operator.is_, result, self.prologue.constant(NotImplemented)
        ):
            raise Boundary("it gives NotImplemented")
        return result

    def _gives_way(self, operand: Traced, other: type) -> bool:
        """Whether Python goes on to the reflected operator of the other's class."""
        kind = self.calls.type_of(operand)
        if issubclass(other, (*_PYTHON_NUMBERS, np.generic, np.ndarray)):
            return False
        is_numpys = kind is np.ndarray or (kind.__module__ == "numpy" and issubclass(kind, np.number))
        return kind in _PYTHON_NUMBERS or (is_numpys and self._has(other, "__array_ufunc__", None))


def _instance(value: Any) -> Any:
    return value.blank if isinstance(value, Made) else value.value


def _class_of(value: Traced) -> type | None:
    """If it is written in Python."""
    kind = type(_instance(value)) if isinstance(value, Made | Real) else None
    return kind if kind and kind.__flags__ & _HEAP_TYPE and not issubclass(kind, type) else None


def _reflected(function: Any) -> str:
    name = _METHODS[function].strip("_")
    return f"__{_MIRRORED.get(name, f'r{name}')}__"
