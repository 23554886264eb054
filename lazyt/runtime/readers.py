"""Finds the pending expressions that read memory about to change, and makes them independent of it."""

from typing import NamedTuple

from lazyt.ir import layout
from lazyt.ir.node import DATA, VIEW, Node
from lazyt.ir.views import copied, view
from lazyt.runtime.context import active
from lazyt.runtime.evaluate import evaluate_pending, materialized, save_for_gradients
from lazyt.runtime.handles import registry
from lazyt.runtime.pending import evaluate_in_batches
from lazyt.runtime.retention import SMALL_BYTES, may_evaluate_any
from lazyt.system.locks import run_alone

MAX_PENDING = 32
WRITES_BEFORE_FLUSH = 16
_crowded_writes = 0


class Exposure(NamedTuple):
    visible: list[Node]  # the readers that users hold
    readers: set[Node]  # those, and the nodes between them and the memory
    data: list[Node]  # through which they read it


_UNREAD = Exposure([], set(), [])


def addresses(node: Node) -> range:
    """The bytes that data, or a view of data, lies within."""
    start = materialized(node).value
    return range(start + node.form.span[0], start + node.form.span[1])


def exposure(target: Node) -> Exposure:
    """Who reads the memory of a DATA node, judged by address range. Every write asks this first."""
    if recording := active.get().recording:
        recording.note_write(target)
    pending = [node for node in registry.sweep() if node.form.device is target.form.device]
    _thin_out(pending)
    if not pending:
        return _UNREAD
    written = addresses(target)
    users: dict[Node, list[Node]] = {root: [] for root in pending}
    stack, data = list(pending), []
    while stack:
        node = stack.pop()
        form, args = node.form, node.args
        if form.kind is DATA or (form.kind is VIEW and not args[0].args):
            read = addresses(node)
            if read.start < written.stop and written.start < read.stop:
                data.append(node)
            continue
        for arg in args:
            if arg not in users:
                users[arg] = []
                stack.append(arg)
            users[arg].append(node)
    readers: set[Node] = set()
    stack = list(data)
    while stack:
        found = set(users[stack.pop()]) - readers
        readers |= found
        stack += found
    return Exposure([node for node in pending if node in readers], readers, data)


def _thin_out(pending: list[Node]) -> None:
    """Every write looks through all pending expressions, so a crowd of small ones is not left for long."""
    global _crowded_writes
    _crowded_writes = _crowded_writes + 1 if len(pending) > MAX_PENDING else 0
    if _crowded_writes >= WRITES_BEFORE_FLUSH and may_evaluate_any():
        _crowded_writes = 0
        evaluate_in_batches([node for node in pending if node.form.nbytes <= SMALL_BYTES])


def copy_if_cheaper(exposed: Exposure, to_evaluate: list[Node]) -> bool:
    """Give the readers a copy of their data, if that takes less memory than evaluating `to_evaluate`."""
    copying = sum(min(node.form.nbytes, len(addresses(node))) for node in exposed.data)
    if sum(node.form.nbytes for node in to_evaluate) <= copying:
        return False
    copies = {node: _snapshot(materialized(node)) for node in exposed.data}
    for node in exposed.readers:
        node.args = tuple(copies.get(arg, arg) for arg in node.args)
    return True


def _snapshot(node: Node) -> Node:
    """Where elements repeat, as in a broadcast, the memory is copied rather than the elements."""
    form, (low, high) = node.form, node.form.span
    size = form.dtype.itemsize
    steps = layout.broadcast_strides(form.shape, form.strides, len(form.shape))
    if high - low >= form.nbytes or any(step % size for step in steps):
        return materialized(copied(node))
    memory = copied(view(node, ((high - low) // size,), (size,), low))
    evaluate_pending([memory])
    return view(memory, form.shape, steps, -low)


def protect(target: Node) -> None:
    """Call this before something else writes to the memory of a DATA node."""
    exposed = exposure(target)
    if exposed.visible:
        run_alone(_settle, exposed)
    save_for_gradients(target)


def _settle(exposed: Exposure) -> None:
    if not copy_if_cheaper(exposed, exposed.visible):
        evaluate_in_batches(exposed.visible)
