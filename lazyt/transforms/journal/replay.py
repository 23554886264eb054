"""Does the work of a journal again, as ordinary tensor code that any open trace follows.

A value may have one axis more than it had, in front. Behind that axis it has the strides that it had, so the
journal's views and writes still apply.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from lazyt.ir import layout, views
from lazyt.ir.layout import Shape
from lazyt.ir.node import DATA, STORE, VIEW, Form, Node, scalar
from lazyt.runtime.evaluate import materialized, owner
from lazyt.runtime.pending import MAX_OPERATIONS
from lazyt.runtime.tape import is_marked, mark_of, marked
from lazyt.runtime.writes import write, write_scattered
from lazyt.tensor.evaluation import eval
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.journal import Adoption, Block, Entry, Evaluation, Invoked, Operand, Read


def leading(node: Node, form: Form) -> Shape:
    """The extents that it has before those of `form`."""
    return node.form.shape[: len(node.form.shape) - len(form.shape)]


def view_within(node: Node, whole: Form, part: Form, offset: int) -> Node:
    """The view of `node` that `part` was of `whole`."""
    if (part.shape, part.strides, part.dtype, offset) == (whole.shape, whole.strides, whole.dtype, 0):
        return node
    if part.dtype is not whole.dtype and (whole.dtype.kind, part.dtype.kind) != ("c", "f"):
        node = materialized(node)
    first = leading(node, whole)
    strides = (*node.form.strides[: len(first)], *part.strides)
    return views.view(node, (*first, *part.shape), strides, offset, dtype=part.dtype)


def _has_strides_of(node: Node, form: Form) -> bool:
    own = node.form.strides[len(leading(node, form)) :]
    return all(n == 1 or a == b for n, a, b in zip(form.shape, own, form.strides, strict=True))


def laid_out(node: Node, form: Form, first: Shape) -> Node:
    """A copy with the strides of `form`, broadcast to the extents `first` before those."""
    order, size = layout.memory_order(form.strides), form.dtype.itemsize
    shape, rank = (*first, *form.shape), len(first)
    if layout.is_dense(form.shape, form.strides, order, size):
        order = (*range(rank), *(axis + rank for axis in order))
        return views.converted(node, form.dtype, shape, order, form.is_scalar and not first, form.device)
    low, high = form.span
    room = (*first, -((low - high) // size))
    memory = views.converted(scalar(0, form.dtype), form.dtype, room, (*range(rank + 1),), device=form.device)
    target = views.view(materialized(memory), shape, (*memory.form.strides[:rank], *form.strides), -low)
    write(target, node)
    return target


def _uncopied(node: Node) -> Node:
    """The data of which this is a pending copy, if no tape would tell them apart."""
    form, args = node.form, node.args
    if form.op != "cast" or len(args) != 1 or is_marked(node):
        return node
    inner = args[0].form
    is_alike = (inner.shape, inner.strides, inner.dtype) == (form.shape, form.strides, form.dtype)
    if not is_alike or inner.swapped or inner.is_scalar != form.is_scalar:
        return node
    original = _uncopied(args[0])
    return original if original.form.kind is DATA else node


class Replay(ABC):
    first: Shape = ()  # the extents that followed memory has before its own

    def __init__(self) -> None:
        self.values: dict[Block, Tensor] = {}  # as tensors, so that writes protect them

    @abstractmethod
    def computed(self, form: Form, args: list[Node], originals: list[Form]) -> Node:
        """The counterpart of a node that is no view, from those of its arguments."""

    @abstractmethod
    def invoked(self, entry: Invoked, operands: list[Tensor]) -> Sequence[Tensor]: ...

    def run(self, entries: Sequence[Entry], wanted: Iterable[Block] = ()) -> None:
        """Only the entries that matter. Each block is let go after its last use, unless it is wanted."""
        self.needed, steps = set(wanted), []
        for entry in reversed(entries):
            if entry.is_effect or not self.needed.isdisjoint(entry.fills):
                used = [*entry.fills, *(each.block for each in entry.operands if isinstance(each, Read))]
                steps.append((entry, [block for block in used if block not in self.needed]))
                self.needed.update(used)
        for entry, finished in reversed(steps):
            self.repeat(entry)
            for block in finished:
                self.values.pop(block, None)

    def repeat(self, entry: Entry) -> None:
        if isinstance(entry, Evaluation):
            self.evaluation(entry)
        elif isinstance(entry, Adoption):
            (block,), contents = entry.fills, self.node(entry.operands[0])
            if block.is_written or not _has_strides_of(contents, block.form):
                contents = laid_out(contents, block.form, self.first)
            self.values[block] = wrap(contents)
        else:
            assert isinstance(entry, Invoked)
            results = self.invoked(entry, [wrap(self.node(each)) for each in entry.operands])
            for own, result in zip(entry.results, results, strict=False):
                if own:
                    self.fill(own, result._node)

    def fill(self, block: Block, node: Node) -> None:
        """With a value that nothing else has."""
        is_ready = _has_strides_of(node, block.form) and not (node.form.readonly or node.form.swapped)
        self.values[block] = wrap(node if is_ready else laid_out(node, block.form, leading(node, block.form)))

    def constant(self, node: Node) -> Node:
        """A held copy that has not been made still has its original."""
        args = node.args
        return args[0] if args and not mark_of(node) else node

    def node(self, operand: Operand) -> Node:
        if isinstance(operand, Node):
            return self.constant(operand)
        block, form, offset = operand
        return view_within(self.values[block]._node, block.form, form, offset)

    def evaluation(self, entry: Evaluation) -> None:
        forms, arguments = entry.graph.forms, entry.graph.args
        nodes = dict(zip(entry.leaves, map(self.node, entry.operands), strict=True))
        for slot in entry.computed:
            form, args = forms[slot], [nodes[arg] for arg in arguments[slot]]
            if not form.size:
                nodes[slot] = views.shaped_like(scalar(0, form.dtype), form)
            elif form.kind is VIEW:
                nodes[slot] = view_within(args[0], forms[arguments[slot][0]], form, form.offset)
            elif form.kind is not STORE:
                nodes[slot] = self.computed(form, args, [forms[arg] for arg in arguments[slot]])
            if slot in entry.marks:
                marked(nodes[slot], entry.marks[slot])
        runs_now = self.runs_now(entry)
        for slot, block in entry.results.items():
            node = nodes[slot]
            if runs_now:  # or it might run alone, for being long
                node.depth = 0
            if slot in entry.leaves:
                node = laid_out(node, block.form, leading(node, block.form))
            self.fill(block, node if block.is_written else self._shared(node))
        for slot, target in entry.stores.items():
            self.store(target, [nodes[arg] for arg in arguments[slot]], [forms[a] for a in arguments[slot]])
        if runs_now:
            eval(*(self.values[block] for block in entry.results.values()))

    def runs_now(self, entry: Evaluation) -> bool:
        """Otherwise its results wait, and fuse with what reads them."""
        return 2 * len(entry.computed) >= MAX_OPERATIONS

    def _shared(self, node: Node) -> Node:
        """A copy need not be made of data that will not change."""
        if (original := _uncopied(node)) is node:
            return node
        changing = (owner(each._node).buffer for block, each in self.values.items() if block.is_written)
        return node if any(buffer is original.buffer for buffer in changing) else original

    def store(self, target: Read, args: list[Node], originals: list[Form]) -> None:
        values = [wrap(arg) for arg in args]  # which computing the target must not disturb
        self.values[target.block].eval()
        if target.form.op:
            write_scattered(self.node(target), target.form.op, *(each._node for each in values))
        else:
            write(self.node(target), values[0]._node)
