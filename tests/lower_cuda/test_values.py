"""Each op and reduction, run on the host harness against NumPy. The math functions there are the host's."""

import numpy as np
import pytest

import lazyt as lt
from lazyt.lower_cpu import vecmath
from tests.functions import test_bitwise_reductions as bitwise
from tests.lower_cuda.placing import placed
from tests.lower_cuda.programs import every_op, every_reduction, whole
from tests.support import DTYPES, FLOATS, assert_same, every_pair, special_values

pytestmark = pytest.mark.cpu_only  # these bring their own GPU, or need none

# Any other op must have NumPy's bits.
APPROXIMATE = {*vecmath.FUNCTIONS, "cube", "fourth_power"} - {"fmod"}


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_op_gives_numpys_answer(cupy, dtype):
    a, b = every_pair(dtype, dtype)
    wanted, results = every_op(np, a, b), every_op(lt, placed(cupy, a), placed(cupy, b))
    if a.dtype.kind == "f":  # out of range, NumPy's answer depends on its loop; ours is the CPU back end's
        wanted |= {f"cast to {to}": lt.asarray(a).astype(to).numpy() for to in DTYPES if "int" in to}
    lt.eval(*results.values())
    for name, result in results.items():
        assert_same(result, wanted[name], ulps=4 * (name in APPROXIMATE), what=name)


@pytest.mark.parametrize("dtype", FLOATS)
def test_sign_operations_keep_the_bits_of_nan(cupy, dtype):
    host = special_values(dtype)
    x = placed(cupy, host)
    results = lt.eval(-x, abs(x), lt.copysign(x, x[::-1]), lt.where(x > 0, -x, x))
    wanted = -host, abs(host), np.copysign(host, host[::-1]), np.where(host > 0, -host, host)
    assert [result.numpy().tobytes() for result in results] == [want.tobytes() for want in wanted]


def test_float64_becomes_float16_in_one_rounding(cupy):
    host = np.array([1 + 2.0**-11 + 2.0**-40, 2.0**-25 + 2.0**-70, 65519.999999])
    assert_same(placed(cupy, host).astype("float16"), host.astype("float16"))


def test_any_byte_but_zero_is_true(cupy):
    host = np.arange(40, dtype="u1").view(bool)
    x = placed(cupy, host)
    assert_same(x.astype("i4") + ~x, np.ones(40, "i4"))


def test_scalars_arrive_whole_and_round_to_their_dtype(cupy):
    def program(f, d, i, u):
        return f * 0.1, f + 1e300, f * 1e-45, d * 0.1, d * -0.0, i + -(2**63), u + (2**64 - 1)

    hosts = [whole(9, dtype=dtype) for dtype in ("f4", "f8", "i8", "u8")]
    results = lt.eval(*program(*(placed(cupy, host) for host in hosts)))
    for result, want in zip(results, program(*hosts), strict=True):
        assert_same(result, want)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_reduction_gives_numpys_answer(cupy, dtype):
    host, extremes = whole(8, 1200, dtype=dtype), special_values(dtype)
    host[0], host[1], host[2] = extremes[-1], extremes[0], host[2] * 2 + 1
    host[3, [700, 900]] = extremes[-1]  # NaN, or the largest integer
    host[4], host[5] = (-np.inf, np.inf) if dtype in FLOATS else (extremes.min(), extremes.max())
    results = lt.eval(*every_reduction(lt, placed(cupy, host), 1))
    for result, want in zip(results, every_reduction(np, host, 1), strict=True):
        assert_same(result, want)


@pytest.mark.parametrize(
    ("case", "dtype"),
    [("row", "bool"), ("split row", "int8"), ("column", "uint16"), ("split column", "int64")],
)
def test_bitwise_reductions(cupy, case, dtype):
    shape, axis = bitwise.CASES[case]
    host = bitwise.rare_bits(shape, axis, dtype)
    bitwise.check_all(placed(cupy, host), host, axis)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("shape", "axis"), [((200_001,), 0), ((5000, 64), 0)])
def test_sums_are_accurate_and_repeatable(cupy, dtype, shape, axis):
    host = np.random.default_rng(0).uniform(0.1, 0.3, shape).astype(dtype)
    x = placed(cupy, host)
    first, *others = (lt.sum(x, axis=axis).numpy() for _ in range(3))  # each in another order of threads
    exact = np.ascontiguousarray(host.T).astype(np.longdouble).sum(axis=-1)
    assert_same(first, exact.astype(dtype), ulps=1)
    assert all(other.tobytes() == first.tobytes() for other in others)


def test_a_sum_of_negative_zeros_is_positive(cupy):
    for dtype in FLOATS:
        assert_same(placed(cupy, np.full(64, -0.0, dtype)).sum(), np.zeros((), dtype))
