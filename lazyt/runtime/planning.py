"""From a graph to its program, through the fuser's plan."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from lazyt.fuse import make_plan, recurring_states
from lazyt.ir.body import LaunchConstant
from lazyt.ir.complex_numbers import ScalarPart
from lazyt.ir.dtypes import FLOAT64
from lazyt.ir.graph import Graph, Key, flatten, graph_of
from lazyt.ir.kernel import Launch, Plan
from lazyt.ir.node import LEAVES, STORE, VIEW, Form, Node, stored_form
from lazyt.runtime import calls
from lazyt.runtime.hazards import Hazard, hazards_of
from lazyt.runtime.program import Allocate, Argument, Constant, Emitter, Place, Run, Step, slots_read
from lazyt.runtime.timing import PlannedLaunch
from lazyt.system.collector import collector_paused

MAX_PROGRAMS = 1024
RECOMPUTATION_LIMIT = 32  # in the op table's units
KEPT_BEYOND_INPUTS = 4  # arrays
KEPT_STATES_BYTES = 4 << 20
_FEW_GRAPHS = 64


@dataclass(eq=False, slots=True)
class Program:
    """The steps for one graph, whose slots they share."""

    graph: Graph
    steps: list[Step]
    inputs: list[int]  # the slots whose nodes give an address or a number
    results: dict[int, Form]  # the roots that become data, with what each becomes
    computed: list[int]  # the slots that are computed and not kept
    hazards: list[Hazard]
    execute: Callable[[list[Any]], tuple[Any, ...]]  # from each slot's value to the results' buffers
    runs: int = 0
    shortcut: Callable[[Sequence[Node]], bool] | None = None


@lru_cache(maxsize=MAX_PROGRAMS)
@collector_paused
def program_for(key: Key, fused: bool) -> Program:
    graph = graph_of(key)
    plan, forms = make_plan(graph, fused), graph.forms
    with forms[0].device.expecting(plan.launches):
        steps = list(steps_of(graph, plan, forms[0].device.prepare))
    results = {slot: stored_form(forms[slot]) for slot in graph.roots if forms[slot].kind is not STORE}
    allocated = {step.slot for step in steps if isinstance(step, Allocate)}
    # Nothing writes to a result that is empty, in one sense or the other.
    steps += [Allocate(slot, forms[slot].device, forms[slot].nbytes) for slot in results.keys() - allocated]
    inputs = sorted(slots_read(steps).keys() - allocated)

    emitter = Emitter()
    emitter.lines += [f"at{slot} = values[{slot}]" for slot in inputs]
    emitter.add_steps(steps, kept=results)
    emitter.lines.append(f"return ({''.join(f'memory{slot}, ' for slot in results)})")
    computed = [slot for slot in range(graph.root_count, len(forms)) if forms[slot].kind not in LEAVES]
    execute = emitter.function("program", ["values"])
    return Program(graph, steps, inputs, results, computed, hazards_of(graph, plan), execute)


def steps_of(graph: Graph, plan: Plan, prepare: Callable[[Launch], Any]) -> Iterator[Step]:
    forms, device = graph.forms, graph.forms[0].device
    for step in plan.steps:
        for slot in step.writes:
            if forms[slot].kind is not STORE:
                yield Allocate(slot, device, forms[slot].nbytes)
        if isinstance(step, Launch):
            arguments = (
                *(Place(reference.slot) for reference in step.operands),
                *map(_scalar_argument, step.scalars),
            )
            yield Run(prepare(step), arguments, PlannedLaunch(graph, plan, step, device))
        else:
            args = graph.args[step.slot]
            places = [Place(graph.owner(slot), forms[slot].offset) for slot in (step.slot, *args)]
            call = calls.prepare(forms[step.slot], [forms[arg] for arg in args])
            yield Run(call, tuple(places), fills_first=True)


def _scalar_argument(scalar: int | ScalarPart | LaunchConstant) -> Argument:
    if isinstance(scalar, LaunchConstant):
        return Constant(scalar.value)
    return Place(scalar if isinstance(scalar, int) else scalar.slot)


def graph_to_run(roots: Sequence[Node]) -> tuple[list[Node], Key]:
    """The nodes and the key of what evaluating `roots` computes. It may have further roots."""
    nodes, key, spent = flatten(roots)
    if spent >= RECOMPUTATION_LIMIT and (more := _worth_keeping(nodes, len(roots))):
        more += [nodes[slot] for slot in _small_states(key) if nodes[slot].runs]
        nodes, key, _ = flatten(list(dict.fromkeys([*roots, *more])))
    return nodes, key


@lru_cache(maxsize=_FEW_GRAPHS)
def _small_states(key: Key) -> list[int]:
    """Of a loop. One that is computed again is likely a backward pass's, which will ask for each in turn."""
    graph = graph_of(key)
    states = list(recurring_states(graph))
    return states if sum(graph.forms[slot].nbytes for slot in states) <= KEPT_STATES_BYTES else []


def _worth_keeping(nodes: list[Node], root_count: int) -> list[Node]:
    """The topmost nodes that earlier evaluations computed and dropped.

    Without these, a loop that looks at a summary of its state in each step would replay its whole
    history each time, in a new kernel. All of them are alive at once, so they may take little more memory
    than the inputs do; and a table that is larger than its inputs is never kept.
    """
    inputs = [node.form for node in nodes if node.form.kind in LEAVES]
    largest = max(1 << 20, *(form.size for form in inputs), *(node.form.size for node in nodes[:root_count]))
    room = sum(form.nbytes for form in inputs) + KEPT_BEYOND_INPUTS * largest * FLOAT64.itemsize
    found = []
    seen, stack = set(nodes[:root_count]), list(nodes[:root_count])
    while stack:
        for arg in stack.pop().args:
            if arg.args and arg not in seen:
                seen.add(arg)
                if not arg.runs or arg.form.kind is VIEW or arg.form.size > largest:
                    stack.append(arg)
                elif arg.form.nbytes <= room:
                    room -= arg.form.nbytes
                    found.append(arg)
    return found
