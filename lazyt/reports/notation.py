"""What a launch computes, in the operations that the user wrote. A kernel's body has only primitives."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from lazyt.ir.graph import Graph
from lazyt.ir.kernel import Launch
from lazyt.ir.node import SCALAR
from lazyt.ir.phrases import ATOM, UNARY, Phrase

_LONGEST_TERM = 60


class PictureStep(NamedTuple):
    """One box of a picture. It reads earlier steps by number, and arrays by name."""

    label: str
    reads: tuple[int | str, ...]
    stored_as: str | None


Step = PictureStep  # released pickles look for it under this name


class Notation:
    """`names` has the slots that are in memory. Without its value in `scalars`, a scalar is "s0" or so."""

    def __init__(self, graph: Graph, names: Mapping[int, str], scalars: Mapping[int, Any]) -> None:
        self.forms, self.args, self.names, self.scalars = graph.forms, graph.args, names, scalars
        self.order = graph.arguments_first()

    def describe(self, launch: Launch) -> tuple[tuple[str, ...], tuple[PictureStep, ...]]:
        """As assignments, with a name for each value that is shared or long; and step by step."""
        outputs = set(launch.writes)
        operations = self._operations(outputs)
        uses = Counter(arg for operation in operations.values() for arg in operation.args)
        terms = {slot: (name, ATOM) for slot, name in self.names.items()}
        sources: dict[int, int | str] = dict(self.names)
        lines: list[str] = []
        steps: list[PictureStep] = []
        counts: Counter[str] = Counter()

        def new_name(prefix: str) -> str:
            counts[prefix] += 1
            return f"{prefix}{counts[prefix] - 1}"

        for slot, operation in operations.items():
            if self.forms[slot].kind is SCALAR:
                text = str(self.scalars[slot]) if slot in self.scalars else new_name("s")
                terms[slot] = text, UNARY if text.startswith("-") else ATOM
                continue
            text = operation.spelled([terms[arg] for arg in operation.args])
            terms[slot] = text, operation.precedence
            is_shared = uses[slot] > 1 and operation.args
            if slot in outputs or is_shared or len(text) > _LONGEST_TERM:
                name = self.names[slot] if slot in outputs else new_name("v")
                lines.append(f"{name} = {text}")
                terms[slot] = name, ATOM
            label = _label(operation, [None if arg in sources else terms[arg] for arg in operation.args])
            reads = tuple(sources[arg] for arg in operation.args if arg in sources)
            sources[slot] = len(steps)
            steps.append(PictureStep(label, reads, self.names[slot] if slot in outputs else None))
        return tuple(lines), tuple(steps)

    def _operations(self, outputs: set[int]) -> dict[int, Phrase]:
        """Arguments first. Equal ones appear once, as they do in the kernel."""
        found: dict[int, Phrase] = {}
        stack = list(outputs)
        while stack:
            slot = stack.pop()
            if slot not in found and (slot in outputs or slot not in self.names):
                found[slot] = self._operation(slot)
                stack += found[slot].args
        first: dict[Phrase, int] = {}
        same: dict[int, int] = {}
        distinct = {}
        for slot in filter(found.__contains__, self.order):
            operation = found[slot]._replace(args=tuple(same.get(arg, arg) for arg in found[slot].args))
            same[slot] = slot if slot in outputs or not operation.args else first.setdefault(operation, slot)
            if same[slot] == slot:
                distinct[slot] = operation
        return distinct

    def _phrase(self, slot: int) -> Phrase:
        form, args = self.forms[slot], self.args[slot]
        phrase = form.kind.notation(form, [self.forms[arg] for arg in args])
        return phrase._replace(args=tuple(args[number] for number in phrase.args))

    def _original(self, slot: int) -> int:
        """Looking through the copies that cost nothing."""
        while slot not in self.names and self._phrase(slot).template == "{}":
            slot = self.args[slot][0]
        return slot

    def _operation(self, slot: int) -> Phrase:
        phrase = self._phrase(slot)
        args = tuple(map(self._original, phrase.args))
        if phrase.template != "{}":
            return phrase._replace(args=args)
        is_fused = args[0] not in self.names and self.forms[args[0]].kind is not SCALAR
        is_private = sum(args[0] in each for each in self.args) == 1
        return self._operation(args[0]) if is_fused and is_private else Phrase("{}", args)


def _label(operation: Phrase, scalars: list[tuple[str, int] | None]) -> str:
    """The operation with its scalars. Arrows stand for the other arguments."""
    if operation.template == "{}" and not any(scalars):
        return "copy"
    text = operation.spelled([scalar or ("\0", ATOM) for scalar in scalars])
    if operation.needs or not any(scalars):
        return text.replace("\0, ", "").replace("(\0)", "").replace("\0", "").strip()
    return text.replace("\0", "_")
