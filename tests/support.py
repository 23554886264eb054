"""What the tests share: awkward inputs, and exact comparison with NumPy."""

from contextlib import contextmanager
from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
from scipy import special

import lazyt as lt
from lazyt.ir import dtypes
from lazyt.ir.node import CALL, computed_form, derived
from lazyt.tensor.tensor import wrap

DTYPES = [dtype.name for dtype in dtypes.ALL]
FLOATS = ["float16", "float32", "float64"]

# The functions that NumPy lacks.
EXTRA = {
    "frac": lambda x: x - np.trunc(x),
    "erf": special.erf,
    "erfc": special.erfc,
    "sigmoid": special.expit,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


def special_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        info = np.finfo(dtype)
        sizes = [
            0,
            info.smallest_subnormal,
            info.tiny,
            0.1,
            0.5,
            1,
            1.5,
            2,
            2.5,
            3,
            77.7,
            info.max,
            np.inf,
            np.nan,
        ]
        return np.array([sign * float(size) for size in sizes for sign in (1, -1)], dtype)
    info = np.iinfo(dtype)
    values = [
        0,
        1,
        -1,
        2,
        3,
        -3,
        7,
        -8,
        100,
        info.bits - 1,
        info.bits,
        info.min,
        info.min + 1,
        info.max - 1,
        info.max,
    ]
    return np.array([value for value in values if value >= info.min], dtype)


def random_array(shape, dtype, seed=0):
    """Values of ordinary size."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "fc":
        return np.asarray(rng.uniform(-4, 4, shape)).astype(dtype)
    return np.asarray(
        rng.integers(0, 2, shape) if dtype.kind == "b" else rng.integers(-100, 100, shape)
    ).astype(dtype)


def every_pair(left, right):
    """All pairs of special values, then random ones, to an odd length."""
    a, b = (grid.ravel() for grid in np.meshgrid(special_values(left), special_values(right)))
    more = 101 + a.size % 2
    return np.append(a, random_array(more, left, 1)), np.append(b, random_array(more, right, 2))


def assert_same(got, want, ulps=0, rtol=0, what=""):
    """Equal dtype, shape and bits, though any NaN matches any other."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), what
    same = np.asarray(got == want)
    if want.dtype.kind == "c":
        same |= np.abs(got - want) <= rtol * np.abs(want)
    if want.dtype.kind == "f":
        with np.errstate(all="ignore"):
            if ulps or rtol:
                spacing = np.spacing(np.minimum(np.abs(want), np.finfo(want.dtype).max / 2)).astype(float)
                allowed = ulps * spacing + rtol * np.abs(want).astype(float)
                same |= np.isfinite(want) & (np.abs(got.astype(float) - want) <= allowed)
            else:
                same &= np.signbit(got) == np.signbit(want)
        same |= np.isnan(got) & np.isnan(want)
    if not same.all():
        at = tuple(np.argwhere(~same)[0])
        raise AssertionError(
            f"{what} at {at}: got {got[at]!r}, expected {want[at]!r}; {(~same).sum()} differ"
        )


def check(program, *arrays, **tolerance):
    """Run `program(xp, *inputs)` on copies with lazyt and with NumPy, and compare all that it returns."""
    with np.errstate(all="ignore"):
        wanted = program(np, *(np.array(array) for array in arrays))
    results = program(lt, *(lt.asarray(np.array(array)) for array in arrays))
    if not isinstance(wanted, tuple | list):
        wanted, results = [wanted], [results]
    lt.eval(*results)
    for number, (got, want) in enumerate(zip(results, wanted, strict=True)):
        assert_same(got, want, what=f"result {number}", **tolerance)


def pending_product(matrix, vector):
    """A library call that waits in a graph, for a square matrix. `matmul` itself runs at its line."""
    form = vector._node.form
    called = computed_form(CALL, "matmul", (), form.dtype, form.shape, (0,), form.device)
    return wrap(derived(called, matrix._node, vector._node))


@contextmanager
def counted():
    """Afterwards, the object has how much each of `lt.stats()` grew."""
    before, growth = asdict(lt.stats()), SimpleNamespace()
    yield growth
    vars(growth).update({name: value - before[name] for name, value in asdict(lt.stats()).items()})


def fused_result(tensor):
    """Evaluate a tensor, which must take one kernel, no library call and no memory but its own."""
    with counted() as work:
        tensor.eval()
    assert (work.launches, work.fallbacks, work.bytes_allocated) == (1, 0, tensor.nbytes)
    return tensor
