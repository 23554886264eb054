"""NumPy's function hook: our function where it means the same, and otherwise the device's library."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from lazyt.functions.placement import default_device
from lazyt.numpy_hooks.record import EVERY_ARGUMENT, NumpyFunction, parameters_of
from lazyt.numpy_hooks.table import record_of
from lazyt.tensor.containers import leaves
from lazyt.tensor.library import NEEDS_LIBRARY, counterpart, library_call
from lazyt.tensor.operands import is_cupy_array
from lazyt.tensor.tensor import Tensor, method

_Parameter = inspect.Parameter
_NO_VALUE = np._NoValue


def _names(parameters: list[_Parameter], *kinds: Any) -> list[str]:
    return [each.name for each in parameters if each.kind in kinds]


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (
        type(value) is type(default) and type(value) in (int, str) and value == default
    )


class _Route:
    """How the calls of one NumPy function are run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.path = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
        self.record = record_of(function) or NumpyFunction(
            self.path, lambda _: function, writes=EVERY_ARGUMENT
        )
        self.ours, self.positional = self.record.ours, self.record.positional
        theirs = self.record.parameters or []
        self.defaults = {each.name: each.default for each in theirs}
        self.direct = -1  # up to so many arguments mean the same by position
        if self.ours:
            self._match(theirs, parameters_of(self.ours) or [])

    def _match(self, theirs: list[_Parameter], ours: list[_Parameter]) -> None:
        """Our parameters that have no name stand for NumPy's first ones. All others go by name."""
        self.operands = self.positional[: len(_names(ours, _Parameter.POSITIONAL_ONLY))]
        self.keywords = {
            name: name for name in _names(ours, _Parameter.POSITIONAL_OR_KEYWORD, _Parameter.KEYWORD_ONLY)
        } | self.record.renamed
        self.keywords.pop(self.record.differs or "", None)
        self.takes_any_keyword = bool(_names(ours, _Parameter.VAR_KEYWORD))
        self.is_variadic = bool(_names(theirs, _Parameter.VAR_POSITIONAL))
        if "like" in self.defaults:  # the device has to be passed on
            return
        self.direct = 1 << 30 if self.is_variadic else len(self.operands)
        named = _names(ours, _Parameter.POSITIONAL_OR_KEYWORD)
        for name, own in zip(self.positional[len(self.operands) :], named, strict=False):
            if self.keywords.get(name) != own or self.defaults[name] is _NO_VALUE:
                break
            self.direct += 1

    def translated(self, args: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]] | None:
        """The arguments for our function, or None if it lacks one of them."""
        given = self.record.by_name(args, keywords)
        rest = args[len(self.positional) :] if self.is_variadic else ()
        args = [*(given.pop(name) for name in self.operands if name in given), *rest]
        options = {}
        for name, value in given.items():
            if name in self.defaults and _is_default(value, self.defaults[name]):
                continue
            if name == "subok":  # tensors have no subclasses, so both values mean the same
                continue
            if name not in self.keywords and not self.takes_any_keyword:
                return None
            options[self.keywords.get(name, name)] = value
        return args, options

    def find(self, xp: Any) -> Callable[..., Any]:
        if xp is not np:
            return counterpart(xp, self.path)
        # Not the public function, which would come back here for a tensor in an unusual container.
        return getattr(self.function, "_implementation", self.function)

    def through_library(self, like: Tensor, args: Any, keywords: dict[str, Any]) -> Any:
        out = self.record.by_name(args, keywords).get("out")
        written = leaves(self.record.written(args, keywords))
        writes = [each for each in written if isinstance(each, Tensor | np.ndarray)]
        result = library_call(
            self.path,
            args,
            keywords,
            find=self.find,
            writes=writes,
            device=like._node.form.device,
            as_given=self.path,
        )
        return out if isinstance(out, Tensor | np.ndarray) else result


_routes: dict[Callable[..., Any], _Route] = {}
_NUMPYS_OWN = np.ndarray.__array_function__


@method("__array_function__")
def _array_function(
    self: Tensor, function: Callable[..., Any], types: Any, args: Any, keywords: dict[str, Any]
) -> Any:
    for each in types:
        is_known = issubclass(each, Tensor) or each.__array_function__ is _NUMPYS_OWN
        if not (is_known or is_cupy_array(each)):
            return NotImplemented
    route = _routes.get(function) or _routes.setdefault(function, _Route(function))
    if route.ours:
        try:
            if not keywords and len(args) <= route.direct:
                return route.ours(*args)
            if call := route.translated(args, keywords):
                if route.direct >= 0:
                    return route.ours(*call[0], **call[1])
                with default_device(self._node.form.device):
                    return route.ours(*call[0], **call[1])
        except NEEDS_LIBRARY:
            pass
    return route.through_library(self, args, keywords)
