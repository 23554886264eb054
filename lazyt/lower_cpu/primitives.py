"""The op table's primitives as vector IR.

In registers a bool is an i1, and a float16 is its bits, as an i16.
"""

from collections.abc import Callable
from typing import NamedTuple

from lazyt.ir.dtypes import BOOL, FLOAT16, FLOAT64, DType
from lazyt.lower_cpu import pairs, pcg64, vecmath
from lazyt.lower_cpu.builder import Value


def register_element(dtype: DType) -> str:
    if dtype.kind == "c":
        return dtype.name
    if dtype.kind == "f" and dtype is not FLOAT16:
        return "double" if dtype is FLOAT64 else "float"
    return "i1" if dtype is BOOL else f"i{8 * dtype.itemsize}"


def _compare(for_floats: str, signed: str, unsigned: str) -> Callable[[DType, Value, Value], Value]:
    return lambda dtype, a, b: a.builder.compare(
        {"f": for_floats, "i": signed}.get(dtype.kind, unsigned), a, b
    )


def extremum(dtype: DType, a: Value, b: Value, largest: bool) -> Value:
    """NaN wins. Of two zeros x86 gives the second, and ARM takes -0.0 for the smaller, as NumPy does."""
    builder = a.builder
    if dtype.kind != "f":
        return builder.intrinsic(("s" if dtype.kind == "i" else "u") + ("max" if largest else "min"), a, b)
    if not builder.target.x86:
        return builder.intrinsic("maximum" if largest else "minimum", a, b)
    return builder.select(a.is_nan(), a, builder.select(a > b if largest else a < b, a, b))


def _shift(dtype: DType, value: Value, count: Value, instruction: str) -> Value:
    """LLVM leaves a count past the width undefined; NumPy shifts everything out."""
    builder, bits = value.builder, value.type.bits
    if instruction == "lshr" and dtype.kind == "i":
        return value >> builder.intrinsic("umin", count, bits - 1)
    return builder.select(builder.compare("ult", count, bits), builder.binary(instruction, value, count), 0)


class Reciprocal(NamedTuple):
    """Of an integer b: `a * slope + offset` rounds to the floor of a / b, or to 0 if b is."""

    slope: Value
    offset: Value


def reciprocal_of(dtype: DType, b: Value) -> Reciprocal | None:
    """For integers that a float holds with bits to spare."""
    if dtype.itemsize == 8:
        return None
    wide = b.cast("sitofp" if dtype.kind == "i" else "uitofp", "double" if dtype.itemsize == 4 else "float")
    slope = b.builder.select(wide.eq(0.0), 0.0, 1.0 / wide)
    # Half a step of the quotient keeps it far from a tie, so that no rounding error matters.
    return Reciprocal(slope, abs(slope) * 0.5 - 0.5)


def _rounding_shift(like: Value) -> Value:
    """Adding this leaves a small number's nearest integer in the lowest bits."""
    return like.like(1.5 * 2.0 ** (52 if like.type.bits == 64 else 23))


def quotient(dtype: DType, a: Value, b: Value, prepared: Reciprocal | None = None) -> Value:
    """No vector unit divides integers, but a float quotient gives the exact answer."""
    reciprocal = prepared or reciprocal_of(dtype, b)
    if reciprocal is None:
        return _wide_quotient(a, b, dtype.kind == "i")
    wide = a.cast("sitofp" if dtype.kind == "i" else "uitofp", reciprocal.slope.type.element)
    ratio = a.builder.intrinsic("fmuladd", wide, *reciprocal)
    return (ratio + _rounding_shift(ratio)).as_bits().cast("trunc", a.type.element)


