"""Builds CUDA source with the host's C++ compiler, and runs it over memory whose every byte is watched."""

import _ctypes
import ctypes
import hashlib
import mmap
import re
import subprocess
import tempfile
import threading
import weakref
from functools import cache
from pathlib import Path

import numpy as np

from lazyt.system import disk_cache
from tests import needs

HERE = Path(__file__).parent
COMMON = ["g++", "-std=c++17", "-shared", "-fPIC", "-pipe", "-U_FORTIFY_SOURCE", "-fno-exceptions"]
CHECKS = (
    "kernel-address,alignment,bounds,shift,signed-integer-overflow,integer-divide-by-zero,float-cast-overflow"
)
KERNEL_FLAGS = [
    *["-Og", "-ffp-contract=off", "-fno-strict-aliasing", "-nostdlib", "-include", str(HERE / "cuda.h")],
    *[f"-fsanitize={CHECKS}", "--param=asan-instrumentation-with-call-threshold=0"],
]
MEMORY_BYTES = 1 << 35  # of address space; only what is touched is ever real
GUARD = 512  # bytes between arrays, and their alignment, as in CuPy's pool
UNTOUCHED_ABOVE = 1 << 28  # a larger array is neither filled nor accessible until `allow` says so
RUBBISH = 0xCD
READ_ONLY = 2  # for `allow`, beside True and False
_MAP_NORESERVE = 0x4000

ORDERS = FORWARDS, BACKWARDS, SCATTERED = range(3)


class KernelFault(AssertionError):
    """A kernel did something that a GPU forbids or leaves undefined."""


@cache
def version():
    text = b"".join((HERE / name).read_bytes() for name in ("cuda.h", "machine.cpp", "machine.py"))
    return hashlib.sha256(text).hexdigest()


def _build(source, flags):
    needs.host_compiler()
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "built.so")
        command = [*COMMON, *flags, "-x", "c++", "-", "-o", output]
        done = subprocess.run(command, input=source, text=True, capture_output=True)
        assert done.returncode == 0, f"{done.stderr}\n{source}"
        return output.read_bytes()


def _link(code, mode):
    # Named by its contents, as the loader takes a path that it has seen before for the same library.
    with tempfile.NamedTemporaryFile(prefix=hashlib.sha256(code).hexdigest()) as file:
        file.write(code)
        file.flush()
        return ctypes.CDLL(file.name, mode)


def build_kernels(source):
    """The source as it is, followed by a way to call each kernel with a pointer to its parameter."""
    entries = re.findall(r"__global__ void __launch_bounds__\((\d+)\) (\w+)\((.*) \w+\)", source)
    callers = (
        f'extern "C" void call_{name}(const void* p) {{ {name}(*({type}*)p); }}\n'
        f'extern "C" const unsigned limits_{name}[] = {{{threads}, sizeof({type})}};\n'
        for threads, name, type in entries
    )
    return _build(source + "".join(callers), KERNEL_FLAGS)


def _reserve():
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
    return np.frombuffer(mmap.mmap(-1, MEMORY_BYTES, flags), np.uint8)


class Machine:
    def __init__(self):
        key = f"harness {version()}"
        if (code := disk_cache.read(key)) is None:
            code = _build((HERE / "machine.cpp").read_text(), ["-O2"])
            disk_cache.write(key, code)
        self._math = ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)
        self._library = _link(code, ctypes.RTLD_GLOBAL)
        self._library.harness_run.restype = ctypes.c_char_p
        self._library.harness_run.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_uint] * 4
        self.bytes, self.allowed = _reserve(), _reserve()
        self.base = self.bytes.ctypes.data
        self._library.harness_watch(
            *map(ctypes.c_void_p, (self.base, MEMORY_BYTES, self.allowed.ctypes.data))
        )
        self._end, self._free, self._lock = 1 << 20, {}, threading.RLock()

    def allocate(self, nbytes, owner):
        """An address between guards, whose memory is free again when `owner` dies."""
        room = max(GUARD, 1 << (nbytes - 1).bit_length()) + GUARD
        with self._lock:
            if self._free.get(room):
                start = self._free[room].pop()
            elif self._end + room > MEMORY_BYTES:
                raise MemoryError(f"Out of memory allocating {nbytes:,} bytes")
            else:
                start, self._end = self._end, self._end + room
        if nbytes <= UNTOUCHED_ABOVE:
            self.bytes[start : start + nbytes], self.allowed[start : start + nbytes] = RUBBISH, 1
            weakref.finalize(owner, self._release, start, nbytes, room).atexit = False
        return self.base + start

    def _release(self, start, nbytes, room):
        self.allowed[start : start + nbytes] = 0
        self._free.setdefault(room, []).append(start)

    def holds(self, address):
        return 0 <= address - self.base < MEMORY_BYTES

    def view(self, address, shape, dtype, strides=None):
        return np.ndarray(shape, dtype, self.bytes, address - self.base, strides)

    def allow(self, array, accessible=True):
        """Say whether kernels may touch the elements of an array that `view` gave."""
        start, shape = array.ctypes.data - self.base, (*array.shape, array.itemsize)
        np.ndarray(shape, np.uint8, self.allowed, start, (*array.strides, 1))[...] = accessible

    def run(self, function, parameter, blocks, threads, order):
        """`blocks` is a range of block numbers."""
        assert 0 < threads <= function.max_threads and threads % 32 == 0, threads
        with self._lock:
            fault = self._library.harness_run(
                function.call, function.spoil, parameter, blocks.start, len(blocks), threads, order
            )
        if fault:
            raise KernelFault(f"{fault.decode()} in `{function.name}`")


machine = cache(Machine)


class Function:
    def __init__(self, library, name):
        self.name, self.call, self.spoil = name, library[f"call_{name}"], library.spoil_shared_memory
        self.max_threads, parameter_bytes = (ctypes.c_uint * 2).in_dll(library, f"limits_{name}")
        assert parameter_bytes <= 4096


def load_kernels(code, owner):
    """A library that stays loaded until `owner` dies."""
    machine()
    library = _link(code, ctypes.RTLD_LOCAL)
    weakref.finalize(owner, _ctypes.dlclose, library._handle).atexit = False
    return library
