"""Puts the timed work, the samples and the reasons together, line by line."""

import linecache
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from lazyt.reports.instructions import Instructions, Spot
from lazyt.reports.reasons import CodeReasons, Reason, reason_for_call
from lazyt.reports.sampling import Sample, Sampler
from lazyt.runtime.timing import Extent, SourceLine

KINDS = {
    "kernel": "fused kernels",
    "library": "library calls",
    "plain": "plain NumPy and Python",
    "compile": "compiling",
    "transfer": "transfers",
    "overhead": "lazyt's overhead",
}
_NO_REASONS = CodeReasons({}, "")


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


@dataclass(frozen=True)
class Line:
    """The time of one of the user's lines, without that of the user's functions which it calls."""

    file: str  # empty for time outside the user's code
    line: int
    last_line: int  # of the region or the loop that is timed as one with it
    source: str  # empty if there is none
    times: Mapping[str, float]  # seconds, by each of `KINDS` that has any
    rows: tuple[Row, ...]  # what lazyt ran for it
    reasons: tuple[str, ...]  # why it, or a part of it, did not fuse
    fused_with: tuple[SourceLine, ...]  # the lines that have the time of its fused work

    @property
    def seconds(self) -> float:
        return sum(self.times.values())

    @property
    def kind(self) -> str:
        """The one with the most time."""
        return max(self.times, key=self.times.__getitem__, default="kernel")

    @property
    def bytes_moved(self) -> int:
        """By its kernels."""
        return sum(row.bytes_moved for row in self.rows if row.kind == "kernel")

    @property
    def gigabytes_per_second(self) -> float | None:
        seconds = self.times.get("kernel")
        return self.bytes_moved / seconds / 1e9 if seconds else None


def merged(rows: Iterable[Row]) -> list[Row]:
    """With one for each thing and line, the slowest first."""
    totals: dict[Row, Row] = {}
    for row in rows:
        key = replace(row, calls=0, seconds=0.0, compile_seconds=0.0, bytes_moved=0)
        total = totals.get(key, key)
        totals[key] = replace(
            total,
            calls=total.calls + row.calls,
            seconds=total.seconds + row.seconds,
            compile_seconds=total.compile_seconds + row.compile_seconds,
            bytes_moved=total.bytes_moved + row.bytes_moved,
        )
    return sorted(totals.values(), key=lambda row: -row.seconds)


@dataclass
class _Draft:
    last_line: int = 0
    times: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    rows: list[Row] = field(default_factory=list)
    reasons: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # with the time of each
    fallback: str = ""  # for a line that has no other reason
    fused_with: set[SourceLine] = field(default_factory=set)

    def ranked_reasons(self) -> list[str]:
        ranked = sorted(self.reasons, key=self.reasons.__getitem__, reverse=True)
        is_mostly_plain = 2 * self.times["plain"] > sum(self.times.values())
        return ranked or ([self.fallback] if self.fallback and is_mostly_plain else [])


class _Drafts(defaultdict[SourceLine, _Draft]):
    def __init__(self, sampler: Sampler, reasons: Mapping[int, CodeReasons]) -> None:
        super().__init__(_Draft)
        self._running, self._reasons = sampler.running, reasons
        self._instructions: dict[int, Instructions] = {}

    def add_work(self, place: SourceLine | Extent, row: Row) -> None:
        draft = self[first := SourceLine(place.file, place.line)]
        draft.rows.append(row)
        draft.times[row.kind] += row.seconds
        draft.times["compile"] += row.compile_seconds
        if isinstance(place, Extent):
            draft.last_line = max(draft.last_line, place.last_line)
            for member in set(place.members) - {first}:
                self[member].fused_with.add(first)

    def add_sample(self, sample: Sample, seconds: float) -> None:
        if not sample.code:
            self[SourceLine("", 0)].times[sample.kind] += seconds
            return
        code = self._running[sample.code].code
        if sample.code not in self._instructions:
            self._instructions[sample.code] = Instructions(code)
        spot = self._instructions[sample.code].spot(sample.offset, sample.is_before_call, sample.is_late)
        kind, reasons = "plain" if spot.is_earlier else sample.kind, list[Reason]()
        if kind == "waiting":
            kind, reasons = "plain", [Reason("it waits for another thread or process")]
        elif kind == "plain":
            reasons = self._reasons_for(sample, spot)
            kind = "library" if reasons and all(each.is_library for each in reasons) else kind
        draft = self[SourceLine(code.co_filename, spot.line)]
        draft.last_line = max(draft.last_line, spot.last_line)
        draft.times[kind] += seconds
        if kind == "plain" and not reasons:
            draft.fallback = self._reasons.get(sample.code, _NO_REASONS).otherwise
        for text in dict.fromkeys(each.text for each in reasons):
            draft.reasons[text] += seconds

    def _reasons_for(self, sample: Sample, spot: Spot) -> list[Reason]:
        """Those that are about the very operation, or else about its lines."""
        by_line = self._reasons.get(sample.code, _NO_REASONS).by_line
        known = [each for line in range(spot.line, spot.last_line + 1) for each in by_line.get(line, ())]
        if exact := [each for each in known if each.place == spot.place != ()]:
            return exact
        if spot.includes and not known:
            return [Reason(f"this includes `{spot.includes}`, which is too quick to time apart")]
        package = "" if spot.is_earlier or sample.package == "lazyt" else sample.package
        if of_call := reason_for_call(spot.callee or (sample.callee if package == "numpy" else ""), package):
            return [of_call]
        general = [each for each in known if not each.is_library]
        return [each for each in general if not each.place] or general


def lines_of(
    work: Iterable[tuple[SourceLine | Extent, Row]], sampler: Sampler, reasons: Mapping[int, CodeReasons]
) -> list[Line]:
    drafts = _Drafts(sampler, reasons)
    for place, row in work:
        drafts.add_work(place, row)
    for sample, seconds in sampler.samples.copy().items():
        drafts.add_sample(sample, seconds)
    lines = [
        Line(
            file,
            number,
            max(number, draft.last_line),
            linecache.getline(file, number).strip(),
            {kind: draft.times[kind] for kind in KINDS if draft.times.get(kind)},
            tuple(merged(draft.rows)),
            tuple(draft.ranked_reasons()),
            tuple(sorted(draft.fused_with)),
        )
        for (file, number), draft in drafts.items()
    ]
    return sorted(lines, key=lambda line: (-line.seconds, line.file, line.line))
