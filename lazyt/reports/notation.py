"""What a launch computes, in the operations that the user wrote. A kernel's body has only primitives."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from lazyt.ir.graph import Graph
from lazyt.ir.kernel import Launch
from lazyt.ir.node import GATHER, INDEX, POINTWISE, REDUCTION, SCALAR, STORE, VIEW, Form

_LONGEST_TERM = 60

# Python's precedences, loosest first.
_COMPARISON, _OR, _XOR, _AND, _SHIFT, _SUM, _PRODUCT, _UNARY, _POWER, _ATOM = range(10)
_INFIX = {
    "equal": ("==", _COMPARISON), "not_equal": ("!=", _COMPARISON),
    "less": ("<", _COMPARISON), "less_equal": ("<=", _COMPARISON),
    "greater": (">", _COMPARISON), "greater_equal": (">=", _COMPARISON),
    "bitwise_or": ("|", _OR), "bitwise_xor": ("^", _XOR), "bitwise_and": ("&", _AND),
    "bitwise_left_shift": ("<<", _SHIFT), "bitwise_right_shift": (">>", _SHIFT),
    "add": ("+", _SUM), "subtract": ("-", _SUM),
    "multiply": ("*", _PRODUCT), "divide": ("/", _PRODUCT),
    "floor_divide": ("//", _PRODUCT), "remainder": ("%", _PRODUCT), "pow": ("**", _POWER),
    "power_by_number": ("**", _POWER),
}  # fmt: skip
_PREFIX = {"negative": "-", "bitwise_invert": "~"}
_EXPONENTS = {"square": 2, "cube": 3, "fourth_power": 4}


class Operation(NamedTuple):
    template: str  # with "{}" for each argument
    args: tuple[int, ...] = ()  # slots
    precedence: int = _ATOM
    needs: tuple[int, ...] = ()  # the loosest precedence that each argument may have; none inside a call

    def spelled(self, terms: list[tuple[str, int]]) -> str:
        needs = self.needs or (0,) * len(terms)
        enclosed = (
            text if own >= need else f"({text})" for (text, own), need in zip(terms, needs, strict=True)
        )
        return self.template.format(*enclosed)


class Step(NamedTuple):
    """One box of a picture. It reads earlier steps by number, and arrays by name."""

    label: str
    reads: tuple[int | str, ...]
    stored_as: str | None


def _call(name: str, args: list[int], *options: str) -> Operation:
    return Operation(f"{name}({', '.join([*['{}'] * len(args), *options])})", tuple(args))


class Notation:
    """`names` has the slots that are in memory. Without its value in `scalars`, a scalar is "s0" or so."""

    def __init__(self, graph: Graph, names: Mapping[int, str], scalars: Mapping[int, Any]) -> None:
        self.forms, self.args, self.names, self.scalars = graph.forms, graph.args, names, scalars
        self.order = graph.arguments_first()

    def describe(self, launch: Launch) -> tuple[tuple[str, ...], tuple[Step, ...]]:
        """As assignments, with a name for each value that is shared or long; and step by step."""
        outputs = {reference.slot for reference in launch.operands[launch.kernel.input_count :]}
        operations = self._operations(outputs)
        uses = Counter(arg for operation in operations.values() for arg in operation.args)
        terms = {slot: (name, _ATOM) for slot, name in self.names.items()}
        sources: dict[int, int | str] = dict(self.names)
        lines: list[str] = []
        steps: list[Step] = []
        counts: Counter[str] = Counter()

        def fresh(prefix: str) -> str:
            counts[prefix] += 1
            return f"{prefix}{counts[prefix] - 1}"

        for slot, operation in operations.items():
            if self.forms[slot].kind is SCALAR:
                text = str(self.scalars[slot]) if slot in self.scalars else fresh("s")
                terms[slot] = text, _UNARY if text.startswith("-") else _ATOM
                continue
            text = operation.spelled([terms[arg] for arg in operation.args])
            terms[slot] = text, operation.precedence
            is_shared = uses[slot] > 1 and operation.args
            if slot in outputs or is_shared or len(text) > _LONGEST_TERM:
                name = self.names[slot] if slot in outputs else fresh("v")
                lines.append(f"{name} = {text}")
                terms[slot] = name, _ATOM
            label = _label(operation, [None if arg in sources else terms[arg] for arg in operation.args])
            reads = tuple(sources[arg] for arg in operation.args if arg in sources)
            sources[slot] = len(steps)
            steps.append(Step(label, reads, self.names[slot] if slot in outputs else None))
        return tuple(lines), tuple(steps)

    def _operations(self, outputs: set[int]) -> dict[int, Operation]:
        """Arguments first. Equal ones appear once, as they do in the kernel."""
        found: dict[int, Operation] = {}
        stack = list(outputs)
        while stack:
            slot = stack.pop()
            if slot not in found and (slot in outputs or slot not in self.names):
                found[slot] = self._operation(slot)
                stack += found[slot].args
        first: dict[Operation, int] = {}
        same: dict[int, int] = {}
        distinct = {}
        for slot in filter(found.__contains__, self.order):
            operation = found[slot]._replace(args=tuple(same.get(arg, arg) for arg in found[slot].args))
            same[slot] = slot if slot in outputs or not operation.args else first.setdefault(operation, slot)
            if same[slot] == slot:
                distinct[slot] = operation
        return distinct

    def _is_copy(self, slot: int) -> bool:
        form = self.forms[slot]
        if form.kind is VIEW:
            return not _view_suffix(form, self.forms[self.args[slot][0]])
        is_cast = form.kind is STORE or form.op == "cast"
        return is_cast and self.forms[self.args[slot][0]].dtype == form.dtype

    def _arguments(self, slot: int) -> list[int]:
        """Looking through the copies that cost nothing."""
        found = []
        for arg in self.args[slot]:
            while arg not in self.names and self._is_copy(arg):
                arg = self.args[arg][0]
            found.append(arg)
        return found

    def _operation(self, slot: int) -> Operation:
        form, args = self.forms[slot], self._arguments(slot)
        if form.kind is SCALAR:
            return Operation("")
        if form.kind is INDEX:
            axes = _moving_axes(form)
            return Operation(f"index{axes[0]}" if len(axes) == 1 and len(form.shape) > 1 else "index")
        if self._is_copy(slot):
            is_fused = args[0] not in self.names and self.forms[args[0]].kind is not SCALAR
            is_private = sum(args[0] in each for each in self.args) == 1
            return self._operation(args[0]) if is_fused and is_private else Operation("{}", tuple(args))
        if form.kind is VIEW:
            suffix = _view_suffix(form, self.forms[self.args[slot][0]])
            return Operation("{}" + suffix, tuple(args), needs=(_ATOM,))
        if form.kind is GATHER:
            return self._gather(form, *args)
        if form.kind is REDUCTION:
            if len(form.axes) == len(self.forms[self.args[slot][0]].shape):
                return _call(form.op, args)
            return _call(form.op, args, f"axis={form.axes[0] if len(form.axes) == 1 else form.axes}")
        if form.op in _INFIX:
            symbol, own = _INFIX[form.op]
            # Floats do not associate, comparisons would chain, and few remember where the bitwise ops rank.
            left = own + (own in (_COMPARISON, _POWER))
            needs = (_UNARY, _UNARY) if _OR <= own <= _SHIFT else (left, own + 1)
            return Operation(f"{{}} {symbol} {{}}", tuple(args), own, needs)
        if form.op in _PREFIX:
            return Operation(_PREFIX[form.op] + "{}", tuple(args), _UNARY, (_POWER,))
        if form.op in _EXPONENTS:
            return Operation(f"{{}} ** {_EXPONENTS[form.op]}", tuple(args), _POWER, (_ATOM,))
        return _call(form.dtype.name if form.op == "cast" else form.op, args)

    def _gather(self, form: Form, source: int, offsets: int) -> Operation:
        """Its offsets are a constant plus positions times strides, of which only the positions matter."""
        positions, stack = [], [offsets]
        while stack:
            slot = stack.pop()
            op, args = "" if slot in self.names else self.forms[slot].op, self._arguments(slot)
            if op == "add":
                stack += reversed(args)
            elif op == "multiply" and self.forms[args[1]].kind is SCALAR:
                positions.append(args[0])
            elif self.forms[slot].kind is not SCALAR:
                positions.append(slot)
        if not positions:
            return _call("shift", [source])
        rolls = [roll for position in positions if (roll := self._roll(form, position))]
        if len(rolls) < len(positions):
            return _call("take", [source, *positions])
        amounts, axes = zip(*rolls, strict=True)
        if len(rolls) == 1:
            return _call("roll", [source, *amounts], *[f"axis={axes[0]}"] * (len(form.shape) > 1))
        return Operation(f"roll({{}}, ({', '.join(['{}'] * len(rolls))}), axis={axes})", (source, *amounts))

    def _roll(self, gather: Form, slot: int) -> tuple[int, int] | None:
        """The amount's slot and the axis, if this is `where(index < amount, extent - amount, -amount)`."""
        if self.forms[slot].kind is not POINTWISE or self.forms[slot].op != "where":
            return None
        test, *shifts = self._arguments(slot)
        if self.forms[test].op != "less":
            return None
        index, amount = self._arguments(test)
        if [self.forms[each].kind for each in (index, amount, *shifts)] != [INDEX, SCALAR, SCALAR, SCALAR]:
            return None
        axes = _moving_axes(self.forms[index])
        if len(axes) != 1 or len(self.forms[index].shape) != len(gather.shape):
            return None
        return (amount, axes[0]) if gather.source_strides[axes[0]] else None


