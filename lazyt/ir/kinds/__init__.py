"""One record for each kind of node. `ir/node.py` makes the one instance of each."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Protocol

from lazyt.ir.derivatives import where

if TYPE_CHECKING:
    from lazyt.ir.access import Read, Visit
    from lazyt.ir.body import Body, Term
    from lazyt.ir.node import Form, Node
    from lazyt.ir.phrases import Phrase


class DifferentiationError(TypeError):
    """Going on would give a wrong gradient."""

    __module__ = "lazyt"


_NOT_THE_USERS = sys.stdlib_module_names | {"lazyt", "numpy", "scipy", "pandas", "xarray"}


def users_line() -> str:
    """The innermost one that is running, as "file:number"."""
    frame = sys._getframe(1)
    while frame.f_back and (
        str(frame.f_globals.get("__name__")).partition(".")[0] in _NOT_THE_USERS
        or frame.f_code.co_filename.startswith("<lazyt")
    ):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def no_rule(what: str, line: str = "") -> DifferentiationError:
    """`line` is where the user called for it, if that is not the line which is running."""
    return DifferentiationError(
        f"{what} has no derivative rule, at {line or users_line()}; give it one with lt.custom_vjp, "
        "or make its arguments constants with lt.stop_gradient"
    )


class CallDetails(NamedTuple):
    """What a tape knows of a library call that ran at its line, for one of its results."""

    options: Any  # the keywords; None if the arguments were not in the form that a rule takes
    results: Sequence[Any]  # all its arrays: nodes on a tape, and tensors in a `Flow`
    index: int  # type: ignore[assignment]  # which of them this is
    line: str
    shared: Any = None  # in a `Flow`, a dict for work that serves the gradients of several arguments


class Flow(NamedTuple):
    """The tensors that a derivative is made from."""

    gradient: Any  # of the result
    result: Any
    arguments: Sequence[Any]  # converted to the form's `operand_dtypes`
    is_selected: bool  # the gradient has been through a `where`
    call: Any = None  # the `CallDetails` of a library call that ran at its line

    def if_taken(self, gradient: Any, derived: Any) -> Any:
        """The branch of a `where` that was not taken may have no derivative."""
        if derived is None or derived is gradient or not self.is_selected:
            return derived
        return where((gradient == 0) & derived.isnan(), 0, derived)


class Batch(Protocol):
    """A node's arguments under `vmap`. Those that vary between examples have a first axis for them."""

    nodes: list[Node]

    def varies(self, number: int) -> bool: ...

    def aligned(self, number: int, rank: int) -> Node:
        """An argument with a first axis and `rank` more, unless it has no axes at all."""

    def node(self, form: Form, args: Sequence[Node], **details: Any) -> Node:
        """One like `form` behind a first axis, with these other fields of a form."""

    def side_by_side(self, form: Form) -> Node:
        """One scatter, in which each example has places of its own."""

    def one_by_one(self, form: Form) -> Node: ...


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
    def batched(self, form: Form, batch: Batch) -> Node:
        """The node for all the examples of a `vmap`, of which `form` describes one."""

    @abstractmethod
    def notation(self, form: Form, arguments: list[Form]) -> Phrase:
        """How `explain` writes it."""


def never(kind: Kind, *args: Any, **keywords: Any) -> NoReturn:
    """For a part that does not apply to a kind."""
    raise TypeError(f"this does not apply to a {kind} node")
