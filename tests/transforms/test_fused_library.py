"""In captured code, the functions that fits need fuse, and batched library calls are split."""

import numpy as np
import pytest
from scipy import special

import lazyt as lt
from lazyt.devices.cpu import batches, sharing
from tests.support import assert_same, counted, random_array
from tests.transforms.fused_support import assert_alike, by_default, compared, defined, fused

pytestmark = pytest.mark.cpu_only

TABLE = np.linspace(-3, 3, 20)
FITS = [
    ("np.interp(x * 2, table, table * table) + 1", 0),
    ("np.interp(x, [0, 1, 2.5], (5, 6, 0), left=-1) + 1", 0),
    ("np.interp(x, table[1:] * 2, table[:-1]) + 1", 0),
    ("np.searchsorted(table, x * 2, side='right') + table.searchsorted(x)", 0),
    ("np.convolve(abs(x), [1, 2, 1], mode='same') / 4", 4),
    ("np.correlate(x.astype(int), np.arange(5), 'full') * 2", 0),
    ("special.xlogy(3, abs(x) + 2) + special.gammaln(abs(x) + 3)", 4),
    ("special.logsumexp(x.reshape(10, -1) + 2, axis=1) * 2", 4),
    ("special.logsumexp(x, b=0.5)", 4),
]


def function_of(expression):
    return defined(f"def fit(x, table):\n    return {expression}", special=special).fit


@pytest.mark.parametrize(("expression", "ulps"), FITS)
@pytest.mark.parametrize("transform", [fused, lt.jit])
def test_fits_need_no_library(expression, ulps, transform):
    function = function_of(expression)
    decorated = transform(function)
    for seed in range(3):
        x = random_array(300, "float64", seed)
        with counted() as work:
            got = decorated(x, TABLE)
        assert (bool(work.launches), work.fallbacks) == (True, 0)
        assert_same(got, function(x, TABLE), ulps=ulps)


@pytest.mark.parametrize("transform", [fused, lt.jit])
@pytest.mark.parametrize("table", ["table", "table[1:]", "table * 2"])
def test_a_table_that_is_no_longer_sorted_is_numpys(transform, table):
    function = function_of(f"np.interp(x, {table}, {table}) + np.searchsorted({table}, x)")
    decorated, x = transform(function), random_array(300, "float64")
    for each in [*[TABLE] * 3, np.random.default_rng(0).permutation(TABLE), TABLE]:
        assert_same(decorated(x, each), function(x, each))


def test_a_table_that_the_region_changes():
    def look_up(x, table):
        table *= -1
        return np.searchsorted(table, x * 2)

    compared(look_up, lambda: (random_array(300, "float64"), TABLE.copy()))


def test_small_sums_keep_numpys_bits():
    function = function_of("np.convolve(x, table) * 2 + special.logsumexp(x)")
    decorated, x = by_default(function), random_array(3000, "float64")
    for _ in range(300):
        assert_alike(decorated(x, TABLE), function(x, TABLE))


@pytest.fixture
def rounds(monkeypatch):
    found, threads = [], lt.get_num_threads()
    monkeypatch.setattr(batches, "share", lambda *args: found.append(sharing.share(*args)))
    monkeypatch.setattr(batches, "WORTH_SPLITTING", 5e5)
    lt.set_num_threads(2)
    sharing.share(sharing.Round(int, [0]))
    yield found
    lt.set_num_threads(threads)


def test_batched_calls_stay_split_in_a_loop(rounds):
    def filtered(x):
        for _ in range(12):
            x = np.fft.irfft(np.fft.rfft(x, axis=0), axis=0)
            x.sort()
        return np.median(x, axis=1), x

    x = random_array((512, 512), "float64")
    got, want = by_default(filtered)(x), filtered(x)
    assert_alike(got, want)
    assert len(rounds) == 12 * 3 + 1
    assert (got[1].flags, got[1].strides) == (want[1].flags, want[1].strides)


def test_the_error_of_a_split_call_comes_from_its_line(rounds):
    def spectrum(x):
        return np.fft.fft(x, norm="none")

    with pytest.raises(ValueError, match="Invalid norm") as raised:
        fused(spectrum)(np.ones((512, 512)))
    assert spectrum.__code__.co_firstlineno + 1 in [each.lineno + 1 for each in raised.traceback]


def test_a_profile_does_not_take_a_split_call_for_overhead(rounds, monkeypatch):
    monkeypatch.undo()  # or the time would go to the line that counts

    def medians(x):
        return [np.median(x, axis=0) for _ in range(10)]

    decorated, x = fused(medians), random_array((1024, 512), "float64")
    decorated(x)
    with lt.profile() as profile:
        decorated(x)
    times = profile.lines[0].times
    assert max(times, key=times.get) == "library"
