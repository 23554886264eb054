"""Running sums and products."""

from typing import Any

from lazyt.functions.inspection import result_type
from lazyt.functions.reductions import checked_axis
from lazyt.functions.views import ravel
from lazyt.ir import dtypes
from lazyt.tensor.library import call, delivered, described, tensor
from lazyt.tensor.registry import calls_library
from lazyt.tensor.tensor import Tensor, method


def _scan(name: str, x: Any, axis: int | None, dtype: Any, out: Any, include_initial: bool = False) -> Tensor:
    x, is_sum = tensor(x, borrow=True), name.endswith("sum")
    if axis is None and x.ndim > 1 and name.startswith("cumulative"):
        raise ValueError(f"{described(name, x)}: axis must be given for more than one dimension")
    if axis is None or not x.ndim:
        x, axis = ravel(x), axis or 0
    axis = checked_axis(name, x._node, axis)
    if dtype is None and hasattr(out, "dtype"):  # a wider output widens the sum
        dtype = result_type(x, out.dtype)
    options: dict[str, Any] = {"axis": axis, "dtype": None if dtype is None else dtypes.supported(dtype)}
    if include_initial:
        options["include_initial"] = True

    def on_gpu(xp: Any, array: Any, include_initial: bool = False, **options: Any) -> Any:
        result = (xp.cumsum if is_sum else xp.cumprod)(array, **options)
        if not include_initial:
            return result
        initial = xp.full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), 0 if is_sum else 1, result.dtype)
        return xp.concatenate([initial, result], axis=axis)

    return delivered(name, call(name, x, on_gpu=on_gpu, **options), out, "unsafe")


@calls_library
@method()
def cumsum(x: Any, /, axis: int | None = None, dtype: Any = None, out: Any = None) -> Tensor:
    """The running sum along an axis, or else over all elements in C order."""
    return _scan("cumsum", x, axis, dtype, out)


@calls_library
@method()
def cumprod(x: Any, /, axis: int | None = None, dtype: Any = None, out: Any = None) -> Tensor:
    """The running product along an axis, or else over all elements in C order."""
    return _scan("cumprod", x, axis, dtype, out)


@calls_library
def cumulative_sum(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, out: Any = None, include_initial: bool = False
) -> Tensor:
    """The running sum along an axis, after a leading 0 if `include_initial`."""
    return _scan("cumulative_sum", x, axis, dtype, out, include_initial)


@calls_library
def cumulative_prod(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, out: Any = None, include_initial: bool = False
) -> Tensor:
    """The running product along an axis, after a leading 1 if `include_initial`."""
    return _scan("cumulative_prod", x, axis, dtype, out, include_initial)
