"""`@fused`: a NumPy function, with the runs of operations that gain from it replaced by kernels."""

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from types import FunctionType, MethodType
from typing import Any, TypeVar, overload

from lazyt.transforms.fused.entry import Entry

__all__ = ["fused"]

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def fused(function: Function, /, *, device: Any = None) -> Function: ...
@overload
def fused(*, device: Any = None) -> Callable[[Function], Function]: ...
def fused(function: Any = None, /, *, device: Any = None) -> Any:
    """Run a NumPy function with its operations fused: ndarrays in, ndarrays and NumPy scalars out.

    The body runs on every call, and arguments that it changes are changed in place. With `device`, it
    runs there. Given tensors, or under `jit` or `grad`, it stays lazy.
    """
    if function is None:
        return partial(fused, device=device)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(fused(function.__func__, device=device))
    if not callable(function):
        raise TypeError(f"fused takes a function, not {type(function).__name__}; name a device with device=")
    pauses = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    if any(test(function) for test in pauses):
        raise TypeError("fused: a generator or coroutine runs after its call returns; decorate what it calls")
    if type(function) is MethodType and type(function.__func__) is FunctionType:
        owner, unbound = function.__self__, fused(function.__func__, device=device)

        def run(*args: Any, **keywords: Any) -> Any:
            return unbound(owner, *args, **keywords)

    else:
        entry = Entry(function, device)

        def run(*args: Any, **keywords: Any) -> Any:  # it names only `entry`, so that cloudpickle can copy it
            known_copy = entry.known_copy
            copy = known_copy(args, keywords) or entry.chosen(args, keywords)
            if keywords:
                return copy(*args, **keywords)
            # Python makes a call without a star in the same loop, which small functions notice.
            count = len(args)
            return copy(args[0]) if count == 1 else copy(args[0], args[1]) if count == 2 else copy(*args)

    update_wrapper(run, function)
    vars(run)["__lazyt_fused__"] = function if device is None else None
    return run
