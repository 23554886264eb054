"""The library calls that can take a whole batch at once. Any other is made once for each example."""

from collections.abc import Callable, Sequence
from string import ascii_letters
from typing import Any

import numpy as np

from lazyt.functions.creation import zeros
from lazyt.functions.products import einsum, matmul
from lazyt.functions.ranges import arange
from lazyt.functions.views import broadcast_to, moveaxis
from lazyt.ir import layout
from lazyt.tensor.containers import leaves
from lazyt.tensor.library import CallTemplate
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.vmap import vmap

Keywords = dict[str, Any]
Rule = Callable[[CallTemplate, Sequence[Any], Keywords], Any]  # which may give NotImplemented

_FEW_COLUMNS = 16  # for so few, one product and a transposition are quicker than a product for each example


class Mapped:
    """An argument that differs between examples. Its `shape` and `ndim` are those of one."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.shape, self.ndim = tensor, tensor.shape[1:], tensor.ndim - 1

    def with_rank(self, rank: int) -> Tensor:
        """So that it broadcasts with what has that many axes in each example."""
        return self.tensor[(slice(None), *[None] * (rank - self.ndim))]


def _aligned(value: Any, rank: int) -> Any:
    return value.with_rank(rank) if isinstance(value, Mapped) else value


def _rank(value: Any) -> int:
    return getattr(value, "ndim", 0)


def _any_mapped(value: Any) -> bool:
    return any(isinstance(each, Mapped) for each in leaves(value))


def _indexed(value: Any, key: Any) -> Any:
    return Mapped(value.tensor[key]) if isinstance(value, Mapped) else value[key]


def _without(result: Tensor, rows: bool, columns: bool) -> Tensor:
    """The axes that made vectors into matrices."""
    return result[..., 0 if rows else slice(None), 0 if columns else slice(None)]


# Products


def product(a: Any, b: Any) -> Tensor:
    """`a @ b`. Where one matrix serves all the examples, they are the rows of a single product."""
    if not isinstance(b, Mapped) and b.ndim <= 2:
        rows = a.tensor.reshape(-1, a.shape[-1]) if a.tensor.size else a.tensor
        return matmul(rows, b).reshape(*a.tensor.shape[:-1], *b.shape[1:])
    if not isinstance(a, Mapped) and a.ndim <= 2 and (b.ndim == 1 or b.shape[-1] <= _FEW_COLUMNS):
        if b.ndim == 1:
            return product(b, a.T)
        result = product(Mapped(b.tensor.mT), a.T)
        return result.mT if a.ndim == 2 else result
    left = _indexed(a, (..., None, slice(None))) if a.ndim == 1 else a
    right = _indexed(b, (..., None)) if b.ndim == 1 else b
    rank = max(left.ndim, right.ndim)
    return _without(matmul(_aligned(left, rank), _aligned(right, rank)), a.ndim == 1, b.ndim == 1)


def _matmul(call: CallTemplate, args: Sequence[Any], keywords: Keywords) -> Any:
    return NotImplemented if keywords else product(*args)


def _contracted(a: Any, b: Any, left: Sequence[int], right: Sequence[int]) -> Tensor:
    """`tensordot`, as a product of matrices."""

    def matrix(value: Any, rows: Sequence[int], columns: Sequence[int]) -> Any:
        shape = [int(np.prod([value.shape[axis] for axis in axes])) for axes in (rows, columns)]
        if not isinstance(value, Mapped):
            return value.transpose([*rows, *columns]).reshape(shape)
        moved = value.tensor.transpose([0, *(axis + 1 for axis in (*rows, *columns))])
        return Mapped(moved.reshape(len(moved), *shape))

    first, second = ([n for n in range(x.ndim) if n not in axes] for x, axes in ((a, left), (b, right)))
    result = product(matrix(a, first, left), matrix(b, right, second))
    return result.reshape(len(result), *(a.shape[n] for n in first), *(b.shape[n] for n in second))


def _dot(call: CallTemplate, args: Sequence[Any], keywords: Keywords) -> Any:
    a, b = args
    if not (a.ndim and b.ndim):
        return _contracted(a, b, (), ())
    return _contracted(a, b, [a.ndim - 1], [max(b.ndim - 2, 0) if call.name == "dot" else b.ndim - 1])


def _vdot(call: CallTemplate, args: Sequence[Any], keywords: Keywords) -> Any:
    a, b = (x.tensor.reshape(len(x.tensor), -1) if isinstance(x, Mapped) else x.ravel() for x in args)
    return (a.conj() * b).sum(-1) if a.dtype.kind in "fc" and b.dtype.kind in "fc" else NotImplemented


def _einsum(call: CallTemplate, args: Sequence[Any], keywords: Keywords) -> Any:
    subscripts, *operands = args
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    unused = [letter for letter in ascii_letters if letter not in subscripts]
    if not unused or not isinstance(keywords.get("optimize", False), bool | str):
        return NotImplemented
    if not arrow:
        single = sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1)
        wanted = "..." * ("..." in given) + "".join(single)
    pairs = zip(given.split(","), operands, strict=True)
    terms = ",".join(unused[0] * isinstance(operand, Mapped) + term for term, operand in pairs)
    tensors = [each.tensor if isinstance(each, Mapped) else each for each in operands]
    options = keywords | {"optimize": keywords.get("optimize") or len(tensors) == 2}  # which reaches BLAS
    return einsum(f"{terms}->{unused[0]}{wanted}", *tensors, **options).copy("K")


# Linear algebra


def _on_matrices(call: CallTemplate, args: Sequence[Any], keywords: Keywords) -> Any:
    (x,) = args
    if not isinstance(x, Mapped) or x.ndim < 2 or _any_mapped(keywords):
        return NotImplemented
    return call.run((x.tensor,), keywords)


def _solve(call: CallTemplate, args: Sequence[Any], keywords: Keywords) -> Any:
    a, b = args
    columns = _indexed(b, (..., None)) if b.ndim == 1 else b
    if not isinstance(a, Mapped) and a.ndim == columns.ndim == 2:  # one factorisation serves them all
        sides = moveaxis(columns.tensor, 0, 1)
        flat = sides.reshape(len(sides), sides.shape[1] * sides.shape[2])
        result = moveaxis(call.run((a, flat), keywords).reshape(sides.shape), 1, 0)
    else:
        rank = max(a.ndim, columns.ndim)
        result = call.run((_aligned(a, rank), _aligned(columns, rank)), keywords)
    return _without(result, False, b.ndim == 1)


# Along axes, and element by element


def _along_axes(call: CallTemplate, args: Sequence[Any], keywords: Keywords) -> Any:
    (x,), name = args, "axes" if "axes" in keywords else "axis"
    axes = keywords[name]
    if (
        not isinstance(x, Mapped)
        or not x.ndim
        or _any_mapped(keywords)
        or keywords.get("weights") is not None
    ):
        return NotImplemented
    if axes is None and call.name.startswith("cum"):
        x, axes = Mapped(x.tensor.reshape(len(x.tensor), int(np.prod(x.shape)))), 0
    moved = [axis % x.ndim + 1 for axis in (range(x.ndim) if axes is None else layout.as_integers(axes))]
    is_one = axes is not None and not np.iterable(axes)
    result = call.run((x.tensor,), keywords | {name: moved[0] if is_one else tuple(moved)})
    return moveaxis(result, _rank(keywords["q"]), 0) if "q" in keywords else result


def _of_each_element(number: int) -> Rule:
    """For a function that treats each element of one argument by itself."""

    def rule(call: CallTemplate, args: Sequence[Any], keywords: Keywords) -> Any:
        before, x, after = args[:number], args[number], args[number + 1 :]
        if _any_mapped((before, after, keywords)):
            return NotImplemented
        return call.run((*before, x.tensor, *after), keywords)

    return rule


def _ufunc(call: CallTemplate, args: Sequence[Any], keywords: Keywords) -> Any:
    if keywords or any(isinstance(each, list | tuple) for each in args):
        return NotImplemented
    rank = max(map(_rank, args))
    return call.run([_aligned(each, rank) for each in args], keywords)


# Indices


def _getitem(call: CallTemplate, args: Sequence[Any], keywords: Keywords) -> Any:
    """The same key for all. It could move its axes in front of the batch's, so it is applied to positions."""
    x, key = args
    if _any_mapped(key):
        return NotImplemented
    rows = x.tensor.reshape(len(x.tensor), int(np.prod(x.shape)))
    return rows[:, arange(rows.shape[1], device=rows.device).reshape(x.shape)[key]]


