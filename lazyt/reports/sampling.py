"""A thread that looks at what the others are running, for the time that no stopwatch covers.

Hooks on every line would slow loops over elements many times, and tracing turns fusion off. Signals
reach only the main thread, interrupt system calls and may be the program's own.
"""

import _thread
import dis
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Container
from dataclasses import dataclass
from itertools import accumulate, chain, repeat, starmap, takewhile, tee
from operator import attrgetter, methodcaller
from time import perf_counter
from types import CodeType, FrameType
from typing import NamedTuple

from lazyt.reports.reasons import PYTHON, Running, package_of
from lazyt.runtime.timing import Clock, SourceLine, clocks
from lazyt.system import native
from lazyt.system.collector import collector_paused

SHORTEST_PAUSE, LONGEST_PAUSE = 2e-3, 6e-3  # between samples, each of which can cost 0.15 ms
_ENOUGH_SAMPLES = 40  # after which the pause grows
_MANY_SPANS = 4000  # in a second
_LATE = 2e-3  # a sample that is this overdue has waited for something that kept the GIL
_PATIENCE = 4  # pauses' worth of untimed work, after which it goes to the line of the timed work around it
# The sampler waits this long for the GIL before it asks for it. With Python's 5 ms, it would nearly always
# get it at the next NumPy call instead, and that line would have the time of the Python before it.
_SWITCH_INTERVAL = 1e-4
_SWITCH_INTERVAL_OF_SEVERAL = 2e-3  # for busy threads, which would otherwise spend their time taking turns
_WAITS = ("_wait_for_tstate_lock", "join", "select", "wait")  # in the standard library
_RESUME = bytes([dis.opmap["RESUME"]])

# lazyt's own functions, by what the time in and beneath them counts as. All others are overhead.
STOPWATCH = "timed.<locals>.measured"
KINDS_BY_FUNCTION = {
    **dict.fromkeys(
        (
            "Captured.body", "Flow.__init__", "Gatekeeper.gated", "Listing.__init__", "RegionFinder.region",
            "Variant._watched", "key_function", "program_for", "replay_of", "rewritten", "sketched",
        ),
        "compile",
    ),
    "Recipe.with_numpy": "plain",
    "split": "plain",  # a library call that our threads share
}  # fmt: skip


class Sample(NamedTuple):
    """Where a thread was."""

    code: int  # the id of the innermost code that is the user's, or 0
    offset: int
    kind: str  # "compile", "overhead", "waiting" or "plain", which stands for library calls too
    callee: str = ""  # the Python function that the user's code had called, with its package
    package: str = ""
    is_before_call: bool = False  # the callee had not begun
    is_late: bool = False


class _Code(NamedTuple):
    code: CodeType  # which keeps its id from being used again
    package: str  # "" for the user's
    kind: str | None
    is_stopwatch: bool


@dataclass(slots=True)
class _Progress:
    """Of one thread. Its untimed time is the wall's clock less all that its stopwatches have measured."""

    clock: Clock | None
    given_out: float  # of that time
    timed: float  # at its latest sample
    sample: Sample | None = None


class _Switching:
    """Keeps the switch interval short while any sampler runs."""

    def __init__(self) -> None:
        self.threads: list[int] = []  # that opened the profiles
        self._before = self._ours = 0.0
        native.register_at_fork(after_in_child=self._forget)

    def add(self, thread: int) -> None:
        if not self.threads:
            self._before = self._ours = sys.getswitchinterval()
        self.threads.append(thread)
        self.limit(_SWITCH_INTERVAL)

    def remove(self, thread: int) -> None:
        self.threads.remove(thread)
        if not self.threads:
            self.limit(self._before)

    def limit(self, interval: float) -> None:
        if sys.getswitchinterval() == self._ours:  # or the program has set its own
            sys.setswitchinterval(min(self._before, interval) + 1e-7)  # which is rounded down to microseconds
            self._ours = sys.getswitchinterval()

    def _forget(self) -> None:
        while self.threads:
            self.remove(self.threads[0])


_switching = _Switching()


