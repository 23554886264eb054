"""Nodes that read their first argument at the positions in the others, which are int64 and broadcast.

For each axis of the source, `Form.follows` has the axis of the result that runs along it, or None if the
next of the index arrays gives the position on it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lazyt.ir import phrases
from lazyt.ir.access import MappedAxis, Read, Visit
from lazyt.ir.body import Body, Term
from lazyt.ir.kinds import Batch, Flow, Kind
from lazyt.ir.layout import Shape, broadcast_strides

if TYPE_CHECKING:
    from lazyt.ir.node import Form, Node


class Gather(Kind):
    def cost(self, form: Form) -> int:
        return 4

    def reads(self, form: Form, visit: Visit) -> list[Read]:
        source = visit.arguments[0]
        strides = broadcast_strides(source.shape, source.strides, len(source.shape))
        along = dict(zip(form.follows, strides, strict=True))
        read = visit.read(0, tuple(along.get(axis, 0) for axis in range(len(form.shape))))
        indices = [visit.read(number) for number in range(1, len(visit.slots))]
        indexed = (axis for axis, followed in enumerate(form.follows) if followed is None)
        for axis, index in zip(indexed, indices, strict=True):
            read = visit.along(read, MappedAxis(source.shape[axis], index), strides[axis])
        return [read, *indices]

    def instructions(self, form: Form, k: Body, terms: list[Term]) -> Term:
        return terms[0]

    def derivative(self, form: Form, number: int, flow: Flow) -> Any:
        source, *indices = flow.arguments
        xp = source.__array_namespace__()
        places, *inner = _positions(form, source.shape, indices, lambda n: xp.arange(n, device=form.device))
        for extent, position in zip(source.shape[1:], inner, strict=True):
            places = places * extent + position
        return flow.gradient._summed_at(places, source.size).reshape(source.shape)

    def batched(self, form: Form, batch: Batch) -> Node:
        indices = [batch.aligned(number, len(form.shape)) for number in range(1, len(batch.nodes))]
        follows = [None if axis is None else axis + 1 for axis in form.follows]
        return batch.node(form, [batch.nodes[0], *indices], follows=(*[0] * batch.varies(0), *follows))

    def notation(self, form: Form, arguments: list[Form]) -> phrases.Phrase:
        return phrases.call("take", range(len(arguments)))


def _positions(form: Form, shape: Shape, indices: list[Any], arange: Any) -> list[Any]:
    """An index array for every axis of the source."""
    remaining, rank = iter(indices), len(form.shape)
    return [
        next(remaining) if axis is None else arange(extent).reshape(extent, *[1] * (rank - axis - 1))
        for axis, extent in zip(form.follows, shape, strict=True)
    ]
