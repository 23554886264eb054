"""Follows a function's code from some position, with stand-ins for its values, and runs none of it."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from functools import partial, reduce
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from lazyt.transforms.capture.bytecode import VERSION, Operation, listing_of
from lazyt.transforms.capture.lookup import PURE_FUNCTIONS, Author, author_of, special_method
from lazyt.transforms.fused.arrays import SCALAR_TYPES, Arrays, is_numpys_ufunc
from lazyt.transforms.fused.masks import Masks
from lazyt.transforms.fused.objects import MAX_ITEMS, Objects, is_tuple
from lazyt.transforms.fused.rewriting import NULL
from lazyt.transforms.fused.values import (
    Bound,
    Boundary,
    Built,
    Cell,
    Closure,
    Iteration,
    Pending,
    Prologue,
    Real,
    Selected,
    Traced,
)

MAX_OPERATIONS = 6000
MAX_DEPTH = 12  # of inlined calls
MAX_ROUNDS = 8  # of a loop that is inlined; a longer one is better replayed round by round

_PAUSES = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_TRUE_OF_ITSELF = (FunctionType, MethodType, type, np.ufunc)


class TracedFrame:
    """Of the function where the region is, whose variables are read on demand, or of an inlined one."""

    def __init__(self, code: CodeType, scope: dict[str, Any], position: int = 0) -> None:
        self.code, self.scope, self.position = code, scope, position
        self.operations = listing_of(code).operations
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
        self.masks = Masks(self.arrays)
        self.top, self._variables = frame, variables
        self.assigned: dict[str, Traced] = {}  # in the top frame
        self.operation_count = self._depth = 0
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
        frame.position += 1
        result = getattr(self, f"_{operation.name}")(frame, operation, *frame.take(operation.takes))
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
        return self.call(function, self._items(args), keywords)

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
        return self.objects.global_variable(frame.scope, operation.argument)

    def _set_global(self, frame: TracedFrame, operation: Operation, value: Traced) -> None:
        self.objects.store("item", self.prologue.constant(frame.scope), operation.argument, value)

    def _local(self, frame: TracedFrame, operation: Operation) -> Traced:
        name = operation.argument
        if frame is not self.top:
            return frame.variables[name]
        if name in self.assigned:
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
        return Built(tuple, self._items(items))

    def _unfinished(self, frame: TracedFrame, operation: Operation) -> Any:
        """The items of the list or dict that a display or a comprehension is adding to."""
        container = frame.stack[-operation.argument]
        if not isinstance(container, Built):
            raise Boundary("the container was begun before the region")
        return container.items

    def _append(self, frame: TracedFrame, operation: Operation, item: Traced) -> None:
        self._unfinished(frame, operation).append(item)

    def _extend(self, frame: TracedFrame, operation: Operation, items: Traced) -> None:
        self._unfinished(frame, operation).extend(self._items(items))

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
        items = self._items(value)
        if len(items) != operation.argument:
            raise Boundary("it would raise")
        frame.stack += reversed(items)

    def _items(self, value: Traced) -> list[Traced]:
        if not self.arrays.is_array(value):
            return self.objects.items_of(value)
        count = self.objects.key(self._length(value))
        if count > MAX_ITEMS:
            raise Boundary("the loop is long")
        return [self.arrays.item(value, self.prologue.constant(number)) for number in range(count)]

    def _length(self, value: Traced) -> Traced:
        if not self.arrays.is_array(value):
            return self.objects.length(value)
        return self.objects.item(self.arrays.attribute(value, "shape"), self.prologue.constant(0))  # type: ignore[arg-type]

    # Control

    def _is(self, frame: TracedFrame, operation: Operation, first: Traced, second: Traced) -> Traced:
        return self._negated_if(operation.argument, self._are_same(first, second))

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
        opened = self.objects.opened(container) if isinstance(container, Real) else container
        if isinstance(opened, Built) and opened.kind is dict:
            found: Traced = self.prologue.constant(self.objects.key(item) in opened.items)
        else:
            found = self.objects.calculate(
                operator.contains, [Built(tuple, self.objects.items_of(opened)), item]
            )
        return self._negated_if(operation.argument, found)

    def _negated_if(self, negates: bool, truth: Traced) -> Traced:
        return self.objects.calculate(operator.not_, [truth]) if negates else truth

    def _truth(self, value: Traced) -> Traced:
        kind = self.prologue.type_of(value) if isinstance(value, Real) else None
        if kind in _TRUE_OF_ITSELF or isinstance(value, Bound | Closure):
            return self.prologue.constant(True)
        is_container = isinstance(value, Built) or kind in (list, dict) or (kind and is_tuple(kind))
        return self.objects.calculate(bool, [self.objects.length(value) if is_container else value])

    def _branch(self, frame: TracedFrame, operation: Operation, value: Traced) -> None:
        branch, nothing = operation.argument, self.prologue.constant(None)
        truth: Any = self._are_same(value, nothing) if branch.tests_none else self._truth(value)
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
            return value
        is_tuple = isinstance(value, Built) and value.kind is tuple
        return Iteration(iter(self._items(value)), None if is_tuple else self._changes())

    def _changes(self) -> int:
        return self.objects.change_count

    def _next(self, frame: TracedFrame, operation: Operation) -> Traced | None:
        iteration = frame.stack[-1]
        if iteration.begun_at not in (None, self._changes()):
            raise Boundary("the container may have changed during its loop")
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
            function.defaults = self._items(part)
        elif flag == 2:
            function.keyword_defaults = part.items
        elif flag == 8:
            function.cells = part.items

    def call(self, function: Traced, args: list[Traced], keywords: dict[str, Traced] | None = None) -> Traced:
        prologue, keywords = self.prologue, keywords or {}
        if isinstance(function, Bound):
            if not isinstance(function.function, str):
                return self.call(function.function, [function.owner, *args], keywords)
            if self.arrays.is_array(function.owner):
                return self.arrays.call_method(function.owner, function.function, args, keywords)
            if not keywords:
                return self.objects.call_method(function.owner, function.function, args, self._depth > 0)
        if isinstance(function, Closure):
            return self._inlined(function, args, keywords)
        if not isinstance(function, Real):
            raise Boundary("the call is not understood")
        value, kind = function.value, prologue.type_of(function)

        def part(name: str) -> Real:
            return prologue.read(f"{function.name}.{name}", getattr(value, name))

        if kind is MethodType:
            return self.call(part("__func__"), [part("__self__"), *args], keywords)
        if kind is partial:
            first, more = self._items(part("args")), self.objects.opened(part("keywords")).items
            return self.call(part("func"), [*first, *args], more | keywords)
        if kind is FunctionType and "__lazyt_fused__" in vars(value):
            if vars(prologue.same_object(function))["__lazyt_fused__"] is getattr(value, "__wrapped__", None):
                return self.call(part("__wrapped__"), args, keywords)
        if kind is FunctionType and author_of(value.__code__.co_filename) is not Author.PLATFORM:
            return self._inlined(self._as_closure(function, part, len(args)), args, keywords)
        if kind is not type and (method := special_method(kind, "__call__")):
            self.objects.guard_class(method, "__call__")
            return self.call(prologue.constant(method.value), [function, *args], keywords)
        if (
            getattr(value, "__self__", None) is not None
            and not function.is_fixed
            and not inspect.ismodule(value.__self__)
        ):
            raise Boundary("it is a method of an object that we do not know")
        return self._call_known(prologue.same_object(function), args, keywords)

    def _as_closure(self, function: Real, part: Callable[[str], Real], count: int) -> Closure:
        """Guarded by its code and not its identity, since a closure may be made anew for each call."""
        prologue = self.prologue
        closure = Closure(prologue.same_object(part("__code__")), prologue.same_object(part("__globals__")))
        code = closure.code
        if count < code.co_argcount and self.objects.key(self._truth(defaults := part("__defaults__"))):
            closure.defaults = self._items(defaults)
        if code.co_kwonlyargcount and self.objects.key(self._truth(defaults := part("__kwdefaults__"))):
            closure.keyword_defaults = self.objects.opened(defaults).items
        for number, cell in enumerate(function.value.__closure__ or ()):
            closure.cells.append(
                prologue.read(f"{part('__closure__').name}[{number}]", cell, has_known_type=True)
            )
        return closure

    def _inlined(self, function: Closure, args: list[Traced], keywords: dict[str, Traced]) -> Traced:
        code = function.code
        if code.co_flags & _PAUSES or self._depth >= MAX_DEPTH:
            raise Boundary("the function is not inlined")
        frame = TracedFrame(code, function.scope)
        frame.variables = _bound_arguments(function, args, keywords)
        frame.cells = dict(zip(code.co_freevars, function.cells, strict=True))
        self._depth += 1
        while frame.operations[frame.position].name != "return":
            self.advance(frame)
        self._depth -= 1
        if not self._depth:
            self.objects.check_can_leave(frame.stack[-1])
        return frame.stack[-1]

    def _call_known(self, function: Any, args: list[Traced], keywords: dict[str, Traced]) -> Traced:
        arrays, objects = self.arrays, self.objects
        if function is np.zeros:  # in the prologue, where it costs nothing: its pages stay untouched
            shape, dtype = (
                dict(zip(("shape", "dtype"), args, strict=False)) | keywords,
                self.prologue.constant(float),
            )
            if len(args) > 2 or shape.keys() - {"shape", "dtype"} or len(shape) < len(args) + len(keywords):
                raise Boundary("the arguments are not understood")
            extents = shape["shape"]
            extents = (
                Built(tuple, extents.items)
                if isinstance(extents, Built) and extents.kind is list
                else extents
            )
            return objects.calculate(function, [extents, shape.get("dtype", dtype)], is_new=True)
        if not keywords and (special := self._builtin(function, args)):
            return special
        is_operator = (
            getattr(operator, getattr(function, "__name__", ""), None) is function or function is abs
        )
        if any(isinstance(each, Selected) for each in args) and not keywords:
            return self.masks.apply(function, args)
        if is_operator and not keywords and arrays.is_among(args):
            return arrays.operate(function, args)
        is_pure = (
            is_operator or function in PURE_FUNCTIONS or function in SCALAR_TYPES or is_numpys_ufunc(function)
        )
        if is_pure and not keywords and not arrays.is_among(args) and function is not operator.call:
            return objects.calculate(function, args)
        return arrays.call(function, args, keywords)

    def _builtin(self, function: Any, args: list[Any]) -> Traced | None:
        """Those that look into objects, or only at types."""
        arrays, objects, constant = self.arrays, self.objects, self.prologue.constant
        if function is getattr and len(args) == 2:
            name = objects.key(args[1])
            if arrays.is_array(args[0]):
                return arrays.attribute(args[0], name) or Bound(name, args[0])
            return objects.attribute(args[0], name, self.call)
        if function is setattr and len(args) == 3:
            objects.set_attribute(args[0], objects.key(args[1]), args[2])
            return constant(None)
        if (
            function in (operator.getitem, operator.setitem)
            and arrays.is_array(args[0])
            and self.masks.is_mask(args[1])
        ):
            return (self.masks.item if function is operator.getitem else self.masks.assign)(*args)
        if function is operator.getitem:
            return (arrays if arrays.is_array(args[0]) else objects).item(*args)
        if function is operator.setitem:
            arrays.assign(*args) if arrays.is_array(args[0]) else objects.set_item(*args)
            return constant(None)
        if function is isinstance:
            classes = args[1] if type(args[1]) is Built else Built(tuple, [args[1]])
            wanted = tuple(self.prologue.same_object(each) for each in classes.items)
            kind = self._type_of(args[0])
            if (
                any(type(each) is not type for each in wanted)
                or kind.__class__ is not type
                or "__class__" in vars(kind)
            ):
                raise Boundary("the test runs code")
            return constant(issubclass(kind, wanted))
        if function in (zip, enumerate, reversed) and self._depth and (function is zip or len(args) == 1):
            if any(isinstance(each, Iteration) for each in args):
                raise Boundary("an iterator would be used up in part")
            columns = [self._items(each) for each in args]
            columns[:0] = [list(map(constant, range(len(columns[0]))))] * (function is enumerate)
            rows = [Built(tuple, list(row)) for row in zip(*columns, strict=False)]
            return Iteration(iter(columns[0][::-1] if function is reversed else rows), self._changes())
        if function is operator.add and all(
            isinstance(each, Built) and each.kind is args[0].kind for each in args
        ):
            return (
                Built(args[0].kind, args[0].items + args[1].items) if args[0].kind in (tuple, list) else None
            )
        if len(args) != 1:
            return None
        if function in (operator.truth, operator.not_):
            return self._negated_if(function is operator.not_, self._truth(args[0]))
        if function is sum and type(args[0]) is Built and arrays.is_among(args):
            return reduce(
                lambda total, item: self.call(constant(operator.add), [total, item]),
                self._items(args[0]),
                constant(0),
            )
        if function in (np.shape, np.ndim, np.size) and arrays.is_array(args[0]):
            return arrays.attribute(args[0], function.__name__)
        if function is list or (function is tuple and type(args[0]) is not Real):
            return Built(function, self._items(args[0]))
        if function is len:
            return self._length(args[0])
        return constant(self._type_of(args[0])) if function is type else None

    def _type_of(self, value: Traced) -> type:
        if isinstance(value, Real):
            return self.prologue.type_of(value)
        if isinstance(value, Built):
            return value.kind
        if not isinstance(value, Pending) or self.arrays.is_memmap(self.arrays.source_of(value)):
            raise Boundary("the type is not known")
        return value.sketch.dtype.type if value.sketch._node.form.is_scalar else np.ndarray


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
