"""Evaluating several tensors at once."""

from typing import Any

from lazyt.ir.node import VIEW, Node
from lazyt.runtime.evaluate import evaluate, owner
from lazyt.tensor.tensor import Tensor

_FEW = 16


def pending(name: str, tensors: tuple[Any, ...]) -> list[list[Node]]:
    """The distinct nodes to compute, in a list for each device."""
    roots: dict[str, dict[Node, None]] = {}
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} takes tensors, not {type(tensor).__name__}")
        node = owner(tensor._node)
        if node.args:
            roots.setdefault(node.form.device.name, {})[node] = None
    return [list(nodes) for nodes in roots.values()]


def eval(*tensors: Tensor) -> Any:
    """Evaluate tensors together, so that they share passes. Returns the one, or a tuple of several."""
    roots: list[Node] = []
    for tensor in tensors:
        node = tensor._node if type(tensor) is Tensor and len(tensors) <= _FEW else None
        if not node or node.form.kind is VIEW or (roots and node.form.device is not roots[0].form.device):
            for roots in pending("eval", tensors):
                evaluate(roots)
            break
        if node.args and node not in roots:
            roots.append(node)
    else:  # the usual case, which needs no sorting out
        if roots:
            evaluate(roots)
    return tensors[0] if len(tensors) == 1 else tensors
