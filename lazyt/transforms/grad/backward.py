"""The backward pass: from a tape's values to expressions for their gradients."""

from collections.abc import Callable, Iterator
from math import prod

from lazyt.functions.rearranging import flip, pad
from lazyt.ir import layout, views
from lazyt.ir.dtypes import INT64, DType
from lazyt.ir.layout import Shape
from lazyt.ir.node import CALL, GATHER, POINTWISE, REDUCTION, STORE, VIEW, Form, Node, index_form, scalar
from lazyt.ir.ops import OPS
from lazyt.ir.reductions import REDUCTIONS
from lazyt.runtime.device import Device
from lazyt.runtime.tape import DifferentiationError, Value
from lazyt.tensor.library import library_call
from lazyt.tensor.pointwise import select
from lazyt.tensor.tensor import Tensor, wrap


def _tensor(node: Node, device: Device, dtype: DType | None = None) -> Tensor:
    form = node.form
    if dtype in (None, form.dtype) and form.device:
        return wrap(node)
    return wrap(
        views.converted(node, form.dtype if dtype is None else dtype, form.shape, form.order(), device=device)
    )


def _summed_to(gradient: Tensor, shape: Shape) -> Tensor:
    """Undo a broadcast."""
    if gradient.shape == shape:
        return gradient
    extra = gradient.ndim - len(shape)
    axes = tuple(
        axis for axis, extent in enumerate(gradient.shape) if extent != (1, *shape)[max(0, axis - extra + 1)]
    )
    return (gradient.sum(axes, keepdims=True) if axes else gradient).reshape(shape)


def _spread_to(gradient: Tensor, shape: Shape) -> Tensor:
    return gradient if gradient.shape == shape else wrap(views.broadcast_to(gradient._node, shape))


