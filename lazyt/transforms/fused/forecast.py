"""How often a statement is about to run, from the `for` loops around it. Only when to compile hangs on it."""

from math import prod
from typing import Any

import numpy as np

from lazyt.transforms.fused.flow import Flow
from lazyt.transforms.fused.tracer import TracedFrame, Tracer
from lazyt.transforms.fused.values import Real


def rounds_around(flow: Flow, position: int, scope: dict[str, Any], variables: Any) -> int:
    """Those that are certain, as far as the code shows."""
    operations = flow.operations
    heads = [
        head
        for head, each in enumerate(operations[:position])
        if each.name == "next" and position < (each.target or 0)
    ]
    if not heads or _may_be_skipped(flow, heads[0], position):
        return 1
    return prod(_length(flow, head, scope, variables) for head in heads if not _may_end_early(flow, head))


def _may_be_skipped(flow: Flow, head: int, position: int) -> bool:
    branches = (each for each in flow.operations[head:position] if each.name in ("branch", "jump"))
    return any(not head < (each.target or 0) <= position for each in branches)


def _may_end_early(flow: Flow, head: int) -> bool:
    end = flow.operations[head].target or 0
    return any(each.name == "return" or (each.target or 0) >= end for each in flow.operations[head + 1 : end])


def _length(flow: Flow, head: int, scope: dict[str, Any], variables: Any) -> int:
    """Of what the loop is over, were that worked out again now. Tracing it runs nothing."""
    try:
        start = max(each for each in flow.group_at if each < head - 1)
        tracer = Tracer(frame := TracedFrame(flow.listing.code, scope, start), variables, [])
        while frame.position < head - 1:
            tracer.advance(frame)
        over = frame.stack[-1]
        return (
            len(over.value)
            if type(over) is Real and type(over.value) in (range, list, tuple, np.ndarray)
            else 1
        )
    except Exception:
        return 1
