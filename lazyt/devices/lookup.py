"""Devices by name."""

import re
from typing import Any

from lazyt.devices.cpu.device import cpu
from lazyt.devices.gpu.device import gpu_device
from lazyt.runtime.device import DEVICES, Device


def find_device(device: Any) -> Device:
    """The device meant by a device, a name or a tensor's `.device`."""
    device = getattr(device, "__lazyt_device__", device)
    if isinstance(device, Device):
        return device
    if not isinstance(device, str):
        raise TypeError(f"expected a device or its name, not {type(device).__name__}")
    if device == "cpu":
        return cpu
    if match := re.fullmatch(r"gpu(?::([0-9]+))?", device):
        return gpu_device(int(match[1] or 0))
    if device in DEVICES:
        return DEVICES[device]
    raise ValueError(f"unknown device {device!r}; the devices are 'cpu', 'gpu', 'gpu:N' and lt.cluster(...)")
