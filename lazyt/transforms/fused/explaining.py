"""Runs a function once, to list its regions and the reason for each boundary."""

import copy
import linecache
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from lazyt.reports.profile import Profile
from lazyt.reports.reasons import Capture
from lazyt.reports.regions import FunctionExplanation, RegionReport
from lazyt.runtime.timing import Extent, SourceLine
from lazyt.transforms.fused import fused, verdicts
from lazyt.transforms.fused.regions import Region
from lazyt.transforms.fused.sites import Obstacle, Site, watches
from lazyt.transforms.fused.sizes import nearby_tensors
from lazyt.transforms.fused.time_steps import tiling_of
from lazyt.transforms.fused.variants import Variant, captured, python_function


def regions_of(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> FunctionExplanation:
    if nearby_tensors((args, keywords)):
        raise TypeError("explain: a function of tensors has no regions; explain the tensors that it returns")
    function, args = python_function(function, args, keywords)
    while "__lazyt_fused__" in getattr(function, "__dict__", ()) and _is_the_decorators(function):
        function, args = python_function(function.__wrapped__, args, keywords)
    if type(function) is not FunctionType:
        raise TypeError(
            f"explain takes tensors or a function written in Python, not {type(function).__name__}"
        )
    try:
        args, keywords = copy.deepcopy((args, keywords), {id(each): each for each in [*sys.modules.values()]})
    except (TypeError, copy.Error) as error:
        raise TypeError(
            f"explain runs the function on copies of its arguments, and could not copy them ({error});"
            " give it a lambda that passes them"
        ) from error
    known = captured(function, os.environ.get("LAZYT_FUSE") == "always")
    variant = known.variant(known.key_of(function, args, keywords))
    seen: set[Any] = set()  # the extents of the regions that ran, and the obstacles

    def note(running: Any, compiled: set[Extent], remarks: set[Any]) -> dict[int, Any]:
        seen.update(compiled, remarks)
        return {}

    with Profile(Capture(note, ())):
        fused(function)(*args, **keywords)
    reports = [report for site in _sites_under(variant, seen) for report in _reports(site)]
    ends = {(each.file, each.boundary_line, each.boundary) for each in reports if each.verdict}
    reports = [each for each in reports if each.verdict or (each.file, each.line, each.boundary) not in ends]
    obstacles = [verdicts.obstacle_text(each) for each in seen if type(each) is Obstacle]
    notes = dict.fromkeys(filter(None, [verdicts.why_as_written(function.__code__), *obstacles]))
    home = function.__code__.co_filename
    ordered = sorted(dict.fromkeys(reports), key=lambda each: (each.file != home, each.file, each.line))
    return FunctionExplanation(tuple(ordered), tuple(notes))


def _is_the_decorators(function: Any) -> bool:
    """`functools.wraps` copies its mark to other wrappers."""
    return type(function) is FunctionType and function.__globals__ is fused.__globals__


def _sites_under(root: Variant, seen: set[Any]) -> list[Site]:
    """With those of the helpers that they have ever called, and of the decorated functions that ran."""
    by_variant: dict[Variant, list[Site]] = defaultdict(list)
    for watch in watches():
        by_variant[watch.variant] += watch.sites.values()
    found: dict[Variant, list[Site]] = {}

    def add(variant: Variant) -> None:
        if variant not in found:
            found[variant] = sites = by_variant.get(variant, [])
            for callee in [callee for site in sites for callee in site.callees]:
                add(callee)

    add(root)
    for variant, sites in reversed(by_variant.items()):
        has_run = any(region.extent in seen for site in sites for region in [*site.latest.values()])
        if has_run and all(variant.captured is not each.captured for each in found):
            add(variant)
    return [site for sites in found.values() for site in sites]


def _reports(site: Site) -> Iterator[RegionReport]:
    for region in [*site.latest.values()]:
        extent, stop = region.extent, region.stop
        if region.line_sizes or stop.is_costly:
            first = extent.line if region.line_sizes else stop.line.line
            yield RegionReport(
                extent.file,
                first,
                extent.last_line if region.line_sizes else first,
                linecache.getline(extent.file, first).strip(),
                sum(bool(each.size) for each in region.work),
                max(region.line_sizes.values(), default=0),
                tuple(sorted(each for each in extent.members if not _is_within(each, region))),
                *_verdict(region),
                stop.line.line,
                stop.reason.text,
                tiling_of(site, region),
            )


def _is_within(line: SourceLine, region: Region) -> bool:
    return line.file == region.extent.file and region.extent.line <= line.line <= region.extent.last_line


def _verdict(region: Region) -> tuple[bool, str]:
    if not region.line_sizes:
        return False, ""
    if region.is_compiled:
        return True, "fused"
    if reason := verdicts.why_no_gain(region, max(region.line_sizes.values())):
        return False, f"left to NumPy: {reason}"
    return True, "fused once it has run often enough to repay compiling"
