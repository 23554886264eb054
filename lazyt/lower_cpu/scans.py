"""Scans: running totals that take their elements in NumPy's order, and so have its bits.

Where lanes run across rows, each lane has a total of its own, in registers or in `ColumnTotals`.
Where they run along a row, `RowTotals` passes one total through the lanes.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from lazyt.ir.dtypes import BOOL, FLOAT16, DType
from lazyt.ir.reductions import REDUCTIONS, Accumulation, Reduction
from lazyt.lower_cpu.accumulators import Accumulator, State
from lazyt.lower_cpu.builder import Builder, CountedLoop, Type, Value
from lazyt.lower_cpu.memory import lane_mask
from lazyt.lower_cpu.primitives import PRIMITIVES, cast


class Running(Accumulator):
    """A float16 total is kept as a float32, and rounded at every step."""

    def __init__(self, reduction: Reduction, dtype: DType, gives: DType) -> None:
        super().__init__(reduction, dtype, gives)
        self.rounds = reduction.accumulation(dtype) in (Accumulation.ACCURATE_SUM, Accumulation.IN_ORDER)
        if self.rounds and not self.identity:
            self.identity = -0.0  # the first element comes through as it is, even if it is -0.0

    def merge(self, first: State, second: State) -> State:
        if self.gives is FLOAT16 and self.reduction.beats:  # of two zeros, NumPy keeps the first in float16
            first, second = second, first
        total = PRIMITIVES[self.reduction.combine](self.dtype, first[0], second[0])
        if self.gives is FLOAT16 and self.rounds:
            total = cast(cast(total, self.dtype, FLOAT16), FLOAT16, self.dtype)
        return [total]

    def result(self, state: State) -> Value:
        (total,) = state
        if self.gives is FLOAT16:
            return cast(total, self.dtype, FLOAT16)
        return total.ne(0) if self.dtype is BOOL else total

    def along(self, total: Value, values: Value) -> tuple[Value, Value]:
        """From a total of one lane, and the elements that follow: the totals at each, and the last again."""
        builder, lanes = values.builder, values.type.lanes
        if self.rounds:
            totals = []
            for lane in range(lanes):
                (total,) = self.merge([total], [builder.shuffle(values, [lane])])
                totals.append(total)
            return builder.joined(totals), total
        # Any grouping gives the same bits, so each step doubles how many elements a lane has taken in.
        for shift in (1 << power for power in range(lanes.bit_length() - 1)):
            picks = [lane - shift if lane >= shift else lanes + lane for lane in range(lanes)]
            (values,) = self.merge([builder.shuffle(values, picks, values.like(self.identity))], [values])
        (last,) = self.merge([total], [builder.shuffle(values, [lanes - 1])])
        return self.merge([builder.splat(total, lanes)], [values])[0], last


def running(name: str, dtype: DType, gives: DType) -> Running:
    return Running(REDUCTIONS[name], dtype, gives)


class Totals(ABC):
    """Of the scans that a sweep feeds."""

    def __init__(self, builder: Builder, accumulators: dict[int, Accumulator], count: int) -> None:
        self._builder = builder
        self._scans = {number: each for number, each in accumulators.items() if isinstance(each, Running)}
        self._cells = {number: builder.stack(8 * count) for number in self._scans}

    def advance(self, index: Value, count: Value | None, number: int, values: Value) -> Value:
        """Take in the vector at `index`, or its first `count` lanes, and give the totals there."""
        scan = self._scans[number]
        values = values.cast("zext", scan.element)
        if count is not None:
            values = self._builder.select(lane_mask(count, values.type.lanes), values, scan.identity)
        return scan.result([self._take_in(index, number, values)])

    @abstractmethod
    def _take_in(self, index: Value, number: int, values: Value) -> Value: ...

    def loop(
        self, start: Value, stop: Value, step: int, carried: Sequence[Value] = ()
    ) -> AbstractContextManager[CountedLoop]:
        """For the sweep's whole vectors."""
        return self._builder.loop(start, stop, step, carried)


class ColumnTotals(Totals):
    """One for each column of a tile. There must be room for a vector past the last."""

    def _place(self, number: int, column: Value) -> Value:
        return self._builder.offset(
            self._cells[number], column * (Type(self._scans[number].element).bits // 8)
        )

    def restart(self, width: Value, lanes: int) -> None:
        with self._builder.loop(0, width + lanes, lanes) as column:
            for number, scan in self._scans.items():
                self._builder.store(scan.start(self._builder, lanes)[0], self._place(number, column.index))

    def _take_in(self, index: Value, number: int, values: Value) -> Value:
        place = self._place(number, index)
        (totals,) = self._scans[number].merge([self._builder.load(values.type, place)], [values])
        self._builder.store(totals, place)
        return totals


class RowTotals(Totals):
    """One for each scan. They lie on the stack, except inside `loop`."""

    def __init__(self, builder: Builder, accumulators: dict[int, Accumulator]) -> None:
        super().__init__(builder, accumulators, 1)
        self._held: dict[int, Value] = {}

    def restart(self) -> None:
        for number, scan in self._scans.items():
            self._builder.store(scan.start(self._builder, 1)[0], self._cells[number])

    def _load(self, number: int) -> Value:
        return self._builder.load(Type(self._scans[number].element, 1), self._cells[number])

    def _take_in(self, index: Value, number: int, values: Value) -> Value:
        if self._held:
            totals, self._held[number] = self._scans[number].along(self._held[number], values)
        else:
            totals, last = self._scans[number].along(self._load(number), values)
            self._builder.store(last, self._cells[number])
        return totals

    @contextmanager
    def loop(
        self, start: Value, stop: Value, step: int, carried: Sequence[Value] = ()
    ) -> Iterator[CountedLoop]:
        """Every step waits for the one before, so the totals stay in registers."""
        count = len(carried)
        with self._builder.loop(start, stop, step, [*carried, *map(self._load, self._scans)]) as whole:
            self._held = dict(zip(self._scans, whole.carried[count:], strict=True))
            visible = CountedLoop(whole.index, whole.carried[:count])
            yield visible
            whole.carried, self._held = [*visible.carried, *self._held.values()], {}
        visible.carried = whole.carried[:count]
        for cell, total in zip(self._cells.values(), whole.carried[count:], strict=True):
            self._builder.store(total, cell)
