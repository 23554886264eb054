"""Merges loops that run over the same elements, so that they share their passes.

This is where reductions fuse with the work around them: a loop that reads another's result exactly
where it was written takes the value directly.
"""

import operator
from itertools import accumulate, pairwise
from typing import NamedTuple

from lazyt.fuse import thresholds
from lazyt.fuse.loop import Loop
from lazyt.fuse.ordering import MemoryUse, Unscheduled
from lazyt.fuse.scatters import can_share_a_loop
from lazyt.ir.access import split_strides
from lazyt.ir.body import Body, Term
from lazyt.ir.graph import Graph
from lazyt.ir.kernel import Reference
from lazyt.ir.layout import Shape

_CANDIDATES = 8  # how many earlier loops each one is tried with
_WINDOW = 32  # how far back those are looked for, so that planning takes linear time


class Placement(NamedTuple):
    """How a loop's axes lie in a merged loop."""

    pieces: list[Shape]  # the extents that each of its axes is divided into
    covered: list[bool]  # for each merged axis, whether it is one of those

    def moved(self, reference: Reference) -> Reference:
        strides = iter(split_strides(reference.strides, self.pieces))
        return reference._replace(strides=tuple(next(strides) if covered else 0 for covered in self.covered))


def merge(steps: list[Unscheduled], graph: Graph, states: dict[int, int]) -> list[Unscheduled]:
    """Given and returned in an order in which they can run. `states` has the roles that recur, by slot."""
    memory = MemoryUse(steps, graph)
    settled: list[Unscheduled] = []
    done: list[Unscheduled] = []
    for number, loop in enumerate(steps):
        if len(done) > _WINDOW:
            settled.append(done.pop(0))
        producers = [other for other in done if other.writes & loop.reads]
        # Merging with a loop that one of the producers waits for would make a cycle.
        upstream: set[int] = set()
        blocked = set()
        for other in reversed(done):
            if other.writes & upstream:
                blocked.add(other)
            if other in blocked or other in producers:
                upstream |= other.reads
        others = [other for other in done if other not in producers]
        candidates = [other for other in reversed(others + producers) if other not in blocked]
        for other in candidates[:_CANDIDATES]:
            if not (isinstance(other, Loop) and isinstance(loop, Loop)):
                continue
            if not _has_enough_rounds(other, loop, states) and (merged := _merged(other, loop)):
                ordered = _in_running_order([merged if each is other else each for each in done])
                if memory.allows(ordered, number):
                    done = ordered
                    break
        else:
            done.append(loop)
    return settled + done


def _has_enough_rounds(first: Loop, second: Loop, states: dict[int, int]) -> bool:
    """On small arrays a short kernel that is launched often is best, as it is quick to compile."""
    roles = {states[slot] for slot in second.writes if slot in states}
    most = thresholds.MAX_COST if first.size >= thresholds.WORTH_LONG_KERNELS else thresholds.ROUNDS_COST
    return not roles.isdisjoint(map(states.get, first.writes)) and first.cost + second.cost > most


def _in_running_order(steps: list[Unscheduled]) -> list[Unscheduled]:
    """As near to the given order as their reads allow."""
    writer = {slot: step for step in steps for slot in step.writes}
    ordered: dict[Unscheduled, None] = {}

    def add(step: Unscheduled) -> None:
        if step not in ordered:
            for slot in sorted(step.reads - step.writes):
                if slot in writer:
                    add(writer[slot])  # no deeper than the window
            ordered[step] = None

    for step in steps:
        add(step)
    return list(ordered)


def _merged(first: Loop, second: Loop) -> Loop | None:
    alignment = _align(first, second)
    if alignment is None:
        return None
    extents, reduced, placements = alignment
    body = Body()
    stores: dict[Reference, Term] = {}
    for loop, placement in zip((first, second), placements, strict=True):
        terms: list[Term] = []
        for op, dtype, args, detail in loop.body:
            if op == "load":
                detail = placement.moved(detail)
                if loop is second and detail.slot in first.writes:
                    if args or detail not in stores:
                        return None
                    terms.append(stores[detail])
                    continue
            terms.append(body.add(op, dtype, [terms[arg] for arg in args], detail))
        stores.update({placement.moved(reference): terms[value] for reference, value in loop.stores.items()})
    merged = Loop(extents, reduced, body.instructions, {place: term.number for place, term in stores.items()})
    cannot_split = merged.passes > 1 and merged.has_few_long_rows and merged.size > thresholds.WORTH_SPLITTING
    keeps_threads = not (cannot_split or _loses_threads(merged, first, second))
    return merged if merged.fits and keeps_threads and can_share_a_loop(first, second, merged) else None


def _loses_threads(merged: Loop, *parts: Loop) -> bool:
    """Whether costly work would join a scan that runs on a single thread."""
    is_alone = merged.is_sequential and merged.kept_size == 1 and merged.size > thresholds.WORTH_SPLITTING
    shared = (part.cost for part in parts if not part.is_sequential)
    return is_alone and any(each > thresholds.MOST_ON_ONE_THREAD for each in shared)


def _align(first: Loop, second: Loop) -> tuple[Shape, tuple[bool, ...], list[Placement]] | None:
    """Axes that both loops can run over: all of the larger one's, or else its kept ones."""
    large, small = (first, second) if first.size >= second.size else (second, first)
    whole = small.size == large.size
    if not whole and (any(small.reduced) or small.size != large.kept_size):
        return None
    shared = [whole or not reduced for reduced in large.reduced]
    own = tuple(extent for extent, is_shared in zip(large.extents, shared, strict=True) if is_shared)
    cuts = sorted({*_boundaries(own), *_boundaries(small.extents)})
    if any(outer % inner for inner, outer in pairwise(cuts)):
        return None
    divided = iter(_pieces(own, cuts))
    large_pieces = [
        next(divided) if is_shared else (n,) for n, is_shared in zip(large.extents, shared, strict=True)
    ]
    small_pieces = _pieces(small.extents, cuts)

    extents = tuple(extent for piece in large_pieces for extent in piece)
    reduced = _per_piece(large.reduced, large_pieces)
    if any(small.reduced):
        wanted = _per_piece(small.reduced, small_pieces)
        if any(reduced) and reduced != wanted:
            return None
        reduced = wanted
    placements = [
        Placement(large_pieces, [True] * len(extents)),
        Placement(small_pieces, _per_piece(shared, large_pieces)),
    ]
    return extents, tuple(reduced), placements if large is first else placements[::-1]


def _boundaries(extents: Shape) -> list[int]:
    """The number of elements in one step of each axis, fastest first, and in the whole."""
    return list(accumulate(reversed(extents), operator.mul, initial=1))


def _pieces(extents: Shape, cuts: list[int]) -> list[Shape]:
    spans = ([cut for cut in cuts if low <= cut <= high] for low, high in pairwise(_boundaries(extents)))
    return [tuple(outer // inner for inner, outer in pairwise(span))[::-1] for span in spans][::-1]


def _per_piece(flags: tuple[bool, ...] | list[bool], pieces: list[Shape]) -> list[bool]:
    return [flag for flag, piece in zip(flags, pieces, strict=True) for _ in piece]
