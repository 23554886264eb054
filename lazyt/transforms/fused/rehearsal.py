"""Makes a region's replay: its recipe runs on tensors whose kernels are recorded, and not launched.

So a failure on the way changes nothing, and the first run is a replay like any other.
"""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir import dtypes
from lazyt.ir.graph import flatten
from lazyt.ir.kernel import Launch
from lazyt.ir.node import Form, Node, stored_form
from lazyt.runtime.calls import in_library
from lazyt.runtime.context import active, tracing
from lazyt.runtime.evaluate import evaluate_pending, materialized, owner
from lazyt.runtime.planning import RECOMPUTATION_LIMIT
from lazyt.runtime.program import Allocate, Emitter, Run, Step
from lazyt.runtime.readers import protect
from lazyt.runtime.recording import Recording, Variable
from lazyt.tensor.checks import Check, postponed, settle
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.fused.addresses import ADDRESS, WORDS, bounds
from lazyt.transforms.fused.costs import POOLED_BYTES, Work, cannot_wait, is_long_reduction, stays_numpys
from lazyt.transforms.fused.recipe import Given, Recipe, RecipeStep, Result, Source
from lazyt.transforms.fused.rounds import launches_of
from lazyt.transforms.fused.shared_loads import SharedLoads
from lazyt.transforms.fused.sketching import NoValues, Nowhere, Sketch
from lazyt.transforms.fused.unsized import on_tensors
from lazyt.transforms.fused.values import BadValues, Boundary

# From the prologue's values to the outputs. It gives None, with nothing done, if they overlap in another way.
# It raises `BadValues`, with nothing done either, if NumPy would raise.
Replay = Callable[[tuple[Any, ...]], tuple[Any, ...] | None]

_FRACTION = 8  # an array is small beside one that is this many times its size


class Math(Enum):
    """Whose math functions and float sums a replay has."""

    NUMPYS = "kernels do only what has NumPy's very bits"
    OURS = "but for those of few elements"
    ALL_OURS = "whatever their size"


class _Rehearsing(NoValues):
    is_rehearsal = True
    allocate = Nowhere  # type: ignore[assignment]

    def __init__(self, sums_in_order: bool) -> None:
        self.sums_in_order = sums_in_order
        self.name = "rehearsal in order" if sums_in_order else "rehearsal"  # devices are equal by name

    def is_fresh(self, node: Node) -> bool:
        """The sketch has already chosen which products are kernels."""
        return True

    def prepare(self, launch: Launch) -> Callable[..., None]:  # type: ignore[override]
        return self._refuse  # the replay has the CPU's in its place

    def note_check(self, check: Check) -> None:
        recording = active.get().recording
        assert recording
        if recording.steps_before_write is not None:
            raise Boundary("a check would come after a write")
        forms = [node.form for node in check.nodes]

        def test(*addresses: int) -> None:
            check.test(*map(cpu.array_at, forms, addresses))

        recording.steps.append(
            Run(partial(_or_bad_values, test), tuple(map(recording.argument, check.nodes)))
        )


def _or_bad_values(function: Callable[..., None], *addresses: int) -> None:
    try:
        function(*addresses)
    except (IndexError, ValueError, OverflowError):
        raise BadValues from None


_DEVICES = {sums_in_order: _Rehearsing(sums_in_order) for sums_in_order in (False, True)}


def _with_numpy(
    step: RecipeStep, settings: dict[Source, Any], forms: dict[Source, Form], result: Form | None
) -> Any:
    """A function of the addresses of the step's arrays, and of its result unless it writes to one of them."""

    def compute(xp: Any, *addresses: int) -> None:
        values = dict(settings)
        for (source, form), address in zip(forms.items(), addresses, strict=False):
            array = cpu.array_at(form, address)
            values[source] = array[()] if form.is_scalar else array
        args, keywords = step.arguments(values.__getitem__)
        if result is None:
            step.function(*args, **keywords)
        elif type(step.function) is np.ufunc and result.shape:
            step.function(*args, **keywords | {"out": cpu.array_at(result, addresses[-1])})
        else:
            cpu.array_at(result, addresses[-1])[...] = step.function(*args, **keywords)

    return partial(in_library, getattr(step.function, "__name__", "step"), cpu, compute)


def _pending_below(values: Iterable[Any]) -> list[Node]:
    """The graph of the tensors among these that are still to be computed."""
    roots = [each._node for each in values if type(each) is Tensor and each._node.args]
    return flatten([*dict.fromkeys(roots)])[0] if roots else []


