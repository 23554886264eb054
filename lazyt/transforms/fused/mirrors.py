"""Copies of host memory on another device, found by address, so that overlapping arrays still overlap."""

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NamedTuple
from weakref import ref

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lazyt.devices.cpu.device import cpu
from lazyt.ir import dtypes, views
from lazyt.ir.node import VIEW, Node, data_form
from lazyt.runtime.device import Device
from lazyt.runtime.evaluate import materialized
from lazyt.runtime.readers import protect
from lazyt.tensor.evaluation import eval
from lazyt.tensor.tensor import Tensor, wrap

_ALIGNMENT = 16
_MOSTLY_GAPS = 4  # bytes spanned, for each that is used
_MAX_PIECES = 8  # written parts of one mirror that come back one by one


class _Layout(NamedTuple):
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype

    def array(self) -> np.ndarray:
        """Over that memory, which it does not keep alive."""
        interface = {"version": 3, "data": (self.address, False), "typestr": self.dtype.str}
        interface |= {"shape": self.shape, "strides": self.strides}
        return np.asarray(SimpleNamespace(__array_interface__=interface))


def _layout(array: np.ndarray) -> _Layout:
    return _Layout(array.ctypes.data, array.shape, array.strides, array.dtype)


def _bytes(low: int, high: int) -> _Layout:
    return _Layout(low, (high - low,), (1,), np.dtype(np.uint8))


def root_of(array: np.ndarray) -> np.ndarray:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


@dataclass(eq=False)
class _Mirror:
    low: int
    high: int
    layout: _Layout  # of the host's elements that the tensor has
    tensor: Tensor
    is_packed: bool = False  # the gaps were left out, so it serves no other layout
    written: set[_Layout] = field(default_factory=set)
    keeps: Any = None  # the arrays whose memory it is, or a weak reference to the one that owns it

    def serves(self, array: np.ndarray) -> bool:
        if self.is_packed:
            return _layout(array) == self.layout
        low, high = byte_bounds(array)
        is_aligned = (array.ctypes.data - self.layout.address) % array.itemsize == 0
        return self.low <= low and high <= self.high and is_aligned

    def part(self, wanted: _Layout) -> Tensor:
        if wanted == self.layout:
            return self.tensor
        node, offset = self.tensor._node, wanted.address - self.layout.address
        if wanted.dtype == self.layout.dtype:
            return wrap(views.view(node, wanted.shape, wanted.strides, offset))
        node = materialized(node)
        form = data_form(dtypes.supported(wanted.dtype), wanted.shape, wanted.strides, node.form.device)
        return wrap(Node(form, value=node.value + offset, buffer=node.buffer))

    def note_write(self, piece: _Layout) -> None:
        if self.layout not in self.written:
            self.written.add(piece)
        if len(self.written) > _MAX_PIECES:
            bounds = [byte_bounds(each.array()) for each in self.written]
            self.written = {_bytes(min(low for low, _ in bounds), max(high for _, high in bounds))}


class Mirrors:
    """No two of them overlap. One whose host memory is freed goes too, so dead values are never computed."""

    def __init__(self, device: Device, arguments: list[np.ndarray]) -> None:
        self.device, self._arguments = device, [each for each in arguments if each.size]
        self._mirrors: dict[int, _Mirror] = {}  # by their lowest addresses

    def _overlapping(self, low: int, high: int) -> list[_Mirror]:
        return [each for each in list(self._mirrors.values()) if each.low < high and low < each.high]

    def _add(self, mirror: _Mirror, arrays: list[np.ndarray]) -> None:
        roots, mirrors, low = list(map(root_of, arrays)), self._mirrors, mirror.low
        is_owner = roots[0].flags.owndata and all(root is roots[0] for root in roots)
        mirror.keeps = ref(roots[0], lambda _: mirrors.pop(low, None)) if is_owner else roots
        mirrors[low] = mirror

    def is_newer(self, array: np.ndarray) -> bool:
        """Whether the device may have values of the array that the host lacks."""
        return any(each.written for each in self._overlapping(*byte_bounds(array)))

    def load(self, array: np.ndarray) -> None:
        """Make sure of a mirror for the array. That may replace the mirrors of arrays that overlap it."""
        if not array.size or any(each.serves(array) for each in self._overlapping(*byte_bounds(array))):
            return
        root = root_of(array)
        members = [root if root.flags.forc and root.nbytes <= _MOSTLY_GAPS * array.nbytes else array]
        low, high, before = *byte_bounds(members[0]), None
        while before != (low, high):  # an argument moves whole, with all that overlaps it
            before = low, high
            touched = [
                each for each in self._arguments if byte_bounds(each)[0] < high and low < byte_bounds(each)[1]
            ]
            replaced = self._overlapping(low, high)
            spans = [before, *map(byte_bounds, touched), *((each.low, each.high) for each in replaced)]
            low, high = min(span[0] for span in spans), max(span[1] for span in spans)
        self._bring_home(replaced)
        layouts = {_layout(each) for each in (array, *members, *touched)}
        if len(layouts) == 1 and not replaced and high - low > _MOSTLY_GAPS * array.nbytes:
            mirror = _Mirror(low, high, _layout(array), wrap(self.device.from_host(array)), is_packed=True)
        else:
            block = _bytes(
                low
                if len(touched) <= 1 and low % array.itemsize == 0 and not replaced
                else low - low % _ALIGNMENT,
                high,
            )
            mirror = _Mirror(low, high, block, wrap(self.device.from_host(block.array())))
        kept = [each.keeps if type(each.keeps) is list else [each.keeps()] for each in replaced]
        self._add(mirror, [array, *touched, *(each for some in kept for each in some if each is not None)])

    def tensor(self, array: np.ndarray, is_written: bool) -> Tensor:
        """For an array that has been loaded."""
        if not array.size:
            return wrap(self.device.from_host(array))
        (mirror,) = self._overlapping(*byte_bounds(array))
        if is_written:
            mirror.note_write(_layout(array))
        return mirror.part(_layout(array))

    def placeholder(self, tensor: Tensor) -> np.ndarray:
        """Untouched host memory, which gets the tensor's values when anything but the device needs them."""
        form = tensor._node.form
        if not form.size:
            return np.empty(form.shape, form.dtype)
        if (
            form.kind is VIEW
            or form.readonly
            or not form.is_laid_out("K")
            or min(form.strides, default=1) <= 0
        ):
            tensor = tensor.copy("K")
        array: np.ndarray = np.ndarray(tensor.shape, tensor.dtype, strides=tensor.strides)
        low, high = byte_bounds(array)
        self._add(_Mirror(low, high, _layout(array), tensor, written={_layout(array)}), [array])
        return array

    def go_home(self) -> None:
        """Afterwards the host has everything, and the device nothing."""
        self._bring_home(list(self._mirrors.values()))

    def _bring_home(self, mirrors: list[_Mirror]) -> None:
        alive = [(each, each.keeps if type(each.keeps) is list else each.keeps()) for each in mirrors]
        written = [each for each, owner in alive if each.written and owner is not None]
        eval(*(each.tensor for each in written))
        for mirror in written:
            for piece in [mirror.layout] if mirror.layout in mirror.written else mirror.written:
                protect(cpu.from_host(target := piece.array()))
                target[...] = mirror.part(piece).numpy()
        for mirror in mirrors:
            self._mirrors.pop(mirror.low, None)
