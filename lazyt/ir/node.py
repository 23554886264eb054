"""Expression nodes, and the interned forms that describe them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import prod
from typing import Any

from lazyt.ir import kinds, layout
from lazyt.ir.dtypes import INT64, DType
from lazyt.ir.kinds.call import LibraryCall
from lazyt.ir.kinds.gather import Gather
from lazyt.ir.kinds.index_map import AxisMap, IndexMap
from lazyt.ir.kinds.memory import Leaf, Store, View
from lazyt.ir.kinds.pointwise import Pointwise
from lazyt.ir.kinds.reduction import Reduce
from lazyt.ir.kinds.scan import Scan
from lazyt.ir.kinds.scatter import Scatter
from lazyt.ir.layout import Order, Shape, Strides

FORM_CACHE_SIZE = 8192
_NO_MAP = AxisMap(0, ())


DATA = Leaf("DATA")  # memory, at the address in `Node.value`
SCALAR = Leaf("SCALAR")  # the Python number in `Node.value`; a kernel parameter, never a literal
INDEX = Leaf("INDEX")  # 0, 1, 2...: read like int64 data at address 0, whose values are their positions
VIEW = View("VIEW")  # an offset and strides into the memory that its argument has, or will have
STORE = Store("STORE")  # writes its argument to the memory at `Node.value`
POINTWISE = Pointwise("POINTWISE")
REDUCTION = Reduce("REDUCTION")
SCAN = Scan("SCAN")
INDEX_MAP = IndexMap("INDEX_MAP")
GATHER = Gather("GATHER")
SCATTER = Scatter("SCATTER")
CALL = LibraryCall("CALL")
LEAVES = (DATA, SCALAR, INDEX)


@dataclass(eq=False, slots=True)
class Form:
    """All that planning needs to know of a node: everything but addresses and scalar values.

    Forms are immutable and hash by identity, which makes a graph's key cheap. A computed node has
    the strides that NumPy would give its result, whether or not it is ever stored.
    """

    kind: kinds.Kind
    dtype: DType  # in native byte order
    shape: Shape
    strides: Strides
    device: Any  # None for scalars, which follow their neighbours
    op: str = ""
    operand_dtypes: tuple[DType, ...] = ()  # what the arguments are converted to first
    axes: tuple[int, ...] = ()  # those of its argument that a reduction removes, or a scan runs along
    map: AxisMap = _NO_MAP  # of an index map
    follows: tuple[int | None, ...] = ()  # of a gather
    offset: int = 0  # of a view, in bytes
    swapped: bool = False  # stored in the other byte order
    readonly: bool = False
    is_scalar: bool = False  # NumPy would give a scalar here, not a 0-d array

    size: int = field(init=False)
    nbytes: int = field(init=False)
    span: tuple[int, int] = field(init=False)
    cost: int = field(init=False)

    def __post_init__(self) -> None:
        layout.check_shape(self.shape, self.dtype.itemsize)
        self.size = prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize
        self.span = layout.byte_range(self.shape, self.strides, self.dtype.itemsize)
        self.cost = self.kind.cost(self)

    def __str__(self) -> str:
        return f"{self.dtype.name}{list(self.shape)}"

    @property
    def scatters(self) -> bool:
        return self.kind is SCATTER or (self.kind is STORE and bool(self.op))

    def order(self, order: str = "K") -> Order:
        return layout.copy_order(self.shape, self.strides, self.dtype.itemsize, order)

    def is_laid_out(self, order: str) -> bool:
        """Whether it is contiguous in that order."""
        return layout.is_dense(self.shape, self.strides, self.order(order), self.dtype.itemsize)


_interned = lru_cache(maxsize=4 * FORM_CACHE_SIZE)(Form)


def data_form(
    dtype: DType,
    shape: Shape,
    strides: Strides,
    device: Any,
    *,
    swapped: bool = False,
    readonly: bool = False,
    is_scalar: bool = False,
) -> Form:
    # A cache tells arguments apart by how they are passed, and equal forms must be one object.
    return _data_form(dtype, shape, strides, device, swapped, readonly, is_scalar)


@lru_cache(maxsize=FORM_CACHE_SIZE)
def _data_form(
    dtype: DType, shape: Shape, strides: Strides, device: Any, swapped: bool, readonly: bool, is_scalar: bool
) -> Form:
    return Form(DATA, dtype, shape, strides, device, swapped=swapped, readonly=readonly, is_scalar=is_scalar)


def stored_form(form: Form) -> Form:
    """What a computed node becomes once it is in memory."""
    return data_form(form.dtype, form.shape, form.strides, form.device, is_scalar=form.is_scalar)


def scalar_snapshot_form(form: Form) -> Form:
    """For 0-d data that nothing else refers to, and that stands for a NumPy scalar."""
    return data_form(form.dtype, (), (), form.device, swapped=form.swapped, is_scalar=True)


def scalar_form(dtype: DType) -> Form:
    return _interned(SCALAR, dtype, (), (), None)


def index_form(shape: Shape, steps: Strides) -> Form:
    """The position along each axis, times that axis's step, summed."""
    return _interned(INDEX, INT64, shape, tuple(step * INT64.itemsize for step in steps), None)


