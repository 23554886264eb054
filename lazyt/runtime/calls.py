"""The one route to a device's library: NumPy, or CuPy on a GPU."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from weakref import ref

import numpy as np

from lazyt.ir.node import Form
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
    return form.op


def prepare(form: Form, arguments: Sequence[Form]) -> Callable[..., None]:
    """For a library call's node: a function of its address, and its arguments' addresses."""
    device = form.device

    def compute(xp: Any, address: int, *addresses: int) -> None:
        getattr(xp, form.op)(*map(device.array_at, arguments, addresses), out=device.array_at(form, address))

    return partial(in_library, form.op, device, compute)
