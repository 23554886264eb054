"""The arguments of a fused call on another device: moved there once, and back if they were written to."""

from types import SimpleNamespace

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lazyt.ir import dtypes, views
from lazyt.ir.node import Node, data_form
from lazyt.runtime.device import Device
from lazyt.runtime.evaluate import materialized
from lazyt.tensor.tensor import wrap
from lazyt.transforms.fused.proxy import LocalArray, host, over

_ALIGNMENT = 16
_BYTE = dtypes.supported(np.uint8)
_MOSTLY_GAPS = 4  # bytes spanned, for each that is used


def overlapping_groups(arrays: list[np.ndarray]) -> list[list[np.ndarray]]:
    groups: list[list[np.ndarray]] = []
    end = 0
    for array in sorted(arrays, key=byte_bounds):
        low, high = byte_bounds(array)
        if not groups or low >= end:
            groups.append([])
        groups[-1].append(array)
        end = max(end, high)
    return groups


def _array_at(address: int, model: Node, owners: list[np.ndarray], readonly: bool) -> np.ndarray:
    form = model.form
    interface = {
        "version": 3,
        "data": (address, readonly),
        "typestr": form.dtype.str,
        "shape": form.shape,
        "strides": form.strides,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owners=owners))


def _bytes(node: Node, count: int, step: int, offset: int = 0) -> Node:
    form = data_form(_BYTE, (count,), (step,), node.form.device)
    return Node(form, value=node.value + offset, buffer=node.buffer)


class _Watch:
    """Notices a write to memory by being a pending reader of it, which every write must deal with first."""

    def __init__(self, node: Node) -> None:
        low, high = node.form.span
        self._ends = _bytes(node, 2, high - low - 1, low)
        self._reader = wrap(views.copied(self._ends))

    def saw_write(self) -> bool:
        return self._reader._node.args != (self._ends,)


class Moved:
    """Arrays that overlap move as one block of bytes, so that they still overlap on the device."""

    def __init__(self, arrays: list[np.ndarray], device: Device) -> None:
        self._arrays = arrays
        low, high = min(byte_bounds(each)[0] for each in arrays), max(byte_bounds(each)[1] for each in arrays)
        self._block: Node | None = None
        if len(arrays) == 1 and high - low > _MOSTLY_GAPS * arrays[0].nbytes:
            node = device.from_host(arrays[0])
            self._nodes = [
                views.view(node, node.form.shape, node.form.strides, 0, not arrays[0].flags.writeable)
            ]
        else:
            self._start = low - low % _ALIGNMENT if len(arrays) > 1 else low
            model = Node(data_form(_BYTE, (high - self._start,), (1,), device))
            self._block = device.from_host(_array_at(self._start, model, arrays, True))
            self._nodes = [self._within(self._block, each) for each in arrays]
        self.locals = [over(node) for node in self._nodes]
        self._watches = [_Watch(node) for node in self._nodes]

    def _within(self, block: Node, array: np.ndarray) -> Node:
        dtype, readonly = dtypes.supported(array.dtype), not array.flags.writeable
        form = data_form(dtype, array.shape, array.strides, block.form.device, readonly=readonly)
        return Node(form, value=block.value + array.ctypes.data - self._start, buffer=block.buffer)

    def changes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each array that was written to, with its new values."""
        members = zip(self._arrays, self.locals, self._watches, strict=True)
        return [
            (array, host(local))
            for array, local, watch in members
            if watch.saw_write() and array.flags.writeable
        ]

    def view_for(self, local: LocalArray) -> np.ndarray | None:
        """The same view of the caller's memory, if this is a view of the block."""
        node = materialized(local._node)
        if self._block is None or node.buffer is not self._block.buffer:
            return None
        return _array_at(self._start + node.value - self._block.value, node, self._arrays, node.form.readonly)