@collector_paused
def _frames_of(thread: int) -> list[tuple[FrameType, int]]:
    """From the innermost, each with its offset.

    No bytecode runs while they are read. At any, the thread could take the GIL back, and be found later on.
    On Python 3.11 a collection may begin as a frame is made, and its finalizers would let the thread free it.
    """
    innermost = map(methodcaller("get", thread), starmap(sys._current_frames, [()]))
    frames, again = tee(takewhile(bool, accumulate(chain(innermost, repeat("f_back")), getattr)))
    return list(zip(frames, map(attrgetter("f_lasti"), again), strict=True))


@collector_paused
def _running_threads() -> list[int]:
    return [*sys._current_frames()]


def _is_beginning(frame: FrameType, offset: int) -> bool:
    return frame.f_code.co_code[offset : offset + 1] == _RESUME


class Sampler:
    """Gives each sample the time since the last one, less that of the timed work in between."""

    def __init__(self, captured_files: Container[str], count_spans: Callable[[], float]) -> None:
        self._captured_files, self._count_spans = captured_files, count_spans
        self.samples: dict[Sample, float] = defaultdict(float)
        self.running: dict[int, Running] = {}  # by the code's id
        self._files: set[str] = set()  # that opened the profile, and so are the user's even if installed
        self._codes: dict[int, _Code] = {}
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
        self._threads = {
            thread: _Progress(clock, self._start - clock.accounted, clock.accounted)
            for thread in _running_threads()
            if (clock := clocks.get(thread))
        }
        # Unknown to `threading`, so that a program which joins or counts all its threads does not meet it.
        _thread.start_new_thread(self._run, (self._start, has_begun := threading.Event()))
        has_begun.wait()  # or work that keeps the GIL would be over before it had

    def stop(self) -> None:
        assert self._start is not None
        end = perf_counter()
        self._finished_seconds, self._start = self._finished_seconds + end - self._start, None
        if os.getpid() != self._process:  # a fork has no sampler
            return
        self._is_wanted.release()
        try:
            self._is_running.acquire()
        finally:
            _switching.remove(self._thread)
        for thread, progress in self._threads.items():
            clock = progress.clock or clocks.get(thread)
            self._give_out(progress, end - (clock.accounted if clock else 0))

    def users_line(self, frame: FrameType | None) -> SourceLine:
        """Of the first frame that is the user's, from this one up."""
        while frame and self._package(frame):
            frame = frame.f_back
        return SourceLine(frame.f_code.co_filename, frame.f_lineno) if frame else SourceLine("", 0)

    def _package(self, frame: FrameType) -> str:
        file = frame.f_code.co_filename
        # Anybody's `exec` code is in "<string>", so that name says nothing.
        if (file in self._captured_files and file != "<string>") or file in self._files:
            return ""
        if file.startswith("<") and not package_of(file):  # generated, as a dataclass's methods are
            if frame.f_code.co_name == "<lambda>" and "_tuple_new" in frame.f_globals:  # a named tuple's
                return PYTHON
            if file == "<string>" and frame.f_code.co_name == "<module>" and frame.f_back:  # under `exec`
                return self._package(frame.f_back)
            file = str(frame.f_globals.get("__file__"))
        return package_of(file)

    def _run(self, start: float, has_begun: threading.Event) -> None:
        try:
            has_begun.set()
            last, share = start, 0.0
            while True:
                # Uneven, or it could keep step with a loop. Multiples of the golden ratio spread evenly.
                share = (share + 0.618034) % 1
                usual = self._usual_pause(last - start)
                if self._is_wanted.acquire(timeout=(pause := usual * (0.5 + share))):
                    return
                if self._start is None:  # it is being stopped
                    return
                now = perf_counter()
                self._look(last, now, _PATIENCE * usual, is_late=now - last > pause + _LATE)
                last = now
        finally:
            self._is_running.release()

    def _usual_pause(self, elapsed: float) -> float:
        """A long run needs fewer samples. One with many brief kernels pays enough for their stopwatches."""
        if self._count_spans() > _MANY_SPANS * elapsed:
            return 2 * LONGEST_PAUSE
        return min(max(SHORTEST_PAUSE, elapsed / _ENOUGH_SAMPLES), LONGEST_PAUSE)

    def _look(self, last: float, now: float, patience: float, is_late: bool) -> None:
        own = threading.get_ident()
        stacks = {thread: _frames_of(thread) for thread in _running_threads() if thread != own}
        before, self._threads, busy = self._threads, {}, 0
        for thread, frames in stacks.items():
            clock, progress = clocks.get(thread), before.get(thread)
            timed = clock.accounted if clock else 0.0
            if not progress or progress.clock not in (
                None,
                clock,
            ):  # a new thread may have an old one's ident
                progress = _Progress(clock, last, 0.0)
            self._threads[thread], progress.clock = progress, clock
            try:
                found = self._sample(frames, is_late)
            except Exception:  # the thread has ended, or run on; the next sample gets the time
                found = None
            if not found:
                continue
            sample, is_timed = found
            is_busy = sample.code and sample.kind != "waiting"
            is_ours = thread == self._thread or (is_busy and thread not in _switching.threads)
            busy += bool(is_busy)
            progress.sample = sample if is_ours else None
            if not is_timed:
                self._give_out(progress, now - timed)
            # Once the work that was being timed at the last sample is over, this much at least was untimed.
            elif timed > progress.timed and last - timed - progress.given_out > patience:
                self._give_out(progress, last - timed)
            progress.timed = timed
        _switching.limit(_SWITCH_INTERVAL_OF_SEVERAL if busy > 1 else _SWITCH_INTERVAL)

    def _give_out(self, progress: _Progress, until: float) -> None:
        if progress.sample and until > progress.given_out:
            self.samples[progress.sample] += until - progress.given_out
        progress.given_out = max(until, progress.given_out)  # any that was given too soon is made up for

    def _met(self, frame: FrameType) -> _Code:
        code, package = frame.f_code, self._package(frame)
        name = code.co_qualname if package == "lazyt" else ""
        known = self._codes[id(code)] = _Code(code, package, KINDS_BY_FUNCTION.get(name), name == STOPWATCH)
        return known

    def _sample(self, frames: list[tuple[FrameType, int]], is_late: bool) -> tuple[Sample, bool]:
        """Also says whether a stopwatch is running."""
        stack: list[_Code] = []
        depth, offset, is_timed = -1, 0, False  # of the first frame that is the user's
        # Python hands over as a function begins, after time that was spent in its caller.
        is_before_call = len(frames) > 1 and _is_beginning(*frames[0]) and not self._package(frames[1][0])
        for frame, position in frames[is_before_call:]:
            known = self._codes.get(id(frame.f_code)) or self._met(frame)
            if depth < 0 and not known.package:
                depth, offset = len(stack), position
            stack.append(known)
            is_timed |= known.is_stopwatch
        below = stack[:depth] if depth >= 0 else stack
        kind = next((each.kind for each in reversed(below) if each.kind), None)
        if depth < 0:
            kind = kind or ("overhead" if stack[0].package == "lazyt" else "plain")
            return Sample(0, 0, kind), is_timed
        if (code := id(stack[depth].code)) not in self.running:
            self._note_running(stack[depth:])
        callee, package = (below[-1].code.co_name, below[-1].package) if below else ("", "")
        is_waiting = package == stack[0].package == PYTHON and stack[0].code.co_name in _WAITS
        kind = kind or ("overhead" if package == "lazyt" else "waiting" if is_waiting else "plain")
        return Sample(code, offset, kind, callee, package, is_before_call, is_late), is_timed

    def _note_running(self, stack: list[_Code]) -> None:
        for number, known in enumerate(stack):
            if not known.package and id(known.code) not in self.running:
                above = [each.package for each in stack[number + 1 :]]
                callers = tuple(id(each.code) for each in stack[number + 1 :] if not each.package)
                running = Running(known.code, callers, "".join(above[:1]), "lazyt" in above)
                self.running[id(known.code)] = running
