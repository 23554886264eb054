"""Complex numbers, lowered to pairs of reals.

What is left for a back end is a storage format: to load and store it, to take it apart with `real` and
`imag`, and to put it together with `complex`. It also has `cis`, and the running state of a product.
"""

from __future__ import annotations

from collections.abc import Hashable
from math import nan
from typing import TYPE_CHECKING, NamedTuple

from lazyt.ir.complex_numbers.reals import Complex, Real, where
from lazyt.ir.dtypes import BOOL, DType, part_of
from lazyt.ir.ops import OPS
from lazyt.ir.reductions import REDUCTIONS

if TYPE_CHECKING:
    from lazyt.ir.body import Body, Term

MULTIPLIED_OUT = 100  # NumPy's `power` multiplies, for whole exponents below this size


class ScalarPart(NamedTuple):
    """A scalar parameter that is the "real" or the "imag" of the number in a slot."""

    slot: int
    name: str


def constant(k: Body, op: str, detail: Hashable, dtype: DType) -> Term:
    """A literal is real."""
    if isinstance(detail, int):
        parts = [k.add(op, part_of(dtype), detail=ScalarPart(detail, name)) for name in Complex._fields]
    else:
        parts = [k.add(op, part_of(dtype), detail=detail), k.literal(0, part_of(dtype))]
    return k.add("complex", dtype, parts)


def cast(k: Body, x: Term, dtype: DType) -> Term:
    """To a complex dtype or from one."""
    if x.dtype.kind != "c":
        real = Real(k, x).cast(part_of(dtype))
        return Complex(real, real.like(0)).term
    z = Complex.of(k, x)
    if dtype.kind == "c":
        return z.each(lambda part: part.cast(part_of(dtype))).term
    return (~z.is_zero if dtype is BOOL else z.real.cast(dtype)).term


def apply(k: Body, name: str, *terms: Term) -> Term:
    from lazyt.ir.complex_numbers.operations import FORMULAS  # which most programs never need

    if name in FORMULAS:
        return FORMULAS[name](*(Complex.of(k, x) if x.dtype.kind == "c" else Real(k, x) for x in terms)).term
    expand = OPS[name].expand
    expanded = expand and expand(k, *terms)
    assert expanded, f"{name} has no formula for complex numbers"
    return expanded


def reduce(k: Body, name: str, x: Term) -> Term:
    reduction, z = REDUCTIONS[name], Complex.of(k, x)

    def over_row(name: str, value: Real) -> Real:
        return Real(k, k.reduce(name, value.term))

    if reduction.combine == "multiply":
        return k.add("reduce", x.dtype, [x], name)
    if not reduction.beats:
        return z.each(lambda part: over_row(name, part)).term
    # One pass finds the extreme real part, and the next looks among those that have it. A NaN beats all.
    extreme, has_nan = "max" if reduction.seeks_largest else "min", z.has("isnan")
    leads = has_nan | z.real.equals(over_row(extreme, where(has_nan, nan, z.real)))
    best = z.each(lambda part: over_row(extreme, where(leads, part, reduction.start(x.dtype))))
    if reduction.finds_position:
        return over_row("argmax", has_nan | (leads & z.imag.equals(best.imag))).term
    return best.term


def scan(k: Body, name: str, x: Term) -> Term:
    assert name == "sum", "no other scan takes the parts one at a time"
    return Complex.of(k, x).each(lambda part: Real(k, k.scan(name, part.term))).term


def has_numpys_bits(name: str) -> bool:
    """Of an op on complex numbers."""
    from lazyt.ir.complex_numbers.operations import FUNCTIONS

    return name not in FUNCTIONS
