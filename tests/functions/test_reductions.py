import itertools
import math
import warnings

import numpy as np
import pytest

import lazyt as lt
from tests.support import DTYPES, FLOATS, assert_same, check, random_array

NAMES = ["sum", "prod", "min", "max", "any", "all", "argmin", "argmax"]

# A shape and axis for each schedule, with partial vectors in every direction.
CASES = {
    "unrolled": ((70, 3), 1),
    "row": ((19, 301), 1),
    "split row": ((70_001,), None),
    "split rows": ((3, 70_001), 1),
    "column": ((9, 4103), 0),
    "split column": ((1101, 75), 0),
    "short rows": ((301, 11), 1),
    "middle axis": ((5, 41, 37), 1),
    "few columns": ((301, 3), 0),
}


def exact_values(shape, dtype):
    """Any order of summation gives the same result on these, and there are many ties."""
    values = np.random.default_rng(0).integers(-1, 2, shape)
    return (values if np.dtype(dtype).kind == "f" else values * 60).astype(dtype)


def all_reductions(xp, x, axis):
    return [getattr(xp, name)(x, axis=axis) for name in NAMES]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", ["unrolled", "row", "split row", "split column"])
def test_every_reduction_on_every_dtype(case, dtype):
    shape, axis = CASES[case]
    check(lambda xp, x: all_reductions(xp, x, axis), exact_values(shape, dtype))


@pytest.mark.parametrize("case", CASES)
def test_nans_infinities_and_ties_on_every_schedule(case):
    shape, axis = CASES[case]
    values = exact_values(shape, "float32") + 3
    places = np.random.default_rng(1).integers(0, values.size, (3, 5))
    values.flat[places[0]], values.flat[places[1]] = np.inf, -np.inf
    with_nans = values.copy()
    with_nans.flat[places[2]] = np.nan
    for each in (values, with_nans, np.full(shape, -np.inf, "float32")):
        check(lambda xp, x: [getattr(x, name)(axis=axis) for name in NAMES if name != "prod"], each)


@pytest.mark.parametrize("order", ["C", "F"])
def test_every_set_of_axes(order):
    def program(xp, x):
        subsets = [axes for count in range(4) for axes in itertools.combinations(range(3), count)]
        y = x[:, 1:, ::-1]
        return [y.sum(axis=axes, keepdims=len(axes) == 2) for axes in subsets] + [
            y.argmax(),
            y.argmin(keepdims=True),
        ]

    check(program, np.asarray(random_array((9, 21, 35), "int16"), order=order))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((1_000_003,), 0), ((100_003, 9), 0), ((17, 50_001), 1), ((999, 4099), 0)]
)
def test_sums_are_as_accurate_as_pairwise(dtype, shape, axis):
    values = np.random.default_rng(0).uniform(0.09, 0.11, shape).astype(dtype)
    lines = np.moveaxis(values, axis, -1).reshape(-1, shape[axis])[:9]
    exact = np.array([math.fsum(line.tolist()) for line in lines]).astype(dtype)
    assert_same(lt.asarray(values).sum(axis=axis).numpy().reshape(-1)[:9], exact, ulps=1)


@pytest.mark.parametrize("case", CASES)
def test_float_products_have_numpys_bits(case):
    shape, axis = CASES[case]
    values = np.random.default_rng(0).uniform(0.99, 1.01, shape)
    check(lambda xp, x: x.prod(axis=axis), values)


def test_a_product_does_not_overflow_where_numpys_does_not():
    check(lambda xp, x: x.prod(), np.tile([1e200, 1e-200], 500))


def test_float16_accumulates_in_float32():
    check(lambda xp, x: (x.sum(), x.mean()), np.full(9000, 1.5, "float16"))


def test_sums_of_negative_zero_are_positive():
    check(lambda xp, x: (x.sum(), x.sum(axis=0), x.sum(axis=1), x[:1].sum(axis=0)), np.full((3, 40), -0.0))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", *FLOATS])
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2)])
def test_statistics(dtype, axis):
    def program(xp, x):
        return x.mean(axis=axis), x.var(axis=axis, keepdims=True), xp.std(x, axis=axis, correction=1)

    rtol = {"float16": 4e-3, "float32": 2e-6}.get(dtype, 1e-14)
    check(program, abs(random_array((5, 9, 21), dtype)), rtol=rtol)


def test_dtype_and_out():
    def program(xp, x, out, wide):
        xp.max(x, axis=0, out=out)
        xp.sum(x / np.float32(4), axis=0, out=wide)
        return (
            out,
            wide,
            x.sum(dtype="int8"),
            x.sum(dtype=bool),
            x.prod(dtype="float32"),
            x.mean(dtype="float32"),
        )

    check(program, random_array((4, 8), "int8"), np.zeros(8, "int8"), np.zeros(8))


def test_empty_and_zero_dimensional():
    def program(xp, empty, single):
        over_nothing = [getattr(empty, name)(axis=0) for name in ("sum", "prod", "any", "all", "mean", "var")]
        return [*over_nothing, empty.argmax(axis=1), *all_reductions(xp, single, None), single.sum(axis=0)]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check(program, np.zeros((0, 3), "float32"), np.array(2.5))


def test_numpys_functions_reach_the_methods_lazily():
    x = lt.asarray(random_array((4, 9), "float64"))
    for function in (np.sum, np.mean, np.std, np.max, np.argmin, np.any):
        result = function(x, axis=1)
        assert len(lt.explain(result).kernels) == 1
        assert_same(result, function(x.numpy(), axis=1), rtol=1e-14)
