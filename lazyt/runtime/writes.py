"""Writes to memory, which no pending expression may notice and no overlap may spoil."""

from functools import lru_cache

from lazyt.ir import layout
from lazyt.ir.graph import flatten
from lazyt.ir.node import (
    DATA,
    FORM_CACHE_SIZE,
    REDUCTION,
    VIEW,
    Form,
    Node,
    derived,
    scattered_store_form,
    store_form,
)
from lazyt.ir.views import copied, shaped_like
from lazyt.runtime.context import active
from lazyt.runtime.evaluate import evaluate, has_hazard, materialized, run
from lazyt.runtime.hazards import HazardError
from lazyt.runtime.pending import BATCH, evaluate_in_batches
from lazyt.runtime.planning import Program, graph_to_run, program_for
from lazyt.runtime.program import Run
from lazyt.runtime.readers import Exposure, addresses, copy_if_cheaper, exposure, protect
from lazyt.system.interrupts import uninterrupted
from lazyt.system.locks import run_alone


def write(target: Node, value: Node) -> None:
    """Store `value`, converted and broadcast, into the memory of the DATA node `target`."""
    if target.form.device.is_symbolic:
        return target.form.device.note_write(target, value)
    if not target.form.size:
        return
    exposed = exposure(target)
    if exposed.visible:
        run_alone(_write_under_readers, target, value, exposed)
        return
    if not _overlaps_itself(target.form):
        try:
            return evaluate((_store_node(target, value),))
        except HazardError:
            pass
    evaluate((_store_node(target, _in_own_memory(value, target)),))


def write_scattered(target: Node, op: str, places: Node, values: Node) -> None:
    """Combine `values` into a dense vector of data, as `ir/kinds/scatter.py` describes."""

    def store(*args: Node) -> Node:
        node = derived(scattered_store_form(target.form, op), *args)
        node.value, node.buffer = target.value, target.buffer
        return node

    if target.form.device.is_symbolic:
        return target.form.device.note_write(target, store(places, values))
    protect(target)
    try:
        evaluate((store(places, values),))
    except HazardError:
        evaluate(copies := (copied(places), copied(values)))
        evaluate((store(*copies),))


def _store_node(target: Node, value: Node) -> Node:
    converted, stored = _store_forms(target.form, value.form)
    depth = value.depth + 1
    return Node(stored, (Node(converted, (value,), depth),), depth + 1, target.value, target.buffer)


@lru_cache(maxsize=FORM_CACHE_SIZE)
def _store_forms(target: Form, value: Form) -> tuple[Form, Form]:
    return shaped_like(Node(value), target).form, store_form(target)


@lru_cache(maxsize=FORM_CACHE_SIZE)
def _overlaps_itself(form: Form) -> bool:
    return layout.may_overlap_itself(form.shape, form.strides, form.dtype.itemsize)


def _in_own_memory(value: Node, target: Node) -> Node:
    if not value.args or value.form.kind is VIEW:
        value = copied(value) if value.form.shape else shaped_like(value, target.form)
    return materialized(value)


def _write_under_readers(target: Node, value: Node, exposed: Exposure) -> None:
    spares_value = value in exposed.visible and _target_can_stand_in(target, value)
    readers = [node for node in exposed.visible if node.args and not (spares_value and node is value)]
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


def _target_can_stand_in(target: Node, value: Node) -> bool:
    """After `x[...] = e`, `e` can be a copy of `x`, if it was an expression over all that memory anyway."""
    if (value.form.dtype, value.form.shape) != (target.form.dtype, target.form.shape) or _overlaps_itself(
        target.form
    ):
        return False
    written = addresses(target)
    reads = (addresses(node) for node in flatten((value,))[0] if node.form.kind is DATA)
    return any(read.start <= written.start and written.stop <= read.stop for read in reads)


def _without_hazard(target: Node, value: Node) -> tuple[Program, list[Node]]:
    program, nodes = _planned([_store_node(target, value)])
    if _overlaps_itself(target.form) or has_hazard(program, nodes):
        return _planned([_store_node(target, _in_own_memory(value, target))])
    return program, nodes


def _planned(roots: list[Node]) -> tuple[Program, list[Node]]:
    nodes, key = graph_to_run(roots)
    return program_for(key, active.get().fusing), nodes


def _with_readers(target: Node, value: Node, readers: list[Node]) -> tuple[Program, list[Node]] | None:
    """One kernel that writes to the target and computes its readers, if there is one: `x[x > 0] = 0`."""
    if not 0 < len(readers) <= BATCH or any(node.form.shape != target.form.shape for node in readers):
        return None
    roots = [_store_node(target, value), *readers]
    if _overlaps_itself(target.form) or any(node.form.kind is REDUCTION for node in flatten(roots)[0]):
        return None
    program, nodes = _planned(roots)
    is_one_step = sum(isinstance(step, Run) for step in program.steps) == 1
    return (program, nodes) if is_one_step and not has_hazard(program, nodes) else None
