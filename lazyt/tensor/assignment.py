"""Writes into an existing tensor: `x[...] = e`, in-place operators and `out=`."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir import dtypes, layout, views
from lazyt.ir.node import DATA, VIEW, Form, Node, scalar
from lazyt.ir.ops import Op
from lazyt.ir.promotion import common_device, ufunc_signature
from lazyt.runtime.evaluate import materialized
from lazyt.runtime.pending import track
from lazyt.runtime.recording import Variable
from lazyt.runtime.tape import refuse_export
from lazyt.runtime.writes import write
from lazyt.tensor.operands import Operand, array_operand, host_array, is_large_and_bare, may_borrow, stacked
from lazyt.tensor.pointwise import promoted
from lazyt.tensor.tensor import Tensor, wrap


class _PlainOutput(Tensor):
    """Over an ndarray that was given as `out=`."""

    __slots__ = ()


def can_extend(target: Tensor) -> bool:
    """Whether a write to the whole of `target` may just become its new expression."""
    node = target._node
    return node.form.kind not in (DATA, VIEW) and not node.viewed


def runs_now(target: Tensor, values: Iterable[Any]) -> bool:
    """Whether a write happens at once, and so may borrow. Waiting would mean copying large bare arrays."""
    return not can_extend(target) or any(map(is_large_and_bare, values))


def destination(name: str, out: Any) -> Tensor:
    """The tensor behind an `out=` argument."""
    if isinstance(out, tuple) and len(out) == 1:
        (out,) = out
    if isinstance(out, np.ndarray):
        array, out = out, object.__new__(_PlainOutput)
        out._node = cpu.from_host(host_array(array))
    if not isinstance(out, Tensor):
        raise TypeError(f"{name}: out must be a tensor or a NumPy array, not {type(out).__name__}")
    check_writable(name, out._node)
    return out


def check_writable(name: str, node: Node) -> None:
    if node.form.is_scalar:
        raise TypeError(
            f"{name}: this {node.form.dtype} stands for a NumPy scalar, which cannot be written to"
        )
    if node.form.readonly:
        raise ValueError(f"{name}: the destination {node.form} is read-only")


def store(target: Tensor, value: Node) -> None:
    """Write a value that is known to fit."""
    if can_extend(target):
        target._node = views.shaped_like(value, target._node.form)
        track(target)
        return
    device = target._node.form.device
    if device.is_remote:
        device.write(target._node, value)
        return
    node = target._node = materialized(target._node)
    # `x[i] += 1` ends by assigning the updated view to itself.
    if not (value.form is node.form and value.buffer is node.buffer and value.value == node.value):
        write(node, value)
    if type(target) is _PlainOutput:
        refuse_export(node)


def _check_cast(name: str, result: Form | dtypes.DType, wanted: Form, casting: Any) -> None:
    if not np.can_cast(result.dtype if isinstance(result, Form) else result, wanted.dtype, casting):
        raise TypeError(f"{name}: cannot cast the result {result} to {wanted} with casting rule {casting!r}")


def check_result_dtype(
    op: Op, given: Sequence[Operand], target: Tensor, dtype: dtypes.DType | None = None
) -> None:
    """For an operation that has failed: NumPy reports a result that cannot be cast before other faults."""
    _check_cast(op.name, ufunc_signature(op, promoted(given), dtype)[-1], target._node.form, "same_kind")


def store_result(
    name: str, target: Tensor, result: Node, casting: Any = "same_kind", broadcasts: bool = True
) -> None:
    """Write an operation's result, by the rules of NumPy's `out=`."""
    form, wanted = result.form, target._node.form
    if form.device is not wanted.device:
        common_device(name, [wanted, form], None)
    if form.dtype is not wanted.dtype:
        _check_cast(name, form, wanted, casting)
    if form.shape != wanted.shape and not (
        broadcasts and layout.broadcast([form.shape, wanted.shape]) == wanted.shape
    ):
        raise ValueError(f"{name}: the result has shape {form.shape}, which does not fit the output {wanted}")
    store(target, result)


def with_out(name: str, result: Node, out: Any, casting: str = "same_kind", broadcasts: bool = True) -> Any:
    """The result as a new tensor, or else written to `out`, which is returned."""
    if out is None:
        return wrap(result)
    store_result(name, destination(name, out), result, casting, broadcasts)
    return out[0] if isinstance(out, tuple) else out


def _assigned_number(dtype: dtypes.DType, value: Any) -> Any:
    cell = np.empty(1, dtype)
    with np.errstate(all="ignore"):
        cell[:] = value
    return cell.item()


def assigned_node(target: Form, value: Any, borrow: bool = False) -> Node:
    """The right side of an assignment. Python's numbers are converted and checked as NumPy does."""
    if isinstance(value, Variable):
        return scalar(value.mapped(partial(_assigned_number, target.dtype)), target.dtype)
    if hasattr(value := stacked(value), "__array__") and not isinstance(value, np.generic):
        node = array_operand(value, target.device, borrow)
        common_device("assignment", [target, node.form], None)
        return node
    if isinstance(value, int | float | complex | np.number | np.bool_):
        return scalar(_assigned_number(target.dtype, value), target.dtype)
    dtypes.supported(np.asarray(value).dtype)  # with a dtype to convert to, NumPy would parse text
    return array_operand(host_array(value, target.dtype), target.device)


def assign(target: Tensor, value: Any, now: bool = False) -> None:
    """`target[...] = value`."""
    form = target._node.form
    check_writable("assignment", target._node)
    now = now or runs_now(target, [value])
    node = assigned_node(form, value, borrow=now and may_borrow([target]))
    shape = node.form.shape
    extra = max(0, len(shape) - len(form.shape))
    if layout.broadcast([shape, form.shape]) != (*[1] * extra, *form.shape):
        raise ValueError(f"assignment to {form}: could not broadcast input array from shape {shape}")
    store(target, views.reshaped(node, shape[extra:]) if extra else node)
    if now:
        target.eval()
