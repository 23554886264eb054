"""Values of a kernel's body with Python's operators, so that formulas read as they are written on paper."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from lazyt.ir.dtypes import FLOAT32, DType, complex_of

if TYPE_CHECKING:
    from lazyt.ir.body import Body, Term


def _binary(name: str, reflected: bool = False) -> Callable[[Real, Real | float], Real]:
    return lambda self, other: self.like(other)(name, self) if reflected else self(name, other)


class Real:
    """A float or a truth value. Calling it applies an op of the table: `y("atan2", x)`."""

    def __init__(self, k: Body, term: Term) -> None:
        self.k, self.term = k, term

    def __call__(self, name: str, *others: Real | float) -> Real:
        return Real(self.k, self.k(name, self.term, *(self.like(other).term for other in others)))

    def like(self, other: Real | float) -> Real:
        return other if isinstance(other, Real) else Real(self.k, self.k.literal(other, self.term.dtype))

    def cast(self, dtype: DType) -> Real:
        return Real(self.k, self.k.cast(self.term, dtype))

    def reinterpreted(self, dtype: DType) -> Real:
        return Real(self.k, self.k.add("reinterpret", dtype, [self.term]))

    @property
    def is_single(self) -> bool:
        return self.term.dtype is FLOAT32

    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", reflected=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", reflected=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", reflected=True)
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __and__, __or__ = _binary("bitwise_and"), _binary("bitwise_or")
    equals = _binary("equal")

    def with_sign_of(self, other: Real) -> Real:
        """A NaN counts as positive. The sign that arithmetic leaves it differs from one kernel to another."""
        return self("copysign", where(other("isnan"), 1, other))

    def __neg__(self) -> Real:
        return self("negative")

    def __abs__(self) -> Real:
        return self("abs")

    def __invert__(self) -> Real:
        return self("bitwise_invert")

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value has no truth value; use where")


def where(condition: Real, chosen: Real | float, otherwise: Real | float) -> Real:
    """One side must be a value, to give the dtype."""
    model = chosen if isinstance(chosen, Real) else otherwise
    assert isinstance(model, Real)
    return condition("where", model.like(chosen), model.like(otherwise))


def fma(a: Real, b: Real | float, c: Real | float) -> Real:
    return a("fma", b, c)


class Complex(NamedTuple):
    real: Real
    imag: Real

    @staticmethod
    def of(k: Body, term: Term) -> Complex:
        return Complex(Real(k, k.part(term, "real")), Real(k, k.part(term, "imag")))

    @property
    def term(self) -> Term:
        real, imag = self.real.term, self.imag.term
        return self.real.k.add("complex", complex_of(real.dtype), [real, imag])

    def each(self, function: Callable[[Real], Real]) -> Complex:
        return Complex(function(self.real), function(self.imag))

    def like(self, real: float, imag: float) -> Complex:
        return Complex(self.real.like(real), self.real.like(imag))

    def has(self, test: str) -> Real:
        """Whether either part passes it."""
        return self.real(test) | self.imag(test)

    @property
    def is_zero(self) -> Real:
        return self.real.equals(0) & self.imag.equals(0)

    def exceeds(self, limit: float) -> Real:
        return (abs(self.real) > limit) | (abs(self.imag) > limit)


def choose(condition: Real, chosen: Complex, otherwise: Complex) -> Complex:
    return Complex(
        where(condition, chosen.real, otherwise.real), where(condition, chosen.imag, otherwise.imag)
    )


def mirrored(function: Callable[[Complex], Complex]) -> Callable[[Complex], Complex]:
    """For an odd function f, -i f(i z): sin from sinh, and so on. That is f with the parts exchanged."""

    def apply(z: Complex) -> Complex:
        imag, real = function(Complex(z.imag, z.real))
        return Complex(real, imag)

    return apply
