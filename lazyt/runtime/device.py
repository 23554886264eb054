"""What a place that holds arrays and runs kernels must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from lazyt.ir.kernel import Kernel, Launch
from lazyt.ir.node import VIEW, Form, Node


class Surroundings(NamedTuple):
    """What is known around a program's steps."""

    kept: Collection[int]  # the slots that outlive them
    # Of given arrays, by slot, if they will always overlap the ones that are written as they do at these.
    addresses: Mapping[int, int] = {}
    in_loop: bool = False  # they are rounds of a loop, which will repay their planning


class Device(ABC):
    """There is one object per device. It equals its name, as NumPy's device is the text "cpu"."""

    name: str
    is_symbolic = False  # it holds the stand-ins of a function being traced, and runs nothing
    is_rehearsal = False  # its programs are recorded, and not run
    sums_in_order = False  # across rows, with NumPy's bits and its errors
    notes_checks = False  # it stands for the CPU, which will check values when there are some
    is_remote = False  # it is a `RemoteDevice`
    has_scans = False  # its kernels take them

    @property
    def can_evaluate(self) -> bool:
        return not self.is_symbolic

    def __repr__(self) -> str:
        return f"Device({self.name!r})"

    def __str__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return self.name == str(other) if isinstance(other, Device | str) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.name)

    def truth(self, node: Node) -> bool:
        """What `bool` gives for one element on a symbolic device."""
        raise NotImplementedError

    def note_write(self, target: Node, value: Node) -> None:
        """What a write comes to on a symbolic device."""
        raise NotImplementedError

    def note_check(self, check: Any) -> None:
        """What a check of values comes to on a device that notes them."""
        raise NotImplementedError

    def is_fresh(self, node: Node) -> bool:
        """Whether it is still to be computed, for the first time. One that is used again is worth storing."""
        base = node.args[0] if node.form.kind is VIEW else node
        return bool(base.args) and not base.runs

    def check(self) -> None:  # noqa: B027
        """Raise, with what to install or look at, unless this device can be used."""

    def expecting(self, launches: Sequence[Launch]) -> AbstractContextManager[None]:
        """Meanwhile these will be prepared, so their kernels may be compiled side by side."""
        return nullcontext()

    def blocked(self, steps: Sequence[Any], surroundings: Surroundings) -> Sequence[Any]:
        """A program's steps, with any chains of kernels that had better run tile by tile joined."""
        return steps

    @abstractmethod
    def synchronize(self) -> None:
        """Wait until all the work started on this device has finished."""

    @abstractmethod
    def allocate(self, nbytes: int) -> Any:
        """A buffer with an `address`, whose memory is free again when the buffer dies."""

    @abstractmethod
    def prepare(self, launch: Launch) -> Callable[..., None]:
        """A function that runs the launch, given each operand's address and then each scalar."""

    @abstractmethod
    def source(self, kernel: Kernel) -> str: ...

    @abstractmethod
    def from_host(self, array: np.ndarray, copy: bool = False) -> Node:
        """A DATA node with the array's values: in the same memory, unless `copy` or the device forbids."""

    @abstractmethod
    def to_host(self, node: Node) -> np.ndarray:
        """The values of a DATA node, in the same memory if NumPy can use that."""

    @abstractmethod
    def call_library(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call `function` with NumPy, or its counterpart made ready for this device, and then `args`."""

    @abstractmethod
    def array_at(self, form: Form, address: int) -> Any:
        """That library's array over memory which the caller keeps alive."""

    @abstractmethod
    def to_array(self, node: Node) -> Any:
        """That library's array over the memory of a DATA node, which it keeps alive."""

    @abstractmethod
    def from_array(self, array: Any) -> Node:
        """A DATA node over the memory of that library's array."""


DEVICES: dict[str, Device] = {}
