"""Reverse-mode derivatives, with JAX's conventions for arguments and nested containers."""

import functools
import operator
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from lazyt.ir import views
from lazyt.ir.kinds import DifferentiationError
from lazyt.ir.node import Node, derived, scalar
from lazyt.ir.ops import OPS
from lazyt.ir.promotion import retyped_rule
from lazyt.runtime.context import active, tracing
from lazyt.runtime.recording import Variable
from lazyt.runtime.tape import Tape
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.operands import array_node, device_among
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.capture.on_tensors import captured_for_gradients
from lazyt.transforms.grad.backward import Backward
from lazyt.transforms.jit.results import as_numpy


@fuses
def stop_gradient(x: Any, /) -> Any:
    """The same values, as constants to every gradient. Takes nested containers too."""

    def stopped(value: Any) -> Any:
        if not isinstance(
            value, Tensor | np.ndarray | np.generic | int | float | complex | str | Variable | None
        ):
            raise TypeError(
                f"stop_gradient takes arrays, and tuples, lists and dicts of them, not {type(value).__name__}"
            )
        if not isinstance(value, Tensor) or value.dtype.kind not in "fc":
            return value
        form = value._node.form
        return wrap(derived(retyped_rule(OPS["stop_gradient"], form.dtype, None, form), value._node))

    return mapped(stopped, x)


def _structure(value: Any) -> Any:
    return mapped(lambda leaf: leaf is None, value)


def _forward(
    function: Callable[..., Any], primals: tuple[Any, ...], has_aux: bool
) -> tuple[Any, Callable, Any]:
    if follower := active.get().follower:  # a trace must see what the containers hold
        primals = follower.contents(primals)
    tape, device = Tape(), device_among(leaves(primals))

    def source(value: Any) -> Tensor | None:
        if value is None:
            return None
        node = array_node(value, device)
        if node.form.dtype.kind not in "fc":
            kind = "an integer argument" if node.form.dtype.kind in "iu" else "an argument"
            raise DifferentiationError(
                f"cannot differentiate by {kind} ({node.form}): it must be floating or complex"
            )
        return wrap(tape.source(node))

    inputs = mapped(source, primals)
    sources = mapped(lambda tensor: None if tensor is None else tape.sources[tensor._node], inputs)
    with closing(tape), tracing(tape, tapes=(*active.get().tapes, tape)):
        result, aux = function(*inputs), None
        if has_aux:
            if not (isinstance(result, tuple | list) and len(result) == 2):
                raise TypeError(
                    "with has_aux=True, the function must return a pair: its result, and the rest"
                )
            result, aux = result
        outputs = mapped(lambda value: None if value is None else array_node(value, device), result)
        roots = list(dict.fromkeys(node for node in leaves(outputs) if node))
        followed = dict(zip(roots, tape.follow(roots), strict=True)) if roots else {}
    # From here on, what protects any pending tensor from later writes protects the tape's data.
    held = [wrap(node) for node in list(tape.held) if node.args]

    def pullback(cotangent: Any, _held: list[Tensor] = held) -> tuple[Any, ...]:
        if _structure(cotangent) != _structure(outputs):
            raise ValueError("the cotangent must have the same containers as the function's result")
        backward, given = Backward(), _in_order_of(outputs, cotangent)
        for node, each in zip(leaves(outputs), leaves(given), strict=True):
            if node is None:
                continue
            seed = array_node(each, node.form.device)
            if seed.form.shape != node.form.shape:
                raise ValueError(
                    f"the cotangent {seed.form} does not have the shape of the result {node.form}"
                )
            if value := followed[node][0]:
                backward.add(value, wrap(views.copied(seed)))
        backward.run()

        def gradient(source: Any) -> Tensor | None:
            if source is None:
                return None
            found = backward.gradients.get(source)
            return wrap(
                views.shaped_like(scalar(0, source.form.dtype) if found is None else found._node, source.form)
            )

        return mapped(gradient, sources)

    def value(node: Node | None) -> Tensor | None:
        return None if node is None else wrap(views.copied(followed[node][1]))

    return mapped(value, outputs), pullback, aux


def _in_order_of(model: Any, value: Any) -> Any:
    """Equal dicts may list their keys in different orders."""
    if isinstance(model, dict):
        return [_in_order_of(item, value[key]) for key, item in model.items()]
    return list(map(_in_order_of, model, value)) if isinstance(model, tuple | list) else value


def _as_given(arguments: Any, result: Any) -> Any:
    """NumPy's arrays in give NumPy's arrays out, unless an outer trace needs the tensors."""
    if active.get().tapes or active.get().recording:
        return result
    return result if any(isinstance(each, Tensor) for each in leaves(arguments)) else as_numpy(result)


@fuses
def vjp(function: Callable[..., Any], /, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """The function's result, and a function from a cotangent of it to a tuple of the primals' gradients."""
    result, pullback, aux = _forward(captured_for_gradients(function), primals, has_aux)
    result, aux = _as_given(primals, (result, aux))
    return result, lambda cotangent: _as_given((primals, cotangent), pullback(cotangent)), *[aux] * has_aux


def _differentiated(
    function: Callable[..., Any], argnums: Any, has_aux: bool, with_value: bool
) -> Callable[..., Any]:
    if not callable(function):
        raise TypeError(f"expected a function to differentiate, not {type(function).__name__}")
    numbers = (
        list(map(operator.index, argnums)) if isinstance(argnums, Sequence) else [operator.index(argnums)]
    )

    @functools.wraps(function)
    def differentiated(*args: Any, **keywords: Any) -> Any:
        if not all(-len(args) <= number < len(args) for number in numbers):
            raise TypeError(f"argnums={argnums} needs more than the {len(args)} positional arguments given")
        places = [number % len(args) for number in numbers]
        if len(set(places)) < len(places):
            raise ValueError(f"argnums={argnums} names an argument twice")

        def of_chosen(*chosen: Any) -> Any:
            return captured_for_gradients(function)(
                *(dict(enumerate(args)) | dict(zip(places, chosen, strict=True))).values(), **keywords
            )

        value, pullback, aux = _forward(of_chosen, tuple(args[place] for place in places), has_aux)
        if not isinstance(value, Tensor) or value.ndim or value.dtype.kind != "f":
            found = value._node.form if isinstance(value, Tensor) else type(value).__name__
            raise DifferentiationError(f"a gradient needs a floating scalar result, not {found}; see lt.vjp")
        gradients = pullback(np.ones((), value.dtype))
        gradient = gradients if isinstance(argnums, Sequence) else gradients[0]
        if with_value:
            return _as_given((args, keywords), ((+value, aux) if has_aux else +value, gradient))
        return _as_given((args, keywords), (gradient, aux) if has_aux else gradient)

    return differentiated


@fuses
def grad(
    function: Callable[..., Any], /, argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that gives the gradient of a scalar function with respect to some positional arguments."""
    return _differentiated(function, argnums, has_aux, with_value=False)


@fuses
def value_and_grad(
    function: Callable[..., Any], /, argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Like `grad`, but the function gives the value and the gradient."""
    return _differentiated(function, argnums, has_aux, with_value=True)
