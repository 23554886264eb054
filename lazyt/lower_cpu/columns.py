"""The column schedule, and the split of it: each lane has a result of its own.

A unit is a tile of columns. Its states live in memory, and take a block of rows at a time in
registers, so that the input is read along a few rows at once however far apart those are.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lazyt.ir.body import needed
from lazyt.ir.dtypes import BOOL
from lazyt.ir.kernel import Pass, Schedule, StrideClass, is_per_row, passes, row_outputs
from lazyt.lower_cpu import geometry
from lazyt.lower_cpu.accumulators import SUM_BLOCK, State, flat, regrouped
from lazyt.lower_cpu.builder import Type, Value
from lazyt.lower_cpu.frame import Frame, Line, Pointers, Values, loader
from lazyt.lower_cpu.memory import Cursor
from lazyt.lower_cpu.primitives import register_element
from lazyt.lower_cpu.scans import ColumnTotals
from lazyt.lower_cpu.sweep import Sweep


class _Records:
    """For each vector of a tile's columns, some vectors under each key, side by side in memory."""

    def __init__(self, frame: Frame, elements: dict[int, list[str]], memory: Value | None = None) -> None:
        self._builder, self._lanes = frame.builder, frame.lanes
        self._fields: dict[int, list[tuple[Type, int]]] = {}
        self._column_bytes = 0
        for key, names in elements.items():
            for name in names:
                self._fields.setdefault(key, []).append(
                    (Type(name, frame.lanes), self._column_bytes * frame.lanes)
                )
                self._column_bytes += Type(name).bits // 8
        size = self._column_bytes * geometry.widest_column_tile(frame.kernel)
        self._memory = frame.builder.stack(size) if memory is None else memory

    def _places(self, key: int, column: Value) -> list[tuple[Type, Value]]:
        record = self._builder.offset(self._memory, column * self._column_bytes)
        return [(type, self._builder.offset(record, at)) for type, at in self._fields[key]]

    def load(self, key: int, column: Value) -> list[Value]:
        return [self._builder.load(type, place) for type, place in self._places(key, column)]

    def store(self, key: int, column: Value, values: list[Value]) -> None:
        for value, (_, place) in zip(values, self._places(key, column), strict=True):
            self._builder.store(value, place)


