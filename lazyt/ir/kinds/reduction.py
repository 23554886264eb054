"""Nodes that reduce some axes of their argument.

A short one is unrolled, as here. The fuser gives a long one a loop of its own.
"""

from __future__ import annotations

from functools import reduce
from itertools import product
from typing import TYPE_CHECKING, Any

from lazyt.ir import phrases
from lazyt.ir.access import Read, Visit
from lazyt.ir.body import Body, Term
from lazyt.ir.complex_numbers.arithmetic import prod_uses_fma
from lazyt.ir.dtypes import INT64
from lazyt.ir.float16 import accumulated_in
from lazyt.ir.kinds import Batch, Flow, Kind
from lazyt.ir.layout import Order, result_order
from lazyt.ir.reductions import REDUCTIONS, Accumulation

if TYPE_CHECKING:
    from lazyt.ir.node import Form, Node

_PAIRWISE_FROM = 8  # terms; NumPy adds fewer in order


class Reduce(Kind):
    def cost(self, form: Form) -> int:
        return 32

    def reads(self, form: Form, visit: Visit) -> list[Read]:
        (source,) = visit.arguments
        slot, first = visit.read(0, tuple(source.strides[axis] for axis in source_axes(form, source)))
        axes = [axis for axis in source_order(form, source) if axis in form.axes]
        steps = ([n * source.strides[axis] for n in range(source.shape[axis])] for axis in axes)
        return [Read(slot, first.moved(sum(each))) for each in product(*steps)]

    def instructions(self, form: Form, k: Body, terms: list[Term]) -> Term:
        reduction = REDUCTIONS[form.op]
        terms = [k.cast(term, form.operand_dtypes[0]) for term in terms]
        if reduction.finds_position:
            return _position(k, reduction.beats, terms)
        terms = [k.cast(term, accumulated_in(form.op, form.dtype)) for term in terms]
        is_float_sum = reduction.accumulation(form.dtype) is Accumulation.ACCURATE_SUM
        while is_float_sum and len(terms) >= _PAIRWISE_FROM:
            pairs = [k("add", a, b) for a, b in zip(terms[::2], terms[1::2], strict=False)]
            terms = pairs + terms[2 * len(pairs) :]
        combine = reduction.combine
        if form.dtype.kind == "c" and combine == "multiply":  # as in a loop, where a first 1 can change bits
            combine, terms = "multiply_without_fma", [k.literal(1, form.dtype), *terms]
            if prod_uses_fma():
                return reduce(lambda total, term: k("multiply", term, total), terms)
        total = reduce(lambda a, b: k(combine, a, b), terms)
        if reduction.combine == "add" and form.dtype.kind in "fc":
            total = k("add", total, 0)  # NumPy starts from 0.0, so a sum is never -0.0
        return k.cast(total, form.dtype)

    def derivative(self, form: Form, number: int, flow: Flow) -> Any:
        (x,), rule = flow.arguments, REDUCTIONS[form.op].derivative
        assert rule, "every reduction that gives floats has one"
        if form.op == "prod" and x.dtype.kind == "c":
            from lazyt.ir.rules.scans import complex_product

            rule = complex_product
        kept = [1 if axis in form.axes else extent for axis, extent in enumerate(x.shape)]
        gradient = flow.gradient.reshape(kept)
        result = flow.if_taken(gradient, rule(gradient, flow.result.reshape(kept), x, form.axes))
        return result if result.shape == x.shape else x.__array_namespace__().broadcast_to(result, x.shape)

    def batched(self, form: Form, batch: Batch) -> Node:
        return batch.node(form, batch.nodes, axes=tuple(axis + 1 for axis in form.axes))

    def notation(self, form: Form, arguments: list[Form]) -> phrases.Phrase:
        if len(form.axes) == len(arguments[0].shape):
            return phrases.call(form.op, [0])
        return phrases.call(form.op, [0], f"axis={form.axes[0] if len(form.axes) == 1 else form.axes}")


def source_axes(form: Form, source: Form) -> list[int]:
    """For each axis of a reduction, the axis of its argument."""
    rank = len(source.shape)
    return [axis for axis in range(rank) if len(form.shape) == rank or axis not in form.axes]


def source_order(form: Form, source: Form) -> Order:
    """A position counts in C order; other reductions follow the memory."""
    order = result_order(source)
    if not REDUCTIONS[form.op].finds_position:
        return order
    in_c_order = iter(form.axes)
    return tuple(next(in_c_order) if axis in form.axes else axis for axis in order)


def _position(k: Body, beats: str, terms: list[Term]) -> Term:
    """Of the first extreme, or the first NaN."""
    best, position = terms[0], k.literal(0, INT64)
    for index, term in enumerate(terms[1:], 1):
        first_nan = k("bitwise_and", k("isnan", term), k("logical_not", k("isnan", best)))
        better = k("bitwise_or", k(beats, term, best), first_nan)
        best, position = k("where", better, term, best), k("where", better, index, position)
    return position
