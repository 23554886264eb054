"""The one route to a device's library: NumPy, or CuPy on a GPU."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from weakref import ref

import numpy as np

from lazyt.ir.dtypes import BOOL, DType
from lazyt.ir.node import CALL, GATHER, INDEX, POINTWISE, REDUCTION, SCALAR, STORE, Form
from lazyt.ir.ops import OPS
from lazyt.ir.reductions import REDUCTIONS
from lazyt.runtime.context import open_traces
from lazyt.runtime.counters import counters
from lazyt.runtime.device import Device
from lazyt.runtime.timing import Work, timed

_origins: dict[int, tuple[str, Any]] = {}  # by the buffer's id, as arrays cannot be hashed


@np.errstate(all="ignore")
def in_library(name: str, device: Device, function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` with the library and `args`. Every call of the library comes through here."""
    counters.fallbacks += 1
    call = timed(device.call_library, Work("library", name, device)) if open_traces else device.call_library
    return call(function, *args)


def note_origin(buffer: Any, name: str) -> None:
    """Remember which call made a buffer, for `explain`, without keeping the buffer alive."""
    key = id(buffer)
    _origins[key] = name, ref(buffer, partial(_origins.pop, key))


def origin_of(buffer: Any) -> str | None:
    return _origins.get(id(buffer), (None,))[0]


def step_name(form: Form) -> str:
    return form.op or {GATHER: "gather", STORE: "copyto"}[form.kind]


def prepare(form: Form, arguments: Sequence[Form]) -> Callable[..., None]:
    """For a node without a kernel: a function of its address, and its arguments' addresses or values."""
    device, routine = form.device, _ROUTINES[form.kind]

    def compute(xp: Any, address: int, *values: Any) -> None:
        arrays = []
        for argument, value in zip(arguments, values, strict=True):
            if argument.kind is SCALAR:
                arrays.append(xp.asarray(np.array(value, argument.dtype)))
            elif argument.kind is INDEX:
                arrays.append(_offsets(xp, argument.shape, argument.strides) // argument.dtype.itemsize)
            else:
                arrays.append(device.array_at(argument, value))
        routine(xp, form, device.array_at(form, address), *arrays)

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


def _pointwise(xp: Any, form: Form, out: Any, *arrays: Any) -> None:
    arrays = tuple(map(partial(_converted, xp), arrays, form.operand_dtypes))
    if ufunc := OPS[form.op].typed_like:
        getattr(xp, ufunc.__name__)(*arrays, out=out)
    else:
        xp.copyto(out, xp.where(*arrays) if form.op == "where" else arrays[0])


def _reduced(xp: Any, form: Form, out: Any, array: Any) -> None:
    values = REDUCTIONS[form.op].by_library(xp, _converted(xp, array, form.operand_dtypes[0]), form.axes)
    xp.copyto(out, xp.reshape(values, form.shape))


def _gathered(xp: Any, form: Form, out: Any, source: Any, offsets: Any) -> None:
    places = (offsets + _offsets(xp, form.shape, form.source_strides)) // form.dtype.itemsize
    xp.copyto(out, xp.take(xp.ravel(source, "K"), xp.clip(places, 0, source.size - 1)))


def _stored(xp: Any, form: Form, out: Any, value: Any) -> None:
    xp.copyto(out, value)


def _called(xp: Any, form: Form, out: Any, *arrays: Any) -> None:
    getattr(xp, form.op)(*arrays, out=out)


_ROUTINES: dict[Any, Callable[..., Any]] = {
    POINTWISE: _pointwise,
    REDUCTION: _reduced,
    GATHER: _gathered,
    STORE: _stored,
    CALL: _called,
}
