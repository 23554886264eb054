"""Running sums and products, and the `accumulate` of the other ufuncs whose reductions fuse."""

from typing import Any

from lazyt.functions.creation import full_like
from lazyt.functions.joining import concat
from lazyt.functions.reductions import checked_axis
from lazyt.functions.views import ravel
from lazyt.ir import dtypes
from lazyt.ir.dtypes import DType
from lazyt.ir.reduction_nodes import scanned
from lazyt.ir.reductions import REDUCTIONS, operand_dtype
from lazyt.tensor.library import NoCounterpartError, call, delivered, described, tensor
from lazyt.tensor.operands import is_large_and_bare
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor, method, wrap


def _dtype(reduction: str, x: Tensor, dtype: Any, out: Any) -> DType:
    """A wider output widens the totals."""
    if dtype is not None:
        return operand_dtype(reduction, x._node.form, dtypes.supported(dtype))
    return operand_dtype(reduction, x._node.form, out=getattr(out, "dtype", None))


def _has_kernel(reduction: str, x: Tensor, dtype: DType) -> bool:
    return x._node.form.device.has_scans and (dtype.kind != "c" or reduction == "sum")


def accumulate(reduction: str, x: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Tensor:
    """`ufunc.accumulate`, for a reduction of the table."""
    x = tensor(x)
    if not x.ndim or type(axis) is not int:
        raise NoCounterpartError
    axis, dtype = checked_axis("accumulate", x._node, axis), _dtype(reduction, x, dtype, out)
    if not _has_kernel(reduction, x, dtype):
        raise NoCounterpartError
    node = scanned(reduction, x._node, axis, dtype)
    return delivered("accumulate", wrap(node), out, "unsafe")


def _scan(name: str, x: Any, axis: int | None, dtype: Any, out: Any, include_initial: bool = False) -> Tensor:
    runs_now, reduction = is_large_and_bare(x), "sum" if name.endswith("sum") else "prod"
    x = tensor(x, borrow=runs_now)
    if axis is None and x.ndim > 1 and name.startswith("cumulative"):
        raise ValueError(f"{described(name, x)}: axis must be given for more than one dimension")
    if axis is None or not x.ndim:
        x, axis = ravel(x), axis or 0
    axis, dtype = checked_axis(name, x._node, axis), _dtype(reduction, x, dtype, out)
    if _has_kernel(reduction, x, dtype):
        result = wrap(scanned(reduction, x._node, axis, dtype))
    else:
        result = call(f"cum{reduction}", x, axis=axis, dtype=dtype)
    if include_initial:
        shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        result = concat([full_like(result, REDUCTIONS[reduction].start(dtype), shape=shape), result], axis)
    return delivered(name, result.eval() if runs_now else result, out, "unsafe")


@fuses
@method()
def cumsum(x: Any, /, axis: int | None = None, dtype: Any = None, out: Any = None) -> Tensor:
    """The running sum along an axis, or else over all elements in C order."""
    return _scan("cumsum", x, axis, dtype, out)


@fuses
@method()
def cumprod(x: Any, /, axis: int | None = None, dtype: Any = None, out: Any = None) -> Tensor:
    """The running product along an axis, or else over all elements in C order."""
    return _scan("cumprod", x, axis, dtype, out)


@fuses
def cumulative_sum(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, out: Any = None, include_initial: bool = False
) -> Tensor:
    """The running sum along an axis, after a leading 0 if `include_initial`."""
    return _scan("cumulative_sum", x, axis, dtype, out, include_initial)


@fuses
def cumulative_prod(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, out: Any = None, include_initial: bool = False
) -> Tensor:
    """The running product along an axis, after a leading 1 if `include_initial`."""
    return _scan("cumulative_prod", x, axis, dtype, out, include_initial)
