"""A thread that looks at what the others are running, for the time that no stopwatch covers.

Hooks on every line would slow loops over elements many times, and tracing turns fusion off. Signals
reach only the main thread, interrupt system calls and may be the program's own.
"""

import _thread
import dis
import inspect
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Container
from time import perf_counter
from types import FrameType
from typing import NamedTuple

from lazyt.reports.reasons import PYTHON, Running, package_of
from lazyt.runtime.timing import SourceLine

SHORTEST_PAUSE, LONGEST_PAUSE = 1e-3, 5e-3  # between samples; a long run has enough of them anyway
_PAUSES_SO_FAR = 200  # the pause grows once the run has lasted this many
_LATE = 2e-3  # a sample that is this overdue has waited for something that kept the GIL
_PATIENCE = 4  # pauses' worth of untimed work, after which it goes to the line of the timed work around it
# The sampler waits this long for the GIL before it asks for it. With Python's 5 ms, it would nearly always
# get it at the next NumPy call instead, and that line would have the time of the Python before it.
_SWITCH_INTERVAL = 5e-5
_PAUSES = inspect.CO_GENERATOR | inspect.CO_COROUTINE
_RESUME = dis.opmap["RESUME"]

# lazyt's own functions, by what the time in and beneath them counts as. All others are overhead.
STOPWATCH = "timed.<locals>.measured"
KINDS_BY_FUNCTION = {
    **dict.fromkeys(
        (
            "Captured.body", "Flow.__init__", "Listing.__init__", "RegionFinder.region", "Variant._watched",
            "key_function", "program_for", "replay_of", "rewritten", "sketched",
        ),
        "compile",
    ),
    "Recipe.with_numpy": "plain",
}  # fmt: skip


class Sample(NamedTuple):
    """Where a thread was."""

    code: int  # the id of the innermost code that is the user's, or 0
    offset: int
    kind: str  # "plain" stands for library calls too
    callee: str = ""  # the Python function that the user's code had called, with its package
    package: str = ""
    is_before_call: bool = False  # the callee had not begun
    is_late: bool = False


class _Progress(NamedTuple):
    """Of one thread, at its latest sample."""

    since: float  # its time before this has been given out
    timed: float
    sample: Sample


class _Switching:
    """Keeps the switch interval short while any sampler runs."""

    def __init__(self) -> None:
        self.threads: list[int] = []  # that opened the profiles
        self._before = self._ours = 0.0
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def add(self, thread: int) -> None:
        if not self.threads:
            self._before = sys.getswitchinterval()
            sys.setswitchinterval(min(self._before, _SWITCH_INTERVAL))
            self._ours = sys.getswitchinterval()
        self.threads.append(thread)

    def remove(self, thread: int) -> None:
        self.threads.remove(thread)
        if not self.threads and sys.getswitchinterval() == self._ours:  # or the program has set its own
            sys.setswitchinterval(self._before + 1e-7)  # which is rounded down to microseconds

    def _forget(self) -> None:
        while self.threads:
            self.remove(self.threads[0])


_switching = _Switching()


