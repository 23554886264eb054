"""NumPy code gives the same answers, and makes the same changes, on tensors as on arrays.

Each case is a line of NumPy code over the names in `inputs`.
"""

import inspect
import re
from collections import deque

import numpy as np
import pytest
from scipy import special

import lazyt as lt
from lazyt.numpy_hooks import functions as numpy_functions
from lazyt.numpy_hooks.table import FUNCTIONS
from tests.support import assert_same, counted, random_array

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, for an empty mean


def inputs(wrap):
    m = random_array((3, 4), "float64", 1)
    arrays = {
        "m": m,
        "f": np.asfortranarray(random_array((3, 4), "float32", 2)),
        "h": random_array((3, 4), "float16", 3),
        "i": random_array((3, 4), "int16", 4),
        "c": m + 1j * m[::-1],
        "b": m > 0,
        "v": random_array(4, "float64", 5),
        "k": np.array([2, 0, 1, 2]),
        "s": random_array((3, 3), "float64", 6) + 9 * np.eye(3),
        "t": random_array((2, 4, 2), "float64", 7),
        "odd": np.array([np.nan, np.inf, -np.inf, -0.0, 0.0, 2.5], np.float32),
    }
    # `a` stays a NumPy array.
    return {name: wrap(array.copy("K")) for name, array in arrays.items()} | {"a": m * 2}


def run(code, wrap):
    names = inputs(wrap)
    return eval(code, {"np": np, "special": special, "deque": deque, **names}), names


def assert_alike(got, want, code):
    if isinstance(want, tuple | list):
        assert isinstance(got, tuple if isinstance(want, tuple) else list), code
        for pair in zip(got, want, strict=True):
            assert_alike(*pair, code)
    elif isinstance(want, np.ndarray | np.generic) and want.dtype.kind in "biufc":
        assert_same(
            got, want, rtol=32 * np.finfo(want.dtype).eps if want.dtype.kind in "fc" else 0, what=code
        )
        if isinstance(got, lt.Tensor):
            assert got._node.form.is_scalar == isinstance(want, np.generic), code
    else:
        assert type(got) is type(want) and np.all(got == want), code


def compare(code):
    """Returns the number of library calls."""
    want, arrays = run(code, lambda array: array)
    with counted() as work:
        got, tensors = run(code, lt.asarray)
        assert_alike(got, want, code)
    for name, array in arrays.items():
        assert_alike(tensors[name], array, f"{name} after {code}")
        assert (got is tensors[name]) == (want is array), code
    if isinstance(want, np.ndarray) and want.dtype.kind in "biufc" and want is not arrays["a"]:
        assert isinstance(got, lt.Tensor), code
    return work.fallbacks


def cases(text):
    return [code.strip() for code in re.split(r";|\n", text) if code.strip()]


LAZY_UFUNCS = cases("""
    np.sqrt(m); np.add(a, m); np.float32(2) * m; np.add(i, 1, dtype="f4"); np.degrees(f); np.radians(i)
    np.add(m, v, casting="same_kind", order="K", subok=True, where=True, dtype=None); np.add(m, 1, out=m)
    np.add(a, 1, out=m); np.negative(m, out=f, where=b); np.multiply(m, v, m); np.divmod(i, 7)
    np.divmod(5.5, m); np.vecdot(m, v); np.float_power(odd, 0.5); np.float_power(i, -2); np.float_power(2, h)
    np.float_power(odd, np.array([0.5])); np.float_power(odd, np.float32(0.5))
    np.add.reduce(m); np.add.reduce(m, None); np.add.reduce(i, 1, "i1", keepdims=True); np.add.reduce(b)
    np.add.reduce(m, out=v); np.add.reduce(m, where=b, initial=3); np.add.reduce(m.sum())
    np.multiply.reduce(i, axis=(0, 1)); np.minimum.reduce(t, -1); np.maximum.reduce(m, initial=1)
    np.minimum.reduce(m, dtype="f4"); np.logical_or.reduce(b, initial=True); np.add.reduce(array=m)
    np.maximum.reduce(m, 1, "i1", where=b, initial=-3); np.logical_and.reduce(m, initial=0, out=v)
    np.logical_and.reduce(b); np.logical_or.reduce(m, 1, where=b); np.subtract.outer(v, m)
    np.add.outer(f, 2.5); np.less.outer([1, 2], v); np.add.outer(v[:3], v, out=m); special.erf(m)
    special.erfc(f); special.expit(f); special.ndtr(m); special.ndtr(f); special.erf(i); special.erf(h)
    special.expit(m, out=f)
""")

