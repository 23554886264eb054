"""Index arrays and masks in captured code: gathers, scatters, and lengths that depend on values."""

import traceback

import numpy as np
import pytest

import lazyt as lt
from tests.support import counted
from tests.transforms.fused_support import LARGE, assert_alike, compared, defined, fused


def arguments(size=100, index=None):
    def make():
        rng = np.random.default_rng(0)
        # Small integers, so that sums have the same bits in any order.
        x, t = rng.integers(-9, 9, size).astype(float), np.arange(7.0)
        i = rng.integers(-7, 7, size)
        if index is not None:
            i[-1] = index
        return [x, i, t, rng.integers(0, 9, (size, 3)).astype(float)]

    return make


def function(body):
    return defined("def f(x, i, t, p):\n " + body.replace("; ", "\n ")).f


@pytest.mark.parametrize(
    "body",
    [
        "x -= 2 * t[i] + t[(i + 1) % 7]",
        "return p[i, ::-1] + p[i, i % 3][:, None]",
        "return np.take(t, i) * t[t.astype(int)[i]]",
        "t[i] = x * 2",
        "t[i] += 1",
        "p[i, i % 3] = x + 1",
        "np.add.at(t, i % 7, 1 - x); np.maximum.at(t, i, x * 9)",
        "g = np.zeros((7, 3), np.float32); np.add.at(g, i, p); return g",
        "c = np.zeros(7, np.uint8); np.add.at(c, i, np.int64(300)); return c",
        "return np.bincount(i + 7, x * 2), np.bincount(abs(i), minlength=9)",
        "counts, edges = np.histogram(x * 2, 5, weights=x); return counts, edges",
        "return np.nonzero(p > 4), np.where(x > 0), np.flatnonzero(x + 1), (x < 0).nonzero()",
        "v = x[(x > 0) & (i < 3)]; return v.mean(), np.max(v * 2), v.astype(int).sum()",
        "v = (x * 2)[i > 0] + 1; w = v; return v, w is v",
        "return p[i == 2].mean(axis=0), p[i == 3].sum()",
        "m = x > 0; p[m] += p[m] * t[:3]",
        "m = x > 0; x[m] = np.where(i[m] > 0, np.sqrt(x[m]), np.clip(x[m], 2, 3))",
    ],
)
def test_they_fuse(body):
    assert compared(function(body), arguments(), calls=2)


@pytest.mark.parametrize(
    "body",
    [
        "v = x[i > 0]; x += 1; return v",
        "x += 1; v = x[i > 0]; return v",
        "x += 1; return np.bincount(i + 7)",
        "c = np.bincount(i + 7); i += 1; return c",
        "i[i] = i[::-1]",
        "i %= 3; return t[i]",
        "return p[i > 0].sum(axis=1), p[i > 0].max(0, keepdims=True), x[i > 0].argmax()",
        "return x[i > 0] + x[i > 0][::-1], len(x[i > 0])",
        pytest.param("return np.histogram(x, t)[1] is t", marks=pytest.mark.cpu_only),
        "return t[[0, 1]] * 2, t[i[0]], t[i[:0]], p[i > 0, 0]",
    ],
)
def test_what_ends_a_region(body):
    compared(function(body), arguments(), calls=2)


@pytest.mark.parametrize(
    "body",
    [
        "x += 1; p[:, 0] = t[i]",
        "y = t[i]; x += 1",
        "y = t[i]; return x * 2",
        "x *= 2; t[i] = x + 1",
        "t += 1; np.add.at(t, i, x * 2)",
        "y = x + 1; return np.bincount(7 - i, y)",
        "y = x * 2; x[0] = y[i < 8].sum() + y[i == i.max() % 8].max()",
    ],
)
def test_bad_values_raise_at_their_line_with_only_the_earlier_writes_done(body):
    plain = function(body)
    decorated = fused(plain)
    decorated(*arguments()())
    outcomes = []
    for each in (decorated, plain):
        arrays = arguments(index=15)()
        with pytest.raises((IndexError, ValueError)) as caught:
            each(*arrays)
        lines = [frame.lineno for frame in traceback.extract_tb(caught.tb) if frame.name == "f"]
        outcomes.append((repr(caught.value), lines, arrays))
    assert_alike(*outcomes)


@pytest.mark.cpu_only
def test_the_mean_of_nothing_warns_as_in_numpy():
    decorated = fused(function("return x[i > 6].mean()"))
    assert decorated(*arguments(index=7)()) == arguments()()[0][-1]
    with pytest.warns(RuntimeWarning) as caught:
        assert np.isnan(decorated(*arguments()()))
    assert "empty slice" in str(caught[0].message)


@pytest.mark.cpu_only
def test_a_large_reduction_of_a_selection_stores_nothing():
    decorated = fused(function("m = x * x < 50; v = np.exp(x[m]); return v.mean()"), "")
    x, *others = arguments(LARGE // 2)()
    with counted() as work:
        result = decorated(x, *others)
    # The other launch samples the mask.
    assert (work.launches, work.fallbacks, work.bytes_allocated < 100) == (2, 0, True)
    assert result == pytest.approx(np.exp(x[x * x < 50]).mean(), rel=1e-14)


@pytest.mark.parametrize(
    "body",
    [
        "np.add.at(t, (i * 3 + 1) % 7, x / 3 + x / 7 - 1)",
        "return (x / 3 + x / 7)[(x * x < 50) & (i + 1 < 5)].sum()",
    ],
)
def test_small_regions_keep_numpys_bits(body, monkeypatch):
    monkeypatch.setattr("lazyt.transforms.fused.renting._FUTURE", 1e6)
    assert compared(function(body), arguments(30_000), "")


def test_a_selection_of_a_tensor_counts_as_a_tensor():
    x = lt.arange(4.0)
    assert type(fused(lambda chosen: np.ones(2) + chosen.sum())(x[x > 1])) is lt.Tensor
    assert_alike(fused(lambda a: lt.asarray(a)[a > 1])(np.arange(4.0)), np.array([2.0, 3.0]))


@pytest.mark.cpu_only
def test_costly_work_under_a_sparse_mask_is_left_to_numpy():
    decorated = fused(lambda x, least: np.exp(x[x > least]).max())
    x = np.linspace(0, 1, 9999)
    for least, is_fused in [(0.5, True), (0.99, False), (0.4, True)]:
        with lt.profile() as profile:
            assert decorated(x, least) == pytest.approx(np.e)
        assert any("exp" in str(row) for row in profile.rows) == is_fused


def test_small_results_beside_a_length_that_depends_on_values_own_their_memory():
    f = fused(function("y = x * 2; return np.bincount(i % 7, y), y[y > 0], y"))
    before = lt.stats().launches
    results = f(*arguments()())
    assert lt.stats().launches > before
    for result in results:
        result.resize(200, refcheck=False)
        assert result.size == 200 and result.base is None
