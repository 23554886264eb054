"""A kernel before it has a schedule: axes, a body and the places that it reads and writes."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

from lazyt.fuse import thresholds
from lazyt.ir.body import Instruction, cost, is_sequential, stages
from lazyt.ir.kernel import Reference
from lazyt.ir.layout import Shape
from lazyt.ir.scatters import Scattering


@dataclass(frozen=True, eq=False)
class Loop:
    extents: Shape  # slowest first, none of them 1
    reduced: tuple[bool, ...]
    body: list[Instruction]  # a load's detail is its Reference, and a scalar's is its slot or a constant
    stores: dict[Reference, int]

    @cached_property
    def loads(self) -> list[Reference]:
        return [instruction.detail for instruction in self.body if instruction.op == "load"]

    @cached_property
    def reads(self) -> set[int]:
        return {reference.slot for reference in self.loads}

    @cached_property
    def writes(self) -> set[int]:
        return {reference.slot for reference in self.stores}

    @cached_property
    def cost(self) -> int:
        return sum(map(cost, self.body))

    @property
    def scatterings(self) -> list[Scattering]:
        return [instruction.detail for instruction in self.body if instruction.op == "scatter"]

    @property
    def size(self) -> int:
        return prod(self.extents)

    @property
    def kept_size(self) -> int:
        return prod(extent for extent, reduced in zip(self.extents, self.reduced, strict=True) if not reduced)

    @property
    def reduced_size(self) -> int:
        return self.size // self.kept_size

    def per_element(self, reference: Reference) -> bool:
        return any(
            stride and reduced for stride, reduced in zip(reference.strides, self.reduced, strict=True)
        )

    @cached_property
    def passes(self) -> int:
        """How often it runs over its reduced axes."""
        stage = stages(self.body)
        stored = (stage[value] + 1 for reference, value in self.stores.items() if self.per_element(reference))
        return max(1, *stage, *stored)

    @property
    def is_sequential(self) -> bool:
        return is_sequential(self.body)

    @property
    def has_few_long_rows(self) -> bool:
        """Whether threads must share the reduced axes to be kept busy."""
        if self.reduced and self.reduced[-1]:
            return self.kept_size < thresholds.FEW_ROWS and self.reduced_size > thresholds.LONG_ROW
        return self.kept_size < thresholds.FEW_COLUMNS and self.reduced_size > thresholds.LONG_COLUMN

    @property
    def fits(self) -> bool:
        return (
            len(self.reads | self.writes) <= thresholds.MAX_ARRAYS
            and len(self.loads) + len(self.stores) <= thresholds.MAX_OPERANDS
            and self.cost <= thresholds.MAX_COST
            and sum(instruction.op == "reduce" for instruction in self.body) <= thresholds.MAX_REDUCTIONS
        )
