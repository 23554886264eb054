"""Nested tuples, lists and dicts, as arguments and results."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` to everything inside nested tuples, lists and dicts."""
    if isinstance(value, tuple | list):
        items = [mapped(function, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, dict):
        return refilled(value, {key: mapped(function, item) for key, item in value.items()})
    return function(value)


def refilled(model: dict[Any, Any], items: dict[Any, Any]) -> dict[Any, Any]:
    """`items` in a dict of the same class, such as an OrderedDict or a defaultdict."""
    if type(model) is dict:
        return items
    result = copy(model)
    result.clear()
    for key, item in items.items():
        result[key] = item
    return result


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value
