"""Derivatives, with JAX's conventions for arguments and nested containers."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lazyt.ir.kinds import DifferentiationError
from lazyt.ir.node import derived
from lazyt.ir.ops import OPS
from lazyt.ir.promotion import retyped_rule
from lazyt.runtime.recording import Variable
from lazyt.tensor.containers import mapped
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.calling import as_given, seen, users

if TYPE_CHECKING:
    from lazyt.transforms.grad.taping import Taped


def _taped(function: Callable[..., Any], primals: Sequence[Any], has_aux: bool) -> "Taped":
    from lazyt.transforms.grad.taping import Taped  # like the rest, not for programs without derivatives

    return Taped(function, primals, has_aux)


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


@fuses
def vjp(function: Callable[..., Any], /, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """The function's result, and a function from a cotangent of it to a tuple of the primals' gradients."""
    taped = _taped(users(function), primals, has_aux)
    result, aux = as_given(primals, (taped.take_result(), taped.aux))

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        gradients = taped.pulled_back(taped.cotangents(cotangent))
        return as_given((primals, cotangent), taped.like_primals(gradients))

    return result, pullback, *[aux] * has_aux


@fuses
def jvp(
    function: Callable[..., Any], /, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """The function's result, and its derivative as the primals move along the tangents: forward mode."""
    from lazyt.transforms.grad.forward import pushed_forward

    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        kinds = f"{type(primals).__name__} and {type(tangents).__name__}"
        raise TypeError(f"jvp: primals and tangents must be tuples or lists of arguments, not {kinds}")
    primals, tangents = seen((primals, tangents))
    taped = _taped(users(function), primals, has_aux)
    derivative = taped.like_result(pushed_forward(taped, taped.tangents(tangents)))
    return as_given((primals, tangents), (taped.take_result(), derivative, *[taped.aux] * has_aux))


class _Chosen:
    """Which arguments are differentiated."""

    def __init__(self, function: Any, argnums: Any) -> None:
        if not callable(function):
            raise TypeError(f"expected a function to differentiate, not {type(function).__name__}")
        self.argnums, self.is_one = argnums, not isinstance(argnums, Sequence)
        self.numbers = list(map(operator.index, [argnums] if self.is_one else argnums))

    def taped(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any], has_aux: bool) -> "Taped":
        if not all(-len(args) <= number < len(args) for number in self.numbers):
            raise TypeError(
                f"argnums={self.argnums} needs more than the {len(args)} positional arguments given"
            )
        places = [number % len(args) for number in self.numbers]
        if len(set(places)) < len(places):
            raise ValueError(f"argnums={self.argnums} names an argument twice")

        def of_chosen(*chosen: Any) -> Any:
            given = dict(enumerate(args)) | dict(zip(places, chosen, strict=True))
            return function(*given.values(), **keywords)

        return _taped(of_chosen, [args[place] for place in places], has_aux)

    def arranged(self, taped: "Taped", derivatives: Sequence[Tensor]) -> Any:
        each = taped.like_primals(derivatives)
        return each[0] if self.is_one else each


def _differentiated(
    function: Callable[..., Any], argnums: Any, has_aux: bool, with_value: bool
) -> Callable[..., Any]:
    chosen = _Chosen(function, argnums)

    @functools.wraps(function)
    def differentiated(*args: Any, **keywords: Any) -> Any:
        taped = chosen.taped(users(function), args, keywords, has_aux)
        value, aux = taped.take_result(), taped.aux
        if not isinstance(value, Tensor) or value.ndim or value.dtype.kind != "f":
            found = value._node.form if isinstance(value, Tensor) else type(value).__name__
            raise DifferentiationError(f"a gradient needs a floating scalar result, not {found}; see lt.vjp")
        gradient = chosen.arranged(taped, taped.pulled_back(taped.cotangents(np.ones((), value.dtype))))
        if with_value:
            return as_given((args, keywords), ((+value, aux) if has_aux else +value, gradient))
        return as_given((args, keywords), (gradient, aux) if has_aux else gradient)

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


def _jacobian_of(
    function: Any, chosen: _Chosen, has_aux: bool, holomorphic: bool, /, *args: Any, **keywords: Any
) -> Any:
    from lazyt.transforms.grad.jacobians import jacobian_blocks

    taped = chosen.taped(function, args, keywords, has_aux)
    for form in [*taped.forms, *(source.form for source in taped.sources if holomorphic)]:
        if form.dtype.kind != ("c" if holomorphic else "f"):
            needed = (
                "complex arguments and results" if holomorphic else "floating results, or holomorphic=True"
            )
            raise DifferentiationError(f"this Jacobian needs {needed}, not {form}; see lt.jvp and lt.vjp")
    result = taped.like_result([chosen.arranged(taped, row) for row in jacobian_blocks(taped)])
    return (result, taped.aux) if has_aux else result


@fuses
def jacobian(
    function: Callable[..., Any],
    /,
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[..., Any]:
    """A function that gives all the first derivatives, with the result's axes and then the argument's.

    It works forwards if the arguments have fewer elements than the results, and otherwise backwards.
    """
    options = _Chosen(function, argnums), has_aux, holomorphic

    @functools.wraps(function)
    def differentiated(*args: Any, **keywords: Any) -> Any:
        return as_given((args, keywords), _jacobian_of(users(function), *options, *args, **keywords))

    return differentiated


@fuses
def hessian(
    function: Callable[..., Any],
    /,
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[..., Any]:
    """A function that gives all the second derivatives: the Jacobian of the Jacobian."""
    options = _Chosen(function, argnums), has_aux, holomorphic

    @functools.wraps(function)
    def differentiated(*args: Any, **keywords: Any) -> Any:
        first = functools.partial(_jacobian_of, users(function), *options)
        return as_given((args, keywords), _jacobian_of(first, *options, *args, **keywords))

    return differentiated
