"""A plan, in words."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

from lazyt.fuse import make_plan
from lazyt.ir.graph import Graph, flatten, graph_of
from lazyt.ir.kernel import Launch, Plan
from lazyt.ir.node import DATA, INDEX, SCALAR, Form, Node, stored_form
from lazyt.reports import picture
from lazyt.reports.notation import Notation
from lazyt.reports.records import ArrayReport, KernelReport, LibraryReport
from lazyt.runtime.device import Device
from lazyt.runtime.evaluate import RECOMPUTATION_LIMIT, fusing, owner, worth_keeping
from lazyt.runtime.origins import origin_of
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
    rehearsal = _Rehearsal(device)
    for roots in groups:
        rehearsal.evaluate(roots)
    return Explanation(tuple(rehearsal.stages), tuple(rehearsal.arrays.values()))


class _Rehearsal:
    """Follows what evaluation does, on copies of the nodes that only pretend to become data."""

    def __init__(self, device: Device | None) -> None:
        self.device = device
        self.stages: list[KernelReport | LibraryReport] = []
        self.arrays: dict[Node, ArrayReport] = {}
        self._counts: Counter[str] = Counter()

    def name(self, node: Node, prefix: str, note: str = "") -> str:
        if node not in self.arrays:
            self.arrays[node] = ArrayReport(f"{prefix}{self._counts[prefix]}", str(node.form), note)
            self._counts[prefix] += 1
        return self.arrays[node].name

    def evaluate(self, roots: Sequence[Node]) -> None:
        nodes, key, spent = flatten(roots)
        if spent >= RECOMPUTATION_LIMIT:
            nodes, key, _ = flatten([*roots, *worth_keeping(nodes, len(roots))])
        graph = graph_of(key)
        twins = [Node(form, value=current(node.value)) for form, node in zip(graph.forms, nodes, strict=True)]
        for twin, args in zip(twins, graph.args, strict=True):
            twin.args = tuple(twins[arg] for arg in args)
        for twin in twins[: len(roots)]:
            self.name(twin, "out")
        for twin in twins[len(roots) : graph.root_count]:
            self.name(twin, "tmp", "is stored because earlier evaluations computed it too")
        order = graph.arguments_first()
        for slot in order:
            if graph.forms[slot].kind is DATA:
                call = origin_of(nodes[slot].buffer)
                note = f"came from the library call {call}, which has no kernel and ran at its own line"
                self.name(twins[slot], "in", note if call else "")
        for slot in filter(graph.by_library, order):
            self._call_library(twins[slot])
        self._launch(twins[: graph.root_count])

    def _call_library(self, node: Node) -> None:
        self._launch(node.args)
        op = node.form.op or "gather"
        reads = tuple(
            self.arrays[arg].name
            if arg in self.arrays
            else "index"
            if arg.form.kind is INDEX
            else str(arg.value)
            for arg in map(owner, node.args)
        )
        signature = f"{op}({', '.join(str(arg.form) for arg in node.args)})"
        self.stages.append(LibraryReport(op, signature, reads, self.name(node, "tmp")))
        node.form, node.args = stored_form(node.form), ()

    def _launch(self, wanted: Sequence[Node]) -> None:
        if pending := [node for node in dict.fromkeys(map(owner, wanted)) if node.args]:
            for node in pending:
                self.name(node, "tmp", "is stored because a library reads it")
            nodes, key, _ = flatten(pending)
            self.stages += self._kernels(graph_of(key), nodes)
            for node in pending:
                node.form, node.args = stored_form(node.form), ()

    def _kernels(self, graph: Graph, nodes: list[Node]) -> Iterator[KernelReport]:
        plan, forms = make_plan(graph, fusing.get()), graph.forms
        for slot in filter(plan.cuts.__contains__, graph.arguments_first()):
            self.name(nodes[slot], "tmp", f"is stored because {plan.cuts[slot]}")
        in_memory = stored_slots(graph, plan)
        arrays = {slot: self.arrays[nodes[slot]] for slot in in_memory}
        scalars = {slot: node.value for slot, node in enumerate(nodes) if node.form.kind is SCALAR}
        notation = Notation(graph, {slot: array.name for slot, array in arrays.items()}, scalars)
        unfused = {_outputs(launch)[0]: traffic(forms, launch) for launch in make_plan(graph, False).launches}
        for launch in plan.launches:
            lines, steps = notation.describe(launch)
            # Work that several kernels repeat is done once when unfused, so it counts for the first.
            apart = [unfused.pop(slot) for slot in _computed(graph, launch, in_memory) if slot in unfused]
            yield KernelReport(
                launch.kernel.schedule.value,
                launch.extents,
                lines,
                *traffic(forms, launch),
                len(apart),
                sum(read for read, _ in apart),
                sum(written for _, written in apart),
                tuple(
                    f"{arrays[slot].name} {arrays[slot].note}"
                    for slot in _outputs(launch)
                    if arrays[slot].note
                ),
                (self.device or forms[0].device).source(launch.kernel),
                steps,
            )


def stored_slots(graph: Graph, plan: Plan) -> set[int]:
    data = (slot for slot, form in enumerate(graph.forms) if form.kind is DATA)
    return {*range(graph.root_count), *plan.cuts, *data}


def _outputs(launch: Launch) -> list[int]:
    return [reference.slot for reference in launch.operands[launch.kernel.input_count :]]


def _computed(graph: Graph, launch: Launch, in_memory: set[int]) -> set[int]:
    stack = _outputs(launch)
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
