"""What every schedule needs while it writes a function: arguments, addresses and the kernel's body."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from lazyt.ir.body import needed
from lazyt.ir.dtypes import BOOL, DType
from lazyt.ir.kernel import Kernel, StrideClass
from lazyt.lower_cpu import arms, geometry, shared_math
from lazyt.lower_cpu.builder import I64, PTR, Builder, Type, Value
from lazyt.lower_cpu.memory import Cursor
from lazyt.lower_cpu.primitives import PRIMITIVES, Reciprocal, cast, quotient, reciprocal_of, register_element
from lazyt.lower_cpu.read_ahead import ReadAhead

Values = dict[int, Value]  # by instruction number
Pointers = list[Value]  # by operand number
Load = Callable[[int, Value | None], Value]  # given an operand's number and, for a gather, the offsets
Advance = Callable[[int, Value], Value]  # from a scan's number and its next elements, to its totals there


@dataclass
class Line:
    """A stretch of the last axis, within a range of several axes' flattened positions."""

    pointers: Pointers
    start: Value
    stop: Value
    position: Value  # the flattened position of its element 0
    carried: list[Value]


class Frame:
    def __init__(self, builder: Builder, kernel: Kernel, arguments: Value) -> None:
        self.builder, self.kernel, self._arguments = builder, kernel, arguments
        self.lanes = geometry.lanes(kernel, builder.target)
        self.accumulators = geometry.accumulators(kernel)
        self._shared_math = shared_math.calls(kernel, builder.target)
        self._may_have_arms = arms.may_have_arms(kernel.body)
        self.zero = builder.constant(I64, 0)
        self._reciprocals: dict[str, Reciprocal | None] = {}  # of the constant divisors, by name

        self._settings, self.scratch = self._word(arguments, 0, PTR), self._word(arguments, 1, PTR)
        at = len(geometry.Settings._fields)
        self.extents = [self._word(self._settings, at + axis) for axis in range(kernel.rank)]
        self.origin: Pointers = []
        self.strides: list[list[Value]] = []
        self._bounds: dict[int, tuple[Value, Value]] = {}
        spans_at = at + kernel.rank + len(kernel.operands) * (1 + kernel.rank)
        for number, operand in enumerate(kernel.operands):
            place = at + kernel.rank + number * (1 + kernel.rank)
            address = self._word(arguments, geometry.LEADING_WORDS + number, PTR)
            self.origin.append(builder.offset(address, self._word(self._settings, place)))
            if operand.gathered:
                low, high = (self._word(self._settings, spans_at + 2 * len(self._bounds) + n) for n in (0, 1))
                self._bounds[number] = builder.offset(address, low), high - low
            known = {
                StrideClass.ZERO: 0,
                StrideClass.UNIT: operand.dtype.itemsize,
                StrideClass.BACK: -operand.dtype.itemsize,
            }
            self.strides.append(
                [
                    self.zero.like(known[step])
                    if step in known
                    else self._word(self._settings, place + 1 + axis)
                    for axis, step in enumerate(operand.steps)
                ]
            )
            if operand.pitch:
                self.strides[-1][kernel.pitch_axis(number)] = self.zero.like(
                    operand.pitch * operand.dtype.itemsize
                )

        self.read_ahead = ReadAhead(self)

    def _word(self, block: Value, number: int, type: Type = I64) -> Value:
        return self.builder.load(type, self.builder.offset(block, 8 * number), align=8)

    def setting(self, name: str) -> Value:
        return self._word(self._settings, geometry.Settings._fields.index(name))

    def least(self, a: Value, b: Value | int) -> Value:
        return self.builder.intrinsic("smin", a, b)

    def divmod(self, a: Value, b: Value) -> tuple[Value, Value]:
        whole = self.builder.binary("udiv", a, b)
        return whole, a - whole * b

    def ceil_div(self, a: Value, b: Value | int) -> Value:
        return self.builder.binary("udiv", a + b - 1, b)

    # Addresses

    def moved(self, pointers: Pointers, axis: int, index: Value) -> Pointers:
        return [self.cursor(pointers, number, axis).at(index) for number in range(len(pointers))]

    def located(self, pointers: Pointers, axes: Sequence[int], position: Value) -> Pointers:
        """Moved to a flattened position on `axes`."""
        for axis in reversed(axes[1:]):
            position, index = self.divmod(position, self.extents[axis])
            pointers = self.moved(pointers, axis, index)
        return self.moved(pointers, axes[0], position) if axes else pointers

    def cursor(self, pointers: Pointers, number: int, axis: int) -> Cursor:
        operand = self.kernel.operands[number]
        return Cursor(
            operand,
            pointers[number],
            self.strides[number][axis],
            operand.steps[axis],
            self._bounds.get(number),
            operand.pitch if axis == self.kernel.pitch_axis(number) else 0,
        )

    def cursors(self, pointers: Pointers) -> list[Cursor]:
        return [self.cursor(pointers, number, self.kernel.fast_axis) for number in range(len(pointers))]

    def size(self, axes: Sequence[int]) -> Value:
        size = self.zero.like(1)
        for axis in axes:
            size *= self.extents[axis]
        return size

    @contextmanager
    def lines(
        self,
        pointers: Pointers,
        axes: Sequence[int],
        first: Value,
        last: Value,
        carried: Sequence[Value] = (),
    ) -> Iterator[Line]:
        """Loop over the flattened positions from `first` to `last`, a line at a time."""
        if len(axes) == 1:
            yield Line(pointers, first, last, self.zero, list(carried))
            return
        builder, length = self.builder, self.extents[axes[-1]]
        # A plane at a time, so that short lines are found without a division.
        lines = self.divmod(first, length)[0], self.ceil_div(last, length)
        with self.lines(pointers, axes[:-1], *lines, carried) as plane:
            with builder.loop(plane.start, plane.stop, carried=plane.carried) as loop:
                position = (plane.position + loop.index) * length
                start = builder.intrinsic("smax", first - position, 0)
                stop = self.least(last - position, length)
                moved = self.moved(plane.pointers, axes[-2], loop.index)
                line = Line(moved, start, stop, position, loop.carried)
                yield line
                loop.carried = line.carried
            plane.carried = loop.carried
        line.carried = plane.carried

    def part(self, number: Value) -> tuple[Value, Value]:
        """The range of flattened positions on the reduced axes that one part of a split covers."""
        length = self.setting("part_length")
        first = number * length
        return first, self.least(first + length, self.size(range(self.kernel.kept_rank, self.kernel.rank)))

    # The body

    def compute(
        self, known: Values, targets: Iterable[int], lanes: int, load: Load, advance: Advance | None = None
    ) -> Values:
        """`known`, extended to `targets`. `load` gives an operand's vector as it is in memory."""
        values, targets = dict(known), list(targets)
        numbers = needed(self.kernel.body, targets, known)
        found = arms.arms_of(self.kernel.body, numbers, targets) if self._may_have_arms else {}
        deferred = {number for arm in found.values() for number in arm.instructions}
        for number in numbers:
            for arm in filter(None, (found.get((number, side)) for side in (1, 2))) if found else ():
                values.update(zip(arm.results, self._arm(arm, values, lanes, load), strict=True))
            if number not in deferred:
                values[number] = self._value(number, values, lanes, load, advance)
        return values

    def _arm(self, arm: arms.Arm, known: Values, lanes: int, load: Load) -> list[Value]:
        values, condition = dict(known), known[arm.condition]

        def computed() -> list[Value]:
            for number in arm.instructions:
                values[number] = self._value(number, values, lanes, load, None)
            return [values[number] for number in arm.results]

        is_taken = self.builder.any(condition if arm.side == 1 else ~condition)
        return self.builder.either(is_taken, computed, lambda: [values[each].like(0) for each in arm.results])

    def _value(self, number: int, values: Values, lanes: int, load: Load, advance: Advance | None) -> Value:
        body = self.kernel.body
        op, dtype, args, detail = body[number]
        if op == "load":
            value = self.from_memory(load(detail, self._offsets(values, args[0]) if args else None), dtype)
        elif op == "scan":
            assert advance, "a scan is computed only in the loop along its axis"
            value = advance(number, values[args[0]])
        elif op == "scalar":
            value = self.builder.splat(self._scalar(detail, dtype), lanes)
        elif op == "literal":
            constant = float(detail) if dtype.kind == "f" else int(detail)
            value = self.builder.constant(Type(register_element(dtype), lanes), constant)
        elif op == "reinterpret":
            value = values[args[0]].cast("bitcast", register_element(dtype))
        elif op == "quotient":
            a, b = (values[arg] for arg in args)
            value = quotient(dtype, a, b, self._reciprocals.get(b.name))
        elif op == "cast":
            value = cast(values[args[0]], body[args[0]].dtype, dtype)
        elif number in self._shared_math and lanes == self.lanes:
            value = self._shared_math[number].call(*(values[arg] for arg in args))
        else:
            value = PRIMITIVES[op](body[args[-1]].dtype, *(values[arg] for arg in args))
        return value

    def _offsets(self, values: Values, number: int) -> Value:
        """Of a gather: just the first lane, if all are equal."""
        kernel = self.kernel
        moves = kernel.varies[number] & {kernel.fast_axis, kernel.fast_axis - kernel.folded}
        return values[number] if moves else self.builder.shuffle(values[number], [0])

    def frontier(self, targets: Iterable[int], is_outside: Callable[[int], bool]) -> list[int]:
        """The values computed outside a loop that it uses on its way to `targets`."""
        body, targets = self.kernel.body, list(targets)
        outside = {number for number in range(len(body)) if is_outside(number)}
        used = {arg for number in needed(body, targets, outside) for arg in body[number].args}
        return sorted(outside & used.union(targets))

    def constants(self) -> Values:
        """The values that never change, as whole vectors."""
        kernel = self.kernel
        fixed = [n for n, axes in enumerate(kernel.varies) if not axes and not kernel.stages[n]]
        values = self.compute({}, fixed, self.lanes, loader(self.cursors(self.origin), self.zero, self.lanes))
        for op, dtype, args, _ in kernel.body:
            if op == "quotient" and args[1] in values:
                self._reciprocals[values[args[1]].name] = reciprocal_of(dtype, values[args[1]])
        return values

    def result(self, reduction: int, state: list[Value]) -> Value:
        return self.accumulators[reduction].result(state)

    def from_memory(self, value: Value, dtype: DType) -> Value:
        return value.ne(0) if dtype is BOOL else value

    def for_memory(self, value: Value, dtype: DType) -> Value:
        return value.cast("zext", "i8") if dtype is BOOL else value

    def _scalar(self, number: int, dtype: DType) -> Value:
        place = geometry.LEADING_WORDS + len(self.kernel.operands) + number
        word = self._word(self._arguments, place, Type("double") if dtype.kind == "f" else I64)
        return word.cast("fptrunc" if dtype.kind == "f" else "trunc", register_element(dtype))


def loader(cursors: list[Cursor], index: Value, lanes: int, count: Value | None = None) -> Load:
    def load(number: int, offsets: Value | None) -> Value:
        cursor = cursors[number]
        if offsets is None:
            return cursor.load(index, lanes, count)
        return cursor.gather(index, lanes, offsets, may_cross=count is not None)

    return load


def fence(builder: Builder) -> None:
    """Make streaming stores visible to other threads."""
    if builder.target.x86:
        builder.call("llvm.x86.sse.sfence", None)
