"""Starts the worker threads, which then live in compiled code and never touch Python."""

import ctypes
import operator
import os
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from lazyt.devices.cpu import compiler
from lazyt.system import cpython, native, resources
from lazyt.system.interrupts import uninterrupted
from lazyt.system.locks import compiling

MAX_THREADS = 1024
_STACK_BYTES = 8 << 20  # kernels keep tiles there, whatever size the program chose for its own threads


@cache
def _library() -> Any:
    from lazyt.lower_cpu import workers

    host = compiler.host()
    return cpython.immortal(compiler.load("workers", partial(workers.source, host), host, workers.SYMBOLS))


class _Pool:
    def __init__(self) -> None:
        self.wanted = 0  # not decided yet
        self.reset()

    def reset(self) -> None:
        """Forget the workers, as a forked child must."""
        self.run: Callable[[bytes], None] = self.start_and_run
        self.entries: np.ndarray | None = None
        self.started = 1

    def start_and_run(self, arguments: bytes) -> None:
        uninterrupted(self._start)(arguments)

    def _start(self) -> Callable[[bytes], None]:
        with compiling:
            from lazyt.lower_cpu import workers

            if self.entries is None:
                words = cpython.immortal(np.zeros((MAX_THREADS + 2) * workers.WORDS, np.int64))
                skip = -words.ctypes.data // 8 % workers.WORDS
                entries = words[skip : skip + (MAX_THREADS + 1) * workers.WORDS].reshape(-1, workers.WORDS)
                entries[0, workers.ACQUIRE] = cpython.address("PyThread_acquire_lock")
                entries[0, workers.RELEASE] = cpython.address("PyThread_release_lock")
                self.entries = entries
            wanted = get_num_threads()
            while self.started < wanted and _start_worker(self.entries[1 + self.started], self.started):
                self.started += 1
            self.entries[0, workers.THREADS] = min(wanted, self.started)
            run = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)(_library()["run"])
            self.run = bound = partial(run, self.entries.ctypes.data)
        return bound


def _start_worker(entry: np.ndarray, number: int) -> bool:
    """False if the system has no more threads to give."""
    from lazyt.lower_cpu import workers

    pointer = ctypes.c_void_p
    lock = cpython.function("PyThread_allocate_lock", pointer)()
    cpython.function("PyThread_acquire_lock", ctypes.c_int, pointer, ctypes.c_int)(lock, 1)
    entry[workers.NUMBER], entry[workers.LOCK] = number, lock
    start = cpython.function("PyThread_start_new_thread", ctypes.c_long, pointer, pointer)
    chosen = threading.stack_size(_STACK_BYTES)
    try:
        return start(_library()["work"], entry.ctypes.data) != -1
    finally:
        threading.stack_size(chosen)


pool = _Pool()
native.register_at_fork(after_in_child=pool.reset)


def _checked(count: int, source: str) -> int:
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"{source} must be from 1 to {MAX_THREADS}, not {count}")
    return count


def get_num_threads() -> int:
    """How many threads a large kernel runs on: by default, one for each core that this process may use."""
    if pool.wanted:
        return pool.wanted
    if text := os.environ.get("LAZYT_NUM_THREADS", "").strip():
        if not text.isdecimal():
            raise ValueError(f"LAZYT_NUM_THREADS must be a positive integer, not {text!r}")
        return _checked(int(text), "LAZYT_NUM_THREADS")
    return min(resources.cores(), MAX_THREADS)


def set_num_threads(count: int) -> None:
    """Set how many threads a large kernel runs on. No result depends on it."""
    count = _checked(operator.index(count), "the number of threads")
    with compiling:
        pool.wanted, pool.run = count, pool.start_and_run
