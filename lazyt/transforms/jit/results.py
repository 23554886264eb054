"""What a jitted function returns, in the traced call and in its replays."""

from functools import partial
from typing import Any

import numpy as np

from lazyt.ir import views
from lazyt.ir.node import VIEW
from lazyt.runtime.evaluate import materialized
from lazyt.runtime.recording import Recording, Variable
from lazyt.tensor.containers import leaves, mapped, refilled
from lazyt.tensor.evaluation import eval
from lazyt.tensor.operands import array_node
from lazyt.tensor.tensor import Tensor, stored, wrap


def as_numpy(result: Any) -> Any:
    eval(*(each for each in leaves(result) if isinstance(each, Tensor)))
    return mapped(_as_numpy, result)


def _as_numpy(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    return value.numpy()[()] if value._node.form.is_scalar else value.numpy()


def finished(result: Any, recording: Recording) -> Any:
    """Evaluated, and with a copy of whatever would otherwise be shared from call to call."""
    done: dict[int, Any] = {}

    def fresh(value: Any) -> Any:
        if isinstance(value, Variable) or not isinstance(value, Tensor | np.ndarray):
            return value
        node = array_node(value)
        if not node.args or (node.form.kind is VIEW and not node.args[0].args):
            node = materialized(node)
            memories = recording.with_parents(node)
            if any(each.origin in ("argument", "captured") for each in memories):
                if not memories[0].is_written:
                    node = views.copied(node)
                elif isinstance(value, Tensor):
                    return value.eval()
        return done.setdefault(id(value), wrap(node))

    result = mapped(fresh, result)
    eval(*done.values())
    return result


def source(value: Any, recording: Recording, names: dict[int, str], kept: set[int]) -> str:
    """An expression that builds the result anew. It notes in `kept` the slots whose memory it needs.

    `names` has the variables that already hold some of the tensors, by id.
    """
    emitter = recording.emitter
    if isinstance(value, Tensor):
        if id(value) in names:
            return names[id(value)]
        names[id(value)] = name = f"result{len(names)}"
        node = value.eval()._node
        kept.add(slot := recording.memory(node).slot)
        arguments = f"{emitter.name(node.form)}, {emitter.spelled(recording.argument(node))}, memory{slot}"
        return f"({name} := {emitter.name(stored)}({arguments}))"
    if isinstance(value, dict):
        items = (
            f"{emitter.name(key)}: {source(item, recording, names, kept)}" for key, item in value.items()
        )
        return f"{emitter.name(partial(refilled, refilled(value, {})))}({{{', '.join(items)}}})"
    if not isinstance(value, tuple | list):
        return emitter.spelled(recording.number(value))
    listed = f"({''.join(source(item, recording, names, kept) + ', ' for item in value)})"
    if type(value) is tuple:
        return listed
    return emitter.name(type(value)) + (listed if hasattr(value, "_fields") else f"({listed})")
