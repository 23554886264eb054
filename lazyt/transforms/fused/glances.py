"""Finds the largest array near some values, quickly."""

import gc
import math
from collections import deque
from itertools import islice
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

from numpy import ndarray

from lazyt.transforms.capture.purity import ATOMS
from lazyt.transforms.fused.sizes import items_of

_MAX_OBJECTS, _MAX_ITEMS = 96, 24
_IMMUTABLE_TYPE = 1 << 8
_NOT_ENTERED = (type, ModuleType, set, frozenset, deque)
_CONTAINERS = (tuple, list, dict)
_IGNORED = ATOMS - {int} | {type, ModuleType, FunctionType}
_shape = ndarray.shape.__get__


class Glance(NamedTuple):
    size: int  # of the largest array, or of what a row and a column of its length would give
    integer: int  # the largest


def glance(values: list[Any]) -> Glance:
    """At these, and not far inside them. It runs no code of theirs."""
    size = count = 0
    for value in islice(values, len(values) + _MAX_OBJECTS):  # the list grows meanwhile
        kind = type(value)
        if kind is ndarray and value.ndim == 1:  # a gate may look at every call, so the usual ones come first
            if value.size > size:
                size = value.size
        elif kind is int:
            count = max(count, value)
        elif kind in _IGNORED:
            continue
        elif issubclass(kind, ndarray):
            elements = math.prod(shape := _shape(value))
            size = max(size, elements**2 if len(shape) > 1 and elements == max(shape) else elements)
        elif issubclass(kind, _CONTAINERS):
            values += [each for each in [*islice(items_of(value), _MAX_ITEMS)] if type(each) not in _IGNORED]
        elif kind is CellType or not (kind.__flags__ & _IMMUTABLE_TYPE or issubclass(kind, _NOT_ENTERED)):
            # Asking for `__dict__` would make an object's attributes slower for good.
            values += [each for each in gc.get_referents(value) if type(each) not in _IGNORED]
    return Glance(size, count)
