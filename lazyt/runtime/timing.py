"""The stopwatch behind `profile`."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod
from time import perf_counter
from types import FrameType
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from lazyt.ir.graph import Graph
from lazyt.ir.kernel import Kernel, Launch, Plan
from lazyt.runtime.context import active

Result = TypeVar("Result")

# Their variable `region` is read from the stack, so that regions do nothing for the sake of profiles.
RUN_REGIONS = ("Site._again", "Site._computed", "TimeSteps._several")
_LONGEST_LOG = 1 << 16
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


@dataclass(frozen=True, eq=False, slots=True)
class ChainedLaunches:
    """Kernels that run as one step, so that only their time together is known."""

    launches: tuple[PlannedLaunch, ...]
    tiling: str  # in words

    @property
    def device(self) -> Any:
        return self.launches[0].device

    def spans(self, start: float, end: float, seconds: float) -> Iterator[tuple[Any, float, float, float]]:
        """Each gets a share of the time, in proportion to its work."""
        weights = [prod(each.launch.extents) * each.launch.kernel.cost for each in self.launches]
        duration, total = end - start, sum(weights)
        for launch, weight in zip(self.launches, weights, strict=True):
            end = start + duration * weight / total
            yield launch, start, end, seconds * weight / total
            start = end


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


class Forced(NamedTuple):
    """Where work outside regions was asked for."""

    file: str  # of the first frame outside lazyt and NumPy
    line: int
    by_user: SourceLine  # which differs if that frame is an installed package's


class Clock:
    """Of one thread."""

    def __init__(self) -> None:
        self.native_id = threading.get_native_id()
        self.accounted = 0.0  # the seconds in all the work that has been timed


clocks: WeakValueDictionary[int, Clock] = WeakValueDictionary()  # by the thread's ident


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.clock = clocks[threading.get_ident()] = Clock()


this_thread = _ThisThread()


class LogEntry(NamedTuple):
    work: PlannedLaunch | Work
    place: Extent | Forced
    clock: Clock
    start: float
    end: float
    seconds: float  # without the spans inside it, such as the compile in a GPU kernel's first launch


@dataclass(frozen=True, eq=False, slots=True)
class Observer:
    """A profile, while it records."""

    log: list[Any]  # the fields of spans, one after another, as a small kernel takes less than adding them up
    empty_log: Callable[[], None]
    users_line: Callable[[FrameType], SourceLine]  # from a frame, upwards
    remarks: set[Any]  # from the code that fuses, on what it left undone meanwhile


open_observers: list[Observer] = []  # those among `open_traces`


def observers() -> list[Observer]:
    """Those of this context. A thread that has none may be working for any of the others."""
    every = open_observers.copy()
    return [observer for observer in every if observer in active.get().observers] or every


def remark(fact: Any) -> None:
    for observer in observers():
        observer.remarks.add(fact)


def _place(observer: Observer) -> Extent | Forced:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        if frame.f_code.co_qualname in RUN_REGIONS:
            return frame.f_locals["region"].extent
        frame = frame.f_back
    return Forced(frame.f_code.co_filename, frame.f_lineno, observer.users_line(frame))


def timed(
    function: Callable[..., Result], work: PlannedLaunch | ChainedLaunches | Work
) -> Callable[..., Result]:
    """`function`, reporting to any observers. It then waits for the device, as a GPU returns early."""
    if not open_observers:
        return function
    wait = work.device.synchronize if work.device and work.device.name != "cpu" else None
    region: Extent | None = None  # a region's kernels are its own, so it is looked for once

    def measured(*args: Any) -> Result:
        nonlocal region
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
        for observer in open_observers if len(open_observers) < 2 else observers():
            place: Extent | Forced | None = region
            if place is None:
                place = _place(observer)
                region = place if isinstance(place, Extent) else None
            log = observer.log
            if type(work) is ChainedLaunches:
                for launch, *times in work.spans(start, end, seconds):
                    log += launch, place, clock, *times
            else:
                log += work, place, clock, start, end, seconds
            if len(log) > _LONGEST_LOG:
                observer.empty_log()
        return result

    return measured
