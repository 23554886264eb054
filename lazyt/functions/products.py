"""Products of vectors, matrices and tensors. `fused_products.py` chooses those that are fused."""

from functools import lru_cache
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from lazyt.functions.fused_products import for_dot, for_einsum, for_inner, for_matmul, for_tensordot, fused
from lazyt.functions.inspection import ndim, result_type
from lazyt.functions.joining import stack
from lazyt.functions.reductions import checked_axis
from lazyt.functions.views import check_rank, diagonal, moveaxis, ravel, reshape
from lazyt.ir import dtypes, layout, views
from lazyt.ir.dtypes import FLOAT16, FLOAT32
from lazyt.ir.node import CALL, FORM_CACHE_SIZE, Form, Node, computed_form
from lazyt.runtime.calls import note_origin
from lazyt.runtime.evaluate import evaluate
from lazyt.tensor.assignment import check_writable
from lazyt.tensor.evaluation import eval
from lazyt.tensor.library import call, delivered, described, tensors
from lazyt.tensor.operands import array_node, device_among, is_array_like
from lazyt.tensor.registry import calls_library, fuses, fuses_if_small
from lazyt.tensor.tensor import Tensor, method, wrap

_LABELS = ascii_uppercase + ascii_lowercase


@fuses_if_small
def matmul(x1: Any, x2: Any, /, out: Any = None, *, dtype: Any = None) -> Tensor:
    """The matrix product, broadcast over the leading axes; also `x1 @ x2`."""
    if dtype is not None:
        return delivered("matmul", call("matmul", x1, x2, dtype=dtypes.supported(dtype)), out)
    are_tensors = type(x1) is type(x2) is Tensor
    a, b = operands = (x1, x2) if are_tensors else tensors(x1, x2, borrow=True)
    if (result := fused(for_matmul, (x1, x2), operands, has_rule=True)) is not None:
        return delivered("matmul", result, out)
    if are_tensors and (a._node.args or b._node.args):
        eval(a, b)
    if are_tensors and (form := _product_form(a._node.form, b._node.form)):
        node = Node(form, (a._node, b._node), 1)
        evaluate((node,))  # at its line, like any library call, so lent memory may change afterwards
        note_origin(node.buffer, "matmul")
        return delivered("matmul", wrap(node), out)
    return delivered("matmul", call("matmul", a, b), out)


@lru_cache(maxsize=FORM_CACHE_SIZE)
def _product_form(a: Form, b: Form) -> Form | None:
    """For vectors and matrices whose product cannot fail. The library works out all other cases."""
    if not (0 < len(a.shape) <= 2 and 0 < len(b.shape) <= 2 and a.shape[-1] == b.shape[0]):
        return None
    if a.device is not b.device or a.device.is_remote or a.device.is_symbolic or not (a.size and b.size):
        return None
    shape, dtype = a.shape[:-1] + b.shape[1:], dtypes.supported(np.result_type(a.dtype, b.dtype))
    return computed_form(CALL, "matmul", (), dtype, shape, layout.c_order(len(shape)), a.device, not shape)


@method("__matmul__")
def _matmul(self: Tensor, other: Any) -> Any:
    return matmul(self, other) if type(other) is Tensor or is_array_like(other) else NotImplemented


@method("__rmatmul__")
def _reflected_matmul(self: Tensor, other: Any) -> Any:
    return matmul(other, self) if is_array_like(other) else NotImplemented


@method("__imatmul__")
def _matmul_in_place(self: Tensor, other: Any) -> Any:
    if self._node.form.is_scalar or not is_array_like(other):
        return NotImplemented
    check_writable("matmul", self._node)
    if ndim(other) < 2:
        raise ValueError(f"{described('matmul', self)}: `@=` needs at least two dimensions on its right")
    return matmul(self, other, self)


@fuses_if_small
@method()
def dot(a: Any, b: Any, /, out: Any = None) -> Tensor:
    """The sum of products over the last axis of `a` and the last but one of `b`, or its only one."""
    operands = tensors(a, b, borrow=True)
    result = fused(for_dot, (a, b), operands, has_rule=operands[1].ndim <= 2)
    return delivered("dot", call("dot", *operands) if result is None else result, out, "no")


@calls_library
def vdot(a: Any, b: Any, /) -> Tensor:
    """The dot product of the flattened arrays, with `a` conjugated."""
    return call("vdot", a, b)


def _inner_on_gpu(xp: Any, a: Any, b: Any) -> Any:
    """CuPy's own divides by the length of the axis, which may be 0."""
    return xp.tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else xp.multiply(a, b)


@fuses_if_small
def inner(a: Any, b: Any, /) -> Tensor:
    """The sum of products over the last axis of both."""
    operands = tensors(a, b, borrow=True)
    result = fused(for_inner, (a, b), operands)
    return call("inner", *operands, on_gpu=_inner_on_gpu) if result is None else result


