"""`x[mask]` on tensors: predicated stores, reductions that store nothing, and compaction."""

import gc
import weakref

import numpy as np
import pytest

import lazyt as lt
from lazyt.tensor.selections import MAX_WAITING

N = 70_001
rng = np.random.default_rng(0)
A, B = rng.normal(size=(2, N))


def work(function):
    """The result, the launches, the library calls and the bytes allocated."""
    before = lt.stats()
    result = function()
    after = lt.stats()
    counters = ("launches", "fallbacks", "bytes_allocated")
    return result, *(getattr(after, name) - getattr(before, name) for name in counters)


def test_an_assignment_through_one_mask_is_one_kernel():
    def update(xp, y, a, b, mask):
        y[mask] = xp.sqrt(a[mask]) * 2 - xp.where(b[mask] > 0, b[mask], 0.5)

    def count(xp, y, a, b, mask):
        y[mask] += 1

    for function in (update, count):
        expected, ours = B.copy(), lt.asarray(B.copy())
        function(np, expected, A, B, A > 0)
        arguments = [*map(lt.asarray, (A, B, A > 0))]
        assert work(lambda: function(lt, ours, *arguments))[1:] == (1, 0, 0)  # noqa: B023
        np.testing.assert_array_equal(ours, expected)


def test_masks_that_are_written_out_twice_count_as_one_only_if_they_are_equal():
    x, expected = lt.asarray(A.copy()), A.copy()

    def halve():
        x[x > 1] = x[x > 1] / 2

    assert work(halve)[1:3] == (1, 0)
    expected[expected > 1] /= 2
    np.testing.assert_array_equal(x, expected)
    with pytest.raises(ValueError, match="cannot assign"):
        x[x > 0.5] = x[x > 0.6]


def test_a_selection_keeps_its_values_through_later_writes():
    def program(x, mask):
        first = x[mask]
        x += 1
        second = x[mask]
        second *= 3
        x[mask] = second
        mask[...] = mask[::-1].copy()
        x[mask] = first
        flags = mask[mask]
        mask[mask] = flipped = ~flags
        return first, second, x, flags, flipped

    ours = program(lt.asarray(A[:99].copy()), lt.asarray(B[:99] > 0))
    for result, expected in zip(ours, program(A[:99].copy(), B[:99] > 0), strict=True):
        np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("name", ["sum", "mean", "std", "min", "max", "all"])
def test_a_reduction_stores_nothing(name):
    a, b = lt.asarray(A), lt.asarray(B)
    result, _, fallbacks, allocated = work(lambda: getattr(np, name)(np.log(a[a > b * b])).eval())
    assert (fallbacks, allocated < 100) == (0, True)
    np.testing.assert_allclose(result, getattr(np, name)(np.log(A[A > B * B])), rtol=1e-13, strict=True)


def test_nothing_chosen():
    a = lt.asarray(np.arange(5))
    assert a[a > 9].sum() == 0
    assert np.isnan(a[a > 9].mean())
    assert (a[a > 9] ** -1).shape == (0,)
    with pytest.raises(ValueError, match="zero-size"):
        a[a > 9].max()


def test_elements_that_are_not_chosen_cause_no_errors():
    a = lt.asarray(np.arange(-3, 4))
    assert (2 ** a[a >= 0]).tolist() == [1, 2, 4, 8]


def test_rows():
    def program(points, mask):
        points[mask] += points[mask] * np.array([1, 2, 3])
        return points, points[mask].sum(0), points[mask].sum(1), points[mask, :].max(), -points[mask]

    points, mask = np.arange(60).reshape(20, 3), B[:20] > 0
    for ours, expected in zip(program(lt.asarray(points.copy()), mask), program(points, mask), strict=True):
        np.testing.assert_array_equal(ours, expected, strict=True)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2", "?"])
def test_compaction(dtype):
    values = (A * 9).astype(int).astype(dtype)
    for mask in (B > 0, B > 3, B > -3, B > 99, B > -99):
        ours, *done = work(lambda: (lt.asarray(values) * True)[lt.asarray(mask)].eval())  # noqa: B023
        assert done[:2] == [int(mask.any()), 0]
        assert type(ours) is lt.Tensor
        np.testing.assert_array_equal(ours, values[mask], strict=True)


