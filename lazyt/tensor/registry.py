"""How each function runs, for the reference and for NumPy's table. Unmarked functions compute nothing."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any

from lazyt.tensor.tensor import Function


class RunsAs(StrEnum):
    FUSED = "fuses"
    FUSED_AT_ONCE = "fuses, at its line"  # the result's shape or errors depend on values
    FUSED_IF_SMALL = "fuses if small"  # and is a library call otherwise
    VIEW = "view"
    LIBRARY_CALL = "library call"
    HOST_CALL = "host call"  # reads the values into Python
    METADATA = "metadata"  # looks only at shapes, dtypes and flags


RUNS_AS: dict[Callable[..., Any], RunsAs] = {}


def _marker(how: RunsAs) -> Callable[[Function], Function]:
    def mark(function: Function) -> Function:
        RUNS_AS[function] = how
        return function

    return mark


fuses = _marker(RunsAs.FUSED)
fuses_at_once = _marker(RunsAs.FUSED_AT_ONCE)
fuses_if_small = _marker(RunsAs.FUSED_IF_SMALL)
is_view = _marker(RunsAs.VIEW)
calls_library = _marker(RunsAs.LIBRARY_CALL)
