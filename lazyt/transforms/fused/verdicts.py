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
from lazyt.transforms.fused import costs
from lazyt.transforms.fused.flow import Flow
from lazyt.transforms.fused.regions import Region
from lazyt.transforms.fused.sites import Obstacle, Site, is_traced, watches

if TYPE_CHECKING:
    from lazyt.transforms.fused.watch import Watch

ELEMENTS = "it works on single elements: use whole arrays, or Numba"
RENTING = "it has not run often enough to repay compiling"
TRACED = "a debugger or a coverage tool is on, so it runs as written"
RAISING = "`np.errstate` or `np.seterr` asks for more than warnings, so it runs as written"
_NOTICING = {"breakpoint", "getrefcount", "locals", "resize", "set_trace", "vars"}
_NOTHING = "nothing on this line is array work that could fuse"


def obstacle_text(obstacle: Obstacle) -> str:
    return TRACED if obstacle.is_traced else RAISING


def why_no_gain(region: Region, size: int) -> str | None:
    """None if it is worth compiling, in time. `size` is that of the largest array in question."""
    if region.shapes and all(each.is_refused for each in [*region.shapes.values()]):
        return "no kernel could be planned for these shapes and layouts"
    if region.saving > costs.WORTH_WATCHING:
        return None
    if size <= 1:
        return ELEMENTS
    if size < costs.FEW_ELEMENTS:
        return f"{size:,} elements are too few: work on more at once"
    work = [each for each in region.work if each.size]
    if any(costs.stays_numpys(each, costs.uses_own_math(region.work)) for each in work):
        return (
            f"on {size:,} elements, math functions and float sums stay NumPy's, and the rest gains too little"
        )
    if len(work) <= 1:
        return "a single operation gains nothing from fusing"
    return "fusing would save too little, as its results have to be stored anyway"


def _why_not_compiled(site: Site, region: Region, fused: set[Extent], remarks: set[Any]) -> str | None:
    """For a region that is worth it. None if NumPy was not seen to run it."""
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
            if size == 1 and region.saving > costs.WORTH_WATCHING:
                continue
            if text := why_no_gain(region, size) or _why_not_compiled(site, region, fused, remarks):
                yield line, Reason(text)


def _is_running(watch: Watch, sites: set[Site], codes: set[int]) -> bool:
    """A copy whose sites were all asleep when it was made has none among its constants."""
    return id(watch.variant._code) in codes or not sites.isdisjoint(watch.sites.values())


def _sites_in(code: CodeType) -> list[Site]:
    return [each for each in code.co_consts if type(each) is Site]


def _reasons_by_line(
    found: list[Watch], running: list[Watch], fused: set[Extent], remarks: set[Any]
) -> dict[SourceLine, list[Reason]]:
    """A function has a watch for each rough size. Those known to have run come first, and then the newest."""
    by_line: dict[SourceLine, list[Reason]] = {}
    for group in [running, *([each] for each in reversed(found) if each not in running)]:
        new: dict[SourceLine, list[Reason]] = defaultdict(list)
        for site in (site for watch in group for site in watch.sites.values()):
            for line, reason in _reasons_of(site, fused, remarks):
                new[line].append(reason)
        by_line = new | by_line
    for obstacle in (each for each in remarks if type(each) is Obstacle):
        by_line[obstacle.line] = [Reason(obstacle_text(obstacle))]
    return by_line


def why_as_written(code: CodeType) -> str | None:
    """For code that is decorated, or called by such code."""
    if is_traced():
        return TRACED
    if os.environ.get("LAZYT_FUSE") == "never":
        return "LAZYT_FUSE is `never`"
    is_suspect = not _NOTICING.isdisjoint(code.co_names) and not _sites_in(code)  # as looking takes long
    if is_suspect and Flow(listing_of(code)).would_notice_us:
        return "the function runs as written, as it uses `resize`, `locals`, `getrefcount` or a breakpoint"
    return None


def _why_not_captured(each: Running) -> str:
    name = each.code.co_name
    if name.isidentifier():
        return f"not captured: add `@lt.fused` to `{name}`, or use `lazyt run`"
    return "not captured: use `lazyt run`, or put it in a function under `@lt.fused`"


def reasons(running: Sequence[Running], fused: set[Extent], remarks: set[Any]) -> dict[int, CodeReasons]:
    files, codes = {each.code.co_filename for each in running}, {id(each.code) for each in running}
    found = [watch for watch in watches() if watch.flow.listing.code.co_filename in files]
    sites = {site for each in running for site in _sites_in(each.code)}
    active = [watch for watch in found if _is_running(watch, sites, codes)]
    copies = {id(each.code) for each in running if _sites_in(each.code)}
    copies |= {id(watch.variant._code) for watch in active}
    watched = {(code.co_filename, code.co_firstlineno) for code in (each.flow.listing.code for each in found)}
    obstacles = {each.code: obstacle_text(each) for each in remarks if type(each) is Obstacle}
    by_file: dict[str, dict[int, list[Reason]]] = defaultdict(dict)
    for (file, line), known in _reasons_by_line(found, active, fused, remarks).items():
        by_file[file][line] = known

    def of(each: Running) -> CodeReasons:
        code, stack = each.code, [id(each.code), *each.callers]
        if not each.is_under_lazyt and copies.isdisjoint(stack):
            return CodeReasons({}, _why_not_captured(each))
        if text := why_as_written(code):
            return CodeReasons({}, text)
        if id(code) in copies:
            return CodeReasons(by_file[code.co_filename], _NOTHING)
        if text := next(filter(None, map(obstacles.get, stack)), None):
            return CodeReasons({}, text)
        if each.package_above not in ("", "lazyt") and code.co_name.isidentifier():
            text = (
                f"{each.package_above} calls `{code.co_name}`, which runs as written: add `@lt.fused` to it"
            )
            return CodeReasons({}, text)
        is_known = (code.co_filename, code.co_firstlineno) in watched
        return CodeReasons(by_file[code.co_filename], _NOTHING if is_known else "")

    return {id(each.code): of(each) for each in running}
