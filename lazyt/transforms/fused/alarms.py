"""Wakes statements that were given up on for their small arrays, when a larger one arrives.

Arguments, attributes and globals need no alarm, as their sizes choose the variant. What a call or a loop
gives is seen when it is assigned, or used in the same statement.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lazyt.transforms.fused.labelled.kinds import size_of
from lazyt.transforms.fused.values import Path

_FEW = 256  # elements; nothing is gained on these, even where two such arrays broadcast


class Alarm:
    """Of one variable, attribute or call."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._limits: dict[Path, int] = {}  # by the steps from the variable to an array

    def arm(self, steps: Path, size: int) -> None:
        self._limits = self._limits | {steps: max(2 * size, _FEW, self._limits.get(steps, 0))}

    def check(self, assigned: Any) -> bool:
        for steps, limit in self._limits.items():
            value = _reached(assigned, steps) if steps else assigned
            if (size := value.size if type(value) is np.ndarray else size_of(value) or 0) > limit:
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
