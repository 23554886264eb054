"""Turns a chain's turns into tables of calls, and runs those on the threads."""

import struct
from collections.abc import Callable, Sequence
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np

from lazyt.devices.cpu import compiler, threads, tuning
from lazyt.devices.cpu.blocking import costs
from lazyt.devices.cpu.blocking.chains import Chain, chains_in
from lazyt.devices.cpu.blocking.wavefront import STEP_BITS, TASK_BITS
from lazyt.lower_cpu import geometry, tiles
from lazyt.lower_cpu.bridges import Bridge, bridge_for
from lazyt.lower_cpu.target import Target
from lazyt.runtime.device import Surroundings
from lazyt.runtime.program import Allocate, Run, Step
from lazyt.runtime.scalar_parts import taking_parts
from lazyt.runtime.timing import ChainedLaunches
from lazyt.system.interrupts import uninterrupted


@cache
def _driver() -> Any:
    host = compiler.host()
    return compiler.load("tiles", partial(tiles.source, host), host, tiles.SYMBOLS)


def _runs(*keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and the stops of the stretches in which no key changes."""
    changes = np.flatnonzero(np.any([key[1:] != key[:-1] for key in keys], axis=0)) + 1
    return np.append(0, changes), np.append(changes, len(keys[0]))


def _calls(
    chain: Chain, number: int, function: int, block: int, bridge: Bridge | None, owners: list[Any]
) -> np.ndarray:
    """Of one stage: a row for each, with its turn and its strip before the fields of `tiles.Call`."""
    stage, slicing, turns = chain.grid.stages[number], chain.grid.down[number], chain.turns[number]
    word_count = geometry.LEADING_WORDS + len(stage.step.arguments)
    shifts = {
        geometry.LEADING_WORDS + footprint.operand: chain.foldings[touches.memory].shifts[touches.cells]
        for footprint, touches in zip(stage.footprints, slicing.touches, strict=True)
        if touches and touches.memory in chain.foldings
    }
    starts, stops = _runs(turns, *shifts.values())
    moves = np.zeros((len(starts) if shifts else 1, word_count), np.int64)
    for word, each in shifts.items():
        moves[:, word] = each[starts]
    owners.append(moves)
    moves_at = moves.ctypes.data + np.arange(len(moves)) * moves.strides[0]

    row, column = prod(stage.extents[1:]), prod(stage.extents[2:])  # in elements
    top, bottom = starts * slicing.grain, np.minimum(stops * slicing.grain, stage.extents[0])
    strips = [(0, 0, row)]
    if chain.strips:
        grain, own = chain.strips[number]
        ends = zip(*_runs(own), strict=True)
        strips = [
            (own[left], left * grain * column, min(right * grain * column, row)) for left, right in ends
        ]
    tables = []
    for strip, left, right in strips:
        is_whole = right - left == row
        stop, count = (bottom * row, 1) if is_whole else (top * row + right, bottom - top)
        start, step = top * row + left, row
        if bridge:
            start, stop, step = bridge.moved(start), bridge.moved(stop - 1) + 1, bridge.moved(step)
        call = tiles.Call(function, block, word_count, moves_at, start, stop, count, step)
        tables.append(np.stack(np.broadcast_arrays(turns[starts], strip, *call), axis=1))
    return np.concatenate(tables)


def _headers(calls: np.ndarray, owners: list[Any]) -> list[bytes]:
    """For each phase, the first words of its job."""
    calls = calls[np.lexsort((calls[:, 0], calls[:, 1], calls[:, 0] >> STEP_BITS))]  # which is stable
    table, tasks = np.ascontiguousarray(calls[:, 2:]), calls[:, 0] >> STEP_BITS
    starts, _ = _runs(tasks)
    edges = table.ctypes.data + np.append(starts, len(table)) * table.strides[0]
    owners += table, edges
    headers, driver = [], _driver()
    for first, last in zip(*_runs(tasks[starts] >> TASK_BITS), strict=True):
        settings = np.array(geometry.Settings(driver["units"], driver["finish"], last - first, 1), np.int64)
        owners.append(settings)
        headers.append(struct.pack("=2q", settings.ctypes.data, edges[first:].ctypes.data))
    return headers


def _runner(chain: Chain, design: Target, target: Target) -> Callable[..., None]:
    """A function that runs the chain, given the arguments of all its stages."""
    owners: list[Any] = []
    packers, tables, taken, block = [], [], 0, geometry.LEADING_WORDS
    for number, stage in enumerate(chain.grid.stages):
        launch, count = stage.launch, len(stage.step.arguments)
        library = compiler.load_kernel(launch.kernel, design, target)
        settings, _ = geometry.settings(launch, design, library["units"], library["finish"])
        settings = settings._replace(
            streaming=settings.streaming and chain.may_stream(stage),
            prefetching=tuning.tuned(settings, launch, design).prefetching,
            aligning=costs.is_worth_aligning(launch),
        )
        if bridge := bridge_for(launch, design):
            launch, settings = bridge.launch, bridge.applied(settings)
        words = np.array(geometry.settings_words(launch, settings), np.int64)
        owners += library, words, bridge
        pack: Any = partial(struct.Struct(geometry.argument_format(launch.kernel)).pack, words.ctypes.data, 0)
        packers.append((taking_parts(pack, launch), slice(taken, taken + count)))
        tables.append(_calls(chain, number, library["units"], block, bridge, owners))
        taken, block = taken + count, block + geometry.LEADING_WORDS + count
    headers = _headers(np.concatenate(tables), owners)

    def phases(blocks: bytes) -> None:
        for header in headers:
            threads.pool.run(header + blocks)

    def run(*values: Any) -> None:
        # Between two phases, every stage is half done.
        uninterrupted(phases, b"".join([pack(*values[own]) for pack, own in packers]))  # type: ignore[misc]

    run.owners = owners  # type: ignore[attr-defined]
    return run


def blocked(steps: Sequence[Step], surroundings: Surroundings, design: Target, target: Target) -> list[Step]:
    """The same work, with one step in the place of each chain's last."""
    replaced: dict[int, Run | None] = {}
    sizes: dict[int, int | None] = {}  # of the temporaries that change; None for one that goes
    for chain in chains_in(steps, surroundings):
        stages = [stage.step for stage in chain.grid.stages]
        launches = ChainedLaunches(tuple(step.launch for step in stages if step.launch), str(chain))
        arguments = tuple(argument for step in stages for argument in step.arguments)
        replaced |= dict.fromkeys(chain.numbers)
        replaced[chain.numbers[-1]] = Run(_runner(chain, design, target), arguments, chain=launches)
        sizes |= {slot: each.nbytes for memory, each in chain.foldings.items() for slot in memory.starts}
        sizes |= dict.fromkeys(chain.shared)

    def changed(number: int, step: Step) -> Step | None:
        if not isinstance(step, Allocate) or step.slot not in sizes:
            return replaced.get(number, step)
        return None if (nbytes := sizes[step.slot]) is None else step._replace(nbytes=nbytes)

    return [each for number, step in enumerate(steps) if (each := changed(number, step))]
