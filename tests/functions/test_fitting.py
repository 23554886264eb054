"""The functions that fits need: special functions, look-ups in tables, and short convolutions."""

import itertools

import mpmath
import numpy as np
import pytest
from scipy import special

import lazyt as lt
from tests.support import assert_same, counted, fused_result, random_array, special_values

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def without_library(function, *arrays, **options):
    with counted() as work:
        result = function(*map(lt.asarray, arrays), **options)
        results = [each.numpy() for each in (result if isinstance(result, tuple) else [result])]
    assert not work.fallbacks
    return tuple(results) if isinstance(result, tuple) else results[0]


def slope_of(function, x, step=1e-6):
    steps = np.eye(x.size).reshape(x.size, *x.shape) * step
    return np.reshape([(function(x + each) - function(x - each)) / (2 * step) for each in steps], x.shape)


def test_a_poisson_likelihood_is_one_kernel():
    counts, rate = np.arange(1000) % 17, np.abs(random_array(1000, "float64"))

    def likelihood(counts, rate):
        return special.xlogy(counts, rate) - rate - special.gammaln(counts + 1)

    got = fused_result(likelihood(lt.asarray(counts), lt.asarray(rate)))
    np.testing.assert_allclose(got, likelihood(counts, rate), rtol=1e-13)


@pytest.mark.parametrize("other", [2, 0.5, np.float32(3), np.ones(5, "int8"), np.ones(5, "float32")])
def test_xlogy_has_the_dtype_that_scipy_gives(other):
    x = np.arange(1, 6, dtype="float32")
    for function in (special.xlogy, lt.special.xlogy):
        assert_same(function(lt.asarray(x), other), special.xlogy(x, other), ulps=3)
        assert_same(function(other, lt.asarray(x)), special.xlogy(other, x), ulps=3)


def test_the_slopes_of_gammaln():
    x = np.array([1e-9, 0.3, 1, 1.4616, 2.5, 17, 1e9, 1e300, -0.5, -2.75, -1000.1])
    slope = lt.grad(lambda x: lt.special.gammaln(x).sum())
    for order, function in enumerate([slope, lt.grad(lambda x: slope(x).sum())]):
        want = [float(mpmath.psi(order, each)) for each in x]
        np.testing.assert_allclose(function(lt.asarray(x)), want, rtol=1e-14, atol=2e-15)


def test_xlogy_is_flat_along_a_zero():
    slope = lt.grad(lambda y: lt.special.xlogy(np.array([0.0, 0.0, 3.0]), y).sum())
    assert slope(lt.asarray([0.0, 2.0, 2.0])).tolist() == [0, 0, 1.5]


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("float64", {}),
        ("float32", {"axis": 1}),
        ("float16", {"axis": 1}),
        ("int64", {"axis": (0, -1), "keepdims": True}),
        ("float64", {"axis": 0, "b": np.linspace(0, 2, 40)}),
        ("float64", {"axis": 1, "b": np.linspace(-1, 1.5, 40), "return_sign": True}),
    ],
)
def test_logsumexp(dtype, options):
    x = random_array((9, 40), dtype) * 200
    want = special.logsumexp(x, **options)
    assert_same(without_library(lt.special.logsumexp, x, **options), want, ulps=3)


def test_logsumexp_of_awkward_values():
    rows = np.array(list(itertools.product([0, -40, 1000, -np.inf, np.inf, np.nan], repeat=2)))
    for options in ({}, {"b": np.array([0.5, 3])}, {"b": np.array([1e-300, 1])}):
        want = special.logsumexp(rows, 1, **options)
        assert_same(without_library(lt.special.logsumexp, rows, axis=1, **options), want, ulps=3)


@pytest.mark.cpu_only
def test_logsumexp_of_odd_arrays():
    for odd in (np.array(2.0), np.ones(0), np.array([1j, 2])):
        assert_same(lt.special.logsumexp(lt.asarray(odd)), special.logsumexp(odd), rtol=1e-15)


def test_logsumexp_has_the_right_curvature_at_a_tie():
    x, slope = np.array([1.0, 1.0, 0.25]), lt.grad(lt.special.logsumexp)
    share = special.softmax(x)
    np.testing.assert_allclose(slope(lt.asarray(x)), share)
    np.testing.assert_allclose(lt.grad(lambda x: slope(x)[0])(lt.asarray(x)), share[0] * ([1, 0, 0] - share))


@pytest.mark.parametrize("length", [1, 2, 8, 9, 17, 100, 4096])
def test_searchsorted(length):
    table = np.sort(np.round(random_array(length, "float64"), 2))
    keys = np.concatenate([table, random_array(99, "float64", 1), special_values("float64")])
    for side in ("left", "right"):
        assert_same(without_library(np.searchsorted, table, keys, side=side), table.searchsorted(keys, side))


def test_searchsorted_promotes_and_gives_c_order():
    table, keys = np.array([-3, 0, 0, 2**24 + 1], "int32"), np.float32([[0, 2**24, 5], [-3, -4, 0.5]]).T
    got = without_library(np.searchsorted, table, keys, side="right")
    assert_same(got, np.searchsorted(table, keys, "right"))
    assert got.flags.c_contiguous


