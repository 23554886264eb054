"""That a profile puts the time on the right lines. Each is far slower than its neighbours, or sleeps."""

import cProfile
import dataclasses
import gc
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

import lazyt as lt
from lazyt.reports import sampling
from lazyt.runtime import timing
from tests import needs
from tests.transforms.fused_support import LARGE, fused, ramp

pytestmark = pytest.mark.cpu_only
needs.gil()

NAP = 0.1


@pytest.fixture(autouse=True)
def no_collections():
    """One over all that other tests have left takes longer than a nap, and falls on any line."""
    gc.disable()
    yield
    gc.enable()


def line_of(p, source):
    (line,) = [each for each in p.lines if each.source.startswith(source)]
    return line


def slowest_while_repeating(function, *args):
    with lt.profile() as p:
        start = time.thread_time()  # on a busy machine, the wall's clock would leave too few samples
        while time.thread_time() - start < NAP:
            function(*args)
    return p.lines[0]


def sort(x):
    count = len(x) + 1
    ordered = np.sort(x)
    return ordered[count // 2]


def product(x):
    square = x[: 500 * 500].reshape(500, 500)
    result = square @ square
    return len(result)


def dot(x):
    square = x[: 500 * 500].reshape(500, 500)
    result = np.dot(square, square)
    return len(result)


def solve(x):
    square = x[: 200 * 200].reshape(200, 200)
    result = scipy.linalg.solve(square, square)
    return len(result)


def arithmetic(x):
    part = x[1:]
    result = part**1.7
    return len(result)


def python_loop(x):
    total = len(x)
    for number in range(200_000):
        total += number * number
    return abs(total)


def keeps_the_gil(x):
    base = len(x)
    power = base**100_000
    return np.ndim(power)


@pytest.mark.parametrize("decorate", [lambda function: function, lt.fused], ids=["plain", "fused"])
@pytest.mark.parametrize(
    ("function", "source", "kind", "reason"),
    [
        (sort, "ordered = np.sort(x)", "library", "`sort` needs a sort, which has no kernel"),
        (product, "result = square @ square", "library", "`@` is BLAS's"),
        (dot, "result = np.dot(square, square)", "library", "`dot` is BLAS's"),
        (solve, "result = scipy.linalg.solve(square, square)", "library", "`solve` runs inside scipy"),
        (python_loop, "total += number * number", "plain", None),
    ],
)
def test_the_slow_line_has_the_time(decorate, function, source, kind, reason):
    function, x = decorate(function), np.random.default_rng(0).random(LARGE)
    function(x), function(x)
    line = slowest_while_repeating(function, x)
    assert (line.file, line.source, line.kind) == (__file__, source, kind)
    assert reason is None or line.reasons == (reason,)


@pytest.mark.parametrize(
    ("function", "source"), [(arithmetic, "result = part"), (keeps_the_gil, "power = base")]
)
def test_an_operator_has_its_time_and_not_the_next_call(function, source):
    line = slowest_while_repeating(function, ramp(LARGE))
    assert line.source.startswith(source) and line.kind == "plain"


def test_python_does_not_lose_its_time_to_the_numpy_call_after_it():
    x, seconds = ramp(200_000), 0.0
    with lt.profile() as p:
        for _ in range(100):
            start = time.perf_counter()
            sum(number for number in range(30_000))
            seconds += time.perf_counter() - start
            np.sqrt(x)
    assert line_of(p, "sum(number").seconds > seconds / 2


def naps():
    time.sleep(NAP)
    time.sleep(3 * NAP)


def check_naps(p):
    short, long = line_of(p, "time.sleep(NAP)"), line_of(p, "time.sleep(3 * NAP)")
    assert NAP / 2 < short.seconds < long.seconds and long.seconds > 2 * NAP
    assert long.reasons == ("`sleep` waits",)


def test_a_function_has_its_own_time_and_the_lines_add_up():
    start = time.perf_counter()
    with lt.profile() as p:
        naps()
    assert 4 * NAP <= p.seconds <= time.perf_counter() - start
    check_naps(p)
    assert sum(each.seconds for each in p.lines if "sleep" in each.source) == pytest.approx(
        p.seconds, rel=0.2
    )


def test_timed_work_is_not_sampled_too():
    x = lt.asarray(np.random.default_rng(0).random(LARGE))
    with lt.profile() as p:
        for _ in range(4):
            lt.sort(x)
    (row,) = p.rows
    assert line_of(p, "lt.sort(x)").times["library"] == row.seconds
    assert sum(each.seconds for each in p.lines) == pytest.approx(p.seconds, rel=0.1)


def test_a_profile_opened_in_a_thread_leaves_out_the_one_that_waits_for_it():
    def profiled():
        with lt.profile() as p:
            naps()
        return p

    with ThreadPoolExecutor() as pool:
        p = pool.submit(profiled).result()
    check_naps(p)
    assert sum(each.seconds for each in p.lines) == pytest.approx(p.seconds, rel=0.2)


def test_each_threads_lines_have_their_time():
    with lt.profile() as p:
        threads = [threading.Thread(target=naps) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert line_of(p, "time.sleep(3 * NAP)").seconds > 4 * NAP
    assert line_of(p, "thread.join()").reasons == ("it waits for another thread or process",)
    assert "threads ran side by side" in str(p)


def test_a_region_has_its_time_on_its_first_line_and_the_others_point_there():
    def doubled(x):
        return x + x

    def work(x):
        y = x * 3
        return doubled(y) - 1

    work, x = fused(work), ramp(1000)
    work(x)
    with lt.profile() as p:
        for _ in range(3):
            work(x)
    first = line_of(p, "y = x * 3")
    (row,) = first.rows
    assert (first.last_line, row.calls, first.bytes_moved) == (first.line + 1, 3, 3 * 2 * x.nbytes)
    assert first.gigabytes_per_second == row.gigabytes_per_second > 0
    for source in ("return x + x", "return doubled"):
        assert line_of(p, source).fused_with == ((__file__, first.line),)


def test_tracing_and_planning_count_as_compiling():
    def work(x):
        for _ in range(2):
            x = np.roll(x, 1) * 2 + np.roll(x, -1) - np.roll(x, 2) / 3 + np.roll(x, 3) * np.roll(x, 4)
        return x

    with lt.profile() as p:
        fused(work)(ramp())
    compiling = sum(each.times.get("compile", 0) for each in p.lines)
    assert compiling > sum(row.compile_seconds for row in p.rows) and compiling > p.seconds / 2


def test_the_functions_that_are_known_by_name_exist():
    folders = ("transforms/capture", "transforms/fused", "transforms/scripts", "runtime", "devices/cpu")
    root = Path(lt.__file__).parent
    names = [
        f"lazyt.{folder.replace('/', '.')}.{file.stem}"
        for folder in folders
        for file in (root / folder).glob("*.py")
    ]
    scope = {name: value for module in map(import_module, names) for name, value in vars(module).items()}
    for name in (*sampling.KINDS_BY_FUNCTION, *timing.RUN_REGIONS):
        first, *rest = name.split(".")
        assert reduce(getattr, rest, scope[first])
    with lt.profile():
        assert timing.timed(print, timing.Work("library", "", None)).__qualname__ == sampling.STOPWATCH


def test_generated_code_is_its_authors():
    @dataclasses.dataclass
    class Slow:
        value: None = dataclasses.field(default_factory=lambda: time.sleep(NAP))

    with lt.profile() as p:
        Slow()
        exec("time.sleep(NAP)")
    assert {each.file for each in p.lines[:2]} == {__file__, "<string>"}


def test_what_a_library_executes_is_not_the_users():
    with lt.profile() as p:
        cProfile.Profile().runctx("sleep(NAP)", {"sleep": time.sleep, "NAP": NAP}, {})
    assert p.lines[0].source.startswith("cProfile")


def test_a_line_says_that_it_has_the_time_of_a_function_that_is_too_quick_to_see():
    def quick(x):
        return 0.5 * x + 0.25 * x - x / 3

    def loop(x):
        for _ in range(1000):
            quick(x)

    line = slowest_while_repeating(loop, ramp(20))
    assert (line.source, line.reasons[0]) == (
        "quick(x)",
        "this includes `quick`, which is too quick to time apart",
    )


def test_a_sampler_that_is_held_up_keeps_to_what_it_first_saw(monkeypatch):
    sample = sampling.Sampler._sample
    monkeypatch.setattr(sampling.Sampler, "_sample", lambda *args: time.sleep(NAP / 10) or sample(*args))

    def brief():
        time.sleep(NAP / 20)
        return None

    with lt.profile() as p:
        for _ in range(40):
            brief()
    assert p.lines[0].source == "time.sleep(NAP / 20)"


def test_a_sample_that_goes_wrong_is_dropped(monkeypatch):
    sample, failures = sampling.Sampler._sample, [IndexError, AttributeError]

    def unsteady(*args):
        if failures:
            raise failures.pop()
        return sample(*args)

    monkeypatch.setattr(sampling.Sampler, "_sample", unsteady)
    with lt.profile() as p:
        time.sleep(NAP)
    assert not failures and line_of(p, "time.sleep(NAP)").seconds > NAP / 2


def test_it_leaves_nothing_behind():
    interval, threads = sys.getswitchinterval(), threading.enumerate()
    with pytest.raises(KeyError), lt.profile():
        with lt.profile():
            assert threading.enumerate() == threads and sys.getswitchinterval() < interval
        raise KeyError
    assert sys.getswitchinterval() == interval and not timing.open_observers


def test_a_switch_interval_that_the_program_sets_stays():
    interval = sys.getswitchinterval()
    try:
        with lt.profile():
            sys.setswitchinterval(0.25)
            time.sleep(0.01)
        assert sys.getswitchinterval() == pytest.approx(0.25)
    finally:
        sys.setswitchinterval(interval)


def test_it_can_be_read_while_open_and_entered_again():
    p, nap = lt.profile(), 4 * NAP  # a busy machine can keep the sampler waiting for 50 ms
    for count in (1, 2):
        with p:
            time.sleep(nap)
            assert p.lines[0].source == "time.sleep(nap)"
        assert p.seconds >= count * nap and p.lines[0].seconds > (count - 0.5) * nap


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_leave_it():
    interval = sys.getswitchinterval()
    with lt.profile():
        child = os.fork()
    if not child:
        os._exit(sys.getswitchinterval() != interval)
    assert os.waitpid(child, 0)[1] == 0
