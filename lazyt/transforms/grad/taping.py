"""Runs a function on a new tape, and carries derivatives back through it."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from lazyt.ir import views
from lazyt.ir.kinds import DifferentiationError
from lazyt.ir.node import Form, Node
from lazyt.runtime.context import active, tracing
from lazyt.runtime.tape import Tape, TapeValue
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.operands import array_node, device_among
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.calling import filled, leaves_like, outline, seen
from lazyt.transforms.grad.backward import Backward
from lazyt.transforms.grad.passes import filled_like


def _arrays(role: str, whose: str, model: Any, forms: list[Form], given: Any) -> list[Tensor | None]:
    """The leaves of a tangent or a cotangent, which must be like those of the model."""
    found = leaves_like(model, seen(given))
    if found is None or [each is None for each in found] != [each is None for each in leaves(model)]:
        raise ValueError(f"the {role} must have the same containers as the function's {whose}")
    present = [each for each in found if each is not None]
    nodes = [array_node(each, form.device) for each, form in zip(present, forms, strict=True)]
    for node, form in zip(nodes, forms, strict=True):
        if node.form.shape != form.shape:
            raise ValueError(f"the {role} {node.form} does not have the shape of the {whose} {form}")
    return [wrap(views.copied(node)) for node in nodes]


def _without_refusals(tape: Tape, function: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    """A loss that ends in `except Exception: return 1e10` would turn a refusal into a gradient of 0."""
    try:
        result = function(*inputs)
    except ValueError as error:
        if error.__cause__ in tape.refusals:  # NumPy's, when it cannot convert an element
            raise error.__cause__ from None
        raise
    for refusal in tape.refusals:
        catcher = refusal.__traceback__  # whose outermost frame is where it stopped
        if not (catcher and DifferentiationError.__name__ in catcher.tb_frame.f_code.co_names):
            raise refusal
    return result


class Taped:
    """One call. Its lists have an item for each array among the arguments, or among the results."""

    def __init__(self, function: Callable[..., Any], primals: Sequence[Any], has_aux: bool = False) -> None:
        primals = seen(tuple(primals))
        self.tape, device = (tape := Tape()), device_among(leaves(primals))
        self.sources: list[TapeValue] = []

        def source(value: Any) -> Tensor | None:
            if value is None:
                return None
            node = array_node(value, device)
            if node.form.dtype.kind not in "fc":
                kind = "an integer argument" if node.form.dtype.kind in "iu" else "an argument"
                raise DifferentiationError(
                    f"cannot differentiate by {kind} ({node.form}): it must be floating or complex"
                )
            node = views.copied(node)  # which costs nothing unless it is stored
            self.sources.append(tape.source(node))
            return wrap(node)

        inputs = mapped(source, primals)
        self._primals = outline(inputs)
        with closing(tape), tracing(tape, tapes=(*active.get().tapes, tape)):
            result, self.aux = _without_refusals(tape, function, inputs), None
            if has_aux:
                if not (isinstance(result, tuple | list) and len(result) == 2):
                    raise TypeError(
                        "with has_aux=True, the function must return a pair: its result, and the rest"
                    )
                result, self.aux = result
            outputs: list[Node] = [array_node(each, device) for each in leaves(result) if each is not None]
            roots = list(dict.fromkeys(outputs))
            followed = dict(zip(roots, tape.follow(roots, will_run=False), strict=True)) if roots else {}
        # From here on, what protects any pending tensor from later writes protects the tape's data.
        self._held = [wrap(node) for node in list(tape.held) if node.args]
        self._result = outline(result)
        self.outputs = [followed[node][0] for node in outputs]
        self.forms = [node.form for node in outputs]
        self._twins = [followed[node][1] for node in outputs]

    def take_result(self) -> Any:
        """Once, and before anything is written."""
        twins, self._twins = self._twins, []
        return self.like_result([wrap(views.copied(twin)) for twin in twins])

    def like_result(self, items: Sequence[Any]) -> Any:
        return filled(self._result, items)

    def like_primals(self, items: Sequence[Any]) -> tuple[Any, ...]:
        return filled(self._primals, items)

    def cotangents(self, given: Any) -> list[Tensor | None]:
        return _arrays("cotangent", "result", self._result, self.forms, given)

    def tangents(self, given: Sequence[Any]) -> list[Tensor | None]:
        forms = [source.form for source in self.sources]
        return _arrays("tangent", "argument", self._primals, forms, tuple(given))

    def pulled_back(self, cotangents: Sequence[Tensor | None]) -> list[Tensor]:
        """The arguments' gradients. None stands for zeros."""
        backward = Backward(self.tape)
        for value, seed in zip(self.outputs, cotangents, strict=True):
            if value and seed is not None:
                backward.add(value, seed)
        backward.run()
        return [filled_like(source.form, backward.derivatives.get(source)) for source in self.sources]
