"""Divides the body of a reduction kernel into passes over the reduced axes."""

from typing import NamedTuple

from lazyt.ir.kernel import Kernel


class Pass(NamedTuple):
    outputs: list[tuple[int, int]]  # those written for every element
    reductions: list[int]
    targets: list[int]  # the values that these two need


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
            result.append(Pass(written, fed, targets))
    return result


def row_outputs(kernel: Kernel) -> list[tuple[int, int]]:
    """The outputs that are written once per position on the kept axes."""
    return [(number, value) for number, value in kernel.outputs if not kernel.per_element(number)]


def is_per_row(kernel: Kernel, value: int) -> bool:
    return all(axis < kernel.kept_rank for axis in kernel.varies[value])
