"""Regions with a result whose length depends on values, as from `bincount`, `nonzero` or `a[mask]`.

No replay can be rehearsed for one, so its recipe runs on real tensors each time. It writes to no array that
exists, so it can be abandoned at any step.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir import dtypes, views
from lazyt.ir.node import scalar
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.evaluation import eval
from lazyt.tensor.library import library_call
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.fused.costs import POOLED_BYTES
from lazyt.transforms.fused.recipe import Given, Recipe, RecipeStep, Result, Source
from lazyt.transforms.fused.values import BadValues


def _number(value: np.generic) -> Tensor:
    dtype = dtypes.supported(value.dtype)
    return wrap(views.converted(scalar(value.item(), dtype), dtype, (), (), is_scalar=True, device=cpu))


def _by_numpy(step: RecipeStep, known: dict[Source, Any]) -> Any:
    args, keywords = step.arguments(known.__getitem__)
    writes = [each for each in leaves((args, keywords)) if step.written and isinstance(each, Tensor)]
    return library_call(step.function.__name__, args, keywords, find=lambda xp: step.function, writes=writes)


def _as_numpy(tensor: Tensor) -> Any:
    array = tensor.numpy()
    if tensor._node.form.is_scalar:
        return array[()]
    # Or else a view, since NumPy lets `writeable` be set again only if the base is an array or a buffer.
    return array.copy("K") if array.nbytes < POOLED_BYTES and array.flags.forc else array[...]


def on_tensors(
    recipe: Recipe, outputs: list[int], left_to_numpy: list[bool]
) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    steps = list(zip(recipe.steps, left_to_numpy, recipe.last_uses(outputs), strict=True))
    anchor = _number(np.False_)

    def results(values: tuple[Any, ...]) -> tuple[Any, ...]:
        known: dict[Source, Any] = {Given(place): values[place] for place in recipe.settings}
        known |= {Given(place): wrap(cpu.from_host(values[place])) for place in recipe.arrays}
        known |= {Given(place): _number(values[place]) for place in recipe.numbers}
        for number, (step, is_numpys, ends) in enumerate(steps):
            known[Result(number)] = (
                _by_numpy(step, known) if is_numpys else step.run(known.__getitem__, anchor)
            )
            for finished in ends:
                del known[Result(finished)]
        made = tuple(known[Result(number)] for number in outputs)
        eval(*leaves(made))
        return mapped(_as_numpy, made)

    def replay(values: tuple[Any, ...]) -> tuple[Any, ...]:
        try:
            return results(values)
        except Exception:  # as written, it will raise too
            raise BadValues from None

    return replay
