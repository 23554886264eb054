"""Sums of products, as matrix products of pairs."""

import sys
from collections.abc import Hashable, Sequence
from itertools import combinations
from math import prod
from typing import Any, NamedTuple

import numpy as np

from lazyt.functions.fused_products import einsum_labels
from lazyt.ir import layout, views
from lazyt.tensor.library import tensors
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.grad.equivalents import namespace as lt
from lazyt.transforms.grad.equivalents.table import equivalent, only_if


class _Labelled(NamedTuple):
    array: Tensor
    labels: list[Hashable]  # one for each axis

    def summed_to(self, kept: Any) -> "_Labelled":
        axes = tuple(axis for axis, label in enumerate(self.labels) if label not in kept)
        labels = [label for label in self.labels if label in kept]
        return _Labelled(self.array.sum(axes), labels) if axes else self

    def arranged(self, labels: Sequence[Hashable]) -> Tensor:
        return self.array.transpose([self.labels.index(label) for label in labels])


def _distinct(x: Tensor, labels: Sequence[Hashable], extents: dict[Hashable, int]) -> _Labelled:
    """A view with one axis for each label: a label that repeats takes a diagonal, and 1 broadcasts."""
    strides: dict[Hashable, int] = {}
    for label, extent, stride in zip(labels, x.shape, x.strides, strict=True):
        only_if(extent in (1, extents[label]))
        if extent == extents[label]:
            strides[label] = strides.get(label, 0) + stride
    shape = tuple(extents[label] for label in strides)
    return _Labelled(wrap(views.view(x._node, shape, tuple(strides.values()))), list(strides))


def _product(a: _Labelled, b: _Labelled, kept: set[Hashable], extents: dict[Hashable, int]) -> _Labelled:
    a, b = a.summed_to({*kept, *b.labels}), b.summed_to({*kept, *a.labels})
    shared = [label for label in a.labels if label in b.labels]
    batch, inner = ([label for label in shared if (label in kept) is is_kept] for is_kept in (True, False))
    rows, columns = ([label for label in each.labels if label not in shared] for each in (a, b))

    def matrices(x: _Labelled, *groups: list[Hashable]) -> Tensor:
        shape = [
            *(extents[label] for label in batch),
            *(prod(map(extents.__getitem__, each)) for each in groups),
        ]
        return x.arranged([*batch, *groups[0], *groups[1]]).reshape(shape)

    left, right, labels = matrices(a, rows, inner), matrices(b, inner, columns), [*batch, *rows, *columns]
    result = left @ right if inner else left * right
    return _Labelled(result.reshape([extents[label] for label in labels]), labels)


def _contracted(arrays: Sequence[Tensor], inputs: Sequence[Any], output: Sequence[Hashable]) -> Tensor:
    extents: dict[Hashable, int] = {}
    for x, labels in zip(arrays, inputs, strict=True):
        extents |= {label: n for label, n in zip(labels, x.shape, strict=True) if extents.get(label, 1) == 1}
    terms = [_distinct(x, labels, extents) for x, labels in zip(arrays, inputs, strict=True)]

    def kept_by(pair: tuple[int, int]) -> set[Hashable]:
        others = {label for n, term in enumerate(terms) if n not in pair for label in term.labels}
        return {label for n in pair for label in terms[n].labels if label in others or label in output}

    while len(terms) > 1:  # the pair with the smallest result goes first
        pair = min(
            combinations(range(len(terms)), 2), key=lambda two: prod(map(extents.__getitem__, kept_by(two)))
        )
        made = _product(terms[pair[0]], terms[pair[1]], kept_by(pair), extents)
        terms = [*(term for n, term in enumerate(terms) if n not in pair), made]
    result = terms[0].summed_to(output).arranged(output)
    return result if output else result[()]


@equivalent("einsum", replaces=True)
def _einsum(subscripts: Any, *operands: Any, optimize: Any = False, dtype: Any = None) -> Tensor:
    only_if(isinstance(subscripts, str))
    arrays = tensors(*operands)
    only_if(labels := einsum_labels(subscripts, [each.ndim for each in arrays]))
    assert labels
    dtype = np.result_type(*(each.dtype for each in arrays)) if dtype is None else dtype
    only_if(all(np.can_cast(each.dtype, dtype) for each in arrays))
    return _contracted([each.astype(dtype, copy=False) for each in arrays], *labels)


