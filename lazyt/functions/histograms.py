"""Counting values into bins. On the CPU these are scatters, fused with what computes the values."""

import operator
from typing import Any

import numpy as np

from lazyt.functions.pointwise import where
from lazyt.ir.dtypes import FLOAT32, FLOAT64, INT64
from lazyt.ir.node import Node, scalar
from lazyt.runtime.tape import tapes_over
from lazyt.tensor.checks import decided, extremes
from lazyt.tensor.evaluation import eval
from lazyt.tensor.index_maps import gather
from lazyt.tensor.library import call, described, library_call, tensors
from lazyt.tensor.registry import fuses_at_once
from lazyt.tensor.scatters import WORTH_A_KERNEL, has_kernel, is_pending, tally
from lazyt.tensor.tensor import Tensor, wrap

_EXACT_INTEGERS = 1 << 53  # a float64 holds all up to this
_EXTREME, _ROUNDED, _EVEN = range(3)  # how edges are spaced
_MOST_BINS = 1 << 18  # with more, NumPy's float32 estimate of a bin may be off by more than it mends


def _is_worth_a_kernel(values: Tensor, weights: Tensor | None) -> bool:
    nodes = [each._node for each in (values, weights) if each is not None]
    form = values._node.form
    is_alike = all((each.form.shape, each.form.device) == (form.shape, form.device) for each in nodes)
    is_large = form.size >= WORTH_A_KERNEL or is_pending(nodes) or bool(tapes_over(*nodes[1:]))
    return is_alike and has_kernel(form, *(each.form.dtype for each in nodes)) and is_large


def _operands(x: Any, weights: Any) -> tuple[Tensor, Tensor | None]:
    values, *rest = tensors(*(each for each in (x, weights) if each is not None), borrow=True)
    return values, rest[0] if rest else None


def _sums(places: Node, weights: Tensor | None, length: int) -> Node:
    values, dtype = (scalar(1, INT64), INT64) if weights is None else (weights._node, FLOAT64)
    return tally("sum", places, values, dtype, length, in_any_order=True)


@fuses_at_once
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2... occurs in a vector of integers, or the sum of its `weights`."""
    is_empty_list = isinstance(x, list | tuple) and not x  # which would become floats
    if x is None or is_empty_list:
        return call(
            "bincount", np.empty(0, int) if is_empty_list else x, weights=weights, minlength=minlength
        )
    places, weights = _operands(x, weights)
    is_usual = (
        places.ndim == 1 and np.can_cast(places.dtype, INT64) and isinstance(minlength, int | np.integer)
    )
    if not (is_usual and minlength >= 0 and _is_worth_a_kernel(places, weights)):
        return call("bincount", places, weights=weights, minlength=minlength)
    name, minlength = described("bincount", places), operator.index(minlength)

    def length_for(*arrays: np.ndarray) -> int:
        if arrays[0].min() < 0:
            raise ValueError(f"{name}: 'list' argument must have no negative elements")
        return max(int(arrays[-1].max()) + 1, minlength)

    # `minlength` is usually the length, and then one pass finds the sums and the range.
    guess = [_sums(places._node, weights, minlength)] if minlength else []
    length = decided(length_for, extremes(places._node), guess)
    return wrap(guess[0] if length == minlength else _sums(places._node, weights, length)).eval()


def _histogram_on_gpu(xp: Any, x: Any, **options: Any) -> Any:
    counts, edges = xp.histogram(x, **options)
    if options["weights"] is not None and not options["density"]:  # CuPy widens the weights
        counts = xp.asarray(counts, options["weights"].dtype)
    return counts, edges


def _edges(values: Tensor, bins: int, limits: Any) -> Tensor:
    """NumPy's own, which depend only on the dtype and the range."""
    dtype = values.dtype

    def from_ends(*ends: Any) -> np.ndarray:
        return np.histogram_bin_edges(np.array(ends, dtype), bins, limits)

    ends = eval(values.min(), values.max()) if limits is None else ()
    return library_call("histogram", ends, find=lambda xp: from_ends, device=values.device)


