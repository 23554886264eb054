"""The standard's functions and their kin, against NumPy. A case is an expression over `xp` and the inputs."""

import re
import warnings

import numpy as np
import pytest

import lazyt as lt
from lazyt.functions import inspection
from lazyt.tensor.registry import RUNS_AS
from tests.support import assert_same, counted, random_array


def cases(text):
    return [case.strip() for case in re.split(r"[;\n]", text) if case.strip()]


VIEWS = cases("""
    xp.moveaxis(t, 0, -1); xp.moveaxis(t, [0, 1], (-1, 0)); xp.matrix_transpose(t); t.mT
    xp.linalg.matrix_transpose(m); xp.unstack(t, axis=1); xp.broadcast_arrays(t, m[:1], t[..., :1])
    xp.diagonal(m); t.diagonal(1, 2, 0); xp.diagonal(t, -1, 1, 2); xp.diagonal(m, 9); xp.diagonal(m, -9)
    xp.linalg.diagonal(t, offset=1); xp.diag(m, -1); xp.atleast_1d(v); xp.atleast_2d(v, m)
    xp.atleast_3d(v, m, t); xp.meshgrid(v, w, copy=False); xp.array(v, copy=False, ndmin=3)
""")

FUSED = cases("""
    xp.eye(3); xp.eye(3, 5, k=1, dtype=xp.int8); xp.eye(4, 2, -1, bool, "F"); xp.eye(0, 2); xp.eye(2, k=2**40)
    xp.identity(2, xp.float32); xp.diag(v); xp.diag(k, 2); xp.diag(v > 0, k=-1)
    xp.meshgrid(v, k); xp.meshgrid(v, m, w, indexing="ij"); xp.meshgrid(v, w, sparse=True); xp.meshgrid(v)
    xp.meshgrid(); xp.count_nonzero(i); xp.count_nonzero(n, axis=0, keepdims=True); xp.ptp(i, axis=1)
    xp.ptp(n, keepdims=True); xp.isclose(n, n.T.T + 1e-9); xp.isclose(n, n, equal_nan=True)
    xp.isclose(i, 2, atol=1); xp.isclose(0.5, f, rtol=abs(f)); xp.isclose(i, i + 1, 0.4); xp.isclose(1, 1.0)
    xp.outer(v, m); xp.linalg.outer(v, k); xp.kron(i, k); xp.kron(m, t); xp.trace(i, 1); i.trace(dtype="f4")
    xp.vecdot(i, i[:1]); xp.vecdot(i.astype("i1") * 50, i.astype("i1"), axis=0); xp.vecdot(i > 0, i > 1)
    xp.linalg.cross(i[:, :3], i[:, 1:]); xp.fft.fftfreq(5, 0.1); xp.fft.fftfreq(6); xp.fft.rfftfreq(7, d=3)
    xp.fft.fftshift(t); xp.fft.ifftshift(t, axes=1); xp.fft.fftshift(t, (0, -1)); xp.fft.ifftshift(v)
    xp.linspace(0, 1, 7, retstep=True); xp.linspace(-3, 9, 5, False, True, int); xp.linspace(v, w, 4, axis=1)
    xp.linspace(0, f, 3, retstep=True); xp.linspace(v, 2, 1); xp.linspace(v * 0, 5e-324, 4)
    xp.linspace([0, 1], [[3], [5]], 4, False, dtype=int, axis=-1); xp.linspace(0, 5e-324, 4)
    xp.array(m.T, order="C"); xp.array(i, float, ndmin=3); xp.ascontiguousarray(t.T); xp.asarray(m, order="F")
    xp.ravel(t, "F"); t.transpose(1, 2, 0).ravel("K"); t.T.flatten("A"); t[::-1].mT.flatten("K")
    xp.searchsorted(r, m); r.searchsorted(r, side="right"); xp.searchsorted(r, [1, 2])
""")

