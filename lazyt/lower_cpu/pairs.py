"""Complex numbers in registers: as in memory, and taken apart into a vector for each part."""

from lazyt.lower_cpu.builder import PAIRS, Type, Value

_OF_PART = {part: pair for pair, part in PAIRS.items()}


class _Joined(Value):
    """It remembers its parts, so that taking it apart again costs nothing."""

    __slots__ = ("parts",)
    parts: tuple[Value, Value]


def joined(real: Value, imag: Value) -> Value:
    builder, lanes = real.builder, real.type.lanes
    flat = builder.shuffle(real, [lane + side for lane in range(lanes) for side in (0, lanes)], imag)
    result = _Joined(builder, Type(_OF_PART[real.type.element], lanes), flat.name)
    result.parts = real, imag
    return result


def part(z: Value, number: int) -> Value:
    if isinstance(z, _Joined):
        return z.parts[number]
    return z.builder.shuffle(z.seen_as(z.type.flat), range(number, z.type.flat.lanes, 2))
