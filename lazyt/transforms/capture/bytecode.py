"""A function's or a module's code as operations that mean the same on every Python.

Working from the code object serves functions that have no source, or whose file has changed since.
"""

import dis
import inspect
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

from lazyt.transforms.capture.assembly import (
    VERSION,
    Handler,
    Instruction,
    Label,
    Location,
    blocks_of,
    decoded,
    is_jump,
)
from lazyt.transforms.capture.gates import ungated

# What an operation leaves on the stack: true for a value, and false for the NULL that goes with a callable.
VALUE, NOTHING = (True,), ()
CALLABLE = (True, False) if VERSION >= (3, 13) else (False, True)

_BINARY = [
    "add",
    "and_",
    "floordiv",
    "lshift",
    "matmul",
    "mul",
    "mod",
    "or_",
    "pow",
    "rshift",
    "sub",
    "truediv",
    "xor",
]
_BINARY += [f"i{name.rstrip('_')}" for name in _BINARY] + ["getitem"]  # in the order of BINARY_OP's argument
_COMPARISONS = ["lt", "le", "eq", "ne", "gt", "ge"]
_COMPARISON_SHIFT = {(3, 11): 0, (3, 12): 4}.get(VERSION, 5)
_GIVES_A_BOOL = 16 * (VERSION >= (3, 13))  # a flag of a comparison
_LESS = next(each.arg for each in dis.get_instructions(lambda a: a < a) if each.opname == "COMPARE_OP")
_POSITIVE, _LIST_TO_TUPLE = 5, 6  # among the intrinsics
_FINAL = frozenset(("RETURN_VALUE", "RAISE_VARARGS", "RERAISE"))
_APPLIED = {
    "BINARY_SUBSCR": (operator.getitem, 2),
    "UNARY_NEGATIVE": (operator.neg, 1),
    "UNARY_POSITIVE": (operator.pos, 1),
    "UNARY_INVERT": (operator.invert, 1),
    "UNARY_NOT": (operator.not_, 1),
    "TO_BOOL": (operator.truth, 1),
}
# By instruction: the operation's name, how many values it takes, and what it leaves.
_PLAIN: dict[str, tuple[str, int, tuple[bool, ...]]] = {
    **dict.fromkeys(("NOP", "NOT_TAKEN"), ("nothing", 0, NOTHING)),
    **dict.fromkeys(("RESUME", "COPY_FREE_VARS"), ("start", 0, NOTHING)),
    **dict.fromkeys(("LOAD_CONST", "LOAD_SMALL_INT"), ("constant", 0, VALUE)),
    **dict.fromkeys(("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW"), ("local", 0, VALUE)),
    **dict.fromkeys(("POP_TOP", "POP_ITER"), ("pop", 1, NOTHING)),
    **dict.fromkeys(("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"), ("jump", 0, NOTHING)),
    "PUSH_NULL": ("null", 0, (False,)),
    "LOAD_DEREF": ("cell", 0, VALUE),
    "LOAD_CLOSURE": ("closure", 0, VALUE),
    "LOAD_FAST_AND_CLEAR": ("save_local", 0, VALUE),
    "LOAD_METHOD": ("attribute", 1, CALLABLE),
    "MAKE_CELL": ("make_cell", 0, NOTHING),
    "STORE_FAST": ("set_local", 1, NOTHING),
    "STORE_DEREF": ("set_cell", 1, NOTHING),
    "STORE_GLOBAL": ("set_global", 1, NOTHING),
    "STORE_ATTR": ("set_attribute", 2, NOTHING),  # the value, the owner
    "STORE_SUBSCR": ("set_item", 3, NOTHING),  # the value, the owner, the key
    "STORE_SLICE": ("set_slice", 4, NOTHING),  # the value, the owner, the start, the stop
    "BINARY_SLICE": ("get_slice", 3, VALUE),
    "DELETE_FAST": ("delete_local", 0, NOTHING),
    "IS_OP": ("is", 2, VALUE),  # negated if its argument is true
    "CONTAINS_OP": ("in", 2, VALUE),
    "LIST_TO_TUPLE": ("to_tuple", 1, VALUE),
    # These add to the container that is their argument's number of places down.
    "LIST_APPEND": ("append", 1, NOTHING),
    "LIST_EXTEND": ("extend", 1, NOTHING),
    "MAP_ADD": ("add_item", 2, NOTHING),
    "DICT_MERGE": ("merge", 1, NOTHING),
    "COPY": ("copy", 0, VALUE),
    "SWAP": ("swap", 0, NOTHING),
    "GET_ITER": ("iterate", 1, VALUE),
    "FOR_ITER": ("next", 0, VALUE),
    "END_FOR": ("pop", 2 if VERSION == (3, 12) else 1, NOTHING),
    "SET_FUNCTION_ATTRIBUTE": ("function_part", 2, VALUE),
    "RETURN_VALUE": ("return", 1, NOTHING),
}
_BUILT = {"BUILD_TUPLE": "tuple", "BUILD_LIST": "list", "BUILD_SLICE": "slice"}
_IN_A_MODULE = {"LOAD_NAME": ("global", 0, VALUE), "STORE_NAME": ("set_global", 1, NOTHING)}


