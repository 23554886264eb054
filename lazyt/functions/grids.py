"""Identity and diagonal matrices, and coordinate grids, as expressions over the index."""

import operator
from typing import Any

import numpy as np

from lazyt.functions.axes import broadcast_arrays, diagonal
from lazyt.functions.creation import full, zeros
from lazyt.functions.joining import concat
from lazyt.functions.pointwise import where
from lazyt.functions.ranges import arange
from lazyt.functions.views import reshape
from lazyt.ir import layout
from lazyt.tensor.calling import described, tensor, tensors
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor


@fuses
def eye(
    N: int, M: int | None = None, k: int = 0, dtype: Any = None, order: str = "C", *, device: Any = None
) -> Tensor:
    """An N by M matrix with ones on the diagonal that is `k` above the main one; by default in float64."""
    rows, columns = shape = layout.as_integers((N, N if M is None else M))
    layout.check_shape(shape, 1)
    offsets = arange(columns, device=device) - arange(rows, device=device)[:, None]
    return full(shape, offsets == operator.index(k), np.dtype(dtype), order, device=device)


@fuses
def identity(n: int, dtype: Any = None, *, device: Any = None) -> Tensor:
    """The n by n identity matrix; by default in float64."""
    return eye(n, dtype=dtype, device=device)


@fuses
def diag(x: Any, /, k: int = 0) -> Tensor:
    """A square matrix with the vector `x` on its `k`th diagonal; or, of a matrix, `diagonal(x, k)`."""
    x, k = tensor(x), operator.index(k)
    if x.ndim == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise ValueError(f"{described('diag', x)}: the input must have one or two dimensions")
    if k:
        unused = zeros(abs(k), x.dtype, device=x.device)
        x = concat([unused, x] if k > 0 else [x, unused])
    return where(eye(len(x), k=k, dtype=bool, device=x.device), x, False)


@fuses
def meshgrid(
    *arrays: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Tensor, ...]:
    """One coordinate grid for each vector. With "xy" the first two axes are exchanged; with "ij" not."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = tuple(
        reshape(x, [x.size if axis == own else 1 for axis in range(len(axes))])
        for x, own in zip(tensors(*arrays), axes, strict=True)
    )
    grids = lines if sparse else broadcast_arrays(*lines)
    return tuple(grid.copy() for grid in grids) if copy else grids
