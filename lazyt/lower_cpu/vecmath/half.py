"""Conversions to and from float16, whose values travel as their bits."""

from lazyt.lower_cpu.builder import Value
from lazyt.lower_cpu.vecmath.arithmetic import is_single, narrow, select

_EXTRA_BITS = 23 - 10
_REBIAS = (127 - 15) << 23
_SMALLEST_NORMAL, _INFINITY, _NAN, _SIGN = 0x0400, 0x7C00, 0x7E00, 0x8000


def half_to_float(bits: Value) -> Value:
    if bits.builder.target.converts_half:
        return bits.as_float().cast("fpext", "float")
    wide = bits.cast("zext", "i32")
    magnitude = wide & (_SIGN - 1)
    normal = (magnitude << _EXTRA_BITS) + _REBIAS
    normal = select(magnitude >= _INFINITY, normal + _REBIAS, normal)
    subnormal = (magnitude.cast("sitofp", "float") * 2.0**-24).as_bits()
    return (select(magnitude < _SMALLEST_NORMAL, subnormal, normal) | ((wide & _SIGN) << 16)).as_float()


def _round_to_odd(x: Value) -> Value:
    """A float32 whose last bit says whether any were dropped, so that rounding it again is right."""
    bits, dropped = x.as_bits(), (1 << (52 - 23)) - 1
    return narrow(((bits | ((bits & dropped) + dropped)) & ~dropped).as_float())


def to_half(x: Value) -> Value:
    if not is_single(x):
        x = _round_to_odd(x)
    if x.builder.target.converts_half:
        return x.cast("fptrunc", "half").as_bits()
    a = abs(x)
    bits = a.as_bits()
    below_half_way = (1 << (_EXTRA_BITS - 1)) - 1
    normal = (bits + (below_half_way - _REBIAS) + ((bits >> _EXTRA_BITS) & 1)) >> _EXTRA_BITS
    # Next to 0.5, float32 is spaced as float16's subnormals are, so the addition does the rounding.
    subnormal = (a + 0.5).as_bits() - a.like(0.5).as_bits()
    magnitude = select(a < 2.0**-14, subnormal, x.builder.intrinsic("smin", normal, _INFINITY))
    return (select(x.is_nan(), _NAN, magnitude) | ((x.as_bits() >> 16) & _SIGN)).cast("trunc", "i16")
