"""The CPU as a device."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import numpy as np

from lazyt.devices.cpu import blocking, compiler, threads, tuning
from lazyt.devices.cpu.launchers import launcher
from lazyt.ir import dtypes, layout
from lazyt.ir.kernel import Kernel, Launch
from lazyt.ir.node import FORM_CACHE_SIZE, Form, Node, data_form
from lazyt.lower_cpu import bridges, geometry
from lazyt.lower_cpu.target import Target
from lazyt.runtime.buffers import Buffer, allocate
from lazyt.runtime.counters import counters
from lazyt.runtime.device import Device, Surroundings
from lazyt.runtime.program import Run, Step
from lazyt.runtime.scalar_parts import taking_parts

# An array at an offset into all memory is made several times as fast as one from an interface.
_FIRST_ADDRESS = 1  # to NumPy, a buffer at 0 is none
_ALL_MEMORY = memoryview((ctypes.c_char * (sys.maxsize - 1)).from_address(_FIRST_ADDRESS))


class _Export:
    """Shows memory to NumPy, and keeps it alive as the array's base."""

    __slots__ = ("__array_interface__", "buffer")

    buffer: Any
    __array_interface__: dict[str, Any]


@lru_cache(maxsize=FORM_CACHE_SIZE)
def _exporter(form: Form) -> Callable[[int, Any], np.ndarray]:
    dtype, readonly = form.dtype.newbyteorder() if form.swapped else form.dtype, form.readonly
    interface = {"version": 3, "typestr": dtype.str, "shape": form.shape, "strides": form.strides}

    def exported(address: int, buffer: Any) -> np.ndarray:
        export = _Export()
        export.buffer, export.__array_interface__ = buffer, {**interface, "data": (address, readonly)}
        return np.asarray(export)

    return exported


class Cpu(Device):
    name = "cpu"
    allocate = staticmethod(allocate)
    has_scans = True

    # Tests set these to run the code of another processor; None is the host.
    design: Target | None = None
    target: Target | None = None

    def __reduce__(self) -> str:
        return "cpu"

    def synchronize(self) -> None:
        """Nothing to wait for: a kernel has finished when its launch returns."""

    def source(self, kernel: Kernel) -> str:
        from lazyt.lower_cpu import lowering

        return lowering.lower(kernel, self.design or compiler.host())

    def expecting(self, launches: Sequence[Launch]) -> AbstractContextManager[None]:
        kernels = [launch.kernel for launch in launches]
        design, target = self.design or compiler.host(), self.target or compiler.host()
        return compiler.expecting(kernels, design, target, threads.get_num_threads)

    def prepare(self, launch: Launch) -> Callable[..., None]:
        design = self.design or compiler.host()
        library = compiler.load_kernel(launch.kernel, design, self.target or compiler.host())
        if bridge := bridges.bridge_for(launch, design):
            launch = bridge.launch
        settings, scratch_bytes = geometry.settings(launch, design, library["units"], library["finish"])
        settings = tuning.tuned(settings, launch, design)
        words = np.array(
            geometry.settings_words(launch, bridge.applied(settings) if bridge else settings), np.int64
        )
        whole = library["whole"] if settings.units <= settings.units_per_task else None
        run = launcher(launch, whole, words.ctypes.data, scratch_bytes, (library, words, bridge))
        return taking_parts(run, launch)

    def blocked(self, steps: Sequence[Step], surroundings: Surroundings) -> Sequence[Step]:
        if not blocking.is_worth_a_look([step.launch for step in steps if type(step) is Run and step.launch]):
            return steps
        from lazyt.devices.cpu.blocking import launching

        design, target = self.design or compiler.host(), self.target or compiler.host()
        return launching.blocked(steps, surroundings, design, target)

    def from_host(self, array: np.ndarray, copy: bool = False) -> Node:
        dtype, swapped = dtypes.supported(array.dtype), not array.dtype.isnative
        if copy:
            order = layout.copy_order(array.shape, array.strides, dtype.itemsize)
            strides = layout.dense_strides(array.shape, order, dtype.itemsize)
            buffer = allocate(array.nbytes)
            counters.bytes_allocated += array.nbytes
            node = Node(
                data_form(dtype, array.shape, strides, self),
                (),
                0,
                buffer.address,
                buffer,
            )
            np.copyto(self.to_host(node), array)
            return node
        form = data_form(
            dtype, array.shape, array.strides, self, swapped=swapped, readonly=not array.flags.writeable
        )
        return Node(form, value=array.ctypes.data, buffer=array)

    def to_host(self, node: Node) -> np.ndarray:
        return _exporter(node.form)(node.value, node.buffer)

    exporter = staticmethod(_exporter)  # from an address and its buffer to an array of that form

    def owns(self, base: Any) -> bool:
        """Whether the last base of an array says that its memory is NumPy's own, or the pool's."""
        return base is None or (type(base) is _Export and type(base.buffer) is Buffer)

    def call_library(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(np, *args)

    def array_at(self, form: Form, address: int) -> np.ndarray:
        dtype = form.dtype.newbyteorder() if form.swapped else form.dtype
        offset = address - _FIRST_ADDRESS if form.size else 0
        return np.ndarray(form.shape, dtype, _ALL_MEMORY, offset, form.strides)

    def from_array(self, array: np.ndarray) -> Node:
        return self.from_host(array)

    to_array = to_host


cpu = Cpu()
