"""What the math functions are made of: fused operations, exact sums and products, and rare lanes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lazyt.lower_cpu.builder import I8, Type, Value

ValueOrFloat = Value | float


class Format(NamedTuple):
    fraction_bits: int
    bias: int

    @property
    def rounder(self) -> float:
        """Adding this rounds a smaller number to an integer, and leaves it in the sum's low bits."""
        return 1.5 * 2.0**self.fraction_bits

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def negligible(self) -> float:
        """Below this, x^3 is lost in the rounding of x."""
        return 2.0 ** -(self.fraction_bits // 2 + 2)


def format_of(x: Value) -> Format:
    return Format(23, 127) if is_single(x) else Format(52, 1023)


def is_single(x: Value) -> bool:
    return x.type.element == "float"


def widen(x: Value) -> Value:
    return x.cast("fpext", "double")


def narrow(x: Value) -> Value:
    return x.cast("fptrunc", "float")


# Choices and signs


def select(condition: Value, chosen: ValueOrFloat, otherwise: ValueOrFloat) -> Value:
    return condition.builder.select(condition, chosen, otherwise)


def at_most(x: Value, limit: ValueOrFloat) -> Value:
    """The minimum, or x if either is NaN: one instruction on x86."""
    return select(x.like(limit) < x, limit, x)


def at_least(x: Value, limit: ValueOrFloat) -> Value:
    return select(x.like(limit) > x, limit, x)


def clamp(x: Value, low: float, high: float) -> Value:
    return at_most(at_least(x, low), high)


def sign_bit(x: Value) -> Value:
    return x.as_bits() & (1 << (x.type.bits - 1))


def flip_sign(x: Value, sign: Value) -> Value:
    return (x.as_bits() ^ sign).as_float()


def with_sign_of(magnitude: Value, x: Value) -> Value:
    """copysign for a magnitude whose own sign bit is clear, which saves an instruction."""
    return (magnitude.as_bits() | sign_bit(x)).as_float()


def sqrt(x: Value) -> Value:
    return x.builder.intrinsic("sqrt", x)


def trunc(x: Value) -> Value:
    return x.builder.intrinsic("trunc", x)


# Sums and products


def fma(a: Value, b: ValueOrFloat, c: ValueOrFloat) -> Value:
    """a * b + c with the product unrounded, on any target.

    Without the hardware a near tie may round the other way; a representable result is still exact.
    """
    b, c = a.like(b), a.like(c)
    if a.builder.target.fma:
        return a.builder.intrinsic("fma", a, b, c)
    if is_single(a):
        return narrow(widen(a) * widen(b) + widen(c))
    product, product_error = two_product(a, b)
    total, sum_error = two_sum(product, c)
    error = sum_error + product_error
    # An error of zero would spoil -0, and one of NaN an infinity.
    return select(a.builder.compare("one", error, 0.0), total + error, total)


def mul_add(a: Value, b: ValueOrFloat, c: ValueOrFloat) -> Value:
    """a * b + c where rounding the product does no harm."""
    return fma(a, b, c) if a.builder.target.fma else a * b + c


def two_sum(a: Value, b: Value) -> tuple[Value, Value]:
    """The rounded sum, and what the rounding lost."""
    total = a + b
    part_of_b = total - a
    return total, (a - (total - part_of_b)) + (b - part_of_b)


def ordered_two_sum(larger: ValueOrFloat, smaller: Value) -> tuple[Value, Value]:
    """`two_sum` when the first term is zero or has the larger exponent."""
    total = larger + smaller
    return total, (larger - total) + smaller


def two_product(a: Value, b: ValueOrFloat) -> tuple[Value, Value]:
    """The rounded product, and what the rounding lost."""
    product = a * b
    if a.builder.target.fma or is_single(a):
        return product, fma(a, b, -product)
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(a.like(b))
    return product, (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low


def _halves(x: Value) -> tuple[Value, Value]:
    """Two parts of 26 bits each, whose products are exact."""
    high = ((x.as_bits() + (1 << 26)) & -(1 << 27)).as_float()
    return high, x - high


def horner(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = mul_add(total, x, coefficient)
    return total


def _in_short_chains(x: Value, coefficients: Sequence[float]) -> Value:
    """Even and odd powers apart, until no chain of dependent instructions is long enough to stall."""
    if len(coefficients) < 10:
        return horner(x, coefficients)
    square = x * x
    odd, even = _in_short_chains(square, coefficients[1::2]), _in_short_chains(square, coefficients[::2])
    return mul_add(odd, x, even)


def polynomial(x: Value, coefficients: Sequence[float], leading: int = 2) -> Value:
    """The constant term comes first. The `leading` terms decide the rounding error, so they are fused."""
    total = _in_short_chains(x, coefficients[leading:])
    for coefficient in reversed(coefficients[:leading]):
        total = fma(total, x, coefficient)
    return total


# Rare lanes


def patched(result: Value, rare: Value, replacement: Callable[[], Value]) -> Value:
    """`result`, with the rare lanes taken from code that runs only if there are any."""
    builder = result.builder
    return builder.either(
        builder.any(rare), lambda: [select(rare, replacement(), result)], lambda: [result], rare=True
    )[0]


def register_by_register(function: Callable[[Value], Value], x: Value) -> Value:
    """`function(x)` as a loop, which is slower and takes less time to compile."""
    builder, size = x.builder, x.type.bits // 8
    piece = Type(x.type.element, min(x.type.lanes, builder.target.vector_bytes // size))
    memory = builder.stack(size * x.type.lanes)
    builder.store(x, memory)
    with builder.loop(0, size * x.type.lanes, size * piece.lanes) as loop:
        place = builder.offset(memory, loop.index)
        builder.store(function(builder.load(piece, place)), place)
    return builder.load(x.type, memory)


# ARM's long double is software, and a process need not export its conversions. So these move the bits, which
# is right for arguments from the smallest subnormal to 2**900 in size, and for normal results.
_MORE_FRACTION, _MORE_BIAS = 112 - 52, 16383 - 1023


def _to_long_double(x: Value) -> Value:
    if x.builder.target.x86:
        return x.cast("fpext", "x86_fp80")
    size = (abs(x) * 2.0**64).as_bits().cast("zext", "i128")
    sign = (x.as_bits() & 1 << 63).cast("zext", "i128") << 64
    return (((size << _MORE_FRACTION) + (_MORE_BIAS - 64 << 112)) | sign).cast("bitcast", "fp128")


def _from_long_double(x: Value) -> Value:
    if x.builder.target.x86:
        return x.cast("fptrunc", "double")
    bits = x.cast("bitcast", "i128")
    size = ((bits & (1 << 127) - 1) - (_MORE_BIAS << 112) + (1 << _MORE_FRACTION - 1)) >> _MORE_FRACTION
    return (size | (bits >> 64) & 1 << 63).cast("trunc", "i64").as_float()


def libm(name: str, wanted: Value, *arguments: Value, is_extended: bool = False) -> Value:
    """The C library's float64 function in the wanted lanes; the others keep the first argument.

    `is_extended` asks for its long double function instead.
    """
    builder, lanes = wanted.builder, wanted.type.lanes
    flags, buffers = builder.stack(lanes), [builder.stack(8 * lanes) for _ in arguments]
    builder.store(wanted.cast("sext", "i8"), flags)
    for argument, buffer in zip(arguments, buffers, strict=True):
        builder.store(widen(argument), buffer)
    double = Type("double")
    with (
        builder.loop(0, lanes) as loop,
        builder.when(builder.load(I8, builder.offset(flags, loop.index)).ne(0)),
    ):
        places = [builder.offset(buffer, loop.index * 8) for buffer in buffers]
        given = [builder.load(double, at) for at in places]
        if is_extended:
            given = [_to_long_double(each) for each in given]
        result = builder.call(name + "l" * is_extended, given[0].type, *given)
        builder.store(_from_long_double(result) if is_extended else result, places[0])
    return builder.load(Type("double", lanes), buffers[0]).cast("fptrunc", arguments[0].type.element)
