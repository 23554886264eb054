"""NumPy's ufunc hook: lazy for the ops of the table, and a library call for the others."""

from typing import Any

import numpy as np

from lazyt.api.library import library_call
from lazyt.api.pointwise import call
from lazyt.api.tensor import Tensor, method
from lazyt.ir.ops import UFUNC_OPS

_OPS = {op.typed_like: op for op in UFUNC_OPS if op.is_numpys}


@method("__array_ufunc__")
def _array_ufunc(self: Tensor, ufunc: np.ufunc, how: str, *args: Any, **keywords: Any) -> Any:
    outs = keywords.get("out", ())
    for each in (*args, *outs):
        if hasattr(each, "__array_ufunc__") and not isinstance(each, Tensor | np.ndarray):
            return NotImplemented
    op = _OPS.get(ufunc)
    if op and how == "__call__" and keywords.keys() <= ({"out", "where", "dtype"} if outs else {"dtype"}):
        return call(op, args, **keywords)

    def through_library(xp: Any, *arrays: Any, **options: Any) -> Any:
        own = ufunc if xp is np else getattr(xp, ufunc.__name__, None)
        if own is None:
            raise TypeError(f"{ufunc.__name__} has no kernel, and {xp.__name__} does not have it")
        return getattr(own, how)(*arrays, **options)

    result = library_call(through_library, *args, writes=args[:1] if how == "at" else outs, **keywords)
    if not outs:
        return result
    results = result if isinstance(result, tuple) else (result,)
    results = tuple(made if given is None else given for made, given in zip(results, outs, strict=True))
    return results if len(results) > 1 else results[0]