@fuses_if_small
def tensordot(x1: Any, x2: Any, /, axes: Any = 2) -> Tensor:
    """The sum of products over two lists of axes, or over the last `axes` of `x1` and the first of `x2`."""
    operands = tensors(x1, x2, borrow=True)
    if not np.iterable(axes):
        axes = range(-axes, 0), range(axes)
    left, right = (  # CuPy would wrap those that are out of range
        tuple(checked_axis("tensordot", x._node, axis) for axis in layout.as_integers(own))
        for x, own in zip(operands, axes, strict=True)
    )
    result = fused(for_tensordot, (x1, x2), operands, left, right)
    if result is None:
        return call("tensordot", *operands, axes=(left, right))
    return result if result.ndim else result[...]  # NumPy gives an array, even without axes


@fuses_if_small
def einsum(*operands: Any, out: Any = None, **options: Any) -> Tensor:
    """The sum of products that subscripts such as "ij,jk->ik" describe. Takes `dtype` and `optimize`."""
    if not operands:
        raise ValueError("einsum: give the subscripts and at least one operand")
    if isinstance(operands[0], str):
        subscripts, *arrays = operands
    else:
        arrays, subscripts = list(operands[:-1:2]), _spelled_out(operands)
    if hasattr(out, "dtype") and options.get("dtype") is None:  # a wider output widens the sum
        options["dtype"] = result_type(out.dtype, *tensors(*arrays, borrow=True))
    result = None
    if arrays and all(name == "optimize" and value is False for name, value in options.items()):
        result = fused(for_einsum, arrays, tensors(*arrays, borrow=True), subscripts)
    if result is None:
        result = call("einsum", *arrays, leading=(subscripts,), **options)
    return delivered("einsum", result, out, options.get("casting", "safe"))


def _spelled_out(operands: tuple[Any, ...]) -> str:
    """The subscripts for the form `einsum(a, [0, 1], b, [1, 2], [0, 2])`."""

    def letter(label: Any) -> str:
        if label is ...:
            return "..."
        if not 0 <= label < len(_LABELS):
            raise ValueError(f"einsum: subscript {label} is not within the valid range [0, {len(_LABELS)})")
        return _LABELS[label]

    inputs = ",".join("".join(map(letter, labels)) for labels in operands[1::2])
    return f"{inputs}->{''.join(map(letter, operands[-1]))}" if len(operands) % 2 else inputs


@fuses
def vecdot(x1: Any, x2: Any, /, out: Any = None, *, axis: int = -1) -> Tensor:
    """The dot products of the vectors along `axis`. Complex ones conjugate `x1`."""
    operands = tensors(x1, x2)
    for x in operands:
        check_rank("vecdot", x, 1)
    a, b = (moveaxis(x, checked_axis("vecdot", x._node, axis), -1) for x in operands)
    if a.shape[-1] != b.shape[-1] or layout.broadcast([a.shape, b.shape]) is None:
        raise ValueError(f"{described('vecdot', *operands)}: the shapes do not match along axis {axis}")
    dtype = dtypes.supported(result_type(a, b))
    if dtype.kind == "c":
        # With FMA, the product of a number and its conjugate would not be quite real.
        result = a.astype(dtype, copy=False).conj()._applied("multiply_without_fma", b).sum(-1)
    elif dtype is FLOAT16:  # NumPy rounds only the total
        result = (a.astype(FLOAT32) * b).sum(-1).astype(dtype)
    else:
        result = (a * b).sum(-1, dtype)
    return delivered("vecdot", result, out)


@fuses
def outer(a: Any, b: Any, /, out: Any = None) -> Tensor:
    """The product of each element of `a` with each of `b`, as a matrix."""
    a, b = map(ravel, tensors(a, b))
    return delivered("outer", a[:, None] * b, out)


@fuses
def kron(a: Any, b: Any, /) -> Tensor:
    """The Kronecker product: blocks that are `b` times an element of `a`."""
    a, b = tensors(a, b)
    rank = max(a.ndim, b.ndim)
    if not rank:
        return a * b
    blocks, block = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    a = reshape(a, [n for extent in blocks for n in (extent, 1)])
    b = reshape(b, [n for extent in block for n in (1, extent)])
    return reshape(a * b, [m * n for m, n in zip(blocks, block, strict=True)])


@fuses
@method()
def trace(
    x: Any, /, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Tensor:
    """The sum of `diagonal`."""
    return diagonal(x, offset, axis1, axis2).sum(-1, dtype, out)


def _components(node: Node, axis: int) -> list[Tensor]:
    axis = checked_axis("cross", node, axis)
    if node.form.shape[axis] != 3:
        raise ValueError(f"cross({node.form}): the vectors must have 3 components along axis {axis}")
    return [wrap(views.indexed(node, (*[slice(None)] * axis, each, ...))[0]) for each in range(3)]


@fuses
@method()
def cross(a: Any, b: Any, /, axis: int = -1) -> Tensor:
    """The cross products of 3-vectors that lie along `axis`. The other axes broadcast."""
    device = device_among((a, b))
    (a0, a1, a2), (b0, b1, b2) = (_components(array_node(each, device), axis) for each in (a, b))
    return stack([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0], axis)
