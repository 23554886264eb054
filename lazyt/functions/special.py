"""The functions of `scipy.special` that fuse."""

import sys
from collections.abc import Callable, Sequence
from math import inf, sqrt
from typing import Any

import numpy as np

from lazyt.functions.pointwise import where
from lazyt.functions.views import atleast_1d
from lazyt.ir.dtypes import FLOAT16, FLOAT32, FLOAT64, DType
from lazyt.ir.node import Node
from lazyt.runtime.device import Device
from lazyt.runtime.recording import current
from lazyt.tensor.library import library_call, tensors
from lazyt.tensor.operands import device_among, operand, operands
from lazyt.tensor.pointwise import common_dtype, converted_operand
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor, wrap


def _ndtr(x: Tensor) -> Tensor:
    """In float64, as the tail magnifies the rounding of the argument."""
    return (0.5 * (x.astype(FLOAT64, copy=False) * -sqrt(0.5)).erfc()).astype(x.dtype, copy=False)


# By the names of SciPy's ufuncs. The operands are all float32, or all float64.
FUSED: dict[str, Callable[..., Tensor]] = {
    "erf": lambda x: x.erf(),
    "erfc": lambda x: x.erfc(),
    "expit": lambda x: x.sigmoid(),
    "gammaln": lambda x: x._applied("gammaln"),
    "ndtr": _ndtr,
    "xlogy": lambda x, y: x._applied("xlogy", y),
}


def _as(node: Node, dtype: DType, device: Device) -> Node:
    """A number has no device until it is converted."""
    return node if node.form.device and node.form.dtype == dtype else converted_operand(node, dtype, device)


def is_scipys(ufunc: np.ufunc) -> bool:
    return getattr(sys.modules.get("scipy.special._ufuncs"), ufunc.__name__, None) is ufunc


def by_ufunc(ufunc: np.ufunc, args: Sequence[Any], outs: Sequence[Any] = ()) -> Tensor | None:
    """One of SciPy's ufuncs in `FUSED`, in the dtype that it would choose. None if no kernel does that."""
    name = ufunc.__name__
    if name not in FUSED or not is_scipys(ufunc):
        return None
    device = device_among([*args, *outs])
    given = [operand(each, device) for each in args]
    kinds = [each.form.dtype if isinstance(each, Node) else type(current(each)) for each in given]
    dtype = ufunc.resolve_dtypes((*kinds, None))[-1]
    if dtype not in (FLOAT32, FLOAT64):
        return None
    nodes = [each if isinstance(each, Node) else converted_operand(each, dtype, device) for each in given]
    return FUSED[name](*(wrap(_as(each, dtype, device)) for each in nodes))


def _special(name: str, *args: Any) -> Tensor:
    arrays = tensors(*args)
    if {each.dtype for each in arrays} in ({FLOAT32}, {FLOAT64}):
        return FUSED[name](*arrays)
    # The result's dtype is SciPy's to choose. Its public function would come back here.
    from scipy.special import _ufuncs

    return getattr(_ufuncs, name)(*(args if any(isinstance(each, Tensor) for each in args) else arrays))


@fuses
def erf(x: Any, /) -> Tensor:
    """The error function."""
    return _special("erf", x)


@fuses
def erfc(x: Any, /) -> Tensor:
    """One minus the error function, without the cancellation."""
    return _special("erfc", x)


@fuses
def expit(x: Any, /) -> Tensor:
    """The logistic function."""
    return _special("expit", x)


@fuses
def gammaln(x: Any, /) -> Tensor:
    """The logarithm of the absolute value of the gamma function."""
    return _special("gammaln", x)


@fuses
def ndtr(x: Any, /) -> Tensor:
    """The distribution function of the standard normal distribution."""
    return _special("ndtr", x)


@fuses
def xlogy(x: Any, y: Any, /) -> Tensor:
    """`x * log(y)`, or 0 where `x` is 0 and `y` is not NaN."""
    return _special("xlogy", x, y)


def _log_of_sum(a: Tensor, weights: Tensor | None, axis: Any, is_signed: bool) -> list[Tensor]:
    """The logarithm, and the sum's sign if that is wanted."""
    largest = (a if weights is None else where(weights == 0, -inf, a)).max(axis, keepdims=True)
    shift = where(largest.isfinite(), largest, 0)._applied("stop_gradient")
    terms, leading = (a - shift).exp(), (a == shift).astype(a.dtype)
    # The leading terms are summed apart, so that a result near 0 keeps the digits of the others.
    parts = [terms - leading, leading, terms]
    if weights is not None:
        parts = [where((weights == 0) & ~terms.isfinite(), 0, weights * part) for part in parts]
    rest, lead, total = (part.sum(axis, keepdims=True) for part in parts)
    logarithm = (rest + (lead - 1)).log1p()
    if weights is not None:
        logarithm = where(abs(total - 1) < 0.5, logarithm, (abs(total) if is_signed else total).log())
    return [logarithm + shift, *[total.sign()] * is_signed]


def _scipys_logsumexp(xp: Any) -> Any:
    if xp is not np:
        raise TypeError("logsumexp has no kernel for complex or empty arrays; move the operands to the CPU")
    from scipy import special

    return special.logsumexp


@fuses
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    """`log(sum(b * exp(a)))` without overflow. `return_sign` takes the sum's sign out, and gives it too."""
    given = [a] if b is None else [a, b]
    dtype, arrays = common_dtype([*operands(given), 0.0]), tensors(*given)
    if dtype.kind == "c" or not all(each.size for each in arrays):
        options = {"axis": axis, "b": arrays[-1] if b is not None else None}
        options |= {"keepdims": keepdims, "return_sign": return_sign}
        return library_call("logsumexp", arrays[:1], options, find=_scipys_logsumexp)
    shape = np.broadcast_shapes(*(each.shape for each in arrays)) or (1,)
    a, *weights = (
        atleast_1d(each.astype(FLOAT32 if dtype is FLOAT16 else dtype, copy=False)) for each in arrays
    )
    a = a if a.shape == shape else np.broadcast_to(a, shape)
    results = _log_of_sum(a, weights[0] if weights else None, axis, return_sign)
    results = [(each if keepdims else each.squeeze(axis)).astype(dtype) for each in results]
    results = [each if each.ndim else each[()] for each in results]
    return tuple(results) if return_sign else results[0]


def is_scipys_logsumexp(function: Any) -> bool:
    """It is written in Python, and would read a tensor's values, so captured code calls ours instead."""
    return function is getattr(sys.modules.get("scipy.special"), "logsumexp", False)
