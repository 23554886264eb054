"""What `explain` and `profile` say of a function's regions, and of what did not fuse."""

import gc
import subprocess
import sys
import threading
import time
import weakref
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.optimize

import lazyt as lt
from lazyt.transforms.fused import verdicts
from tests import needs
from tests.transforms.fused_support import LARGE, by_default, defined, fused, ramp

pytestmark = pytest.mark.cpu_only

MEDIUM = 200_000
SCRIPT = """
import numpy as np

def sweep(a):
    for i in range(1, len(a)):
        a[i] = 0.5 * (a[i] + a[i - 1])

x = np.ones(64)
for _ in range(30_000):
    x = 0.5 * x + 0.25 * x
sweep(np.ones(100_000))
noise = np.random.rand(2_000_000)
noise.sort()
"""


def function(body, helpers="", **variables):
    """Of `x`, with its first statement on line 2."""
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return defined(f"def f(x):\n{lines}{helpers}", **variables).f


def reasons_while_repeating(call, *args):
    """Of the slowest line in a function of `function`."""
    needs.gil()
    with lt.profile() as p:
        start = time.thread_time()
        while time.thread_time() - start < 0.06:
            call(*args)
    slowest = max(p.lines, key=lambda each: each.times.get("plain", 0) * (each.file == "<string>"))
    return slowest.line, *slowest.reasons


@pytest.mark.parametrize(
    ("body", "x", "reason"),
    [
        ("return np.linalg.solve(x * 2, x)", np.eye(3), "`solve` is LAPACK's"),
        ("return (x * 2) @ x", np.eye(3), "`@` is BLAS's"),
        ("return np.fft.rfft(x * 2)", ramp(), "`rfft` is an FFT"),
        ("return np.random.default_rng(0).normal(size=3) * x", 2, "`normal` draws random numbers"),
        ("return np.nditer(x * 2)", ramp(), "`nditer` has no kernel"),
        ("return scipy.optimize.nnls(x * 2, x[0])", np.eye(3), "`nnls` runs inside scipy"),
        ("return x * x + 1", ramp().astype(object), "no kernel takes arrays of object"),
        ("return x * x + 1", ramp().astype(">f8"), "convert with `astype('float64')`"),
        ("return x * x + 1", np.ma.array(ramp()), "`*` is given a MaskedArray"),
        ("return x + x[::-1]", pd.Series(ramp()), "pandas"),
        ("return sum(x * 2)", ramp(), "Python's `sum` takes one element at a time"),
        ("return float((x * 2).max())", ramp(), "`float` needs an array's values"),
        ("if (x * 2).max() > 0:\n    return 1", ramp(), "a branch needs an array's values"),
        ("x += 1\nreturn np.sort(x[x > 3] * 2)", ramp(), "`a[mask]` has a length that depends on values"),
        ("return x * 2", ramp(), "the function returns"),
        ("for _ in range(3):\n    x = x * 2 + 1", ramp(), "the loop goes round"),
    ],
)
def test_each_boundary_has_its_reason(body, x, reason):
    assert any(reason in each.boundary for each in lt.explain(function(body, scipy=scipy), x).regions)


def test_a_boundary_inside_a_helper_is_named_with_its_line():
    f = function("return g(x * 2)", "def g(y):\n    y = y + 1\n    return np.sort(y)")
    assert [(each.line, each.boundary_line, each.boundary) for each in lt.explain(f, ramp()).regions] == [
        (2, 2, "`g` is captured by itself, since on line 5: `sort` needs a sort, which has no kernel"),
        (4, 5, "`sort` needs a sort, which has no kernel"),
    ]


def test_explain_prints_each_region():
    f = function("y = g(x) + x\nz = y * y\nreturn np.sort(z)[:64] * 2 + 1", "def g(y):\n    return y * 3 - y")
    f = by_default(f)
    f(ramp(LARGE)), f(ramp(LARGE))
    assert str(lt.explain(f, x=ramp(LARGE))).splitlines() == [
        "<string>:2-3",
        "  4 operations on 1,048,576 elements, fused",
        "  inlines <string>:6",
        "  ends on line 4: `sort` needs a sort, which has no kernel",
        "<string>:4",
        "  2 operations on 64 elements, left to NumPy: 64 elements are too few: work on",
        "    more at once",
        "  ends on line 4: the function returns",
    ]
    assert "no region" in str(lt.explain(lambda: 1))


def test_explain_finds_the_helpers_of_statements_that_are_asleep():
    f = by_default(function("return g(x)", "def g(y):\n    return np.sort(y * 2 + 1)"))
    for _ in range(30):
        f(ramp(8))
    assert [each.line for each in lt.explain(f, ramp(8)).regions if each.operations] == [4]


def test_explain_changes_no_argument_and_no_owner():
    class Model:
        def __init__(self):
            self.state = ramp()

        def step(self, x, xp, *, device):
            x += xp.sqrt(self.state) * device
            self.state *= 2

        __call__ = step

    model, x = Model(), ramp()
    for step in (model.step, lt.fused(model.step), model, partial(Model.step, model)):
        assert lt.explain(step, x, np, device=2.0).regions
    assert np.array_equal(x, ramp()) and np.array_equal(model.state, ramp())


