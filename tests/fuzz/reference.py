"""What a program must give: NumPy's bits, and a rule for each place where those are not promised.

A math function's bits do not depend on fusion, layout or lane. So lazyt computes it alone, on a plain
copy of the operands; that is held to the accuracy bound, and the program goes on with those bits.

A float sum is exact if its terms are small whole numbers. Any other is a `Range`, which comes from
the error bound of pairwise summation, and which a program returns but does not compute with.
"""

from functools import partial
from math import ceil, fsum, log2
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from scipy import special

import lazyt as lt
from tests.fuzz.tally import tally

UNARY_MATH = [
    "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "asin", "acos", "atan",
    "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
]  # fmt: skip
BINARY_MATH = ["atan2", "hypot", "pow"]
ULPS, COMPLEX_ULPS = 2, 4


class Mismatch(AssertionError):
    """`kind` stays the same while a failure is shrunk."""

    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


class Range(NamedTuple):
    like: np.ndarray  # NumPy's result, for its dtype, shape and layout
    low: np.ndarray  # NaN where the result must be NaN
    high: np.ndarray
    free: np.ndarray  # where some order of adding overflows, so that anything may result


def _wider(dtype):
    return np.longdouble if dtype == np.float64 else np.float64


def _like(result, values):
    """Other values, in the layout of a result of NumPy's, or as a scalar if that is one."""
    if isinstance(result, np.generic):
        return result.dtype.type(np.reshape(values, ())[()])
    result[...] = np.reshape(values, result.shape)
    return result


def _as_tensor(value):
    if isinstance(value, np.generic):
        return lt.asarray(np.array(value))[()]
    return lt.asarray(value.copy()) if isinstance(value, np.ndarray) else value


def _math(name, *operands):
    function = getattr(np, name)
    result = function(*operands)
    dtype = result.dtype
    if dtype.kind == "c" and result.size:
        return _complex_math(name, result, *operands)
    if dtype.kind != "f" or not result.size or name in ("sqrt", "sign"):
        return result
    flat = [np.broadcast_to(each, result.shape).astype(dtype).ravel() for each in operands]
    # A single exponent is kept as it is, as it may choose another algorithm, in NumPy too.
    alone = operands if name == "pow" and np.size(operands[1]) == 1 else flat
    got = getattr(lt, name)(*map(_as_tensor, alone)).numpy().flatten()
    true = function(*(each.astype(_wider(dtype)) for each in flat))
    largest = np.finfo(dtype).max
    ulp = np.spacing(np.minimum(abs(true).astype(dtype), np.nextafter(largest, dtype.type(0))))
    close = abs(np.clip(got, -largest, largest) - np.clip(true, -largest, largest)) <= ULPS * ulp
    close &= np.isfinite(true) | (got == true)
    good = np.where(np.isnan(true), np.isnan(got), close & (np.signbit(got) == np.signbit(true)))
    if not good.all():
        at = np.argmin(good)
        given = ", ".join(repr(each[at]) for each in flat)
        raise Mismatch("accuracy", f"{name}({given}) is {got[at]!r}, and should be {true[at]!r}")
    return _like(result, got)


def _complex_math(name, result, z):
    z = np.asarray(z, result.dtype).flatten()
    got, info = getattr(lt, name)(lt.asarray(z)).numpy(), np.finfo(result.dtype)
    if name not in ("exp2", "log1p"):  # NumPy's formulas for these lose too much to judge by
        true = getattr(np, name)(z.astype(np.clongdouble))
        allowed = COMPLEX_ULPS * np.maximum(abs(true) * info.eps, info.smallest_subnormal)
        if (wrong := np.isfinite(true.astype(z.dtype)) & ~(abs(got - true) <= allowed)).any():
            at = np.argmax(wrong)
            raise Mismatch("accuracy", f"{name}({z[at]!r}) is {got[at]!r}, and should be {true[at]!r}")
    return _like(result, got)


