"""The loop for one stored node, grown from that node downwards and then written out."""

from collections import Counter
from functools import partial, reduce

from lazyt.fuse import thresholds
from lazyt.fuse.loop import Loop
from lazyt.fuse.scatters import scatter_instruction
from lazyt.ir.access import LoopAxes, Read
from lazyt.ir.body import Body, Term, pruned
from lazyt.ir.dtypes import INT64
from lazyt.ir.graph import Graph
from lazyt.ir.kernel import Reference
from lazyt.ir.layout import Shape, Strides
from lazyt.ir.node import INDEX, REDUCTION, SCALAR


class Draft:
    def __init__(
        self, graph: Graph, slot: int, extents: Shape, reduced: tuple[bool, ...], written: Strides
    ) -> None:
        self.graph, self.slot = graph, slot
        self.axes, self.reduced, self.written = LoopAxes(extents), reduced, written
        self._computed: dict[Read, list[Read]] = {}  # each before its arguments
        self._loaded: set[Read] = set()  # unless they are expanded later
        self._cost = 0

    def _after(self, expansions: dict[Read, list[Read]]) -> tuple[set[Read], int]:
        forms = self.graph.forms
        wanted = (
            read for reads in expansions.values() for read in reads if forms[read.slot].kind is not SCALAR
        )
        added = sum(
            len(reads) if forms[read.slot].kind is REDUCTION else forms[read.slot].cost
            for read, reads in expansions.items()
        )
        return self._loaded.difference(expansions).union(wanted), self._cost + added

    def has_room(self, expansions: dict[Read, list[Read]], counts_arrays: bool) -> bool:
        loaded, cost = self._after(expansions)
        is_wide = counts_arrays and len({read.slot for read in loaded}) >= thresholds.MAX_ARRAYS
        return not is_wide and len(loaded) < thresholds.MAX_OPERANDS and cost <= thresholds.MAX_COST

    def expand(self, expansions: dict[Read, list[Read]]) -> None:
        """Compute these values in the loop, from the given reads."""
        self._loaded, self._cost = self._after(expansions)
        self._computed.update(expansions)

    def finish(self) -> Loop:
        body = Body()
        terms: dict[Read, Term] = {}
        stack = list(self._computed)
        while stack:
            read = stack.pop()
            if missing := [each for each in self._inputs(read) if each not in terms]:
                stack += [read, *reversed(missing)]
            elif read not in terms:
                terms[read] = self._value(body, read, terms)
        result = terms[next(iter(self._computed))]
        # Some ops ignore their argument, such as isnan of an integer.
        instructions, numbers = pruned(body.instructions, [result.number])
        stores = {Reference(self.slot, 0, self.written): numbers[result.number]}
        return Loop(self.axes.extents, self.reduced, instructions, stores)

    def _inputs(self, read: Read) -> list[Read]:
        if read in self._computed:
            return self._computed[read]
        return [self.axes.mapped[number].position for number, _ in read.access.mapped]

    def _value(self, body: Body, read: Read, terms: dict[Read, Term]) -> Term:
        form = self.graph.forms[read.slot]
        if read not in self._computed:
            return (
                body.scalar(read.slot, form.dtype) if form.kind is SCALAR else self._load(body, read, terms)
            )
        args = [terms[each] for each in self._computed[read]]
        if form.scatters:
            return scatter_instruction(self.graph, read.slot, body, args)
        if read.slot == self.slot and form.kind is REDUCTION and any(self.reduced):
            return body.reduce(form.op, body.cast(args[0], form.operand_dtypes[0]))
        return form.kind.instructions(form, body, args)

    def _load(self, body: Body, read: Read, terms: dict[Read, Term]) -> Term:
        """Along an index map, the position goes into the strides, so that only the shift is computed."""
        form, (offset, strides, mapped) = self.graph.forms[read.slot], read.access
        unit = INT64.itemsize if form.kind is INDEX else 1  # of the shifts
        shifts, pending = [], Counter(dict(mapped))
        while pending:
            number = max(pending)  # an axis depends only on earlier ones
            axis, stride = self.axes.mapped[number], pending.pop(number)
            position, inner = terms[axis.position], axis.position.access
            if axis.map is None:
                factor = body.launch_constant(stride // unit, axis.position.slot)
                shifts.append(body("multiply", position, factor))
                continue
            shifts.append(axis.map.shift(body, position, axis.argument, stride // unit))
            offset += stride * inner.offset // INT64.itemsize
            pairs = zip(strides, inner.strides, strict=True)
            strides = tuple(own + stride * step // INT64.itemsize for own, step in pairs)
            pending.update({other: stride * step // INT64.itemsize for other, step in inner.mapped})
        reference, total = Reference(read.slot, offset, strides), partial(reduce, partial(body, "add"))
        if form.kind is INDEX:
            return total(shifts, body.add("load", INT64, detail=reference))
        return body.add("load", form.dtype, [total(shifts)] if shifts else [], reference)
