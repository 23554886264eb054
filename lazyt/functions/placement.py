"""Where tensors live: `x.device`, moving them, and assignment through a device, `out.device[d] = e`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lazyt.devices.lookup import find_device
from lazyt.devices.transfer import relocated, transferred
from lazyt.functions.creation import empty_like
from lazyt.runtime.context import changed
from lazyt.runtime.device import Device
from lazyt.tensor.assignment import assign, check_writable, store
from lazyt.tensor.operands import chosen_device, gpu_array
from lazyt.tensor.operators import IN_PLACE
from lazyt.tensor.tensor import Tensor, attribute, method, wrap


@contextmanager
def default_device(device: Any) -> Iterator[None]:
    """Inside, new tensors go to `device` unless they are told otherwise."""
    with changed(device=chosen_device(device)):
        yield


@method()
def to_device(self: Tensor, device: Any, /, *, stream: None = None) -> Tensor:
    """This tensor if it is on `device`, and otherwise a copy of its values there."""
    if stream is not None:
        raise ValueError("to_device takes no stream: copies go to CuPy's current stream")
    place = chosen_device(device)
    return self if place is self._node.form.device else wrap(transferred(self._node, place))


class Assigner:
    """Runs assignments to one tensor on one device, at once, and leaves the result in that tensor."""

    __slots__ = ("_device", "_target")

    def __init__(self, target: Tensor, device: Device) -> None:
        self._target, self._device = target, device

    def assign(self, value: Any) -> Tensor:
        """Write `value` into the tensor, and return the tensor."""
        local = self._target if self._is_local() else empty_like(self._target, device=self._device)
        assign(local, self._brought(value), now=True)
        return self._finish(local)

    def _is_local(self) -> bool:
        check_writable("assignment", self._target._node)
        return self._target._node.form.device is self._device

    def _brought(self, value: Any) -> Any:
        node = value._node if isinstance(value, Tensor) else gpu_array(value)
        return (
            value if node is None or node.form.device is self._device else wrap(relocated(node, self._device))
        )

    def _finish(self, local: Tensor) -> Tensor:
        if local is not self._target:
            store(self._target, transferred(local._node, self._target._node.form.device))
        return self._target.eval()


def _attach_in_place(name: str) -> None:
    def update(self: Assigner, other: Any) -> Assigner:
        local = self._target if self._is_local() else self._target.to_device(self._device)
        if getattr(local, name)(self._brought(other)) is NotImplemented:
            return NotImplemented
        self._finish(local)
        return self

    setattr(Assigner, name, update)


for _name in [*IN_PLACE, "__imatmul__"]:
    _attach_in_place(_name)


class TensorDevice:
    """Acts as the tensor's device, and gives assigners to that tensor when indexed or called."""

    __slots__ = ("__lazyt_device__", "_tensor")
    __iter__ = None  # which __getitem__ would otherwise provide

    def __init__(self, tensor: Tensor) -> None:
        self._tensor, self.__lazyt_device__ = tensor, tensor._node.form.device

    def __getitem__(self, device: Any) -> Assigner:
        return Assigner(self._tensor, chosen_device(device))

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
        return find_device, (self.__lazyt_device__.name,)


attribute("device", TensorDevice)
