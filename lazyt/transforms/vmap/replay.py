"""Does for a whole batch what a journal saw done for one example. Each kind of node says how."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from lazyt.functions.joining import stack
from lazyt.functions.pointwise import where
from lazyt.functions.products import matmul
from lazyt.ir import layout, views
from lazyt.ir.node import CALL, DATA, Form, Node, computed_form, derived
from lazyt.runtime.evaluate import materialized
from lazyt.runtime.journals import OutsideWork
from lazyt.runtime.recording import outside_kernels
from lazyt.runtime.writes import write_scattered
from lazyt.tensor.containers import leaves
from lazyt.tensor.evaluation import eval
from lazyt.tensor.index_maps import positions
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.grad.segments import recomputed_later
from lazyt.transforms.journal import Block, Entry, Invoked, Read
from lazyt.transforms.journal.replay import Replay, laid_out, leading
from lazyt.transforms.vmap import library_calls
from lazyt.transforms.vmap.example import Scope, cannot_map
from lazyt.transforms.vmap.library_calls import Mapped, product


@dataclass(eq=False, kw_only=True)
class Custom(Entry):
    """Work whose entry knows how to do it for a batch: from the operands to what fills its blocks."""

    for_batch: Callable[[list[Tensor], list[bool], int], Sequence[Tensor]]


class Arguments:
    """The `Batch` that a kind's rule is given."""

    def __init__(self, size: int, nodes: list[Node], originals: list[Form]) -> None:
        self.size, self.nodes, self._originals = size, nodes, originals

    def varies(self, number: int) -> bool:
        return bool(leading(self.nodes[number], self._originals[number]))

    def aligned(self, number: int, rank: int) -> Node:
        node = self.nodes[number]
        shape, strides, first = node.form.shape, node.form.strides, int(self.varies(number))
        missing = rank + 1 - len(shape)
        if not (missing and shape and node.form.device):
            return node
        shape = (*shape[:first], *[1] * missing, *shape[first:])
        return views.view(node, shape, (*strides[:first], *[0] * missing, *strides[first:]))

    def node(self, form: Form, args: Sequence[Node], **details: Any) -> Node:
        order = (0, *(axis + 1 for axis in layout.memory_order(form.strides)))
        result = form.operand_dtypes, form.dtype, (self.size, *form.shape), order, form.device
        return derived(computed_form(form.kind, form.op, *result, **details), *args)

    def places_and_values(self, length: int, step: int) -> list[Node]:
        """Of a scatter to `length` places, with each example's `step` places after the one before."""
        places, values = (
            laid_out(node, form, (self.size,)) for node, form in zip(self.nodes, self._originals, strict=True)
        )
        own, starts = wrap(places), wrap(positions(self.size, 0, len(places.form.shape), places.form.device))
        apart = where((own >= 0) & (own < length), own + starts * step, -1)
        return [laid_out(apart._node, self._originals[0], (self.size,)), values]

    def side_by_side(self, form: Form) -> Node:
        (length,) = form.shape
        result = form.operand_dtypes, form.dtype, (self.size * length,), (0,), form.device
        joined = derived(computed_form(form.kind, form.op, *result), *self.places_and_values(length, length))
        return views.reshaped(joined, (self.size, length))

    def one_by_one(self, form: Form) -> Node:
        def example(index: int, number: int) -> Node:
            node = self.nodes[number]
            if not self.varies(number):
                return node
            part, original = views.indexed(node, (index, ...))[0], self._originals[number]
            return materialized(part) if original.kind is DATA else laid_out(part, original, ())

        numbers = range(len(self.nodes))
        results = [derived(form, *(example(index, n) for n in numbers)) for index in range(self.size)]
        return stack([wrap(each).eval() for each in results])._node


class BatchReplay(Replay):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.first = size, (size,)
        self.scopes: list[ExitStack] = []

    def run(self, entries: Sequence[Entry], wanted: Iterable[Block] = ()) -> None:
        try:
            super().run(entries, wanted)
        finally:
            while self.scopes:
                self.scopes.pop().close()

    def repeat(self, entry: Entry) -> None:
        if isinstance(entry, Scope) and entry.opens:
            self.scopes.append(ExitStack())
            self.scopes[-1].enter_context(recomputed_later())
        elif isinstance(entry, Scope):
            self.scopes.pop().close()
        elif isinstance(entry, Custom):
            operands = [wrap(self.node(each)) for each in entry.operands]
            results = entry.for_batch(operands, self._which_vary(entry, operands), self.size)
            for block, result in zip(entry.fills, results, strict=True):
                self.fill(block, result._node)
        else:
            super().repeat(entry)

    def _which_vary(self, entry: Entry, operands: list[Tensor]) -> list[bool]:
        return [now.ndim > len(then.form.shape) for now, then in zip(operands, entry.operands, strict=True)]

    def computed(self, form: Form, args: list[Node], originals: list[Form]) -> Node:
        batch = Arguments(self.size, args, originals)
        varies = list(map(batch.varies, range(len(args))))
        if form.kind is CALL:
            a, b = (Mapped(wrap(arg)) if each else wrap(arg) for arg, each in zip(args, varies, strict=True))
            return (product(a, b) if any(varies) else matmul(a, b))._node
        return form.kind.batched(form, batch) if any(varies) else derived(form, *args)

    def store(self, target: Read, args: list[Node], originals: list[Form]) -> None:
        if not target.form.op:
            return super().store(target, args, originals)
        self.values[target.block].eval()
        rows, size = self.node(target), target.form.dtype.itemsize
        length, step = target.form.size, rows.form.strides[0] // size
        memory = views.view(rows, ((self.size - 1) * step + length,), (size,))
        scattered = Arguments(self.size, args, originals).places_and_values(length, step)
        return write_scattered(memory, target.form.op, *scattered)

    def invoked(self, entry: Invoked, operands: list[Tensor]) -> Sequence[Tensor]:
        call, varies = entry.call, self._which_vary(entry, operands)
        if isinstance(call, OutsideWork):
            eval(*operands)
            if call.for_batch:
                return list(map(wrap, call.for_batch(*(each._node for each in operands))))
        else:
            given = [Mapped(each) if v else each for each, v in zip(operands, varies, strict=True)]
            if (result := library_calls.for_batch(call, given)) is not NotImplemented:
                return self._checked(entry, [each for each in leaves(result) if each is not None], self.first)
        return self._one_by_one(entry, operands, varies)

    def _one_by_one(self, entry: Invoked, operands: list[Tensor], varies: list[bool]) -> list[Tensor]:
        def example(index: int, tensor: Tensor, form: Form) -> Tensor:
            return tensor[index] if form.is_scalar else tensor[index, ...]

        call, forms, rows = entry.call, [each.form for each in entry.operands], []
        eval(*operands)
        for index in range(self.size):
            given = [
                example(index, each, form) if v else each
                for each, form, v in zip(operands, forms, varies, strict=True)
            ]
            if isinstance(call, OutsideWork):
                made = list(
                    map(wrap, outside_kernels(call.function, *(materialized(g._node) for g in given)))
                )
            else:
                made = [each for each in leaves(call.on(given)) if each is not None]
            rows.append(self._checked(entry, made, ()))
        return [stack(column) for column in zip(*rows, strict=True)]

    def _checked(self, entry: Invoked, results: list[Any], first: tuple[int, ...]) -> list[Tensor]:
        found = [(each.shape, each.dtype) if isinstance(each, Tensor) else None for each in results]
        if found != [((*first, *form.shape), form.dtype) for form in entry.forms]:
            raise cannot_map("makes an array whose shape or dtype depends on a mapped value", entry.line)
        return results
