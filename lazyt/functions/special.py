"""The functions of `scipy.special` that fuse. Each takes a tensor of float32 or float64."""

from collections.abc import Callable
from math import sqrt

from lazyt.ir.dtypes import FLOAT64
from lazyt.tensor.tensor import Tensor


def _ndtr(x: Tensor) -> Tensor:
    """In float64, as the tail magnifies the rounding of the argument."""
    return (0.5 * (x.astype(FLOAT64, copy=False) * -sqrt(0.5)).erfc()).astype(x.dtype, copy=False)


FUSED: dict[str, Callable[[Tensor], Tensor]] = {
    "erf": lambda x: x.erf(),
    "erfc": lambda x: x.erfc(),
    "expit": lambda x: x.sigmoid(),
    "ndtr": _ndtr,
}
