"""Remembers which library call made a buffer, for `explain`, without keeping the buffer alive."""

from typing import Any
from weakref import ref

_origins: dict[int, tuple[str, Any]] = {}  # by the buffer's id, as arrays cannot be hashed


def note_origin(buffer: Any, name: str) -> None:
    key, forget = id(buffer), _origins.pop
    _origins[key] = name, ref(buffer, lambda _: forget(key, None))


def origin_of(buffer: Any) -> str | None:
    return _origins.get(id(buffer), (None,))[0]
