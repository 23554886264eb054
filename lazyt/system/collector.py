"""Keeps our bursts of small objects from setting off the garbage collector."""

import gc
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def collector_paused(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A full collection walks the whole program's objects, which takes 50 ms once pandas is loaded."""

    @wraps(function)
    def paused(*args: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        if not gc.isenabled():
            return function(*args, **keywords)
        try:
            gc.disable()
            return function(*args, **keywords)
        finally:
            gc.enable()

    return paused
