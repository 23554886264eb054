"""Makes real, at the end of a region, the values that the tracer has."""

from collections.abc import Iterable, Iterator
from types import MethodType
from typing import Any

from lazyt.transforms.fused.labelled.labels import wrapped
from lazyt.transforms.fused.masks import compacted
from lazyt.transforms.fused.recipe import Given, Result, Source
from lazyt.transforms.fused.rewriting import NULL
from lazyt.transforms.fused.tracer import Tracer
from lazyt.transforms.fused.values import (
    Bound,
    Built,
    Labelled,
    Made,
    Pending,
    Real,
    Selected,
    Traced,
    Unsized,
)


class Epilogue:
    """Source that makes real what the tracer has."""

    def __init__(self, tracer: Tracer) -> None:
        self.tracer, self.prologue, self.recipe = tracer, tracer.prologue, tracer.arrays.recipe
        self.lines: list[str] = []
        self.outputs: list[int] = []
        self._names: dict[Any, str] = {}

    def spelled(self, value: Any) -> str:
        if value is NULL:
            return self.prologue.constant(NULL).name
        if isinstance(value, Real):
            return f"values[{self.prologue.export(value)}]"
        if value not in self._names:
            made = self._made(value)
            self._names[value] = f"made{len(self.lines)}"
            self.lines.append(f"{self._names[value]} = {made}")
        return self._names[value]

    def _made(self, value: Traced) -> str:
        constant = self.prologue.constant
        if isinstance(value, Bound):
            if isinstance(value.function, str):
                return f"{self.spelled(value.owner)}.{value.function}"
            bind = MethodType if not hasattr(value.function.value, "__objclass__") else _bound_builtin  # type: ignore[union-attr]
            return f"{constant(bind).name}({self.spelled(value.function)}, {self.spelled(value.owner)})"
        if isinstance(value, Built):
            if value.kind is dict:
                pairs = (f"{constant(key).name}: {self.spelled(item)}" for key, item in value.items.items())
                return f"{{{', '.join(pairs)}}}"
            listed = "".join(f"{self.spelled(item)}, " for item in value.items)
            return {tuple: "({})", list: "[{}]", slice: "slice({})"}[value.kind].format(listed)
        if isinstance(value, Made):
            attributes = self.spelled(Built(dict, value.attributes))
            items = self.spelled(value.sequence) if value.sequence else None
            return f"{constant(_instance).name}({constant(type(value.blank)).name}, {attributes}, {items})"
        if isinstance(value, Labelled):
            parts = map(self.spelled, (value.array, value.labels, *value.axes))
            return f"{constant(wrapped).name}({constant(value.library).name}, {', '.join(parts)})"
        if isinstance(value, Selected):
            value = compacted(self.tracer.arrays, value)
        if isinstance(value, Unsized):
            self.outputs.append(value.step)
            return f"outputs[{len(self.outputs) - 1}]"
        assert isinstance(value, Pending)
        if value.step in self.tracer.arrays.lent:
            read, owner = self.tracer.arrays.lent[value.step]
            return f"{constant(read).name}({self.spelled(owner)})"
        step = self.recipe.steps[value.step]
        if not (step.outcome and step.outcome.view_of):
            self.outputs.append(value.step)
            return f"outputs[{len(self.outputs) - 1}]"
        # NumPy makes the view, so that its base, flags and type are NumPy's.
        sources = ", ".join(f"{constant(source).name}: {self._source(source)}" for source in step.sources)
        return f"{constant(step).name}.run({{{sources}}}.__getitem__)"

    def _source(self, source: Source) -> str:
        return (
            f"values[{source.place}]"
            if isinstance(source, Given)
            else self.spelled(self.tracer.arrays.traced[source])
        )


def _instance(kind: type, attributes: dict[str, Any], items: tuple[Any, ...] | None) -> Any:
    """The tracer has already followed whatever code its class has for this."""
    instance: Any = object.__new__(kind) if items is None else tuple.__new__(kind, items)
    for name, value in attributes.items():
        object.__setattr__(instance, name, value)
    return instance


def _bound_builtin(descriptor: Any, owner: Any) -> Any:
    return descriptor.__get__(owner)


def parts_of(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, Built):
            yield from parts_of(value.items.values() if value.kind is dict else value.items)
        elif isinstance(value, Made):
            yield from parts_of([*value.attributes.values(), value.sequence])
        elif isinstance(value, Labelled):
            yield value.array
        else:
            yield from parts_of([value.owner]) if isinstance(value, Bound) else [value]


def held_memory(tracer: Tracer, values: list[Any]) -> set[int]:
    """The steps that made the memory which these values hold on to."""
    recipe = tracer.arrays.recipe
    owners = (recipe.memory_of(Result(each.step)) for each in parts_of(values) if isinstance(each, Pending))
    return {owner.step for owner in owners if isinstance(owner, Result)}
