"""The reduction table, one record for each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from lazyt.ir import derivatives, product_derivatives
from lazyt.ir.dtypes import BOOL, DType, integer_range, supported

if TYPE_CHECKING:
    from lazyt.ir.node import Form


class Finish(Enum):
    VALUE = "the combined value"
    POSITION = "where the combined value first occurs, counted in C order"


class Accumulation(Enum):
    """How a loop keeps its running result. Each back end has an accumulator for each."""

    COMBINE = "by the combine op, in any order"
    ACCURATE_SUM = "at least as accurately as pairwise summation"
    IN_ORDER = "in NumPy's order, as a regrouped product could overflow where NumPy's does not"
    EXTREME = "a float minimum or maximum that may give any NaN and either zero, which is quicker"
    POSITION = "the extreme so far, and where it is"


@dataclass(frozen=True)
class Reduction:
    name: str
    start: Callable[[DType], float]  # the value that `combine` ignores
    combine: str  # the primitive op that joins two partial results
    ufunc: np.ufunc  # NumPy's version of `combine`, whose `reduce` sets the dtype rule
    _: KW_ONLY
    finish: Finish = Finish.VALUE
    beats: str = ""  # if `combine` picks one of its operands, the comparison that it picks by
    on_floats: Accumulation = Accumulation.COMBINE
    on_bool: str = ""  # the reduction that stands in for it, if `combine` is no primitive of booleans
    cost: int = 1
    derivative: derivatives.Derivative | None = None  # given the axes too; `g` and `y` keep them, as 1

    @property
    def has_identity(self) -> bool:
        """Whether no elements give `start`. Otherwise they are an error."""
        return not self.beats

    @property
    def finds_position(self) -> bool:
        return self.finish is Finish.POSITION

    @property
    def seeks_largest(self) -> bool:
        return {"greater": True, "less": False}[self.beats]

    def accumulation(self, dtype: DType) -> Accumulation:
        if self.finds_position:
            return Accumulation.POSITION
        return self.on_floats if dtype.kind in "fc" else Accumulation.COMBINE


def _zero(dtype: DType) -> int:
    return 0


def _one(dtype: DType) -> int:
    return 1


def _lowest(dtype: DType) -> float:
    if dtype.kind in "fc":
        return -inf
    return 0 if dtype is BOOL else integer_range(dtype)[0]


def _highest(dtype: DType) -> float:
    if dtype.kind in "fc":
        return inf
    return 1 if dtype is BOOL else integer_range(dtype)[-1]


def _every_bit(dtype: DType) -> float:
    return _highest(dtype) if dtype.kind in "bu" else -1


_RECORDS = [
    Reduction(
        "sum",
        _zero,
        "add",
        np.add,
        on_floats=Accumulation.ACCURATE_SUM,
        on_bool="any",
        derivative=derivatives.same,
    ),
    # A sum across rows as NumPy does it, one row at a time, for where its very bits are wanted.
    Reduction("sum_in_order", _zero, "add", np.add, on_floats=Accumulation.IN_ORDER, on_bool="any"),
    Reduction(
        "prod",
        _one,
        "multiply",
        np.multiply,
        on_floats=Accumulation.IN_ORDER,
        on_bool="all",
        derivative=product_derivatives.product,
    ),
    Reduction(
        "min",
        _highest,
        "minimum",
        np.minimum,
        beats="less",
        on_floats=Accumulation.EXTREME,
        on_bool="all",
        cost=3,
        derivative=derivatives.extreme_element,
    ),
    Reduction(
        "max",
        _lowest,
        "maximum",
        np.maximum,
        beats="greater",
        on_floats=Accumulation.EXTREME,
        on_bool="any",
        cost=3,
        derivative=derivatives.extreme_element,
    ),
    Reduction("any", _zero, "bitwise_or", np.logical_or),
    Reduction("all", _one, "bitwise_and", np.logical_and),
    Reduction("bitwise_and", _every_bit, "bitwise_and", np.bitwise_and),
    Reduction("bitwise_or", _zero, "bitwise_or", np.bitwise_or),
    Reduction("bitwise_xor", _zero, "bitwise_xor", np.bitwise_xor),
    Reduction("argmin", _highest, "minimum", np.minimum, finish=Finish.POSITION, beats="less", cost=6),
    Reduction("argmax", _lowest, "maximum", np.maximum, finish=Finish.POSITION, beats="greater", cost=6),
]
REDUCTIONS = {each.name: each for each in _RECORDS}
UFUNC_REDUCTIONS = {each.ufunc: each for each in reversed(_RECORDS)}  # a ufunc's first record


def operand_dtype(name: str, source: Form, dtype: DType | None = None, out: DType | None = None) -> DType:
    """What the elements are converted to. `dtype` is NumPy's keyword, and `out` the dtype of its output."""
    given = None if out is None else supported(out), source.dtype, None
    try:
        resolved = REDUCTIONS[name].ufunc.resolve_dtypes(
            given, signature=(dtype, None, None), casting="unsafe", reduction=True
        )
    except TypeError as error:
        raise TypeError(f"{name}({source}): {error}") from None
    return supported(resolved[0])
