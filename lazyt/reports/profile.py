"""A record of what ran: a table by kernel and line, and a Chrome trace."""

import json
import os
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Self

from lazyt.ir.kernel import Kernel
from lazyt.ir.node import DATA
from lazyt.reports.explain import stored_slots, traffic
from lazyt.reports.notation import Notation
from lazyt.runtime.context import active, open_traces, update
from lazyt.runtime.timing import Observer, PlannedLaunch, Span, Work

MAX_SPANS = 200_000  # kept for the trace; the table counts them all
_WIDEST_NAME = 48


@dataclass(frozen=True)
class Row:
    """The calls of one thing from one line."""

    kind: str  # "kernel", "library", "transfer" or "compile"
    name: str
    loop: str  # a kernel's schedule and extents, and the dtype of its first result
    device: str
    file: str = ""
    line: int = 0
    calls: int = 0
    seconds: float = 0.0  # without compiling
    compile_seconds: float = 0.0
    bytes_moved: int = 0  # over all the calls; 0 where it is not known, as inside a library

    @property
    def gigabytes_per_second(self) -> float | None:
        return self.bytes_moved / self.seconds / 1e9 if self.bytes_moved and self.seconds > 0 else None


@dataclass(slots=True)
class _Total:
    calls: int = 0
    seconds: float = 0.0
    compile_seconds: float = 0.0


class Profile:
    """Records the work done while it is entered. Printed, it is a table; `rows` has the data."""

    def __init__(self) -> None:
        self.dropped_spans = 0  # those that the trace had no room for
        self._observer: Observer | None = None
        self._origin = perf_counter()
        self._spans: list[Span] = []
        # Each thread has keys of its own, so no lock is needed.
        self._totals: dict[tuple[PlannedLaunch | Work, str, int, int], _Total] = defaultdict(_Total)
        self._compiled: dict[tuple[int, Kernel], list[Span]] = {}  # and not launched yet
        self._descriptions: dict[PlannedLaunch | Work, Row] = {}

    def __enter__(self) -> Self:
        if self._observer:
            raise RuntimeError("this profile is recording already; nest a new lt.profile() instead")
        self._observer = Observer(self._note)
        open_traces.append(self._observer)
        update(observers=(*active.get().observers, self._observer))
        return self

    def __exit__(self, *exception: object) -> None:
        update(observers=tuple(each for each in active.get().observers if each is not self._observer))
        open_traces.remove(self._observer)
        self._observer = None

    def _note(self, span: Span) -> None:
        if len(self._spans) < MAX_SPANS:
            self._spans.append(span)
        else:
            self.dropped_spans += 1
        work = span.work
        if isinstance(work, Work) and work.kernel:
            self._compiled.setdefault((span.thread, work.kernel), []).append(span)
            return
        total = self._totals[work, span.file, span.line, span.thread]
        total.calls += 1
        total.seconds += span.seconds
        if self._compiled and isinstance(work, PlannedLaunch):
            compiles = self._compiled.pop((span.thread, work.launch.kernel), [])
            total.compile_seconds += sum(each.seconds for each in compiles)

    def _described(self, work: PlannedLaunch | Work) -> Row:
        """With the bytes of one call."""
        if work not in self._descriptions:
            self._descriptions[work] = (
                _kernel_row(work)
                if isinstance(work, PlannedLaunch)
                else Row(work.kind, work.name, "", str(work.device or "cpu"), bytes_moved=work.nbytes)
            )
        return self._descriptions[work]

    @property
    def rows(self) -> list[Row]:
        """The slowest first."""
        totals = [(*key[:3], total) for key, total in self._totals.copy().items()]
        for spans in self._compiled.copy().values():
            totals += [(span.work, span.file, span.line, _Total(1, span.seconds)) for span in spans]
        rows: dict[Row, Row] = {}
        for work, file, line, total in totals:
            described = self._described(work)
            key = replace(described, file=file, line=line, bytes_moved=0)
            row = rows.get(key, key)
            running, compiling = (0.0, total.seconds) if row.kind == "compile" else (total.seconds, 0.0)
            rows[key] = replace(
                row,
                calls=row.calls + total.calls,
                seconds=row.seconds + running,
                compile_seconds=row.compile_seconds + total.compile_seconds + compiling,
                bytes_moved=row.bytes_moved + total.calls * described.bytes_moved,
            )
        return sorted(rows.values(), key=lambda row: -row.seconds)

    def __repr__(self) -> str:
        from tabulate import tabulate  # slow to import

        table = [
            (
                row.kind,
                row.name if len(row.name) <= _WIDEST_NAME else row.name[: _WIDEST_NAME - 3] + "...",
                row.loop,
                row.device,
                row.calls,
                row.seconds * 1e3 or None,
                row.gigabytes_per_second,
                row.compile_seconds * 1e3 or None,
                f"{os.path.basename(row.file)}:{row.line}",
            )
            for row in self.rows
        ]
        headers = ["kind", "what", "loop", "device", "calls", "ms", "GB/s", "compile ms", "line"]
        formats = [""] * 5 + [".3f", ".1f", ".1f"]
        return tabulate(table, headers, floatfmt=formats) if table else "nothing ran"

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write JSON for Perfetto or chrome://tracing, with an event for each call."""
        events = []
        for span in list(self._spans):
            row = self._described(span.work)
            details = {"device": row.device, "loop": row.loop, "bytes": row.bytes_moved}
            events.append(
                {
                    "name": row.name,
                    "cat": row.kind,
                    "ph": "X",
                    "ts": (span.start - self._origin) * 1e6,
                    "dur": (span.end - span.start) * 1e6,
                    "pid": os.getpid(),
                    "tid": span.thread,
                    "args": {key: value for key, value in details.items() if value}
                    | {"line": f"{span.file}:{span.line}"},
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
