"""Copies of a function whose statements are watched, one for each rough size of what it is given.

A statement that has nothing to gain soon stops being watched, and later calls have it as it was written.
Larger arrays get another copy, so they are not missed, and their results do not depend on earlier calls.
"""

from __future__ import annotations

import atexit
import inspect
import sys
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache, partial
from types import CodeType, FunctionType, MethodType
from typing import Any
from weakref import WeakSet

from lazyt.system.collector import collector_paused
from lazyt.transforms.capture.assembly import IS_SUPPORTED
from lazyt.transforms.capture.bytecode import listing_of
from lazyt.transforms.capture.gates import gate_of, ungated
from lazyt.transforms.capture.lookup import Author, Found, attribute_of, author_of, special_method
from lazyt.transforms.fused import costs
from lazyt.transforms.fused.flow import Flow
from lazyt.transforms.fused.renting import Account
from lazyt.transforms.fused.rewriting import Placeholder, rewritten
from lazyt.transforms.fused.sites import watches
from lazyt.transforms.fused.sizes import has_tensor, is_same_path, key_function
from lazyt.transforms.fused.tracing_time import tracing_time
from lazyt.transforms.fused.values import Path
from lazyt.transforms.fused.watch import Watch

MAX_FUNCTIONS = 512
MAX_VARIANTS = 64  # of one function
MAX_PATHS = 12  # to arrays beyond its arguments
_MAX_REWRITINGS = 8  # of one code object
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")  # which cannot leave as functions


class _Body:
    """One code object, with the regions that have been found in it. Its variants share those."""

    def __init__(self, code: CodeType) -> None:
        self.flow = Flow(listing_of(code))
        self.regions: dict[Any, Any] = {}
        inner = (each for each in code.co_consts if type(each) is CodeType)
        self.inner = {id(each): _Body(each) for each in inner if each.co_name in _COMPREHENSIONS}
        self.rewritten = lru_cache(maxsize=_MAX_REWRITINGS)(partial(rewritten, self.flow))


class Captured:
    """What is known about the functions that have one code object and one module."""

    def __init__(self, code: CodeType, scope: dict[str, Any], always: bool) -> None:
        self.code, self.scope, self.always = code, scope, always
        self.has_gate = False
        self.is_called_once: Callable[[], bool] = bool  # a script's gate may find that out
        # If the scope outlives `_let_go`, Python then clears it as it ends, and so closes its files.
        self._module = sys.modules.get(name) if type(name := scope.get("__name__")) is str else None
        self.variants: dict[Any, Variant] = {}
        self.paths: list[Path] = []
        self.key_of = key_function(self.code, self.paths)
        self.entries: WeakSet[Any] = WeakSet()  # which keep copies of its variants' code, by key

    def forget_copies(self) -> None:
        for entry in list(self.entries):
            entry.forget_copies()

    @cached_property
    @collector_paused
    @tracing_time.charged
    def body(self) -> _Body | None:
        """None if it is to run as written."""
        try:
            body = _Body(self.code) if IS_SUPPORTED else None
        except Exception:  # code that no compiler of Python's would write
            return None
        return None if not body or body.flow.would_notice_us else body

    def variant(self, key: Any) -> Variant:
        if key not in self.variants:
            if len(self.variants) >= MAX_VARIANTS:
                self.variants.clear()
            self.variants[key] = Variant(self, has_tensor(key[0]))
        return self.variants[key]

    def watch(self, paths: Iterable[Path]) -> None:
        """From now on, the sizes at the ends of these choose the variant too."""
        new = [
            path
            for path in paths
            if self._is_of_use(path) and not any(is_same_path(path, each) for each in self.paths)
        ]
        if new and len(self.paths) < MAX_PATHS and not self.always:
            self.paths = [*self.paths, *new][:MAX_PATHS]
            self.key_of = key_function(self.code, self.paths)
            self.forget_copies()

    def paths_from(self, arguments: list[Path | None]) -> Iterable[Path]:
        """Its paths as a caller would follow them, who has these paths to the positional arguments."""
        starts = dict(zip(self.code.co_varnames[: self.code.co_argcount], arguments, strict=False))
        for path in self.paths:
            if path[0][0] == "global":
                yield path
            elif start := starts.get(path[0][-1]):
                yield start + path[1:]

    def _is_of_use(self, path: Path) -> bool:
        (kind, *_, name), code = path[0], self.code
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        return kind == "global" or name in code.co_freevars or (name in parameters and len(path) > 1)


class _Definition:
    """Equal for all the closures made from one `def`."""

    def __init__(self, function: Any, always: bool) -> None:
        code = ungated(function.__code__)
        self.parts = code, function.__globals__, always
        self._key = id(code), id(function.__globals__), always

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Definition) and self._key == other._key


@lru_cache(maxsize=MAX_FUNCTIONS)
def _captured(definition: _Definition) -> Captured:
    return Captured(*definition.parts)


def captured(function: Any, always: bool) -> Captured:
    return _captured(_Definition(function, always))


