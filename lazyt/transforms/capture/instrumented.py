"""A copy of a function's code that hands its calls, reads and writes to the context's `Follower`.

Nested code stays as it is: a lambda is instrumented when instrumented code calls it, and foreign code
that is handed one runs it as written.
"""

import operator
from collections.abc import Callable
from functools import cache, lru_cache
from types import CodeType
from typing import Any

from lazyt.runtime.context import active
from lazyt.transforms.capture.assembly import VERSION, Label, assembled
from lazyt.transforms.capture.bytecode import CALLABLE, Assembler, Operation, as_written, listing_of
from lazyt.transforms.capture.gates import ungated

_SPECIAL_METHODS = ("__enter__", "__exit__")  # by LOAD_SPECIAL's argument
# Instructions that look into a value: the method that stands before each, and that value's depth.
_LOOKING = {
    **dict.fromkeys(("GET_ITER", "GET_YIELD_FROM_ITER", "LIST_EXTEND", "SET_UPDATE"), ("iterable", 1)),
    **dict.fromkeys(("UNPACK_SEQUENCE", "UNPACK_EX"), ("iterable", 1)),
    **dict.fromkeys(("DICT_MERGE", "DICT_UPDATE"), ("mapping", 1)),
    **dict.fromkeys(("FORMAT_VALUE", "FORMAT_SIMPLE", "CONVERT_VALUE", "GET_LEN"), ("inspected", 1)),
    **dict.fromkeys(("FORMAT_WITH_SPEC", "MATCH_KEYS"), ("inspected", 2)),
    "MATCH_CLASS": ("inspected", 3),
}
_UNSEEN_EFFECTS = ("DELETE_GLOBAL", "WITH_EXCEPT_START")


@cache
def _hook(name: str, idle: Any) -> Callable[..., Any]:
    return lambda *values: getattr(active.get().follower or idle, name)(*values)


