"""Whether arrays are equal, or nearly."""

from typing import Any

from lazyt.functions.inspection import result_type
from lazyt.functions.placement import default_device
from lazyt.ir.promotion import common_device
from lazyt.tensor.library import tensor, tensors
from lazyt.tensor.operands import device_among
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor


def _is_number(value: Any) -> bool:
    return type(value) in (bool, int, float, complex)


def _is_nan(value: Any) -> Any:
    return value != value


@fuses
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Tensor:
    """Where `abs(a - b) <= atol + rtol * abs(b)`. An infinity is close only to itself."""
    given = (a, b, rtol, atol)
    with default_device(device_among(given)):
        # Python's numbers stay as they are, to take the dtype of the arrays.
        a, b, rtol, atol = (each if _is_number(each) else tensor(each) for each in given)
        b = b * 1.0 if _is_number(b) else b.astype(result_type(b, 1.0), copy=False)
        is_finite = b - b == 0
        close = (abs(a - b) <= atol + rtol * abs(b)) & is_finite | (a == b)
        close = tensor(close | _is_nan(a) & _is_nan(b) if equal_nan else close)
    return close if close.ndim else close[()]


@fuses
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere, as a Python bool."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


@fuses
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether the shapes and all the elements are equal, as a Python bool."""
    a, b = tensors(a1, a2, borrow=True)
    common_device("array_equal", [a._node.form, b._node.form], None)
    if a.shape != b.shape:
        return False
    return bool(((a == b) | _is_nan(a) & _is_nan(b) if equal_nan else a == b).all())