# These sum in another order than NumPy, or use another `pow`.
FUSED_NEARLY = cases("""
    xp.vecdot(t, m); xp.linalg.vecdot(m, f, axis=0); xp.vecdot(m.astype("f2"), f.astype("f2")); xp.trace(t)
    xp.vecdot(c, c)
    xp.linalg.trace(t, offset=1); xp.logspace(0, 3, 7); xp.logspace(-1, 2, 4, False, 2, xp.float32)
    xp.logspace(v, w, 3, axis=1); xp.logspace(0, 1, 3, base=abs(v), axis=-1)
    xp.linalg.vector_norm(t); xp.linalg.vector_norm(t, axis=(0, 2), ord=3, keepdims=True)
    xp.linalg.vector_norm(i, axis=1, ord=0); xp.linalg.vector_norm(f, ord=xp.inf); xp.linalg.norm(t)
    xp.linalg.norm(v, 1); xp.linalg.norm(m, -xp.inf, 0); xp.linalg.norm(i, 1); xp.linalg.norm(m, xp.inf)
    xp.linalg.norm(t, -1, (2, 0), True); xp.linalg.matrix_norm(t); xp.linalg.matrix_norm(t, ord=-xp.inf)
""")

SCANS = cases("""
    xp.cumsum(t); i.astype("i1").cumsum(1); xp.cumprod(m, 0, xp.float32); k.cumprod(); xp.cumulative_sum(v)
    xp.cumulative_sum(i > 0, axis=0, include_initial=True)
    xp.cumulative_prod(t, axis=1, include_initial=True)
""")

LIBRARY = cases("""
    xp.sort(n); xp.sort(i, axis=None); xp.sort(t, 0, "stable"); xp.sort(c); xp.argsort(t, axis=1)
    i.argsort(stable=True); xp.argsort(i, None, kind="stable"); xp.partition(v, 2)[2:3]
    xp.argpartition(m, [0, 1, 2]); xp.nonzero(i); n.nonzero(); xp.argwhere(i); xp.flatnonzero(i)
    xp.searchsorted(r, 0.5); xp.isin(2, k)
    xp.searchsorted(r[::-1], v, "left", np.arange(len(r))[::-1]); xp.isin(i, k); xp.isin(i, [1], invert=True)
    xp.unique(n); xp.unique(i, True, True, True); xp.unique(n, equal_nan=False)
    xp.unique(i > 0, True, True, True, axis=0); xp.unique(i % 2, return_counts=True, axis=1)
    xp.unique(k, axis=0); xp.unique_all(i); xp.unique_counts(n); xp.unique_inverse(i); xp.unique_values(m)
    xp.median(m); xp.median(n, axis=1, keepdims=True); xp.median(t, (0, 2)); xp.quantile(f, 0.3)
    xp.quantile(n, [0.25, 0.5], axis=1); xp.quantile(t, [0.5], (0, 1), keepdims=True)
    xp.percentile(i, 40, method="lower"); xp.percentile(f, [10, 90], 0); xp.histogram(m)
    xp.histogram(v, 3, (-1, 1), weights=w); xp.histogram(m, [-4, 0, 1, 4], density=True); xp.bincount(k)
    xp.bincount(k, v, 9); m @ m.T; t @ m.T; v @ w; xp.matmul(i, i.T); xp.matmul(c, c.T); m.T.tolist() @ f
    xp.linalg.matmul(m.T, f); xp.matmul(f, f.T, dtype="f8"); xp.dot(t, m.T); v.dot(2); xp.vdot(c, c)
    xp.inner(t, m); xp.tensordot(t, m); xp.tensordot(v, m, 0); xp.tensordot(m, t, (0, 1))
    xp.linalg.tensordot(t, t, axes=([0, -1], [0, 2])); xp.einsum("ij,kj", m, f); xp.einsum("...i->...", t)
    xp.einsum(t, [..., 30, 1], m, [30, 1]); xp.einsum(m, [0, 1], m, [2, 1], [2, 0], optimize=True)
    xp.linalg.cholesky(s); xp.linalg.cholesky(s + np.tri(3, k=-1), upper=True); xp.linalg.det(s)
    xp.linalg.slogdet(s); xp.linalg.inv(s); xp.linalg.eigvalsh(s, "U"); xp.linalg.svdvals(t)
    xp.linalg.svd(s + np.tri(3, k=-1).T, compute_uv=False, hermitian=True); xp.linalg.solve(s, [1, 2, 3])
    xp.linalg.solve(s, np.eye(3)); xp.linalg.lstsq(m.T, np.arange(4.0)); xp.linalg.pinv(t)
    xp.linalg.pinv(m, rtol=0.5); xp.linalg.pinv(f, rtol=None); xp.linalg.pinv(s, 1e-9, True)
    xp.linalg.matrix_rank(t); xp.linalg.matrix_rank(t, rtol=np.full(len(t), 0.6)); xp.linalg.matrix_rank(m, 3)
    xp.linalg.matrix_power(s, 3); xp.linalg.matrix_power(s, -1); xp.linalg.cond(s); xp.linalg.norm(m, 2)
    xp.linalg.matrix_norm(t, ord="nuc", keepdims=True); xp.linalg.tensorinv(s[0], 1)
    xp.linalg.tensorsolve(s[0], np.ones(3)); xp.fft.fft(v); xp.fft.ifft(c, 6, 0, "ortho"); xp.fft.rfft(f)
    xp.fft.irfft(c, n=5); xp.fft.hfft(c); xp.fft.ihfft(i, norm="forward"); xp.fft.fft2(t); xp.fft.ifft2(c)
    xp.fft.rfft2(t); xp.fft.irfft2(c); xp.fft.fftn(t); xp.fft.ifftn(t, s=(2, 5), axes=(0, 2)); xp.fft.rfftn(m)
    xp.fft.irfftn(c, (3, 4), (0, 1))
""")

