"""Complex numbers in captured code."""

import numpy as np
import pytest

import lazyt as lt
from tests.support import counted
from tests.tensor.test_complex import assert_same_parts, ordinary
from tests.transforms.fused_support import by_default, defined, fused

pytestmark = pytest.mark.cpu_only


def function_of(body):
    return defined(f"def f(z, c, s):\n    {body}").f


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(
    "body",
    [
        "return z.real * c.imag + (z * c).imag + np.real(z / c)",
        "return z.conj() * c + np.conj(c) * s + abs(z) * s.real - c[3]",
        "m = abs(z) < 2; z[m] = z[m] ** 2 + c[m]; return z",
        "z.imag[1:] = c.real[:-1] * 2; return z",
    ],
)
def test_one_region_with_numpys_bits_for_any_scalar(body, dtype):
    plain = function_of(body)
    f, z, c = fused(plain), ordinary(99, dtype), ordinary(99, dtype, 1)
    f(z.copy(), c, 1 + 1j)
    with counted() as work:
        for s in (0.3 - 2j, -1.5 + 0.1j):
            assert_same_parts(f(z.copy(), c, s), plain(z.copy(), c, s))
    assert (work.launches, work.compiles, work.fallbacks) == (2, 0, 0)


def test_parts_that_leave_a_region_are_views():
    def f(z):
        w = z * 2
        return w, w.imag, z.real

    z = ordinary(99, complex)
    w, imag, real = fused(f)(z)
    imag[0], real[0] = 5, 6
    assert (w[0].imag, z[0].real) == (5, 6)


@pytest.mark.parametrize("body", ["return (z * c).astype(float) + 1", "c.real[:] = z * z"])
def test_dropping_the_imaginary_part_still_warns(body):
    with pytest.warns(np.exceptions.ComplexWarning):
        fused(function_of(body))(ordinary(99, complex), ordinary(99, complex), 0)


CHAIN = "+ c - z + c - z + c - z + c - z + c"


@pytest.mark.parametrize(
    ("expression", "launches"),
    [
        (f"z * c {CHAIN}", True),
        (f"np.exp(z) * c + z[::-1] * c + abs(z[::-1]) {CHAIN}", True),
        (f"0.5j * (z + c) {CHAIN}", True),
        (f"z * (z + c) {CHAIN}", False),  # NumPy exchanges these operands
        (f"s * (z + c) {CHAIN}", False),
    ],
)
def test_a_small_region_keeps_the_bits_of_the_code_as_written(expression, launches, monkeypatch):
    monkeypatch.setattr("lazyt.transforms.fused.renting._price", lambda region: 0)
    plain, z, c = function_of(f"return {expression}"), *ordinary((2, 1 << 15), "complex64")
    f, wanted = by_default(plain), plain(z, c, 0.3 + 0.7j)
    with counted() as work:
        for _ in range(4):
            assert_same_parts(f(z, c, 0.3 + 0.7j), wanted)
    assert work.launches or not launches


def test_a_large_region_multiplies_in_the_order_written_from_its_first_call():
    z, c = ordinary((2, 1 << 19), "complex64")
    with counted() as work:
        assert_same_parts(
            by_default(function_of("return z * (z + c) + c"))(z, c, 0), np.multiply(z, z + c) + c
        )
    assert work.launches == 1


def test_selections_of_complex_numbers():
    plain = function_of("m = z.real > 0; z[m] *= c[m] / s; return abs(z[m]).max(), z")
    z, c = ordinary((2, 99), complex)
    for got, wanted in zip(fused(plain)(z.copy(), c, 2 + 1j), plain(z.copy(), c, 2 + 1j), strict=True):
        assert_same_parts(got, wanted)


def test_angle():
    z = ordinary(99, complex)
    with counted() as work:
        np.testing.assert_allclose(
            fused(lambda z: np.angle(z * 2, deg=True))(z), np.angle(z, True), rtol=1e-15
        )
        np.testing.assert_allclose(np.angle(lt.asarray(z.real)), np.angle(z.real), rtol=1e-15)
    assert (work.launches, work.fallbacks) == (2, 0)
