"""The machine code that runs a chain of kernels from a table of calls. To the threads it is one more kernel.

Its arguments are the address of its settings, that of a list of addresses, and then each stage's arguments.
A unit is a task, whose calls lie from its own entry in the list to the next.
"""

from typing import Any, NamedTuple

from lazyt.lower_cpu.builder import I64, PTR, Builder, Value
from lazyt.lower_cpu.target import Target

SYMBOLS = ("units", "finish")
MAX_WORDS = 512  # of one stage's arguments


class Call(NamedTuple):
    """Each field is a word."""

    function: Any  # the kernel's `units`
    block: Any  # the word at which its arguments begin
    word_count: Any
    moves: Any  # the address of what to add to each of them
    first: Any
    last: Any
    repeats: Any  # how many such ranges of units there are
    pitch: Any  # from each to the next


def source(target: Target) -> str:
    builder = Builder(target)

    def word(block: Value, number: Value | int) -> Value:
        return builder.load(I64, builder.offset(block, number * 8), align=8)

    with builder.function("units", [PTR, I64, I64]) as (arguments, first, last):
        edges, moved = word(arguments, 1).cast("inttoptr", "ptr"), builder.stack(8 * MAX_WORDS)
        with builder.loop(word(edges, first), word(edges, last), 8 * len(Call._fields)) as entry:
            fields = entry.index.cast("inttoptr", "ptr")
            call = Call(*(word(fields, number) for number in range(len(Call._fields))))
            function, moves = call.function.cast("inttoptr", "ptr"), call.moves.cast("inttoptr", "ptr")
            with builder.loop(0, call.word_count) as each:
                value = word(arguments, call.block + each.index) + word(moves, each.index)
                builder.store(value, builder.offset(moved, each.index * 8), align=8)
            with builder.loop(0, call.repeats) as line:
                start = line.index * call.pitch
                builder.do(f"call void {function.name}({moved}, {start + call.first}, {start + call.last})")
    with builder.function("finish", [PTR]):
        pass
    return builder.source()
