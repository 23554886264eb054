"""Does what instrumented code asks, and sorts it into three kinds.

The user's functions are *followed*: they run instrumented too. What only computes on plain values is
*understood*. All else is *foreign*. Subclasses say what to do about the last two, and about *outside*
objects, which existed before the call.
"""

import builtins
import contextlib
import functools
import inspect
import itertools
import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import partial
from types import (
    BuiltinMethodType,
    CellType,
    FunctionType,
    GeneratorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, ClassVar

import numpy as np

from lazyt.runtime.context import active
from lazyt.runtime.recording import Variable
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture.assembly import IS_SUPPORTED
from lazyt.transforms.capture.instrumented import instrumented
from lazyt.transforms.capture.lookup import MISSING, Author, author_of, special_method
from lazyt.transforms.capture.purity import ATOMS, CONTAINERS, is_constant, is_container, is_pure, module_of

Keywords = dict[str, Any]
Prepared = tuple[
    Callable[[], Any], Callable[[Any], Any]
]  # the call to make, and what its result goes through

_OPERATORS = {
    function: f"__{name.rstrip('_')}__"
    for name, function in vars(operator).items()
    if f"__{name.rstrip('_')}__" in vars(operator) and name not in ("call", "not_", "inv")
} | {len: "__len__", abs: "__abs__", operator.truth: "__bool__"}
# These only pass items on. By each: where its iterables are among its arguments, and where its function.
_ITERATING: dict[Any, tuple[slice, slice]] = {
    **dict.fromkeys((enumerate, list, tuple, deque, next, itertools.islice), (slice(1), slice(0))),
    **dict.fromkeys((itertools.combinations, itertools.permutations), (slice(1), slice(0))),
    **dict.fromkeys((zip, itertools.chain, itertools.product, itertools.pairwise), (slice(None), slice(0))),
    map: (slice(1, None), slice(1)),
    functools.reduce: (slice(1, 2), slice(1)),
}
_PASS_ARGUMENTS_ON = ("numpy.", "lazyt.transforms.grad.", "lazyt.transforms.vmap.")
_MEMOISED = type(functools.cache(len))
_DISPATCHING = functools.singledispatch(len).__code__  # type: ignore[attr-defined]
_ASYNCHRONOUS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_ITERABLE_COROUTINE


def unchanged(value: Any) -> Any:
    return value


def done(value: Any) -> Prepared:
    return partial(unchanged, value), unchanged


def in_class(kind: type, name: str) -> Any:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)


def followed(function: Callable[..., Any]) -> Callable[..., Any]:
    """For code of ours that calls the user's: a function that the context's follower, if any, sees into."""

    def follow(*args: Any, **keywords: Any) -> Any:
        follower = active.get().follower
        return follower.run(function, *args, **keywords) if follower else function(*args, **keywords)

    vars(follow).update(__wrapped__=function, __lazyt_followed__=function)
    follow.__name__ = getattr(function, "__name__", "function")
    return follow


def is_followed(value: Any) -> bool:
    return type(value) is FunctionType and value.__code__ is _FOLLOWING


_FOLLOWING = followed(len).__code__


