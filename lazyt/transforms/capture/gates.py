"""A few instructions before a function's or a module's own, which may hand its call to another function.

They come before RESUME. Python takes a frame that has not got that far for one that has not begun, and leaves
it out of tracebacks, warnings and `sys._getframe`. So only the frame of the other function can be seen.

`co_code` shows NOPs in their place, so whatever reads or copies bytecode (Numba, torch.compile, cloudpickle)
has the code as it was written. The interpreter runs from a copy of its own.
"""

import ctypes
import inspect
import weakref
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from lazyt.transforms.capture.assembly import (
    NOWHERE,
    VERSION,
    Block,
    blocks_of,
    encoded,
    exception_table,
    line_table,
)
from lazyt.transforms.capture.switches import LONGEST, set_switch

_NAMES = ("pause", "enter", "code", "locals")  # the gate's attributes that its instructions read
_GATHERS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_CLOSURE = 8  # the flag for that part of a function
_AFTER_LOOP = {(3, 11): (), (3, 12): ("END_FOR",), (3, 13): ("END_FOR", "POP_TOP")}.get(
    VERSION, ("END_FOR", "POP_ITER")
)


class Gate(bytearray):
    """The last constant of gated code. It is a bytearray so that `marshal` can still write that code."""

    __hash__, __eq__, __repr__ = object.__hash__, object.__eq__, object.__repr__  # type: ignore[assignment]
    locals = staticmethod(locals)

    def __init__(self, original: CodeType) -> None:
        self.original = self.code = original
        if original.co_kwonlyargcount or original.co_flags & _GATHERS:  # `code` takes them all by position
            count = (
                original.co_argcount + original.co_kwonlyargcount + (original.co_flags & _GATHERS).bit_count()
            )
            self.code = original.replace(
                co_argcount=count, co_kwonlyargcount=0, co_flags=original.co_flags & ~_GATHERS
            )
        self.pause: Iterator[Any] = iter(())  # each of its items lets a call pass without `enter`
        self._host: weakref.ref[CodeType] | None = None
        self._start = self._end = 0

    def __reduce_ex__(self, protocol: Any) -> Any:
        return tuple, ()

    def enter(self, function: FunctionType, values: tuple[Any, ...]) -> Any:
        """What to call with the values, or None to go on in place.

        `function` is a new one of `code`, with this call's globals and closure. The values are those of the
        parameters. For a module there is one, its locals, which is not passed on.
        """
        raise NotImplementedError

    def close(self) -> None:
        """For good."""
        if code := self._host and self._host():
            set_switch(code, self._start, self._end)

    def gated(self) -> CodeType:
        """The original, behind this gate."""
        code, raw = self.original, self.original.co_code
        variables = len({*code.co_varnames, *code.co_cellvars})
        cells = range(variables, variables + len(code.co_freevars))
        count = self.code.co_argcount if code.co_flags & inspect.CO_OPTIMIZED else None
        gate = _instructions(len(code.co_consts), len(code.co_names), count, cells)
        if (size := len(gate)) > LONGEST:
            return code
        start = 2 * bool(cells)  # after COPY_FREE_VARS, which like the gate has no line or handler
        blocks = [
            Block(low + size, high + size, handler._replace(target=handler.target + size))
            for low, high, handler in blocks_of(code)
        ]
        host = code.replace(
            co_code=raw[:start] + gate + raw[start:],
            co_consts=(*code.co_consts, self),
            co_names=(*code.co_names, *_NAMES),
            co_stacksize=max(code.co_stacksize, (count or 0) + len(cells) + 6),
            co_linetable=line_table([(NOWHERE, size)], 0) + code.co_linetable,
            co_exceptiontable=exception_table(blocks),
        )
        # The code object keeps the bytes that it gives, and nothing else has seen them yet.
        shown = host.co_code
        ctypes.memmove(ctypes.c_char_p(shown), raw[:start] + encoded("NOP") * (size // 2), start + size)
        self._host, self._start, self._end = weakref.ref(host), start, start + size
        return host


def gate_of(code: CodeType) -> Gate | None:
    """A copy of gated code has the constant too, but not the instructions."""
    gate = code.co_consts[-1] if code.co_consts else None
    return gate if issubclass(type(gate), Gate) and gate._host() is code else None  # type: ignore[union-attr]


def ungated(code: CodeType) -> CodeType:
    return code if (gate := gate_of(code)) is None else gate.original


@lru_cache(maxsize=1024)
def _instructions(constant: int, first_name: int, count: int | None, cells: range) -> bytes:
    """`count` is that of the parameters, or None for a module."""

    def attribute(name: str) -> bytes:
        number = first_name + _NAMES.index(name)
        return encoded("LOAD_CONST", constant) + encoded("LOAD_ATTR", number << (VERSION >= (3, 12)))

    def over(jump: str, *skipped: bytes) -> bytes:
        return encoded(jump, sum(map(len, skipped)) // 2)

    def call(count: int) -> bytes:
        return (encoded("PRECALL", count) if VERSION < (3, 12) else b"") + encoded("CALL", count)

    null = encoded("PUSH_NULL") + (encoded("SWAP", 2) if VERSION < (3, 13) else b"")
    if VERSION >= (3, 13):
        make = encoded("MAKE_FUNCTION") + (encoded("SET_FUNCTION_ATTRIBUTE", _CLOSURE) if cells else b"")
    else:
        make = encoded("MAKE_FUNCTION", _CLOSURE if cells else 0)
    closure = b"".join(encoded("LOAD_FAST", cell) for cell in cells) + encoded("BUILD_TUPLE", len(cells))
    function = (closure if cells else b"") + attribute("code") + make
    parameters = range(count or 0)
    if count is not None:
        values = b"".join(encoded("LOAD_FAST", each) for each in parameters)
    else:
        values = encoded("LOAD_LOCALS") if VERSION >= (3, 12) else attribute("locals") + null + call(0)
    values += encoded("BUILD_TUPLE", 1 if count is None else count)

    # This frame lets go of the arguments, so that the other can free them.
    moved = b"".join(encoded("LOAD_FAST", each) + encoded("DELETE_FAST", each) for each in parameters)
    hand_over = null + moved + call(len(parameters)) + encoded("RETURN_VALUE")
    if_none = "POP_JUMP_IF_NONE" if VERSION >= (3, 12) else "POP_JUMP_FORWARD_IF_NONE"
    ask = b"".join(map(encoded, _AFTER_LOOP)) + attribute("enter") + null + function + values + call(2)
    ask += encoded("COPY", 1) + over(if_none, hand_over) + hand_over + encoded("POP_TOP")
    let_pass = encoded("POP_TOP") * 2 + over("JUMP_FORWARD", ask)
    return encoded("JUMP_FORWARD") + attribute("pause") + over("FOR_ITER", let_pass) + let_pass + ask
