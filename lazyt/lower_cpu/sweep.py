"""The innermost loop of maps and rows: whole vectors along a line, and partial ones at its ends."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from lazyt.ir.body import needed
from lazyt.ir.kernel import Schedule, StrideClass
from lazyt.lower_cpu import bridges, index_runs
from lazyt.lower_cpu.accumulators import State, flat, regrouped
from lazyt.lower_cpu.builder import CountedLoop, Type, Value
from lazyt.lower_cpu.frame import Frame, Values, loader
from lazyt.lower_cpu.memory import Cursor, lane_mask
from lazyt.lower_cpu.primitives import register_element
from lazyt.lower_cpu.scans import Totals


class Scatter(Protocol):
    place: int  # the two values that it takes, by number
    value: int

    def step(self, values: Values, count: Value | None) -> None: ...


@dataclass
class Sweep:
    """One pass: the outputs that it writes and the reductions that it feeds."""

    frame: Frame
    outputs: Sequence[tuple[int, int]]
    reductions: Sequence[int] = ()
    saves: dict[int, Value] = field(default_factory=dict)  # values to keep for a later pass, and where
    restores: dict[int, Value] = field(default_factory=dict)
    later_rows: list[Cursor] = field(default_factory=list)  # by operand, if it is to prefetch them
    totals: Totals | None = None  # of its scans
    scatters: Sequence[Scatter] = ()

    @property
    def targets(self) -> list[int]:
        body = self.frame.kernel.body
        return [
            *(value for _, value in self.outputs),
            *(body[n].args[0] for n in self.reductions),
            *self.saves,
            *(number for each in self.scatters for number in (each.place, each.value)),
        ]

    def run(
        self,
        cursors: list[Cursor],
        known: Values,
        start: Value,
        stop: Value,
        position: Value,
        states: list[State],
    ) -> list[State]:
        """Emit the loop from `start` to `stop`. `position` is that of the line within its row."""
        frame, body = self.frame, self.frame.kernel.body
        moving = {*self.restores, *frame.kernel.scans}
        for number, (op, _, args, detail) in enumerate(body):
            is_moving_load = op == "load" and cursors[detail].step is not StrideClass.ZERO
            if is_moving_load or (op != "reduce" and moving.intersection(args)):
                moving.add(number)
        uniform = [n for n in needed(body, self.targets, [*known, *self.restores]) if n not in moving]
        known = frame.compute(known, uniform, frame.lanes, loader(cursors, frame.zero, frame.lanes))
        steps = _Steps(self, cursors, known, position)
        if self.reductions:
            return steps.reduce(start, stop, states)
        steps.write(start, stop)
        return []


@dataclass
class _Steps:
    sweep: Sweep
    cursors: list[Cursor]
    known: Values
    position: Value
    prefetching: Value | None = None  # if a launch can do without
    bridging: Value | None = None  # if a launch can have a `Bridge`

    @property
    def loop(self) -> Callable[..., AbstractContextManager[CountedLoop]]:
        return (self.sweep.totals or self.sweep.frame.builder).loop

    def values(
        self, index: Value, count: Value | None, streaming: Value | None = None, given: Values | None = None
    ) -> Values:
        """Emit one step, up to and including its stores. `given` has values that need no computing."""
        sweep, frame = self.sweep, self.sweep.frame
        builder, body, lanes = frame.builder, frame.kernel.body, frame.lanes

        def kept(number: int, row: Value) -> tuple[Type, Value]:
            type = Type(register_element(body[number].dtype), lanes)
            return type, builder.offset(row, (self.position + index) * (type.bits // 8))

        restored = {number: builder.load(*kept(number, row)) for number, row in sweep.restores.items()}
        values = frame.compute(
            self.known | restored | (given or {}),
            sweep.targets,
            lanes,
            loader(self.cursors, index, lanes, count),
            partial(sweep.totals.advance, index, count) if sweep.totals else None,
        )
        for number, row in sweep.saves.items():
            builder.store(values[number], kept(number, row)[1])
        if count is None and (sweep.later_rows or frame.read_ahead.has_streams):
            with nullcontext() if self.prefetching is None else builder.when(self.prefetching):
                frame.read_ahead.prefetch(sweep.later_rows or self.cursors, index)

        results = [(self.cursors[n], frame.for_memory(values[v], body[v].dtype)) for n, v in sweep.outputs]

        def store(bypassing_cache: bool) -> list[Value]:
            for cursor, result in results:
                cursor.store(result, index, count, bypassing_cache and cursor in self.streamed)
            return []

        def store_all() -> list[Value]:
            if streaming is None:
                return store(False)
            return builder.either(streaming, lambda: store(True), lambda: store(False))

        def store_within_rows() -> list[Value]:
            mask = bridges.within_rows(frame, index)
            for cursor, result in results:
                cursor.store_where(result, index, mask if count is None else mask & lane_mask(count, lanes))
            return []

        if self.bridging is None:
            store_all()
        else:
            builder.either(self.bridging, store_within_rows, store_all)
        for scatter in sweep.scatters:
            scatter.step(values, count)
        return values

    @property
    def streamed(self) -> list[Cursor]:
        """The outputs that can take streaming stores, the narrowest first."""
        lanes = self.sweep.frame.lanes
        outputs = (self.cursors[number] for number, _ in self.sweep.outputs)
        able = (c for c in outputs if c.step is StrideClass.UNIT and lanes * c.operand.dtype.itemsize >= 16)
        return sorted(able, key=lambda cursor: cursor.operand.dtype.itemsize)

    def write(self, start: Value, stop: Value) -> None:
        frame = self.sweep.frame
        builder, lanes = frame.builder, frame.lanes
        head, streaming = frame.zero, None
        if frame.read_ahead.has_streams and frame.kernel.schedule is Schedule.MAP:
            self.prefetching = frame.setting("prefetching").ne(0)
        if self.streamed:
            head, streaming = self.head_before_streaming(start, stop)
        if bridges.can_bridge(frame.kernel, builder.target):
            self.bridging = frame.setting("period").ne(0)
            head = builder.select(self.bridging, self.head_before_aligned_loads(start, stop), head)
        body, available = frame.kernel.body, [*self.known, *self.sweep.restores]
        if steady := index_runs.steady(
            body, needed(body, self.sweep.targets, available), self.known, self.cursors
        ):
            self.write_in_runs(start, stop, head, streaming, steady)
            return
        # Two turns share one copy of the partial step: the head and the whole vectors, then the tail.
        with builder.loop(0, 2, carried=[start, head]) as turn:
            index, count = turn.carried
            with builder.when(count > 0):
                self.values(index, count)
            with self.loop(index + count, stop - (lanes - 1), lanes) as whole:
                self.values(whole.index, None, streaming)
            turn.carried = [whole.index, stop - whole.index]

    def write_in_runs(
        self, start: Value, stop: Value, head: Value, streaming: Value | None, steady: list[int]
    ) -> None:
        """Each turn takes the whole vectors of a run, then one step that may cross into the next."""
        frame = self.sweep.frame
        builder, lanes, body = frame.builder, frame.lanes, frame.kernel.body

        def whole_vectors(index: Value) -> list[Value]:
            run = index_runs.IndexRun(frame, steady, self.known, self.cursors, index, stop - index)
            with builder.loop(0, run.length - (lanes - 1), lanes) as whole:
                gathered = {
                    number: frame.from_memory(cursor.load(whole.index, lanes), body[number].dtype)
                    for number, cursor in run.cursors.items()
                }
                self.values(index + whole.index, None, streaming, run.conditions | gathered)
            return [index + whole.index]

        with builder.loop(start, stop) as turn:
            is_head = turn.index.eq(start) & (head > 0)
            (index,) = builder.either(
                is_head | (stop - turn.index < lanes), lambda: [turn.index], lambda: whole_vectors(turn.index)
            )
            count = builder.select(is_head, head, frame.least(stop - index, lanes))
            with builder.when(count > 0):
                self.values(index, count)
            turn.following = index + count

    def misalignment(self, cursor: Cursor, index: Value) -> Value:
        """The bytes from that element to the next aligned vector."""
        alignment = min(64, self.sweep.frame.lanes * cursor.operand.dtype.itemsize)
        return -cursor.at(index).cast("ptrtoint", "i64") & (alignment - 1)

    def head_before_aligned_loads(self, start: Value, stop: Value) -> Value:
        """A stencil loads more than it stores, and most of its views are aligned as its first is."""
        first = next(each for each in self.cursors if each.step is StrideClass.UNIT)
        head = self.misalignment(first, start) >> first.operand.dtype.itemsize.bit_length() - 1
        return self.sweep.frame.least(head, stop - start)

    def head_before_streaming(self, start: Value, stop: Value) -> tuple[Value, Value]:
        """How many elements precede the first aligned one, and whether to stream from there."""
        frame = self.sweep.frame
        narrowest = self.streamed[0]
        head = self.misalignment(narrowest, start) >> narrowest.operand.dtype.itemsize.bit_length() - 1
        streaming = frame.setting("streaming").ne(0)
        for cursor in self.streamed:
            streaming &= self.misalignment(cursor, start + head).eq(0)
        aligns = streaming | frame.setting("aligning").ne(0)
        return frame.builder.select(aligns, frame.least(head, stop - start), 0), streaming

    def reduce(self, start: Value, stop: Value, states: list[State]) -> list[State]:
        frame, body = self.sweep.frame, self.sweep.frame.kernel.body
        builder, lanes = frame.builder, frame.lanes
        accumulators = [frame.accumulators[number] for number in self.sweep.reductions]
        block = lanes * min(each.block for each in accumulators)

        def step(index: Value, count: Value | None, running: list[Value]) -> list[Value]:
            values, results = self.values(index, count), []
            for number, each, state in zip(
                self.sweep.reductions, accumulators, regrouped(running, begun), strict=True
            ):
                value = values[body[number].args[0]]
                add = each.add if count is None else partial(each.add_first, count)
                results += add(state, value, index - blocks.index)
            return results

        with builder.loop(start, stop, block, flat(states)) as blocks:
            before = regrouped(blocks.carried, states)
            begun = [each.begin(state, lanes) for each, state in zip(accumulators, before, strict=True)]
            end = frame.least(blocks.index + block, stop)
            with self.loop(blocks.index, end - (lanes - 1), lanes, flat(begun)) as whole:
                whole.carried = step(whole.index, None, whole.carried)
            running = builder.either(
                whole.index < end,
                lambda: step(whole.index, end - whole.index, whole.carried),
                lambda: whole.carried,
            )
            positions = builder.splat(self.position + blocks.index, lanes)
            positions += builder.constant(positions.type, list(range(lanes)))
            ended = zip(accumulators, before, regrouped(running, begun), strict=True)
            blocks.carried = flat([each.end(state, last, positions) for each, state, last in ended])
        return regrouped(blocks.carried, states)
