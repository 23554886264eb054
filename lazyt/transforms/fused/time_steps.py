"""Runs several rounds of a loop as one region, so that blocking can keep its arrays in the cache.

The tracer follows the loop round and round. So, as in any region, all guards come first, and nothing is
pending while other code runs. If one of the rounds would raise, print or break, a guard fails and they run
one by one. Each round ends by storing what the next reads, so the kernels are those of a single round.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from itertools import islice, pairwise
from operator import length_hint
from typing import TYPE_CHECKING, Any

from lazyt.devices.cpu import blocking
from lazyt.runtime.context import active
from lazyt.runtime.program import Allocate, Run
from lazyt.runtime.timing import ChainedLaunches
from lazyt.system.collector import collector_paused
from lazyt.transforms.fused import costs
from lazyt.transforms.fused.addresses import bounds
from lazyt.transforms.fused.arrays import MAX_STEPS
from lazyt.transforms.fused.regions import Region, RegionFinder
from lazyt.transforms.fused.rehearsal import Math, Replay, replay_of
from lazyt.transforms.fused.tracer import MAX_OPERATIONS, Tracer
from lazyt.transforms.fused.values import Boundary

if TYPE_CHECKING:
    from lazyt.transforms.fused.sites import Site

_RANGE_ITERATOR = type(iter(range(0)))
_Runner = Callable[..., Any]  # calls a function as prologues are called
_MORE = 40  # operations of a round, beside those of its region
_PLANNING = 2.5e6  # nanoseconds for each round
_FUTURE = 2  # a loop is expected to run this many times as long as it has
_MOST_TRACES = 8  # for one signature
_MISSES_FOR_A_HIT = 16  # visits in which no trace applies, before it is given up


class _RoundsFinder(RegionFinder):
    """Its stack has the values that the loop's variable is about to take."""

    def rounds(self, single: Region, count: int) -> tuple[Region, Tracer, int]:
        """Also gives how many of those values it takes."""
        head = self.flow.loop_over(self.start) if self.stack else None
        tracer = Tracer(frame := self._frame(), self.variables, self.stack)
        recipe, upcoming, frame.stack = tracer.arrays.recipe, frame.stack[::-1], []
        while len(recipe.pauses) < count:
            position, operation = frame.position, frame.operations[frame.position]
            if position == head and not frame.stack:
                frame.stack.append(upcoming.pop())
                frame.position += 1
                continue
            is_jump = operation.name in ("jump", "branch") and operation.takes <= len(frame.stack)
            if not is_jump and (
                self.flow.must_stop(position, len(frame.stack), position)
                or operation.handler != self.group.handler
            ):
                raise Boundary("a round is not one region")
            tracer.advance(frame)
            self.visited += [] if recipe.pauses else [position]
            if frame.position == single.position and not frame.stack:
                recipe.pauses.append(len(recipe.steps))
                frame.rounds = 0
        ending = self._candidate(tracer, False)
        if not ending or recipe.advances or not _has_the_bits_of_single_rounds(tracer, single):
            raise Boundary("the rounds must run one by one")
        _skip_overwritten_values(tracer)
        live = self.flow.live_variables(self.scope, set(self.visited))[single.position]
        return self._finished(tracer, ending, live, 0, single.extent), tracer, len(self.stack) - len(upcoming)


def _has_the_bits_of_single_rounds(tracer: Tracer, single: Region) -> bool:
    """Whose math functions a round has follows from its region's work, so that must be the same in each.

    Exact rounds may differ, unless the last one's own region might have gone on to some math.
    """
    work, pauses = tracer.arrays.sketch.work, tracer.arrays.recipe.pauses
    rounds = {tuple(each for each in work[start:stop] if each.size) for start, stop in pairwise([0, *pauses])}
    return len(rounds) == 1 or all(each.is_exact for each in [*work, *single.explored])


def _skip_overwritten_values(tracer: Tracer) -> None:
    """Each store to a place takes the last round's value, so that the others need never exist whole."""
    stores = tracer.objects.stores
    last = {each[:3]: each.value for each in stores}
    stores[:] = [each if each.how == "append" else each._replace(value=last[each[:3]]) for each in stores]