class Sampler:
    """Gives each sample the time since the last one, less that of the timed work in between."""

    def __init__(self, captured_files: Container[str]) -> None:
        self._captured_files = captured_files
        self.samples: dict[Sample, float] = defaultdict(float)
        self.running: dict[int, Running] = {}  # by the code's id
        self.timed: dict[int, float] = defaultdict(float)  # by thread, the seconds since its last sample
        self._files: set[str] = set()  # that opened the profile, and so are the user's even if installed
        self._threads: dict[int, _Progress] = {}
        self._finished_seconds = 0.0
        self._start: float | None = None

    @property
    def seconds(self) -> float:
        return self._finished_seconds + (0 if self._start is None else perf_counter() - self._start)

    def start(self, opener: FrameType) -> None:
        if package_of(opener.f_code.co_filename) not in ("lazyt", PYTHON):
            self._files.add(opener.f_code.co_filename)
        self._thread, self._process = threading.get_ident(), os.getpid()
        self._is_wanted, self._is_running = _thread.allocate_lock(), _thread.allocate_lock()
        self._is_wanted.acquire()
        self._is_running.acquire()
        _switching.add(self._thread)
        self._start = perf_counter()
        # Unknown to `threading`, so that a program which joins or counts all its threads does not meet it.
        _thread.start_new_thread(self._run, (self._start,))

    def stop(self) -> None:
        assert self._start is not None
        end = perf_counter()
        self._finished_seconds, self._start = self._finished_seconds + end - self._start, None
        if os.getpid() != self._process:  # a fork has no sampler
            return
        self._is_wanted.release()
        _switching.remove(self._thread)
        self._is_running.acquire()
        for thread, (since, _, sample) in self._threads.items():
            self._add(thread, sample, end - since)
        self._threads = {}
        self.timed.clear()

    def users_line(self, place: SourceLine) -> SourceLine:
        """For work that this thread has just done, and that the code at `place` forced."""
        if not package_of(place.file):
            return place
        frame: FrameType | None = sys._getframe(1)
        while frame and self._package(frame):
            frame = frame.f_back
        return SourceLine(frame.f_code.co_filename, frame.f_lineno) if frame else SourceLine("", 0)

    def _package(self, frame: FrameType) -> str:
        file = frame.f_code.co_filename
        if file in self._captured_files or file in self._files:
            return ""
        if file.startswith("<") and not package_of(file):  # generated, as a dataclass's methods are
            if frame.f_code.co_name == "<lambda>" and "_tuple_new" in frame.f_globals:  # a named tuple's
                return PYTHON
            file = str(frame.f_globals.get("__file__"))
        return package_of(file)

    def _run(self, start: float) -> None:
        try:
            last, share = start, 0.0
            while True:
                # Uneven, or it could keep step with a loop. Multiples of the golden ratio spread evenly.
                share = (share + 0.618034) % 1
                usual = min(max((last - start) / _PAUSES_SO_FAR, SHORTEST_PAUSE), LONGEST_PAUSE)
                if self._is_wanted.acquire(timeout=(pause := usual * (0.5 + share))):
                    return
                if self._start is None:  # it is being stopped
                    return
                now = perf_counter()
                self._look(last, now, _PATIENCE * usual, is_late=now - last > pause + _LATE)
                last = now
        finally:
            self._is_running.release()

    def _look(self, last: float, now: float, patience: float, is_late: bool) -> None:
        frames = sys._current_frames()
        del frames[threading.get_ident()]  # this frame holds them all, so that would be a cycle
        for thread in _switching.threads.copy():
            if thread != self._thread:  # it has a profile of its own
                frames.pop(thread, None)
        before, self._threads = self._threads, {}
        for thread, frame in frames.items():
            if not (found := self._sample(frame, is_late)):
                self._threads |= {thread: before[thread]} if thread in before else {}
                continue
            sample, is_timed = found
            if not sample.code and thread != self._thread:
                self.timed.pop(thread, 0)
                continue
            since, timed_before, _ = before.get(thread) or (last, 0.0, None)
            if not is_timed:
                self._add(thread, sample, now - since)
                since = now
            elif self.timed[thread] > timed_before:  # so what was being timed at the last sample is over
                untimed = last - since - self.timed[thread]
                if untimed > patience:
                    self.samples[sample] += untimed
                    since += untimed
            self._threads[thread] = _Progress(since, self.timed[thread], sample)

    def _add(self, thread: int, sample: Sample, elapsed: float) -> None:
        if (seconds := elapsed - self.timed.pop(thread, 0)) > 0:
            self.samples[sample] += seconds

    def _sample(self, innermost: FrameType, is_late: bool) -> tuple[Sample, bool] | None:
        """Also says whether a stopwatch is running. None if a generator paused while we looked."""
        codes, offsets, packages = [], [], []
        frame: FrameType | None = innermost
        while frame:
            codes.append(frame.f_code)
            offsets.append(frame.f_lasti)
            packages.append(self._package(frame))
            frame = frame.f_back
        if codes[-1].co_flags & _PAUSES and "" not in packages:
            return None
        ours = [
            code.co_qualname if package == "lazyt" else ""
            for code, package in zip(codes, packages, strict=True)
        ]
        is_timed = STOPWATCH in ours
        # Python hands over as a function begins, after time that was spent in its caller.
        is_before_call = packages[1:2] == [""] and codes[0].co_code[offsets[0]] == _RESUME
        if is_before_call:
            del codes[0], offsets[0], packages[0], ours[0]
        depth = packages.index("") if "" in packages else len(packages)
        for number in range(depth, len(packages)):
            if not packages[number] and id(codes[number]) not in self.running:
                above = packages[number + 1 :]
                callers = (
                    id(code) for code, each in zip(codes[number + 1 :], above, strict=True) if not each
                )
                running = Running(codes[number], tuple(callers), "".join(above[:1]), "lazyt" in above)
                self.running[id(running.code)] = running
        kind = next(filter(None, map(KINDS_BY_FUNCTION.get, reversed(ours[:depth]))), None)
        if depth == len(packages):
            return Sample(0, 0, kind or ("overhead" if packages[0] == "lazyt" else "plain")), is_timed
        callee, package = (codes[depth - 1].co_name, packages[depth - 1]) if depth else ("", "")
        kind = kind or ("overhead" if package == "lazyt" else "plain")
        sample = Sample(id(codes[depth]), offsets[depth], kind, callee, package, is_before_call, is_late)
        return sample, is_timed
