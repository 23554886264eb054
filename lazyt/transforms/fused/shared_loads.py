"""Loads an element once where several views show it, as the shifted slices of a stencil do.

A plan knows no addresses, so each view is an operand of its own. A replay knows how its arrays lie.
"""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from math import prod

from lazyt.ir.body import Body, Term
from lazyt.ir.kernel import Launch, Schedule
from lazyt.runtime.program import Place, Run, Step

MIN_ELEMENTS = 1 << 15  # smaller maps had better share their kernels


class SharedLoads:
    def __init__(self, spans: Mapping[int, tuple[int, int]], addresses: Mapping[int, int]) -> None:
        """The slots in `spans` are taken to keep their distances, where they overlap."""
        self.gaps: dict[tuple[int, int], int] = {}  # from slot to slot; those that a replay must check
        self._homes: dict[int, Place] = {}
        first = end = None
        for slot in sorted(spans, key=spans.__getitem__):
            low, high = spans[slot]
            if first is None or end is None or low >= end:
                first, end = slot, high
            self._homes[slot], end = Place(first, addresses[slot] - addresses[first]), max(end, high)

    def _home(self, slot: int) -> Place:
        return self._homes.get(slot, Place(slot))

    def merged(self, step: Step) -> Step:
        """The same step, or one that is yet to be prepared. A map loads all before it stores."""
        if not (isinstance(step, Run) and step.launch):
            return step
        launch = step.launch.launch
        kernel = launch.kernel
        if kernel.schedule is not Schedule.MAP or prod(launch.extents) < MIN_ELEMENTS:
            return step
        firsts: dict[Hashable, tuple[int, int]] = {}
        stand_ins = list(range(len(kernel.operands)))
        for number, operand in enumerate(kernel.operands[: kernel.input_count]):
            place, (_, offset, strides) = step.arguments[number], launch.operands[number]
            if isinstance(place, Place) and not (operand.gathered or operand.is_index):
                home = self._home(place.slot)
                key = home.slot, home.offset + place.offset + offset, strides, operand
                stand_ins[number], slot = firsts.setdefault(key, (number, place.slot))
                if slot != place.slot:
                    self.gaps[slot, place.slot] = home.offset - self._home(slot).offset
        if len(kept := sorted(set(stand_ins))) == len(stand_ins):
            return step
        arguments = (*(step.arguments[each] for each in kept), *step.arguments[len(stand_ins) :])
        launch = _with_operands(launch, kept, stand_ins)
        return step._replace(arguments=arguments, launch=replace(step.launch, launch=launch))


def _with_operands(launch: Launch, kept: list[int], stand_ins: list[int]) -> Launch:
    kernel, body, terms = launch.kernel, Body(), list[Term]()
    for op, dtype, args, detail in kernel.body:
        detail = kept.index(stand_ins[detail]) if op == "load" else detail
        terms.append(body.add(op, dtype, [terms[arg] for arg in args], detail))
    kernel = replace(
        kernel,
        operands=tuple(kernel.operands[each] for each in kept),
        body=tuple(body.instructions),
        results=tuple(terms[each].number for each in kernel.results),
    )
    return launch._replace(kernel=kernel, operands=tuple(launch.operands[each] for each in kept))
