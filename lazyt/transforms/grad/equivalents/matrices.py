"""The functions of `linalg` that are made of those which have rules."""

from functools import reduce
from math import prod
from operator import matmul
from typing import Any

import numpy as np

from lazyt.tensor.library import tensors
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.grad.equivalents import namespace as lt
from lazyt.transforms.grad.equivalents.table import equivalent, only_if

_ROUNDING = 1e3  # times the dtype's epsilon: singular values that are cut below this were zeros anyway


@equivalent("linalg.pinv", replaces=True)
def _truncated_inverse(a: Tensor, rcond: Any = None, hermitian: bool = False) -> Tensor:
    """The rule of `pinv` holds at a constant rank. Singular values that are cut, but not 0, still matter."""
    only_if(rcond is not None and a.dtype.kind in "fc")
    only_if(isinstance(rcond, Tensor) or rcond > max(_ROUNDING, *a.shape[-2:]) * np.finfo(a.dtype).eps)
    u, s, vh = lt.linalg.svd(a, full_matrices=False, hermitian=hermitian)
    is_kept = s > s[..., :1] * tensors(s, rcond)[1][..., None]
    return (vh.conj().mT * lt.where(is_kept, 1 / lt.where(is_kept, s, 1), 0)[..., None, :]) @ u.conj().mT


@equivalent("linalg.lstsq")
def _lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, ...]:
    a, b = tensors(a, b)
    a = a if a.dtype.kind in "fc" else a.astype(np.float64)
    epsilon = float(np.finfo(np.float64).eps)
    rcond = epsilon * max(a.shape) if rcond is None else rcond if rcond > 0 else epsilon
    x = lt.linalg.pinv(a, rcond) @ b
    errors = b - a @ x
    return x, (errors * errors.conj()).real.sum(0), None, lt.linalg.svdvals(a)


@equivalent("linalg.norm")
def _norm_by_singular_values(x: Tensor, ord: Any, axis: Any, keepdims: bool = False) -> Tensor:
    only_if(ord in (2, -2, "nuc") and np.size(axis) == 2)
    values = lt.linalg.svdvals(lt.moveaxis(x, axis, (-2, -1)))
    return values.sum(-1) if ord == "nuc" else values[..., 0 if ord == 2 else -1]


@equivalent("linalg.cond")
def _cond(x: Tensor, p: Any = None) -> Tensor:
    if p in (None, 2, -2):
        values = lt.linalg.svdvals(x)
        return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    return lt.linalg.matrix_norm(x, ord=p) * lt.linalg.matrix_norm(lt.linalg.inv(x), ord=p)


@equivalent("linalg.matrix_power", replaces=True)
def matrix_power(a: Tensor, n: int) -> Tensor:
    only_if(a.ndim >= 2 and a.shape[-1] == a.shape[-2])
    if n <= 0:
        identity = lt.broadcast_to(lt.eye(a.shape[-1], dtype=a.dtype, device=a.device), a.shape)
        return matrix_power(lt.linalg.inv(a), -n) if n else identity.copy()
    squares = [a]
    while len(squares) < n.bit_length():
        squares.append(squares[-1] @ squares[-1])
    return reduce(matmul, [square for bit, square in enumerate(squares) if n >> bit & 1])


@equivalent("linalg.multi_dot")
def _multi_dot(arrays: Any, out: Any = None) -> Tensor:
    return reduce(matmul, tensors(*arrays))


@equivalent("linalg.tensorinv")
def _tensorinv(a: Tensor, ind: int = 2) -> Tensor:
    return lt.linalg.inv(a.reshape(prod(a.shape[ind:]), -1))


@equivalent("linalg.tensorsolve")
def _tensorsolve(a: Tensor, b: Tensor, axes: Any = None) -> Tensor:
    a = lt.moveaxis(a, tuple(axes), tuple(range(-len(axes), 0))) if axes else a
    return lt.linalg.solve(a.reshape(b.size, b.size), b.reshape(-1))


@equivalent("polyfit")
def _polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False
) -> Any:
    only_if(not (full or cov))
    x, y, w = tensors(x, y, 1.0 if w is None else w)
    powers = (x + 0.0)[:, None] ** lt.arange(deg, -1, -1, device=x.device) * w[..., None]
    scales = lt.linalg.norm(powers, axis=0)
    inverse = lt.linalg.pinv(
        powers / scales, len(x) * float(np.finfo(powers.dtype).eps) if rcond is None else rcond
    )
    return (inverse * w / scales[:, None]) @ y


@equivalent("vander")
def _vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    powers = lt.arange(len(x) if N is None else N, device=x.device)
    return x[:, None] ** (powers if increasing else powers[::-1])
