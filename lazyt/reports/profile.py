"""A record of what ran: the time of each line and each kernel, and a Chrome trace."""

import json
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any, Self

from lazyt.ir.kernel import Kernel
from lazyt.ir.node import DATA
from lazyt.reports.explain import stored_slots, traffic
from lazyt.reports.lines import Line, Row, lines_of, merged
from lazyt.reports.notation import Notation
from lazyt.reports.reasons import Capture, CodeReasons
from lazyt.reports.sampling import Sampler
from lazyt.runtime.context import active, open_traces, update
from lazyt.runtime.timing import (
    Clock,
    Extent,
    Forced,
    LogEntry,
    Observer,
    PlannedLaunch,
    Work,
    open_observers,
)

MAX_SPANS = 200_000  # kept for the trace; the table counts them all
_SPAN_FIELDS = len(LogEntry._fields)


@dataclass(slots=True)
class _Total:
    calls: int = 0
    seconds: float = 0.0
    compile_seconds: float = 0.0


class Profile:
    """Records where the time goes while it is entered. Printed, it is a table of the user's lines."""

    def __init__(self, capture: Capture) -> None:
        self._dropped_spans = 0
        self._observer: Observer | None = None
        self._origin = perf_counter()
        self._log: list[Any] = []
        self._spans: list[Any] = []  # from the log, and as flat
        self._adding = threading.RLock()
        self._totals: dict[tuple[PlannedLaunch | Work, Extent | Forced], _Total] = defaultdict(_Total)
        self._compiled: dict[tuple[Clock, Kernel], list[Any]] = {}  # and not launched yet
        self._descriptions: dict[PlannedLaunch | Work, Row] = {}
        log = self._log  # which is emptied only in a long run
        self._sampler = Sampler(capture.files, lambda: len(log) / _SPAN_FIELDS)
        self._capture, self._remarks = capture, set[Any]()
        self._reasons: dict[int, CodeReasons] = {}
        self._copied: tuple[list[Line], float] | None = None  # the lines and seconds of its original

    def __getstate__(self) -> dict[str, Any]:
        """Samples refer to code, which cannot be pickled, so a copy gets the finished lines."""
        copied = self.lines, self.seconds
        kept = ("_compiled", "_dropped_spans", "_origin", "_spans", "_totals")
        return {"_capture": self._capture, "_copied": copied} | {name: vars(self)[name] for name in kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Profile.__init__(self, state["_capture"])
        vars(self).update(state)

    def __enter__(self) -> Self:
        if self._observer:
            raise RuntimeError("this profile is recording already; nest a new lt.profile() instead")
        self._copied = None
        self._observer = Observer(self._log, self._empty_log, self._sampler.users_line, self._remarks)
        open_traces.append(self._observer)
        open_observers.append(self._observer)
        update(observers=(*active.get().observers, self._observer))
        self._sampler.start(sys._getframe(1))
        return self

    def __exit__(self, *exception: object) -> None:
        assert self._observer
        try:
            self._sampler.stop()
        finally:
            update(observers=tuple(each for each in active.get().observers if each is not self._observer))
            open_traces.remove(self._observer)
            open_observers.remove(self._observer)
            self._observer = None
        self._ask_for_reasons()  # now, as later calls may compile what this one did not

    def _empty_log(self) -> None:
        with self._adding:
            count = len(self._log)
            fields, self._log[:count] = self._log[:count], []  # other threads may be appending
            room = max(MAX_SPANS * _SPAN_FIELDS - len(self._spans), 0)
            self._spans += fields[:room]
            self._dropped_spans += max(count - room, 0) // _SPAN_FIELDS
            for work, place, clock, _, _, seconds in _grouped(fields):
                if type(work) is Work and work.kernel:
                    self._compiled.setdefault((clock, work.kernel), []).append((work, place, seconds))
                    continue
                total = self._totals[work, place]
                total.calls += 1
                total.seconds += seconds
                if self._compiled and type(work) is PlannedLaunch:
                    compiles = self._compiled.pop((clock, work.launch.kernel), [])
                    total.compile_seconds += sum(seconds for *_, seconds in compiles)

    def _placed_rows(self) -> list[tuple[Extent | Forced, Row]]:
        self._empty_log()
        totals = [(*key, total) for key, total in self._totals.copy().items()]
        for compiles in self._compiled.copy().values():
            totals += [(work, place, _Total(1, seconds)) for work, place, seconds in compiles]
        return [(place, self._row(work, place, total)) for work, place, total in totals]

    def _ask_for_reasons(self) -> None:
        running = list(self._sampler.running.copy().values())
        places = {*self._log[1::_SPAN_FIELDS], *(place for _, place in self._totals.copy())}
        fused = {place for place in places if isinstance(place, Extent)}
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

    def _row(self, work: PlannedLaunch | Work, place: Extent | Forced, total: _Total) -> Row:
        described = self._described(work)
        running, compiling = (0.0, total.seconds) if described.kind == "compile" else (total.seconds, 0.0)
        return replace(
            described,
            file=place.file,
            line=place.line,
            calls=total.calls,
            seconds=running,
            compile_seconds=total.compile_seconds + compiling,
            bytes_moved=total.calls * described.bytes_moved,
        )

    @property
    def dropped_spans(self) -> int:
        """The calls that the trace had no room for."""
        self._empty_log()
        return self._dropped_spans

    @property
    def seconds(self) -> float:
        """The wall time for which it has been open."""
        return self._copied[1] if self._copied else self._sampler.seconds

    @property
    def rows(self) -> list[Row]:
        """Each kernel, library call and transfer that lazyt ran, the slowest first."""
        return merged(row for _, row in self._placed_rows())

    @property
    def lines(self) -> list[Line]:
        """Each of the user's lines that took time or was fused, the slowest first."""
        if self._copied:
            return self._copied[0].copy()
        if self._observer:
            self._ask_for_reasons()
        work = [
            (place if isinstance(place, Extent) else place.by_user, row) for place, row in self._placed_rows()
        ]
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
        self._empty_log()
        events = []
        for work, place, clock, start, end, _ in _grouped(self._spans.copy()):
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


def _grouped(fields: list[Any]) -> Iterator[tuple[Any, ...]]:
    """Into those of each span."""
    return zip(*[iter(fields)] * _SPAN_FIELDS, strict=True)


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
