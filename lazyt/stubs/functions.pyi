# Written by `make generate`. Do not edit.

from lazyt.tensor.tensor import Tensor
from typing import Any

def abs(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """abs(x, out=None, *, where=True, dtype=None): element by element."""
absolute = abs
def acos(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """acos(x, out=None, *, where=True, dtype=None): element by element."""
def acosh(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """acosh(x, out=None, *, where=True, dtype=None): element by element."""
def add(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None, alpha: Any = 1) -> Tensor:
    """add(x1, x2, out=None, *, where=True, dtype=None): element by element."""
arccos = acos
arccosh = acosh
def arcsin(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """asin(x, out=None, *, where=True, dtype=None): element by element."""
def arcsinh(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """asinh(x, out=None, *, where=True, dtype=None): element by element."""
def arctan(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """atan(x, out=None, *, where=True, dtype=None): element by element."""
def arctan2(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """atan2(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def arctanh(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """atanh(x, out=None, *, where=True, dtype=None): element by element."""
asin = arcsin
asinh = arcsinh
atan = arctan
atan2 = arctan2
atanh = arctanh
def bitwise_and(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """bitwise_and(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def bitwise_invert(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """bitwise_invert(x, out=None, *, where=True, dtype=None): element by element."""
def bitwise_left_shift(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """bitwise_left_shift(x1, x2, out=None, *, where=True, dtype=None): element by element."""
bitwise_not = bitwise_invert
def bitwise_or(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """bitwise_or(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def bitwise_right_shift(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """bitwise_right_shift(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def bitwise_xor(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """bitwise_xor(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def ceil(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """ceil(x, out=None, *, where=True, dtype=None): element by element."""
def conj(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """conj(x, out=None, *, where=True, dtype=None): element by element."""
conjugate = conj
def copysign(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """copysign(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def cos(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """cos(x, out=None, *, where=True, dtype=None): element by element."""
def cosh(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """cosh(x, out=None, *, where=True, dtype=None): element by element."""
def deg2rad(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """deg2rad(x, out=None, *, where=True, dtype=None): element by element."""
def degrees(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """rad2deg(x, out=None, *, where=True, dtype=None): element by element."""
def divide(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """divide(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def equal(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """equal(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def erf(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """erf(x, out=None, *, where=True, dtype=None): element by element."""
def erfc(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """erfc(x, out=None, *, where=True, dtype=None): element by element."""
def exp(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """exp(x, out=None, *, where=True, dtype=None): element by element."""
def exp2(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """exp2(x, out=None, *, where=True, dtype=None): element by element."""
def expm1(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """expm1(x, out=None, *, where=True, dtype=None): element by element."""
def fabs(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """fabs(x, out=None, *, where=True, dtype=None): element by element."""
def floor(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """floor(x, out=None, *, where=True, dtype=None): element by element."""
def floor_divide(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """floor_divide(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def fmax(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """fmax(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def fmin(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """fmin(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def fmod(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """fmod(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def frac(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """frac(x, out=None, *, where=True, dtype=None): element by element."""
def greater(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """greater(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def greater_equal(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """greater_equal(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def hypot(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """hypot(x1, x2, out=None, *, where=True, dtype=None): element by element."""
invert = bitwise_invert
def isfinite(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """isfinite(x, out=None, *, where=True, dtype=None): element by element."""
def isinf(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """isinf(x, out=None, *, where=True, dtype=None): element by element."""
def isnan(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """isnan(x, out=None, *, where=True, dtype=None): element by element."""
left_shift = bitwise_left_shift
def less(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """less(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def less_equal(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """less_equal(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def log(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """log(x, out=None, *, where=True, dtype=None): element by element."""
def log10(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """log10(x, out=None, *, where=True, dtype=None): element by element."""
def log1p(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """log1p(x, out=None, *, where=True, dtype=None): element by element."""
def log2(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """log2(x, out=None, *, where=True, dtype=None): element by element."""
def logaddexp(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """logaddexp(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def logical_and(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """logical_and(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def logical_not(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """logical_not(x, out=None, *, where=True, dtype=None): element by element."""
def logical_or(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """logical_or(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def logical_xor(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """logical_xor(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def maximum(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """maximum(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def minimum(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """minimum(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def mod(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """remainder(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def multiply(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """multiply(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def negative(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """negative(x, out=None, *, where=True, dtype=None): element by element."""
def nextafter(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """nextafter(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def not_equal(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """not_equal(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def percentile(x: Any, /, q: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, method: str = 'linear', keepdims: bool = False, *, weights: Any = None) -> Tensor:
    """The value with `q` parts in 100 of the data below it; NaN if any is NaN."""
def positive(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """positive(x, out=None, *, where=True, dtype=None): element by element."""
def pow(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """pow(x1, x2, out=None, *, where=True, dtype=None): element by element."""
power = pow
def quantile(x: Any, /, q: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, method: str = 'linear', keepdims: bool = False, *, weights: Any = None) -> Tensor:
    """The value with `q` parts in 1 of the data below it; NaN if any is NaN."""
rad2deg = degrees
radians = deg2rad
def reciprocal(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """reciprocal(x, out=None, *, where=True, dtype=None): element by element."""
remainder = mod
right_shift = bitwise_right_shift
def rint(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """rint(x, out=None, *, where=True, dtype=None): element by element."""
def rsqrt(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """rsqrt(x, out=None, *, where=True, dtype=None): element by element."""
def sigmoid(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """sigmoid(x, out=None, *, where=True, dtype=None): element by element."""
def sign(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """sign(x, out=None, *, where=True, dtype=None): element by element."""
def signbit(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """signbit(x, out=None, *, where=True, dtype=None): element by element."""
def sin(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """sin(x, out=None, *, where=True, dtype=None): element by element."""
def sinh(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """sinh(x, out=None, *, where=True, dtype=None): element by element."""
def sqrt(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """sqrt(x, out=None, *, where=True, dtype=None): element by element."""
def square(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """square(x, out=None, *, where=True, dtype=None): element by element."""
def subtract(x1: Any, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None, alpha: Any = 1) -> Tensor:
    """subtract(x1, x2, out=None, *, where=True, dtype=None): element by element."""
def tan(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """tan(x, out=None, *, where=True, dtype=None): element by element."""
def tanh(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """tanh(x, out=None, *, where=True, dtype=None): element by element."""
true_divide = divide
def trunc(x: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
    """trunc(x, out=None, *, where=True, dtype=None): element by element."""
