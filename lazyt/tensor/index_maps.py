"""Reading an expression at computed positions: what gathers, joins, pads and rolls are made of.

The positions are pushed down through pointwise work to the data, so nothing in between is stored.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from lazyt.ir import layout, views
from lazyt.ir.access import Access, NeedsFinerAxis, follow
from lazyt.ir.dtypes import INT64
from lazyt.ir.graph import flatten
from lazyt.ir.layout import Order, Shape, Strides
from lazyt.ir.node import (
    DATA,
    GATHER,
    INDEX,
    POINTWISE,
    SCALAR,
    VIEW,
    Node,
    computed_form,
    derived,
    gather_form,
    index_form,
    scalar,
)
from lazyt.ir.ops import OPS
from lazyt.runtime.device import Device
from lazyt.runtime.tape import tapes_over
from lazyt.tensor.operands import Operand
from lazyt.tensor.pointwise import apply

# Beyond these an expression is stored first, as pushing would repeat too much of it.
MAX_OPERATIONS, MAX_COST, MAX_REPEATED_COST = 24, 128, 16


class Coordinate(NamedTuple):
    """Where to read along one axis of the source: the position along an axis of the result, plus `shift`."""

    axis: int | None
    shift: Node | int | None = None  # int64, broadcasting against the result


def positions(length: int, axis: int, rank: int, device: Device) -> Node:
    """0, 1, 2... along one of `rank` axes."""
    shape = tuple(length if each == axis else 1 for each in range(rank))
    node = Node(index_form(shape, layout.dense_strides(shape, layout.c_order(rank), 1)))
    return views.converted(node, INT64, shape, layout.c_order(rank), device=device)


def reindexed(node: Node, coordinates: Sequence[Coordinate], shape: Shape, order: Order) -> Node:
    """A new array of that shape and layout. Where a coordinate is out of range, the value is arbitrary."""
    form = node.form
    if 0 in shape or not form.size:
        return views.converted(scalar(0, form.dtype), form.dtype, shape, order, device=form.device)
    if form.device.is_remote:
        raise form.device.lacks(f"reading {form} at computed positions (index arrays, concat, pad, roll)")
    below = [each.form for each in flatten((node,))[0]]
    # A field of packed records is no stretch of whole elements, so it cannot be gathered from.
    packed = any(stride % each.dtype.itemsize for each in below if each.size > 1 for stride in each.strides)
    if packed:
        node = views.copied(node)
    work = [each for each in below if each.kind in (POINTWISE, GATHER)]
    repeats = prod(shape) > 4 * form.size
    pushes = len(work) <= MAX_OPERATIONS and sum(each.cost for each in work) <= (
        MAX_REPEATED_COST if repeats else MAX_COST
    )
    # A derivative at the arbitrary values could be NaN, and spoil the real ones.
    reader = _Reader(node, coordinates, shape, order, pushes and not packed and not tapes_over(node))
    whole = Access(0, layout.broadcast_strides(form.shape, node.form.strides, len(form.shape)))
    return views.converted(reader.read(node, whole), form.dtype, shape, order, not shape)


class _Reader:
    """An access here runs over the source's axes, and says where a node below it has each element."""

    def __init__(
        self, source: Node, coordinates: Sequence[Coordinate], shape: Shape, order: Order, pushes: bool
    ) -> None:
        self.extents, self.device = source.form.shape, source.form.device
        self.coordinates, self.shape, self.order, self.pushes = coordinates, shape, order, pushes
        self._read: dict[tuple[Node, Access], Node] = {}
        self._shifts: dict[Access, Node] = {}

    def read(self, node: Node, access: Access) -> Node:
        if (node, access) not in self._read:
            self._read[node, access] = self._reindexed(node, access)
        return self._read[node, access]

    def _reindexed(self, node: Node, access: Access) -> Node:
        form, args = node.form, node.args
        if form.kind is SCALAR:
            return node
        if form.kind is VIEW:
            return self.read(args[0], access._replace(offset=access.offset + form.offset))
        if form.kind is INDEX:
            steps = Access(access.offset // 8, tuple(stride // 8 for stride in access.strides))
            return self._sum(Node(index_form(self.shape, self._strides(steps))), self._offsets(steps))
        moves = any(
            stride and each.shift is not None
            for stride, each in zip(access.strides, self.coordinates, strict=True)
        )
        if not moves:
            return views.view(node, self.shape, self._strides(access), access.offset)
        below = self._arguments(node, access)
        if below and form.kind is POINTWISE:
            pushed = computed_form(
                POINTWISE, form.op, form.operand_dtypes, form.dtype, self.shape, self.order, self.device
            )
            return derived(pushed, *map(self.read, args, below))
        if below:
            return self._gather(args[0], below[0], self.read(args[1], below[1]))
        if form.kind is not DATA:
            return self._gather(node, access)
        size, (low, high) = form.dtype.itemsize, form.span
        memory = views.view(node, ((high - low) // size,), (size,), low)
        return self._gather(memory, access._replace(offset=access.offset - low))

    def _arguments(self, node: Node, access: Access) -> list[Access]:
        """The accesses to a node's arguments; none if the node must be read from memory."""
        form = node.form
        if not self.pushes or form.kind not in (POINTWISE, GATHER):
            return []
        try:
            found = [
                follow(access, self.extents, form, form.argument_strides(n, arg.form))
                for n, arg in enumerate(node.args)
            ]
        except NeedsFinerAxis:
            return []
        return [each for each in found if each] if all(found) else []

    def _gather(self, memory: Node, access: Access, more: Node | None = None) -> Node:
        offsets = self._offsets(access) if more is None else self._sum(self._offsets(access), more)
        return derived(
            gather_form(memory.form, self._strides(access), self.shape, self.order), memory, offsets
        )

    def _strides(self, access: Access) -> Strides:
        along = {each.axis: stride for each, stride in zip(self.coordinates, access.strides, strict=True)}
        return tuple(along.get(axis, 0) for axis in range(len(self.shape)))

    def _offsets(self, access: Access) -> Node:
        if access not in self._shifts:
            fixed, terms = access.offset, []
            for (_, shift), stride in zip(self.coordinates, access.strides, strict=True):
                if isinstance(shift, Node) and stride:
                    terms.append(apply(OPS["multiply"], shift, stride))
                elif isinstance(shift, int):
                    fixed += shift * stride
            self._shifts[access] = self._sum(scalar(fixed, INT64), *terms)
        return self._shifts[access]

    def _sum(self, total: Node, *terms: Operand) -> Node:
        for term in terms:
            total = apply(OPS["add"], total, term, device=self.device)
        return total