class _Rehearsal:
    def __init__(self, recipe: Recipe, values: tuple[Any, ...], sketch: Sketch, sums_in_order: bool) -> None:
        self.device = _DEVICES[sums_in_order]
        self.recipe, self.sketch, self.recording = recipe, sketch, Recording()
        self.values: dict[Source, Any] = {Given(place): values[place] for place in recipe.settings}
        self.slots: dict[int, int] = {}  # of the arrays and numbers, by their places
        origin = Nowhere().address  # the arrays keep their distances, and so their overlaps
        for place in recipe.arrays:
            buffer, address = Nowhere(), origin + values[place].ctypes.data
            self.slots[place] = self.recording.add_memory(buffer, address, "argument").slot
            self.values[Given(place)] = self.device.like(values[place], buffer, address)
        self._numbers = {}
        for place in recipe.numbers:
            self.slots[place] = self.recording.new_slot()
            number = Variable(self.recording, self.slots[place], values[place].item())
            self._numbers[Given(place)] = number, dtypes.supported(values[place].dtype)

    def run(self, outputs: list[int], left_to_numpy: list[bool]) -> list[Node]:
        anchor = self.device.number(False, dtypes.BOOL)
        checks: list[Check] = []  # they wait for a write or for the end, so as to share their passes
        for number, (step, ends) in enumerate(
            zip(self.recipe.steps, self.recipe.last_uses(outputs), strict=True)
        ):
            if number in self.recipe.pauses:
                evaluate_pending([each._node for each in self.values.values() if type(each) is Tensor])
            operands = {source: self._operand(source, ends) for source in dict.fromkeys(step.sources)}
            if step.written:
                # An index is read twice, so store now whatever will be stored anyway.
                due = outputs if self.sketch.work[number].is_checked else ()
                stored = [owner(self.values[Result(each)]._node) for each in due if each < number]
                settle(checks, stored)
                evaluate_pending(stored)
                checks.clear()
                self._keep_what_is_costly(operands.values())
                self._store_outputs_first(self.values.get(step.written), operands.values(), outputs)
            with nullcontext() if step.written else postponed(checks):
                result = (
                    self._add_library_step(number, operands)
                    if left_to_numpy[number]
                    else step.run(operands.__getitem__, anchor)
                )
            if number not in ends:
                self.values[Result(number)] = result
            del operands, result  # or a later write would compute them
        nodes = [self.values.pop(Result(number))._node for number in outputs]
        settle(checks, nodes)
        evaluate_pending([nodes[outputs.index(each)] for each in sorted(outputs)])  # as at a pause
        return list(map(materialized, nodes))

    def _keep_what_is_costly(self, operands: Iterable[Any]) -> None:
        """A write stores only its target, so what later steps need too would be computed twice."""
        if costly := list(filter(is_long_reduction, _pending_below(operands))):
            later = set(_pending_below(self.values.values()))
            evaluate_pending([node for node in costly if node in later])

    def _store_outputs_first(
        self, target: Tensor | None, operands: Iterable[Any], outputs: list[int]
    ) -> None:
        """Those costly ones that a write is computed from. Any that read its target, it stores itself."""
        if target is None or (memory := owner(target._node)).args:  # then the write may only extend that
            return
        below = set(_pending_below(operands))
        made = (self.values[Result(number)] for number in outputs if Result(number) in self.values)
        due = [each for each in made if owner(each._node) in below]
        nodes = _pending_below(due)
        is_costly = sum(node.form.cost for node in nodes) >= RECOMPUTATION_LIMIT
        if is_costly and all(node.buffer is not memory.buffer for node in nodes):
            evaluate_pending([each._node for each in due])

    def _operand(self, source: Source, ends: list[int]) -> Any:
        if source in self._numbers:
            return self.device.number(*self._numbers[source])
        if not (isinstance(source, Result) and source.step in ends):
            return self.values[source]
        # Nobody will read it again, so it needs no protecting from this step's write.
        unheld = object.__new__(Tensor)
        unheld._node = self.values.pop(source)._node
        return unheld

    def _add_library_step(self, number: int, operands: dict[Source, Any]) -> Tensor | None:
        step, recording = self.recipe.steps[number], self.recording
        tensors = {source: each for source, each in operands.items() if type(each) is Tensor}
        evaluate_pending([each._node for each in tensors.values()])
        nodes = {source: each.eval()._node for source, each in tensors.items()}
        arguments = list(map(recording.argument, nodes.values()))
        result = form = None
        if step.outcome is None or step.outcome.same_as:
            protect(nodes[(step.outcome and step.outcome.same_as) or step.sources[0]])
        else:
            form = stored_form(replace(self.sketch.values[Result(number)]._node.form, device=self.device))
            buffer = Nowhere(form.nbytes)
            result = wrap(Node(form, value=buffer.address, buffer=buffer))
            slot = recording.add_memory(buffer, buffer.address, "own").slot
            recording.steps.append(Allocate(slot, self.device, form.nbytes))
            arguments.append(recording.argument(result._node))
        settings = {source: each for source, each in operands.items() if source not in tensors}
        forms = {source: node.form for source, node in nodes.items()}
        function = _with_numpy(step, settings, forms, form)
        is_checked = self.sketch.work[number].is_checked  # and NumPy changes nothing if it raises
        recording.steps.append(
            Run(partial(_or_bad_values, function) if is_checked else function, tuple(arguments))
        )
        return result


