"""Vectors that combine their second argument's elements at the places in the first. `Form.op` says how.

Both arguments have one shape and layout, and two elements or more. A compaction has a mask for its places,
and then the positions at which its parts start. The fuser gives each such node a loop of its own, as it
does a store that has an `op`, which scatters into memory that exists.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lazyt.ir import phrases
from lazyt.ir.kinds import Batch, Flow, Kind, never, no_rule
from lazyt.ir.scatters import ADD, COMPACT

if TYPE_CHECKING:
    from lazyt.ir.node import Form, Node


class Scatter(Kind):
    reads = instructions = never

    def cost(self, form: Form) -> int:
        return 32

    def derivative(self, form: Form, number: int, flow: Flow) -> Any:
        """Differentiated values are only ever summed at places that are in range."""
        if form.op not in ("sum", ADD):
            raise no_rule(f"a scatter by {form.op}")
        return flow.gradient[flow.arguments[0]]

    def batched(self, form: Form, batch: Batch) -> Node:
        return batch.one_by_one(form) if form.op == COMPACT else batch.side_by_side(form)

    def notation(self, form: Form, arguments: list[Form]) -> phrases.Phrase:
        return scatter_phrase(form)


def scatter_phrase(form: Form) -> phrases.Phrase:
    if form.op == COMPACT:
        return phrases.Phrase("{}[{}]", (1, 0), needs=(phrases.ATOM, 0))
    return phrases.call(f"{form.op}_at", [0, 1])
