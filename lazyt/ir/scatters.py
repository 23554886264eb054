"""Scatters: instructions that put values at places which are worked out for each element.

A "scatter" instruction has three arguments: the place, the value, and the length of its output, which is a
dense vector. A value whose place is outside that is dropped, so no kernel can fail.
"""

from enum import Enum
from typing import NamedTuple

ASSIGN = "assign"  # in place of a reduction's name: the last value stays
ADD = "add"  # a sum that starts from -0.0, and so changes nothing where no value lands
COMPACT = "compact"

MAX_PARTS = 64
MIN_PART = 1 << 15  # elements
GRAIN = 1 << 10  # a part is a multiple of this; on a GPU, which only compacts, it is just this
_FOR_THREADS, _FOR_MANY_THREADS = 2, 32  # values per place in each part, which repay clearing and merging it


class Landing(Enum):
    """How values reach the output. None of these depends on the number of threads."""

    IN_PARTS = "each part of the loop has a table of its own, and these are merged in order"
    IN_ORDER = "one thread fills the output with the start, and then takes the values in NumPy's order"
    IN_PLACE = "the same, on what the output holds"
    # The place is a mask. The third argument loads the first of the positions at which the parts start.
    PACKED = "the chosen values go end to end"


class Scattering(NamedTuple):
    """The detail of the instruction."""

    name: str  # of a reduction, or one of those above
    landing: Landing

    @property
    def reduction(self) -> str:
        return "sum" if self.name == ADD else self.name

    @property
    def is_sequential(self) -> bool:
        return self.landing in (Landing.IN_ORDER, Landing.IN_PLACE)


def is_crowded(count: int, length: int) -> bool:
    """Whether so many values go to so few places that threads should have tables of their own."""
    return count >= 2 * _FOR_THREADS * length


def part_length(count: int, table_length: int = 0) -> int:
    """How many of `count` elements each part takes."""
    per_place = count // max(table_length, 1)
    affordable = max(per_place // _FOR_MANY_THREADS, min(4, per_place // _FOR_THREADS))
    wanted = max(1, min(count // MIN_PART, affordable, MAX_PARTS))
    parts = 1 << wanted.bit_length() - 1  # a power of two divides evenly among most machines' cores
    return -(-count // (parts * GRAIN)) * GRAIN
