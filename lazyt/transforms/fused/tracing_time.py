"""What a script may still spend on tracing statements that could wait. Those have NumPy's bits either way."""

from collections.abc import Callable
from functools import wraps
from time import perf_counter
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_ADVANCE, _SHARE = 0.04, 0.04  # seconds, and a share of the time so far


class TracingTime:
    def __init__(self) -> None:
        self.began, self.spent = perf_counter(), 0.0

    @property
    def is_left(self) -> bool:
        return self.spent < _ADVANCE + _SHARE * (perf_counter() - self.began)

    def charged(self, function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @wraps(function)
        def timed(*args: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            start = perf_counter()
            try:
                return function(*args, **keywords)
            finally:
                self.spent += perf_counter() - start

        return timed


tracing_time = TracingTime()
