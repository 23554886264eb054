"""Distinct values, and membership."""

from math import prod
from typing import Any, NamedTuple

from lazyt.tensor.library import call
from lazyt.tensor.registry import calls_library
from lazyt.tensor.tensor import Tensor


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def _row_ranks(xp: Any, rows: Any) -> Any:
    """Integers that compare as the rows do."""
    ranks = xp.zeros(rows.shape[0], "int64")
    if 0 not in rows.shape:
        order = xp.lexsort(xp.ascontiguousarray(xp.transpose(rows)[::-1]))
        ordered = rows[order]
        ranks[order[1:]] = xp.cumsum(xp.any(xp.not_equal(ordered[1:], ordered[:-1]), axis=1))
    return ranks


def _unique_on_gpu(xp: Any, x: Any, axis: int | None, sorted: bool, **options: bool) -> Any:
    """CuPy always sorts. Along an axis it compares slices on the host, by a subtraction that can wrap."""
    if axis is None:
        return xp.unique(x, **options)
    slices = xp.moveaxis(x, axis, 0)
    if x.ndim == 1:
        return xp.unique(slices, **options)
    ranks = _row_ranks(xp, xp.reshape(slices, (slices.shape[0], prod(slices.shape[1:]))))
    _, first, *rest = xp.unique(ranks, **options | {"return_index": True})
    results = (xp.take(x, first, axis=axis), *[first] * options["return_index"], *rest)
    return results if len(results) > 1 else results[0]


@calls_library
def unique(
    x: Any,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct values, or slices along `axis`; then their first indices, inverse and counts if asked."""
    return call(
        "unique",
        x,
        on_gpu=_unique_on_gpu,
        return_index=return_index,
        return_inverse=return_inverse,
        return_counts=return_counts,
        axis=axis,
        equal_nan=equal_nan,
        sorted=sorted,
    )


@calls_library
def unique_all(x: Any, /) -> UniqueAllResult:
    """The distinct values, their first indices, the indices that rebuild `x`, and their counts."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


@calls_library
def unique_counts(x: Any, /) -> UniqueCountsResult:
    """The distinct values, and how often each occurs. Every NaN is distinct."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


@calls_library
def unique_inverse(x: Any, /) -> UniqueInverseResult:
    """The distinct values, and the indices into them that rebuild `x`. Every NaN is distinct."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


@calls_library
def unique_values(x: Any, /) -> Tensor:
    """The distinct values, in order, which scikit-learn counts on. Every NaN is distinct."""
    return unique(x, equal_nan=False)


def _isin_on_gpu(xp: Any, x: Any, candidates: Any, kind: str | None, **options: bool) -> Any:
    if kind not in (None, "sort"):
        raise ValueError(f"on a GPU, kind must be None or 'sort', not {kind!r}")
    return xp.isin(x, candidates, **options)


@calls_library
def isin(
    x1: Any, x2: Any, /, assume_unique: bool = False, invert: bool = False, *, kind: str | None = None
) -> Tensor:
    """Whether each element of `x1` is among those of `x2`, or with `invert` is not."""
    return call("isin", x1, x2, on_gpu=_isin_on_gpu, assume_unique=assume_unique, invert=invert, kind=kind)