# The signs and the order of these results are the library's choice.
LIBRARY_ON_CPU = cases("""
    xp.linalg.eig(s); xp.linalg.eig(m[:, :len(m)]); xp.linalg.eigvals(s); xp.linalg.eigh(s); xp.linalg.qr(t)
    xp.linalg.qr(m.T, mode="complete"); xp.linalg.qr(m, "r"); xp.linalg.svd(t); xp.linalg.svd(c, False)
    xp.argsort(i); xp.isin(i, k, kind="table"); xp.histogram(m, "auto")
    xp.quantile(v, 0.4, method="inverted_cdf", weights=abs(w))
""")

# These give Python's own objects.
PLAIN = cases("""
    xp.allclose(m, m + 1e-9); xp.allclose(m, f, 0, 0); xp.allclose(n, n); xp.allclose(n, n, equal_nan=True)
    xp.array_equal(i, i.tolist()); xp.array_equal(m, t); xp.array_equal(n, n); xp.array_equal(n, n, True)
    xp.array_equal(n, -n, True); xp.shape(t); xp.shape([[1, 2]]); xp.ndim(t); xp.size(t); xp.size(t, -1)
    xp.broadcast_shapes((2, 1), 3, ()); xp.broadcast_shapes(); xp.result_type(f, 1.0, xp.int8)
    xp.result_type(i, xp.complex64); xp.can_cast(f, xp.complex128); xp.can_cast(m, xp.float32)
    xp.can_cast(m, xp.float32, "same_kind"); xp.finfo(f.dtype).eps; xp.iinfo(i.dtype).max
    xp.isdtype(c.dtype, ("bool", "complex floating")); xp.isdtype(xp.int8, "real floating")
""")

ERRORS = cases("""
    xp.moveaxis(t, 3, 0); xp.moveaxis(t, (0, 0), (1, 2)); xp.moveaxis(t, (0, 1), 2); v.mT; xp.unstack(v[0])
    xp.diagonal(v); xp.diagonal(m, 0, 1, 1); xp.diag(t); xp.broadcast_arrays(m, v); xp.broadcast_shapes(2, 3)
    xp.broadcast_shapes(-1); xp.eye(-1); xp.eye(2.0); xp.meshgrid(v, indexing="yx"); xp.linspace(0, 1, -1)
    xp.linspace(0, 1, axis=1); xp.sort(m, 2); xp.sort(v[0]); xp.sort(v, kind="x"); xp.sort(v, order="a")
    xp.sort(v, kind="stable", stable=True); m.sort(None); xp.broadcast_to(v, (2, 7)).sort(); xp.nonzero(v[0])
    xp.searchsorted(r, v, "middle"); xp.cumulative_sum(m); xp.cumsum(m, 2); xp.quantile(v, 2)
    xp.percentile(v, [50, 101]); xp.searchsorted(r, v, sorter=[0, 1, 9, 3, 4]); xp.searchsorted(m, v)
    xp.quantile(m, 0.5, 2); xp.bincount(k - 9); xp.bincount(v); m @ m; v @ 2; v.__imatmul__(w)
    m.__imatmul__(m.T); (i[:, :3] + 0).__imatmul__(s[0]); xp.vecdot(m, v); xp.vecdot(m, m[:, :1])
    xp.vecdot(v[0], v); xp.tensordot(m, m, 1); xp.tensordot(m, m, (2, 0)); xp.einsum(m, [0, 52])
    xp.linalg.outer(m, v); xp.linalg.cross(m, m); xp.linalg.inv(s * 0); xp.linalg.cholesky(-s)
    xp.linalg.det(m); xp.linalg.norm(t, 1); xp.linalg.norm(m, 3); xp.linalg.norm(v, "fro")
    xp.linalg.norm(m, axis=(0, 0)); xp.linalg.pinv(m, 0.1, rtol=0.1); xp.linalg.matrix_rank(m, 1, rtol=1)
    xp.linalg.matrix_power(s, 0.5); xp.fft.fft(v, 0); xp.fft.fft(v, norm="x"); xp.fft.fftfreq(2.0)
    xp.fft.fftshift(m, 2); xp.asarray(m, order="F", copy=False); xp.ravel(m, "X"); xp.can_cast(1, xp.int8)
""")


