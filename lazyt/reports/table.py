"""A profile's lines, for a terminal."""

import textwrap
from collections.abc import Sequence
from unicodedata import east_asian_width

from lazyt.reports import wording
from lazyt.reports.lines import KINDS, Line
from lazyt.reports.wording import milliseconds, printable

WIDTH = 80
_ALWAYS_SHOWN, _MOST_SHOWN = 5, 30
_SMALLEST_SHARE = 0.01
_MOST_REASONS = 3
_WIDEST_PLACE = 26


def of(lines: Sequence[Line], wall: float) -> str:
    from tabulate import tabulate  # slow to import

    if not (lines := [line for line in lines if line.seconds]):
        return "nothing ran"
    count = sum(line.seconds >= _SMALLEST_SHARE * wall for line in lines)
    count = min(max(count, _ALWAYS_SHOWN), _MOST_SHOWN)
    shown, others = lines[:count], lines[count:]

    def figures(seconds: float) -> list[str]:
        return [milliseconds(seconds), f"{seconds / wall:.0%}"]

    cells = [[*figures(line.seconds), line.kind, _place(line)] for line in shown]
    if others:
        cells.append([*figures(sum(line.seconds for line in others)), "", f"{len(others):,} more"])
    header, rule, *rows = tabulate(
        cells, ["ms", "share", "mostly", "line"], colalign=["right"] * 2, disable_numparse=True
    ).splitlines()
    left, indent = len(rule), " " * (len(rule) - len(rule.split()[-1]) - len(rule.split()[-2]) - 2)

    kinds = [f"{milliseconds(seconds)} ms {KINDS[kind]}" for kind, seconds in wording.totals(lines).items()]
    text = [*wrapped(wording.heading(lines, wall)), *_listed(kinds), ""]
    text += [f"{header:{left}}  source", f"{rule}  ".ljust(WIDTH, "-")]
    for row, line in zip(rows, shown, strict=False):
        text.append(cut(f"{row:{left}}  {printable(line.source)}".rstrip()))
        notes = [wording.parts(line), *wording.work(line), *line.reasons[:_MOST_REASONS]]
        for note in filter(None, notes):
            text += wrapped(note, indent)
    return "\n".join(text + rows[len(shown) :])


def _place(line: Line) -> str:
    if not line.file:
        return wording.OUTSIDE
    place = f"{wording.file_name(line.file)}:{line.line}" + f"-{line.last_line}" * (
        line.last_line > line.line
    )
    return place if len(place) <= _WIDEST_PLACE else f"...{place[3 - _WIDEST_PLACE :]}"


def wrapped(text: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(printable(text), WIDTH, initial_indent=indent, subsequent_indent=indent + "  ")
    return list(map(cut, lines))


def _listed(items: list[str]) -> list[str]:
    """With no item broken across lines."""
    joined = ", ".join(item.replace(" ", "_") for item in items)
    return [line.replace("_", " ") for line in textwrap.wrap(joined, WIDTH)]


def cut(text: str) -> str:
    def columns(text: str) -> int:
        return len(text) + sum(east_asian_width(each) in "WF" for each in text)

    if columns(text) <= WIDTH:
        return text
    text = text[:WIDTH]
    while columns(text) > WIDTH - 3:
        text = text[:-1]
    return f"{text}..."
