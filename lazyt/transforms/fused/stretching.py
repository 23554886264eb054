"""Lets one replay serve vectors of every length, as the inner loop of a triangular nest needs.

A pointwise update of one vector from others is a single launch, which knows the length only as its extent.
Setting that takes a hundredth of the time of a rehearsal.
"""

import operator
from dataclasses import replace
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir.kernel import Schedule
from lazyt.runtime.counters import counters
from lazyt.runtime.program import Argument, Constant, Run
from lazyt.runtime.timing import timed
from lazyt.transforms.fused.addresses import address_of, bounds
from lazyt.transforms.fused.arrays import IN_PLACE, OPERATORS
from lazyt.transforms.fused.recipe import Recipe, RecipeStep
from lazyt.transforms.fused.rehearsal import Replay, can_write
from lazyt.transforms.fused.rounds import Launches


def _is_pointwise(step: RecipeStep) -> bool:
    function = step.function
    if function in (operator.getitem, operator.setitem):
        return step.args[1] in (..., (), slice(None))
    is_ufunc = type(function) is np.ufunc and not function.signature
    is_known = is_ufunc or function is np.where or IN_PLACE.get(function, function) in OPERATORS
    return is_known and not (step.keywords or step.may_be_exchanged)


def is_update(recipe: Recipe, outputs: list[int]) -> bool:
    """Whether it is pointwise, and leaves nothing but one array that it writes to."""
    is_plain = not (outputs or recipe.settings) and len(recipe.written_arrays) == 1
    return is_plain and all(map(_is_pointwise, recipe.steps))


def _is_apart(recipe: Recipe, values: tuple[Any, ...]) -> bool:
    (written,) = recipe.written_arrays
    low, high = bounds(values[written])
    others = (bounds(values[place]) for place in recipe.arrays if place != written)
    return not any(start < high and low < stop for start, stop in others)


def common_length(recipe: Recipe, values: tuple[Any, ...]) -> int:
    """Of an update's arrays, if each is a single element or a vector of that length, and none overlaps."""
    shape = values[recipe.written_arrays[0]].shape
    is_alike = len(shape) == 1 and all(values[place].shape in (shape, ()) for place in recipe.arrays)
    return shape[0] if is_alike and shape[0] > 1 and _is_apart(recipe, values) else 0


def strides_of(recipe: Recipe, values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple([values[place].strides for place in recipe.arrays])


def can_stretch(launches: Launches, length: int) -> bool:
    step, *others = launches.steps
    if others or not (isinstance(step, Run) and step.launch):
        return False
    launch = step.launch.launch
    return launch.kernel.schedule is Schedule.MAP and launch.extents == (length,) and not launch.spans


def _value_of(argument: Argument, at: dict[int, Any]) -> Any:
    if isinstance(argument, Constant):
        return argument.value
    return at[argument.slot] + argument.offset if argument.offset else at[argument.slot]


def stretched(model: Launches, recipe: Recipe, length: int) -> Replay:
    (step,) = model.steps
    assert isinstance(step, Run) and step.launch
    planned = replace(step.launch, launch=step.launch.launch._replace(extents=(length,)))
    run, arguments = cpu.prepare(planned.launch), step.arguments

    def replay(values: tuple[Any, ...]) -> tuple[Any, ...] | None:
        if not (can_write(recipe, values) and _is_apart(recipe, values)):
            return None
        at = {model.slots[place]: address_of(values[place]) for place in recipe.arrays}
        at |= {model.slots[place]: values[place].item() for place in recipe.numbers}
        timed(run, planned)(*[_value_of(each, at) for each in arguments])
        counters.launches += 1
        return ()

    vars(replay)["launches"] = replace(model, steps=[Run(run, arguments, planned)])
    return replay
