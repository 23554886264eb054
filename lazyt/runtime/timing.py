"""The stopwatch behind `profile`."""

import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lazyt.ir.graph import Graph
from lazyt.ir.kernel import Kernel, Launch, Plan
from lazyt.runtime.context import active, open_traces

Result = TypeVar("Result")

_NOT_THE_USERS = (
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    os.path.dirname(np.__file__) + os.sep,
    "<lazyt",  # generated code
)


@dataclass(frozen=True, eq=False, slots=True)
class PlannedLaunch:
    """Enough to describe a launch later, if anyone asks. It holds no array."""

    graph: Graph
    plan: Plan
    launch: Launch
    device: Any


class Work(NamedTuple):
    """Anything that takes time and is not a kernel."""

    kind: str  # "library", "transfer" or "compile"
    name: str
    device: Any  # None if there is nothing to wait for
    nbytes: int = 0
    kernel: Kernel | None = None  # the one being compiled


class Span(NamedTuple):
    work: PlannedLaunch | Work
    file: str  # with `line`, where the user's code forced it
    line: int
    thread: int
    start: float
    end: float
    seconds: float  # without the spans inside it, such as the compile in a GPU kernel's first launch


class _Clock(threading.local):
    accounted = 0.0  # the seconds in all of this thread's finished spans


_clock = _Clock()


@dataclass(frozen=True, eq=False)
class Observer:
    """A profile, while it records."""

    note: Callable[[Span], None]


def observers() -> list[Observer]:
    """Those of this context. A thread that has none may be working for any of the others."""
    every = [trace for trace in open_traces.copy() if type(trace) is Observer]
    return [observer for observer in every if observer in active.get().observers] or every


def _users_line() -> tuple[str, int]:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def timed(function: Callable[..., Result], work: PlannedLaunch | Work) -> Callable[..., Result]:
    """`function`, reporting to any observers. It then waits for the device, as a GPU returns early."""
    if not (open_traces and observers()):
        return function
    wait = work.device.synchronize if work.device else lambda: None

    def measured(*args: Any) -> Result:
        wait()
        accounted, start = _clock.accounted, perf_counter()
        result = function(*args)
        wait()
        end = perf_counter()
        seconds = end - start - (_clock.accounted - accounted)
        _clock.accounted += seconds
        span = Span(work, *_users_line(), threading.get_native_id(), start, end, seconds)
        for observer in observers():
            observer.note(span)
        return result

    return measured