def view_form(
    base: Form, shape: Shape, strides: Strides, offset: int, readonly: bool, dtype: DType | None = None
) -> Form:
    dtype = base.dtype if dtype is None else dtype
    return _interned(VIEW, dtype, shape, strides, base.device, offset=offset, readonly=readonly)


@lru_cache(maxsize=FORM_CACHE_SIZE)
def moved_form(form: Form, device: Any) -> Form:
    """Of the same view or computation on another device."""
    return replace(form, device=device)


def store_form(target: Form) -> Form:
    return _interned(STORE, target.dtype, target.shape, target.strides, target.device, swapped=target.swapped)


def scattered_store_form(target: Form, op: str) -> Form:
    """Of a scatter into a dense vector."""
    return _interned(STORE, target.dtype, target.shape, target.strides, target.device, op)


def computed_form(
    kind: kinds.Kind,
    op: str,
    operand_dtypes: tuple[DType, ...],
    dtype: DType,
    shape: Shape,
    order: Order,
    device: Any,
    is_scalar: bool = False,
    axes: tuple[int, ...] = (),
    **details: Any,
) -> Form:
    # NumPy gives a new empty array no strides, so it has no say in the layout of what is made from it.
    strides = (0,) * len(shape) if 0 in shape else layout.dense_strides(shape, order, dtype.itemsize)
    return _interned(
        kind, dtype, shape, strides, device, op, operand_dtypes, axes, is_scalar=is_scalar, **details
    )


class Node:
    """One array value. Its meaning never changes, but evaluation turns it into a DATA node in place,
    so that the views and expressions built on it use the result.
    """

    __slots__ = ("args", "buffer", "depth", "form", "mark", "runs", "value", "viewed")
    mark: object  # by which tapes know a pending node; hardly any have one

    def __init__(
        self, form: Form, args: tuple[Node, ...] = (), depth: int = 0, value: Any = 0, buffer: Any = None
    ) -> None:
        self.form = form
        self.args = args
        self.depth = depth  # the longest chain below it that has not been checked for size
        self.value = value
        self.buffer = buffer  # keeps a DATA node's memory alive
        self.runs = 0  # how often it was computed without being kept
        self.viewed = False  # other tensors share its future memory


def derived(form: Form, *args: Node) -> Node:
    depth = 0
    for arg in args:
        if arg.depth > depth:
            depth = arg.depth
    return Node(form, args, depth + 1)


def scalar(value: Any, dtype: DType) -> Node:
    """`value` must be in an integer dtype's range; a kernel rounds it to a float dtype."""
    return Node(scalar_form(dtype), value=value)
