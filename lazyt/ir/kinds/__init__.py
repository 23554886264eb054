"""One record for each kind of node. `ir/node.py` makes the one instance of each."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from lazyt.ir.derivatives import where

if TYPE_CHECKING:
    from lazyt.ir.access import Read, Visit
    from lazyt.ir.body import Body, Term
    from lazyt.ir.node import Form
    from lazyt.ir.phrases import Phrase


class DifferentiationError(TypeError):
    """Going on would give a wrong gradient."""

    __module__ = "lazyt"


class Flow(NamedTuple):
    """The tensors that a derivative is made from."""

    gradient: Any  # of the result
    result: Any
    arguments: Sequence[Any]  # converted to the form's `operand_dtypes`
    is_selected: bool  # the gradient has been through a `where`

    def if_taken(self, gradient: Any, derived: Any) -> Any:
        """The branch of a `where` that was not taken may have no derivative."""
        if derived is None or derived is gradient or not self.is_selected:
            return derived
        return where((gradient == 0) & derived.isnan(), 0, derived)


class Kind(ABC):
    """No part has a default, so a record that lacks one cannot be made."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return resolve_name, (f"lazyt.ir.node:{self.name}",)

    @abstractmethod
    def cost(self, form: Form) -> int:
        """Of computing an element again, in the op table's units."""

    @abstractmethod
    def reads(self, form: Form, visit: Visit) -> list[Read]:
        """What a loop reads of the arguments, for one element."""

    @abstractmethod
    def instructions(self, form: Form, k: Body, terms: list[Term]) -> Term:
        """That element, from the values of those reads."""

    @abstractmethod
    def derivative(self, form: Form, number: int, flow: Flow) -> Any:
        """The gradient of one argument, before any broadcast is summed away; None if the node is flat."""

    @abstractmethod
    def notation(self, form: Form, arguments: list[Form]) -> Phrase:
        """How `explain` writes it."""


def never(kind: Kind, *args: Any, **keywords: Any) -> NoReturn:
    """For a part that does not apply to a kind."""
    raise TypeError(f"this does not apply to a {kind} node")
