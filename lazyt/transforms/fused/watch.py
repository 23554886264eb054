"""The sites of one code object in one variant: which are asleep, and what wakes them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import ref

from lazyt.transforms.capture.switches import set_switch
from lazyt.transforms.fused.alarms import Alarm
from lazyt.transforms.fused.flow import Flow
from lazyt.transforms.fused.regions import Region
from lazyt.transforms.fused.renting import Account
from lazyt.transforms.fused.rewriting import Alarmed, Placeholder, Switch
from lazyt.transforms.fused.scouts import Scout
from lazyt.transforms.fused.sites import Site
from lazyt.transforms.fused.values import MAGNITUDE, Path

if TYPE_CHECKING:
    from lazyt.transforms.fused.variants import Variant


class _Running(NamedTuple):
    """Code of a watch, which may still be running though later calls get another."""

    code: ref[CodeType]
    switches: list[Switch]  # from the last to the first
    targets: dict[int, int]  # where each jumps to now, by its offset


class Watch:
    def __init__(self, variant: Variant, flow: Flow, regions: dict[Any, list[Region]]) -> None:
        self.variant, self.flow, self.regions = variant, flow, regions
        self.sites = {each: Site(self, each) for each, group in flow.group_at.items() if each in group.sites}
        self.dropped: set[int] = set()  # the positions of those that are asleep for good
        self.alarms: dict[Alarmed, Alarm] = {}  # for the others that are asleep
        self._spare_alarms: dict[Alarmed, Alarm] = {}  # which the code has, behind switches, but need not use
        self._derived: set[int] = set()  # operations whose results cannot grow unless an alarm rings first
        self._scouts: dict[int, Scout] = {}
        self._codes: list[_Running] = []
        if variant.captured.has_gate:  # then so have its helpers, and calling them needs no watching
            flow.is_in_script = True
            self.dropped = self.sites.keys() - flow.computing
            for position in self.dropped:
                self.sites[position].clear()

    def constant(self, placeholder: Placeholder) -> Any:
        key = placeholder.key
        if placeholder.role == "entrance":
            return partial(self.sites[key.site].enter, key.position)
        if placeholder.role == "scout":
            return (
                self._scouts[key]
                if key in self._scouts
                else self._scouts.setdefault(key, Scout(self.sites[key]))
            )
        if placeholder.role == "site":
            return self.sites[key]
        return (self.alarms.get(key) or self._spare_alarms.setdefault(key, Alarm(self.wake))).check

    def attach(self, code: CodeType, placeholders: Iterable[Placeholder]) -> None:
        """From now on, keep the switches of this new code in step."""
        switches = sorted(
            (switch for each in placeholders for switch in each.switches), key=lambda each: -each.start.offset
        )
        self._codes = [*(each for each in self._codes if each.code()), _Running(ref(code), switches, {})]
        self._set_switches()

    def _set_switches(self) -> None:
        for reference, switches, targets in self._codes:
            if not (code := reference()):
                continue
            skipped: dict[int, int] = {}
            for alarmed, position, start, end in switches:
                if alarmed is None:
                    is_on = bool(self.sites[position])
                else:
                    is_on = alarmed in self.alarms and position not in self._derived
                target = start.offset + 2
                if not is_on:  # one jump does for all that are off, one after the other
                    target = skipped[start.offset] = skipped.get(end.offset, end.offset)
                if targets.get(start.offset) != target:
                    targets[start.offset] = target
                    set_switch(code, start.offset, target)

    def put_to_sleep(self, site: Site) -> None:
        # Its latest region stood for these too, so they have never been visited.
        sleepers = [site, *(each for each in site.covered if not each.account.idle_visits)]
        growing = list(self._what_may_grow(site)) if _had_array_work(site) else []
        counts = self._counts_of(site) if _had_array_work(site) else set()
        for key, steps, size in growing:
            self._armed(key).arm(steps, size)
        for name in counts:
            self._armed(name).arm_for_counts()
        for each in sleepers:
            each.clear()
        if growing or counts:
            self._derived.update(self._operations_derived_from_variables(site))
        else:
            self.dropped.update(each.position for each in sleepers)
        self._set_switches()
        self.variant.rewrite_for_later_calls()

    def put_to_sleep_untraced(self, site: Site, names: set[str], size: int) -> None:
        """It reads variables with these names, and its largest array so far has that size."""
        for name in names & self.flow.assigned if size else ():
            self._armed(name).arm((), size)
        site.clear()
        self._set_switches()

    def _armed(self, key: Alarmed) -> Alarm:
        return self.alarms.setdefault(key, self._spare_alarms.get(key) or Alarm(self.wake))

    def _what_may_grow(self, site: Site) -> Iterator[tuple[Alarmed, Path, int]]:
        """The arrays of its work that this code may replace, each with the way to it and its size."""
        from_globals = {
            path: max(region.sizes, default=0)
            for region in [*site.latest.values()]
            for path in map(_by_name, region.paths)
            if path[0][0] == "global"
        }
        for path, size in (from_globals | site.array_sizes).items():
            if path[0][1] in self.flow.assigned:
                yield path[0][1], path[1:], size
            for number, (_, step) in enumerate(path[1:], 2):
                if type(step) is str and step in self.flow.stored_attributes:
                    yield f".{step}", path[number:], size
        yield from ((entrance, (), size) for entrance, size in site.result_sizes.items())

    def _counts_of(self, site: Site) -> set[str]:
        """The variables that may say how long its new arrays are, and that a loop changes."""
        if not (site.result_sizes or (site.region and site.region.recipe.settings)):
            return set()
        last = max(site.position, site.region.position - 1) if site.region else site.position
        operations = self.flow.operations[site.position : self.flow.statement_at(last).stop]
        read = {each.argument for each in operations if each.name in ("local", "cell", "global")}
        return read & self.flow.assigned_in_loops

    def _operations_derived_from_variables(self, site: Site) -> range:
        """Those of its region, if all of that has run and had only arrays that alarms can see."""
        region = site.region
        if not region or region.call or site.result_sizes or region.recipe.settings:
            return range(0)
        positions = range(site.position, region.position)
        is_straight = all(self.flow.operations[each].target is None for each in positions)
        return (
            positions if is_straight and len(region.variable_sizes) >= len(region.recipe.arrays) else range(0)
        )

    def wake(self) -> None:
        self._derived = set()
        for position, site in self.sites.items():
            if not site and position not in self.dropped:
                site.account, site.skipped_in = Account(), 0
                site.append(True)
        self._set_switches()


def _by_name(path: Path) -> Path:
    """Without the module that a global is in."""
    return (path[0][0], path[0][-1]), *(step for step in path[1:] if step != MAGNITUDE)


def _had_array_work(site: Site) -> bool:
    """Views and single elements are no more work where the arrays are larger."""
    least = 1 if 1 in site.array_sizes.values() or 1 in site.result_sizes.values() else 2
    own = (work.size for region in [*site.latest.values()] for work in region.work)
    return bool(site.callees) or any(size >= least for size in own)
