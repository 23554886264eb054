"""The seeded run, and proof that faulty decorators are found and their programs shrunk."""

import copy
import os
from functools import wraps
from types import FunctionType

import numpy as np
import pytest

import lazyt as lt
from tests.fuzz.programs.campaign import fuzz
from tests.fuzz.programs.running import check
from tests.fuzz.reference import Mismatch
from tests.fuzz.tally import tally

pytestmark = pytest.mark.cpu_only


def test_programs_behave_as_written():
    summary = fuzz(seed=1, programs=360, family=6)
    assert not summary.failures, "\n".join(map(str, summary.failures))
    assert summary.counts["launching"] > summary.counts["programs"] / 2, str(summary)


def harmless(function):
    assert os.environ["LAZYT_FUSE"] == "always"
    return wraps(function)(lambda *args, **keywords: function(*args, **keywords))


def test_a_harmless_decorator_passes(monkeypatch):
    monkeypatch.setattr(lt, "fused", harmless)
    summary = fuzz(seed=2, programs=200, family=1)
    assert not summary.failures, "\n".join(map(str, summary.failures))
    assert len(summary.structures) > 190 and not summary.counts["launching"]
    assert summary.counts["calls", "that returned"] > 3 * summary.counts["calls", "that raised"] > 0


def keep_the_first_globals(function):
    if not isinstance(function, FunctionType):
        return function
    first = {}

    def stale(*args, **keywords):
        if "K" in function.__globals__:
            now = function.__globals__["K"]
            function.__globals__["K"] = used = first.setdefault("K", now)
        try:
            return function(*args, **keywords)
        finally:
            if first and function.__globals__["K"] is used:
                function.__globals__["K"] = now

    return stale


def changing_the_result(change):
    return lambda function: lambda *args, **keywords: change(function(*args, **keywords))


def drop_what_is_logged(function):
    def forgetful(*args, **keywords):
        result = function(*args, **keywords)
        function.__globals__["log"].clear()
        return result

    return forgetful


def raise_from_elsewhere(function):
    def late(*args, **keywords):
        try:
            return function(*args, **keywords)
        except Exception as error:
            raise error.with_traceback(None) from None

    return late


@pytest.mark.parametrize(
    ("decorator", "kinds"),
    [
        pytest.param(keep_the_first_globals, {"value", "type", "dtype"}, id="stale cache"),
        pytest.param(changing_the_result(copy.copy), {"identity", "sharing", "strides"}, id="lost alias"),
        pytest.param(drop_what_is_logged, {"type"}, id="dropped side effect"),
        pytest.param(raise_from_elsewhere, {"exception"}, id="lost line"),
    ],
)
def test_a_faulty_decorator_is_found_and_shrunk(decorator, kinds, monkeypatch):
    monkeypatch.setattr(lt, "fused", decorator)
    (failure,) = fuzz(seed=3, programs=1000, family=2, failures=1).failures
    assert failure.verdict.kind in kinds
    assert len(str(failure.case)) < len(str(failure.original)) / 2, str(failure)
    with pytest.raises(Mismatch):
        exec(str(failure), {})
    monkeypatch.setattr(lt, "fused", harmless)
    exec(str(failure), {})


@pytest.mark.parametrize(
    ("result", "change", "kind"),
    [
        ("A", lambda x: x[...], "identity"),
        ("A[:]", np.copy, "sharing"),
        ("A * 0", np.abs, "value"),
        ("A + 1", lambda x: np.nextafter(x, 9), "value"),
        ("A + 1", np.asfortranarray, "strides"),
        ("A + 1", np.float32, "dtype"),
        ("A + 1", np.ravel, "shape"),
        ("A + 1", lambda x: np.broadcast_to(x, x.shape), "writeable"),
        ("A.max()", float, "type"),
    ],
)
def test_the_least_difference_is_a_mismatch(result, change, kind, monkeypatch):
    monkeypatch.setattr(lt, "fused", changing_the_result(change))
    with pytest.raises(Mismatch, match=f"^{kind}"):
        check(f"A = -np.ones((2, 3))\nentry = decorate(lambda: {result})", ["results.append(entry())"])


def test_a_cast_that_numpy_leaves_open_is_no_failure(monkeypatch):
    monkeypatch.setattr(lt, "fused", changing_the_result(lambda x: x + 1))
    main = "@decorate\ndef entry(a):\n    t = np.zeros(2, int)\n    t[:] = a\n    return t"
    before = tally["programs cut short", "at what NumPy leaves open"]
    check(main, ["results.append(entry(np.full(2, np.nan)))"])
    assert tally["programs cut short", "at what NumPy leaves open"] == before + 1
    with pytest.raises(Mismatch):
        check(main, ["results.append(entry(np.ones(2)))"])
