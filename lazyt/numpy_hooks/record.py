"""What is known about one of NumPy's functions, or one method of its arrays."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from lazyt.tensor.registry import RUNS_AS, RunsAs

EVERY_ARGUMENT = "*"


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter] | None:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        return None


class NumpyFunction:
    """A record of the table. Whatever is costly is worked out when it is first asked for."""

    def __init__(
        self,
        name: str,
        find_theirs: Callable[[str], Callable[..., Any]],
        find_ours: Callable[[str], Callable[..., Any]] | None = None,
        *,
        runs_as: RunsAs | None = None,
        renamed: dict[str, str] | None = None,
        differs: str | None = None,
        signature: Callable[..., None] | None = None,
        writes: str | None = None,
        writes_if: Callable[[dict[str, Any]], Any] | None = None,
        callback: str | None = None,
        touches_files: bool = False,
        combines: Literal["broadcast", "outer"] | None = None,
        may_return_operand: bool = False,
    ) -> None:
        self.name, self._find_theirs, self._find_ours, self._runs_as = name, find_theirs, find_ours, runs_as
        self.is_ours = find_ours is not None
        self.renamed = renamed or {}  # NumPy's names for parameters, and ours
        self.differs = differs  # a keyword that ours has too, with another meaning
        self.signature = signature  # for what is written in C, which has none before NumPy 2.4
        self.writes = writes  # the parameter that it may write to, besides `out`
        self.writes_if = writes_if  # from the arguments by name: whether it does
        self.callback = callback  # the parameter that can hold code for it to run
        self.touches_files = touches_files
        self.combines = combines  # how operands make a result that is larger than each of them
        self.may_return_operand = may_return_operand  # itself, where ours gives a new tensor

    def __repr__(self) -> str:
        return f"<record of {self.name}>"

    @cached_property
    def theirs(self) -> Callable[..., Any]:
        return self._find_theirs(self.name)

    @cached_property
    def ours(self) -> Callable[..., Any] | None:
        """What runs on tensors, if not the library. It may still hand unusual arguments over to that."""
        return self._find_ours(self.name) if self._find_ours else None

    @cached_property
    def runs_as(self) -> RunsAs:
        return self._runs_as or (RUNS_AS[self.ours] if self.ours else RunsAs.LIBRARY_CALL)

    @cached_property
    def parameters(self) -> list[inspect.Parameter] | None:
        """NumPy's, or None if they are not known."""
        return parameters_of(self.signature or self.theirs)

    @cached_property
    def positional(self) -> list[str]:
        return [each.name for each in self.parameters or () if each.kind <= each.POSITIONAL_OR_KEYWORD]

    def by_name(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        return dict(zip(self.positional, args, strict=False), **keywords)

    def written(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> list[Any]:
        """The arguments that this call may write to."""
        if self.writes == EVERY_ARGUMENT or self.parameters is None:
            return [*args, *keywords.values()]
        given = self.by_name(args, keywords)
        names = (
            ["out", self.writes] if self.writes and (not self.writes_if or self.writes_if(given)) else ["out"]
        )
        return [given[name] for name in names if given.get(name) is not None]
