"""Races that only a free-threaded Python can lose. With the GIL these pass as a matter of course."""

import dis
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.cpu.sharing import Round, share
from lazyt.transforms.capture.assembly import encoded
from lazyt.transforms.capture.switches import set_switch
from tests import children

pytestmark = pytest.mark.cpu_only


def test_threads_that_evaluate_the_same_expressions_agree():
    a, barrier = np.arange(8.0), threading.Barrier(2, timeout=60)
    x = lt.asarray(a)
    batches = [[x * float(turn) for turn in range(30)] for _ in range(100)]

    def work(number):
        seen = []
        for batch in batches:
            barrier.wait()
            seen += [(each + 1 if number and turn % 2 else each).numpy() for turn, each in enumerate(batch)]
        return seen

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(work, range(2))
    assert np.array_equal(first, [a * turn for turn in range(30)] * 100)
    assert np.array_equal(second, [a * turn + turn % 2 for turn in range(30)] * 100)
    assert [each.ctypes.data for each in first[::2]] == [each.ctypes.data for each in second[::2]]


def test_shared_work_is_done_once():
    done = []
    share(Round(done.append, list(range(200_000))))
    assert sorted(done) == list(range(200_000))


def test_a_switch_reaches_a_thread_that_has_already_run_the_code():
    def function(flag):
        flag = 0
        return flag

    code = function.__code__
    _, store, *_ = (each for each in dis.get_instructions(code) if each.opname != "RESUME")
    assert store.opname.startswith("STORE_FAST")
    function.__code__ = code = code.replace(
        co_code=code.co_code[:2] + encoded("JUMP_FORWARD") + code.co_code[2:]
    )
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(function, 1).result() == 0
        set_switch(code, 2, store.offset + 4)
        assert pool.submit(function, 1).result() == function(1) == 1


@pytest.mark.skipif("free-threading" not in sys.version, reason="needs a free-threaded Python")
def test_the_gil_stays_off():
    assert children.run("lt.arange(1e6).sin().eval(); print(sys._is_gil_enabled())") == "False"
