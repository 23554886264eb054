"""Ctrl-C, at every place where Python could deliver it."""

import inspect
import itertools
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.cpu import compiler
from lazyt.runtime import planning
from lazyt.system import locks as exclusion
from lazyt.system.collector import collector_paused
from lazyt.system.interrupts import uninterrupted
from tests import children

pytestmark = pytest.mark.cpu_only

A = np.arange(-20.0, 20.0)


@collector_paused  # or a finalizer of another test's garbage could swallow the interrupt
def interrupted(action, moment):
    """Whether `action` lasted until its nth call or return, where it gets a SIGINT that must not be lost."""
    events, sent = itertools.count(), []

    def watch(frame, event, _):
        # Closing a generator counts as a call, though Python handles no signal there.
        is_place = event == "c_return" or (
            event != "c_call" and not frame.f_code.co_flags & inspect.CO_GENERATOR
        )
        if is_place and frame.f_code is not interrupted.__wrapped__.__code__ and next(events) == moment:
            sent.append(f"{frame.f_code.co_filename}:{frame.f_lineno}")
            signal.raise_signal(signal.SIGINT)

    try:
        sys.setprofile(watch)
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    assert not sent, f"the interrupt at {sent[0]} was lost"
    return False


@pytest.fixture
def check_locks():
    """From a second thread, whose own lock a write must take too."""

    def all_are_free():
        locks = [exclusion.this_thread.lock, exclusion._roster, exclusion.compiling, *exclusion._every_lock()]
        return all(lock.acquire(blocking=False) and not lock.release() for lock in locks)

    def check():
        assert executor.submit(all_are_free).result(60)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor(1) as executor:
        check()
        yield check
    signal.signal(signal.SIGINT, before)


@lt.jit
def jitted_update(x):
    x += 1


# Each is a statement, and the expressions over `x` that are pending when it runs.
STATEMENTS = {
    "evaluation": ("lt.eval(*held)", ["x * 2", "(x - x.mean()).reshape(5, 8).T @ np.ones(5)"]),
    "write under a reader": ("x[x > 0] = 0", ["x * 2"]),
    "update by a reader": ("x += held[0]", ["x * 2"]),
    "write of a held value": ("x[...] = held[0]", ["x * x + 1"]),
    "write under a reduction": ("x += 1", ["x.sum()"]),
    "write under many readers": ("x *= 3", ["x + 1", "x + 2", "x[:20] + 3"]),
    "overlapping write": ("x[1:] = x[:-1]", []),
    "scatter": ("x[[3, 5]] = 7", ["x * 2"]),
    "jitted write": ("update(x)", ["x * 2"]),
}


@pytest.mark.parametrize("name", STATEMENTS)
def test_a_statement_happens_or_does_not_and_every_tensor_stays_valid(name, check_locks):
    statement, readers = compile(STATEMENTS[name][0], name, "exec"), STATEMENTS[name][1]

    def scene(x, module, update):
        names = {"x": x, "np": np, "lt": module, "update": update}
        return names | {"held": [eval(each, names) for each in readers]}

    after = scene(A.copy(), SimpleNamespace(eval=lambda *_: None), jitted_update.__wrapped__)
    exec(statement, after)
    exec(statement, scene(lt.asarray(A).copy().eval(), lt, jitted_update))
    for moment in itertools.count():
        names = scene(lt.asarray(A).copy().eval(), lt, jitted_update)
        stopped = interrupted(lambda: exec(statement, names), moment)  # noqa: B023
        check_locks()
        # These would take any block that was wrongly back in the pool.
        fresh = [lt.full(40, np.nan).numpy() for _ in range(3)]
        assert len({each.ctypes.data for each in fresh}) == 3
        assert names["x"].tolist() in ([A.tolist()] * stopped + [after["x"].tolist()]), moment
        assert [each.tolist() for each in names["held"]] == [each.tolist() for each in after["held"]], moment
        if not stopped:
            break
    assert moment > 20


def test_planning_compiling_and_caching_can_be_interrupted(check_locks, tmp_path, monkeypatch):
    x, moment = lt.asarray(A), 0
    (x * 2 + 1).eval()
    while True:
        monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path / str(moment)))
        planning.program_for.cache_clear()
        compiler.load_kernel.cache_clear()
        y = x * 2 + 1
        stopped = interrupted(y.eval, moment)
        check_locks()
        assert y.tolist() == (A * 2 + 1).tolist()
        assert not list(tmp_path.glob("*/draft*"))
        if not stopped:
            break
        moment += 13 + moment // 16
    assert moment > 1000


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGBREAK if sys.platform == "win32" else signal.SIGALRM]
)
def test_a_signal_that_was_held_back_reaches_its_own_handler(number):
    order = []

    def handler(*args):
        order.append(args[0])

    before = signal.signal(number, handler)
    try:
        uninterrupted(lambda: (uninterrupted(signal.raise_signal, number), order.append("finished")))
        assert order == ["finished", number] and signal.getsignal(number) is handler
    finally:
        signal.signal(number, before)


def test_real_signals_during_a_long_loop():
    """With worker threads, and with signals that come while a kernel runs."""
    code = """
        import queue, random, signal
        a = np.arange(200_000.0)
        x = lt.asarray(a).copy().eval()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        go = queue.SimpleQueue()

        def press_ctrl_c():
            while True:
                time.sleep(go.get())
                # Windows handles Ctrl-C on a thread of its own, and its `kill` ends the process.
                if sys.platform == "win32":
                    signal.raise_signal(signal.SIGINT)
                else:
                    os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=press_ctrl_c, daemon=True).start()
        for turn in range(80):
            x[...] = a
            pair = x * 2, x + 0
            try:
                go.put(random.Random(turn).uniform(1e-5, 4e-3))
                for _ in range(100_000):
                    pair = x * 2, (x + 0).eval()
                    x += 1
                sys.exit("the interrupt was lost")
            except KeyboardInterrupt:
                pass
            steps = float(x[0])
            assert np.array_equal(x.numpy(), a + steps)
            assert np.array_equal(pair[0].numpy(), 2 * pair[1].numpy())
            assert steps - float(pair[1][0]) in (0, 1)
        print("valid")
    """
    assert children.run(code, LAZYT_NUM_THREADS="3") == "valid"
