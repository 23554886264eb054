"""DLPack capsules for GPU memory.

NumPy makes and consumes them, with the device relabelled on the way: its deleters are safe in any
thread, and unlike CuPy it carries the read-only flag and negative strides. The NumPy arrays here
point at GPU memory, so nothing may look at their elements.
"""

import ctypes
from typing import Any

import numpy as np

from lazyt.ir.node import Node

CPU, CUDA, CUDA_MANAGED = 1, 2, 13  # DLDeviceType
VERSION = (1, 0)

_VERSIONED = b"dltensor_versioned"
_DEVICE_OFFSETS = {b"dltensor": 8, _VERSIONED: 40}  # of DLTensor.device, in each kind of capsule
_FLAGS_OFFSET, _IS_COPIED = 24, 2

_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def device_field(capsule: Any) -> Any:
    """The device type and number inside a capsule, as a writable pair."""
    for name, offset in _DEVICE_OFFSETS.items():
        if _is_named(capsule, name):
            address = _contents(capsule, name)
            if name == _VERSIONED and ctypes.c_uint32.from_address(address).value != VERSION[0]:
                raise BufferError(f"only version {VERSION[0]} of DLPack is supported")
            return (ctypes.c_int32 * 2).from_address(address + offset)
    raise BufferError(f"expected an unused DLPack capsule, not {capsule!r}")


class _Described:
    """Shows a node's memory to NumPy, and keeps it alive."""

    def __init__(self, node: Node) -> None:
        form = node.form
        self.buffer = node.buffer
        self.__array_interface__ = {
            "version": 3,
            "data": (node.value or form.dtype.itemsize, form.readonly),  # NumPy takes no null, even if empty
            "typestr": form.dtype.str,
            "shape": form.shape,
            "strides": form.strides,
        }


def capsule_of(node: Node, index: int, max_version: tuple[int, int] | None) -> Any:
    capsule = np.asarray(_Described(node)).__dlpack__(max_version=max_version)
    device_field(capsule)[:] = CUDA, index
    return capsule


def marked_as_copy(capsule: Any) -> Any:
    if _is_named(capsule, _VERSIONED):
        ctypes.c_uint64.from_address(_contents(capsule, _VERSIONED) + _FLAGS_OFFSET).value |= _IS_COPIED
    return capsule


class _Offered:
    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **keywords: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU, 0


class Consumed:
    """Takes over a capsule, whose deleter runs when this dies. `interface` describes the memory."""

    def __init__(self, capsule: Any) -> None:
        device = device_field(capsule)
        original = device[:]
        if original[0] not in (CUDA, CUDA_MANAGED):
            raise BufferError(f"the DLPack capsule holds memory of device type {original[0]}, not CUDA's")
        device[:] = CPU, 0
        try:
            array = np.from_dlpack(_Offered(capsule))
        finally:
            device[:] = original
        self._owner = array.base
        self.interface = array.__array_interface__
