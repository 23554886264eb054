"""Cuts a chain's memory into cells, and its stages into slices, and finds which slices touch which cells.

This is done for two axes apart. Down the first, a cell is a row: an address divided by the pitch. Across the
second, it is a column: a part of the remainder. Two slices that share a byte share a cell on either axis,
whatever the pitch, so a badly chosen one can only cost speed.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lazyt.devices.cpu.blocking.stages import Footprint, Piece, Stage, bounds
from lazyt.lower_cpu.geometry import ceil_div

MIN_CELL = 1 << 10  # bytes of a column, or of a row where the array has none
MAX_CELLS = 1 << 14  # along one axis
_MOST_TOUCHES = 8  # for each slice and cell; more means a broadcast or a transpose


@dataclass(eq=False)
class Memory:
    """Arrays that overlap, as one stretch of bytes."""

    starts: dict[int, int]  # the address of each slot within it
    nbytes: int = 0
    pitch: int = 0  # the bytes of a row
    column: int = 0  # and of a column
    is_written: bool = False

    @property
    def rows(self) -> int:
        return ceil_div(self.nbytes, self.pitch)

    @property
    def columns(self) -> int:
        return ceil_div(self.pitch, self.column)


class Touches(NamedTuple):
    """Of one footprint: pairs of a slice and a cell."""

    memory: Memory
    slices: np.ndarray
    cells: np.ndarray


class Slicing(NamedTuple):
    """Of one stage along one axis."""

    grain: int  # the positions in a slice
    places: np.ndarray  # where each slice lies in the grid, from 0 to 1
    touches: list[Touches | None]  # by footprint; None for one that is all over its memory


class Grid:
    def __init__(self, stages: Sequence[Stage], addresses: Mapping[int, int]) -> None:
        """Slots without an address overlap nothing that is written."""
        self.memory_of = _memories(stages, addresses)
        self.memories = list(dict.fromkeys(self.memory_of.values()))
        for memory in self.memories:
            _choose_cells(
                memory, [(s, each) for s in stages for each in s.footprints if each.slot in memory.starts]
            )
        self.stages = [stage.in_one_row() if self._is_within_a_row(stage) else stage for stage in stages]
        self._touches: dict[object, Touches | None] = {}  # the rounds of a loop repeat them
        self.down = [self._slicing(stage, 0) for stage in self.stages]

    def across(self) -> list[Slicing]:
        return [self._slicing(stage, 1) for stage in self.stages]

    def _is_within_a_row(self, stage: Stage) -> bool:
        low, high = (output := stage.footprints[-1]).span
        return high - low <= self.memory_of[output.slot].pitch

    def _slicing(self, stage: Stage, axis: int) -> Slicing:
        output, extent = stage.footprints[-1], stage.extents[axis]
        assert output.axes
        memory, stride = self.memory_of[output.slot], output.axes[axis][0].slope
        cell, cells = (memory.column, memory.columns) if axis else (memory.pitch, memory.rows)
        grain = max(1, cell // max(abs(stride), 1), ceil_div(extent, 2 * MAX_CELLS))
        touches = []
        for each in stage.footprints:
            if (key := (each[1:6], axis, grain)) not in self._touches:
                self._touches[key] = _touches(self.memory_of[each.slot], each, axis, grain)
            touches.append(self._touches[key])
        places = np.zeros(ceil_div(extent, grain))
        if own := touches[-1]:
            places[own.slices] = (own.cells + 0.5) / cells
        return Slicing(grain, places, touches)


def _memories(stages: Sequence[Stage], addresses: Mapping[int, int]) -> dict[int, Memory]:
    spans: dict[int, tuple[int, int]] = {}
    for each in (footprint for stage in stages for footprint in stage.footprints):
        low, high = spans.get(each.slot, each.span)
        spans[each.slot] = min(low, each.span[0]), max(high, each.span[1])
    found = {}
    for slot in spans.keys() - addresses.keys():
        low = min(spans[slot][0], 0)
        found[slot] = Memory({slot: -low}, spans[slot][1] - low)
    origin = end = None
    for slot in sorted(spans.keys() & addresses.keys(), key=lambda slot: addresses[slot] + spans[slot][0]):
        low, high = (addresses[slot] + each for each in spans[slot])
        if origin is None or end is None or low >= end:
            memory, origin, end = Memory({}), low, high
        end = max(end, high)
        found[slot], memory.starts[slot], memory.nbytes = memory, addresses[slot] - origin, end - origin
    return found


def _choose_cells(memory: Memory, uses: list[tuple[Stage, Footprint]]) -> None:
    """The rows and columns are those of the strides that most of the work has."""
    memory.is_written = any(each.is_written for _, each in uses)
    votes: Counter[tuple[int, int]] = Counter()
    for stage, each in uses:
        if each.axes:
            down, across = (
                abs(max(axis, key=lambda one: one.stop - one.start).slope) for axis in each.axes[:2]
            )
            votes[down or memory.nbytes, across or each.itemsize] += stage.size
    down, across = max(votes, key=votes.__getitem__, default=(memory.nbytes, 1))
    is_vector = down <= 16
    memory.pitch = down * max(
        ceil_div(MIN_CELL, down) if is_vector else 1, ceil_div(memory.nbytes, down * MAX_CELLS)
    )
    memory.column = across * max(ceil_div(MIN_CELL, across), ceil_div(memory.pitch, across * MAX_CELLS))
    if len(memory.starts) > 1:  # views, of which the first may begin in the middle of a row
        firsts = [(memory.starts[each.slot] + each.span[0]) % memory.pitch for _, each in uses]
        lasts = [(memory.starts[each.slot] + each.span[1] - 1) % memory.pitch for _, each in uses]

        def straddlers(edge: int) -> int:
            pairs = zip(firsts, lasts, strict=True)
            return sum((first - edge) % memory.pitch > (last - edge) % memory.pitch for first, last in pairs)

        lead = -min(set(firsts), key=straddlers) % memory.pitch
        memory.starts = {slot: start + lead for slot, start in memory.starts.items()}
        memory.nbytes += lead


def _ranges(pieces: tuple[Piece, ...], grain: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Slices, each with its lowest and highest term. One that has several pieces is listed for each."""
    parts = []
    for start, stop, first, slope in pieces:
        slices = np.arange(start // grain, ceil_div(stop, grain))
        begins = first + slope * (np.maximum(slices * grain, start) - start)
        ends = first + slope * (np.minimum((slices + 1) * grain, stop) - 1 - start)
        parts.append((slices, begins, ends) if slope >= 0 else (slices, ends, begins))
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))  # type: ignore[return-value]


