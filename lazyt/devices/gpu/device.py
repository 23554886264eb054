"""An NVIDIA GPU as a device. Neither CuPy nor the CUDA lowering is imported until one is used."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from lazyt.devices.gpu import dlpack
from lazyt.devices.gpu.driver import LEGACY_STREAM, Driver
from lazyt.ir import dtypes, layout
from lazyt.ir.kernel import Kernel, Launch
from lazyt.ir.node import Form, Node, data_form
from lazyt.ir.views import copied
from lazyt.runtime.counters import counters
from lazyt.runtime.device import DEVICES, Device
from lazyt.runtime.evaluate import materialized
from lazyt.runtime.scalar_parts import taking_parts
from lazyt.runtime.timing import Work, timed

_CHEAP_DOWNLOAD = 1 << 16  # bytes


class _Buffer:
    """Keeps GPU memory alive: a block of CuPy's pool, or another library's array."""

    __slots__ = ("__weakref__", "address", "owner")
    address: int
    owner: Any


class Gpu(Device):
    def __init__(self, index: int) -> None:
        self.index, self.name = index, f"gpu:{index}"

    def __reduce__(self) -> tuple[Any, ...]:
        return gpu_device, (self.index,)

    @cached_property
    def _driver(self) -> Driver:
        return Driver(self.index)

    def check(self) -> None:
        """Raise `GpuUnavailableError`, with what to install or check, unless this GPU can be used."""
        self._driver  # noqa: B018

    def synchronize(self) -> None:
        with self._driver.current():
            self._driver.runtime.deviceSynchronize()

    def allocate(self, nbytes: int) -> _Buffer:
        """CuPy's pool frees its spare blocks before it gives up, with a subclass of MemoryError."""
        driver, buffer = self._driver, _Buffer()
        if driver.gpu_count == 1 or driver.runtime.getDevice() == self.index:
            memory = driver.cuda.alloc(nbytes)
        else:
            with driver.current():
                memory = driver.cuda.alloc(nbytes)
        buffer.owner, buffer.address = memory, memory.ptr
        return buffer

    def source(self, kernel: Kernel) -> str:
        """Of the variant for large, aligned arrays."""
        from lazyt.lower_cuda import lowering, variants

        return lowering.lower(kernel, variants.typical(kernel))

    def prepare(self, launch: Launch) -> Callable[..., None]:
        from lazyt.devices.gpu import launch as launching

        return taking_parts(launching.prepare(self._driver, launch), launch)

    def raw_kernels(self, launch: Launch, addresses: Sequence[int]) -> tuple[Any, ...]:
        """What a launch runs, in order, for operands that are aligned as those addresses are."""
        from lazyt.devices.gpu.launch import library_for
        from lazyt.lower_cuda.geometry import arrange

        return tuple(library_for(self._driver, launch.kernel, arrange(launch, addresses)).kernels.values())

    # To and from the host

    def _copy(self, target: int, source: int, nbytes: int, *, upload: bool) -> None:
        name = f"cpu to {self}" if upload else f"{self} to cpu"
        copy = timed(self._driver.copy, Work("transfer", name, self, nbytes))
        runtime = self._driver.runtime
        copy(target, source, nbytes, runtime.memcpyHostToDevice if upload else runtime.memcpyDeviceToHost)

    def from_host(self, array: np.ndarray, copy: bool = False) -> Node:
        dtype = dtypes.supported(array.dtype)
        order = layout.copy_order(array.shape, array.strides, dtype.itemsize)
        buffer = self.allocate(array.nbytes)
        dense = np.asarray(array.transpose(order), dtype, order="C")
        self._copy(buffer.address, dense.ctypes.data, dense.nbytes, upload=True)
        counters.bytes_allocated += dense.nbytes
        strides = layout.dense_strides(array.shape, order, dtype.itemsize)
        form = data_form(dtype, array.shape, strides, self)
        return Node(form, value=buffer.address, buffer=buffer)

    def to_host(self, node: Node) -> np.ndarray:
        """A new array, laid out as `copy(order="K")` would lay it out."""
        form = node.form
        low, high = form.span
        if not form.size:
            return np.empty(form.shape, form.dtype)
        if high - low > max(2 * form.nbytes, _CHEAP_DOWNLOAD):  # mostly gaps, so gather it on the GPU
            return self.to_host(materialized(copied(node)))
        memory = np.empty(high - low, np.uint8)
        self._copy(memory.ctypes.data, node.value + low, high - low, upload=False)
        array = np.ndarray(form.shape, form.dtype, memory, -low, form.strides)
        return array if form.is_laid_out("K") else array.copy("K")

    # To other libraries, without a copy

    def array_module(self) -> Any:
        return self._driver.cupy

    @contextmanager
    def library(self) -> Iterator[Any]:
        from lazyt.devices.gpu.library import Library

        # By default CuPy gives garbage for a singular matrix, where NumPy raises.
        with self._driver.current(), import_module("cupyx").errstate(linalg="raise"):
            yield Library(self._driver.cupy)

    def call_library(self, function: Callable[..., Any], *args: Any) -> Any:
        with self.library() as cupy:
            return function(cupy, *args)

    def from_array(self, array: Any) -> Node:
        """A DATA node over a `cupy.ndarray` that was computed inside `library`, and so on our stream."""
        return self._borrowed(array.__cuda_array_interface__, array)

    def to_array(self, node: Node) -> Any:
        """A `cupy.ndarray` over a DATA node's memory. CuPy has no read-only arrays."""
        return self.array_at(node.form, node.value, node.buffer)

    def array_at(self, form: Form, address: int, owner: Any = None) -> Any:
        cuda = self._driver.cuda
        low, high = form.span
        memory = cuda.UnownedMemory(address + low, high - low, owner, self.index)
        with self._driver.current():
            return self._driver.cupy.ndarray(
                form.shape, form.dtype, cuda.MemoryPointer(memory, -low), form.strides
            )

    def cuda_array_interface(self, node: Node) -> dict[str, Any]:
        form = node.form
        with self._driver.current() as stream:
            return {
                "version": 3,
                "data": (node.value if form.size else 0, form.readonly),
                "typestr": form.dtype.str,
                "shape": form.shape,
                "strides": None if form.is_laid_out("C") else form.strides,
                "stream": stream or LEGACY_STREAM,
            }

    def dlpack_device(self) -> tuple[int, int]:
        return dlpack.CUDA, self.index

    def to_dlpack(
        self,
        node: Node,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """`__dlpack__` for a DATA node: `stream` is the consumer's, and is made to wait for ours."""
        wanted = self.dlpack_device() if dl_device is None else tuple(dl_device)
        if wanted == (dlpack.CPU, 0):
            if copy is False:
                raise BufferError(f"memory on {self} cannot reach the CPU without a copy")
            return dlpack.marked_as_copy(self.to_host(node).__dlpack__(max_version=max_version))
        if wanted != self.dlpack_device():
            raise BufferError(f"memory on {self} cannot be exported to DLPack device {wanted}")
        consumer = LEGACY_STREAM if stream is None else operator.index(stream)
        if consumer < -1:
            raise ValueError(f"a DLPack stream is None, -1, 1, 2 or a stream's address, not {stream}")
        if copy:
            node = materialized(copied(node))
        if consumer != -1:
            with self._driver.current() as ours:
                self._driver.order(ours, consumer)
        capsule = dlpack.capsule_of(node, self.index, max_version)
        return dlpack.marked_as_copy(capsule) if copy else capsule

    def _borrowed(self, interface: dict[str, Any], owner: Any) -> Node:
        stored, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
        dtype, (address, readonly) = dtypes.supported(stored), interface["data"]
        strides = interface.get("strides") or layout.dense_strides(
            shape, layout.c_order(len(shape)), dtype.itemsize
        )
        form = data_form(dtype, shape, tuple(strides), self, readonly=bool(readonly))
        if not stored.isnative:
            raise ValueError(f"a GPU array must be in native byte order, not {stored.str}")
        steps = layout.broadcast_strides(shape, form.strides, len(shape))
        if form.size and any(distance % dtype.itemsize for distance in (address, *steps)):
            raise ValueError(f"the elements of the GPU array {form} are not aligned; copy it first")
        buffer = _Buffer()
        buffer.owner, buffer.address = owner, address if form.size else 0
        return Node(form, value=buffer.address, buffer=buffer)


def gpu_device(index: int) -> Gpu:
    """The one object for that GPU, whether or not there is such a GPU."""
    index = operator.index(index)
    if index < 0:
        raise ValueError(f"a GPU's number cannot be negative: {index}")
    device = DEVICES.get(f"gpu:{index}") or DEVICES.setdefault(f"gpu:{index}", Gpu(index))
    assert isinstance(device, Gpu)
    return device


gpu = gpu_device(0)


def _holder(address: int) -> Gpu:
    """The GPU that an address belongs to, or the current one for the null of an empty array."""
    runtime = gpu._driver.runtime
    if not address:
        return gpu_device(runtime.getDevice())
    attributes = runtime.pointerGetAttributes(address)
    if attributes.type == runtime.memoryTypeUnregistered:
        raise ValueError(f"the array's address {address:#x} is not memory that CUDA knows")
    return gpu_device(attributes.device if attributes.device >= 0 else runtime.getDevice())


def from_cuda_array_interface(source: Any) -> Node:
    """Borrow an array's memory. CuPy's current stream waits for the stream that the array names."""
    interface = source.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise TypeError("lazyt does not support masked arrays")
    device = _holder(0 if 0 in interface["shape"] else interface["data"][0])
    node = device._borrowed(interface, source)
    if (producer := interface.get("stream")) is not None:
        with device._driver.current() as ours:
            device._driver.order(producer, ours)
    return node


def from_dlpack(source: Any) -> Node:
    """Borrow an array's memory. Its library makes CuPy's current stream wait for it."""
    kind, index = source.__dlpack_device__()
    if kind not in (dlpack.CUDA, dlpack.CUDA_MANAGED):
        raise BufferError(f"DLPack device type {int(kind)} is not a CUDA GPU")
    device = gpu_device(index)
    with device._driver.current() as ours:
        try:
            capsule = source.__dlpack__(stream=ours or LEGACY_STREAM, max_version=dlpack.VERSION)
        except TypeError:  # it predates versions
            capsule = source.__dlpack__(stream=ours or LEGACY_STREAM)
    consumed = dlpack.Consumed(capsule)
    return device._borrowed(consumed.interface, consumed)
