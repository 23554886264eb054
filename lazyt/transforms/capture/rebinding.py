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
from typing import Any, NamedTuple

# Given a captured value, and a way to read that variable again, gives what the function should see.
Translate = Callable[[Any, Callable[[], Any]], Any]


class _Rules(NamedTuple):
    translate: Translate
    only_calls: bool


# Of `fused`'s wrappers. Under a translation of every name, the function inside takes their place.
wrapper_codes: set[CodeType] = set()

_NEVER_TRANSLATED = (bool, int, float, str)
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_TRANSLATED_BUILTINS = ("isinstance", "type")
_TRANSLATED_METHODS = (
    "shuffle", "permuted", "random", "rand", "randn", "uniform", "normal", "standard_normal",
    "standard_exponential", "standard_gamma", "permutation",
)  # fmt: skip


class _Global:
    """A constant of the new code. Negating it reads the global: no other call fits in the space."""

    __slots__ = ("_builtins", "_helper", "_name", "_read", "_rules", "_scope")

    def __init__(self, function: Any, name: str, rules: _Rules) -> None:
        self._scope, self._builtins = function.__globals__, function.__builtins__
        self._name, self._rules, self._read = name, rules, self.read
        self._helper: tuple[Any, Any, Any] = (None, None, None)  # a function, its code, and its copy

    def read(self) -> Any:
        for scope in (self._scope, self._builtins):
            if self._name in scope:
                return scope[self._name]
        raise NameError(f"name {self._name!r} is not defined", name=self._name)

    def __neg__(self) -> Any:
        scope, name = self._scope, self._name
        value = self._rules.translate(scope[name] if name in scope else self.read(), self._read)
        if type(value) is not FunctionType or not _is_helper(value, scope, self._rules):
            return value
        original, code, copy = self._helper
        if value is not original or value.__code__ is not code or value.__closure__:
            copy = _rebound(value, self._rules, {})
            self._helper = value, value.__code__, copy
        elif copy.__defaults__ is not value.__defaults__ or copy.__kwdefaults__ is not value.__kwdefaults__:
            copy.__defaults__, copy.__kwdefaults__ = value.__defaults__, value.__kwdefaults__
        return copy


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


def _is_wrapper(function: Any, rules: _Rules) -> bool:
    return (
        not rules.only_calls
        and function.__code__ in wrapper_codes
        and type(function.__wrapped__) is FunctionType
    )


def _is_helper(function: FunctionType, scope: dict[str, Any], rules: _Rules) -> bool:
    return function.__globals__ is scope or _is_wrapper(function, rules)


def _seen(read: Callable[[], Any], scope: dict[str, Any], rules: _Rules, done: dict) -> Any:
    value = rules.translate(read(), read)
    is_helper = type(value) is FunctionType and _is_helper(value, scope, rules)
    return _rebound(value, rules, done) if is_helper else value


def _instruction(name: str, argument: int = 0) -> bytes:
    prefix = _instruction("EXTENDED_ARG", argument >> 8) if argument > 255 else b""
    return prefix + bytes([dis.opmap[name], argument & 255])


def _is_translated(function: Any, name: str, is_called: bool, rules: _Rules) -> bool:
    if rules.only_calls and not is_called:
        return False
    if name in function.__globals__:
        return type(function.__globals__[name]) not in _NEVER_TRANSLATED
    return name not in function.__builtins__ or (is_called and name in _TRANSLATED_BUILTINS)


def _pushes_null(instruction: dis.Instruction) -> bool:
    """Whether a load also makes the stack ready for a call."""
    flagged = ("LOAD_GLOBAL", "LOAD_ATTR") if sys.version_info >= (3, 12) else ("LOAD_GLOBAL",)
    is_flagged = instruction.opname in flagged and (instruction.arg or 0) & 1
    return bool(is_flagged) or instruction.opname == "LOAD_METHOD"


