"""What NumPy's hooks do with a call that has no counterpart here: hand it to the device's library."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lazyt.api.library import leaves, library_call, mapped
from lazyt.runtime.device import Device


class NoCounterpartError(Exception):
    """Raised by a lazy version of a NumPy function for arguments that only NumPy's own can take."""


def needs_library(error: Exception) -> bool:
    """Whether a call failed, before it changed anything, for a reason that NumPy would not have."""
    return isinstance(error, NoCounterpartError) or str(error).startswith("lazyt does not support")


def counterpart(xp: Any, path: str) -> Any:
    """The function with that dotted name in CuPy."""
    found = xp
    for name in path.split("."):
        found = getattr(found, name, None)
    if found is None:
        raise TypeError(
            f"{path} has no kernel, and {xp.__name__} does not have it; move the operands to the CPU"
        )
    return found


def fall_back(
    name: str,
    find: Callable[[Any], Callable[..., Any]],
    args: Sequence[Any],
    keywords: dict[str, Any],
    writes: Sequence[Any] = (),
    device: Device | None = None,
) -> Any:
    """Call what `find` gives for the device's library. It may write to the arrays in `writes`."""
    outs = set(map(id, leaves(keywords.get("out"))))  # the caller returns these as they are
    never_lent = [
        each for each in leaves((args, keywords)) if isinstance(each, np.ndarray) and id(each) not in outs
    ]

    def detached(value: Any) -> Any:
        """A tensor over a bare array would see later changes to that."""
        is_view = isinstance(value, np.ndarray) and any(np.may_share_memory(value, a) for a in never_lent)
        return value.copy("K") if is_view else value

    # The keywords travel as one argument, since some have the names of `library_call`'s own.
    def through_library(xp: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        result = find(xp)(*args, **keywords)
        return mapped(detached, result) if never_lent else result

    through_library.__name__ = name
    return library_call(through_library, args, keywords, writes=writes, device=device)
