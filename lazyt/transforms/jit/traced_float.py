"""What a jitted function gets for a float that may differ in each call."""

import operator
from collections.abc import Callable
from functools import partialmethod
from typing import Any

import numpy as np

from lazyt.functions.creation import asarray
from lazyt.functions.pointwise import call
from lazyt.functions.special import by_ufunc
from lazyt.ir.ops import UFUNC_OPS
from lazyt.runtime.context import active
from lazyt.runtime.recording import Variable

_NUMBERS = (int, float, complex, np.number, np.bool_, Variable)


class TracedFloat(Variable):
    """Computes as the float would. It is no subclass of float, whose value C code could read unseen."""

    __slots__ = ()
    ndim, shape = 0, ()  # what np.ndim and np.shape would find by converting it

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(rate, float)` takes the branch that a float takes."""
        return type(self.value)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._read()) if digits is None else self.mapped(round, self, digits)

    def _read(self) -> Any:
        if active.get().recording is self.recording:
            what = "needs the value of a float argument, as a branch or the math module does"
            self.recording.on_read(self.recording.sources_of_number(self), (), what)
        return self.value

    item = _read

    def __hash__(self) -> int:
        return hash(self._read())

    def __index__(self) -> int:
        return operator.index(self._read())

    def __complex__(self) -> complex:
        return complex(self._read())

    def __str__(self) -> str:
        return str(self._read())

    def __float__(self) -> float:
        return float(self._read())

    def __int__(self) -> int:
        return int(self._read())

    def __bool__(self) -> bool:
        return bool(self._read())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._read(), dtype)

    def __format__(self, specification: str) -> str:
        return format(self._read(), specification)

    def __repr__(self) -> str:
        return repr(self._read())

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *args: Any, **keywords: Any) -> Any:
        if how == "__call__" and not keywords and all(isinstance(arg, _NUMBERS) for arg in args):
            return self.mapped(ufunc, *args)
        if how == "__call__" and not keywords and (special := by_ufunc(ufunc, args)) is not None:
            return special
        op = next((op for op in UFUNC_OPS if op.is_numpys and op.typed_like is ufunc), None)
        if op is None or how != "__call__":
            return getattr(ufunc, how)(*map(read, args), **keywords)
        return call(op, args, **keywords)


def read(value: Any) -> Any:
    """A real number for a traced one, which the trace then depends on."""
    return value._read() if type(value) is TracedFloat else value


def _binary(function: Callable[[Any, Any], Any], reflected: bool) -> Callable[[TracedFloat, Any], Any]:
    def apply(self: TracedFloat, other: Any) -> Any:
        operands = (other, self) if reflected else (self, other)
        if isinstance(other, _NUMBERS):
            return self.mapped(function, *operands)
        if type(other) is np.ndarray:
            return function(*(asarray(each) if each is other else each for each in operands))
        return NotImplemented

    return apply


for _name in (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and_",
    "or_",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
):
    setattr(TracedFloat, f"__{_name.rstrip('_')}__", _binary(getattr(operator, _name), reflected=False))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(TracedFloat, f"__r{_name}__", _binary(getattr(operator, _name), reflected=True))
for _name in ("neg", "pos", "abs"):
    setattr(TracedFloat, f"__{_name}__", partialmethod(TracedFloat.mapped, getattr(operator, _name)))
