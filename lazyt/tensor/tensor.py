"""The Tensor class: what it is, and how its values come out. Operations are attached by their families."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import ref

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir.dtypes import DType
from lazyt.ir.layout import Shape, Strides
from lazyt.ir.node import VIEW, Form, Node
from lazyt.ir.views import copied
from lazyt.runtime.evaluate import evaluate, materialized
from lazyt.runtime.handles import Handle, references, registry
from lazyt.runtime.pending import CHECK_EVERY, keep_within_bounds, track
from lazyt.runtime.recording import refuse_reading
from lazyt.runtime.tape import refuse_export
from lazyt.system.cpython import blank_maker

if TYPE_CHECKING:  # editors learn there what the families attach
    from lazyt.stubs.tensor import AttachedMethods as _Base
else:
    _Base = Handle

Function = TypeVar("Function", bound=Callable[..., Any])


class Tensor(_Base):
    """An array whose operations are recorded, and run fused when its values are needed.

    Make one with `asarray` or a creation function such as `zeros`.
    """

    __slots__ = ()
    __module__ = "lazyt"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError("make a Tensor with lazyt.asarray, or a function such as lazyt.zeros")

    @property
    def shape(self) -> Shape:
        return self._node.form.shape

    @property
    def dtype(self) -> DType:
        form = self._node.form
        return form.dtype.newbyteorder() if form.swapped else form.dtype

    @property
    def strides(self) -> Strides:
        return self._node.form.strides

    @property
    def ndim(self) -> int:
        return len(self._node.form.shape)

    @property
    def size(self) -> int:
        return self._node.form.size

    @property
    def itemsize(self) -> int:
        return self._node.form.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self._node.form.nbytes

    def eval(self) -> Tensor:
        """Compute the values now, if that has not happened yet. Returns this tensor."""
        node = self._node
        if node.form.kind is VIEW:
            self._node = materialized(node)
        elif node.args:
            evaluate((node,))
        return self

    def _exported(self) -> Node:
        """The memory for other libraries: a copy, if this stands for an unchangeable NumPy scalar."""
        refuse_reading(self._node)
        node = self.eval()._node
        refuse_export(node)
        return materialized(copied(node)) if node.form.is_scalar else node

    def numpy(self) -> np.ndarray:
        """The values: on the CPU in memory shared with this tensor, and otherwise a copy."""
        refuse_reading(self._node)
        node = self.eval()._node
        refuse_export(node)
        array = node.form.device.to_host(node)
        return array.copy() if node.form.is_scalar else array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False and self._node.form.device is not cpu:
            raise ValueError(f"a tensor on {self._node.form.device} cannot become an ndarray without a copy")
        return np.asarray(self.numpy(), dtype, copy=copy)

    def item(self, *index: Any) -> Any:
        return self.numpy().item(*index)

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def _number(self, name: str) -> Any:
        if self.ndim:
            raise TypeError(
                f"{name}({self._node.form}): only 0-dimensional arrays can be converted to Python scalars"
            )
        return self.item()

    def __int__(self) -> int:
        return int(self._number("int"))

    def __float__(self) -> float:
        return float(self._number("float"))

    def __complex__(self) -> complex:
        return complex(self._number("complex"))

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(
                f"only 0-dimensional integer arrays can be used as an index, not {self._node.form}"
            )
        return operator.index(self.item())

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of a 0-dimensional tensor")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        if not self.ndim:
            raise TypeError("iteration over a 0-dimensional tensor")
        self.eval()  # every row is about to be wanted
        return (self[index] for index in range(self.shape[0]))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __repr__(self) -> str:
        text, device = repr(self.numpy().view(_Printed)), self._node.form.device
        return text if device is cpu else f"{text[:-1]}, device={device.name!r})"

    def __str__(self) -> str:
        return str(self.numpy())

    def __format__(self, specification: str) -> str:
        return format(self.numpy(), specification)


# NumPy prints a subclass under its own name, with the lines aligned to that.
_Printed = type("Tensor", (np.ndarray,), {})
blank_node, _blank_tensor = blank_maker(Node), blank_maker(Tensor)


def wrap(node: Node) -> Tensor:
    tensor = _blank_tensor()
    tensor._node = node
    if node.args:
        track(tensor)
    return tensor


def computed(form: Form, args: tuple[Node, ...], depth: int) -> Tensor:
    """`wrap(Node(form, args, depth))`, spelled out: the calls would be a third of an operation."""
    node = blank_node()
    node.form = form
    node.args = args
    node.depth = depth
    node.value = node.runs = 0
    node.buffer = None
    node.viewed = False
    tensor = _blank_tensor()
    tensor._node = node
    references.append(ref(tensor))
    if depth >= CHECK_EVERY or len(references) > registry.limit:
        keep_within_bounds(node)
    return tensor


def stored(form: Form, address: int, buffer: Any) -> Tensor:
    """The same for data."""
    node = blank_node()
    node.form = form
    node.args = ()
    node.depth = node.runs = 0
    node.value = address
    node.buffer = buffer
    node.viewed = False
    tensor = _blank_tensor()
    tensor._node = node
    return tensor


def method(*names: str) -> Callable[[Function], Function]:
    """Also make a function a method of Tensor, under its own name or the given ones."""

    def attach(function: Function) -> Function:
        for name in names or [function.__name__]:
            setattr(Tensor, name, function)
        return function

    return attach


def attribute(
    name: str, getter: Callable[[Tensor], Any], setter: Callable[[Tensor, Any], None] | None = None
) -> None:
    setattr(Tensor, name, property(getter, setter))
