"""Holds back Ctrl-C for the few steps that must happen together or not at all."""

import _signal  # type: ignore[import-not-found]  # `signal` wraps it in enums, at ten times the cost
from collections.abc import Callable
from typing import Any, TypeVar

from lazyt.system import native

Result = TypeVar("Result")


def uninterrupted(function: Callable[..., Result], *args: Any) -> Result:
    """Call `function`. A signal that comes meanwhile reaches its Python handler afterwards."""
    arrived: dict[int, Any] = {}
    handlers: dict[int, Any] = {}
    try:
        for number in native.RAISING_SIGNALS:
            if callable(handler := _signal.getsignal(number)):
                handlers[number] = handler
                try:
                    _signal.signal(number, arrived.setdefault)
                except ValueError:  # not the main thread, which alone runs handlers
                    del handlers[number]
                    break
        return function(*args)
    finally:
        try:
            for number in handlers:
                _signal.signal(number, handlers[number])
        except BaseException:  # from a handler that was already back
            for number in handlers:
                _signal.signal(number, handlers[number])
            raise
        if arrived:
            _deliver(arrived, handlers)


def _deliver(arrived: dict[int, Any], handlers: dict[int, Any]) -> None:
    number, frame = arrived.popitem()
    try:
        handlers[number](number, frame)
    finally:
        if arrived:
            _deliver(arrived, handlers)
