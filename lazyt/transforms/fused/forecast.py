"""How often a statement is about to run, from the loops around it. Only when to compile hangs on it."""

import operator
from math import isfinite, prod
from typing import Any

import numpy as np

from lazyt.transforms.fused.flow import Flow
from lazyt.transforms.fused.tracer import TracedFrame, Tracer
from lazyt.transforms.fused.values import Real

_VISITS_BETWEEN_LOOKS = 8
_ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)


class Forecast:
    """Of one statement. A `for` loop shows its length at once, and a `while` loop by its pace."""

    def __init__(self, flow: Flow, position: int) -> None:
        self._flow, self._position = flow, position
        self._visits, self._distance = 0, 0.0

    @property
    def is_open(self) -> bool:
        return not self._visits or (self._distance > 0 and self._visits <= _VISITS_BETWEEN_LOOKS)

    def rounds(self, scope: dict[str, Any], variables: Any) -> int:
        """To be asked at each visit while it is open. 0 if this one tells nothing new."""
        flow, position, visits = self._flow, self._position, self._visits
        self._visits += 1
        if not visits:
            self._distance = _distance_to_go(flow, position, scope, variables)
            return _rounds_of_for_loops(flow, position, scope, variables)
        if visits < _VISITS_BETWEEN_LOOKS:
            return 0
        left = _distance_to_go(flow, position, scope, variables)
        return int(visits * (left / (self._distance - left))) if left < self._distance else 0


def _rounds_of_for_loops(flow: Flow, position: int, scope: dict[str, Any], variables: Any) -> int:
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
    over = _operands(flow, head - 1, scope, variables)[-1:]
    return len(over[0]) if over and type(over[0]) in (range, list, tuple, np.ndarray) else 1


def _distance_to_go(flow: Flow, position: int, scope: dict[str, Any], variables: Any) -> float:
    """Between two numbers whose comparison is the only way out of the outermost loop. Otherwise 0."""
    operations = flow.operations
    loop = next((each for each in flow.outer_loops if position in each), range(0))
    ways_out = [
        place
        for place in loop
        if operations[place].name == "return" or any(each not in loop for each in flow.successors(place))
    ]
    if len(ways_out) != 1 or operations[ways_out[0]].name != "branch":
        return 0
    test = ways_out[0] - 1 - (operations[ways_out[0] - 1].argument is operator.truth)
    if operations[test].name != "apply" or operations[test].argument not in _ORDERINGS:
        return 0
    sides = _operands(flow, test, scope, variables)
    if len(sides) != 2 or not all(type(each) in (int, float, np.int64, np.float64) for each in sides):
        return 0
    try:
        distance = abs(float(sides[0]) - float(sides[1]))
    except OverflowError:
        return 0
    return distance if isfinite(distance) else 0


def _operands(flow: Flow, position: int, scope: dict[str, Any], variables: Any) -> list[Any]:
    """The stack before that operation, were its statement worked out now. Tracing it runs nothing."""
    try:
        start = max(each for each in flow.group_at if each < position)
        tracer = Tracer(frame := TracedFrame(flow.listing.code, scope, start), variables, [])
        while frame.position < position:
            tracer.advance(frame)
    except Exception:
        return []
    return [each.value if type(each) is Real else None for each in frame.stack]
