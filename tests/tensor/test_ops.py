"""Every op of the table on every dtype, against NumPy."""

import itertools
import operator

import numpy as np
import pytest

import lazyt as lt
from lazyt.ir.ops import OPS, UFUNC_OPS
from lazyt.lower_cpu.vecmath import FUNCTIONS
from tests.support import (
    DTYPES,
    EXTRA,
    FLOATS,
    assert_same,
    check,
    counted,
    every_pair,
    random_array,
    special_values,
)

APPROXIMATE = set(FUNCTIONS) - {"fmod"}
BINARY = [op for op in UFUNC_OPS if op.arity == 2]


def reference(op, arrays):
    """NumPy's result; for a math function, computed in float64 and rounded."""
    function = EXTRA.get(op.name, op.typed_like)
    dtype = op.typed_like(*(array[:0] for array in arrays)).dtype
    if op.name in APPROXIMATE and dtype.kind == "f":
        return function(*(array.astype(dtype).astype(np.float64) for array in arrays)).astype(dtype)
    return function(*arrays)


def check_ops(ops, left, right, ulps=4):
    a, b = every_pair(left, right)
    tensors, results = (lt.asarray(a), lt.asarray(b)), []
    for op in ops:
        arrays, operands = [a, b][: op.arity], list(tensors[: op.arity])
        if op.name == "pow" and np.result_type(a, b).kind == "i":
            arrays[1] = np.maximum(b, b.dtype.type(0))
            operands[1] = lt.asarray(arrays[1])
        try:
            want = reference(op, arrays)
        except TypeError:
            with pytest.raises(TypeError, match=op.name):
                getattr(lt, op.name)(*operands)
            continue
        results.append((op, getattr(lt, op.name)(*operands), want))
    lt.eval(*(result for _, result, _ in results))
    for op, result, want in results:
        if op.name == "logaddexp":  # its sum can cancel, in NumPy too, so its error is relative to 1 or more
            assert result.dtype == want.dtype
            bound = 4 * np.finfo(want.dtype).eps
            np.testing.assert_allclose(result, want, rtol=bound, atol=bound)
            continue
        if op.name in ("erfc", "sigmoid"):  # SciPy flushes their subnormal results
            result, want = (np.where(abs(want) < 1e-300, 0, each) for each in (result.numpy(), want))
        assert_same(result, want, ulps=ulps * (op.name in APPROXIMATE), what=f"{op.name}({left}, {right})")


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_op_on_one_dtype(dtype):
    check_ops([op for op in UFUNC_OPS if op.name != "erfc"], dtype, dtype)
    check_ops(
        [OPS["erfc"]], dtype, dtype, ulps=4 if dtype in ("float16", "float32") else 1000
    )  # SciPy's error


@pytest.mark.parametrize("left", DTYPES)
def test_mixed_dtypes(left):
    ops = [OPS[name] for name in ("subtract", "floor_divide", "less", "equal", "maximum", "bitwise_xor")]
    for right in DTYPES:
        check_ops(ops, left, right)


def test_int64_against_uint64_is_exact():
    comparisons = [op for op in BINARY if op.is_predicate]
    check_ops(comparisons, "int64", "uint64")
    check_ops(comparisons, "uint64", "int64")


@pytest.mark.parametrize("op", BINARY, ids=lambda op: op.name)
def test_promotion_of_every_pair_and_scalar(op):
    others = [np.ones(1, dtype) for dtype in DTYPES] + [True, 1, 1.0, np.float32(1), np.uint8(1), np.array(1)]
    for dtype, other in itertools.product(DTYPES, others):
        ones = np.ones(0, dtype)
        for order in (1, -1):
            try:
                want = op.typed_like(*(ones, other)[::order]).dtype
            except TypeError:
                with pytest.raises(TypeError):
                    getattr(lt, op.name)(*(lt.asarray(ones), other)[::order])
            else:
                assert getattr(lt, op.name)(*(lt.asarray(ones), other)[::order]).dtype == want


@pytest.mark.parametrize("op", UFUNC_OPS, ids=lambda op: op.name)
def test_every_spelling_is_lazy_and_equal(op):
    x = lt.asarray(np.arange(1, 6, dtype=np.uint8))
    operands = [x] * op.arity
    with counted() as work:
        results = [getattr(lt, name)(*operands) for name in op.names]
        results += [getattr(x, name)(*operands[1:]) for name in op.names]
        if op.name not in EXTRA:
            results.append(op.typed_like(*operands))
        if op.operator:
            results.append(getattr(operator, f"__{op.operator}__")(*operands))
    assert work.launches == work.fallbacks == work.bytes_allocated == 0
    assert len({str(lt.explain(result)) for result in results}) == 1
    assert set(op.names) <= set(lt.__all__)


