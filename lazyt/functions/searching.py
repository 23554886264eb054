"""Finding elements: those that are not zero, and places in a sorted array."""

from typing import Any

from lazyt.functions.axes import check_rank
from lazyt.tensor.calling import call, tensor
from lazyt.tensor.registry import calls_library, fuses
from lazyt.tensor.tensor import Tensor, method


@fuses
def count_nonzero(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not zero."""
    return tensor(x).astype(bool, copy=False).sum(axis, keepdims=keepdims)


@calls_library
@method()
def nonzero(x: Any, /) -> tuple[Tensor, ...]:
    """For each axis, the indices of the elements that are not zero, in C order."""
    x = tensor(x, borrow=True)
    check_rank("nonzero", x, 1)
    return call("nonzero", x)


@calls_library
def argwhere(x: Any, /) -> Tensor:
    """A row of indices for each element that is not zero."""
    return call("argwhere", x)


@calls_library
def flatnonzero(x: Any, /) -> Tensor:
    """The positions, in C order, of the elements that are not zero."""
    return call("flatnonzero", x)


def _searchsorted_on_gpu(xp: Any, x: Any, v: Any, side: str, sorter: Any) -> Any:
    """CuPy would take any other side for "left", and wrap the indices in `sorter`."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    if sorter is not None and xp.any(xp.logical_or(xp.less(sorter, 0), xp.greater_equal(sorter, x.size))):
        raise ValueError("sorter index out of range")
    return xp.searchsorted(x, v, side, sorter)


@calls_library
@method()
def searchsorted(x: Any, v: Any, /, side: str = "left", sorter: Any = None) -> Tensor:
    """Where each of `v` would go in the sorted vector `x`: to the "left" of its equals, or the "right"."""
    return call("searchsorted", x, v, on_gpu=_searchsorted_on_gpu, side=side, sorter=sorter)