class Branch(NamedTuple):
    tests_none: bool  # and otherwise truth
    jumps_if: bool
    keeps_value: bool  # if it jumps


@dataclass(slots=True, eq=False)
class Operation:
    """One or a few instructions. "other" is any that has no name here: then only `instructions` holds."""

    instructions: list[Instruction]
    handler: Handler | None
    name: str = "other"
    argument: Any = None
    takes: int = 0
    leaves: tuple[bool, ...] = NOTHING
    target: int | None = None  # the number of the operation that it may jump to

    @property
    def location(self) -> Location:
        return self.instructions[-1].location

    @property
    def line(self) -> int | None:
        return self.location.lineno

    @property
    def falls_through(self) -> bool:
        return self.name != "jump" and self.instructions[-1].name not in _FINAL


def _meaning(
    instructions: list[Instruction], cells: tuple[str, ...], is_module: bool
) -> tuple[str, Any, int, tuple[bool, ...]]:
    opcode, argument, number = instructions[-1].name, instructions[-1].arg, instructions[-1].number or 0
    if is_module and opcode in _IN_A_MODULE:
        name, takes, leaves = _IN_A_MODULE[opcode]
        return name, argument, takes, leaves
    if "_FAST" in opcode and argument in cells:  # it is about the cell itself
        return (
            ("closure", argument, 0, VALUE) if _PLAIN[opcode][0] == "local" else ("other", None, 0, NOTHING)
        )
    if opcode in _PLAIN:
        name, takes, leaves = _PLAIN[opcode]
        return name, argument, takes, leaves
    if opcode in _APPLIED:
        return "apply", *_APPLIED[opcode], VALUE
    if opcode in _BUILT:
        return _BUILT[opcode], None, argument, VALUE
    if "JUMP" in opcode and "IF" in opcode:
        branch = Branch("NONE" in opcode, "FALSE" not in opcode and "NOT" not in opcode, "OR_POP" in opcode)
        return "branch", branch, 1, NOTHING
    match opcode:
        case "LOAD_GLOBAL" | "LOAD_ATTR":
            is_global = opcode == "LOAD_GLOBAL"
            leaves = CALLABLE if number & 1 and (is_global or VERSION >= (3, 12)) else VALUE
            return ("global", argument, 0, leaves) if is_global else ("attribute", argument, 1, leaves)
        case "LOAD_SUPER_ATTR":  # takes `super`, the class and the instance
            return "super_attribute", argument, 3, CALLABLE if number & 1 else VALUE
        case "BINARY_OP":
            return "apply", getattr(operator, _BINARY[argument]), 2, VALUE
        case "COMPARE_OP":
            return "apply", getattr(operator, _COMPARISONS[argument >> _COMPARISON_SHIFT]), 2, VALUE
        case "CALL_INTRINSIC_1" if argument == _POSITIVE:
            return "apply", operator.pos, 1, VALUE
        case "CALL_INTRINSIC_1" if argument == _LIST_TO_TUPLE:
            return "to_tuple", None, 1, VALUE
        # A call takes its callable with a NULL or a first argument, and then the arguments.
        case "CALL":
            names = instructions[0].arg if instructions[0].name == "KW_NAMES" else ()
            return "call", names, argument + 2, VALUE
        case "CALL_KW":  # the names come last on the stack
            return "call", None, argument + 3, VALUE
        case "CALL_FUNCTION_EX":
            return "call_unpacking", None, 4 if VERSION >= (3, 14) else 3 + (argument & 1), VALUE
        case "BUILD_MAP":
            return "dict", None, 2 * argument, VALUE
        case "BUILD_CONST_KEY_MAP":
            return "dict_with_keys", None, argument + 1, VALUE
        case "UNPACK_SEQUENCE":
            return "unpack", argument, 1, VALUE * argument
        case "MAKE_FUNCTION":
            parts = argument if VERSION < (3, 13) else 0
            return "function", parts, 1 + parts.bit_count(), VALUE
    return "other", None, 0, NOTHING


