"""The decorators that change how a function is differentiated, and not what it computes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from lazyt.ir.layout import as_integers
from lazyt.runtime.context import active
from lazyt.runtime.tape import open_tapes
from lazyt.tensor.containers import leaves
from lazyt.tensor.evaluation import eval
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.calling import check_callable, users


@fuses
def custom_vjp(function: Callable[..., Any], /, nondiff_argnums: Sequence[int] = ()) -> Any:
    """The same function, with the derivative that a call of its `defvjp(fwd, bwd)` then gives it.

    `fwd` takes the arguments, and returns the result and any residuals. `bwd` takes the arguments at
    `nondiff_argnums`, the residuals and the result's cotangent, and returns a tuple of the others' gradients.
    """
    check_callable("custom_vjp", function)
    fixed = sorted(as_integers(nondiff_argnums))

    @functools.wraps(function)
    def with_rule(*args: Any, **keywords: Any) -> Any:
        if not open_tapes():
            return function(*args, **keywords)
        from lazyt.transforms.grad.custom import called

        return called(function, with_rule, fixed, args, keywords)

    def defvjp(fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """Give the function its forward and its backward rule."""
        for each in (fwd, bwd):
            check_callable("defvjp", each)
        vars(with_rule).update(fwd=fwd, bwd=bwd)

    vars(with_rule).update(defvjp=defvjp, fwd=None, bwd=None)
    return with_rule


@fuses
def checkpoint(
    function: Callable[..., Any], /, *, prevent_cse: bool = True, static_argnums: int | Sequence[int] = ()
) -> Callable[..., Any]:
    """The same function, but a gradient keeps only its inputs, and computes what lies between again.

    The function itself runs once. JAX's two options are accepted, and not needed.
    """
    check_callable("checkpoint", function)

    @functools.wraps(function)
    def checkpointed(*args: Any, **keywords: Any) -> Any:
        if not active.get().tapes:
            return function(*args, **keywords)
        from lazyt.transforms.grad.segments import recomputed_later

        with recomputed_later() as segments:
            result = users(function)(*args, **keywords)
            # Long stretches then all start from data, so they need the same few kernels.
            if any(segment.entries for segment in segments):
                eval(*(each for each in leaves(result) if isinstance(each, Tensor)))
        return result

    return checkpointed
