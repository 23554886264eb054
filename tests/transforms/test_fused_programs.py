"""Small NumPy programs give the same results, and change their arguments alike, with the decorator."""

import copy
import pickle
import warnings
from collections import deque

import numpy as np
import pytest
from numpy import asarray, zeros
from scipy import linalg, ndimage, sparse

import lazyt as lt
from tests.support import counted
from tests.transforms.fused_support import assert_alike, fused

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def on_cpu(function):
    PROGRAMS.append(pytest.param(function, marks=pytest.mark.cpu_only))
    return function


@program
def jacobi(a, b):
    for _ in range(2):
        b[1:-1, 1:-1] = 0.25 * (a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2])
        a, b = b, a
        a[0], a[:, -1] = 1, a[:, -2]


@program
def overlapping_shift(a, b):
    a[1:] = a[:-1] * 2
    b[1:] += b[:-1]


@program
def old_value_survives_writes(a, b):
    doubled, summed = a * 2, b + 1
    a[0, 0] = 7
    later = a * 2
    a[0, 1] = 8
    b[1] += 1
    b[2, :3] = a[2, :3]
    return doubled, later, summed


@program
def scratch_arrays(a, b):
    flux, total = np.empty_like(a), zeros(a.shape)
    flux[:] = a - b
    total += flux
    total[0] = 5
    flux *= 2
    return total, flux, np.full(a.shape, 3), np.ones(a.shape, bool), np.eye(3), np.linspace(0, 1, 5)


@program
def view_of_pending_result(a, b):
    total = a + b
    rows = total[1:]
    rows += 1
    total[2, 2] = -1
    return total, rows


@on_cpu  # CuPy's library rounds in its own way
def blas(a, b):
    c = 1.5 * a @ b
    a[:] = np.dot(c, b.T) + a
    return np.linalg.solve(b + len(b) * np.eye(len(b)), b[0]), b[0] @ b[1], np.einsum("ij,ij->i", b, b)


@program
def elements(a, b):
    c = a * b
    for i in range(1, 4):
        for j in np.arange(1, 4):
            c[i, j] = max(c[i - 1, j], a[i][j - 1]) + b[i, j]
    return c, c[1, 1], [value for value in a[0, :3]]  # noqa: C416


@on_cpu  # CuPy's library rounds in its own way
def row_updates(a, b):
    for k in range(3):
        a[k + 1 :, k:] -= np.outer(b[k + 1 :, k], a[k, k:])
        b[k, :k] = a[k, :k] @ a[:k, :k]


@on_cpu  # CuPy's library rounds in its own way
def complex_numbers(a, b):
    z = c = a + 1j * b
    count = np.zeros(a.shape, int)
    for step in range(2):
        inside = np.abs(z) < 1
        count[inside] = step
        z = np.where(inside, z * z + c, z)
    return count, z.real, np.fft.fft(a[0])


@program
def branches_on_data(a, b):
    steps = 0
    while np.abs(a).max() > 0.2:
        a /= 2
        steps += 1
    return steps, f"{a.max():.3f}", {(a > 0.1).sum(): isinstance(a.min(), float)}, a.any() is np.True_


@program
def masks_and_gathers(a, b):
    a[a < 0.5] = 0
    order = np.argsort(b[:, 0])
    b[order[:2]] = -1
    np.add.at(b, ([0, 0], [1, 1]), 1)
    return a[order], b[b > 0.9], a[[0, 1], [1, 0]]


@program
def outputs(a, b):
    before = a + b
    same = np.multiply(a, b, out=a) is a
    np.copyto(b, 2.0, where=b > 0.5)
    again = b * 3
    b.clip(0, 1, b)
    a.sort(axis=0)
    np.fill_diagonal(b, 9)
    return before, same, again


@program
def plain_arrays_stay_plain(a, b):
    plain = np.frombuffer(bytearray(a.nbytes)).reshape(a.shape)
    kept, converted, copied = a + plain, asarray(plain) + 1, np.array(plain) + 1
    spread = np.broadcast_arrays(a, plain)[1] + 1
    plain += a
    plain[0] = b[0]
    return kept, converted, copied, spread, plain


@program
def conversions(a, b):
    return (
        np.asarray(a) is a,
        np.array(a) is a,
        np.asarray(a, np.float32),
        np.array([a[0], b[0] * 2]),
        np.array([[a[0, 0], 1], [2, 3]]),
        np.ascontiguousarray(a.T).strides,
        np.stack(deque([a[0], a[1]])),
        a[0].tolist(),
        bytes(a[0, :2]),
        repr(a),
        copy.deepcopy(a),
        pickle.loads(pickle.dumps(b)),
    )


