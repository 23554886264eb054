"""`x[key]` and `x[key] = value`.

Integers, slices, None and `...` give views, integer arrays fused gathers and scatters, and one mask a
selection. Masks beside other indices go to the library.
"""

import operator
from math import prod
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.functions.gathers import checked_positions, gathered, index_node
from lazyt.ir import dtypes, layout, views
from lazyt.ir.dtypes import BOOL, INT64
from lazyt.ir.layout import Strides
from lazyt.ir.node import DATA, FORM_CACHE_SIZE, VIEW, Form, Node, index_form, scalar, scalar_snapshot_form
from lazyt.ir.scatters import ASSIGN
from lazyt.ir.templates import remember
from lazyt.runtime.context import active
from lazyt.runtime.evaluate import materialized
from lazyt.runtime.journals import is_batched
from lazyt.runtime.tape import tapes_over
from lazyt.tensor.assignment import assign, assigned_node, check_writable, store
from lazyt.tensor.checks import Check, check_range, postponed, settle
from lazyt.tensor.index_maps import positions
from lazyt.tensor.library import library_call
from lazyt.tensor.pointwise import select
from lazyt.tensor.scatters import has_kernel, is_pending, scatter_into
from lazyt.tensor.selections import LONGEST_ROW, assign_selection, by_library, can_wait, selected
from lazyt.tensor.tensor import Tensor, computed, method, stored, wrap


def parsed(key: Any, source: Form) -> tuple[tuple[Any, ...], bool]:
    """The key's items, with a node for each array among them, and whether there is no array."""
    items = key if isinstance(key, tuple) else (key,)
    for item in items:
        if type(item) not in (int, slice) and item is not None and item is not ...:
            # A trace cannot know where a view starts, but one element is a copy, and can be gathered.
            gathers = (
                bool(active.get().recording)
                and len(items) == len(source.shape)
                and all(map(_is_single, items))
            )
            items = tuple(_parsed_item(each, source, gathers) for each in items)
            return items, not any(isinstance(each, Node) for each in items)
    return items, True


def _is_single(item: Any) -> bool:
    return type(item) is int or getattr(item, "ndim", None) == 0


def _parsed_item(item: Any, source: Form, gathers: bool) -> Any:
    if type(item) in (int, slice) or item is None or item is ...:
        return item
    if isinstance(item, Tensor):
        is_integer = item._node.form.is_scalar and item.dtype.kind in "iu"
        is_known = is_integer and not (gathers or is_batched(item._node))
        return operator.index(item) if is_known else _array(item, source)
    if isinstance(item, bool | np.bool_ | np.ndarray) or not hasattr(item, "__index__") or np.ndim(item):
        return _array(item, source)
    return operator.index(item)


def _array(item: Any, source: Form) -> Node:
    if not isinstance(item, Tensor) and not hasattr(item, "__cuda_array_interface__"):
        array = np.asanyarray(item)
        if array.dtype.kind not in "biu" and (array.size or isinstance(item, np.ndarray)):
            raise IndexError(
                f"valid indices of {source} are integers, slices, `...`, None, and integer or bool arrays"
            )
    return index_node("index", item, source)


def _current(tensor: Tensor) -> Node:
    """Its node, as data if it is a view of something that has been evaluated since."""
    node = tensor._node
    return materialized(node) if node.form.kind is VIEW and not node.args[0].args else node


def _has_batched(items: tuple[Any, ...]) -> bool:
    return any(map(is_batched, index_arrays(items)))


def _is_mask(item: Any) -> bool:
    return isinstance(item, Node) and item.form.dtype is BOOL


def _checked(form: Form, items: tuple[Any, ...]) -> list[tuple[int, Any]]:
    """Each item with its first axis, `...` spelled out, and the arrays checked against their axes."""
    widths = [
        len(item.form.shape) if _is_mask(item) else int(item is not None and item is not ...)
        for item in items
    ]
    missing = len(form.shape) - sum(widths)
    if missing < 0:
        raise IndexError(f"too many indices for {form}: {sum(widths)} were indexed")
    if sum(item is ... for item in items) > 1:
        raise IndexError(f"an index of {form} can only have a single ellipsis ('...')")
    has_empty = any(isinstance(item, Node) and not item.form.size for item in items)
    result: list[tuple[int, Any]] = []
    axis = 0
    for item, width in zip(items, widths, strict=True):
        if item is ...:
            width = missing
            result += [(axis + number, slice(None)) for number in range(missing)]
        elif _is_mask(item) and item.form.size and item.form.shape != form.shape[axis : axis + width]:
            raise IndexError(f"the boolean index {item.form} did not match {form} from axis {axis} on")
        elif isinstance(item, Node) and not _is_mask(item):
            result.append((axis, checked_positions("index", item, form, axis, has_empty)))
        else:
            result.append((axis, item))
        axis += width
    return result


def _numpy_getitem(array: Any, key: Any) -> Any:
    is_one_mask = len(key) == 1 and np.shape(key[0]) == np.shape(array)[:1] != ()
    return by_library(array, key[0]) if is_one_mask else array[key]