@dataclass(slots=True)
class _Unrolled:
    region: Region
    key: Any
    replay: Replay
    taken: int  # from the loop's iterator


class TimeSteps:
    """Of one region with one signature."""

    def __init__(self, site: Site, region: Region, key: Any, math: Math, saving: float, most: int) -> None:
        self.site, self.region, self.key, self.math = site, region, key, math
        self.saving = saving  # in each round
        self.counts = [1 << bits for bits in range(most.bit_length() - 1, 0, -1)]  # that may yet work
        self.unrolled: dict[int, list[_Unrolled]] = {count: [] for count in self.counts}
        self.traces = self.misses = self.absences = 0
        self.rent = 0.0
        self.most: tuple[int, ChainedLaunches] | None = None  # for reports: the most rounds that have run

    def is_due(self, loop: Any) -> bool:
        """To be asked in each visit, with the iterator of a `for` loop."""
        counts, left = self.counts, self._rounds_left(loop)  # another thread may give up meanwhile
        if not counts or left < counts[-1]:
            return False
        self.rent += self.saving
        return bool(self.traces or self._is_repaid(counts[0], left, loop)) and active.get().fusing

    def _rounds_left(self, loop: Any) -> int:
        """With this one. Only its guards can tell when a `while` loop will end."""
        if loop is None:
            return max(self.unrolled)
        return 1 + length_hint(loop) if type(loop) is _RANGE_ITERATOR else 0

    def _is_repaid(self, count: int, left: int, loop: Any) -> bool:
        """Whether one more trace is likely to be. Each for the same count must show more."""
        price = count * (costs.TRACING_PER_OPERATION * self.region.operation_count + _PLANNING)
        expected = _FUTURE * self.rent + (0 if loop is None else self.saving * left * (1 - 1 / count))
        return self.traces < _MOST_TRACES and expected >= price * 4 ** len(self.unrolled[count])

    def run(self, scope: dict[str, Any], variables: Any, loop: Any, strictly: _Runner) -> Any:
        """The variables that some rounds assign. None, with nothing done, if this one has to run alone."""
        if _found(strictly, self.region, self.key, variables, []) is None:
            return None
        left = self._rounds_left(loop)
        upcoming = [] if loop is None else list(islice(copy(loop), max(self.unrolled) - 1))
        for count in [each for each in self.counts if each <= left]:
            assigned = self._with_any(self.unrolled[count], variables, loop, upcoming, strictly)
            if assigned is None and self._is_repaid(count, left, loop):
                bought = self._bought(count, scope, variables, upcoming[: count - 1], strictly)
                assigned = self._with_any(bought, variables, loop, upcoming, strictly)
            if assigned is not None:
                self.misses, self.absences = max(0, self.misses - _MISSES_FOR_A_HIT), 0
                return assigned
        self.misses += 1
        if self.misses > 4 * _MISSES_FOR_A_HIT:
            self.counts = []
        return None

    def _with_any(
        self, versions: list[_Unrolled], variables: Any, loop: Any, upcoming: list[int], strictly: _Runner
    ) -> dict[str, Any] | None:
        for unrolled in versions:
            values = _found(strictly, unrolled.region, unrolled.key, variables, upcoming)
            if values is not None and (assigned := self._several(unrolled, values)) is not None:
                list(islice(loop or (), unrolled.taken))
                return assigned
        return None

    @collector_paused
    def _bought(
        self, count: int, scope: dict[str, Any], variables: Any, upcoming: list[int], strictly: _Runner
    ) -> list[_Unrolled]:
        self.traces, self.rent, site = self.traces + 1, 0, self.site
        finder = _RoundsFinder(site.flow, site.group, scope, site.position, variables, upcoming)
        try:
            region, tracer, taken = strictly(finder.rounds, self.region, count)
            key, values = strictly(region.prologue, variables, upcoming)
            sketch, is_first = tracer.arrays.sketch, not self.unrolled[count]
            replay = replay_of(region.recipe, values, sketch, region.outputs, self.math, is_first)
        except Exception:
            return []
        runs = [step for step in vars(replay).get("steps", ()) if not isinstance(step, Allocate)]
        # As one step, with all their memory allocated before it, the rounds cannot fail halfway.
        if len(runs) != 1 or not runs[0].chain:
            self.counts = [each for each in self.counts if each != count]
            return []
        if not self.most or count > self.most[0]:
            self.most = count, runs[0].chain
        self.unrolled[count].insert(0, _Unrolled(region, key, replay, taken))
        return self.unrolled[count][:1]

    def _several(self, unrolled: _Unrolled, values: tuple[Any, ...]) -> dict[str, Any] | None:
        region = unrolled.region  # which a profile reads from this frame
        try:
            outputs = unrolled.replay(values)
        except MemoryError:  # single rounds need less
            self.counts = []
            return None
        return None if outputs is None else region.epilogue(values, outputs)[0]


