"""A profile's lines, as one page of annotated source. It has no script, and loads nothing."""

import linecache
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from lazyt.reports import wording
from lazyt.reports.lines import KINDS, Line
from lazyt.reports.wording import milliseconds, printable

_SLOWEST = 5  # lines, listed at the top
_CONTEXT = 3  # lines shown on each side of one that has time; longer runs of others are folded
_MOST_KERNELS = 12  # listed for one line

_STYLE = """
:root {
  color-scheme: light dark;
  --paper: #fff; --ink: #1c2128; --faint: #606a75; --rule: #d8dde3; --tint: #f3f5f8;
  --kernel: #12875a; --library: #2f6fd0; --plain: #dd7a0b; --compile: #9455c9; --transfer: #c8406b;
  --overhead: #8a939e;
}
@media (prefers-color-scheme: dark) { :root {
  --paper: #14171c; --ink: #e3e7ec; --faint: #9aa4b0; --rule: #333a44; --tint: #1e232b;
  --kernel: #3dc48c; --library: #69a1f5; --plain: #f2a43f; --compile: #bd8cec; --transfer: #ef7ba0;
} }
body {
  margin: 0 auto; padding: 1em 1.5em 3em; max-width: 80em;
  background: var(--paper); color: var(--ink); font: 14px/20px system-ui, sans-serif;
}
h1 { font-size: 1.3em; margin: .3em 0 0; }
h2 { font-size: 1.05em; margin: 1.4em 0 .4em; padding-bottom: .2em; border-bottom: 1px solid var(--rule); }
h2, .notes { overflow-wrap: anywhere; }
p { margin: .3em 0 .6em; }
a { color: inherit; }
code { font: 13px/20px ui-monospace, Menlo, Consolas, monospace; }
small, .number, .notes, summary { color: var(--faint); font-size: 13px; font-weight: normal; }
summary { cursor: pointer; }
.bar { display: flex; height: 12px; margin-top: 4px; }
.whole { height: 18px; }
.key { display: inline-block; margin-right: 1.4em; }
.key i { display: inline-block; width: .8em; height: .8em; margin-right: .4em; }
.line { display: grid; grid-template-columns: 5.5em 8em 3em minmax(0, 1fr); column-gap: .7em; }
.slowest .line { grid-template-columns: 5.5em 8em 13em minmax(0, 1fr); }
.slowest .number { text-align: left; overflow-wrap: anywhere; }
.timed { background: var(--tint); }
.line:target { outline: 2px solid var(--library); }
.line > code { white-space: pre-wrap; overflow-wrap: anywhere; }
.ms, .number { text-align: right; font-variant-numeric: tabular-nums; }
.notes { grid-column: 4; padding-bottom: .25em; }
.notes p { margin: 0; }
.notes .reason { color: var(--ink); padding-left: .5em; border-left: 3px solid var(--plain); }
.in-library .reason { border-color: var(--library); }
.in-region > code { box-shadow: -5px 0 0 -2px var(--kernel); }
.folded > summary { margin-left: 18.6em; }
@media (max-width: 700px) {
  .line, .slowest .line { grid-template-columns: 5em 2.5em 2.5em minmax(0, 1fr); }
  .slowest .line > code { grid-column: 1 / -1; }
  .slowest .number { grid-column: 3 / -1; }
  .folded > summary { margin-left: 0; }
}
""" + "".join(f".{kind} {{ background: var(--{kind}); }}\n" for kind in KINDS)


def of(lines: Sequence[Line], wall: float) -> str:
    by_file: dict[str, dict[int, Line]] = defaultdict(dict)  # the one with the slowest line first
    for line in lines:
        by_file[line.file][line.line] = line
    page = _Page(list(by_file), max((line.seconds for line in lines), default=0))
    totals = wording.totals(lines)
    keys = (
        f'<span class="key"><i class="{kind}"></i>{milliseconds(seconds)} ms {KINDS[kind]}</span>'
        for kind, seconds in totals.items()
    )
    slowest = [page.listed(line) for line in lines[:_SLOWEST] if line.seconds]
    parts = [
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>lazyt profile</title>\n<style>{_STYLE}</style>\n<h1>Where the time went</h1>",
        f"<p>{wording.heading(lines, wall) if totals else 'nothing ran'}</p>",
        f'<div class="bar whole">{_segments(totals, sum(totals.values()))}</div>\n<p>{"".join(keys)}</p>',
        *(['<h2>The slowest lines</h2>\n<div class="slowest">', *slowest, "</div>"] if slowest else []),
        *(part for file, timed in by_file.items() for part in page.listing(file, timed)),
        "</html>\n",
    ]
    return "\n".join(parts)


