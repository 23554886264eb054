"""What a function can reach besides its arrays: containers, attributes, its globals and its closure.

Before a fused call this finds the plain arrays that share memory with an argument, and after it the local
arrays that were left behind.
"""

import contextlib
import dis
from collections import deque
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture.rebinding import nested_code

MAX_OBJECTS = 4096  # visited in one search, so that a large table among the globals slows no call
_ATOMS = {bool, int, float, complex, str, bytes, type(None), np.float64, np.float32, np.int64}

Place = tuple[Any, Callable[[Any], None] | None]  # a value, and what replaces it there


class _Usage(NamedTuple):
    globals: tuple[str, ...]
    attributes: frozenset[str]
    traps_errors: bool  # it asks NumPy to raise floating-point errors, which kernels do not notice


@lru_cache(maxsize=1024)
def usage(code: CodeType) -> _Usage:
    instructions = [each for inner in nested_code(code) for each in dis.get_instructions(inner)]
    names = frozenset(name for inner in nested_code(code) for name in inner.co_names)
    texts = {each for inner in nested_code(code) for each in inner.co_consts if type(each) is str}
    return _Usage(
        tuple({each.argval for each in instructions if each.opname in ("LOAD_GLOBAL", "STORE_GLOBAL")}),
        names,
        bool(names & {"errstate", "seterr"} and texts & {"raise", "call"}),
    )


@lru_cache(maxsize=1024)
def _slots(kind: type) -> list[Any]:
    owners = [each for each in kind.__mro__ if "__slots__" in vars(each)]
    return [slot for each in owners for slot in vars(each).values() if type(slot) is MemberDescriptorType]


def _entries(mapping: dict[Any, Any], keys: Iterable[Any]) -> list[Place]:
    return [(mapping[key], partial(mapping.__setitem__, key)) for key in keys if key in mapping]


def _places(value: Any, scope: dict[str, Any] | None) -> list[Place]:
    """What is directly inside a value. Only the functions of the module `scope` are looked into."""
    if isinstance(value, list | tuple | deque):
        if _ATOMS.issuperset(map(type, value)):
            return []
        if isinstance(value, tuple):
            return [(item, None) for item in value]
        return [(item, partial(value.__setitem__, index)) for index, item in enumerate(value)]
    if isinstance(value, dict):
        return [] if _ATOMS.issuperset(map(type, value.values())) else _entries(value, list(value))
    if type(value) is CellType:
        return (
            [(value.cell_contents, partial(setattr, value, "cell_contents"))] if value != CellType() else []
        )
    if type(value) is FunctionType:
        inner = [*(value.__closure__ or ()), value.__defaults__, value.__kwdefaults__, vars(value)]
        if value.__globals__ is not scope:
            return [(vars(value).get("__wrapped__"), None)]
        names = usage(value.__code__).globals
        return [(each, None) for each in inner if each is not None] + _entries(value.__globals__, names)
    if type(value) is MethodType:
        return [(value.__self__, None), (value.__func__, None)]
    if type(value) is partial:
        return [(value.func, None), (value.args, None), (value.keywords, None)]
    if isinstance(value, type):
        if scope is None or value.__module__ != scope.get("__name__"):
            return []
        return [(item, partial(setattr, value, name)) for name, item in vars(value).items()]
    if isinstance(value, ModuleType | np.ndarray | np.generic | np.ufunc | Tensor):
        return []
    attributes = getattr(value, "__dict__", None)
    places = _entries(attributes, list(attributes)) if type(attributes) is dict else []
    for slot in _slots(type(value)):  # type: ignore[arg-type]
        with contextlib.suppress(AttributeError):
            places.append((slot.__get__(value), partial(slot.__set__, value)))
    return [*places, (type(value), None)]


def reachable(roots: Iterable[Any], scope: dict[str, Any] | None, limit: float = MAX_OBJECTS) -> list[Place]:
    """The nearest first. A value is listed for each place that holds it. Past `limit` objects, or in a
    container longer than that, nothing more is looked into.
    """
    found: list[Place] = [(root, None) for root in roots]
    seen = set()
    for value, _ in found:
        if id(value) in seen or (isinstance(value, list | tuple | deque | dict) and len(value) > limit):
            continue
        seen.add(id(value))
        if len(seen) > limit:
            break
        found += [place for place in _places(value, scope) if type(place[0]) not in _ATOMS]
    return found


def rebuilt(original: tuple[Any, ...], items: list[Any]) -> tuple[Any, ...]:
    """A tuple of the same class with those items: the original, if they are its own."""
    if all(new is old for new, old in zip(items, original, strict=True)):
        return original
    return tuple.__new__(type(original), items)
