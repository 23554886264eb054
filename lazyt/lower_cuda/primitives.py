"""The op table's primitives as C expressions. A float16 is held as its bits."""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from lazyt.ir.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, UINT64, DType

_FLOAT_TYPES = {FLOAT16: "f16", FLOAT32: "float", FLOAT64: "double"}

# CUDA's functions of the same name, with an "f" for float32.
_LIBRARY = (
    "sqrt floor ceil trunc rint fmod pow exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan "
    "sinh cosh tanh asinh acosh atanh atan2 erf erfc"
)

# In these templates {0}, {1} and {2} are the operands, {f} is a float32 function's suffix, {T} is the
# operands' type, and {U} is an unsigned type that holds it and that C does not promote to int.
_ANY_TYPE = {
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "less": "{0} < {1}",
    "precedes": "{0} < {1}",
    "less_equal": "{0} <= {1}",
}
_FLOATS = {
    **_ANY_TYPE,
    **{name: name + "{f}({all})" for name in _LIBRARY.split()},
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "fma": "fma{f}({all})",
    "cis": "{{cos{f}({0}), sin{f}({0})}}",
    "complex": "{{{all}}}",
    "minimum": "{0} != {0} || {0} < {1} ? {0} : {1}",
    "maximum": "{0} != {0} || {0} > {1} ? {0} : {1}",
    "rsqrt": "1 / sqrt{f}({0})",
    "sigmoid": "sigmoid({0}, exp{f}(-fabs{f}({0})))",
    "gammaln": "{0} < 0 && {0} == {0} / 2 ? {0} : lgamma{f}({0})",  # SciPy keeps -inf
    "xlogy": "{0} == 0 && {1} == {1} ? ({T})0 : {0} * log{f}({1})",
    "hypot": "hypotenuse({0}, {1})",
}
# On the bits, in an unsigned type {U} whose top bit is {sign}: a GPU's float instructions drop a NaN's sign.
_SIGNS = {
    "negative": "bit_cast<{T}>(({U})(bit_cast<{U}>({0}) ^ {sign}))",
    "abs": "bit_cast<{T}>(({U})(bit_cast<{U}>({0}) & ~{sign}))",
    "copysign": "bit_cast<{T}>(({U})((bit_cast<{U}>({0}) & ~{sign}) | (bit_cast<{U}>({1}) & {sign})))",
    "signbit": "(bit_cast<{U}>({0}) & {sign}) != 0",
}
_INTEGERS = {
    **_ANY_TYPE,
    "add": "({T})(({U}){0} + ({U}){1})",
    "subtract": "({T})(({U}){0} - ({U}){1})",
    "multiply": "({T})(({U}){0} * ({U}){1})",
    "negative": "({T})(0 - ({U}){0})",
    "pow": "({T})integer_power(({U}){0}, ({U}){1})",
    "minimum": "{0} < {1} ? {0} : {1}",
    "maximum": "{0} > {1} ? {0} : {1}",
    "bitwise_and": "({T})({0} & {1})",
    "bitwise_or": "({T})({0} | {1})",
    "bitwise_xor": "({T})({0} ^ {1})",
    "bitwise_invert": "({T})~{0}",
    "bitwise_left_shift": "({U}){1} < {bits} ? ({T})(({U}){0} << {1}) : ({T})0",
}
_BY_KIND = {
    "f": _FLOATS,
    "i": {
        **_INTEGERS,
        "quotient": "{1} == 0 ? ({T})0 : {1} == -1 ? ({T})(0 - ({U}){0})"
        " : ({T})({0} / {1} - ({0} % {1} != 0 && ({0} ^ {1}) < 0))",
        "bitwise_right_shift": "({T})({0} >> (({U}){1} < {bits} ? (int){1} : {bits} - 1))",
    },
    "u": {
        **_INTEGERS,
        "quotient": "{1} == 0 ? ({T})0 : ({T})({0} / {1})",
        "bitwise_right_shift": "{1} < {bits} ? ({T})({0} >> {1}) : ({T})0",
    },
    "c": {"real": "{0}.real", "imag": "{0}.imag"},
    "b": {**_INTEGERS, "bitwise_invert": "!{0}"},
}


def c_type(dtype: DType) -> str:
    return "bool" if dtype is BOOL else _FLOAT_TYPES.get(dtype) or f"{dtype.kind}{8 * dtype.itemsize}"


def memory_type(dtype: DType) -> str:
    """Any byte but zero is true, which C does not promise of a bool."""
    return "u8" if dtype is BOOL else c_type(dtype)


def literal(value: float, dtype: DType) -> str:
    if dtype is BOOL:
        return "true" if value else "false"
    if dtype.kind != "f":
        return f"({c_type(dtype)}){int(value) % (1 << 8 * dtype.itemsize)}ULL"
    with np.errstate(over="ignore"):
        rounded = np.array(value, dtype)
    if isfinite(rounded):
        return repr(float(rounded)) + "f" * (dtype is FLOAT32)
    bits = f"(u{8 * dtype.itemsize}){int(rounded.view(f'u{dtype.itemsize}')):#x}ULL"
    return f"bit_cast<{c_type(dtype)}>({bits})"


def cast(value: str, source: DType, dtype: DType) -> str:
    if source is dtype:
        return value
    if source is FLOAT16:
        return f"from_half({value})"
    if dtype is BOOL:
        return f"{value} != 0"
    if dtype is FLOAT16:
        return f"to_half({value})"
    if source.kind != "f" or dtype.kind == "f":
        return f"({c_type(dtype)}){value}"
    if dtype is UINT64:
        return f"truncate_to_u64({value})"
    bits = 32 if dtype.itemsize < 4 or dtype.str[1:] == "i4" else 64
    return f"({c_type(dtype)})truncate_to_i{bits}({value})"


def primitive(op: str, args: Sequence[str], source: DType, dtype: DType) -> str:
    """`args` are postfix expressions, `source` is the dtype of the last, and `dtype` that of the result."""
    if op == "cast":
        return cast(args[0], source, dtype)
    if op == "reinterpret":
        return f"bit_cast<{c_type(dtype)}>({args[0]})"
    if op == "where":
        return "{} ? {} : {}".format(*args)
    bits = 8 * source.itemsize
    if op in _SIGNS and source.kind == "f":
        return _SIGNS[op].format(*args, T=c_type(source), U=f"u{bits}", sign=f"{1 << bits - 1:#x}U")
    return _BY_KIND[source.kind][op].format(
        *args, all=", ".join(args), f="f" * (bits == 32), T=c_type(source), U=f"u{max(bits, 32)}", bits=bits
    )
