"""What the fuser hands to a back end: kernels, their passes, and the plan that launches them."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from lazyt.ir.body import Instruction, LaunchConstant, cost, needed, stages
from lazyt.ir.complex_numbers import ScalarPart
from lazyt.ir.dtypes import DType
from lazyt.ir.layout import Shape, Strides
from lazyt.ir.scatters import COMPACT


class Schedule(Enum):
    MAP = "map"
    TILED = "tiled map"  # the last two axes in tiles, as some operands disagree on the fast axis
    ROW = "row"  # reductions with lanes along the last reduced axis, in any number of passes
    COLUMN = "column"  # the same with lanes along the last kept axis
    SPLIT = "split"  # one pass in parts, whose few results are merged afterwards
    SCATTER = "scatter"  # the same over all axes, with outputs whose places are computed


class StrideClass(Enum):
    """The class of an operand's stride along one axis."""

    ZERO = "zero"
    UNIT = "unit"
    BACK = "back"  # minus one element
    ANY = "any"


class KernelOperand(NamedTuple):
    dtype: DType
    steps: tuple[StrideClass, ...]
    swapped: bool = False  # stored in the other byte order
    is_index: bool = False  # no memory: the value is the address, in elements
    staged: bool = False  # in a tiled map, the operand is rearranged tile by tile
    gathered: bool = False  # its load adds an offset, and must stay within its span
    pitch: int = 0  # if not 0, its short stride in elements, along the axis of `Kernel.pitch_axis`


@dataclass(frozen=True)
class Kernel:
    """A loop nest, free of sizes, addresses and scalar values. Code is generated from this alone.

    The kept axes come first, then the reduced ones, along which scans run too. The inputs come first among
    the operands, then one output for each entry of `results`. An output that moves along no reduced
    axis is written once per position on the kept axes.
    """

    schedule: Schedule
    kept_rank: int
    reduced_rank: int
    fast_axis: int
    operands: tuple[KernelOperand, ...]
    scalars: tuple[DType, ...]
    body: tuple[Instruction, ...]
    results: tuple[int, ...]
    folded: bool = False  # a tiled map whose last axis is short, so that lanes run across both axes
    row_limit: int = 0  # if not 0, no row is longer, so one pass may keep values for the next
    short_extent: int = 0  # if not 0, that of the last axis, in a folded map or in passes over columns

    @property
    def rank(self) -> int:
        return self.kept_rank + self.reduced_rank

    @property
    def input_count(self) -> int:
        return len(self.operands) - len(self.results)

    @property
    def outputs(self) -> list[tuple[int, int]]:
        """Each output's operand number, with the value that it receives."""
        return list(enumerate(self.results, self.input_count))

    @property
    def scatters(self) -> list[tuple[int, int]]:
        """The outputs that scatters fill."""
        return [(number, value) for number, value in self.outputs if self.body[value].op == "scatter"]

    @cached_property
    def cost(self) -> int:
        return sum(map(cost, self.body)) + len(self.results)

    @cached_property
    def stages(self) -> list[int]:
        return stages(self.body)

    @cached_property
    def varies(self) -> list[frozenset[int]]:
        """For each value, the axes along which it changes."""
        result: list[frozenset[int]] = []
        for instruction in self.body:
            if instruction.op == "load":
                steps = self.operands[instruction.detail].steps
                own = frozenset(axis for axis, step in enumerate(steps) if step is not StrideClass.ZERO)
                result.append(own.union(*(result[arg] for arg in instruction.args)))
            elif instruction.op == "reduce":
                result.append(frozenset(range(self.kept_rank)))
            elif instruction.op == "scan":
                result.append(frozenset(range(self.rank)))
            else:
                result.append(frozenset().union(*(result[arg] for arg in instruction.args)))
        return result

    @cached_property
    def scans(self) -> list[int]:
        return [number for number, instruction in enumerate(self.body) if instruction.op == "scan"]

    @property
    def needs_cpu(self) -> bool:
        """Other devices leave such work to their library."""
        return bool(self.scans) or any(self.body[value].detail.name != COMPACT for _, value in self.scatters)

    def pitch_axis(self, operand: int) -> int:
        """The axis along which an operand is read in vectors: a staged one is read down the rows."""
        return self.fast_axis - self.operands[operand].staged

    def per_element(self, operand: int) -> bool:
        """Whether an operand moves along a reduced axis."""
        return any(step is not StrideClass.ZERO for step in self.operands[operand].steps[self.kept_rank :])


class Reference(NamedTuple):
    """Where a loop finds a node's elements: bytes from its address, and bytes per step of each axis."""

    slot: int
    offset: int
    strides: Strides


class Launch(NamedTuple):
    kernel: Kernel
    extents: Shape
    operands: tuple[Reference, ...]
    scalars: tuple[int | ScalarPart | LaunchConstant, ...]  # an int is a slot
    spans: tuple[tuple[int, int], ...] = ()  # for each gathered operand in turn, that of its slot's form

    @property
    def outputs(self) -> tuple[Reference, ...]:
        return self.operands[self.kernel.input_count :]

    @property
    def writes(self) -> list[int]:
        return list(dict.fromkeys(reference.slot for reference in self.outputs))


class LibraryStep(NamedTuple):
    """A node that the device's library computes, from the memory of the slots in `reads`."""

    slot: int
    reads: frozenset[int]

    @property
    def writes(self) -> frozenset[int]:
        return frozenset([self.slot])


class Plan(NamedTuple):
    steps: tuple[Launch | LibraryStep, ...]
    cuts: dict[int, str]  # for each slot that is stored only for a later step to read, the reason

    @property
    def launches(self) -> list[Launch]:
        return [step for step in self.steps if isinstance(step, Launch)]


class Pass(NamedTuple):
    outputs: list[tuple[int, int]]  # those written for every element
    reductions: list[int]
    targets: list[int]  # the values that these two need
    scans: list[int]  # on the way to those; a later pass may run one again


def passes(kernel: Kernel) -> list[Pass]:
    """Everything happens in the first pass that can compute it."""
    outputs = [(number, value) for number, value in kernel.outputs if kernel.per_element(number)]
    reductions = [number for number, instruction in enumerate(kernel.body) if instruction.op == "reduce"]
    result = []
    for stage in range(max(kernel.stages) + 1):
        written = [(number, value) for number, value in outputs if kernel.stages[value] == stage]
        fed = [number for number in reductions if kernel.stages[number] == stage + 1]
        if written or fed:
            targets = [value for _, value in written] + [kernel.body[number].args[0] for number in fed]
            scans = [number for number in needed(kernel.body, targets, reductions) if number in kernel.scans]
            result.append(Pass(written, fed, targets, scans))
    return result


def row_outputs(kernel: Kernel) -> list[tuple[int, int]]:
    """The outputs that are written once per position on the kept axes."""
    return [
        each for each in kernel.outputs if not kernel.per_element(each[0]) and each not in kernel.scatters
    ]


def is_per_row(kernel: Kernel, value: int) -> bool:
    return all(axis < kernel.kept_rank for axis in kernel.varies[value])
