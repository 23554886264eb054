"""Arithmetic on Series in captured code fuses where the indexes agree, and always gives pandas' result."""

import gc
import subprocess
import sys
import warnings
import weakref
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from tests.transforms.fused_support import LARGE, by_default, fused, launches, ramp
from tests.transforms.labelled_support import (
    Comparison,
    assert_labelled_alike,
    compared,
    function_of,
    outcome,
)

pytestmark = pytest.mark.cpu_only


def series(dtype=float, name="a", index=None):
    return pd.Series(ramp(6) - 2, index, name=name).astype(dtype)


def table(size=6):
    return pd.DataFrame({"x": ramp(size), "y": ramp(size) - 2, "label": "p"})


class Temperatures(pd.Series):
    def __mul__(self, other):
        return "its own"


@pytest.mark.parametrize(
    "body",
    [
        "np.sqrt(df.x**2 + df.y**2)",
        "df['z'] = df['x'] * df['y'] + df['x'] / len(df); return df",
        "df[(df.x > 1) & ~(df.y * 2 > 4)]",
        "df.assign(z=df.x * 2 + 1)",
        "df.x.to_numpy() * 2 + df['y'].values",
        "(df.x * 2).to_numpy() + (df.y - 1).values[::-1]",
        "np.where(df.x * 2 > df.y, df.x + 1, 0.5)",
        "(df.x * 2 + 1).sum()",
        "t = df.x * 2; return t + 1 if isinstance(t, pd.Series) and t is not None else 0",
        "df.x += df.y * 2 + 1; return df",
    ],
)
def test_columns_are_read_within_one_kernel(body):
    assert compared(body, df=table()) == 1


def test_a_generator_over_columns():
    assert compared("p, q = (df[name] * 2 + 1 for name in 'xy'); return p * q - 1", df=table()) == 3


@pytest.mark.parametrize(
    "other",
    [
        series(index=range(1, 7)),
        series(index=[0, 0, 1, 1, 2, 2]),
        series("Float64"),
        series(object),
        series(complex),
        pd.Index(ramp(6), name="b"),
        list(range(6)),
        ramp(5),
        pd.DataFrame(np.ones((2, 6))),
    ],
    ids=lambda each: type(each).__name__,
)
def test_other_operands_go_to_pandas_and_do_not_spoil_later_calls(other):
    comparison = Comparison("ab", "a + b")
    assert comparison.launches(series(), other) == 0
    assert comparison.launches(series(), series(name="b")) == 1
    assert comparison.launches(series(), other) == 0


def test_a_subclass_keeps_its_operators():
    assert fused(lambda a: a * 2)(Temperatures(ramp())) == "its own"


@pytest.mark.parametrize(
    ("body", "dtype", "count"),
    [
        ("a // b", int, 0),
        ("a % b", int, 0),
        ("a // b", "f4", 0),
        ("np.floor_divide(7, a)", int, 0),
        ("a // 0", int, 0),
        ("a // 2 + a % 3", int, 1),
        ("a // b + a % b", float, 1),
        ("np.fmod(a, b)", int, 1),
        ("a * np.float64(0.1)", "f4", 1),
        ("np.multiply(np.int64(100), a)", "i1", 1),
        ("a / 10 > np.float64(0.1)", "f4", 1),
        ("a * np.int64(300)", "i1", 0),
        ("a ** -1", int, 0),
        ("-a", bool, 0),
        ("a / b", bool, 0),
        ("a + b * a", bool, 1),
        ("a & True", int, 0),
        ("a | 2", bool, 0),
        ("a << 1", int, 0),
    ],
)
def test_where_pandas_differs_from_numpy(body, dtype, count):
    assert compared(body, a=series(dtype), b=series(dtype, "b")) == count


def test_a_divisor_that_becomes_zero():
    comparison = Comparison("ak", "a // k")
    assert [comparison.launches(series(int), k) for k in (2, 0, 3)] == [1, 0, 1]


def test_what_numexpr_would_compute_otherwise_is_left_to_pandas():
    with mock.patch.dict(sys.modules, numexpr=mock.Mock()), mock.patch.object(pd, "get_option", bool):
        assert launches(fused(lambda a: a * 0.1), series("f4")) == 0
        assert launches(fused(lambda a: a**2 * 0.1), series()) == 1


def test_names_are_matched_in_every_call():
    comparison = Comparison("ab", "a * 2 + b, np.maximum(a, b)")
    names = [("p", "p"), ("p", "q"), (None, "q"), (1, np.int64(1)), ((0, "p"), (0, "p")), (np.nan, pd.NA)]
    for first, second in names:
        assert comparison.launches(series(name=first), series(name=second))


