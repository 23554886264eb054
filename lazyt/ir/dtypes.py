"""The dtypes of tensors. They are NumPy's own objects."""

from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
INT64: DType = np.dtype(np.int64)
UINT64: DType = np.dtype(np.uint64)
FLOAT16: DType = np.dtype(np.float16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INTEGERS: tuple[DType, ...] = tuple(np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8))
ALL: tuple[DType, ...] = (BOOL, *INTEGERS, FLOAT16, FLOAT32, FLOAT64)  # that kernels compute in
COMPLEX: tuple[DType, ...] = (np.dtype(np.complex64), np.dtype(np.complex128))

# One object per dtype, so that `is` compares them: NumPy has two each for int64 and uint64.
_CANONICAL = {spelling: dtype for dtype in ALL + COMPLEX for spelling in (dtype, dtype.newbyteorder())}
_FAMILIES = {
    "O": "object",
    "S": "string",
    "U": "string",
    "T": "string",
    "M": "date",
    "m": "time",
}


class UnsupportedDtypeError(TypeError):
    """NumPy has this dtype, and tensors do not."""


def supported(dtype: Any) -> DType:
    """The native-order dtype that `dtype` names, or a TypeError."""
    dtype = np.dtype(dtype)
    found = _CANONICAL.get(dtype)
    if found is None:
        family = f"{_FAMILIES[dtype.kind]} dtypes ({dtype})" if dtype.kind in _FAMILIES else f"dtype {dtype}"
        raise UnsupportedDtypeError(
            f"lazyt does not support {family}; use bool, or numbers of up to 64 bits a part"
        )
    return found


def is_supported(dtype: DType) -> bool:
    return dtype in _CANONICAL


def integer_range(dtype: DType) -> range:
    bits = 8 * dtype.itemsize
    return range(-(1 << bits - 1), 1 << bits - 1) if dtype.kind == "i" else range(1 << bits)


def part_of(dtype: DType) -> DType:
    """That of a complex number's real and imaginary parts. Any other dtype is its own."""
    return dtype if dtype.kind != "c" else FLOAT32 if dtype.itemsize == 8 else FLOAT64


def complex_of(part: DType) -> DType:
    return COMPLEX[part is FLOAT64]
