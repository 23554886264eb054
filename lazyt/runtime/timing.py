"""The stopwatch behind `profile`."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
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


class SourceLine(NamedTuple):
    file: str
    line: int


@dataclass(frozen=True, eq=False, slots=True)
class Extent:
    """The source of a fused region, whose work belongs to all of its lines at once."""

    file: str
    line: int
    last_line: int
    members: tuple[SourceLine, ...]  # those that have array work in it, also in the helpers that it inlines


class Clock:
    """Of one thread."""

    __slots__ = ("accounted", "ident", "native_id", "region")

    def __init__(self) -> None:
        self.ident, self.native_id = threading.get_ident(), threading.get_native_id()
        self.accounted = 0.0  # the seconds in all the work that has been timed
        self.region: Extent | None = None  # the one being replayed


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.clock = Clock()


this_thread = _ThisThread()


@dataclass(frozen=True, eq=False)
class Observer:
    """A profile, while it records."""

    # Takes the work, where the user's code forced it, the clock, the start, the end, and the seconds
    # without the work inside it, such as the compile in a GPU kernel's first launch.
    note: Callable[[PlannedLaunch | Work, SourceLine | Extent, Clock, float, float, float], None]
    remarks: set[Any]  # from the code that fuses, on what it left undone meanwhile


def observers() -> Sequence[Observer]:
    """Those of this context. A thread that has none may be working for any of the others."""
    if own := active.get().observers:
        if len(own) == 1 and own[0] in open_traces:  # a copied context can outlive its profile
            return own
        if still_open := [observer for observer in own if observer in open_traces]:
            return still_open
    return [trace for trace in open_traces.copy() if type(trace) is Observer]


def remark(fact: Any) -> None:
    for observer in observers():
        observer.remarks.add(fact)


def _forcing_line() -> SourceLine:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frame = frame.f_back
    return SourceLine(frame.f_code.co_filename, frame.f_lineno)


def timed(function: Callable[..., Result], work: PlannedLaunch | Work) -> Callable[..., Result]:
    """`function`, reporting to any observers. It then waits for the device, as a GPU returns early."""
    if not (open_traces and observers()):
        return function
    wait = work.device.synchronize if work.device and work.device.name != "cpu" else None

    def measured(*args: Any) -> Result:
        clock = this_thread.clock
        if wait:
            wait()
        accounted, start = clock.accounted, perf_counter()
        result = function(*args)
        if wait:
            wait()
        end = perf_counter()
        seconds = end - start - (clock.accounted - accounted)
        clock.accounted += seconds
        place = clock.region or _forcing_line()
        for observer in observers():
            observer.note(work, place, clock, start, end, seconds)
        return result

    return measured
