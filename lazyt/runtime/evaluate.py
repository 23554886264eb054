"""Evaluation: from nodes to a cached program, and through its launches to memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

from lazyt.fuse import make_plan
from lazyt.ir.graph import Graph, Key, flatten, graph_of
from lazyt.ir.kernel import Plan
from lazyt.ir.layout import Shape, Strides, byte_range
from lazyt.ir.node import (
    DATA,
    INDEX,
    LEAVES,
    SCALAR,
    STORE,
    VIEW,
    Form,
    Node,
    data_form,
    moved_form,
    stored_form,
)
from lazyt.ir.views import shaped_like
from lazyt.runtime import library_nodes
from lazyt.runtime.counters import counters
from lazyt.runtime.device import Device
from lazyt.runtime.recording import outside_kernels, recorder
from lazyt.runtime.shortcuts import Usage, candidates, note_run
from lazyt.runtime.tape import DifferentiationError, Tape, Value, is_differentiated, saving, tapes, watching
from lazyt.runtime.timing import PlannedLaunch, observers, timed
from lazyt.system.locks import this_thread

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
    planned: PlannedLaunch


class LastRead(NamedTuple):
    """Data that a write's own kernel reads, from `offset` bytes past the address in `slot`."""

    slot: int
    offset: int
    shape: Shape
    strides: Strides
    itemsize: int
    span: tuple[int, int]
    in_step: bool  # at the target's address, each element would be read just before it is written


class Program(NamedTuple):
    device: Device
    steps: list[Step]
    results: list[tuple[int, Form]]  # the roots' slots, with what each becomes
    bytes_allocated: int
    computed: list[int]  # the slots that are computed and not kept
    last_reads: list[LastRead]
    graph: Graph
    usage: Usage


@lru_cache(maxsize=MAX_PROGRAMS)
def program_for(key: Key, fused: bool) -> Program | None:
    """None if some nodes must go to a library first, or all to a remote device."""
    graph = graph_of(key)
    if graph.forms[0].device.is_remote or any(map(graph.by_library, range(len(graph.forms)))):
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
                PlannedLaunch(graph, plan, launch),
            )
        )
    is_write = forms[0].kind is STORE
    return Program(
        device,
        steps,
        [(slot, stored_form(forms[slot])) for slot in range(is_write, graph.root_count)],
        sum(nbytes for step in steps for _, nbytes in step.allocations),
        [slot for slot in range(graph.root_count, len(forms)) if forms[slot].kind not in LEAVES],
        _last_reads(plan, forms) if is_write else [],
        graph,
        Usage(),
    )


def _last_reads(plan: Plan, forms: list[Form]) -> list[LastRead]:
    kernel, extents, references, *_ = next(
        each for each in plan.launches if any(r.slot == 0 for r in each.operands)
    )
    target = next(reference for reference in references if reference.slot == 0)
    reads = []
    for operand, (slot, offset, strides) in zip(
        kernel.operands[: kernel.input_count], references, strict=False
    ):
        shape, size = extents, operand.dtype.itemsize
        in_step = strides == target.strides and size == forms[0].dtype.itemsize
        if operand.gathered:
            offset, shape, strides, in_step = 0, (forms[slot].size,), (size,), False
        if forms[slot].kind is DATA:
            reads.append(
                LastRead(slot, offset, shape, strides, size, byte_range(shape, strides, size), in_step)
            )
    return reads