def _bin_numbers(values: Tensor, edges: Tensor, are_even: bool) -> Tensor:
    """An estimate, mended by the edges on both sides of it. What is out of range gets -1."""
    bins, values, low, high = edges.size - 1, values.astype(edges.dtype, copy=False), edges[:1], edges[-1:]
    estimate = ((values - low) * (bins / (high - low))).floor()
    # This order of comparisons sends NaN to the first bin.
    found = where(estimate > 0, where(estimate < bins - 1, estimate, bins - 1), 0)
    if are_even:
        below, above = (_even_edges(edges, each) for each in (found, found + 1))
    else:
        at = found.astype(np.int32).astype(INT64)._node
        below, above = (
            wrap(gather(side._node, [None], [at], found.shape, at.form.order()))
            for side in (edges[:-1], edges[1:])
        )
    mended = where(values < below, found - 1, where((values >= above) & (found < bins - 1), found + 1, found))
    return where((values >= low) & (values <= high), mended, -1).astype(np.int32)


def _even_edges(edges: Any, numbers: Any) -> Any:
    """Working them out is quicker than looking them up."""
    return numbers * ((edges[-1:] - edges[:1]) / (edges.size - 1)) + edges[:1]


def _has_plain_bins(values: Tensor, bins: Any, limits: Any) -> bool:
    """Whether they are equal, and a comparison with the outer edges means what one with `limits` does."""
    if not isinstance(bins, int | np.integer) or not 0 < bins <= _MOST_BINS or values.dtype.kind == "b":
        return False
    return limits is None or (
        len(limits) == 2
        and all(type(end) in (int, float, np.int64, np.float64) for end in limits)
        and all(abs(end) < _EXACT_INTEGERS for end in limits)
    )


def _spacing(edges: np.ndarray) -> int:
    """Bins cannot be estimated if integers would be rounded, or a width would leave the range of floats."""
    low, high = float(edges[0]), float(edges[-1])
    if max(-low, high) >= _EXACT_INTEGERS or high - low <= 1e-30 * edges.size:
        return _EXTREME
    is_even = np.array_equal(_even_edges(edges, np.arange(edges.size - 1, dtype=edges.dtype)), edges[:-1])
    return _EVEN if is_even else _ROUNDED


@fuses_at_once
def histogram(
    x: Any, /, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[Tensor, Tensor]:
    """The counts in each bin, and the bins' edges. `bins` is their number, or those edges."""
    if getattr(bins, "ndim", None) == 0:
        bins = bins.item()
    if range is not None:
        range = tuple(end.numpy()[()] if isinstance(end, Tensor) else end for end in range)
    if x is not None:
        x, weights = _operands(x, weights)
        has_plain_weights = weights is None or weights.dtype in (FLOAT32, FLOAT64)
        is_followed = tapes_over(*(each._node for each in (x, weights) if each is not None))
        if (
            has_plain_weights
            and not is_followed
            and _has_plain_bins(x, bins, range)
            and _is_worth_a_kernel(x, weights)
        ):
            edges = _edges(x, bins, range)
            if (spacing := decided(_spacing, [edges._node])) != _EXTREME:
                return _counted(
                    _bin_numbers(x, edges, spacing == _EVEN), edges, weights, bool(density)
                ), edges
    return call(
        "histogram", x, on_gpu=_histogram_on_gpu, bins=bins, range=range, density=density, weights=weights
    )


def _counted(places: Tensor, edges: Tensor, weights: Tensor | None, density: bool) -> Tensor:
    counts = wrap(_sums(places._node, weights, edges.size - 1))
    counts = counts if weights is None else counts.astype(weights.dtype, copy=False)
    return (counts / (edges[1:] - edges[:-1]).astype(FLOAT64) / counts.sum() if density else counts).eval()
