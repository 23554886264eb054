"""Windows. `posix.py` has the same names, and says what each is for."""

import _signal  # type: ignore[import-not-found]
import ctypes
import os
from collections.abc import Callable
from functools import partial
from operator import attrgetter

from lazyt.system.windows.api import THIS_PROCESS, checked, kernel32
from lazyt.system.windows.files import (
    is_private_file,
    is_private_folder,
    make_private_folder,
    open_safely,
    user_id,
)

__all__ = ["is_private_file", "is_private_folder", "make_private_folder", "open_safely", "user_id"]

RAISING_SIGNALS = (_signal.SIGINT, _signal.SIGTERM, _signal.SIGBREAK)

_RESERVE_AND_COMMIT, _RELEASE = 0x3000, 0x8000
_READ_AND_WRITE, _EXECUTE_AND_READ = 0x04, 0x20
# LLVM starts a function whose frame is larger than a page with a call of `__chkstk`, which touches each
# page in turn: Windows grows a stack only that way.
_SYSTEM_FUNCTIONS = {"__chkstk": ("ntdll", "__chkstk"), "sched_yield": ("kernel32", "SwitchToThread")}


def register_at_fork(**hooks: Callable[[], object]) -> None:
    """Nothing forks here."""


class _MemoryStatus(ctypes.Structure):
    """MEMORYSTATUSEX."""

    _fields_ = (
        ("size", ctypes.c_uint32),
        ("load", ctypes.c_uint32),
        ("physical", ctypes.c_uint64),
        ("available", ctypes.c_uint64),
        ("others", ctypes.c_uint64 * 5),
    )


def _memory_status() -> _MemoryStatus:
    status = _MemoryStatus(ctypes.sizeof(_MemoryStatus))
    checked(kernel32.GlobalMemoryStatusEx(ctypes.byref(status)))
    return status


def allowed_cores() -> int:
    """A mask covers one group of 64 cores. Unless it was narrowed, threads may run in every group."""
    ours, present = ctypes.c_uint64(), ctypes.c_uint64()
    kernel32.GetProcessAffinityMask(THIS_PROCESS, ctypes.byref(ours), ctypes.byref(present))
    return ours.value.bit_count() if ours.value != present.value else os.cpu_count() or 1


def physical_memory() -> int:
    return _memory_status().physical


def available_memory() -> int | None:
    return _memory_status().available


def processor_model() -> str | None:
    """Such as "AMD64 Family 25 Model 1 Stepping 1, AuthenticAMD"."""
    return os.environ.get("PROCESSOR_IDENTIFIER")


def places_of_script(argument: str) -> tuple[str, str]:
    return (path := os.path.abspath(argument)), os.path.dirname(path)


def c_function(name: str) -> int | None:
    library, name = _SYSTEM_FUNCTIONS.get(name, ("ucrtbase", name))
    function = getattr(ctypes.cdll[library], name, None)
    return function and ctypes.c_void_p.from_buffer(function).value


class Executable:
    __del__ = property(attrgetter("_free"))  # one written in Python could swallow a Ctrl-C

    def __init__(self, code: bytes) -> None:
        size, before = ctypes.c_size_t(len(code)), ctypes.c_uint32()
        self.address = checked(kernel32.VirtualAlloc(None, size, _RESERVE_AND_COMMIT, _READ_AND_WRITE))
        start = ctypes.c_void_p(self.address)
        self._free = partial(kernel32.VirtualFree, start, ctypes.c_size_t(), _RELEASE)
        ctypes.memmove(start, code, len(code))
        checked(kernel32.VirtualProtect(start, size, _EXECUTE_AND_READ, ctypes.byref(before)))
        checked(kernel32.FlushInstructionCache(THIS_PROCESS, start, size))
