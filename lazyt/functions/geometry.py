"""Vectors in three dimensions."""

from typing import Any

from lazyt.functions.joining import stack
from lazyt.functions.reductions import checked_axis
from lazyt.ir import views
from lazyt.ir.node import Node
from lazyt.tensor.operands import array_node, device_among
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor, method, wrap


def _components(node: Node, axis: int) -> list[Tensor]:
    axis = checked_axis("cross", node, axis)
    if node.form.shape[axis] != 3:
        raise ValueError(f"cross({node.form}): the vectors must have 3 components along axis {axis}")
    return [wrap(views.indexed(node, (*[slice(None)] * axis, each, ...))[0]) for each in range(3)]


@fuses
@method()
def cross(a: Any, b: Any, /, axis: int = -1) -> Tensor:
    """The cross products of 3-vectors that lie along `axis`. The other axes broadcast."""
    device = device_among((a, b))
    (a0, a1, a2), (b0, b1, b2) = (_components(array_node(each, device), axis) for each in (a, b))
    return stack([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0], axis)