LAZY_REDUCTIONS = cases("""
    np.sum(m, 0); np.sum(a=m, keepdims=np._NoValue); np.sum(m, None, None, None, True, 2, b)
    np.sum(odd, where=np.isfinite(odd)); np.sum(m, 1, where=[True, False, True, True]); m.sum(where=False)
    np.sum(i, initial=2.7); np.sum(b, initial=5); np.sum(m[:0], 0, initial=4); np.sum(a, where=b)
    np.prod(i, 0, where=b, initial=-2); np.prod(m, where=b); np.sum(m, initial=v[0])
    np.max(m, 0, where=b, initial=-np.inf); np.min(i, initial=-500.5); np.amax(m[:0], initial=1)
    np.amin(b, 1, where=~b, initial=True); np.max(i, 0, out=v, initial=7.5); np.max(odd, initial=9)
    np.all(b, where=b); np.any(b, 0, where=~b); np.argmax(m, 0, out=k); np.argmin(m, keepdims=True)
    np.mean(m, 1, where=b); np.mean(h, where=b); np.mean(i, 0, where=b); np.mean(m, 0, where=False)
    np.mean(f, 0, out=v); np.mean(m * 9, 0, out=k); np.mean(h, 0, out=v); np.var(m, 1, where=b, ddof=1)
    np.std(f, where=b); np.var(f, 0, out=v); np.std(m, correction=1); np.nansum(odd[::3])
    np.nanprod(odd[::5]); np.nanmax(odd); np.nanmin(odd); np.nanmean(m, 0); np.nanvar(m, ddof=1)
    np.nanstd(m, 0, None, None, 1); np.nanargmax(odd); np.nanargmin(odd); np.ptp(m, 1); np.count_nonzero(b)
    np.trace(m, 1)
""")

