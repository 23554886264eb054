"""Evaluation: from nodes to a cached program, and through its launches to memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from lazyt.fuse import make_plan
from lazyt.ir.graph import Key, flatten, graph_of
from lazyt.ir.kernel import Plan
from lazyt.ir.layout import byte_range
from lazyt.ir.node import DATA, LEAVES, STORE, VIEW, Form, Node, data_form, stored_form
from lazyt.runtime import library_nodes
from lazyt.runtime.counters import counters
from lazyt.runtime.device import Device

MAX_PROGRAMS = 1024
RECOMPUTATION_LIMIT = 32  # in the op table's units

fusing: ContextVar[bool] = ContextVar("fusing", default=True)


@contextmanager
def unfused() -> Iterator[None]:
    """Whatever is evaluated inside runs one kernel per operation: the baseline for benchmarks and tests."""
    token = fusing.set(False)
    try:
        yield
    finally:
        fusing.reset(token)


class Step(NamedTuple):
    allocations: list[tuple[int, int]]  # slots and their sizes
    run: Callable[..., None]
    arguments: Callable[[list[Any]], Sequence[Any]]
    releases: list[int]  # temporaries that no later step reads


class LastRead(NamedTuple):
    """Data that a write's own kernel reads, in bytes from the address in `slot`."""

    slot: int
    low: int
    high: int
    in_step_at: int | None  # with the target's address here, each element is read just before it is written


class Program(NamedTuple):
    device: Device
    steps: list[Step]
    results: list[Form]
    bytes_allocated: int
    computed: list[int]  # the slots that are computed and not kept
    last_reads: list[LastRead]


@lru_cache(maxsize=MAX_PROGRAMS)
def program_for(key: Key, fused: bool) -> Program | None:
    """None if some nodes must go to a library first."""
    graph = graph_of(key)
    if any(map(graph.by_library, range(len(graph.forms)))):
        return None
    plan, forms, device = make_plan(graph, fused), graph.forms, graph.forms[0].device
    last_use = {reference.slot: n for n, launch in enumerate(plan.launches) for reference in launch.operands}
    steps = []
    for number, launch in enumerate(plan.launches):
        slots = [reference.slot for reference in launch.operands]
        written = [slot for slot in slots[launch.kernel.input_count :] if forms[slot].kind is not STORE]
        slots += launch.scalars
        steps.append(
            Step(
                [(slot, forms[slot].nbytes) for slot in written],
                device.prepare(launch),
                itemgetter(*slots) if len(slots) > 1 else itemgetter(slice(slots[0], slots[0] + 1)),
                [slot for slot in plan.cuts if last_use[slot] == number],
            )
        )
    is_write = forms[0].kind is STORE
    return Program(
        device,
        steps,
        [] if is_write else [stored_form(form) for form in forms[: graph.root_count]],
        sum(nbytes for step in steps for _, nbytes in step.allocations),
        [slot for slot in range(graph.root_count, len(forms)) if forms[slot].kind not in LEAVES],
        _last_reads(plan, forms) if is_write else [],
    )


def _last_reads(plan: Plan, forms: list[Form]) -> list[LastRead]:
    *inputs, target = plan.launches[-1].operands
    reads = []
    for slot, offset, strides in inputs:
        if forms[slot].kind is DATA:
            itemsize = forms[slot].dtype.itemsize
            low, high = byte_range(plan.launches[-1].extents, strides, itemsize)
            in_step = strides == target.strides and itemsize == forms[0].dtype.itemsize
            reads.append(LastRead(slot, offset + low, offset + high, offset if in_step else None))
    return reads


def run(program: Program, nodes: list[Node]) -> dict[int, Any]:
    """Launch the kernels, and give the results' buffers by slot."""
    values = [node.value for node in nodes]
    buffers = {}
    allocate = program.device.allocate
    for allocations, launch, arguments, releases in program.steps:
        for slot, nbytes in allocations:
            buffer = buffers[slot] = allocate(nbytes)
            values[slot] = buffer.address
        launch(*arguments(values))
        for slot in releases:
            del buffers[slot]
    counters.launches += len(program.steps)
    counters.bytes_allocated += program.bytes_allocated
    for slot in program.computed:
        nodes[slot].runs += 1
    return buffers


def evaluate(roots: Sequence[Node]) -> None:
    """Turn distinct pointwise and reduction nodes of one device into data."""
    nodes, key, spent = flatten(roots)
    if spent >= RECOMPUTATION_LIMIT and (more := worth_keeping(nodes, len(roots))):
        nodes, key, _ = flatten([*roots, *more])
    program = program_for(key, fusing.get())
    if program is None:
        evaluate_library_nodes(nodes, key)
        evaluate_pending(roots)
        return
    buffers = run(program, nodes)
    for slot, form in enumerate(program.results):
        node = nodes[slot]
        if slot in buffers:
            buffer = buffers[slot]
        elif node.args:  # empty, in one sense or the other
            buffer = program.device.allocate(form.nbytes)
            counters.bytes_allocated += form.nbytes
        else:
            continue
        # No thread switch can come between this test and the assignment, so the first result stays.
        if node.args:
            node.value, node.buffer, node.depth, node.form, node.args = buffer.address, buffer, 0, form, ()


def evaluate_pending(nodes: Sequence[Node]) -> None:
    """Like `evaluate`, for any nodes of one device."""
    if roots := [node for node in dict.fromkeys(map(owner, nodes)) if node.args]:
        evaluate(roots)


def evaluate_library_nodes(nodes: list[Node], key: Key) -> None:
    """Turn those that have no kernel into data, one by one. The work between them still fuses."""
    graph = graph_of(key)
    for slot in graph.arguments_first():
        if graph.by_library(slot):
            node, args = nodes[slot], [nodes[arg] for arg in graph.args[slot]]
            evaluate_pending(args)
            result = library_nodes.computed(graph.forms[slot], list(map(materialized, args)))
            if node.args:
                node.value, node.buffer, node.form, node.args = result.value, result.buffer, result.form, ()


def worth_keeping(nodes: list[Node], root_count: int) -> list[Node]:
    """The topmost nodes that earlier evaluations computed and dropped.

    Without these, a loop that looks at a summary of its state in each step would replay its whole
    history each time, in a new kernel. A table that is larger than its inputs is never kept.
    """
    largest = max(node.form.size for node in nodes if node.form.kind in LEAVES)
    largest = max(largest, *(node.form.size for node in nodes[:root_count]), 1 << 20)
    found: dict[Node, None] = {}
    seen, stack = set(nodes[:root_count]), list(nodes[:root_count])
    while stack:
        for arg in stack.pop().args:
            if arg.args and arg not in seen:
                seen.add(arg)
                if arg.runs and arg.form.kind is not VIEW and arg.form.size <= largest:
                    found[arg] = None
                else:
                    stack.append(arg)
    return list(found)


def owner(node: Node) -> Node:
    """The node whose memory this one shows."""
    return node.args[0] if node.form.kind is VIEW else node


def materialized(node: Node) -> Node:
    """A DATA node for the memory of `node`. A view needs all of its base, which it must share."""
    base = owner(node)
    if base.args:
        evaluate((base,))
    if base is node:
        return node
    form = node.form
    described = data_form(form.dtype, form.shape, form.strides, form.device, False, form.readonly, False)
    return Node(described, value=base.value + form.offset, buffer=base.buffer)
