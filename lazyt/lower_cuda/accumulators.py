"""Which of the helper structs holds each reduction's running state."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lazyt.ir.dtypes import BOOL, FLOAT32, FLOAT64, INT64, DType
from lazyt.ir.kernel import Kernel
from lazyt.ir.reductions import REDUCTIONS, Accumulation, Reduction
from lazyt.lower_cuda.primitives import c_type, literal, primitive


class AccumulatorStruct(NamedTuple):
    type: str
    start: str  # its initialiser
    takes: DType
    gives: DType
    declaration: str = ""  # of what `type` needs besides the prelude


def _whole_words(dtype: DType) -> DType:
    """Shuffles move nothing narrower."""
    return np.dtype(f"{'u' if dtype is BOOL else dtype.kind}{max(4, dtype.itemsize)}")


def _combined(reduction: Reduction, dtype: DType) -> AccumulatorStruct:
    wide = _whole_words(dtype)
    type, combine = c_type(wide), f"{reduction.combine}_{c_type(wide)}"
    expression = primitive(reduction.combine, ["a", "b"], wide, wide)
    declaration = (
        f"struct {combine} {{ static INLINE {type} of({type} a, {type} b) {{ return {expression}; }} }};"
    )
    start = literal(reduction.start(dtype), wide)
    return AccumulatorStruct(f"Combined<{type}, {combine}>", f"{{{start}}}", wide, wide, declaration)


def _accurate_sum(reduction: Reduction, dtype: DType) -> AccumulatorStruct:
    if dtype is FLOAT64:
        return AccumulatorStruct("CompensatedSum", "{0, 0}", FLOAT64, FLOAT64)
    return AccumulatorStruct("WideSum", "{0}", FLOAT32, FLOAT64)


def _extreme(reduction: Reduction, dtype: DType) -> AccumulatorStruct:
    wide = _whole_words(dtype)
    type = f"Extreme<{c_type(wide)}, {literal(reduction.seeks_largest, BOOL)}>"
    return AccumulatorStruct(type, f"{{{literal(reduction.start(dtype), wide)}}}", wide, wide)


def _position(reduction: Reduction, dtype: DType) -> AccumulatorStruct:
    wide = _whole_words(dtype)
    type = f"Position<{c_type(wide)}, {literal(reduction.seeks_largest, BOOL)}>"
    return AccumulatorStruct(type, f"{{{literal(reduction.start(dtype), wide)}, 0}}", wide, INT64)


_ACCUMULATORS: dict[Accumulation, Callable[[Reduction, DType], AccumulatorStruct]] = {
    Accumulation.COMBINE: _combined,
    Accumulation.ACCURATE_SUM: _accurate_sum,
    Accumulation.IN_ORDER: _combined,  # the launch gives each row to one thread
    Accumulation.EXTREME: _extreme,
    Accumulation.POSITION: _position,
}


def accumulator(kernel: Kernel, number: int) -> AccumulatorStruct:
    """For the instruction with that number."""
    instruction = kernel.body[number]
    reduction, dtype = REDUCTIONS[instruction.detail], kernel.body[instruction.args[0]].dtype
    if dtype.kind == "c":  # the others are lowered to reals
        return AccumulatorStruct(f"ComplexProduct<{c_type(dtype)}>", "{{1, 0}}", dtype, dtype)
    return _ACCUMULATORS[reduction.accumulation(dtype)](reduction, dtype)


def declarations(kernel: Kernel) -> list[str]:
    used = (accumulator(kernel, number) for number, each in enumerate(kernel.body) if each.op == "reduce")
    return sorted({each.declaration for each in used if each.declaration})
