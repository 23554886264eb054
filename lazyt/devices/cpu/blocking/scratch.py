"""Folds a temporary array, so that each task reuses a few rows of it, which stay in its cache.

A row that one band alone uses takes turns with others in that band's ring. The rows around the wedges keep
places of their own. Each call of a kernel is given addresses that are moved to suit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lazyt.devices.cpu.blocking.grid import Grid, Memory
from lazyt.devices.cpu.blocking.stages import Footprint, bounds
from lazyt.devices.cpu.blocking.wavefront import STEP_BITS, WEDGES
from lazyt.lower_cpu.geometry import ceil_div

_OVERRUN = 1 << 11  # bytes before a row that a gather may load, and not use
_UNUSED = np.iinfo(np.int64).max


class Lifetimes(NamedTuple):
    """Of each row: its first and last use, as a turn times the number of stages, plus the stage."""

    first: np.ndarray
    last: np.ndarray


def lifetimes(grid: Grid, turns: Sequence[np.ndarray]) -> dict[Memory, Lifetimes]:
    found = {each: Lifetimes(np.full(each.rows, _UNUSED), np.full(each.rows, -1)) for each in grid.memories}
    for number, (slicing, own) in enumerate(zip(grid.down, turns, strict=True)):
        for memory, slices, cells in {id(each): each for each in slicing.touches if each}.values():
            moments = own[slices] * len(turns) + number
            np.minimum.at(found[memory].first, cells, moments)
            np.maximum.at(found[memory].last, cells, moments)
    return found


class Folding(NamedTuple):
    shifts: np.ndarray  # the bytes by which each row moves, which is never forwards
    nbytes: int  # that the array then needs


def can_fold(grid: Grid, memory: Memory) -> bool:
    """An operand has one address in a call, so each of its slices must lie within one row."""
    for stage, slicing in zip(grid.stages, grid.down, strict=True):
        for footprint, touches in zip(stage.footprints, slicing.touches, strict=True):
            if footprint.slot in memory.starts and not (
                touches and len(touches.slices) == len(slicing.places) and _stays_near(footprint)
            ):
                return False
    return True


def _stays_near(footprint: Footprint) -> bool:
    """Whether even the lanes that are not used read close to their row."""
    if not footprint.is_gathered:
        return True
    assert footprint.axes
    low, high = (footprint.offset + sum(each) for each in zip(*map(bounds, footprint.axes), strict=True))
    is_inside = footprint.span[0] <= low and high < footprint.span[1]
    # Lanes that ran along the first axis could pass into another piece, whose rows lie anywhere.
    lines = [pieces for pieces in footprint.axes[1:] if pieces[-1].stop > 1]
    return is_inside and bool(lines) and all(abs(piece.slope) <= footprint.itemsize for piece in lines[-1])


def folded(grid: Grid, memory: Memory, uses: Lifetimes) -> Folding:
    stage_count = len(grid.stages)
    is_gathered = any(f.is_gathered and f.slot in memory.starts for s in grid.stages for f in s.footprints)
    first_task, last_task = (each // stage_count >> STEP_BITS for each in uses)
    is_private = (first_task == last_task) & (last_task < WEDGES >> STEP_BITS)
    is_private[: is_gathered * ceil_div(_OVERRUN, memory.pitch)] = False
    homes = np.arange(memory.rows)  # the row whose place each has
    for task in set(first_task[is_private].tolist()):
        (rows,) = np.nonzero(is_private & (first_task == task))
        # The ring must reach from any row to the last one that is begun before that is done with.
        begun = np.minimum.accumulate(uses.first[rows][::-1])[::-1]
        order = np.arange(len(rows))
        length = (np.searchsorted(begun, uses.last[rows], "right") - order).max()
        homes[rows] = rows[order % length]
    places = np.cumsum(homes == np.arange(memory.rows)) - 1
    shifts = (places[homes] - np.arange(memory.rows)) * memory.pitch
    # A gather takes the array's last element in place of any outside it. The rest is never touched.
    nbytes = memory.nbytes if is_gathered else min(memory.nbytes, int(places[-1] + 1) * memory.pitch)
    return Folding(shifts, nbytes)
