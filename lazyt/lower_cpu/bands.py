"""A float scan along rows, with lanes across a band of them.

Along one row each addition waits for the one before. So the scan's elements are first saved for a few
rows, and turned in small squares until each lane has a row. The passes over each row then read its totals.
"""

from lazyt.lower_cpu import geometry
from lazyt.lower_cpu.builder import Type, Value
from lazyt.lower_cpu.frame import Frame

_SQUARE_BYTES = 16  # of a side; shuffles that stay within so many are the quick ones


class Band:
    def __init__(self, frame: Frame, scan: int) -> None:
        kernel, size = frame.kernel, frame.kernel.body[scan].dtype.itemsize
        self._frame, self.scan, self.rows = frame, scan, geometry.band_rows(kernel, frame.builder.target)
        self._size, self._side = size, _SQUARE_BYTES // size
        self._length = frame.size(range(kernel.kept_rank, kernel.rank))
        # A sweep saves whole vectors. The line more keeps the rows out of each other's cache sets.
        self._pitch = ((self._length + frame.lanes) * size + 63 & -64) | 64
        self._memory = frame.builder.stack(self.rows * ((kernel.row_limit + frame.lanes) * size + 128))

    def row(self, number: Value) -> Value:
        return self._frame.builder.offset(self._memory, number * self._pitch)

    def accumulate(self) -> None:
        """In place. Rows that were not saved hold anything, which no other lane sees."""
        frame, builder, side = self._frame, self._frame.builder, self._side
        running = frame.accumulators[self.scan]
        rows = [self.row(frame.zero.like(number)) for number in range(self.rows)]
        with builder.loop(0, self._length, side, running.start(builder, self.rows)) as column:
            places = [builder.offset(row, column.index * self._size) for row in rows]
            pieces = [builder.load(Type(running.element, side), place) for place in places]
            totals = []
            for elements in self._turned([builder.joined(pieces[n::side]) for n in range(side)]):
                column.carried = running.merge(column.carried, [elements])
                totals += column.carried
            totals = self._turned(totals)
            for number, place in enumerate(places):
                first = number // side * side
                builder.store(builder.shuffle(totals[number % side], range(first, first + side)), place)

    def _turned(self, vectors: list[Value]) -> list[Value]:
        """With each square transposed. A round interleaves vector n with vector n + side / 2."""
        side, lanes = self._side, range(self.rows)
        for _ in range(side.bit_length() - 1):
            vectors = [
                a.builder.shuffle(
                    a, [n - n % side + start + n % side // 2 + n % 2 * self.rows for n in lanes], b
                )
                for a, b in zip(vectors, vectors[side // 2 :], strict=False)
                for start in (0, side // 2)
            ]
        return vectors
