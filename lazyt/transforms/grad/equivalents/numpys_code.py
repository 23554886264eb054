"""NumPy's functions that are written in Python, and work on tensors when their own code is captured."""

import inspect
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from lazyt.ir.kinds import no_rule
from lazyt.runtime.context import changed
from lazyt.runtime.tape import may_be_differentiated
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture.assembly import IS_SUPPORTED
from lazyt.transforms.capture.following import Keywords, Prepared, unchanged
from lazyt.transforms.capture.on_tensors import CREATORS, OnTensors, on_tensors
from lazyt.transforms.capture.purity import module_of
from lazyt.transforms.grad.equivalents import namespace as lt
from lazyt.transforms.grad.equivalents.table import equivalent, only_if

_POLYNOMIALS = "numpy.polynomial."


class _IntoNumpy(OnTensors):
    """Follows one module of NumPy's, too."""

    def __init__(self, module: str) -> None:
        super().__init__()
        self._module = module

    def follows(self, function: Any) -> bool:
        is_within = type(function) is FunctionType and module_of(function).startswith(self._module)
        return (is_within and function not in CREATORS) or super().follows(function)

    def prepared(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        is_trim = self.follows(function) and function.__name__ == "trimseq" and isinstance(args[0], Tensor)
        if is_trim and len(args[0]) > 1 and may_be_differentiated(args[0]._node) and args[0][-1] == 0:
            raise no_rule("dropping a series' last coefficient because it is 0")
        return super().prepared(function, args, keywords)

    def understood(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        if isinstance(function, type) and module_of(function).startswith(self._module):
            return partial(self._instance, function, args, keywords), unchanged
        return super().understood(function, args, keywords)


def _followed(module: str, function: Any, /, *args: Any, **keywords: Any) -> Any:
    only_if(IS_SUPPORTED)
    with changed(follower=(follower := _IntoNumpy(module))):
        return follower.run(function, *args, **keywords)


def _register(names: str, replaces: bool = False) -> None:
    for name in names.split():
        function = inspect.unwrap(getattr(np, name))
        equivalent(name, replaces=replaces)(partial(_followed, module_of(function), function))


_register("corrcoef cov geomspace gradient polyadd polyder polyint polysub trapezoid")
_register("rollaxis rot90", replaces=True)  # they give views
_register("apply_over_axes piecewise", replaces=True)  # they call the user's functions


@equivalent("apply_along_axis", replaces=True)
def _apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **keywords: Any) -> Tensor:
    rows = lt.moveaxis(arr, axis, -1)
    only_if(rows.size)
    others, axis = rows.shape[:-1], axis % rows.ndim
    results = lt.asarray([on_tensors(func1d)(rows[place], *args, **keywords) for place in np.ndindex(others)])
    results = results.reshape(others + results.shape[1:])
    return lt.moveaxis(results, tuple(range(axis, len(others))), tuple(range(axis - len(others), 0)))


def holds_tensor(value: Any) -> bool:
    """Of a `Polynomial`, or a series of another kind."""
    return type(value).__module__.startswith(_POLYNOMIALS) and isinstance(vars(value).get("coef"), Tensor)


def stand_in(follower: Any, function: Any, args: tuple[Any, ...]) -> partial[Any] | None:
    """The functions of `np.polynomial` do not ask their arguments."""
    if isinstance(follower, _IntoNumpy) or not module_of(function).startswith(_POLYNOMIALS):
        return None
    return partial(_followed, _POLYNOMIALS, function, *args)
