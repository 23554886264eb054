"""`x.device`, and assignment through it: `out.device[d] = e`."""

from typing import Any

from lazyt.api.assignment import assign, check_writable
from lazyt.api.operators import IN_PLACE
from lazyt.api.tensor import Tensor, attribute
from lazyt.runtime.device import Device, find_device


class Assigner:
    """Runs assignments to one tensor on one device, at once."""

    __slots__ = ("_device", "_target")

    def __init__(self, target: Tensor, device: Device) -> None:
        self._target, self._device = target, device

    def assign(self, value: Any) -> Tensor:
        """Write `value` into the tensor, and return the tensor."""
        assign(self._target, value, runs_now=True)
        return self._target.eval()


def _attach_in_place(name: str) -> None:
    def update(self: Assigner, other: Any) -> Assigner:
        check_writable("assignment", self._target._node)
        if getattr(self._target, name)(other) is NotImplemented:
            return NotImplemented
        self._target.eval()
        return self

    setattr(Assigner, name, update)


for _name in IN_PLACE:
    _attach_in_place(_name)


class TensorDevice:
    """Acts as the tensor's device, and gives assigners to that tensor when indexed or called."""

    __slots__ = ("__lazyt_device__", "_tensor")
    __iter__ = None  # which __getitem__ would otherwise provide

    def __init__(self, tensor: Tensor) -> None:
        self._tensor, self.__lazyt_device__ = tensor, tensor._node.form.device

    def __getitem__(self, device: Any) -> Assigner:
        return Assigner(self._tensor, find_device(device))

    __call__ = __getitem__

    def __setitem__(self, device: Any, value: Any) -> None:
        assigner = self[device]
        # `out.device[d] += y` ends by storing the assigner back.
        if not (isinstance(value, Assigner) and value._target is self._tensor):
            assigner.assign(value)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__lazyt_device__, name)

    def __eq__(self, other: object) -> bool:
        return self.__lazyt_device__ == getattr(other, "__lazyt_device__", other)

    def __hash__(self) -> int:
        return hash(self.__lazyt_device__)

    def __repr__(self) -> str:
        return repr(self.__lazyt_device__)

    def __str__(self) -> str:
        return str(self.__lazyt_device__)

    def __reduce__(self) -> Any:
        return self.__lazyt_device__.__reduce__()


attribute("device", TensorDevice)
