"""Math functions as inline vector code, for float32 and float64 vectors of any width.

Each is within 2 ULP of the true value over its whole domain and has C's special values; `fmod` and
the float16 conversions are exact. A lane's result depends on that lane's arguments alone. A function
may branch, so the builder's current block can differ after a call.
"""

from collections.abc import Callable

from lazyt.lower_cpu.builder import Value
from lazyt.lower_cpu.vecmath import algebraic, error_function, exponential, logarithm, power, trigonometric
from lazyt.lower_cpu.vecmath.half import half_to_float, to_half

__all__ = ["FUNCTIONS", "half_to_float", "to_half"]

FUNCTIONS: dict[str, Callable[..., Value]] = {
    "exp": exponential.exp,
    "exp2": exponential.exp2,
    "expm1": exponential.expm1,
    "sinh": exponential.sinh,
    "cosh": exponential.cosh,
    "tanh": exponential.tanh,
    "sigmoid": exponential.sigmoid,
    "log": logarithm.log,
    "log2": logarithm.log2,
    "log10": logarithm.log10,
    "log1p": logarithm.log1p,
    "asinh": logarithm.asinh,
    "acosh": logarithm.acosh,
    "atanh": logarithm.atanh,
    "sin": trigonometric.sin,
    "cos": trigonometric.cos,
    "tan": trigonometric.tan,
    "asin": trigonometric.asin,
    "acos": trigonometric.acos,
    "atan": trigonometric.atan,
    "atan2": trigonometric.atan2,
    "erf": error_function.erf,
    "erfc": error_function.erfc,
    "pow": power.power,
    "rsqrt": algebraic.rsqrt,
    "hypot": algebraic.hypot,
    "fmod": algebraic.fmod,
}
