"""Nodes that hold every partial result of the reduction `Form.op`, along the one axis in `Form.axes`.

The fuser gives each a loop of its own, which treats that axis as reduced, and then merges it with others.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lazyt.ir import phrases
from lazyt.ir.access import Read, Visit
from lazyt.ir.body import Body, Term
from lazyt.ir.kinds import Batch, Flow, Kind
from lazyt.ir.reductions import REDUCTIONS

if TYPE_CHECKING:
    from lazyt.ir.node import Form, Node


class Scan(Kind):
    def cost(self, form: Form) -> int:
        return 32

    def reads(self, form: Form, visit: Visit) -> list[Read]:
        return [visit.read(0)]

    def instructions(self, form: Form, k: Body, terms: list[Term]) -> Term:
        return k.scan(form.op, k.cast(terms[0], form.dtype))

    def derivative(self, form: Form, number: int, flow: Flow) -> Any:
        from lazyt.ir.rules.scans import RULES

        return RULES[form.op](flow.gradient, flow.result, flow.arguments[0], form.axes[0])

    def batched(self, form: Form, batch: Batch) -> Node:
        return batch.node(form, batch.nodes, axes=(form.axes[0] + 1,))

    def notation(self, form: Form, arguments: list[Form]) -> phrases.Phrase:
        if len(form.shape) == 1:
            return phrases.call(spelled(form.op), [0])
        return phrases.call(spelled(form.op), [0], f"axis={form.axes[0]}")


def spelled(name: str) -> str:
    """NumPy's name for the scan of a reduction."""
    return f"cum{name}" if name in ("sum", "prod") else f"{REDUCTIONS[name].ufunc.__name__}.accumulate"