class _RegionEmitter(Emitter):
    def __init__(self, owning: dict[int, Form]) -> None:
        super().__init__()
        self.scope.update(words=WORDS, ndarray=np.ndarray)
        self._owning = owning

    def _lines(self, step: Step) -> list[str]:
        if not (isinstance(step, Allocate) and step.slot in self._owning):
            return super()._lines(step)
        form, array = self._owning[step.slot], f"memory{step.slot}"
        made = f"ndarray({form.shape}, {self.name(form.dtype)}, None, 0, {form.strides})"
        return [f"{array} = {made}", f"at{step.slot} = {ADDRESS.format(array)}"]


def _on_cpu(step: Step) -> Step:
    if isinstance(step, Allocate):
        return step._replace(device=cpu)
    if not isinstance(step, Run):
        raise Boundary("a step needs values")
    if step.launch is None:
        return step
    return Run(cpu.prepare(step.launch.launch), step.arguments, replace(step.launch, device=cpu))


def _mapping_of(array: np.ndarray) -> Any:
    """The foreign object whose memory it shows, or None if that is NumPy's or ours."""
    base: Any = array
    while isinstance(base, np.ndarray | memoryview):
        base = base.base if isinstance(base, np.ndarray) else base.obj
    return None if cpu.owns(base) or type(base) in (bytes, bytearray) else base


def _may_be_one_file(written: np.ndarray, *arrays: np.ndarray) -> bool:
    """Two maps of one file overlap, though their addresses do not."""
    own = _mapping_of(written)
    return own is not None and any(
        (other := _mapping_of(each)) is not None and other is not own for each in arrays
    )


def _overlap_guards(emitter: Emitter, rehearsal: _Rehearsal, values: tuple[Any, ...]) -> list[str]:
    recipe, slots, lines = rehearsal.recipe, rehearsal.slots, []
    nodes = {place: rehearsal.values[Given(place)]._node for place in recipe.arrays}
    for written in (every_written := recipe.written_arrays):
        array, others = f"values[{written}]", [place for place in recipe.arrays if place != written]
        lines.append(f"if not {array}.flags.writeable: return None")
        listed = ", ".join(f"values[{place}]" for place in others)
        may_be_one_file = f"{emitter.name(_may_be_one_file)}({array}, {listed})"
        is_foreign = (
            f"(base := {array}.base) is not None and (type(base) is not ndarray or base.base is not None)"
        )
        lines.append(f"if {is_foreign} and {may_be_one_file}: return None")
        for other in (place for place in others if place > written or place not in every_written):
            (low, high), (start, stop) = nodes[written].form.span, nodes[other].form.span
            gap, spelled = nodes[other].value - nodes[written].value, f"at{slots[other]} - at{slots[written]}"
            overlaps = low - stop < gap < high - start
            differs = f"{spelled} != {gap}" if overlaps else f"{low - stop} < {spelled} < {high - start}"
            lines.append(f"if {differs}: return None")
    return lines


def can_write(recipe: Recipe, values: tuple[Any, ...]) -> bool:
    """If not, no replay would take these arrays."""
    arrays = [values[place] for place in recipe.arrays]
    written = [values[place] for place in recipe.written_arrays]
    return all(each.flags.writeable and not _may_be_one_file(each, *arrays) for each in written)


def _small_overlapping(recipe: Recipe, values: tuple[Any, ...]) -> list[int]:
    """Such as a pivot row. Copies of these let one replay serve, wherever in the written array they lie."""
    written = [values[place] for place in recipe.written_arrays]

    def is_small_part(array: np.ndarray) -> bool:
        larger = (each for each in written if _FRACTION * array.size < each.size)
        return (
            array.ndim <= 1
            and all(array.strides)
            and any(np.may_share_memory(array, each) for each in larger)
        )

    return [
        each
        for each in recipe.arrays
        if is_small_part(values[each]) and recipe.is_read_before_any_write(each)
    ]


