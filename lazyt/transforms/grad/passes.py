"""What the two passes over a tape share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from lazyt.ir import views
from lazyt.ir.dtypes import DType
from lazyt.ir.kinds import Flow
from lazyt.ir.node import CALL, Form, Node, scalar
from lazyt.runtime.device import Device
from lazyt.runtime.tape import Tape, TapeValue
from lazyt.tensor.evaluation import eval
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.grad.segments import Restoration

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
    def __init__(self, tape: Tape) -> None:
        self.derivatives: dict[TapeValue, Tensor] = {}
        self._own: set[TapeValue] = set()  # whose derivative has its layout and is ours to write to
        self._of_results: dict[TapeValue, dict[int, Tensor]] = {}  # of each custom call, by their numbers
        self._restoration = Restoration() if tape.has_segments else None

    def arrive_at(self, value: TapeValue) -> None:
        """On leaving a segment, compute all that still reads its data."""
        if self._restoration and (finished := self._restoration.finished_by(value.serial)):
            self._restoration.release(finished)
            eval(*self.derivatives.values())

    def restored(self, twin: Node) -> Node:
        return self._restoration.node(twin) if self._restoration else twin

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