def _setitem(call: CallTemplate, args: Sequence[Any], keywords: Keywords) -> Any:
    target, key, value = args
    varying = {n: each.tensor for n, each in enumerate(key) if isinstance(each, Mapped)}
    if any(each.dtype.kind == "b" for each in varying.values()) or not target.tensor.size:
        return NotImplemented
    count, size = len(target.tensor), target.tensor.size // len(target.tensor)
    numbers = arange(size, device=target.tensor.device).reshape(target.shape)

    def places_of(arrays: dict[int, Tensor]) -> Tensor:
        return numbers[tuple(arrays.get(n, each) for n, each in enumerate(key))]

    places = vmap(places_of, axis_size=count)(varying)
    if value.ndim >= places.ndim:  # NumPy drops leading axes of extent 1
        return NotImplemented
    starts = Mapped(arange(count, device=numbers.device) * size).with_rank(places.ndim - 1)
    elements = target.tensor.reshape(-1).copy()
    elements[(starts + places).ravel()] = broadcast_to(_aligned(value, places.ndim - 1), places.shape).ravel()
    target.tensor[...] = elements.reshape(target.tensor.shape)
    return None


def _add_at(call: CallTemplate, args: Sequence[Any], keywords: Keywords) -> Any:
    *given, size = args
    places, values = (_aligned(each, 1) for each in given)
    count = len(next(each.tensor for each in given if isinstance(each, Mapped)))
    places = places + arange(count, device=places.device)[:, None] * size
    spread = values + zeros(places.shape, values.dtype, device=places.device)
    return spread._summed_at(places, count * size).reshape(count, size)


