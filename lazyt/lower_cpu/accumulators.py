"""The running state of each reduction, as vectors.

A loop adds a block of steps to a cheap `running` value, then folds that into the `state`. Float sums
use short blocks and a wider state, which makes them at least as accurate as pairwise summation.
"""

from math import inf, nan
from typing import ClassVar

from lazyt.ir.dtypes import BOOL, FLOAT64, DType
from lazyt.ir.reductions import REDUCTIONS, Accumulation, Reduction
from lazyt.lower_cpu import pairs
from lazyt.lower_cpu.builder import Builder, Type, Value
from lazyt.lower_cpu.memory import lane_mask
from lazyt.lower_cpu.primitives import PRIMITIVES, register_element

State = list[Value]

SUM_BLOCK = 8


class Accumulator:
    """Applies the reduction's combine op, in any order. The subclasses are the other ways to accumulate."""

    block = 1 << 12  # the most steps between two folds

    def __init__(self, reduction: Reduction, dtype: DType, gives: DType) -> None:
        self.reduction, self.dtype, self.gives = reduction, dtype, gives
        self.element = "i8" if dtype is BOOL else register_element(dtype)
        self.identity = reduction.start(dtype)

    @property
    def state_elements(self) -> list[str]:
        return [self.element]

    def start(self, builder: Builder, lanes: int) -> State:
        first, *others = self.state_elements
        rest = (builder.constant(Type(element, lanes), 0) for element in others)
        return [builder.constant(Type(first, lanes), self.identity), *rest]

    def start_across(self, builder: Builder, lanes: int) -> State:
        """A state for lanes that all belong to one result."""
        return self.start(builder, lanes)

    def begin(self, state: State, lanes: int) -> State:
        return state

    def add(self, running: State, value: Value, step: Value) -> State:
        """`step` counts from the start of the block."""
        return self.merge(running, [value.cast("zext", self.element)])

    def add_first(self, count: Value, running: State, value: Value, step: Value) -> State:
        """Only so many of the lanes, which all belong to one result."""
        chosen = value.builder.select(lane_mask(count, value.type.lanes), value, self.identity)
        return self.add(running, chosen, step)

    def end(self, state: State, running: State, positions: Value) -> State:
        """`positions` are those of the lanes at the start of the block."""
        return running

    def merge(self, first: State, second: State) -> State:
        return [PRIMITIVES[self.reduction.combine](self.dtype, first[0], second[0])]

    def across(self, state: State) -> State:
        """Merge the lanes into one."""
        while state[0].type.lanes > 1:
            state = self.merge(*_halves(state))
        return state

    def result(self, state: State) -> Value:
        return state[0].ne(0) if self.dtype is BOOL else state[0]


class FloatExtreme(Accumulator):
    def merge(self, first: State, second: State) -> State:
        (a,), (b,) = first, second
        # All ones is a NaN, which the comparison then never replaces. It is quicker than a second select.
        best = a.builder.select(b > a if self.reduction.seeks_largest else b < a, b, a).as_bits()
        return [(best | b.is_nan().cast("sext", best.type.element)).as_float()]

    def result(self, state: State) -> Value:
        (value,) = state
        return value.builder.select(value.is_nan(), nan, value)


