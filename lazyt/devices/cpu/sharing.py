"""Lends the worker threads to library calls that release the GIL.

To the pool this is a launch like any other, whose code happens to call back into Python.
"""

import ctypes
import os
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from lazyt.devices.cpu.threads import get_num_threads, pool
from lazyt.lower_cpu.geometry import Settings
from lazyt.system.interrupts import uninterrupted

_SETTINGS = struct.Struct(f"{len(Settings._fields)}q")


class _Job:
    def __init__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.function, self.waiting = function, iter(items)
        self.errors: list[BaseException] = []

    def take_part(self) -> None:
        try:
            for item in self.waiting:
                if self.errors:
                    break
                self.function(item)
        except BaseException as error:  # which could not pass through compiled code
            self.errors.append(error)


_jobs: dict[int, _Job] = {}  # by their ids, which stand where a kernel has its scratch memory


@ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_int64), ctypes.c_int64, ctypes.c_int64)
def _run_units(arguments: Any, first: int, last: int) -> None:
    _jobs[arguments[1]].take_part()


@ctypes.CFUNCTYPE(None, ctypes.c_void_p)
def _finish(arguments: Any) -> None:
    pass


_ENTRIES = [ctypes.cast(each, ctypes.c_void_p).value or 0 for each in (_run_units, _finish)]


_default_count = cache(get_num_threads)  # which reads files
os.register_at_fork(after_in_child=_default_count.cache_clear)


def thread_count() -> int:
    return pool.wanted or _default_count()


def _launch(job: _Job, threads: int) -> None:
    settings = ctypes.create_string_buffer(_SETTINGS.pack(*Settings(_ENTRIES[0], _ENTRIES[1], threads, 1)))
    _jobs[id(job)] = job
    try:
        pool.run(struct.pack("2q", ctypes.addressof(settings), id(job)))
    finally:
        del _jobs[id(job)]


def share(function: Callable[[Any], Any], items: Sequence[Any]) -> None:
    """Call `function` with each item, on any of our threads. All have stopped when this ends."""
    job = _Job(function, items)
    uninterrupted(_launch, job, min(thread_count(), len(items)))
    job.take_part()  # nothing is left, unless a signal's handler raised as a thread came in
    if job.errors:
        raise job.errors.pop(0)


def is_started() -> bool:
    """Until then, sharing first has to compile the pool or load it."""
    return pool.entries is not None
