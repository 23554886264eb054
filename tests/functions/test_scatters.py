"""Scatters on tensors: `bincount`, `histogram`, `ufunc.at`, assignment through indices, and gradients."""

import math

import numpy as np
import pytest

import lazyt as lt

pytestmark = pytest.mark.cpu_only  # a GPU leaves these to its library

N = 140_003  # several parts, and a ragged end
rng = np.random.default_rng(0)
PLACES, VALUES = rng.integers(0, 50, N), rng.normal(size=N)


def pending(array):
    return lt.asarray(array).copy()


def counted(function, *args):
    """The result, the launches and the library calls."""
    before = lt.stats()
    result = function(*args)
    after = lt.stats()
    return result, after.launches - before.launches, after.fallbacks - before.fallbacks


def test_bincount_is_one_kernel_with_its_indices_and_weights():
    x = lt.asarray(VALUES)
    before = lt.stats().bytes_allocated
    result, *work = counted(lambda: lt.bincount((abs(x) * 3).astype(int), x * x, minlength=64))
    assert work == [1, 0]
    assert lt.stats().bytes_allocated - before < 1000
    np.testing.assert_allclose(result, np.bincount((abs(VALUES) * 3).astype(int), VALUES**2, 64), rtol=1e-13)


@pytest.mark.parametrize("minlength", [0, 10, 50, 70, 10**6])
def test_bincount_is_as_long_as_numpys(minlength):
    result = lt.bincount(lt.asarray(PLACES), minlength=minlength)
    np.testing.assert_array_equal(result, np.bincount(PLACES, minlength=minlength), strict=True)


@pytest.mark.parametrize("minlength", [0, 50])
def test_bincount_refuses_a_negative_value(minlength):
    with pytest.raises(ValueError, match="negative"):
        lt.bincount(lt.asarray(PLACES) - 1, minlength=minlength)


def test_sums_are_accurate_and_the_same_on_any_number_of_threads():
    threads, results = lt.get_num_threads(), []
    try:
        for count in (1, 2, 5):
            lt.set_num_threads(count)
            results.append(lt.bincount(lt.asarray(PLACES), lt.asarray(VALUES + 0.1), 50).numpy().tobytes())
    finally:
        lt.set_num_threads(threads)
    assert len(set(results)) == 1
    exact = [math.fsum(VALUES[place == PLACES] + 0.1) for place in range(50)]
    np.testing.assert_allclose(np.frombuffer(results[0]), exact, rtol=3e-16)


def test_sums_keep_infinities_and_the_sign_of_an_untouched_zero():
    target, values = np.full(4, -0.0), np.ones(64)
    values[:3] = np.inf, np.inf, -np.inf
    places, ours = np.r_[0, 1, 1, [2] * 61], lt.asarray(target.copy())
    np.add.at(ours, pending(places), values)
    assert repr(ours.tolist()) == "[inf, nan, 61.0, -0.0]"


