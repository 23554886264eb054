"""The loop for one stored node, grown from that node downwards and then written out."""

from functools import reduce
from typing import NamedTuple

from lazyt.fuse import thresholds
from lazyt.fuse.loop import Loop
from lazyt.ir.access import Access
from lazyt.ir.body import Body, Term, pruned
from lazyt.ir.dtypes import INT64
from lazyt.ir.float16 import accumulated_in
from lazyt.ir.graph import Graph
from lazyt.ir.kernel import Reference
from lazyt.ir.layout import Shape, Strides
from lazyt.ir.node import GATHER, POINTWISE, REDUCTION, SCALAR, Form
from lazyt.ir.reductions import REDUCTIONS, Accumulation


class Read(NamedTuple):
    slot: int
    access: Access


class Draft:
    def __init__(
        self, graph: Graph, slot: int, extents: Shape, reduced: tuple[bool, ...], written: Strides
    ) -> None:
        self.graph, self.slot = graph, slot
        self.extents, self.reduced, self.written = extents, reduced, written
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

    def has_room(self, expansions: dict[Read, list[Read]]) -> bool:
        loaded, cost = self._after(expansions)
        arrays = len({read.slot for read in loaded})
        return (
            arrays < thresholds.MAX_ARRAYS
            and len(loaded) < thresholds.MAX_OPERANDS
            and cost <= thresholds.MAX_COST
        )

    def expand(self, expansions: dict[Read, list[Read]]) -> None:
        """Compute these values in the loop, from the given reads."""
        self._loaded, self._cost = self._after(expansions)
        self._computed.update(expansions)

    def finish(self) -> Loop:
        body, forms = Body(), self.graph.forms
        terms: dict[Read, Term] = {}

        def value(read: Read) -> Term:
            if read in terms:
                return terms[read]
            if forms[read.slot].kind is SCALAR:
                return body.scalar(read.slot, forms[read.slot].dtype)
            return body.add("load", forms[read.slot].dtype, detail=Reference(read.slot, *read.access))

        for read, reads in reversed(self._computed.items()):
            form, args = forms[read.slot], [value(each) for each in reads]
            if form.kind is GATHER:
                term = body.add("load", form.dtype, args[1:], Reference(reads[0].slot, *reads[0].access))
            elif form.kind is POINTWISE:
                term = body(form.op, *map(body.cast, args, form.operand_dtypes))
            elif form.kind is REDUCTION:
                args = [body.cast(arg, form.operand_dtypes[0]) for arg in args]
                loops = read.slot == self.slot and any(self.reduced)
                term = body.reduce(form.op, args[0]) if loops else _unrolled(body, form, args)
            else:
                term = args[0]
            terms[read] = term
        # Some ops ignore their argument, such as isnan of an integer.
        instructions, numbers = pruned(body.instructions, [term.number])
        stores = {Reference(self.slot, 0, self.written): numbers[term.number]}
        return Loop(self.extents, self.reduced, instructions, stores)


def _unrolled(body: Body, form: Form, terms: list[Term]) -> Term:
    reduction = REDUCTIONS[form.op]
    if reduction.finds_position:
        return _position(body, reduction.beats, terms)
    terms = [body.cast(term, accumulated_in(form.op, form.dtype)) for term in terms]
    is_float_sum = reduction.accumulation(form.dtype) is Accumulation.ACCURATE_SUM
    while is_float_sum and len(terms) >= thresholds.SHORT_REDUCTION:  # below that, NumPy adds in order too
        pairs = [body("add", a, b) for a, b in zip(terms[::2], terms[1::2], strict=False)]
        terms = pairs + terms[2 * len(pairs) :]
    total = reduce(lambda a, b: body(reduction.combine, a, b), terms)
    if is_float_sum:
        total = body("add", total, 0)  # NumPy starts from 0.0, so a sum is never -0.0
    return body.cast(total, form.dtype)


def _position(body: Body, beats: str, terms: list[Term]) -> Term:
    """Of the first extreme, or the first NaN."""
    best, position = terms[0], body.literal(0, INT64)
    for index, term in enumerate(terms[1:], 1):
        first_nan = body("bitwise_and", body("isnan", term), body("logical_not", body("isnan", best)))
        better = body("bitwise_or", body(beats, term, best), first_nan)
        best, position = body("where", better, term, best), body("where", better, index, position)
    return position
