"""What runs often takes shorter paths. They must tell apart everything that the long ones do."""

import numpy as np
import pytest

import lazyt as lt
from lazyt.runtime import evaluate, shortcuts
from tests.support import assert_same, random_array

OFTEN = shortcuts.AFTER_RUNS + 2


def cost(work):
    before = lt.stats()
    work()
    after = lt.stats()
    return after.launches - before.launches, after.bytes_allocated - before.bytes_allocated


GRAPHS = [
    lambda xp, x, y, k: x * y + x,
    lambda xp, x, y, k: x * y + y,
    lambda xp, x, y, k: x * x + y,
    lambda xp, x, y, k: x * x + x,
    lambda xp, x, y, k: x * k + y,
    lambda xp, x, y, k: (x - y) + x,
    lambda xp, x, y, k: (t := x * y) + t,
    lambda xp, x, y, k: x * y + y * y,
    lambda xp, x, y, k: x - xp.max(y.T, axis=0)[:, None] + k,
    lambda xp, x, y, k: (x * y)[::-1] + x[:1],
    lambda xp, x, y, k: x[:0] * y[:0] + k,
    lambda xp, x, y, k: xp.roll(x, k, 0) + xp.roll(x * k, 1, 1),
]


def test_graphs_with_like_roots_each_get_their_own_values():
    for turn in range(OFTEN):
        a, b = (np.random.default_rng([turn, n]).normal(size=(9, 40)) for n in (0, 1))
        for graph in GRAPHS:
            assert_same(graph(lt, lt.asarray(a), lt.asarray(b), turn % 3), graph(np, a, b, turn % 3))


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_shortcut_skips_the_walk_and_counts_the_same(graph, monkeypatch):
    x, y = (lt.asarray(random_array((9, 40), "float64")) for _ in "xy")
    costs = {cost(lambda: graph(lt, x, y, 2).eval()) for _ in range(OFTEN)}
    monkeypatch.setattr(evaluate, "graph_to_run", None)
    assert costs == {cost(lambda: graph(lt, x, y, 2).eval())}


def test_a_shortcut_gives_way_to_unfused_profile_and_other_roots():
    a = np.arange(50.0)
    x = lt.asarray(a)
    for _ in range(OFTEN):
        (x * 2 + 1).eval()
    with lt.unfused():
        assert cost(lambda: (x * 2 + 1).eval())[0] == 2
    with lt.profile() as profile:
        (x * 2 + 1).eval()
    assert profile.rows
    first, second = lt.eval(x * 2 + 1, x - 1)
    assert cost(lambda: (assert_same(first, a * 2 + 1), assert_same(second, a - 1)))[0] == 0


def test_a_costly_value_that_is_read_again_is_still_kept():
    x = lt.asarray(np.arange(50.0))
    for _ in range(OFTEN):
        (x.sin().exp() + 1).eval()
    held = x.sin().exp()
    for _ in range(3):
        (held + 1).eval()
    assert cost(held.eval)[0] == 0


def test_remembered_calls_still_refuse_equal_arguments_of_other_types():
    x = lt.asarray(np.arange(12.0).reshape(3, 4))
    x[1:], x[1], x.sum(axis=1), x.mean(axis=(1,)), lt.roll(x, 1, 1)
    for call in (lambda: x[1.0:], lambda: x.sum(axis=True), lambda: x.mean(axis=(1.0,))):
        with pytest.raises(TypeError):
            call()
    with pytest.raises(IndexError):
        x[1.0]
    assert x[True].shape == (1, 3, 4)


@pytest.mark.parametrize("take", [lambda x: x[1:], lambda x: x.T])
def test_a_remembered_view_of_an_expression_sees_later_writes(take):
    a = np.arange(12.0).reshape(3, 4)
    for _ in range(3):
        base = lt.asarray(a) * 2
        view = take(base)
        base += 1
        assert_same(view, take(a * 2 + 1))


def test_jit_tells_its_last_arguments_from_others():
    scaled, a = lt.jit(lambda x, k: x * k), np.arange(4, dtype="int8")
    for _ in range(3):
        for array, k in [(a, 2), (a, 3), (a, 2.0), (a, True), (a, 1), (a[::2], 1), (a.astype("f4"), 1)]:
            for _ in range(3):
                assert_same(scaled(lt.asarray(array), k), array * k)
                assert_same(scaled(lt.asarray(array) + 1, k), (array + 1) * k)