def host_inputs(rows):
    square = random_array((2 * rows // 3, 3, 3), float, 7)
    special = [[0.0, np.nan, 1, -np.inf], [2, 0.5, 2, -1], [np.inf, 3, np.nan, 0]]
    return {
        "v": random_array(7 * rows // 3, float, 1),
        "w": random_array(7 * rows // 3, float, 2),
        "r": np.arange(-2.0, 3)[: 2 * rows],
        "k": np.array([3, 0, 1, 3, 5, 1, 1])[: 3 * rows],
        "m": random_array((rows, 4), float, 3),
        "f": random_array((rows, 4), "float32", 4),
        "i": random_array((rows, 4), "int32", 5) % 4,
        "c": random_array((rows, 4), float, 8) + 1j * random_array((rows, 4), float, 9),
        "n": np.array(special)[:rows],
        "t": random_array((2, rows, 4), float, 6),
        "s": square @ square.mT + np.eye(3),
    }


def inputs(xp, kind="dense"):
    """Strided inputs run backwards, with gaps, along their last axis."""
    arrays = host_inputs(0 if kind == "empty" else 3)
    if kind == "strided":
        arrays = {name: xp.asarray(a[..., ::-1].repeat(2, -1))[..., ::-2] for name, a in arrays.items()}
    return {"xp": xp, "np": np} | {name: xp.asarray(a) for name, a in arrays.items()}


def parts(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def numpys(case, kind="dense"):
    """What NumPy gives, or the exception that it raises."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return eval(case, inputs(np, kind))
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            return error


def assert_raises_like(error, case, kind="dense"):
    family = next(each for each in type(error).__mro__ if not each.__module__.startswith("numpy._"))
    with pytest.raises(family):
        eval(case, inputs(lt, kind))


def compare(case, kind, is_exact=True):
    """Gives how the counters grew while the case was written, and then while it was evaluated."""
    wanted, scope = numpys(case, kind), inputs(lt, kind)
    if isinstance(wanted, Exception):
        assert kind == "empty", wanted
        assert_raises_like(wanted, case, kind)
        return None, None
    with counted() as writing, warnings.catch_warnings(action="ignore"):
        result = eval(case, scope)
    assert getattr(result, "_fields", None) == getattr(wanted, "_fields", None)
    with counted() as evaluating:
        lt.eval(*parts(result))
    for got, want in zip(parts(result), parts(wanted), strict=True):
        if is_exact or want.dtype.kind not in "fc":
            assert_same(got, want)
        else:
            tolerance = 64 * np.finfo(want.dtype).eps
            np.testing.assert_allclose(got.numpy(), want, tolerance, tolerance, strict=True)
    return writing, evaluating


every_kind = pytest.mark.parametrize("kind", ["dense", "strided", "empty"])


@every_kind
@pytest.mark.parametrize("case", VIEWS)
def test_views_run_nothing(case, kind):
    for growth in filter(None, compare(case, kind)):
        assert (growth.launches, growth.fallbacks) == (0, 0)


@every_kind
@pytest.mark.parametrize("case", FUSED + FUSED_NEARLY)
def test_composites_wait_and_call_no_library(case, kind):
    writing, evaluating = compare(case, kind, is_exact=case in FUSED)
    if writing:
        assert (writing.launches, writing.fallbacks, evaluating.fallbacks) == (0, 0, 0)


@every_kind
@pytest.mark.parametrize(
    "case", LIBRARY + [pytest.param(case, marks=pytest.mark.cpu_only) for case in LIBRARY_ON_CPU]
)
def test_library_calls_count_once(case, kind, device):
    writing, evaluating = compare(case, kind, is_exact=device is lt.cpu)
    if writing:
        assert (writing.fallbacks, evaluating.fallbacks) == (1, 0)


@every_kind
@pytest.mark.parametrize("case", SCANS)
def test_scans_call_the_library_only_off_the_cpu(case, kind, device):
    writing, evaluating = compare(case, kind, is_exact=device is lt.cpu)
    if writing:
        assert (writing.fallbacks, evaluating.fallbacks) == (device is not lt.cpu, 0)


@every_kind
@pytest.mark.parametrize("case", PLAIN)
def test_plain_answers(case, kind):
    got, want = eval(case, inputs(lt, kind)), eval(case, inputs(np, kind))
    assert (type(got), got) == (type(want), want)


@pytest.mark.parametrize("case", ERRORS)
def test_errors_are_numpys(case):
    error = numpys(case)
    assert isinstance(error, Exception)
    assert_raises_like(error, case)


@pytest.mark.parametrize(
    "case",
    cases("""
        xp.cumsum(i.astype("i1") * 40, 1, out=xp.empty((3, 4), "i2")); xp.cumsum(v, out=v)
        xp.ptp(m, 0, v[:4])
        xp.cumulative_prod(k, out=xp.empty(8), include_initial=True); xp.matmul(s, s, out=s)
        xp.dot(i, i.T, xp.empty((3, 3), "i4")); xp.outer(k, k, xp.empty((7, 7))); xp.vecdot(i, i, v[:3])
        xp.einsum("ij->i", i, out=xp.empty(3)); xp.median(i, 0, m[1]); xp.quantile(i, 0.5, 0, m[1])
        xp.trace(s, 0, 1, 2, out=v[:2]); xp.fft.fft(m, out=c); xp.fft.fftn(m, out=c); s.__imatmul__(s[0])
        v[:3].__imatmul__(s[0]); m[::2].sort(0) or m; v[1:].partition(range(6)) or v
    """),
)
def test_writes(case):
    ours, theirs = inputs(lt), inputs(np)
    pending = {name: +ours[name] for name in "mvs"}
    np.testing.assert_allclose(eval(case, ours).numpy(), eval(case, theirs), 1e-12, 1e-12, strict=True)
    for name, before in pending.items():
        np.testing.assert_allclose(ours[name].numpy(), theirs[name], 1e-12)
        assert_same(before, inputs(np)[name])


# The functions of `lt` that this file covers.
COVERED = """
    allclose argpartition argsort argwhere array array_equal ascontiguousarray atleast_1d atleast_2d
    atleast_3d bincount broadcast_arrays broadcast_shapes can_cast count_nonzero cumprod cumsum
    cumulative_prod cumulative_sum diag diagonal dot einsum eye finfo flatnonzero histogram identity iinfo
    inner isclose isdtype isin kron logspace matmul matrix_transpose median meshgrid moveaxis ndim nonzero
    outer partition percentile ptp quantile result_type searchsorted shape size sort tensordot trace unique
    unique_all unique_counts unique_inverse unique_values unstack vdot vecdot
"""


def test_every_function_has_a_case_a_summary_and_a_mark():
    text = " ".join(VIEWS + FUSED + FUSED_NEARLY + SCANS + LIBRARY + LIBRARY_ON_CPU + PLAIN)
    for prefix, module in (("xp.", lt), ("xp.linalg.", lt.linalg), ("xp.fft.", lt.fft)):
        for name in COVERED.split() if module is lt else module.__all__:
            function = getattr(module, name)
            if callable(function) and not isinstance(function, type) and not name.startswith("_"):
                assert f"{prefix}{name}(" in text
                assert len(function.__doc__.splitlines()) == 1
                assert (function in RUNS_AS) != (getattr(inspection, name, None) is function)


def test_unique_values_are_sorted():
    assert lt.unique_values(lt.asarray([3, 1, 2, 1, 0])).tolist() == [0, 1, 2, 3]
