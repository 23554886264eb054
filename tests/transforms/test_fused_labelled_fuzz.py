"""Random expressions on Series and DataArrays give the library's own result, or its exception."""

import random

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.transforms.labelled_support import Comparison

pytestmark = pytest.mark.cpu_only

CASES, CALLS = 30, 4  # each expression meets several sets of operands, so that its guards are tried
DTYPES = ["f8"] * 5 + ["f4", "f4", "i8", "i8", "i4", "i1", "u1", "?", "?"]
NUMBERS = [2, 0, -3, 300, 1.5, 0.0, 0.1, np.nan, True]
NUMBERS += [np.float64(0.1), np.float32(0.1), np.int64(3), np.uint8(0), np.True_, np.array(0.1)]
OPERATORS = [*"+-*/+-*/%&|^<>", "//", "==", "!=", ">=", "<<"]
UFUNCS = [
    "add",
    "divide",
    "floor_divide",
    "remainder",
    "fmod",
    "maximum",
    "less",
    "bitwise_or",
    "logical_and",
]
UNARY = ["-{}", "+{}", "~{}", "abs({})", "np.negative({})", "np.isnan({})", "np.floor({})", "{} ** 2"]
NAMES = ["a", "a", "b", None, 0, ("a", 1), "x"]
ATTRS = [{}, {}, {"units": "m"}, {"units": "s", "n": 1}, {"range": np.arange(2.0), "history": ["made"]}]


def expression(choose, depth=2):
    if not depth:
        return choose(["a", "b", "c", "a", "b", "k", "v", "2", "0.5"])
    first, second = expression(choose, depth - 1), expression(choose, choose(range(depth)))
    first, second = choose([(first, second), (second, first)])
    infix = f"({first} {choose(OPERATORS)} {second})"
    unary = f"({choose(UNARY).format(choose('abc') if depth == 1 else infix)})"
    return choose([infix, infix, f"np.{choose(UFUNCS)}({first}, {second})", unary])


def values(choose, shape, dtype):
    special = [np.nan, np.inf, -0.0, 0.1] if dtype[0] == "f" else []
    numbers = [choose([0, 1, 2, 7, -3, 100, *special]) for _ in range(int(np.prod(shape)))]
    return np.array(numbers).astype(dtype).reshape(shape)


def indexes():
    return [
        pd.RangeIndex(4),
        pd.Index([0, 1, 2, 3], name="row"),
        pd.Index([0.0, 1.0, 2.0, 3.0]),
        pd.Index([3, 2, 1, 0]),
        pd.Index(list("abca")),
        pd.date_range("2020", periods=4, tz="UTC"),
        pd.date_range("2020", periods=4, tz="UTC").tz_convert("Asia/Tokyo"),
        pd.MultiIndex.from_product([[0, 1], ["p", "q"]]),
        pd.CategoricalIndex(list("abcd")),
    ]


def series_operands(choose, dtypes):
    usual, operands = choose(range(len(indexes()))), []
    for dtype in dtypes[:3]:
        index = indexes()[choose([usual] * 8 + [max(usual - 1, 0)])]
        series = pd.Series(values(choose, 4, dtype), index, name=choose(NAMES))
        series.attrs = choose(ATTRS)
        series.flags.allows_duplicate_labels = not index.is_unique or choose([True, True, False])
        operands.append(series)
    return [*operands, values(choose, choose([4] * 6 + [1, (1, 4)]), dtypes[3])]


def data_array_operands(choose, dtypes):
    operands = []
    for dtype in dtypes[:3]:
        dims = choose([("x", "y")] * 4 + [("y", "x"), ("x",), ("y",), (), ("z", "x")])
        sizes = {"x": choose([2] * 12 + [1]), "y": 3, "z": 2}
        possible = {
            "x": ("x", choose([[0, 1]] * 8 + [[1, 0], [0.0, 1.0]])[: sizes["x"]], choose(ATTRS)),
            "y": ("y", ["p", "q", "r"], {}, {"dtype": "S1"}),
            "area": ("y", [1.0, np.nan, choose([2.0] * 8 + [3.0])], choose(ATTRS)),
            "time": ((), np.datetime64(choose(["2020"] * 8 + ["2021"]), "ns")),
            choose(["height"] * 5 + ["z"]): ((), 2.0),
        }
        coordinates = {
            name: each
            for name, each in possible.items()
            if set(each[0]) <= set(dims) and (name != "z" or "z" not in dims) and choose([True, True, False])
        }
        shape = [sizes[dim] for dim in dims]
        array = xr.DataArray(values(choose, shape, dtype), coordinates, dims, choose(NAMES), choose(ATTRS))
        array.encoding["zlib"] = True
        operands.append(array)
    return [*operands, values(choose, choose([3, 3, (2, 3), (2, 1), (2, 2, 3)]), dtypes[3])]


def fused_share(make_operands, seeds):
    launches = []
    for seed in seeds:
        choose = random.Random(seed).choice
        comparison = Comparison("abcvk", body := expression(choose))
        dtypes = [choose(DTYPES) for _ in range(4)]
        for call in range(CALLS):
            dtypes[choose(range(4))] = choose(DTYPES) if call == CALLS - 1 else dtypes[0]
            operands = *make_operands(choose, dtypes), choose(NUMBERS)
            with xr.set_options(keep_attrs=choose(["default", "default", True, False])):
                try:
                    launches.append(comparison.launches(*operands))
                except AssertionError as error:
                    error.add_note(f"seed {seed}: {body} of {operands}")
                    raise
    return np.mean(np.array(launches) > 0)


@pytest.mark.parametrize("make_operands", [series_operands, data_array_operands])
def test_random_expressions(make_operands):
    assert fused_share(make_operands, range(CASES)) > 0.4
