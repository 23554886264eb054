"""A quick look at code, to tell whether watching it could pay."""

import dis
import sys
from collections.abc import Iterator
from types import CodeType

from lazyt.transforms.capture.assembly import decoded
from lazyt.transforms.fused.flow import NUMPY_NAMES

_OPERATORS = bytes(dis.opmap[name] for name in ("BINARY_OP", "UNARY_NEGATIVE", "UNARY_INVERT"))
_OPCODES = {name: number for name, number in dis.opmap.items() if number < 256}
_CALLS = bytes(number for name, number in _OPCODES.items() if name in ("CALL", "CALL_KW", "CALL_FUNCTION_EX"))
_LOOPS = bytes(number for name, number in _OPCODES.items() if "BACKWARD" in name and "INTERRUPT" not in name)


def _with_comprehensions(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if type(each) is CodeType and is_comprehension(each):
            yield from _with_comprehensions(each)


def is_comprehension(code: CodeType) -> bool:
    return code.co_name.endswith(("comp>", "genexpr>"))


def _has(code: CodeType, opcodes: bytes) -> bool:
    return any(any(map(each.co_code[::2].__contains__, opcodes)) for each in _with_comprehensions(code))


def names_in(code: CodeType) -> set[str]:
    return {name for each in _with_comprehensions(code) for name in each.co_names}


def may_compute(code: CodeType) -> bool:
    return _has(code, _OPERATORS) or not NUMPY_NAMES.isdisjoint(names_in(code))


def has_call(code: CodeType) -> bool:
    return _has(code, _CALLS)


def has_loop(code: CodeType) -> bool:
    return _has(code, _LOOPS)


def has_own_loop(code: CodeType) -> bool:
    """Leaving out the comprehensions that have code of their own."""
    return any(map(code.co_code[::2].__contains__, _LOOPS))


def imports_libraries(code: CodeType) -> bool:
    """Anywhere in it. With the standard library alone, its only arrays are those that it is given."""
    if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
        names = (each.arg for _, each in decoded(code) if each.name == "IMPORT_NAME")
        if any(name.partition(".")[0] not in sys.stdlib_module_names for name in names):
            return True
    return any(imports_libraries(each) for each in code.co_consts if type(each) is CodeType)
