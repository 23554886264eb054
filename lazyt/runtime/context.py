"""The settings and traces under which the running code works, in one context variable."""

from __future__ import annotations

import sys
from _thread import get_ident
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lazyt.runtime.device import Device
    from lazyt.runtime.recording import Recording
    from lazyt.runtime.tape import Tape
    from lazyt.runtime.timing import Observer


@dataclass(frozen=True, slots=True)
class Context:
    device: Device | None = None  # where new tensors go; None is the CPU
    fusing: bool = True
    recording: Recording | None = None
    tapes: tuple[Tape, ...] = ()
    observers: tuple[Observer, ...] = ()  # of the profiles
    follower: Any = None  # what instrumented code reports to


_FRESH = Context()


class _NotInherited:
    """For where a new thread gets its starter's context, as on a free-threaded Python.

    A pool's thread would otherwise stay for ever in the trace, and on the device, that it was started under.
    """

    def __init__(self) -> None:
        self._variable = ContextVar[tuple[Context, int]]("lazyt", default=(_FRESH, 0))

    def get(self) -> Context:
        context, thread = self._variable.get()
        return context if thread == get_ident() else _FRESH

    def set(self, context: Context) -> None:
        self._variable.set((context, get_ident()))


active: ContextVar[Context] | _NotInherited = (
    _NotInherited()
    if getattr(sys.flags, "thread_inherit_context", False)
    else ContextVar("lazyt", default=_FRESH)
)

# The recordings, tapes and observers that some context has, oldest first. A thread does not inherit the
# context of the code that hands it work, so this is how that work finds its tape or profile. Being here
# does not make a trace apply to a thread. While it is empty, nothing need ask about traces at all.
open_traces: list[Any] = []


def update(**fields: Any) -> None:
    active.set(replace(active.get(), **fields))


@contextmanager
def changed(**fields: Any) -> Iterator[None]:
    """Only these fields are put back, since generators and profiles need not end in order."""
    before = {name: getattr(active.get(), name) for name in fields}
    try:
        update(**fields)
        yield
    finally:
        update(**before)


@contextmanager
def tracing(trace: Any, **fields: Any) -> Iterator[None]:
    """`changed`, for fields that hold a new recording or tape."""
    try:
        open_traces.append(trace)
        with changed(**fields):
            yield
    finally:
        open_traces.remove(trace)


@contextmanager
def unfused() -> Iterator[None]:
    """Whatever is evaluated inside runs one kernel per operation: the baseline for benchmarks and tests."""
    with changed(fusing=False):
        yield