class FloatSum(Accumulator):
    """float32 adds its blocks in float64; float64 keeps the rounding errors beside the sum."""

    block = SUM_BLOCK

    @property
    def state_elements(self) -> list[str]:
        return ["double"] * (2 if self.dtype is FLOAT64 else 1)

    def start_across(self, builder: Builder, lanes: int) -> State:
        return self.start(builder, min(lanes, builder.target.vector_bytes * 8 // Type(self.element).bits))

    def begin(self, state: State, lanes: int) -> State:
        return [state[0].builder.constant(Type(self.element, lanes), 0)]

    def add(self, running: State, value: Value, step: Value) -> State:
        return [running[0] + value]

    def end(self, state: State, running: State, positions: Value) -> State:
        while running[0].type.lanes > state[0].type.lanes:
            (low,), (high,) = _halves(running)
            running = [low + high]
        return self.merge(state, [running[0].cast("fpext", "double")])

    def merge(self, first: State, second: State) -> State:
        a, b = first[0], second[0]
        total = a + b
        if self.dtype is not FLOAT64:
            return [total]
        from_b = total - a
        error = (a - (total - from_b)) + (b - from_b)
        return [total, sum(second[1:], first[1] + error)]

    def result(self, state: State) -> Value:
        if self.dtype is not FLOAT64:
            return state[0].cast("fptrunc", register_element(self.gives))
        total, error = state
        return total.builder.select(abs(error) < inf, total + error, total)


class InOrder(Accumulator):
    _ACROSS_LANES_IN_ORDER: ClassVar = {
        "add": "llvm.vector.reduce.fadd",
        "multiply": "llvm.vector.reduce.fmul",
    }

    def start_across(self, builder: Builder, lanes: int) -> State:
        return self.start(builder, 1)

    def add(self, running: State, value: Value, step: Value) -> State:
        if running[0].type == value.type:
            return self.merge(running, [value])
        builder, so_far = value.builder, value.builder.extract(running[0], 0)
        intrinsic = f"{self._ACROSS_LANES_IN_ORDER[self.reduction.combine]}.{value.type.suffix}"
        return [builder.splat(builder.call(intrinsic, so_far.type, so_far, value), 1)]


class ComplexProduct(InOrder):
    """Lanes past the end are skipped, as multiplying by 1 can change a zero or an infinity."""

    def add(self, running: State, value: Value, step: Value) -> State:
        if running[0].type == value.type:
            return self.merge(running, [value])
        return self.add_first(step.like(value.type.lanes), running, value, step)

    def add_first(self, count: Value, running: State, value: Value, step: Value) -> State:
        builder, size = value.builder, self.dtype.itemsize
        factors = builder.stack(value.type.lanes * size)
        builder.store(value, factors)
        with builder.loop(0, count, carried=running) as lane:
            factor = builder.load(running[0].type, builder.offset(factors, lane.index * size))
            lane.carried = self.merge(lane.carried, [factor])
        return lane.carried

    def merge(self, first: State, second: State) -> State:
        a, b, c, d = (pairs.part(z, number) for z in (*first, *second) for number in (0, 1))
        builder = a.builder
        if builder.target.windows and builder.target.fma:  # there, NumPy's loop fuses its multiplications
            return [
                pairs.joined(builder.intrinsic("fma", c, a, -(d * b)), builder.intrinsic("fma", c, b, d * a))
            ]
        return [pairs.joined(a * c - b * d, a * d + b * c)]


class Position(Accumulator):
    """argmin and argmax: the first of equal extremes, or the first NaN."""

    @property
    def state_elements(self) -> list[str]:
        return [self.element, "i64"]

    def _beats(self, a: Value, b: Value) -> Value:
        builder, direction = a.builder, "gt" if self.reduction.seeks_largest else "lt"
        if self.dtype.kind == "f":
            return builder.compare("u" + direction, a, b) & builder.compare("ord", b, b)
        return builder.compare(("s" if self.dtype.kind == "i" else "u") + direction, a, b)

    def begin(self, state: State, lanes: int) -> State:
        # Within a block, a step number as narrow as the values saves widening every comparison.
        best = state[0].like(self.identity)
        return [best, best.builder.constant(best.type.of("i64" if best.type.bits == 64 else "i32"), 0)]

    def add(self, running: State, value: Value, step: Value) -> State:
        builder, (best, at) = value.builder, running
        value = value.cast("zext", self.element)
        better = self._beats(value, best)
        here = builder.splat(step.cast("trunc", at.type.element), at.type.lanes)
        return [builder.select(better, value, best), builder.select(better, here, at)]

    def end(self, state: State, running: State, positions: Value) -> State:
        return self.merge(state, [running[0], positions + running[1].cast("zext", "i64")])

    def merge(self, first: State, second: State) -> State:
        better = self._beats(second[0], first[0]) | (
            ~self._beats(first[0], second[0]) & (second[1] < first[1])
        )
        return [better.builder.select(better, b, a) for a, b in zip(first, second, strict=True)]

    def result(self, state: State) -> Value:
        return state[1]


_ACCUMULATORS = {
    Accumulation.COMBINE: Accumulator,
    Accumulation.ACCURATE_SUM: FloatSum,
    Accumulation.IN_ORDER: InOrder,
    Accumulation.EXTREME: FloatExtreme,
    Accumulation.POSITION: Position,
}


def accumulator(name: str, dtype: DType, gives: DType) -> Accumulator:
    """`dtype` is that of the values reduced, and `gives` that of the result."""
    reduction = REDUCTIONS[name]
    if dtype.kind == "c":  # the others are lowered to reals
        return ComplexProduct(reduction, dtype, gives)
    return _ACCUMULATORS[reduction.accumulation(dtype)](reduction, dtype, gives)


def _halves(state: State) -> tuple[State, State]:
    builder, half = state[0].builder, state[0].type.lanes // 2
    low, high = ([builder.shuffle(value, range(at, at + half)) for value in state] for at in (0, half))
    return low, high


def flat(states: list[State]) -> list[Value]:
    return [value for state in states for value in state]


def regrouped(values: list[Value], like: list[State]) -> list[State]:
    remaining = iter(values)
    return [[next(remaining) for _ in state] for state in like]
