"""Runs consecutive map kernels tile by tile, so that each finds the last one's results in the cache.

The kernels are those that would run anyway, called for a few rows at a time, so the bits cannot change.
"""

from collections.abc import Sequence
from math import prod

from lazyt.ir.kernel import Schedule
from lazyt.runtime.context import active
from lazyt.runtime.timing import PlannedLaunch

MIN_ELEMENTS = 1 << 15  # smaller maps stay in the caches anyway


def is_worth_a_look(launches: Sequence[PlannedLaunch], least: int = 2) -> bool:
    """Whether there are so many large maps. Other programs never import the rest of this package."""
    large = (each.launch for each in launches if prod(each.launch.extents) >= MIN_ELEMENTS)
    return sum(each.kernel.schedule is Schedule.MAP for each in large) >= least and active.get().fusing
