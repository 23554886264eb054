"""Where NumPy has no answer to compare with: the standard's own keywords, ours, and lazyt's promises."""

import importlib

import numpy as np
import pytest

import lazyt as lt
from tests import harness
from tests.support import assert_same, counted, random_array


def test_the_namespace():
    x = lt.ones(2)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is lt
    assert lt.__array_api_version__ == "2025.12"
    with pytest.raises(ValueError, match=r"2020\.10"):
        x.__array_namespace__(api_version="2020.10")
    assert (importlib.import_module("lazyt.linalg"), importlib.import_module("lazyt.fft")) == (
        lt.linalg,
        lt.fft,
    )
    assert lt.linalg.LinAlgError is np.linalg.LinAlgError


def test_inspection(device):
    info, numpys = lt.__array_namespace_info__(), np.__array_namespace_info__()
    assert info.capabilities() == {"max dimensions": 64} | numpys.capabilities()  # NumPy 2.3 omits it
    assert info.default_device() is device
    assert info.default_dtypes(device=lt.ones(1).device) == numpys.default_dtypes()
    assert info.dtypes(kind=("bool", "real floating"), device=device).keys() == {"bool", "float32", "float64"}
    with pytest.raises(ValueError, match="unknown device"):
        info.dtypes(device="tpu")
    assert (lt.finfo(lt.ones(1, lt.complex64)).bits, lt.iinfo(lt.ones(1, lt.uint8)).max) == (32, 255)


@pytest.mark.cpu_only
def test_devices_are_those_that_work():
    with harness.installed():
        devices = lt.__array_namespace_info__().devices()
        assert devices[:2] == (lt.cpu, lt.gpu)
        assert [lt.ones(1, device=each).device for each in devices] == list(devices)


@pytest.mark.parametrize(
    ("args", "wanted"),
    [
        ((0, 0.3, 0.1), [0, 0.1, 0.2, 0.3]),
        ((0, 0.7 - 0.4, 0.1), [0, 0.1, 0.2, 0.7 - 0.4]),
        ((0.3, 0, -0.1), [*np.arange(0.3, 0.05, -0.1), 0]),
        ((0, np.float32(0.7), 0.35), [0, 0.35, float(np.float32(0.7))]),
        ((0, 0.3 - 1e-12, 0.1), [0, 0.1, 0.2]),
        ((0, 1, 0.4), [0, 0.4, 0.8]),
        ((3,), [0, 1, 2, 3]),
        ((5, 0, -2), [5, 3, 1]),
        ((2, 2), [2]),
        ((2, 1), np.arange(0)),
        ((1.0, 1.0, np.inf), [1.0]),
        ((0, 2**62 - 1, 2**61), [0, 2**61]),
    ],
)
def test_inclusive_ranges(args, wanted):
    assert_same(lt.arange(*args, endpoint=True), wanted)


def test_inclusive_ranges_of_decimals_keep_their_end():
    for first in range(-20, 20, 3):
        for steps in range(40):
            assert len(lt.arange(first / 10, (first + 7 * steps) / 10, 0.7, endpoint=True)) == steps + 1


def test_complex_ranges():
    got, step = lt.linspace(1j, 2 - 1j, 5, retstep=True)
    assert_same(got, np.linspace(1j, 2 - 1j, 5))
    assert complex(step) == 0.5 - 0.5j
    assert_same(lt.linspace([0, 1j], 3, 4), np.linspace([0, 1j], 3, 4))
    assert np.isnan(lt.linspace(0, 1, 1, retstep=True)[1])


def test_descending_sorts_keep_ties_in_order():
    a = random_array((50, 3), "int8") % 5
    assert_same(lt.argsort(lt.asarray(a), axis=0, descending=True), np.argsort(-a, axis=0, stable=True))
    values = lt.asarray([0.0, 1, -0.0, np.nan, -2])
    assert_same(lt.sort(values, descending=True), [np.nan, 1, 0.0, -0.0, -2])


