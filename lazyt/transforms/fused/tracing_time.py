"""What a script may still spend on tracing statements that could wait. Those have NumPy's bits either way."""

from collections.abc import Callable, Iterable
from functools import wraps
from time import perf_counter
from typing import ParamSpec, TypeVar

from lazyt.transforms.fused import costs

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_ADVANCE, _SHARE = 0.025, 0.04  # seconds, and a share of the time so far
_EARNED = 1.5e-10  # seconds for each element of an operation that waits, a fifth or so of NumPy's time
_AS_SLOW_AS_TRACING = 1 << 18  # elements, on which NumPy takes as long for a cheap step as tracing it does
# Our versions of these gain so much that it shows on smaller arrays.
_COSTLY_FUNCTIONS = {
    "angle", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "cbrt", "cos", "cosh",
    "erf", "erfc", "exp", "exp2", "expit", "expm1", "gammaln", "hypot", "log", "log10", "log1p", "log2",
    "logaddexp", "logsumexp", "sin", "sinc", "sinh", "tan", "tanh", "xlogy",
}  # fmt: skip


def many_elements_in_script(names: Iterable[str]) -> int:
    """From this size on, code with these names may use our own math and sums, so its tracing cannot wait."""
    return _AS_SLOW_AS_TRACING if _COSTLY_FUNCTIONS.isdisjoint(names) else costs.MANY_ELEMENTS


class TracingTime:
    def __init__(self) -> None:
        self.began, self.spent = perf_counter(), 0.0

    @property
    def is_left(self) -> bool:
        return self.spent < _ADVANCE + _SHARE * (perf_counter() - self.began)

    def note_waiting(self, elements: int, spent_before: float) -> None:
        """Work that waits brings its turn nearer. To charge for looking at it would put that off for ever."""
        self.spent = spent_before - _EARNED * elements

    def charged(self, function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @wraps(function)
        def timed(*args: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            start, spent = perf_counter(), self.spent  # it may call another that is charged
            try:
                return function(*args, **keywords)
            finally:
                self.spent = spent + perf_counter() - start

        return timed


tracing_time = TracingTime()
