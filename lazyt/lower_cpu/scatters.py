"""The scatter schedule: one pass in parts, whose vectors of places and values land a lane at a time."""

from lazyt.ir.reductions import REDUCTIONS
from lazyt.ir.scatters import ADD, ASSIGN, Landing
from lazyt.lower_cpu import geometry, rows
from lazyt.lower_cpu.accumulators import State, accumulator, flat, regrouped
from lazyt.lower_cpu.builder import I64, Type, Value
from lazyt.lower_cpu.compaction import Compaction
from lazyt.lower_cpu.frame import Frame, Values, loader
from lazyt.lower_cpu.memory import memory_element
from lazyt.lower_cpu.primitives import PRIMITIVES, cast
from lazyt.lower_cpu.sweep import Sweep

_UNROLLED = 4  # lanes


class _Scatter:
    """One scatter of a kernel, while a function is written. Its values are vectors of one lane."""

    def __init__(self, frame: Frame, operand: int, number: int) -> None:
        self.frame, self.builder, body = frame, frame.builder, frame.kernel.body
        _, self.dtype, (self.place, self.value, length), self.scattering = body[number]
        self.output, self.value_dtype = frame.origin[operand], body[self.value].dtype
        self.stored_as = Type(memory_element(frame.kernel.operands[operand]), 1)
        lengths = frame.compute({}, [length], 1, loader(frame.cursors(frame.origin), frame.zero, 1))
        self.length = self.builder.extract(lengths[length], 0)

    def element(self, place: Value) -> Value:
        return self.builder.offset(self.output, place * self.dtype.itemsize)

    def start(self) -> float:
        is_signed_zero = self.scattering.name == ADD and self.dtype.kind == "f"
        return -0.0 if is_signed_zero else REDUCTIONS[self.scattering.reduction].start(self.dtype)

    def land(self, place: Value, value: Value) -> None:
        raise NotImplementedError

    def step(self, values: Values, count: Value | None) -> None:
        """Through memory, as picking lanes from registers would compete with the arithmetic."""
        builder, vector = self.builder, self.frame.for_memory(values[self.value], self.value_dtype)
        size, lanes = vector.type.bits // 8, self.frame.lanes
        places, spilled = builder.stack(8 * lanes), builder.stack(size * lanes)
        builder.store(values[self.place], places)
        builder.store(vector, spilled)
        together = min(lanes, _UNROLLED) if count is None else 1
        with builder.loop(0, lanes if count is None else count, together) as turn:
            for lane in (turn.index + n for n in range(together)):
                self.land(
                    builder.load(I64, builder.offset(places, lane * 8)),
                    builder.load(Type(vector.type.element, 1), builder.offset(spilled, lane * size)),
                )


class _InOrder(_Scatter):
    """Straight into the output. The values' dtype is the one to combine in."""

    def begin(self, part: Value) -> None:
        self.nowhere = self.builder.stack(self.dtype.itemsize)
        if self.scattering.landing is Landing.IN_ORDER:
            with self.builder.loop(0, self.length) as place:
                self.builder.store(
                    self.builder.constant(self.stored_as, self.start()), self.element(place.index)
                )

    def land(self, place: Value, value: Value) -> None:
        builder, name = self.builder, self.scattering.reduction
        pointer = builder.select(
            builder.compare("ult", place, self.length), self.element(place), self.nowhere
        )
        if name != ASSIGN:
            old = self.frame.from_memory(builder.load(self.stored_as, pointer), self.dtype)
            old = old if self.dtype is self.value_dtype else cast(old, self.dtype, self.value_dtype)
            value = self.frame.from_memory(value, self.value_dtype)
            value = PRIMITIVES[REDUCTIONS[name].combine](self.value_dtype, old, value)
            value = value if self.dtype is self.value_dtype else cast(value, self.value_dtype, self.dtype)
            value = self.frame.for_memory(value, self.dtype)
        builder.store(value, pointer)


