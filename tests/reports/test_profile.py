"""What `profile` records, and that it disturbs nothing."""

import gc
import itertools
import json
import pickle
import sys
import threading
import time
import weakref

import numpy as np
import pytest

import lazyt as lt
from lazyt import profile
from lazyt.devices.cpu import compiler
from lazyt.reports import profile as profiling
from lazyt.runtime import planning, timing
from tests import harness
from tests.support import counted
from tests.transforms.counting import body_runs

pytestmark = pytest.mark.cpu_only  # these bring their own GPU

HOST = np.arange(100.0)


def line_above():
    return sys._getframe(1).f_lineno - 1


def calls(p, kind="kernel"):
    return {row.name: row.calls for row in p.rows if row.kind == kind}


@pytest.fixture
def ticking(monkeypatch):
    """A clock that gains a second whenever it is read."""
    monkeypatch.setattr(timing, "perf_counter", itertools.count().__next__)


def test_a_row_has_the_calls_time_bytes_compile_and_line(ticking):
    planning.program_for.cache_clear()
    compiler.load_kernel.cache_clear()
    x = lt.asarray(HOST)
    with profile() as p:
        for factor in range(3):
            result = x * factor
            result.eval()
            first = line_above()
        np.array_str(np.asarray(x * 2))
        second = line_above()
    (x * 2).eval()
    assert [(row.line, row.calls, row.seconds, row.compile_seconds, row.bytes_moved) for row in p.rows] == [
        (first, 3, 3, 1, 4800),
        (second, 1, 1, 0, 1600),
    ]
    row = p.rows[0]
    assert (row.name, row.loop, row.device, row.file) == (
        "out0 = in0 * s0",
        "map float64[100]",
        "cpu",
        __file__,
    )
    assert row.gigabytes_per_second == 1600 / 1e9
    top = p.lines[0]
    assert (top.line, top.source, top.rows, top.bytes_moved) == (first, "result.eval()", (row,), 4800)
    assert top.times["kernel"] == 3 and top.times["compile"] >= 1
    assert "1 kernel, 3 runs: 4.8 kB at 0.0 GB/s" in str(p)


def test_numpys_frames_are_not_the_users():
    with profile() as p:
        np.ma.array(lt.asarray(HOST) * 2)
        line = line_above()
    assert {(row.file, row.line) for row in p.rows} == {(__file__, line)}


def test_writes_and_library_calls_are_covered():
    x, square = lt.asarray(HOST.copy()), lt.asarray(np.eye(200))
    with profile() as p, counted() as work:
        x[1:] *= 2
        lt.sort(x)
        square @ square
    assert calls(p) == {"out0 = in0 * s0": work.launches}
    libraries = calls(p, "library")
    assert {"sort", "matmul"} <= set(libraries) and sum(libraries.values()) == work.fallbacks


@pytest.mark.parametrize("traced_before", [True, False])
def test_replays_are_covered(traced_before):
    function, x = lt.jit(lambda x, factor: lt.sort(x * factor) + 1), lt.asarray(HOST)
    with body_runs(function.__wrapped__) as bodies:
        if traced_before:
            function(x, 1.0)
        with profile() as p:
            for factor in (1.0, -2.0, 3.0):
                result = function(x, factor)
                line = line_above()
        function(x, 4.0)
    assert len(bodies) == 1 and np.array_equal(result.numpy(), HOST * 3 + 1)
    ran = [row for row in p.rows if row.kind != "compile"]
    assert sum(row.calls for row in ran) == 9
    replayed = {row.name for row in ran if row.line == line}
    assert replayed == {"out0 = in0 * s0", "sort", "out0 = in0 + s0"}


def test_it_changes_no_counter_and_costs_nothing_afterwards(monkeypatch):
    x, jitted = lt.asarray(HOST), lt.jit(lambda x: x * 2)

    def work_done():
        with counted() as work:
            result = (lt.sort(jitted(x)) + 1).numpy()
        return work, result.tolist()

    work_done()
    before = work_done()
    with profile():
        assert work_done() == before
    monkeypatch.setattr(timing, "perf_counter", None)
    assert work_done() == before