@pytest.mark.parametrize("source", DTYPES)
def test_casts(source):
    values = np.append(special_values(source), random_array(40, source))
    if source in FLOATS:
        values = np.append(values, np.array([65519.9, 65520, 2049.0001, 3e9, 1e19, -200.5]).astype(source))
        values = np.append(values, np.arange(18, dtype=source))  # for the scalar end of NumPy's loop

    def defined(dtype):
        """C leaves the others undefined, and NumPy's answers differ among its own loops."""
        if source not in FLOATS or np.dtype(dtype).kind not in "iu":
            return values
        wide = values.astype(np.float64)
        return np.where((wide > -(2.0**31)) & (wide < max(2.0**31, np.iinfo(dtype).max)), values, 0)

    check(
        lambda xp, *arrays: [a.astype(dtype) for a, dtype in zip(arrays, DTYPES, strict=True)],
        *map(defined, DTYPES),
    )


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_division_of_large_integers(dtype):
    rng, info = np.random.default_rng(0), np.iinfo(dtype)
    shifts = np.repeat(np.arange(info.bits), 64).astype(dtype)  # whole vectors of each magnitude
    a, b = (rng.integers(info.min, info.max, shifts.size, dtype) >> shifts for _ in range(2))
    check(lambda xp, a, b: (a // b, a % b, a // (b >> 9), a // 7, a % 1000003), a, b)


@pytest.mark.parametrize("dtype", FLOATS)
def test_clip_has_numpys_zeros_and_nans(dtype):
    def program(xp, a, b):
        scalars = [
            (0, 1),
            (-0.0, 1),
            (-1, 0),
            (-1, -0.0),
            (2, -1),
            (None, 0),
            (0, None),
            (np.nan, 1),
            (None, None),
        ]
        return [xp.clip(a, *bounds) for bounds in scalars] + [xp.clip(a, b, b + 1), a.clip(b - 1, b)]

    check(program, *every_pair(dtype, dtype))


def test_clip_ignores_integer_bounds_beyond_the_dtype():
    check(
        lambda xp, a: (xp.clip(a, -5, 300), xp.clip(a, 3, 1000), xp.clip(a, 0.5, 7)), special_values("uint8")
    )


@pytest.mark.parametrize("dtype", ["int16", "uint8", *FLOATS])
def test_round(dtype):
    values = np.append(random_array(99, dtype) * 7, np.array([0.5, 1.5, 2.5, 25, 35]).astype(dtype))
    check(lambda xp, a: [xp.round(a, decimals) for decimals in (0, 1, 3, -1)], values)


@pytest.mark.parametrize("dtype", FLOATS)
def test_powers_with_short_cuts(dtype):
    values = np.append(special_values(dtype), random_array(99, dtype))
    check(lambda xp, a: (a**2, a**0.5, a**-1, a**1, a**0, xp.power(a, 2.0)), values)
    check(lambda xp, a: (a**3, a**4.0, a**-2, 2**a, xp.power(a, 0.5)), values, ulps=4)


def test_integer_powers_wrap_and_keep_numpys_dtypes():
    check(
        lambda xp, a, f: (a**3, a**0, a**13, 3 ** abs(a // 2), xp.power(f, 2)), special_values("int8"), [True]
    )
    assert_same(lt.asarray([True]) ** 2, np.square([True]))  # as in NumPy, but for 2.3.0, which gives int64


def test_comparison_with_an_integer_out_of_range():
    check(
        lambda xp, a: (a < -1, a > -1, a == 300, a != 2**70, a >= 256, xp.less(300, a)),
        special_values("uint8"),
    )


def test_where_promotes_and_wraps_as_numpy_does():
    def program(xp, a, f):
        return xp.where(a, a, 7), xp.where(f, 1, 2.5), xp.where(a > 3, f, a), xp.where(a > 3, a, True)

    check(program, *every_pair("uint8", "float16"))


def test_float16_scalars_round_once():
    check(lambda xp, a: (a * 1.00048828125001, a + 1e9, a - 65519.0, a * 6e-8), random_array(9, "float16"))


@pytest.mark.cpu_only
def test_bools_stored_as_other_bytes_are_true():
    flags = lt.asarray(np.array([0, 1, 2, 255] * 20, np.uint8).view(bool))
    assert_same(flags + np.int8(0), np.array([0, 1, 1, 1] * 20, np.int8))


def test_divmod_and_reflected_operators():
    check(lambda xp, a: (*divmod(a, 7), *divmod(70, a), 1 - a, 2 / a, 1 << a, 5 & a), special_values("int16"))


def test_dtype_and_where_keywords():
    def program(xp, a, out):
        xp.multiply(a, 3, out=out, where=a > 0)
        return xp.add(a, a, dtype="float32"), out

    check(program, random_array(50, "int8"), np.full(50, 0.25))


def test_a_ufunc_without_a_kernel_goes_to_numpy():
    with counted() as work:
        result = np.cbrt(lt.asarray([8.0, 27.0]) * 1)
    assert isinstance(result, lt.Tensor) and work.fallbacks == 1
    assert_same(result, [2.0, 3.0], ulps=1)