class Follower:
    watches_all = False
    simple: ClassVar[frozenset[type]] = ATOMS | {Tensor, slice}  # operands that need no looking at
    transparent: ClassVar[tuple[str, ...]] = ("__lazyt_fused__", "__lazyt_followed__")  # wrappers' marks

    def __init__(self, function: Any = None) -> None:
        """The package of `function` counts as the user's, wherever it is installed."""
        function = inspect.unwrap(getattr(function, "func", function))
        self._package = f"{getattr(function, '__module__', None)}.".partition(".")[0] + "."

    # For subclasses

    def is_outside(self, value: Any) -> bool:
        return False

    def reached(self, value: Any, path: str, *parts: Any) -> Any:
        """What the function is to see of a value from outside, which `path.format(*parts)` finds again."""
        return value

    def require(self, test: str, *parts: Any) -> None:
        """Note something that is true now, and that the function relies on."""

    def understood(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        return partial(function, *args, **keywords), unchanged

    def foreign(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        return partial(function, *args, **keywords), unchanged

    def on_container(self, name: str, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        """A method or operator of the container that comes first."""
        return partial(function, *args, **keywords), unchanged

    def iterable(self, value: Any) -> Any:
        return value

    def mapping(self, value: Any) -> Any:
        return value

    def contents(self, value: Any) -> Any:
        """Nested tuples, lists and dicts, with what the function is to see of all that is in them."""
        return value

    def type_of(self, value: Any) -> type:
        return type(value)

    def copy_of(self, function: FunctionType) -> FunctionType:
        code = instrumented(function.__code__, self.watches_all, IDLE)
        copy = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
        copy.__kwdefaults__, copy.__qualname__ = function.__kwdefaults__, function.__qualname__
        return copy

    # Calls

    def run(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        return completed(self.prepared(function, args, keywords))

    def call(self, stack: tuple[Any, ...], names: tuple[str, ...] | None) -> Prepared:
        if names is None:
            stack, names = stack[:-1], stack[-1]
        start, end = 1 + (stack[0] is operator.call), len(stack) - len(names)
        return self.prepared(stack[start - 1], stack[start:end], dict(zip(names, stack[end:], strict=True)))

    def call_unpacking(self, stack: tuple[Any, ...]) -> Prepared:
        return self.prepared(stack[1], tuple(self.iterable(stack[2])), stack[3] if len(stack) > 3 else {})

    def part(self, owner: Any, name: str) -> Any:
        """An attribute that no code stands behind."""
        value = getattr(owner, name)
        is_shared = self.is_outside(owner) or isinstance(owner, type | ModuleType | Enum)
        return self.reached(value, "getattr({}, {})", owner, name) if is_shared else value

    def follows(self, function: Any) -> bool:
        if type(function) is not FunctionType or function.__code__.co_flags & _ASYNCHRONOUS:
            return False
        author = author_of(function.__code__.co_filename)
        if author is Author.LIBRARY:
            inner = vars(function).get("__wrapped__")
            is_wanted = module_of(function).startswith(self._package) or (
                inner is not function and self.follows(inner)
            )
            return IS_SUPPORTED and is_wanted and not is_pure(function)
        return IS_SUPPORTED and author is Author.USER

    def prepared(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        kind = type(function)
        if kind is FunctionType:
            return self._function(function, args, keywords)
        if kind is MethodType:
            owner = self.part(function, "__self__")
            if isinstance(owner, np.ndarray):  # a subclass's methods need its real arrays
                return self.foreign(function, args, keywords)
            return self.prepared(self.part(function, "__func__"), (owner, *args), keywords)
        if kind is partial:
            given = dict(self.mapping(self.part(function, "keywords")))
            first = self.iterable(self.part(function, "args"))
            return self.prepared(self.part(function, "func"), (*first, *args), given | keywords)
        if kind in (BuiltinMethodType, MethodWrapperType) and (method := self._unbound(function)):
            return self.prepared(method, (self.part(function, "__self__"), *args), keywords)
        if kind in (BuiltinMethodType, type) and (prepared := self._builtin(function, args, keywords)):
            return prepared
        if method := self.special(function, "__call__"):
            return self.prepared(method, (function, *args), keywords)
        if kind is _MEMOISED and function.cache_parameters()["maxsize"] == 0:
            self.require_identity(function)
            return self.prepared(self.part(function, "__wrapped__"), args, keywords)
        if kind is _MEMOISED:
            return self.memoised(function, args, keywords)
        if owner := getattr(function, "__objclass__", None) if is_constant(function) and args else None:
            if issubclass(owner, CONTAINERS) and is_container(args[0]):
                return self.on_container(function.__name__, function, args, keywords)
            if function is object.__setattr__ and not self.is_outside(args[0]):
                return partial(function, *args), unchanged
            if function in (object.__init__, FunctionType.__get__) or (
                owner is GeneratorType and self.iterable(args[0]) is args[0]
            ):
                return partial(function, *args, **keywords), unchanged
        if is_pure(function) and not self.is_outside(function):
            return self.understood(function, args, keywords)
        if isinstance(function, type) and self._is_plain_class(function):
            return partial(self._instance, function, args, keywords), unchanged
        return self.foreign(function, args, keywords)

    def memoised(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        return self.foreign(function, args, keywords)

    def _unbound(self, method: Any) -> Any:
        owner = method.__self__
        if owner is None or isinstance(owner, type | ModuleType):
            return None
        found = (vars(base).get(self.part(method, "__name__")) for base in type(owner).__mro__)
        return next((each for each in found if hasattr(each, "__objclass__")), None)

    def _function(self, function: FunctionType, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        wrapped = vars(function).get("__wrapped__")
        if wrapped is not None and not is_constant(function):
            if any(vars(function).get(mark) is wrapped for mark in self.transparent):
                return self.prepared(self._wrapped(function), args, keywords)
            if function.__code__ is _DISPATCHING and args:
                dispatch, kind = vars(function)["dispatch"], self.type_of(args[0])
                chosen = self.reached(dispatch(kind), "{}.dispatch({})", function, kind)
                return self.prepared(chosen, args, keywords)
            if is_pure(function) and any(
                cell.cell_contents is wrapped for cell in function.__closure__ or ()
            ):
                return self._wrapper(function, args, keywords)
        if self.follows(function):
            return partial(self.copy_of(function), *args, **keywords), unchanged
        if is_pure(function) and not self.is_outside(function):
            return self.understood(function, args, keywords)
        return self.foreign(function, args, keywords)

    def _wrapped(self, wrapper: FunctionType) -> Any:
        self.part(wrapper, "__code__")
        return self.part(wrapper, "__wrapped__")

    def _wrapper(self, wrapper: FunctionType, args: tuple[Any, ...], keywords: Keywords) -> Prepared:
        """One of `grad`, `vectorize` or `np.errstate`, around a function that is to be followed."""
        wrapped, cells = self._wrapped(wrapper), wrapper.__closure__ or ()
        self.require_identity(wrapper)
        cells = tuple(
            CellType(followed(wrapped)) if cell.cell_contents is wrapped else cell for cell in cells
        )
        copy = FunctionType(wrapper.__code__, wrapper.__globals__, None, wrapper.__defaults__, cells)
        copy.__kwdefaults__ = wrapper.__kwdefaults__
        if module_of(wrapper).startswith(_PASS_ARGUMENTS_ON):
            return partial(copy, *args, **keywords), unchanged
        return self.understood(copy, args, keywords)

    def require_identity(self, value: Any) -> None:
        """Note that no other object may take its place."""

    def _builtin(self, function: Any, args: tuple[Any, ...], keywords: Keywords) -> Prepared | None:
        if function in _ITERATING:
            iterables, callbacks = _ITERATING[function]
            given = list(args)
            given[iterables] = map(self.iterable, args[iterables])
            given[callbacks] = map(followed, args[callbacks])
            return partial(function, *given, **keywords), self.made_iterator
        if function in (super, partial, SimpleNamespace, callable, object.__new__):
            return partial(function, *args, **keywords), unchanged
        if function is dict and len(args) <= 1:
            return partial(dict, *map(self.mapping, args), **keywords), unchanged
        if keywords or not args:
            return None
        if function in _OPERATORS or function is bool:
            return partial(self.operation, *args, operator.truth if function is bool else function), unchanged
        match function, *args:
            case builtins.type, value:
                return done(self.type_of(value))
            case builtins.isinstance, value, classes:
                return done(isinstance(value, classes) or issubclass(self.type_of(value), classes))
            case builtins.iter, value:
                return partial(iter, self.iterable(value)), self.made_iterator
            case builtins.reversed, value if is_container(value) or isinstance(value, np.ndarray):
                return partial(self.backwards, value), self.made_iterator
            case builtins.any | builtins.all, items:
                truths = (self.operation(item, operator.truth) for item in self.iterable(items))
                return partial(function, truths), unchanged
            case builtins.sum, items, *start:
                return partial(self._sum, list(self.iterable(items)), *start), unchanged
            case builtins.getattr, owner, name, *default:
                return partial(self._attribute_or, owner, name, *default), unchanged
            case builtins.hasattr, owner, name:
                return done(self._attribute_or(owner, name, MISSING) is not MISSING)
            case builtins.setattr, owner, name, value if self.watches_all:
                return partial(self.set_attribute, value, owner, name), unchanged
            case tuple.__new__, kind, items:
                return partial(function, kind, self.iterable(items)), unchanged
        return None

    def made_iterator(self, value: Any) -> Any:
        return value

    def backwards(self, sequence: Any) -> Iterator[Any]:
        return reversed(sequence)

    def _sum(self, items: list[Any], start: Any = 0) -> Any:
        if ATOMS.issuperset(map(type, [start, *items])):
            return sum(items, start)
        return functools.reduce(lambda total, item: self.operation(total, item, operator.add), items, start)

    def _is_plain_class(self, kind: type) -> bool:
        makers = kind.__new__, kind.__init__  # type: ignore[misc]
        is_simple = all(each in (object.__new__, object.__init__) or self.follows(each) for each in makers)
        return is_simple and in_class(type(kind), "__call__") is vars(type)["__call__"]

    def _instance(self, kind: type, args: tuple[Any, ...], keywords: Keywords) -> Any:
        new, initialise = self.part(kind, "__new__"), self.part(kind, "__init__")
        if new is object.__new__ and initialise is object.__init__:
            return kind(*args, **keywords)
        made = new(kind) if new is object.__new__ else self.run(new, kind, *args, **keywords)
        if isinstance(made, kind) and initialise is not object.__init__:
            self.run(initialise, made, *args, **keywords)
        return made

    # Attributes

    def special(self, owner: Any, name: str) -> FunctionType | None:
        """The method of that name in its class, if that is to be followed."""
        found = special_method(type(owner), name)
        if not (found and self.follows(found.value)) or isinstance(owner, np.ndarray):
            return None
        return self.part(type(owner), name)

    def attribute(self, owner: Any, name: str) -> Any:
        kind = type(owner)
        if kind in self.simple or issubclass(kind, Variable):
            return getattr(owner, name)
        if kind is super:
            return self._inherited(owner, name)
        shared = in_class(kind, name)
        if type(shared) is property and self.follows(shared.fget) and not issubclass(kind, np.ndarray):
            getter = self.part(self.reached(shared, "{}({}, {})", in_class, kind, name), "fget")
            return self.run(getter, owner)
        own = vars(owner) if kind.__dictoffset__ and not issubclass(kind, type) else {}
        is_hidden = name in own and not hasattr(type(shared), "__set__")
        if not (is_hidden or issubclass(kind, type)) and self.follows(in_class(type(shared), "__get__")):
            if self.is_outside(owner) and not hasattr(type(shared), "__set__"):
                self.require("{} not in getattr({}, '__dict__', ())", name, owner)
            shared = self.reached(shared, "{}({}, {})", in_class, kind, name)
            return self.run(self.special(shared, "__get__"), shared, owner, kind)
        runs_code = type(shared) is property or special_method(type(shared), "__get__")
        if special_method(kind, "__getattribute__") or (
            runs_code and not is_hidden and not (is_constant(owner) or kind.__module__.startswith("lazyt"))
        ):
            return completed(self.foreign(getattr, (owner, name), {}))
        is_missing = shared is MISSING and name not in own
        if is_missing and special_method(kind, "__getattr__") and not is_constant(owner):
            self.require("not {}({}, {})", _is_stored, owner, name)
            fallback = self.special(owner, "__getattr__") or getattr
            return (
                completed(self.foreign(getattr, (owner, name), {}))
                if fallback is getattr
                else self.run(fallback, owner, name)
            )
        if not (self.is_outside(owner) or is_hidden or shared is MISSING or issubclass(kind, type)):
            return self._from_class(getattr(owner, name), shared, "{}({}, {})", in_class, kind, name)
        try:
            return self.part(owner, name)
        except AttributeError:
            self.require(
                "not hasattr({}, {})", owner if self.is_outside(owner) or is_constant(owner) else kind, name
            )
            raise

    def _from_class(self, value: Any, shared: Any, path: str, *parts: Any) -> Any:
        """An attribute of a new object, which comes from what its class has."""
        if is_constant(shared) and value is not shared:  # a method written in C
            return value
        if value is shared:
            return self.reached(value, path, *parts)
        if type(shared) is FunctionType and not is_pure(shared):
            self.reached(shared, path, *parts)
        elif type(shared) in (classmethod, staticmethod):
            self.reached(shared.__func__, f"{path}.__func__", *parts)
        return value

    def _inherited(self, owner: Any, name: str) -> Any:
        place = owner.__thisclass__, owner.__self_class__, name
        shared = _after(*place)
        if type(shared) is property:
            getter = self.reached(shared.fget, "{}({}, {}, {}).fget", _after, *place)
            return self.run(getter, owner.__self__)
        if special_method(type(shared), "__get__"):
            return completed(self.foreign(getattr, (owner, name), {}))
        return self._from_class(getattr(owner, name), shared, "{}({}, {}, {})", _after, *place)

    def _attribute_or(self, owner: Any, name: str, *default: Any) -> Any:
        with contextlib.suppress(*[AttributeError] * len(default)):
            return self.attribute(owner, name)
        return default[0]

    def set_attribute(self, value: Any, owner: Any, name: str) -> None:
        setattr(owner, name, value)

    def context_method(self, manager: Any, name: str) -> Any:
        if in_class(type(manager), name) is MISSING:
            raise TypeError(
                f"{type(manager).__name__!r} object does not support the context manager protocol"
            )
        return self.attribute(manager, name)

    # Operators

    def operation(self, *given: Any) -> Any:
        """The operands, and then the operator."""
        function, operands, first = given[-1], given[:-1], given[0]
        if self.simple.issuperset(map(type, operands)):
            return function(*operands)
        if function is operator.not_:
            return not self.operation(first, operator.truth)
        name = _OPERATORS[function]
        if function is operator.truth and in_class(type(first), name) is MISSING:
            return in_class(type(first), "__len__") is MISSING or bool(self.operation(first, len))
        result = self._users_operator(name, operands)
        if result is not NotImplemented:
            return result
        if is_container(first):
            return completed(self.on_container(name, function, operands, {}))
        return completed(self.understood(function, operands, {}))

    def _users_operator(self, name: str, operands: tuple[Any, ...]) -> Any:
        first, last = operands[0], operands[-1]
        if type(last) is not type(first) and isinstance(last, type(first)):  # a subclass goes first
            return NotImplemented
        if name.startswith("__i") and name != "__index__" and in_class(type(first), name) is MISSING:
            name = name.replace("i", "", 1)
        if method := self.special(first, name):
            return self.run(method, *operands)
        if type(first) in ATOMS and (method := self.special(last, f"__r{name[2:]}")):
            return self.run(method, last, first)
        return NotImplemented

    # A generator that outlives its follower still calls these.

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in _AS_WRITTEN:
            raise AttributeError(name)
        return _AS_WRITTEN[name]


_AS_WRITTEN: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(
        (
            "read_global",
            "read_cell",
            "for_global",
            "for_cell",
            "imported",
            "inspected",
            "unseen_effect",
        ),
        lambda value, *place: value,
    ),
    "delete_attribute": delattr,
    "set_item": lambda value, owner, key: operator.setitem(owner, key, value),
    "is_same": lambda first, second, is_negated: (first is second) != is_negated,
    "is_in": lambda item, container, is_negated: (item in container) != is_negated,
    "entered": lambda manager: (manager.__enter__(), manager.__exit__),
}
IDLE = Follower()


def completed(prepared: Prepared) -> Any:
    call, finish = prepared
    return finish(call())


def _is_stored(owner: Any, name: str) -> bool:
    return name in getattr(owner, "__dict__", ()) or in_class(type(owner), name) is not MISSING


def _after(base: type, kind: type, name: str) -> Any:
    """What `super` finds."""
    later: Iterable[type] = kind.__mro__[kind.__mro__.index(base) + 1 :]
    return next((vars(each)[name] for each in later if name in vars(each)), MISSING)
