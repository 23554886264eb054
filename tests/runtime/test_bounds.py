"""Nothing grows without limit."""

import weakref

import numpy as np
import pytest

import lazyt as lt
from lazyt.ir.graph import flatten
from lazyt.runtime import pending, retention
from tests.support import assert_same, counted
from tests.transforms.counting import traced


def test_a_loop_that_never_evaluates_keeps_a_small_graph():
    x, v, a, b = lt.ones(9), lt.zeros(9), np.ones(9), np.zeros(9)
    for _ in range(2000):
        v, b = v - x * 0.01, b - a * 0.01
        x, a = x + v * 0.01, a + b * 0.01
        assert len(flatten([x._node])[0]) < 2 * pending.MAX_OPERATIONS + 50
    assert len(pending.registry.references) < 1000
    assert_same(x, a)


def test_a_loop_that_looks_at_a_summary_does_not_replay_its_history():
    x, a = lt.asarray(np.arange(50.0)), np.arange(50.0)
    with counted() as work:
        for _ in range(100):
            x, a = lt.sqrt(x + 1) * 3, np.sqrt(a + 1) * 3
            assert float(x.max()) == a.max()
    assert work.compiles <= 8 and work.launches == 100


@pytest.mark.cpu_only
def test_an_accumulation_does_not_hold_all_its_operands(monkeypatch):
    monkeypatch.setattr(retention, "MAX_RETAINED_BYTES", 1000)
    total, alive = lt.zeros(1000), []
    for _ in range(100):
        chunk = np.ones(1000)
        alive.append(weakref.ref(chunk))
        total += lt.asarray(chunk)
        assert sum(each() is not None for each in alive) <= pending.CHECK_EVERY
    assert_same(total, np.full(1000, 100.0))


@pytest.mark.cpu_only
def test_a_list_of_small_results_does_not_hold_all_their_inputs(monkeypatch):
    monkeypatch.setattr(retention, "MAX_RETAINED_BYTES", 1000)
    losses, alive = [], []
    for number in range(300):
        batch = np.full(1000, float(number))
        alive.append(weakref.ref(batch))
        losses.append((lt.asarray(batch)[:10] ** 2).mean())
        assert sum(each() is not None for each in alive) < 50
    assert [float(loss) for loss in losses] == [number**2 for number in range(300)]


def test_a_deep_graph_needs_no_deep_stack():
    """A trace and a gradient keep the whole graph, which plain code cuts as it goes."""

    def chain(x):
        for _ in range(3000):
            x = x + 1
        return x.sum()

    x = lt.asarray(np.ones(4))
    assert float(chain(x)) == float(lt.jit(chain)(x)) == 4 * 3001
    assert_same(lt.grad(chain)(x), np.ones(4))


def test_many_inputs_and_many_results():
    arrays = np.arange(900.0).reshape(300, 3)
    inputs = [lt.asarray(row.copy()) for row in arrays]
    assert_same(sum(inputs), arrays.sum(axis=0))
    assert_same(lt.stack(lt.eval(*(each * 2 for each in inputs))), arrays * 2)


@pytest.mark.cpu_only
def test_positions_past_2_to_the_31():
    """Pages that are never touched take no memory."""
    size = 2**32 + 100
    a = np.zeros(size, np.uint8)
    x, places = lt.asarray(a), [2**31 - 1, 2**31, 2**32 + 7]
    x[places] = [1, 2, 3]
    x[2**32 + 50 :] += 4
    assert a[places].tolist() == (x[places] + 0).tolist() == [1, 2, 3] and a[-1] == 4
    assert (x[:: 2**31] + 1).tolist() == [1, 3, 1]
    assert (x[2**32 + 7 :: -(2**31 + 7)] + 1).tolist() == [4, 3]
    assert (lt.arange(size)[-2:] + 0).tolist() == [size - 2, size - 1]


@pytest.mark.parametrize(
    "step",
    [
        lambda xp, x: (x + 1).T,
        lambda xp, x: x[[1, 2, 3, 0]],
        lambda xp, x: xp.concat([x[1:], x[:1]]),
        lambda xp, x: x - x.max(),
    ],
    ids=["view", "gather", "concat", "reduction"],
)
def test_no_kind_of_step_escapes_the_bound_on_a_graph(step):
    a = np.arange(16.0).reshape(4, 4)
    x = lt.asarray(a)
    for _ in range(500):
        x, a = step(lt, x), step(np, a)
    assert len(flatten([x._node])[0]) < 2 * pending.MAX_OPERATIONS + 50
    assert_same(x, a)


def test_writes_do_not_look_through_a_crowd_of_small_expressions_for_long():
    x, counter = lt.asarray(np.arange(5.0)), lt.zeros(5).eval()
    crowd = [x * number for number in range(40)]
    for _ in range(16):
        counter += 1
    assert not any(each._node.args for each in crowd)
    assert [float(each[1]) for each in crowd] == list(range(40))


def test_a_jitted_function_forgets_its_oldest_signature():
    double, x = traced(lambda x, label: x * 2), lt.asarray(np.arange(5.0))
    for number, traces in [*((number, number + 1) for number in range(257)), (1, 257), (256, 257), (0, 258)]:
        assert_same(double(x, str(number)), np.arange(5.0) * 2)
        assert double.traces == traces
