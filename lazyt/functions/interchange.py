"""Sharing memory with other array libraries: DLPack and `__cuda_array_interface__`."""

from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.devices.gpu.device import Gpu
from lazyt.devices.gpu.dlpack import CPU
from lazyt.functions.creation import asarray
from lazyt.tensor.tensor import Tensor, attribute, method


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of any library's array, on the device where that is."""
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"from_dlpack: {type(x).__name__} does not support DLPack")
    if isinstance(x, Tensor) or x.__dlpack_device__()[0] != CPU:
        return asarray(x, device=device, copy=copy)
    return asarray(np.from_dlpack(x), device=cpu if device is None else device, copy=copy)


@method("__dlpack__")
def _dlpack(
    self: Tensor,
    /,
    *,
    stream: Any = None,
    max_version: Any = None,
    dl_device: Any = None,
    copy: bool | None = None,
) -> Any:
    keywords = {"stream": stream, "max_version": max_version, "dl_device": dl_device, "copy": copy}
    device = self._node.form.device
    if isinstance(device, Gpu):
        return device.to_dlpack(self._exported(), **keywords)
    return self.numpy().__dlpack__(**keywords)


@method("__dlpack_device__")
def _dlpack_device(self: Tensor) -> tuple[int, int]:
    device = self._node.form.device
    return device.dlpack_device() if isinstance(device, Gpu) else (CPU, 0)


def _cuda_array_interface(self: Tensor) -> dict[str, Any]:
    device = self._node.form.device
    if not isinstance(device, Gpu):
        raise AttributeError(f"a tensor on {device} has no __cuda_array_interface__")
    return device.cuda_array_interface(self._exported())


attribute("__cuda_array_interface__", _cuda_array_interface)
