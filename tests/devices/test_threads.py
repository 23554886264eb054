import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.cpu import compiler, threads
from lazyt.runtime import planning
from tests import children
from tests.support import assert_same, random_array

pytestmark = pytest.mark.cpu_only


@pytest.fixture(autouse=True)
def restore_thread_count():
    before = lt.get_num_threads()
    yield
    lt.set_num_threads(before)


def test_results_have_the_same_bits_on_any_number_of_threads():
    x = lt.asarray(random_array((1500, 1001), "float64"))

    def results(count):
        lt.set_num_threads(count)
        assert lt.get_num_threads() == count
        return [
            each.numpy()
            for each in (x.sum(), x.sum(axis=0), x.std(axis=1), x.exp() + 1, x[:1001] + x[:1001].T)
        ]

    alone = results(1)
    for count in (2, 3, 17, 2):
        for got, want in zip(results(count), alone, strict=True):
            assert_same(got, want)


def test_python_threads_share_inputs_and_pending_expressions():
    lt.set_num_threads(3)
    a = random_array(300_000, "int64")
    shared = [lt.asarray(a) * factor for factor in range(40)]

    def work(number):
        return [(int((each + number).sum()), each.numpy().ctypes.data) for each in shared]

    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(work, range(4)))
    for number, result in enumerate(results):
        assert result == [
            ((a * factor + number).sum(), each.numpy().ctypes.data) for factor, each in enumerate(shared)
        ]


def test_the_environment_sets_the_thread_count(monkeypatch):
    monkeypatch.setattr(threads.pool, "wanted", 0)
    monkeypatch.setenv("LAZYT_NUM_THREADS", "5")
    assert lt.get_num_threads() == 5
    for wrong in ("many", "0", "1025"):
        monkeypatch.setenv("LAZYT_NUM_THREADS", wrong)
        with pytest.raises(ValueError, match="LAZYT_NUM_THREADS must be"):
            lt.get_num_threads()


def test_many_threads_build_compile_and_evaluate_at_once(tmp_path, monkeypatch):
    """The same kernels and different ones, while the caches in memory are emptied under them."""
    monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path))
    lt.set_num_threads(3)
    a = random_array((300, 500), "int64")
    x, barrier = lt.asarray(a), threading.Barrier(8)

    def program(x, number):
        for bit in f"{number:b}":
            x = x * 3 if bit == "1" else x ^ number
        return x.sum(axis=number % 2) if number % 3 else x

    def work(first):
        barrier.wait()
        for number in range(first, first + 12):
            assert np.array_equal(program(x, number).numpy(), program(a, number))
            if number % 5 == 0:
                planning.program_for.cache_clear()
                compiler.load_kernel.cache_clear()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as executor:
            list(executor.map(work, range(8)))
    finally:
        sys.setswitchinterval(interval)


def test_streaming_stores_at_any_alignment():
    a = np.arange(4100 * 2051, dtype=np.int32).reshape(4100, 2051)
    x = lt.asarray(a)
    for got, want in zip(
        lt.eval(x[:, 1:] + 1, (x[:, 1:] + 1).astype("int8")), ("int32", "int8"), strict=True
    ):
        assert np.array_equal(got.numpy(), (a[:, 1:] + 1).astype(want))
    for skip in (1, 4):
        out = np.zeros(a.nbytes + skip, np.uint8)[skip:].view(np.int32).reshape(a.shape)
        lt.asarray(out)[...] = x * 3
        assert np.array_equal(out, a * 3)


@pytest.mark.parametrize("other_readers", [0, 2])
def test_a_write_waits_for_a_thread_that_is_evaluating_a_reader(other_readers):
    def costly(x):
        for _ in range(8):
            x = lt.sin(x) + 1
        return x

    want = costly(lt.ones(1 << 21)).numpy()
    x, out = lt.ones(1 << 21).eval(), lt.zeros(1 << 21).eval()
    for delay in (0.05, 0.002, 0):  # the first turn compiles
        x[...] = 1
        reader, others = costly(x), [x * 2 for _ in range(other_readers)]
        with ThreadPoolExecutor(1) as executor:
            executor.submit(out.__setitem__, ..., reader)
            time.sleep(delay)
            x[...] = 0
        assert_same(out, want)
        assert all(float(each.min()) == 2 for each in others)


def test_the_kernels_with_the_largest_tiles_fit_the_smallest_stack():
    code = """
        def work():
            for dtype in ("float32", "float64"):
                arrays = [np.arange(90_000, dtype=dtype).reshape(300, 300) * n for n in range(9)]
                rest = arrays[1:]
                total = sum((lt.asarray(a).T for a in rest), lt.asarray(arrays[0]))
                print(np.array_equal(total.numpy(), sum((a.T for a in rest), arrays[0])))
            x = lt.asarray(np.linspace(0, 1, 16_000).reshape(2, -1))
            waves = [x.sin(), x.cos(), x.exp(), x.tanh()]
            shares = sum(each / each.sum(axis=1, keepdims=True) for each in waves)
            print(np.allclose(shares.numpy().sum(axis=1), 4))

        threading.stack_size(512 << 10)
        threading.Thread(target=work).start()
    """
    assert children.run(code, LAZYT_NUM_THREADS="1").split() == ["True"] * 3


@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="only there does a worker know its core")
def test_a_worker_leaves_the_core_of_its_caller():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    code = """
        import threading
        first, second = cores = sorted(os.sched_getaffinity(0))[:2]
        os.sched_setaffinity(0, cores)
        x, before = lt.empty(1 << 18).eval(), set(os.listdir("/proc/self/task"))
        (x + 1).eval()
        (worker,) = map(int, set(os.listdir("/proc/self/task")) - before)

        def call():
            os.sched_setaffinity(0, [first])
            os.sched_setaffinity(worker, [first])
            deadline = time.monotonic() + 20
            while os.sched_getaffinity(worker) == {first} and time.monotonic() < deadline:
                (x + 1).eval()

        caller = threading.Thread(target=call)
        caller.start()
        caller.join()
        print(os.sched_getaffinity(worker) == {second})
    """
    assert children.run(code, LAZYT_NUM_THREADS="2").strip() == "True"
