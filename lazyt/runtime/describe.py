"""A plan, in words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod

from lazyt.fuse import make_plan
from lazyt.ir.graph import Graph, flatten, graph_of
from lazyt.ir.kernel import Kernel, Launch, Reference
from lazyt.ir.node import DATA, INDEX, Form, Node, stored_form
from lazyt.runtime.device import Device
from lazyt.runtime.evaluate import RECOMPUTATION_LIMIT, fusing, owner, worth_keeping

_INFIX = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "equal": "==", "not_equal": "!=",
    "less": "<", "less_equal": "<=", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^",
}  # fmt: skip
_LONGEST_TERM = 60


@dataclass(frozen=True)
class KernelReport:
    schedule: str
    extents: tuple[int, ...]
    lines: tuple[str, ...]  # what it computes, as assignments
    bytes_read: int
    bytes_written: int
    cuts: tuple[str, ...]  # why each temporary that it writes is not fused into its readers
    source: str = field(repr=False)

    def __str__(self) -> str:
        domain = " x ".join(map(str, self.extents))
        heading = (
            f"{self.schedule} over {domain}; reads {self.bytes_read:,} bytes, writes {self.bytes_written:,}"
        )
        return "\n  ".join([heading, *self.lines, *self.cuts])


@dataclass(frozen=True, repr=False)
class Explanation:
    """The kernels that an evaluation would run. Printed, it lists them; `source` has their code."""

    kernels: tuple[KernelReport, ...]
    library_calls: tuple[str, ...] = ()

    @property
    def source(self) -> str:
        return "\n".join(kernel.source for kernel in self.kernels)

    def __repr__(self) -> str:
        listed = (f"kernel {number}: {kernel}" for number, kernel in enumerate(self.kernels, 1))
        calls = (f"library call: {call}, as no kernel takes complex numbers" for call in self.library_calls)
        return "\n".join([*listed, *calls]) or "no kernel: there is nothing to compute"


def describe(roots: Sequence[Node], device: Device | None) -> tuple[list[KernelReport], list[str]]:
    """The kernels, and the library calls between them."""
    nodes, key, spent = flatten(roots)
    if spent >= RECOMPUTATION_LIMIT:
        nodes, key, _ = flatten([*roots, *worth_keeping(nodes, len(roots))])
    graph = graph_of(key)
    if not any(map(graph.by_library, range(len(nodes)))):
        return _kernels(graph, nodes, device), []
    # Follow what evaluation does, on copies that only pretend to become data.
    twins = [Node(form, value=node.value) for form, node in zip(graph.forms, nodes, strict=True)]
    for twin, args in zip(twins, graph.args, strict=True):
        twin.args = tuple(twins[arg] for arg in args)
    kernels: list[KernelReport] = []
    calls = []

    def pretend(wanted: Sequence[Node]) -> None:
        if pending := [node for node in dict.fromkeys(map(owner, wanted)) if node.args]:
            below, key, _ = flatten(pending)
            kernels.extend(_kernels(graph_of(key), below, device))
            for node in pending:
                node.form, node.args = stored_form(node.form), ()

    for twin in (twins[slot] for slot in graph.arguments_first() if graph.by_library(slot)):
        pretend(twin.args)
        calls.append(f"{twin.form.op or 'gather'}({', '.join(str(arg.form) for arg in twin.args)})")
        twin.form, twin.args = stored_form(twin.form), ()
    pretend(twins[: graph.root_count])
    return kernels, calls


def _kernels(graph: Graph, nodes: list[Node], device: Device | None) -> list[KernelReport]:
    plan = make_plan(graph, fusing.get())
    names = {slot: f"out{slot}" for slot in range(graph.root_count)}
    counts: Counter[str] = Counter()
    for slot in graph.arguments_first():
        if slot in plan.cuts or (graph.forms[slot].kind is DATA and slot not in names):
            prefix = "tmp" if slot in plan.cuts else "in"
            names[slot] = f"{prefix}{counts[prefix]}"
            counts[prefix] += 1

    def report(launch: Launch) -> KernelReport:
        kernel, forms = launch.kernel, graph.forms
        outputs = launch.operands[kernel.input_count :]
        operands = [_operand_name(names, reference, forms) for reference in launch.operands]
        return KernelReport(
            kernel.schedule.value,
            launch.extents,
            _assignments(kernel, operands, [repr(nodes[slot].value) for slot in launch.scalars]),
            _traffic(range(kernel.input_count), forms, launch),
            _traffic(range(kernel.input_count, len(operands)), forms, launch),
            tuple(
                f"{names[slot]} is stored because {plan.cuts[slot]}"
                for slot, _, _ in outputs
                if slot in plan.cuts
            ),
            (device or forms[0].device).source(kernel),
        )

    return list(map(report, plan.launches))


def _operand_name(names: dict[int, str], reference: Reference, forms: list[Form]) -> str:
    form = forms[reference.slot]
    name = "index" if form.kind is INDEX else names[reference.slot]
    return f"{name}[{reference.offset // form.dtype.itemsize:+}]" if reference.offset else name


def _traffic(operands: range, forms: list[Form], launch: Launch) -> int:
    """Each array counts once, however often its elements are read."""
    kernel = launch.kernel
    loaded_along = {
        each.detail: axes for each, axes in zip(kernel.body, kernel.varies, strict=True) if each.op == "load"
    }
    touched: Counter[int] = Counter()
    for number in operands:
        slot, _, strides = launch.operands[number]
        axes = loaded_along.get(number, [axis for axis, stride in enumerate(strides) if stride])
        if forms[slot].kind is not INDEX:
            touched[slot] += prod(launch.extents[axis] for axis in axes)
    return sum(min(count, forms[slot].size) * forms[slot].dtype.itemsize for slot, count in touched.items())


def _assignments(kernel: Kernel, operands: list[str], scalars: list[str]) -> tuple[str, ...]:
    """The body as nested expressions, with a name for each value that is shared or long."""
    uses = Counter([*kernel.results, *(arg for instruction in kernel.body for arg in instruction.args)])
    texts: list[str] = []
    lines: list[str] = []
    for number, (op, dtype, args, detail) in enumerate(kernel.body):
        if not args:
            texts.append(operands[detail] if op == "load" else scalars[detail] if op == "scalar" else detail)
            continue
        if op in _INFIX:
            terms = (
                f"({texts[arg]})" if kernel.body[arg].op in _INFIX and " " in texts[arg] else texts[arg]
                for arg in args
            )
            text = f" {_INFIX[op]} ".join(terms)
        else:
            name = (
                operands[detail] + ".at_byte"
                if op == "load"
                else {"cast": dtype.name, "reduce": detail}.get(op, op)
            )
            text = f"{name}({', '.join(texts[arg] for arg in args)})"
        if uses[number] > 1 or len(text) > _LONGEST_TERM:
            lines.append(f"v{len(lines)} = {text}")
            text = f"v{len(lines) - 1}"
        texts.append(text)
    return (*lines, *(f"{operands[number]} = {texts[value]}" for number, value in kernel.outputs))