@pytest.mark.parametrize("table", [[3.0, 1, 2, 0, 5], [0, 1, np.nan, np.nan], [np.nan], []])
@pytest.mark.cpu_only
def test_other_tables_are_left_to_numpy(table):
    table, keys = np.array(table), np.append(random_array(50, "float64"), np.nan)
    assert_same(np.searchsorted(table, lt.asarray(keys)), np.searchsorted(table, keys))
    if table.size:
        values = np.arange(table.size)
        assert_same(np.interp(lt.asarray(keys), table, values), np.interp(keys, table, values))


@pytest.mark.parametrize("length", [2, 10, 300])
def test_interp_has_numpys_bits(length):
    knots, values = np.sort(np.round(random_array(length, "float64"), 1)), random_array(length, "float64", 1)
    keys = np.concatenate([knots, random_array(999, "float64", 2) * 1.1, special_values("float64")])
    odd = np.where(np.arange(length) % 5 < 3, np.resize([np.inf, np.inf, -0.0, np.nan], length), values)
    for each, options in ((values, {}), (odd, {"left": -1, "right": np.nan})):
        want = np.interp(keys, knots, each, **options)
        assert_same(without_library(np.interp, keys, knots, each, **options), want)


def test_interp_with_other_arguments():
    keys = random_array((3, 4), "float32").T
    for args, options in [
        (([-np.inf, 0, 1, np.inf], [1, 2, 3, 4]), {}),
        (([0, 1], [1j, 2]), {}),
        (([0, 1], [3, 2]), {"period": 1.5}),
        (([0], [3]), {"left": 1}),
    ]:
        assert_same(np.interp(lt.asarray(keys), *args, **options), np.interp(keys, *args, **options))
    with pytest.raises(ValueError, match="same length"):
        np.interp(lt.asarray(keys), [0, 1], [1, 2, 3])


@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_sliding_products(name, mode):
    function = getattr(np, name)
    for lengths in [(50, 4), (4, 50), (4, 4), (50, 1), (90, 31)]:
        a, v = (random_array(length, "int64", length) for length in lengths)
        assert_same(without_library(function, a, v, mode=mode), function(a, v, mode))


def test_an_infinite_tap_spoils_only_the_sums_that_it_is_in():
    a, v = np.arange(1.0, 9), np.array([np.inf, 1, 2], "float32")
    assert_same(without_library(np.convolve, a, v), np.convolve(a, v))


def test_other_convolutions_are_left_to_numpy():
    for a, v in [([True, False], [True]), ([1j, 2, 3], [1, 2j]), (np.ones(300), np.ones(200))]:
        assert_same(np.correlate(lt.asarray(a), v, "full"), np.correlate(a, v, "full"))
    for v, mode in (([], "full"), ([1], "wide"), ([[1]], "full")):
        with pytest.raises(ValueError, match="convolve"):
            np.convolve(lt.ones(3), v, mode)


@pytest.mark.parametrize(
    ("function", "arrays"),
    [
        (np.interp, ([-9, 0.1, 0.7, 1.5, 2.6, 9], [0, 0.5, 1, 3], [1, 4, -2, 0.5])),
        (np.convolve, ([1, 2, -3, 0.5, 4], [0.3, -1, 2])),
        (lambda a, v: np.correlate(a, v, "same"), (np.sin(np.arange(33)), np.cos(np.arange(26)))),
    ],
)
def test_gradients_by_every_operand(function, arrays):
    arrays = [np.array(each, float) for each in arrays]
    for number, x in enumerate(arrays):

        def loss(x, number=number):
            return np.sin(function(*arrays[:number], x, *arrays[number + 1 :])).sum()

        np.testing.assert_allclose(lt.grad(loss)(lt.asarray(x)), slope_of(loss, x), atol=1e-7)


def test_the_gradient_of_interp_at_a_knot_is_that_of_a_line():
    slope = lt.grad(lambda x: np.interp(x, [0, 1, 2], [0, 3, 4]).sum())
    assert slope(lt.asarray([0.0, 1.0, 2.0])).tolist() == [3, 1, 1]


def test_jit_takes_floats_as_parameters():
    look_up = lt.jit(lambda x, left: np.interp(x, [0, 1], [2, 3], left) + special.xlogy(left, x * 0 + 1))
    for left in (0.5, 1.5, 2.5):
        assert look_up(lt.asarray([-1.0, 0.5]), left).tolist() == [left, 2.5]


@pytest.mark.cpu_only
def test_sorted_keys_in_a_long_table_go_to_numpy():
    knots, keys = np.linspace(0, 1, 500), np.linspace(-0.1, 1.1, 20_000)
    for order, fallbacks in ((keys, 1), (np.random.default_rng(0).permutation(keys), 0)):
        with counted() as work:
            result = np.interp(lt.asarray(order), knots, knots**2).numpy()
        assert_same(result, np.interp(order, knots, knots**2))
        assert work.fallbacks == fallbacks
