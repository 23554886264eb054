"""Evaluation: runs the program of some nodes, and turns them into data."""

import threading
from collections.abc import Sequence
from typing import Any

from lazyt.ir.atomic import atomic
from lazyt.ir.graph import graph_of
from lazyt.ir.node import STORE, VIEW, Node, data_form
from lazyt.runtime import retention
from lazyt.runtime.context import active, open_traces
from lazyt.runtime.context import unfused as unfused  # released pickles look for it here
from lazyt.runtime.hazards import HazardError, is_real
from lazyt.runtime.planning import Program, graph_to_run, program_for
from lazyt.runtime.recording import current
from lazyt.runtime.shortcuts import candidates, note_run
from lazyt.runtime.tape import Tape, open_tapes, tapes_over
from lazyt.system.locks import this_thread


def evaluate(roots: Sequence[Node]) -> None:
    """Turn distinct computed nodes of one device into data, and carry out the stores among them.

    Raises `HazardError`, with nothing done, if a store could change what is still to be used.
    """
    with this_thread.lock:
        first, fusing = roots[0], active.get().fusing
        if fusing and not open_traces:
            for reference in candidates.get((first.form, first.depth), ()):
                if (shortcut := reference()) and shortcut(roots):
                    return
        nodes, key = graph_to_run(roots)
        if first.form.device.is_remote:
            first.form.device.evaluate(nodes[: graph_of(key).root_count])
            return
        program = program_for(key, fusing)
        if has_hazard(program, nodes):
            raise HazardError
        if fusing:
            note_run(program, first)
        run(program, nodes)
    if program.graph.root_count > len(roots):
        _note_kept(sum(node.form.nbytes for node in nodes[len(roots) : program.graph.root_count]))


class _Kept(threading.local):
    nbytes = 0  # since the last look at who holds them
    is_releasing = False


_kept = _Kept()


def _note_kept(nbytes: int) -> None:
    """A value that was kept to spare recomputing it lives while any pending expression reads it."""
    _kept.nbytes += nbytes
    if _kept.nbytes > retention.MAX_RETAINED_BYTES // 2:
        release_inputs()


def release_inputs() -> None:
    """One by one, as the results of a loop then share a program."""
    if not _kept.is_releasing:
        try:
            _kept.nbytes, _kept.is_releasing = 0, True
            for node in retention.wasteful_results():
                evaluate_pending([node])
        finally:
            _kept.is_releasing = False


def has_hazard(program: Program, nodes: list[Node]) -> bool:
    for hazard in program.hazards:
        gap = nodes[hazard.used.slot].value - nodes[hazard.written.slot].value
        if gap in hazard.gaps and is_real(hazard, gap):
            return True
    return False


def run(program: Program, nodes: list[Node], tapes: Sequence[Tape] | None = None) -> None:
    """`tapes` replaces those that would follow the nodes."""
    roots = nodes[: program.graph.root_count]
    followed = [(tape, tape.follow(roots)) for tape in (tapes_over(*roots) if tapes is None else tapes)]
    for root in roots if open_traces else ():
        if root.form.kind is STORE:
            save_for_gradients(root)
    if recording := active.get().recording:
        if (device := roots[0].form.device).is_rehearsal:
            buffers = tuple(device.allocate(form.nbytes) for form in program.results.values())
        else:
            buffers = program.execute([current(node.value) for node in nodes])
        recording.add_program(program, nodes, buffers)
    elif open_traces:  # a trace that has given up still leaves its numbers in nodes
        buffers = program.execute([current(node.value) for node in nodes])
    else:
        buffers = program.execute([node.value for node in nodes])
    results = dict(zip(program.results, buffers, strict=True))

    # The tapes come first, or another thread could find data that has lost its history.
    for tape, made in followed:
        for slot, (value, _) in enumerate(made):
            if buffer := results.get(slot):
                tape.note_result(Node(program.results[slot], value=buffer.address, buffer=buffer), value)
            else:
                tape.note_store(nodes[slot], value)
    _keep(program, nodes, results)


@atomic
def _keep(program: Program, nodes: list[Node], results: dict[int, Any]) -> None:
    for slot in program.computed:
        nodes[slot].runs += 1
    for slot, buffer in results.items():
        node, form = nodes[slot], program.results[slot]
        # No thread switch can come between this test and the assignment, so the first result stays.
        if node.args:
            node.value, node.buffer, node.depth, node.form, node.args = buffer.address, buffer, 0, form, ()


def save_for_gradients(target: Node) -> None:
    """Copy what any backward pass will need from memory that is about to be written."""
    tapes = open_tapes()
    while tapes:
        for copy in tapes.pop().endangered(target):
            nodes, key = graph_to_run([copy])
            if copy.args:  # only the tapes outside this one see the copy being made
                run(program_for(key, True), nodes, [tape for tape in tapes_over(copy) if tape in tapes])


def evaluate_pending(nodes: Sequence[Node]) -> None:
    """Like `evaluate`, for any nodes of one device."""
    if roots := [node for node in dict.fromkeys(map(owner, nodes)) if node.args]:
        evaluate(roots)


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
    described = data_form(form.dtype, form.shape, form.strides, form.device, readonly=form.readonly)
    return Node(described, value=base.value + form.offset, buffer=base.buffer)
