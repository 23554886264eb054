"""What captured code may rely on: attributes that run no code when read, and calls without effects."""

import builtins
import collections
import math
import os
from enum import Enum
from functools import lru_cache
from types import (
    ClassMethodDescriptorType,
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

import numpy as np

MISSING: Any = type("Missing", (), {"__repr__": lambda self: "MISSING"})()
_IMMUTABLE_TYPE = 1 << 8
_FIELD_TYPES = (MemberDescriptorType, type(vars(collections.namedtuple("Pair", "a"))["a"]))
_PLAIN_ACCESS = (object, SimpleNamespace, tuple, list, dict)  # whose own hooks are the ordinary ones

# Given numbers, strings and tuples of those, these only give a value, or raise.
PURE_FUNCTIONS = frozenset(
    [
        getattr(builtins, name)
        for name in ["abs", "bool", "complex", "divmod", "float", "int", "len", "max", "min", "pow", "range"]
    ]
    + [round, slice, sum, tuple]
    + [value for value in vars(math).values() if callable(value) and not isinstance(value, type)]
)


class Found(Enum):
    """Where an attribute comes from."""

    OWN = "in the object's dict"
    FIELD = "in a slot, or a named tuple's item"
    SHARED = "a plain value of the class"
    METHOD = "a function of the class, to be bound to the object"
    STATIC_METHOD = "a function of the class, to be used as it is"
    CLASS_METHOD = "a function of the class, to be bound to the class"
    PROPERTY = "a property of the class"


class Attribute(NamedTuple):
    """How to get an attribute, which holds for any object of the same type while the `guards` do."""

    found: Found
    value: Any  # what the class has, or MISSING
    guards: list[tuple[Any, Any]]  # a class's namespace, and what it has under the name, or MISSING


def _in_classes(kind: type, name: str) -> tuple[Any, list[tuple[Any, Any]]]:
    guards = []
    for base in kind.__mro__:
        value = vars(base).get(name, MISSING)
        if not base.__flags__ & _IMMUTABLE_TYPE:
            guards.append((vars(base), value))
        if value is not MISSING:
            return value, guards
    return MISSING, guards


def _has_plain_hook(kind: type, hook: str) -> bool:
    return next(base for base in kind.__mro__ if hook in vars(base)) in _PLAIN_ACCESS


def _classified(value: Any) -> Found | None:
    kinds = {
        FunctionType: Found.METHOD,
        MethodDescriptorType: Found.METHOD,
        staticmethod: Found.STATIC_METHOD,
        classmethod: Found.CLASS_METHOD,
        property: Found.PROPERTY,
        **dict.fromkeys(_FIELD_TYPES, Found.FIELD),
    }
    is_descriptor = hasattr(type(value), "__get__") or type(value) is ClassMethodDescriptorType
    return kinds.get(type(value), None if is_descriptor else Found.SHARED)


def special_method(kind: type, name: str) -> Attribute | None:
    """One that Python looks up on the class alone, such as `__call__`, if it is written in Python."""
    value, guards = _in_classes(kind, name)
    return Attribute(Found.METHOD, value, guards) if type(value) is FunctionType else None


def attribute_of(owner: Any, name: str) -> Attribute | None:
    """None if it is missing, or if reading it would run code other than a property's.

    Whether the object's own dict has the name is for the caller to guard.
    """
    kind = type(owner)
    if kind is ModuleType:
        return Attribute(Found.OWN, MISSING, []) if name in vars(owner) else None
    if kind is type:
        value, guards = _in_classes(owner, name)
        found = _classified(value)
        if value is MISSING or name in vars(type) or found in (None, Found.FIELD, Found.PROPERTY):
            return None
        return Attribute(Found.SHARED if found is Found.METHOD else found, value, guards)
    if not _has_plain_hook(kind, "__getattribute__"):
        return None
    value, guards = _in_classes(kind, name)
    found = _classified(value)
    if hasattr(type(value), "__set__") or hasattr(type(value), "__delete__"):
        return Attribute(found, value, guards) if found else None
    if kind.__dictoffset__ and name in vars(owner):
        return Attribute(Found.OWN, value, guards)
    return Attribute(found, value, guards) if found and value is not MISSING else None


def settable_attribute(owner: Any, name: str) -> Attribute | None:
    """None unless assigning to it only stores the value, and cannot fail."""
    kind = type(owner)
    if not _has_plain_hook(kind, "__setattr__"):
        return None
    value, guards = _in_classes(kind, name)
    if type(value) is MemberDescriptorType and not value.__objclass__.__flags__ & _IMMUTABLE_TYPE:
        return Attribute(Found.FIELD, value, guards)
    is_plain = kind.__dictoffset__ and not (
        hasattr(type(value), "__set__") or hasattr(type(value), "__delete__")
    )
    return Attribute(Found.OWN, value, guards) if is_plain else None


class Author(Enum):
    USER = "the user"
    LIBRARY = "an installed package"
    PLATFORM = "Python, NumPy or lazyt"


_PLATFORM = tuple(
    os.path.dirname(file) + os.sep for file in (np.__file__, os.path.dirname(os.path.dirname(__file__)))
)
_STANDARD_LIBRARY = os.path.dirname(collections.__path__[0]) + os.sep


@lru_cache(maxsize=1024)
def author_of(file: str) -> Author:
    """Of the code in a file, by the name that its code objects give."""
    if file.startswith((*_PLATFORM, "<frozen", "<lazyt")):
        return Author.PLATFORM
    if f"-packages{os.sep}" in file:
        return Author.LIBRARY
    return Author.PLATFORM if file.startswith(_STANDARD_LIBRARY) else Author.USER
