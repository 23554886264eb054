"""The expressions that users hold and have not evaluated: who they are, and how large they may grow."""

import os
import threading
from weakref import ref

from lazyt.ir.graph import flatten
from lazyt.ir.node import DATA, Node
from lazyt.runtime.context import is_traced_elsewhere
from lazyt.runtime.evaluate import evaluate, evaluate_pending, owner
from lazyt.runtime.recording import Recording

CHECK_EVERY = 16  # levels of depth
MAX_OPERATIONS = 192
MAX_RETAINED_BYTES = 256 << 20
SMALL_BYTES = 1 << 20
BATCH = 8  # unrelated expressions that are evaluated together
_FEW_INPUTS = 8
_SWEEP_EVERY = 48  # new handles


class Handle:
    """What a user holds. The node changes when the user writes to a pending expression."""

    __slots__ = ("__weakref__", "_node")
    _node: Node


class _Registry:
    """Adding is one append, as it happens for every operation; the dead are swept out now and then."""

    def __init__(self) -> None:
        self.references: list[ref[Handle]] = []
        self.limit = _SWEEP_EVERY
        self.new_lock()

    def new_lock(self) -> None:
        self._lock = threading.RLock()

    def sweep(self) -> list[Node]:
        """The pending nodes that users can still reach, without repeats."""
        with self._lock:
            count = len(self.references)  # other threads may append meanwhile
            kept: dict[int, ref[Handle]] = {}
            nodes: dict[Node, None] = {}
            for reference in self.references[:count]:
                if (handle := reference()) is not None and (node := owner(handle._node)).args:
                    kept[id(handle)], nodes[node] = reference, None
            self.references[:count] = kept.values()
            self.limit = _SWEEP_EVERY + len(kept) * 5 // 4
        return list(nodes)


registry = _Registry()
os.register_at_fork(after_in_child=registry.new_lock)
references = registry.references


def track(handle: Handle) -> None:
    """Call this whenever a handle gets a pending node."""
    references.append(ref(handle))
    if len(references) > registry.limit or handle._node.depth >= CHECK_EVERY:
        keep_within_bounds(handle._node)


def keep_within_bounds(newest: Node) -> None:
    if len(references) > registry.limit and len(pending := registry.sweep()) >= BATCH and may_evaluate_any():
        _release_inputs(pending)
    if newest.depth >= CHECK_EVERY:
        _bound(newest)


def may_evaluate_any() -> bool:
    """Not while another thread records: its expressions must run there, or its replay would lack them."""
    return not is_traced_elsewhere(lambda trace: type(trace) is Recording)


def evaluate_in_batches(nodes: list[Node]) -> None:
    """Nodes of one device."""
    for start in range(0, len(nodes), BATCH):
        evaluate_pending(nodes[start : start + BATCH])


def _retains_too_much(data: list[Node]) -> bool:
    """A few large inputs are what an expression is for, but not an ever longer series of them."""
    sizes = {id(each.buffer): getattr(each.buffer, "nbytes", each.form.nbytes) for each in data}.values()
    return sum(sizes) > MAX_RETAINED_BYTES + _FEW_INPUTS * max(sizes, default=0)


def _release_inputs(pending: list[Node]) -> None:
    """Evaluate small results that keep large arrays alive, as a growing list of losses does."""
    small = [node for node in pending if node.form.nbytes <= SMALL_BYTES and node.form.device.can_evaluate]
    if len(small) >= BATCH and _retains_too_much(
        [each for each in flatten(small)[0] if each.form.kind is DATA]
    ):
        for node in small:
            evaluate_pending([node])


def _bound(node: Node) -> None:
    """Evaluate an expression that has grown too long, or that keeps too many arrays alive."""
    nodes, seen, data, operations = [node], {node}, [], 0
    for each in nodes:
        each.depth = 0
        if args := each.args:
            operations += 1
            for arg in args:
                if arg not in seen:
                    seen.add(arg)
                    nodes.append(arg)
        elif each.form.kind is DATA:
            data.append(each)
    node = owner(node)
    is_small = operations < MAX_OPERATIONS and len(data) <= _FEW_INPUTS
    if is_small or not node.args or node.form.device.is_symbolic:
        return
    # A table that is larger than its inputs is probably about to be reduced, so allow 8 times as many.
    is_table = node.form.size > max(1 << 20, *(4 * each.form.size for each in data), 0)
    if operations >= MAX_OPERATIONS * (8 if is_table else 1) or _retains_too_much(data):
        evaluate((node,))
