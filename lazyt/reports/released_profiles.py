"""Loads the profiles that release 438db46 pickled. They hold their launches as that release described them.

Such a pickle asks for `Profile` first, which imports this module. So the names that the rest of it needs are
put back here, and no other program has them.
"""

from typing import Any, NamedTuple

from lazyt.ir import kernel, node
from lazyt.ir.kinds.index_map import AxisMap
from lazyt.reports import profile
from lazyt.reports.lines import Row
from lazyt.reports.profile import _Total
from lazyt.reports.reasons import Capture
from lazyt.runtime import timing
from lazyt.runtime.timing import Clock, Forced, PlannedLaunch, SourceLine, Work

__all__ = ["Profile", "Row", "_Total"]


class _Span(NamedTuple):
    work: PlannedLaunch | Work
    file: str
    line: int
    thread: int
    start: float
    end: float
    seconds: float


def _fill_in(form: node.Form, source_strides: Any) -> None:
    """The fields that have replaced that one. No description needs them."""
    form.map, form.follows = AxisMap(0, ()), ()


vars(kernel).update(Operand=kernel.KernelOperand, Step=kernel.StrideClass)
vars(node).update(Kind=lambda name: getattr(node, name.upper()))
vars(timing).update(Span=_Span)
node.Form.source_strides = property(fset=_fill_in)  # type: ignore[attr-defined]


def _no_reasons(*facts: Any) -> dict[int, Any]:
    return {}


def _place(file: str, line: int) -> Forced:
    return Forced(file, line, SourceLine(file, line))


class Profile(profile.Profile):
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__class__ = profile.Profile  # type: ignore[assignment]
        profile.Profile.__init__(self, Capture(_no_reasons, ()))
        self._dropped_spans, self._origin = state["dropped_spans"], state["_origin"]
        self._descriptions = state["_descriptions"]
        for (work, file, line, _), total in state["_totals"].items():
            if type(work) is PlannedLaunch:
                object.__setattr__(work, "device", work.graph.forms[0].device)
            own = self._totals[work, _place(file, line)]
            own.calls += total.calls
            own.seconds += total.seconds
            own.compile_seconds += total.compile_seconds
        for spans in state["_compiled"].values():
            compiles = [(span.work, _place(span.file, span.line), span.seconds) for span in spans]
            self._compiled[Clock(), spans[0].work.kernel] = compiles
        clocks: dict[int, Clock] = {}
        for work, file, line, thread, *times in state["_spans"]:
            clock = clocks.setdefault(thread, Clock())
            clock.native_id = thread
            self._spans += work, _place(file, line), clock, *times
        # It kept no wall time, and only lazyt's own work.
        lines = self.lines
        self._copied = lines, sum(line.seconds for line in lines)
