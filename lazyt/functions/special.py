"""The functions of `scipy.special` that fuse."""

from collections.abc import Callable
from math import sqrt
from typing import Any

from lazyt.ir.dtypes import FLOAT32, FLOAT64
from lazyt.tensor.library import tensor
from lazyt.tensor.registry import fuses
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


def _special(name: str, x: Any) -> Tensor:
    x = tensor(x)
    if x.dtype in (FLOAT32, FLOAT64):
        return FUSED[name](x)
    # The result's dtype is SciPy's to choose. Its public function would come back here.
    from scipy.special import _ufuncs

    return getattr(_ufuncs, name)(x)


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
def ndtr(x: Any, /) -> Tensor:
    """The distribution function of the standard normal distribution."""
    return _special("ndtr", x)
