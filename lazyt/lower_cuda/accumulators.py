"""Which of the helper structs holds each reduction's running state."""

from math import inf
from typing import NamedTuple

import numpy as np

from lazyt.ir.dtypes import BOOL, FLOAT32, FLOAT64, INT64, DType, integer_range
from lazyt.ir.kernel import Kernel
from lazyt.lower_cuda.primitives import c_type, literal


class Accumulator(NamedTuple):
    type: str
    start: str  # its initialiser
    takes: DType
    gives: DType


def accumulator(kernel: Kernel, reduction: int) -> Accumulator:
    name, dtype = kernel.body[reduction].detail, kernel.body[kernel.body[reduction].args[0]].dtype
    if name == "sum" and dtype is FLOAT64:
        return Accumulator("CompensatedSum", "{0, 0}", FLOAT64, FLOAT64)
    if name == "sum" and dtype.kind == "f":
        return Accumulator("WideSum", "{0}", FLOAT32, FLOAT64)

    # Shuffles move whole words, and only unsigned arithmetic wraps.
    is_arithmetic = name in ("sum", "prod")
    kind = "f" if dtype.kind == "f" else "u" if is_arithmetic or dtype is BOOL else dtype.kind
    wide = np.dtype(f"{kind}{max(4, dtype.itemsize)}")
    if is_arithmetic:
        is_product = name == "prod"
        type = f"Exact<{c_type(wide)}, {literal(is_product, BOOL)}>"
        return Accumulator(type, f"{{{literal(is_product, wide)}}}", wide, wide)

    largest = name in ("max", "argmax", "any")
    values = (-inf, inf) if kind == "f" else range(2) if dtype is BOOL else integer_range(dtype)
    worst = literal(values[0] if largest else values[-1], wide)
    parameters = f"<{c_type(wide)}, {literal(largest, BOOL)}>"
    if name in ("argmin", "argmax"):
        return Accumulator("Position" + parameters, f"{{{worst}, 0}}", wide, INT64)
    return Accumulator("Extreme" + parameters, f"{{{worst}}}", wide, wide)
