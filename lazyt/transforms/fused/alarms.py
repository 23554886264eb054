"""Wakes statements that were given up on for their small arrays, when a larger one arrives.

What a function finds when it is called needs no alarm, as those sizes choose the variant. What a call
or a loop gives is seen when it is assigned, or used in the same statement.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from lazyt.transforms.fused.labelled.kinds import size_of
from lazyt.transforms.fused.values import Path

_FEW = 256  # elements; nothing is gained on these, even where two such arrays broadcast
_FEW_ROWS = 16


class Alarm:
    """Of one variable, attribute or call."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._limits: dict[Path, int] = {}  # by the steps from the variable to an array
        self._own_limit = self._count_limit = sys.maxsize  # for an array or an integer in the variable itself

    def arm(self, steps: Path, size: int) -> None:
        self._limits = self._limits | {steps: max(2 * size, _FEW, self._limits.get(steps, 0))}
        self._own_limit = self._limits.get((), sys.maxsize)

    def arm_for_counts(self) -> None:
        """For an integer that may be the length of a new array."""
        if self._count_limit == sys.maxsize:
            self._count_limit = _FEW_ROWS

    def check(self, assigned: Any) -> bool:
        """Loops over rows notice every line here."""
        if type(assigned) is ndarray:
            if assigned.size <= self._own_limit:
                return False
        elif type(assigned) is int and assigned <= self._count_limit:
            return False
        return self._rings(assigned)

    def _rings(self, assigned: Any) -> bool:
        if type(assigned) in (int, np.intp) and assigned > self._count_limit:
            self._count_limit = 2 * int(assigned)
            self._wake()
            return True
        for steps, limit in self._limits.items():
            if (size := size_of(_reached(assigned, steps)) or 0) > limit:
                self.arm(steps, size)
                self._wake()
                return True
        return False


def _reached(value: Any, steps: Path) -> Any:
    try:
        for owner, step in steps:
            if type(value) is not owner:
                return None
            value = value[step[0]] if type(step) is tuple else getattr(value, step)
    except (AttributeError, LookupError):
        return None
    return value
