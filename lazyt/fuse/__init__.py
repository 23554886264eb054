"""Graph to plan: what is legal to fuse, what pays, and which schedule runs it. Pure functions."""

from lazyt.fuse.loop import Loop
from lazyt.fuse.merging import merge
from lazyt.fuse.ordering import in_frugal_order
from lazyt.fuse.partition import partition
from lazyt.fuse.repeats import is_repetitive, recurring_states
from lazyt.fuse.scheduling import schedule
from lazyt.ir.graph import Graph
from lazyt.ir.kernel import Plan

__all__ = ["is_repetitive", "make_plan", "recurring_states"]


def make_plan(graph: Graph, fused: bool = True) -> Plan:
    """Cut the graph into small loops, put them in order, merge those that can share a pass, and schedule."""
    states = recurring_states(graph) if fused else {}
    steps, reasons = partition(graph, fused, states)
    steps = in_frugal_order(steps, graph)
    if fused:
        steps = merge(steps, graph, states)
    read, results = set().union(*(step.reads for step in steps)), set(graph.roots)
    wanted = read | results
    return Plan(
        tuple(schedule(graph, step, wanted) if isinstance(step, Loop) else step for step in steps),
        {slot: reason for slot, reason in reasons.items() if slot in read and slot not in results},
    )
