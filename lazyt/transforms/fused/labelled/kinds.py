"""Recognises the libraries' own types. A subclass may change any operation, so it is not among them."""

import sys
from typing import Any

import numpy as np

from lazyt.transforms.fused.labelled.data_arrays import Xarray
from lazyt.transforms.fused.labelled.library import Library
from lazyt.transforms.fused.labelled.series import Pandas

BY_TYPE_NAME = {name: each for each in (Pandas(), Xarray()) for name in (each.array_type, each.table_type)}


def library_of(kind: type) -> Library | None:
    library = BY_TYPE_NAME.get(kind.__name__)
    return (
        library if library and getattr(sys.modules.get(library.name), kind.__name__, None) is kind else None
    )


def size_of(value: Any) -> int | None:
    """The elements of an array, with labels or without, or of one in a table. None for anything else."""
    kind = type(value)
    if kind is np.ndarray or kind is np.memmap:
        return value.size
    return library.size_of(value) if (library := library_of(kind)) else None
