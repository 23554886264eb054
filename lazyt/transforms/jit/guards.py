"""A replay's first lines: they find again all that the trace read, and raise if it has changed."""

import keyword
import operator
from enum import Enum
from types import ModuleType
from typing import Any

from lazyt.runtime.program import Emitter
from lazyt.transforms.capture.purity import ATOMS, exactly

_SINGLETONS = (type(None), bool, type, ModuleType, Enum)


def _is_equal(value: Any, wanted: Any) -> bool:
    if (
        type(value) is tuple is type(wanted)
        and len(value) == len(wanted)
        and all(map(operator.is_, value, wanted))
    ):
        return True
    return exactly(value) == exactly(wanted)


class Guards:
    """An outside object is known by a variable, and never held: another of its kind may take its place."""

    def __init__(self, emitter: Emitter) -> None:
        self.lines: dict[str, None] = {}
        self._emitter = emitter
        self._names: dict[int, tuple[str, Any]] = {}  # by id, with the value, which keeps the id its own

    def bind(self, value: Any, name: str) -> None:
        self._names[id(value)] = name, value

    def name_of(self, value: Any) -> str:
        if id(value) not in self._names:
            self.bind(value, self._emitter.name(value))
        return self._names[id(value)][0]

    def expression(self, path: str, parts: tuple[Any, ...]) -> str:
        if path == "getattr({}, {})":
            owner, name = parts
            if type(owner) is ModuleType and name in vars(
                owner
            ):  # quickest, if the module has a `__getattr__`
                path, parts = "{}[{}]", (vars(owner), name)
            elif name.isidentifier() and name.isascii() and not keyword.iskeyword(name):
                return f"{self.name_of(owner)}.{name}"
        return path.format(*(str(part) if type(part) is int else self.name_of(part) for part in parts))

    def add(self, line: str) -> None:
        self.lines[line] = None

    def variable(self, expression: str) -> str:
        if expression.isidentifier():
            return expression
        self.add(f"{(name := f'found{len(self.lines)}')} = {expression}")
        return name

    def require(self, test: str) -> None:
        self.add(f"if not ({test}): raise LookupError")

    def require_type(self, variable: str, value: Any) -> None:
        self.require(f"type({variable}) is {self.name_of(type(value))}")

    def require_constant(self, expression: str, value: Any) -> None:
        wanted = self.name_of(value)
        if isinstance(value, _SINGLETONS) or (callable(value) and type(value).__name__[:7] != "builtin"):
            self.require(f"{expression} is {wanted}")
        elif type(value) in ATOMS and type(value) not in (complex, range) and value == value != 0.0:
            self.require(f"type(found := {expression}) is {self.name_of(type(value))} and found == {wanted}")
        else:
            self.require(f"(found := {expression}) is {wanted} or {self.name_of(_is_equal)}(found, {wanted})")
