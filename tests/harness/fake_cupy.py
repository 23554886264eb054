"""A stand-in for the slice of CuPy that lazyt uses. Work runs at once, and stream calls go in a log."""

import ctypes
import itertools
import threading
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import NamedTuple

import numpy as np

from tests.harness import machine as host
from tests.harness.fake_arrays import Array, MemoryPointer, UnownedMemory, library_member, uploaded


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA error {status}")
        self.status = status


class _Thread(threading.local):
    def __init__(self):
        self.device, self.has_context, self.streams = 0, False, {}


class Runtime:
    """`cupy.cuda.runtime`, and the state of the pretended GPUs."""

    CUDARuntimeError = CUDARuntimeError
    memoryTypeUnregistered, memcpyHostToDevice, memcpyDeviceToHost, eventDisableTiming = 0, 1, 2, 2

    def __init__(self, gpus):
        self.gpus, self.thread, self.log, self.homes = gpus, _Thread(), [], {}
        self.contexts = set()  # the GPUs that have been touched
        self._events = itertools.count(1)

    def note(self, *entry):
        self.log.append(entry)
        del self.log[:-1000]

    def getDeviceCount(self):
        return self.gpus

    def driverGetVersion(self):
        return 13000

    def getDevice(self):
        return self.thread.device

    def setDevice(self, index):
        assert 0 <= index < self.gpus
        self.thread.device, self.thread.has_context = index, True
        self.contexts.add(index)

    def deviceGetAttribute(self, attribute, index):
        return {75: 9, 76: 0}[attribute]  # the compute capability

    def deviceSynchronize(self):
        self.note("synchronize device", self.thread.device)

    def streamSynchronize(self, stream):
        self.note("synchronize stream", stream)

    def eventCreateWithFlags(self, flags):
        return next(self._events)

    def eventRecord(self, event, stream):
        self.note("record", event, stream)

    def streamWaitEvent(self, stream, event):
        self.note("wait", event, stream)

    def eventDestroy(self, event):
        self.note("destroy", event)

    def memcpyAsync(self, target, source, nbytes, kind, stream):
        holds = host.machine().holds
        assert (holds(target), holds(source)) == (
            kind == self.memcpyHostToDevice,
            kind == self.memcpyDeviceToHost,
        )
        ctypes.memmove(target, source, nbytes)
        self.note("copy", stream)

    def pointerGetAttributes(self, address):
        if not host.machine().holds(address):
            return SimpleNamespace(type=self.memoryTypeUnregistered, device=-2)
        return SimpleNamespace(
            type=2, device=self.homes[max(start for start in self.homes if start <= address)]
        )


class Nvrtc:
    """Its "cubin" is a shared library for the host."""

    NVRTCError = RuntimeError

    def getVersion(self):
        return 13, int(host.version()[:8], 16)  # so that the disk has no code of another harness

    def getSupportedArchs(self):
        return 80, 90

    def createProgram(self, source, name, headers, include_names):
        return SimpleNamespace(source=source)

    def compileProgram(self, program, options):
        program.code = host.build_kernels(program.source)

    def getCUBIN(self, program):
        return program.code

    def destroyProgram(self, program):
        pass


class Cupy(ModuleType):
    def __init__(self, gpus):
        super().__init__("cupy")
        self.runtime = runtime = Runtime(gpus)
        self.ndarray = type("ndarray", (Array,), {"_cupy": self})
        self.order = None  # of blocks, warps and threads; None takes each in turn
        self.select_blocks = lambda count: [range(count)]
        self.memory_limit = host.MEMORY_BYTES  # for one allocation
        self._orders, self._functions, self._handles = itertools.cycle(host.ORDERS), {}, itertools.count(1)
        self.cuda = SimpleNamespace(
            runtime=runtime,
            nvrtc=Nvrtc(),
            driver=SimpleNamespace(
                launchKernel=self._launch, ctxGetCurrent=lambda: int(runtime.thread.has_context)
            ),
            alloc=self._allocate,
            get_current_stream=lambda: SimpleNamespace(
                ptr=runtime.thread.streams.get(runtime.getDevice(), 0)
            ),
            MemoryPointer=MemoryPointer,
            UnownedMemory=UnownedMemory,
        )

    @contextmanager
    def stream(self, number):
        """Make that the current stream of the current GPU."""
        streams, device = self.runtime.thread.streams, self.runtime.getDevice()
        previous, streams[device] = streams.get(device, 0), number
        try:
            yield
        finally:
            streams[device] = previous

    def asarray(self, values, dtype=None, order=None):
        if isinstance(values, Array):
            return library_member(self, "asarray", np.asarray)(values, dtype, order)
        return uploaded(self, np.asarray(values, dtype, order))

    def RawModule(self, *, path):
        return _RawModule(self, path)

    def get_default_memory_pool(self):
        return SimpleNamespace(free_all_blocks=lambda: None)  # it keeps none

    def asnumpy(self, array):
        return array.get() if isinstance(array, Array) else np.asarray(array)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return library_member(self, name, getattr(np, name))

    def _allocate(self, nbytes):
        if nbytes > self.memory_limit:
            raise MemoryError(f"Out of memory allocating {nbytes:,} bytes")
        memory = UnownedMemory(0, nbytes, None, self.runtime.getDevice())
        if nbytes:
            self.runtime.contexts.add(memory.device_id)
            memory.ptr = host.machine().allocate(nbytes, memory)
            self.runtime.homes[memory.ptr] = memory.device_id
        return MemoryPointer(memory, 0)

    def _launch(self, handle, blocks, by, bz, threads, ty, tz, shared_bytes, stream, parameters, extra):
        assert (by, bz, ty, tz, shared_bytes, extra) == (1, 1, 1, 1, 0, 0) and 0 < blocks < 1 << 31
        function, device = self._functions[handle]
        assert self.runtime.thread.has_context and device == self.runtime.getDevice()
        self.runtime.note("launch", device, stream)
        order = next(self._orders) if self.order is None else self.order
        for chosen in self.select_blocks(blocks):
            host.machine().run(
                function, ctypes.c_void_p.from_address(parameters).value, chosen, threads, order
            )


_memo = {}  # CuPy keeps each module that it has loaded, by GPU and path


class _RawModule:
    def __init__(self, cupy, path):
        self._cupy, self._path = cupy, path

    @property
    def module(self):
        key = self._cupy.runtime.getDevice(), (self._path,)
        if key not in _memo:
            _memo[key] = _Module(self._cupy, Path(self._path).read_bytes())
        return _memo[key]

    def get_function(self, name):
        return RawKernel(name, self.module.get_function(name))


class RawKernel(NamedTuple):
    name: str
    kernel: object


class _Function(NamedTuple):
    module: object  # which it keeps loaded
    ptr: int


class _Module:
    def __init__(self, cupy, code):
        self._cupy, self._handles = cupy, []
        self._library, self._device = host.load_kernels(code, self), cupy.runtime.getDevice()

    def get_function(self, name):
        self._handles.append(handle := next(self._cupy._handles))
        self._cupy._functions[handle] = host.Function(self._library, name), self._device
        return _Function(self, handle)

    def __del__(self):
        for handle in self._handles:
            del self._cupy._functions[handle]
