"""In a script, a glance at a statement's values before it is traced, which takes a millisecond or so.

Most of a script's statements set things up or report on them. They run a few times, on little.
"""

from __future__ import annotations

import builtins
import math
import sys
from collections.abc import Callable
from functools import cached_property
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from lazyt.runtime.context import open_traces
from lazyt.transforms.fused import costs, sites
from lazyt.transforms.fused.flow import NUMPY_NAMES
from lazyt.transforms.fused.glances import glance
from lazyt.transforms.fused.tracing_time import tracing_time

VISITS = 64  # after which a statement is traced whatever it has, if there is time for that
_LONGEST_WAIT = 2 * VISITS  # for time to trace a statement on small arrays
_WORTH_TRACING_FOR_ONE_RUN = 1 << 23  # elements, times operations

_PREDICTABLE = NUMPY_NAMES | {*dir(math), *dir(builtins), "append", "format"}  # give no array from nothing
_SPREADING = {"newaxis", "outer", "reshape", "expand_dims", "meshgrid", "kron", "tile", "repeat"}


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
        site, frame, spent = self._site, sys._getframe(1), tracing_time.spent
        try:
            size = self._size(frame)
        except Exception:  # the stack is full, or another thread changed what we were looking at
            return True
        self._visits += 1
        is_unknown = not self._statement.callees <= _PREDICTABLE
        if size < costs.FEW_ELEMENTS and not (is_unknown or self._visits >= VISITS or open_traces):
            return True
        site.account.runs_once = self._runs_once()
        if site.account.runs_once and size * self._statement.computations < _WORTH_TRACING_FOR_ONE_RUN:
            if open_traces:  # so that a profile can say why
                self._with_variables(frame, lambda each: site._region_for(frame, site.position, each, []))
            site.clear()
            return True
        if size < site.flow.many_elements and not (tracing_time.is_left or open_traces):
            if size >= costs.FEW_ELEMENTS:
                tracing_time.note_waiting(size * self._statement.computations, spent)
            elif self._visits >= _LONGEST_WAIT:  # looking costs more than it runs
                self._visits = 0
                site.watch.put_to_sleep_untraced(
                    site, self._statement.variables | self._statement.names, size
                )
            return True
        self.clear()
        return False

    def _runs_once(self) -> bool:
        flow, captured = self._site.flow, self._site.variant.captured
        is_in_loop = any(self._site.position in each for each in flow.outer_loops)
        if is_in_loop or flow.listing.code is not captured.code:  # or in a comprehension
            return False
        return flow.listing.is_module or captured.is_called_once()

    def _with_variables(self, frame: FrameType, use: Callable[[Any], Any]) -> Any:
        variables = frame.f_locals
        try:
            return use(variables)
        finally:
            if not self._site.flow.listing.is_module:
                sites._leave(frame, variables, None)

    @tracing_time.charged
    def _size(self, frame: FrameType) -> int:
        """Of the largest array that the statement may make."""
        statement = self._statement
        values = [*map(frame.f_globals.get, statement.names), *statement.constants]
        modules = [vars(each) for each in values if type(each) is ModuleType]
        values += [module.get(name) for module in modules for name in statement.names]
        if statement.variables:
            values += self._with_variables(frame, lambda each: [*map(each.get, statement.variables)])
        size, count = glance(values)
        has_new_axis = any(
            each is None or (type(each) is tuple and None in each) for each in statement.constants
        )
        if has_new_axis or not _SPREADING.isdisjoint(statement.names):
            size **= 2
        return max(size, count**2 if statement.callees else 0)
