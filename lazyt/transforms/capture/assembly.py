"""Between a code object and its instructions. A whole script passes through here, so it has to be quick.

Instructions keep the numbers that they have in their code, whose names and constants are only added to.
"""

import dis
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from operator import attrgetter
from types import CodeType
from typing import Any, NamedTuple

VERSION = sys.version_info[:2]
IS_SUPPORTED = VERSION <= (3, 14)  # a later Python may lay out its stack in another way

Location = dis.Positions
NOWHERE = Location()

_CACHES: Any = getattr(dis, "_inline_cache_entries", {})  # a list before Python 3.13
_PADDING = {
    name: bytes(2 * (_CACHES[opcode] if type(_CACHES) is list else _CACHES.get(name, 0)))
    for name, opcode in dis.opmap.items()
    if opcode < 256
}
_JUMPS = frozenset(dis.opname[opcode] for opcode in dis.hasjrel)
_BACKWARD = frozenset(name for name in _JUMPS if "BACKWARD" in name or name == "END_ASYNC_FOR")
_WITH_NUMBER = frozenset(getattr(dis, "hasarg", range(dis.HAVE_ARGUMENT, 256)))
_OF_CONSTANTS = frozenset(dis.opname[opcode] for opcode in dis.hasconst)
_OF_VARIABLES = frozenset(dis.opname[opcode] for opcode in dis.haslocal + dis.hasfree)
_OF_NAMES = frozenset(dis.opname[opcode] for opcode in dis.hasname)
# The low bits of these numbers are flags, of which the lowest says that the value is about to be called.
_FLAG_BITS = {"LOAD_GLOBAL": 1, "LOAD_ATTR": int(VERSION >= (3, 12)), "LOAD_SUPER_ATTR": 2}


class Label:
    """A place between instructions."""

    __slots__ = ("offset",)
    offset: int  # in bytes, once it has been assembled


class Instruction:
    """`arg` is what `number` stands for. There is no number yet for a jump to a label, or a new constant."""

    __slots__ = ("arg", "location", "name", "number")

    def __init__(self, name: str, number: int | None, arg: Any, location: Location) -> None:
        self.name, self.number, self.arg, self.location = name, number, arg, location

    def stack_effect(self, jumps: bool) -> int:
        opcode = dis.opmap[self.name]
        return dis.stack_effect(opcode, self.number if opcode in _WITH_NUMBER else None, jump=jumps)


class Handler(NamedTuple):
    """Where an exception goes."""

    target: int
    depth: int
    pushes_position: bool


class Block(NamedTuple):
    """The bytes that one handler covers."""

    start: int
    end: int
    handler: Handler


Piece = tuple[Handler | None, Sequence[Instruction | Label]]


def is_jump(instruction: Instruction) -> bool:
    return instruction.name in _JUMPS


def variables_of(code: CodeType) -> tuple[str, ...]:
    """By their numbers."""
    cells = (name for name in code.co_cellvars if name not in code.co_varnames)
    return *code.co_varnames, *cells, *code.co_freevars


