"""`x[key]` and `x[key] = value`. Integers, slices, None and `...` are views; NumPy does the rest."""

import operator
from typing import Any

import numpy as np

from lazyt.api.assignment import assign, check_writable
from lazyt.api.library import library_call
from lazyt.api.tensor import Tensor, method, wrap
from lazyt.ir import views
from lazyt.ir.node import DATA, VIEW, Node, scalar_snapshot_form
from lazyt.runtime.cpu import cpu
from lazyt.runtime.evaluate import materialized


def _basic(key: Any) -> tuple[Any, ...] | None:
    items = []
    for item in key if isinstance(key, tuple) else (key,):
        if type(item) not in (int, slice) and item is not None and item is not ...:
            is_scalar = (
                item._node.form.is_scalar
                if isinstance(item, Tensor)
                else not isinstance(item, np.ndarray | bool)
            )
            if (
                not is_scalar
                or not hasattr(item, "__index__")
                or getattr(item, "dtype", np.dtype(int)).kind not in "iu"
            ):
                return None
            item = operator.index(item)
        items.append(item)
    return tuple(items)


def _current(tensor: Tensor) -> Node:
    """Its node, as data if it is a view of something that has been evaluated since."""
    node = tensor._node
    return materialized(node) if node.form.kind is VIEW and not node.args[0].args else node


@method("__getitem__")
def _get(self: Tensor, key: Any) -> Tensor:
    basic = _basic(key)
    if basic is None:
        return library_call(lambda xp, *args: operator.getitem(*args), self, key)
    source = _current(self)
    was_viewed = source.viewed
    node, is_element = views.indexed(source, basic)
    if not is_element:
        return wrap(node)
    source.viewed = was_viewed  # a snapshot shares no memory
    form = node.form
    if form.kind is not DATA or form.device is not cpu:
        return wrap(views.converted(node, form.dtype, (), (), is_scalar=True))
    node = form.device.from_host(form.device.to_host(node), copy=True)
    node.form = scalar_snapshot_form(node.form)
    return wrap(node)


@method("__setitem__")
def _set(self: Tensor, key: Any, value: Any) -> None:
    check_writable("assignment", self._node)
    basic = _basic(key)
    if basic is None:
        library_call(lambda xp, *args: operator.setitem(*args), self, key, value, writes=[self])
        return
    if views.selects_everything(self._node.form, basic):
        assign(self, value)
        return
    node, is_element = views.indexed(_current(self), basic)
    if is_element and np.ndim(value):
        raise ValueError(f"assignment to one element of {self._node.form}: the value is a sequence")
    assign(wrap(node), value)
