"""`a[mask] = b[mask] * 2`, as the tracer meets it: computed everywhere, and stored where the mask is."""

from typing import Any

import numpy as np

from lazyt.transforms.fused.arrays import IN_PLACE, Arrays, is_numpys_ufunc
from lazyt.transforms.fused.values import Boundary, Real, Selected, Traced

_SPARSE = 16  # NumPy visits only the chosen elements, which is quicker if at most one in this many is


def select(array: Any, mask: Any) -> Any:
    if not array.ndim or array.shape != mask.shape:
        raise Boundary("the mask does not choose single elements")
    return array[...]


def _assign(array: Any, mask: Any, whole: Any) -> None:
    np.copyto(select(array, mask), whole, where=mask)


def _is_dense(mask: np.ndarray) -> bool:
    return bool(np.count_nonzero(mask) * _SPARSE > mask.size)


class Masks:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    def is_mask(self, key: Traced) -> bool:
        if not self.arrays.is_array(key) or self.arrays.sketch_of(key).dtype.kind != "b":
            return False
        if isinstance(key, Real):
            prologue = self.arrays.prologue
            is_dense = prologue.read(f"{prologue.constant(_is_dense).name}({key.name})", _is_dense(key.value))
            if not prologue.same_object(is_dense):
                raise Boundary("the mask is sparse")
        return True

    def _whole(self, value: Traced, mask: Traced) -> Traced:
        if isinstance(value, Selected):
            is_same = self.arrays.recipe.are_equal(*map(self.arrays.source_of, (value.mask, mask)))
            if not is_same or value.write_count != self.arrays.recipe.write_count:
                raise Boundary("other elements may be chosen")
            return value.whole
        if self.arrays.is_array(value) and self.arrays.sketch_of(value).ndim:
            raise Boundary("how many elements are chosen is not known")
        return value

    def item(self, array: Traced, mask: Traced) -> Traced:
        sources = map(self.arrays.source_of, (array, mask))
        return Selected(self.arrays.add(select, *sources), mask, self.arrays.recipe.write_count)

    def apply(self, function: Any, args: list[Traced]) -> Traced:
        """An operator, or one of NumPy's ufuncs."""
        arrays, mask = self.arrays, next(each.mask for each in args if isinstance(each, Selected))
        wholes = [self._whole(each, mask) for each in args]
        if is_numpys_ufunc(function) and len(args) == function.nin and not function.signature:
            whole = arrays.call(function, wholes, {})
        else:
            whole = arrays.operate(IN_PLACE.get(function, function), wholes)
        if not arrays.sketch.work[-1].is_exact:
            raise Boundary("NumPy would do the other elements too, and might warn of them")
        if function not in IN_PLACE:
            return Selected(whole, mask, self.arrays.recipe.write_count)
        if (
            not isinstance(args[0], Selected)
            or arrays.sketch_of(whole).dtype != arrays.sketch_of(wholes[0]).dtype
        ):
            raise Boundary("the result would be cast")
        args[0].whole = whole
        return args[0]

    def assign(self, array: Traced, mask: Traced, value: Traced) -> Traced:
        arrays, whole = self.arrays, self._whole(value, mask)
        if not isinstance(value, Selected):
            return arrays.assign(array, mask, value, is_masked=True)
        return arrays.add(_assign, *map(arrays.source_of, (array, mask, whole)))
