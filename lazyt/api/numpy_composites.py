"""NumPy functions that are not among our public ones, but stay lazy: each does NumPy's own arithmetic.

They have NumPy's parameter names. For arguments that they do not cover, the hook calls NumPy.
"""

from collections.abc import Callable
from typing import Any

from lazyt.api import geometry, pointwise
from lazyt.api.fallback import NoCounterpartError
from lazyt.api.standard.calling import tensors
from lazyt.api.tensor import Function, Tensor

COMPOSITES: dict[str, Callable[..., Any]] = {}


def _composite(function: Function) -> Function:
    COMPOSITES[function.__name__] = function
    return function


def _only_if(condition: Any) -> None:
    if not condition:
        raise NoCounterpartError


@_composite
def where(condition: Any, x: Any = ..., y: Any = ..., /) -> Any:
    _only_if(x is not None and y is not None)  # to NumPy, None is a value
    return pointwise.where(condition, *(each for each in (x, y) if each is not ...))


@_composite
def cross(a: Any, b: Any, /, *, axis: int = -1) -> Tensor:
    a, b = tensors(a, b)
    _only_if(all(-x.ndim <= axis < x.ndim and x.shape[axis] == 3 for x in (a, b)))
    return geometry.cross(a, b, axis)


@_composite
def iscomplexobj(x: Tensor, /) -> bool:
    return x.dtype.kind == "c"


@_composite
def isrealobj(x: Tensor, /) -> bool:
    return x.dtype.kind != "c"
