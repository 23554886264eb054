"""Finds the runs of a line in which rolls, pads and joins read plain stretches of memory.

Within one piece of every index map, positions and shifts are linear, so they are worked out once for the
run and not for each lane.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lazyt.ir.body import Instruction, needed
from lazyt.ir.dtypes import BOOL, INT64
from lazyt.ir.kernel import StrideClass
from lazyt.lower_cpu.builder import Type, Value
from lazyt.lower_cpu.frame import Frame, Values
from lazyt.lower_cpu.memory import Cursor, memory_element

_LINEAR = ("add", "multiply", "where", "precedes")


class Linear(NamedTuple):
    """A value at the start of the run, and how it changes with each element. A bool does not change."""

    first: Value
    slope: Value


def steady(
    body: Sequence[Instruction], numbers: list[int], known: Values, cursors: list[Cursor]
) -> list[int]:
    """Of the instructions `numbers`, those that a run settles; none unless a gather is among them."""
    lines = {number for number in known if body[number].dtype in (INT64, BOOL)}
    found, gathers = [], 0
    for number in numbers:
        op, _, args, detail = body[number]
        if not lines.issuperset(args):
            continue
        if op == "load" and args and cursors[detail].step is StrideClass.UNIT:
            gathers += 1
            found.append(number)
        elif (op == "load" and cursors[detail].operand.is_index) or (
            op in _LINEAR
            and body[args[-1]].dtype is INT64
            and (op != "multiply" or any(arg in known for arg in args))
        ):
            lines.add(number)
            found.append(number)
    return found if gathers else []


def _chooses_among_arrays(body: Sequence[Instruction]) -> bool:
    """As a join or a constant pad does, which reads each source beyond its ends. A roll only shifts."""
    choices = [n for n, each in enumerate(body) if each.op == "where" and body[each.args[0]].op == "precedes"]
    return any(body[number].op == "load" and body[number].args for number in needed(body, choices))


class IndexRun:
    """The run that starts at `index`: its `length`, the `conditions` in it, and `cursors` for its gathers."""

    def __init__(
        self,
        frame: Frame,
        numbers: list[int],
        known: Values,
        cursors: list[Cursor],
        index: Value,
        most: Value,
    ) -> None:
        self._frame, self._builder, self._known = frame, frame.builder, known
        self._lines: dict[int, Linear] = {}
        self.length, self._reads_outside = most, _chooses_among_arrays(frame.kernel.body)
        self.conditions: Values = {}
        self.cursors: dict[int, Cursor] = {}  # by instruction; element 0 is at `index`
        for number in numbers:
            op, _, args, detail = frame.kernel.body[number]
            if op == "load" and args:
                self.cursors[number] = self._stretch(cursors[detail], index, self._line(args[0]))
            elif op == "load":
                first = self._builder.extract(cursors[detail].load(index, 1), 0)
                self._lines[number] = Linear(first, cursors[detail].stride >> 3)
            elif op == "precedes":
                truth = self._precedes(*map(self._line, args))
                self._lines[number] = Linear(truth, frame.zero)
                self.conditions[number] = self._builder.splat(truth, frame.lanes)
            else:
                self._lines[number] = self._integer(op, *map(self._line, args))

    def _line(self, number: int) -> Linear:
        if number not in self._lines:
            self._lines[number] = Linear(self._builder.extract(self._known[number], 0), self._frame.zero)
        return self._lines[number]

    def _ends_after(self, count: Value) -> None:
        self.length = self._builder.intrinsic("umin", self.length, count)

    def _precedes(self, position: Linear, end: Linear) -> Value:
        builder, gap = self._builder, end.first - position.first
        holds = gap > 0
        changes = builder.select(holds, position.slope > 0, position.slope < 0)
        room, pace = (
            builder.select(holds, gap - 1, 0 - gap),
            builder.intrinsic("umax", abs(position.slope), 1),
        )
        self._ends_after(builder.select(changes, builder.binary("udiv", room, pace) + 1, self.length))
        return holds

    def _integer(self, op: str, *args: Linear) -> Linear:
        a, b = args[-2:]
        if op == "add":
            return Linear(a.first + b.first, a.slope + b.slope)
        if op == "multiply":  # one of the slopes is zero
            return Linear(a.first * b.first, a.slope * b.first + a.first * b.slope)
        return Linear(*(self._builder.select(args[0].first, x, y) for x, y in zip(a, b, strict=True)))

    def _stretch(self, cursor: Cursor, index: Value, offset: Linear) -> Cursor:
        """Outside the memory any value will do, so the cursor stays on a vector of ones there."""
        assert cursor.bounds
        builder, (memory, length), size = self._builder, cursor.bounds, cursor.operand.dtype.itemsize
        start = cursor.at(index).cast("ptrtoint", "i64") - memory.cast("ptrtoint", "i64") + offset.first
        inside = (start >= 0) & (start <= length - size)
        if not self._reads_outside:  # then the stride can be a constant, which spares a register
            is_plain = inside & offset.slope.eq(0)
            self._ends_after(builder.select(is_plain, builder.binary("udiv", length - start, size), 0))
            return Cursor(cursor.operand, builder.offset(memory, start), index.like(size), StrideClass.UNIT)
        room = builder.select(inside, length - start, builder.select(start < 0, 0 - start, -1))
        self._ends_after(builder.select(offset.slope.eq(0), builder.binary("udiv", room, size), 0))
        ones = builder.stack(self._frame.lanes * size)
        builder.store(builder.constant(Type(memory_element(cursor.operand), self._frame.lanes), 1), ones)
        pointer = builder.select(inside, builder.offset(memory, start), ones)
        return Cursor(cursor.operand, pointer, builder.select(inside, index.like(size), 0), StrideClass.UNIT)
