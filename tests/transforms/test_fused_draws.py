"""Random numbers in captured code have NumPy's values, and leave the generator as NumPy does."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lazyt as lt
from lazyt.ir import pcg64
from lazyt.transforms.fused.draws import normal
from lazyt.transforms.fused.draws.states import state_of
from tests.support import counted
from tests.transforms.fused_support import assert_alike, by_default, defined, fused

pytestmark = pytest.mark.cpu_only


def compared(function, *args, mode="always", make=np.random.default_rng):
    """Calls that start with and without a buffered half. Gives what the last one did."""
    decorated, ours, theirs = fused(function, mode), make(7), make(7)
    for _ in range(3):
        with counted() as work:
            got = decorated(ours, *args)
        assert_alike(got, function(theirs, *args))
        assert repr(ours.bit_generator.state) == repr(theirs.bit_generator.state)
        assert ours.random(dtype="f4") == theirs.random(dtype="f4")
    return work


def function_of(body):
    return defined(f"def draws(rng, n):\n    {body}").draws


@pytest.mark.parametrize(
    "body",
    [
        "return rng.random(n)",
        "return rng.random((3, n), np.float32), rng.random(size=1, dtype='f4'), rng.random(n + 1, 'f4')",
        "return rng.uniform(-1, 2.5, n) * rng.uniform(size=(2, 1, n)) + rng.random(n, dtype=np.float32)",
        "x, y = rng.random(n), rng.random(n); return (x * x + y * y < 1).sum()",
        "return ((rng.random((n, 2)) ** 2).sum(axis=1) < 1).sum()",
        "return (rng.random((n, 70)) < 0.3).sum(axis=0)",
        "r = rng.random((n, 70)); return r.T + np.ones((70, n)), r[::-3, ::-1] * 2",
        "return np.roll(rng.random(n), 5) * 2",
        "x = rng.random(n); return x[x < 0.5] * 2, rng.random(n)[np.arange(n) * 7 % n]",
        "rng.random(n); x = np.ones(n); x[1:] += rng.random(n - 1); return x",
        "draw = rng.random; print(end=''); return draw(n) - draw(n)",
    ],
)
def test_uniform_draws_are_made_in_kernels(body):
    work = compared(function_of(body), 301)
    assert (bool(work.launches), work.fallbacks) == (True, 0)


def test_a_large_estimate_stores_nothing():
    def inside(rng, n):
        x, y = rng.random(n), rng.uniform(-1, 1, n)
        return np.count_nonzero(x * x + y * y < 1)

    work = compared(inside, 1_000_003, mode="")
    assert work.launches == 1
    assert work.bytes_allocated < 1000


@pytest.mark.parametrize("steps", [0, 1, 255, 256, 2**32 + 5, 2**56, 2**63 - 1, -1, -257, -(2**62)])
def test_the_kernel_jumps_any_distance(steps):
    bits = np.random.PCG64(3)
    state = state_of(bits)
    halves = [half for number in (state.position, state.stride) for half in divmod(number, 1 << 64)]
    lanes = lt.asarray(np.array([1, steps, 1] * 11).astype("u8"))
    got = lanes._applied("pcg64", *(lt.asarray(np.uint64(half)) for half in halves))
    first = np.random.PCG64(3).random_raw()
    assert got.tolist() == [first, bits.advance((steps - 1) % pcg64.MODULUS).random_raw(), first] * 11


@pytest.mark.parametrize(
    "body",
    [
        "return rng.random(n) + rng.integers(0, 9, n) + rng.random(n) * rng.random()",
        "return rng.random(0), rng.random(()), rng.random([2, n]), rng.random(out=np.empty(n))",
        "return rng.uniform(np.arange(n), 999, n), rng.uniform(2, 2, n)",
        "same = np.random.Generator(rng.bit_generator); return rng.random(n) - same.random(n)",
        "x = rng.random(n) * 2; state = rng.bit_generator.state['state']; return x + rng.random(n), state",
    ],
)
@pytest.mark.parametrize("mode", ["always", ""])
def test_draws_keep_their_order_among_others(body, mode):
    compared(function_of(body), 33, mode=mode)


@pytest.mark.parametrize("kind", [np.random.PCG64DXSM, np.random.MT19937])
def test_other_generators_are_left_alone(kind):
    compared(function_of("return rng.random(n) * 2"), 33, make=lambda seed: np.random.Generator(kind(seed)))


def test_two_names_may_or_may_not_be_one_generator():
    def difference(a, b):
        return a.random(9) - b.random(9)

    decorated, ours, theirs = fused(difference), *([*map(np.random.default_rng, (1, 2))] for _ in range(2))
    for first, second in [(0, 1), (0, 0), (1, 0), (1, 1)]:
        assert_alike(decorated(ours[first], ours[second]), difference(theirs[first], theirs[second]))


@pytest.mark.parametrize(
    "failing",
    [
        "rng.random(-n)",
        "rng.uniform(n, 5, 3)",
        "rng.random(n, int)",
        "rng.random(n) + np.ones(4)",
        "frozen(rng)",
    ],
)
def test_an_error_leaves_the_draws_before_it_made(failing):
    source = f"""
