"""Several rounds of a loop in one region, which nobody may be able to tell from rounds one by one."""

import signal
from types import SimpleNamespace

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.cpu import threads
from lazyt.devices.cpu.blocking import costs
from lazyt.system.caches import Cache
from lazyt.transforms.fused.time_steps import TimeSteps
from tests.fuzz.tiles import small_tiles
from tests.support import counted
from tests.transforms.fused_support import assert_alike, by_default, compared, defined, fused

pytestmark = pytest.mark.cpu_only

STEP = "b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])"


def grids(shape=(41, 23)):
    return list(np.random.default_rng(0).random((2, *shape)))


def looping(*lines, head="for t in range(n):"):
    body = "".join(f"\n            {line}" for line in [STEP, "a, b = b, a", *lines])
    return defined(f"""def run(a, b, n, log):
    t = 0
    try:
        {head}{body}
    except (ZeroDivisionError, KeyboardInterrupt) as error:
        log.append(type(error))
    return a, b, t""").run


@pytest.fixture
def together(monkeypatch):
    """The rounds in each run of several."""
    counts, several = [], TimeSteps._several

    def counting(self, unrolled, values):
        assigned = several(self, unrolled, values)
        counts.extend([len(unrolled.region.recipe.pauses)] * (assigned is not None))
        return assigned

    monkeypatch.setattr(TimeSteps, "_several", counting)
    return counts


@pytest.fixture
def tiles():
    with small_tiles(2, 9, 1):
        yield


@pytest.mark.parametrize(
    "lines",
    [
        [],
        ["a[0], a[-1] = t, a[1]", "a[:, 0] = a[:, -2]"],
        ["log.append(t)"],
        ["if t == 9: break"],
        ["if t % 7 == 6: log.append(a.tolist())"],
        ["if t % 7 == 6: continue", "a *= 0.5"],
        ["if t % 2: a[1:] -= b[:-1]"],
        ["a[3, 3] += 1 / (t - 10)"],
    ],
)
@pytest.mark.parametrize("head", ["for t in range(n):", "while (t := t + 1) < n:"])
def test_rounds_are_as_if_one_by_one(tiles, together, lines, head):
    compared(looping(*lines, head=head), lambda: [*grids(), 15, []], calls=2)
    assert together


def test_the_last_rounds_come_in_smaller_groups(tiles, together):
    decorated = fused(looping())
    decorated(*grids(), 2, [])
    with counted() as work:
        assert decorated(*grids(), 11, [])[2] == 10
    assert (together, work.launches, work.compiles) == ([4, 4, 2], 11, 0)


def test_an_iterator_that_others_hold_is_advanced(tiles, together):
    def run(a, b):
        rounds, seen = iter(range(3, 40, 2)), []
        for t in rounds:
            b[1:-1] = a[:-2] + a[2:]
            a, b = b, a
            if t == 29:
                break
            seen.append(t)
        return a, seen, list(rounds)

    compared(run, grids)
    assert together


def test_fields_in_attributes_are_stored_once(tiles, together):
    def run(state):
        for _ in range(12):
            state.u = 0.5 * (np.roll(state.u, 1, 0) + np.roll(state.u, -1, 1))
        return state.u

    decorated, start = fused(run), grids()[0]
    decorated(SimpleNamespace(u=start))
    with counted() as work:
        assert_alike(decorated(SimpleNamespace(u=start)), run(SimpleNamespace(u=start)))
    assert together[-3:] == [4, 4, 4] and work.bytes_allocated <= 9 * start.nbytes


def test_ctrl_c_finds_the_variables_and_the_arrays_at_the_same_round(tiles, monkeypatch):
    run = looping("log[0] = t")
    decorated, several = fused(run), TimeSteps._several
    decorated(*grids(), 9, [0])

    def interrupted(*args):
        signal.raise_signal(signal.SIGINT)
        return several(*args)

    monkeypatch.setattr(TimeSteps, "_several", interrupted)
    previous, log = signal.signal(signal.SIGINT, signal.default_int_handler), [0]
    try:
        result = decorated(*grids(), 100, log)
    finally:
        signal.signal(signal.SIGINT, previous)
    # It comes just after some round's first statement.
    t = result[2]
    assert 3 <= t <= 4 and log == [t - 1, KeyboardInterrupt]
    b, a, _ = run(*grids(), t + 1, [0])
    assert_alike(result, (a, b, t))


@pytest.mark.parametrize(("function", "is_exact"), [("sin", False), ("negative", True)])
def test_rounds_that_differ_in_their_math_run_one_by_one(tiles, together, function, is_exact):
    fused(looping(f"a[1:] += np.{function}(b[:-1]) if t % 2 else b[:-1]"))(*grids(), 15, [])
    assert bool(together) == is_exact


def test_large_grids_are_blocked_by_default_and_explain_says_so(monkeypatch, together):
    levels = Cache(32 << 10, 1), Cache(256 << 10, 1), Cache(4 << 20, 2)
    monkeypatch.setattr(costs, "data_caches", lambda: levels)
    monkeypatch.setattr(threads, "get_num_threads", lambda: 2)
    monkeypatch.setattr(TimeSteps, "_is_repaid", lambda *args: True)
    (lt.ones(2) + 1).eval()  # until a kernel has run, regions first have to pay for loading LLVM
    run, shape = looping(), (1024, 512)
    decorated = by_default(run)
    for _ in range(2):
        result = decorated(*grids(shape), 17, [])
    assert_alike(result, run(*grids(shape), 17, []))
    assert together[-1] == 16
    monkeypatch.delenv("LAZYT_FUSE", raising=False)
    explained = " ".join(str(lt.explain(decorated, *grids(shape), 17, [])).split())
    assert "runs 16 rounds at once, with 16 kernels in tiles of 13 x 510, down 2 bands" in explained
