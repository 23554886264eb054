"""The sizes of the processor's data caches."""

import contextlib
import ctypes
import os
import struct
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

PROCESSORS = "/sys/devices/system/cpu"
_INSTRUCTIONS = 1  # on Windows, what a cache may hold


class Cache(NamedTuple):
    nbytes: int
    sharers: int  # the logical processors that have it in common


_USUAL = (Cache(32 << 10, 1), Cache(512 << 10, 1), Cache(8 << 20, 4))  # where the system does not say


def _count(processors: str) -> int:
    """Of a list such as 0-3,8."""
    bounds = (part.split("-") for part in processors.split(","))
    return sum(int(each[-1]) - int(each[0]) + 1 for each in bounds)


def _of_linux() -> list[Cache]:
    levels = {}
    for folder in Path(PROCESSORS, f"cpu{min(os.sched_getaffinity(0))}", "cache").glob("index*"):
        kind, level, size, sharers = (
            (folder / name).read_text().strip() for name in ("type", "level", "size", "shared_cpu_list")
        )
        if kind != "Instruction":
            levels[int(level)] = Cache(int(size.removesuffix("K")) << 10, _count(sharers))
    return [levels[level] for level in sorted(levels)]


def _of_macos() -> list[Cache]:
    """Apple's own processors have two levels, and describe their fast cores apart."""
    sysctl = ctypes.CDLL(None).sysctlbyname

    def number(name: str) -> int:
        value, size = ctypes.c_int64(), ctypes.c_size_t(8)
        sysctl(f"hw.{name}".encode(), ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t())
        return value.value

    levels = [
        Cache(number("perflevel0.l1dcachesize") or number("l1dcachesize"), 1),
        Cache(number("perflevel0.l2cachesize") or number("l2cachesize"), number("perflevel0.cpusperl2") or 1),
        Cache(number("l3cachesize"), number("logicalcpu") or 1),
    ]
    return [level for level in levels if level.nbytes]


def _of_windows() -> list[Cache]:
    """From records of the processors concerned, a kind (2 is a cache), a level, a size and what it holds."""
    records, size = ctypes.create_string_buffer(1 << 16), ctypes.c_uint32(1 << 16)
    if not ctypes.CDLL("kernel32").GetLogicalProcessorInformation(records, ctypes.byref(size)):
        return []
    levels = {
        level: Cache(nbytes, mask.bit_count())
        for mask, kind, level, nbytes, holds in struct.iter_unpack("<QI4xB3xII4x", records.raw[: size.value])
        if kind == 2 and mask & 1 and holds != _INSTRUCTIONS
    }
    return [levels[level] for level in sorted(levels)]


@cache
def data_caches() -> tuple[Cache, ...]:
    """Of one core, from the first level to the last. There are at least two."""
    with contextlib.suppress(OSError, ValueError, AttributeError):
        levels = {"linux": _of_linux, "darwin": _of_macos, "win32": _of_windows}[sys.platform]()
        if len(levels) >= 2:
            return tuple(levels)
    return _USUAL
