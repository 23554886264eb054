"""The op `pcg64`: the generator's output after any number of steps, by the method of `ir/pcg64.py`.

Scalar code jumps to the first lane, a byte of its count at a time. The other lanes lie at distances from it
that seldom change from one vector to the next, so their jumps are remembered, and cost one wide product.
"""

from functools import cache
from itertools import accumulate

from lazyt.ir import pcg64
from lazyt.lower_cpu.builder import I64, PTR, Builder, Type, Value

_I128 = Type("i128")
_ENTRY = 32  # bytes: the two numbers of a jump
_LOW = (1 << 32) - 1


@cache
def _table_text() -> str:
    """The jump for each value of each byte of an int64."""
    jumps: list[pcg64.Jump] = []
    for place in range(8):
        step = pcg64.jump(256**place)
        jumps += accumulate([step] * 255, pcg64.Jump.then, initial=pcg64.jump(0))
    jumps[-128:] = map(pcg64.jump(-(1 << 64)).then, jumps[-128:])  # the top byte has the sign
    data = b"".join(number.to_bytes(16, "little") for each in jumps for number in each)
    spelled = "\\" + data.hex("\\")
    return f'@jumps = private constant [{len(data)} x i8] c"{spelled}", align 64'


def _jumped(state: Value, stride: Value, place: Value | int, byte: Value) -> list[Value]:
    builder = state.builder
    builder.declare("jumps", _table_text())
    entry = builder.offset(Value(builder, PTR, "@jumps"), (byte + place * 256) * _ENTRY)
    strides, factor = builder.load(_I128, entry), builder.load(_I128, builder.offset(entry, 16))
    return [state + stride * strides, stride * factor]


def _jumped_far(state: Value, stride: Value, steps: Value, first_place: int) -> list[Value]:
    """By the bytes of `steps` from that place on."""
    with state.builder.loop(first_place, 8, carried=[state, stride]) as place:
        byte = steps.shift_right_unsigned(place.index * 8) & 255
        state, stride = place.carried
        place.carried = state.builder.either(
            byte.ne(0), lambda: _jumped(state, stride, place.index, byte), lambda: [state, stride]
        )
    return place.carried


def _remembered(builder: Builder, key: Value, nbytes: int) -> tuple[Value, Value]:
    """Memory that outlasts a vector, and whether it has to be filled for this key. It starts as zeros."""
    size = key.type.bits // 8 * (key.type.lanes or 1)
    memory = builder.stack(nbytes + size, is_zeroed=True)
    differs = builder.load(key.type, builder.offset(memory, nbytes)).ne(key)
    builder.store(key, builder.offset(memory, nbytes))
    return memory, builder.any(differs) if key.type.lanes else differs


def _at_first_lane(state: Value, stride: Value, steps: Value) -> list[Value]:
    builder = state.builder
    memory, is_new = _remembered(builder, steps | 255, _ENTRY)
    places = [memory, builder.offset(memory, 16)]
    with builder.when(is_new, rare=True):
        for value, place in zip(_jumped_far(state, stride, steps, 1), places, strict=True):
            builder.store(value, place)
    state, stride = (builder.load(_I128, place) for place in places)
    return _jumped(state, stride, 0, steps & 255)


def _strides_to(distances: Value) -> list[Value]:
    """For each lane, how many strides its distance comes to, in four pieces of 32 bits."""
    builder, lanes = distances.builder, distances.type.lanes
    memory, is_new = _remembered(builder, distances, 32 * lanes)
    with builder.when(is_new, rare=True), builder.loop(0, lanes) as lane:
        place = builder.offset(memory, lane.index * 8)
        distance = builder.load(I64, builder.offset(place, 32 * lanes))
        strides, _ = _jumped_far(builder.constant(_I128, 0), builder.constant(_I128, 1), distance, 0)
        for number, piece in enumerate(_pieces(strides)):
            builder.store(piece, builder.offset(place, 8 * lanes * number))
    return [builder.load(distances.type, builder.offset(memory, 8 * lanes * number)) for number in range(4)]


def _pieces(wide: Value) -> list[Value]:
    return [wide.shift_right_unsigned(32 * number).cast("trunc", "i64") & _LOW for number in range(4)]


def _multiply_add(a: list[Value], b: list[Value], c: list[Value]) -> tuple[Value, Value]:
    """The halves of `a * b + c` modulo 2^128, from the products of 32 bits that vector units have."""

    def times(i: int, j: int) -> Value:
        return (a[i] & _LOW) * (b[j] & _LOW)

    # A product leaves just room for two more pieces, so nothing here carries.
    lowest = times(0, 0) + c[0]
    middle = times(0, 1) + lowest.shift_right_unsigned(32) + c[1]
    crossed = times(1, 0) + (middle & _LOW)
    high = times(0, 2) + times(1, 1) + times(2, 0) + c[2]
    high += (times(0, 3) + times(1, 2) + times(2, 1) + times(3, 0)) << 32
    high += middle.shift_right_unsigned(32) + crossed.shift_right_unsigned(32)
    return high, (lowest & _LOW) | (crossed << 32)


def output(steps: Value, *halves: Value) -> Value:
    """`halves` are the high and low ones of the state and of its stride, which are fixed for a launch."""
    builder, lanes = steps.builder, steps.type.lanes
    wide = [builder.extract(half, 0).cast("zext", "i128") for half in halves]
    first = builder.extract(steps, 0)
    state, stride = _at_first_lane(wide[0] << 64 | wide[1], wide[2] << 64 | wide[3], first)
    strides = _strides_to(steps - builder.splat(first, lanes))
    addends = [*_pieces(state)[:2], state.shift_right_unsigned(64).cast("trunc", "i64")]
    high, low = _multiply_add(
        strides, *([builder.splat(each, lanes) for each in part] for part in (_pieces(stride), addends))
    )
    folded = high ^ low
    return builder.intrinsic("fshr", folded, folded, high.shift_right_unsigned(58))