def _whole(value: Value) -> tuple[Form, int]:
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
        self.gradients: dict[Value, Tensor] = {}
        self._own: set[Value] = set()  # whose gradient has its layout and is ours to write to
        self._selected: set[Value] = set()  # whose gradient has been through a `where`

    def add(self, value: Value, gradient: Tensor) -> None:
        form = _whole(value)[0]
        gradient = _summed_to(gradient, form.shape).astype(form.dtype, copy=False)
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
            if any(dtype.kind == "c" for dtype in (value.form.dtype, *value.form.operand_dtypes)):
                raise DifferentiationError(
                    f"{value.call or value.form.op} on complex numbers has no derivative rule"
                )
            kind, is_selected = value.form.kind, value in self._selected
            if is_selected or value.form.op == "where":
                self._selected.update(parent for parent in value.parents if parent)
            if kind is STORE:
                self._store(value)
            elif kind is VIEW:
                self._view(value, self.gradients[value])
            else:
                rules = {POINTWISE: _pointwise, GATHER: _gather, REDUCTION: _reduction, CALL: _library}
                rule = _library if value.call else rules[kind]
                for parent, gradient in rule(value, self.gradients[value], is_selected):
                    self.add(parent, gradient)
            del self.gradients[value]

    def _part(self, value: Value, form: Form, offset: int) -> Tensor:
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

    def _store(self, value: Value) -> None:
        old, written = value.parents
        if layout.may_overlap_itself(value.form.shape, value.form.strides, value.form.dtype.itemsize):
            raise DifferentiationError("a write to an array that overlaps itself has no derivative rule")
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

    def _view(self, value: Value, gradient: Tensor) -> None:
        (base,), form = value.parents, value.form
        assert base
        if not form.size:
            return
        whole, origin = _whole(base)
        # Without the axes that repeat, reversed axes or axes of extent 1, slowest first.
        axes = [
            axis for axis in layout.memory_order(form.strides) if form.shape[axis] > 1 and form.strides[axis]
        ]
        gradient = _summed_to(gradient, tuple(n if axis in axes else 1 for axis, n in enumerate(form.shape)))
        gradient = flip(gradient, [axis for axis in axes if form.strides[axis] < 0])
        shape, strides = tuple(form.shape[a] for a in axes), tuple(abs(form.strides[a]) for a in axes)
        gradient = gradient.transpose([*axes, *(a for a in range(gradient.ndim) if a not in axes)]).reshape(
            shape
        )
        start, size = form.offset + form.span[0], form.dtype.itemsize

        if layout.may_overlap_itself(shape, strides, size):
            places = Node(index_form(shape, tuple(stride // size for stride in strides)))
            self.add(
                base, _scattered(gradient, _tensor(places, form.device) + (origin + start) // size, whole)
            )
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


def _scattered(gradient: Tensor, places: Tensor, whole: Form) -> Tensor:
    """The sum of the gradient at each place in the memory of a dense array."""
    places = _spread_to(places, gradient.shape).clip(0, whole.size - 1)
    sums = library_call("add_at", (places.ravel(), gradient.ravel(), whole.size), find=lambda xp: xp.bincount)
    return _laid_out_as(sums, whole)


Gradients = Iterator[tuple[Value, Tensor]]


def _pointwise(value: Value, gradient: Tensor, is_selected: bool) -> Gradients:
    form, rules = value.form, OPS[value.form.op].derivatives
    if rules is None:
        raise DifferentiationError(f"{form.op} has no derivative rule")
    assert value.node
    args = [
        _tensor(arg, form.device, dtype) for arg, dtype in zip(value.args, form.operand_dtypes, strict=True)
    ]
    for parent, rule in zip(value.parents, rules, strict=False):
        if parent:
            result = rule(gradient, wrap(value.node), *args)
            yield parent, _only_if_taken(gradient, result) if is_selected else result


def _only_if_taken(gradient: Tensor, result: Tensor) -> Tensor:
    """The branch of a `where` that was not taken may have no derivative."""
    if result is gradient:
        return result
    return wrap(select(((gradient == 0) & result.isnan())._node, 0, result._node))


def _reduction(value: Value, gradient: Tensor, is_selected: bool) -> Gradients:
    form, (parent,), rule = value.form, value.parents, REDUCTIONS[value.form.op].derivative
    assert parent and rule and value.node
    x = _tensor(value.args[0], form.device, form.operand_dtypes[0])
    kept = [1 if axis in form.axes else extent for axis, extent in enumerate(x.shape)]
    gradient = gradient.reshape(kept)
    result = rule(gradient, wrap(value.node).reshape(kept), x, form.axes)
    yield parent, _spread_to(_only_if_taken(gradient, result) if is_selected else result, x.shape)


def _gather(value: Value, gradient: Tensor, is_selected: bool) -> Gradients:
    form, source, size = value.form, value.parents[0], value.form.dtype.itemsize
    assert source
    along = Node(index_form(form.shape, tuple(stride // size for stride in form.source_strides)))
    places = _tensor(along, form.device) + (
        _tensor(value.args[1], form.device, INT64) >> size.bit_length() - 1
    )
    yield source, _scattered(gradient, places, _whole(source)[0])


def _matmul(number: int, gradient: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """A vector is a matrix of one row on the left, and of one column on the right."""
    gradient = gradient if b.ndim > 1 else gradient[..., None]
    gradient = gradient if a.ndim > 1 else gradient[..., None, :]
    left, right = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    if number:
        return _summed_to(left.mT @ gradient, right.shape).reshape(b.shape)
    return _summed_to(gradient @ right.mT, left.shape).reshape(a.shape)


def _dot(number: int, gradient: Tensor, a: Tensor, b: Tensor) -> Tensor:
    if not (a.ndim and 0 < b.ndim <= 2):
        raise DifferentiationError("dot has a derivative rule only where it is matmul")
    return _matmul(number, gradient, a, b)


# Each takes the operand's number, the result's gradient and the operands.
_LIBRARY_RULES: dict[str, Callable[..., Tensor]] = {
    "matmul": _matmul,
    "dot": _dot,
    "to_device": lambda number, gradient, x: gradient.to_device(x.device),
    "add_at": lambda number, gradient, places, values: gradient[places],
}


def _library(value: Value, gradient: Tensor, is_selected: bool) -> Gradients:
    name = value.call or value.form.op
    if name not in _LIBRARY_RULES:
        raise DifferentiationError(f"{name} has no derivative rule")
    for number, parent in enumerate(value.parents):
        if parent:
            yield parent, _LIBRARY_RULES[name](number, gradient, *map(wrap, value.args))
