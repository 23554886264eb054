"""A copy of a user's function that sees its globals and closure through a translation.

The copy keeps the real globals, so `global n; n += 1` still works, and nothing that another thread
can see is changed. Only the instructions that read a global are replaced, each by others of the same
total length, which leaves jumps, exception tables and line numbers as they are. The same goes for calls
of `isinstance` and `type`, and of the methods of random generators, wherever the generator comes from.
"""

import dis
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import pairwise
from types import CellType, CodeType, FunctionType
from typing import Any

# Given a captured value, and a way to read that variable again, gives what the function should see.
Translate = Callable[[Any, Callable[[], Any]], Any]

_NEVER_TRANSLATED = (bool, int, float, str)
_TRANSLATED_BUILTINS = ("isinstance", "type")
_TRANSLATED_METHODS = (
    "shuffle", "permuted", "random", "rand", "randn", "uniform", "normal", "standard_normal",
    "standard_exponential", "standard_gamma",
)  # fmt: skip


class _Global:
    """A constant of the new code. Negating it reads the global: no other call fits in the space."""

    __slots__ = ("_builtins", "_name", "_scope", "_translate")

    def __init__(self, function: FunctionType, name: str, translate: Translate) -> None:
        self._scope, self._builtins = function.__globals__, function.__builtins__
        self._name, self._translate = name, translate

    def read(self) -> Any:
        for scope in (self._scope, self._builtins):
            if self._name in scope:
                return scope[self._name]
        raise NameError(f"name {self._name!r} is not defined", name=self._name)

    def __neg__(self) -> Any:
        return _seen(self.read(), self.read, self._scope, self._translate, {})


class _Method:
    """A constant of the new code. Adding an object to it reads that object's method."""

    __slots__ = ("_name", "_translate")

    def __init__(self, name: str, translate: Translate) -> None:
        self._name, self._translate = name, translate

    def __add__(self, owner: Any) -> Any:
        method = getattr(owner, self._name)
        if not callable(method):
            return method
        return self._translate(method, lambda: getattr(owner, self._name))


def _addition() -> bytes:
    """With the room that this version of Python leaves after it."""
    code = compile("a + b", "", "eval")
    pairs = pairwise(dis.get_instructions(code))
    return next(
        code.co_code[this.offset : after.offset] for this, after in pairs if this.opname == "BINARY_OP"
    )


def _seen(
    value: Any, read: Callable[[], Any], scope: dict[str, Any], translate: Translate, done: dict
) -> Any:
    value = translate(value, read)
    is_helper = type(value) is FunctionType and value.__globals__ is scope
    return _rebound(value, translate, done) if is_helper else value


def _instruction(name: str, argument: int = 0) -> bytes:
    prefix = _instruction("EXTENDED_ARG", argument >> 8) if argument > 255 else b""
    return prefix + bytes([dis.opmap[name], argument & 255])


def _is_translated(function: FunctionType, name: str, is_called: bool) -> bool:
    if name in function.__globals__:
        return type(function.__globals__[name]) not in _NEVER_TRANSLATED
    return name not in function.__builtins__ or (is_called and name in _TRANSLATED_BUILTINS)


def _patched(code: CodeType, function: FunctionType, translate: Translate) -> CodeType:
    constants = [
        _patched(each, function, translate) if type(each) is CodeType else each for each in code.co_consts
    ]
    raw = bytearray(code.co_code)
    instructions = list(dis.get_instructions(code))
    start = 0
    for instruction, following in pairwise(instructions):
        name, load, null = instruction.argval, b"", _instruction("PUSH_NULL")
        constant = _instruction("LOAD_CONST", len(constants))
        is_called = bool((instruction.arg or 0) & 1)
        if instruction.opname == "LOAD_GLOBAL" and _is_translated(function, name, is_called):
            load = constant + _instruction("UNARY_NEGATIVE")
            constants.append(_Global(function, name, translate))
            if is_called:
                load = load + null if sys.version_info >= (3, 13) else null + load
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and name in _TRANSLATED_METHODS:
            load = constant + _instruction("SWAP", 2) + _addition()
            constants.append(_Method(name, translate))
            if is_called if sys.version_info >= (3, 12) else instruction.opname == "LOAD_METHOD":
                load += null if sys.version_info >= (3, 13) else null + _instruction("SWAP", 2)
        room = following.offset - start - len(load)
        if load and room >= 0:
            raw[start : following.offset] = load + _instruction("NOP") * (room // 2)
        if instruction.opname != "EXTENDED_ARG":
            start = following.offset
    return code.replace(co_code=bytes(raw), co_consts=tuple(constants), co_stacksize=code.co_stacksize + 1)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from nested_code(constant)


def assigned_names(code: CodeType, kind: str) -> frozenset[str]:
    """The variables of one kind, "GLOBAL" or "DEREF", that the code or anything nested in it may set."""
    instructions = (instruction for each in nested_code(code) for instruction in dis.get_instructions(each))
    return frozenset(
        each.argval for each in instructions if each.opname in (f"STORE_{kind}", f"DELETE_{kind}")
    )


class _Definition:
    """Equal for all the closures made from one `def`."""

    def __init__(self, function: FunctionType) -> None:
        self.function, self._key = function, (id(function.__code__), id(function.__globals__))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Definition) and self._key == other._key


@lru_cache(maxsize=1024)
def _prepared(definition: _Definition, translate: Translate) -> tuple[CodeType, frozenset[str], CodeType]:
    """The last item keeps the original code, and so its id, alive."""
    code = definition.function.__code__
    return _patched(code, definition.function, translate), assigned_names(code, "DEREF"), code


def _is_filled(cell: CellType) -> bool:
    return cell != CellType()  # with an empty cell, Python compares no contents


def _rebound(
    function: FunctionType, translate: Translate, done: dict[FunctionType, FunctionType]
) -> FunctionType:
    if function in done:  # helpers may refer to each other
        return done[function]
    code, assigned, _ = _prepared(_Definition(function), translate)
    cells, replaced = list(function.__closure__ or ()), []
    for number, (name, cell) in enumerate(zip(code.co_freevars, cells, strict=True)):
        if name not in assigned and _is_filled(cell):
            read = partial(getattr, cell, "cell_contents")
            if type(read()) is FunctionType or translate(read(), read) is not read():
                cells[number] = CellType()
                replaced.append((cells[number], read))
    copy = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, tuple(cells))
    copy.__kwdefaults__, copy.__dict__, done[function] = function.__kwdefaults__, function.__dict__, copy
    for cell, read in replaced:
        cell.cell_contents = _seen(read(), read, function.__globals__, translate, done)
    return copy


def rebound(function: Callable[..., Any], translate: Translate) -> Callable[..., Any]:
    """Also applies to the functions of its own module that it reads. Other callables come back as they are.

    A closure is translated now, so call this anew for each call. `translate` should be long-lived: it
    is part of a cache's key.
    """
    return _rebound(function, translate, {}) if type(function) is FunctionType else function