class _InParts(_Scatter):
    """Each part has a table of the reduction's states, with one more for what is dropped."""

    def __init__(self, frame: Frame, operand: int, number: int, tables: Value) -> None:
        super().__init__(frame, operand, number)
        self.accumulator = accumulator(self.scattering.reduction, self.dtype, self.dtype)
        self.entry_bytes = geometry.entry_bytes(frame.kernel.body[number])
        self.tables, self.table_bytes = tables, self.length * self.entry_bytes + geometry.TABLE_PADDING
        self.end = self.builder.offset(tables, self.table_bytes * frame.setting("parts"))

    def _entry(self, part: Value, place: Value) -> Value:
        return self.builder.offset(self.tables, part * self.table_bytes + place * self.entry_bytes)

    def _fields(self, entry: Value) -> list[tuple[Type, Value]]:
        elements = self.accumulator.state_elements
        size = self.entry_bytes // len(elements)
        return [(Type(each, 1), self.builder.offset(entry, n * size)) for n, each in enumerate(elements)]

    def _load(self, entry: Value) -> State:
        return [self.builder.load(*field) for field in self._fields(entry)]

    def _store(self, state: State, entry: Value) -> None:
        for value, (_, pointer) in zip(state, self._fields(entry), strict=True):
            self.builder.store(value, pointer)

    def begin(self, part: Value) -> None:
        self.table = self._entry(part, self.frame.zero)
        first, *others = self.accumulator.start(self.builder, 1)
        with self.builder.loop(0, self.length + 1) as place:
            entry = self.builder.offset(self.table, place.index * self.entry_bytes)
            self._store([first.like(self.start()), *others], entry)

    def land(self, place: Value, value: Value) -> None:
        place = self.builder.intrinsic("umin", place, self.length)
        entry = self.builder.offset(self.table, place * self.entry_bytes)
        value = value.cast("fpext", self.accumulator.state_elements[0]) if value.type.is_float else value
        old, *errors = state = self._load(entry)
        if (
            errors
        ):  # the error is exact unless the value is the larger, and then it is off by a rounding of that
            total = old + value
            self._store([total, errors[0] + (value - (total - old))], entry)
        else:
            self._store(self.accumulator.merge(state, [value]), entry)

    def finish(self) -> None:
        builder = self.builder
        with builder.loop(0, self.length) as place:
            first = self._load(self._entry(self.frame.zero, place.index))
            with builder.loop(1, self.frame.setting("parts"), carried=first) as part:
                part.carried = self.accumulator.merge(
                    part.carried, self._load(self._entry(part.index, place.index))
                )
            total, *errors = part.carried
            result = self.accumulator.result(part.carried)
            if errors:  # adding an error of 0.0 would lose the sign of -0.0
                result = builder.select(errors[0].eq(0), total, result)
            builder.store(self.frame.for_memory(result, self.dtype), self.element(place.index))


def _scatters(frame: Frame) -> list[_InOrder | _InParts | Compaction]:
    """The tables lie in the scratch memory, after the states of the reductions."""
    kernel, found = frame.kernel, list[_InOrder | _InParts | Compaction]()
    tables = frame.builder.offset(frame.scratch, frame.setting("parts") * geometry.padded_state_bytes(kernel))
    for operand, number in kernel.scatters:
        landing = kernel.body[number].detail.landing
        if landing is Landing.IN_PARTS:
            found.append(scatter := _InParts(frame, operand, number, tables))
            tables = scatter.end
        else:
            found.append((Compaction if landing is Landing.PACKED else _InOrder)(frame, operand, number))
    return found


def units(frame: Frame, first: Value, last: Value) -> None:
    """A unit is one part. The kernel may also write whole arrays, and reduce all of its axes."""
    builder, kernel, constants, scatters = frame.builder, frame.kernel, frame.constants(), _scatters(frame)
    outputs = [(number, value) for number, value in kernel.outputs if kernel.per_element(number)]
    sweep = Sweep(frame, outputs, list(frame.accumulators), scatters=scatters)
    with builder.loop(first, last) as part:
        for scatter in scatters:
            scatter.begin(part.index)
        states = [each.start_across(builder, frame.lanes) for each in frame.accumulators.values()]
        with frame.lines(frame.origin, range(kernel.rank), *frame.part(part.index), flat(states)) as line:
            cursors, states = frame.cursors(line.pointers), regrouped(line.carried, states)
            line.carried = flat(sweep.run(cursors, constants, line.start, line.stop, line.position, states))
        pairs = zip(frame.accumulators.values(), regrouped(line.carried, states), strict=True)
        if states := [each.across(state) for each, state in pairs]:
            rows.save_part(frame, part.index, states)


def finish(frame: Frame) -> None:
    for scatter in _scatters(frame):
        if isinstance(scatter, _InParts):
            scatter.finish()
    if frame.accumulators:
        rows.finish(frame)
    else:
        rows.write_row(frame, frame.origin, {})
