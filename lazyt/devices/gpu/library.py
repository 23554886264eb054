"""CuPy as library calls see it: with NumPy's meaning for the calls that CuPy's own functions refuse."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

_LOGICAL = ("logical_and", "logical_not", "logical_or", "logical_xor")


class _OnTruths:
    """A logical ufunc, or one of its methods, which takes complex numbers too."""

    def __init__(self, cupy: Any, function: Any, operands: int) -> None:
        self._cupy, self._function, self._operands = cupy, function, operands

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._function, name)
        return method if name == "at" else _OnTruths(self._cupy, method, 2 if name == "outer" else 1)

    def _truth(self, x: Any) -> Any:
        if isinstance(x, complex | np.complexfloating):
            return bool(x)
        return self._cupy.not_equal(x, 0) if isinstance(x, self._cupy.ndarray) and x.dtype.kind == "c" else x

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self._function(*map(self._truth, args[: self._operands]), *args[self._operands :], **keywords)


def _turned(a: Any, descending: Any) -> Any:
    """Values in the opposite order, in which NaN is still last."""
    return a if not descending else -a if a.dtype.kind in "fc" else ~a


class Library:
    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._cupy, name)
        return _OnTruths(self._cupy, found, 1 if name == "logical_not" else 2) if name in _LOGICAL else found

    def _on_host(self, value: Any) -> Any:
        if isinstance(value, tuple | list):
            return [self._on_host(each) for each in value]
        return value.get().tolist() if isinstance(value, self._cupy.ndarray) else value

    def median(self, a: Any, *args: Any, **keywords: Any) -> Any:
        return self._middle("median", a, *args, **keywords)

    def nanmedian(self, a: Any, *args: Any, **keywords: Any) -> Any:
        return self._middle("nanmedian", a, *args, **keywords)

    def _middle(
        self,
        name: str,
        a: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        keepdims: bool = False,
    ) -> Any:
        """Of no values it is NaN, whose shape and dtype NumPy knows without any."""
        if a.size:
            return getattr(self._cupy, name)(a, axis, out, overwrite_input, keepdims)
        result = self._cupy.asarray(getattr(np, name)(np.empty(a.shape, a.dtype), axis, keepdims=keepdims))
        if out is None:
            return result
        out[...] = result
        return out

    def sort(self, a: Any, axis: Any = -1, *args: Any, descending: Any = None, **keywords: Any) -> Any:
        """CuPy's sorts only ascend. They are stable, which is right for every `kind`."""
        np.sort(np.empty(0), -1, *args, **keywords)  # which rejects bad options
        return _turned(self._cupy.sort(_turned(a, descending), axis, kind="stable"), descending)

    def argsort(self, a: Any, axis: Any = -1, *args: Any, descending: Any = None, **keywords: Any) -> Any:
        np.argsort(np.empty(0), -1, *args, **keywords)
        return self._cupy.argsort(_turned(a, descending), axis, kind="stable")

    def lexsort(self, keys: Any, axis: int = -1) -> Any:
        """CuPy takes one matrix, but keys may differ in dtype. Stable sorts by each in turn need none."""
        xp = self._cupy
        if isinstance(keys, xp.ndarray) and keys.ndim == 2 and len(keys) and axis in (0, -1):
            return xp.lexsort(keys)
        keys = [xp.asarray(keys[number]) for number in range(len(keys))]
        if not keys:
            raise TypeError("need sequence of keys with len > 0 in lexsort")
        if any(key.shape != keys[0].shape for key in keys):
            raise ValueError("all keys need to be the same shape")
        if not keys[0].ndim:
            return xp.zeros((), np.intp)
        axis = normalize_axis_index(axis, keys[0].ndim)
        order = xp.argsort(keys[0], axis, kind="stable")
        for key in keys[1:]:
            again = xp.argsort(xp.take_along_axis(key, order, axis), axis, kind="stable")
            order = xp.take_along_axis(order, again, axis)
        return order

    def pad(
        self, array: Any, pad_width: Any, mode: str | Callable[..., Any] = "constant", **options: Any
    ) -> Any:
        """CuPy reads its settings on the host, and only signed widths."""
        widths = np.asarray(self._on_host(pad_width))
        widths = widths.astype(np.int64) if widths.dtype.kind == "u" else widths
        if not callable(mode):
            options = {name: self._on_host(value) for name, value in options.items()}
        if mode == "median":
            return self._padded_with_medians(array, widths, **options)
        return self._cupy.pad(array, widths.tolist(), mode, **options)

    def _padded_with_medians(self, array: Any, widths: np.ndarray, stat_length: Any = None) -> Any:
        """One axis after another, so that a corner is a median of medians."""
        xp, rank = self._cupy, array.ndim
        padded = xp.pad(array, widths.tolist(), "edge")  # which checks the widths, and has the right layout
        if not array.size:
            return padded
        lengths = np.broadcast_to(
            np.round(max(array.shape) if stat_length is None else stat_length), (rank, 2)
        )
        if lengths.min(initial=0) < 0:
            raise ValueError("index can't contain negative values")
        befores = np.broadcast_to(widths, (rank, 2))[:, 0].tolist()
        inside = [slice(before, before + size) for before, size in zip(befores, array.shape, strict=True)]
        for axis, middle in enumerate(inside):
            lines = xp.moveaxis(padded[(*[slice(None)] * (axis + 1), *inside[axis + 1 :])], axis, 0)
            first, last = (min(int(length), array.shape[axis]) for length in lengths[axis])
            for border, sample in (
                (slice(middle.start), slice(middle.start, middle.start + first)),
                (slice(middle.stop, None), slice(middle.stop - last, middle.stop)),
            ):
                median = self.median(lines[sample], 0)
                lines[border] = xp.rint(median) if array.dtype.kind in "iu" else median
        return padded