@pytest.mark.parametrize("length", [50, N])
@pytest.mark.parametrize(
    ("ufunc", "dtype", "given"),
    [
        (np.add, "f8", "f8"), (np.subtract, "f4", "f8"), (np.add, "u1", "i8"), (np.maximum, "f4", "f4"),
        (np.minimum, "i2", "i8"), (np.multiply, "f8", "f8"), (np.bitwise_xor, "i4", "i4"),
        (np.logical_or, "?", "?"),
    ],
)  # fmt: skip
def test_ufunc_at(ufunc, dtype, given, length):
    places = PLACES * (length // 50) - length // 2
    values = (VALUES > 3.2 if given == "?" else 1 + VALUES / 99 if given[0] == "f" else VALUES * 1e5).astype(
        given
    )
    expected = (np.arange(length) % 2).astype(dtype)
    ours = lt.asarray(expected.copy())
    assert counted(ufunc.at, ours, lt.asarray(places), lt.asarray(values))[2] == 0
    ufunc.at(expected, places, values)
    if length == 50 and ufunc in (np.add, np.subtract) and dtype[0] == "f":
        np.testing.assert_allclose(ours, expected, rtol=100 * np.finfo(dtype).eps)
    else:
        np.testing.assert_array_equal(ours, expected, strict=True)


ROWS, COLUMNS = rng.integers(-6, 6, 200), rng.integers(0, 4, 200)
KEYS = {
    "rows": lambda i, j: i,
    "both": lambda i, j: (i, j),
    "columns": lambda i, j: (slice(1, None, 2), j),
    "outer": lambda i, j: (i[:3, None], j[:2]),
    "one column": lambda i, j: (i, -1),
}


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("update", [np.add.at, lambda a, key, b: a.__setitem__(key, b)], ids=["add", "set"])
def test_keys_into_a_reversed_transposed_view(key, update):
    expected = np.arange(96).reshape(8, 12)
    ours = lt.asarray(expected.copy())
    values = rng.integers(0, 99, expected.T[::-2, ::2][key(ROWS, COLUMNS)].shape)
    update(expected.T[::-2, ::2], key(ROWS, COLUMNS), values)
    assert counted(update, ours.T[::-2, ::2], key(pending(ROWS), pending(COLUMNS)), pending(values))[2] == 0
    np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("length", [50, N])
@pytest.mark.parametrize("update", [np.add.at, np.maximum.at, lt.Tensor.__setitem__])
def test_a_bad_index_raises_at_its_line_and_changes_nothing(update, length):
    target = lt.asarray(np.zeros(length))
    for bad in (length, -length - 1):
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
            update(target, pending(np.r_[PLACES[1:], bad]), lt.asarray(VALUES))
    assert not target.any()


def test_a_scatter_reads_its_operands_before_it_writes():
    expected = np.random.default_rng(1).permutation(100)
    ours = lt.asarray(expected.copy())
    earlier = ours + 0
    ours[ours // 1] = ours[::-1]
    np.testing.assert_array_equal(earlier, expected)
    expected[expected // 1] = expected[::-1].copy()
    np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
@pytest.mark.parametrize("limits", [None, (-1.3, 9)])
def test_histogram_has_numpys_bins_even_at_their_edges(dtype, limits):
    values = (VALUES * 5).astype(dtype)
    edges = np.histogram_bin_edges(values, 37, limits)
    values[:114] = np.r_[
        edges, np.nextafter(edges, 0), np.nextafter(edges, -edges * 0 + 99).clip(None, edges[-1])
    ]
    if limits and dtype != "i2":
        values[-3:] = np.nan, np.inf, -np.inf
    for ours, expected in zip(
        lt.histogram(lt.asarray(values), 37, limits), np.histogram(values, 37, limits), strict=True
    ):
        np.testing.assert_array_equal(ours, expected, strict=True)


def test_histogram_with_weights_and_density():
    options = {"bins": 9, "weights": abs(VALUES[::-1]), "density": True}
    ours, _ = lt.histogram(lt.asarray(VALUES) * 2, **options)
    np.testing.assert_allclose(ours, np.histogram(VALUES * 2, **options)[0], rtol=1e-12, strict=True)
    with pytest.raises(ValueError, match="not finite"):
        lt.histogram(lt.asarray(VALUES) / 0)


def test_jit_replays_scatters_and_notices_another_length():
    @lt.jit
    def deposit(grid, places, values):
        np.add.at(grid, places, values)
        return lt.bincount(places, minlength=5)

    expected = np.zeros(50)
    grid = lt.asarray(expected.copy())
    for places in (PLACES % 5, PLACES % 3, PLACES, PLACES[::-1].copy()):
        counts = deposit(grid, lt.asarray(places), lt.asarray(VALUES))
        np.add.at(expected, places, VALUES)
        np.testing.assert_array_equal(counts, np.bincount(places, minlength=5))
    with pytest.raises(IndexError):
        deposit(grid, lt.asarray(PLACES + 1), lt.asarray(VALUES))
    np.testing.assert_allclose(grid, expected, rtol=1e-11)


def test_the_gradient_of_a_gather_is_a_fused_scatter():
    table, places = np.linspace(0, 1, 50), lt.asarray(PLACES)
    gradient = lt.grad(lambda table: (table[places] ** 2 * lt.asarray(VALUES)).sum())
    result, _, fallbacks = counted(lambda: gradient(lt.asarray(table)).eval())
    assert fallbacks == 0
    np.testing.assert_allclose(result, 2 * table * np.bincount(PLACES, VALUES), rtol=1e-11)


def test_scattered_sums_have_gradients():
    def loss(values):
        grid = lt.zeros(3)
        np.add.at(grid, [0, 2, 0, -1], values)
        return (grid**2).sum() + lt.bincount([1, 1, 0, 1], values)[1]

    assert lt.grad(loss)(lt.asarray([1.0, 2, 3, 4])).tolist() == [9, 13, 8, 13]


def test_explain_shows_a_scatter():
    gradient = lt.grad(lambda table: table[lt.asarray(PLACES)].sum())(lt.ones(50))
    for device in (None, "gpu"):
        assert "sum_at(" in str(lt.explain(gradient, device=device))


def test_indices_convert_exactly_between_floats_and_64_bit_integers():
    powers = 2.0 ** np.arange(-2, 63)
    floats = np.outer(powers, [1, -1, 1.5 - 2**-52, -1.9999999, np.pi / 3]).ravel()
    integers = np.r_[floats.astype(int) + 1, rng.integers(-(2**63), 2**63, 999), 0, 2**63 - 1, -(2**63)]
    for values, dtype in [
        (floats, int),
        (floats.astype("f4")[:-5], int),
        (abs(floats) * 2, "u8"),
        (integers, float),
    ]:
        assert lt.asarray(values).astype(dtype).numpy().tobytes() == values.astype(dtype).tobytes()
