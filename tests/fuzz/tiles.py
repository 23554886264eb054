"""Forces blocking on arrays of any size, in tiles so small that every edge is met."""

from contextlib import ExitStack, contextmanager
from unittest import mock

from lazyt.devices.cpu import blocking
from lazyt.devices.cpu.blocking import costs, grid, launching
from lazyt.runtime import planning
from lazyt.transforms.fused import shared_loads
from tests.fuzz.tally import tally


def _counting(runner):
    def counted(chain, *targets):
        tally["chains", "planned"] += 1
        tally["chains", "with scratch"] += any(each.shifts.any() for each in chain.foldings.values())
        tally["chains", "with strips"] += bool(chain.strips)
        return runner(chain, *targets)

    return counted


def patches(bands, steps, strips, cell=8, most_cells=grid.MAX_CELLS):
    return [
        (blocking, {"MIN_ELEMENTS": 1}),
        (shared_loads, {"MIN_ELEMENTS": 1}),
        (grid, {"MIN_CELL": cell, "MAX_CELLS": most_cells}),
        (costs, {"forced": costs.Tiles(bands, steps, strips)}),
        (launching, {"_runner": _counting(launching._runner)}),
    ]


@contextmanager
def small_tiles(*sizes):
    with ExitStack() as stack:
        for module, values in patches(*sizes):
            stack.enter_context(mock.patch.multiple(module, **values))
        planning.program_for.cache_clear()
        stack.callback(planning.program_for.cache_clear)
        yield
