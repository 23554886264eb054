"""What the families here share: arguments as tensors, and one call to the device's library."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir import views
from lazyt.ir.node import scalar_snapshot_form
from lazyt.ir.promotion import common_device, describe
from lazyt.tensor.assignment import with_out
from lazyt.tensor.library import library_call, mapped
from lazyt.tensor.operands import array_node, device_among
from lazyt.tensor.tensor import Tensor, wrap

# These keywords take an array, unless they are given None, a Python number or a name.
_ARRAY_KEYWORDS = {"bins", "q", "rcond", "rtol", "sorter", "tol", "weights"}
_PLAIN_ERRORS = (IndexError, TypeError, ValueError, np.exceptions.AxisError, np.linalg.LinAlgError)


def tensors(*values: Any, borrow: bool = False) -> list[Tensor]:
    """Bare values follow the first tensor's device. Only `borrow` them for a result that is made at once."""
    device = device_among(values)
    return [each if isinstance(each, Tensor) else wrap(array_node(each, device, borrow)) for each in values]


def tensor(value: Any, borrow: bool = False) -> Tensor:
    return tensors(value, borrow=borrow)[0]


def described(name: str, *operands: Tensor) -> str:
    """The start of an error message."""
    return describe(name, [each._node.form for each in operands])


def delivered(name: str, result: Tensor, out: Any, casting: str = "same_kind") -> Tensor:
    """`result`, or else `out` with that written to it."""
    return result if out is None else with_out(name, result._node, out, casting, broadcasts=False)


def call(
    name: str,
    /,
    *arrays: Any,
    on_gpu: Callable[..., Any] | None = None,
    leading: tuple[Any, ...] = (),
    **options: Any,
) -> Any:
    """NumPy's function of that name. On a GPU it is CuPy's, or `on_gpu(cupy, ...)` where that one differs.

    `leading` has the arguments that come before the arrays.
    """
    keywords = [
        key
        for key, value in options.items()
        if key in _ARRAY_KEYWORDS and type(value) not in (type(None), int, float, str)
    ]
    given = [*arrays, *(options[key] for key in keywords)]
    operands = tensors(*given, borrow=True)
    options.update(zip(keywords, operands[len(arrays) :], strict=True))
    device = common_device(name, [each._node.form for each in operands], None)
    function = attrgetter(name)

    def through_library(xp: Any, *args: Any, **keywords: Any) -> Any:
        if on_gpu is None or device is cpu:
            return function(xp)(*args, **keywords)
        return on_gpu(xp, *args, **keywords)

    through_library.__name__ = name
    try:
        result = library_call(through_library, *leading, *operands[: len(arrays)], **options)
    except _PLAIN_ERRORS as error:
        if type(error) not in _PLAIN_ERRORS:
            raise
        raise type(error)(f"{described(name, *operands)}: {error}") from None
    never_lent = [each for each, value in zip(operands, given, strict=True) if each is not value]
    if not never_lent and device is cpu:
        return result

    def settled(each: Any) -> Any:
        if not isinstance(each, Tensor):
            return each
        is_scalar = device is not cpu and not each.ndim  # CuPy gives a 0-d array where NumPy gives a scalar
        if any(_overlap(each, operand) for operand in (operands if is_scalar else never_lent)):
            each = wrap(views.copied(each._node)).eval()
        if is_scalar:
            each._node.form = scalar_snapshot_form(each._node.form)
        return each

    return mapped(settled, result)


def _overlap(result: Tensor, operand: Tensor) -> bool:
    (low, high), (start, end) = (
        [node.value + bound for bound in node.form.span] for node in (result._node, operand.eval()._node)
    )
    return low < end and start < high
