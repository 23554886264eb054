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


class _WithoutInheritedTraces:
    """For where a new thread gets its starter's context, as on a free-threaded Python.

    A pool's thread would otherwise stay for ever in the trace during which it happened to be started.
    """

    def __init__(self) -> None:
        self._variable = ContextVar[tuple[Context, int]]("lazyt", default=(Context(), 0))

    def get(self) -> Context:
        context, thread = self._variable.get()
        if thread and thread != get_ident():
            is_the_users = not (context.recording or context.follower)  # which choose a device too
            self.set(context := Context(context.device if is_the_users else None, context.fusing))
        return context

    def set(self, context: Context) -> None:
        self._variable.set((context, get_ident()))


active: ContextVar[Context] | _WithoutInheritedTraces = (
    _WithoutInheritedTraces()
    if getattr(sys.flags, "thread_inherit_context", False)
    else ContextVar("lazyt", default=Context())  # noqa: B039  (it is frozen)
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
