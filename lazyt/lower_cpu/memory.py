"""Vector loads and stores along one axis of an operand, whole or partial, at any stride and alignment."""

from collections.abc import Iterable
from functools import reduce
from itertools import accumulate
from operator import or_
from typing import NamedTuple

from lazyt.ir.dtypes import BOOL
from lazyt.ir.kernel import KernelOperand, StrideClass
from lazyt.lower_cpu.builder import I1, I32, I64, PAIRS, Builder, Type, Value
from lazyt.lower_cpu.primitives import register_element


def memory_element(operand: KernelOperand) -> str:
    return "i8" if operand.dtype is BOOL else register_element(operand.dtype)


def lane_mask(count: Value, lanes: int) -> Value:
    """True in the first `count` lanes."""
    builder = count.builder
    numbers = builder.constant(Type("i32", lanes), list(range(lanes)))
    return numbers < builder.splat(count.cast("trunc", "i32"), lanes)


def _other_byte_order(value: Value) -> Value:
    flat = value.seen_as(value.type.flat)
    swapped = value.builder.intrinsic("bswap", flat.as_bits())
    return swapped.as_float().seen_as(value.type) if flat.type.is_float else swapped


def _one_by_one(builder: Builder, type: Type, pointers: Iterable[Value]) -> Value:
    """A vector of the elements at these addresses."""
    if type.element in PAIRS:  # each is a vector already
        return builder.joined([builder.load(Type(type.element, 1), each) for each in pointers])
    value = builder.poison(type)
    for number, pointer in enumerate(pointers):
        value = builder.insert(value, builder.load(Type(type.element), pointer), number)
    return value


def _masked_store(value: Value, pointer: Value, mask: Value) -> None:
    name = f"llvm.masked.store.{value.type.suffix}.p0"
    value.builder.call(name, None, value, pointer, value.builder.mask_for(value.type, mask))


