"""Runs a recipe's steps on tensors that have layouts but no values, to learn what they would give and cost.

Anything that needs values fails here, so a step that passes can only fail in the checks that it has noted.
"""

import itertools
import operator
import threading
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from lazyt.ir import dtypes, layout, views
from lazyt.ir.dtypes import DType
from lazyt.ir.graph import flatten
from lazyt.ir.node import (
    DATA,
    FORM_CACHE_SIZE,
    POINTWISE,
    SCALAR,
    VIEW,
    Form,
    Node,
    data_form,
    scalar,
    stored_form,
)
from lazyt.runtime.device import Device
from lazyt.tensor.checks import Check
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.fused import costs
from lazyt.transforms.fused.index_costs import unsized_work, work_with_indices
from lazyt.transforms.fused.recipe import Given, Outcome, Recipe, RecipeStep, Result, Source
from lazyt.transforms.fused.values import Boundary

_FAR = 1 << 64  # beyond all memory
_ranges = itertools.count(1)


class Nowhere:
    """A buffer that has no memory, at an address that no other has."""

    def __init__(self, nbytes: int = 0) -> None:
        self.address, self.nbytes = next(_ranges) * _FAR, nbytes


class _Computed(Nowhere):
    """Of a step's result, which a kernel need never store."""


class NoValues(Device):
    """What the devices of tensors without values share."""

    has_scans = True

    notes_checks = True

    @property
    def can_evaluate(self) -> bool:
        return False

    def _refuse(self, *args: Any, **keywords: Any) -> NoReturn:
        raise Boundary("it needs values")

    allocate = prepare = source = synchronize = call_library = truth = _refuse
    from_host = to_host = from_array = to_array = array_at = _refuse

    def like(self, array: np.ndarray, buffer: Any, address: int) -> Tensor:
        form = data_form(dtypes.supported(array.dtype), array.shape, array.strides, self)
        return wrap(Node(form, value=address, buffer=buffer))

    def number(self, value: Any, dtype: DType) -> Tensor:
        """It stands for a NumPy scalar."""
        return wrap(views.converted(scalar(value, dtype), dtype, (), (), is_scalar=True, device=self))


class _Sketching(NoValues, threading.local):
    name, is_symbolic, sums_in_order = "sketch", True, True

    def __init__(self) -> None:
        self.writes: list[tuple[Node, Node]] = []
        self.checks: list[Check] = []

    def note_check(self, check: Check) -> None:
        self.checks.append(check)

    def is_fresh(self, node: Node) -> bool:
        return type(node.buffer) is _Computed

    def note_write(self, target: Node, value: Node) -> None:
        self.writes.append((target, value))


_DEVICE = _Sketching()
_plain_steps: dict[Any, tuple[Outcome, Form, costs.Work]] = {}


def _in_memory(form: Form) -> Tensor:
    buffer = _Computed()
    return wrap(Node(stored_form(form), value=buffer.address, buffer=buffer))


