"""Evaluations run side by side, but a write that pending expressions could notice runs alone.

Otherwise it could change memory under another thread that is evaluating one of those expressions.
Each thread has a lock of its own, which is cheap to take, and running alone means holding them all.
A fork runs alone too, so that the child inherits no half-done write and no lock of a vanished thread.
"""

import threading
import time
from _thread import RLock
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import ref

from lazyt.system import native

Result = TypeVar("Result")

FORK_PATIENCE = 60  # seconds; the evaluation that a fork waits for could be waiting for the forking thread

# Not a WeakSet, whose callback would lose a Ctrl-C and whose iteration a dying thread disturbs.
_locks: "set[ref[RLock]]" = set()
_roster = RLock()  # keeps new threads out meanwhile

compiling = RLock()  # held round LLVM, and round the imports that compiling needs. Take it last.


class _Thread(threading.local):
    def __init__(self) -> None:
        self.lock = RLock()
        self.held_for_fork: list[RLock] = []
        with _roster:
            _locks.add(ref(self.lock, _locks.discard))


this_thread = _Thread()


def _every_lock() -> list[RLock]:
    return [lock for reference in _locks.copy() if (lock := reference())]


def run_alone(function: Callable[..., Result], *args: Any) -> Result:
    """Call `function`. The caller must not hold its own lock, or two of them could wait for each other.

    Taking the locks is one call into C, and so is releasing them: a Ctrl-C cannot come in between.
    """
    own = this_thread.lock
    with _roster:
        if len(_locks) == 1:
            with own:
                return function(*args)
        held: list[RLock] = []
        releases = map(RLock.release, held)
        try:
            held.extend(filter(RLock.acquire, _every_lock()))
            return function(*args)
        finally:
            list(releases)


def _before_fork() -> None:
    held, deadline = this_thread.held_for_fork, time.monotonic() + FORK_PATIENCE

    def take(lock: RLock, until: float) -> None:
        if lock.acquire(timeout=max(0, until - time.monotonic())):
            held.append(lock)

    take(_roster, deadline)
    for lock in _every_lock():
        take(lock, deadline)
    take(compiling, deadline + FORK_PATIENCE)


def _after_fork() -> None:
    while this_thread.held_for_fork:
        this_thread.held_for_fork.pop().release()


def _forget_other_threads() -> None:
    global _roster
    _after_fork()
    _roster = RLock()
    _locks.clear()
    _locks.add(ref(this_thread.lock, _locks.discard))


native.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork, after_in_child=_forget_other_threads
)
