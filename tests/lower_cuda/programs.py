"""What both NVRTC and the host harness are given: every op on every dtype, and every way to schedule."""

from collections.abc import Callable
from typing import NamedTuple

import mpmath
import numpy as np

import lazyt as lt
from lazyt.functions.joining import concat
from lazyt.fuse import make_plan
from lazyt.ir.graph import flatten, graph_of
from lazyt.ir.ops import UFUNC_OPS
from lazyt.ir.reductions import REDUCTIONS
from tests.support import DTYPES, EXTRA
from tools.accuracy_samples import precise

# SciPy's erfc is itself more than 4 ULP off in its tail.
_REFERENCES = EXTRA | {"erfc": lambda x: np.array([float(mpmath.erfc(each)) for each in x.clip(-99, 99)])}


def planned(results):
    """The launches that would evaluate these tensors together."""
    return make_plan(graph_of(flatten([result._node for result in results])[1]), True).launches


def takes(op, dtype):
    """Whether the op computes in this very dtype."""
    try:
        return op.typed_like.resolve_dtypes((dtype,) * op.arity + (None,))[0] == dtype
    except TypeError:
        return False


def every_op(xp, a, b):
    """By name, each op that takes this dtype."""
    results = {f"cast to {dtype}": a.astype(dtype) for dtype in DTYPES}
    results |= {"where": xp.where(a > b, a, b)}
    if a.dtype.kind != "b":
        results |= {"cube": a**3, "fourth_power": a**4}
    if a.dtype.kind == "f":
        results |= {"power of -1": a**-1}
    if a.dtype.kind == "f" and a.dtype.itemsize > 2:  # SciPy's own are less accurate than the bound
        for name, operands in (("gammaln", (a,)), ("xlogy", (a, b))):
            ours = getattr(lt.special, name)
            results[name] = precise(name, *operands).astype(a.dtype) if xp is np else ours(*operands)
    for op in UFUNC_OPS:
        if not takes(op, a.dtype):
            continue
        operands = (a, b & 127 if op.name == "pow" and a.dtype.kind == "i" else b)[: op.arity]
        if xp is np and op.name in EXTRA:
            results[op.name] = _REFERENCES[op.name](a.astype(float)).astype(a.dtype)
        elif xp is np and not hasattr(np, op.name):  # the CPU back end is the next best judge
            results[op.name] = getattr(lt, op.name)(*as_tensors(operands)).numpy()
        else:
            results[op.name] = getattr(xp, op.name)(*operands)
    return results


def every_reduction(xp, x, axis):
    # A float product would put the whole kernel on one thread a row, so it has cases of its own.
    names = [name for name in REDUCTIONS if x.dtype.kind != "f" or not name.startswith(("prod", "bitwise"))]
    names.remove("sum_in_order")  # only captured code on the CPU has it
    return [
        getattr(np, name).reduce(x, axis) if name.startswith("bitwise") else getattr(xp, name)(x, axis=axis)
        for name in names
    ]


