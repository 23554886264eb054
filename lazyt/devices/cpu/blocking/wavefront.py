"""Gives each slice of each stage its turn, no earlier than that of anything that must come before it.

There are three phases. In the first, each task sends a wavefront down one band of rows, and does all that
needs nothing from another band. In the second, each task fills the wedge between two bands; the two ends of
the grid are such a pair, for periodic edges. One task then does whatever is left.

A turn is one integer: the phase, then the task, then the step. In one step the stages run in order.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from lazyt.devices.cpu.blocking.grid import Memory, Slicing
from lazyt.devices.cpu.blocking.stages import Stage

STEP_BITS, TASK_BITS = 20, 20
STEPS = (1 << STEP_BITS) - 1
_TASKS = ((1 << TASK_BITS) - 1) << STEP_BITS
WEDGES, REST = (phase << STEP_BITS + TASK_BITS for phase in (1, 2))
_NEVER = -1


def turns(
    stages: Sequence[Stage], slicings: Sequence[Slicing], axis: int, bands: int, steps: int
) -> Iterator[np.ndarray]:
    """For each stage, by slice. Every footprint in memory that is written must have its touches.

    Each cell keeps the latest turn in which it was written, and in which it was used at all. It keeps both
    again with the tasks numbered backwards, which shows whether several tasks share the latest phase.
    """
    latest: dict[Memory, np.ndarray] = {}
    for stage, slicing in zip(stages, slicings, strict=True):
        uses = defaultdict(list)
        for footprint, touches in zip(stage.footprints, slicing.touches, strict=True):
            uses[id(touches), footprint.is_written].append(touches)
        after = np.full((2, len(slicing.places)), _NEVER)
        watched = [(touches, is_written) for (_, is_written), (touches, *_) in uses.items() if touches]
        watched = [each for each in watched if each[0].memory.is_written]
        for (memory, slices, cells), is_written in watched:
            if memory not in latest:
                latest[memory] = np.full((2, 2, memory.columns if axis else memory.rows), _NEVER)
            for own, earlier in zip(after, latest[memory][int(is_written)], strict=True):
                np.maximum.at(own, slices, earlier[cells])
        chosen = _earliest(after, slicing.places, bands, steps)
        for (memory, slices, cells), is_written in watched:
            for backwards, turn in enumerate((chosen[slices], chosen[slices] ^ _TASKS)):
                for record in latest[memory][1 - is_written :, backwards]:
                    np.maximum.at(record, cells, turn)
        yield chosen


def _earliest(after: np.ndarray, places: np.ndarray, bands: int, steps: int) -> np.ndarray:
    in_band = (places * bands).astype(np.int64) << STEP_BITS
    in_wedge = WEDGES | (places * bands + 0.5).astype(np.int64) % bands << STEP_BITS
    last_task, first_task = after[0] & ~STEPS, (after[1] ^ _TASKS) & ~STEPS

    def follows_only(task: np.ndarray) -> np.ndarray:
        return (last_task == task) & (first_task == task)

    step = in_band | (places * steps).astype(np.int64)
    return np.where(
        (after[0] == _NEVER) | follows_only(in_band),
        np.maximum(step, after[0]),
        np.where((after[0] < WEDGES) | follows_only(in_wedge), in_wedge, REST),
    )
