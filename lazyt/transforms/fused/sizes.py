"""The rough sizes of what a function is given, which choose its variant."""

import math
from collections.abc import Callable, Iterable
from itertools import islice
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from lazyt.tensor.selections import Selection
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.fused.labelled.kinds import BY_TYPE_NAME, size_of
from lazyt.transforms.fused.values import MAGNITUDE, Path

MAX_OBJECTS = 4096  # that are searched for tensors
_CONTAINERS = (tuple, list, dict)
_ITEMS = 8  # of a container, that are looked at
_A_TENSOR = "tensor"
_MAX_SIZELESS = 256
_sizeless: set[type] = set()  # types that have been met, so that a key need not ask about `self` again


def size_class(value: Any, depth: int = 3) -> Any:
    kind = type(value)
    if kind is np.ndarray or kind is np.memmap:
        return value.nbytes.bit_length()
    if kind is int:
        return (abs(value) | 15).bit_length()
    if kind is Tensor or kind is Selection:
        return _A_TENSOR
    if kind is FunctionType:
        return id(value.__code__)
    if kind.__name__ in BY_TYPE_NAME and (size := size_of(value)):
        return kind, size.bit_length()
    if not issubclass(kind, _CONTAINERS):
        if kind.__name__ not in BY_TYPE_NAME and type(kind) is type and len(_sizeless) < _MAX_SIZELESS:
            _sizeless.add(kind)
        return 0
    if not depth:
        return 0
    return frozenset([size_class(item, depth - 1) for item in islice(items_of(value), _ITEMS)])


def magnitude(value: Any) -> int:
    """As a count that it might give."""
    return 1 << abs(math.frexp(value)[1]) if isinstance(value, float) else 0


def items_of(container: Any) -> Iterable[Any]:
    """By the base class's own iteration, as a subclass's could run any code."""
    if isinstance(container, dict):
        return dict.values(container)
    return list.__iter__(container) if isinstance(container, list) else tuple.__iter__(container)


def nearby_tensors(value: Any) -> list[Tensor]:
    """In containers, which may be huge or hold themselves."""
    found = [value]
    for each in found:
        if issubclass(type(each), _CONTAINERS):
            found += islice(items_of(each), MAX_OBJECTS - len(found))
    return [each for each in found if issubclass(type(each), Tensor)]


def has_tensor(key: Any) -> bool:
    return key is _A_TENSOR or (isinstance(key, tuple | frozenset) and any(map(has_tensor, key)))


def is_same_path(first: Path, second: Path) -> bool:
    """A module's variables are compared by identity."""
    (_, *scope, name), (_, *other_scope, other_name) = first[0], second[0]
    return (name, first[1:], [*map(id, scope)]) == (other_name, second[1:], [*map(id, other_scope)])


def key_function(code: CodeType, paths: list[Path]) -> Callable[[Any, Any, Any], Any]:
    scope: dict[str, Any] = {}
    lines, key = key_source(code, paths, scope)
    source = "\n    ".join(["def key(function, args, keywords):", *lines, f"return {key}"])
    exec(compile(source, "<lazyt.key>", "exec"), scope)
    return scope.pop("key")


def key_source(code: CodeType, paths: list[Path], scope: dict[str, Any]) -> tuple[list[str], str]:
    """Lines, and then an expression for the key, as every call needs it. What they name is put in `scope`.

    They read attributes only of the types that had them, and leave the number of `args` in `count`.
    """
    scope |= {"size_class": size_class, "ndarray": np.ndarray, "sizeless": _sizeless}

    def named(value: Any) -> str:
        scope[name := f"constant{len(scope)}"] = value
        return name

    def class_of(name: str) -> str:
        other = f"0 if type(kind) is type and kind in sizeless else size_class({name})"
        return f"{name}.nbytes.bit_length() if (kind := type({name})) is ndarray else {other}"

    def class_of_argument(name: str, place: int) -> str:
        """The type of `self` is known from the paths through its attributes, and is tried first."""
        owners = (
            each[1][0]
            for each in paths
            if each[0][0] == "variable" and each[0][1] == code.co_varnames[place] and each[1:]
        )
        known = next((each for each in owners if type(each) is type and each in _sizeless), None)
        return f"0 if type({name}) is {named(known)} else {class_of(name)}" if known else class_of(name)

    def root(kind: str, *where: Any) -> str:
        if kind == "global":
            return "{}[{}]".format(*map(named, where))
        if (name := where[0]) in code.co_freevars:
            return f"function.__closure__[{code.co_freevars.index(name)}].cell_contents"
        by_name, place = f"keywords[{named(name)}]", code.co_varnames.index(name)
        return f"args[{place}] if {place} < count else {by_name}" if place < code.co_argcount else by_name

    names = [f"arg{number}" for number in range(code.co_argcount)]
    lines = [
        f"if (count := len(args)) != {len(names)} or keywords:",
        "    given = *map(size_class, (*args, *keywords.values())),",
        "else:",
        f"    [{', '.join(names)}] = args",
        f"    given = ({''.join(f'{class_of_argument(each, n)}, ' for n, each in enumerate(names))})",
    ]
    for number, (start, *steps) in enumerate(paths):
        lines += ["try:", f"    value = {root(*start)}"]
        for owner, step in steps:
            if (owner, step) == MAGNITUDE:
                lines.append(f"    value = {named(magnitude)}(value)")
                continue
            read = f"value[{named(step[0])}]" if type(step) is tuple else f"value.{step}"
            lines.append(f"    value = {read} if type(value) is {named(owner)} else None")
        lines += [f"    size{number} = {class_of('value')}", "except Exception:", f"    size{number} = 0"]
    return lines, f"(given, {', '.join(f'size{number}' for number in range(len(paths)))})"
