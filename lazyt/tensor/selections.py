"""`x[mask]`, before anybody has asked for its length.

Until then it is all of `x` beside the mask. Arithmetic goes on with the whole, a reduction leaves out what
is not chosen, and `y[mask] = ...` stores where the mask is. Anything else makes it an ordinary tensor.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import ref

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir import views
from lazyt.ir.dtypes import DType
from lazyt.ir.graph import flatten
from lazyt.ir.node import DATA, POINTWISE, Form, Node, scalar
from lazyt.ir.ops import UFUNC_OPS
from lazyt.runtime.context import open_traces
from lazyt.runtime.evaluate import materialized, owner
from lazyt.runtime.handles import Handle
from lazyt.runtime.readers import addresses
from lazyt.runtime.recording import Variable
from lazyt.runtime.tape import open_tapes
from lazyt.tensor import operators, sparse_masks  # noqa: F401  (the first attaches what is wrapped here)
from lazyt.tensor.assignment import can_extend, store
from lazyt.tensor.index_maps import gather
from lazyt.tensor.library import library_call
from lazyt.tensor.pointwise import select
from lazyt.tensor.scatters import WORTH_A_KERNEL, Counted, can_compact, compaction, is_pending
from lazyt.tensor.tensor import Tensor, wrap

MAX_WAITING = 16  # selections of one thread; each keeps a whole array alive, however little it chooses
LONGEST_ROW = 16  # that a mask chooses lazily; of longer rows, it pays to read only the chosen ones
WIDE_ROW = 64  # bytes; to skip such a row is to skip a line of the cache
_SPARSE_ROWS = 4
_WORTH_FINDING = 1 << 20  # elements; a kernel has read fewer before the chosen ones could be found

_SLOT: Any = vars(Handle)["_node"]


class Chosen(NamedTuple):
    """Nobody else has these tensors, so only the selection's own operators write to them."""

    whole: Tensor
    mask: Tensor  # over the whole's first axes; at most one more follows

    @property
    def row_rank(self) -> int:
        return self.whole.ndim - self.mask.ndim

    @property
    def where(self) -> Tensor:
        return self.mask[..., None] if self.row_rank else self.mask

    def has_few_wide_rows(self) -> bool:
        """Whether copying them is quicker than reading all. A trace must not depend on how many they are."""
        whole = _original(self.whole._node)
        is_in_memory = whole.form.kind is DATA and whole.form.device is cpu and not open_traces
        if not is_in_memory or whole.form.nbytes < WIDE_ROW * max(self.mask.size, WORTH_A_KERNEL // 8):
            return False
        return bool(np.count_nonzero(self.mask.numpy()) * _SPARSE_ROWS < self.mask.size)


class Selection(Tensor):
    """Its slot holds a `Chosen`. Asking for its node compacts that, and changes its class."""

    __slots__ = ()

    @property
    def _node(self) -> Node:
        if state := chosen(self):
            node = _compacted(state)
            if chosen(self):  # else another thread was quicker
                self._node = node
        return _SLOT.__get__(self)

    @_node.setter
    def _node(self, node: Node) -> None:
        _SLOT.__set__(self, node)
        self.__class__ = Tensor  # type: ignore[assignment]

    @property
    def dtype(self) -> DType:
        return state.whole.dtype if (state := chosen(self)) else self._node.form.dtype

    @property
    def ndim(self) -> int:
        return 1 + state.row_rank if (state := chosen(self)) else len(self._node.form.shape)

    def astype(self, dtype: Any, *args: Any, **keywords: Any) -> Tensor:
        result = None if args or keywords else on_wholes(lambda whole: whole.astype(dtype), [self])
        return Tensor.astype(self, dtype, *args, **keywords) if result is None else result


def chosen(value: Any) -> Chosen | None:
    state = _SLOT.__get__(value) if type(value) is Selection else None
    return state if type(state) is Chosen else None


class _Waiting(threading.local):
    def __init__(self) -> None:
        self.selections: deque[ref[Tensor]] = deque()

    def add(self, selection: Selection) -> None:
        self.selections.append(ref(selection))
        if len(self.selections) > MAX_WAITING:
            self.selections = deque(each for each in self.selections if chosen(each()))
        while len(self.selections) > MAX_WAITING:
            if (oldest := self.selections.popleft()()) is not None:
                oldest.eval()


_waiting = _Waiting()


def _selection(state: Chosen) -> Selection:
    selection = object.__new__(Selection)
    _SLOT.__set__(selection, state)
    if not open_traces and state.whole._node.form.device.can_evaluate:
        _waiting.add(selection)
    return selection


def can_wait(source: Form, mask: Form) -> bool:
    rank, row = len(mask.shape), source.shape[len(mask.shape) :]
    is_plain = not (source.swapped or source.device.is_remote or open_tapes())
    fits = rank > 0 and source.shape[:rank] == mask.shape and len(row) <= 1 and sum(row) <= LONGEST_ROW
    return is_plain and fits and source.size > 0


def selected(source: Node, mask: Node) -> Tensor:
    """What a sparse mask chooses is found at once. A trace must not depend on how many elements that is."""
    form = mask.form
    is_known = form.kind is DATA and form.device is cpu and form.size >= _WORTH_FINDING and not open_traces
    if is_known and source.form.shape == form.shape and sparse_masks.looks_sparse(cpu.to_host(mask)):
        return wrap(_few_chosen(source, mask))
    return _selection(_over_copies(source, mask))


def _few_chosen(whole: Node, mask: Node) -> Node:
    """Work that is pending on the whole is done only for them."""
    if not is_pending([whole]):
        return library_call("getitem", (wrap(whole), wrap(mask)), find=lambda xp: by_library)._node
    places = library_call("flatnonzero", (wrap(mask),), find=lambda xp: sparse_masks.flatnonzero)
    indices = []
    for extent in whole.form.shape[:0:-1]:
        places, index = divmod(places, extent)
        indices.append(index._node)
    return materialized(
        gather(whole, [None] * len(whole.form.shape), [places._node, *indices[::-1]], places.shape, (0,))
    )


def _over_copies(source: Node, mask: Node) -> Chosen:
    """The copies cost nothing unless their originals are written to."""
    return Chosen(wrap(views.copied(source)), wrap(views.copied(mask)))


def _original(node: Node) -> Node:
    """Looking through pending copies."""
    form, args = node.form, node.args
    is_copy = form.kind is POINTWISE and form.op == "cast" and len(args) == 1 and args[0].form.device
    is_alike = is_copy and (args[0].form.dtype, args[0].form.shape) == (form.dtype, form.shape)
    return _original(args[0]) if is_alike else node


def _are_equal(first: Node, second: Node) -> bool:
    """Whether they are the same work on the same memory and numbers."""
    first, second = _original(first), _original(second)
    if first is second:
        return True
    (nodes, key, _), (others, other_key, _) = flatten([first]), flatten([second])
    return key == other_key and all(
        a.value is b.value or (not isinstance(a.value, Variable) and repr(a.value) == repr(b.value))
        for a, b in zip(nodes, others, strict=True)
    )


def by_library(array: Any, mask: Any) -> Any:
    if (
        type(array) is np.ndarray
        and array.flags.c_contiguous
        and mask.shape == array.shape[: mask.ndim] != ()
    ):
        rows = array.reshape(mask.size, *array.shape[mask.ndim :])
        return rows.take(sparse_masks.flatnonzero(mask), axis=0)  # the same, copied several times as fast
    return array[mask]


def _compacted(state: Chosen) -> Node:
    whole, mask = _original(state.whole._node), _original(state.mask._node)
    fuses = is_pending([whole])
    if (
        can_compact(whole.form, whole.form.dtype)
        and not state.row_rank
        and (fuses or whole.form.size >= WORTH_A_KERNEL)
    ):
        counted, is_long = Counted(mask), whole.form.device is cpu and whole.form.size >= _WORTH_FINDING
        if counted.is_sparse and (is_long or not fuses):
            return _few_chosen(whole, counted.mask)
        if counted.is_sparse:  # so that costly work is skipped
            whole = select(counted.mask, whole, scalar(0, whole.form.dtype))
        return counted.compacted([whole])[0]
    return library_call("getitem", (wrap(whole), wrap(mask)), find=lambda xp: by_library)._node


def as_planned(value: Any) -> Any:
    """For `explain`, which runs nothing: a selection as its compaction, were everything chosen."""
    if not (state := chosen(value)) or state.row_rank:
        return value
    if not can_compact(form := state.whole._node.form, form.dtype):
        return value
    starts = form.device.from_host(np.zeros(1, np.int64))
    return wrap(compaction(state.mask._node, state.whole._node, starts, form.size))


def on_wholes(function: Callable[..., Any], args: Sequence[Any]) -> Any:
    """The selection that an element-by-element function gives, or None if only compacted operands will do."""
    states = [chosen(each) for each in args]
    first = next(filter(None, states), None)
    if first is None or (open_traces and open_tapes()):  # a derivative must not meet the other elements
        return None
    for arg, state in zip(args, states, strict=True):
        if state and (state.row_rank != first.row_rank or not _are_equal(state.mask._node, first.mask._node)):
            return None
        is_number = arg is None or isinstance(arg, int | float | np.number | np.bool_ | Variable)
        if not (state or is_number or (type(arg) in (Tensor, np.ndarray) and arg.ndim <= first.row_rank)):
            return None
    try:
        whole = function(*(state.whole if state else arg for arg, state in zip(args, states, strict=True)))
    except (ArithmeticError, TypeError, ValueError):  # the chosen elements may be fine, and else will say so
        return None
    if whole is first.whole:
        return args[0]  # an operator in place
    is_plain = type(whole) is Tensor and can_wait(whole._node.form, first.mask._node.form)
    return _selection(Chosen(whole, first.mask)) if is_plain else None


def _wrap_operator(name: str) -> None:
    ordinary = getattr(Tensor, name)

    def method(*args: Any) -> Any:
        result = on_wholes(ordinary, args)
        return ordinary(*args) if result is None else result

    setattr(Selection, name, method)


for _op in UFUNC_OPS:
    for _name in (f"__{prefix}{_op.operator}__" for prefix in ("", "r", "i") if _op.operator):
        if _name in vars(Tensor):
            _wrap_operator(_name)


def assign_selection(target: Tensor, mask: Node, value: Any) -> bool:
    """`target[mask] = value` as one predicated store, if `value` was chosen by the same mask."""
    state, form = chosen(value), target._node.form
    if not state or state.whole.shape != form.shape or not _are_equal(state.mask._node, mask):
        return False
    whole, own_mask = state.whole._node, state.mask._node
    where = views.reshaped(mask, (*mask.form.shape, 1)) if state.row_rank else mask
    result = select(where, views.copied(whole, form.dtype), target._node)
    if can_extend(target) or whole.form.dtype is not form.dtype or _may_overlap(target._node, mask):
        store(target, result)
        return True
    # Afterwards the target has the chosen values, so the write need not save them for `value`.
    key, state = wrap(mask), None
    _SLOT.__set__(value, Chosen(target, key))
    try:
        store(target, result)
        whole, own_mask = target._node, key._node
    finally:
        _SLOT.__set__(value, _over_copies(whole, own_mask))
    return True


def _may_overlap(target: Node, mask: Node) -> bool:
    if owner(target).form.kind is not DATA or owner(mask).form.kind is not DATA:
        return owner(target) is owner(mask)
    written, read = addresses(target), addresses(mask)
    return read.start < written.stop and written.start < read.stop
