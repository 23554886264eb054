"""What NumPy's hooks do with a call that has no counterpart here: hand it to the device's library."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from lazyt.ir.dtypes import UnsupportedDtypeError
from lazyt.runtime.device import Device
from lazyt.tensor.library import leaves, library_call, mapped


class NoCounterpartError(Exception):
    """Raised by a lazy version of a NumPy function for arguments that only NumPy's own can take."""


# A call that ends in one of these has changed nothing, and NumPy may well be able to do it.
NEEDS_LIBRARY = (NoCounterpartError, UnsupportedDtypeError)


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


def _detached(value: Any, never_lent: list[np.ndarray]) -> Any:
    """A tensor over a bare array would see later changes to that."""
    is_view = isinstance(value, np.ndarray) and any(np.may_share_memory(value, each) for each in never_lent)
    return value.copy("K") if is_view else value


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
    is_bare = [isinstance(each, np.ndarray) and id(each) not in outs for each in leaves((args, keywords))]

    # The keywords travel as one argument, since some have the names of `library_call`'s own.
    def through_library(xp: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        result = find(xp)(*args, **keywords)
        if xp is not np or not any(is_bare):
            return result
        never_lent = list(compress(leaves((args, keywords)), is_bare))
        return mapped(lambda value: _detached(value, never_lent), result)

    through_library.__name__ = name
    return library_call(through_library, args, keywords, writes=writes, device=device)
