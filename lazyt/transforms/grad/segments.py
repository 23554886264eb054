"""Stretches of a tape that keep no data of their own, but a journal from which to compute it again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

from lazyt.ir import views
from lazyt.ir.node import Form, Node, derived
from lazyt.runtime.context import active, tracing
from lazyt.runtime.journals import OutsideWork
from lazyt.runtime.tape import Tape, next_serial
from lazyt.tensor.containers import leaves
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.journal import Block, Entry, Evaluation, Invoked, Journal, Read
from lazyt.transforms.journal.replay import Replay, laid_out

_MOST_OF = 4  # memory is copied whole, and not in the parts that are read, once they are this share of it


@dataclass(eq=False)
class _Wanted(Entry):
    """The tape needs this operand."""


@dataclass(eq=False)
class _Placeholder:
    """The `value` of a node that a tape has instead of data."""

    segment: Segment
    entry: _Wanted


def _extent(form: Form) -> int:
    return form.span[1] - form.span[0]


class Segment(Journal):
    """It follows all that is computed. Whatever it cannot follow stays as a constant, so it never refuses."""

    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self.serials = range(next_serial(), 0)  # of the tape's values that were made meanwhile
        self._tape: Any = tape
        self._outer = tape.stand_in_for
        tape.stand_in_for, tape.has_segments = self._stand_in, True

    def close(self) -> None:
        self.serials = range(self.serials.start, next_serial())
        self._tape.stand_in_for, self._tape, self._outer = self._outer, None, None
        super().close()

    def hold(self, data: Node) -> Node:
        return self._outer(data) if self._outer else self._tape.copy_of(data)

    def _stand_in(self, data: Node) -> Node:
        operand = self.operand(data)
        if isinstance(operand, Node):
            return operand
        self.entries.append(entry := _Wanted([operand], is_effect=True))
        return Node(data.form, value=_Placeholder(self, entry))

    def block_of(self, data: Node) -> Block | None:
        form, block = data.form, super().block_of(data)
        if block:
            start, (low, high) = data.value - block.address, block.form.span
            if low <= start + form.span[0] and start + form.span[1] <= high and not form.swapped:
                return block
            self.forget(block)
        # Differentiated memory has no aliases, so all writes to it will be seen.
        whole = self._tape.memory_around(data) if form.size else None
        return self.adopt(whole) if whole and _extent(whole.form) <= _MOST_OF * _extent(form) else None

    def follows_result(self, has_followed_argument: bool) -> bool:
        return True

    def block_to_write(self, target: Node, is_followed: bool) -> Block | None:
        return self.block_of(target)

    def note_export(self, data: Node) -> None:
        if block := Journal.block_of(self, data):
            self.forget(block)

    def begin_call(self, call: Any, nodes: Sequence[Node], written: Sequence[Node]) -> Invoked | None:
        for each in written:
            self.note_export(each)
        if isinstance(call, OutsideWork) or not call.is_pure:
            return None
        return Invoked(list(map(self.operand, nodes)), call=call)


@contextmanager
def recomputed_later() -> Iterator[list[Segment]]:
    """Meanwhile, each tape of this context is in a segment."""
    with ExitStack() as stack:
        segments = []
        for tape in active.get().tapes:
            if tape.differentiates:
                segments.append(segment := stack.enter_context(closing(Segment(tape))))
                stack.enter_context(tracing(segment, tapes=(*active.get().tapes, segment)))
            elif isinstance(tape, Journal):
                stack.enter_context(tape.around_checkpoint())
        yield segments


class _Recomputation(Replay):
    def __init__(self, restore: Callable[[Node], Node]) -> None:
        super().__init__()
        self.wanted: dict[Entry, Tensor] = {}
        self._restore = restore
        self._showing: dict[Block, list[Entry]] = {}  # those of them that lie in each block's memory

    def constant(self, node: Node) -> Node:
        return self._restore(node) if isinstance(node.value, _Placeholder) else super().constant(node)

    def computed(self, form: Form, args: list[Node], originals: list[Form]) -> Node:
        return derived(form, *args)

    def invoked(self, entry: Invoked, operands: list[Tensor]) -> Sequence[Tensor]:
        return [each for each in leaves(entry.call.on(operands)) if isinstance(each, Tensor)]

    def repeat(self, entry: Entry) -> None:
        if not isinstance(entry, _Wanted):
            return super().repeat(entry)
        (read,) = entry.operands
        assert isinstance(read, Read)
        self.values[read.block].eval()
        self.wanted[entry] = wrap(self.node(read))
        return self._showing.setdefault(read.block, []).append(entry)

    def runs_now(self, entry: Evaluation) -> bool:
        return True  # as before, so by the same kernels

    def store(self, target: Read, args: list[Node], originals: list[Form]) -> None:
        block, showing = target.block, self._showing.pop(target.block, [])
        if _MOST_OF * sum(self.wanted[entry].nbytes for entry in showing) >= block.form.nbytes:
            self.values[block] = wrap(laid_out(self.values[block]._node, block.form, ()))
        else:
            self.wanted.update({each: wrap(views.copied(self.wanted[each]._node)).eval() for each in showing})
        super().store(target, args, originals)


class SegmentData:
    """What the segments that a pass is in have left out, computed again."""

    def __init__(self) -> None:
        self._data: dict[Segment, dict[Entry, Tensor]] = {}

    def release_for(self, serial: int) -> bool:
        """Lets go of the segments that do not have that value, and tells whether there were any."""
        before = len(self._data)
        self._data = {segment: data for segment, data in self._data.items() if serial in segment.serials}
        return len(self._data) < before

    def leaf(self, node: Node) -> Node:
        """The data for a leaf of a twin."""
        if not isinstance(placeholder := node.value, _Placeholder):
            return node
        if (segment := placeholder.segment) not in self._data:
            replay = _Recomputation(self.leaf)
            replay.run(segment.entries)
            self._data[segment] = replay.wanted
        return self._data[segment][placeholder.entry]._node
