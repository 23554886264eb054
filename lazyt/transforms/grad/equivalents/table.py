"""The table of equivalents, by the full names of the functions: "median", "add.at", "scipy.linalg.solve"."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from lazyt.tensor.containers import mapped
from lazyt.tensor.library import NoCounterpartError
from lazyt.tensor.tensor import Function, Tensor


class Equivalent(NamedTuple):
    """It has the function's parameter names, and raises `NoCounterpartError` for what it does not cover."""

    function: Callable[..., Any]
    replaces: bool  # or else the library still checks the arguments, and gives the values
    needs_library: bool  # it takes the library's function first


EQUIVALENTS: dict[str, Equivalent] = {}


def equivalent(
    names: str, below: str = "", replaces: bool = False, needs_library: bool = False
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        for name in names.split():
            EQUIVALENTS[f"{below}.{name}" if below else name] = Equivalent(function, replaces, needs_library)
        return function

    return register


def only_if(condition: Any) -> None:
    if not condition:
        raise NoCounterpartError


_signature = lru_cache(maxsize=512)(inspect.signature)


def applied(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """A keyword that the equivalent lacks is one more thing that it does not cover."""
    try:
        _signature(function).bind(*args, **keywords)
    except TypeError:
        raise NoCounterpartError from None
    return function(*args, **keywords)


def is_inexact(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype.kind in "fc"


def constant(value: Any) -> Any:
    """Of nested containers too."""
    return mapped(lambda each: each._applied("stop_gradient") if is_inexact(each) else each, value)


def changing_as(value: Any, other: Any) -> Any:
    """The constant `value`, with the derivatives of `other`, whose own values are then never computed."""
    if isinstance(value, tuple | list):
        items = [changing_as(*pair) for pair in zip(value, other, strict=True)]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if not (is_inexact(value) and is_inexact(other)):
        return value
    if not value.size:  # such as the residuals that `lstsq` leaves out
        return value
    other = other if value.dtype.kind == "c" else other.real
    result = value._applied("changing_as", other.reshape(value.shape))
    return result if value.ndim or value._node.form.is_scalar else result[...]
