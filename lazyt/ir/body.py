"""The straight-line program inside a kernel's loops, in SSA form."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from lazyt.ir import complex_numbers, float16
from lazyt.ir.dtypes import BOOL, COMPLEX, FLOAT16, INT64, DType, part_of
from lazyt.ir.ops import OPS
from lazyt.ir.reductions import REDUCTIONS, Accumulation

_LANE_BY_LANE_COST = 12


class Instruction(NamedTuple):
    """`op` is a primitive of the op table, or one of:

    load     the element of operand number `detail`; of a gathered one, the argument's bytes further on
    scalar   scalar parameter number `detail`
    precedes  whether an index map's position is less than the end of one of its pieces
    literal  the number spelled in `detail` (text, as 0.0 and -0.0 must differ)
    reinterpret  the bits of its argument, as another dtype of the same size
    complex  the complex number with these two parts
    real, imag  a part of a complex number
    reduce   the reduction named `detail` of its argument, over the kernel's reduced axes;
             an accurate sum of float32 may give its total as a float64
    scan     the same reduction of its argument so far, in order; of float32 it may give float16
    scatter  fills a whole output, as `ir/scatters.py` describes
    """

    op: str
    dtype: DType
    args: tuple[int, ...] = ()
    detail: Any = None

    def __repr__(self) -> str:
        """It is part of a kernel's key on disk, and a dtype's own is slow."""
        return f"Instruction({self.op!r}, {self.dtype.str!r}, {self.args}, {self.detail!r})"


class LaunchConstant(NamedTuple):
    """An int64 that the plan fixes. It is a scalar parameter, so that other sizes share the kernel."""

    value: int
    role: Hashable  # keeps apart those that are equal by chance


class Term(NamedTuple):
    """A value of a body that is being built."""

    number: int
    dtype: DType


class Lowering(Protocol):
    """How the work on a dtype that back ends cannot compute in is written in those that they can."""

    def constant(self, k: Body, op: str, detail: Hashable, dtype: DType) -> Term: ...
    def cast(self, k: Body, x: Term, dtype: DType) -> Term: ...
    def apply(self, k: Body, name: str, *terms: Term) -> Term: ...
    def reduce(self, k: Body, name: str, x: Term) -> Term: ...
    def scan(self, k: Body, name: str, x: Term) -> Term: ...


_LOWERINGS: dict[DType, Lowering] = {FLOAT16: float16, **dict.fromkeys(COMPLEX, complex_numbers)}
_PARTS = ("real", "imag")


class Body:
    """Builds a list of instructions, in which equal computations appear once.

    `add` takes an instruction as it is. The other methods lower dtypes and expand composite ops.
    """

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self._numbers: dict[Instruction, int] = {}

    def add(self, op: str, dtype: DType, args: Iterable[Term] = (), detail: Hashable = None) -> Term:
        instruction = Instruction(op, dtype, tuple([term.number for term in args]), detail)
        if op in _PARTS and (whole := self.instructions[instruction.args[0]]).op == "complex":
            return Term(whole.args[_PARTS.index(op)], dtype)
        number = self._numbers.setdefault(instruction, len(self.instructions))
        if number == len(self.instructions):
            self.instructions.append(instruction)
        return Term(number, dtype)

    def part(self, term: Term, name: str) -> Term:
        return self.add(name, part_of(term.dtype), [term])

    def literal(self, value: float, dtype: DType) -> Term:
        return self._constant("literal", dtype, repr(float(value) if dtype.kind in "fc" else int(value)))

    def scalar(self, slot: int, dtype: DType) -> Term:
        return self._constant("scalar", dtype, slot)

    def launch_constant(self, value: int, role: Hashable) -> Term:
        return self.add("scalar", INT64, detail=LaunchConstant(value, role))

    def _constant(self, op: str, dtype: DType, detail: Hashable) -> Term:
        if dtype in _LOWERINGS:
            return _LOWERINGS[dtype].constant(self, op, detail, dtype)
        return self.add(op, dtype, detail=detail)

    def cast(self, term: Term, dtype: DType) -> Term:
        if term.dtype is dtype:
            return term
        lowering = _LOWERINGS.get(term.dtype) or _LOWERINGS.get(dtype)
        return lowering.cast(self, term, dtype) if lowering else self.add("cast", dtype, [term])

    def reduce(self, name: str, term: Term) -> Term:
        if term.dtype in _LOWERINGS:
            return _LOWERINGS[term.dtype].reduce(self, name, term)
        return self.add("reduce", INT64 if REDUCTIONS[name].finds_position else term.dtype, [term], name)

    def scan(self, name: str, term: Term) -> Term:
        if term.dtype in _LOWERINGS:
            return _LOWERINGS[term.dtype].scan(self, name, term)
        return self.add("scan", term.dtype, [term], name)

    def __call__(self, name: str, *args: Term | float) -> Term:
        """Apply an op, expanding a composite. Python numbers take the dtype of the last term."""
        op = OPS[name]
        dtype = next(arg.dtype for arg in reversed(args) if isinstance(arg, Term))
        terms = [arg if isinstance(arg, Term) else self.literal(arg, dtype) for arg in args]
        if dtype in _LOWERINGS:
            return _LOWERINGS[dtype].apply(self, name, *terms)
        expanded = op.expand(self, *terms) if op.expand else None
        return self.add(name, BOOL if op.is_predicate else dtype, terms) if expanded is None else expanded


def needed(
    instructions: Sequence[Instruction], targets: Iterable[int], known: Iterable[int] = ()
) -> list[int]:
    """The instructions to run, in order, to get `targets` from the values already `known`."""
    seen, found = set(known), []
    stack = list(targets)
    while stack:
        number = stack.pop()
        if number not in seen:
            seen.add(number)
            found.append(number)
            stack += instructions[number].args
    return sorted(found)


def pruned(
    instructions: Sequence[Instruction], targets: Iterable[int]
) -> tuple[list[Instruction], dict[int, int]]:
    """Only what `targets` need, with each old number's new one."""
    numbers = {old: new for new, old in enumerate(needed(instructions, targets))}
    kept = (instructions[old] for old in numbers)
    new = numbers.__getitem__
    renumbered = [Instruction(op, dtype, tuple(map(new, args)), detail) for op, dtype, args, detail in kept]
    return renumbered, numbers


def stages(instructions: Sequence[Instruction]) -> list[int]:
    """For each value, how many reductions must finish, one after another, before it is known."""
    result: list[int] = []
    for instruction in instructions:
        result.append(
            max((result[arg] for arg in instruction.args), default=0)
            + (instruction.op in ("reduce", "scatter"))
        )
    return result


def is_sequential(instructions: Sequence[Instruction]) -> bool:
    """Whether a scan or some reduction must take its elements in order, and so on one thread."""
    return any(
        op == "scan" or (op == "reduce" and REDUCTIONS[detail].accumulation(dtype) is Accumulation.IN_ORDER)
        for op, dtype, _, detail in instructions
    )


def cost(instruction: Instruction) -> int:
    if instruction.op in ("scatter", "scan"):
        return _LANE_BY_LANE_COST
    return OPS[instruction.op].cost if instruction.op in OPS else int(instruction.op in ("load", "reduce"))