def test_columns_that_are_not_one_series():
    comparison = Comparison(["df"], "df['x'] * 2 + 1")
    assert comparison.launches(table()) == 1
    for columns in (["x", "x"], pd.MultiIndex.from_tuples([("x", 1), ("x", 2)]), ["p", "q"]):
        assert comparison.launches(pd.DataFrame(np.ones((3, 2)), columns=columns)) == 0
    assert compared("df.size * df.x", df=table().assign(size=2.0)) == 1


def test_results_and_columns_are_as_independent_as_pandas_makes_them():
    def function(df):
        first, second, doubled = df.x, df.x, df.x * 2
        results = first, second, doubled, df.x * 2, +df.y
        for number, each in enumerate(results):
            each.iloc[number] = -1.0
        doubled += 1
        return (*results, df)

    assert_labelled_alike(outcome(fused(function), [table()]), outcome(function, [table()]))


@pytest.mark.parametrize(
    "statement",
    [
        "df['x'][0] = 5",
        "df[df.x * 2 > 1]['y'] = df.x * 2 + 1",
        "df.x.iloc[:2] = 5",
        "df['x'].fillna(0, inplace=True)",
        "df['x'].clip(df.x.mean(), inplace=True)",
        "df.x.update(df.y * 2)",
    ],
)
def test_pandas_still_warns_of_chained_assignment(statement):
    function, found = function_of(["df"], f"{statement}; df['z'] = df.x * 2; return df"), []
    for each in (function, fused(function)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            found.append((each(table()), [warning.category for warning in caught]))
    assert found[0][1]
    assert_labelled_alike(*found)


def test_an_index_is_shared_where_pandas_shares_it():
    def function(a):
        negated = -a
        results = [a, a * 2, negated, negated + 1, np.floor(a), np.maximum(a, negated)]
        return [[each.index is other.index for other in results] for each in results]

    assert fused(function)(series()) == function(series())


@pytest.mark.parametrize("values", ["a.to_numpy()", "(a * 2).values", "(a * 2).to_numpy()[1:]"])
def test_values_are_writable_only_if_pandas_says_so(values):
    compared(f"return {values}", a=series())
    compared(f"v = {values}; v += v * 2; return v", a=series())


def test_attrs_are_copied_and_their_changes_are_seen():
    def function(a, attrs):
        before = a * 2
        attrs["history"].append("scaled")
        attrs["units"] = "m"
        return before, a * 2 + 1

    decorated = fused(function)
    for _ in range(2):
        plain, lent = series(), series()
        plain.attrs, lent.attrs = {"history": []}, {"history": []}
        results = decorated(lent, lent.attrs)
        assert_labelled_alike(results, function(plain, plain.attrs))
        assert results[1].attrs["history"] is not lent.attrs["history"]


def test_small_series_skip_pandas_without_compiling_and_large_ones_still_fuse():
    def function(df):
        return (df.x * 2 + df.y) / df.x - 1

    decorated, small = by_default(function), table()
    with mock.patch.object(pd.Series, "__mul__", autospec=True, side_effect=pd.Series.__mul__) as multiply:
        decorated(small)
        multiply.reset_mock()
        assert sum(launches(decorated, small) for _ in range(20)) == multiply.call_count == 0
    assert_labelled_alike(decorated(small), function(small))
    assert [launches(decorated, table(LARGE)) for _ in range(2)][-1] == 1


def test_a_statement_that_gave_up_on_small_series_notices_large_ones():
    decorated = by_default(lambda a: np.exp(a))
    assert sum(launches(decorated, series()) for _ in range(20)) == 0
    assert [launches(decorated, pd.Series(np.zeros(LARGE))) for _ in range(2)][-1] == 1


@np.errstate(all="warn")
def test_numpy_warns_only_where_it_does_under_pandas(recwarn):
    by_default(lambda a: (a**0.5 + 1 / a) * 2)(series())
    assert not recwarn
    with pytest.warns(RuntimeWarning, match="log"):
        by_default(lambda a: np.log(a * 2 + 1) * 2)(series())


def test_nothing_keeps_the_operands_alive():
    operand = series()
    references = weakref.ref(operand), weakref.ref(operand.index)
    gc.disable()
    try:
        fused(lambda a: (a * 2 + a) // (a > 0).astype(int) + a[::-1])(operand)
        del operand
        assert [each() for each in references] == [None, None]
    finally:
        gc.enable()


def test_neither_library_is_imported():
    program = "import sys, lazyt, numpy; lazyt.fused(lambda x: x * 2 + 1)(numpy.ones(3)); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "lazyt.transforms.fused.labelled.series" in modules
    assert not {"pandas", "xarray"} & {*modules}