@equivalent("tensordot", replaces=True)
def _tensordot(a: Any, b: Any, axes: Any) -> Tensor:
    """As `lt.tensordot` passes it on, with two tuples of axes that are not negative."""
    a, b = tensors(a, b)
    only_if(type(axes) is tuple)
    left, right = map(layout.as_integers, axes)
    only_if([a.shape[axis] for axis in left] == [b.shape[axis] for axis in right])
    only_if(len(set(left)) == len(set(right)) == len(left))
    first, partners = range(a.ndim), dict(zip(right, left, strict=True))
    second = [partners.get(axis, a.ndim + axis) for axis in range(b.ndim)]
    output = [label for label in (*first, *second) if label not in left]
    return _contracted([a, b], [first, second], output)[...]


@equivalent("dot", replaces=True)
def _dot(a: Any, b: Any) -> Tensor:
    a, b = tensors(a, b)
    only_if(not a.ndim or b.ndim not in (1, 2))  # the others have a rule
    return _tensordot(a, b, ((a.ndim - 1,), (b.ndim - 2,))) if a.ndim and b.ndim else a * b


@equivalent("inner", replaces=True)
def _inner(a: Any, b: Any) -> Tensor:
    a, b = tensors(a, b)
    return _tensordot(a, b, ((a.ndim - 1,), (b.ndim - 1,)))[()] if a.ndim and b.ndim else a * b


@equivalent("vdot")
def _vdot(a: Any, b: Any) -> Tensor:
    return lt.vecdot(*(each.reshape(-1) for each in tensors(a, b)))


@equivalent("matvec.__call__")
def _matvec(matrix: Any, vector: Any) -> Tensor:
    matrix, vector = tensors(matrix, vector)
    return matrix @ vector[..., None]


@equivalent("vecmat.__call__")
def _vecmat(vector: Any, matrix: Any) -> Tensor:
    vector, matrix = tensors(vector, matrix)
    return vector.conj()[..., None, :] @ matrix


def _by_parts(function: Any, a: Tensor, v: Tensor, mode: Any) -> Tensor:
    """What does not fuse as it is: float16, and complex numbers, which take four real products."""
    only_if(mode in ("full", "same", "valid"))
    if "c" not in (a.dtype.kind, v.dtype.kind):
        only_if(np.result_type(a.dtype, v.dtype) == np.float16)
        return function(a.astype(np.float32), v.astype(np.float32), mode)
    real = function(a.real, v.real, mode) - function(a.imag, v.imag, mode)
    return real._with_imag(function(a.real, v.imag, mode) + function(a.imag, v.real, mode))


@equivalent("convolve")
def _convolve(a: Any, v: Any, mode: Any = "full") -> Tensor:
    a, v = tensors(a, v)
    return _by_parts(lt.convolve, a, v, mode)


@equivalent("correlate")
def _correlate(a: Any, v: Any, mode: Any = "valid") -> Tensor:
    a, v = tensors(a, v)
    return _by_parts(lt.correlate, a, v.conj(), mode)


@equivalent("average")
def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, keepdims: Any = False
) -> Any:
    a, weights = tensors(a, 1.0 if weights is None else weights)
    if weights.ndim and weights.shape != a.shape:
        axes = layout.as_integers(axis)
        weights = lt.moveaxis(weights[(..., *[None] * (a.ndim - len(axes)))], tuple(range(len(axes))), axes)
    total = lt.broadcast_to(weights, a.shape).sum(axis)
    mean = (a * weights).sum(axis) / total
    return (mean, total) if returned else mean


@equivalent("prod")
def _product_from(
    x: Tensor, axes: Any, dtype: Any, out: Any, keepdims: bool, first: Any, counted: Any
) -> Tensor:
    """As `lt.prod` passes on a call with `initial`."""
    return first * x.prod(axes, dtype, where=counted)


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def sparse_product(a: Any, b: Any) -> Tensor:
    """A constant matrix of `scipy.sparse` times a tensor, on either side."""
    if is_sparse(b):
        return sparse_product(b.T, a.T).T
    only_if(isinstance(b, Tensor) and a.ndim == 2 and b.ndim in (1, 2) and a.shape[1] == len(b))
    entries, width = a.tocoo(), prod(b.shape[1:])
    only_if(entries.nnz)
    _, values, rows, columns = tensors(b, entries.data, entries.row.astype(np.int64), entries.col)
    terms = values[:, None] * b.reshape(len(b), width)[columns]
    sums = terms._summed_at(rows[:, None] * width + lt.arange(width, device=b.device), a.shape[0] * width)
    return sums.astype(terms.dtype, copy=False).reshape(a.shape[0], *b.shape[1:])
