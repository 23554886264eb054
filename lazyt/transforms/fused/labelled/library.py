"""What the tracer needs to know of a library whose arrays have labels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lazyt.transforms.fused.values import Boundary, Prologue, Real, Traced

if TYPE_CHECKING:
    from lazyt.transforms.fused.arrays import Arrays

_EQUAL_MEANS_SAME = (str, int, bool, bytes, type(None))


class Times(NamedTuple):
    """In nanoseconds, beyond the arithmetic."""

    unary: float  # the library's, for an operator such as `-x`
    operation: float  # and for any other, or a ufunc, with one labelled operand
    matching: float  # what a second one adds to that
    reading: float  # ours, for the labels of an operand
    wrapping: float  # ours, for a result


@dataclass(eq=False, slots=True)
class Sample:
    value: Any  # a Series or a DataArray of one element
    dims: tuple[Hashable, ...]
    shares_axes: bool = True  # it is a result that has its first operand's very object for them


class Library(ABC):
    """Its *axes* are the labels that go element by element: an index, or sizes and coordinates."""

    name: str  # of its module
    array_type: str
    table_type: str  # which holds several arrays by name
    value_attributes: tuple[str, ...]  # which give an array's values, as `to_numpy()` does
    takes_smaller_arrays: bool  # an ndarray may broadcast against a labelled operand
    disagreement: str  # what to tell the user of axes that do not agree
    times: Times

    @abstractmethod
    def size_of(self, value: Any) -> int:
        """Roughly the elements of an array, or of a table's largest."""

    @abstractmethod
    def has_member(self, owner: Any, key: str | int) -> bool:
        """Whether `owner[key]` is one labelled array, which is got without computing anything."""

    @abstractmethod
    def array_of(self, labelled: Any) -> Any:
        """Its values, which are an ndarray if they can be fused."""

    @abstractmethod
    def attrs_of(self, labelled: Any) -> list[dict[Any, Any]]:
        """Its own, and those of its axes."""

    @abstractmethod
    def description(self, labelled: Any) -> Hashable:
        """All that its sample depends on, and the options that results do. It may raise `Boundary`."""

    @abstractmethod
    def sample_of(self, labelled: Any) -> Any:
        """One like it, with a single element."""

    @abstractmethod
    def dims_of(self, labelled: Any) -> tuple[Hashable, ...]: ...

    @abstractmethod
    def axes_of(self, labelled: Any) -> Any: ...

    @abstractmethod
    def agree(self, axes: Any, other: Any) -> bool:
        """Whether the library would pair the elements by position, and keep all the labels."""

    @abstractmethod
    def result_axes(self, prologue: Prologue, axes: list[Real], sample: Sample) -> list[Real]:
        """From those of the operands, and the result's sample."""

    @abstractmethod
    def wrapped(self, array: Any, sample: Any, name: Hashable, *axes: Any) -> Any:
        """A result, around `array` itself."""

    def on_arrays(self, arrays: Arrays, function: Any, operands: list[Traced]) -> tuple[Any, list[Traced]]:
        """The operator or ufunc, and its operands, for which NumPy gives the library's values."""
        return function, operands


def is_numeric(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def frozen(attrs: dict[Any, Any]) -> Hashable:
    """Equal only for attrs that no operation could tell apart."""
    return tuple(map(_frozen, (*attrs, *attrs.values())))


def _frozen(value: Any) -> Hashable:
    """A result may share a value that can change, so such a value's identity counts too."""
    kind: Any = type(value)
    if kind is str:
        return value
    if kind in _EQUAL_MEANS_SAME:
        return kind, value
    if kind is float:
        return kind, repr(value)
    if kind is tuple or kind is list:
        return kind is list and id(value), *map(_frozen, value)
    if kind is dict:
        return id(value), frozen(value)
    if (kind is np.ndarray or issubclass(kind, np.generic)) and not value.dtype.hasobject:
        return kind is np.ndarray and id(value), value.dtype.str, value.shape, value.tobytes()
    raise Boundary("its attrs hold more than text, numbers and containers of those")