def whole(*shape, dtype="float32", seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(-9, 10, shape).astype(dtype)


class Case(NamedTuple):
    style: str
    lanes: int
    program: Callable
    inputs: Callable


def _centred(axis):
    def program(xp, x, gain):
        shifted = x - xp.max(x, axis=axis, keepdims=True)
        total = xp.sum(shifted * gain, axis=axis, keepdims=True)
        return shifted * total + gain, total - 1, shifted > -3

    return program


def _stencil(xp, grid):
    return (grid[1:-1, :-2] + grid[1:-1, 2:] - grid[:-2, 1:-1] * grid[2:, 1:-1],)


def _summary(axis):
    return lambda xp, x: (xp.sum(x * 2, axis=axis) + 1, xp.min(x, axis=axis))


def _position(axis):
    return lambda xp, x: (xp.argmax(x, axis=axis), xp.argmin(x * 3, axis=axis))


def _product(axis):
    return lambda xp, x: (xp.prod(x, axis=axis), xp.max(x, axis=axis))


def _peaked(*shape):
    """With a few large values, so that no other thread's maximum can stand in for one that is lost."""
    values, rng = whole(*shape), np.random.default_rng(shape)
    values.flat[rng.integers(0, values.size, 12)] = np.arange(20, 32)
    values.flat[0] = 40
    return values


def _near_one(*shape):
    return 1 + whole(*shape) / np.float32(300)


def _axpy(xp, x, y):
    return (x * 3 + y,)


def _indexed(xp, x):
    index = xp.arange(x.size, device=x.device).reshape(x.shape)
    return x + index, x * index[::-1, ::-1]


def _distances(xp, points, centres):
    return (xp.min(xp.sum((points[:, None] - centres) ** 2, axis=-1), axis=-1),)


def _gathered(xp, x, rows):
    return (x[:, ::-1][rows % 19] * 2,)


def _gathered_rows(xp, x, columns):
    return (xp.sum(x[:, columns % 19], axis=1),)


def _gathered_sum(xp, x, rows):
    return (xp.sum(x[rows % 19], axis=0),)


def _joined(xp, x, y):
    return ((np.concat if xp is np else concat)([x * 2, y], axis=1) + 1,)


def _crossed(xp, a, *others):
    return (sum((other.T for other in others), a * 2),)


CASES = {
    "map with a tail": Case("flat", 4, _axpy, lambda: (whole(1027), whole(1027, seed=1))),
    "map of one element": Case("flat", 4, _axpy, lambda: (whole(1), whole(1, seed=1))),
    "map of bytes": Case("flat", 16, _axpy, lambda: (whole(4111, dtype="i1"), whole(4111, dtype="u1") > 5)),
    "map, misaligned": Case("flat", 4, _axpy, lambda: (whole(1028)[1:], whole(1027))),
    "map, backwards": Case("flat", 4, _axpy, lambda: (whole(1028)[::-1], whole(2056)[::2])),
    "map, backwards and misaligned": Case("flat", 4, _axpy, lambda: (whole(1027)[::-1], whole(1027))),
    "map, broadcast": Case("flat", 4, _axpy, lambda: (whole(5, 7, 40)[:, ::-1, :36], whole(7, 1))),
    "map, stencil": Case("flat", 4, _stencil, lambda: (whole(9, 42),)),
    "map, stencil of even rows": Case("flat", 2, _stencil, lambda: (whole(9, 40),)),
    "tiles, misaligned": Case(
        "tiles", 4, _crossed, lambda: (whole(68, 3, 40)[..., 1:37], whole(36, 3, 68) > 0)
    ),
    "held, misaligned": Case("held", 4, _centred(1), lambda: (_peaked(5, 301)[:, 1:], whole(300))),
    "columns, misaligned": Case("streamed", 2, _summary(0), lambda: (whole(70, 68)[:, 2:],)),
    "map, odd rows": Case("flat", 1, _axpy, lambda: (whole(5, 7, 40)[:, ::-1, :37], whole(5, 1, 37))),
    "map of indices": Case("flat", 2, _indexed, lambda: (whole(30, 44, dtype="i8"),)),
    "folded": Case("flat", 4, _axpy, lambda: (whole(1001, 3, dtype="u1"), whole(3))),
    "folded, in planes": Case("flat", 4, _axpy, lambda: (whole(5, 100, 3), whole(5, 1, 3))),
    "folded, odd planes": Case("flat", 1, _axpy, lambda: (whole(5, 101, 3), whole(5, 1, 3))),
    "tiles": Case("tiles", 4, _crossed, lambda: (whole(132, 72), whole(72, 132))),
    "tiles, odd": Case("tiles", 1, _crossed, lambda: (whole(67, 3, 35), whole(35, 3, 67, dtype="i2") > 0)),
    "tiles, more than fit": Case(
        "tiles", 2, _crossed, lambda: (whole(34, 40), *(whole(40, 34, dtype="f8", seed=n) for n in range(7)))
    ),
    "tiles, too narrow": Case("flat", 4, _crossed, lambda: (whole(3, 200), whole(200, 3))),
    "map, gathered": Case("flat", 4, _gathered, lambda: (whole(19, 44), whole(50, dtype="i4") + 9)),
    "map, joined": Case("flat", 4, _joined, lambda: (whole(19, 43), whole(19, 5, dtype="i1") > 0)),
    "rows, gathered": Case(
        "streamed", 4, _gathered_rows, lambda: (whole(30, 19), whole(300, dtype="i4") + 9)
    ),
    "columns, gathered": Case(
        "streamed", 4, _gathered_sum, lambda: (whole(19, 67), whole(50, dtype="i4") + 9)
    ),
    "short rows": Case("streamed", 4, _summary(1), lambda: (whole(37, 20),)),
    "rows with a tail": Case("streamed", 4, _summary(1), lambda: (whole(5, 4204)[:, :4203],)),
    "rows over two axes": Case("streamed", 1, _summary((1, 2)), lambda: (whole(3, 21, 80)[:, :, 1:70],)),
    "rows, positions": Case("streamed", 4, _position(2), lambda: (whole(3, 5, 1000)[:, ::-1, ::-1],)),
    "rows, product": Case("streamed", 4, _product(1), lambda: (_near_one(3, 30004)[:, :30003],)),
    "held, within a warp": Case("held", 4, _centred(1), lambda: (_peaked(37, 100), whole(100))),
    "held, across warps": Case("held", 4, _centred(1), lambda: (_peaked(3, 2052), whole(2052))),
    "held, odd": Case("held", 1, _centred((1, 2)), lambda: (_peaked(5, 9, 71), whole(71))),
    "rows too long to hold": Case("streamed", 4, _centred(1), lambda: (_peaked(2, 20000), whole(20000))),
    "split": Case("split", 4, _summary(None), lambda: (whole(70003),)),
    "split, positions": Case("split", 1, _position(None), lambda: (whole(301, 303)[:, 2:],)),
    "split rows in passes": Case("split", 4, _centred(1), lambda: (_peaked(3, 30000), whole(30000))),
    "columns": Case("streamed", 4, _summary(1), lambda: (whole(3, 50, 136),)),
    "columns, odd": Case("streamed", 1, _position(0), lambda: (whole(70, 67),)),
    "few columns": Case("streamed", 4, _summary(0), lambda: (whole(3000, 8),)),
    "columns in passes": Case("streamed", 4, _centred(0), lambda: (_peaked(90, 68), whole(68))),
    "columns, product": Case("streamed", 4, _product(0), lambda: (_near_one(1200, 64),)),
    "columns that share loads": Case("streamed", 4, _distances, lambda: (whole(1003, 3), whole(40, 3))),
    "split columns": Case("split", 2, _position(0), lambda: (whole(1001, 70, dtype="f8"),)),
    "split columns in passes": Case("split", 4, _centred(0), lambda: (_peaked(1100, 64), whole(64))),
}


def as_tensors(arrays):
    return [lt.asarray(array) for array in arrays]
