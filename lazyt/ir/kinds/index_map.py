"""Nodes that put linear pieces of their sources end to end along one axis: rolls, pads and joins.

The first argument holds the positions along that axis. The others are the sources, which broadcast.
`Form.op` is "roll", "concat", or a pad's mode.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Any, NamedTuple

from lazyt.ir import phrases
from lazyt.ir.access import MappedAxis, Read, Visit
from lazyt.ir.body import Body, Term
from lazyt.ir.dtypes import BOOL
from lazyt.ir.kinds import Batch, Flow, Kind

if TYPE_CHECKING:
    from lazyt.ir.node import Form, Node


class Piece(NamedTuple):
    argument: int
    start: int  # in that argument
    step: int  # 1, 0 or -1
    length: int

    @property
    def covered(self) -> slice:
        """The elements that it shows."""
        last = self.start + self.step * (self.length - 1)
        return slice(min(self.start, last), max(self.start, last) + 1)


class AxisMap(NamedTuple):
    axis: int
    pieces: tuple[Piece, ...]

    def placed(self) -> Iterator[tuple[int, Piece]]:
        """Each piece, with the position at which it begins."""
        first = 0
        for piece in self.pieces:
            yield first, piece
            first += piece.length

    def key(self, part: slice) -> tuple[slice, ...]:
        return (*[slice(None)] * self.axis, part)

    def chosen(self, k: Body, position: Term, terms: dict[int, Term]) -> Term:
        """Of the terms for some pieces, by number, that of the piece in which the position lies."""
        ends = [first + piece.length for first, piece in self.placed()]
        *earlier, (_, result) = terms.items()
        for number, term in reversed(earlier):
            if term != result:
                end = k.launch_constant(ends[number], (self, "end", number))
                result = k("where", k.add("precedes", BOOL, [position, end]), term, result)
        return result

    def shift(self, k: Body, position: Term, argument: int, stride: int) -> Term:
        """How far the place that is read in an argument lies from the position, times `stride`."""
        shifts = {}
        for number, (first, piece) in enumerate(self.placed()):
            if piece.argument == argument:
                shift = k.launch_constant((piece.start - piece.step * first) * stride, (self, stride, number))
                if piece.step != 1:
                    slope = k.launch_constant((piece.step - 1) * stride, (self, "slope"))
                    shift = k("add", shift, k("multiply", position, slope))
                shifts[number] = shift
        return self.chosen(k, position, shifts)


def repeats_along(source: Form, axis: int) -> bool:
    return not source.shape or source.shape[axis] == 1


class IndexMap(Kind):
    def cost(self, form: Form) -> int:
        pieces = form.map.pieces
        return 1 + len(pieces) + len({piece.argument for piece in pieces})

    def reads(self, form: Form, visit: Visit) -> list[Read]:
        axis, position = form.map.axis, visit.read(0)
        reads = [position]
        for number, source in enumerate(visit.arguments[1:], 1):
            if repeats_along(source, axis):
                reads.append(visit.read(number))
                continue
            strides = tuple(0 if each == axis else step for each, step in enumerate(visit.strides(number)))
            mapped = MappedAxis(source.shape[axis], position, form.map, number)
            reads.append(visit.along(visit.read(number, strides), mapped, source.strides[axis]))
        return reads

    def instructions(self, form: Form, k: Body, terms: list[Term]) -> Term:
        values = (k.cast(terms[piece.argument], form.dtype) for piece in form.map.pieces)
        return form.map.chosen(k, terms[0], dict(enumerate(values)))

    def derivative(self, form: Form, number: int, flow: Flow) -> Any:
        gradient, source, (axis, pieces) = flow.gradient, flow.arguments[number], form.map
        xp = gradient.__array_namespace__()
        if form.op == "roll":
            return xp.roll(gradient, -pieces[0].length, axis)
        extent, parts = source.shape[axis] if source.ndim else 1, []
        for first, piece in form.map.placed():
            if piece.argument == number and piece.length:
                part = gradient[form.map.key(slice(first, first + piece.length))]
                if piece.step != 1:
                    part = xp.flip(part, axis) if piece.step else part.sum(axis, keepdims=True)
                margins = piece.covered.start, extent - piece.covered.stop
                parts.append(xp.pad(part, {axis: margins}) if any(margins) else part)
        return reduce(add, parts)

    def batched(self, form: Form, batch: Batch) -> Node:
        sources = [batch.aligned(number, len(form.shape)) for number in range(1, len(batch.nodes))]
        return batch.node(form, [batch.nodes[0], *sources], map=form.map._replace(axis=form.map.axis + 1))

    def notation(self, form: Form, arguments: list[Form]) -> phrases.Phrase:
        (axis, pieces), sources = form.map, range(1, len(arguments))
        along = [f"axis={axis}"] * (len(form.shape) > 1)
        if form.op == "roll":
            return phrases.call("roll", sources, str(pieces[0].length), *along)
        if form.op == "concat":
            listed = f"[{', '.join('{}' for _ in sources)}]"
            return phrases.Phrase(f"concat({', '.join([listed, *along])})", tuple(sources))
        # The array is the first source. A constant pad has a scalar for each side that has a width.
        sides = (pieces[0], pieces[-1])
        widths = tuple(0 if form.op == "constant" and side.argument == 1 else side.length for side in sides)
        text = "{{" + f"{axis}: {widths}" + "}}" if along else str(widths)
        if form.op != "constant":
            return phrases.call("pad", [1], text, repr(form.op))
        values = "{}" if len(sources) == 2 else "({}, {})"
        return phrases.Phrase(f"pad({{}}, {text}, constant_values={values})", tuple(sources))
