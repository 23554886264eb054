"""How each public function runs, for the reference page. Unmarked functions compute nothing."""

from collections.abc import Callable
from typing import Any

from lazyt.tensor.tensor import Function

RUNS_AS: dict[Callable[..., Any], str] = {}


def _marker(how: str) -> Callable[[Function], Function]:
    def mark(function: Function) -> Function:
        RUNS_AS[function] = how
        return function

    return mark


fuses = _marker("fuses")
is_view = _marker("view")
calls_library = _marker("library call")
