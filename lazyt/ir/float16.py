"""float16 arithmetic, lowered to float32 with explicit roundings.

As in NumPy, an op widens its operands, runs in float32, composite or not, and rounds once. What is left
for a back end is a storage format: to load and store it, to reinterpret it as an integer, to widen it
to float32, and to round a float32 or a float64 to it in one step.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

import numpy as np

from lazyt.ir import expansions
from lazyt.ir.dtypes import FLOAT16, FLOAT32, FLOAT64, DType, supported
from lazyt.ir.ops import OPS
from lazyt.ir.reductions import REDUCTIONS, Accumulation

if TYPE_CHECKING:
    from lazyt.ir.body import Body, Term

_BITS = supported("int16")
_SIGN, _MAGNITUDE = -0x8000, 0x7FFF
with np.errstate(invalid="ignore"):  # they do on ARM, unlike those of wider floats
    _NEGATIVES_BECOME_ZERO = not np.array(-1, FLOAT16).astype(np.uint8)
_STEPS_BETWEEN_ZEROS = bool(np.signbit(np.nextafter(np.float16(0.0), np.float16(-0.0))))


def constant(k: Body, op: str, detail: Hashable, dtype: DType) -> Term:
    return k.cast(k.add(op, FLOAT32, detail=detail), dtype)


def cast(k: Body, x: Term, dtype: DType) -> Term:
    """To float16 or from it."""
    if x.dtype is FLOAT16:
        wide = k.add("cast", FLOAT32, [x])
        if dtype.kind == "u" and dtype.itemsize < 4 and _NEGATIVES_BECOME_ZERO:
            wide = k.cast(wide, supported("uint32"))
        return k.cast(wide, dtype)
    # An integer that float32 rounds is infinite in float16, so only a float64 could be rounded twice.
    return k.add("cast", FLOAT16, [x if x.dtype is FLOAT64 else k.cast(x, FLOAT32)])


def reduce(k: Body, name: str, x: Term) -> Term:
    reduction, wide = REDUCTIONS[name], k.cast(x, FLOAT32)
    if reduction.finds_position:
        return k.reduce(name, wide)
    if reduction.accumulation(FLOAT32) is Accumulation.ACCURATE_SUM:  # its total is rounded just once
        return k.cast(k.add("reduce", FLOAT64, [wide], name), FLOAT16)
    return k.cast(k.reduce(name, wide), FLOAT16)


def scan(k: Body, name: str, x: Term) -> Term:
    """NumPy rounds every total, so the back end must: it alone sees one step follow another."""
    return k.add("scan", FLOAT16, [k.cast(x, FLOAT32)], name)


def accumulated_in(name: str, dtype: DType) -> DType:
    """The dtype for a reduction's partial results. NumPy rounds only the total of float16 values."""
    return FLOAT32 if dtype is FLOAT16 and not REDUCTIONS[name].beats else dtype


def apply(k: Body, name: str, *terms: Term) -> Term:
    if name in _SPECIAL:
        return _SPECIAL[name](k, *terms)
    return _through_float32(k, name, *terms)


def _through_float32(k: Body, name: str, *terms: Term) -> Term:
    widened = [k.cast(term, FLOAT32) for term in terms]
    result = k(name, *widened)
    if result in widened:  # a copy, which keeps even a signalling NaN
        return terms[widened.index(result)]
    return result if OPS[name].is_predicate else k.cast(result, FLOAT16)


def _bits(k: Body, x: Term) -> Term:
    return k.add("reinterpret", _BITS, [x])


def _from_bits(k: Body, bits: Term) -> Term:
    return k.add("reinterpret", FLOAT16, [bits])


def _absolute(k: Body, x: Term) -> Term:
    return _from_bits(k, k("bitwise_and", _bits(k, x), _MAGNITUDE))


def _copysign(k: Body, a: Term, b: Term) -> Term:
    magnitude, sign = k("bitwise_and", _bits(k, a), _MAGNITUDE), k("bitwise_and", _bits(k, b), _SIGN)
    return _from_bits(k, k("bitwise_or", magnitude, sign))


def _nextafter(k: Body, a: Term, b: Term) -> Term:
    """From one zero to the other, NumPy gave the first until version 2.5."""
    result = expansions.nextafter(k, a, b)
    return result if _STEPS_BETWEEN_ZEROS else k("where", k("equal", a, b), a, result)


_SPECIAL: dict[str, Callable[..., Term]] = {
    # These move bits, as a conversion could change a NaN's.
    "where": lambda k, condition, a, b: _from_bits(k, k("where", condition, _bits(k, a), _bits(k, b))),
    "negative": lambda k, x: _from_bits(k, k("bitwise_xor", _bits(k, x), _SIGN)),
    "abs": _absolute,
    "fabs": _absolute,
    "copysign": _copysign,
    "signbit": lambda k, x: k("less", _bits(k, x), 0),
    # Of two zeros NumPy keeps the first in float16, on every processor.
    "minimum": lambda k, a, b: _through_float32(k, "at_most", b, a),
    "maximum": lambda k, a, b: _through_float32(k, "at_least", b, a),
    "fmin": expansions.ignoring_nan("minimum"),
    "fmax": expansions.ignoring_nan("maximum"),
    "nextafter": _nextafter,
}
