"""pandas' Series: their labels, and where their arithmetic is not NumPy's."""

import operator
import sys
from collections.abc import Hashable
from copy import deepcopy
from typing import Any

import numpy as np

from lazyt.transforms.fused.arrays import OPERATORS, Arrays
from lazyt.transforms.fused.labelled.library import Library, Sample, Times, frozen, is_numeric
from lazyt.transforms.fused.values import Boundary, Prologue, Real, Traced

# pandas takes these ufuncs for the operators.
_AS_OPERATOR = {
    ufunc: function
    for function, ufunc in OPERATORS.items()
    if function not in (operator.lshift, operator.rshift, operator.invert)
}
_DIVISIONS = (operator.floordiv, operator.mod)
_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv, operator.pow, *_DIVISIONS)
_LOGICAL = (operator.and_, operator.or_, operator.xor)


def _pandas() -> Any:
    return sys.modules["pandas"]


class Pandas(Library):
    name, array_type, table_type = "pandas", "Series", "DataFrame"
    value_attributes = ("values",)
    takes_smaller_arrays = False
    disagreement = "the indexes differ, so pandas aligns them"
    times = Times(unary=1e4, operation=3.8e4, matching=0, reading=6e3, wrapping=2e4)

    def size_of(self, value: Any) -> int:
        return len(value.index)

    def has_member(self, owner: Any, key: str | int) -> bool:
        pandas = _pandas()
        if type(owner) is not pandas.DataFrame:
            return False
        columns = owner.columns
        return type(columns) in (pandas.Index, pandas.RangeIndex) and columns.is_unique and key in columns

    def array_of(self, labelled: Any) -> Any:
        return labelled.to_numpy() if is_numeric(labelled.dtype) else None

    def attrs_of(self, labelled: Any) -> list[dict[Any, Any]]:
        return [labelled.attrs]

    def description(self, labelled: Any) -> Hashable:
        if not is_numeric(dtype := labelled.dtype):
            raise Boundary("the Series does not hold plain NumPy numbers, so pandas computes it")
        return dtype, labelled.flags.allows_duplicate_labels, frozen(labelled.attrs)

    def sample_of(self, labelled: Any) -> Any:
        sample = _pandas().Series(np.ones(1, labelled.dtype))
        sample.attrs = labelled.attrs
        sample.flags.allows_duplicate_labels = labelled.flags.allows_duplicate_labels
        return sample

    def dims_of(self, labelled: Any) -> tuple[Hashable, ...]:
        return ("index",)

    def axes_of(self, labelled: Any) -> Any:
        return labelled.index

    def agree(self, axes: Any, other: Any) -> bool:
        return bool(axes.equals(other))

    def result_axes(self, prologue: Prologue, axes: list[Real], sample: Sample) -> list[Real]:
        """Naming a result's index names the operand's too, if they are one object."""
        if sample.shares_axes:
            return axes[:1]
        return [prologue.read(f"{axes[0].name}.view()", axes[0].value.view(), is_new=True)]

    def wrapped(self, array: Any, sample: Any, name: Hashable, *axes: Any) -> Any:
        series = _pandas().Series(array, index=axes[0], name=name, copy=False)
        if sample.attrs:
            series.attrs = deepcopy(sample.attrs)
        if not sample.flags.allows_duplicate_labels:
            series.flags.allows_duplicate_labels = False
        return series

    def on_arrays(self, arrays: Arrays, function: Any, operands: list[Traced]) -> tuple[Any, list[Traced]]:
        function = _AS_OPERATOR.get(function, function)
        if function not in OPERATORS or len(operands) == 1:
            return function, operands
        if function in _ARITHMETIC:
            operands = [_as_python_number(arrays, function, each, operands) for each in operands]
        kinds = list(map(arrays.kind_of, operands))
        letters = {np.dtype(kind).kind for kind in kinds}
        if function in _LOGICAL and not (letters == {"b"} or letters <= {"i", "u"}):
            raise Boundary("pandas has its own rules for &, | and ^ between bools and numbers")
        if function in _DIVISIONS:
            _refuse_zero_divisors(arrays, function, operands[1], kinds)
        elif arrays.prologue.holds(_uses_numexpr) and not _is_the_same_in_numexpr(function, kinds):
            raise Boundary("pandas may hand this to numexpr, whose rules differ from NumPy's")
        return function, operands


def _as_python_number(arrays: Arrays, function: Any, operand: Traced, operands: list[Traced]) -> Traced:
    """In pandas' arithmetic, a NumPy scalar takes the dtype of the Series as a Python number does."""
    if arrays.is_array(operand):
        are_doubles = all(arrays.kind_of(each) == np.float64 for each in operands)
        if not arrays.sketch_of(operand).ndim and (function is operator.pow or not are_doubles):
            raise Boundary("pandas reads this single value, to make a Python number of it")
    elif isinstance(operand, Real) and isinstance(operand.value, np.integer | np.floating):
        return arrays.prologue.call(int if isinstance(operand.value, np.integer) else float, operand)
    return operand


def _refuse_zero_divisors(arrays: Arrays, function: Any, divisor: Traced, kinds: list[Any]) -> None:
    """If there is one, pandas gives float64 with infinities or NaNs."""
    computed_in = OPERATORS[function].resolve_dtypes((*kinds, None))[-1]
    if computed_in == np.float64 or (computed_in.kind == "f" and function is operator.mod):
        return
    is_number = isinstance(divisor, Real) and not arrays.is_array(divisor)
    if not (is_number and arrays.prologue.holds(bool, divisor)):  # type: ignore[arg-type]
        raise Boundary("a divisor could be zero, and then pandas changes the dtype")


def _uses_numexpr() -> bool:
    return "numexpr" in sys.modules and bool(_pandas().get_option("compute.use_numexpr"))


def _is_the_same_in_numexpr(function: Any, kinds: list[Any]) -> bool:
    """It widens narrow dtypes, and has powers and arithmetic on bools of its own."""
    dtypes = {np.dtype(kind).name for kind in kinds}
    if function is operator.pow:
        return kinds[1] is int and np.dtype(kinds[0]) == np.float64
    return dtypes <= {"float64", "int64"} or dtypes == (
        {"bool"} if function in _LOGICAL else {"bool", "float64"}
    )
