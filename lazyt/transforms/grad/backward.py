"""The backward pass: from a tape's values to expressions for their gradients."""

from dataclasses import replace
from itertools import zip_longest
from math import prod

from lazyt.functions.rearranging import flip, pad
from lazyt.ir import layout, views
from lazyt.ir.derivatives import summed_to
from lazyt.ir.dtypes import DType
from lazyt.ir.kinds import Flow, no_rule
from lazyt.ir.layout import Shape
from lazyt.ir.node import CALL, STORE, VIEW, Form, Node, index_form, scalar
from lazyt.runtime.device import Device
from lazyt.runtime.tape import TapeValue
from lazyt.tensor.tensor import Tensor, wrap

_SELECTING = ("where", "concat", "constant")  # the ops that choose among their arguments


def _tensor(node: Node, device: Device, dtype: DType | None = None) -> Tensor:
    form = node.form
    if (dtype is None or dtype is form.dtype) and form.device:
        return wrap(node)
    return wrap(
        views.converted(node, form.dtype if dtype is None else dtype, form.shape, form.order(), device=device)
    )


def _whole(value: TapeValue) -> tuple[Form, int]:
    """The layout of a value's gradient, and where in that the offset 0 lies."""
    memory = value.memory
    if memory is None or memory.is_result:
        return (memory.form if memory else value.form), 0
    form, size = memory.form, memory.form.dtype.itemsize
    zeros = views.converted(
        scalar(0, form.dtype), form.dtype, ((memory.high - memory.low) // size,), (0,), device=form.device
    )
    return zeros.form, -memory.low


class Backward:
    def __init__(self) -> None:
        self.gradients: dict[TapeValue, Tensor] = {}
        self._own: set[TapeValue] = set()  # whose gradient has its layout and is ours to write to
        self._selected: set[TapeValue] = set()  # whose gradient has been through a `where`

    def add(self, value: TapeValue, gradient: Tensor) -> None:
        form = _whole(value)[0]
        gradient = gradient if form.dtype.kind == "c" else gradient.real
        gradient = summed_to(gradient, form.shape).astype(form.dtype, copy=False)
        if value in self._own:
            self.gradients[value] += gradient
        else:
            self.gradients[value] = self.gradients[value] + gradient if value in self.gradients else gradient

    def run(self) -> None:
        """Carry the gradients back to the sources, which are all that is left."""
        steps, stack = set(self.gradients), list(self.gradients)
        while stack:
            found = {parent for parent in stack.pop().parents if parent} - steps
            steps |= found
            stack += found
        for value in sorted(steps, key=lambda each: -each.serial):
            if not value.parents or value not in self.gradients:
                continue
            if value in self._selected or value.form.op in _SELECTING:
                self._selected.update(parent for parent in value.parents if parent)
            if value.form.kind is STORE:
                self._store(value)
            elif value.form.kind is VIEW:
                self._view(value, self.gradients[value])
            else:
                self._computed(value)
            del self.gradients[value]

    def _computed(self, value: TapeValue) -> None:
        form = replace(value.form, kind=CALL, op=value.call) if value.call else value.form
        args = [
            _tensor(arg, form.device, dtype) for arg, dtype in zip_longest(value.args, form.operand_dtypes)
        ]
        call = value.details and value.details._replace(
            results=[*map(wrap, value.details.results)], shared={}
        )
        result = value.node and wrap(value.node)
        flow = Flow(self.gradients[value], result, args, value in self._selected, call)
        for number, parent in enumerate(value.parents):
            if parent and (gradient := form.kind.derivative(form, number, flow)) is not None:
                self.add(parent, gradient)

    def _part(self, value: TapeValue, form: Form, offset: int) -> Tensor:
        """A writable view of a value's gradient."""
        whole, origin = _whole(value)
        if value not in self._own:
            so_far = self.gradients[value]._node if value in self.gradients else scalar(0, whole.dtype)
            order = layout.memory_order(whole.strides)
            self.gradients[value] = wrap(
                views.converted(so_far, whole.dtype, whole.shape, order, device=whole.device)
            )
            self._own.add(value)
        return wrap(views.view(self.gradients[value].eval()._node, form.shape, form.strides, origin + offset))

    def _store(self, value: TapeValue) -> None:
        old, written = value.parents
        if layout.may_overlap_itself(value.form.shape, value.form.strides, value.form.dtype.itemsize):
            raise no_rule("a write to an array that overlaps itself")
        part = self._part(value, value.form, value.offset)
        if written:
            self.add(written, part.copy("K"))
        if old:
            part[...] = 0
            if old not in self.gradients:
                self.gradients[old] = self.gradients[value]
                self._own.add(old)
            else:
                self.add(old, self.gradients[value])

    def _view(self, value: TapeValue, gradient: Tensor) -> None:
        (base,), form = value.parents, value.form
        assert base
        if not form.size:
            return
        whole, origin = _whole(base)
        # Without the axes that repeat, reversed axes or axes of extent 1, slowest first.
        axes = [
            axis for axis in layout.memory_order(form.strides) if form.shape[axis] > 1 and form.strides[axis]
        ]
        gradient = summed_to(gradient, tuple(n if axis in axes else 1 for axis, n in enumerate(form.shape)))
        gradient = flip(gradient, [axis for axis in axes if form.strides[axis] < 0])
        shape, strides = tuple(form.shape[a] for a in axes), tuple(abs(form.strides[a]) for a in axes)
        gradient = gradient.transpose([*axes, *(a for a in range(gradient.ndim) if a not in axes)]).reshape(
            shape
        )
        start, size = form.offset + form.span[0], form.dtype.itemsize

        if layout.may_overlap_itself(shape, strides, size):
            places = Node(index_form(shape, tuple(stride // size for stride in strides)))
            sums = gradient._summed_at(_tensor(places, form.device) + (origin + start) // size, whole.size)
            self.add(base, _laid_out_as(sums, whole))
        elif prod(shape) == whole.size:
            self.add(base, _laid_out_as(gradient, whole))
        elif 8 * prod(shape) >= whole.size and (box := _box(shape, strides, origin + start, whole)):
            self.add(base, _laid_out_as(pad(gradient.reshape(box[0]), box[1]), whole))
        else:
            part = self._part(base, views.view(gradient._node, shape, strides).form, start)
            part += gradient


def _laid_out_as(elements: Tensor, whole: Form) -> Tensor:
    """From all the elements of a dense array, in the order of its memory."""
    order = layout.memory_order(whole.strides)
    slowest_first = elements.reshape([whole.shape[axis] for axis in order])
    return slowest_first.transpose([order.index(axis) for axis in range(len(order))])


def _box(
    shape: Shape, strides: Shape, start: int, whole: Form
) -> tuple[list[int], list[tuple[int, int]]] | None:
    """If a view is a block of a dense array: its extents, and the margins round it, slowest axis first."""
    along, extents, margins = dict(zip(strides, shape, strict=True)), [], []
    for axis in layout.memory_order(whole.strides):
        length, stride = whole.shape[axis], whole.strides[axis]
        if length > 1:
            before = start // stride % length
            extents.append(along.pop(stride, 1))
            margins.append((before, length - before - extents[-1]))
    return None if along or any(after < 0 for _, after in margins) else (extents, margins)
