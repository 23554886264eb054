"""Fork, multiprocessing, exit and idleness."""

import multiprocessing
import os

import pytest

from tests import children, needs

pytestmark = pytest.mark.cpu_only


@needs.posix
def test_fork_while_other_threads_compile_evaluate_and_write(tmp_path):
    code = """
        import faulthandler, itertools, signal
        x, done = lt.zeros(400_000).eval(), threading.Event()

        def compile_kernels():
            for count in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
                y = lt.ones(5)
                for bit in bin(count)[2:]:
                    y = y * 2 if bit == "1" else y - 2
                y.eval()

        def write():
            global x
            while not done.is_set():
                reader = x * 2
                x += 1

        threads = [threading.Thread(target=each) for each in (compile_kernels, write, write)]
        for thread in threads:
            thread.start()
        statuses = []
        for turn in range(12):
            time.sleep(0.003 * turn)
            if not (child := os.fork()):
                signal.alarm(60)
                reader = x + turn
                x[...] = -1
                is_whole = float(reader.min()) == float(reader.max()) >= turn
                new = float((lt.arange(1e6).astype(f"u{1 << turn % 4}") > 0)[:100].sum()) == 99
                os._exit(0 if is_whole and new else 1)
            statuses.append(os.waitpid(child, 0)[1])
        done.set()
        print(set(statuses))
    """
    assert children.run(code, LAZYT_NUM_THREADS="3", LAZYT_CACHE_DIR=str(tmp_path)) == "{0}"


@needs.posix
def test_a_forked_child_has_its_own_workers_and_memory():
    code = """
        x = lt.arange(3_000_000).eval()
        if not (child := os.fork()):
            x *= 2
            workers = len(os.listdir("/proc/self/task")) - 1 if sys.platform == "linux" else 3
            os._exit((int(x.sum()), workers) != (8999997000000, 3))
        print(os.waitpid(child, 0)[1], int(x.sum()))
    """
    assert children.run(code, LAZYT_NUM_THREADS="4") == "0 4499998500000"


@needs.posix
def test_a_fork_does_not_wait_for_ever_for_an_evaluation():
    code = """
        import signal
        from lazyt.system import locks
        locks.FORK_PATIENCE = 0.05
        x, stuck = lt.ones(5).eval(), threading.Event()

        def never_finish():
            with locks.this_thread.lock:
                stuck.set()
                threading.Event().wait()

        threading.Thread(target=never_finish, daemon=True).start()
        stuck.wait()
        if not (child := os.fork()):
            signal.alarm(60)
            reader = x * 2
            x += 5  # which waits for every thread that is evaluating
            os._exit((reader + x).tolist() != [8] * 5)
        print(os.waitpid(child, 0)[1])
    """
    assert children.run(code) == "0"


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_multiprocessing_takes_and_returns_tensors(method):
    code = f"""
        import multiprocessing
        x = lt.arange(300_000.0).eval()
        with multiprocessing.get_context("{method}").Pool(1) as pool:
            results = pool.map(lt.sqrt, [(x * k) ** 2 for k in range(3)])
        print([np.array_equal(each.numpy(), x.numpy() * k) for k, each in enumerate(results)])
    """
    assert children.run(code, LAZYT_NUM_THREADS="2") == "[True, True, True]"


def test_exit_with_live_tensors_and_a_thread_inside_a_kernel():
    code = """
        import atexit
        x = lt.arange(2e6).eval()
        pending, array, cycle = x * 2, (x + 1).numpy(), [x + 2]
        cycle.append(cycle)
        running = threading.Event()

        def forever():
            while True:
                x.sin().eval()
                running.set()

        threading.Thread(target=forever, daemon=True).start()
        running.wait()
        atexit.register(lambda: print(float(pending.max())))
    """
    assert children.run(code, LAZYT_NUM_THREADS="3") == "3999998.0"


@needs.linux
def test_an_idle_process_uses_no_cpu():
    """Every worker is asleep, and is not switched to again."""
    code = """
        def workers():
            others = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
            reports = [open(f"/proc/self/task/{each}/status").readlines() for each in sorted(others)]
            return [[line for line in lines if "State" in line or "ctxt" in line] for lines in reports]

        lt.arange(3e6).sin().eval()
        for _ in range(300):
            time.sleep(0.05)
            if all("sleeping" in lines[0] for lines in workers()):
                break
        before, start = workers(), time.process_time()
        time.sleep(0.3)
        print(len(before), workers() == before, time.process_time() - start < 0.03)
    """
    assert children.run(code, LAZYT_NUM_THREADS="4") == "3 True True"


@needs.linux
def test_the_thread_count_honours_affinity():
    code = f"""
        os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])
        lt.arange(3e6).sin().eval()
        print(lt.get_num_threads(), len(os.listdir("/proc/self/task")))
    """
    assert children.run(code, LAZYT_NUM_THREADS="") == "1 1"
