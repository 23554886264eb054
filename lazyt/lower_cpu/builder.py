"""Writes LLVM IR as text, through values with Python operators.

Text is several times quicker to produce than llvmlite's object model, and compile time is the
user's first call. No instruction carries a fast-math or no-wrap flag.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from lazyt.lower_cpu.target import Target

_FLOAT_BITS = {"half": 16, "float": 32, "double": 64}
# A complex element is two neighbouring lanes to LLVM. It can be moved, but not computed with.
PAIRS = {"complex64": "float", "complex128": "double"}


class Type(NamedTuple):
    element: str  # "i1" to "i64", "half", "float", "double", "ptr", or one of `PAIRS`
    lanes: int = 0  # 0 is a scalar

    @cache  # noqa: B019  # there are few types
    def __str__(self) -> str:
        if self.element in PAIRS:
            return str(self.flat)
        return f"<{self.lanes} x {self.element}>" if self.lanes else self.element

    @property
    def flat(self) -> Type:
        """With a lane for each part of a pair."""
        return Type(PAIRS[self.element], 2 * (self.lanes or 1)) if self.element in PAIRS else self

    @property
    def is_float(self) -> bool:
        return self.element in _FLOAT_BITS

    @property
    def bits(self) -> int:
        if self.element in PAIRS:
            return 2 * self.flat.bits
        return _FLOAT_BITS.get(self.element) or (64 if self.element == "ptr" else int(self.element[1:]))

    @property
    def suffix(self) -> str:
        """This type as the names of intrinsics spell it."""
        if self.element in PAIRS:
            return self.flat.suffix
        element = f"f{self.bits}" if self.is_float else "p0" if self.element == "ptr" else self.element
        return f"v{self.lanes}{element}" if self.lanes else element

    def of(self, element: str) -> Type:
        return Type(element, self.lanes)


I1, I8, I32, I64, PTR = Type("i1"), Type("i8"), Type("i32"), Type("i64"), Type("ptr")


def _operator(for_floats: str, for_integers: str, reflected: bool = False) -> Callable[..., Value]:
    def apply(self: Value, other: Value | float) -> Value:
        instruction = for_floats if self.type.is_float else for_integers
        left, right = (self.like(other), self) if reflected else (self, self.like(other))
        return self.builder.binary(instruction, left, right)

    return apply


def _comparison(for_floats: str, for_integers: str) -> Callable[..., Value]:
    def apply(self: Value, other: Value | float) -> Value:
        return self.builder.compare(for_floats if self.type.is_float else for_integers, self, other)

    return apply


class Value:
    """An SSA value. Integer operators are the signed ones; a Python number becomes a constant."""

    __slots__ = ("builder", "name", "type")

    def __init__(self, builder: Builder, type: Type, name: str) -> None:
        self.builder, self.type, self.name = builder, type, name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("an IR value has no truth value; use select")

    def like(self, other: Value | float) -> Value:
        return other if isinstance(other, Value) else self.builder.constant(self.type, other)

    __add__, __radd__ = _operator("fadd", "add"), _operator("fadd", "add", True)
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", True)
    __mul__, __rmul__ = _operator("fmul", "mul"), _operator("fmul", "mul", True)
    __truediv__, __rtruediv__ = _operator("fdiv", "sdiv"), _operator("fdiv", "sdiv", True)
    __and__, __or__, __xor__ = _operator("", "and"), _operator("", "or"), _operator("", "xor")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "ashr")
    __lt__, __le__ = _comparison("olt", "slt"), _comparison("ole", "sle")
    __gt__, __ge__ = _comparison("ogt", "sgt"), _comparison("oge", "sge")
    eq, ne = _comparison("oeq", "eq"), _comparison("une", "ne")
    shift_right_unsigned = _operator("", "lshr")

    def __neg__(self) -> Value:
        return self.builder.pure(self.type, f"fneg {self}") if self.type.is_float else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        if self.type.is_float:
            return self.builder.intrinsic("fabs", self)
        return self.builder.call(
            f"llvm.abs.{self.type.suffix}", self.type, self, self.builder.constant(I1, 0)
        )

    def is_nan(self) -> Value:
        return self.builder.compare("uno", self, self)

    def cast(self, instruction: str, element: str) -> Value:
        """`fpext`, `sitofp`, `trunc` and the like, lane by lane."""
        if element == self.type.element:
            return self
        return self.builder.pure(self.type.of(element), f"{instruction} {self} to {self.type.of(element)}")

    def seen_as(self, type: Type) -> Value:
        """As another type that LLVM spells alike."""
        return Value(self.builder, type, self.name)

    def as_bits(self) -> Value:
        return self.cast("bitcast", f"i{self.type.bits}")

    def as_float(self) -> Value:
        return self.cast("bitcast", {16: "half", 32: "float", 64: "double"}[self.type.bits])


class CountedLoop:
    """The inside of a counted loop. Assign to `carried` what the next turn should see."""

    def __init__(self, index: Value, carried: list[Value]) -> None:
        self.index, self.carried = index, carried
        self.following: Value | None = None  # the next index, if it is not a step further


class Builder:
    """One module, written a function at a time."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._definitions: list[str] = []
        self._declarations: dict[str, str] = {}
        self._lines: list[str] = []
        self._allocas: list[str] = []
        self._in_block: dict[str, str] = {}  # the names of its pure instructions
        self._count = 0
        self.block = ""

    def source(self) -> str:
        return "\n".join([*self._definitions, *self._declarations.values(), ""])

    def fresh(self, prefix: str = "%v") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def do(self, instruction: str) -> None:
        self._lines.append("  " + instruction)

    def emit(self, type: Type, instruction: str) -> Value:
        name = self.fresh()
        self._lines.append(f"  {name} = {instruction}")
        return Value(self, type, name)

    def pure(self, type: Type, instruction: str) -> Value:
        """One that depends on its operands alone, so that a block needs it once."""
        if instruction not in self._in_block:
            self._in_block[instruction] = self.emit(type, instruction).name
        return Value(self, type, self._in_block[instruction])

    def declare(self, name: str, text: str) -> None:
        """Add a line at module level, once per name."""
        self._declarations.setdefault(name, text)

    # Values

    def constant(self, type: Type, number: float | Sequence[float]) -> Value:
        """A number in every lane, or a sequence with a number for each."""
        if type.element in PAIRS:
            assert not isinstance(number, Sequence)
            return self.constant(type.flat, [number, 0] * (type.lanes or 1)).seen_as(type)
        if isinstance(number, Sequence):
            items = ", ".join(f"{type.element} {_literal(type, item)}" for item in number)
            return Value(self, type, f"<{items}>")
        literal = _literal(type, number)
        return Value(self, type, f"splat ({type.element} {literal})" if type.lanes else literal)

    def poison(self, type: Type) -> Value:
        return Value(self, type, "poison")

    def binary(self, instruction: str, left: Value, right: Value | float) -> Value:
        return self.pure(left.type, f"{instruction} {left}, {left.like(right).name}")

    def compare(self, predicate: str, left: Value, right: Value | float) -> Value:
        instruction = "fcmp" if left.type.is_float else "icmp"
        return self.pure(left.type.of("i1"), f"{instruction} {predicate} {left}, {left.like(right).name}")

    def select(self, condition: Value, chosen: Value | float, otherwise: Value | float) -> Value:
        model = chosen if isinstance(chosen, Value) else otherwise
        assert isinstance(model, Value), "one side must give the type"
        condition = self.mask_for(model.type, condition)
        return self.pure(model.type, f"select {condition}, {model.like(chosen)}, {model.like(otherwise)}")

    def call(self, name: str, result: Type | None, *arguments: Value, convention: str = "") -> Value:
        """Call an intrinsic, or a function of the process such as one of libm's."""
        types = ", ".join(str(argument.type) for argument in arguments)
        returning = f"{convention} {result or 'void'}".lstrip()
        self.declare(name, f"declare {returning} @{name}({types})")
        text = f"call {returning} @{name}({', '.join(map(str, arguments))})"
        if result:
            return self.emit(result, text)
        self.do(text)
        return self.poison(I1)

    def intrinsic(self, name: str, first: Value, *others: Value | float) -> Value:
        """An intrinsic whose arguments and result have one type: `sqrt`, `fma`, `smin`..."""
        return self.call(f"llvm.{name}.{first.type.suffix}", first.type, first, *map(first.like, others))

    # Lanes

    def splat(self, value: Value, lanes: int) -> Value:
        """A scalar or a one-lane vector, repeated."""
        if not value.type.lanes:
            value = self.insert(self.poison(Type(value.type.element, 1)), value, 0)
        return value if value.type.lanes == lanes else self.shuffle(value, [0] * lanes)

    def shuffle(self, first: Value, picks: Sequence[int], second: Value | None = None) -> Value:
        """A pick of -1 leaves that lane undefined."""
        second = self.poison(first.type) if second is None else second
        type = Type(first.type.element, len(picks))
        if type.element in PAIRS:
            picks = [2 * pick + part for pick in picks for part in (0, 1)]
        items = ", ".join("i32 poison" if pick < 0 else f"i32 {pick}" for pick in picks)
        return self.pure(type, f"shufflevector {first}, {second}, <{len(picks)} x i32> <{items}>")

    def joined(self, vectors: Sequence[Value]) -> Value:
        """A power of two of vectors, end to end."""
        while len(vectors) > 1:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [self.shuffle(low, range(2 * low.type.lanes), high) for low, high in pairs]
        return vectors[0]

    def picked(self, vectors: Sequence[Value], picks: Sequence[tuple[int, int]]) -> Value:
        """For each lane, the given lane of the given vector. All are as wide as the result."""
        lanes, (first, *others) = len(picks), sorted({vector for vector, _ in picks})
        result, places = vectors[first], [lane if vector == first else -1 for vector, lane in picks]
        for other in others:
            places = [
                lanes + lane if vector == other else old
                for old, (vector, lane) in zip(places, picks, strict=True)
            ]
            result = self.shuffle(result, places, vectors[other])
            places = [-1 if old < 0 else number for number, old in enumerate(places)]
        return result if others else self.shuffle(result, places)

    def extract(self, vector: Value, lane: Value | int) -> Value:
        if vector.type.element in PAIRS:
            assert isinstance(lane, int)
            return self.shuffle(vector, [lane]).seen_as(Type(vector.type.element))
        lane = lane if isinstance(lane, Value) else self.constant(I32, lane)
        return self.emit(Type(vector.type.element), f"extractelement {vector}, {lane}")

    def insert(self, vector: Value, scalar: Value, lane: Value | int) -> Value:
        if vector.type.element in PAIRS:
            lanes = vector.type.lanes
            picks = [lanes + each if each == lane else each for each in range(lanes)]
            return self.shuffle(vector, picks, self.shuffle(scalar, [0] * lanes))
        lane = lane if isinstance(lane, Value) else self.constant(I32, lane)
        return self.pure(vector.type, f"insertelement {vector}, {scalar}, {lane}")

    def mask_for(self, type: Type, mask: Value) -> Value:
        """From a truth for each element, one for each of LLVM's lanes."""
        if type.element not in PAIRS or not mask.type.lanes:
            return mask
        return self.shuffle(mask, [lane // 2 for lane in range(type.flat.lanes)])

    def any(self, mask: Value) -> Value:
        return self.call(f"llvm.vector.reduce.or.{mask.type.suffix}", I1, mask)

    # Memory

    def offset(self, pointer: Value, byte_count: Value | int) -> Value:
        if isinstance(byte_count, int):
            if not byte_count:
                return pointer
            byte_count = self.constant(I64, byte_count)
        return self.pure(byte_count.type.of("ptr"), f"getelementptr i8, {pointer}, {byte_count}")

    def load(self, type: Type, pointer: Value, align: int = 1) -> Value:
        return self.emit(type, f"load {type}, {pointer}, align {align}")

    def store(self, value: Value, pointer: Value, align: int = 1) -> None:
        self.do(f"store {value}, {pointer}, align {align}")

    def stack(self, byte_count: int, is_zeroed: bool = False) -> Value:
        """Space in the function's frame, aligned to a cache line. Any zeroing is done once, on entry."""
        name = self.fresh()
        self._allocas.append(f"  {name} = alloca [{byte_count} x i8], align 64")
        if is_zeroed:
            self._allocas.append(f"  store <{byte_count // 8} x i64> zeroinitializer, ptr {name}, align 64")
        return Value(self, PTR, name)

    # Control flow

    def label(self, name: str) -> None:
        self._lines.append(f"{name}:")
        self.block, self._in_block = name, {}

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    def branch(self, condition: Value, taken: str, otherwise: str, rare: bool = False) -> None:
        weights = ', !prof !{!"branch_weights", i32 1, i32 1000}' if rare else ""
        self.do(f"br {condition}, label %{taken}, label %{otherwise}{weights}")

    @contextmanager
    def function(
        self, name: str, parameters: Sequence[Type], result: str = "void", is_trivial: bool = False
    ) -> Iterator[list[Value]]:
        """Define a function. One with a result ends with its own `ret`. A trivial one skips most passes."""
        arguments = [Value(self, type, self.fresh("%a")) for type in parameters]
        self._lines, self._allocas, self.block, self._in_block = [], [], "entry", {}
        yield arguments
        if result == "void":
            self.do("ret void")
        # Without these two attributes LLVM splits 512-bit vectors in halves on some processors.
        wide = '"prefer-vector-width"="512" "min-legal-vector-width"="512"' if self.target.avx512 else ""
        attributes = f"nounwind {wide}{' noinline optnone' * is_trivial}{' noredzone' * self.target.windows}"
        header = f"define {result} @{name}({', '.join(map(str, arguments))}) {attributes} {{"
        self._definitions.append("\n".join([header, "entry:", *self._allocas, *self._lines, "}", ""]))

    @contextmanager
    def loop(
        self, start: Value | int, stop: Value | int, step: Value | int = 1, carried: Sequence[Value] = ()
    ) -> Iterator[CountedLoop]:
        """`for index in range(start, stop, step)`. Afterwards `carried` holds the last values."""
        start = start if isinstance(start, Value) else self.constant(I64, start)
        head, body, done = self.fresh("loop"), self.fresh("body"), self.fresh("done")
        before, initial = self.block, [start, *carried]
        self.jump(head)
        self.label(head)
        phis_at = len(self._lines)
        phis = [self.emit(value.type, "") for value in initial]
        self.branch(phis[0] < stop, body, done)
        self.label(body)
        loop = CountedLoop(phis[0], phis[1:])
        yield loop
        following = [phis[0] + step if loop.following is None else loop.following, *loop.carried]
        for place, (phi, first, then) in enumerate(zip(phis, initial, following, strict=True)):
            self._lines[phis_at + place] += (
                f"phi {phi.type} [{first.name}, %{before}], [{then.name}, %{self.block}]"
            )
        self.jump(head)
        self.label(done)
        loop.index, loop.carried = phis[0], phis[1:]

    @contextmanager
    def when(self, condition: Value, rare: bool = False) -> Iterator[None]:
        then, done = self.fresh("then"), self.fresh("done")
        self.branch(condition, then, done, rare)
        self.label(then)
        yield
        self.jump(done)
        self.label(done)

    def either(
        self,
        condition: Value,
        if_true: Callable[[], Sequence[Value]],
        if_false: Callable[[], Sequence[Value]],
        rare: bool = False,
    ) -> list[Value]:
        """A real branch on a scalar condition, whose two sides give values of the same types."""
        labels, done = (self.fresh("then"), self.fresh("else")), self.fresh("done")
        self.branch(condition, *labels, rare)
        sides = []
        for label, side in zip(labels, (if_true, if_false), strict=True):
            self.label(label)
            values = side()
            sides.append([(value, self.block) for value in values])
            self.jump(done)
        self.label(done)
        return [
            self.emit(a.type, f"phi {a.type} [{a.name}, %{from_a}], [{b.name}, %{from_b}]")
            for (a, from_a), (b, from_b) in zip(*sides, strict=True)
        ]


def _literal(type: Type, number: float) -> str:
    if not type.is_float:
        if type.element == "i1":
            return "true" if number else "false"
        half_range = 1 << (type.bits - 1)
        return str((int(number) + half_range) % (2 * half_range) - half_range)
    if type.element == "half":
        return "0xH" + struct.pack(">e", number).hex()
    if type.element == "float":  # LLVM spells a float as the double of the same value
        (number,) = struct.unpack("f", struct.pack("f", number))
    return "0x" + struct.pack(">d", number).hex()