LAZY_FUNCTIONS = cases("""
    np.fill_diagonal(s, 0); np.fill_diagonal(i.T, 2.7); np.fill_diagonal(m, v[1]); np.angle(c)
    np.interp(m, [0, 1], [5, 6]); np.convolve(v, k); np.correlate(v, k, "same"); special.gammaln(m)
    np.shape(m); np.ndim(m); np.size(m); np.size(m, 1); np.result_type(i, f, 1.0); np.can_cast(i, "f2")
    np.iscomplexobj(m); np.isrealobj(m); np.allclose(m, a); np.array_equal(m, a / 2); np.isclose(m, f, 1)
    np.where(b, m, 0); np.where(a > 0, 1, i); np.clip(m, -1, 1); np.clip(m, a_max=1, a_min=None)
    np.clip(m, min=v); np.round(m, 1); np.around(m, decimals=-1); np.astype(m, "i4"); np.real(m); np.imag(m)
    np.copy(m, subok=False); np.reshape(m, (4, 3), "F"); np.reshape(m, shape=-1); np.ravel(f, "K")
    np.transpose(t, (1, 0, 2)); np.swapaxes(m, 0, 1); np.moveaxis(t, 0, -1); np.matrix_transpose(t)
    np.squeeze(m[:1]); np.expand_dims(m, 1); np.broadcast_to(array=v, shape=(2, 4))
    np.broadcast_arrays(m, v, subok=True); np.atleast_1d(m[0, 0]); np.atleast_2d(v, k); np.atleast_3d(m)
    np.unstack(m, axis=1); np.diagonal(m, 1); np.diag(v); np.tril(m, -1); np.triu(m); np.flip(m); np.fliplr(m)
    np.flipud(m); np.roll(m, 1, 1); np.tile(v, reps=2); np.tile(v, (2, 1)); np.repeat(m, 2, 0)
    np.take(m, k, 1); np.take(v, k + 3, mode="wrap"); np.take_along_axis(m, k[None], 0)
    np.pad(m, 1, constant_values=7); np.pad(m, 2, mode="reflect"); np.concatenate([m, a], 1)
    np.concatenate((m, f), dtype="f4", casting="same_kind"); np.stack([v, k], -1); np.hstack([v, k])
    np.vstack([v, m]); np.column_stack([v, k]); np.dstack([m, a]); np.dstack(deque([m, f])); np.append(m, 1)
    np.append(m, a, axis=0); np.diff(m, 1, 0, 0); np.diff(v, append=1); np.split(m, 2, 1)
    np.array_split(v, 3); np.hsplit(m, [1]); np.vsplit(m, 3); np.dsplit(t, 2); np.zeros_like(m)
    np.ones_like(m, "i1", shape=2); np.full_like(i, 7); np.empty_like(m, None, "K", True, 5).shape
    np.zeros(3, like=m); np.ones(2, int, like=m); np.full(2, 7, like=m); np.empty(3, like=m).shape
    np.arange(3, like=m); np.arange(1, 7, 2, like=m); np.eye(2, like=m); np.identity(2, like=m)
    np.array([1], like=m); np.asarray([1], like=m); np.ascontiguousarray([1], like=m); np.linspace(v, 9, 3)
    np.logspace(v, 2, 3); np.meshgrid(v, k, indexing="ij"); np.outer(v, k); np.kron(v, k)
    np.cross(s, s[::-1]); np.cross(m, f, axis=0); np.lib.stride_tricks.sliding_window_view(v, 2)
    np.isposinf(odd); np.isneginf(odd); np.sinc(f); np.sinc(k); np.sinc(m[0, 0]); np.nan_to_num(odd)
    np.nan_to_num(odd, nan=-1, posinf=9, neginf=0); np.nan_to_num(odd[0]); np.select([b, m < -1], [f, 2])
    np.select([b, m < -1], [i, 1], 0.5); np.select([v > 0], [1], default=m); np.average(m)
    np.average(m, 1, v); np.average(i, weights=abs(i), keepdims=True); np.average(a, [0], v[:3])
    np.polyval([1, 2.5, 3], f); np.polyval(v, 2); np.polyval(k, i); np.polyval([], v); np.trapezoid(m)
    np.trapezoid(m, v); np.trapezoid(f, dx=0.1, axis=0); np.trapezoid(m, a, axis=0); np.gradient(v)
    np.gradient(f, 0.1); np.gradient(i, 2, 3); np.gradient(t, np.float32(0.3), axis=(0, 1)); np.copyto(m, v)
    np.copyto(i, 3); np.copyto(f, a, where=b); np.copyto(i, m, "unsafe"); np.copyto(v, v[::-1])
    np.putmask(m, b, 0.5); np.putmask(m, i, f); np.linalg.diagonal(m); np.linalg.outer(v, v)
    np.broadcast_arrays(v, None, a, m[0, 0])
""")