class Sketch:
    """Each result becomes data at once, so the graph of a step is that step's own work."""

    def __init__(self) -> None:
        self.values: dict[Source, Any] = {}
        self.work: list[costs.Work] = []  # of each step
        self._anchor = _in_memory(data_form(dtypes.BOOL, (), (), _DEVICE))

    def add_array(self, place: int, array: np.ndarray) -> None:
        buffer = Nowhere()
        self.values[Given(place)] = _DEVICE.like(array, buffer, buffer.address)

    def add_number(self, place: int, number: np.generic) -> None:
        self.values[Given(place)] = _in_memory(_DEVICE.number(0, dtypes.supported(number.dtype))._node.form)

    def run(self, step: RecipeStep) -> tuple[Outcome | None, Source | None]:
        """Add the next step. Gives its outcome, and the operand that it wrote to."""
        if known := _plain_steps.get(key := self._key_of(step)):
            same_outcome, form, work = known
            self.values[Result(len(self.work))] = _in_memory(form)
            self.work.append(work)
            return same_outcome, None
        outcome, written = self._run(step)
        if key and outcome and not (written or outcome.same_as or outcome.view_of):
            if len(_plain_steps) >= FORM_CACHE_SIZE:
                _plain_steps.clear()
            _plain_steps[key] = outcome, self.values[Result(len(self.work) - 1)]._node.form, self.work[-1]
        return outcome, written

    def _key_of(self, step: RecipeStep) -> Any:
        """All that decides an operator's or a ufunc's result. Most steps are those, and much alike."""
        function = step.function
        is_operator = getattr(function, "__module__", "") == "_operator" and function is not operator.getitem
        if (
            not (is_operator or type(function) is np.ufunc or function in (np.roll, np.where))
            or step.is_unsized
        ):
            return None
        given = *step.args, *step.keywords.values()
        values = [self.values[each] if isinstance(each, Given | Result) else each for each in given]
        if not all(type(each) in (Tensor, int, float, complex) for each in values):
            return None
        operands = (each._node.form if type(each) is Tensor else repr(each) for each in values)
        facts = step.is_predicated, step.may_be_exchanged, len({*step.sources}), (*step.keywords,)
        return function, facts, *operands

    def _run(self, step: RecipeStep) -> tuple[Outcome | None, Source | None]:
        operands = {each: self.values[each] for each in step.sources if type(self.values[each]) is Tensor}
        forms = [tensor._node.form for tensor in operands.values()]
        if step.is_unsized:
            self.work.append(unsized_work(step.function, forms))
            return None, None
        try:
            result = step.run(self.values.__getitem__, self._anchor)
        finally:
            writes, checks, _DEVICE.writes, _DEVICE.checks = _DEVICE.writes, _DEVICE.checks, [], []
        if not (type(result) is Tensor or (result is None and step.outcome is None)) or len(writes) > 1:
            raise Boundary("it does not give one array")

        def operand_that(test: Callable[[Tensor], bool]) -> Source | None:
            return next((source for source, tensor in operands.items() if test(tensor)), None)

        written, node = None, None if result is None else result._node
        if writes:
            ((target, computed),) = writes
            written = operand_that(lambda tensor: tensor._node.buffer is target.buffer)
            if written is None or layout.may_overlap_itself(*_layout(target.form)):
                raise Boundary("it writes to elements that overlap")
        root = computed if writes else node
        nodes = flatten([root])[0] if root else []
        _check_graph(nodes, target.form if writes else None)
        work = work_with_indices(step.function, nodes, forms) or costs.work_of(
            step.function, nodes, target.form if writes else None
        )
        self.work.append(work._replace(is_predicated=step.is_predicated, is_checked=bool(checks)))
        if result is None or node is None:
            return None, written or step.sources[0]  # one that changes nothing must still be allowed
        same_as = operand_that(lambda tensor: tensor is result)
        view_of = operand_that(lambda tensor: tensor._node.buffer is node.buffer) if not same_as else None
        if same_as and not node.form.size:  # likewise
            raise Boundary("it may be a write to no elements")
        if node.form.kind is not DATA:
            if node.form.kind is VIEW and (node.form.readonly or node.form.size != node.args[0].form.size):
                raise Boundary("it gives a view of an array of its own")
            result = _in_memory(node.form)
        self.values[Result(len(self.work) - 1)] = result
        if step.may_be_exchanged:
            self.note_exchange()
        form = node.form
        return Outcome(form.dtype, len(form.shape), form.is_scalar, same_as, view_of), written

    def note_exchange(self) -> None:
        """The last step is a product whose operands NumPy exchanges if they are large enough."""
        if self.values[Result(len(self.work) - 1)].nbytes >= costs.REUSED_BYTES:
            self.work[-1] = self.work[-1]._replace(is_exact=False, cannot_wait=True)


def _layout(form: Form) -> tuple[Any, Any, int]:
    return form.shape, form.strides, form.dtype.itemsize


def _check_graph(nodes: list[Node], target: Form | None) -> None:
    for node in nodes:
        form = node.form
        conversions = [*zip((arg.form for arg in node.args), form.operand_dtypes, strict=False)]
        conversions += [(form, target.dtype)] if target and node is nodes[0] else []
        if any(source.dtype.kind == "c" and dtype.kind not in "bc" for source, dtype in conversions):
            raise Boundary("NumPy warns that the imaginary part is lost")
        if form.kind is POINTWISE and form.op == "pow" and form.dtype.kind == "i":
            exponent = node.args[1]
            if exponent.form.kind is not SCALAR or exponent.value < 0:
                raise Boundary("a negative exponent would be an error")


def sketched(recipe: Recipe, values: tuple[Any, ...]) -> Sketch:
    """For other shapes and settings than the trace had. Raises unless the trace holds for them too."""
    sketch = Sketch()
    for place in recipe.arrays:
        sketch.add_array(place, values[place])
    for place in recipe.numbers:
        sketch.add_number(place, values[place])
    sketch.values.update({Given(place): values[place] for place in recipe.settings})
    for step in recipe.steps:
        outcome, written = sketch.run(step)
        if outcome != step.outcome or (written and recipe.memory_of(written)) != step.written:
            raise Boundary("a step has another outcome")
    return sketch
