"""Builds scatters, which only the CPU has kernels for, and compactions."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir import views
from lazyt.ir.dtypes import BOOL, FLOAT16, INT64, DType
from lazyt.ir.layout import Order
from lazyt.ir.node import DATA, SCATTER, Form, Node, computed_form, derived
from lazyt.ir.scatters import COMPACT, GRAIN, part_length
from lazyt.runtime.evaluate import evaluate, materialized, owner
from lazyt.runtime.recording import outside_kernels
from lazyt.runtime.writes import write_scattered
from lazyt.tensor.checks import as_length
from lazyt.tensor.sparse_masks import is_sparse

WORTH_A_KERNEL = 1 << 15  # elements that are in memory; the library is as quick with fewer


def has_kernel(form: Form, *dtypes: DType) -> bool:
    """Whether a kernel can scatter elements of these dtypes to the places that `form` describes."""
    return (form.device is cpu or form.device.notes_checks) and can_compact(form, *dtypes)


def can_compact(form: Form, *dtypes: DType) -> bool:
    return (
        not form.device.is_remote
        and form.size > 1
        and not any(each.kind == "c" or each is FLOAT16 for each in dtypes)
    )


def is_pending(nodes: Iterable[Node]) -> bool:
    """Whether some would have to be stored for the library."""
    return any(
        node.form.size > 1 and (owner(node).args or not node.form.device.can_evaluate) for node in nodes
    )


def _alike(shape_of: Node, order: Order, *pairs: tuple[Node, DType]) -> list[Node]:
    form = shape_of.form
    return [views.converted(node, dtype, form.shape, order, device=form.device) for node, dtype in pairs]


def tally(op: str, places: Node, values: Node, dtype: DType, length: int, in_any_order: bool = False) -> Node:
    """For each of `length` places, the values that belong there, combined. Others are dropped."""
    order = places.form.order("K" if in_any_order else "C")
    form = computed_form(SCATTER, op, (INT64, dtype), dtype, (length,), (0,), places.form.device)
    return derived(form, *_alike(places, order, (places, INT64), (values, dtype)))


def scatter_into(target: Node, op: str, places: Node, values: Node, dtype: DType) -> None:
    """In NumPy's order. `places` count elements from the lowest address of the data `target`."""
    (low, high), size = target.form.span, target.form.dtype.itemsize
    memory = views.view(target, ((high - low) // size,), (size,), low)
    write_scattered(memory, op, *_alike(places, places.form.order("C"), (places, INT64), (values, dtype)))


def _part_starts(xp: Any, mask: Any) -> Any:
    """The position of each part's first chosen element, and then the count of all."""
    flat = mask.reshape(-1)
    if xp is np:
        length = part_length(flat.size)
        counts = [int(np.count_nonzero(flat[at : at + length])) for at in range(0, flat.size, length)]
        return np.cumsum([0, *counts], dtype=INT64)
    padded = xp.zeros((1 - -flat.size // GRAIN) * GRAIN, BOOL)
    padded[GRAIN : GRAIN + flat.size] = flat
    return xp.cumsum(xp.sum(padded.reshape(-1, GRAIN), axis=1, dtype=INT64))


def _count_in_parts(mask: Node) -> list[Node]:
    device = mask.form.device
    starts = device.from_array(device.call_library(_part_starts, device.to_array(mask)))
    return [starts, as_length(int(device.to_host(views.indexed(starts, (-1,))[0])))]


class Counted:
    """A mask in memory, and how many elements it chooses. A replay finds out if that has changed."""

    def __init__(self, mask: Node) -> None:
        form = mask.form
        is_ready = form.kind is DATA and form.dtype is BOOL and form.is_laid_out("C")
        self.mask = mask if is_ready else materialized(views.copied(mask, BOOL, "C"))
        self._starts, chosen = outside_kernels(_count_in_parts, self.mask)
        self.count = chosen.form.size

    @property
    def is_sparse(self) -> bool:
        """Then the library is quicker, as it visits only what is chosen."""
        return is_sparse(self.count, self.mask.form.size)

    def compacted(self, sources: Sequence[Node]) -> list[Node]:
        """The chosen elements of each, in C order, as data. The sources are broadcast to the mask."""
        nodes = [compaction(self.mask, source, self._starts, self.count) for source in sources]
        evaluate(nodes)
        return nodes


def compaction(mask: Node, source: Node, starts: Node, count: int) -> Node:
    dtype, order = source.form.dtype, mask.form.order("C")
    form = computed_form(SCATTER, COMPACT, (), dtype, (count,), (0,), mask.form.device)
    return derived(form, *_alike(mask, order, (mask, BOOL), (source, dtype)), starts)
