"""What comes from PyTorch and Eigen, against their definitions written in NumPy."""

import math
import warnings

import numpy as np
import pytest

import lazyt as lt
from lazyt.ir.ops import UFUNC_OPS
from tests.support import FLOATS, assert_same, check, counted, fused_result, random_array, special_values


@pytest.mark.parametrize("op", UFUNC_OPS, ids=lambda op: op.name)
def test_three_forms_and_empty_input(op):
    dtype = "uint8" if op.name.startswith("bitwise") else "float32"
    values = (abs(random_array(42, dtype)) % 5).astype(dtype)
    x = lt.asarray(values.copy())[::-2]
    others = [lt.asarray(values)[:21]] * (op.arity - 1)
    want = getattr(lt, op.name)(x, *others).numpy().astype(dtype)
    out = lt.asarray(np.zeros(42, dtype))[::-2]
    with counted() as work:
        assert getattr(lt, op.name)(x, *others, out=out) is out
        assert getattr(x, f"{op.name}_")(*others) is x
    assert (work.launches, work.bytes_allocated) == (2, 0)
    assert_same(out, want)
    assert_same(x, want)
    assert getattr(lt, op.name)(*[x[:0]] * op.arity).numpy().shape == (0,)


def test_alpha():
    a, b = random_array(9, "int32"), random_array(9, "int8", 1)
    x = lt.asarray(a.copy())
    assert_same(fused_result(lt.add(x, b, alpha=1000)), a + 1000 * b.astype("int32"))
    assert_same(lt.subtract(x, 2, alpha=0.5), a - 1.0)
    with counted() as work:
        x.add_(x, alpha=2)
    assert work.bytes_allocated == 0
    assert_same(x, a * 3)


@pytest.mark.parametrize("dtype", FLOATS)
def test_rounding_ties_away(dtype):
    values = np.append(special_values(dtype), np.nextafter(np.array([0.5, -2.5], dtype), np.array(0, dtype)))
    wide = values.astype(np.longdouble)
    assert_same(lt.round(values, ties="away"), np.copysign(np.floor(abs(wide) + 0.5), wide).astype(dtype))
    assert lt.asarray([25, -35]).round_(-1, ties="away").tolist() == [30, -40]


def test_clamp():
    a = random_array(30, "float32")
    x = lt.asarray(a.copy())
    assert_same(x.clamp(min=-1), np.maximum(a, -1))
    assert_same(lt.clamp(x, max=1), np.minimum(a, 1))
    assert_same(x.clamp_(-1, 1), a.clip(-1, 1))


def test_fill_keeps_integers_exact():
    x = lt.arange(4).eval()
    assert x.fill(2**62 + 1) is x and x.tolist() == [2**62 + 1] * 4
    assert x[1::2].fill(lt.ones(3, int).sum()).tolist() == [3, 3]
    assert lt.zeros(1, "uint64").fill(2**64 - 1).item() == 2**64 - 1


def test_index_fill():
    a = random_array((3, 5), "int64")
    x, want = lt.asarray(a.copy()), a.copy()
    want[:, [0, -1]] = 2**62 + 1
    assert_same(x.index_fill(1, [0, -1, 0], 2**62 + 1), want)
    assert_same(x.index_fill(0, [], 1), a)
    assert x.index_fill_(-1, lt.asarray([4, 0]), 2**62 + 1) is x
    assert_same(x, want)


@pytest.mark.parametrize(
    "bad", ["1", None, [1], np.ones(2), lt.ones(2), object()], ids=lambda bad: type(bad).__name__
)
def test_something_else_where_a_scalar_belongs(bad):
    statements = [
        "x.fill(v)",
        "x.index_fill_(0, [0], v)",
        "lt.add(x, x, alpha=v)",
        "x.norm(v)",
        "x.renorm(2, 0, v)",
    ]
    x = lt.ones((2, 2))
    for statement in [*statements, "x.histc(3, v, 1)"]:
        with pytest.raises(TypeError, match="scalar"):
            exec(statement, {"lt": lt, "x": x, "v": bad})
    assert_same(x, np.ones((2, 2)))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float64", "complex64"])
def test_cross(dtype):
    def program(xp, a, b):
        return xp.cross(a, b), xp.cross(a.T, b[:, None], axis=0), xp.cross(b, b[::-1]), xp.cross(a[:0], b)

    check(program, random_array((70, 3), dtype), random_array(3, dtype, 1))
    with pytest.raises(ValueError, match="3 components"):
        lt.cross(lt.ones(2), lt.ones(2))


@pytest.mark.parametrize("p", [2, 1, 0, 3, 0.5, -1, -2.5, math.inf, -math.inf])
def test_norm(p):
    a = random_array((9, 70), "float64")
    a[0, 0], a[1, 1] = 0, np.nan
    x = lt.asarray(a)
    assert_same(
        fused_result(lt.norm(x * 1, p, axis=1, keepdims=True)), np.linalg.norm(a, p, 1, True), rtol=1e-14
    )
    assert_same(x[2:].norm(p), np.linalg.norm(a[2:].ravel(), p), rtol=1e-14)


