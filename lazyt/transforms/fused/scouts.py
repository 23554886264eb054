"""In a script, a glance at a statement's values before it is traced, which takes a millisecond or so.

Most of a script's statements set things up or report on them. They run a few times, on little.
"""

from __future__ import annotations

import builtins
import gc
import math
import sys
from collections import deque
from functools import cached_property
from itertools import islice
from types import CellType, FrameType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from lazyt.runtime.context import open_traces
from lazyt.transforms.capture.purity import ATOMS
from lazyt.transforms.fused import costs, sites
from lazyt.transforms.fused.flow import NUMPY_NAMES
from lazyt.transforms.fused.sizes import items_of

VISITS = 64  # after which a statement is traced whatever it has
_WORTH_COMPILING_FOR_ONE_RUN = 1 << 23  # elements, times operations

_MAX_OBJECTS, _MAX_ITEMS = 96, 24
_IMMUTABLE_TYPE = 1 << 8
_NOT_ENTERED = (type, ModuleType, set, frozenset, deque)
_IGNORED = ATOMS - {int}
_shape = np.ndarray.shape.__get__
_PREDICTABLE = NUMPY_NAMES | {*dir(math), *dir(builtins), "append", "format"}  # give no array from nothing
_SPREADING = {"newaxis", "outer", "reshape", "expand_dims", "meshgrid", "kron", "tile", "repeat"}


class Glance(NamedTuple):
    size: int  # of the largest array, or of what a row and a column of its length would give
    integer: int  # the largest


def glance(values: list[Any]) -> Glance:
    """At these, and not far inside them. It runs no code of theirs."""
    size = count = 0
    for value in islice(values, len(values) + _MAX_OBJECTS):  # the list grows meanwhile
        kind = type(value)
        if kind is int:
            count = max(count, value)
        elif issubclass(kind, np.ndarray):
            elements = math.prod(shape := _shape(value))
            size = max(size, elements**2 if len(shape) > 1 and elements == max(shape) else elements)
        elif issubclass(kind, tuple | list | dict):
            values += [each for each in [*islice(items_of(value), _MAX_ITEMS)] if type(each) not in _IGNORED]
        elif kind is CellType or not (kind.__flags__ & _IMMUTABLE_TYPE or issubclass(kind, _NOT_ENTERED)):
            # Asking for `__dict__` would make an object's attributes slower for good.
            values += [each for each in gc.get_referents(value) if type(each) not in _IGNORED]
    return Glance(size, count)


class _Statement(NamedTuple):
    variables: set[str]
    names: set[str]  # of globals and attributes
    constants: list[Any]
    computations: int
    callees: set[str]


class Scout(list[bool]):
    """True until its site is let see the statement."""

    __hash__, __eq__ = object.__hash__, object.__eq__  # type: ignore[assignment]

    def __init__(self, site: sites.Site) -> None:
        super().__init__([] if site.position in site.watch.regions else [True])
        self._site, self._visits = site, 0

    def __reduce__(self) -> Any:
        return tuple, ()

    @cached_property
    def _statement(self) -> _Statement:
        flow = self._site.flow
        positions = flow.statement_at(self._site.position)

        def arguments(*names: str) -> list[Any]:
            return [
                each.argument
                for each in flow.operations[positions.start : positions.stop]
                if each.name in names
            ]

        return _Statement(
            {*arguments("local", "cell")},
            {*arguments("global", "attribute")},
            arguments("constant"),
            sum(map(flow.computes, positions)),
            {flow.callee_at(each) for each in positions if flow.operations[each].name.startswith("call")},
        )

    def __call__(self) -> bool:
        """Whether the statement is to run as written this time."""
        site, frame = self._site, sys._getframe(1)
        runs_once = site.flow.listing.is_module and not any(
            site.position in each for each in site.flow.outer_loops
        )
        try:
            size = self._size(frame)
        except Exception:  # the stack is full, or another thread changed what we were looking at
            return True
        if runs_once:
            if size * self._statement.computations >= _WORTH_COMPILING_FOR_ONE_RUN:
                return False
            if open_traces:  # so that a profile can say why
                site._region_for(frame, site.position, frame.f_globals, [])
            site.clear()
            return True
        self._visits += 1
        is_unknown = not self._statement.callees <= _PREDICTABLE
        if size >= costs.FEW_ELEMENTS or is_unknown or self._visits >= VISITS or open_traces:
            self.clear()
        return bool(self)

    def _size(self, frame: FrameType) -> int:
        """Of the largest array that the statement may make."""
        statement = self._statement
        values = [*map(frame.f_globals.get, statement.names), *statement.constants]
        modules = [vars(each) for each in values if type(each) is ModuleType]
        values += [module.get(name) for module in modules for name in statement.names]
        if statement.variables:
            variables = frame.f_locals
            values += map(variables.get, statement.variables)
            if not self._site.flow.listing.is_module:
                sites._leave(frame, variables, None)
        size, count = glance(values)
        has_new_axis = any(
            each is None or (type(each) is tuple and None in each) for each in statement.constants
        )
        if has_new_axis or not _SPREADING.isdisjoint(statement.names):
            size **= 2
        return max(size, count**2 if statement.callees else 0)
