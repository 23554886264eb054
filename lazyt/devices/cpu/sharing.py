"""Lends the worker threads to library calls that release the GIL.

To the pool this is a launch like any other, whose code happens to call back into Python.
"""

import ctypes
import struct
import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from lazyt.devices.cpu.threads import get_num_threads, pool
from lazyt.lower_cpu.geometry import Settings
from lazyt.system import native
from lazyt.system.interrupts import uninterrupted


class Round(NamedTuple):
    """A function to call with each item, on any thread."""

    function: Callable[[Any], Any]
    items: Sequence[Any]


class _Job:
    def __init__(self, work: Round) -> None:
        self.function, self.waiting = work.function, deque(work.items)  # an iterator would need the GIL
        self.errors: list[BaseException] = []

    def take_part(self) -> None:
        try:
            while not self.errors:
                try:
                    item = self.waiting.popleft()
                except IndexError:
                    break
                self.function(item)
        except BaseException as error:  # which could not pass through compiled code
            self.errors.append(error)


_jobs: dict[int, _Job] = {}  # by their ids, which stand where a kernel has its scratch memory
_this_thread = threading.local()


@ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_int64), ctypes.c_int64, ctypes.c_int64)
def _run_units(arguments: Any, first: int, last: int) -> None:
    if not vars(_this_thread):  # or Python would make a worker's state anew for each call
        _this_thread.is_kept = True
        ctypes.pythonapi.PyGILState_Ensure()
    _jobs[arguments[1]].take_part()


@ctypes.CFUNCTYPE(None, ctypes.c_void_p)
def _finish(arguments: Any) -> None:
    pass


@cache
def _settings(threads: int) -> Any:
    run_units, finish = (ctypes.cast(each, ctypes.c_void_p).value or 0 for each in (_run_units, _finish))
    return (ctypes.c_int64 * len(Settings._fields))(*Settings(run_units, finish, threads, 1))


_default_count = cache(get_num_threads)  # which reads files
native.register_at_fork(after_in_child=_default_count.cache_clear)


def thread_count() -> int:
    return pool.wanted or _default_count()


def _launch(rounds: Sequence[Round]) -> None:
    _this_thread.is_kept = True
    for work in rounds:
        settings = _settings(max(1, min(thread_count(), len(work.items))))
        job = _Job(work)
        _jobs[id(job)] = job
        try:
            pool.run(struct.pack("2q", ctypes.addressof(settings), id(job)))
        finally:
            del _jobs[id(job)]
        job.take_part()  # nothing is left, unless a signal's handler raised as a thread came in
        if job.errors:
            raise job.errors.pop(0)


def share(*rounds: Round) -> None:
    """Do one round after another. Every thread has stopped when this returns or raises."""
    uninterrupted(_launch, rounds)


def is_started() -> bool:
    """Until then, sharing first has to compile the pool or load it."""
    return pool.entries is not None
