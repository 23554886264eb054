"""Complex numbers in kernels: NumPy's bits for arithmetic, and its special values for functions."""

import sys

import numpy as np
import pytest

import lazyt as lt
from lazyt.ir.complex_numbers.operations import FUNCTIONS
from lazyt.ir.ops import UFUNC_OPS
from tests.support import DTYPES, assert_same, counted
from tools import complex_accuracy

COMPLEX = ["complex64", "complex128"]
OPS = [op for op in UFUNC_OPS if op.is_numpys and any(each[0] == "D" for each in op.typed_like.types)]
EXACT = [op.typed_like for op in OPS if op.name not in FUNCTIONS]
PARTS = [0.0, -0.0, 1, -1, 0.5, -3, np.inf, -np.inf, np.nan]


def ordinary(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).uniform(-2, 2, (2, *np.atleast_1d(shape)))
    return (real + 1j * imag).astype(dtype)


def grid(parts, dtype):
    z = np.empty((len(parts), len(parts)), dtype)
    z.real, z.imag = np.array(parts)[:, None], parts
    return z.ravel()


def assert_same_parts(got, want, what="", **tolerance):
    got, want = np.asarray(got), np.asarray(want)
    assert got.dtype == want.dtype, what
    assert_same(got.real, want.real, what=f"{what}, real part", **tolerance)
    assert_same(got.imag, want.imag, what=f"{what}, imaginary part", **tolerance)


def check(program, *arrays):
    """`program(xp, *arrays)` gives a list, which kernels alone must compute with NumPy's bits."""
    with counted() as grew:
        results = program(lt, *map(lt.asarray, arrays))
        lt.eval(*results)
    assert not grew.fallbacks
    for number, (got, want) in enumerate(zip(results, program(np, *arrays), strict=True)):
        assert_same_parts(got, want, f"result {number}")


@pytest.mark.parametrize("dtype", COMPLEX)
def test_arithmetic_has_numpys_bits(dtype):
    info = np.finfo(dtype)
    values = np.append(grid([*PARTS, info.max, info.smallest_subnormal], dtype), ordinary(20, dtype))
    a, b = (each.ravel() for each in np.meshgrid(values, values))
    check(lambda xp, a, b: [ufunc(*(a, b)[: ufunc.nin]) for ufunc in EXACT], a, b)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_whole_powers_are_multiplied_out_as_in_numpy(dtype):
    z = np.append(grid(PARTS, dtype), ordinary(50, dtype))
    check(lambda xp, z: [z**2, z**2.0, z**3, z**-1, z**-1.0, z**1, z**13, z**-6], z)
    check(lambda xp, z, n: [z**n], *map(np.ravel, np.meshgrid(z, np.arange(-99, 100).astype(dtype))))


def test_scalars_and_real_operands():
    def program(xp, z, x):
        with_numbers = [
            z * (0.3 - 1.7j),
            np.multiply(0.3 - 1.7j, z),
            z / 3,
            z * 2.5,
            np.complex128(1 + 2j) - z,
        ]
        return [*with_numbers, x + 1j * x, z * x, x / z, xp.where(x > 0, z, 2j)]

    z = np.append(grid(PARTS, "complex64"), ordinary(50, "complex64"))
    check(program, z, z.imag[::-1].copy())


def test_new_scalars_reuse_the_kernel_and_the_jitted_program():
    z = ordinary(100, complex)
    x, scaled = lt.asarray(z), lt.jit(lambda x, step: x * (1j * step + 2))
    scaled(x, 0.5), scaled(x, 0.25), (x * 1j).eval()
    with counted() as grew:
        assert_same_parts(x * (2 - 3j), z * (2 - 3j))
        assert_same_parts(scaled(x, 0.125), z * (2 + 0.125j))
    assert not grew.compiles


def test_an_iterated_map_stays_on_numpys_orbit_in_one_kernel():
    def orbit(xp, c):
        z = c
        for _ in range(30):
            z = z * z + c
        return [z, abs(z) > 2]

    with counted() as grew:
        check(orbit, ordinary(1001, "complex64") / 2)
    assert grew.launches == 1


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_casts():
    z = np.append(grid(PARTS[:5], complex), abs(ordinary(9, complex)) + 1j)
    z = z[z.real >= 0]
    check(lambda xp, z: [z.astype(dtype) for dtype in [*DTYPES, "complex64"]], z)
    reals = [z.real.astype(dtype) for dtype in ("bool", "uint64", "float16", "float64")]
    check(lambda xp, *reals: [x.astype(dtype) for x in reals for dtype in COMPLEX], *reals)


@pytest.mark.parametrize("name", sorted(FUNCTIONS))
def test_functions_have_numpys_special_values_and_cuts(name):
    z = grid(PARTS, complex)
    arguments = [z]
    if name == "pow":
        arguments = [each.ravel() for each in np.meshgrid(z, [0.3 + 0j, -1.7, 0.2 + 0.4j, np.nan])]
    got, want = getattr(lt, name)(*map(lt.asarray, arguments)).numpy(), getattr(np, name)(*arguments)
    if sys.platform == "win32":  # where NumPy's own functions do not have C's special values
        is_plain = np.isfinite([*arguments, want]).all(axis=0)
        got, want = (each[is_plain] + 0j if name == "pow" else each[is_plain] for each in (got, want))
    for ours, theirs in ((got.real, want.real), (got.imag, want.imag)):
        is_special = ~np.isfinite(theirs) | (theirs == 0)
        assert_same(ours[is_special], theirs[is_special])
        assert_same(ours[~is_special], theirs[~is_special], rtol=1e-13)


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="the reference needs a wide long double")
@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, "complex128") for name in FUNCTIONS]
    + [(name, "complex64") for name in ("exp", "sinh", "sqrt", "log")],
)
def test_functions_are_within_the_bound(name, dtype):
    error, arguments = complex_accuracy.worst(name, dtype, 500)
    assert error <= complex_accuracy.BOUND, arguments


