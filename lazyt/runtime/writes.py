"""Writes to memory, which no pending expression may notice and no overlap may spoil."""

from types import SimpleNamespace

import numpy as np

from lazyt.ir import layout
from lazyt.ir.graph import flatten
from lazyt.ir.layout import Shape, Strides
from lazyt.ir.node import DATA, REDUCTION, VIEW, Node, derived, store_form
from lazyt.ir.views import copied, shaped_like
from lazyt.runtime.evaluate import (
    RECOMPUTATION_LIMIT,
    Program,
    evaluate,
    evaluate_library_nodes,
    fusing,
    materialized,
    program_for,
    run,
    worth_keeping,
)
from lazyt.runtime.library_nodes import copy_into
from lazyt.runtime.pending import BATCH, evaluate_in_batches
from lazyt.runtime.readers import Exposure, addresses, copy_if_cheaper, exposure, protect
from lazyt.runtime.recording import outside_kernels
from lazyt.system.interrupts import uninterrupted
from lazyt.system.locks import alone, this_thread


def write(target: Node, value: Node) -> None:
    """Store `value`, converted and broadcast, into the memory of the DATA node `target`."""
    form = target.form
    if not form.size:
        return
    if "c" in (form.dtype.kind, value.form.dtype.kind):
        value = materialized(shaped_like(value, form))
    if form.dtype.kind == "c":
        protect(target)
        outside_kernels(copy_into, target, value)
        return
    exposed = exposure(target)
    if exposed.held:
        alone(_write_under_readers, target, value, exposed)
    else:
        with this_thread.lock:
            run(*_without_hazard(target, value))


def _write_under_readers(target: Node, value: Node, exposed: Exposure) -> None:
    spares_value = value in exposed.held and _target_can_stand_in(target, value)
    readers = [node for node in exposed.held if node.args and not (spares_value and node is value)]
    if copy_if_cheaper(exposed, readers):
        readers, spares_value = [], False
    if not (prepared := _with_readers(target, value, readers)):
        evaluate_in_batches(readers)
        prepared = _without_hazard(target, value)
    # Until their nodes have changed too, the readers would be computed from the new values.
    uninterrupted(_run_and_redirect, prepared, target, value if spares_value else None)


def _run_and_redirect(prepared: tuple[Program, list[Node]], target: Node, spared: Node | None) -> None:
    run(*prepared)
    if spared and spared.args:
        copy = shaped_like(target, spared.form)
        spared.form, spared.args, spared.runs = copy.form, copy.args, 0


def _overlaps_itself(node: Node) -> bool:
    return layout.may_overlap_itself(node.form.shape, node.form.strides, node.form.dtype.itemsize)


def _target_can_stand_in(target: Node, value: Node) -> bool:
    """After `x[...] = e`, `e` can be a copy of `x`, if it was an expression over all that memory anyway."""
    if (value.form.dtype, value.form.shape) != (target.form.dtype, target.form.shape) or _overlaps_itself(
        target
    ):
        return False
    written = addresses(target)
    reads = (addresses(node) for node in flatten((value,))[0] if node.form.kind is DATA)
    return any(read.start <= written.start and written.stop <= read.stop for read in reads)


def _without_hazard(target: Node, value: Node) -> tuple[Program, list[Node]]:
    program, nodes = _prepared(target, value)
    if _overlaps_itself(target) or _has_hazard(program, nodes):
        if not value.args or value.form.kind is VIEW:
            value = copied(value) if value.form.shape else shaped_like(value, target.form)
        program, nodes = _prepared(target, materialized(value))
    return program, nodes


def _store_node(target: Node, value: Node) -> Node:
    store = derived(store_form(target.form), shaped_like(value, target.form))
    store.value, store.buffer = target.value, target.buffer
    return store


def _prepared(target: Node, value: Node) -> tuple[Program, list[Node]]:
    store = _store_node(target, value)
    nodes, key, spent = flatten((store,))
    if spent >= RECOMPUTATION_LIMIT and (more := worth_keeping(nodes, 1)):
        evaluate(more)
        nodes, key, _ = flatten((store,))
    if program := program_for(key, fusing.get()):
        return program, nodes
    evaluate_library_nodes(nodes, key)
    return _prepared(target, value)


def _with_readers(target: Node, value: Node, readers: list[Node]) -> tuple[Program, list[Node]] | None:
    """One kernel that writes to the target and computes its readers, if there is one: `x[x > 0] = 0`."""
    if not 0 < len(readers) <= BATCH or any(node.form.shape != target.form.shape for node in readers):
        return None
    nodes, key, _ = flatten([_store_node(target, value), *readers])
    if _overlaps_itself(target) or any(node.form.kind is REDUCTION for node in nodes):
        return None
    program = program_for(key, fusing.get())
    if program is None or len(program.steps) > 1 or _has_hazard(program, nodes):
        return None
    return program, nodes


def _has_hazard(program: Program, nodes: list[Node]) -> bool:
    """Whether the kernel that writes could read an element that it has already overwritten."""
    address, form = nodes[0].value, nodes[0].form
    for read in program.last_reads:
        start = nodes[read.slot].value + read.offset
        if start == address and read.in_step:
            continue
        if start + read.span[0] < address + form.span[1] and address + form.span[0] < start + read.span[1]:
            written = _outline(address, form.shape, form.strides, form.dtype.itemsize)
            # The ranges overlap, but the elements may interleave, as two columns do.
            source = _outline(start, read.shape, read.strides, read.itemsize)
            if np.may_share_memory(written, source, max_work=1000):  # type: ignore[arg-type]
                return True
    return False


def _outline(address: int, shape: Shape, strides: Strides, itemsize: int) -> np.ndarray:
    """An array for NumPy to reason about. Its memory may be a GPU's, and is never read."""
    interface = {
        "version": 3,
        "data": (address, True),
        "typestr": f"|V{itemsize}",
        "shape": shape,
        "strides": strides,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
