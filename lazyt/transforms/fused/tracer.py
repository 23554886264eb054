"""Follows a function's code from some position, with stand-ins for its values, and runs none of it."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from lazyt.transforms.capture.bytecode import VERSION, Operation, listing_of
from lazyt.transforms.fused.arrays import Arrays
from lazyt.transforms.fused.calls import Calls
from lazyt.transforms.fused.objects import MAX_ITEMS, Objects, is_tuple
from lazyt.transforms.fused.rewriting import NULL
from lazyt.transforms.fused.values import (
    Bound,
    Boundary,
    Built,
    Cell,
    Closure,
    Iteration,
    Prologue,
    Real,
    Traced,
)

MAX_OPERATIONS = 6000
MAX_BEFORE_ARRAYS = 300  # operations; a helper that has met none by then is better called
MAX_DEPTH = 12  # of inlined calls
MAX_ROUNDS = 8  # of a loop that is inlined; a longer one is better replayed round by round

_PAUSES = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_TRUE_OF_ITSELF = (FunctionType, MethodType, type, np.ufunc)


class TracedFrame:
    """Of the function where the region is, whose variables are read on demand, or of an inlined one."""

    def __init__(self, code: CodeType, scope: dict[str, Any], position: int = 0) -> None:
        self.code, self.scope, self.position = code, scope, position
        listing = listing_of(code)
        self.operations, self.is_module = listing.operations, listing.is_module
        self.stack: list[Any] = []
        self.variables: dict[str, Any] = {}
        self.cells: dict[str, Any] = {}
        self.rounds = 0  # of all its loops

    def take(self, count: int) -> list[Any]:
        taken, self.stack[len(self.stack) - count :] = self.stack[len(self.stack) - count :], []
        return taken


class Tracer:
    def __init__(self, frame: TracedFrame, variables: Any, stack: list[Any]) -> None:
        self.prologue = Prologue()
        self.objects = Objects(self.prologue)
        self.arrays = Arrays(self.prologue, self.objects.opened)
        self._calls = Calls(self)
        self.top, self._variables = frame, variables
        self.assigned: dict[str, Traced] = {}  # in the top frame
        self.operation_count = self.depth = 0
        self.may_inline: Callable[[CodeType], bool] = bool
        self._has_read_elements = False
        self._cells_set: set[str] = set()  # by inlined functions, of those that exist
        frame.stack = [
            NULL if value is NULL else self.prologue.read(f"stack[{number}]", value)
            for number, value in enumerate(stack)
        ]

    def advance(self, frame: TracedFrame) -> None:
        """Do one operation. If that raises, the tracer is of no further use."""
        operation = frame.operations[frame.position]
        self.operation_count += 1
        if self.operation_count > MAX_OPERATIONS or operation.name == "other":
            raise Boundary("the operation is not understood")
        if self.depth and self.operation_count > MAX_BEFORE_ARRAYS and not self.arrays.recipe.steps:
            raise Boundary("the function is not inlined")
        frame.position += 1
        step_count = len(steps := self.arrays.recipe.steps)
        result = getattr(self, f"_{operation.name}")(frame, operation, *frame.take(operation.takes))
        if self._has_read_elements and any(step.written for step in steps[step_count:]):
            self.objects.change_count += 1
        if result is not None:
            frame.stack += [result if is_value else NULL for is_value in operation.leaves]

    def as_call(
        self, operation: Operation, taken: list[Any]
    ) -> tuple[Traced, Traced, dict[str, Traced] | Traced]:
        """An operation that may run code, as a callable with its arguments and keywords."""
        name, constant = operation.name, self.prologue.constant
        if name.startswith("call"):
            function, *rest = (each for each in taken if each is not NULL)
            if name == "call_unpacking":
                return function, rest[0], rest[1] if len(rest) > 1 else {}
            names = rest.pop().value if operation.argument is None else operation.argument
            count = len(rest) - len(names)
            return function, Built(tuple, rest[:count]), dict(zip(names, rest[count:], strict=True))
        if name.endswith("slice"):
            taken = [*taken[:-2], Built(slice, [*taken[-2:], constant(None)])]
        if name.endswith("attribute"):
            taken = [*taken, constant(operation.argument)]
        if name.startswith("set"):
            taken = [*taken[1:], taken[0]]
        performers = {
            "apply": operation.argument, "attribute": getattr, "super_attribute": _super_attribute,
            "set_attribute": setattr, "get_slice": operator.getitem,
            "set_item": operator.setitem, "set_slice": operator.setitem,
        }  # fmt: skip
        return constant(performers[name]), Built(tuple, taken), {}

    def guard_kinds(self, operands: list[Any]) -> None:
        """With other types or dtypes, the operation at which a region ends might have been understood."""
        for operand in operands:
            if isinstance(operand, Real) and self.prologue.type_of(operand) is np.ndarray:
                self.prologue.guard(
                    f"{operand.name}.dtype == {self.prologue.constant(operand.value.dtype).name}"
                )

    def _run_as_call(self, frame: TracedFrame, operation: Operation, *taken: Any) -> Traced:
        function, args, keywords = self.as_call(operation, list(taken))
        if not isinstance(keywords, dict):
            keywords = dict(keywords.items)  # type: ignore[union-attr]
        return self._calls.call(function, self.items(args), keywords)

    _apply = _attribute = _super_attribute = _set_attribute = _get_slice = _run_as_call
    _set_item = _set_slice = _call = _call_unpacking = _run_as_call

    # Variables

    def _nothing(self, frame: TracedFrame, operation: Operation, *taken: Any) -> None:
        pass

    _start = _pop = _nothing

    def _null(self, frame: TracedFrame, operation: Operation) -> Any:
        return NULL

    def _constant(self, frame: TracedFrame, operation: Operation) -> Traced:
        return self.prologue.constant(operation.argument)

    def _global(self, frame: TracedFrame, operation: Operation) -> Traced:
        name = operation.argument
        value = self.objects.global_variable(frame.scope, name)
        is_variable = self.top.is_module and frame.scope is self.top.scope and name in frame.scope
        if is_variable and isinstance(value, Real) and value.path and value.path[0][0] == "global":
            value.path = value.path if name in self.assigned else (("variable", name),)  # for alarms
        return value

    def _set_global(self, frame: TracedFrame, operation: Operation, value: Traced) -> None:
        name, scope, stores = operation.argument, self.prologue.constant(frame.scope), self.objects.stores
        earlier = [number for number, each in enumerate(stores) if each.key == name]
        self.objects.store("item", scope, name, value)
        if earlier and stores[earlier[-1]][:2] == ("item", scope):  # nothing has seen that value
            stores[earlier[-1]] = stores.pop()
        if self.top.is_module and frame.scope is self.top.scope:
            self.assigned[name] = value

    def _local(self, frame: TracedFrame, operation: Operation) -> Traced:
        name = operation.argument
        if frame is not self.top:
            return frame.variables[name]
        if name in self.assigned and not frame.is_module:
            return self.assigned[name]
        spelled = f"variables[{self.prologue.constant(name).name}]"
        return self.prologue.read(spelled, self._variables[name], path=(("variable", name),))

    def _set_local(self, frame: TracedFrame, operation: Operation, value: Traced) -> None:
        if value is NULL:  # a comprehension puts back a variable that was not bound
            del frame.variables[operation.argument]
        else:
            (self.assigned if frame is self.top else frame.variables)[operation.argument] = value

    def _delete_local(self, frame: TracedFrame, operation: Operation) -> None:
        del frame.variables[operation.argument]

    def _save_local(self, frame: TracedFrame, operation: Operation) -> None:
        frame.stack.append(frame.variables.get(operation.argument, NULL))
        frame.variables[operation.argument] = self.prologue.constant(None)

    def _cell(self, frame: TracedFrame, operation: Operation) -> Traced:
        name = operation.argument
        cell = None if frame is self.top else frame.cells[name]
        if isinstance(cell, Cell):
            return cell.content or self.objects.missing()
        # A cell that exists has the same name wherever it is used, so no other name can be this cell.
        if name in (self._cells_set if cell is None else self.assigned):
            raise Boundary("a store may or may not be seen")
        if cell is None:
            return self._local(frame, operation)
        stored = self.objects.stored("attribute", cell, "cell_contents")
        return stored or self.prologue.read(f"{cell.name}.cell_contents", cell.value.cell_contents)

    def _set_cell(self, frame: TracedFrame, operation: Operation, value: Traced) -> None:
        name = operation.argument
        cell = None if frame is self.top else frame.cells[name]
        if isinstance(cell, Cell):
            cell.content = value
        elif name in (self._cells_set if cell is None else self.assigned):
            raise Boundary("a store may or may not be seen")
        elif cell is None:
            self.assigned[name] = value
        else:
            self._cells_set.add(name)
            self.objects.store("attribute", cell, "cell_contents", value)

    def _make_cell(self, frame: TracedFrame, operation: Operation) -> None:
        frame.cells[operation.argument] = Cell(frame.variables.pop(operation.argument, None))

    def _closure(self, frame: TracedFrame, operation: Operation) -> Any:
        return frame.cells[operation.argument]

    # The stack and containers

    def _copy(self, frame: TracedFrame, operation: Operation) -> None:
        frame.stack.append(frame.stack[-operation.argument])

    def _swap(self, frame: TracedFrame, operation: Operation) -> None:
        stack, down = frame.stack, -operation.argument
        stack[-1], stack[down] = stack[down], stack[-1]

    def _tuple(self, frame: TracedFrame, operation: Operation, *items: Traced) -> Traced:
        return Built(tuple, list(items))

    def _list(self, frame: TracedFrame, operation: Operation, *items: Traced) -> Traced:
        return Built(list, list(items))

    def _slice(self, frame: TracedFrame, operation: Operation, *items: Traced) -> Traced:
        return Built(slice, [*items, self.prologue.constant(None)][:3])

    def _dict(self, frame: TracedFrame, operation: Operation, *items: Traced) -> Traced:
        return Built(dict, dict(zip(map(self.objects.key, items[::2]), items[1::2], strict=True)))

    def _dict_with_keys(self, frame: TracedFrame, operation: Operation, *items: Any) -> Traced:
        return Built(dict, dict(zip(items[-1].value, items[:-1], strict=True)))

    def _to_tuple(self, frame: TracedFrame, operation: Operation, items: Traced) -> Traced:
        return Built(tuple, self.items(items))

    def _unfinished(self, frame: TracedFrame, operation: Operation) -> Any:
        """The items of the list or dict that a display or a comprehension is adding to."""
        container = frame.stack[-operation.argument]
        if not isinstance(container, Built):
            raise Boundary("the container was begun before the region")
        return container.items

    def _append(self, frame: TracedFrame, operation: Operation, item: Traced) -> None:
        self._unfinished(frame, operation).append(item)

    def _extend(self, frame: TracedFrame, operation: Operation, items: Traced) -> None:
        self._unfinished(frame, operation).extend(self.items(items))

    def _add_item(self, frame: TracedFrame, operation: Operation, key: Traced, value: Traced) -> None:
        self._unfinished(frame, operation)[self.objects.key(key)] = value

    def _merge(self, frame: TracedFrame, operation: Operation, more: Any) -> None:
        items, more = (
            self._unfinished(frame, operation),
            self.objects.opened(more) if type(more) is Real else more,
        )
        if more.kind is not dict or items.keys() & more.items.keys():
            raise Boundary("the keywords are not understood")
        items.update(more.items)

    def _unpack(self, frame: TracedFrame, operation: Operation, value: Traced) -> None:
        items = self.items(value)
        if len(items) != operation.argument:
            raise Boundary("it would raise")
        frame.stack += reversed(items)

    def items(self, value: Traced) -> list[Traced]:
        if not self.arrays.is_array(value):
            return self.objects.items_of(value)
        count = self.objects.key(self.length(value))
        if count > MAX_ITEMS:
            raise Boundary("the loop is long")
        self._has_read_elements |= self.arrays.sketch_of(value).ndim == 1  # rows are views, and show writes
        return [self.arrays.item(value, self.prologue.constant(number)) for number in range(count)]

    def length(self, value: Traced) -> Traced:
        if not self.arrays.is_array(value):
            return self.objects.length(value)
        return self.objects.item(self.arrays.attribute(value, "shape"), self.prologue.constant(0))  # type: ignore[arg-type]

    # Control

    def _is(self, frame: TracedFrame, operation: Operation, first: Traced, second: Traced) -> Traced:
        return self.negated_if(operation.argument, self._are_same(first, second))

    def _are_same(self, first: Traced, second: Traced) -> Traced:
        if isinstance(first, Real) and isinstance(second, Real):
            return self.prologue.read(f"{first.name} is {second.name}", first.value is second.value)
        nothing = [
            each
            for each in (first, second)
            if isinstance(each, Real) and each.is_fixed and each.value is None
        ]
        if not nothing and first is not second:
            raise Boundary("NumPy decides which results are their operands")
        return self.prologue.constant(first is second)

    def _in(self, frame: TracedFrame, operation: Operation, item: Traced, container: Traced) -> Traced:
        if isinstance(container, Iteration) and not container.is_view:
            raise Boundary("an iterator would be used up in part")
        opened = self.objects.opened(container) if isinstance(container, Real) else container
        if isinstance(opened, Built) and opened.kind is dict:
            found: Traced = self.prologue.constant(self.objects.key(item) in opened.items)
        else:
            found = self.objects.calculate(
                operator.contains, [Built(tuple, self.objects.items_of(opened)), item]
            )
        return self.negated_if(operation.argument, found)

    def negated_if(self, negates: bool, truth: Traced) -> Traced:
        return self.objects.calculate(operator.not_, [truth]) if negates else truth

    def truth(self, value: Traced) -> Traced:
        kind = self.prologue.type_of(value) if isinstance(value, Real) else None
        if kind in _TRUE_OF_ITSELF or isinstance(value, Bound | Closure):
            return self.prologue.constant(True)
        is_container = isinstance(value, Built) or kind in (list, dict) or (kind and is_tuple(kind))
        return self.objects.calculate(bool, [self.objects.length(value) if is_container else value])

    def _branch(self, frame: TracedFrame, operation: Operation, value: Traced) -> None:
        branch, nothing = operation.argument, self.prologue.constant(None)
        truth: Any = self._are_same(value, nothing) if branch.tests_none else self.truth(value)
        if self.prologue.same_object(truth) == branch.jumps_if:
            self._jump(frame, operation)
            frame.stack += [value] * branch.keeps_value

    def _jump(self, frame: TracedFrame, operation: Operation) -> None:
        assert operation.target is not None
        if operation.target < frame.position:
            frame.rounds += 1
            if frame.rounds > MAX_ROUNDS:
                raise Boundary("the loop is long")
        frame.position = operation.target

    def _iterate(self, frame: TracedFrame, operation: Operation, value: Traced) -> Traced:
        if isinstance(value, Iteration):
            return self.objects.begun(value)
        is_tuple = isinstance(value, Built) and value.kind is tuple
        return Iteration(iter(self.items(value)), None if is_tuple else self.objects.change_count)

    def _next(self, frame: TracedFrame, operation: Operation) -> Traced | None:
        iteration = self.objects.unchanged(frame.stack[-1])
        if item := next(iteration.remaining, None):
            return item
        frame.stack[-1:] = (
            [] if VERSION < (3, 12) else [iteration, iteration]
        )  # END_FOR and what follows pop these
        self._jump(frame, operation)
        return None

    # Functions

    def _function(self, frame: TracedFrame, operation: Operation, *taken: Any) -> Traced:
        *parts, code = taken
        function = Closure(code.value, frame.scope)
        for flag, part in zip(
            (flag for flag in (1, 2, 4, 8) if operation.argument & flag), parts, strict=True
        ):
            self._set_part(function, flag, part)
        return function

    def _function_part(
        self, frame: TracedFrame, operation: Operation, part: Traced, function: Closure
    ) -> Traced:
        self._set_part(function, operation.argument, part)
        return function

    def _set_part(self, function: Closure, flag: int, part: Any) -> None:
        if flag == 1:
            function.defaults = self.items(part)
        elif flag == 2:
            function.keyword_defaults = part.items
        elif flag == 8:
            function.cells = part.items

    def inlined(self, function: Closure, args: list[Traced], keywords: dict[str, Traced]) -> Traced:
        code = function.code
        if code.co_flags & _PAUSES or self.depth >= MAX_DEPTH or not self.may_inline(code):
            raise Boundary("the function is not inlined")
        frame = TracedFrame(code, function.scope)
        frame.variables = _bound_arguments(function, args, keywords)
        frame.cells = dict(zip(code.co_freevars, function.cells, strict=True))
        self.depth += 1
        while frame.operations[frame.position].name != "return":
            self.advance(frame)
        self.depth -= 1
        if not self.depth:
            self.objects.check_can_leave(frame.stack[-1])
        return frame.stack[-1]


def _super_attribute(make: Any, kind: type, instance: Any, name: str) -> Any:
    return getattr(make(kind, instance), name)


def _bound_arguments(function: Closure, args: list[Traced], keywords: dict[str, Traced]) -> dict[str, Any]:
    code, keywords = function.code, dict(keywords)
    count, names = code.co_argcount, code.co_varnames
    variables: dict[str, Any] = dict(zip(names[:count], args, strict=False))
    defaults = dict(zip(reversed(names[:count]), reversed(function.defaults), strict=False))
    for number, name in enumerate(names[: count + code.co_kwonlyargcount]):
        if name in keywords and number >= code.co_posonlyargcount:
            if name in variables:
                raise Boundary("it would raise")
            variables[name] = keywords.pop(name)
        elif name not in variables:
            variables[name] = (defaults if number < count else function.keyword_defaults)[name]
    others = iter(names[count + code.co_kwonlyargcount :])
    for flag, rest in (
        (inspect.CO_VARARGS, Built(tuple, args[count:])),
        (inspect.CO_VARKEYWORDS, Built(dict, keywords)),
    ):
        if code.co_flags & flag:
            variables[next(others)] = rest
        elif rest.items:
            raise Boundary("it would raise")
    return variables
