"""From the instruction at which a sample found some code, to the lines that had spent the time.

A call that releases the GIL, as NumPy does on all but small arrays, is seen while it runs. Otherwise Python
hands over only after a call, as a function begins, or at the end of a loop's round. Time that is seen there
may belong to the operators before it.
"""

import dis
from bisect import bisect_right
from types import CodeType
from typing import NamedTuple

_CALLS = ("CALL", "CALL_FUNCTION_EX", "CALL_KW", "PRECALL")
_OPERATORS = ("BINARY_", "COMPARE_OP", "CONTAINS_OP", "STORE_SLICE", "STORE_SUBSCR", "UNARY_")
_NAMES = (
    "LOAD_ATTR",
    "LOAD_DEREF",
    "LOAD_FAST",
    "LOAD_FAST_BORROW",
    "LOAD_GLOBAL",
    "LOAD_METHOD",
    "LOAD_NAME",
)
# None of these keeps the GIL for long, so a sample that was kept waiting until one did not wait for it.
_BRIEF = ("append", "isinstance", "len", "perf_counter", "print", "range", "sleep", "time")


class Spot(NamedTuple):
    line: int
    last_line: int
    callee: str = ""  # as the source names it
    place: tuple[int | None, ...] = ()  # of the instruction
    is_earlier: bool = False  # than the instruction, so what that calls is of no account
    includes: str = ""  # a function that has returned, unseen


class Instructions:
    def __init__(self, code: CodeType) -> None:
        self._first_line = code.co_firstlineno
        self._all = list(dis.get_instructions(code))
        self._offsets = [each.offset for each in self._all]
        self._places = [each.positions or dis.Positions() for each in self._all]

    def spot(self, offset: int, is_before_call: bool, is_late: bool) -> Spot:
        number = max(bisect_right(self._offsets, offset) - 1, 0)
        line = self._line(number)
        if self._all[number].opname in _CALLS and self._places[number].col_offset is None:  # with no columns
            return Spot(line, line)
        instruction = self._all[number := self._as_written(number)]
        is_call = instruction.opname in _CALLS
        callee = self._callee(number) if is_call else "@" * (instruction.argrepr in ("@", "@="))
        ends_round = "BACKWARD" in instruction.opname
        if ends_round or (is_late and (is_before_call or callee in _BRIEF)):
            lines, call = self._since_a_check(number, instruction.argval if ends_round else 0)
            if lines:
                return Spot(min(lines), max(lines), is_earlier=True)
            if call:  # Python does not hand over as one of its own functions returns
                includes = self._callee(call) if ends_round else ""
                return Spot(self._line(call), self._line(call), is_earlier=True, includes=includes)
        return Spot(line, line) if is_before_call else Spot(line, line, callee, tuple(self._places[number]))

    def _as_written(self, number: int) -> int:
        """Rewritten code may make a call at its end, in place of the operation that has the same columns."""
        if self._all[number].opname != "CALL_FUNCTION_EX":
            return number
        return next(
            earlier
            for earlier, each in enumerate(self._all)
            if self._places[earlier] == self._places[number]
            and each.opname.startswith((*_CALLS, *_OPERATORS, "LOAD_ATTR", "STORE_ATTR"))
        )

    def _line(self, number: int) -> int:
        """Some jumps have none of their own."""
        return next(filter(None, (each.lineno for each in self._places[number::-1])), self._first_line)

    def _callee(self, number: int) -> str:
        """The last name that starts where the call does."""
        start = self._places[number].lineno, self._places[number].col_offset
        for earlier in reversed(range(number)):
            place, instruction = self._places[earlier], self._all[earlier]
            if instruction.opname in _NAMES and (place.lineno, place.col_offset) == start:
                return instruction.argval
        return ""

    def _since_a_check(self, number: int, first_offset: int) -> tuple[list[int], int | None]:
        """The lines of the operators since Python last may have handed over, and any call there."""
        lines = [self._line(number)] if self._all[number].opname.startswith(_OPERATORS) else []
        for earlier in reversed(range(number - (self._all[number - 1].opname == "PRECALL"))):
            name = self._all[earlier].opname
            if "BACKWARD" in name or self._offsets[earlier] < first_offset:
                break
            if name in _CALLS:
                return lines, earlier
            if name.startswith(_OPERATORS):
                lines.append(self._line(earlier))
        return lines, None
