"""Library calls on a GPU, against a stand-in that refuses what CuPy does."""

import warnings

import numpy as np
import pytest

import lazyt as lt
from tests import harness, needs
from tests.support import assert_same, random_array

pytestmark = pytest.mark.cpu_only  # these bring their own GPU


@pytest.fixture
def cupy():
    with harness.installed() as stand_in:
        yield stand_in


@pytest.fixture
def real_cupy():
    return needs.package("cupy")


ARRAYS = {
    "x": random_array((4, 7), "float32"),
    "n": random_array((4, 7), "int16") % 3,
    "big": 2**60 + random_array((4, 7), "int64", 1) % 3,
    "z": np.array([0, 1j, 2, 0, np.nan]),
    "widths": np.array([[1, 2], [3, 0]]),
    "nothing": np.empty((3, 0), "float32"),
}


def on_gpu():
    return {"np": np} | {name: lt.asarray(array, device=lt.gpu) for name, array in ARRAYS.items()}


@pytest.mark.parametrize(
    "expression",
    [
        "np.logical_and(z, z[::-1], casting='unsafe')",
        "np.logical_or(z, 1j, casting='unsafe')",
        "np.logical_not(z, casting='unsafe')",
        "np.logical_xor.outer(z, z, casting='unsafe')",
        "np.logical_and(z, z[::-1])",
        "np.logical_not(z)",
        "np.logical_xor.reduce(z)",
        "np.pad(x, 2, 'median')",
        "np.pad(x.T, ((0, 9), (2, 1)), 'median', stat_length=((2, 30), (3, 2)))",
        "np.pad(n, widths, 'median', stat_length=2)",
        "np.pad(x, widths, 'maximum')",
        "np.pad(x, np.array([1, 2]), 'mean', stat_length=np.array([2, 3]))",
        "np.pad(x, widths, 'linear_ramp', end_values=widths)",
        "np.pad(x, widths)",
        "np.median(nothing)",
        "np.median(nothing, axis=1, keepdims=True)",
        "np.median(nothing, axis=0)",
        "np.nanmedian(nothing, 1)",
        "np.median(x, axis=1)",
        "np.lexsort((x[0], n[0]))",
        "np.lexsort((x, big, n), axis=0)",
        "np.lexsort(n)",
        "np.lexsort(n.reshape(2, 2, 7))",
        "np.lexsort(n[0])",
    ],
)
def test_what_cupy_refuses_has_numpys_answer(cupy, expression):
    with warnings.catch_warnings(action="ignore"):  # about the mean of nothing
        got, want = eval(expression, on_gpu()), eval(expression, {"np": np} | ARRAYS)
    assert got.device == lt.gpu
    assert_same(got, want)


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("np.lexsort((x[0], n[:, 0]))", ValueError),
        ("np.lexsort((x, n), axis=2)", np.exceptions.AxisError),
        ("np.pad(x, -1, 'median')", ValueError),
        ("np.pad(x, 1, 'median', stat_length=-1)", ValueError),
        ("np.pad(nothing, 1, 'median')", ValueError),
    ],
)
def test_bad_arguments_have_numpys_errors(cupy, expression, error):
    for names in (on_gpu(), {"np": np} | ARRAYS):
        with pytest.raises(error):
            eval(expression, names)


@pytest.mark.parametrize(
    "expression",
    [
        "cupy.logical_not(z)",
        "cupy.pad(x, 1, 'median')",
        "cupy.pad(x, widths)",
        "cupy.median(nothing)",
        "cupy.lexsort((x[0], x[1]))",
        "cupy.add(x, x, where=True)",
        "cupy.sort(x, order=None)",
        "cupy.busday_count",
    ],
)
def test_the_stand_in_refuses_as_cupy_does(real_cupy, cupy, expression):
    with warnings.catch_warnings(action="ignore"):
        eval(expression, {"cupy": np} | ARRAYS)  # which NumPy takes
    with pytest.raises((AttributeError, TypeError, ValueError), match=r"CuPy|ndim"):
        eval(expression, {"cupy": cupy} | {name: cupy.asarray(array) for name, array in ARRAYS.items()})


def test_a_cupy_array_is_a_bare_operand(cupy):
    host = ARRAYS["x"]
    x, theirs = lt.asarray(host, device=lt.gpu), cupy.asarray(host)
    results = x + theirs, x < theirs, np.multiply(x, theirs), np.where(x > 0, 0, theirs)
    theirs[...] = 0  # it was never lent
    for got, want in zip(results, (host + host, host < host, host * host, np.minimum(host, 0)), strict=True):
        assert type(got) is lt.Tensor
        assert_same(got, want)
