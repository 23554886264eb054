"""A bounded dictionary, for look-ups so frequent that `lru_cache` would show in a profile."""

from typing import Any, TypeVar

Value = TypeVar("Value")

MAX_ENTRIES = 512


def remember(memo: dict[Any, Value], key: Any, value: Value, limit: int = MAX_ENTRIES) -> Value:
    """Use it as `memo.get(key) or remember(memo, key, ...)`."""
    if len(memo) >= limit:
        memo.clear()
    memo[key] = value
    return value
