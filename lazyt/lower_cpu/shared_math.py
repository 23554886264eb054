"""Math functions that are compiled once, and that kernels call with their vectors in registers.

A polynomial takes as long to compile as a whole small kernel, and each use would need two copies.
"""

from typing import NamedTuple

from lazyt.ir.kernel import Kernel, is_per_row
from lazyt.lower_cpu import geometry, vecmath
from lazyt.lower_cpu.builder import Builder, Type, Value
from lazyt.lower_cpu.primitives import register_element
from lazyt.lower_cpu.target import Target


def _convention(target: Target) -> str:
    """That of Windows would pass vectors in memory."""
    return "x86_64_sysvcc" if target.windows else ""


class MathFunction(NamedTuple):
    name: str
    arity: int
    type: Type  # of its arguments and its result

    @property
    def symbol(self) -> str:
        return f"lazyt_{self.name}_{self.type.suffix}"

    def call(self, *arguments: Value) -> Value:
        builder = arguments[0].builder
        return builder.call(self.symbol, self.type, *arguments, convention=_convention(builder.target))

    def source(self, target: Target) -> str:
        builder = Builder(target)
        result = f"{_convention(target)} {self.type}".lstrip()
        with builder.function(self.symbol, [self.type] * self.arity, result) as arguments:
            builder.do(f"ret {vecmath.FUNCTIONS[self.name](*arguments)}")
        return builder.source()


def calls(kernel: Kernel, target: Target) -> dict[int, MathFunction]:
    """By instruction. Along rows, a value that is computed once for each has one lane, and is inlined."""
    by_rows = kernel.reduced_rank and not geometry.by_columns(kernel)
    lanes = geometry.lanes(kernel, target)
    found = {
        number: MathFunction(op, len(args), Type(register_element(dtype), lanes))
        for number, (op, dtype, args, _) in enumerate(kernel.body)
        if op in vecmath.WORTH_A_CALL and dtype.kind == "f" and not (by_rows and is_per_row(kernel, number))
    }
    # A call spills the running totals, which costs a tenth. For one function, inlining compiles as quickly.
    return {} if kernel.reduced_rank and len(found) == 1 else found
