"""Nodes that the library's function `Form.op` computes. It has `out=`, and cannot fail on values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lazyt.ir import phrases
from lazyt.ir.kinds import Flow, Kind, never, no_rule

if TYPE_CHECKING:
    from lazyt.ir.node import Form


class LibraryCall(Kind):
    reads = instructions = never
    batched = never  # `vmap` has one table for these and for the calls that run at their line

    def cost(self, form: Form) -> int:
        return 0

    def derivative(self, form: Form, number: int, flow: Flow) -> Any:
        """Also of the calls that ran at their line."""
        from lazyt.ir.rules.calls import RULES

        if form.op not in RULES or (flow.call and flow.call.options is None):
            raise no_rule(form.op, flow.call.line)
        return RULES[form.op](number, flow)

    def notation(self, form: Form, arguments: list[Form]) -> phrases.Phrase:
        return phrases.call(form.op, range(len(arguments)))