def test_norm_of_other_dtypes():
    assert_same(lt.norm(lt.asarray([-128, 96], "int8")), 160.0)
    assert_same(lt.norm(lt.asarray([300, 400], "float16")), np.float16(500))
    assert_same(lt.norm(lt.asarray([3 + 4j], "complex64")), np.float32(5))
    assert [float(lt.norm(lt.zeros(0), p)) for p in (2, 0, math.inf)] == [0, 0, 0]


@pytest.mark.parametrize(("p", "axis"), [(2, 0), (1, 1), (math.inf, -1)])
def test_renorm(p, axis):
    a = random_array((20, 30), "float32") * np.linspace(0, 1, 20, dtype="float32")[:, None] ** 4
    norms = np.linalg.norm(a, p, 1 - axis % 2, True)
    limit = float(np.median(norms))
    want, x = np.where(norms > limit, a * (limit / (norms + 1e-7)), a), lt.asarray(a.copy())
    assert_same(fused_result(lt.renorm(x, p, axis, limit)), want, rtol=1e-6)
    assert_same(x.renorm_(p, axis, limit), want, rtol=1e-6)
    with pytest.raises(ValueError, match="positive"):
        x.renorm(0, 0, 1)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64"])
def test_histc(dtype):
    a = (abs(random_array((4, 500), "int8")) // 3).astype(dtype)
    assert_same(lt.histc(a, 8, 4, 20), np.histogram(a, 8, (4, 20))[0])
    assert_same(lt.histc(a, 4, 0, 0), np.histogram(a, 4)[0])
    per_row = np.array([np.histogram(row, 4, (a.min(), a.max()))[0] for row in a])
    assert_same(lt.histc(a, 4, 1, 1, axis=-1), per_row)
    assert_same(lt.asarray(a).T.histc(4, axis=0), per_row.T)


def test_histc_at_the_edges():
    assert lt.histc([np.nan, -np.inf, 0, 1, np.inf], 2, 0, 1).tolist() == [1, 1]
    assert lt.histc([5, 5], 3).tolist() == [0, 2, 0]
    assert (
        lt.histc(np.full(3, 1e8, "float32"), 3).tolist()
        == lt.histc(np.full(3, 1e17), 3).tolist()
        == [0, 3, 0]
    )
    assert np.flatnonzero(lt.histc(np.array([0, 1e37, 2e37, 3e37], "float32"))).tolist() == [0, 33, 66, 99]
    assert (
        lt.histc([2**62 + 1, 2**62 + 3], 2, 2**62, 2**62 + 4).tolist()
        == lt.histc([-7, -5], 2).tolist()
        == [1, 1]
    )
    assert lt.histc(lt.zeros(0), 2).tolist() == [0, 0]
    for arguments in ([[np.nan, 1], 2], [[1], 0], [[1], 2, 3, 1]):
        with pytest.raises(ValueError, match="histc"):
            lt.histc(*arguments)


@pytest.mark.parametrize("dtype", ["int16", *FLOATS])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_nan_reductions(dtype, axis):
    a = (abs(random_array((20, 33), "float64")) / 4 + 0.6).astype(dtype)
    if dtype != "int16":
        a[::3, ::2], a[4] = np.nan, np.nan

    def program(xp, x):
        plain = [getattr(xp, f"nan{name}")(x, axis) for name in ("sum", "min", "max", "mean", "var")]
        rest = xp.nanstd(x, axis, ddof=1, keepdims=True), xp.nanprod(x[:5, :5], axis)
        return *plain, *rest, xp.nanargmin(x[5:], axis), xp.nanargmax(x[5:], axis)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check(program, a, rtol={"float16": 1e-2, "float32": 1e-5}.get(dtype, 1e-13))
    for name in ("nansum", "nanmax", "nanmean", "nanstd"):
        fused_result(getattr(lt, name)(lt.asarray(a) * 2, axis))


def test_no_position_among_nans():
    with pytest.raises(ValueError, match="All-NaN"):
        lt.nanargmax(lt.asarray([[1, np.nan]]), axis=0)


def test_complex_numbers_fuse_with_the_rest():
    def program(xp, z, x):
        early = z * 2
        z[1:] += x[1:] * 1j
        z.real[0] = 7
        statistics = z.sum(axis=0), z.mean(), z.var(), z.argmax()
        return (
            z,
            early,
            z.imag,
            x.imag,
            xp.conj(z) ** 2,
            xp.where(x > 0, z, 1),
            z == 0,
            z.round(1),
            *statistics,
        )

    arrays = random_array((4, 5), "float32") * np.complex64(1 + 2j), random_array((4, 5), "float32", 1)
    check(program, *arrays, rtol=1e-6)
    z, x = map(lt.asarray, arrays)
    with counted() as work:
        (abs(z * (x + 1).exp()).sqrt() + x).eval()
    assert (work.launches, work.fallbacks) == (1, 0)
    assert not lt.explain(abs(z * (x + 1)) + x).library_calls