def _in_vector_loop(name, *operands, **keywords):
    """On complex numbers, NumPy's loops for scalars and for some strides round in another way."""
    result = getattr(np, name)(*operands, **keywords)
    dtype = np.result_type(*operands)
    if dtype.kind != "c" or keywords:
        return result
    flat = [np.tile(np.broadcast_to(each, result.shape).astype(dtype).ravel(), 2) for each in operands]
    return _like(result, getattr(np, name)(*flat)[: result.size])


def _sum_error(dtype, count):
    """Relative to the sum of magnitudes: a rounding for each level of pairs, and a block of eight."""
    adds_in = np.float32 if dtype == np.float16 else dtype
    return (ceil(log2(max(count, 1))) + 8) * float(np.finfo(adds_in).eps) / 2 + float(np.finfo(dtype).eps) / 2


def _finite(values):
    return np.where(np.isfinite(values), values, 0)


def _added(terms, axis, keepdims):
    """Where long double is double, as on Windows, NumPy's sum can be further off than we may be."""
    total = terms.sum(axis=axis, keepdims=keepdims)
    if np.finfo(np.longdouble).nmant > 52 or not np.isfinite(abs(terms).sum()):
        return total
    axes = normalize_axis_tuple(range(terms.ndim) if axis is None or not terms.ndim else axis, terms.ndim)
    rows = np.moveaxis(terms, axes, range(-len(axes), 0)).reshape(total.size, -1)
    return np.reshape([fsum(row) for row in rows.tolist()], total.shape)


def _summed(name, x, axis=None, keepdims=False, where=True, **keywords):
    axes = {"axis": axis, "keepdims": keepdims}
    result = getattr(np, name)(x, where=where, **axes, **keywords)
    dtype = result.dtype
    if dtype.kind != "f" or not np.size(x):
        return result
    count = x.size // result.size
    if name == "mean" and dtype == np.float16:
        dtype = np.dtype(np.float32)
    terms = np.where(where, x, 0).astype(dtype).astype(_wider(dtype))
    total, magnitude = _added(terms, **axes), abs(_finite(terms)).sum(**axes)
    divisor = count if name == "mean" else 1
    if np.all(magnitude < 1 << 24) and not np.any(_finite(terms) % 1):
        return _like(result, (total.astype(dtype).astype(np.float64) / divisor).astype(dtype))
    error = _sum_error(dtype, count) * magnitude / divisor
    if name == "mean":
        info = np.finfo(result.dtype)
        error = error + info.eps * abs(_finite(total)) / count + info.smallest_subnormal
    free = magnitude > np.finfo(dtype).max * 0.99
    return Range(result, total / divisor - error, total / divisor + error, free)


def _spread(name, x, axis=None, keepdims=False, ddof=0):
    """Two passes: an error in the mean adds its square to the variance."""
    axes = {"axis": axis, "keepdims": keepdims}
    result = getattr(np, name)(x, ddof=ddof, **axes)
    if not np.size(x):
        return result
    dtype, count, info = result.dtype, x.size // result.size, np.finfo(result.dtype)
    terms = np.asarray(x).astype(dtype).astype(_wider(dtype))
    squares = _added(np.square(terms - _added(terms, axis, True) / count), **axes)
    magnitude, relative = abs(_finite(terms)).sum(**axes), _sum_error(dtype, count) + 3 * float(info.eps)
    drift = relative * magnitude / count + info.smallest_subnormal
    underflow = 2 * count * float(info.smallest_subnormal)
    most = (squares + count * drift**2) * (1 + relative) + underflow
    least = np.maximum(squares * (1 - relative) - underflow, 0)
    free = (np.fmax(magnitude, most) > info.max * 0.99) | (count <= ddof)
    low, high = least / (count - ddof), most / (count - ddof)
    if name == "std":
        low, high = np.sqrt(low) * (1 - float(info.eps)), np.sqrt(high) * (1 + float(info.eps))
    return Range(result, low, high, free)


