"""Evaluating several tensors at once, and looking at what that would run."""

from typing import Any

from lazyt.api.tensor import Tensor
from lazyt.ir.node import Node
from lazyt.runtime.describe import Explanation, describe
from lazyt.runtime.evaluate import evaluate, owner


def _pending(name: str, tensors: tuple[Any, ...]) -> list[Node]:
    roots = {}
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} takes tensors, not {type(tensor).__name__}")
        node = owner(tensor._node)
        if node.args:
            roots[node] = None
    return list(roots)


def eval(*tensors: Tensor) -> Any:
    """Evaluate tensors together, so that they share their passes. Returns the one, or a tuple of several."""
    if roots := _pending("eval", tensors):
        evaluate(roots)
    return tensors[0] if len(tensors) == 1 else tensors


def explain(*tensors: Tensor) -> Explanation:
    """The kernels that `eval(*tensors)` would run: print it, or read its `source`. Nothing runs."""
    return describe(_pending("explain", tensors))
