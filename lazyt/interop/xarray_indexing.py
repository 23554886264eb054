"""Has xarray index tensors as it does NumPy's arrays.

For any array with `__array_namespace__`, xarray picks an adapter that refuses vectorised indexing, and
that assigns to the wrong elements when it is given lists for two dimensions. There is no way to register
another, so that class is made to yield xarray's adapter for NumPy's kin, for tensors alone.
"""

from typing import Any

from xarray.core import indexing

from lazyt.tensor.tensor import Tensor

_portable: Any = indexing.ArrayApiIndexingAdapter
_numpy_like: Any = indexing.NdArrayLikeIndexingAdapter


def _new_adapter(cls: type, array: Any = None) -> Any:
    return _numpy_like(array) if isinstance(array, Tensor) else object.__new__(cls)


_portable.__new__ = staticmethod(_new_adapter)
