"""Sums of products, such as `matmul` and `einsum`, as a reduction of a product that is never stored."""

from collections.abc import Hashable, Sequence
from functools import reduce
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from lazyt.ir import dtypes, layout, views
from lazyt.ir.dtypes import COMPLEX, FLOAT32, FLOAT64, DType
from lazyt.ir.float16 import accumulated_in
from lazyt.ir.layout import Order, Shape, Strides
from lazyt.ir.node import Form, Node, derived
from lazyt.ir.ops import OPS
from lazyt.ir.promotion import ufunc_rule
from lazyt.ir.reduction_nodes import reduced

BLAS_DTYPES = (FLOAT32, FLOAT64, *COMPLEX)

Labels: TypeAlias = Sequence[Hashable]  # one for each axis; axes with the same label move together


class Aligned(NamedTuple):
    """An operand as a view that broadcasts to the table of all products."""

    shape: Shape
    strides: Strides


class Contraction(NamedTuple):
    """The table has the result's axes, and then those that are summed over."""

    operands: tuple[Aligned, ...]
    shape: Shape
    kept_rank: int
    order: Order  # of the table's axes; the result's lie in memory in this order
    dtype: DType

    @property
    def products(self) -> int:
        return prod(self.shape)

    @property
    def length(self) -> int:
        """Of each sum."""
        return prod(self.shape[self.kept_rank :])

    @property
    def reuse(self) -> int:
        """How many products there are for each element of the largest operand, or of the result."""
        sizes = (prod(each.shape) for each in self.operands)
        return self.products // max(self.products // self.length, *sizes)

    def in_c_order(self, outer: Order = ()) -> "Contraction":
        """With another layout for the result, whose first axes may have an order of their own."""
        return self._replace(order=(*outer, *range(len(outer), len(self.shape))))

    def node(self, operands: Sequence[Node]) -> Node:
        wide, device = accumulated_in("sum", self.dtype), operands[0].form.device

        def times(a: Node, b: Node) -> Node:
            return derived(ufunc_rule(OPS["multiply"], device, wide, a.form, b.form)[0], a, b)

        factors = (views.view(node, *each) for node, each in zip(operands, self.operands, strict=True))
        axes = tuple(range(self.kept_rank, len(self.shape)))
        total = reduced("sum", reduce(times, factors), axes, False, wide, self.order)
        return total if wide is self.dtype else views.copied(total, self.dtype)


def contraction(forms: Sequence[Form], inputs: Sequence[Labels], output: Labels) -> Contraction | None:
    """As `einsum` would broadcast it and lay it out. None if the extents disagree, or one is 0."""
    summed = sorted({label for labels in inputs for label in labels}.difference(output))  # type: ignore[type-var]
    axis_of = {label: axis for axis, label in enumerate([*output, *summed])}
    operands = []
    for form, labels in zip(forms, inputs, strict=True):
        extents: dict[int, int] = {}
        strides = [0] * len(axis_of)
        for label, extent, stride in zip(labels, form.shape, form.strides, strict=True):
            if extents.setdefault(axis_of[label], extent) != extent:  # a label that repeats takes a diagonal
                return None
            strides[axis_of[label]] += stride
        operands.append(Aligned(tuple(extents.get(axis, 1) for axis in axis_of.values()), tuple(strides)))
    shape = layout.broadcast(each.shape for each in operands)
    if shape is None or 0 in shape or len(shape) > layout.MAX_AXES:
        return None
    dtype = dtypes.supported(np.result_type(*(form.dtype for form in forms)))
    return Contraction(tuple(operands), shape, len(output), layout.result_order(*operands), dtype)  # type: ignore[arg-type]
