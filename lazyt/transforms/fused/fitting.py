"""The functions that fits need, as the tracer meets them: look-ups, convolutions and SciPy's `logsumexp`."""

import sys
from typing import Any

import numpy as np

from lazyt.functions import special
from lazyt.functions.searching import SMALL_TABLE, is_sorted, numpy_is_quicker
from lazyt.tensor.checks import Check, require
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.fused.arrays import Arrays
from lazyt.transforms.fused.objects import Objects
from lazyt.transforms.fused.recipe import Given
from lazyt.transforms.fused.values import Boundary, Built, Real, Traced

# The parameters that take arrays, which are often given lists.
_OPERANDS: dict[Any, tuple[str, ...]] = {
    np.convolve: ("a", "v"),
    np.correlate: ("a", "v"),
    np.interp: ("x", "xp", "fp"),
    np.searchsorted: ("a", "v"),
}
_TABLES: dict[Any, str] = {np.interp: "xp", np.searchsorted: "a"}


def logsumexp(a: Any, *args: Any, **keywords: Any) -> Any:
    """A step, which runs on tensors as well as on ndarrays."""
    module = special if isinstance(a, Tensor) else sys.modules["scipy.special"]
    return module.logsumexp(a, *args, **keywords)


def _refuse_unsorted(table: np.ndarray) -> None:
    if not is_sorted(table):
        raise ValueError("the table is not sorted")


def checked_table(table: Any) -> Any:
    """A step for a table that the region makes. A replay is abandoned unless it is sorted."""
    table = table.copy()
    if isinstance(table, Tensor) and table._node.form.device.notes_checks:
        require(Check([table._node], _refuse_unsorted))
    return table


def _is_small_and_sorted(table: np.ndarray, *written: np.ndarray) -> bool:
    is_small = table.ndim == 1 and table.size <= SMALL_TABLE and table.dtype.kind in "biuf"
    return is_small and is_sorted(table) and not any(np.may_share_memory(table, each) for each in written)


class Fitting:
    def __init__(self, arrays: Arrays, objects: Objects) -> None:
        self.arrays, self.objects, self.prologue = arrays, objects, arrays.prologue

    def call(self, function: Any, args: list[Traced], keywords: dict[str, Traced]) -> Traced | None:
        """None for any other function."""
        arrays = self.arrays
        if special.is_scipys_logsumexp(function):
            if not (args and arrays.is_array(args[0])):
                raise Boundary("it is given no array")
            options = {name: arrays._argument(value) for name, value in keywords.items()}
            return arrays.add(logsumexp, *map(arrays._argument, args), keywords=options)
        if type(function) is not type(np.interp) or function not in _OPERANDS:
            return None
        names, keywords = _OPERANDS[function], dict(keywords)
        given = [*args, *(keywords.pop(name) for name in names[len(args) :])]
        operands = dict(zip(names, map(self._as_array, given), strict=False))
        match function is np.interp, operands.get("xp"), operands.get("x"):
            case True, Real() as table, Real() as keys if self.prologue.holds(numpy_is_quicker, table, keys):
                raise Boundary("it is a library call")
        if function in _TABLES:
            operands[_TABLES[function]] = self._sorted(operands[_TABLES[function]])
        return arrays.call(function, [*operands.values(), *given[len(names) :]], keywords)

    def _as_array(self, value: Traced) -> Traced:
        if isinstance(value, Real) and self.prologue.type_of(value) in (list, tuple):
            value = self.objects.opened(value)
        if isinstance(value, Built) and value.kind in (list, tuple):
            value = self.objects.calculate(np.array, [Built(tuple, value.items)], is_new=True)
        if not self.arrays.is_array(value):
            raise Boundary("it is a library call")
        return value

    def _sorted(self, table: Traced) -> Traced:
        """In any other, what NumPy finds depends on the keys before."""
        arrays = self.arrays
        if not isinstance(table, Real):
            return arrays.add(checked_table, arrays.source_of(table))
        written: list[Any] = [arrays.traced[Given(place)] for place in arrays.recipe.written_arrays]
        if not self.prologue.holds(_is_small_and_sorted, table, *written):
            raise Boundary("it needs values: the table is long, or may not be sorted")
        return table