def test_explain_refuses_what_it_cannot_explain():
    f = function("return x * 2")
    with pytest.raises(TypeError, match="could not copy"):
        lt.explain(f, threading.Lock())
    with pytest.raises(TypeError, match="explain the tensors that it returns"):
        lt.explain(f, lt.ones(3))
    with pytest.raises(TypeError, match="written in Python, not ufunc"):
        lt.explain(np.exp, ramp())
    with pytest.raises(TypeError, match="no keyword 'axis'"):
        lt.explain(lt.ones(3), axis=0)
    with pytest.raises(TypeError, match="unsupported operand"):
        lt.explain(f, None)


def test_regions_keep_no_array_alive():
    f, x = by_default(function("return np.sort(x * 2)")), ramp()
    alive = weakref.ref(x)
    gc.disable()
    try:
        f(x)
        del x
        assert alive() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("calls_before", [0, 30], ids=["awake", "asleep"])
@pytest.mark.parametrize(
    ("body", "x", "reason"),
    [
        (
            "for _ in [0] * 300:\n    y = x * 2 + x * 3",
            ramp(64),
            "64 elements are too few: work on more at once",
        ),
        ("for i in range(len(x)):\n    x[i] = x[i] * 0.5", ramp(300), verdicts.ELEMENTS),
        ("for i in range(len(x)):\n    y = x[i] * 0.5", ramp(300), verdicts.ELEMENTS),
        ("for _ in range(3):\n    y = x + x", ramp(20_000), "a single operation gains nothing from fusing"),
        (
            "for _ in range(3):\n    y = np.unwrap(x)",
            ramp(1000),
            "`unwrap` has no kernel, so NumPy runs it",
        ),
    ],
)
def test_a_profile_says_why_a_line_did_not_fuse(calls_before, body, x, reason):
    f = by_default(function(body))
    for _ in range(calls_before):
        f(x)
    assert reasons_while_repeating(f, x) == (3, reason)


def test_the_reason_is_that_of_the_size_that_ran():
    f = by_default(function("for _ in [0] * 300:\n    y = x * 2 + x * 3"))
    for size in [20] * 5 + [200] * 5:
        f(ramp(size))
    assert reasons_while_repeating(f, ramp(20))[1].startswith("20 elements")


def test_a_region_that_has_not_repaid_compiling(monkeypatch):
    monkeypatch.setattr(verdicts.costs, "COMPILING", 1e15)
    f = by_default(function("return x * 2 + x * 3 - x"))
    assert reasons_while_repeating(f, ramp(20_000)) == (2, verdicts.RENTING)
    assert "once it has run often enough" in lt.explain(f, ramp(20_000)).regions[0].verdict


def test_an_error_state_that_raises_is_named_in_helpers_too():
    f = fused(function("return g(x)", "def g(y):\n    return y * 2 + y"))
    with np.errstate(all="raise"):
        assert reasons_while_repeating(f, ramp(MEDIUM)) == (4, verdicts.RAISING)
        assert lt.explain(f, ramp()).obstacles == (verdicts.RAISING,)


def test_a_debugger_is_named():
    f, before = fused(function("return x * 2 + x")), sys.gettrace()
    sys.settrace(lambda *_: None)
    try:
        found = reasons_while_repeating(f, ramp(MEDIUM))
    finally:
        sys.settrace(before)
    assert found == (2, verdicts.TRACED)


def test_other_code_that_runs_as_written(monkeypatch):
    f, x = by_default(function("y = x * 2 + x\nx.resize(len(x), refcheck=False)")), ramp(MEDIUM)
    assert "`resize`" in reasons_while_repeating(f, x)[1]
    monkeypatch.setenv("LAZYT_FUSE", "never")
    assert reasons_while_repeating(lt.fused(function("return x * 2 + x")), x) == (2, "LAZYT_FUSE is `never`")


def test_code_that_is_not_captured_is_told_so_though_a_copy_of_it_is():
    f = function("return x * 2 + x")
    by_default(f)(ramp(8))
    advice = "not captured: add `@lt.fused` to `f`, or use `lazyt run`"
    assert reasons_while_repeating(f, ramp(MEDIUM)) == (2, advice)


def test_the_reasons_in_a_whole_script(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    command = [sys.executable, "-m", "lazyt", "profile", str(script)]
    report = " ".join(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    for reason in ("64 elements are too few", verdicts.ELEMENTS, "`sort` needs a sort"):
        assert reason in report
    assert "not captured" not in report


def test_a_function_that_a_library_calls():
    helper = "def g(t, y):\n    return (y * t - 1)[-1]"
    f = by_default(function("return scipy.optimize.brentq(g, 0, 1, (x,))", helper, scipy=scipy))
    advice = "scipy calls `g`, which runs as written: add `@lt.fused` to it"
    assert reasons_while_repeating(f, ramp(MEDIUM)) == (4, advice)
