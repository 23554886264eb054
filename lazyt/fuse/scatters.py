"""The loops of scatters. They run over their arguments, as reductions of all axes do."""

from lazyt.fuse.loop import Loop
from lazyt.ir.access import Access, Read
from lazyt.ir.body import Body, Term
from lazyt.ir.graph import Graph
from lazyt.ir.layout import Strides
from lazyt.ir.node import STORE
from lazyt.ir.reductions import REDUCTIONS, Accumulation
from lazyt.ir.scatters import ASSIGN, COMPACT, Landing, Scattering, is_crowded


def scatter_reads(graph: Graph, slot: int, element_strides: Strides) -> list[Read]:
    """`element_strides` are those of the loop through the places and the values, in elements."""
    reads = []
    for number, arg in enumerate(graph.args[slot]):
        size = graph.forms[arg].dtype.itemsize if number < 2 else 0
        reads.append(Read(arg, Access(0, tuple(stride * size for stride in element_strides))))
    return reads


def scatter_instruction(graph: Graph, slot: int, body: Body, args: list[Term]) -> Term:
    form, scattering = graph.forms[slot], _scattering(graph, slot)
    if scattering.landing is not Landing.PACKED:
        args = [*args, body.launch_constant(form.size, slot)]
    return body.add("scatter", form.dtype, args, scattering)


def _scattering(graph: Graph, slot: int) -> Scattering:
    form, places = graph.forms[slot], graph.forms[graph.args[slot][0]]
    if form.op == COMPACT or form.kind is STORE:
        return Scattering(form.op, Landing.PACKED if form.op == COMPACT else Landing.IN_PLACE)
    in_parts = Scattering(form.op, Landing.IN_PARTS)
    assert form.op != ASSIGN, "there would be nothing to start from"
    is_ordered = REDUCTIONS[in_parts.reduction].accumulation(form.dtype) is Accumulation.IN_ORDER
    if is_ordered or not is_crowded(places.size, form.size):
        return Scattering(form.op, Landing.IN_ORDER)
    return in_parts


def can_share_a_loop(first: Loop, second: Loop, merged: Loop) -> bool:
    """A scatter's output is whole only when its kernel ends, and its parts are those of the whole loop."""
    if not (scatterings := merged.scatterings):
        return True
    if scatterings[0].landing is Landing.PACKED and not (first.scatterings and second.scatterings):
        return False  # a GPU's compaction does nothing else
    outputs = {place.slot for place, value in first.stores.items() if first.body[value].op == "scatter"}
    return (
        merged.passes == 1
        and all(merged.reduced)
        and not merged.is_sequential
        and not outputs & second.reads
        and len({each.landing for each in scatterings}) == 1
        and not any(each.is_sequential for each in scatterings)
    )
