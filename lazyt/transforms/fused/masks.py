"""`a[mask]`, as the tracer meets it: computed everywhere, and then stored or reduced where the mask is."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from lazyt.tensor.checks import Check, require, settle
from lazyt.tensor.selections import LONGEST_ROW, by_library
from lazyt.transforms.fused.arrays import IN_PLACE, OPERATORS, Arrays, is_numpys_ufunc
from lazyt.transforms.fused.values import Bound, Boundary, Real, Selected, Traced, Unsized

_SPARSE = 16  # NumPy visits only the chosen elements, which is quicker if at most one in this many is
_SAMPLE = 1000  # elements
_TOTALS = ("all", "any", "prod", "sum")  # the others warn or raise if nothing is chosen
_REDUCTIONS = (*_TOTALS, "max", "mean", "min", "std", "var")
_BY_FUNCTION = {getattr(np, name): name for name in _REDUCTIONS} | {np.amax: "max", np.amin: "min"}


# Steps. Each takes ndarrays or tensors.


def select(array: Any, mask: Any) -> Any:
    row = array.shape[mask.ndim :]
    if not mask.ndim or array.shape[: mask.ndim] != mask.shape or len(row) > 1 or sum(row) > LONGEST_ROW:
        raise Boundary("the mask chooses neither single elements nor short rows")
    return array[...]


def _assign(array: Any, mask: Any, whole: Any) -> None:
    np.copyto(select(array, mask), whole, where=mask if mask.ndim == array.ndim else mask[..., None])


def _in_place_of(result: Any, operand: Any) -> Any:
    if (result.dtype, result.shape) != (operand.dtype, operand.shape):
        raise Boundary("the result would be cast, or not fit")
    return result[...]


def compact(whole: Any, mask: Any) -> Any:
    return by_library(whole, mask)


def _refuse_nothing(is_any_chosen: Any) -> None:
    if not is_any_chosen:
        raise ValueError("nothing is chosen")


def _unless_sparse(mask: Any) -> Any:
    """Costly work on every element pays only if a fair share is chosen. A sample of the mask tells."""
    if not isinstance(mask, np.ndarray):
        per_axis = round(_SAMPLE ** (1 / mask.ndim))
        sample = mask[tuple(slice(None, None, extent // per_axis | 1) for extent in mask.shape)]
        size = sample.size

        def test(count: np.ndarray) -> None:
            if count * _SPARSE <= size:
                raise ValueError("the mask is sparse")

        settle([Check([sample.sum()._node], test)])
    return mask[...]


@cache
def _reduction(name: str) -> Callable[..., Any]:
    def reduce_selection(whole: Any, mask: Any, *args: Any, **keywords: Any) -> Any:
        chosen = by_library(whole, mask)
        if name not in _TOTALS and isinstance(chosen, np.ndarray):
            _refuse_nothing(chosen.size)
        elif name not in (*_TOTALS, "max", "min"):  # which check this themselves
            require(Check([mask.any()._node], _refuse_nothing))
        return getattr(chosen, name)(*args, **keywords)

    return reduce_selection


def _is_dense(mask: np.ndarray) -> bool:
    return bool(np.count_nonzero(mask) * _SPARSE > mask.size)


class Masks:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._sampled: set[Traced] = set()

    def is_mask(self, key: Traced) -> bool:
        if not self.arrays.is_array(key) or self.arrays.sketch_of(key).dtype.kind != "b":
            return False
        if isinstance(key, Real):
            prologue = self.arrays.prologue
            is_dense = prologue.read(f"{prologue.constant(_is_dense).name}({key.name})", _is_dense(key.value))
            if not prologue.same_object(is_dense):
                raise Boundary("the mask is sparse")
        return True

    def _whole(self, value: Traced, mask: Traced, rank: int) -> Traced:
        """`rank` is that of the arrays that the mask chooses from."""
        arrays = self.arrays
        if isinstance(value, Selected):
            is_same = arrays.recipe.are_equal(*map(arrays.source_of, (value.mask, mask)))
            if not is_same or value.write_count != arrays.recipe.write_count:
                raise Boundary("other elements may be chosen")
            if arrays.sketch_of(value.whole).ndim == rank:
                return value.whole
        elif not arrays.is_array(value) or arrays.sketch_of(value).ndim <= rank - arrays.sketch_of(mask).ndim:
            return value
        raise Boundary("how many elements are chosen is not known")

    def _wholes(self, args: list[Traced]) -> tuple[list[Traced], Traced]:
        first = next(each for each in args if isinstance(each, Selected))
        rank = self.arrays.sketch_of(first.whole).ndim
        return [self._whole(each, first.mask, rank) for each in args], first.mask

    def _selected(self, whole: Traced, mask: Traced) -> Selected:
        """After the step that gave `whole`."""
        self.arrays.note_predicated()
        if not (self.arrays.sketch.work[-1].is_exact or isinstance(mask, Real) or mask in self._sampled):
            self._sampled.add(mask)
            self.arrays.add(_unless_sparse, self.arrays.source_of(mask))
        return Selected(whole, mask, self.arrays.recipe.write_count)

    def item(self, array: Traced, mask: Traced) -> Traced:
        sources = map(self.arrays.source_of, (array, mask))
        return self._selected(self.arrays.add(select, *sources), mask)

    def method(self, selected: Selected, name: str) -> Traced:
        if name not in (*_REDUCTIONS, "astype"):
            raise Boundary("the method needs the chosen elements")
        return Bound(name, selected)

    def call_method(
        self, selected: Selected, name: str, args: list[Traced], keywords: dict[str, Traced]
    ) -> Traced:
        arrays, ((whole,), mask) = self.arrays, self._wholes([selected])
        if name == "astype" and not keywords and len(args) == 1:
            return self._selected(arrays.call_method(whole, name, args, {}), mask)
        if name == "astype" or len(args) > 1 or keywords.keys() - {"axis", "ddof", "dtype"}:
            raise Boundary("the arguments are not understood")
        options = {key: arrays._argument(value) for key, value in keywords.items()}
        return arrays.add(_reduction(name), *map(arrays._argument, (whole, mask, *args)), keywords=options)

    def call(self, function: Any, args: list[Traced], keywords: dict[str, Traced]) -> Traced:
        """An operator or one of NumPy's functions, with a selection among its arguments."""
        if function in _BY_FUNCTION and isinstance(args[0], Selected):
            return self.call_method(args[0], _BY_FUNCTION[function], args[1:], keywords)
        if keywords:
            raise Boundary("the arguments are not understood")
        arrays, (wholes, mask) = self.arrays, self._wholes(args)
        is_ufunc = is_numpys_ufunc(function) and len(args) == function.nin and not function.signature
        if is_ufunc or (function in (np.where, np.clip) and len(args) == 3):
            return self._selected(arrays.call(function, wholes, {}), mask)
        if IN_PLACE.get(function, function) not in OPERATORS:
            raise Boundary("it needs the chosen elements")
        result = self._selected(arrays.operate(IN_PLACE.get(function, function), wholes), mask)
        if function not in IN_PLACE:
            return result
        if not isinstance(args[0], Selected):
            raise Boundary("how many elements are chosen is not known")
        args[0].whole = arrays.add(_in_place_of, *map(arrays.source_of, (result.whole, wholes[0])))
        return args[0]

    def assign(self, array: Traced, mask: Traced, value: Traced) -> Traced:
        arrays = self.arrays
        whole = self._whole(value, mask, arrays.sketch_of(array).ndim)
        if not isinstance(value, Selected):
            return arrays.assign(array, mask, value)
        return arrays.add(_assign, *map(arrays.source_of, (array, mask, whole)))


def can_compact(arrays: Arrays, selected: Selected) -> bool:
    """Whether the region could end here, with the chosen elements as a result."""
    return not arrays.recipe.written_arrays and selected.write_count == arrays.recipe.write_count


def compacted(arrays: Arrays, selected: Selected) -> Unsized:
    assert can_compact(arrays, selected)
    return arrays.add_unsized(compact, *map(arrays.source_of, (selected.whole, selected.mask)))
