"""NumPy's ufunc hook: lazy for the ops of the table, and a library call for the others."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.functions.pointwise import FUNCTIONS, call
from lazyt.functions.products import matmul, vecdot
from lazyt.functions.reductions import reduce_by
from lazyt.functions.scans import accumulate
from lazyt.functions.special import by_ufunc, is_scipys
from lazyt.functions.updates import UPDATING_UFUNCS, is_weak_in_methods, update_at
from lazyt.ir.dtypes import FLOAT64
from lazyt.ir.ops import OPS, UFUNC_OPS
from lazyt.ir.reductions import UFUNC_REDUCTIONS
from lazyt.numpy_hooks import functions, ndarray_methods  # noqa: F401  (they attach the other hooks)
from lazyt.tensor.library import NEEDS_LIBRARY, NoCounterpartError, counterpart, library_call, tensors
from lazyt.tensor.operands import operands
from lazyt.tensor.operators import has_own_ufuncs
from lazyt.tensor.pointwise import POW, apply
from lazyt.tensor.tensor import Tensor, method, wrap

_OPS = {op.typed_like: op for op in UFUNC_OPS if op.is_numpys}
_OPS |= {np.degrees: _OPS[np.rad2deg], np.radians: _OPS[np.deg2rad]}
_FUNCTIONS = {ufunc: FUNCTIONS[op.name] for ufunc, op in _OPS.items()}
_DEFAULTS = {"casting": "same_kind", "order": "K", "subok": True, "where": True, "dtype": None}


def _divmod(x1: Any, x2: Any) -> tuple[Tensor, Tensor]:
    return call(OPS["floor_divide"], (x1, x2)), call(OPS["remainder"], (x1, x2))


def _float_power(x1: Any, x2: Any) -> Tensor:
    base, exponent = tensors(x1, x2)
    if "c" in (base.dtype.kind, exponent.dtype.kind):
        raise NoCounterpartError
    if type(x2) is int:
        return call(POW, (base, x2), dtype=FLOAT64)
    # `pow` would take a square root for 0.5, which differs at -0.0 and -inf.
    return wrap(apply(POW, *operands((base, exponent)), dtype=FLOAT64, as_is=True))


_COMPOSITES: dict[Any, Callable[..., Any]] = {
    np.divmod: _divmod,
    np.float_power: _float_power,
    np.matmul: matmul,
    np.vecdot: vecdot,
}


def _lazily(ufunc: np.ufunc, how: str, args: Any, keywords: dict[str, Any]) -> Any:
    """The result, or None if only the library can give it."""
    options = {
        name: value
        for name, value in keywords.items()
        if not (name in _DEFAULTS and type(value) is type(_DEFAULTS[name]) and value == _DEFAULTS[name])
    }
    if how == "reduce" and ufunc in UFUNC_REDUCTIONS:
        if options.get("initial", 0) is None:  # it asks to start from the first element
            return None
        (out,) = options.pop("out", (None,))
        options.pop("array", None)  # NumPy passes it in `args` too
        axis, keepdims = options.pop("axis", 0), options.pop("keepdims", False)
        return reduce_by(UFUNC_REDUCTIONS[ufunc].name, args[0], axis, out, keepdims, **options)
    if how == "accumulate" and ufunc in UFUNC_REDUCTIONS:
        (out,) = options.pop("out", (None,))
        options.pop("array", None)
        return accumulate(UFUNC_REDUCTIONS[ufunc].name, args[0], out=out, **options)
    if how == "outer" and ufunc in _OPS:
        if not any(map(is_weak_in_methods, args)):
            first, second = tensors(*args)
            args = first[(..., *[None] * second.ndim)], second
        how = "__call__"
    if how != "__call__":
        return None
    if ufunc in _COMPOSITES:
        return None if options else _COMPOSITES[ufunc](*args)
    if not options.keys() <= ({"out", "where", "dtype"} if "out" in options else {"dtype"}):
        return None
    if ufunc in _OPS:
        return call(_OPS[ufunc], args, **options)
    if "dtype" not in options:
        result = by_ufunc(ufunc, args, options.get("out", ()))
        return call(OPS["positive"], (result,), **options) if options and result is not None else result
    return None


def _full_name(ufunc: np.ufunc) -> str:
    """Anyone can make a ufunc, and call it anything."""
    name = ufunc.__name__
    if getattr(np, name, None) is ufunc:
        return name
    return f"scipy.special.{name}" if is_scipys(ufunc) else ""


def _through_library(ufunc: np.ufunc, how: str, args: Any, keywords: dict[str, Any]) -> Any:
    def find(xp: Any) -> Callable[..., Any]:
        if xp is np:
            return getattr(ufunc, how)
        name = ufunc.__name__
        if getattr(np, name, None) is not ufunc:  # CuPy may use the name for something else
            raise TypeError(f"the ufunc {name} has no kernel for a GPU; move the operands to the CPU")
        return counterpart(xp, name if how == "__call__" else f"{name}.{how}")

    outs = keywords.get("out", ())
    writes, full_name = args[:1] if how == "at" else outs, f"{_full_name(ufunc)}.{how}"
    result = library_call(ufunc.__name__, args, keywords, find=find, writes=writes, as_given=full_name)
    if not outs:
        return result
    results = result if isinstance(result, tuple) else (result,)
    results = tuple(made if given is None else given for made, given in zip(results, outs, strict=True))
    return results if len(results) > 1 else results[0]


@method("__array_ufunc__")
def _array_ufunc(self: Tensor, ufunc: np.ufunc, how: str, *args: Any, **keywords: Any) -> Any:
    is_plain = how == "__call__" and not keywords
    if is_plain and len(args) == 1 and ufunc in _FUNCTIONS:
        return _FUNCTIONS[ufunc](self)
    for each in (*args, *keywords.get("out", ())):
        if type(each) is not Tensor and has_own_ufuncs(each):
            # pandas would decline too. Given arrays, it keeps its labels as it does with NumPy.
            is_pandas = hasattr(each, "__pandas_priority__") and self._node.form.device is cpu
            return _through_library(ufunc, how, args, keywords) if is_pandas else NotImplemented
    try:
        if how == "at" and ufunc in UPDATING_UFUNCS and len(args) == 3:
            return update_at(ufunc, *args)
        result = (
            _FUNCTIONS[ufunc](*args) if is_plain and ufunc in _OPS else _lazily(ufunc, how, args, keywords)
        )
    except NEEDS_LIBRARY:
        result = None
    return _through_library(ufunc, how, args, keywords) if result is None else result
