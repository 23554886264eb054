"""Runs many rounds of a `for` loop over a range in one visit, where a small region is the loop's whole body.

Entering a region takes longer than a kernel on a row or a column does. So after one ordinary round, the
next ones run in a generated loop, in which each view is only an address that advances. The loop's last
round is an ordinary one again, and leaves the variables as they should be.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from operator import length_hint
from typing import Any

import numpy as np

from lazyt.runtime.counters import counters
from lazyt.runtime.program import Allocate, Emitter, Run, Step
from lazyt.runtime.timing import timed
from lazyt.system.interrupts import uninterrupted
from lazyt.transforms.fused.addresses import ADDRESS, WORDS, bounds
from lazyt.transforms.fused.recipe import Recipe
from lazyt.transforms.fused.round_plans import COUNTER, RoundPlan

FEWEST_ROUNDS = 8  # that repay setting out
MOST_ROUNDS = 512  # after these, signals are handled, and what another thread has changed is seen
_RANGE_ITERATOR = type(iter(range(0)))
_MOST_DOUBLINGS = 16


@dataclass(slots=True)
class Launches:
    """What a replay does once it has addresses, where that is only to allocate and to launch."""

    steps: list[Step]
    slots: dict[int, int]  # of the recipe's arrays and numbers, by their places
    loop: Callable[..., Any] | None = None  # that makes them for many rounds, once it has been written


def launches_of(steps: list[Step], slots: dict[int, int]) -> Launches | None:
    is_plain = all(isinstance(each, Allocate) or (isinstance(each, Run) and each.launch) for each in steps)
    return Launches(steps, slots) if is_plain else None


def _is_long_range(loop: Any) -> bool:
    return type(loop) is _RANGE_ITERATOR and length_hint(loop) > FEWEST_ROUNDS


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _listed(names: Any) -> str:
    return f"({''.join(f'{each}, ' for each in names)})"


def _loop_function(plan: RoundPlan, recipe: Recipe, launches: Launches) -> Callable[..., Any]:
    """It gives the counter of a round that has to run as written, if it meets one."""
    emitter, slots, moving = Emitter(), launches.slots, plan.arrays
    emitter.scope.update(plan.scope, words=WORDS)
    for place in recipe.arrays:
        emitter.lines.append(f"at{slots[place]} = {ADDRESS.format(f'values[{place}]')}")
    for place in recipe.numbers:
        emitter.lines.append(f"at{slots[place]} = values[{place}].item()")
    emitter.lines.append(f"{_listed(f'step{place}' for place in moving)} = steps")
    emitter.lines.append(f"{_listed(plan.kept)} = kept")
    allocations = [each for each in launches.steps if isinstance(each, Allocate)]
    emitter.add_steps(allocations, kept=[each.slot for each in allocations])
    before, emitter.lines = emitter.lines, []
    if plan.each_round:
        lines = [line.replace("return None", f"return {COUNTER}") for line in plan.each_round]
        emitter.lines += ["try:", *_indented(lines), "except Exception:", f"    return {COUNTER}"]
    for place, name in plan.numbers.items():
        emitter.lines.append(f"at{slots[place]} = {'bool' * (place in plan.truths)}({name})")
    emitter.lines += [f"at{slots[place]} += step{place}" for place in moving]
    runs = [each for each in launches.steps if isinstance(each, Run)]
    for number, run in enumerate(runs):
        emitter.lines.append(f"launch{number}({', '.join(map(emitter.spelled, run.arguments))})")
    emitter.lines = [*before, f"for {COUNTER} in ahead:", *_indented(emitter.lines or ["pass"])]
    launchers = [f"launch{number}" for number in range(len(runs))]
    return emitter.function("rounds", ["ahead", "values", "steps", "kept", *launchers])


class Rounds:
    """Of one region."""

    def __init__(self, plan: RoundPlan, recipe: Recipe, variable: str, spared: float) -> None:
        self.plan, self.recipe, self.variable = plan, recipe, variable
        self.spared = spared  # nanoseconds, of a round against an ordinary replay
        self.models: dict[Any, Launches] = {}  # that can be stretched, by their arrays' strides
        self._failures = self._pause = 0

    @cached_property
    def _probe(self) -> Callable[..., Any]:
        """For each of some counters, the shapes of the moving views and the addresses of the recipe's."""
        plan = self.plan
        shapes = _listed(f"{each}.shape" for each in plan.views)
        at_one = [
            *plan.moving,
            *(f"if {each} < 0: return None" for each in plan.indices),
            f"found.append(({shapes}, {_listed(map(ADDRESS.format, plan.arrays.values()))}))",
        ]
        lines = [*plan.steady, "found = []", f"for {COUNTER} in probed:", *_indented(at_one)]
        source = [
            "def probe(variables, probed):",
            *_indented([*lines, f"return found, {_listed(plan.kept)}"]),
        ]
        scope: dict[str, Any] = plan.scope | {"words": WORDS}
        exec(compile("\n".join(source), "<lazyt.probe>", "exec"), scope)
        return scope.pop("probe")

    def is_promising(self, loop: Any) -> bool:
        """To be asked once in each visit. After a failure it waits, for twice as long each time."""
        if not _is_long_range(loop):
            return False
        self._pause = max(self._pause - 1, 0)
        return not self._pause

    def batch(self, loop: Any, variables: Any, values: tuple[Any, ...]) -> "Batch | None":
        """The rounds after this one, if they differ from it only in addresses and numbers."""
        if not _is_long_range(loop):
            return None
        _, (whole,), *taken = loop.__reduce__()
        ahead = whole[taken[0] if taken else None : -1][:MOST_ROUNDS]
        try:
            found = self._steps(ahead, variables, values)
        except Exception:  # that round will raise it as written
            found = None
        self._failures = 0 if found else min(self._failures + 1, _MOST_DOUBLINGS)
        self._pause = 0 if found else 1 << self._failures
        # The round that follows the batch must go the same way, if it is to assign what those did not.
        return found and Batch(self, loop, ahead[: len(ahead) - self.plan.assigns], values, *found)

    def _steps(self, ahead: range, variables: Any, values: tuple[Any, ...]) -> Any:
        """How far each moving array goes in a round, and the steady values that the rounds need.

        Indices are linear and not negative, so three rounds with the same shapes show that none is clipped.
        """
        found, kept = self._probe(variables, (ahead.start - ahead.step, ahead[0], ahead[-1]))
        (shapes, now), (next_shapes, then), (last_shapes, _) = found
        if not shapes == next_shapes == last_shapes or any(0 in each for each in shapes):
            return None
        steps = [after - before for before, after in zip(now, then, strict=True)]
        return (steps, kept) if self._keep_their_distances(values, steps, len(ahead)) else None

    def _keep_their_distances(self, values: tuple[Any, ...], steps: list[int], count: int) -> bool:
        """A replay holds for arrays that overlap just as they do now, or that stay apart."""
        travels = dict(zip(self.plan.arrays, steps, strict=True))
        swept = {}
        for place in self.recipe.arrays:
            (low, high), distance = bounds(values[place]), travels.setdefault(place, 0) * count
            swept[place] = low, high, distance
        for written in self._written:
            low, high, distance = swept[written]
            for start, stop, other in swept.values():
                gained = other - distance
                if gained and start + min(gained, 0) < high and low < stop + max(gained, 0):
                    return False
        return True

    @cached_property
    def _written(self) -> list[int]:
        return self.recipe.written_arrays


@dataclass(slots=True)
class Batch:
    rounds: Rounds
    loop: Iterator[int]
    ahead: range  # the values of the loop's variable
    values: tuple[Any, ...]  # of the round before them
    steps: list[int]
    kept: tuple[Any, ...]
    launches: Launches | None = None  # of the replay that has run that round

    def run(self, variables: dict[str, Any]) -> None:
        """The loop's variable goes into `variables`."""
        if self.launches:
            uninterrupted(self._run, self.launches, variables)

    def _run(self, launches: Launches, variables: dict[str, Any]) -> None:
        plan, ahead = self.rounds.plan, self.ahead
        launches.loop = launches.loop or _loop_function(plan, self.rounds.recipe, launches)
        runs = [
            timed(each.function, each.launch) for each in launches.steps if type(each) is Run and each.launch
        ]
        with np.errstate(all="raise", under="ignore") if plan.each_round else nullcontext():  # as a prologue
            refused = launches.loop(ahead, self.values, self.steps, self.kept, *runs)
        if count := len(ahead) if refused is None else ahead.index(refused):
            counters.launches += count * len(runs)
            variables[self.rounds.variable] = next(islice(self.loop, count - 1, None))
