"""Library calls between regions that our threads can share, with NumPy's very results."""

from collections.abc import Callable
from functools import partial
from types import BuiltinMethodType
from typing import Any, NamedTuple

import numpy as np

from lazyt.devices.cpu import batches, sharing
from lazyt.transforms.fused import costs
from lazyt.transforms.fused.draws import normal
from lazyt.transforms.fused.draws.states import is_generator_type

_PER_NORMAL_DRAW = 5  # nanoseconds
_SHARE_SAVED = 0.4
_rent = 0.0  # the time that such calls have taken while there were no threads


class SplitCall(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    saving: float


def _is_due(time: float) -> bool:
    """Starting the threads may mean loading LLVM, which a short program would not get back."""
    global _rent
    _rent += time
    return sharing.is_started() or _rent > 2 * costs.LOADING_LLVM


def split_call(function: Any, args: Any, keywords: dict[str, Any], always: bool) -> SplitCall | None:
    """What to call instead, with the same keywords. None if the call is not one that gains."""
    if type(args) is not tuple:
        return None
    if type(function) is BuiltinMethodType:
        kind = type(function.__self__)
        if kind is not np.ndarray and not is_generator_type(kind):
            return None
        function, args = getattr(kind, function.__name__, None), (function.__self__, *args)
    if time := batches.splittable_time(function, args):
        split = partial(batches.split, function, False)
    elif time := _PER_NORMAL_DRAW * normal.split_size(function, args, keywords):
        split = partial(normal.split, function)
    else:
        return None
    return SplitCall(split if always or _is_due(time) else function, args, _SHARE_SAVED * time)
