"""Python around the arrays behaves as it does without the decorator."""

import _thread
import asyncio
import pickle
import sys
import threading
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import singledispatch
from unittest import mock

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pytest

from tests.support import assert_same
from tests.transforms.fused_support import assert_alike, compared, defined, fused, launches, ramp

pytestmark = pytest.mark.cpu_only

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def running_total(x):
    for i, value in enumerate(x):
        if i + 1 < len(x):
            x[i + 1] += value


@program
def loop_sees_its_own_writes(a, b):
    running_total(a)
    return a * 2


def twice_over(table):
    values, total = table.values(), 0
    for _ in range(2):
        for value in values:
            total = total + value
    return total


@program
def view_of_a_dict_is_used_twice(a, b):
    return twice_over({"a": a, "b": b})


def after_a_match(items):
    pairs = enumerate(items)
    return (0, 1) in pairs, list(pairs)


@program
def search_stops_at_its_match(a, b):
    return a * 2, after_a_match((1, 2, 3))


def grown(items):
    for item in items:
        if len(items) < 4:
            items.append(item * 2)
    return items


@program
def list_grows_in_its_loop(a, b):
    return grown([a])


@program
def swaps(a, b):
    a += 1
    a[0], a[1] = a[1], a[0]
    rows = np.outer(a, b)
    rows[0], rows[1] = rows[1], rows[0]
    return rows


@program
def comprehensions_keep_their_scopes(a, b):
    x = a * 2
    shadowed = [x * 2 + 1 for x in (a, b)]
    running = [(total := each * 2 + x) + 1 for each in (a, b)]
    return x, shadowed, running, total


@program
def closures_share_variables(a, b):
    def bump():
        nonlocal total
        total = total * 2 + b

    total = a + 1
    bump()
    total = total - a
    bump()
    return total


def exchanging(a):
    sent = yield a * 2 + 1
    try:
        yield a * sent + 1
    finally:
        a += 1


@program
def generator(a, b):
    steps = exchanging(a)
    first = next(steps)
    a *= 2
    second = steps.send(b * 2)
    steps.close()
    return first, second


async def awaiting(a):
    doubled = a * 2 + 1
    await asyncio.sleep(0)
    return doubled * a


@program
def coroutine(a, b):
    return asyncio.run(awaiting(a))


@contextmanager
def shifted(a):
    a += 1
    yield a * 2
    a *= 3


@program
def context_manager(a, b):
    with shifted(a) as doubled:
        inside = doubled * a + b
    return inside + a


def recursive(a, depth):
    return recursive(a * 0.5 + 1, depth - 1) + 1 if depth else a


@program
def recursion(a, b):
    return recursive(a, 20)


@program
def handler_sees_the_variables(a, b):
    total = a * 2
    try:
        total = total + 1
        total = total + b[1:]
    except ValueError as error:
        return total, str(error), error.__context__
    finally:
        a += total


@program
def locals_are_ndarrays(a, b):
    doubled = a * 2
    _only_named = doubled + b
    return dict(sorted(locals().items()))


@program
def locals_are_a_snapshot(a, b):
    parameters = locals()
    doubled = a * 2
    return doubled + b, sorted(parameters)


@program
def variables_read_by_name(a, b):
    frame = pd.DataFrame({"u": a})
    _limit = (b * 2).min()
    _shift = b * 3 + 1
    return frame.query("u < @_limit").u.tolist(), frame.eval("u + @_shift").tolist(), eval("_shift + 1")


@program
def numpy_reads_variables_by_name(a, b):
    _row = a[None] * 2 + 1
    return np.bmat("_row, _row").tolist()


@singledispatch
def kind_of(value):
    return "other"


kind_of.register(np.ndarray, lambda value: "array")


@program
def other_code_is_given_ndarrays(a, b):
    return pd.Series(b).iloc[a * 2 > 4].tolist(), kind_of(a + b), np.polynomial.Polynomial([1, 2])(a * b)


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_program(function):
    def make_arguments():
        return [ramp(6) + 1, 9 - ramp(6)]

    compared(function, make_arguments, "")
    # One that names `locals` or reads through its frame may run as written.
    assert compared(function, make_arguments) or "locals" in function.__code__.co_names


def test_containers_with_cycles():
    root = {"values": ramp(), "children": []}
    root["children"].append({"parent": root})
    doubled, same = fused(lambda node: (node["values"] * 2, node))(root)
    assert same is root
    assert_same(doubled, ramp() * 2)


def test_argument_that_only_claims_to_be_a_container():
    assert launches(fused(lambda x, other: x * 2), ramp(), mock.Mock(spec=dict)) == 1


FAILING = """
def helper(a, b, log):
    a += 1
    log.append(len(log))
    return a * 2 + b
def f(a, b, log):
    a *= 2
    log.append("before")
    result = (a + 1,
        %s)
    a += 100
"""