class _Rewritten(Assembler):
    """One operation. No NULL goes with a callable: `operator.call` goes under it, so all can be packed."""

    def __init__(self, operation: Operation, written: list[Any], code: CodeType, idle: Any) -> None:
        super().__init__(operation)
        self.operation, self.written, self.idle = operation, written, idle
        self.opcode, self.argument, self.number = written[-1].name, written[-1].arg, written[-1].number
        self.is_free = type(self.argument) is str and self.argument in code.co_freevars

    def hook(self, name: str, count: int, *constants: Any) -> None:
        for constant in constants:
            self.add("LOAD_CONST", constant)
        self.call_on_top(_hook(name, self.idle), count + len(constants))

    def make_callable(self) -> None:
        self.add("LOAD_CONST", operator.call)
        self.add("SWAP", 2)

    def push_cell(self) -> None:
        self.add("LOAD_CLOSURE" if VERSION < (3, 13) else "LOAD_FAST", self.number)

    def push_globals(self) -> None:
        self.push_callable(globals)
        self.call(0)

    def calls(self, following: Operation | None, watches_all: bool) -> bool:
        """What following calls takes. False if this operation has no part in it."""
        operation = self.operation
        match operation.name:
            case "null" if VERSION >= (3, 14) and following and following.name == "call_unpacking":
                self.add("BUILD_MAP", 0)
            case "null":
                self.make_callable() if VERSION >= (3, 13) else self.add("LOAD_CONST", operator.call)
            case "global":
                self.add(self.opcode, self.number & ~int(self.opcode == "LOAD_GLOBAL"))  # without its NULL
                if watches_all:
                    self.push_globals()
                    self.hook("read_global", 2, operation.argument)
            case "attribute":
                self.hook("attribute", 1, operation.argument)
            case "super_attribute":
                self.call_on_top(operator.call, 3)
                self.hook("attribute", 1, operation.argument)
            case "call" | "call_unpacking":
                self.add("BUILD_TUPLE", operation.takes)
                self.hook(operation.name, 1, *[operation.argument] * (operation.name == "call"))
                # The call itself is made from this frame, which `super()` and `locals()` look at.
                self.add("UNPACK_SEQUENCE", 2)
                self.call_on_top(operator.call)
                self.call(0)
            case "apply":
                self.hook("operation", operation.takes, operation.argument)
            case _ if self.opcode == "LOAD_SPECIAL":
                self.hook("context_method", 1, _SPECIAL_METHODS[self.argument])
                self.make_callable()
            case _:
                return False
        if operation.leaves == CALLABLE:
            self.make_callable()
        return True

    def accesses(self) -> bool:
        """Everything else that can read, write or run something."""
        operation = self.operation
        match operation.name:
            case "cell" | "set_cell" if self.is_free:
                self += self.written if operation.name == "cell" else []
                self.push_cell()
                self.hook("read_cell" if operation.name == "cell" else "for_cell", 2)
                self += [] if operation.name == "cell" else self.written
            case "set_global":
                self.hook("for_global", 1)
                self += self.written
            case "set_attribute":
                self.hook("set_attribute", 2, operation.argument)
                self.add("POP_TOP")
            case "set_item" | "set_slice":
                self.add("BUILD_SLICE", 2) if operation.name == "set_slice" else None
                self.hook("set_item", 3)
                self.add("POP_TOP")
            case "get_slice":
                self.add("BUILD_SLICE", 2)
                self.hook("operation", 2, operator.getitem)
            case "is":
                self.hook("is_same", 2, bool(operation.argument))
            case "in":
                self.hook("is_in", 2, bool(operation.argument))
            case "branch" if VERSION < (3, 13) and not operation.argument.tests_none:
                self.add("COPY", 1) if operation.argument.keeps_value else None
                self.hook("operation", 1, operator.truth)
                self.add("POP_TOP") if operation.argument.keeps_value else None
                self += self.written
            case _:
                return self._unnamed_accesses()
        return True

    def _unnamed_accesses(self) -> bool:
        if self.opcode == "DELETE_SUBSCR":
            self.hook("operation", 2, operator.delitem)
            self.add("POP_TOP")
        elif self.opcode == "BEFORE_WITH":
            self.hook("entered", 1)
            self.add("UNPACK_SEQUENCE", 2)
        elif self.opcode == "IMPORT_FROM":
            self += self.written
            self.add("COPY", 2)
            self.hook("imported", 2, self.argument)
        elif self.opcode == "DELETE_ATTR":
            self.hook("delete_attribute", 1, self.argument)
            self.add("POP_TOP")
        elif self.opcode in _UNSEEN_EFFECTS or (self.opcode == "DELETE_DEREF" and self.is_free):
            self.hook("unseen_effect", 0, None)
            self.add("POP_TOP")
            self += self.written
        elif self.opcode in _LOOKING:
            name, depth = _LOOKING[self.opcode]
            depth += self.opcode == "FORMAT_VALUE" and bool(self.argument & 4)  # a format lies above it
            self.add("SWAP", depth) if depth > 1 else None
            self.hook(name, 1)
            self.add("SWAP", depth) if depth > 1 else None
            self += self.written
        else:
            return False
        return True


@lru_cache(maxsize=1024)
def _instrumented(identity: int, code: CodeType, watches_all: bool, idle: Any) -> CodeType:
    listing = listing_of(code)
    operations = listing.operations
    labels = [Label() for _ in operations]
    pieces = []
    for number, operation in enumerate(operations):
        new = _Rewritten(operation, as_written(operation, labels), code, idle)
        following = operations[number + 1] if number + 1 < len(operations) else None
        is_hooked = new.calls(following, watches_all) or (watches_all and new.accesses())
        pieces.append((operation.handler, [labels[number], *(new if is_hooked else new.written)]))
    result = assembled(code, pieces, labels, more_stack=6)
    return result.replace(co_consts=(*result.co_consts, _instrumented))


def instrumented(code: CodeType, watches_all: bool, idle: Any) -> CodeType:
    """Without `watches_all`, only calls, attributes and operators. `idle` serves if the context has none."""
    return _instrumented(id(code := ungated(code)), code, watches_all, idle)


def is_instrumented(code: CodeType) -> bool:
    return bool(code.co_consts) and code.co_consts[-1] is _instrumented
