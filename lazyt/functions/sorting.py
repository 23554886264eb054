"""Sorting, partitioning and searching."""

from typing import Any

import numpy as np

from lazyt.functions.reductions import checked_axis
from lazyt.functions.views import copy, ravel
from lazyt.ir.numpy_version import SORTS_DESCEND
from lazyt.tensor.assignment import assign, check_writable
from lazyt.tensor.library import call, tensor
from lazyt.tensor.registry import calls_library, fuses
from lazyt.tensor.tensor import Tensor, method


def _along(name: str, x: Any, axis: int | None) -> tuple[Tensor, int]:
    x = tensor(x, borrow=True)
    if axis is None or (name.startswith("arg") and not x.ndim):
        x, axis = ravel(x), axis or 0
    return x, checked_axis(name, x._node, axis)


def _sorted(
    name: str, x: Any, axis: int | None, kind: Any, order: Any, stable: Any, descending: bool
) -> Tensor:
    x, axis = _along(name, x, axis)
    np.sort(np.empty(0), kind=kind, order=order, stable=stable)  # rejects bad options on every device
    if descending and kind is None and stable is None:
        stable = True  # the standard's default

    # Reversing both before and after keeps equal elements in their order.
    backwards = (*[slice(None)] * axis, slice(None, None, -1))
    source = x[backwards] if descending else x
    result = call(name, source, axis=axis, kind=kind, stable=stable)
    if not descending:
        return result
    return copy(result[backwards]) if name == "sort" else x.shape[axis] - 1 - result[backwards]


@calls_library
def sort(
    x: Any,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Tensor:
    """A sorted copy, in which NaN counts as the largest value. The method `x.sort()` sorts in place."""
    return _sorted("sort", x, axis, kind, order, stable, descending)


def _is_numpys(options: dict[str, Any]) -> bool:
    """A method means what an ndarray's does, where that has `descending`."""
    return SORTS_DESCEND and "descending" in options


@method("sort")
def _sort_in_place(self: Tensor, axis: int = -1, *args: Any, **options: Any) -> None:
    check_writable("sort", self._node)
    function: Any = np.sort if _is_numpys(options) else sort
    assign(self, function(self, checked_axis("sort", self._node, axis), *args, **options))


@calls_library
def argsort(
    x: Any,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Tensor:
    """The indices that would sort `x`. As in NumPy, ask for `stable=True` to keep ties in their order."""
    return _sorted("argsort", x, axis, kind, order, stable, descending)


@calls_library
@method("argsort")
def _argsort(
    self: Tensor, axis: int | None = -1, kind: str | None = None, order: None = None, **options: bool | None
) -> Tensor:
    """The indices that would sort it. The options are `stable` and `descending`."""
    function: Any = np.argsort if _is_numpys(options) else argsort
    return function(self, axis, kind, order, **options)


@calls_library
def partition(x: Any, /, kth: Any, axis: int | None = -1) -> Tensor:
    """A copy with the `kth` element where sorting would put it, none larger before and none smaller after."""
    x, axis = _along("partition", x, axis)
    return call("partition", x, kth=np.asarray(kth).tolist(), axis=axis)


@method("partition")
def _partition_in_place(self: Tensor, kth: Any, axis: int = -1, *args: Any, **options: Any) -> None:
    check_writable("partition", self._node)
    assign(self, np.partition(self, kth, checked_axis("partition", self._node, axis), *args, **options))


@calls_library
def argpartition(x: Any, /, kth: Any, axis: int | None = -1) -> Tensor:
    """The indices that would partition `x` at its `kth` element."""
    x, axis = _along("argpartition", x, axis)
    return call("argpartition", x, kth=np.asarray(kth).tolist(), axis=axis)


@calls_library
@method("argpartition")
def _argpartition(self: Tensor, kth: Any, axis: int | None = -1, *args: Any, **options: Any) -> Tensor:
    """The indices that would partition it, with the arguments of `np.argpartition`."""
    function: Any = np.argpartition
    return function(self, kth, axis, *args, **options)


@fuses
def count_nonzero(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not zero."""
    return tensor(x).astype(bool, copy=False).sum(axis, keepdims=keepdims)
