"""Nodes that apply one op of the table to each element."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from lazyt.ir import phrases
from lazyt.ir.access import Read, Visit
from lazyt.ir.body import Body, Term, cost
from lazyt.ir.derivatives import negated
from lazyt.ir.dtypes import DType
from lazyt.ir.kinds import Batch, Flow, Kind, no_rule
from lazyt.ir.ops import OPS

if TYPE_CHECKING:
    from lazyt.ir.node import Form, Node


@cache
def _lowered_cost(op: str, dtypes: tuple[DType, ...]) -> int:
    k = Body()
    k(op, *(k.add("scalar", dtype, detail=number) for number, dtype in enumerate(dtypes)))
    return sum(map(cost, k.instructions))


class Pointwise(Kind):
    def cost(self, form: Form) -> int:
        is_complex = any(dtype.kind == "c" for dtype in form.operand_dtypes)
        return _lowered_cost(form.op, form.operand_dtypes) if is_complex else OPS[form.op].cost

    def reads(self, form: Form, visit: Visit) -> list[Read]:
        return [visit.read(number) for number in range(len(visit.slots))]

    def instructions(self, form: Form, k: Body, terms: list[Term]) -> Term:
        return k(form.op, *map(k.cast, terms, form.operand_dtypes))

    def derivative(self, form: Form, number: int, flow: Flow) -> Any:
        rules = OPS[form.op].derivatives
        if any(dtype.kind == "c" for dtype in form.operand_dtypes):
            from lazyt.ir.rules.complex_ops import RULES

            rules = RULES.get(form.op)
        if rules is None:
            raise no_rule(form.op)
        if not rules:
            return None
        found = rules[number](flow.gradient, flow.result, *flow.arguments)
        return found if rules[number] is negated else flow.if_taken(flow.gradient, found)  # -0 is no NaN

    def batched(self, form: Form, batch: Batch) -> Node:
        return batch.node(form, [batch.aligned(n, len(form.shape)) for n in range(len(batch.nodes))])

    def notation(self, form: Form, arguments: list[Form]) -> phrases.Phrase:
        if form.op != "cast":
            return phrases.operation(form.op, len(arguments))
        is_copy = arguments[0].dtype == form.dtype
        return phrases.Phrase("{}", (0,)) if is_copy else phrases.call(form.dtype.name, [0])
