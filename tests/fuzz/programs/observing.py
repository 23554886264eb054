"""Describes everything that can be reached from some values, so that two runs can be compared."""

from contextlib import suppress
from itertools import combinations
from types import FunctionType, MethodType, ModuleType

import numpy as np

MODULES = "fuzzed_main", "fuzzed_lib"

_NUMBERS = bool, int, float, complex, str, type(None), np.generic


def _attributes(value):
    found = {}
    with suppress(AttributeError):
        found |= object.__getattribute__(value, "__dict__")
    for kind in type(value).__mro__:
        for name in vars(kind).get("__slots__", ()):
            with suppress(AttributeError):
                found[name] = vars(kind)[name].__get__(value)
    return found


def _parts(value):
    """Pairs of a step in a path, and what is there."""
    if isinstance(value, (list, tuple)):
        return [(f"[{number}]", item) for number, item in enumerate(value)]
    if isinstance(value, dict):
        return [(f"[{key!r}]", item) for key, item in value.items()]
    if isinstance(value, MethodType):
        named = {"__self__": value.__self__}
    elif isinstance(value, FunctionType) and value.__module__ in MODULES:
        named = {"__defaults__": value.__defaults__, "__kwdefaults__": value.__kwdefaults__}
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # an empty cell
                named[name] = cell.cell_contents
    elif isinstance(value, ModuleType) and value.__name__ in MODULES:
        named = {name: item for name, item in vars(value).items() if not name.startswith("__")}
    elif type(value).__module__ in MODULES:
        named = _attributes(value)
    else:
        named = {}
    return [(f".{name}", item) for name, item in named.items()]


def observe(root, path="", originals=None):
    """Facts by path and aspect. `originals` has the function that each decorated one stands for, by id."""
    facts, paths, arrays, originals = {}, {}, {}, originals or {}

    def visit(value, path):
        value = originals.get(id(value), value)
        if isinstance(value, MethodType) and id(value.__func__) in originals:
            value = MethodType(originals[id(value.__func__)], value.__self__)
        facts[path, "type"] = type(value).__name__
        if isinstance(value, _NUMBERS):
            facts[path, "value"] = repr(value)
            return
        if not isinstance(value, (tuple, MethodType)):
            facts[path, "identity"] = paths.setdefault(id(value), path)
            if paths[id(value)] != path:
                return
        if isinstance(value, np.random.Generator):
            facts[path, "value"] = repr(value.bit_generator.state)
        elif isinstance(value, np.ndarray):
            arrays[path] = value
            facts[path, "dtype"], facts[path, "shape"] = value.dtype, value.shape
            steps = zip(value.strides, value.shape, strict=True)
            facts[path, "strides"] = [
                stride if extent > 1 and value.size else None for stride, extent in steps
            ]
            facts[path, "writeable"] = value.flags.writeable
            facts[path, "value"] = repr(value.tolist())  # exact, and every NaN is alike
        else:
            for step, part in _parts(value):
                visit(part, path + step)

    visit(root, path)
    for (first, x), (second, y) in combinations(arrays.items(), 2):
        if np.shares_memory(x, y):
            facts[f"{first} and {second}", "sharing"] = True
    return facts


def difference(got, wanted):
    """The first aspect that differs, and a sentence about it."""
    if got != wanted:
        for key in (*wanted, *got):
            mine, theirs = got.get(key, "absent"), wanted.get(key, "absent")
            if str(mine) != str(theirs):
                return key[1], f"{key[0]} has {mine}, where NumPy has {theirs}"
