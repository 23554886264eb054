"""Keeps a plan's live temporaries few: by the order of its steps, and by what may be merged."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import TypeAlias

from lazyt.fuse import thresholds
from lazyt.fuse.loop import Loop
from lazyt.ir.graph import Graph
from lazyt.ir.kernel import LibraryStep

Unscheduled: TypeAlias = Loop | LibraryStep


def _temporaries(steps: Sequence[Unscheduled], graph: Graph) -> dict[int, int]:
    """The bytes of each slot that is stored only for other steps."""
    slots = (slot for step in steps for slot in step.writes if slot >= graph.root_count)
    return {slot: graph.forms[slot].nbytes for slot in slots}


def in_frugal_order(steps: list[Unscheduled], graph: Graph) -> list[Unscheduled]:
    """The given order, which must be valid, but that a summary of temporaries runs as soon as it can.

    A chain of large arrays with a summary of each is then finished link by link, whatever order the
    summaries were asked for in.
    """
    sizes = _temporaries(steps, graph)
    if not sizes:
        return steps
    written = set().union(*(step.writes for step in steps))
    readers: dict[int, list[int]] = defaultdict(list)
    for number, step in enumerate(steps):
        for slot in step.reads & written:
            readers[slot].append(number)
    waits = Counter(number for numbers in readers.values() for number in numbers)

    def priority(number: int) -> tuple[bool, int]:
        step = steps[number]
        added, read = (sum(sizes.get(slot, 0) for slot in slots) for slots in (step.writes, step.reads))
        is_summary = 2 * added < read
        return not is_summary, number

    ready = sorted(priority(number) for number in range(len(steps)) if not waits[number])
    ordered = []
    while ready:
        ordered.append(step := steps[heapq.heappop(ready)[1]])
        for number in (number for slot in step.writes for number in readers[slot]):
            waits[number] -= 1
            if not waits[number]:
                heapq.heappush(ready, priority(number))
    return ordered


class MemoryUse:
    """Merging two loops keeps all that either reads alive at once, and so may undo a frugal order."""

    def __init__(self, steps: Sequence[Unscheduled], graph: Graph) -> None:
        self._sizes = _temporaries(steps, graph)
        self._last_read = {slot: number for number, step in enumerate(steps) for slot in step.reads}
        self._limit = 2 * self._peak(steps, len(steps)) + thresholds.SPARE_BYTES
        self._is_ample = sum(self._sizes.values()) <= self._limit

    def allows(self, steps: Sequence[Unscheduled], latest: int) -> bool:
        """Whether these may stand for the last few steps, up to number `latest` of the original ones."""
        return self._is_ample or self._peak(steps, latest) <= self._limit

    def _peak(self, steps: Sequence[Unscheduled], latest: int) -> int:
        """Of the bytes of the temporaries that these write."""
        last = {slot: number for number, step in enumerate(steps) for slot in step.reads - step.writes}
        changes = [0] * (len(steps) + 1)
        for number, step in enumerate(steps):
            for slot in step.writes & self._sizes.keys():
                is_wanted_later = self._last_read.get(slot, 0) > latest
                if is_wanted_later or slot in last:
                    changes[number] += self._sizes[slot]
                    changes[len(steps) if is_wanted_later else last[slot] + 1] -= self._sizes[slot]
        return max(accumulate(changes))
