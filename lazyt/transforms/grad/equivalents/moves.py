"""Functions that only move elements. The library moves their numbers instead, and a gather follows those."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lazyt.numpy_hooks.table import METHODS
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.library import tensors
from lazyt.tensor.operands import device_among
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.grad.equivalents import namespace as lt
from lazyt.transforms.grad.equivalents.table import equivalent, only_if


class _Pool:
    """Gives each element a number, from 1. The number 0 stands for a zero that the function put in."""

    def __init__(self, arguments: Any) -> None:
        self.pieces = [lt.zeros(1, np.bool_, device=device_among(leaves(arguments)))]

    def numbered(self, array: Any) -> Tensor:
        first, array = sum(map(len, self.pieces)), tensors(self.pieces[0], array)[1]
        self.pieces.append(array.reshape(-1))
        return lt.arange(first, first + array.size, device=array.device).reshape(array.shape).copy()

    def at(self, numbers: Tensor) -> Tensor:
        return lt.concat(self.pieces)[numbers]


def _numbered(pool: _Pool, spelled: str, args: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """`spelled` has the first parameters: "*" marks those whose elements move, and "**" lists of those."""
    args, keywords = list(args), dict(keywords)
    for place, parameter in enumerate(spelled.split()):
        holder, key = (args, place) if place < len(args) else (keywords, parameter.lstrip("*"))
        if parameter.startswith("*") and (holder is args or key in keywords):
            given = holder[key]  # type: ignore[index]
            holder[key] = mapped(pool.numbered, given) if "**" in parameter else pool.numbered(given)  # type: ignore[index]
    return args, keywords


def _moved(spelled: str, library: Callable[..., Any], /, *args: Any, **keywords: Any) -> Tensor:
    args, keywords = _numbered(pool := _Pool((args, keywords)), spelled, args, keywords)
    return pool.at(library(*args, **keywords))


def _moved_in_place(name: str, spelled: str, target: Any, /, *args: Any, **keywords: Any) -> None:
    only_if(isinstance(target, Tensor))
    (numbers, *args), keywords = _numbered(pool := _Pool(target), spelled, (target, *args), keywords)
    getattr(np, name)(numbers, *args, **keywords)
    target[...] = pool.at(numbers)


for _name, _spelled in {
    "block": "**arrays",
    "delete": "*arr",
    "diagflat": "*v",
    "extract": "condition *arr",
    "insert": "*arr obj *values",
    "repeat": "*a",
    "resize": "*a",
}.items():
    equivalent(_name, needs_library=True)(partial(_moved, _spelled))

for _name, _spelled in {
    "place": "*arr mask *vals",
    "put": "*a ind *v",
    "put_along_axis": "*arr indices *values",
    "putmask": "*a mask *values",
    "fill_diagonal": "*a *val",
}.items():
    equivalent(_name, replaces=True)(partial(_moved_in_place, _name, _spelled))


@equivalent("choose", needs_library=True)
def _choose(
    library: Callable[..., Any], a: Any, choices: Any, out: Any = None, mode: str = "raise"
) -> Tensor:
    pool = _Pool((a, choices))
    return pool.at(library(a, [pool.numbered(each) for each in choices], mode=mode))


@equivalent("compress", needs_library=True)
def _compress(library: Callable[..., Any], *args: Any, **keywords: Any) -> Tensor:
    """The method has the array first, and the function the condition."""
    is_method = isinstance(args[0], Tensor) and args[0].dtype.kind in "fc"
    return _moved("*a" if is_method else "condition *a", library, *args, **keywords)


@equivalent("flat", replaces=True)
def _flat(array: Tensor, key: Any, *value: Any) -> Any:
    """`array.flat[key]`, or with a value an assignment to that."""
    numbers = (pool := _Pool(array)).numbered(array)
    if not value:
        return pool.at(numbers.flat[key])
    numbers.flat[key] = pool.numbered(*value)
    array[...] = pool.at(numbers)
    return None


@equivalent("ediff1d")
def _ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Tensor:
    parts = [each for each in (to_begin, lt.diff(tensors(ary)[0].reshape(-1)), to_end) if each is not None]
    return lt.concat([each.reshape(-1) for each in tensors(*parts)])


@equivalent("unique", needs_library=True)
def _unique(library: Callable[..., Any], ar: Tensor, *args: Any, **keywords: Any) -> Any:
    only_if(not args and not any(keywords.get(name) for name in keywords if name.startswith("return")))
    axis = keywords.get("axis")
    return ar.take(np.unique(lt.stop_gradient(ar), return_index=True, axis=axis)[1], axis)


def array_method(method: Any, array: Any, /, *args: Any, **keywords: Any) -> Any:
    """`ndarray.dot(tensor)` and its like would read the tensor's values."""
    record = METHODS.get(method.__name__)
    only_if(type(array) is np.ndarray and record and record.is_ours and not record.writes)
    array = tensors(array, *(each for each in leaves((args, keywords)) if isinstance(each, Tensor)))[0]
    return getattr(array, method.__name__)(*args, **keywords)


def as_float64(x: Tensor) -> Tensor:
    only_if(x.dtype.kind == "f")
    return x.astype(np.float64, copy=False) if x.ndim else x.astype(np.float64)[()]
