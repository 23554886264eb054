"""A plan, in words."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

from lazyt.devices.cpu import blocking
from lazyt.devices.gpu.device import Gpu
from lazyt.fuse import make_plan
from lazyt.ir.graph import Graph, graph_of
from lazyt.ir.kernel import Launch, LibraryStep, Plan
from lazyt.ir.node import DATA, INDEX, SCALAR, Form, Node
from lazyt.reports import picture
from lazyt.reports.notation import Notation
from lazyt.reports.records import ArrayReport, KernelReport, LibraryReport
from lazyt.reports.wording import counted
from lazyt.runtime.calls import origin_of, step_name
from lazyt.runtime.context import active
from lazyt.runtime.device import Device, Surroundings
from lazyt.runtime.planning import graph_to_run, steps_of
from lazyt.runtime.program import Run
from lazyt.runtime.recording import current

_MOST_STEPS_IN_A_NOTEBOOK = 300  # Graphviz takes long over more, and nobody could read the result


@dataclass(frozen=True, repr=False)
class Explanation:
    """The kernels that an evaluation would run. Printed, it lists them; `source` has their code."""

    stages: tuple[KernelReport | LibraryReport, ...]  # in the order in which they would run
    arrays: tuple[ArrayReport, ...]

    @property
    def kernels(self) -> tuple[KernelReport, ...]:
        return tuple(stage for stage in self.stages if isinstance(stage, KernelReport))

    @property
    def library_calls(self) -> tuple[str, ...]:
        return tuple(stage.signature for stage in self.stages if isinstance(stage, LibraryReport))

    @property
    def source(self) -> str:
        return "\n".join(kernel.source for kernel in self.kernels)

    def __repr__(self) -> str:
        lines = [
            f"{each.name} {each.note}" for each in self.arrays if each.note and each.name.startswith("in")
        ]
        numbers = iter(range(1, len(self.stages) + 1))
        for stage in self.stages:
            title = f"kernel {next(numbers)}" if isinstance(stage, KernelReport) else "library call"
            lines.append(f"{title}: {stage}")
        return "\n".join(lines) or "no kernel: there is nothing to compute"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Draw the graph, with a box round each kernel. The suffix is .svg, .png, .pdf or .dot."""
        file = Path(path)
        file.write_bytes(picture.drawn(self.stages, self.arrays, file.suffix.lower().removeprefix(".")))

    def _repr_svg_(self) -> str | None:
        return self._repr_mimebundle_().get("image/svg+xml")

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        text = repr(self)
        if not self.stages:
            return {"text/plain": text}
        if sum(len(kernel.steps) for kernel in self.kernels) > _MOST_STEPS_IN_A_NOTEBOOK:
            return {"text/plain": f"{text}\n\nToo large to show as a picture, but save() draws it."}
        try:
            return {
                "text/plain": text,
                "image/svg+xml": picture.drawn(self.stages, self.arrays, "svg").decode(),
            }
        except picture.GraphvizMissingError as error:
            return {"text/plain": f"{text}\n\n{error}"}


def describe(groups: Sequence[Sequence[Node]], device: Device | None) -> Explanation:
    """`groups` has the roots of each evaluation. `device` is the one whose source is wanted."""
    arrays = _Arrays()
    stages = [stage for roots in groups for stage in _stages(roots, arrays, device)]
    return Explanation(tuple(stages), tuple(arrays.values()))


class _Arrays(dict[Node, ArrayReport]):
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def name(self, node: Node, prefix: str, note: str = "") -> None:
        if node not in self:
            self[node] = ArrayReport(f"{prefix}{self._counts[prefix]}", str(node.form), note)
            self._counts[prefix] += 1


