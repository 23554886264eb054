"""Evaluation changes several fields of a node, which another thread must see all at once or not at all.

With the GIL that costs nothing: threads take turns only at calls and loops. Without it, it takes a lock.
"""

import sys
from _thread import RLock
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

HAS_GIL: bool = getattr(sys, "_is_gil_enabled", lambda: True)()  # it can be turned on later, but never off
node_lock = RLock()  # take no other lock while holding it


def atomic(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a function that reads or changes nodes' forms together with their arguments."""
    if HAS_GIL:
        return function

    @wraps(function)
    def locked(*args: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        with node_lock:
            return function(*args, **keywords)

    return locked
