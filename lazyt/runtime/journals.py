"""Tells the journals of `vmap` and `checkpoint` about work that is not a graph.

A journal (`transforms/journal/`) is a tape that differentiates nothing, so evaluation tells it of the rest.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lazyt.ir.node import DATA, Node
from lazyt.runtime.tape import tapes_over


class OutsideWork(NamedTuple):
    """What `outside_kernels` was given."""

    function: Callable[..., Sequence[Node]]
    for_batch: Callable[..., Sequence[Node]] | None


def lies_within(inner: Node, outer: Node) -> bool:
    if outer.form.kind is not DATA or not inner.form.size:
        return False
    return outer.value + outer.form.span[0] <= inner.value < outer.value + outer.form.span[1]


def journals_over(*nodes: Node) -> list[Any]:
    return [tape for tape in tapes_over(*nodes) if not tape.differentiates]


def noting_call(
    describe: Callable[[], Any], nodes: Sequence[Node], written: Sequence[Node] = ()
) -> Callable[[Sequence[Any]], None]:
    """Call this before work on data that is not a graph, and what it gives with the results."""
    journals = journals_over(*nodes)
    call = describe() if journals else None
    begun = [(journal, journal.begin_call(call, nodes, written)) for journal in journals]

    def finish(results: Sequence[Any]) -> None:
        for journal, entry in begun:
            journal.end_call(entry, nodes, results)

    return finish


def is_batched(node: Node) -> bool:
    """Whether it stands for a different value in each example of a `vmap`."""
    return any(each.depends_on_example([node]) for each in journals_over(node))
