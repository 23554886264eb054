"""Hands complex scalars to kernels, which take only real ones."""

from collections.abc import Callable

from lazyt.ir.complex_numbers import ScalarPart
from lazyt.ir.kernel import Launch


def taking_parts(run: Callable[..., None], launch: Launch) -> Callable[..., None]:
    """`run`, for a launch that is given a complex scalar once for each part that its kernel takes."""
    if not any(isinstance(each, ScalarPart) for each in launch.scalars):
        return run
    given = {f"v{number}": each for number, each in enumerate([*launch.operands, *launch.scalars])}
    taken = (f"{name}.{each.name}" if isinstance(each, ScalarPart) else name for name, each in given.items())
    source = f"lambda {', '.join(given)}: run({', '.join(taken)})"
    return eval(compile(source, "<lazyt.launch>", "eval"), {"run": run})