def _stages(
    roots: Sequence[Node], known: _Arrays, device: Device | None
) -> Iterator[KernelReport | LibraryReport]:
    nodes, key = graph_to_run(roots)
    graph = graph_of(key)
    plan, forms = make_plan(graph, active.get().fusing), graph.forms
    for root in roots:
        known.name(root, "out")
    for node in nodes[len(roots) : graph.root_count]:
        known.name(node, "tmp", "is stored because earlier evaluations computed it too")
    for slot in graph.arguments_first():
        if forms[slot].kind is DATA:
            call = origin_of(nodes[slot].buffer)
            note = f"came from the library call {call}, which has no kernel and ran at its own line"
            known.name(nodes[slot], "in", note if call else "")
        elif slot in plan.cuts:
            known.name(nodes[slot], "tmp", f"is stored because {plan.cuts[slot]}")

    in_memory = stored_slots(graph, plan)
    arrays = {slot: known[nodes[slot]] for slot in in_memory}
    names = {slot: array.name for slot, array in arrays.items()}
    scalars = {slot: current(node.value) for slot, node in enumerate(nodes) if node.form.kind is SCALAR}
    notation = Notation(graph, names, scalars)
    unfused = {launch.writes[0]: traffic(forms, launch) for launch in make_plan(graph, False).launches}
    tilings = _tilings(graph, plan)
    for step in plan.steps:
        if isinstance(step, LibraryStep):
            op, args = step_name(forms[step.slot]), graph.args[step.slot]
            reads = (names.get(slot) or str(scalars.get(slot, "index")) for slot in map(graph.owner, args))
            signature = f"{op}({', '.join(str(forms[arg]) for arg in args)})"
            yield LibraryReport(op, signature, tuple(reads), names[step.slot])
            continue
        lines, boxes = notation.describe(step)
        # Work that several kernels repeat is done once when unfused, so it counts for the first.
        apart = [unfused.pop(slot) for slot in _computed(graph, step, in_memory) if slot in unfused]
        place = device if device and not step.kernel.needs_cpu else forms[0].device
        # Results have no memory yet, and will be aligned.
        addresses = [nodes[slot].value if forms[slot].kind is DATA else 0 for slot, _, _ in step.operands]
        yield KernelReport(
            step.kernel.schedule.value,
            step.extents,
            lines,
            *traffic(forms, step),
            len(apart),
            sum(read for read, _ in apart),
            sum(written for _, written in apart),
            tuple(f"{names[slot]} {arrays[slot].note}" for slot in step.writes if arrays[slot].note),
            place.source(step.kernel),
            boxes,
            partial(place.raw_kernels, step, addresses) if isinstance(place, Gpu) else None,
            tilings.get(id(step), ""),
        )


def _tilings(graph: Graph, plan: Plan) -> dict[int, str]:
    """By the id of each launch that is part of a chain."""
    steps = list(steps_of(graph, plan, lambda launch: None)) if graph.forms[0].device == "cpu" else []
    if not blocking.is_worth_a_look([step.launch for step in steps if type(step) is Run and step.launch]):
        return {}
    from lazyt.devices.cpu.blocking.chains import chains_in

    tilings = {}
    for chain in chains_in(steps, Surroundings(graph.roots)):
        first, *others = (id(stage.launch) for stage in chain.grid.stages)
        tilings[first] = f"runs together with the next {counted(len(others), 'kernel')} {chain}"
        tilings |= dict.fromkeys(others, "runs in the same tiles")
    return tilings


def stored_slots(graph: Graph, plan: Plan) -> set[int]:
    data = (slot for slot, form in enumerate(graph.forms) if form.kind is DATA)
    return {*range(graph.root_count), *plan.cuts, *data}


def _computed(graph: Graph, launch: Launch, in_memory: set[int]) -> set[int]:
    stack = launch.writes
    found = set(stack)
    while stack:
        below = set(graph.args[stack.pop()]) - found - in_memory
        found |= below
        stack += below
    return found


def traffic(forms: list[Form], launch: Launch) -> tuple[int, int]:
    """The bytes read and written. Each array counts once, however often its elements are read."""
    kernel = launch.kernel
    loaded_along = {
        each.detail: axes for each, axes in zip(kernel.body, kernel.varies, strict=True) if each.op == "load"
    }

    def moved(operands: range) -> int:
        touched: Counter[int] = Counter()
        for number in operands:
            slot, _, strides = launch.operands[number]
            axes = loaded_along.get(number, [axis for axis, stride in enumerate(strides) if stride])
            if forms[slot].kind is not INDEX:
                touched[slot] += prod(launch.extents[axis] for axis in axes)
        return sum(
            min(count, forms[slot].size) * forms[slot].dtype.itemsize for slot, count in touched.items()
        )

    return moved(range(kernel.input_count)), moved(range(kernel.input_count, len(launch.operands)))
