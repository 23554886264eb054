"""Setting elements to one value."""

from typing import Any

from lazyt.functions.gathers import index_node
from lazyt.functions.reductions import checked_axis
from lazyt.ir import views
from lazyt.ir.node import Form
from lazyt.tensor.assignment import assign
from lazyt.tensor.operands import array_node, number
from lazyt.tensor.registry import calls_library
from lazyt.tensor.tensor import Tensor, method, wrap

_MOST_POSITIONS = 1 << 24  # on a cluster, where they pass through the client


def _scalar(name: str, value: Any) -> Any:
    """A 0-d tensor stays lazy."""
    return (
        value if isinstance(value, Tensor) and not value.ndim else number(name, "the value", value, "biufc")
    )


@method("fill", "fill_")
def fill(self: Tensor, value: Any) -> Tensor:
    """Set every element to a scalar, in place. Returns this tensor."""
    assign(self, _scalar("fill", value))
    return self


@method()
def index_fill_(self: Tensor, axis: int, index: Any, value: Any) -> Tensor:
    """Set the slices at `index` along `axis` to a scalar, in place. Returns this tensor."""
    axis, value = checked_axis("index_fill", self._node, axis), _scalar("index_fill", value)
    positions = index_node("index_fill", index, self._node.form)
    if positions.form.dtype.kind not in "iu" or len(positions.form.shape) > 1:
        raise IndexError(f"index_fill: the index must be a vector of integers, not {positions.form}")
    chosen = wrap(views.reshaped(positions, (-1,)))
    if self._node.form.device.is_remote:
        chosen = _as_mask(chosen, self._node.form, axis)
        if not self.size:
            return self
    self[(*[slice(None)] * axis, chosen)] = value
    return self


def _as_mask(index: Tensor, form: Form, axis: int) -> Tensor:
    """A cluster cannot scatter, but a write through a mask is pointwise."""
    if index.size > _MOST_POSITIONS:
        raise form.device.lacks(f"index_fill with more than {_MOST_POSITIONS:,} positions")
    positions, extent = index.numpy(), form.shape[axis]
    for extreme in (int(positions.min()), int(positions.max())) if positions.size else ():
        if not -extent <= extreme < extent:
            raise IndexError(
                f"index_fill({form}): index {extreme} is out of bounds for axis {axis} with size {extent}"
            )
    return wrap(form.device.marks(positions.astype("int64") % max(extent, 1), extent))


@calls_library
@method()
def index_fill(x: Any, /, axis: int, index: Any, value: Any) -> Tensor:
    """A copy with the slices at `index` along `axis` set to a scalar."""
    return index_fill_(wrap(views.copied(array_node(x))), axis, index, value)
