"""Chooses tiles from the machine's caches, and estimates in nanoseconds whether they gain."""

from collections.abc import Collection, Sequence
from math import ceil, inf, prod
from typing import NamedTuple

import numpy as np

from lazyt.devices.cpu import threads
from lazyt.devices.cpu.blocking.grid import Grid, Memory
from lazyt.devices.cpu.blocking.scratch import Lifetimes
from lazyt.devices.cpu.blocking.stages import Stage
from lazyt.devices.cpu.blocking.wavefront import REST, STEPS, WEDGES
from lazyt.ir.kernel import Launch
from lazyt.system.caches import data_caches

MAX_STAGES = 64
LARGE_STAGES = 16  # in a chain of rounds; twice as many save only a twentieth more
# For one thread to move a byte to or from memory, or the last cache. A Xeon takes about this, and Zen less.
_FROM_MEMORY, _FROM_LAST_CACHE = 0.05, 0.012
_SATURATING = 6  # threads; more get no more from memory
_PER_OPERATION = 0.005  # for each byte of an element, and each unit of the op table
_LEAST_GAIN = 0.03  # of the arithmetic's time
_LEAST_SAVING = 1e5  # for each stage, to repay planning where no loop does
_PER_ROUND, _PER_LAUNCH = 1e4, 6e3  # for Python and for meeting the other threads, which a chain spares
_SHORTEST_RUN = 1 << 13  # bytes of a strip's row; shorter ones defeat the processor's prefetcher
_LONG_RUN = 1 << 15  # from here on, a run's start costs nothing
_WORTH_ALIGNING = 1 << 10  # bytes of a line
_SMALL = 8  # a stage with so many times fewer elements than the largest is a boundary


class Tiles(NamedTuple):
    bands: int  # one for each task
    steps: int  # of the wavefront, down the whole grid
    strips: int = 1  # across it


forced: Tiles | None = None  # by tests, on every chain that is legal


def _share(level: int) -> float:
    """One thread's bytes of that cache."""
    cache = data_caches()[level]
    return cache.nbytes / min(cache.sharers, threads.get_num_threads())


def _room() -> float:
    """The bytes that a thread can expect to find again. Other programs use the last cache too."""
    return max(_share(1) / 2, _share(-1) / 3)


def _is_in_memory(footprint: float) -> bool:
    return footprint > threads.get_num_threads() * _room()


def _per_byte(footprint: float) -> float:
    """What moving a byte of so much data takes, beyond doing so in the second cache."""
    count = threads.get_num_threads()
    if _is_in_memory(footprint):
        return _FROM_MEMORY / min(count, _SATURATING)
    return _FROM_LAST_CACHE / count if footprint > _share(1) / 2 else 0


def _traffic(grid: Grid, stage: Stage) -> dict[tuple[Memory, bool], int]:
    """The bytes that it reads and that it writes, of each memory."""
    moved: dict[tuple[Memory, bool], int] = {}
    for each in stage.footprints:
        key = grid.memory_of[each.slot], each.is_written
        moved[key] = max(moved.get(key, 0), min(each.span[1] - each.span[0], stage.size * each.itemsize))
    return moved


def gains(grid: Grid, in_scratch: Collection[Memory], in_loop: bool) -> bool:
    """Apart, each stage moves all its bytes. In a chain each is moved once, unless it stays in scratch."""
    if forced:
        return True
    apart, together = 0, dict[tuple[Memory, bool], int]()
    for stage in grid.stages:
        for key, nbytes in _traffic(grid, stage).items():
            apart += nbytes
            together[key] = 0 if key[0] in in_scratch else max(together.get(key, 0), nbytes)
    # Apart, a temporary is freed once it has been read.
    lasting = sum(each.nbytes for each in grid.memories if each not in in_scratch)
    footprint = lasting + sum(sorted(each.nbytes for each in in_scratch)[-2:])
    if not in_scratch and footprint <= threads.get_num_threads() * _share(1):
        return False  # each thread finds its share in its own cache as it is
    saving = (apart - sum(together.values())) * _per_byte(footprint)
    operations = sum(
        each.size * each.footprints[-1].itemsize * each.launch.kernel.cost for each in grid.stages
    )
    arithmetic = operations * _PER_OPERATION / threads.get_num_threads()
    return saving > _LEAST_GAIN * arithmetic + (0 if in_loop else _LEAST_SAVING * len(grid.stages))