class Cursor(NamedTuple):
    """An operand along the axis that the lanes run on.

    `count` is None for a whole vector, or else how many lanes to touch. Nothing past those is read
    or written, as it may lie outside the array.
    """

    operand: KernelOperand
    pointer: Value
    stride: Value
    step: StrideClass
    bounds: tuple[Value, Value] | None = None  # of a gathered operand: its memory's address and length
    pitch: int = 0  # the stride in elements, if it is short and known

    def at(self, index: Value) -> Value:
        if self.step is StrideClass.ZERO:
            return self.pointer
        return self.pointer.builder.offset(self.pointer, index * self.stride)

    def prefetch(self, index: Value, lanes: int, distance: Value | int = 0, is_due: bool = False) -> None:
        """Ask for a vector that is `distance` bytes further on. No address can make this fault.

        One that `is_due` soon goes to the first cache, and others to the second.
        """
        if self.step is not StrideClass.UNIT or self.operand.is_index or self.operand.gathered:
            return
        builder = self.pointer.builder
        pointer = builder.offset(self.at(index), distance)
        for_reading, nearness, data = (builder.constant(I32, n) for n in (0, 2 + is_due, 1))
        for line in range(0, lanes * self.operand.dtype.itemsize, 64):
            builder.call("llvm.prefetch.p0", None, builder.offset(pointer, line), for_reading, nearness, data)

    def _can_mask(self) -> bool:
        target = self.pointer.builder.target
        wide_enough = target.has("avx2") and self.operand.dtype.itemsize >= 4
        return self.step is StrideClass.UNIT and (target.avx512 or wide_enough)

    def _register_lanes(self, lanes: int) -> int:
        return min(lanes, self.pointer.builder.target.vector_bytes // self.operand.dtype.itemsize)

    def _is_worth_shuffling(self, lanes: int) -> bool:
        """Without AVX-512, picking from a register takes two instructions; loading an element takes one."""
        per_register = 1 if self.pointer.builder.target.avx512 else 2
        return 0 < self.pitch * per_register <= self._register_lanes(lanes)

    def _stretches(self, lanes: int) -> tuple[list[int], list[tuple[int, int]]]:
        """Whole vectors that just cover a pitched one: where they start, and where each lane is in them."""
        last = (lanes - 1) * self.pitch + 1 - lanes
        starts = [*range(0, last, lanes), last]
        numbers = [lane * self.pitch // lanes for lane in range(lanes)]
        return starts, [(number, lane * self.pitch - starts[number]) for lane, number in enumerate(numbers)]

    def _pitched_load(self, pointer: Value, type: Type) -> Value:
        """The gaps are read too. They are shorter than a page, so they are there."""
        builder, size, lanes = pointer.builder, self.operand.dtype.itemsize, self._register_lanes(type.lanes)
        starts, picks = self._stretches(lanes)
        registers = []
        for first in range(0, type.lanes * self.pitch, lanes * self.pitch):
            places = (builder.offset(pointer, (first + start) * size) for start in starts)
            stretches = [builder.load(Type(type.element, lanes), place) for place in places]
            registers.append(builder.picked(stretches, picks))
        return builder.joined(registers)

    def _pitched_store(self, value: Value, pointer: Value) -> None:
        builder, size, lanes = (
            value.builder,
            self.operand.dtype.itemsize,
            self._register_lanes(value.type.lanes),
        )
        starts, places = self._stretches(lanes)
        for first in range(0, value.type.lanes, lanes):
            for number, start in enumerate(starts):
                picks = [
                    places.index((number, at)) + first if (number, at) in places else -1
                    for at in range(lanes)
                ]
                spread, place = (
                    builder.shuffle(value, picks),
                    builder.offset(pointer, (first * self.pitch + start) * size),
                )
                mask = builder.constant(spread.type.of("i1"), [pick >= 0 for pick in picks])
                _masked_store(spread, place, mask)

    def load(self, index: Value, lanes: int, count: Value | None = None) -> Value:
        builder, pointer = self.pointer.builder, self.at(index)
        type, size = Type(memory_element(self.operand), lanes), self.operand.dtype.itemsize
        element = Type(type.element)
        if self.operand.is_index:
            first = builder.splat(pointer.cast("ptrtoint", "i64") >> 3, lanes)
            return first + builder.splat(self.stride >> 3, lanes) * builder.constant(type, list(range(lanes)))
        if self.step is StrideClass.ZERO or lanes == 1:
            value = builder.splat(builder.load(element, pointer), lanes)
        elif count is not None and self._can_mask():
            name = f"llvm.masked.load.{type.suffix}.p0"
            mask = builder.mask_for(type, lane_mask(count, lanes))
            value = builder.call(name, type, pointer, mask, builder.constant(type, 0))
        elif count is not None:
            spill = builder.stack(lanes * size)
            builder.store(builder.constant(type, 0), spill)
            with builder.loop(0, count) as lane:
                item = builder.load(element, builder.offset(pointer, lane.index * self.stride))
                builder.store(item, builder.offset(spill, lane.index * size))
            value = builder.load(type, spill)
        elif self.step is StrideClass.UNIT:
            value = builder.load(type, pointer)
        elif self.step is StrideClass.BACK:
            backwards = builder.load(type, builder.offset(pointer, -(lanes - 1) * size))
            value = builder.shuffle(backwards, range(lanes - 1, -1, -1))
        elif self._is_worth_shuffling(lanes):
            value = self._pitched_load(pointer, type)
        else:
            pointers = accumulate([self.stride] * (lanes - 1), builder.offset, initial=pointer)
            value = _one_by_one(builder, type, pointers)
        return _other_byte_order(value) if self.operand.swapped else value

    def gather(self, index: Value, lanes: int, offsets: Value, may_cross: bool = False) -> Value:
        """Load each lane from its offset further on. One that falls outside the memory gets any value.

        `offsets` has a single lane if they are known to be equal. `may_cross` says that the vector
        is likely to cross from one piece of an index map to the next.
        """
        assert self.bounds
        builder, (memory, length) = self.pointer.builder, self.bounds
        size, is_uniform = self.operand.dtype.itemsize, offsets.type.lanes < lanes
        type = Type(memory_element(self.operand), lanes)
        first = self.at(index).cast("ptrtoint", "i64") - memory.cast("ptrtoint", "i64")

        def places() -> Value:
            along = builder.splat(self.stride, lanes) * builder.constant(
                Type("i64", lanes), list(range(lanes))
            )
            wanted = (builder.splat(offsets, lanes) if is_uniform else offsets) + builder.splat(first, lanes)
            wanted = wanted if self.step is StrideClass.ZERO else wanted + along
            return builder.intrinsic("umin", wanted, builder.splat(length - size, lanes))

        def lane_by_lane() -> list[Value]:
            positions, values = builder.stack(8 * lanes), builder.stack(size * lanes)
            builder.store(places(), positions)
            with builder.loop(0, lanes) as lane:
                source = builder.offset(memory, builder.load(I64, builder.offset(positions, lane.index * 8)))
                builder.store(
                    builder.load(Type(type.element), source), builder.offset(values, lane.index * size)
                )
            return [builder.load(type, values)]

        def from_one_place() -> list[Value]:
            place = builder.intrinsic("umin", first + builder.extract(offsets, 0), length - size)
            return [builder.splat(builder.load(Type(type.element), builder.offset(memory, place)), lanes)]

        def from_each_place() -> list[Value]:
            if (
                type.element in PAIRS or builder.target.has_slow_gathers
            ):  # one load takes both parts of a pair
                positions = places()
                sources = (builder.offset(memory, builder.extract(positions, lane)) for lane in range(lanes))
                return [_one_by_one(builder, type, sources)]
            pointers, everywhere = builder.offset(memory, places()), builder.constant(type.of("i1"), 1)
            name = f"llvm.masked.gather.{type.suffix}.{pointers.type.suffix}"
            return [builder.call(name, type, pointers, everywhere, builder.poison(type))]

        if self.step is StrideClass.UNIT and lanes > 1:
            # Index maps move whole stretches. A vector that crosses is a blend of two.
            blends = may_cross and not is_uniform
            shifts = [builder.extract(offsets, lane) for lane in ([0, lanes - 1] if blends else [0])]
            starts, is_simple = [first + shift for shift in shifts], builder.constant(I1, 1)
            if not is_uniform:
                matches = [offsets.eq(builder.splat(shift, lanes)) for shift in shifts]
                is_simple = ~builder.any(~reduce(or_, matches))
            inside = outside = is_simple
            for start in starts:
                inside &= (start >= 0) & (start <= length - lanes * size)
                outside &= (start >= length) | (start <= -lanes * size)

            def whole() -> list[Value]:
                stretches = [builder.load(type, builder.offset(memory, start)) for start in starts]
                return [builder.select(matches[0], *stretches)] if blends else stretches

            (value,) = builder.either(
                inside,
                whole,
                lambda: builder.either(outside, lambda: [builder.constant(type, 1)], lane_by_lane),
            )
        elif self.step is not StrideClass.ZERO:
            (value,) = from_each_place()
        elif is_uniform:
            (value,) = from_one_place()
        else:  # sorted keys look up the same entry of a table, many times over
            differ = builder.any(offsets.ne(builder.splat(builder.extract(offsets, 0), lanes)))
            (value,) = builder.either(differ, from_each_place, from_one_place)
        return _other_byte_order(value) if self.operand.swapped else value

    def store_where(self, value: Value, index: Value, mask: Value) -> None:
        """To a contiguous vector."""
        _masked_store(_other_byte_order(value) if self.operand.swapped else value, self.at(index), mask)

    def store(self, value: Value, index: Value, count: Value | None = None, streaming: bool = False) -> None:
        """A streaming store bypasses the cache. It needs a whole, contiguous and aligned vector."""
        builder, pointer = self.pointer.builder, self.at(index)
        lanes, size = value.type.lanes, self.operand.dtype.itemsize
        if self.operand.swapped:
            value = _other_byte_order(value)
        if streaming:
            builder.do(f"store {value}, {pointer}, align {min(64, lanes * size)}, !nontemporal !{{i32 1}}")
        elif lanes == 1 or (count is None and self.step is StrideClass.UNIT):
            builder.store(value, pointer)
        elif count is None and self.step is StrideClass.BACK:
            backwards = builder.shuffle(value, range(lanes - 1, -1, -1))
            builder.store(backwards, builder.offset(pointer, -(lanes - 1) * size))
        elif count is None and builder.target.avx512 and 0 < 4 * self.pitch <= self._register_lanes(lanes):
            self._pitched_store(value, pointer)
        elif count is None:
            for number in range(lanes):
                builder.store(builder.extract(value, number), pointer)
                pointer = builder.offset(pointer, self.stride)
        elif self._can_mask():
            _masked_store(value, pointer, lane_mask(count, lanes))
        else:
            spill = builder.stack(lanes * size)
            builder.store(value, spill)
            with builder.loop(builder.constant(I64, 0), count) as lane:
                item = builder.load(Type(value.type.element), builder.offset(spill, lane.index * size))
                builder.store(item, builder.offset(pointer, lane.index * self.stride))