def _wide_quotient(a: Value, b: Value, signed: bool) -> Value:
    builder = a.builder
    # x / 0 is 0, and x / -1 is -x even where that wraps: both are x * b / 1.
    special = builder.compare("ule", b + 1, 1) if signed else b.eq(0)
    divisor, shift = builder.select(special, 1, b), _rounding_shift(a.as_float())

    def through_doubles() -> list[Value]:
        left, right = ((value + shift.as_bits()).as_float() - shift for value in (a, divisor))
        return [(builder.intrinsic("floor", left / right) + shift).as_bits() - shift.as_bits()]

    def lane_by_lane() -> list[Value]:
        if not signed:
            return [builder.binary("udiv", a, divisor)]
        truncated = builder.binary("sdiv", a, divisor)
        is_above = (truncated * divisor).ne(a) & ((a ^ divisor) < 0)
        return [builder.select(is_above, truncated - 1, truncated)]

    sizes = (a + (1 << 49)) | (divisor + (1 << 49)) if signed else a | divisor
    large = builder.any(builder.compare("uge", sizes, 1 << 50))
    (whole,) = builder.either(large, lane_by_lane, through_doubles)
    return builder.select(special, 0 - (a & b), whole)


def _integer_power(base: Value, exponent: Value) -> Value:
    builder = base.builder
    every_bit = builder.call(
        f"llvm.vector.reduce.or.{exponent.type.suffix}", exponent.type._replace(lanes=0), exponent
    )
    every_bit = every_bit.cast("zext", "i64")
    leading_zeros = builder.call(
        "llvm.ctlz.i64", every_bit.type, every_bit, builder.constant(every_bit.type.of("i1"), 0)
    )
    with builder.loop(0, 64 - leading_zeros, carried=[base.like(1), base, exponent]) as loop:
        result, square, rest = loop.carried
        result = builder.select((rest & 1).ne(0), result * square, result)
        loop.carried = [result, square * square, rest.shift_right_unsigned(1)]
    return loop.carried[0]


def _converts_one_at_a_time(value: Value) -> bool:
    """Before AVX-512, x86 has no vector conversions between floats and 64-bit integers."""
    target = value.builder.target
    return target.x86 and not target.avx512 and value.type.lanes > 2


def _to_int64_by_halves(x: Value) -> Value:
    """Each half is a whole number of 32 bits, so every step is exact."""
    builder, shift = x.builder, _rounding_shift(x)
    whole = builder.intrinsic("trunc", x)
    high = builder.intrinsic("floor", whole * 2.0**-32)
    low = (whole - high * 2.0**32 + shift).as_bits() - shift.as_bits()
    return ((high + shift).as_bits() << 32) + low


def _from_int64_by_halves(n: Value) -> Value:
    """Each half becomes the fraction of a power of two. Only the last addition rounds."""
    low = (n & 0xFFFFFFFF | 0x433 << 52).as_float()  # 2**52 more
    high = (n.shift_right_unsigned(32) ^ (0x453 << 52 | 1 << 31)).as_float()  # 2**84 + 2**63 more
    return (high - (2.0**84 + 2.0**63 + 2.0**52)) + low


def _saturated(value: Value, dtype: DType) -> Value:
    """ARM's conversions stop at the ends of 32 or 64 bits, and give 0 for NaN. NumPy keeps the low bits.

    Its vector loops convert to an integer as wide as the float, which is signed if that is wider than needed.
    """
    bits = max(value.type.bits, 8 * dtype.itemsize)
    is_signed = dtype.kind == "i" or 8 * dtype.itemsize < bits
    wide = value.type.of(f"i{bits}")
    name = f"llvm.fpto{'s' if is_signed else 'u'}i.sat.{wide.suffix}.{value.type.suffix}"
    return value.builder.call(name, wide, value).cast("trunc", register_element(dtype))


def _float_to_integer(value: Value, dtype: DType) -> Value:
    """C leaves values out of range undefined. These are NumPy's answers on each system."""
    builder = value.builder
    if not builder.target.x86:
        return _saturated(value, dtype)
    bits = 32 if dtype.itemsize < 4 or dtype.str[1:] == "i4" else 64

    def signed(x: Value) -> Value:
        by_halves = bits == 64 and _converts_one_at_a_time(x)
        whole = _to_int64_by_halves(x.cast("fpext", "double")) if by_halves else x.cast("fptosi", f"i{bits}")
        return builder.select(abs(x) < 2.0 ** (bits - 1), whole, -(1 << bits - 1))

    if dtype.str[1:] == "u8":
        high = (value >= 2.0**63) & (value < 2.0**64) if builder.target.windows else value >= 2.0**63
        low = signed(builder.select(high, value - 2.0**63, value))
        return builder.select(high, low ^ (1 << 63), low)
    return signed(value).cast("trunc", register_element(dtype))