LIBRARY_CALLS = cases("""
    np.matmul(m, v); np.matmul(s, m, out=f); np.gcd(i, 6); np.modf(m); np.frexp(m, m, None); np.cbrt(m)
    np.subtract.accumulate(m); np.subtract.reduce(m); np.add.reduceat(v, [0, 2]); np.add.at(v, k, 1)
    np.add.at(a, k[:2], m[:2]); np.divmod(m, 2, out=(None, f)); np.float_power(c, 2); np.gcd.outer(k, k)
    np.add(m, 1, out=i, casting="unsafe"); np.add(m, f, order="F"); np.add(k, 1, signature="dd->d")
    np.add.reduce(m, initial=None)
    np.add(k, np.datetime64("2000-01-01")); special.erf(c); special.gamma(m)
    np.prod(m, 0, initial=2, where=b); np.where(b); np.where(b, "yes", "no"); np.where(b, None, None)
    np.where(b, m, None); np.nonzero(b); np.zeros_like(m, dtype=object); np.concatenate([k, ["x"]])
    np.concatenate([m], dtype="i2", casting="unsafe"); np.argwhere(b); np.flatnonzero(b); np.sort(m, 0)
    np.argsort(v, kind="stable"); np.searchsorted(np.sort(v), m); np.partition(v, 1)[1]
    np.argpartition(v, 1, kind="introselect")[1]; np.bincount(k, v); np.histogram(m, 3)
    np.median(m, 0)
    np.percentile(m, [10, 50]); np.quantile(m, 0.3, method="lower"); np.isin(k, [1, 2])
    np.unique(k, return_counts=True); np.unique_all(k); np.unique_counts(k); np.unique_inverse(k)
    np.sort(np.unique_values(k)); np.dot(m, v); np.inner(m, v); np.vdot(c, c); np.tensordot(m, a, 2)
    np.einsum("ij,j->i", m, v, optimize=True); np.einsum(m, [0, 1], [1]); np.linalg.solve(s, m)
    np.linalg.inv(a=s); np.linalg.svd(m, compute_uv=False); np.linalg.pinv(m); np.linalg.eigh(s, "U")
    np.linalg.multi_dot([s, m, v]); np.fft.rfft(v, norm="ortho"); np.fft.ifft2(c); np.nansum(m, where=b)
    np.nanmax(m, initial=9); np.var(m, mean=np.ones((1, 1))); np.nanmedian(odd[::5])
    np.clip(m, 0, 1, dtype="f4"); np.hstack([v, k], dtype="f4"); np.cross(s, s, axisa=0); np.cov(m)
    np.rot90(m); np.interp(m, [0, 1], [5, 6], period=2); np.apply_along_axis(np.sum, 0, m)
    np.block([[m, a]]); np.lexsort((k, v)); np.hstack(deque([k, v]), dtype="f4"); np.array2string(k)
    np.shares_memory(m, m[0]); np.tri(2, like=m); np.average(m, 0, returned=True)
    np.gradient(v, k + [0, 3, 4, 5]); np.gradient(v, edge_order=2); np.nan_to_num(i)
    np.nan_to_num(odd, copy=False).sum(); np.select([b], ["x"], "y"); np.polyval(v, np.poly1d([1, 1])).order
    np.put(m, k, 7); np.place(m, b, [1, 2]); np.putmask(m, b, v[:3]); np.fill_diagonal(s, v)
    np.putmask(a, b, 1.5); np.put_along_axis(m, k[None], 0, 0); np.choose(k, m, out=v)
    np.nancumsum(m, 0, None, a); m.view("i8"); m.view(dtype="u1"); i.byteswap(); i.byteswap(True)
    m.put([0, 5], [1, 2]); k.choose(m); k.choose(1, 2, v); m.compress([1, 0, 1], 0); c.getfield("f8", 8)
    c.setfield(1, "f8", 8); m.view("S8"); f.flat[5]; f.flat[1:9:2]; f.flat[k]
    f.flat.__setitem__(slice(None, None, 5), 0); setattr(f, "flat", [1, 2])
""")

SCANS = cases("""
    np.add.accumulate(m); np.cumsum(m, 1); np.cumprod(v); np.cumulative_sum(v, include_initial=True)
    np.cumulative_prod(v)
""")