def _text(text: str) -> str:
    return escape(printable(text))


def _phrase(text: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", _text(text))


def _segments(times: Mapping[str, float], whole: float) -> str:
    return "".join(
        f'<span class="{kind}" style="width:{seconds / whole:.2%}"'
        f' title="{milliseconds(seconds)} ms {KINDS[kind]}"></span>'
        for kind, seconds in times.items()
    )


class _Page:
    def __init__(self, files: list[str], longest: float) -> None:
        self._files, self._longest = files, longest

    def _anchor(self, line: Line) -> str:
        return f"file{self._files.index(line.file)}-line{line.line}"

    def _figures(self, line: Line | None) -> str:
        if not (line and line.seconds):
            return "<span></span><span></span>"
        bar = _segments(line.times, self._longest)
        return f'<span class="ms">{milliseconds(line.seconds)} ms</span><span class="bar">{bar}</span>'

    def listed(self, line: Line) -> str:
        place = f"{wording.file_name(line.file)}:{line.line}" if line.file else wording.OUTSIDE
        link = f'<a class="number" href="#{self._anchor(line)}">{_text(place)}</a>'
        return f'<div class="line">{self._figures(line)}{link}<code>{_text(line.source)}</code></div>'

    def listing(self, file: str, timed: dict[int, Line]) -> Iterator[str]:
        source = dict(enumerate(linecache.getlines(file), 1))
        total = milliseconds(sum(line.seconds for line in timed.values()))
        remark = "" if source or not file else "; its source is not available"
        yield f"<h2>{_text(file or wording.OUTSIDE)} <small>{total} ms{remark}</small></h2>"
        spans = (range(line.line - _CONTEXT, line.last_line + _CONTEXT + 1) for line in timed.values())
        near = set[int]().union(*spans)
        others: list[str] = []
        for number in sorted(source.keys() | timed.keys()):
            row = self._row(number, source.get(number, "").rstrip(), timed.get(number))
            if number in near:
                yield from (*_folded(others), row)
                others = []
            else:
                others.append(row)
        yield from _folded(others)

    def _row(self, number: int, source: str, line: Line | None) -> str:
        cells = f'{self._figures(line)}<span class="number">{number or ""}</span><code>{_text(source)}</code>'
        if not line:
            return f'<div class="line">{cells}</div>'
        has_kernels = line.fused_with or "kernel" in line.times
        marks = {"timed": line.seconds, "in-region": has_kernels, "in-library": line.kind == "library"}
        classes = " ".join(["line", *(name for name, applies in marks.items() if applies)])
        indent = len(shown := printable(source)) - len(shown.lstrip())
        if notes := "".join(_notes(line)):
            notes = f'<div class="notes" style="margin-left:{min(indent, 24) * 0.6 + 1:.1f}em">{notes}</div>'
        return f'<div class="{classes}" id="{self._anchor(line)}">{cells}{notes}</div>'


def _folded(rows: list[str]) -> list[str]:
    if len(rows) <= _CONTEXT:
        return rows
    summary = f"<summary>{len(rows):,} lines with no time</summary>"
    return [f'<details class="folded">{summary}', *rows, "</details>"]


def _notes(line: Line) -> Iterator[str]:
    span = f"lines {line.line} to {line.last_line} together" * (line.last_line > line.line)
    phrases = [span, wording.parts(line), *wording.work(line), *wording.fused_with(line)]
    facts = "; ".join(filter(None, phrases))
    if kernels := [row for row in line.rows if row.kind == "kernel"]:
        yield f"<details><summary>{_phrase(facts)}</summary>"
        for row in kernels[:_MOST_KERNELS]:
            speed = f"{wording.size(row.bytes_moved)} at {row.gigabytes_per_second or 0:.1f} GB/s"
            figures = f"{milliseconds(row.seconds)} ms, {speed}, {row.loop} on {row.device}"
            yield f"<p>{_text(figures)}: <code>{_text(row.name)}</code></p>"
        if len(kernels) > _MOST_KERNELS:
            yield f"<p>and {len(kernels) - _MOST_KERNELS} more</p>"
        yield "</details>"
    elif facts:
        yield f"<p>{_phrase(facts)}</p>"
    for reason in line.reasons:
        yield f'<p class="reason">{_phrase(reason)}</p>'
