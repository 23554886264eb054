"""Nodes that the library's function `Form.op` computes. It has `out=`, and cannot fail on values."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lazyt.ir import phrases
from lazyt.ir.derivatives import summed_to
from lazyt.ir.kinds import DifferentiationError, Flow, Kind, never

if TYPE_CHECKING:
    from lazyt.ir.node import Form


class LibraryCall(Kind):
    reads = instructions = never

    def cost(self, form: Form) -> int:
        return 0

    def derivative(self, form: Form, number: int, flow: Flow) -> Any:
        """Also of the calls that ran at their line."""
        if form.op not in _DERIVATIVES:
            raise DifferentiationError(f"{form.op} has no derivative rule")
        return _DERIVATIVES[form.op](number, flow.gradient, *flow.arguments)

    def notation(self, form: Form, arguments: list[Form]) -> phrases.Phrase:
        return phrases.call(form.op, range(len(arguments)))


def _matmul(number: int, gradient: Any, a: Any, b: Any) -> Any:
    """A vector is a matrix of one row on the left, and of one column on the right."""
    gradient = gradient if b.ndim > 1 else gradient[..., None]
    gradient = gradient if a.ndim > 1 else gradient[..., None, :]
    left, right = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    if number:
        return summed_to(left.mT @ gradient, right.shape).reshape(b.shape)
    return summed_to(gradient @ right.mT, left.shape).reshape(a.shape)


def _dot(number: int, gradient: Any, a: Any, b: Any) -> Any:
    if not (a.ndim and 0 < b.ndim <= 2):
        raise DifferentiationError("dot has a derivative rule only where it is matmul")
    return _matmul(number, gradient, a, b)


# Each takes the operand's number, the result's gradient and the operands.
_DERIVATIVES: dict[str, Callable[..., Any]] = {
    "matmul": _matmul,
    "dot": _dot,
    "to_device": lambda number, gradient, x: gradient.to_device(x.device),
    "add_at": lambda number, gradient, places, values: gradient[places],
}