HOST_VALUES = cases("""
    f.tobytes(); f.tobytes("F"); list(f.flat); np.array(f.flat).tolist(); len(m.flat); f.flat == f[0, 1]
    f.flags.f_contiguous; f.flags["C"]; (f + 1).flags["F_CONTIGUOUS"]; m[:, ::2].flags.forc; m.flags.writeable
    np.broadcast_to(v, (2, 4)).flags.writeable; f[0, 0].as_integer_ratio(); np.floor(m[0, 0]).is_integer()
    hash(f[0, 0]); {2: "two"}[k[0]]; len({*k}); np.gradient(f, axis=0).strides
    np.select([f > 0], [f]).strides
""")

WRONG_CALLS = cases("""
    np.max(m, where=b); np.sum(m, where=i); np.sum(v, where=b); np.sum(m, initial=[1, 2])
    np.sum(i, initial=np.inf); np.argmax(m, 0, out=v); np.argmin(m, 0, out=k.astype("u8"))
    np.add.reduce(m, 2); np.minimum.reduce(m[:0]); np.add(m, 1, out=i); np.add(m, 1, out=f, casting="safe")
    np.sum(m, nonsense=1); np.where(b, m); np.copyto(i, m); np.copyto(i, 1.5); np.copyto(i, 1 << 20)
    np.copyto(v, m); np.copyto(v, 1, where=b); np.copyto([0], v); np.copyto(m, 1, where=i)
    np.putmask(i, b, m); np.fliplr(v); np.split(v, 3); np.select([m], [m]); np.select([b], [m, m])
    np.average(m, 0, v); np.average(v, weights=v * 0); np.gradient(v[:1]); np.gradient(m, 1, 2, 3)
    np.append(m, v, 0); m.T.view("u1"); hash(m); hash(m[0, 0, ...]); np.broadcast_to(v, (2, 4)).put(0, 1)
    m.flat[12]; m.flags["nonsense"]
""")


@pytest.mark.parametrize("code", LAZY_UFUNCS + LAZY_REDUCTIONS + LAZY_FUNCTIONS)
def test_needs_no_library(code):
    assert compare(code) == 0


@pytest.mark.cpu_only
@pytest.mark.parametrize("code", LIBRARY_CALLS)
def test_is_a_counted_library_call(code):
    assert compare(code) > 0


@pytest.mark.cpu_only
@pytest.mark.parametrize("code", SCANS)
def test_a_scan_needs_no_library(code):
    assert compare(code) == 0


@pytest.mark.parametrize("code", HOST_VALUES)
def test_describes_itself_as_numpy_does(code):
    compare(code)


@pytest.mark.cpu_only
@pytest.mark.parametrize("code", WRONG_CALLS)
def test_fails_as_numpy_does(code):
    with pytest.raises(Exception) as expected:
        run(code, lambda array: array)
    builtin = next(each for each in expected.type.__mro__ if each.__module__ == "builtins")
    with pytest.raises(builtin):
        run(code, lt.asarray)


def test_every_function_that_is_sent_to_ours_has_a_case():
    code = " ".join(LAZY_REDUCTIONS + LAZY_FUNCTIONS + SCANS + LIBRARY_CALLS)
    names = [name for name, record in FUNCTIONS.items() if record.ours and "." not in name]
    assert not [name for name in names if f"np.{name}(" not in code]


def test_an_omitted_argument_means_the_same_to_both():
    public = {"lazyt", "lazyt.linalg", "lazyt.fft"}
    functions = [each.theirs for each in FUNCTIONS.values() if each.ours and each.ours.__module__ in public]
    differing = set()
    for route in map(numpy_functions._Route, functions):
        for name, parameter in inspect.signature(route.ours).parameters.items() if route.ours else ():
            default = route.defaults.get(name, np._NoValue)
            if default not in (np._NoValue, parameter.empty, parameter.default):
                differing.add((route.path, name))
    # These are other spellings of the same value.
    spellings = {("arange", "step"), ("eye", "dtype")}
    # Before NumPy 2.4, `shape` could be left out in favour of `newshape`.
    assert differing <= spellings | ({("reshape", "shape")} if np.__version__.startswith("2.3.") else set())
