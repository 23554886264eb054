"""What the two passes over a tape share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from lazyt.ir import views
from lazyt.ir.dtypes import DType
from lazyt.ir.kinds import Flow
from lazyt.ir.node import CALL, Form, Node, scalar
from lazyt.runtime.device import Device
from lazyt.runtime.evaluate import evaluate_pending
from lazyt.runtime.tape import Stretch, Tape, TapeValue, twin_of
from lazyt.tensor.evaluation import eval
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.grad.segments import SegmentData

STEPS_AT_ONCE = 48  # their derivatives stay within the bounds on a pending expression
MOST_STATE_BYTES = 256 << 20

# From the residuals and the results' cotangents to the gradients of the arguments.
Pullback = Callable[[Sequence[Tensor], Sequence[Tensor]], Sequence[Tensor | None]]


@dataclass(eq=False, kw_only=True)
class CustomCall(TapeValue):
    """A call of a function with a rule of its own. Its `args` are the residuals."""

    pullback: Pullback
    result_forms: list[Form]


@dataclass(eq=False, kw_only=True)
class CustomResult(TapeValue):
    """Its parents are the call, and its value as a function of what the call's function captured."""

    index: int


def as_tensor(node: Node, device: Device, dtype: DType | None = None) -> Tensor:
    form = node.form
    if (dtype is None or dtype is form.dtype) and form.device:
        return wrap(node)
    return wrap(
        views.converted(node, form.dtype if dtype is None else dtype, form.shape, form.order(), device=device)
    )


def filled_like(form: Form, value: Tensor | None = None) -> Tensor:
    """A new array with that form, of zeros unless there is a value."""
    return wrap(views.shaped_like(scalar(0, form.dtype) if value is None else value._node, form))


def whole_of(value: TapeValue) -> tuple[Form, int]:
    """The layout of a value's derivative, and where in that the offset 0 lies."""
    memory = value.memory
    if memory is None or memory.is_result:
        return (memory.form if memory else value.form), 0
    form, size = memory.form, memory.form.dtype.itemsize
    zeros = views.converted(
        scalar(0, form.dtype), form.dtype, ((memory.high - memory.low) // size,), (0,), device=form.device
    )
    return zeros.form, -memory.low


def steps_to(values: Iterable[TapeValue]) -> list[TapeValue]:
    """These values and all that they were made from, in the order in which they were made."""
    stack = list(steps := set(values))
    while stack:
        found = {parent for parent in stack.pop().parents if parent} - steps
        steps |= found
        stack += found
    return sorted(steps, key=lambda each: each.serial)


class Pass:
    """A twin is an expression, which each rule that reads it would compute again from the start of its graph.

    For a long graph the pass therefore makes copies of the twins, computes the states among them in one go,
    and drops them on leaving. It computes the derivatives at those states too, so its graphs repeat.
    """

    def __init__(self, tape: Tape) -> None:
        self.derivatives: dict[TapeValue, Tensor] = {}
        self._own: set[TapeValue] = set()  # whose derivative has its layout and is ours to write to
        self._of_results: dict[TapeValue, dict[int, Tensor]] = {}  # of each custom call, by their numbers
        self._segments = SegmentData() if tape.has_segments else None
        self._stretch: Stretch | None = None
        self._copies: dict[Node, Node] = {}  # by their twins
        self._after_states: set[Node] = set()  # the copies that read states which are yet to be computed
        self._has_states = False
        self._steps = 0  # since the derivatives were computed

    def arrive_at(self, value: TapeValue) -> None:
        self._steps += 1
        has_left = bool(self._segments and self._segments.release_for(value.serial))
        if has_left or (self._stretch and value.serial not in self._stretch.serials):
            self._stretch, self._copies, self._after_states, self._has_states = None, {}, set(), False
            self._compute_derivatives()
        if value.stretch and not self._stretch:
            self._stretch, self._copies = value.stretch, {}

    def pause_at(self, value: TapeValue) -> None:
        """When its derivative is complete."""
        if self._stretch and self._steps >= STEPS_AT_ONCE and value.node in self._stretch.states:
            self._compute_derivatives()

    def _compute_derivatives(self) -> None:
        self._steps = 0
        eval(*self.derivatives.values())

    def prepare(self, found: Tensor) -> None:
        """For what a rule has given. A linear loop reads no states, and then they are never computed."""
        if self._has_states or not self._after_states:
            return
        stack, seen = [found._node], {each._node for each in self.derivatives.values()}
        while stack and stack[-1] not in self._after_states:
            new = set(stack.pop().args) - seen
            seen |= new
            stack += new
        if stack and self._stretch:
            states, self._has_states = list(self._stretch.states), True
            every = 1 + sum(each.form.nbytes for each in states) // MOST_STATE_BYTES
            evaluate_pending([self.restored(each) for each in states[every - 1 :: every]])

    def restored(self, twin: Node) -> Node:
        """The same expression, over data."""
        if not (self._segments or self._stretch):
            return twin
        copies, stack = self._copies, [twin]
        while stack:
            node = stack[-1]
            if node in copies:
                stack.pop()
            elif not node.args:
                copies[node] = self._segments.leaf(node) if self._segments else node
            elif missing := [arg for arg in node.args if arg not in copies]:
                stack += missing
            else:
                copies[node] = self._copy(node, tuple(copies[arg] for arg in node.args))
        return copies[twin]

    def _copy(self, twin: Node, args: tuple[Node, ...]) -> Node:
        is_late = self._stretch and (twin in self._stretch.states or not self._after_states.isdisjoint(args))
        if args == twin.args and not is_late:
            return twin
        copy = twin_of(twin, twin.form, args)
        copy.depth = 0  # so that it is not computed for being long
        if is_late:
            self._after_states.add(copy)
        return copy

    def flow_of(self, value: TapeValue, gradient: Tensor, is_selected: bool = False) -> tuple[Form, Flow]:
        """What the rule of a computed value takes."""
        form = replace(value.form, kind=CALL, op=value.call) if value.call else value.form
        args = [
            as_tensor(self.restored(arg), form.device, dtype)
            for arg, dtype in zip_longest(value.args, form.operand_dtypes)
        ]
        call = value.details and value.details._replace(
            results=[wrap(self.restored(each)) for each in value.details.results], shared={}
        )
        result = value.node and wrap(self.restored(value.node))
        return form, Flow(gradient, result, args, is_selected, call)

    def residuals_of(self, call: CustomCall) -> list[Tensor]:
        """Copies, as the user's rule may write to them."""
        return [wrap(views.copied(self.restored(each))) for each in call.args]