class Inspector:
    def kind(self, value):
        match value:
            case np.ndarray():
                return "array" if isinstance(value, np.ndarray) else "neither"
        return "other"


@program
def questions_about_types(a, b):
    return [
        (isinstance(x, np.ndarray), type(x) is np.ndarray, np.isscalar(x), Inspector().kind(x))
        for x in (a, a + b, a[0, 0], np.zeros(()), 1.0, [1])
    ]


def relu(x):
    return np.maximum(x, 0)


CHOICES = {"activation": relu, "module": np, "make": np.zeros}


@program
def questions_about_identity(a, b):
    def inner(x, function=None):
        return function is other

    def other(x):
        return x

    chosen = CHOICES["activation"] is relu, CHOICES["module"] is np, CHOICES["make"] is np.zeros
    return chosen, lt.fused(inner)(a, other), relu(a - b)


@on_cpu
def functions_that_need_real_arrays(a, b):
    before = a * 2
    with np.nditer(a[0], op_flags=["readwrite"]) as values:
        for value in values:
            value[...] = 1
    return before, np.frombuffer(b), np.asarray(b.data), b.conj() is b, b.fill(1), a.base, a[1:].base


@program
def dtypes_without_kernels(a, b):
    swapped = a.astype(">f8")
    return (
        swapped.tobytes(),
        np.zeros(a.shape, ">i4").dtype,
        np.zeros(a.shape, "U2"),
        np.array(["a", "b"])[(a[0] > 0.5).astype(int)],
        a.astype(np.longdouble) + b,
    )


@program
def subclasses(a, b):
    with warnings.catch_warnings(action="ignore"):
        product = np.matrix(np.ones(a.shape)) * b
    masked = a + np.ma.masked_array(np.ones(a.shape), np.eye(len(a)))
    return np.asarray(product), masked.filled(-1)


@program
def random_numbers(a, b):
    rng, before = np.random.default_rng(1), a * 2
    rng.shuffle(a)
    rng.random(out=b)
    np.random.seed(2)
    np.random.shuffle(b)
    return before, a + rng.normal(size=a.shape), rng.permutation(b[0]), rng.random()


@program
def scipy_reads(a, b):
    return linalg.expm(a[:3, :3]), ndimage.maximum_filter(a * b, 3), sparse.eye(len(a)).tocsr() @ (a + b)


@on_cpu
def scipy_writes(a, b):
    before = b * 2
    ndimage.maximum_filter(a, 3, output=b)
    return before, b * 2


@on_cpu
def aliases_kept_by_other_code(a, b):
    flat, raw = np.lib.stride_tricks.as_strided(a)[0], b.view("V8")
    before = a * 2, b * 2
    flat[0], raw[0, 0] = 5, raw[1, 1]
    return before, a * 2, b * 2


@program
def callbacks(a, b):
    seen = []
    np.apply_along_axis(lambda row, log: log.append(row[0]) or 0, 1, a, seen)
    return seen, np.vectorize(lambda v: v + 1)(b[0])


@on_cpu
def attributes(a, b):
    before = a * 2
    a.flat[3] = 4
    b.shape = (-1,)
    return before, a.T, b + 1, (a * 2).flags.c_contiguous, a.nbytes


@program
def integers(a, b):
    counts = (a * 200).astype(np.uint8)
    counts += 100
    return counts // 3, np.bincount(counts.ravel()), counts.sum(), divmod(counts, 7), ~counts


NOTHING_TO_FUSE = (callbacks,)
GAINING = (
    jacobi,
    old_value_survives_writes,
    scratch_arrays,
    row_updates,
    overlapping_shift,
    view_of_pending_result,
)


def launches_of(function, mode, side, calls):
    """In the last call. Each call is compared with NumPy's, on values of its own."""
    decorated = fused(function, mode)
    for call in range(calls):
        plain = list(np.random.default_rng(call).random((2, side, side)))
        plain, lent = ([each.copy() for each in plain] for _ in range(2))
        with counted() as work:
            result = decorated(*lent)
        assert_alike(result, function(*plain))
        assert_alike(lent, plain)
    return work.launches


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_program_with_everything_fused(function):
    assert launches_of(function, "always", 6, calls=3) or function in NOTHING_TO_FUSE


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_program_by_default(function):
    if function in GAINING:
        assert launches_of(function, "", 800, calls=3)
    else:
        launches_of(function, "", 190, calls=3)
