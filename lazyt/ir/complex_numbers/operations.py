"""The formula of each op that takes complex numbers. It gives a complex number, a real one or a truth."""

from collections.abc import Callable
from functools import partial

from lazyt.ir.complex_numbers import arithmetic, exponential, logarithm
from lazyt.ir.complex_numbers.power import power
from lazyt.ir.complex_numbers.reals import Complex, Real, choose, mirrored
from lazyt.ir.dtypes import FLOAT64


def _in_float64(function: Callable[[Complex], Complex]) -> Callable[[Complex], Complex]:
    def apply(z: Complex) -> Complex:
        result = function(z.each(lambda part: part.cast(FLOAT64)))
        return result.each(lambda part: part.cast(z.real.term.dtype))

    return apply


_WRITTEN_FOR_FLOAT64: dict[str, Callable[[Complex], Complex]] = {
    "exp2": exponential.exp2,
    "expm1": exponential.expm1,
    "tanh": exponential.tanh,
    "tan": mirrored(exponential.tanh),
    "log": logarithm.log,
    "log1p": logarithm.log1p,
    "log2": logarithm.log2,
    "log10": logarithm.log10,
    "asin": logarithm.asin,
    "asinh": mirrored(logarithm.asin),
    "acos": logarithm.acos,
    "acosh": logarithm.acosh,
    "atanh": logarithm.atanh,
    "atan": mirrored(logarithm.atanh),
}

# These round, so their bits are ours. All the others have NumPy's.
FUNCTIONS: dict[str, Callable[..., Complex]] = {
    **{name: _in_float64(function) for name, function in _WRITTEN_FOR_FLOAT64.items()},
    "exp": exponential.exp,
    "sinh": exponential.sinh,
    "sin": mirrored(exponential.sinh),
    "cosh": exponential.cosh,
    "cos": exponential.cos,
    "sqrt": logarithm.sqrt,
    "sign": arithmetic.sign,
    "pow": power,
}

FORMULAS: dict[str, Callable[..., Complex | Real]] = {
    **FUNCTIONS,
    "add": lambda a, b: Complex(a.real + b.real, a.imag + b.imag),
    "subtract": lambda a, b: Complex(a.real - b.real, a.imag - b.imag),
    "multiply": arithmetic.multiply,
    "multiply_without_fma": arithmetic.multiply_without_fma,
    "divide": arithmetic.divide,
    "reciprocal": arithmetic.reciprocal,
    "negative": lambda z: Complex(-z.real, -z.imag),
    "conj": lambda z: Complex(z.real, -z.imag),
    "abs": arithmetic.absolute,
    "rint": lambda z: z.each(lambda part: part("rint")),
    "where": choose,
    "equal": arithmetic.equal,
    "not_equal": lambda a, b: ~arithmetic.equal(a, b),
    "less": partial(arithmetic.ordered, "less"),
    "less_equal": partial(arithmetic.ordered, "less_equal"),
    "minimum": partial(arithmetic.extremum, largest=False, keeps_nan=True),
    "maximum": partial(arithmetic.extremum, largest=True, keeps_nan=True),
    "fmin": partial(arithmetic.extremum, largest=False, keeps_nan=False),
    "fmax": partial(arithmetic.extremum, largest=True, keeps_nan=False),
    "isnan": lambda z: z.has("isnan"),
    "isinf": lambda z: z.has("isinf"),
    "isfinite": lambda z: z.real("isfinite") & z.imag("isfinite"),
}
