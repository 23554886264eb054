"""Follows one example through a function, noting all the work that depends on it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn
from weakref import ref

from lazyt.ir.graph import flatten
from lazyt.ir.kinds import users_line
from lazyt.ir.node import Form, Node, data_form, stored_form
from lazyt.runtime.device import Device
from lazyt.runtime.handles import references
from lazyt.runtime.recording import TracingError
from lazyt.runtime.tape import marked
from lazyt.transforms.journal import Block, Entry, Invoked, Journal


def cannot_map(what: str, line: str = "") -> TracingError:
    return TracingError(f"lt.vmap cannot map a function that {what}, at {line or users_line()}")


@dataclass(eq=False, kw_only=True)
class Scope(Entry):
    """The start or the end of a `checkpoint`."""

    opens: bool


class _Gone(Device):
    """Has the tensors that stood for an example, and were kept after the function returned."""

    name, is_symbolic = "a finished vmap", True

    def _refuse(self, *args: Any, **keywords: Any) -> NoReturn:
        raise TracingError(
            "this tensor stood for one example inside lt.vmap, and has no values outside; "
            "return it from the function"
        )

    allocate = prepare = source = synchronize = call_library = truth = note_write = _refuse
    from_host = to_host = from_array = to_array = array_at = _refuse


_GONE = _Gone()


class ExampleJournal(Journal):
    def __init__(self) -> None:
        super().__init__()
        self._new: dict[int, tuple[Form, int, Any]] = {}  # the function's own memory, by the buffer's id
        self._pending_before = references.copy()

    def stand_in(self, example: Node) -> Block:
        """Makes a pending node stand for any example. A replay needs the block to be filled."""
        block = self.sources[marked(example).mark] = Block(stored_form(example.form))
        return block

    def depends_on_example(self, nodes: Sequence[Node]) -> bool:
        return self.reaches(flatten(nodes)[0])

    @contextmanager
    def around_checkpoint(self) -> Iterator[None]:
        try:
            self.entries.append(Scope([], is_effect=True, opens=True))
            yield
        finally:
            self.entries.append(Scope([], is_effect=True, opens=False))

    def follows_result(self, has_followed_argument: bool) -> bool:
        return has_followed_argument

    def note_new_memory(self, data: Node) -> None:
        key = id(data.buffer)
        self._new[key] = data.form, data.value, ref(data.buffer, partial(self._new.pop, key))

    def block_to_write(self, target: Node, is_followed: bool) -> Block | None:
        if (block := self.block_of(target)) or not is_followed or not target.form.size:
            return block
        if id(target.buffer) not in self._new:
            raise cannot_map(f"writes a mapped value to an array that it did not make ({target.form})")
        form, address, _ = self._new[id(target.buffer)]
        return self.adopt(Node(form, value=address, buffer=target.buffer))

    def begin_call(self, call: Any, nodes: Sequence[Node], written: Sequence[Node]) -> Invoked | None:
        if not any(map(self.block_of, nodes)):
            return None
        targets = [block for each in written if (block := self.block_to_write(each, True))]
        for block in targets:
            block.is_written = True
        operands = list(map(self.operand, nodes))
        # Even if nothing reads its results, another example might fail, or give another shape.
        return Invoked(operands, targets, is_effect=True, call=call, line=users_line())

    def end_call(self, entry: Invoked | None, nodes: Sequence[Node], results: Sequence[Any]) -> None:
        if entry and any(isinstance(each, Node) and each.form.swapped for each in results):
            raise cannot_map("gives a mapped value the other byte order")
        super().end_call(entry, nodes, results)

    def note_export(self, data: Node) -> None:
        if self.block_of(data):
            raise cannot_map(
                f"reads a mapped value ({data.form}) into Python or NumPy, as `if x > 0` and float(x) do; "
                "use lt.where and other tensor code"
            )

    def note_draw(self) -> None:
        raise cannot_map("draws random numbers, which all examples would share; pass them as an argument")

    def close(self) -> None:
        """A tensor that the function has left behind would pass for a result, with one example's values."""
        for reference in (*self._pending_before, *references.copy()):
            if (handle := reference()) is not None and self.depends_on_example([handle._node]):
                form = handle._node.form
                handle._node = Node(data_form(form.dtype, form.shape, form.strides, _GONE))
        self._new.clear()
        super().close()
