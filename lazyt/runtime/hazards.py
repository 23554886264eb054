"""Whether a program could read an element that one of its writes has already changed.

A plan knows no addresses, so it lists what could go wrong, and each run checks that list.
"""

from dataclasses import dataclass
from functools import lru_cache
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from lazyt.ir.graph import Graph
from lazyt.ir.kernel import Launch, Plan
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
    in_step: bool  # if both start at one address, each element is read just before it is written


def _whole(slot: int, form: Form, offset: int = 0) -> Elements:
    return Elements(slot, offset, form.shape, form.strides, form.dtype.itemsize)


def hazards_of(graph: Graph, plan: Plan) -> list[Hazard]:
    forms, hazards = graph.forms, []
    written: dict[int, Elements] = {}
    for step in plan.steps:
        written |= {slot: _whole(slot, forms[slot]) for slot in step.writes if forms[slot].kind is STORE}
        if not written:
            continue
        in_step: set[tuple[int, Elements]] = set()
        if isinstance(step, Launch):
            used = []
            for operand, (slot, offset, strides) in zip(step.kernel.operands, step.operands, strict=True):
                size = operand.dtype.itemsize
                elements = Elements(slot, offset, step.extents, strides, size)
                used.append(_whole(slot, forms[slot]) if operand.gathered else elements)
                in_step.update(
                    (store.slot, elements)
                    for store in step.outputs
                    if (store.strides, forms[store.slot].dtype.itemsize) == (strides, size)
                    and not operand.gathered
                    and forms[slot].kind is DATA
                )
        else:
            slots = [step.slot, *graph.args[step.slot]]
            used = [_whole(graph.owner(slot), forms[slot], forms[slot].offset) for slot in slots]
        for target in written.values():
            for elements in used:
                if forms[elements.slot].kind in (DATA, STORE) and elements.slot != target.slot:
                    gaps = range(target.span[0] - elements.span[1] + 1, target.span[1] - elements.span[0])
                    hazards.append(Hazard(target, elements, gaps, (target.slot, elements) in in_step))
    return hazards


@lru_cache(maxsize=4096)
def is_real(hazard: Hazard, gap: int) -> bool:
    """For a gap among its `gaps`. The elements may still interleave, as two columns do."""
    if hazard.in_step and gap + hazard.used.offset == 0:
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