@pytest.mark.parametrize("mode", ["always", ""])
@pytest.mark.parametrize(
    "expression",
    ["a + b", "helper(a, b, log)", "helper(a + 1)", "b[7]", "1 / (len(b) - 3)", "(a + b).missing", "unknown"],
)
def test_exception_comes_from_its_line_after_the_earlier_effects(expression, mode):
    def outcome(function, length):
        a, log = ramp(10), []
        try:
            function(a, ramp(length), log)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [(frame.name, frame.lineno) for frame in frames if frame.filename == "<string>"]
            return a, log, repr(error), lines, frames[-1].filename
        return a, log

    plain = defined(FAILING % expression).f
    decorated = fused(plain, mode)
    for length in (3, 10, 10, 3):
        assert_alike(outcome(decorated, length), outcome(plain, length))


def test_warning_points_at_the_callers_line():
    def warn(x):
        warnings.warn("careful", stacklevel=2)

    def f(x):
        warn(x * 2)

    with pytest.warns(UserWarning) as caught:
        f(ramp()), fused(f)(ramp())
    assert len(caught) == 2 and len({(each.filename, each.lineno) for each in caught}) == 1


def reciprocal(x):
    return 1 / x + 1


def with_seterr(x):
    before = np.seterr(divide="raise")
    try:
        return reciprocal(x)
    finally:
        np.seterr(**before)


trapping = np.errstate(divide="raise")


@pytest.mark.parametrize(
    "make",
    [
        lambda: trapping(fused(reciprocal)),
        lambda: fused(trapping(reciprocal)),
        lambda: fused(lambda x: trapping(reciprocal)(x * 2)),
        lambda: fused(with_seterr),
    ],
)
def test_errstate_in_any_form(make):
    assert launches(fused(reciprocal), ramp())
    with pytest.raises(FloatingPointError):
        make()(ramp())


def test_errstate_that_calls_back():
    f, seen = fused(reciprocal), []
    f(ramp())
    with np.errstate(divide="call", call=lambda kind, flag: seen.append(kind)):
        f(ramp())
    assert seen == ["divide by zero"] and launches(f, ramp())


def test_debugger_sees_each_line_once_with_its_variables():
    def events_of(function):
        events = []

        def trace(frame, event, argument):
            if frame.f_code.co_filename == "<string>":
                events.append((event, frame.f_lineno, repr(sorted(frame.f_locals.items()))))
                return trace

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            function(ramp(3))
        finally:
            sys.settrace(before)
        return events

    plain = defined("def g(y):\n return y + 1\ndef f(x):\n y = x * 2\n z = g(y)\n return z - x").f
    decorated = fused(plain)
    assert launches(decorated, ramp(3))
    assert events_of(decorated) == events_of(plain)
    assert launches(decorated, ramp(3))


def test_ctrl_c_stops_a_loop_between_whole_statements():
    is_warm = threading.Event()

    @fused
    def f(x):
        for step in range(10**7):
            x += 1
            if step == 20:
                is_warm.set()

    x, interrupter = (
        np.zeros(100_000),
        threading.Thread(target=lambda: is_warm.wait(30) and _thread.interrupt_main()),
    )
    interrupter.start()
    with pytest.raises(KeyboardInterrupt):
        f(x)
    interrupter.join()
    assert 20 < x[0] < 10**7 and (x == x[0]).all()


@pytest.mark.parametrize("mode", ["always", ""])
def test_threads_call_one_function_at_once(mode):
    def f(x, scale, log):
        total = x * scale + 1
        for step in range(3):
            total = total * 0.5 + x
            log.append(step)
        x += total

    def work(number):
        for call in range(30):
            lent, plain = (ramp((10, 5000, 70_000)[(number + call) % 3]) for _ in range(2))
            decorated(lent, float(number), log)
            f(plain, float(number), [])
            assert_same(lent, plain)

    decorated, log, interval = fused(f, mode), [], sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert len(log) == 4 * 30 * 3


@fused
def importable(x):
    return x * 2 + 1


def test_pickles(monkeypatch):
    monkeypatch.setenv("LAZYT_FUSE", "always")
    weights = ramp()
    local = fused(lambda x: ([x * weights + 1 for _ in "a"], lambda: [each * 2 for each in (x,)]))
    wanted, inner = local(ramp())
    copy = pickle.loads(cloudpickle.dumps(local))
    assert_alike(copy(ramp())[0], wanted)
    assert launches(copy, ramp())
    assert_alike(pickle.loads(cloudpickle.dumps(inner))(), inner())
    assert pickle.loads(pickle.dumps(importable)) is importable


def test_joblib(tmp_path):
    f = fused(lambda x: x * 2 + 1)
    f(ramp())
    # Its own pool of processes would outlive the test.
    with joblib.externals.loky.ProcessPoolExecutor(1) as pool:
        assert_same(pool.submit(f, ramp()).result(), ramp() * 2 + 1)
    cached = joblib.Memory(tmp_path, verbose=0).cache(importable)
    assert (launches(cached, ramp()), launches(cached, ramp())) == (1, 0)
