"""The phrases that the table and the page share."""

import os
from collections.abc import Sequence

from lazyt.reports.lines import KINDS, Line

OUTSIDE = "outside your code"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{1 if seconds < 1 else 0}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def size(nbytes: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if nbytes < 999.5:
            return f"{nbytes:.3g} {unit}"
        nbytes /= 1000
    return f"{nbytes:,.1f} TB"


def printable(text: str) -> str:
    """Source and file names can hold what would move a terminal's cursor, or what UTF-8 cannot encode."""
    return "".join(each if each.isprintable() else "?" for each in text.expandtabs(8))


def file_name(file: str) -> str:
    return printable(os.path.basename(file))


def totals(lines: Sequence[Line]) -> dict[str, float]:
    """The seconds of each kind that has any."""
    sums = {kind: sum(line.times.get(kind, 0) for line in lines) for kind in KINDS}
    return {kind: seconds for kind, seconds in sums.items() if seconds}


def heading(lines: Sequence[Line], wall: float) -> str:
    total = sum(line.seconds for line in lines)
    text = f"{milliseconds(wall)} ms of wall time; the lines add up to {milliseconds(total)} ms"
    return text + (", as threads ran side by side" if total > 1.1 * wall else "")


def parts(line: Line) -> str:
    """Empty if nearly all of its time is of one kind."""
    times = sorted(line.times.items(), key=lambda item: -item[1])
    shown = [
        f"{milliseconds(seconds)} ms {kind}" for kind, seconds in times if seconds >= 0.05 * line.seconds
    ]
    return ", ".join(shown) if len(shown) > 1 else ""


def work(line: Line) -> list[str]:
    """What lazyt ran for it."""
    phrases = []
    if kernels := [row for row in line.rows if row.kind == "kernel"]:
        runs, speed = sum(row.calls for row in kernels), line.gigabytes_per_second or 0
        ran = f"{counted(len(kernels), 'kernel')}, {counted(runs, 'run')}"
        phrases.append(f"{ran}: {size(line.bytes_moved)} at {speed:.1f} GB/s")
    if names := dict.fromkeys(f"`{row.name}`" for row in line.rows if row.kind == "library"):
        phrases.append(f"library calls: {', '.join(names)}")
    phrases += [f"{size(row.bytes_moved)} from {row.name}" for row in line.rows if row.kind == "transfer"]
    return phrases


def fused_with(line: Line) -> list[str]:
    places = [
        f"line {each.line}" if each.file == line.file else f"{file_name(each.file)}:{each.line}"
        for each in line.fused_with
    ]
    is_partial = line.times.keys() & {"plain", "library"}
    return [f"{'partly ' * bool(is_partial)}fused with {', '.join(places)}"] if places else []
