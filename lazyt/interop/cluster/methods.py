"""Tensor's methods that would fetch a whole array without being asked to, made safe for a cluster.

They are replaced only once a cluster is used, so other programs pay nothing for them.
"""

import sys
from collections.abc import Callable
from functools import wraps
from traceback import walk_stack
from typing import Any

import numpy as np

from lazyt.interop.cluster import is_dask_array
from lazyt.tensor.containers import mapped
from lazyt.tensor.selections import chosen
from lazyt.tensor.tensor import Tensor, attribute, wrap


def _on_a_cluster(*names: str) -> Callable[[Callable[..., Any]], None]:
    """The function is given the usual method, and then its arguments."""

    def replace(name: str, function: Callable[..., Any]) -> None:
        usual = getattr(Tensor, name)

        @wraps(usual)
        def either(self: Tensor, /, *args: Any, **keywords: Any) -> Any:
            if not chosen(self) and self._node.form.device.is_remote:  # its node would compact a selection
                return function(usual, self, *args, **keywords)
            return usual(self, *args, **keywords)

        setattr(Tensor, name, either)

    def replace_all(function: Callable[..., Any]) -> None:
        for name in names:
            replace(name, function)

    return replace_all


@_on_a_cluster("__repr__", "__str__", "__format__")
def _printed(usual: Callable[..., str], self: Tensor, specification: str | None = None) -> str:
    if self.size <= min(np.get_printoptions()["threshold"], 1 << 16):
        return usual(self) if specification is None else usual(self, specification)
    if specification:
        raise TypeError(f"unsupported format string {specification!r} for {self._node.form}")
    return f"Tensor(shape={self.shape}, dtype={self.dtype}, device={self._node.form.device.name!r})"


def _asking_package() -> str:
    """Whose code asked, through NumPy or not."""
    for frame, _ in walk_stack(sys._getframe()):
        module = frame.f_globals.get("__name__", "")
        package = module.partition(".")[0]
        if module != __name__ and package != "numpy":
            return package
    return ""


@_on_a_cluster("__array__")
def _converted(usual: Callable[..., Any], self: Tensor, *args: Any, **keywords: Any) -> np.ndarray:
    """From a user this is a request. From our own code it is an accident, as in `lt.sum([x, y])`."""
    if self.size > 1 and _asking_package() == "lazyt":
        raise self._node.form.device.lacks(f"using {self._node.form} in a list, or as a plain array,")
    return usual(self, *args, **keywords)


@_on_a_cluster("item")
def _item(usual: Callable[..., Any], self: Tensor, *index: Any) -> Any:
    key = index[0] if len(index) == 1 and isinstance(index[0], tuple) else index
    np.broadcast_to(0, self.shape).item(*index)  # for NumPy's errors
    if len(key) == 1:
        key = np.unravel_index(int(key[0]) % self.size, self.shape)
    return usual(self[tuple(map(int, key))] if key else self)


@_on_a_cluster("__reduce__")
def _pickled(usual: Callable[..., Any], self: Tensor) -> Any:
    raise self._node.form.device.lacks(f"pickling {self._node.form}")


@_on_a_cluster("__dlpack__", "__dlpack_device__")
def _shared(usual: Callable[..., Any], self: Tensor, **keywords: Any) -> Any:
    raise BufferError(*self._node.form.device.lacks(f"sharing {self._node.form} through DLPack").args)


def _adopting(self: Tensor, values: Any) -> Any:
    device = self._node.form.device
    return mapped(lambda value: wrap(device.adopt(value)) if is_dask_array(value) else value, values)


@_on_a_cluster("__getitem__", "__setitem__")
def _indexed(usual: Callable[..., Any], self: Tensor, key: Any, *value: Any) -> Any:
    return usual(self, _adopting(self, key), *value)


@_on_a_cluster("__array_ufunc__")
def _ufunc(usual: Callable[..., Any], self: Tensor, ufunc: Any, how: str, *args: Any, **keywords: Any) -> Any:
    """Dask arrays follow the tensor. Left to Dask, the tensor would be taken for a chunk."""
    return usual(self, ufunc, how, *_adopting(self, args), **keywords)


@_on_a_cluster("__array_function__")
def _function(
    usual: Callable[..., Any], self: Tensor, function: Any, types: Any, args: Any, keywords: Any
) -> Any:
    others = [each for each in types if not each.__module__.startswith("dask.array")]
    return usual(self, function, others, _adopting(self, args), keywords)


def _to_dask_array(self: Tensor) -> Any:
    """Dask asks its operands for this, and takes one that lacks it for a chunk."""
    if not self._node.form.device.is_remote:
        raise AttributeError("only a tensor on a cluster has to_dask_array")
    return self.to_dask


attribute("to_dask_array", _to_dask_array)
