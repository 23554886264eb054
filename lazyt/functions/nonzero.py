"""Where the elements that are not zero lie. Their positions are compacted by a kernel."""

from typing import Any

from lazyt.functions.joining import stack
from lazyt.functions.views import check_rank
from lazyt.ir import views
from lazyt.tensor import sparse_masks
from lazyt.tensor.index_maps import positions
from lazyt.tensor.library import call, library_call, tensor
from lazyt.tensor.registry import fuses_at_once
from lazyt.tensor.scatters import WORTH_A_KERNEL, Counted, can_compact, is_pending
from lazyt.tensor.tensor import Tensor, method, wrap


def _is_worth_a_kernel(x: Tensor) -> bool:
    return can_compact(x._node.form) and (x.size >= WORTH_A_KERNEL or is_pending([x._node]))


def _along_each_axis(x: Tensor) -> list[Tensor]:
    along = [positions(extent, axis, x.ndim, x._node.form.device) for axis, extent in enumerate(x.shape)]
    return list(map(wrap, Counted(x._node).compacted(along)))


@fuses_at_once
@method()
def nonzero(x: Any, /) -> tuple[Tensor, ...]:
    """For each axis, the indices of the elements that are not zero, in C order."""
    x = tensor(x, borrow=True)
    check_rank("nonzero", x, 1)
    if not _is_worth_a_kernel(x):
        return call("nonzero", x)
    if x.ndim == 1:
        return (flatnonzero(x),)
    table = stack(_along_each_axis(x), axis=1)  # NumPy's are the columns of one array
    return tuple(table[:, axis] for axis in range(x.ndim))


@fuses_at_once
def argwhere(x: Any, /) -> Tensor:
    """A row of indices for each element that is not zero."""
    x = tensor(x, borrow=True)
    return stack(_along_each_axis(x)).T if _is_worth_a_kernel(x) else call("argwhere", x)


@fuses_at_once
def flatnonzero(x: Any, /) -> Tensor:
    """The positions, in C order, of the elements that are not zero."""
    x = tensor(x, borrow=True)
    if not _is_worth_a_kernel(x):
        return call("flatnonzero", x)
    if (counted := Counted(x._node)).is_sparse:
        return library_call("flatnonzero", [wrap(counted.mask)], find=lambda xp: sparse_masks.flatnonzero)
    numbered = views.reshaped(positions(x.size, 0, 1, x._node.form.device), x.shape)
    return wrap(counted.compacted([numbered])[0])
