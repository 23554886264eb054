"""The one route to a device's library: NumPy, or CuPy on a GPU."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from weakref import ref

import numpy as np

from lazyt.ir.dtypes import BOOL, DType
from lazyt.ir.node import INDEX, SCALAR, STORE, Form
from lazyt.runtime.context import open_traces
from lazyt.runtime.counters import counters
from lazyt.runtime.device import Device
from lazyt.runtime.timing import Work, timed

_origins: dict[int, tuple[str, Any]] = {}  # by the buffer's id, as arrays cannot be hashed


@np.errstate(all="ignore")
def in_library(name: str, device: Device, function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` with the library and `args`. Every call of the library comes through here."""
    counters.fallbacks += not (device.is_symbolic or device.is_rehearsal)  # which refuse
    call = timed(device.call_library, Work("library", name, device)) if open_traces else device.call_library
    return call(function, *args)


def note_origin(buffer: Any, name: str) -> None:
    """Remember which call made a buffer, for `explain`, without keeping the buffer alive."""
    key = id(buffer)
    _origins[key] = name, ref(buffer, partial(_origins.pop, key))


def origin_of(buffer: Any) -> str | None:
    return _origins.get(id(buffer), (None,))[0]


def step_name(form: Form) -> str:
    return "copyto" if form.kind is STORE else form.op


def prepare(form: Form, arguments: Sequence[Form]) -> Callable[..., None]:
    """For a node without a kernel: a function of its address, and its arguments' addresses or values."""
    device = form.device

    def compute(xp: Any, address: int, *values: Any) -> None:
        arrays = []
        for argument, value in zip(arguments, values, strict=True):
            if argument.kind is SCALAR:
                arrays.append(xp.asarray(np.array(value, argument.dtype)))
            elif argument.kind is INDEX:
                arrays.append(_offsets(xp, argument.shape, argument.strides) // argument.dtype.itemsize)
            else:
                arrays.append(device.array_at(argument, value))
        for number, dtype in enumerate(form.operand_dtypes):
            arrays[number] = _converted(xp, arrays[number], dtype)
        form.kind.by_library(form, xp, device.array_at(form, address), arrays)

    return partial(in_library, step_name(form), device, compute)


def _offsets(xp: Any, shape: Sequence[int], strides: Sequence[int]) -> Any:
    offsets = xp.zeros(shape, np.int64)
    for axis, (extent, stride) in enumerate(zip(shape, strides, strict=True)):
        offsets += xp.reshape(xp.arange(extent) * stride, (extent, *[1] * (len(shape) - axis - 1)))
    return offsets


def _converted(xp: Any, array: Any, dtype: DType) -> Any:
    """Without NumPy's warning about the imaginary part."""
    loses_part = array.dtype.kind == "c" and dtype.kind != "c" and dtype is not BOOL
    return xp.asarray(array.real if loses_part else array, dtype)
