"""Packs the chosen lanes of each vector end to end, without a branch on any one of them."""

from functools import cache

from lazyt.lower_cpu.builder import I32, I64, PTR, Type, Value
from lazyt.lower_cpu.frame import Frame, Values
from lazyt.lower_cpu.memory import lane_mask

_WORDS = 8  # of four bytes, in the register that AVX2 can permute


@cache
def _permutations(words_per_element: int) -> str:
    """For each mask of a register's elements, the words that bring the chosen ones to the front."""
    rows = []
    for mask in range(1 << _WORDS // words_per_element):
        chosen = [word for word in range(_WORDS) if mask >> word // words_per_element & 1]
        rows += chosen + [0] * (_WORDS - len(chosen))
    return f'[{len(rows)} x i8] c"{"".join(f"{chr(92)}{word:02x}" for word in rows)}"'


class Compaction:
    """Each part writes from its own start up to the next part's, whatever the mask holds by then."""

    def __init__(self, frame: Frame, operand: int, number: int) -> None:
        self.frame, self.builder, body = frame, frame.builder, frame.kernel.body
        _, self.dtype, (self.place, self.value, starts), _ = body[number]
        self.output, self.starts = frame.origin[operand], frame.origin[body[starts].detail]
        self.position = self.builder.stack(8)

    def begin(self, part: Value) -> None:
        start, self.end = (
            self.builder.load(I64, self.builder.offset(self.starts, (part + n) * 8)) for n in (0, 1)
        )
        self.builder.store(start, self.position)

    def _element(self, position: Value) -> Value:
        return self.builder.offset(self.output, position * self.dtype.itemsize)

    def step(self, values: Values, count: Value | None) -> None:
        builder, lanes = self.builder, self.frame.lanes
        mask, vector = values[self.place], self.frame.for_memory(values[self.value], self.dtype)
        position = builder.load(I64, self.position)
        if count is not None:
            position = self._carefully(mask & lane_mask(count, lanes), vector, position)
        else:
            # The quick ways write whole vectors, whose ends the next step overwrites.
            permutes = builder.target.has("avx2") and self.dtype.itemsize >= 4 and lanes >= _WORDS
            quickly = self._by_registers if permutes else self._by_lanes
            (position,) = builder.either(
                position + lanes > self.end,
                lambda: [self._carefully(mask, vector, position)],
                lambda: [quickly(mask, vector, position)],
                rare=True,
            )
        builder.store(position, self.position)

    def _bits(self, mask: Value) -> Value:
        """Lane 0 is the lowest."""
        whole = Type(f"i{mask.type.lanes}")
        return self.builder.emit(whole, f"bitcast {mask} to {whole}").cast("zext", "i64")

    def _by_registers(self, mask: Value, vector: Value, position: Value) -> Value:
        builder, words_per_element, bits = self.builder, self.dtype.itemsize // 4, self._bits(mask)
        name, width, words = (
            f"@permutations{words_per_element}",
            _WORDS // words_per_element,
            Type("i32", _WORDS),
        )
        builder.declare(name, f"{name} = private unnamed_addr constant {_permutations(words_per_element)}")
        for first in range(0, vector.type.lanes, width):
            own = bits.shift_right_unsigned(first) & (1 << width) - 1
            picks = builder.load(Type("i8", _WORDS), builder.offset(Value(builder, PTR, name), own * _WORDS))
            register = builder.emit(
                words, f"bitcast {builder.shuffle(vector, range(first, first + width))} to {words}"
            )
            packed = builder.call("llvm.x86.avx2.permd", words, register, picks.cast("zext", I32.element))
            builder.store(packed, self._element(position))
            position += builder.intrinsic("ctpop", own)
        return position

    def _by_lanes(self, mask: Value, vector: Value, position: Value) -> Value:
        builder, bits = self.builder, self._bits(mask)
        for lane in range(vector.type.lanes):
            builder.store(builder.extract(vector, lane), self._element(position))
            position += bits.shift_right_unsigned(lane) & 1
        return position

    def _carefully(self, mask: Value, vector: Value, position: Value) -> Value:
        builder, size, bits = self.builder, self.dtype.itemsize, self._bits(mask)
        spill = builder.stack(size * vector.type.lanes)
        builder.store(vector, spill)
        count = self.frame.least(builder.intrinsic("ctpop", bits), self.end - position)
        with builder.loop(position, position + count, carried=[bits]) as turn:
            (left,) = turn.carried
            lane = builder.intrinsic("ctpop", ~left & left - 1)
            value = builder.load(Type(vector.type.element), builder.offset(spill, lane * size))
            builder.store(value, self._element(turn.index))
            turn.carried = [left & left - 1]
        return turn.index
