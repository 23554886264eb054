"""The backward pass: from a tape's values to expressions for their gradients."""

from math import prod

from lazyt.functions.rearranging import flip, pad
from lazyt.ir import layout, views
from lazyt.ir.derivatives import summed_to
from lazyt.ir.kinds import no_rule
from lazyt.ir.layout import Shape
from lazyt.ir.node import STORE, VIEW, Form, Node, index_form, scalar
from lazyt.runtime.tape import Tape, TapeValue
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.grad.passes import (
    CustomCall,
    CustomResult,
    Pass,
    as_tensor,
    filled_like,
    steps_to,
    whole_of,
)

_SELECTING = ("where", "concat", "constant")  # the ops that choose among their arguments


class Backward(Pass):
    def __init__(self, tape: Tape) -> None:
        super().__init__(tape)
        self._selected: set[TapeValue] = set()  # whose gradient has been through a `where`

    def add(self, value: TapeValue, gradient: Tensor) -> None:
        form = whole_of(value)[0]
        gradient = gradient if form.dtype.kind == "c" else gradient.real
        gradient = summed_to(gradient, form.shape).astype(form.dtype, copy=False)
        if value in self._own:
            self.derivatives[value] += gradient
        else:
            self.derivatives[value] = (
                self.derivatives[value] + gradient if value in self.derivatives else gradient
            )

    def run(self) -> None:
        """Carry the gradients back to the sources, which are all that is left."""
        for value in reversed(steps_to(self.derivatives)):
            if not value.parents or not (value in self.derivatives or value in self._of_results):
                continue
            self.arrive_at(value)
            self.pause_at(value)
            if value in self._selected or value.form.op in _SELECTING:
                self._selected.update(parent for parent in value.parents if parent)
            if isinstance(value, CustomCall):
                self._custom_call(value)
            elif isinstance(value, CustomResult):
                self._custom_result(value)
            elif value.form.kind is STORE:
                self._store(value)
            elif value.form.kind is VIEW:
                self._view(value, self.derivatives[value])
            else:
                self._computed(value)
            self.derivatives.pop(value, None)

    def _computed(self, value: TapeValue) -> None:
        form, flow = self.flow_of(value, self.derivatives[value], value in self._selected)
        for number, parent in enumerate(value.parents):
            if parent and (gradient := form.kind.derivative(form, number, flow)) is not None:
                self.prepare(gradient)
                self.add(parent, gradient)

    def _custom_result(self, value: CustomResult) -> None:
        call, captured = value.parents
        assert call
        self._of_results.setdefault(call, {})[value.index] = self.derivatives[value]
        if captured:
            self.add(captured, self.derivatives[value])

    def _custom_call(self, call: CustomCall) -> None:
        known = self._of_results.pop(call)
        cotangents = [filled_like(form, known.get(index)) for index, form in enumerate(call.result_forms)]
        for parent, found in zip(
            call.parents, call.pullback(self.residuals_of(call), cotangents), strict=True
        ):
            if parent and found is not None:
                self.add(parent, found)

    def _part(self, value: TapeValue, form: Form, offset: int) -> Tensor:
        """A writable view of a value's gradient."""
        whole, origin = whole_of(value)
        if value not in self._own:
            so_far = self.derivatives[value]._node if value in self.derivatives else scalar(0, whole.dtype)
            order = layout.memory_order(whole.strides)
            self.derivatives[value] = wrap(
                views.converted(so_far, whole.dtype, whole.shape, order, device=whole.device)
            )
            self._own.add(value)
        return wrap(
            views.view(self.derivatives[value].eval()._node, form.shape, form.strides, origin + offset)
        )

    def _store(self, value: TapeValue) -> None:
        old, written = value.parents
        if layout.may_overlap_itself(value.form.shape, value.form.strides, value.form.dtype.itemsize):
            raise no_rule("a write to an array that overlaps itself")
        part = self._part(value, value.form, value.offset)
        if written:
            self.add(written, part.copy("K"))
        if old:
            part[...] = 0
            if old not in self.derivatives:
                self.derivatives[old] = self.derivatives[value]
                self._own.add(old)
            else:
                self.add(old, self.derivatives[value])

    def _view(self, value: TapeValue, gradient: Tensor) -> None:
        (base,), form = value.parents, value.form
        assert base
        if not form.size:
            return
        whole, origin = whole_of(base)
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
            sums = gradient._summed_at(as_tensor(places, form.device) + (origin + start) // size, whole.size)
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
