"""The one struct that a kernel takes: its C declaration, and the same layout for `struct`.

It starts with what is fixed for a launch. Then come the address of the scratch memory, each
operand's address and each scalar, eight bytes apiece.
"""

import struct

from lazyt.ir.dtypes import FLOAT64, DType
from lazyt.ir.kernel import Kernel, Launch, StrideClass
from lazyt.lower_cuda.geometry import DIVISORS, Geometry, GridSettings
from lazyt.lower_cuda.variants import Variant

PARAMETER_BYTES = 4096  # the most that every GPU takes by value

_NUMBERS = [name for name in GridSettings._fields if name not in DIVISORS]


def free_strides(kernel: Kernel) -> list[tuple[int, int]]:
    """The operands and axes whose strides are not known from their class."""
    return [
        (number, axis)
        for number, operand in enumerate(kernel.operands)
        for axis, step in enumerate(operand.steps)
        if step is StrideClass.ANY
    ]


def _gathered(kernel: Kernel) -> list[int]:
    return [number for number, operand in enumerate(kernel.operands) if operand.gathered]


def added_offsets(launch: Launch) -> list[int]:
    """What to add to each operand's address. A gather counts from the start of its span, to check bounds."""
    lows = {number: low for number, (low, _) in zip(_gathered(launch.kernel), launch.spans, strict=True)}
    return [lows.get(number, reference.offset) for number, reference in enumerate(launch.operands)]


def _scalar_field(dtype: DType) -> tuple[str, str]:
    if dtype.kind == "f":
        return ("double", "d") if dtype is FLOAT64 else ("float", "f4x")
    return ("i64", "q") if dtype.kind == "i" else ("u64", "Q")


def declaration(kernel: Kernel) -> list[str]:
    count = len(kernel.operands)
    return [
        "struct Arguments {",
        *(f"  i64 offset{number}, limit{number};" for number in _gathered(kernel)),
        f"  Divisor extent[{kernel.rank}], {', '.join(DIVISORS)};",
        f"  Index {', '.join(_NUMBERS)};",
        *(f"  Index stride{number}_{axis};" for number, axis in free_strides(kernel)),
        f"  char *scratch, *address[{count}];",
        *(f"  alignas(8) {_scalar_field(dtype)[0]} scalar{n};" for n, dtype in enumerate(kernel.scalars)),
        "};",
    ]


def _fixed_layout(kernel: Kernel, variant: Variant) -> str:
    indices = 3 * (kernel.rank + len(DIVISORS)) + len(_NUMBERS) + len(free_strides(kernel))
    words = f"{indices}Q" if variant.long_index else f"{indices}I{4 * (indices % 2)}x"
    return f"={2 * len(_gathered(kernel))}q{words}"


def layout(kernel: Kernel, variant: Variant) -> struct.Struct:
    """Packs the fixed bytes, the scratch address, the operands' addresses and the scalars."""
    scalars = "".join(_scalar_field(dtype)[1] for dtype in kernel.scalars)
    fixed = struct.calcsize(_fixed_layout(kernel, variant))
    return struct.Struct(f"={fixed}s{1 + len(kernel.operands)}q{scalars}")


def by_value(kernel: Kernel, variant: Variant) -> bool:
    """If not, the struct is copied to the device and the kernel takes its address."""
    return layout(kernel, variant).size <= PARAMETER_BYTES


def divisor(value: int, bits: int) -> tuple[int, int, int]:
    """With these, n // value == (2 * n * multiplier) >> (bits + shift) for every n below 2 ** (bits - 1)."""
    shift = (value - 1).bit_length()
    return value, -(-(1 << bits - 1 + shift) // value), shift


def fixed_bytes(launch: Launch, geometry: Geometry) -> bytes:
    kernel, settings = launch.kernel, geometry.settings._asdict()
    bits = 64 if geometry.variant.long_index else 32
    divided_by = [*launch.extents, *(settings[name] for name in DIVISORS)]
    indices = [word for value in divided_by for word in divisor(value, bits)]
    indices += [settings[name] for name in _NUMBERS]
    indices += [
        launch.operands[number].strides[axis] // kernel.operands[number].dtype.itemsize
        for number, axis in free_strides(kernel)
    ]
    gathers = zip(_gathered(kernel), launch.spans, strict=True)
    bounds = [word for n, (low, high) in gathers for word in (launch.operands[n].offset - low, high - low)]
    return struct.pack(_fixed_layout(kernel, geometry.variant), *bounds, *(n % (1 << bits) for n in indices))