class _KeptLoads:
    """For a whole tile, the loads that one pass makes for the later ones."""

    def __init__(self, frame: Frame) -> None:
        self._frame, kernel = frame, frame.kernel
        self._width = geometry.widest_column_tile(kernel)
        self._types = {
            number: Type(register_element(kernel.body[number].dtype), frame.lanes)
            for number in geometry.kept_in_columns(kernel)
        }
        self._memory = {
            number: frame.builder.stack(self._width * kernel.short_extent * type.bits // 8)
            for number, type in self._types.items()
        }
        self.filled: list[int] = []

    def loaded_in(self, step: Pass) -> list[int]:
        """Those that this pass is the first to need."""
        kernel = self._frame.kernel
        results = [number for number, each in enumerate(kernel.body) if each.op == "reduce"]
        wanted = needed(kernel.body, step.targets, results)
        return [number for number in self._types if number in wanted and number not in self.filled]

    def _place(self, number: int, row: Value, column: Value) -> Value:
        position = column * self._frame.kernel.short_extent + row * self._frame.lanes
        return self._frame.builder.offset(self._memory[number], position * (self._types[number].bits // 8))

    def load(self, row: Value, column: Value) -> Values:
        return {n: self._frame.builder.load(self._types[n], self._place(n, row, column)) for n in self.filled}

    def store(self, step: Pass, values: Values, row: Value, column: Value) -> None:
        for number in self.loaded_in(step):
            self._frame.builder.store(values[number], self._place(number, row, column))


@dataclass
class _Tile:
    frame: Frame
    pointers: Pointers
    width: Value

    @contextmanager
    def vectors(self) -> Iterator[Value]:
        with self.frame.builder.loop(0, self.width, self.frame.lanes) as loop:
            yield loop.index

    def _whole_or_partial(self, column: Value, access: Callable[[Value | None], list[Value]]) -> list[Value]:
        left = self.width - column
        return self.frame.builder.either(left >= self.frame.lanes, lambda: access(None), lambda: access(left))

    def compute(self, known: Values, targets: list[int], column: Value) -> Values:
        """Values that do not change along the reduced axes."""
        frame, cursors = self.frame, self.frame.cursors(self.pointers)

        def load(number: int, offsets: Value | None) -> Value:
            if offsets is not None:
                return cursors[number].gather(column, frame.lanes, offsets)
            return self._whole_or_partial(
                column, lambda count: [cursors[number].load(column, frame.lanes, count)]
            )[0]

        return frame.compute(known, targets, frame.lanes, load)

    def write(self, known: Values, column: Value) -> None:
        frame, outputs = self.frame, row_outputs(self.frame.kernel)
        values, cursors = (
            self.compute(known, [value for _, value in outputs], column),
            frame.cursors(self.pointers),
        )
        results = {number: frame.for_memory(values[v], frame.kernel.body[v].dtype) for number, v in outputs}

        def store(count: Value | None) -> list[Value]:
            for number, result in results.items():
                cursors[number].store(result, column, count)
            return []

        self._whole_or_partial(column, store)


def _tile_count(frame: Frame) -> Value:
    axis = frame.kernel.fast_axis
    return frame.size(range(axis)) * frame.ceil_div(frame.extents[axis], frame.setting("tile_width"))


def _tile(frame: Frame, number: Value) -> _Tile:
    axis, widest = frame.kernel.fast_axis, frame.setting("tile_width")
    line, across = frame.divmod(number, frame.ceil_div(frame.extents[axis], widest))
    pointers = frame.moved(frame.located(frame.origin, range(axis), line), axis, across * widest)
    return _Tile(frame, pointers, frame.least(frame.extents[axis] - across * widest, widest))


def _states(frame: Frame, unit: Value) -> _Records:
    """On the stack, or in a split where `finish` will find them."""
    memory = None
    if frame.kernel.schedule is Schedule.SPLIT:
        unit_bytes = frame.setting("tile_width") * geometry.state_bytes(frame.kernel)
        memory = frame.builder.offset(frame.scratch, unit * unit_bytes)
    return _Records(
        frame, {number: each.state_elements for number, each in frame.accumulators.items()}, memory
    )


def _scan_tiles(frame: Frame, first: Value, last: Value) -> None:
    """A scan writes as much as it reads, so it takes one row at a time, and can stream its stores."""
    builder, kernel, constants = frame.builder, frame.kernel, frame.constants()
    totals = ColumnTotals(builder, frame.accumulators, geometry.widest_column_tile(kernel) + frame.lanes)
    sweep, axis = Sweep(frame, passes(kernel)[0].outputs, totals=totals), kernel.rank - 1
    with builder.loop(first, last) as unit:
        tile = _tile(frame, unit.index)
        totals.restart(tile.width, frame.lanes)
        with (
            frame.lines(tile.pointers, range(kernel.kept_rank, kernel.rank), *frame.part(frame.zero)) as line,
            builder.loop(line.start, line.stop) as row,
        ):
            sweep.later_rows = frame.cursors(frame.moved(line.pointers, axis, row.index + 1))
            cursors = frame.cursors(frame.moved(line.pointers, axis, row.index))
            sweep.run(cursors, constants, frame.zero, tile.width, frame.zero, [])
        if row_outputs(kernel):
            with tile.vectors() as column:
                tile.write(constants, column)


def units(frame: Frame, first: Value, last: Value) -> None:
    if geometry.scans_by_rows(frame.kernel):
        return _scan_tiles(frame, first, last)
    builder, kernel, constants = frame.builder, frame.kernel, frame.constants()
    with builder.loop(first, last) as unit:
        part, number = frame.divmod(unit.index, _tile_count(frame))
        tile, states = _tile(frame, number), _states(frame, unit.index)
        finished: list[int] = []
        kept = _KeptLoads(frame)

        def results(column: Value) -> Values:
            return constants | {each: frame.result(each, states.load(each, column)) for each in finished}

        for step in passes(kernel):
            shared = frame.frontier(step.targets, lambda value: is_per_row(kernel, value))
            shared = [value for value in shared if value not in constants]
            dtypes = {value: kernel.body[value].dtype for value in shared}
            hoisted = _Records(
                frame, {v: ["i8" if d is BOOL else register_element(d)] for v, d in dtypes.items()}
            )
            with tile.vectors() as column:
                values = tile.compute(results(column), shared, column)
                for value, dtype in dtypes.items():
                    hoisted.store(
                        value, column, [values[value].cast("zext", "i8") if dtype is BOOL else values[value]]
                    )
                for each in (*step.reductions, *step.scans):
                    states.store(each, column, frame.accumulators[each].start(builder, frame.lanes))
            with frame.lines(tile.pointers, range(kernel.kept_rank, kernel.rank), *frame.part(part)) as line:
                _Blocks(tile, step, line, constants, shared, hoisted, states, kept).emit()
            kept.filled += kept.loaded_in(step)
            finished += step.reductions
        if kernel.schedule is not Schedule.SPLIT:
            with tile.vectors() as column:
                tile.write(results(column), column)


def finish(frame: Frame) -> None:
    """Merge the parts of each column, in order."""
    builder, tiles = frame.builder, _tile_count(frame)
    empty = [each.start(builder, frame.lanes) for each in frame.accumulators.values()]
    with builder.loop(0, tiles) as number:
        tile = _tile(frame, number.index)
        with tile.vectors() as column:
            with builder.loop(0, frame.setting("parts"), carried=flat(empty)) as part:
                saved = _states(frame, part.index * tiles + number.index)
                so_far = zip(frame.accumulators.items(), regrouped(part.carried, empty), strict=True)
                part.carried = flat(
                    [each.merge(state, saved.load(key, column)) for (key, each), state in so_far]
                )
            totals = zip(frame.accumulators, regrouped(part.carried, empty), strict=True)
            tile.write({key: frame.result(key, state) for key, state in totals}, column)


@dataclass
class _Blocks:
    """One pass over one line of the reduced axes."""

    tile: _Tile
    step: Pass
    line: Line
    constants: Values
    shared: list[int]
    hoisted: _Records
    states: _Records
    kept: _KeptLoads

    def emit(self) -> None:
        frame, kernel = self.tile.frame, self.tile.frame.kernel
        builder, width = frame.builder, self.tile.width
        # Many rows at once would defeat the prefetcher, and the cache's associativity.
        walks_rows = any(
            kernel.per_element(number) and operand.steps[kernel.fast_axis] is not StrideClass.ZERO
            for number, operand in enumerate(kernel.operands)
        )
        length = min(SUM_BLOCK if walks_rows else 256, *(each.block for each in frame.accumulators.values()))
        with builder.loop(self.line.start, self.line.stop, length) as block:
            end = frame.least(block.index + length, self.line.stop)
            with builder.loop(0, width - (frame.lanes - 1 if walks_rows else 0), frame.lanes) as whole:
                self.vector(whole.index, None, block.index, end)
            if walks_rows:
                with builder.when(whole.index < width):
                    self.vector(whole.index, width - whole.index, block.index, end)

    def prefetch(self, cursors: list[Cursor], row: Value, column: Value) -> None:
        """The processor cannot foresee the next block, nor the next tile during a pass that loads nothing."""
        frame, kernel = self.tile.frame, self.tile.frame.kernel
        for number, cursor in enumerate(cursors[: kernel.input_count]):
            if cursor.operand.steps[-1] is StrideClass.ZERO:
                continue
            if cursor.pitch and kernel.short_extent and self.step in passes(kernel)[1:2]:
                # Each turn of the rows asks for one vector of the stretch that they share.
                within = row * ((frame.lanes - 1) * cursor.operand.dtype.itemsize)
                cursor._replace(step=StrideClass.UNIT).prefetch(column + self.tile.width, frame.lanes, within)
            else:
                distance = frame.strides[number][-1] * SUM_BLOCK
                cursor.prefetch(column, frame.lanes, distance, is_due=frame.builder.target.is_intel)

    def vector(self, column: Value, count: Value | None, start: Value, end: Value) -> None:
        frame, body = self.tile.frame, self.tile.frame.kernel.body
        builder, lanes, reductions = frame.builder, frame.lanes, self.step.reductions
        known = dict(self.constants)
        for value in self.shared:
            (loaded,) = self.hoisted.load(value, column)
            known[value] = loaded.ne(0) if body[value].dtype is BOOL else loaded
        before: list[State] = [self.states.load(each, column) for each in reductions]
        begun = [
            frame.accumulators[each].begin(state, lanes)
            for each, state in zip(reductions, before, strict=True)
        ]
        totals = {each: self.states.load(each, column) for each in self.step.scans}

        def advance(scan: int, elements: Value) -> Value:
            totals[scan] = frame.accumulators[scan].add(totals[scan], elements, frame.zero)
            return frame.result(scan, totals[scan])

        like = [*begun, *totals.values()]
        with builder.loop(start, end, carried=flat(like)) as row:
            carried = regrouped(row.carried, like)
            totals.update(zip(self.step.scans, carried[len(begun) :], strict=True))
            cursors = frame.cursors(frame.moved(self.line.pointers, frame.kernel.rank - 1, row.index))
            self.prefetch(cursors, row.index, column)
            known |= self.kept.load(row.index, column)
            values = frame.compute(
                known, self.step.targets, lanes, loader(cursors, column, lanes, count), advance
            )
            self.kept.store(self.step, values, row.index, column)
            for number, value in self.step.outputs:
                cursors[number].store(frame.for_memory(values[value], body[value].dtype), column, count)
            row.carried = flat(
                [
                    frame.accumulators[each].add(running, values[body[each].args[0]], row.index - start)
                    for each, running in zip(reductions, carried, strict=False)
                ]
                + list(totals.values())
            )
        carried = regrouped(row.carried, like)
        for each, total in zip(self.step.scans, carried[len(begun) :], strict=True):
            self.states.store(each, column, total)
        positions = builder.splat(self.line.position + start, lanes)
        for each, state, running in zip(reductions, before, carried, strict=False):
            self.states.store(each, column, frame.accumulators[each].end(state, running, positions))