def test_the_accuracy_table_lists_every_function():
    table = complex_accuracy.TABLE.search(complex_accuracy.PAGE.read_text())[0]
    assert all(f"`{name}`" in table for name in FUNCTIONS)


@pytest.mark.skipif(sys.platform == "win32", reason="NumPy's own `exp` overflows there")
def test_a_small_part_survives_the_overflow_of_the_other():
    z = np.array([800 + 1e-300j, 1400 - 5e-324j, 710 + 0.8j])
    assert_same_parts(lt.exp(lt.asarray(z)), np.exp(z), rtol=1e-15)


@pytest.mark.parametrize("axis", [None, 0, 1, 2])
def test_reductions(axis):
    def program(xp, z):
        names = ["sum", "mean", "max", "min", "argmax", "argmin", "any", "all"]
        return [getattr(xp, name)(z, axis=axis) for name in names]

    z = np.rint(ordinary((3, 37, 21), complex)) + 0  # with many ties, and exact sums
    check(program, z)
    z[1, 20, 7] = complex(-5, np.nan)
    check(lambda xp, z: program(xp, z)[2:6], z)


@pytest.mark.parametrize("length", [3, 37])
def test_products(length):
    z = ordinary((21, length), "complex64")
    z[0, -1], z[1] = np.inf, complex(-0.0, -0.0)
    check(lambda xp, z: [z.prod(axis=1)], z)
    assert_same_parts(lt.asarray(z.T.copy()).prod(axis=0), z.prod(axis=1))


@pytest.mark.parametrize("dtype", COMPLEX)
def test_layouts_and_rearrangements(dtype):
    def program(xp, z, swapped):
        picked = z[xp.arange(33) * 7 % 33, 1]
        return [
            z.T + z,
            z[::-1, ::-1] - swapped,
            xp.roll(z, 3, 1) + xp.pad(z[1:], ((1, 0), (0, 0))),
            picked + 1,
        ]

    z = ordinary((33, 33), dtype)
    check(program, z, z.astype(z.dtype.newbyteorder()))
    check(lambda xp, z: [z[:, ::2] + 1j, z[:, :3] - z[:, :1]], ordinary((6000, 6), dtype))


def test_parts_of_an_expression_are_lazy_views():
    z = ordinary((8, 9), complex)
    with counted() as grew:
        check(
            lambda xp, z: [(z * z).real ** 2 + (z * z).imag[::-1].T.T, (z + 1).imag.sum(axis=0).max() > 0], z
        )
    assert grew.bytes_allocated < 2 * z.nbytes

    doubled = lt.asarray(z) * 2
    imag, before = doubled.imag, doubled.real + 0
    imag[1:] = 0
    doubled.real[0] = 7
    want = z * 2
    want.imag[1:], want.real[0] = 0, 7
    assert_same_parts(doubled, want)
    assert_same(before, z.real * 2)
    assert_same_parts((lt.asarray(z) + 1)[2, 3].imag, z[2, 3].imag)


def test_vecdot_conjugates_its_first_operand():
    z = np.rint(ordinary((2, 5, 40), complex)) + 0
    check(lambda xp, a, b: [xp.vecdot(a, b), xp.vecdot(a.real, b, axis=0)], *z)


def test_rounding_and_angles():
    z = ordinary((7, 9), complex).T * 100
    check(lambda xp, z: [xp.round(z, 2), xp.round(z, -1), xp.round(z[0, 0], 1)], z)
    for x in (z, z.real, z.astype("complex64"), z[0, 0]):
        assert_same(lt.angle(lt.asarray(x), deg=True), np.angle(x, deg=True), ulps=4)


def test_explain_shows_one_kernel_with_the_parts():
    z = lt.asarray(ordinary(9, complex))
    text = str(lt.explain(lt.exp(z)[1:].imag * 2))
    assert text.startswith("kernel 1") and "kernel 2" not in text
    assert "[1:].imag" in text


@pytest.mark.parametrize("wrap", [lambda f: f, lt.jit], ids=["plain", "jit"])
def test_parts_can_be_assigned(wrap):
    def change(z, x):
        pending = z * 2
        earlier = pending + 1
        pending.real = x[0]
        pending.imag *= x
        z.real, x.real = z.imag[::-1], 3
        z.imag = 0
        return pending, earlier

    changed = wrap(change)
    for seed in range(2):
        z = ordinary((5, 7), "complex128", seed)
        arrays = z, z.real + 1
        tensors = [lt.asarray(each.copy()) for each in arrays]
        for got, want in zip([*changed(*tensors), *tensors], [*change(*arrays), *arrays], strict=True):
            assert_same(got, want)


def test_parts_that_cannot_be_assigned():
    with pytest.raises(TypeError, match="no imaginary part"):
        lt.ones(3).imag = 0
    with pytest.raises(AttributeError, match="NumPy scalar"):
        lt.ones(3, "complex64").sum().real = 0
    with pytest.raises(ValueError, match="read-only"):
        lt.broadcast_to(lt.ones(3, "complex64"), (2, 3)).imag = 0
