"""Puts NumPy views on the harness's GPU just as they lie, and watches what is launched on them."""

from contextlib import contextmanager
from unittest import mock

from lazyt.devices.gpu import launch
from lazyt.devices.gpu.device import from_cuda_array_interface
from lazyt.ir.layout import byte_range
from lazyt.tensor.tensor import wrap
from tests.harness.machine import machine


def placed(cupy, array, gaps=False):
    """A tensor with the same strides and alignment. `gaps` is the access allowed between its elements."""
    low, high = byte_range(array.shape, array.strides, array.itemsize)
    start = (array.ctypes.data + low) % 16
    memory = cupy.cuda.alloc(start + high - low)
    machine().allow(machine().view(memory.ptr, (start + high - low,), "u1"), False)
    machine().allow(machine().view(memory.ptr + start, (high - low,), "u1"), gaps)
    mirror = cupy.ndarray(
        array.shape, array.dtype, cupy.cuda.MemoryPointer(memory, start - low), array.strides
    )
    mirror.values[...] = array
    machine().allow(mirror.values)
    return wrap(from_cuda_array_interface(mirror))


@contextmanager
def variants_used():
    """A list of the variants that launches are newly bound to."""
    used = []

    def load_kernel(driver, kernel, variant, entries, original=launch.load_kernel):
        used.append(variant)
        return original(driver, kernel, variant, entries)

    with mock.patch.object(launch, "load_kernel", load_kernel):
        yield used
