"""Where an ndarray's memory is. `array.ctypes.data` takes 30 times as long to say."""

import ctypes
import sys
from functools import lru_cache

import numpy as np

from lazyt.ir import layout
from lazyt.ir.node import FORM_CACHE_SIZE

# An array's address is the first field after the object's header.
WORDS = memoryview((ctypes.c_char * (sys.maxsize - 15)).from_address(8)).cast("B").cast("Q")
_FIELD = object.__basicsize__ // 8 - 1
ADDRESS = f"words[(id({{}}) >> 3) + {_FIELD}]"  # for generated code, which has `WORDS` as `words`

_span = lru_cache(maxsize=FORM_CACHE_SIZE)(layout.byte_range)


def address_of(array: np.ndarray) -> int:
    return WORDS[(id(array) >> 3) + _FIELD]


def bounds(array: np.ndarray) -> tuple[int, int]:
    """The address of its lowest byte, and of the one after its highest."""
    address, (low, high) = address_of(array), _span(array.shape, array.strides, array.itemsize)
    return address + low, address + high
