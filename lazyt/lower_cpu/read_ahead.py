"""Where to prefetch an input that is read from end to end.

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


def hop(pointer: Value, step: int, turn_bits: Value) -> Value:
    """From a step of so many bytes to the one that it prefetches, with 2^turn_bits pages in a block.

    Rotating a step's number within its block gives each step of the next block once.
    """
    block = turn_bits.like(_PAGE_BYTES) << turn_bits
    mask, twice = block - step, (block >> step.bit_length() - 1) + 1
    place = pointer.cast("ptrtoint", "i64") & mask
    return block - place + ((place * twice >> turn_bits) & mask)


class ReadAhead:
    def __init__(self, frame: "Frame") -> None:
        self._builder, self._lanes, self._turn_bits = frame.builder, frame.lanes, frame.setting("turn_bits")
        streams = geometry.read_ahead(frame.kernel, frame.builder.target)
        self.has_streams = bool(streams)
        self._distances = {number: _distance(frame, number) for number in streams}
        self._distances |= dict.fromkeys(geometry.read_rows_ahead(frame.kernel), frame.zero)

    def prefetch(self, cursors: list[Cursor], index: Value) -> None:
        """For one step. Without streams, the cursors are those of a later row."""
        is_intel, lanes = self._builder.target.is_intel, self._lanes

        def in_line() -> list[Value]:
            for number, distance in self._distances.items():
                cursors[number].prefetch(index, lanes, distance, is_due=self.has_streams or is_intel)
            return []

        def in_turns() -> list[Value]:
            for cursor in (cursors[number] for number in self._distances):
                step = max(_LINE_BYTES, lanes * cursor.operand.dtype.itemsize)
                cursor.prefetch(index, lanes, hop(cursor.at(index), step, self._turn_bits), is_due=True)
            return []

        if is_intel and self._distances:
            self._builder.either(self._turn_bits.ne(0), in_turns, in_line)
        else:
            in_line()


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
