"""Whether a program could read an element that one of its writes has already changed.

A plan knows no addresses, so it lists what could go wrong, and each run checks that list.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from lazyt.ir.graph import Graph
from lazyt.ir.kernel import Launch, LibraryStep, Plan, Reference
from lazyt.ir.layout import Shape, Strides, byte_range
from lazyt.ir.node import DATA, STORE, Form

_SOME_ADDRESS = 1 << 56  # only distances matter


class HazardError(Exception):
    """The value must go to memory of its own first."""


class Elements(NamedTuple):
    """Of an array that starts `offset` bytes from its slot's address."""

    slot: int
    offset: int
    shape: Shape
    strides: Strides
    itemsize: int

    @property
    def span(self) -> tuple[int, int]:
        low, high = byte_range(self.shape, self.strides, self.itemsize)
        return self.offset + low, self.offset + high


@dataclass(eq=False, slots=True)
class Hazard:
    """A write, and memory used with it or after it. A gap is from the first's slot to the other's."""

    written: Elements
    used: Elements
    gaps: range  # at which their spans overlap
    in_step: Collection[
        int
    ]  # if it starts so far into the write, each element is read just before it is written


def _whole(slot: int, form: Form, offset: int = 0) -> Elements:
    return Elements(slot, offset, form.shape, form.strides, form.dtype.itemsize)


def _uses(graph: Graph, step: Launch | LibraryStep) -> Iterator[tuple[Elements, list[Reference]]]:
    """The memory that a step uses, each part with the writes that keep in step with its reads."""
    forms = graph.forms
    if isinstance(step, LibraryStep):
        for slot in (step.slot, *graph.args[step.slot]):
            yield _whole(graph.owner(slot), forms[slot], forms[slot].offset), []
        return
    for operand, (slot, offset, strides) in zip(step.kernel.operands, step.operands, strict=True):
        if operand.gathered:
            yield _whole(slot, forms[slot]), []
            continue
        size = operand.dtype.itemsize
        in_step = [
            store
            for store in step.outputs
            if forms[slot].kind is DATA
            and (store.strides, forms[store.slot].dtype.itemsize) == (strides, size)
        ]
        yield Elements(slot, offset, step.extents, strides, size), in_step


def hazards_of(graph: Graph, plan: Plan) -> list[Hazard]:
    forms, hazards = graph.forms, []
    written: list[Elements] = []
    for step in plan.steps:
        written += [_whole(slot, forms[slot]) for slot in step.writes if forms[slot].kind is STORE]
        for target in written:
            for used, in_step in _uses(graph, step):
                if forms[used.slot].kind in (DATA, STORE) and used.slot != target.slot:
                    gaps = range(target.span[0] - used.span[1] + 1, target.span[1] - used.span[0])
                    offsets = [store.offset for store in in_step if store.slot == target.slot]
                    hazards.append(Hazard(target, used, gaps, offsets))
    return hazards


@lru_cache(maxsize=4096)
def is_real(hazard: Hazard, gap: int) -> bool:
    """For a gap among its `gaps`. The elements may still interleave, as two columns do."""
    if gap + hazard.used.offset in hazard.in_step:
        return False
    written, used = _outline(hazard.written, _SOME_ADDRESS), _outline(hazard.used, _SOME_ADDRESS + gap)
    return np.may_share_memory(written, used, max_work=1000)  # type: ignore[arg-type]


def _outline(elements: Elements, address: int) -> np.ndarray:
    """An array for NumPy to reason about. Its memory is never read."""
    interface = {
        "version": 3,
        "data": (address + elements.offset, True),
        "typestr": f"|V{elements.itemsize}",
        "shape": elements.shape,
        "strides": elements.strides,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
