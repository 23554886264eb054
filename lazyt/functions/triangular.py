"""Solves triangular systems, for derivatives. NumPy has no such solver, and would factorise them first."""

from functools import partial
from typing import Any

import numpy as np

from lazyt.tensor.library import described, library_call
from lazyt.tensor.tensor import Tensor, method

SMALLEST_BLOCK = 32  # rows; larger systems are halved, and a product of matrices joins the halves


def _substitute(xp: Any, a: Any, x: Any, lower: bool) -> None:
    """Turns the right-hand sides `x` into the solution."""
    size = a.shape[-1]
    if size <= SMALLEST_BLOCK:
        # The library swaps no rows of an upper triangle, so its elimination is plain substitution.
        order = slice(None, None, -1 if lower else 1)
        upper = xp.triu(a[..., order, order])
        if x.shape[-1] > SMALLEST_BLOCK:  # for so many columns, a product is several times as quick
            x[...] = xp.ascontiguousarray(xp.linalg.inv(upper)[..., order, order]) @ x
        else:
            x[..., order, :] = xp.linalg.solve(
                xp.broadcast_to(upper, (*x.shape[:-1], size)), x[..., order, :]
            )
        return
    halves = slice(size // 2), slice(size // 2, None)
    first, second = halves if lower else halves[::-1]
    _substitute(xp, a[..., first, first], x[..., first, :], lower)
    x[..., second, :] -= a[..., second, first] @ x[..., first, :]
    _substitute(xp, a[..., second, second], x[..., second, :], lower)


def _solution(xp: Any, a: Any, b: Any, lower: bool) -> Any:
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    x = xp.empty((*stack, *b.shape[-2:]), np.result_type(a.dtype, b.dtype, np.float32))
    x[...] = b
    _substitute(xp, a.astype(x.dtype, copy=False), x, lower)
    return x


@method()
def _solved_by_triangle(self: Tensor, b: Tensor, lower: bool) -> Tensor:
    """Like `linalg.solve`, with zeros in place of the other triangle."""
    columns = b[:, None] if b.ndim == 1 else b
    if min(self.ndim, columns.ndim) < 2 or self.shape[-2:] != (columns.shape[-2],) * 2:
        raise ValueError(f"{described('solve_triangular', self, b)}: the shapes make no square system")
    x = library_call(
        "linalg.solve_triangular", (self, columns), {"lower": lower}, find=lambda xp: partial(_solution, xp)
    )
    return x[..., 0] if b.ndim == 1 else x