_ON_MATRICES = "cholesky cond det eig eigh eigvals eigvalsh inv matrix_power matrix_rank pinv qr slogdet svd"
_ALONG_AXES = "argpartition argsort cumprod cumsum linalg.norm median partition percentile quantile sort"
_TRANSFORMS = "fft ifft rfft irfft hfft ihfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn"
RULES: dict[str, Rule] = {
    **{f"linalg.{name}": _on_matrices for name in _ON_MATRICES.split()},
    **{f"fft.{name}": _along_axes for name in _TRANSFORMS.split()},
    **dict.fromkeys(_ALONG_AXES.split(), _along_axes),
    "linalg.solve": _solve,
    "linalg.solve_triangular": _solve,
    "matmul": _matmul,
    "dot": _dot,
    "inner": _dot,
    "vdot": _vdot,
    "tensordot": lambda call, args, keywords: _contracted(*args, *keywords["axes"]),
    "einsum": _einsum,
    "interp": _of_each_element(0),
    "isin": _of_each_element(0),
    "searchsorted": _of_each_element(1),
    "getitem": _getitem,
    "setitem": _setitem,
    "add_at": _add_at,
}


def for_batch(call: CallTemplate, operands: Sequence[Tensor | Mapped]) -> Any:
    """The call's result with a first axis for the examples, or NotImplemented."""
    args, keywords = call.arguments(operands)
    if call.as_given is None:
        rule = RULES.get(call.name)
    else:
        ufunc = getattr(call.find(np), "__self__", None) if call.as_given.endswith(".__call__") else None
        rule = _ufunc if isinstance(ufunc, np.ufunc) and ufunc.signature is None else None
    return rule(call, args, keywords) if rule else NotImplemented
