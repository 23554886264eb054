"""Math functions as inline vector code, for float32 and float64 vectors of any width.

Each is within 2 ULP of the true value over its whole domain and has C's special values; `fmod` and
the float16 conversions are exact. A lane's result depends on that lane's arguments alone. A function
may branch, so the builder's current block can differ after a call.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

__all__ = ["FUNCTIONS", "WORTH_A_CALL", "cosine_and_sine", "fma", "half_to_float", "to_half"]

_FAMILIES = {
    "exponential": ("exp", "exp2", "expm1", "sinh", "cosh", "tanh", "sigmoid"),
    "logarithm": ("log", "log2", "log10", "log1p", "asinh", "acosh", "atanh", "xlogy"),
    "trigonometric": ("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    "error_function": ("erf", "erfc"),
    "gamma": ("gammaln",),
    "power": ("pow",),
    "algebraic": ("rsqrt", "hypot", "fmod"),
}


def _on_first_use(family: str, name: str) -> Callable[..., Any]:
    """A process whose kernels are all cached never imports these."""
    return lambda *arguments: getattr(import_module(f"{__name__}.{family}"), name)(*arguments)


FUNCTIONS = {
    name: _on_first_use(family, "power" if name == "pow" else name)
    for family, names in _FAMILIES.items()
    for name in names
}
WORTH_A_CALL = FUNCTIONS.keys() - {"rsqrt"}  # which is only a few instructions
half_to_float, to_half = _on_first_use("half", "half_to_float"), _on_first_use("half", "to_half")
fma, cosine_and_sine = _on_first_use("arithmetic", "fma"), _on_first_use("trigonometric", "cosine_and_sine")
