"""A Dask cluster as a device. Dask is imported only when one is asked for.

`stages` cuts a graph into chains that one task can compute, `tasks` writes each as a layer of a Dask
graph, and `worker` runs one chunk of it on the CPU device.
"""

import sys
from numbers import Number
from typing import Any

from lazyt.devices.remote import RemoteDevice, locators
from lazyt.tensor.tensor import Tensor, method


def cluster(client: Any = None) -> RemoteDevice:
    """The workers of a `distributed.Client`, or of the current one, as a device."""
    try:
        from lazyt.interop.cluster.device import device_for
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in ("dask", "distributed"):
            raise
        raise ModuleNotFoundError(
            'lt.cluster needs Dask: pip install "dask[array,distributed]"', name=error.name
        ) from error
    return device_for(client)


@method()
def to_dask(self: Tensor) -> Any:
    """The present values of a tensor on a cluster, as a `dask.array` that computes them chunk by chunk."""
    device = self._node.form.device
    if not device.is_remote:
        raise ValueError(f"to_dask: this tensor is on {device}; move it with to_device(lt.cluster(client))")
    return device.to_dask(self._node)


def is_dask_array(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def unwrapped(value: Any) -> Any:
    """The Dask array inside one of xarray's arrays, or else `value`."""
    if hasattr(value, "__dask_graph__") and getattr(value, "chunks", None):
        return getattr(value, "data", value)
    return value


def _holder(value: Any) -> RemoteDevice | None:
    if "distributed" not in sys.modules:
        return None
    if isinstance(value, list | tuple):
        # Beside a number there can be no array, so long lists of numbers are not searched.
        is_flat = not value or isinstance(value[0], Number)
        return None if is_flat else next(filter(None, map(_holder, value)), None)
    if not is_dask_array(array := unwrapped(value)):
        return None
    from lazyt.interop.cluster.device import holder

    return holder(array)


locators.append(_holder)