def _selected(source: Tensor, items: tuple[Any, ...]) -> Tensor:
    arguments = source, _for_library(items)
    return library_call(
        "getitem", arguments, find=lambda xp: _numpy_getitem if xp is np else operator.getitem
    )


def _scatter(target: Tensor, items: tuple[Any, ...], value: Tensor) -> None:
    arguments = target, _for_library(items), value
    library_call("setitem", arguments, find=lambda xp: operator.setitem, writes=[target])


def _numbered(form: Form) -> Tensor:
    """Each element's position in C order."""
    return wrap(views.reshaped(positions(form.size, 0, 1, form.device), form.shape))


def _for_library(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(wrap(item) if isinstance(item, Node) else item for item in items)


def _gather(source: Node, items: tuple[Any, ...]) -> Node:
    checked = [item for _, item in _checked(source.form, items)]
    node, _ = views.indexed(
        source, tuple(slice(None) if isinstance(item, Node) else item for item in checked)
    )
    remaining = [item for item in checked if type(item) is not int]
    indices = {axis: item for axis, item in enumerate(remaining) if isinstance(item, Node)}
    # The arrays' axes stay in place only if they, and any integers, stand together in the key.
    advanced = [number for number, item in enumerate(items) if isinstance(item, Node | int)]
    together = advanced[-1] - advanced[0] < len(advanced)
    arrays = [item.form for item in items if isinstance(item, Node)]
    return gathered("index", node, indices, min(indices) if together else 0, arrays)


def _lone_mask(items: tuple[Any, ...]) -> Node | None:
    """The mask of `x[mask]`, or of `x[mask, :]`."""
    takes_the_rest = all(item is ... or (type(item) is slice and item == slice(None)) for item in items[1:])
    return items[0] if _is_mask(items[0]) and takes_the_rest else None


def index_arrays(items: tuple[Any, ...]) -> list[Node]:
    """Those of a key, unless one is a mask."""
    return [] if any(map(_is_mask, items)) else [item for item in items if isinstance(item, Node)]


def can_scatter_into(form: Form) -> bool:
    size = form.dtype.itemsize
    has_places = not any(stride % size for stride in form.strides) and not form.swapped
    is_plain = has_places and not layout.may_overlap_itself(form.shape, form.strides, size)
    return is_plain and has_kernel(form, form.dtype)


def places_of(form: Form, items: tuple[Any, ...], steps: Strides) -> Node:
    """For each element that a key selects, the sum of its positions on the axes times their `steps`."""
    if steps == (1,) and len(items) == 1:
        return _checked(form, items)[0][1]
    leaf = Node(index_form(form.shape, steps))
    return _gather(views.converted(leaf, INT64, form.shape, form.order("C"), device=form.device), items)


def places_in_memory(form: Form, items: tuple[Any, ...]) -> Node:
    """Counted in elements from the lowest address. The key must have been checked."""
    size = form.dtype.itemsize
    with postponed([]):
        places = places_of(form, items, tuple(stride // size for stride in form.strides))
    return (wrap(places) - form.span[0] // size)._node if form.span[0] else places


# By the source's form and the key: the view's form, and how far its data starts from the source's.
_slices: dict[tuple[Any, ...], tuple[Form, int]] = {}


@method("__getitem__")
def _get(self: Tensor, key: Any) -> Tensor:
    """The short path, for a view that has been taken before."""
    source = self._node
    spelled: list[Any] = [source.form]
    for item in key if type(key) is tuple else (key,):
        if type(item) is slice:
            start, stop, step = item.start, item.stop, item.step
            if not (
                (start is None or type(start) is int)
                and (stop is None or type(stop) is int)
                and (step is None or type(step) is int)
            ):
                return _any_item(self, key)
            spelled.append((start, stop, step))
        elif type(item) is int or item is None or item is ...:
            spelled.append(item)
        else:
            return _any_item(self, key)
    known = _slices.get(signature := tuple(spelled))
    if known is None or source.form is not spelled[0]:  # another thread may have evaluated it
        result = _any_item(self, key)
        form = result._node.form
        if source.form is spelled[0] and source.form.kind is not VIEW and source.form.shape and form.shape:
            remember(_slices, signature, (form, result._node.value - source.value), FORM_CACHE_SIZE)
        return result
    form, offset = known
    if form.kind is DATA:
        return stored(form, source.value + offset, source.buffer)
    source.viewed = True
    return computed(form, (source,), source.depth + 1)


def _any_item(self: Tensor, key: Any) -> Tensor:
    source = _current(self)
    items, is_basic = parsed(key, source.form)
    if any(map(_is_mask, items)):
        _checked(source.form, items)
        if source.form.dtype.kind in "fc" and tapes_over(source):  # as a gather, it has a derivative
            return self.reshape(-1)[_selected(_numbered(source.form), items)]
        if (mask := _lone_mask(items)) and can_wait(source.form, mask.form):
            return selected(source, mask)
        return _selected(self, items)
    was_viewed = source.viewed
    node, is_element = views.indexed(source, items) if is_basic else (_gather(source, items), False)
    if is_element or not is_basic:
        source.viewed = was_viewed  # a copy shares no memory
    if not is_element:
        # In `vmap`, a row that differs between examples cannot be a view, and a write to it would be lost.
        is_row = not is_basic and node.form.shape and all(each.form.is_scalar for each in index_arrays(items))
        return wrap(views.broadcast_to(node, node.form.shape) if is_row and _has_batched(items) else node)
    form = node.form
    if form.kind is not DATA or form.device is not cpu or active.get().recording or tapes_over(node):
        return wrap(views.converted(node, form.dtype, (), (), is_scalar=True))
    node = cpu.from_host(cpu.to_host(node), copy=True)
    node.form = scalar_snapshot_form(node.form)
    return wrap(node)


@method("__setitem__")
def _set(self: Tensor, key: Any, value: Any) -> None:
    form = self._node.form
    if form.is_scalar and isinstance(key, Tensor) and key.dtype == BOOL:
        # The Array API has no scalars, and code for it sets a 0-d result through a mask.
        array = wrap(views.converted(self._node, self.dtype, (), ()))
        array[key] = value
        self._node = array[()].eval()._node
        return
    check_writable("assignment", self._node)
    items, is_basic = parsed(key, form)
    if not is_basic:
        if mask := _lone_mask(items):
            _checked(form, items)
        if not (mask and assign_selection(self, mask, value)):
            _set_by_arrays(self, items, assigned_node(form, value))
        return
    if isinstance(value, Tensor) and value._node.form.is_scalar and form.dtype.kind == "i":
        _check_fits(value, form)
    if views.selects_everything(form, items):
        assign(self, value)
    else:
        node, is_element = views.indexed(_current(self), items)
        if is_element and np.ndim(value):
            raise ValueError(f"assignment to one element of {form}: the value is a sequence")
        assign(wrap(node), value)


def _check_fits(value: Tensor, target: Form) -> None:
    """NumPy refuses a scalar that a signed integer cannot hold, though it wraps an array."""
    form = value._node.form
    if form.dtype.kind == "c" or np.can_cast(form.dtype, target.dtype) or target.device.is_symbolic:
        return

    def check(number: int, _: int) -> None:
        if number not in dtypes.integer_range(target.dtype):
            raise OverflowError(f"assignment to {target}: {number} is out of bounds for {target.dtype}")

    check_range(value.eval()._node, check)


def _set_by_kernel(target: Tensor, items: tuple[Any, ...], value: Node) -> bool:
    """One thread stores in NumPy's order, so this pays only by what it fuses. Long rows are better copied."""
    form, arrays = target._node.form, index_arrays(items)
    is_differentiated = form.dtype.kind in "fc" and tapes_over(target._node, value)
    if is_differentiated or not (arrays and can_scatter_into(form) and is_pending([value, *arrays])):
        return False
    checks: list[Check] = []
    with postponed(checks):
        _checked(form, items)
    places = places_in_memory(form, items)
    common = layout.broadcast(each.form.shape for each in arrays)
    assert common is not None
    fits = layout.broadcast([value.form.shape, places.form.shape]) == places.form.shape
    if not (fits and has_kernel(places.form, value.form.dtype)) or places.form.size > LONGEST_ROW * prod(
        common
    ):
        return False
    settle(checks)
    scatter_into(target.eval()._node, ASSIGN, places, value, form.dtype)
    return True


def _set_by_arrays(target: Tensor, items: tuple[Any, ...], value: Node) -> None:
    if _set_by_kernel(target, items, value):
        return
    form = target._node.form
    checked = _checked(form, items)
    arrays = [(axis, item) for axis, item in checked if not (type(item) is slice and item == slice(None))]
    axis, mask = arrays[0]
    if len(arrays) == 1 and _is_mask(mask) and mask.form.size:
        trailing = form.shape[axis + len(mask.form.shape) :]
        # Every selected element gets the same value, so this is pointwise.
        if layout.broadcast([value.form.shape, trailing]) == trailing:
            mask = views.reshaped(mask, (*mask.form.shape, *[1] * len(trailing)))
            value = views.converted(
                value, form.dtype, value.form.shape, value.form.order(), device=form.device
            )
            store(target, select(mask, value, target._node))
            return
    # The copy is converted by our rules, and cannot overlap the target.
    value = views.converted(value, form.dtype, value.form.shape, value.form.order(), device=form.device)
    if not (form.dtype.kind in "fc" and value.form.size and tapes_over(target._node, value)):
        _scatter(target, items, wrap(value))
        return
    # Scatter only where each element comes from, and the write has a derivative.
    origins = wrap(views.shaped_like(scalar(-1, INT64), _numbered(form)._node.form)).copy()
    _scatter(origins, items, _numbered(value.form))
    store(target, select((origins >= 0)._node, wrap(value).reshape(-1)[origins]._node, target._node))
