"""Finds the chains among a program's steps, and chooses each one's tiles."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lazyt.devices.cpu.blocking import costs, scratch, wavefront
from lazyt.devices.cpu.blocking.grid import Grid, Memory, Slicing
from lazyt.devices.cpu.blocking.stages import Stage, stage_of
from lazyt.lower_cpu.geometry import ceil_div
from lazyt.runtime.device import Surroundings
from lazyt.runtime.program import Allocate, Place, Run, Step, slots_read


class Strips(NamedTuple):
    """How one stage is divided along its second axis."""

    grain: int
    numbers: np.ndarray  # for each slice


@dataclass(eq=False)
class Chain:
    numbers: list[int]  # of its stages, among the program's steps
    grid: Grid
    tiles: costs.Tiles
    turns: list[np.ndarray]
    strips: list[Strips]  # none if rows are taken whole
    foldings: dict[Memory, scratch.Folding]
    shared: dict[int, int]  # for a temporary that takes an earlier one's memory, the slot of that

    def may_stream(self, stage: Stage) -> bool:
        """Whether nothing else in the chain uses what it writes."""
        memory_of = self.grid.memory_of
        others = {
            memory_of[f.slot] for each in self.grid.stages if each is not stage for f in each.footprints
        }
        return not any(memory_of[each.slot] in others for each in stage.footprints if each.is_written)

    def __str__(self) -> str:
        largest = max(self.grid.stages, key=lambda stage: stage.size)
        rows, columns, *inner = largest.extents
        tile = [ceil_div(rows, self.tiles.steps), ceil_div(columns, self.tiles.strips), *inner]
        shape = " x ".join(map(str, tile[:1] if tile[1:] == [1] else tile))
        homes = [*self.foldings, *(self.grid.memory_of[slot] for slot in self.shared.values())]
        count = sum(each in self.foldings for each in homes)
        stay = "1 temporary stays" if count == 1 else f"{count} temporaries stay"
        scratched = f"; {stay} in scratch memory" if count else ""
        return f"in tiles of {shape}, down {self.tiles.bands} bands{scratched}"


class _TooLong(Exception):
    """Only so many of the stages could make a chain."""

    def __init__(self, count: int) -> None:
        self.count = count


def chains_in(steps: Sequence[Step], surroundings: Surroundings) -> Iterator[Chain]:
    """Each is as long as it can be."""
    last_uses = slots_read(steps) | dict.fromkeys(surroundings.kept, len(steps))
    for run in _runs_of_stages(steps, surroundings.addresses):
        count = costs.MAX_STAGES
        while len(run) > 1:
            stages = dict(run[:count])
            try:
                if len(stages) > 1 and (chain := _planned(stages, steps, last_uses, surroundings)):
                    yield chain
            except _TooLong as error:
                count = max(error.count, 1)
            else:
                # After a short one try only a little more, or planning would take quadratic time.
                run, count = run[count:], min(4 * count, costs.MAX_STAGES)


def _runs_of_stages(steps: Sequence[Step], addresses: Mapping[int, int]) -> Iterator[list[tuple[int, Stage]]]:
    """Without its address, nothing says what a write to a given array might change, so that ends a run."""
    run: list[tuple[int, Stage]] = []
    writable = set(addresses)
    for number, step in enumerate(steps):
        if isinstance(step, Allocate):
            writable.add(step.slot)
            continue
        stage = stage_of(step) if isinstance(step, Run) else None
        if stage and all(each.slot in writable for each in stage.footprints if each.is_written):
            run.append((number, stage))
            continue
        yield run
        run = []
        if not isinstance(step, Run):  # a call may have made views of what there is
            writable = set(addresses)
    yield run


def _planned(
    stages: dict[int, Stage], steps: Sequence[Step], last_uses: Mapping[int, int], surroundings: Surroundings
) -> Chain | None:
    """None if no part of it could gain."""
    temporaries = _temporaries(stages, steps, last_uses)
    shared = _shared_memory(stages, temporaries, last_uses)
    grid = Grid([_renamed(stage, shared) for stage in stages.values()], surroundings.addresses)
    foldable = [grid.memory_of[slot] for slot in temporaries if slot not in shared]
    if not costs.gains(grid, foldable, surroundings.in_loop):
        return None
    _check_touches(grid, grid.down)
    tiles, turns = costs.first_tiles(grid), list[np.ndarray]()
    for stage, own in zip(grid.stages, wavefront.turns(grid.stages, grid.down, 0, *tiles[:2]), strict=True):
        if costs.is_spoilt(grid, stage, own):
            raise _TooLong(len(turns))
        turns.append(own)
    uses = scratch.lifetimes(grid, turns)
    tiles = tiles._replace(strips=max(1, costs.strip_count(grid, uses, tiles, bool(foldable))))
    strips = _strips(grid, tiles) if tiles.strips > 1 else []
    # The next strip would come back to the rows of a ring.
    folded = [each for each in foldable if not strips and scratch.can_fold(grid, each)]
    if not costs.gains(grid, folded, surroundings.in_loop):
        raise _TooLong(len(stages) // 2)
    foldings = {each: scratch.folded(grid, each, uses[each]) for each in folded}
    return Chain(list(stages), grid, tiles, turns, strips, foldings, shared)


def _strips(grid: Grid, tiles: costs.Tiles) -> list[Strips]:
    if not costs.can_have_strips(grid, tiles):
        raise _TooLong(len(grid.stages) // 2)
    _check_touches(grid, across := grid.across())
    numbers = wavefront.turns(grid.stages, across, 1, 1, tiles.strips)
    return [Strips(slicing.grain, own) for slicing, own in zip(across, numbers, strict=True)]


def _check_touches(grid: Grid, slicings: Sequence[Slicing]) -> None:
    """A stage that reads all over some memory cannot be in a chain with one that writes it."""
    written, read_all_over = set(), set()
    for number, (stage, slicing) in enumerate(zip(grid.stages, slicings, strict=True)):
        for footprint, touches in zip(stage.footprints, slicing.touches, strict=True):
            memory = grid.memory_of[footprint.slot]
            written.update([memory] * footprint.is_written)
            read_all_over.update([memory] * (touches is None))
        if written & read_all_over:
            raise _TooLong(number)


def _temporaries(
    stages: dict[int, Stage], steps: Sequence[Step], last_uses: Mapping[int, int]
) -> dict[int, int]:
    """The bytes of each slot that only these stages use."""
    used = {each.slot for stage in stages.values() for each in stage.footprints}
    used -= slots_read(steps[: min(stages)]).keys()
    made = (step for step in steps if isinstance(step, Allocate) and step.slot in used)
    return {step.slot: step.nbytes for step in made if last_uses[step.slot] <= max(stages)}


def _shared_memory(
    stages: dict[int, Stage], temporaries: dict[int, int], last_uses: Mapping[int, int]
) -> dict[int, int]:
    """A temporary takes the memory of one that is finished with, whose rows are still in the cache."""
    shared, seen = {}, set()
    busy_until: dict[int, int] = {}
    for number, stage in stages.items():
        for slot in dict.fromkeys(each.slot for each in stage.footprints):
            if slot in temporaries and slot not in seen:
                seen.add(slot)
                free = (each for each, end in busy_until.items() if end < number)
                home = next((each for each in free if temporaries[each] == temporaries[slot]), slot)
                busy_until[home] = last_uses[slot]
                if home != slot:
                    shared[slot] = home
    return shared


def _renamed(stage: Stage, slots: Mapping[int, int]) -> Stage:
    arguments = tuple(
        each._replace(slot=slots.get(each.slot, each.slot)) if isinstance(each, Place) else each
        for each in stage.step.arguments
    )
    footprints = tuple(each._replace(slot=slots.get(each.slot, each.slot)) for each in stage.footprints)
    return stage._replace(step=stage.step._replace(arguments=arguments), footprints=footprints)