def _main_memory(grid: Grid) -> Memory:
    return grid.memory_of[max(grid.stages, key=lambda stage: stage.size).footprints[-1].slot]


def first_tiles(grid: Grid) -> Tiles:
    """What a stage uses in one step fits well in the second cache, where the next stage finds it."""
    if forced:
        return forced._replace(strips=1)
    memory, count = _main_memory(grid), threads.get_num_threads()
    widest = max(sum(_traffic(grid, stage).values()) for stage in grid.stages)
    whole = sum(each.nbytes for each in grid.memories)
    height = max(1, int(memory.rows * min(_share(1) / (2.5 * widest), _room() / (3 * whole))))
    # Spare bands let a quick thread take over from a slow one, but each adds a wedge.
    has_room = memory.rows >= 64 * count * len(grid.stages)
    return Tiles(max(2, count * (2 if has_room else 1)), max(1, memory.rows // height))


def is_spoilt(grid: Grid, stage: Stage, turns: np.ndarray) -> bool:
    """Whether the bands have shrunk too far by this stage, or the wedges have met."""
    if forced or stage.size * _SMALL < max(each.size for each in grid.stages):
        return False
    return bool(np.mean(turns >= WEDGES) > 0.5 or np.mean(turns >= REST) * threads.get_num_threads() > 0.05)


def strip_count(grid: Grid, uses: dict[Memory, Lifetimes], tiles: Tiles, has_temporaries: bool) -> int:
    """So that the rows which the wavefront has begun and not finished fit in the cache.

    Planes that are large enough aim for the second cache, unless that would cost them their scratch memory.
    """
    if forced:
        return forced.strips
    window, count = 0.0, len(grid.stages)
    for memory, (first, last) in uses.items():
        if (in_bands := (last >= 0) & (last // count < WEDGES)).any():
            steps = 1 + np.mean(abs((last[in_bands] // count & STEPS) - (first[in_bands] // count & STEPS)))
            window += min(1, float(steps) / tiles.steps) * memory.nbytes
    needed, memory = ceil(window / _room()), _main_memory(grid)
    if has_temporaries and needed <= 1:
        return needed
    most = min(memory.pitch // _LONG_RUN, memory.columns // (2 * count))
    best = ceil(window / (0.8 * _share(1)))
    return max(needed, min(best, most)) if best <= 2 * most else needed


def can_have_strips(grid: Grid, tiles: Tiles) -> bool:
    """Each leans by a column for each stage, so it must be wider than that."""
    memory = _main_memory(grid)
    is_wide = memory.pitch >= tiles.strips * _SHORTEST_RUN and 2 * memory.columns >= tiles.strips * len(
        grid.stages
    )
    return bool(forced) or is_wide


def is_worth_aligning(launch: Launch) -> bool:
    return launch.extents[-1] * launch.kernel.operands[-1].dtype.itemsize >= _WORTH_ALIGNING or bool(forced)


def rounds_at_once(launches: Sequence[Launch], footprint: int) -> tuple[int, float]:
    """For a loop whose round has these kernels and uses so many bytes: how many, and what each would save."""
    most = MAX_STAGES // len(launches)
    if forced:
        return min(most, 4), inf
    largest = max(launches, key=lambda each: prod(each.extents))
    large = sum(prod(each.extents) * _SMALL >= prod(largest.extents) for each in launches)
    saving = 2 * footprint * _per_byte(footprint)
    # The larger the grids, the longer a chain repays its tracing.
    stages = LARGE_STAGES // 2 * 2 ** (_is_in_memory(footprint) + _is_in_memory(footprint / 8))
    # A band loses about a row at each end to each stage. It should keep three quarters of them.
    stages = min(stages, largest.extents[0] // (8 * max(2, threads.get_num_threads())))
    count = min(most, max(2, stages // large)) if saving and stages >= 2 else 1
    return count, saving + _PER_ROUND + _PER_LAUNCH * large
