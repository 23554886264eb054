"""Drops the work of a recording whose results nobody reads, such as that on a `vmap`'s first example."""

from collections.abc import Iterable, Sequence

from lazyt.runtime.program import Allocate, Argument, Call, Place, Run, Step, slots_read


def _slots(arguments: Iterable[Argument]) -> set[int]:
    return {each.slot for each in arguments if isinstance(each, Place)}


def _filled(step: Run) -> set[int]:
    """The slots that it writes to, if that is all that it does."""
    if step.launch is None:
        return _slots(step.arguments[: step.fills_first])
    kernel = step.launch.launch.kernel
    return _slots(step.arguments[kernel.input_count : len(kernel.operands)])


def without_unused(steps: Sequence[Step], kept: Iterable[int]) -> list[Step]:
    """Calls all stay, since they may raise. So do writes to their operands, which their results may show."""
    unused = {step.slot for step in steps if isinstance(step, Allocate)}.difference(kept)
    unused -= slots_read(step for step in steps if isinstance(step, Call)).keys()
    remaining: list[Step] = []
    for step in reversed(steps):
        if isinstance(step, Allocate):
            remaining += [step] * (step.slot not in unused)
        elif not (isinstance(step, Run) and (filled := _filled(step)) and filled <= unused):
            unused -= _slots(step.arguments)
            remaining.append(step)
    return remaining[::-1]
