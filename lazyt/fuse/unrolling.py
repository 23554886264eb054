"""Writes out the short last axes of a loop, so that its lanes run along a longer axis instead.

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

    result = _written_out(loop, rank)
    moving = sum(bool(reference.strides[-1]) for reference in (*result.loads, *result.stores))
    return result if result.fits and moving <= thresholds.MOST_UNROLLED else None


def with_fewer_rows(loop: Loop) -> Loop | None:
    """A reduction without its last axis, if that is kept and short. Each place on it gets its own totals."""
    if loop.reduced[-1] or loop.extents[-1] >= thresholds.SHORT_REDUCTION or loop.is_sequential:
        return None
    result = _written_out(loop, len(loop.extents) - 1)
    loses_threads = result.passes > 1 and result.has_few_long_rows
    is_small = result.fits and len(result.loads) <= thresholds.MOST_UNROLLED
    return result if is_small and not loses_threads else None


def _written_out(loop: Loop, rank: int) -> Loop:
    """With only its first `rank` axes. None of the others is reduced."""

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
    return Loop(loop.extents[:rank], loop.reduced[:rank], body.instructions, stores)
