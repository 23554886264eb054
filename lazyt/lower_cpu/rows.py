"""The row schedule, and the split of it: lanes run along the last reduced axis."""

from lazyt.ir.body import cost, needed
from lazyt.ir.dtypes import BOOL
from lazyt.ir.kernel import Kernel, Pass, Schedule, is_per_row, passes, row_outputs
from lazyt.lower_cpu import geometry
from lazyt.lower_cpu.accumulators import State, flat, regrouped
from lazyt.lower_cpu.bands import Band
from lazyt.lower_cpu.builder import Value
from lazyt.lower_cpu.frame import Frame, Pointers, Values, loader
from lazyt.lower_cpu.memory import Cursor
from lazyt.lower_cpu.scans import RowTotals
from lazyt.lower_cpu.sweep import Sweep

WORTH_KEEPING = 12  # the cost above which a value is kept for a later pass, not computed again
MAX_KEPT = 3


def units(frame: Frame, first: Value, last: Value) -> None:
    """A unit is a row, or in a split one part of a row."""
    builder, kernel, constants = frame.builder, frame.kernel, frame.constants()
    kept_axes, reduced_axes = range(kernel.kept_rank), range(kernel.kept_rank, kernel.rank)
    sweeps, is_split = _sweeps(frame), kernel.schedule is Schedule.SPLIT
    band = None if (scan := geometry.banded_scan(kernel)) is None else Band(frame, scan)
    with builder.loop(first, last) as unit:
        # Parts go outermost, so that interleaved rows share what is in the cache.
        part, row = frame.divmod(unit.index, frame.size(kept_axes)) if is_split else (frame.zero, unit.index)
        pointers = frame.located(frame.origin, kept_axes, row)
        if band:
            place = (unit.index - first) & (band.rows - 1)
            with builder.when(place.eq(0)):
                _fill(frame, band, constants, row, frame.least(last - row, band.rows))
            for sweep in sweeps:
                sweep.restores[band.scan] = band.row(place)
        per_row: Values = {}
        for number, sweep in enumerate(sweeps):
            known = constants | _shared(frame, pointers, sweep, constants, per_row)
            states = [
                frame.accumulators[each].start_across(builder, frame.lanes) for each in sweep.reductions
            ]
            computed = needed(kernel.body, sweep.targets, [*known, *sweep.restores])
            sweep.totals = RowTotals(
                builder, {n: frame.accumulators[n] for n in kernel.scans if n in computed}
            )
            sweep.totals.restart()
            with frame.lines(pointers, reduced_axes, *frame.part(part), flat(states)) as line:
                if number == (0 if band else 1):
                    sweep.later_rows = _later_row(frame, line.pointers, band.rows if band else 1)
                cursors, states = frame.cursors(line.pointers), regrouped(line.carried, states)
                line.carried = flat(sweep.run(cursors, known, line.start, line.stop, line.position, states))
            states = regrouped(line.carried, states)
            states = [
                frame.accumulators[each].across(s) for each, s in zip(sweep.reductions, states, strict=True)
            ]
            if is_split:
                save_part(frame, unit.index, states)
            else:
                per_row |= {
                    each: frame.result(each, s) for each, s in zip(sweep.reductions, states, strict=True)
                }
        if not is_split:
            write_row(frame, pointers, per_row)


def _shared(frame: Frame, pointers: Pointers, sweep: Sweep, constants: Values, per_row: Values) -> Values:
    """What a sweep uses that is the same all along the row, as whole vectors. It joins `per_row`."""
    shared = frame.frontier(sweep.targets, lambda value: is_per_row(frame.kernel, value))
    shared = [value for value in shared if value not in constants]
    per_row |= _compute_once(frame, pointers, per_row, shared)
    return {value: frame.builder.splat(per_row[value], frame.lanes) for value in shared}


def _fill(frame: Frame, band: Band, constants: Values, first: Value, count: Value) -> None:
    """With the totals of `count` rows."""
    kernel = frame.kernel
    with frame.builder.loop(0, count) as row:
        pointers = frame.located(frame.origin, range(kernel.kept_rank), first + row.index)
        sweep = Sweep(frame, [], saves={kernel.body[band.scan].args[0]: band.row(row.index)})
        known = constants | _shared(frame, pointers, sweep, constants, {})
        with frame.lines(pointers, range(kernel.kept_rank, kernel.rank), *frame.part(frame.zero)) as line:
            sweep.run(frame.cursors(line.pointers), known, line.start, line.stop, line.position, [])
    band.accumulate()


