"""Launches kernels. All that can be is worked out once, as small arrays pay for every line of `run`."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import add, or_
from typing import Any

import numpy as np

from lazyt.devices.gpu.compiler import load_kernel
from lazyt.devices.gpu.driver import Driver
from lazyt.devices.gpu.modules import Library
from lazyt.ir.kernel import Kernel, Launch
from lazyt.lower_cuda import arguments
from lazyt.lower_cuda.geometry import Geometry, arrange
from lazyt.lower_cuda.variants import ACCESS_BYTES

Start = Callable[[Sequence[Any]], None]

MAX_ALIGNMENTS = 64  # remembered for one launch


class _Parameters:
    """Host memory for a kernel's one parameter, and the list of one pointer that the driver wants."""

    def __init__(self) -> None:
        self.memory = ctypes.create_string_buffer(arguments.PARAMETER_BYTES)
        self._pointer = ctypes.c_void_p(ctypes.addressof(self.memory))
        self.pointers = ctypes.addressof(self._pointer)


class _Spares(threading.local):
    """A launch takes its parameters from here, as a finaliser or a signal could start another meanwhile."""

    def __init__(self, driver: Driver) -> None:
        self.parameters: list[_Parameters] = []
        with driver.current():  # after which this thread has a context, so `start` may go back to it
            pass


_spares_for = lru_cache(maxsize=64)(_Spares)


def prepare(driver: Driver, launch: Launch) -> Callable[..., None]:
    count = len(launch.operands)
    starts: dict[Geometry, Start] = {}
    by_alignment: dict[tuple[int, ...], Start] = {}
    aligned: Start | None = None

    def start_for(addresses: Sequence[int]) -> Start:
        remainders = tuple([address % ACCESS_BYTES for address in addresses])
        if (start := by_alignment.get(remainders)) is None:
            geometry = arrange(launch, remainders)
            start = starts[geometry] = starts.get(geometry) or _bind(driver, launch, geometry)
            if len(by_alignment) < MAX_ALIGNMENTS:
                by_alignment[remainders] = start
        return start

    def run(*values: Any) -> None:
        nonlocal aligned
        if reduce(or_, values[:count]) % ACCESS_BYTES:
            return start_for(values[:count])(values)
        if aligned is None:
            aligned = start_for(values[:count])
        return aligned(values)

    return run


def _rounded(kernel: Kernel, values: Sequence[Any]) -> list[Any]:
    """`struct` refuses a float that rounds to infinity, so give it the infinity."""
    count = len(kernel.operands)
    with np.errstate(over="ignore"):
        scalars = [
            dtype.type(value).item() for dtype, value in zip(kernel.scalars, values[count:], strict=True)
        ]
    return [*values[:count], *scalars]


def library_for(driver: Driver, kernel: Kernel, geometry: Geometry) -> Library:
    return load_kernel(driver, kernel, geometry.variant, tuple(grid.entry for grid in geometry.grids))


def _bind(driver: Driver, launch: Launch, geometry: Geometry) -> Start:
    kernel, index, runtime = launch.kernel, driver.index, driver.runtime
    library = library_for(driver, kernel, geometry)
    grids = [(library.pointers[entry], blocks, threads) for entry, blocks, threads in geometry.grids]
    fixed, layout = arguments.fixed_bytes(launch, geometry), arguments.layout(kernel, geometry.variant)
    scratch_bytes, has_others = geometry.scratch_bytes, driver.gpu_count > 1
    get_device, set_device, allocate = runtime.getDevice, runtime.setDevice, driver.cuda.alloc
    current_stream, launch_kernel = driver.cuda.get_current_stream, driver.cuda.driver.launchKernel

    offsets = arguments.added_offsets(launch)
    has_offsets, spares = any(offsets), _spares_for(driver)

    def pack_indirectly(memory: Any, offset: int, *fields: Any) -> Any:
        packed = np.frombuffer(layout.pack(*fields), np.uint8)
        uploaded = allocate(layout.size)
        driver.copy(uploaded.ptr, packed.ctypes.data, layout.size, runtime.memcpyHostToDevice)
        ctypes.c_void_p.from_buffer(memory, offset).value = uploaded.ptr
        return uploaded

    pack: Callable[..., Any] = (
        layout.pack_into if arguments.by_value(kernel, geometry.variant) else pack_indirectly
    )

    # The default keeps the code loaded for as long as anyone can launch it.
    def start(values: Sequence[Any], _library: Any = library) -> None:
        if has_offsets:
            values = (*map(add, offsets, values), *values[len(offsets) :])
        free = spares.parameters
        parameters = free.pop() if free else _Parameters()
        previous = get_device() if has_others else index
        if previous != index:
            set_device(index)
        try:
            # The pool hands freed memory only to later work on the same stream, so these may die on return.
            scratch = allocate(scratch_bytes) if scratch_bytes else None
            address = 0 if scratch is None else scratch.ptr
            try:
                _uploaded = pack(parameters.memory, 0, fixed, address, *values)
            except OverflowError:
                _uploaded = pack(parameters.memory, 0, fixed, address, *_rounded(kernel, values))
            stream = current_stream().ptr
            for function, blocks, threads in grids:
                launch_kernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters.pointers, 0)
        finally:
            free.append(parameters)
            if previous != index:
                set_device(previous)

    return start
