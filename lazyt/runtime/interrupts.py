"""Holds back Ctrl-C for the few steps that must happen together or not at all."""

import _signal  # type: ignore[import-not-found]  # `signal` wraps it in enums, at ten times the cost
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


def uninterrupted(function: Callable[..., Result], *args: Any) -> Result:
    """Call `function`. A SIGINT that comes meanwhile reaches its handler afterwards."""
    handler = _signal.getsignal(_signal.SIGINT)
    if not callable(handler):
        return function(*args)
    arrived: dict[int, Any] = {}
    try:
        _signal.signal(_signal.SIGINT, arrived.setdefault)
    except ValueError:  # not the main thread, which alone runs handlers
        handler = None
    if handler is None:
        return function(*args)
    try:
        return function(*args)
    finally:
        _signal.signal(_signal.SIGINT, handler)
        if arrived:
            handler(*arrived.popitem())
