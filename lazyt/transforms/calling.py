"""What the transforms share in calling the user's function, and in handing results back."""

from collections.abc import Callable, Iterable
from typing import Any

from lazyt.runtime.context import active
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture.on_tensors import captured_for_gradients
from lazyt.transforms.jit.results import as_numpy


def check_callable(name: str, function: Any) -> None:
    if not callable(function):
        raise TypeError(f"{name} takes a function, not {type(function).__name__}")


def users(function: Callable[..., Any]) -> Callable[..., Any]:
    """The user's function, with tensors where NumPy would make arrays."""
    captured = captured_for_gradients(function)
    return lambda *args, **keywords: seen(captured(*args, **keywords))


def seen(value: Any) -> Any:
    """Nested containers, for our code to read. The trace of a `jit` must see what they hold."""
    follower = active.get().follower
    return follower.contents(value) if follower else value


def refill(model: Any, items: Iterable[Any]) -> Any:
    """The containers of `model`, with these leaves."""
    remaining = iter(items)
    return mapped(lambda _: next(remaining), model)


def outline(value: Any) -> Any:
    """Its containers, with `...` for each leaf but None."""
    return mapped(lambda leaf: None if leaf is None else ..., value)


def filled(model: Any, items: Iterable[Any]) -> Any:
    """The containers of an outline, with the items in the places that do not have None."""
    remaining = iter(items)
    return mapped(lambda leaf: None if leaf is None else next(remaining), model)


def leaves_like(model: Any, value: Any) -> list[Any] | None:
    """The leaves of `value` in the order of the model's, or None if its containers are not the same.

    A None in `value` stands for one at each leaf of that part of the model.
    """
    if value is None:
        return [None for _ in leaves(model)]
    if isinstance(model, dict) and isinstance(value, dict) and model.keys() == value.keys():
        pairs = [(item, value[key]) for key, item in model.items()]
    elif isinstance(model, tuple | list) and isinstance(value, tuple | list) and len(model) == len(value):
        pairs = list(zip(model, value, strict=True))
    else:
        return None if any(isinstance(each, tuple | list | dict) for each in (model, value)) else [value]
    parts = [leaves_like(*pair) for pair in pairs]
    return None if any(part is None for part in parts) else [leaf for part in parts for leaf in part or ()]


def as_given(arguments: Any, result: Any) -> Any:
    """NumPy's arrays in give NumPy's arrays out, unless an outer trace needs the tensors."""
    if active.get().tapes or active.get().recording:
        return result
    return result if any(isinstance(each, Tensor) for each in leaves(arguments)) else as_numpy(result)
