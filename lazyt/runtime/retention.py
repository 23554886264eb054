"""Finds pending expressions that keep too much memory alive, and so should be evaluated."""

from lazyt.ir.graph import flatten
from lazyt.ir.node import DATA, Node
from lazyt.runtime.context import active, open_traces
from lazyt.runtime.handles import registry
from lazyt.runtime.recording import Recording

MAX_RETAINED_BYTES = 64 << 20
SMALL_BYTES = 1 << 20
FEW_INPUTS = 8


def may_evaluate_any() -> bool:
    """Not while another thread records: its expressions must run there, or its replay would lack them."""
    own = active.get().recording
    return all(type(trace) is not Recording or trace is own for trace in open_traces.copy())


def retains_too_much(data: list[Node]) -> bool:
    """A few large inputs are what an expression is for, but not an ever longer series of them."""
    sizes = {id(each.buffer): getattr(each.buffer, "nbytes", each.form.nbytes) for each in data}.values()
    return sum(sizes) > MAX_RETAINED_BYTES + FEW_INPUTS * max(sizes, default=0)


def wasteful_results() -> list[Node]:
    """Small results that keep large arrays alive, as a growing list of losses does."""
    pending = registry.sweep()
    small = [node for node in pending if node.form.nbytes <= SMALL_BYTES and node.form.device.can_evaluate]
    if len(small) < FEW_INPUTS or not may_evaluate_any():
        return []
    return small if retains_too_much([each for each in flatten(small)[0] if each.form.kind is DATA]) else []