def _moving_axes(form: Form) -> list[int]:
    return [axis for axis, extent in enumerate(form.shape) if extent > 1 and form.strides[axis]]


def _label(operation: Operation, scalars: list[tuple[str, int] | None]) -> str:
    """The operation with its scalars. Arrows stand for the other arguments."""
    if operation.template == "{}" and not any(scalars):
        return "copy"
    text = operation.spelled([scalar or ("\0", _ATOM) for scalar in scalars])
    if operation.needs or not any(scalars):
        return text.replace("\0, ", "").replace("(\0)", "").replace("\0", "").strip()
    return text.replace("\0", "_")


def _view_suffix(view: Form, base: Form) -> str:
    """How to get a view from its base, which is dense. Empty if it shows the same."""
    if (subscript := _subscript(view, base)) is not None:
        return subscript
    if view.size == base.size and not view.offset and view.is_laid_out("C") and base.is_laid_out("C"):
        return f".reshape({', '.join(map(str, view.shape))})"
    return f".strided({', '.join(map(str, view.shape))})"


def _subscript(view: Form, base: Form) -> str | None:
    """Slices, and then a transpose and a broadcast, if those are enough."""
    if not view.size or not base.size:
        return None
    slowest_first = sorted(_moving_axes(base), key=lambda axis: -base.strides[axis])
    starts, rest = [0] * len(base.shape), view.offset
    for axis in slowest_first:
        starts[axis], rest = divmod(rest, base.strides[axis])
    items = [str(start) if extent > 1 else ":" for start, extent in zip(starts, base.shape, strict=True)]
    taken: list[int] = []
    for moving in _moving_axes(view):
        length, stride = view.shape[moving], view.strides[moving]
        along = next((axis for axis in slowest_first if not stride % base.strides[axis]), None)
        if along is None or along in taken:
            return None
        start, step, extent = starts[along], stride // base.strides[along], base.shape[along]
        last = start + step * (length - 1)
        if not 0 <= last < extent:
            return None
        first = "" if start == (0 if step > 0 else extent - 1) else start
        stop = last + (1 if step > 0 else -1) if 0 <= last + step < extent else ""
        items[along] = f"{first}:{stop}" + (f":{step}" if step != 1 else "")
        taken.append(along)
    while items and items[-1] == ":":
        items.pop()
    suffix = f"[{', '.join(items)}]" if items else ""
    if taken != sorted(taken):
        is_reversed = taken == sorted(taken, reverse=True)
        suffix += ".T" if is_reversed else f".transpose{tuple(map(sorted(taken).index, taken))}"
    if len(taken) < sum(extent > 1 for extent in view.shape):
        return f"{suffix}.broadcast_to({', '.join(map(str, view.shape))})"
    if not suffix and view.shape != base.shape:
        return f".reshape({', '.join(map(str, view.shape))})"
    return suffix
