"""Tells reports why lines did not fuse.

The reasons are read from the sites when a report asks, so they outlast a site's going to sleep.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any

from lazyt.reports.reasons import CodeReasons, Reason, Running
from lazyt.runtime.timing import Extent, SourceLine
from lazyt.transforms.capture.bytecode import listing_of
from lazyt.transforms.capture.gates import gate_of, ungated
from lazyt.transforms.fused import costs
from lazyt.transforms.fused.flow import Flow
from lazyt.transforms.fused.regions import Region
from lazyt.transforms.fused.sites import Obstacle, Site, is_traced, watches
from lazyt.transforms.scripts.survey import may_compute

if TYPE_CHECKING:
    from lazyt.transforms.fused.watch import Watch

ELEMENTS = "it works on single elements: use whole arrays, or Numba"
RENTING = "it has not run often enough to repay compiling"
TRACED = "a debugger or a coverage tool is on, so it runs as written"
RAISING = "`np.errstate` or `np.seterr` asks for more than warnings, so it runs as written"
_NOTICING = {"breakpoint", "getrefcount", "locals", "resize", "set_trace", "vars"}
_UNWATCHED = "the function was near no large array when it was called, so it runs as written"
_NOTHING = "nothing on this line is array work that could fuse"


def obstacle_text(obstacle: Obstacle) -> str:
    return TRACED if obstacle.is_traced else RAISING


def why_no_gain(region: Region, size: int) -> str | None:
    """None if it is worth compiling, in time. `size` is that of the largest array in question."""
    if region.shapes and all(each.is_refused for each in [*region.shapes.values()]):
        return "no kernel could be planned for these shapes and layouts"
    if costs.is_clear_gain(costs.numpy_time(region.work), region.saving):
        return None
    if region.rounds and any(each.rent or each.replays for each in [*region.shapes.values()]):
        return None
    if size <= 1:
        return ELEMENTS
    if size < costs.FEW_ELEMENTS:
        return f"{size:,} elements are too few: work on more at once"
    work = [each for each in region.work if each.size]
    if any(costs.stays_numpys(each, costs.uses_own_math(region.work, region.many_elements)) for each in work):
        return (
            f"on {size:,} elements, math functions and float sums stay NumPy's, and the rest gains too little"
        )
    if len(work) <= 1:
        return "a single operation gains nothing from fusing"
    return "fusing would save too little, as its results have to be stored anyway"


def _why_not_compiled(site: Site, region: Region, fused: set[Extent], remarks: set[Any]) -> str | None:
    """For a region that is worth it. None if NumPy was not seen to run it."""
    if site.account.runs_once and region.extent not in fused:
        return "it runs once, and compiling it would take longer"
    if not site:
        return "its shapes change too often to repay compiling" if len(region.shapes) > 1 else RENTING
    if region.extent not in remarks:
        return None
    return "NumPy ran it at first, until compiling was worth it" if region.extent in fused else RENTING


def _reasons_of(site: Site, fused: set[Extent], remarks: set[Any]) -> Iterator[tuple[SourceLine, Reason]]:
    for region in [*site.latest.values()]:
        if region.stop.is_costly:
            yield region.stop.line, region.stop.reason
        if region.extent in fused and region.extent not in remarks:
            continue
        for line, size in region.line_sizes.items():
            if size == 1 and costs.is_clear_gain(costs.numpy_time(region.work), region.saving):
                continue
            if text := why_no_gain(region, size) or _why_not_compiled(site, region, fused, remarks):
                yield line, Reason(text)


def _copies_of(watch: Watch) -> set[int]:
    return {id(each.code()) for each in watch._codes}


def _definition(code: CodeType) -> tuple[str, int, str]:
    """The same for all its copies."""
    return code.co_filename, code.co_firstlineno, code.co_qualname


def _by_file_and_line(
    groups: list[list[Watch]], fused: set[Extent], remarks: set[Any]
) -> dict[str, dict[int, list[Reason]]]:
    """A line has the reasons of the first group that has any."""
    by_line: dict[SourceLine, list[Reason]] = {}
    for group in groups:
        new: dict[SourceLine, list[Reason]] = defaultdict(list)
        for site in (site for watch in group for site in watch.sites.values()):
            for line, reason in _reasons_of(site, fused, remarks):
                new[line].append(reason)
        by_line = new | by_line
    for obstacle in (each for each in remarks if type(each) is Obstacle):
        by_line[obstacle.line] = [Reason(obstacle_text(obstacle))]
    by_file: dict[str, dict[int, list[Reason]]] = defaultdict(dict)
    for (file, number), known in by_line.items():
        by_file[file][number] = known
    return by_file


def why_as_written(code: CodeType) -> str | None:
    """For code that is decorated, or called by such code."""
    if is_traced():
        return TRACED
    if os.environ.get("LAZYT_FUSE") == "never":
        return "LAZYT_FUSE is `never`"
    is_suspect = not _NOTICING.isdisjoint(code.co_names)  # as looking takes long
    if is_suspect and Flow(listing_of(ungated(code))).would_notice_us:
        return "the function runs as written, as it uses `resize`, `locals`, `getrefcount` or a breakpoint"
    return None


def _why_not_captured(each: Running) -> str:
    name = each.code.co_name
    if name.isidentifier():
        return f"not captured: add `@lt.fused` to `{name}`, or use `lazyt run`"
    return "not captured: use `lazyt run`, or put it in a function under `@lt.fused`"


def reasons(running: Sequence[Running], fused: set[Extent], remarks: set[Any]) -> dict[int, CodeReasons]:
    definitions, codes = {_definition(each.code) for each in running}, {id(each.code) for each in running}
    # A function has a watch for each rough size. Once its caller sleeps, it runs under none.
    found = [watch for watch in watches() if _definition(watch.flow.listing.code) in definitions]
    active = [watch for watch in found if _copies_of(watch) & codes]
    copies = set[int]().union(*map(_copies_of, active))
    watched = {_definition(watch.flow.listing.code) for watch in found}
    of_active = _by_file_and_line([active], fused, remarks)
    as_written = [watch for watch in found if id(watch.variant._code) in codes - copies]  # all of it sleeps
    of_any = _by_file_and_line([active, as_written, *([each] for each in reversed(found))], fused, remarks)
    obstacles = {each.code: obstacle_text(each) for each in remarks if type(each) is Obstacle}

    def of(each: Running) -> CodeReasons:
        code, stack = each.code, [id(each.code), *each.callers]
        has_gate, file, name = gate_of(code) is not None, code.co_filename, code.co_name
        if not (each.is_under_lazyt or has_gate) and copies.isdisjoint(stack):
            return CodeReasons({}, _why_not_captured(each))
        if id(code) in copies:
            return CodeReasons(of_active[file], _NOTHING)
        if text := why_as_written(code) or next(filter(None, map(obstacles.get, stack)), None):
            return CodeReasons({}, text)
        is_callback = each.package_above not in ("", "lazyt") and name.isidentifier()
        if is_callback and may_compute(code) and not has_gate:
            text = f"{each.package_above} calls `{name}`, which runs as written: add `@lt.fused` to it"
            return CodeReasons({}, text)
        if _definition(code) in watched:
            return CodeReasons(of_any[file], _NOTHING)
        return CodeReasons(of_any[file], _UNWATCHED if has_gate else "")

    return {id(each.code): of(each) for each in running}
