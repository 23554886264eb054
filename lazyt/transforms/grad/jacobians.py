"""Whole matrices of derivatives: one run of the function, and a pass that is mapped over unit vectors."""

from collections.abc import Callable, Sequence
from functools import partial

from lazyt.functions.joining import concat, stack
from lazyt.functions.ranges import arange
from lazyt.functions.views import moveaxis
from lazyt.ir.kinds import DifferentiationError
from lazyt.ir.node import Form
from lazyt.runtime.recording import TracingError
from lazyt.tensor.evaluation import eval
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.grad.forward import pushed_forward
from lazyt.transforms.grad.passes import steps_to
from lazyt.transforms.grad.taping import Taped
from lazyt.transforms.vmap.mapping import mapped_call

MOST_ELEMENTS = 1 << 24  # in any value of a pass; more unit vectors take several passes

Linear = Callable[[Sequence[Tensor | None]], list[Tensor]]


def _of_units(linear: Linear, forms: list[Form], number: int, at_once: int) -> list[Tensor]:
    """Its results for each unit vector of one of its arguments, along a first axis."""
    form = forms[number]
    places = arange(form.size, device=form.device)

    def of_unit(place: Tensor | int) -> list[Tensor]:
        unit = (places == place).astype(form.dtype).reshape(form.shape)
        return linear([unit if each == number else None for each in range(len(forms))])

    def of_some(some: range) -> list[Tensor]:
        if len(some) != 1:
            try:
                return mapped_call(of_unit, ((places[some.start : some.stop],), {}), 0, 0, None)
            except TracingError:  # a custom rule that hands its cotangent to other code
                pass
        return [stack(column) for column in zip(*map(of_unit, some), strict=True)]

    if form.size <= at_once:
        return of_some(range(form.size))
    parts = (of_some(range(form.size)[at : at + at_once]) for at in range(0, form.size, at_once))
    return [concat(column) for column in zip(*map(_evaluated, parts), strict=True)]


def _evaluated(tensors: list[Tensor]) -> list[Tensor]:
    eval(*tensors)
    return tensors


def jacobian_blocks(taped: Taped) -> list[list[Tensor]]:
    """For each result, and each argument: the derivatives, with the result's axes first."""
    inputs, outputs = [source.form for source in taped.sources], taped.forms
    largest = max((step.form.size for step in steps_to(filter(None, taped.outputs))), default=1)
    at_once = max(1, MOST_ELEMENTS // max(1, largest))

    def block(matrix: Tensor, output: Form, source: Form) -> Tensor:
        matrix = matrix.reshape((*output.shape, *source.shape)).astype(source.dtype, copy=False)
        return matrix if matrix.ndim else matrix[()]

    if sum(form.size for form in inputs) < sum(form.size for form in outputs):
        try:
            forward = partial(pushed_forward, taped)
            columns = [_of_units(forward, inputs, number, at_once) for number in range(len(inputs))]
            return [
                [block(moveaxis(c[n], 0, -1), output, form) for c, form in zip(columns, inputs, strict=True)]
                for n, output in enumerate(outputs)
            ]
        except DifferentiationError:  # a custom rule that cannot be transposed
            pass
    rows = [_of_units(taped.pulled_back, outputs, number, at_once) for number in range(len(outputs))]
    return [
        [block(each, output, form) for each, form in zip(row, inputs, strict=True)]
        for row, output in zip(rows, outputs, strict=True)
    ]