def test_frequencies_take_a_dtype():
    assert_same(lt.fft.fftfreq(5, dtype=lt.float32), np.fft.fftfreq(5).astype("float32"))
    with pytest.raises(ValueError, match="floating"):
        lt.fft.rfftfreq(5, dtype=lt.int32)


def test_decompositions_multiply_back():
    x = lt.asarray(random_array((2, 4, 4), float))
    q, r = lt.linalg.qr(x)
    u, s, vh = lt.linalg.svd(x)
    values, vectors = lt.linalg.eigh(x + x.mT)
    assert lt.allclose(q @ r, x) and lt.allclose(u * s[:, None] @ vh, x)
    assert lt.allclose(vectors * values[:, None] @ vectors.mT, x + x.mT)


@pytest.mark.parametrize(
    "function",
    [
        lt.array,
        lt.ascontiguousarray,
        lt.atleast_2d,
        lt.diagonal,
        lt.matrix_transpose,
        lambda a: lt.array(a, order="F"),
        lambda a: lt.asarray(a, order="F"),
        lambda a: lt.broadcast_arrays(a, 1)[0],
        lambda a: lt.einsum("ij->ji", a),
        lambda a: lt.linalg.matrix_power(a, 1),
        lambda a: lt.fft.fftn(a, axes=()),
        lambda a: lt.histogram(lt.ones(3), a[0])[1],
        lambda a: lt.sort(a, descending=True),
        lambda a: lt.isclose(a, 1),
        lambda a: lt.vecdot(a, a),
        lambda a: lt.linspace(a, 9, 3),
        lambda a: lt.logspace(0, 1, 3, base=a),
        lambda a: lt.linalg.norm(a, 1),
    ],
)
def test_results_do_not_follow_a_bare_array(function):
    a = np.array([[1.0, 2], [3, 4]])
    wanted, result = function(a.copy()), function(a)
    a[...] = -7
    assert_same(result, wanted)


def test_views_write_through_and_diagonals_refuse():
    x = lt.zeros((2, 3))
    x.mT[2, 0] = 1
    lt.unstack(x, axis=1)[1][...] = 2
    assert_same(x, [[0.0, 2, 1], [0, 2, 0]])
    with pytest.raises(ValueError, match="read-only"):
        x.diagonal()[0] = 1


def test_scalar_results_are_snapshots():
    total = alias = lt.arange(3) @ lt.arange(3)
    total += 1
    assert (int(total), int(alias)) == (6, 5)


def test_a_copy_of_a_scalar_can_be_written_to():
    copy = lt.copy(lt.arange(3).sum())
    copy[...] = 7
    assert int(copy) == 7


def test_the_work_around_a_library_call_fuses():
    x = lt.asarray(random_array((4, 4), float))
    with counted() as growth:
        lt.tanh((x * 2 + lt.eye(4)) @ x + 1).eval()
    assert (growth.launches, growth.fallbacks) == (2, 1)
    with counted() as growth:
        (lt.vecdot(x + 1, lt.outer(x[0], x[1])) * 2).eval()
    assert (growth.launches, growth.fallbacks) == (1, 0)


def test_library_errors_name_the_operands():
    with pytest.raises(ValueError, match=r"^matmul\(float64\[2, 3\], float32\[2\]\)"):
        lt.ones((2, 3)) @ lt.ones(2, lt.float32)


@pytest.mark.cpu_only
def test_a_gpu_never_hands_work_to_the_cpu():
    with harness.installed():
        x = lt.arange(3.0, device=lt.gpu)
        for result in (x @ [1, 2, 3], lt.isclose(1, x), lt.linspace(0, x, 2), lt.diag(x, 1)):
            assert result.device == lt.gpu
        with pytest.raises(ValueError, match="cpu and gpu"):
            x @ lt.ones(3)
        with pytest.raises(NotImplementedError, match="CuPy"):
            lt.quantile(x, 0.5, method="inverted_cdf", weights=x)
