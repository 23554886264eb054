"""Evaluations run side by side, but a write that pending expressions could notice runs alone.

Otherwise it could change memory under another thread that is evaluating one of those expressions.
Each thread has a lock of its own, which is cheap to take, and running alone means holding them all.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from weakref import WeakSet

_locks: "WeakSet[threading.RLock]" = WeakSet()
_roster = threading.RLock()  # keeps new threads out meanwhile


class _Thread(threading.local):
    def __init__(self) -> None:
        self.lock = threading.RLock()
        with _roster:
            _locks.add(self.lock)


this_thread = _Thread()


@contextmanager
def alone() -> Iterator[None]:
    """The caller must not hold its own lock, or two of them could wait for each other."""
    with _roster, ExitStack() as held:
        for lock in list(_locks):
            held.enter_context(lock)
        yield


def _forget_other_threads() -> None:
    global _roster
    _roster = threading.RLock()
    _locks.clear()
    _locks.add(this_thread.lock)


os.register_at_fork(after_in_child=_forget_other_threads)
