"""Nothing grows without limit."""

import gc
import weakref

import numpy as np
import pytest

import lazyt as lt
from lazyt.ir.graph import flatten
from lazyt.runtime import buffers, pending
from tests.support import assert_same, counted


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
    monkeypatch.setattr(pending, "MAX_RETAINED_BYTES", 1000)
    total, alive = lt.zeros(1000), []
    for _ in range(100):
        chunk = np.ones(1000)
        alive.append(weakref.ref(chunk))
        total += lt.asarray(chunk)
        assert sum(each() is not None for each in alive) <= pending.CHECK_EVERY
    assert_same(total, np.full(1000, 100.0))


@pytest.mark.cpu_only
def test_memory_returns_to_the_pool_only_when_its_last_array_dies():
    array = (lt.ones(12345) * 2).numpy()[5:]
    address = array.ctypes.data - 40
    gc.collect()
    assert address % 64 == 0
    other = (lt.ones(12345) * 3).numpy()
    assert other.ctypes.data != address and (array == 2).all()
    del array
    assert (lt.ones(12345) * 4).numpy().ctypes.data == address


def test_the_pool_has_a_cap(monkeypatch):
    monkeypatch.setattr(buffers.pool, "limit", 1_500_000)
    for size in range(100_000, 3_000_000, 100_000):
        buffers.Buffer(size)
        assert buffers.pool.held <= 1_500_000
    assert buffers.pool.held > 0


@pytest.mark.cpu_only
def test_a_list_of_small_results_does_not_hold_all_their_inputs(monkeypatch):
    monkeypatch.setattr(pending, "MAX_RETAINED_BYTES", 1000)
    losses, alive = [], []
    for number in range(300):
        batch = np.full(1000, float(number))
        alive.append(weakref.ref(batch))
        losses.append((lt.asarray(batch)[:10] ** 2).mean())
        assert sum(each() is not None for each in alive) < 50
    assert [float(loss) for loss in losses] == [number**2 for number in range(300)]
