"""The CPU as a device."""

import ctypes
import struct
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from lazyt.ir import dtypes, layout
from lazyt.ir.kernel import Kernel, Launch
from lazyt.ir.node import Node, data_form
from lazyt.lower_cpu import geometry, lowering
from lazyt.lower_cpu.target import Target, host
from lazyt.runtime import compiler, threads
from lazyt.runtime.buffers import Buffer
from lazyt.runtime.counters import counters
from lazyt.runtime.device import Device

_Entry = ctypes.CFUNCTYPE(None, ctypes.c_char_p)  # ctypes releases the GIL around the call


class _Export:
    """Shows memory to NumPy, and keeps it alive as the array's base."""

    __slots__ = ("__array_interface__", "buffer")

    def __init__(self, node: Node) -> None:
        form = node.form
        self.buffer = node.buffer
        self.__array_interface__ = {
            "version": 3,
            "data": (node.value, form.readonly),
            "typestr": (form.dtype.newbyteorder() if form.swapped else form.dtype).str,
            "shape": form.shape,
            "strides": form.strides,
        }


class Cpu(Device):
    name = "cpu"
    allocate = Buffer

    # Tests set these to run the code of another processor; None is the host.
    design: Target | None = None
    target: Target | None = None

    def __reduce__(self) -> str:
        return "cpu"

    def synchronize(self) -> None:
        """Nothing to wait for: a kernel has finished when its launch returns."""

    def source(self, kernel: Kernel) -> str:
        return lowering.lower(kernel, self.design or host())

    def prepare(self, launch: Launch) -> Callable[..., None]:
        design = self.design or host()
        library = compiler.load_kernel(launch.kernel, design, self.target or host())
        settings, scratch_bytes = geometry.settings(launch, design, library["units"], library["finish"])
        words = np.array(geometry.settings_words(launch, settings), np.int64)
        address, pack = words.ctypes.data, struct.Struct(geometry.argument_format(launch.kernel)).pack
        alone = _Entry(library["whole"]) if settings.units <= settings.units_per_task else None
        pool = threads.pool

        # The default keeps the code and its settings alive for as long as anyone can call it.
        def run(*values: Any, _owners: Any = (library, words)) -> None:
            scratch = Buffer(scratch_bytes) if scratch_bytes else None
            (alone or pool.run)(pack(address, scratch.address if scratch else 0, *values))

        return run

    def from_host(self, array: np.ndarray, copy: bool = False) -> Node:
        dtype, swapped = dtypes.supported(array.dtype), not array.dtype.isnative
        if copy:
            order = layout.copy_order(array.shape, array.strides, dtype.itemsize)
            strides = layout.dense_strides(array.shape, order, dtype.itemsize)
            buffer = Buffer(array.nbytes)
            counters.bytes_allocated += array.nbytes
            node = Node(
                data_form(dtype, array.shape, strides, self, False, False, False),
                (),
                0,
                buffer.address,
                buffer,
            )
            np.copyto(self.to_host(node), array)
            return node
        form = data_form(dtype, array.shape, array.strides, self, swapped, not array.flags.writeable, False)
        return Node(form, value=array.ctypes.data, buffer=array)

    def to_host(self, node: Node) -> np.ndarray:
        return np.asarray(_Export(node))

    def library(self) -> AbstractContextManager[Any]:
        return nullcontext(np)

    def from_array(self, array: np.ndarray) -> Node:
        return self.from_host(array)

    to_array = to_host


cpu = Cpu()