def _found(strictly: _Runner, region: Region, key: Any, variables: Any, stack: list[int]) -> Any:
    """The values for its recipe, if its guards hold and they have that signature."""
    try:
        found = strictly(region.prologue, variables, stack)
    except Exception:
        return None
    return found[1] if found and found[0] == key else None


def _footprint(arrays: list[Any]) -> int:
    """The bytes that they cover together."""
    total = end = 0
    for low, high in sorted(map(bounds, arrays)):
        total, end = total + max(0, high - max(low, end)), max(end, high)
    return total


def time_steps_for(site: Site, region: Region, key: Any, values: tuple[Any, ...]) -> TimeSteps | None:
    """What the site should try next, after a replay of a region that ends between statements.

    Where odd and even rounds have regions of their own, it keeps to one of them.
    """
    own, before = _time_steps_of(site, region, key, values), site.time_steps
    if before and before.counts:
        before.absences = 0 if own is before else before.absences + 1
        return before if before.absences < 2 else own
    return own


def _time_steps_of(site: Site, region: Region, key: Any, values: tuple[Any, ...]) -> TimeSteps | None:
    """None unless several rounds may gain."""
    signature = region.shapes.get(key)
    if not (signature and signature.replays):
        return None
    known = vars(signature.replays[0])
    if "time_steps" in known:
        return known["time_steps"]
    known["time_steps"], steps = None, known.get("steps", ())
    runs = [step for step in steps if isinstance(step, Run)]
    launches = [step.launch for step in runs if step.launch]
    launches += [each for step in runs if step.chain for each in step.chain.launches]
    is_in_loop = any(site.position in loop for loop in site.flow.outer_loops)
    if (
        is_in_loop
        and all(step.launch or step.chain for step in runs)
        and blocking.is_worth_a_look(launches, 1)
    ):
        from lazyt.devices.cpu.blocking.costs import rounds_at_once

        allocated = sum(step.nbytes for step in steps if isinstance(step, Allocate))
        footprint = allocated + _footprint([values[place] for place in region.recipe.arrays])
        most, saving = rounds_at_once([each.launch for each in launches], footprint)
        most = min(
            most, MAX_STEPS // len(region.recipe.steps), MAX_OPERATIONS // (region.operation_count + _MORE)
        )
        math = Math.ALL_OURS if site.variant.always else Math.OURS if signature.has_own_math else Math.NUMPYS
        known["time_steps"] = TimeSteps(site, region, key, math, saving, most) if most > 1 else None
    return known["time_steps"]


def tiling_of(site: Site, region: Region) -> tuple[str, ...]:
    """For reports: the chains of its latest replay, in words."""
    if site.time_steps and site.time_steps.region is region and site.time_steps.most:
        count, chain = site.time_steps.most
        return (f"runs {count} rounds at once, with {len(chain.launches)} kernels {chain.tiling}",)
    replays = [each.replays[0] for each in [*region.shapes.values()] if each.replays][-1:]
    steps = (step for replay in replays for step in vars(replay).get("steps", ()))
    chains = (step.chain for step in steps if isinstance(step, Run) and step.chain)
    return tuple(f"runs {len(chain.launches)} kernels together {chain.tiling}" for chain in chains)
