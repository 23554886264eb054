"""A tracer that remembers, for reports, which lines it followed and why it could go no further."""

import operator
from typing import Any

import numpy as np

from lazyt.reports.reasons import package_of
from lazyt.runtime.timing import Extent, SourceLine
from lazyt.transforms.fused.boundaries import Stop, stop_at
from lazyt.transforms.fused.tracer import TracedFrame, Tracer
from lazyt.transforms.fused.values import Real


class Trail(Tracer):
    def __init__(self, frame: TracedFrame, variables: Any, stack: list[Any]) -> None:
        super().__init__(frame, variables, stack)
        # For each step of the recipe: the top frame's line, and those of the user's helpers beneath it.
        self._step_lines: list[tuple[SourceLine, ...]] = []
        self._element_lines: set[SourceLine] = set()  # that read single elements
        self.stop: Stop | None = None
        self._lines: list[SourceLine] = []

    def advance(self, frame: TracedFrame) -> None:
        operation, file = frame.operations[frame.position], frame.code.co_filename
        if frame is not self.top and package_of(file) and file != self.top.code.co_filename:
            return super().advance(frame)  # it counts for the user's line that called it
        operands = frame.stack[len(frame.stack) - operation.takes :]
        self._note_steps()
        self._lines.append(line := SourceLine(file, operation.line or frame.code.co_firstlineno))
        try:
            super().advance(frame)
        except Exception as error:
            self.stop = stop_at(line, operation, operands, error, self.stop)
            raise
        else:
            self._note_steps()
        finally:
            self._lines.pop()
        # An element that is read before any write is no step.
        item = frame.stack[-1] if operation.argument is operator.getitem else None
        if type(item) is Real and issubclass(type(item.value), np.generic):
            self._element_lines.add(line)

    def extent(self, step_count: int, start: SourceLine) -> Extent:
        """Of the region that has these first steps."""
        pairs = zip(self._step_lines[:step_count], self.arrays.sketch.work, strict=False)
        steps = [lines for lines, work in pairs if work.size]  # a view is no work
        lines = [each[0].line for each in steps] or [start.line]
        return Extent(start.file, min(lines), max(lines), tuple({line for each in steps for line in each}))

    def line_sizes(self, step_count: int) -> dict[SourceLine, int]:
        """The elements of the largest array that each line computes with, in these first steps."""
        sizes = dict.fromkeys(self._element_lines, 1)
        for lines, work in zip(self._step_lines[:step_count], self.arrays.sketch.work, strict=False):
            sizes |= {line: max(work.size, sizes.get(line, 0)) for line in lines if work.size}
        return sizes

    def _note_steps(self) -> None:
        if count := len(self.arrays.recipe.steps) - len(self._step_lines):
            self._step_lines += [tuple(self._lines)] * count
