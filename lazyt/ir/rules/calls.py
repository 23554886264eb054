"""The table of the library calls that have rules of their own.

Others get their gradients from equivalent code on tensors, which `transforms/grad/equivalents/` has.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from lazyt.ir.derivatives import summed_to
from lazyt.ir.kinds import Flow, no_rule
from lazyt.ir.rules import fourier, matrices, scans, ufuncs


def _matmul(number: int, flow: Flow) -> Any:
    """A vector is a matrix of one row on the left, and of one column on the right."""
    gradient, (a, b) = flow.gradient, flow.arguments
    gradient = gradient if b.ndim > 1 else gradient[..., None]
    gradient = gradient if a.ndim > 1 else gradient[..., None, :]
    left, right = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    if number:
        return summed_to(left.mT @ gradient, right.shape).reshape(b.shape)
    return summed_to(gradient @ right.mT, left.shape).reshape(a.shape)


def _dot(number: int, flow: Flow) -> Any:
    a, b = flow.arguments
    if not (a.ndim and 0 < b.ndim <= 2):
        raise no_rule("this dot product", flow.call.line)
    return _matmul(number, flow)


def _scan(reduction: str, number: int, flow: Flow) -> Any:
    return scans.RULES[reduction](flow.gradient, flow.result, flow.arguments[0], flow.call.options["axis"])


def _ufunc(name: str, rules: tuple[Any, ...], number: int, flow: Flow) -> Any:
    if flow.result.dtype.kind == "c" and name not in ufuncs.HOLOMORPHIC:
        raise no_rule(f"{name} of complex numbers", flow.call.line)
    if rules[number] is None:
        raise no_rule(f"argument {number + 1} of {name}", flow.call.line)
    return flow.if_taken(flow.gradient, rules[number](flow.gradient, flow.result, *flow.arguments))


# Each takes the operand's number and the `Flow`.
RULES: dict[str, Callable[[int, Flow], Any]] = {
    "matmul": _matmul,
    "dot": _dot,  # where it is not `matmul`, it has an equivalent
    "to_device": lambda number, flow: flow.gradient.to_device(flow.arguments[0].device),
    "add_at": lambda number, flow: flow.gradient[flow.arguments[0]],
    "cumsum": partial(_scan, "sum"),
    "cumprod": partial(_scan, "prod"),
    **fourier.RULES,
    **matrices.RULES,
    **{name: partial(_ufunc, name, rules) for name, rules in (ufuncs.NUMPYS | ufuncs.SCIPYS).items()},
}
