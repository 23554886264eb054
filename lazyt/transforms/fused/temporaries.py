"""Finds the complex products whose operands NumPy may exchange.

For `a * (b + c)` on large arrays, NumPy saves memory by running `temporary *= a`. The two orders round
differently, and kernels keep the one that was written, so such a product lacks NumPy's very bits.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lazyt.transforms.fused.values import Pending, Real, Selected, Traced

if TYPE_CHECKING:
    from lazyt.transforms.fused.tracer import Tracer


def _lies_on_an_axis(number: complex) -> bool:
    """Then half of the products are zero, and the order does not matter."""
    return not (number.real and number.imag)


class Temporaries:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._arrays = tracer, tracer.arrays
        self._latest: tuple[Traced, int] | None = None  # a call's result, and the count of operations then

    def note(self, result: Traced) -> Traced:
        self._latest = result, self._tracer.operation_count
        return result

    def _owns_memory(self, value: Traced) -> bool:
        outcome = isinstance(value, Pending) and self._arrays.recipe.steps[value.step].outcome
        return not outcome.view_of if outcome else isinstance(value, Selected)

    def _may_be_temporary(self, right: Traced) -> bool:
        """One that the operation just before gave, in this region or before it."""
        if isinstance(right, Real):
            return self._tracer.operation_count == 1
        return self._latest == (right, self._tracer.operation_count - 1) and self._owns_memory(right)

    def _is_surely_temporary(self, left: Traced) -> bool:
        tracer = self._tracer
        held = [*tracer.assigned.values(), *(store.value for store in tracer.objects.stores)]
        is_hidden = tracer.depth or not all(isinstance(each, Real | Pending | Selected) for each in held)
        return self._owns_memory(left) and not is_hidden and left not in held

    def _layout(self, value: Traced) -> Any:
        """An array's dtype and shape, or else None."""
        value = value.whole if isinstance(value, Selected) else value
        array = self._arrays.sketch_of(value) if self._arrays.is_array(value) else None
        return None if array is None else (array.dtype, array.shape)

    def may_exchange(self, left: Traced, right: Traced) -> bool:
        second = self._may_be_temporary(right) and left is not right and self._layout(right)
        if not second or second[0].kind != "c":
            return False
        if first := self._layout(left):
            uses_left = first == second and self._is_surely_temporary(left)
            return first[0].kind == "c" and first[1] in (second[1], ()) and not uses_left
        if not isinstance(left, Real) or not isinstance(left.value, complex | np.complex64):
            return False
        return not self._arrays.prologue.holds(_lies_on_an_axis, left)
