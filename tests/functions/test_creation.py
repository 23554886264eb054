import numpy as np
import pytest

import lazyt as lt
from tests.support import DTYPES, assert_same, check, counted, random_array


@pytest.mark.parametrize("dtype", DTYPES)
def test_fills(dtype):
    def program(xp, x):
        fills = (
            xp.zeros((2, 3), dtype),
            xp.ones(5, dtype, "F"),
            xp.full((), 1.5, dtype),
            xp.full((2, 2), [1, 0], dtype),
        )
        return (
            *fills,
            xp.zeros_like(x),
            xp.ones_like(x, shape=3),
            xp.full_like(x, 2.5),
            xp.ones_like(x, "int8"),
        )

    check(program, random_array((3, 4), dtype))


def test_full_takes_the_dtype_of_its_value():
    check(lambda xp: [xp.full(3, value) for value in (True, 2**62 + 1, 2**63, -0.0, np.float16(1))])


def test_empty_runs_no_kernel():
    with counted() as work:
        x = lt.empty((3, 4), "int16").eval()
    assert (x.shape, x.dtype, work.launches, work.bytes_allocated) == ((3, 4), np.int16, 0, 24)


@pytest.mark.parametrize("dtype", [None, "int8", "int64", "float16", "float32", "float64"])
def test_arange(dtype):
    ranges = [
        (70,),
        (3, 100, 7),
        (5, -60, -3),
        (0.1, 9.7, 0.13),
        (-0.0, 3),
        (5, 2),
        (1, 2, 5),
        (np.float32(0.3), 4),
    ]
    check(lambda xp: [xp.arange(*bounds, dtype=dtype) for bounds in ranges])


def test_arange_keeps_large_integers_exact():
    check(
        lambda xp: (
            xp.arange(2**62, 2**62 + 9, 2),
            xp.arange(0, 400, 3, dtype="uint8"),
            xp.arange(2, dtype=bool),
        )
    )


@pytest.mark.parametrize("dtype", [None, "int32", "float32"])
def test_linspace(dtype):
    ranges = [
        (0, 1),
        (-3.3, 7.1, 77),
        (5, 1, 9, False),
        (1, 2, 1),
        (1, 2, 0),
        (0, 1e-322, 99),
        (np.float32(0.1), 3),
    ]
    check(lambda xp: [xp.linspace(*bounds, dtype=dtype) for bounds in [*ranges, ([0, 1], 5, 4)]])


def test_creation_fuses_into_its_consumer():
    def program(xp):
        grid = xp.arange(300)[:, None] * xp.linspace(0, 1, 500) + xp.ones((300, 500)) - xp.zeros(500)
        return grid.max(axis=1)

    with counted() as work:
        result = program(lt).eval()
    assert (work.launches, work.bytes_allocated) == (1, result.nbytes)
    assert_same(result, program(np))


@pytest.mark.cpu_only
def test_asarray_borrows_unless_it_must_copy():
    a = np.arange(6.0)
    x = lt.asarray(a)
    assert lt.asarray(x) is x and x.astype("float64", copy=False) is x
    assert np.shares_memory(a, x.numpy()) and np.shares_memory(a, np.asarray(x[::2]))
    for other in (lt.asarray(a, copy=True), lt.asarray(a, "float32"), lt.asarray(x, copy=True), np.array(x)):
        assert not np.shares_memory(a, np.asarray(other))
    for source in (a, x):
        with pytest.raises(ValueError, match="copy"):
            lt.asarray(source, "float32", copy=False)


def awkward_arrays(values, folder):
    unaligned = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    records = np.zeros(values.shape, [("tag", "u1"), ("value", values.dtype)])["value"]
    mapped = np.memmap(folder / "values", values.dtype, "w+", shape=values.shape)
    reversed_twice = np.zeros_like(values)[::-1, ::-1]
    swapped = np.zeros(values.shape, values.dtype.newbyteorder())
    arrays = [unaligned, records, mapped, reversed_twice, swapped, swapped.copy("F")]
    for array in arrays:
        array[...] = values
    return arrays


@pytest.mark.parametrize("dtype", ["int16", "float16", "float64"])
def test_arrays_as_users_have_them(dtype, tmp_path):
    values = random_array((21, 45), "int8").astype(dtype) // 8
    for array in awkward_arrays(values, tmp_path):
        x = lt.asarray(array)
        assert_same(x * values, values * values)
        assert_same(lt.eval(x.max(axis=0), x.sum(axis=1))[0], values.max(axis=0))
        assert_same(lt.zeros(45, dtype) + array, values + 0)
        x[1:] += 3
        assert np.array_equal(x.numpy()[1:], values[1:] + 3)


@pytest.mark.parametrize("order", "CFAK")
@pytest.mark.parametrize("shape", [(5,), (5, 6), (5, 6, 7)])
def test_like_with_another_shape_has_numpys_layout(order, shape):
    block = np.zeros((2, 3, 4))
    for model in (
        block,
        block.T,
        block.swapaxes(0, 1),
        block[0].T,
        block[:1, 0].T,
        block.T[::2],
        block[0, 0],
    ):
        made = lt.ones_like(lt.asarray(model, device=lt.cpu), order=order, shape=shape)
        assert made.strides == np.ones_like(model, order=order, shape=shape).strides, model.strides
