"""Masks that choose few elements. It is then quicker to find those than to compute with all."""

from typing import Any

import numpy as np

LONG = 1 << 15  # elements; NumPy is done with fewer before anything could be decided
_SPARSE = 32  # elements for each that is chosen
_SAMPLE = 1 << 10
_WORD = 8  # bools


def is_sparse(chosen: int, size: int) -> bool:
    return chosen * _SPARSE <= size


def looks_sparse(mask: np.ndarray) -> bool:
    """From a sample."""
    if mask.size < LONG or not mask.flags.c_contiguous:
        return False
    sample = mask.reshape(-1)[:: mask.size // _SAMPLE | 1]
    return is_sparse(int(np.count_nonzero(sample)), sample.size)


def flatnonzero(mask: Any) -> Any:
    """NumPy's. In a sparse mask, it first finds the words that have any."""
    if type(mask) is not np.ndarray or mask.dtype != bool or not looks_sparse(mask):
        return mask.ravel().nonzero()[0]
    flat = mask.reshape(-1)
    end = flat.size - flat.size % _WORD
    words = flat[:end].view(np.uint64)
    (occupied,) = (words != 0).nonzero()
    (within,) = words.take(occupied).view(bool).nonzero()
    places = (occupied.take(within >> 3) << 3) + (within & _WORD - 1)
    return places if end == flat.size else np.concatenate([places, flat[end:].nonzero()[0] + end])