def cast(value: Value, source: DType, dtype: DType) -> Value:
    if source is FLOAT16:
        return vecmath.half_to_float(value)
    if dtype is FLOAT16:
        return vecmath.to_half(value)
    element = register_element(dtype)
    if dtype is BOOL:
        return value.ne(0)
    if source.kind == "f":
        if dtype.kind != "f":
            return _float_to_integer(value, dtype)
        return value.cast("fpext" if dtype is FLOAT64 else "fptrunc", element)
    if dtype is FLOAT64 and source.str[1:] == "i8" and _converts_one_at_a_time(value):
        return _from_int64_by_halves(value)
    if dtype.kind == "f":
        return value.cast("sitofp" if source.kind == "i" else "uitofp", element)
    if dtype.itemsize < source.itemsize:
        return value.cast("trunc", element)
    return value.cast("sext" if source.kind == "i" else "zext", element)


def _intrinsic(name: str) -> Callable[..., Value]:
    return lambda dtype, first, *others: first.builder.intrinsic(name, first, *others)


def _math(name: str) -> Callable[..., Value]:
    return lambda dtype, *args: vecmath.FUNCTIONS[name](*args)


# Each takes the dtype of its last operand, then the operands.
PRIMITIVES: dict[str, Callable[..., Value]] = {
    **{name: _math(name) for name in vecmath.FUNCTIONS},
    "add": lambda dtype, a, b: a + b,
    "subtract": lambda dtype, a, b: a - b,
    "multiply": lambda dtype, a, b: a * b,
    "divide": lambda dtype, a, b: a / b,
    "fma": lambda dtype, a, b, c: vecmath.fma(a, b, c),
    "cis": lambda dtype, x: pairs.joined(*vecmath.cosine_and_sine(x)),
    "complex": lambda dtype, real, imag: pairs.joined(real, imag),
    "real": lambda dtype, z: pairs.part(z, 0),
    "imag": lambda dtype, z: pairs.part(z, 1),
    "quotient": quotient,
    "pcg64": lambda dtype, *args: pcg64.output(*args),
    "pow": lambda dtype, a, b: vecmath.FUNCTIONS["pow"](a, b) if dtype.kind == "f" else _integer_power(a, b),
    "negative": lambda dtype, x: -x,
    "abs": lambda dtype, x: abs(x),
    "sqrt": _intrinsic("sqrt"),
    "minimum": lambda dtype, a, b: extremum(dtype, a, b, largest=False),
    "maximum": lambda dtype, a, b: extremum(dtype, a, b, largest=True),
    "copysign": _intrinsic("copysign"),
    "floor": _intrinsic("floor"),
    "ceil": _intrinsic("ceil"),
    "trunc": _intrinsic("trunc"),
    "rint": _intrinsic("roundeven"),
    "equal": _compare("oeq", "eq", "eq"),
    "not_equal": _compare("une", "ne", "ne"),
    "less": _compare("olt", "slt", "ult"),
    "precedes": lambda dtype, position, end: position < end,
    "less_equal": _compare("ole", "sle", "ule"),
    "signbit": lambda dtype, x: x.as_bits() < 0,
    "bitwise_and": lambda dtype, a, b: a & b,
    "bitwise_or": lambda dtype, a, b: a | b,
    "bitwise_xor": lambda dtype, a, b: a ^ b,
    "bitwise_invert": lambda dtype, x: ~x,
    "bitwise_left_shift": lambda dtype, a, b: _shift(dtype, a, b, "shl"),
    "bitwise_right_shift": lambda dtype, a, b: _shift(dtype, a, b, "lshr"),
    "where": lambda dtype, condition, a, b: a.builder.select(condition, a, b),
}
