import numpy as np
import pytest

import lazyt as lt
from tests.support import assert_same, check, counted, fused_result, random_array, special_values

RECORDS = [
    (np.add, "float64"), (np.add, "float32"), (np.add, "float16"), (np.add, "int8"), (np.add, "bool"),
    (np.multiply, "float32"), (np.multiply, "uint16"), (np.maximum, "float64"), (np.maximum, "float16"),
    (np.minimum, "int16"), (np.minimum, "bool"), (np.logical_or, "float32"), (np.bitwise_xor, "uint8"),
]  # fmt: skip


@pytest.mark.cpu_only
@pytest.mark.parametrize(("ufunc", "dtype"), RECORDS)
def test_accumulate_has_numpys_bits_along_rows_and_across_them(ufunc, dtype):
    a = random_array((70, 75), dtype)
    a[:5] = np.random.default_rng(0).choice(special_values(dtype), (5, 75))
    a[5:] = a[5:][::-1] if dtype != "bool" else np.eye(65, 75, dtype=bool) ^ (ufunc is np.minimum)
    for array, axis in ((a, 1), (np.ascontiguousarray(a.T), 0)):
        with np.errstate(all="ignore"):
            wanted = ufunc.accumulate(array, axis)
        assert_same(fused_result(ufunc.accumulate(lt.asarray(array), axis)), wanted)


@pytest.mark.cpu_only  # CuPy adds in another order
def test_complex_numbers():
    z = random_array((3, 40), "float32") + 1j * random_array((3, 40), "float32", 1)
    check(lambda xp, z: (xp.cumsum(z, 1), xp.cumsum(z.real, 0, "complex64"), xp.cumprod(z, 1)), z)


def test_the_first_element_keeps_the_sign_of_its_zero():
    check(lambda xp, x: xp.cumsum(x), np.array([-0.0, -0.0, 0.0, -0.0]))


@pytest.mark.cpu_only
def test_arrays_as_users_have_them_give_numpys_values_and_layout():
    a = random_array((6, 20, 18), "float64")
    arrays = [a.T, a[::-1, ::2], a.astype(">f8"), np.broadcast_to(a[0, 0], a.shape), a[:, :1], a[:0]]
    for number, array in enumerate(arrays):
        for axis in (number % 3, None):
            got, wanted = lt.cumsum(lt.asarray(array), axis), np.cumsum(array, axis)
            assert_same(got, wanted)
            assert not wanted.size or got.squeeze().strides == wanted.squeeze().strides


@pytest.mark.cpu_only
@pytest.mark.parametrize(("shape", "axis"), [((40, 50), 1), ((50, 40), 0), ((6000, 3), 1)])
def test_a_scan_shares_a_kernel_with_the_work_around_it(shape, axis):
    def drawdown(x):
        level = 9 + np.cumsum(0.1 * x, axis)
        return (1 - level / np.maximum.accumulate(level, axis)).max(axis)

    def share(x):  # the second pass needs the scan again
        level = np.cumsum(x * x, axis)
        return level / level.max(axis, keepdims=True)

    a = random_array(shape, "float64")
    for program in (drawdown, share) if shape[axis] > 8 else (lambda x: np.sqrt(np.cumsum(x * x, axis)),):
        assert_same(fused_result(program(lt.asarray(a))), program(a))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.cpu_only
def test_bands_of_rows_end_anywhere(dtype):
    for shape in ((3, 7, 33), (2, 2, 8192)):
        check(lambda xp, x: xp.cumsum(x[::-1] / x[:, :, :1], 2) / 3 % 5, random_array(shape, dtype))


def test_scans_of_positions_constants_and_index_maps():
    def program(xp, x):
        constant = xp.cumsum(xp.full(x.shape, 0.1), 1)
        return constant, xp.cumsum(xp.roll(x, 5, 1), 1), xp.cumsum(x[:, :1] * xp.arange(40), 1)

    check(program, random_array((3, 40), "int32"), rtol=1e-12)


def test_writes_that_overlap_a_scans_operand():
    def program(xp, x, y):
        x[...] = xp.cumsum(x)
        waiting = xp.cumsum(y)
        y[1:] = xp.cumsum(y[:-1])
        return x, y, waiting

    check(program, random_array(100, "int64"), random_array(100, "int64"))


@pytest.mark.cpu_only
def test_large_scans_on_threads_and_with_streaming_stores():
    a = random_array((1500, 1501), "float64")
    for axis in (0, 1, None):
        assert_same(lt.cumsum(lt.asarray(a), axis), np.cumsum(a, axis))


@pytest.mark.cpu_only
def test_costly_work_keeps_its_threads_beside_one_long_scan():
    x = lt.empty(1 << 20).eval()
    costly = lambda x: x.sin().exp().log1p().tanh()  # noqa: E731
    assert [kernel.schedule for kernel in lt.explain(costly(costly(x).cumsum())).kernels] == [
        "map",
        "row",
        "map",
    ]
    assert "out0 = exp(cumsum(in0 * in0))" in str(lt.explain((x * x).cumsum().exp()))


@pytest.mark.parametrize("size", [10, 10_000])
def test_a_bare_array_may_change_afterwards(size):
    a = np.ones(size)
    totals = lt.cumsum(a)
    a[:] = 0
    assert totals[-1] == size


@pytest.mark.cpu_only
def test_gradients():
    a, weights = random_array((4, 9), "float64"), random_array((4, 9), "int64")
    gradient = lt.grad(lambda x: (lt.cumsum(x, 1) * weights).sum())(lt.asarray(a))
    assert_same(gradient, np.cumsum(weights[:, ::-1], 1)[:, ::-1].astype(float))
    assert lt.grad(lambda x: lt.cumprod(x).sum())(lt.asarray([2.0, 0, 3])).tolist() == [1, 8, 0]


@pytest.mark.cpu_only
def test_jit_replays_a_scan():
    jitted = lt.jit(lambda x: lt.cumsum(x * 2, 1) + 1)
    for seed in range(3):
        a = random_array((4, 30), "float32", seed)
        with counted() as work:
            assert_same(jitted(lt.asarray(a)), np.cumsum(a * 2, 1) + 1)
        assert (work.launches, work.fallbacks) == (1, 0)


def test_accumulate_raises_what_numpy_does():
    x = lt.ones((2, 3), device="cpu")
    with pytest.raises(np.exceptions.AxisError):
        np.add.accumulate(x, 2)
    with pytest.raises(TypeError):
        np.bitwise_or.accumulate(x)
    with pytest.raises(ValueError, match="multiple axes"):
        np.add.accumulate(x, None)