@atexit.register
def _let_go() -> None:
    """The collector does not see what code objects hold, and through their sites they hold users' modules."""
    for watch in watches():
        watch.variant.rewrite_for_later_calls()
    _captured.cache_clear()


def python_function(function: Any, args: Any, keywords: dict[str, Any]) -> tuple[Any, Any]:
    """The same call, of the function that is behind a method, a property or a callable object."""
    while type(function) is not FunctionType:
        kind = type(function)
        if kind is MethodType:
            function, args = function.__func__, (function.__self__, *args)
        elif kind is partial:
            for name, value in function.keywords.items():
                keywords.setdefault(name, value)
            function, args = function.func, (*function.args, *args)
        elif function is getattr and len(args) == 2 and type(args[1]) is str:
            is_plain = (
                not hasattr(type(args[0]), "__getattr__")
                and type(getattr(type(args[0]), args[1], 0)) is property
            )
            attribute = attribute_of(*args) if is_plain else None
            if not attribute or attribute.found is not Found.PROPERTY or attribute.value.fget is None:
                break
            function, args = attribute.value.fget, args[:1]
        elif (
            kind.__flags__ & _HEAP_TYPE and kind is not type and (method := special_method(kind, "__call__"))
        ):
            function, args = method.value, (function, *args)
        else:
            break
    return function, args


_HEAP_TYPE = 1 << 9


class Variant:
    def __init__(self, captured: Captured, has_tensors: bool) -> None:
        self.captured, self.always, self.has_tensors = captured, captured.always, has_tensors
        self.has_been_called = self.gives_tensors = False
        self.good_visits, self.is_large = 0, False  # of all its sites, and of the helpers that they call
        self._code: CodeType | None = None
        self._watches: dict[_Body, Watch] = {}

    @property
    def code(self) -> CodeType:
        """For a call that begins now."""
        if (code := self._code) is None:
            try:
                code = self._watched(body) if (body := self.captured.body) else self.captured.code
            except Exception:
                code = self.captured.code
            self._code = code
        return code

    @property
    def has_had_arrays(self) -> bool:
        return any(
            site.region or site.result_sizes
            for each in self._watches.values()
            for site in each.sites.values()
        )

    def copy_of(self, function: Any) -> Any:
        code = self._code or self.code
        copy = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
        copy.__kwdefaults__, copy.__qualname__ = function.__kwdefaults__, function.__qualname__
        return copy

    @tracing_time.charged
    def _watched(self, body: _Body) -> CodeType:
        watch = self._watches.get(body) or self._watches.setdefault(
            body, Watch(self, body.flow, body.regions)
        )
        has_scouts = self.captured.has_gate and not self.always
        code = body.rewritten(frozenset(watch.dropped), frozenset(watch.alarms), has_scouts)

        def replaced(constant: Any) -> Any:
            if type(constant) is not Placeholder:
                return self._watched(body.inner[id(constant)]) if id(constant) in body.inner else constant
            return watch.constant(constant)

        if code is body.flow.listing.code and not body.inner:
            return code
        watched = code.replace(co_consts=tuple(map(replaced, code.co_consts)))
        watch.attach(watched, (each for each in code.co_consts if type(each) is Placeholder))
        return watched

    def rewrite_for_later_calls(self) -> None:
        self._code = None
        self.captured.forget_copies()

    def watch(self, flow: Flow, paths: list[Path]) -> None:
        is_own = flow.listing.code is self.captured.code  # and not a comprehension, with variables of its own
        self.captured.watch(path for path in paths if is_own or path[0][0] == "global")

    def note_promise(self, account: Account) -> None:
        is_news = not self.good_visits or account.is_large > self.is_large
        self.good_visits += 1
        self.is_large |= account.is_large
        if is_news:  # no alarm sees what a region stores in an attribute
            for watch in [*self._watches.values()]:
                watch.wake()

    def redirected(self, function: Any, args: Any, keywords: dict[str, Any]) -> tuple[Any, Any, Any]:
        """A call, of a watched copy if the function is the user's; and then that copy's state before it."""
        if type(args) is not tuple:
            return function, args, None
        plain, given = python_function(function, args, keywords)
        if type(plain) is not FunctionType or gate_of(plain.__code__) is not None:
            return plain, given, None
        file = plain.__code__.co_filename
        if author_of(file) is not Author.USER and file != self.captured.code.co_filename:
            return plain, given, None
        helper = captured(plain, self.always)
        variant = helper.variant(helper.key_of(plain, given, keywords))
        return variant.copy_of(plain), given, (variant, variant.good_visits)

    def note_call(self, account: Account, paths: list[Path | None], callee: Variant, before: int) -> None:
        """A statement is worth watching for as long as the helper that it calls is."""
        is_generator = callee.captured.code.co_flags & inspect.CO_GENERATOR  # which has not begun yet
        if callee.good_visits != before or (is_generator and before):
            account.note_gain(2 * costs.ENTERING)
            account.is_large |= callee.is_large
            self.note_promise(account)
        elif account.idle_visits < 3:
            self.captured.watch(callee.captured.paths_from(paths))
