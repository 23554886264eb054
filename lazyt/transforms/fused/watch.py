"""The sites of one code object in one variant: which are asleep, and what wakes them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from lazyt.transforms.fused.alarms import Alarm
from lazyt.transforms.fused.flow import Flow
from lazyt.transforms.fused.regions import Region
from lazyt.transforms.fused.renting import Account
from lazyt.transforms.fused.rewriting import Alarmed, Placeholder
from lazyt.transforms.fused.sites import Site
from lazyt.transforms.fused.values import Path

if TYPE_CHECKING:
    from lazyt.transforms.fused.variants import Variant


class Watch:
    def __init__(self, variant: Variant, flow: Flow, regions: dict[Any, list[Region]]) -> None:
        self.variant, self.flow, self.regions = variant, flow, regions
        self.sites = {each: Site(self, each) for each, group in flow.group_at.items() if each in group.sites}
        self.dropped: set[int] = set()  # the positions of those that are asleep for good
        self.alarms: dict[Alarmed, Alarm] = {}  # for the others that are asleep

    def constant(self, placeholder: Placeholder) -> Any:
        key = placeholder.key
        if placeholder.role == "entrance":
            return partial(self.sites[key.site].enter, key.position)
        return self.alarms[key].check if placeholder.role == "alarm" else self.sites[key]

    def put_to_sleep(self, site: Site) -> None:
        # Its latest region stood for these too, so they have never been visited.
        sleepers = [site, *(each for each in site.covered if not each.account.idle_visits)]
        growing = list(self._what_may_grow(site))
        for key, steps, size in growing:
            self.alarms.setdefault(key, Alarm(self._wake)).arm(steps, size)
        for each in sleepers:
            each.clear()
        if not growing:
            self.dropped.update(each.position for each in sleepers)
        self.variant.rewrite_for_later_calls()

    def _what_may_grow(self, site: Site) -> Iterator[tuple[Alarmed, Path, int]]:
        """The arrays of its work that this code may replace, each with the way to it and its size."""
        for path, size in site.array_sizes.items():
            if path[0][1] in self.flow.assigned:
                yield path[0][1], path[1:], size
            for number, (_, step) in enumerate(path[1:], 2):
                if type(step) is str and step in self.flow.stored_attributes:
                    yield f".{step}", path[number:], size
        yield from ((entrance, (), size) for entrance, size in site.result_sizes.items())

    def _wake(self) -> None:
        for position, site in self.sites.items():
            if not site and position not in self.dropped:
                site.account, site.skipped_in = Account(), 0
                site.append(True)