def _calls(code: CodeType) -> set[int]:
    """The offsets of the instructions whose value is called, or an attribute of it."""
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    names = [*(each.opname for each in steps), "", ""]
    found = set()
    for number, (this, after) in enumerate(pairwise(steps)):
        is_owner = after.opname in _ATTRIBUTE_LOADS
        null_at = number + 1 + is_owner if sys.version_info >= (3, 13) else number - 1
        if _pushes_null(this) or (is_owner and _pushes_null(after)) or names[null_at] == "PUSH_NULL":
            found.add(this.offset)
    return found


def _patched(code: CodeType, function: FunctionType, rules: _Rules) -> CodeType:
    constants = [
        _patched(each, function, rules) if type(each) is CodeType else each for each in code.co_consts
    ]
    raw, calls, null = bytearray(code.co_code), _calls(code), _instruction("PUSH_NULL")
    start = 0
    for instruction, following in pairwise(dis.get_instructions(code)):
        name, load, constant = instruction.argval, b"", _instruction("LOAD_CONST", len(constants))
        if instruction.opname == "LOAD_GLOBAL" and _is_translated(
            function, name, instruction.offset in calls, rules
        ):
            load = constant + _instruction("UNARY_NEGATIVE")
            constants.append(_Global(function, name, rules))
            if _pushes_null(instruction):
                load = load + null if sys.version_info >= (3, 13) else null + load
        elif instruction.opname in _ATTRIBUTE_LOADS and name in _TRANSLATED_METHODS:
            load = constant + _instruction("SWAP", 2) + _addition()
            constants.append(_Method(name, rules.translate))
            if _pushes_null(instruction):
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
def _prepared(definition: _Definition, rules: _Rules) -> tuple[CodeType, frozenset[str], CodeType]:
    """The new code, and the free variables to leave alone. The original is kept, and so its id, alive."""
    code = definition.function.__code__
    kept = assigned_names(code, "DEREF")
    for each in nested_code(code) if rules.only_calls else ():
        loads, calls = (
            (step for step in dis.get_instructions(each) if step.opname == "LOAD_DEREF"),
            _calls(each),
        )
        kept |= {load.argval for load in loads if load.offset not in calls}
    return _patched(code, definition.function, rules), kept, code


def _is_filled(cell: CellType) -> bool:
    return cell != CellType()  # with an empty cell, Python compares no contents


def _rebound(function: FunctionType, rules: _Rules, done: dict[FunctionType, FunctionType]) -> FunctionType:
    while _is_wrapper(function, rules):
        function = vars(function)["__wrapped__"]
    if function in done:  # helpers may refer to each other
        return done[function]
    code, kept, _ = _prepared(_Definition(function), rules)
    cells, replaced = list(function.__closure__ or ()), []
    for number, (name, cell) in enumerate(zip(code.co_freevars, cells, strict=True)):
        if name not in kept and _is_filled(cell):
            read = partial(getattr, cell, "cell_contents")
            if type(read()) is FunctionType or rules.translate(read(), read) is not read():
                cells[number] = CellType()
                replaced.append((cells[number], read))
    copy = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, tuple(cells))
    copy.__kwdefaults__, copy.__dict__, done[function] = function.__kwdefaults__, function.__dict__, copy
    for cell, read in replaced:
        cell.cell_contents = _seen(read, function.__globals__, rules, done)
    return copy


def rebound(
    function: Callable[..., Any], translate: Translate, only_calls: bool = False
) -> Callable[..., Any]:
    """Also applies to the functions of its own module that it reads. Other callables come back as they are.

    A closure is translated now, so call this anew for each call. `translate` should be long-lived: it
    is part of a cache's key. With `only_calls`, a name is translated only where it or its attribute is
    called, so that `activation is relu` and `xp is np` keep their answers.
    """
    return (
        _rebound(function, _Rules(translate, only_calls), {}) if type(function) is FunctionType else function
    )
