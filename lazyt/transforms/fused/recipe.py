"""The array work of a region: NumPy calls in order, which run as well on tensors as on ndarrays."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lazyt.ir.dtypes import DType
from lazyt.transforms.fused.draws.states import Advance

_PER_VISIT, _PER_STEP = 4e4, 3e3  # nanoseconds that a region with labels costs, beside reading those


@dataclass(frozen=True, slots=True)
class Given:
    """A value from the prologue, by its place."""

    place: int


@dataclass(frozen=True, slots=True)
class Result:
    """Of an earlier step."""

    step: int


Source = Given | Result


class Outcome(NamedTuple):
    """What the trace relied on about a step's result. Other shapes or strides could change it."""

    dtype: DType
    rank: int
    is_scalar: bool
    same_as: Source | None  # the operand that it is, as after `+=`
    view_of: Source | None  # or whose memory it shows


def _filled(value: Any, value_of: Callable[[Source], Any]) -> Any:
    kind = type(value)
    if kind is Given or kind is Result:
        return value_of(value)
    if kind is slice:
        return slice(*_filled((value.start, value.stop, value.step), value_of))
    return kind([_filled(each, value_of) for each in value]) if kind is tuple or kind is list else value


@dataclass(eq=False)
class RecipeStep:
    function: Callable[..., Any]
    args: tuple[Any, ...]  # with sources among them, also inside containers
    keywords: dict[str, Any]
    needs_like: bool = False  # NumPy hands it to tensors only if it is given `like=`
    is_predicated: bool = False  # it computes a whole array, of which a mask will choose some
    is_unsized: bool = False  # its result's length depends on values
    may_be_exchanged: bool = False  # NumPy may take a complex product's operands in the other order
    outcome: Outcome | None = None  # None for that, and for an assignment
    written: Source | None = None  # the array that has the memory which it writes to
    # In nanoseconds: what pandas or xarray would add to the step, and what labelling its result takes us.
    spared: float = 0
    wrapping: float = 0
    sources: list[Source] = field(init=False)

    def __post_init__(self) -> None:
        self.sources = []
        self.arguments(self.sources.append)

    def arguments(self, value_of: Callable[[Source], Any]) -> tuple[Any, dict[str, Any]]:
        keywords = {name: _filled(value, value_of) for name, value in self.keywords.items()}
        return _filled(self.args, value_of), keywords

    def run(self, value_of: Callable[[Source], Any], like: Any = None) -> Any:
        args, keywords = self.arguments(value_of)
        if like is not None and self.needs_like:
            keywords["like"] = like
        return self.function(*args, **keywords)


@dataclass(eq=False)
class Recipe:
    steps: list[RecipeStep] = field(default_factory=list)
    # The places of what the prologue gives. Numbers may change freely; settings are part of the signature.
    arrays: list[int] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    settings: list[int] = field(default_factory=list)
    advances: list[Advance] = field(default_factory=list)  # of the generators that it draws from
    pauses: list[int] = field(default_factory=list)  # the steps that begin another round of a loop
    _written_out: Callable[..., list[np.ndarray]] | None = None

    def memory_of(self, source: Source) -> Source:
        """The array that owns the memory which this one shows."""
        while type(source) is Result and (outcome := self.steps[source.step].outcome) and outcome.view_of:
            source = outcome.view_of
        return source

    @property
    def written_arrays(self) -> list[int]:
        return sorted({step.written.place for step in self.steps if type(step.written) is Given})

    @property
    def is_unsized(self) -> bool:
        return any(step.is_unsized for step in self.steps)

    @cached_property
    def range_arguments(self) -> list[Source]:
        return [source for step in self.steps if step.function is np.arange for source in step.sources]

    def is_read_before_any_write(self, place: int) -> bool:
        """A step reads all of its operands before it writes."""
        first = next((number for number, step in enumerate(self.steps) if step.written), len(self.steps))
        later = (source for step in self.steps[first + 1 :] for source in step.sources)
        return place not in self.written_arrays and Given(place) not in map(self.memory_of, later)

    def are_equal(self, first: Source, second: Source) -> bool:
        """Whether they are made by the same calls of the same values."""
        if first == second or not (isinstance(first, Result) and isinstance(second, Result)):
            return first == second
        low, high = sorted((first.step, second.step))
        one, other = self.steps[low], self.steps[high]
        return (
            not any(step.written for step in self.steps[low:])
            and one.function is other.function
            and repr(one.arguments(type)) == repr(other.arguments(type))  # as text, 1 differs from 1.0
            and all(map(self.are_equal, one.sources, other.sources))
        )

    @property
    def write_count(self) -> int:
        return sum(step.written is not None for step in self.steps)

    def spared(self, step_count: int, outputs: Collection[int]) -> float:
        """What the first steps save on labels, even if NumPy runs them."""
        steps = self.steps[:step_count]
        if not any(step.wrapping for step in steps):
            return 0
        ours = _PER_VISIT + _PER_STEP * step_count + sum(steps[each].wrapping for each in outputs)
        return sum(step.spared for step in steps) - ours

    def last_uses(self, outputs: Collection[int]) -> list[list[int]]:
        """For each step, the results that nothing needs after it."""
        last = {number: number for number in range(len(self.steps))}
        for number, step in enumerate(self.steps):
            last.update({source.step: number for source in step.sources if type(source) is Result})
        ends: list[list[int]] = [[] for _ in self.steps]
        for result, number in last.items():
            if result not in outputs:
                ends[number].append(result)
        return ends

    def with_numpy(self, values: tuple[Any, ...], outputs: list[int]) -> list[np.ndarray]:
        """A region's outputs are always the same, so its steps are written out once."""
        self._written_out = self._written_out or self._as_function(outputs)
        return self._written_out(values)

    def _as_function(self, outputs: list[int]) -> Callable[..., list[np.ndarray]]:
        scope: dict[str, Any] = {}

        def spelled(value: Any) -> str:
            if isinstance(value, Given | Result):
                return f"values[{value.place}]" if isinstance(value, Given) else f"result{value.step}"
            if type(value) in (tuple, list, slice):
                items = (value.start, value.stop, value.step) if type(value) is slice else value
                form = {tuple: "({})", list: "[{}]", slice: "slice({})"}[type(value)]
                return form.format("".join(f"{spelled(item)}, " for item in items))
            scope[name := f"constant{len(scope)}"] = value
            return name

        lines = ["def with_numpy(values):"]
        for number, (step, ends) in enumerate(zip(self.steps, self.last_uses(outputs), strict=True)):
            keywords = [f"**{{{spelled(name)}: {spelled(value)}}}" for name, value in step.keywords.items()]
            arguments = ", ".join([*map(spelled, step.args), *keywords])
            lines.append(f"result{number} = {spelled(step.function)}({arguments})")
            lines += [f"del result{each}" for each in ends]
        lines.append(f"return {spelled([*map(Result, outputs)])}")
        exec(compile("\n    ".join(lines), "<lazyt.with_numpy>", "exec"), scope)
        return scope.pop("with_numpy")