def test_compaction_and_nonzero_count_in_c_order():
    a = A[:70_000].reshape(70, 50, 20).T[::-1]
    x = lt.asarray(a)
    np.testing.assert_array_equal(x[x > 0], a[a > 0], strict=True)
    for function in (np.nonzero, np.where, np.flatnonzero, np.argwhere):
        ours, _, fallbacks, _ = work(lambda: function(x > 1))  # noqa: B023
        assert fallbacks == 0
        np.testing.assert_array_equal(ours, function(a > 1), strict=True)


def test_jit_replays_whatever_is_chosen():
    function = lt.jit(lambda x: (x[x > 0].mean(), (x * 2)[x > 1]))
    for a in (A, A[::-1].copy(), B):
        mean, chosen = function(lt.asarray(a))
        np.testing.assert_allclose(mean, a[a > 0].mean(), rtol=1e-14)
        np.testing.assert_array_equal(chosen, a[a > 1] * 2)


def test_a_gradient_does_not_meet_the_other_elements():
    x = lt.asarray([4.0, -1, 0, 1])
    positive = x[x > 0]
    assert lt.grad(lambda w: lt.log(positive * w).sum())(lt.asarray(0.5)) == 4


def test_selections_keep_few_arrays_alive():
    kept, arrays = [], []
    for _ in range(3 * MAX_WAITING):
        array = np.arange(9.0)
        kept.append(lt.asarray(array)[array > 7])
        arrays.append(weakref.ref(array))
    del array
    gc.collect()
    assert sum(each() is not None for each in arrays) <= MAX_WAITING
    assert all(each.tolist() == [8] for each in kept)


def test_explain_shows_a_compaction_and_runs_nothing():
    a = lt.asarray(A)
    explanation, launches, *_ = work(lambda: lt.explain(a[a > 0] * 2))
    assert launches == 0
    assert "out0 = (in0 * 2.0)[in0 > 0.0]" in str(explanation)


@pytest.mark.cpu_only
@pytest.mark.parametrize(("least", "copies"), [(-1, 0), (2, 1)])
def test_few_wide_rows_are_copied_before_they_are_reduced(least, copies):
    points, mask = np.arange(N * 8.0).reshape(N, 8), least < B
    result, _, fallbacks, _ = work(lambda: lt.asarray(points)[mask].mean(0).eval())
    assert fallbacks == copies
    np.testing.assert_array_equal(result, points[mask].mean(0))


@pytest.mark.parametrize("shape", [(N,), (2**20 + 5,), (130, 90, 91)], ids=str)
def test_a_sparse_mask(shape):
    x = np.random.default_rng(1).uniform(size=shape)
    x.flat[[0, -1]] = 0
    mask, ours = x < 0.002, lt.asarray(x)
    for chosen in (lt.asarray(mask), ours < 0.002):
        np.testing.assert_array_equal(ours[chosen], x[mask])
        np.testing.assert_array_equal((ours.T * 3).T[chosen], x[mask] * 3)
        np.testing.assert_array_equal(lt.flatnonzero(chosen), np.flatnonzero(mask))
        np.testing.assert_allclose(lt.exp(ours[chosen]).sum(), np.exp(x[mask]).sum(), rtol=1e-14)
    ours, chosen = ours.copy(), lt.asarray(mask)
    earlier = ours[chosen]
    ours[chosen] += 1
    np.testing.assert_array_equal(earlier, x[mask])
    np.testing.assert_array_equal(ours, x + mask)


@pytest.mark.cpu_only
def test_pending_work_is_done_only_for_the_few_that_are_chosen():
    x = np.arange(2.0**20)
    ours, mask = lt.asarray(x), lt.asarray(x % 1000 == 0)
    result, *_, allocated = work(lambda: lt.sqrt(ours)[mask].numpy())
    np.testing.assert_array_equal(result, np.sqrt(x[::1000]))
    assert allocated <= 4 * result.nbytes
