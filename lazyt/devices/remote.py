"""What a device must provide whose arrays lie in chunks on other machines."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir.kernel import Kernel, Launch
from lazyt.ir.node import Form, Node
from lazyt.runtime.device import Device


class RemoteDevice(Device):
    """It takes whole graphs, not launches. Its addresses only tell views apart, and are never read."""

    is_remote = True

    @abstractmethod
    def evaluate(self, roots: Sequence[Node]) -> None:
        """Turn distinct computed nodes into data."""

    @abstractmethod
    def write(self, target: Node, value: Node) -> None:
        """Replace all the values of `target`, or raise if it is only a part of an array."""

    @abstractmethod
    def adopt(self, value: Any, chunks: Any = None) -> Node:
        """Data with the values of a node or of any array. One that has chunks is not read here."""

    @abstractmethod
    def counts(self, node: Node, axes: tuple[int, ...], length: int) -> Node:
        """How often each integer below `length` occurs along `axes`, on a new last axis."""

    @abstractmethod
    def marks(self, positions: np.ndarray, length: int) -> Node:
        """A vector of bools, true at `positions`."""

    def lacks(self, what: str) -> TypeError:
        return TypeError(
            f"{what} is not available on {self}; use x.to_dask(), or x.to_device('cpu') if it fits there"
        )

    def source(self, kernel: Kernel) -> str:
        return cpu.source(kernel)

    def allocate(self, nbytes: int) -> Any:
        raise self.lacks("raw memory")

    def prepare(self, launch: Launch) -> Callable[..., None]:
        raise self.lacks("a single kernel launch")

    def call_library(self, function: Callable[..., Any], *args: Any) -> Any:
        raise self.lacks("a NumPy call")

    def array_at(self, form: Form, address: int) -> Any:
        raise self.lacks("a NumPy call")

    def to_array(self, node: Node) -> Any:
        raise self.lacks("a NumPy call")

    def from_array(self, array: Any) -> Node:
        raise self.lacks("a NumPy call")


# Each gives the remote device that holds an array of another library, or None.
locators: list[Callable[[Any], RemoteDevice | None]] = []


def holder_of(value: Any) -> RemoteDevice | None:
    for locate in locators:
        if device := locate(value):
            return device
    return None
