"""Writes out the short last axes of a map, so that its lanes run along a long axis instead.

A point's coordinates, or the elements of a tiny matrix, then become separate values of one body, and
what they have in common is loaded and computed once.
"""

from itertools import product
from math import prod

from lazyt.fuse import thresholds
from lazyt.fuse.loop import Loop
from lazyt.ir.body import Body, Term
from lazyt.ir.kernel import Reference


def unrolled(loop: Loop) -> Loop | None:
    """None unless that leaves a long last axis, and a body that is still quick to compile."""
    rank = len(loop.extents)
    while rank and prod(loop.extents[rank - 1 :]) <= thresholds.SHORT_AXIS:
        rank -= 1
    if not 0 < rank < len(loop.extents) or loop.extents[rank - 1] < thresholds.SHORT_AXIS:
        return None

    def fixed(reference: Reference, position: tuple[int, ...]) -> Reference:
        distance = sum(at * stride for at, stride in zip(position, reference.strides[rank:], strict=True))
        return Reference(reference.slot, reference.offset + distance, reference.strides[:rank])

    body = Body()
    stores: dict[Reference, int] = {}
    for position in product(*map(range, loop.extents[rank:])):
        terms: list[Term] = []
        for op, dtype, args, detail in loop.body:
            detail = fixed(detail, position) if op == "load" else detail
            terms.append(body.add(op, dtype, [terms[arg] for arg in args], detail))
        stores |= {fixed(place, position): terms[value].number for place, value in loop.stores.items()}
    result = Loop(loop.extents[:rank], loop.reduced[:rank], body.instructions, stores)
    moving = sum(bool(reference.strides[-1]) for reference in (*result.loads, *stores))
    return result if result.fits and moving <= thresholds.MOST_UNROLLED else None
