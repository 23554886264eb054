"""What the tracer has in place of a running function's values, and the prologue that finds the real ones."""

from __future__ import annotations

from dataclasses import dataclass, field
from types import CodeType
from typing import Any, TypeAlias

from lazyt.tensor.tensor import Tensor

# How a value is reached from what a function is given: a kind of root and its name, then for each step the
# type stepped from, and an attribute's name or else a key in a tuple.
Path: TypeAlias = tuple[Any, ...]
MAGNITUDE = float, "magnitude"  # a last step, for a float that decides a length


class Boundary(Exception):
    """The tracer cannot follow this operation, so the region ends before it."""


class BadValues(Exception):
    """A replay has found values on which NumPy would raise or be quicker, and has written nothing."""


@dataclass(eq=False, slots=True)
class Real:
    """A value that exists before the region's arrays are computed. The prologue has it in `name`."""

    value: Any
    name: str
    is_fixed: bool = False  # it is the same in every replay
    has_known_type: bool = False
    is_plain: bool = False  # it is known to hold only numbers, strings and the like
    path: Path | None = None


@dataclass(eq=False, slots=True)
class Pending:
    """An array or a NumPy scalar that a step of the recipe gives."""

    step: int
    sketch: Tensor  # has its dtype and layout


@dataclass(eq=False, slots=True)
class Unsized:
    """What a step gives whose length depends on values. The region can only hand it on."""

    step: int


@dataclass(eq=False, slots=True)
class Selected:
    """`whole[mask]`, whose length is not known. It can be computed with, reduced and assigned back."""

    whole: Traced
    mask: Traced
    write_count: int  # of the region so far; after another write, either might have changed


@dataclass(eq=False, slots=True)
class Labelled:
    """A Series or a DataArray, taken apart. The prologue has all but a result's values."""

    library: Any
    array: Traced
    labels: Real
    axes: list[Real]


@dataclass(eq=False, slots=True)
class Built:
    """A tuple, list, slice or dict that the region makes. A dict's keys are fixed."""

    kind: type
    items: Any


@dataclass(eq=False, slots=True)
class Made:
    """An instance of one of the user's classes, which the region makes."""

    blank: Any  # of that class, with None for each attribute and with its place for each item
    attributes: dict[str, Traced] = field(default_factory=dict)
    sequence: Built | None = None  # the items of a named tuple


@dataclass(eq=False, slots=True)
class Bound:
    """A method: a function with its first argument, or else the name of an array's or a container's."""

    function: Traced | str
    owner: Traced


@dataclass(eq=False, slots=True)
class Cell:
    content: Traced | None = None


@dataclass(eq=False, slots=True)
class Closure:
    """A function that an inlined helper defines."""

    code: CodeType
    scope: dict[str, Any]
    defaults: list[Traced] = field(default_factory=list)
    keyword_defaults: dict[str, Traced] = field(default_factory=dict)
    cells: list[Any] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Iteration:
    """An iterator inside an inlined helper."""

    remaining: Any
    begun_at: Any  # the count of changes then, or None if nothing can change what it is over
    is_view: bool = False  # of a dict, which could be iterated over again
    is_begun: bool = False


Traced: TypeAlias = (
    Real | Pending | Unsized | Selected | Labelled | Built | Made | Bound | Cell | Closure | Iteration
)


class Prologue:
    """Source that reads what a region needs, and checks what its trace relied on. It changes nothing.

    So it can be abandoned at any line: a failed guard or an exception means that the trace does not apply.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.scope: dict[str, Any] = {}
        self.exported: dict[Real, int] = {}  # what it hands on, with each one's place
        self._known: dict[str, Real] = {}
        self._guards: set[str] = set()

    def constant(self, value: Any) -> Real:
        """No value is ever spelled out in the source."""
        key = f"constant {id(value)}"
        if key not in self._known:
            self._known[key] = Real(value, f"c{len(self.scope)}", True, True)
            self.scope[self._known[key].name] = value
        return self._known[key]

    def read(self, expression: str, value: Any, *, is_new: bool = False, **facts: Any) -> Real:
        """`expression` has `value` now. Unless it `is_new` each time, equal text is worked out once."""
        if is_new or expression not in self._known:
            self._known[expression] = Real(value, f"v{len(self.lines)}", **facts)
            self.lines.append(f"{self._known[expression].name} = {expression}")
        return self._known[expression]

    def call(self, function: Any, *args: Real, is_new: bool = False) -> Real:
        """Of a function that changes nothing."""
        spelled = f"{self.constant(function).name}({', '.join(each.name for each in args)})"
        if spelled in self._known and not is_new:
            return self._known[spelled]
        return self.read(spelled, function(*(each.value for each in args)), is_new=is_new)

    def call_method(self, owner: Any, name: str, *args: Real) -> Real:
        return self.call(getattr(type(owner), name), self.constant(owner), *args)

    def holds(self, test: Any, *args: Real) -> bool:
        """What it gives now, it must give in every replay."""
        return self.same_object(self.call(test, *args))

    def guard(self, condition: str, before: Real | None = None) -> None:
        """`before` is a read that takes long, and that the condition does not need."""
        if condition not in self._guards:
            self._guards.add(condition)
            targets = (line.partition(" = ")[0] for line in self.lines)
            place = [*targets].index(before.name) if before else len(self.lines)
            self.lines.insert(place, f"if not ({condition}): return None")

    def type_of(self, real: Real) -> type:
        if not real.has_known_type:
            self.guard(f"type({real.name}) is {self.constant(type(real.value)).name}")
            real.has_known_type = True
        return type(real.value)

    def same_object(self, real: Real) -> Any:
        if not real.is_fixed:
            self.guard(f"{real.name} is {self.constant(real.value).name}")
            real.is_fixed = real.has_known_type = True
        return real.value

    def same_value(self, real: Real) -> Any:
        """For what equals only values that mean the same, given its type."""
        if not real.is_fixed:
            self.type_of(real)
            self.guard(f"{real.name} == {self.constant(real.value).name}")
            real.is_fixed = True
        return real.value

    @property
    def reads(self) -> list[Real]:
        return list(self._known.values())

    def export(self, real: Real) -> int:
        return self.exported.setdefault(real, len(self.exported))
