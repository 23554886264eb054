"""Traces belong to their context. Other threads do not disturb them, and may be handed their work."""

import functools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import lazyt as lt
from lazyt.runtime import context
from tests.support import assert_same, counted
from tests.transforms.counting import traced

pytestmark = pytest.mark.cpu_only


def in_thread(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result(60)


@contextmanager
def paused_inside(transform):
    """Another thread is in the middle of a transformed function. Gives a future of its result."""
    inside, leave = threading.Event(), threading.Event()

    @functools.cache  # so that waiting does not end a trace
    def pause():
        inside.set()
        leave.wait(60)

    def function(x):
        many = [x * number for number in range(40)]
        pause()
        return sum(many).sum()

    transformed = transform(function)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(transformed, np.ones(3))
        inside.wait(60)
        try:
            yield transformed, future
        finally:
            leave.set()


def test_independent_gradients_in_several_threads():
    def loss(x):
        y = x * x
        y[1:] += x[:-1]
        return (y * x).sum()

    def work(start):
        for x in np.arange(8.0) + start + np.arange(150)[:, None]:
            assert_same(lt.grad(loss)(x), 3 * x * x + np.r_[x[1:], 0] + np.r_[0, x[:-1]])

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(0, 4000, 1000)))
    finally:
        sys.setswitchinterval(interval)


def test_a_gradient_elsewhere_does_not_make_a_jitted_function_run_again():
    jitted = traced(lambda x: x * 2)
    jitted(np.ones(3))
    with paused_inside(lt.grad):
        assert_same(jitted(np.ones(3)), np.full(3, 2.0))
    assert jitted.traces == 1


@pytest.mark.parametrize(("transform", "wanted"), [(lt.grad, [780] * 3), (lt.jit, 780 * 6)])
def test_another_threads_housekeeping_leaves_a_trace_whole(transform, wanted):
    counter = lt.zeros(3).eval()
    with paused_inside(transform) as (transformed, future):
        for _ in range(40):  # which would evaluate a crowd of small expressions
            counter += 1
        lt.jit(lambda x: x + 1)(counter)
    assert np.sum(future.result()) == 780 * 3
    assert transformed(np.full(3, 2.0)).tolist() == wanted


HANDED_OVER = {
    "an evaluation": lambda y: (y * y).eval(),
    "a product": lambda y: (y[None] @ lt.diag(y))[0],
    "a mask": lambda y: (y * y)[y > 0],
    "a write": lambda y: y.copy().eval().multiply_(y),
    "a jitted function": lt.jit(lambda y: y * y),
}


@pytest.mark.parametrize("work", HANDED_OVER)
def test_work_that_is_handed_to_a_thread_keeps_its_gradient(work):
    HANDED_OVER[work](lt.asarray([1.0, 2.0]))
    gradient = lt.grad(lambda x: in_thread(HANDED_OVER[work], (x + 1).eval()).sum())
    assert gradient(np.array([1.0, 2.0])).tolist() == [4, 6]


def test_a_thread_cannot_export_a_differentiated_value():
    with pytest.raises(lt.DifferentiationError, match="exporting"):
        lt.grad(lambda x: x.sum() * in_thread(float, x[0]))(np.ones(2))


def test_two_threads_with_a_profile_each_see_their_own_work():
    x = lt.asarray(np.ones(3))

    def profiled():
        with lt.profile() as profile:
            lt.sort(x)
        return profile

    with lt.profile() as outer:
        inner = in_thread(profiled)
        lt.argsort(x)
    assert [[row.name for row in each.rows] for each in (outer, inner)] == [["argsort"], ["sort"]]


@pytest.mark.parametrize("transform", [lt.jit, lt.grad])
def test_a_thread_that_starts_during_a_trace_is_not_left_in_it(transform):
    with ThreadPoolExecutor(1) as pool:
        start = functools.cache(lambda: pool.submit(int).result(60))
        transform(lambda x: (x * 2).sum() + start())(np.ones(3))
        assert pool.submit(context.active.get).result(60) == context.Context()


def test_settings_that_end_out_of_order_leave_each_other_alone():
    x, unfused, profile = lt.asarray(np.ones(3)), lt.unfused(), lt.profile()
    profile.__enter__(), unfused.__enter__(), profile.__exit__()
    with counted() as work:
        (x * 2 + 1).eval()
    unfused.__exit__(None, None, None)
    assert work.launches == 2 and not profile.rows