def run(program: Program, nodes: list[Node]) -> None:
    """Launch the kernels, and turn the results into data."""
    followed = _follow(program, nodes) if tapes else ()
    values = [node.value for node in nodes]
    buffers = {}
    recording = recorder.get()
    allocate = recording.allocator(program.device.allocate) if recording else program.device.allocate
    steps = program.steps
    if observers and not recording:  # a recording must keep the bare launches, and times them itself
        steps = [step._replace(run=timed(step.run, step.planned)) for step in steps]
    for allocations, launch, arguments, releases, planned in steps:
        for slot, nbytes in allocations:
            buffer = buffers[slot] = allocate(nbytes)
            values[slot] = buffer.address
        if recording:
            recording.launch(launch, planned, arguments(list(range(len(nodes)))), nodes, buffers)
        else:
            launch(*arguments(values))
        for slot in releases:
            del buffers[slot]
    counters.launches += len(program.steps)
    counters.bytes_allocated += program.bytes_allocated
    for slot in program.computed:
        nodes[slot].runs += 1
    for slot, form in program.results:
        node = nodes[slot]
        if slot not in buffers and node.args:  # empty, in one sense or the other
            buffers[slot] = allocate(form.nbytes)
            counters.bytes_allocated += form.nbytes
        # No thread switch can come between this test and the assignment, so the first result stays.
        if node.args:
            buffer = buffers[slot]
            node.value, node.buffer, node.depth, node.form, node.args = buffer.address, buffer, 0, form, ()
    for tape, made in followed:
        for slot, (value, _) in enumerate(made):
            (tape.note_store if nodes[slot].form.kind is STORE else tape.note_result)(nodes[slot], value)


def _follow(program: Program, nodes: list[Node]) -> list[tuple[Tape, list[tuple[Value | None, Node]]]]:
    is_write = nodes[0].form.kind is STORE
    followed = [(tape, tape.follow(nodes[: is_write + len(program.results)])) for tape in watching()]
    if is_write:
        save_for_gradients(nodes[0])
    return followed


def save_for_gradients(target: Node) -> None:
    """Copy what the backward pass will need from memory that is about to be written."""
    for tape in reversed(watching()):
        token = saving.set(tape)
        try:
            for held in tape.endangered(target):
                evaluate_pending([held])
        finally:
            saving.reset(token)


def evaluate(roots: Sequence[Node]) -> None:
    """Turn distinct computed nodes of one device into data."""
    with this_thread.lock:
        kind, fused = (roots[0].form, roots[0].depth), fusing.get()
        is_plain = fused and not (tapes or observers or recorder.get())
        for reference in candidates.get(kind, ()) if is_plain else ():
            if (shortcut := reference()) and shortcut(roots):
                return
        nodes, key, spent = flatten(roots)
        if spent >= RECOMPUTATION_LIMIT and (more := worth_keeping(nodes, len(roots))):
            nodes, key, _ = flatten([*roots, *more])
        if program := program_for(key, fused):
            run(program, nodes)
            if is_plain and not spent:
                note_run(program, kind)
        else:
            evaluate_library_nodes(nodes, key)
            evaluate_pending(roots)


def evaluate_pending(nodes: Sequence[Node]) -> None:
    """Like `evaluate`, for any nodes of one device."""
    if roots := [node for node in dict.fromkeys(map(owner, nodes)) if node.args]:
        evaluate(roots)


def evaluate_library_nodes(nodes: list[Node], key: Key) -> None:
    """Turn those that have no kernel into data, one by one. The work between them still fuses."""
    graph = graph_of(key)
    if graph.forms[0].device.is_remote:
        graph.forms[0].device.evaluate(nodes[: graph.root_count])
        return
    for slot in graph.arguments_first():
        if graph.by_library(slot):
            node, args = nodes[slot], [nodes[arg] for arg in graph.args[slot]]
            device = graph.forms[slot].device
            args = [
                shaped_like(arg, moved_form(arg.form, device)) if arg.form.kind is INDEX else arg
                for arg in args
            ]
            evaluate_pending(args)
            if any(arg.form.kind is not SCALAR and is_differentiated(materialized(arg)) for arg in args):
                raise DifferentiationError(
                    f"{graph.forms[slot].op or 'gather'} on complex numbers has no derivative rule"
                )
            compute = partial(library_nodes.computed, graph.forms[slot])
            (result,) = outside_kernels(compute, *map(materialized, args))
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
