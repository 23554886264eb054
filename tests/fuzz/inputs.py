"""A program's inputs: awkward values, lying in memory in awkward ways."""

from functools import cache

import numpy as np

from lazyt.ir.layout import byte_range
from tests.fuzz.guards import RUBBISH, Guarded
from tests.support import special_values

VALUES = ["plain", "few", "wide", "special", "rare"]

_specials = cache(special_values)


def _values(shape, dtype, kind, seed):
    if dtype.kind == "c":
        return _values((*shape, 2), np.finfo(dtype).dtype, kind, seed).view(dtype)[..., 0]
    rng, size = np.random.default_rng(seed), int(np.prod(shape))
    if dtype.kind == "b":
        values = rng.random(size) < (rng.choice([0.002, 0.998]) if kind == "rare" else 0.5)
    elif kind == "few":  # so there are ties and zeros
        values = rng.integers(-2, 3, size).astype(dtype)
    elif kind == "wide":
        values = np.frombuffer(rng.bytes(size * dtype.itemsize), dtype)
        if dtype.kind == "f":  # C's libraries disagree about signalling NaNs
            values = np.where(np.isnan(values), np.nan, values)
    elif dtype.kind == "f":
        values = rng.uniform(-4, 4, size).astype(dtype)
    else:
        values = rng.integers(-100, 100, size).astype(dtype)
    if kind in ("special", "rare") and size and dtype.kind != "b":
        count = size if kind == "special" else 2
        values[rng.integers(0, size, count)] = rng.choice(_specials(dtype), count)
    return values.reshape(shape)


def laid_out(
    shape,
    dtype,
    seed=0,
    values="plain",
    order=None,
    steps=None,
    padding=0,
    swapped=False,
    shift=0,
    packed=False,
    readonly=False,
    *,
    at_back,
):
    """An array against a guard page.

    `order` has the axes from slowest to fastest, and `steps` a multiple of each one's dense stride.
    `padding` lengthens each row by some elements, and `shift` misaligns the array by some bytes.
    `packed` puts a byte after every element, as a field of packed records has.
    """
    dtype = np.dtype(dtype)
    strides, stride = [0] * len(shape), dtype.itemsize + packed
    for axis in reversed(order or range(len(shape))):
        step = steps[axis] if steps else 1
        strides[axis] = stride * step
        stride *= max(shape[axis], 1) * abs(step) + padding
    low, high = (
        (0, dtype.itemsize) if 0 in shape else byte_range(tuple(shape), tuple(strides), dtype.itemsize)
    )
    memory = np.asarray(Guarded(high - low + shift, at_back))
    stored = dtype.newbyteorder() if swapped else dtype
    array = np.ndarray(shape, stored, memory, (0 if at_back else shift) - low, strides)
    array[...] = _values(shape, dtype, values, seed)
    array.flags.writeable = not readonly
    return array


def gaps_are_intact(array):
    """Whether the bytes between the elements of such an array are still rubbish. This erases the array."""
    memory = array.base
    erased = np.ndarray(
        array.shape, array.dtype, memory, array.ctypes.data - memory.ctypes.data, array.strides
    )
    erased[..., None].view(np.uint8)[...] = RUBBISH
    return (memory == RUBBISH).all()
