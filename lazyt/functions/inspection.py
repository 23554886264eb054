"""What portable code asks of a namespace: its version, devices and dtypes, and facts about an array."""

from __future__ import annotations

import sys
from itertools import count
from types import ModuleType
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.devices.gpu.device import gpu_device
from lazyt.devices.gpu.driver import GpuUnavailableError
from lazyt.ir import layout
from lazyt.ir.dtypes import DType
from lazyt.ir.layout import Shape
from lazyt.runtime.device import Device
from lazyt.tensor.operands import chosen_device
from lazyt.tensor.tensor import Tensor, method

_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
__array_api_version__ = _VERSIONS[-1]


@method("__array_namespace__")
def _namespace(self: Tensor, /, *, api_version: str | None = None) -> ModuleType:
    if api_version is not None and api_version not in _VERSIONS:
        raise ValueError(
            f"lazyt follows versions {', '.join(_VERSIONS)} of the Array API, not {api_version!r}"
        )
    return sys.modules["lazyt"]


class NamespaceInfo:
    """What lazyt can do here. Every device has the same dtypes."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": layout.MAX_AXES}

    def default_device(self) -> Device:
        return chosen_device()

    def devices(self) -> tuple[Device, ...]:
        """The CPU, and each GPU that can be used."""
        found: list[Device] = [cpu]
        for device in map(gpu_device, count()):
            try:
                device.check()
            except GpuUnavailableError:
                break
            found.append(device)
        return tuple(found)

    def default_dtypes(self, *, device: Any = None) -> dict[str, DType]:
        chosen_device(device)
        return dict(np.__array_namespace_info__().default_dtypes())  # type: ignore[arg-type]

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, DType]:
        """Those that the standard names, so not float16."""
        chosen_device(device)
        return dict(np.__array_namespace_info__().dtypes(kind=kind))


def __array_namespace_info__() -> NamespaceInfo:
    """The capabilities, devices and dtypes of this namespace."""
    return NamespaceInfo()


def _dtype_of(value: Any) -> Any:
    return value.dtype if isinstance(value, Tensor | np.ndarray) else value


def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    """Whether the rule `casting` allows a dtype, or a tensor's, to become `to`."""
    return np.can_cast(_dtype_of(from_), to, casting)


def finfo(dtype: Any, /) -> np.finfo[Any]:
    """The limits of a floating-point dtype, or of a tensor's."""
    return np.finfo(_dtype_of(dtype))


def iinfo(dtype: Any, /) -> np.iinfo[Any]:
    """The limits of an integer dtype, or of a tensor's."""
    return np.iinfo(_dtype_of(dtype))


def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether a dtype, or a tensor's, is of a kind such as "real floating", or of one in a tuple."""
    return np.isdtype(_dtype_of(dtype), kind)


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype to which tensors, dtypes and numbers promote."""
    return np.result_type(*map(_dtype_of, arrays_and_dtypes))


def broadcast_shapes(*shapes: Any) -> Shape:
    """The shape to which all of these broadcast."""
    checked = [layout.as_integers(each) for each in shapes]
    for each in checked:
        layout.check_shape(each, 1)
    common = layout.broadcast(checked)
    if common is None:
        raise ValueError(f"shapes {' '.join(map(str, checked))} cannot be broadcast to a single shape")
    return common


def shape(x: Any, /) -> Shape:
    """The extent of each axis."""
    return x.shape if isinstance(x, Tensor) else np.shape(x)


def ndim(x: Any, /) -> int:
    """The number of axes."""
    return len(shape(x))


def size(x: Any, /, axis: Any = None) -> int:
    """The number of elements, in all or along the given axes."""
    return np.size(np.broadcast_to(False, shape(x)), axis)
