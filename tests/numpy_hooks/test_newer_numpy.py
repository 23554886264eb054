"""What NumPy added or changed after the oldest version that lazyt allows. `make test-pythons` runs it."""

import numpy as np
import pytest

import lazyt as lt
from tests import harness
from tests.support import assert_same
from tests.transforms.fused_support import compared, defined, fused

pytestmark = pytest.mark.cpu_only


def since(version, *values):
    is_older = np.lib.NumpyVersion(np.__version__) < f"{version}.0"
    return pytest.param(*values, marks=pytest.mark.skipif(is_older, reason=f"needs NumPy {version}"))


def values():
    return np.random.default_rng(0).choice([np.nan, -0.0, 0.0, 1, 2, -np.inf], (4, 50))


@pytest.mark.parametrize(
    "statement",
    [
        "y = x.argpartition(3, 1, 'introselect')",
        "x.partition(3, kind='introselect'); y = x",
        "y = np.add.outer(x.astype('float32'), 0.1)",
        "y = np.multiply.outer(3, (x > 0).astype('int8'))",
        "y = x.astype('float32'); np.add.at(y, np.argsort(a[:, 1]) * 1, 2**-23 + 2**-49)",
        "y = (x > 0).astype('uint64'); np.maximum.at(y, (a[0] > 0) * 1, 2**62 + 1)",
        since("2.5", "y = np.sort(x, descending=True)"),
        since("2.5", "y = np.argsort(x, descending=True)"),
        since("2.5", "y = x.argsort(0, descending=True, stable=True)"),
        since("2.5", "x.sort(descending=True); y = x"),
        since("2.6", "y = x.argpartition(3, descending=True)"),
        since("2.6", "x.partition(3, descending=True); y = x"),
        since("2.6", "y = np.stack(np.top_k(x, 3))"),
        since("2.6", "y = np.stack(np.minmax(x[:, :2], 1))"),
        since("2.6", "out = x[0] > 5; before = ~out; (x > 1).any(0, out); y = before & out"),
    ],
)
def test_tensors_and_the_decorator_give_numpys_answer(statement):
    function = defined(f"def function(a):\n x = a * 2\n {statement}\n return y * 3").function
    assert_same(function(lt.asarray(values())), function(values()))
    compared(function, lambda: [values()])


@pytest.mark.parametrize(
    "number", [np.int64(300), 3, 0.5, since("2.6", 2**-24 + 2**-50)], ids=lambda each: type(each).__name__
)
def test_a_number_that_varies_in_an_update(number):
    def function(i, number):
        totals = np.ones(7, "float32")
        np.add.at(totals, i % 7, number)
        return totals

    assert compared(function, lambda: [np.arange(20), number])


@pytest.mark.parametrize("number", [since("2.6", 300), since("2.6", -1)])
def test_a_number_out_of_range_in_an_update_raises(number):
    def function(counts, i, number):
        np.add.at(counts, i + 1, number)

    decorated = fused(function)
    for call, xp in ((function, np), (function, lt), (decorated, np)):
        call(counts := xp.zeros(3, "uint8"), xp.arange(2), 1)
        with pytest.raises(OverflowError):
            call(counts, xp.arange(2), number)
        assert counts.tolist() == [0, 1, 1]


@pytest.mark.parametrize("dtype", [since("2.5", each) for each in ("float32", "complex64", "int8", "bool")])
def test_a_gpu_sorts_downwards_as_numpy_does(dtype):
    a = values().astype(dtype)
    with harness.installed():
        for function in (np.sort, np.argsort):
            got = function(lt.asarray(a, device=lt.gpu), descending=True, stable=True)
            np.testing.assert_array_equal(got.numpy(), function(a, descending=True, stable=True), strict=True)