def _touches(memory: Memory, footprint: Footprint, axis: int, grain: int) -> Touches | None:
    if not (axes := footprint.axes):
        return None
    start, pitch = memory.starts[footprint.slot], memory.pitch
    slices, lows, highs = _ranges(axes[axis], grain)
    inner = [bounds(each) for each in axes[axis + 1 :]]
    lows = lows + (start + footprint.offset + sum(low for low, _ in inner))
    highs = highs + (start + footprint.offset + sum(high for _, high in inner) + footprint.itemsize - 1)
    if axis == 0:
        # Outside its span a gather reads what it will not use.
        lows, highs = (np.clip(each // pitch, 0, memory.rows - 1) for each in (lows, highs))
    else:
        first = axes[0][0].first
        if any(
            (each.first - first) % pitch or (each.slope % pitch and each.stop - each.start > 1)
            for each in axes[0]
        ):
            return None
        lows, highs = (
            each // pitch * memory.columns + each % pitch // memory.column
            for each in (lows + first, highs + first)
        )
    counts, cell_count = highs - lows + 1, memory.columns if axis else memory.rows
    if (total := int(counts.sum())) > _MOST_TOUCHES * (len(slices) + cell_count):
        return None
    if total > len(slices):
        slices, lows = (
            slices.repeat(counts),
            (lows + counts - counts.cumsum()).repeat(counts) + np.arange(total),
        )
    return Touches(memory, slices, lows % cell_count if axis else lows)
