"""A record of what ran: the time of each line and each kernel, and a Chrome trace."""

import json
import os
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple, Self

from lazyt.ir.kernel import Kernel
from lazyt.ir.node import DATA
from lazyt.reports.explain import stored_slots, traffic
from lazyt.reports.lines import Line, Row, lines_of, merged
from lazyt.reports.notation import Notation
from lazyt.reports.reasons import Capture, CodeReasons
from lazyt.reports.sampling import Sampler
from lazyt.runtime.context import active, open_traces, update
from lazyt.runtime.timing import Clock, Extent, Observer, PlannedLaunch, SourceLine, Work

MAX_SPANS = 200_000  # kept for the trace; the table counts them all
_SPAN_FIELDS = 5


@dataclass(slots=True)
class _Total:
    calls: int = 0
    seconds: float = 0.0
    compile_seconds: float = 0.0


class _Call(NamedTuple):
    """The calls that share a total. Each thread has its own, so no lock is needed."""

    work: PlannedLaunch | Work
    place: SourceLine | Extent  # where it was forced
    users_place: SourceLine | Extent  # which differs if an installed package did that
    clock: Clock


class Profile:
    """Records where the time goes while it is entered. Printed, it is a table of the user's lines."""

    def __init__(self, capture: Capture) -> None:
        self.dropped_spans = 0  # those that the trace had no room for
        self._observer: Observer | None = None
        self._origin = perf_counter()
        self._spans: list[Any] = []  # flat, as the garbage collector would walk a tuple for each
        self._totals: dict[Any, _Total] = defaultdict(_Total)  # by the fields of a `_Call`
        self._compiled: dict[tuple[Clock, Kernel], list[tuple[_Call, float]]] = {}  # and not launched yet
        self._descriptions: dict[PlannedLaunch | Work, Row] = {}
        self._sampler = Sampler(capture.files)
        self._capture, self._remarks = capture, set[Any]()
        self._reasons: dict[int, CodeReasons] = {}

    def __enter__(self) -> Self:
        if self._observer:
            raise RuntimeError("this profile is recording already; nest a new lt.profile() instead")
        self._observer = Observer(self._note, self._remarks)
        open_traces.append(self._observer)
        update(observers=(*active.get().observers, self._observer))
        self._sampler.start(sys._getframe(1))
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._sampler.stop()
        finally:
            update(observers=tuple(each for each in active.get().observers if each is not self._observer))
            open_traces.remove(self._observer)
            self._observer = None
        self._ask_for_reasons()  # now, as later calls may compile what this one did not

    def _note(
        self, work: Any, place: SourceLine | Extent, clock: Clock, start: float, end: float, seconds: float
    ) -> None:
        if len(self._spans) < MAX_SPANS * _SPAN_FIELDS:
            self._spans += work, place, clock, start, end
        else:
            self.dropped_spans += 1
        self._sampler.timed[clock.ident] += seconds
        call = work, place, place if isinstance(place, Extent) else self._sampler.users_line(place), clock
        if type(work) is Work and work.kernel:
            self._compiled.setdefault((clock, work.kernel), []).append((_Call(*call), seconds))
            return
        total = self._totals[call]
        total.calls += 1
        total.seconds += seconds
        if total.calls == 1 and self._compiled and type(work) is PlannedLaunch:
            compiles = self._compiled.pop((clock, work.launch.kernel), [])
            total.compile_seconds += sum(seconds for _, seconds in compiles)

    def _calls(self) -> list[tuple[_Call, _Total]]:
        calls = [(_Call(*key), total) for key, total in self._totals.copy().items()]
        for compiles in self._compiled.copy().values():
            calls += [(call, _Total(1, seconds)) for call, seconds in compiles]
        return calls

    def _ask_for_reasons(self) -> None:
        running = list(self._sampler.running.copy().values())
        fused = {call.place for call, _ in self._calls() if type(call.place) is Extent}
        self._reasons = self._capture.reasons(running, fused, self._remarks.copy())

    def _described(self, work: PlannedLaunch | Work) -> Row:
        """With the bytes of one call."""
        if work not in self._descriptions:
            self._descriptions[work] = (
                _kernel_row(work)
                if isinstance(work, PlannedLaunch)
                else Row(work.kind, work.name, "", str(work.device or "cpu"), bytes_moved=work.nbytes)
            )
        return self._descriptions[work]

    def _row(self, call: _Call, total: _Total) -> Row:
        described = self._described(call.work)
        running, compiling = (0.0, total.seconds) if described.kind == "compile" else (total.seconds, 0.0)
        return replace(
            described,
            file=call.place.file,
            line=call.place.line,
            calls=total.calls,
            seconds=running,
            compile_seconds=total.compile_seconds + compiling,
            bytes_moved=total.calls * described.bytes_moved,
        )

    @property
    def seconds(self) -> float:
        """The wall time for which it has been open."""
        return self._sampler.seconds

    @property
    def rows(self) -> list[Row]:
        """Each kernel, library call and transfer that lazyt ran, the slowest first."""
        return merged(self._row(call, total) for call, total in self._calls())

    @property
    def lines(self) -> list[Line]:
        """Each of the user's lines that took time or was fused, the slowest first."""
        if self._observer:
            self._ask_for_reasons()
        work = [(call.users_place, self._row(call, total)) for call, total in self._calls()]
        return lines_of(work, self._sampler, self._reasons)

    def __repr__(self) -> str:
        from lazyt.reports import table

        return table.of(self.lines, self.seconds)

    def to_html(self) -> str:
        """One self-contained page of the source, with a bar and the reasons for each line."""
        from lazyt.reports import page

        return page.of(self.lines, self.seconds)

    def export_html(self, path: str | os.PathLike[str]) -> None:
        """Write the page of `to_html`."""
        Path(path).write_text(self.to_html(), encoding="utf-8")

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write JSON for Perfetto or chrome://tracing, with an event for each call."""
        events, spans = [], self._spans.copy()
        for first in range(0, len(spans), _SPAN_FIELDS):
            work, place, clock, start, end = spans[first : first + _SPAN_FIELDS]
            row = self._described(work)
            details = {"device": row.device, "loop": row.loop, "bytes": row.bytes_moved}
            events.append(
                {
                    "name": row.name,
                    "cat": row.kind,
                    "ph": "X",
                    "ts": (start - self._origin) * 1e6,
                    "dur": (end - start) * 1e6,
                    "pid": os.getpid(),
                    "tid": clock.native_id,
                    "args": {key: value for key, value in details.items() if value}
                    | {"line": f"{place.file}:{place.line}"},
                }
            )
        trace = {"traceEvents": events, "otherData": {"dropped_spans": self.dropped_spans}}
        Path(path).write_text(json.dumps(trace))

    save = export_chrome_trace


def _kernel_row(planned: PlannedLaunch) -> Row:
    graph, launch = planned.graph, planned.launch
    stored = stored_slots(graph, planned.plan)
    names = {slot: f"out{slot}" for slot in range(graph.root_count)}
    below = [slot for slot in graph.arguments_first() if slot in stored and slot not in names]
    for prefix, is_data in (("in", True), ("tmp", False)):
        slots = (slot for slot in below if (graph.forms[slot].kind is DATA) == is_data)
        names |= {slot: f"{prefix}{number}" for number, slot in enumerate(slots)}
    lines, _ = Notation(graph, names, {}).describe(launch)
    dtype = launch.kernel.operands[launch.kernel.input_count].dtype.name
    loop = f"{launch.kernel.schedule.value} {dtype}{list(launch.extents)}"
    return Row(
        "kernel", "; ".join(lines), loop, str(planned.device), bytes_moved=sum(traffic(graph.forms, launch))
    )