def test_profiles_nest_and_end_on_an_error():
    x = lt.asarray(HOST)
    with pytest.raises(KeyError), profile() as outer:
        with profile() as inner:
            (x * 2).eval()
        with pytest.raises(RuntimeError, match="recording already"), outer:
            pass
        (x + 2).eval()
        raise KeyError
    assert not timing.observers()
    assert calls(inner) == {"out0 = in0 * s0": 1}
    assert calls(outer) == {"out0 = in0 * s0": 1, "out0 = in0 + s0": 1}
    assert str(profile()) == "nothing ran"


def test_it_keeps_no_array_alive():
    array = HOST.copy()
    alive = weakref.ref(array)
    with profile() as p:
        lt.sort(lt.asarray(array) * 2)
    del array
    gc.collect()
    assert alive() is None and calls(p, "library") == {"sort": 1}


def test_the_trace_has_each_call_on_its_thread(tmp_path):
    x = lt.asarray(HOST)
    other = threading.Thread(target=(x * 2).eval)
    with profile() as p:
        other.start()
        other.join()
        lt.sort(x)
    p.export_chrome_trace(tmp_path / "a.json")
    p.save(str(tmp_path / "b.json"))
    assert (tmp_path / "a.json").read_text() == (tmp_path / "b.json").read_text()
    *_, kernel, library = json.loads((tmp_path / "a.json").read_text())["traceEvents"]
    assert (kernel["ph"], kernel["cat"], kernel["tid"]) == ("X", "kernel", other.native_id)
    assert (library["name"], library["tid"]) == ("sort", threading.get_native_id())
    assert kernel["args"]["bytes"] == 1600 and library["args"]["line"].startswith(__file__)


def test_it_can_be_pickled(tmp_path):
    with profile() as p:
        lt.sort(lt.asarray(HOST) * 2)
        time.sleep(0.02)
    copy = pickle.loads(pickle.dumps(p))
    assert (copy.rows, copy.lines, copy.seconds, str(copy)) == (p.rows, p.lines, p.seconds, str(p))
    copy.save(tmp_path / "copy.json"), p.save(tmp_path / "p.json")
    assert (tmp_path / "copy.json").read_text() == (tmp_path / "p.json").read_text()


def test_a_long_log_is_added_up_as_it_goes(monkeypatch):
    monkeypatch.setattr(timing, "_LONGEST_LOG", 20)
    with profile() as p:
        for _ in range(50):
            lt.sort(lt.asarray(HOST))
            assert len(p._log) <= 20
    assert calls(p, "library") == {"sort": 50}


def test_a_long_trace_is_cut_and_its_table_is_whole(monkeypatch, tmp_path):
    monkeypatch.setattr(profiling, "MAX_SPANS", 2)
    with profile() as p:
        for _ in range(5):
            lt.sort(lt.asarray(HOST))
    p.save(tmp_path / "trace.json")
    assert len(json.loads((tmp_path / "trace.json").read_text())["traceEvents"]) == 2
    assert p.dropped_spans == 3 and calls(p, "library") == {"sort": 5}


def test_gpu_work_is_waited_for_only_while_profiling(monkeypatch, ticking):
    waits = []
    with harness.installed() as cupy:
        monkeypatch.setattr(cupy.cuda.runtime, "deviceSynchronize", lambda: waits.append(None))
        with profile() as p:
            x = lt.asarray(HOST, device=lt.gpu)
            assert np.array_equal((x * 2).numpy(), HOST * 2)
        assert len(waits) == 6
        (x * 2).numpy()
        assert len(waits) == 6
    found = {
        row.name: (row.kind, row.device, row.bytes_moved, row.seconds, row.compile_seconds) for row in p.rows
    }
    assert found == {
        "cpu to gpu:0": ("transfer", "gpu:0", 800, 1, 0),
        "out0 = in0 * s0": ("kernel", "gpu:0", 1600, 2, 1),  # three ticks, of which the compile has one
        "gpu:0 to cpu": ("transfer", "gpu:0", 800, 1, 0),
    }
