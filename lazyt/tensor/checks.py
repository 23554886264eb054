"""Checks of values, such as indices. They run before anything is written, so no kernel can fail halfway."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir.layout import c_order
from lazyt.ir.node import DATA, Node
from lazyt.ir.reduction_nodes import reduced
from lazyt.runtime.evaluate import evaluate_pending
from lazyt.runtime.recording import outside_kernels

_WORTH_A_KERNEL = 1 << 16  # NumPy finds the range of fewer elements before a kernel could start


class Check(NamedTuple):
    nodes: Sequence[Node]  # none of them a view
    test: Callable[..., None]  # given their values as ndarrays, it raises if they are bad
    takes_batches: bool = False  # it tests many examples' values too, if they come along a first axis


_postponed: ContextVar[list[Check] | None] = ContextVar("postponed_checks", default=None)


@contextmanager
def postponed(checks: list[Check]) -> Iterator[None]:
    """Checks go to this list instead of running. Reads at bad indices are harmless until it is settled."""
    token = _postponed.set(checks)
    try:
        yield
    finally:
        _postponed.reset(token)


def settle(checks: Sequence[Check], beside: Sequence[Node] = ()) -> None:
    """Run them, now and in any replay. The nodes `beside` them are evaluated too, and share their passes."""
    if not checks:
        return
    device = checks[0].nodes[0].form.device
    if not (device.notes_checks and device.is_symbolic):
        evaluate_pending([*beside, *(node for check in checks for node in check.nodes)])
    for check in checks:
        if device.notes_checks:
            device.note_check(check)
        else:
            _test(check.test, check.takes_batches, *check.nodes)


def _test(test: Callable[..., None], takes_batches: bool, *data: Node) -> Sequence[Node]:
    for_batch = partial(_test, test, True) if takes_batches else None
    return outside_kernels(partial(_run, test), *data, for_batch=for_batch)


def _run(test: Callable[..., None], *data: Node) -> list[Node]:
    test(*(each.form.device.to_host(each) for each in data))
    return []


def require(check: Check, beside: Sequence[Node] = ()) -> None:
    if (waiting := _postponed.get()) is None:
        settle([check], beside)
    else:
        waiting.append(check)


def extremes(node: Node) -> list[Node]:
    """Nodes of which the first has the least of some integers, and the last the greatest."""
    form = node.form
    if form.kind is DATA and form.device is cpu and form.size < _WORTH_A_KERNEL:
        return [node]
    return [reduced(name, node, c_order(len(form.shape)), False) for name in ("min", "max")]


def check_range(node: Node, check: Callable[[int, int], None]) -> None:
    """Call `check` with the least and the greatest of some integers."""

    def test(*arrays: np.ndarray) -> None:
        check(int(arrays[0].min()), int(arrays[-1].max()))

    require(Check(extremes(node), test, takes_batches=True))


def as_length(count: int) -> Node:
    """An array without memory. A replay is abandoned if a call gives one of another length."""
    return cpu.from_host(np.broadcast_to(False, count))


def decided(function: Callable[..., int], nodes: Sequence[Node], beside: Sequence[Node] = ()) -> int:
    """A count that depends on the nodes' values, and that a replay must find again."""

    def run(*data: Node) -> list[Node]:
        return [as_length(function(*(each.form.device.to_host(each) for each in data)))]

    evaluate_pending([*beside, *nodes])
    return outside_kernels(run, *nodes)[0].form.size
