"""Where to prefetch an input that is read along its lines.

A core's own prefetcher follows each page separately, and keeps few requests in flight for one. So from
memory, prefetches that take the next few pages in turn bring more than those that follow the loads.
"""

from typing import TYPE_CHECKING

from lazyt.ir.kernel import Schedule
from lazyt.lower_cpu import geometry
from lazyt.lower_cpu.builder import Value
from lazyt.lower_cpu.memory import Cursor

if TYPE_CHECKING:
    from lazyt.lower_cpu.frame import Frame

_PAGE_BYTES, _LINE_BYTES = 4096, 64


class ReadAhead:
    def __init__(self, frame: "Frame", number: int) -> None:
        self._lanes, self._turn_bits = frame.lanes, frame.setting("turn_bits")
        step = max(_LINE_BYTES, frame.lanes * frame.kernel.operands[number].dtype.itemsize)
        block, takes_turns = frame.zero.like(_PAGE_BYTES) << self._turn_bits, self._turn_bits.ne(0)
        self._distance = frame.builder.select(takes_turns, block, _distance(frame, number))
        self._mask = frame.builder.select(takes_turns, block - step, 0)
        self._twice = (block >> step.bit_length() - 1) + 1  # which repeats a step's number above itself

    def prefetch(self, cursor: Cursor, index: Value) -> None:
        """Rotating a step's number within its block of pages gives each step of the next block once."""
        place = cursor.at(index).cast("ptrtoint", "i64") & self._mask
        rotated = (place * self._twice >> self._turn_bits) & self._mask
        cursor.prefetch(index, self._lanes, self._distance - place + rotated, is_due=True)


def _distance(frame: "Frame", number: int) -> Value:
    """In bytes. Where lines are short, what comes next is in a later line."""
    kernel = frame.kernel
    if kernel.rank == 1 or kernel.folded:
        return frame.zero.like(geometry.READ_AHEAD)
    length = frame.extents[-1]
    if kernel.schedule is Schedule.TILED:
        length = frame.least(length, geometry.map_tile(kernel)[1])
    line_bytes = length * kernel.operands[number].dtype.itemsize
    lines = frame.ceil_div(frame.zero.like(geometry.READ_AHEAD), line_bytes | 1)  # never by zero
    is_long = line_bytes > 4 * geometry.READ_AHEAD
    return frame.builder.select(is_long, geometry.READ_AHEAD, lines * frame.strides[number][-2])