def save_part(frame: Frame, unit: Value, states: list[State]) -> None:
    for value, place in zip(flat(states), _places(frame, unit, states), strict=True):
        frame.builder.store(value, place)


def finish(frame: Frame) -> None:
    """Merge the parts of each row, in order."""
    builder, kept_axes = frame.builder, range(frame.kernel.kept_rank)
    states = [each.start(builder, 1) for each in frame.accumulators.values()]
    rows = frame.size(kept_axes)
    with builder.loop(0, rows) as row:
        with builder.loop(0, frame.setting("parts"), carried=flat(states)) as part:
            places = _places(frame, part.index * rows + row.index, states)
            saved = [builder.load(like.type, place) for like, place in zip(flat(states), places, strict=True)]
            pairs = zip(
                frame.accumulators.values(),
                regrouped(part.carried, states),
                regrouped(saved, states),
                strict=True,
            )
            part.carried = flat([each.merge(a, b) for each, a, b in pairs])
        totals = zip(frame.accumulators, regrouped(part.carried, states), strict=True)
        results = {number: frame.result(number, state) for number, state in totals}
        write_row(frame, frame.located(frame.origin, kept_axes, row.index), results)


def _places(frame: Frame, unit: Value, states: list[State]) -> list[Value]:
    """Where one unit of a split leaves its states."""
    places = [frame.builder.offset(frame.scratch, unit * geometry.state_bytes(frame.kernel))]
    for value in flat(states)[:-1]:
        places.append(frame.builder.offset(places[-1], value.type.bits // 8))
    return places


def _compute_once(frame: Frame, pointers: Pointers, known: Values, targets: list[int]) -> Values:
    return frame.compute(known, targets, 1, loader(frame.cursors(pointers), frame.zero, 1))


def write_row(frame: Frame, pointers: Pointers, known: Values) -> None:
    outputs = row_outputs(frame.kernel)
    values = _compute_once(frame, pointers, known, [value for _, value in outputs])
    for number, value in outputs:
        result = frame.for_memory(values[value], frame.kernel.body[value].dtype)
        frame.cursors(pointers)[number].store(result, frame.zero)


def _later_row(frame: Frame, pointers: Pointers, distance: int) -> list[Cursor]:
    """Only the first pass waits for memory, so the second fetches a later row as it computes."""
    kernel = frame.kernel
    if not kernel.kept_rank or not kernel.row_limit:
        return []
    return frame.cursors(frame.moved(pointers, kernel.kept_rank - 1, frame.zero.like(distance)))


def _sweeps(frame: Frame) -> list[Sweep]:
    kernel, steps = frame.kernel, passes(frame.kernel)
    sweeps = [Sweep(frame, step.outputs, step.reductions) for step in steps]
    for value, (producer, consumers) in _worth_keeping(kernel, steps).items():
        row = frame.builder.stack(
            (kernel.row_limit + frame.lanes) * max(4, kernel.body[value].dtype.itemsize)
        )
        sweeps[producer].saves[value] = row
        for consumer in consumers:
            sweeps[consumer].restores[value] = row
    return sweeps


def _worth_keeping(kernel: Kernel, steps: list[Pass]) -> dict[int, tuple[int, list[int]]]:
    """The costly values that later passes share with an earlier one: who computes each, who reuses it."""
    body = kernel.body
    per_row = [value for value in range(len(body)) if is_per_row(kernel, value)]
    computed_in: dict[int, int] = {}
    kept: dict[int, tuple[int, list[int]]] = {}
    for number, step in enumerate(steps if kernel.row_limit else ()):
        new = needed(body, step.targets, [*per_row, *computed_in])
        reused = {*step.targets, *(arg for value in new for arg in body[value].args)} & computed_in.keys()
        for value in sorted(reused, reverse=True):
            price = sum(cost(body[each]) for each in needed(body, [value], per_row))
            can_keep = body[value].dtype is not BOOL and kernel.fast_axis in kernel.varies[value]
            if value in kept or (can_keep and price >= WORTH_KEEPING and len(kept) < MAX_KEPT):
                kept.setdefault(value, (computed_in[value], []))[1].append(number)
        computed_in |= dict.fromkeys(new, number)
    return kept