def _with_copies(places: list[int], values: tuple[Any, ...]) -> tuple[Any, ...]:
    changed = list(values)
    for place in places:
        changed[place] = values[place].copy()
    return tuple(changed)


def _is_numpys_on_tensors(work: Work, math: Math) -> bool:
    """The CPU's own tensors do not add in NumPy's order."""
    if work.is_exact_in_order and (work.is_checked or not work.is_exact):
        work = work._replace(is_exact=False, is_exact_in_order=False)
    return math is not Math.ALL_OURS and stays_numpys(work, math is Math.OURS)


def replay_of(
    recipe: Recipe, values: tuple[Any, ...], sketch: Sketch, outputs: list[int], math: Math, is_steady: bool
) -> Replay:
    """`is_steady` expects views of one grid to keep their distances. Where they do not, it gives None."""
    if math is Math.NUMPYS and cannot_wait(sketch.work):
        raise Boundary("its bits would change")
    if recipe.is_unsized:
        return on_tensors(recipe, outputs, [_is_numpys_on_tensors(each, math) for each in sketch.work])
    if not (copied := _small_overlapping(recipe, values)):
        return _rehearsed(recipe, values, sketch, outputs, math, is_steady)
    replay = _rehearsed(recipe, _with_copies(copied, values), sketch, outputs, math, is_steady)
    return lambda values: replay(_with_copies(copied, values))


def _rehearsed(
    recipe: Recipe, values: tuple[Any, ...], sketch: Sketch, outputs: list[int], math: Math, is_steady: bool
) -> Replay:
    rehearsal = _Rehearsal(recipe, values, sketch, sums_in_order=math is Math.NUMPYS)
    left_to_numpy = [
        math is not Math.ALL_OURS and stays_numpys(each, math is Math.OURS) for each in sketch.work
    ]
    recording = rehearsal.recording
    with tracing(recording, recording=recording):
        nodes = rehearsal.run(outputs, left_to_numpy)
    spots = list(map(recording.argument, nodes))
    addresses = {rehearsal.slots[place]: values[place].ctypes.data for place in recipe.arrays}
    grids = [place for place in recipe.arrays if is_steady and values[place].ndim > 1]
    shared = SharedLoads({rehearsal.slots[place]: bounds(values[place]) for place in grids}, addresses)
    steps = list(map(shared.merged, recording.steps))
    with cpu.expecting([step.launch.launch for step in steps if type(step) is Run and step.launch]):
        steps = list(map(_on_cpu, steps))
    sizes = {step.slot: step.nbytes for step in steps if isinstance(step, Allocate)}
    slots = [recording.memory(node).slot for node in nodes]
    if recording.captured or len(set(slots) & sizes.keys()) < len(nodes):
        raise Boundary("a result does not have memory of its own")
    owning = {
        slot: node.form
        for slot, spot, node in zip(slots, spots, nodes, strict=True)
        if spot == (slot, 0) and node.form.span == (0, sizes[slot]) and sizes[slot] < POOLED_BYTES
    }

    emitter = _RegionEmitter(owning)
    for place in recipe.arrays:
        emitter.lines.append(f"at{rehearsal.slots[place]} = {ADDRESS.format(f'values[{place}]')}")
    for place in recipe.numbers:
        number = f"values[{place}]" if values[place].dtype.kind != "b" else f"bool(values[{place}])"
        emitter.lines.append(f"at{rehearsal.slots[place]} = {number}")
    emitter.lines += _overlap_guards(emitter, rehearsal, values)
    emitter.lines += [f"if at{b} - at{a} != {gap}: return None" for (a, b), gap in shared.gaps.items()]
    blocked = emitter.add_steps(steps, slots, addresses=addresses, in_loop=bool(recipe.pauses))
    results = []
    for slot, spot, node in zip(slots, spots, nodes, strict=True):
        # A view, since NumPy lets `writeable` be set again only if the base is an array or a buffer.
        exported = f"{emitter.name(cpu.exporter(node.form))}({emitter.spelled(spot)}, memory{slot})[...]"
        results.append((f"memory{slot}" if slot in owning else exported) + "[()]" * node.form.is_scalar)
    emitter.lines.append(f"return ({''.join(f'{each}, ' for each in results)})")
    replay = emitter.function("region", ["values"])
    vars(replay)["launches"] = launches_of(steps, rehearsal.slots)
    vars(replay)["steps"] = blocked
    return replay