def _simplest(instruction: Instruction) -> Iterator[Instruction]:
    """Without the instructions that do two things."""
    opcode, argument, location = instruction.name, instruction.arg, instruction.location
    number = instruction.number or 0
    if opcode.count("FAST") == 2:
        actions = opcode.split("FAST")[:2]
        for action, place, variable in zip(actions, divmod(number, 16), argument, strict=True):
            yield Instruction("STORE_FAST" if "STORE" in action else "LOAD_FAST", place, variable, location)
    elif opcode == "RETURN_CONST":
        yield Instruction("LOAD_CONST", number, argument, location)
        yield Instruction("RETURN_VALUE", 0, 0, location)
    elif opcode == "COMPARE_OP" and number & _GIVES_A_BOOL:
        yield Instruction(opcode, number - _GIVES_A_BOOL, number - _GIVES_A_BOOL, location)
        yield Instruction("TO_BOOL", 0, 0, location)
    else:
        yield instruction


class Listing:
    """The operations of one code object, which jumps and handlers refer to by number.

    Code that is not a function's is taken for a module's, whose variables are its globals.
    """

    def __init__(self, code: CodeType) -> None:
        self.code, self.is_module = code, not code.co_flags & inspect.CO_OPTIMIZED
        groups: list[list[Instruction]] = []
        numbers: dict[int, int] = {}  # by offset
        for offset, instruction in decoded(code):
            numbers[offset] = len(groups)
            if groups and groups[-1][-1].name in ("KW_NAMES", "PRECALL"):  # only a part of a call
                groups[-1].append(instruction)
            else:
                groups += [[each] for each in _simplest(instruction)]
        handlers: list[Handler | None] = [None] * len(groups)
        for start, end, handler in blocks_of(code):
            first, last = numbers[start], numbers.get(end, len(groups))
            handlers[first:last] = [handler._replace(target=numbers[handler.target])] * (last - first)
        for number, instructions in enumerate(groups):
            # Python 3.14 leaves some branches, which cannot raise, out of their `try`. That would cut it.
            if instructions[0].name == "NOT_TAKEN":
                handlers[number - 1] = handlers[number] = handlers[number - 1] or handlers[number - 2]
        cells = code.co_cellvars + code.co_freevars
        self.operations = [
            Operation(
                instructions,
                handler,
                *_meaning(instructions, cells, self.is_module),
                numbers[instructions[-1].arg] if is_jump(instructions[-1]) else None,
            )
            for instructions, handler in zip(groups, handlers, strict=True)
        ]


@lru_cache(maxsize=512)
def _listing(identity: int, code: CodeType) -> Listing:
    return Listing(code)


def listing_of(code: CodeType) -> Listing:
    """By identity too, since code objects from different files can be equal."""
    return _listing(id(code := ungated(code)), code)


def as_written(operation: Operation, labels: Sequence[Label]) -> list[Instruction]:
    """Its instructions, with any jump going to the label of its target."""
    if operation.target is None:
        return operation.instructions
    (jump,) = operation.instructions
    return [Instruction(jump.name, None, labels[operation.target], jump.location)]


class Assembler(list[Any]):
    """Writes instructions that differ between versions, all with the place of one operation in the source."""

    def __init__(self, model: Operation) -> None:
        self.location = model.location

    def add(self, opcode: str, argument: Any = 0) -> None:
        """The argument is a constant, a label, or else the instruction's number."""
        is_number = type(argument) is int and opcode != "LOAD_CONST"
        self.append(Instruction(opcode, argument if is_number else None, argument, self.location))

    def compare_less(self) -> None:
        self.add("COMPARE_OP", _LESS)

    def push_callable(self, function: Any) -> None:
        for is_value in CALLABLE:
            self.add("LOAD_CONST", function) if is_value else self.add("PUSH_NULL")

    def bound_method(self, operation: Operation) -> None:
        """An attribute that is to be called, always with a NULL and never with its owner."""
        name, number = operation.instructions[-1].name, operation.instructions[-1].number or 0
        self.add("LOAD_ATTR", number) if name == "LOAD_METHOD" else self.add(name, number - 1)
        self.add("PUSH_NULL")
        if not CALLABLE[0]:
            self.add("SWAP", 2)

    def call(self, count: int) -> None:
        if VERSION < (3, 12):
            self.add("PRECALL", count)
        self.add("CALL", count)

    def call_on_top(self, function: Any, count: int = 1) -> None:
        """Replace the top `count` values by what `function` gives for them."""
        # A callable with a first argument needs no NULL, so only the callable has to get beneath them.
        self.add("LOAD_CONST", function)
        for depth in range(count + 1, 1, -1):
            self.add("SWAP", depth)
        self.call(count - 1)

    def call_unpacking(self) -> None:
        """Above a callable, with its NULL: a tuple of arguments and a dict of keywords."""
        self.add("CALL_FUNCTION_EX", *([1] if VERSION < (3, 14) else []))

    def jump_forward_if(self, truth: bool, label: Label, is_bool: bool = False) -> None:
        if VERSION >= (3, 13) and not is_bool:
            self.add("TO_BOOL")
        self.add(f"POP_JUMP{'_FORWARD' * (VERSION < (3, 12))}_IF_{str(truth).upper()}", label)
