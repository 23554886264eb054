"""Finds the equivalent of a call, and runs it."""

import operator
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lazyt.runtime.context import active
from lazyt.tensor.containers import leaves
from lazyt.tensor.library import NoCounterpartError
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture.for_gradients import is_in_a_journal
from lazyt.transforms.grad.equivalents import (  # noqa: F401  (they fill the table)
    distributions,
    matrices,
    moves,
    numpys_code,
    ordering,
    products,
    scipy_linalg,
    scipy_samples,
    scipy_signals,
    special,
    ufunc_methods,
)
from lazyt.transforms.grad.equivalents.table import EQUIVALENTS, applied, changing_as, constant


def differentiated(name: str, library: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
    """For `library_call`, as its `gradient_hooks` describe."""
    if not (found := EQUIVALENTS.get(name)):
        return NotImplemented
    first = [lambda *args, **keywords: library(args, keywords)] * found.needs_library
    try:
        if found.replaces:
            return applied(found.function, *first, *args, **keywords)
        if keywords.get("out") is not None or keywords.get("overwrite_input"):
            return NotImplemented
        value = library(*constant((args, keywords)))
        return changing_as(value, applied(found.function, *first, *args, **keywords))
    except NoCounterpartError:
        return NotImplemented


def _public_name(function: Any) -> str:
    """Of a function that SciPy or `math` exports."""
    module, name = getattr(function, "__module__", None), getattr(function, "__name__", None)
    if not (type(module) is str and type(name) is str and (module.startswith("scipy.") or module == "math")):
        return ""
    package = module.partition("._")[0]
    return f"{package}.{name}" if getattr(sys.modules.get(package), name, None) is function else ""


def stand_in(follower: Any, function: Any, args: tuple[Any, ...], keywords: Any) -> partial[Any] | None:
    """For captured code: what takes the place of a function, with the positional arguments that it needs."""
    given, is_recorded = [function, *leaves((args, keywords))], active.get().recording is not None
    if function is max or function is min:
        is_needed = (is_recorded or is_in_a_journal()) and not keywords and ordering.are_floats(args)
        return partial(ordering.extreme_number, function is max, *args) if is_needed else None
    if is_recorded and distributions.name_of(function):  # a prior, which SciPy would make at every call
        return distributions.stand_in(follower, function, args)
    if not any(isinstance(each, Tensor) or numpys_code.holds_tensor(each) for each in given):
        return None
    if function is np.float64 and len(args) == 1 and isinstance(args[0], Tensor):
        return partial(moves.as_float64, *args)
    if found := EQUIVALENTS.get(_public_name(function)):
        return partial(applied, found.function, *args)
    if getattr(function, "__objclass__", None) is np.ndarray:
        return partial(moves.array_method, function, *args)
    if function is operator.matmul or getattr(function, "__name__", None) == "dot":
        return partial(products.sparse_product, *args) if any(map(products.is_sparse, args)) else None
    return distributions.stand_in(follower, function, args) or numpys_code.stand_in(follower, function, args)
