"""What the hooks do about laziness, shared memory, devices and other array types."""

import math

import numpy as np
import pytest
from scipy import special

import lazyt as lt
from lazyt.numpy_hooks.table import FUNCTIONS
from tests import harness
from tests.support import assert_same, counted, fused_result, random_array


def test_numpy_code_is_one_kernel():
    def program(x):
        y = np.where(x > 0, np.sqrt(np.abs(x)), np.clip(x, -1, None))
        return np.add.reduce(np.nan_to_num(np.fliplr(y)), axis=1)

    a = random_array((5, 40), "float64")
    x = lt.asarray(a)
    with counted() as work:
        result = program(x)
    assert work.launches == 0
    assert_same(fused_result(result), program(a), rtol=1e-13)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "write",
    [
        lambda a, x: np.add(a, x, out=a),
        lambda a, x: a.__imul__(x),
        lambda a, x: np.sum(np.stack([x, x]), 0, out=a),
        lambda a, x: np.copyto(a, x, where=x > 2),
        lambda a, x: np.add.at(a, [0, 0], x[:2]),
        lambda a, x: np.cbrt(x, out=a),
        lambda a, x: np.nancumsum(x, 0, None, a),
        lambda a, x: np.put(a, [1], x[:1]),
    ],
)
def test_a_write_to_an_array_happens_at_once_and_spares_its_readers(write):
    a, expected, values = np.ones(4), np.ones(4), np.arange(2.0, 6.0)
    reader = lt.asarray(a) * 2
    write(a, lt.asarray(values) + 0)
    write(expected, values)
    assert_same(a, expected)
    assert_same(reader, np.full(4, 2.0))


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "write",
    [
        lambda x: np.put(x, 0, 9),
        lambda x: np.fill_diagonal(a=x, val=9),
        lambda x: np.nan_to_num(x, False),
        lambda x: np.nanmedian(x, overwrite_input=True),
        lambda x: np.apply_along_axis(lambda row: row.fill(9) or 0, 1, x),
        lambda x: x.put(0, 9),
        lambda x: x.byteswap(inplace=True),
        lambda x: x.flat.__setitem__(0, 9),
        lambda x: x.view("i8").__setitem__(0, 9),
        lambda x: np.rot90(x).__setitem__(0, 9),
        lambda x: np.split(x, 2)[0].__setitem__(0, 9),
    ],
)
def test_a_write_by_the_library_or_through_its_view_spares_readers(write):
    values = np.array([[np.nan, 3], [2, 1]])
    x, expected = lt.asarray(values.copy()) + 0, values.copy()
    reader = x * 2
    write(x)
    write(expected)
    assert expected.tobytes() != values.tobytes()
    assert_same(x, expected)
    assert_same(reader, values * 2)


@pytest.mark.cpu_only
def test_a_call_that_only_reads_leaves_readers_pending():
    x = lt.asarray(np.arange(4.0))
    reader = x * 2
    with counted() as work:
        np.ediff1d(x)
    assert (work.launches, work.bytes_allocated) == (0, 0)
    fused_result(reader)


@pytest.mark.cpu_only
def test_a_result_does_not_follow_a_bare_array():
    a = np.arange(4.0)
    column = np.ix_(a, lt.arange(2))[0] + 1
    chosen = np.where(lt.ones(4, bool), a, 0)
    a[:] = 9
    assert_same(column, np.arange(1.0, 5.0)[:, None])
    assert_same(chosen, np.arange(4.0))


def test_mean_accumulates_in_a_wider_output():
    a = np.array([[1e8], [1], [1], [-1e8]], np.float32)
    assert_same(np.mean(lt.asarray(a), 0, out=lt.zeros(1)), np.array([0.5]))


@pytest.mark.cpu_only
def test_a_product_starts_from_its_initial_value():
    assert np.prod(lt.asarray([1e200, 1e200]), initial=1e-200).item() == 1e200


def test_a_tensor_can_be_made_read_only():
    x = lt.arange(3) + 1
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        x[0] = 5
    with pytest.raises(ValueError, match="cannot be made writeable"):
        x.setflags(write=True)
    assert x.tolist() == [1, 2, 3]


def test_scalars_act_as_numpys():
    missing = lt.asarray([np.nan])[0]
    assert missing in {missing}
    assert math.trunc(lt.asarray([-2.5]).sum()) == -2


def test_other_array_types_get_their_turn():
    class Other(np.ndarray):
        def __array_function__(self, *args):
            return "function"

        def __array_ufunc__(self, *args, **keywords):
            return "ufunc"

    x, other = lt.ones(2), np.ones(2).view(Other)
    assert np.concatenate([x, other]) == "function"
    assert np.add(x, other) == np.add(x, 1, out=other) == "ufunc"


@pytest.mark.parametrize("function", [np.add, np.append, np.convolve])
def test_a_mask_is_never_dropped(function):
    with pytest.raises(TypeError, match="masked"):
        function(lt.ones(2), np.ma.array([1, 2], mask=[0, 1]))


def test_functions_without_signatures_stay_lazy():
    """As those written in C are, before NumPy 2.4."""
    assert all(FUNCTIONS[name].signature for name in ("where", "concatenate", "copyto"))
    x = lt.zeros((1, 4))
    with counted() as work:
        np.copyto(x, np.where(lt.asarray([1, 0, 0, 1]), 2, np.concatenate([lt.ones((1, 2))] * 2, axis=1)))
        assert x.tolist() == [[2, 1, 1, 2]]
    assert work.fallbacks == 0


@pytest.mark.cpu_only
def test_a_gpu_tensor_never_falls_back_to_the_cpu():
    with harness.installed() as cupy:
        cupy.einsum_path = None
        x = lt.arange(4.0, device=lt.gpu)
        assert np.zeros(2, like=x).device == np.concatenate([x, np.ones(2)]).device == lt.gpu
        joined = np.concatenate([x, np.ones(2)], dtype="i8", casting="unsafe")
        assert (joined.device, joined.tolist()) == (lt.gpu, [0, 1, 2, 3, 1, 1])
        with pytest.raises(TypeError, match="einsum_path has no kernel"):
            np.einsum_path("i", x)
        with pytest.raises(TypeError, match="gamma has no kernel"):
            special.gamma(x)
        assert np.cbrt(x).device == np.add.accumulate(x).device == lt.gpu
        with pytest.raises(TypeError, match="no method byteswap"):
            x.byteswap()
        assert not hasattr(x, "ctypes")


@pytest.mark.cpu_only
def test_jit_replays_what_the_hooks_hand_to_numpy():
    def program(x, weights):
        smooth = np.convolve(np.cbrt(x), [1, 2], "same")
        np.put(smooth, [0], x[1:2])
        return np.average(smooth, weights=weights) + np.max(x, where=x < 0, initial=-9)

    compiled = lt.jit(program)
    for seed in range(3):
        x, weights = random_array(6, "float64", seed), abs(random_array(6, "float64", seed + 5))
        assert_same(compiled(x, weights), program(x, weights), rtol=1e-14)
