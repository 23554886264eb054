"""Finds the runs of a line in which rolls, pads and joins read plain stretches of memory.

Their offsets are arithmetic on positions. Between two changes of a comparison, every such value is
linear in the position, so it is worked out once for the run and not for each lane.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lazyt.ir.body import Instruction
from lazyt.ir.dtypes import BOOL, INT64
from lazyt.ir.kernel import Step
from lazyt.lower_cpu.builder import Type, Value
from lazyt.lower_cpu.frame import Frame, Values
from lazyt.lower_cpu.memory import Cursor, memory_element
from lazyt.lower_cpu.primitives import PRIMITIVES

_LINEAR = ("add", "subtract", "multiply", "minimum", "maximum", "where", "less", "less_equal")
_LOGICAL = ("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_invert")
# Within these bounds, no value that is compared can wrap round during a run.
_LONGEST, _STEEPEST, _LARGEST = 1 << 36, 1 << 24, 1 << 60


class Line(NamedTuple):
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
        op, dtype, args, detail = body[number]
        if not lines.issuperset(args):
            continue
        if op == "load" and args and cursors[detail].step is Step.UNIT:
            gathers += 1
            found.append(number)
        elif (
            (op == "load" and cursors[detail].operand.is_index)
            or (op in _LOGICAL and dtype is BOOL)
            or (op in _LINEAR and body[args[-1]].dtype is INT64)
        ) and (op != "multiply" or any(arg in known for arg in args)):
            lines.add(number)
            found.append(number)
    return found if gathers else []


class Run:
    """The run that starts at `index`: its `length`, the `conditions` in it, and `cursors` for its gathers."""

    def __init__(
        self, frame: Frame, numbers: list[int], known: Values, cursors: list[Cursor], index: Value
    ) -> None:
        self._frame, self._builder, self._known = frame, frame.builder, known
        self._lines: dict[int, Line] = {}
        self.length = index.like(_LONGEST)
        self.conditions: Values = {}
        self.cursors: dict[int, Cursor] = {}  # by instruction; element 0 is at `index`
        for number in numbers:
            op, dtype, args, detail = frame.kernel.body[number]
            if op == "load" and args:
                self.cursors[number] = self._stretch(cursors[detail], index, self._line(args[0]))
            elif op == "load":
                first = self._builder.extract(cursors[detail].load(index, 1), 0)
                self._lines[number] = Line(first, cursors[detail].stride >> 3)
            elif dtype is BOOL:
                truth = self._condition(op, *map(self._line, args))
                self._lines[number] = Line(truth, frame.zero)
                self.conditions[number] = self._builder.splat(truth, frame.lanes)
            else:
                self._lines[number] = self._integer(op, *map(self._line, args))

    def _line(self, number: int) -> Line:
        if number not in self._lines:
            self._lines[number] = Line(self._builder.extract(self._known[number], 0), self._frame.zero)
        return self._lines[number]

    def _ends_after(self, count: Value) -> None:
        self.length = self._builder.intrinsic("umin", self.length, count)

    def _less(self, a: Line, b: Line, or_equal: bool = False) -> Value:
        builder, bounded = self._builder, self._frame.zero
        for value, bound in (
            (a.first, _LARGEST),
            (b.first, _LARGEST),
            (a.slope, _STEEPEST),
            (b.slope, _STEEPEST),
        ):
            bounded |= (value + bound) & -(2 * bound)
        self._ends_after(builder.select(bounded.eq(0), self.length, 0))
        gap, growth = b.first - a.first + int(or_equal), b.slope - a.slope
        holds = gap > 0
        changes = builder.select(holds, growth < 0, growth > 0)
        room, pace = builder.select(holds, gap - 1, 0 - gap), builder.intrinsic("umax", abs(growth), 1)
        self._ends_after(builder.select(changes, builder.binary("udiv", room, pace) + 1, self.length))
        return holds

    def _condition(self, op: str, *args: Line) -> Value:
        if op in _LOGICAL:
            return PRIMITIVES[op](BOOL, *(arg.first for arg in args))
        return self._less(args[0], args[1], or_equal=op == "less_equal")

    def _integer(self, op: str, *args: Line) -> Line:
        a, b = args[-2:]
        if op == "add":
            return Line(a.first + b.first, a.slope + b.slope)
        if op == "subtract":
            return Line(a.first - b.first, a.slope - b.slope)
        if op == "multiply":  # one of the slopes is zero
            return Line(a.first * b.first, a.slope * b.first + a.first * b.slope)
        takes_a = args[0].first if op == "where" else self._less(*((a, b) if op == "minimum" else (b, a)))
        return Line(*(self._builder.select(takes_a, x, y) for x, y in zip(a, b, strict=True)))

    def _stretch(self, cursor: Cursor, index: Value, offset: Line) -> Cursor:
        """Outside the memory any value will do, so the cursor stays on a vector of ones there."""
        assert cursor.bounds
        builder, (memory, length), size = self._builder, cursor.bounds, cursor.operand.dtype.itemsize
        start = cursor.at(index).cast("ptrtoint", "i64") - memory.cast("ptrtoint", "i64") + offset.first
        inside = (start >= 0) & (start <= length - size)
        room = builder.select(inside, length - start, builder.select(start < 0, 0 - start, -1))
        self._ends_after(builder.select(offset.slope.eq(0), builder.binary("udiv", room, size), 0))
        ones = builder.stack(self._frame.lanes * size)
        builder.store(builder.constant(Type(memory_element(cursor.operand), self._frame.lanes), 1), ones)
        pointer = builder.select(inside, builder.offset(memory, start), ones)
        return Cursor(cursor.operand, pointer, builder.select(inside, index.like(size), 0), Step.UNIT)