def _special(name, *operands):
    """SciPy's are less accurate than ours, so they only have to be near."""
    result = getattr(special, name)(*operands)
    flat = [np.broadcast_to(each, result.shape).ravel() for each in operands]
    got, want = getattr(lt.special, name)(*map(_as_tensor, flat)).numpy(), np.ravel(result)
    near = np.isclose(got, want, *[64 * np.finfo(got.dtype).eps] * 2, equal_nan=True)
    if not (good := near | (abs(flat[0]) < np.finfo(got.dtype).tiny)).all():  # where its gammaln overflows
        raise Mismatch("accuracy", f"{name} of {[each[np.argmin(good)] for each in flat]}")
    return _like(result, got)


class _Reference:
    """NumPy, but for the functions above."""

    special = SimpleNamespace(gammaln=partial(_special, "gammaln"), xlogy=partial(_special, "xlogy"))

    @staticmethod
    def round(x, decimals=0):
        result = np.round(x, decimals)
        return +x if result is x else result  # before 2.4, NumPy returns an integer array itself

    def __getattr__(self, name):
        if name in UNARY_MATH or name in BINARY_MATH or name in ("sqrt", "sign"):
            return partial(_math, name)
        if name in ("multiply", "square", "abs"):
            return partial(_in_vector_loop, name)
        if name in ("sum", "mean"):
            return partial(_summed, name)
        if name in ("var", "std"):
            return partial(_spread, name)
        return getattr(np, name)


reference = _Reference()


def _layout(array):
    """Strides in elements, where they mean anything."""
    return [stride for extent, stride in zip(array.shape, array.strides, strict=True) if extent > 1]


def _same_floats(got, want):
    return (got == want) & (np.signbit(got) == np.signbit(want)) | np.isnan(got) & np.isnan(want)


def compare(name, got, want, layout):
    """Any NaN matches any other, and byte order is ignored, as lazyt's new arrays are all native."""
    like = np.asarray(want.like if isinstance(want, Range) else want)
    if got.dtype.newbyteorder("=") != like.dtype.newbyteorder("="):
        raise Mismatch("dtype", f"{name} is {got.dtype}, and should be {like.dtype}")
    if got.shape != like.shape:
        raise Mismatch("shape", f"{name} is {got.shape}, and should be {like.shape}")
    if isinstance(want, Range):
        same = want.free | np.where(np.isnan(want.low), np.isnan(got), (want.low <= got) & (got <= want.high))
    elif like.dtype.kind == "f":
        same = _same_floats(got, like)
    elif like.dtype.kind == "c":
        same = _same_floats(got.real, like.real) & _same_floats(got.imag, like.imag)
    elif like.dtype.kind == "b":  # a byte that is neither 0 nor 1 is wrong
        same = got.view(np.uint8) == like.view(np.uint8)
    else:
        same = got == like
    if not same.all():
        at = tuple(map(int, np.argwhere(~same)[0]))
        wanted = f"from {want.low[at]} to {want.high[at]}" if isinstance(want, Range) else repr(like[at])
        wrong = f"{np.size(same) - same.sum()} of {like.size} differ"
        raise Mismatch("value", f"{name}{list(at)} is {got[at]!r}, and should be {wanted}; {wrong}")
    if layout and like.size and _layout(got) != _layout(like):
        raise Mismatch("layout", f"{name} {got.shape} has strides {got.strides}, and NumPy's {like.strides}")
    tally["arrays compared", "with strides" if layout else "without strides"] += 1
    if isinstance(want, Range):
        free = np.count_nonzero(np.broadcast_to(want.free, like.shape))
        tally["elements", "within a sum's bound"] += like.size - free
        tally["elements", "not compared, as a sum may overflow"] += free
    else:
        tally["elements", "bit for bit"] += like.size
