"""The forward pass: from tangents of a tape's sources to those of its results.

It has no rules of its own. A pointwise rule multiplies by a slope, which is the same in both directions. Any
other rule is linear in the gradient, and the gradient of that linear function is the forward rule.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add

from lazyt.ir import layout, views
from lazyt.ir.kinds import no_rule
from lazyt.ir.node import POINTWISE, STORE, VIEW, Form, Node, scalar
from lazyt.runtime.evaluate import materialized
from lazyt.runtime.tape import TapeValue
from lazyt.runtime.writes import write
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.grad.passes import CustomCall, CustomResult, Pass, filled_like, steps_to, whole_of
from lazyt.transforms.grad.taping import Taped
from lazyt.transforms.journal.replay import laid_out

Tangents = Sequence[Tensor | None]  # None stands for zeros


def _transposed(rule: Callable[..., Tangents], forms: Sequence[Form], tangents: Tangents) -> list[Tensor]:
    """`rule` is linear, from arrays of these forms to one for each tangent, or None where it is flat."""
    present: list[Tensor | None] = []

    def gradients(*cotangents: Tensor) -> list[Tensor]:
        pairs = zip(rule(*cotangents), tangents, strict=True)
        kept = [(found, tangent) for found, tangent in pairs if found is not None and tangent is not None]
        present.extend(tangent for _, tangent in kept)
        return [found for found, _ in kept]

    taped = Taped(gradients, [filled_like(form) for form in forms])
    # A rule leaves a broadcast for the pass to sum, and the transpose of a sum is a broadcast again.
    return taped.pulled_back(
        [filled_like(form, each) for form, each in zip(taped.forms, present, strict=True)]
    )


def _is_real_pointwise(value: TapeValue) -> bool:
    dtypes = [value.form.dtype, *value.form.operand_dtypes, *(p.form.dtype for p in value.parents if p)]
    return value.form.kind is POINTWISE and not value.call and all(dtype.kind != "c" for dtype in dtypes)


class Forward(Pass):
    def run(self, outputs: Sequence[TapeValue]) -> None:
        steps, tangents = steps_to(outputs), self.derivatives
        last_use = {parent: value for value in steps for parent in value.parents}
        last_use.update(dict.fromkeys(outputs))  # type: ignore[arg-type]
        for value in steps:
            if not any(parent in tangents or parent in self._of_results for parent in value.parents):
                continue
            self.arrive_at(value)
            if (tangent := self._tangent(value, [tangents.get(p) for p in value.parents])) is not None:  # type: ignore[arg-type]
                tangents[value] = tangent
            for parent in value.parents:
                if parent and last_use[parent] is value:
                    tangents.pop(parent, None)
                    self._of_results.pop(parent, None)
            self.pause_at(value)

    def _tangent(self, value: TapeValue, given: Tangents) -> Tensor | None:
        form = value.form
        if isinstance(value, CustomCall):
            self._custom(value, given)
            return None
        if isinstance(value, CustomResult):
            parts = [self._of_results.get(value.parents[0], {}).get(value.index), given[1]]  # type: ignore[arg-type]
        elif form.kind is STORE:
            return self._store(value, given[1])
        elif form.kind is VIEW:
            return wrap(self._part(value.parents[0], form, form.offset))  # type: ignore[arg-type]
        else:
            parts = self._computed(value, given)
        found = [each for each in parts if each is not None]
        for each in found:
            self.prepare(each)
        return wrap(laid_out(reduce(add, found)._node, form, ())) if found else None

    def _computed(self, value: TapeValue, given: Tangents) -> list[Tensor | None]:
        form, flow = self.flow_of(value, None)  # type: ignore[arg-type]
        if form.op == "matmul":  # the transposed rule would waste a product on its zeros
            (a, b), (da, db) = flow.arguments, given
            return [None if da is None else da @ b, None if db is None else a @ db]
        if _is_real_pointwise(value):
            return [
                form.kind.derivative(form, number, flow._replace(gradient=filled_like(form, tangent)))
                for number, tangent in enumerate(given)
                if tangent is not None
            ]

        def rule(gradient: Tensor) -> Tangents:
            with_it = flow._replace(gradient=gradient)
            return [
                None if t is None else form.kind.derivative(form, n, with_it) for n, t in enumerate(given)
            ]

        return [*_transposed(rule, [value.form], given)]

    def _custom(self, call: CustomCall, given: Tangents) -> None:
        residuals, forms = self.residuals_of(call), call.result_forms
        moving = [index for index, form in enumerate(forms) if form.dtype.kind in "fc"]

        def rule(*cotangents: Tensor) -> Tangents:
            known = dict(zip(moving, cotangents, strict=True))
            return call.pullback(residuals, [known.get(n, filled_like(form)) for n, form in enumerate(forms)])

        found = _transposed(rule, [forms[index] for index in moving], given)
        self._of_results[call] = dict(zip(moving, found, strict=True))

    def _part(self, value: TapeValue, form: Form, offset: int) -> Node:
        return views.view(
            self.derivatives[value]._node, form.shape, form.strides, whole_of(value)[1] + offset
        )

    def _store(self, value: TapeValue, written: Tensor | None) -> Tensor:
        old, form = value.parents[0], value.form
        if layout.may_overlap_itself(form.shape, form.strides, form.dtype.itemsize):
            raise no_rule("a write to an array that overlaps itself")
        before = self.derivatives.get(old) if old else None
        self.derivatives[value] = memory = (
            before if before is not None and old in self._own else filled_like(whole_of(value)[0], before)
        ).eval()
        self._own.add(value)
        target = materialized(self._part(value, form, value.offset))
        write(target, scalar(0, form.dtype) if written is None else written._node)
        return memory


def pushed_forward(taped: Taped, tangents: Tangents) -> list[Tensor]:
    """The tangents of the results."""
    forward = Forward(taped.tape)
    for source, tangent in zip(taped.sources, tangents, strict=True):
        if tangent is not None:
            forward.derivatives[source] = filled_like(source.form, tangent)
    forward.run([value for value in taped.outputs if value])
    found = [forward.derivatives.get(value) if value else None for value in taped.outputs]
    return list(map(filled_like, taped.forms, found))