def decoded(code: CodeType) -> Iterator[tuple[int, Instruction]]:
    """With the offset of each. The `arg` of a jump is its target's offset."""
    raw, variables = code.co_code, variables_of(code)
    locations = list(code.co_positions())
    start = offset = number = 0
    while offset < len(raw):
        name, number = dis.opname[raw[offset]], number << 8 | raw[offset + 1]
        location, offset = Location._make(locations[offset // 2]), offset + 2 + len(_PADDING[name])
        if name == "EXTENDED_ARG":
            continue
        arg: Any = number
        if name in _OF_VARIABLES:
            is_pair = name.count("FAST") == 2
            arg = (variables[number >> 4], variables[number & 15]) if is_pair else variables[number]
        elif name in _OF_CONSTANTS:
            arg = code.co_consts[number]
        elif name in _OF_NAMES:
            arg = code.co_names[number >> _FLAG_BITS.get(name, 0)]
        elif name in _JUMPS:
            arg = offset + 2 * (-number if name in _BACKWARD else number)
        yield start, Instruction(name, number, arg, location)
        start, number = offset, 0


def blocks_of(code: CodeType) -> list[Block]:
    """Here a handler's target is an offset."""
    entries = dis.Bytecode(code).exception_entries if code.co_exceptiontable else ()  # type: ignore[attr-defined]
    return [Block(start, end, Handler(*handler)) for start, end, *handler in entries]


@lru_cache(maxsize=1 << 13)
def encoded(name: str, number: int = 0) -> bytes:
    before = encoded("EXTENDED_ARG", number >> 8) if number > 255 else b""
    return before + bytes((dis.opmap[name], number & 255)) + _PADDING[name]


def exception_table(blocks: Iterable[Block]) -> bytes:
    table = bytearray()
    for start, end, (target, depth, pushes_position) in blocks:
        first = len(table)
        for number in (start // 2, (end - start) // 2, target // 2, depth << 1 | pushes_position):
            shifts = range((max(number.bit_length(), 1) - 1) // 6 * 6, -1, -6)
            table.extend(number >> shift & 63 | (64 if shift else 0) for shift in shifts)
        table[first] |= 128
    return bytes(table)


@lru_cache(maxsize=1 << 10)
def _varint(number: int) -> bytes:
    return bytes([number]) if number < 64 else bytes([number & 63 | 64]) + _varint(number >> 6)


def line_table(spans: Iterable[tuple[Location, int]], line: int) -> bytes:
    """For so many bytes at each location, after `line`."""
    table = bytearray()
    for (first, last, left, right), size in spans:
        if first is None:
            form, step, again, rest = 0xF8, b"", b"", b""
        else:
            form, step, again = 0xF0, _varint(2 * abs(first - line) + (first < line)), b"\0"
            rest = _varint((last or first) - first) + _varint(0 if left is None else left + 1)
            rest, line = rest + _varint(0 if right is None else right + 1), first
        while size > 0:  # an entry covers at most eight words
            table.append(form | (min(size // 2, 8) - 1))
            table += step + rest
            size, step = size - 16, again
    return bytes(table)


def assembled(model: CodeType, pieces: Iterable[Piece], labels: Sequence[Label], more_stack: int) -> CodeType:
    """New code with the model's names and flags. A handler's target is the number of one of the `labels`."""
    constants, numbers = list(model.co_consts), dict[int, int]()
    instructions: list[Instruction] = []
    chunks: list[bytes] = []
    places: dict[Label, int] = {}
    jumps: list[int] = []
    changes: list[tuple[int, Handler | None]] = [(0, None)]  # where another handler takes over
    for handler, items in pieces:
        if handler != changes[-1][1]:
            changes.append((len(chunks), handler))
        for item in items:
            if type(item) is not Instruction:
                places[item] = len(chunks)  # type: ignore[index]
                continue
            if (number := item.number) is None:
                if item.name in _JUMPS:
                    number = 0
                    jumps.append(len(chunks))
                elif (number := numbers.setdefault(id(item.arg), len(constants))) == len(constants):
                    constants.append(item.arg)
            instructions.append(item)
            chunks.append(encoded(item.name, number))

    size = None
    while (offsets := [0, *accumulate(map(len, chunks))])[-1] != size:  # a long jump lengthens others
        size = offsets[-1]
        for place in jumps:
            jump = instructions[place]
            distance = (offsets[places[jump.arg]] - offsets[place + 1]) // 2
            chunks[place] = encoded(jump.name, -distance if jump.name in _BACKWARD else distance)
    for label, place in places.items():
        label.offset = offsets[place]

    blocks = [
        Block(offsets[start], offsets[end], handler._replace(target=labels[handler.target].offset))
        for (start, handler), (end, _) in zip(changes, [*changes[1:], (len(chunks), None)], strict=True)
        if handler and start < end
    ]
    spans, place = [], 0
    for location, run in groupby(map(attrgetter("location"), instructions)):
        start, place = place, place + len([*run])
        spans.append((location, offsets[place] - offsets[start]))
    return model.replace(
        co_code=b"".join(chunks),
        co_consts=tuple(constants),
        co_stacksize=model.co_stacksize + more_stack,
        co_linetable=line_table(spans, model.co_firstlineno),
        co_exceptiontable=exception_table(blocks),
    )
