"""The names that a program has without defining them, besides `decorate`, `log`, `results` and `lib`."""

import sys
from collections import namedtuple
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from random import Random
from types import CellType

import numpy as np

from tests.fuzz.programs.observing import observe


class Subclass(np.ndarray):
    def __mul__(self, other):
        return np.multiply(self, other) + 1


def given(seed, shape, dtype, layout="C"):
    choices = [-3, -2, -1, 0, 1, 2, 3, 5, 0.5, -1.25, 0.1, 1 / 3]
    if layout == "special" and dtype != "int64":
        choices += [np.nan, np.inf, -np.inf, -0.0, 1e30]
    array = np.array(Random(seed).choices(choices, k=prod(shape))).reshape(shape)
    array = array.astype(dtype, order="F" if layout == "F" else "C")
    if layout == "strided":
        return np.repeat(array, 2, axis=-1)[..., ::2]
    array.flags.writeable = layout != "read-only"
    return array.view(Subclass) if layout == "subclass" else array


def foreign(function):
    """A wrapper written in C, which caches nothing, and adds no frame."""
    return lru_cache(maxsize=0)(function)


def seen(value):
    """What it is like now, for the log."""
    return "; ".join(f"{path} {aspect} {fact}" for (path, aspect), fact in observe(value, "x").items())


def cell(function, name):
    """A helper that was replaced may no longer have it."""
    closure = getattr(function, "__closure__", None)
    return closure[function.__code__.co_freevars.index(name)] if closure else CellType()


PROPS = {
    "np": np, "sys": sys, "namedtuple": namedtuple, "dataclass": dataclass,
    "given": given, "foreign": foreign, "seen": seen, "cell": cell,
}  # fmt: skip
