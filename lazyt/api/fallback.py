"""NumPy's ufunc hook, and calls to NumPy for what has no kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lazyt.api.operands import chosen_device, host_array
from lazyt.api.pointwise import call
from lazyt.api.tensor import Tensor, method, wrap
from lazyt.ir import dtypes
from lazyt.ir.node import scalar_snapshot_form
from lazyt.ir.ops import UFUNC_OPS
from lazyt.runtime.counters import counters
from lazyt.runtime.cpu import cpu
from lazyt.runtime.writes import protect

_OPS = {op.typed_like: op for op in UFUNC_OPS if getattr(np, op.name, None) is op.typed_like}


def _for_numpy(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_for_numpy, value))
    if isinstance(value, Tensor):
        return value.numpy()[()] if value._node.form.is_scalar else value.numpy()
    return host_array(value) if isinstance(value, np.ma.MaskedArray) else value


def _from_numpy(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_from_numpy, value))
    if not isinstance(value, np.ndarray | np.generic) or value.dtype not in dtypes.ALL:
        return value
    node = chosen_device().from_host(np.asarray(value))
    if isinstance(value, np.generic):
        node.form = scalar_snapshot_form(node.form)
    return wrap(node)


def call_numpy(function: Callable[..., Any], *args: Any, writes: Sequence[Any] = (), **keywords: Any) -> Any:
    """Evaluate the arguments and call NumPy, which may write to the arrays in `writes`."""
    args, keywords = _for_numpy(args), {name: _for_numpy(value) for name, value in keywords.items()}
    for array in map(_for_numpy, writes):
        if isinstance(array, np.ndarray) and array.dtype.newbyteorder("=") in dtypes.ALL:
            protect(cpu.from_host(array))
    counters.fallbacks += 1
    with np.errstate(all="ignore"):
        return _from_numpy(function(*args, **keywords))


@method("__array_ufunc__")
def _array_ufunc(self: Tensor, ufunc: np.ufunc, how: str, *args: Any, **keywords: Any) -> Any:
    outs = keywords.get("out", ())
    for each in (*args, *outs):
        if hasattr(each, "__array_ufunc__") and not isinstance(each, Tensor | np.ndarray):
            return NotImplemented
    op = _OPS.get(ufunc)
    if op and how == "__call__" and keywords.keys() <= ({"out", "where", "dtype"} if outs else {"dtype"}):
        return call(op, args, **keywords)
    result = call_numpy(getattr(ufunc, how), *args, writes=args[:1] if how == "at" else outs, **keywords)
    if not outs:
        return result
    results = result if isinstance(result, tuple) else (result,)
    results = tuple(made if given is None else given for made, given in zip(results, outs, strict=True))
    return results if len(results) > 1 else results[0]