def frozen(rng):
    target[...] = rng.random(3)

def draws(rng, n):
    x = rng.random(7) * 2
    return x, {failing}, rng.random(5)
"""
    function, states = defined(source, target=np.broadcast_to(0.0, 3)).draws, []
    for each in (function, fused(function)):
        with pytest.raises((ValueError, TypeError)):
            each(rng := np.random.default_rng(0), 9)
        states.append(rng.bit_generator.state)
    assert states[0] == states[1]


def test_an_abandoned_replay_leaves_the_generator_untouched():
    def fill(rng, target):
        target[...] = rng.random(9)

    decorated, target, rng = fused(fill), np.zeros(9), np.random.default_rng(0)
    decorated(rng, target)
    target.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        decorated(rng, target)
    assert rng.random() == np.random.default_rng(0).random(19)[-1]


def test_a_replay_that_finds_a_bad_index_leaves_the_generator_untouched():
    def picked(rng, places):
        return rng.random(9)[places] + rng.random(2)

    decorated, rng = fused(picked), np.random.default_rng(0)
    decorated(rng, np.array([0, 8]))
    with pytest.raises(IndexError):
        decorated(rng, np.array([0, 9]))
    assert rng.random() == np.random.default_rng(0).random(21)[-1]


def test_threads_that_share_a_generator_never_repeat_a_draw():
    decorated, rng = fused(function_of("return rng.random(n) * 1")), np.random.default_rng(0)
    with ThreadPoolExecutor(4) as pool:
        drawn = list(
            pool.map(lambda turn: decorated(rng, 5000) if turn % 3 else rng.random(5000), range(200))
        )
    assert np.array_equal(np.sort(drawn, None), np.sort(np.random.default_rng(0).random(200 * 5000)))


def test_a_draw_waits_for_the_lock():
    decorated, rng = fused(function_of("return rng.random(n) * 1")), np.random.default_rng(0)
    decorated(rng, 9)
    with rng.bit_generator.lock:
        (thread := threading.Thread(target=decorated, args=(rng, 9))).start()
        thread.join(0.1)
        assert thread.is_alive()
    thread.join()
    assert rng.random() == np.random.default_rng(0).random(19)[-1]


def test_a_helper_that_is_given_a_small_draw_is_still_captured():
    def helper(x, noise):
        print(end="")
        return x * x + noise[0] * x

    def step(rng, x):
        return helper(x, rng.random(3, np.float32))

    assert compared(step, np.ones(1 << 20), mode="").launches


@pytest.fixture
def joins(monkeypatch):
    """With five threads and small pieces. Says of each whether it was joined, or else drawn again."""
    found, join, threads = [], normal._Piece.join, lt.get_num_threads()
    monkeypatch.setattr(normal, "SMALLEST_PIECE", 1000)
    monkeypatch.setattr(normal._Piece, "join", lambda a, b: (join(a, b), found.append(bool(a.extra.size))))
    lt.set_num_threads(5)
    yield found
    lt.set_num_threads(threads)


@pytest.mark.parametrize(
    "draw",
    ["standard_normal((n, 7))", "standard_normal(n, np.float32)", "normal(3, 0.7, n)", "normal(size=n)"],
)
def test_normal_draws_are_split_among_threads(draw, joins):
    compared(function_of(f"return rng.{draw} * 2"), 20_001)
    assert joins == [True] * 12


def test_pieces_that_do_not_meet_are_drawn_again(joins, monkeypatch):
    monkeypatch.setattr(normal, "_TAKEN", 1.2)
    compared(function_of("return rng.standard_normal(n)"), 20_001)
    assert joins == [False] * 12


def test_normal_draws_that_numpy_refuses(joins):
    with pytest.raises(ValueError, match="scale < 0"):
        by_default(function_of("return rng.normal(0, -1, n)"))(np.random.default_rng(0), 20_001)
