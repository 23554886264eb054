"""Evaluating several tensors at once, and looking at what that would run."""

from typing import Any

from lazyt.api.tensor import Tensor
from lazyt.ir.node import Node
from lazyt.runtime.describe import Explanation, describe
from lazyt.runtime.evaluate import evaluate, owner
from lazyt.runtime.lookup import find_device


def _pending(name: str, tensors: tuple[Any, ...]) -> list[list[Node]]:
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
    for roots in _pending("eval", tensors):
        evaluate(roots)
    return tensors[0] if len(tensors) == 1 else tensors


def explain(*tensors: Tensor, device: Any = None) -> Explanation:
    """The kernels that `eval(*tensors)` would run: print it, or read its `source`. Nothing runs.

    With `device`, the source is for that device, which need not be present.
    """
    place = None if device is None else find_device(device)
    parts = [describe(roots, place) for roots in _pending("explain", tensors)]
    kernels = tuple(kernel for kernels, _ in parts for kernel in kernels)
    return Explanation(kernels, tuple(call for _, calls in parts for call in calls))
