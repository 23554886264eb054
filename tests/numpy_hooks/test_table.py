"""The table of NumPy's functions, held against the installed NumPy."""

import functools
import importlib
import inspect

import numpy as np
import pytest
from numpy.testing.overrides import get_overridable_numpy_array_functions

import lazyt as lt
from lazyt.numpy_hooks import composites, table
from lazyt.numpy_hooks.record import EVERY_ARGUMENT, parameters_of
from lazyt.numpy_hooks.table import FUNCTIONS, METHODS, record_of
from lazyt.tensor.registry import RunsAs
from tests import children

NOT_IN_EVERY_VERSION = {"in1d", "minmax", "polynomial.polynomial.polyvalnd", "top_k"}
RECORDS = [each for each in [*FUNCTIONS.values(), *METHODS.values()] if each.theirs]


def test_every_function_that_numpy_dispatches_has_a_record():
    for name in ("char", "fft", "linalg", "ma", "polynomial", "rec", "strings"):
        importlib.import_module(f"numpy.{name}")  # a function is listed once its module has run
    dispatched = {
        getattr(importlib.import_module(each.__module__), each.__name__)  # `like=` lists a private twin
        for each in get_overridable_numpy_array_functions()
        if not each.__name__.startswith("_")
    }
    assert len(dispatched) > 300
    assert not sorted(f"{each.__module__}.{each.__name__}" for each in dispatched if not record_of(each))


def test_every_method_of_an_array_has_a_record():
    methods = [getattr(np.ndarray, name) for name in dir(np.ndarray) if not name.startswith("_")]
    assert not [each for each in methods if callable(each) and not record_of(each)]


def test_no_name_is_misspelt():
    assert {name for name, record in FUNCTIONS.items() if not record.theirs} <= NOT_IN_EVERY_VERSION
    for record in RECORDS:
        assert isinstance(record.runs_as, RunsAs) and callable(record.ours) == record.is_ours
        named = {record.writes, record.callback, *record.renamed} - {None, EVERY_ARGUMENT}
        assert record.parameters is None or named <= {each.name for each in record.parameters}, record


def test_every_composite_is_used():
    functions = inspect.getmembers(composites, inspect.isfunction)
    for name, function in functions:
        if function.__module__ == composites.__name__ and not name.startswith("_"):
            assert FUNCTIONS[name].ours is function


def test_a_second_record_or_an_unknown_fact_is_refused():
    with pytest.raises(ValueError, match="sum has two records"):
        table._functions("sum")
    with pytest.raises(TypeError, match="wirtes"):
        table._functions("nonsense", wirtes="a")


def test_the_signatures_of_functions_are_numpys():
    for record in FUNCTIONS.values():
        if record.signature and (real := parameters_of(record.theirs)):
            assert record.positional == [
                each.name for each in real if each.kind <= each.POSITIONAL_OR_KEYWORD
            ]


def test_a_parameter_that_allows_overwriting_is_heeded():
    for record in RECORDS:
        if "overwrite_input" in record.positional:
            assert record.written(["a"], {"overwrite_input": True}) == ["a"] and not record.written(["a"], {})


@pytest.mark.parametrize("name", [name for name, record in METHODS.items() if "out" in record.positional])
def test_a_method_writes_to_the_argument_that_its_record_names(name):
    record, x = METHODS[name], np.arange(1.0, 9.0).reshape(2, 2, 2) + (1j if name.startswith("conj") else 0)
    values = {"axis": 0, "dtype": None, "min": 2, "max": 5, "other": x, "decimals": 0, "indices": [1]}
    values |= {"offset": 0, "axis1": 0, "axis2": 1, "condition": [True], "self": x}
    args = [values[each] for each in record.positional[:-1]]
    expected = record.theirs(*args)
    out = np.zeros_like(expected) if expected.any() else np.ones_like(expected)
    record.theirs(*args, out)
    assert np.array_equal(out, expected)
    assert [id(each) for each in record.written([*args, out], {})] == [id(out)]


@pytest.mark.parametrize(
    ("function", "args", "keywords", "written"),
    [
        (np.copyto, "ab", {}, "a"),
        (np.copyto, "", {"src": "a", "dst": "b"}, "b"),
        (np.sum, "abcd", {}, "d"),
        (np.sum, "a", {"out": "b"}, "b"),
        (np.nan_to_num, "a", {}, ""),
        (np.nan_to_num, "a", {"copy": False}, "a"),
        (np.nan_to_num, "a", {"copy": None}, "a"),
        (np.median, ["a", 0, "b", True], {}, "ba"),
        (np.apply_along_axis, "abc", {"extra": "d"}, "abcd"),
        (np.ndarray.sort, "a", {}, "a"),
        (np.ndarray.byteswap, "a", {}, ""),
        (np.ndarray.byteswap, ["a", True], {}, "a"),
    ],
)
def test_what_a_call_writes_to(function, args, keywords, written):
    assert record_of(function).written(list(args), keywords) == list(written)


def test_how_functions_run():
    functions = np.sum, np.sinc, np.fliplr, np.split, np.linalg.svd, np.corrcoef, np.shape, np.ndarray.tolist
    assert [record_of(each).runs_as for each in functions] == [
        "fuses", "fuses", "view", "view", "library call", "library call", "metadata", "host call"
    ]  # fmt: skip
    assert record_of(np.concat).ours is lt.concat
    assert record_of(np.save).touches_files and record_of(np.piecewise).callback == "funclist"


def test_other_functions_have_no_record():
    wrapper = functools.wraps(np.sum)(lambda x: x.fill(0))
    assert not any(map(record_of, [wrapper, np.add, np.ma.sum, np.random.shuffle, sum, [], None]))


@pytest.mark.cpu_only
def test_a_function_without_a_record_may_write_to_any_argument():
    def clear(first, second):
        second[...] = 0

    x, y = lt.asarray(np.ones(2)), lt.asarray(np.ones(2))
    reader = y * 2
    x.__array_function__(clear, (lt.Tensor,), (x,), {"second": y})
    assert (y.tolist(), reader.tolist()) == ([0, 0], [2, 2])


def test_the_table_imports_none_of_numpys_optional_modules():
    code = (
        "import sys, lazyt; print(*(f'numpy.{each}' in sys.modules for each in ('fft', 'ma', 'polynomial')))"
    )
    assert children.run(code).split() == ["False"] * 3
