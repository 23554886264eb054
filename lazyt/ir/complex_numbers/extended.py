"""Numbers of about twice float64's precision, for the steps whose rounding a later one would magnify."""

from __future__ import annotations

from dataclasses import dataclass
from math import log, pi

from lazyt.ir.complex_numbers.reals import Real, fma, where

# Each as the nearest float64, and the rest.
LN2 = log(2), 2.3190468138462996e-17
QUARTER_PI = pi / 4, 3.061616997868383e-17


@dataclass(frozen=True)
class Extended:
    """`rounded` is what plain arithmetic gives, infinities and signed zeros too; `error` is what it lost."""

    rounded: Real
    error: Real | None = None

    def like(self, other: Operand) -> Extended:
        if isinstance(other, tuple):
            return Extended(*map(self.rounded.like, other))
        return other if isinstance(other, Extended) else Extended(self.rounded.like(other))

    @property
    def correction(self) -> Real:
        """The error, which means nothing once a step has overflowed."""
        return self.rounded.like(0) if self.error is None else where(self.error("isfinite"), self.error, 0)

    @property
    def value(self) -> Real:
        return where(self.correction.equals(0), self.rounded, self.rounded + self.correction)

    def scaled(self, power_of_two: Real | float) -> Extended:
        return Extended(
            self.rounded * power_of_two, None if self.error is None else self.error * power_of_two
        )

    def __neg__(self) -> Extended:
        return Extended(-self.rounded, None if self.error is None else -self.error)

    def __add__(self, operand: Operand) -> Extended:
        other = self.like(operand)
        a, b = self.rounded, other.rounded
        total = a + b
        from_b = total - a
        lost = (a - (total - from_b)) + (b - from_b)
        return Extended(total, sum((each for each in (self.error, other.error) if each is not None), lost))

    def __sub__(self, operand: Operand) -> Extended:
        return self + -self.like(operand)

    def __mul__(self, operand: Operand) -> Extended:
        other = self.like(operand)
        product = self.rounded * other.rounded
        lost = fma(self.rounded, other.rounded, -product)
        for error, factor in ((self.error, other.rounded), (other.error, self.rounded)):
            lost = lost if error is None else fma(error, factor, lost)
        return Extended(product, lost)

    def __truediv__(self, other: Extended) -> Extended:
        quotient = self.rounded / other.rounded
        rest = fma(-quotient, other.rounded, self.rounded)
        rest = rest if self.error is None else rest + self.error
        rest = rest if other.error is None else fma(-quotient, other.error, rest)
        return Extended(quotient, rest / other.rounded)

    def where(self, condition: Real, otherwise: Operand) -> Extended:
        other = self.like(otherwise)
        errors = (self.rounded.like(0) if each.error is None else each.error for each in (self, other))
        return Extended(where(condition, self.rounded, other.rounded), where(condition, *errors))


Operand = Extended | Real | float | tuple[float, float]
