"""Gathers, masks and scatters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lazyt as lt
from tests.support import DTYPES, assert_same, check, counted, fused_result, random_array

ROWS = np.array([4, -1, 0, 0, 2])


@st.composite
def keys(draw):
    arrays = [np.array([1, 0, -1]), np.array([[2], [0]], "uint8"), [0, 0, 1], np.array(1), np.zeros(0, int)]
    items = st.sampled_from([*arrays, 1, slice(None), slice(None, None, -2), None, ..., np.arange(4) > 1])
    return tuple(draw(st.lists(items, min_size=1, max_size=4)))


@settings(max_examples=80)
@given(keys(), st.booleans())
def test_any_key_reads_and_writes_as_in_numpy(key, pending):
    a = random_array((4, 4, 5), "int32").transpose(1, 0, 2)
    x = lt.asarray(a.copy("K")) * 1 if pending else lt.asarray(a.copy("K"))
    try:
        want = a[key]
    except IndexError:
        with pytest.raises(IndexError):
            x[key]
        return
    got = x[key]
    x[key] = a[key] = 77
    assert_same(got, want)
    assert_same(x, a)


@pytest.mark.parametrize("dtype", [*DTYPES, "complex64"])
def test_gathers_of_every_dtype(dtype):
    index = np.random.default_rng(0).integers(-70, 70, 131)
    check(lambda xp, x, i: (x[0, i], x[ROWS], x[::-1, ::2][:, i // 2]), random_array((5, 70), dtype), index)


@pytest.mark.parametrize(
    "program",
    [
        lambda xp, x, i: (x * 2 + x[0])[i] - 1,
        lambda xp, x, i: (x + 1)[i, i] * 2,
        lambda xp, x, i: (x + 1).T[i][:, i].sum(axis=1),
        lambda xp, x, i: x[i].max(axis=0),
        lambda xp, x, i: xp.take(x + 1, i, axis=1) + 1,
        lambda xp, x, i: xp.take(xp.arange(50) * 3, i * 20, mode="wrap") + xp.take(x, i * 999, mode="clip"),
        lambda xp, x, i: xp.take_along_axis(x - 1, i[:, None], axis=1) * 2,
    ],
)
def test_gathers_fuse(program):
    arrays = random_array((40, 50), "int32"), np.resize(ROWS, 40)
    assert_same(fused_result(program(lt, *map(lt.asarray, arrays))), program(np, *arrays))


def test_a_costly_or_reduced_source_is_stored_first():
    def program(xp, x, i):
        return x.sum(axis=1)[i], (x * 2).reshape(-1)[::3][i], x.argmax(axis=0)[i] + x[i, 0]

    check(program, random_array((9, 50), "int32"), ROWS)
    assert "gathered from" in str(lt.explain(lt.asarray(np.ones((9, 50))).sum(axis=1)[ROWS]))


def test_gathers_from_awkward_memory():
    records = np.zeros(9, [("tag", "u1"), ("value", "f4")])["value"]
    for array in (records, np.zeros(9, ">f4"), np.zeros(37, "u1")[1:].view("f4")):
        array[...] = np.arange(9)
        x = lt.asarray(array)
        assert_same(
            x[ROWS] + (x * 2)[ROWS] + lt.roll(x, 2)[:5], np.float32(3) * array[ROWS] + np.roll(array, 2)[:5]
        )


@pytest.mark.cpu_only
def test_gathers_have_numpys_layout():
    a = np.zeros((6, 7, 8))
    for program in (
        lambda x: x[:, ROWS],
        lambda x: x.T[ROWS],
        lambda x: x[ROWS, :, ROWS],
        lambda x: x.take(ROWS, 1),
    ):
        assert program(lt.asarray(a)).strides == program(a).strides


def test_gathers_keep_the_values_and_indices_that_they_were_written_with():
    def program(xp, x, i):
        bare = ROWS.copy()
        early, repeated, by_bare = x[i], x[::-2][i[:, None] // 3 + i // 3], x[bare]
        x[...] = x[::-1][xp.arange(9) % 4]
        x[:5] += x[i]
        i[...], bare[...] = 1, 1
        return x, early, repeated, by_bare

    check(program, np.arange(9) * 10, ROWS)


@pytest.mark.parametrize("size", [5, 100_000])
@pytest.mark.parametrize("bad", [9, -10, np.uint64(2**63)])
def test_an_index_out_of_range_fails_at_its_line_and_writes_nothing(size, bad):
    x, index = lt.arange(9).eval(), np.zeros(size, np.asarray(bad).dtype)
    index[-1] = bad
    for given_as in (index, lt.asarray(index) * 1):
        for statement in (
            "x[i]",
            "x[i] = 5",
            "x.take(i)",
            "lt.take_along_axis(x, i)",
            "x.index_fill_(0, i, 5)",
        ):
            with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
                exec(statement, {"lt": lt, "x": x, "i": given_as})
    assert_same(x, np.arange(9))


@pytest.mark.cpu_only
def test_an_index_changed_behind_our_back_reads_nothing_outside():
    index = np.zeros(100, int)
    pending = lt.asarray(np.full(5, 7.0))[lt.asarray(index)]
    index[:] = np.arange(100) * 2**40
    assert_same(pending, np.full(100, 7.0))


def test_masks():
    def program(xp, x, rows):
        picked = x[x > 0], x[rows], x[rows, 1:], x[:, x[0] > 0], x[True], xp.where(x > 50)[1]
        x[rows] = [1, 2, 3, 4]
        x[:, x[1] < 0] = 9.7
        x[x < -50] *= 2
        x[x == 9] = xp.arange(int((x == 9).sum()))
        return x, *picked

    check(program, random_array((6, 4), "int16"), np.arange(6) % 3 == 0)


def test_setting_a_scalar_through_a_mask_is_one_kernel():
    a = random_array(100, "float32")
    x = lt.asarray(a.copy())
    with counted() as work:
        mask = x > 0
        x[mask] = -1
    assert (work.launches, work.fallbacks, work.bytes_allocated) == (1, 0, 100)
    assert_same(x, np.where(a > 0, -1, a))
    assert_same(mask, a > 0)


def test_a_mask_of_the_wrong_shape():
    x = lt.zeros((3, 4))
    for statement in ("x[x[0] > 0]", "x[x[0] > 0] = 1", "x[x[:1] > 0] = 1"):
        with pytest.raises(IndexError, match="did not match"):
            exec(statement, {"x": x})
