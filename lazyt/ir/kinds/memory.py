"""The kinds that compute nothing: leaves, views and stores.

Derivatives and `vmap` follow views and stores through memory, so these have no rules of their own.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from lazyt.ir.access import Read, Visit
from lazyt.ir.body import Body, Term
from lazyt.ir.kinds import Kind, never
from lazyt.ir.kinds.scatter import scatter_phrase
from lazyt.ir.phrases import ATOM, Phrase

if TYPE_CHECKING:
    from lazyt.ir.node import Form


class Leaf(Kind):
    reads = instructions = derivative = batched = never

    def cost(self, form: Form) -> int:
        return 0

    def notation(self, form: Form, arguments: list[Form]) -> Phrase:
        """Of positions. Data goes by its name, and a scalar by its value."""
        axes = _moving_axes(form)
        return Phrase(f"index{axes[0]}" if len(axes) == 1 and len(form.shape) > 1 else "index")


class Store(Kind):
    derivative = batched = never

    def cost(self, form: Form) -> int:
        return 0

    def reads(self, form: Form, visit: Visit) -> list[Read]:
        """Its loop follows the memory of its argument, as its own may have any strides."""
        return [Read(visit.slots[0], visit.access)]

    def instructions(self, form: Form, k: Body, terms: list[Term]) -> Term:
        return terms[0]

    def notation(self, form: Form, arguments: list[Form]) -> Phrase:
        return scatter_phrase(form) if form.scatters else Phrase("{}", (0,))


class View(Kind):
    """A real view of complex numbers shows one of their parts, which its offset tells."""

    derivative = batched = never

    def cost(self, form: Form) -> int:
        return 0

    def reads(self, form: Form, visit: Visit) -> list[Read]:
        return [Read(visit.slots[0], visit.access.moved(_whole_elements(form, visit.arguments[0])))]

    def instructions(self, form: Form, k: Body, terms: list[Term]) -> Term:
        return terms[0] if terms[0].dtype is form.dtype else k.part(terms[0], _part_name(form))

    def notation(self, form: Form, arguments: list[Form]) -> Phrase:
        (base,) = arguments
        whole = replace(form, dtype=base.dtype, offset=_whole_elements(form, base))
        part = "" if form.dtype is base.dtype else f".{_part_name(form)}"
        return Phrase("{}" + _view_suffix(whole, base) + part, (0,), needs=(ATOM,))


def _whole_elements(view: Form, base: Form) -> int:
    """The offset of the first element that it shows, or shows a part of."""
    return view.offset - view.offset % base.dtype.itemsize


def _part_name(view: Form) -> str:
    return "imag" if view.offset // view.dtype.itemsize % 2 else "real"


def _moving_axes(form: Form) -> list[int]:
    return [axis for axis, extent in enumerate(form.shape) if extent > 1 and form.strides[axis]]


def _view_suffix(view: Form, base: Form) -> str:
    """How to get a view from its base, which is dense. Empty if it shows the same."""
    if (subscript := _subscript(view, base)) is not None:
        return subscript
    if view.size == base.size and not view.offset and view.is_laid_out("C") and base.is_laid_out("C"):
        return f".reshape({', '.join(map(str, view.shape))})"
    return f".strided({', '.join(map(str, view.shape))})"


def _subscript(view: Form, base: Form) -> str | None:
    """Slices, and then a transpose and a broadcast, if those are enough."""
    if not view.size or not base.size:
        return None
    slowest_first = sorted(_moving_axes(base), key=lambda axis: -base.strides[axis])
    starts, rest = [0] * len(base.shape), view.offset
    for axis in slowest_first:
        starts[axis], rest = divmod(rest, base.strides[axis])
    items = [str(start) if extent > 1 else ":" for start, extent in zip(starts, base.shape, strict=True)]
    taken: list[int] = []
    for moving in _moving_axes(view):
        length, stride = view.shape[moving], view.strides[moving]
        along = next((axis for axis in slowest_first if not stride % base.strides[axis]), None)
        if along is None or along in taken:
            return None
        start, step, extent = starts[along], stride // base.strides[along], base.shape[along]
        last = start + step * (length - 1)
        if not 0 <= last < extent:
            return None
        first = "" if start == (0 if step > 0 else extent - 1) else start
        stop = last + (1 if step > 0 else -1) if 0 <= last + step < extent else ""
        items[along] = f"{first}:{stop}" + (f":{step}" if step != 1 else "")
        taken.append(along)
    while items and items[-1] == ":":
        items.pop()
    suffix = f"[{', '.join(items)}]" if items else ""
    if taken != sorted(taken):
        is_reversed = taken == sorted(taken, reverse=True)
        suffix += ".T" if is_reversed else f".transpose{tuple(map(sorted(taken).index, taken))}"
    if len(taken) < sum(extent > 1 for extent in view.shape):
        return f"{suffix}.broadcast_to({', '.join(map(str, view.shape))})"
    if not suffix and view.shape != base.shape:
        return f".reshape({', '.join(map(str, view.shape))})"
    return suffix
