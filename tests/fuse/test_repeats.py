"""Graphs that Python loops build are cut at their periods."""

import numpy as np
import pytest

import lazyt as lt
from lazyt.fuse import make_plan
from lazyt.ir.graph import flatten, graph_of
from lazyt.runtime import evaluate
from tests.support import assert_same


def kernels_of(*tensors):
    plan = make_plan(graph_of(flatten([each._node for each in tensors])[1]))
    return [launch.kernel for launch in plan.launches]


def drift(x, steps):
    for _ in range(steps):
        x = x + 0.001 * lt.sin(x)
    return (x,)


def pendulum(x, steps):
    v = x * 0
    for _ in range(steps // 2):
        v = v - 0.01 * lt.sin(x) * lt.exp(-v)
        x = x + 0.01 * v
    return x, v


def forced(x, steps):
    series = lt.asarray(np.linspace(0, 1, steps * x.size).reshape(steps, -1))
    for step in range(steps * 2 // 3):
        x = lt.tanh(x + series[step])
    return (x,)


@pytest.mark.parametrize("loop", [drift, pendulum, forced])
def test_rounds_share_a_short_kernel_and_keep_their_bits(loop):
    x = lt.asarray(np.linspace(0, 1, 100))
    kernels = kernels_of(*loop(x, 48))
    assert len(kernels) >= 10 and len(set(kernels)) <= 4
    assert max(len(kernel.body) for kernel in kernels) < 64
    with lt.unfused():
        wanted = [each.numpy() for each in loop(x, 48)]
    for got, want in zip(loop(x, 48), wanted, strict=True):
        assert_same(got, want)


def test_large_arrays_still_get_full_kernels():
    x = lt.asarray(np.zeros(1 << 16))
    assert [len(kernels_of(*drift(x, steps))) for steps in (40, 60)] == [1, 2]


def test_a_short_loop_is_one_kernel():
    assert len(kernels_of(*drift(lt.asarray(np.zeros(100)), 12))) == 1


def test_a_table_is_not_stored_for_the_sake_of_a_period():
    x = lt.asarray(np.zeros(2000))
    table = x[:, None] - x
    for _ in range(12):
        table = table + 0.001 * lt.sin(table)
    assert len(kernels_of(table.sum(axis=1))) == 1


@pytest.fixture
def sines_computed(monkeypatch):
    counts, real = [], evaluate.run

    def counting(program, *rest):
        counts.append(sum(form.op == "sin" for form in program.graph.forms))
        real(program, *rest)

    monkeypatch.setattr(evaluate, "run", counting)
    monkeypatch.setattr(evaluate, "candidates", {})  # a shortcut would not be counted
    return counts


def test_a_long_loop_computes_each_round_once(sines_computed):
    drift(lt.asarray(np.linspace(0, 1, 100)), 200)[0].eval()
    assert sum(sines_computed) == 200


def test_the_gradient_of_a_long_loop_recomputes_each_round_only_a_few_times(sines_computed):
    a = np.linspace(0, 1, 100)
    got = lt.grad(lambda x: drift(x, 100)[0].sum())(a)
    wanted = np.ones(100)
    for _ in range(100):
        a, wanted = a + 0.001 * np.sin(a), wanted * (1 + 0.001 * np.cos(a))
    np.testing.assert_allclose(got, wanted, rtol=1e-13)
    assert sum(sines_computed) <= 300
