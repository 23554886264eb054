"""Writes to memory, which no pending expression may notice and no overlap may spoil."""

from lazyt.ir import layout
from lazyt.ir.graph import flatten
from lazyt.ir.node import DATA, VIEW, Node, derived, store_form
from lazyt.ir.views import copied, shaped_like
from lazyt.runtime.evaluate import (
    RECOMPUTATION_LIMIT,
    Program,
    evaluate,
    evaluate_library_nodes,
    evaluate_pending,
    fusing,
    materialized,
    program_for,
    run,
    worth_keeping,
)
from lazyt.runtime.library_nodes import copy_into
from lazyt.runtime.pending import registry

_BATCH = 8  # expressions evaluated together
_CROWD, _PATIENCE, _SMALL_BYTES = 32, 16, 1 << 20
_crowded_writes = 0


def write(target: Node, value: Node) -> None:
    """Store `value`, converted and broadcast, into the memory of the DATA node `target`."""
    form = target.form
    if not form.size:
        return
    if "c" in (form.dtype.kind, value.form.dtype.kind):
        result = materialized(shaped_like(value, form))
        protect(target)
        copy_into(target, result)
        return
    # A value that the target can stand in for afterwards need not be saved from the write.
    can_recover = bool(value.args) and value.form.kind is not VIEW
    can_recover &= (value.form.dtype, value.form.shape) == (form.dtype, form.shape)
    overlaps_itself = layout.may_overlap_itself(form.shape, form.strides, form.dtype.itemsize)
    reads_target = protect(target, value if can_recover and not overlaps_itself else None)

    program, nodes = _store(target, value)
    if overlaps_itself or _has_hazard(program, nodes):
        if not value.args or value.form.kind is VIEW:
            value = copied(value) if value.form.shape else shaped_like(value, form)
        evaluate((value,))
        program, nodes = _store(target, value)
    run(program, nodes)
    if reads_target and value.args:
        copy = shaped_like(target, value.form)
        value.form, value.args, value.runs = copy.form, copy.args, 0


def _store(target: Node, value: Node) -> tuple[Program, list[Node]]:
    form = target.form
    store = derived(store_form(form), shaped_like(value, form))
    store.value = target.value
    nodes, key, spent = flatten((store,))
    if spent >= RECOMPUTATION_LIMIT and (more := worth_keeping(nodes, 1)):
        evaluate(more)
        nodes, key, _ = flatten((store,))
    if program := program_for(key, fusing.get()):
        return program, nodes
    evaluate_library_nodes(nodes, key)
    return _store(target, value)


def _has_hazard(program: Program, nodes: list[Node]) -> bool:
    """Whether the kernel that writes could read an element that it has already overwritten."""
    address, (low, high) = nodes[0].value, nodes[0].form.span
    for slot, read_low, read_high, in_step_at in program.last_reads:
        distance = address - nodes[slot].value
        if distance != in_step_at and read_low < distance + high and distance + low < read_high:
            return True
    return False


def protect(target: Node, spared: Node | None = None) -> bool:
    """Make the pending expressions independent of the memory of `target`, but for `spared`.

    Either they are evaluated, or what they read is copied, whichever takes less memory. Tells
    whether `spared` reads that memory.
    """
    pending = [node for node in registry.sweep() if node.form.device is target.form.device]
    if not pending:
        return False
    low, high = (target.value + bound for bound in target.form.span)
    readers, endangered = _readers(pending, low, high)
    others = [node for node in pending if node in readers and node is not spared]
    if sum(node.form.nbytes for node in others) > sum(node.form.nbytes for node in endangered):
        copies = {old: copied(old) for old in endangered}
        _evaluate_all(list(copies.values()))
        for node in readers:
            node.args = tuple(copies.get(arg, arg) for arg in node.args)
        return False
    _evaluate_all(others + _stragglers(pending))
    return spared in readers


def _readers(roots: list[Node], low: int, high: int) -> tuple[set[Node], list[Node]]:
    """The computed nodes that depend on a range of addresses, and the data through which they do."""
    users: dict[Node, list[Node]] = {root: [] for root in roots}
    stack, endangered = list(roots), []
    while stack:
        node = stack.pop()
        if node.form.kind is DATA or (node.form.kind is VIEW and not node.args[0].args):
            address = materialized(node).value
            if address + node.form.span[0] < high and low < address + node.form.span[1]:
                endangered.append(node)
            continue
        for arg in node.args:
            if arg not in users:
                users[arg] = []
                stack.append(arg)
            users[arg].append(node)
    readers: set[Node] = set()
    stack = list(endangered)
    while stack:
        found = set(users[stack.pop()]) - readers
        readers |= found
        stack += found
    return readers, endangered


def _stragglers(pending: list[Node]) -> list[Node]:
    """Every write looks through all pending expressions, so a crowd of small ones is not left for long."""
    global _crowded_writes
    _crowded_writes = _crowded_writes + 1 if len(pending) > _CROWD else 0
    if _crowded_writes < _PATIENCE:
        return []
    _crowded_writes = 0
    return [node for node in pending if node.form.nbytes <= _SMALL_BYTES]


def _evaluate_all(nodes: list[Node]) -> None:
    for start in range(0, len(nodes), _BATCH):
        evaluate_pending(nodes[start : start + _BATCH])
