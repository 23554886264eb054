"""Graph to plan: what is legal to fuse, what pays, and which schedule runs it. Pure functions."""

from lazyt.fuse.merging import merge
from lazyt.fuse.partition import partition
from lazyt.fuse.scheduling import schedule
from lazyt.ir.graph import Graph
from lazyt.ir.kernel import Plan

__all__ = ["make_plan"]


def make_plan(graph: Graph, fused: bool = True) -> Plan:
    """Cut the graph into small loops, merge those that can share a pass, and schedule each."""
    loops, reasons = partition(graph, fused)
    if fused:
        loops = merge(loops)
    read = set().union(*(loop.reads for loop in loops))
    results = set(range(graph.root_count))
    launches = tuple(schedule(graph, loop, read | results) for loop in loops)
    return Plan(launches, {slot: reason for slot, reason in reasons.items() if slot in read - results})
