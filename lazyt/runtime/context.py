"""The settings and traces under which the running code works, in one context variable."""

from __future__ import annotations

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
    # What `jit` and `fused` keep while a function runs.
    jit_trace: Any = None
    fused_call: Any = None
    stays_lazy: bool = False


active: ContextVar[Context] = ContextVar("lazyt", default=Context())  # noqa: B039  (it is frozen)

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
