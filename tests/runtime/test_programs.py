"""Programs hold kernels, writes and library calls in order, and warm ones take few Python calls."""

import sys
import weakref

import numpy as np
import pytest

import lazyt as lt
from lazyt.runtime import buffers, planning, shortcuts
from lazyt.runtime.evaluate import evaluate
from lazyt.runtime.handles import registry
from lazyt.runtime.hazards import HazardError
from lazyt.runtime.pending import evaluate_in_batches
from lazyt.runtime.program import Run
from lazyt.runtime.writes import _store_node
from lazyt.system.collector import collector_paused
from tests.support import assert_same, counted, pending_product, random_array

pytestmark = pytest.mark.cpu_only

OFTEN = shortcuts.AFTER_RUNS + 2


@collector_paused  # or finalizers of other tests' garbage would count too
def python_calls(statement, scope):
    code, calls = compile(statement, "statement", "exec"), []
    for _ in range(OFTEN):
        exec(code, scope)
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code))
    try:
        exec(code, scope)
    finally:
        sys.setprofile(None)
    return len(calls) - 1


@pytest.mark.parametrize("statement", ["(x + y).eval()", "z += y", "z *= 1.0", "m @ m", "m @ x"])
def test_a_warm_statement_makes_few_calls(statement):
    evaluate_in_batches([node for node in registry.sweep() if node.form.device is lt.cpu])  # of other tests
    scope = {name: lt.asarray(np.ones(8)) for name in "xyz"} | {"m": lt.asarray(np.eye(8))}
    assert python_calls(statement, scope) < 20


def test_one_program_holds_writes_and_a_product_in_order():
    def step(u, m):
        u[1:] += u[:-1]
        m[0] = u
        product = m @ u
        u *= product
        return product * 2

    jitted = lt.jit(step)
    for seed in range(3):
        wanted = random_array(4, "int64", seed), random_array((4, 4), "int64", seed)
        given = [each.copy() for each in wanted]
        with counted() as work:
            assert_same(jitted(*map(lt.asarray, given)), step(*wanted))
        assert work.fallbacks == 1 and all(map(np.array_equal, given, wanted))


def test_a_graph_with_library_calls_is_one_program():
    matrix, x = lt.asarray(np.eye(5)), lt.asarray(np.arange(5.0))
    _, key = planning.graph_to_run([(pending_product(matrix, pending_product(matrix, x + 1)) + x)._node])
    runs = [step for step in planning.program_for(key, True).steps if isinstance(step, Run)]
    assert [bool(step.launch) for step in runs] == [True, False, False, True]


def test_a_warm_write_still_lands_at_once_and_minds_overlaps_and_readers():
    a, wanted = np.arange(40.0), np.arange(40.0)
    x = lt.asarray(a)
    for turn in range(3 * OFTEN):
        start = 20 if turn < OFTEN else turn % 21
        reader, before = x * 2 if turn % 7 == 6 else None, a * 2
        part = x[10:30]
        part -= x[start : start + 20] if turn >= OFTEN else lt.asarray(np.ones(20))
        wanted[10:30] -= wanted[start : start + 20].copy() if turn >= OFTEN else 1
        assert_same(a, wanted)
        if reader is not None:
            assert_same(reader, before)


def test_a_warm_product_runs_at_its_line():
    a = np.eye(3)
    for turn in range(OFTEN):
        product = lt.asarray(a) @ lt.asarray(a)
        a += np.eye(3)
        assert_same(product, np.eye(3) * (turn + 1) ** 2)


@pytest.fixture
def peak_arrays(monkeypatch):
    """Holds the greatest number of large buffers that were alive at once."""
    alive, peak = weakref.WeakSet(), [0]

    def allocate(nbytes):
        buffer = buffers.allocate(nbytes)
        if nbytes >= 1 << 20:
            alive.add(buffer)
            peak[0] = max(peak[0], len(alive))
        return buffer

    monkeypatch.setattr(lt.cpu, "allocate", allocate)
    return peak


def history(u, step):
    profiles = []
    for _ in range(400):
        u = step(u)
        profiles.append(u.max(axis=0))
    return profiles


ENDINGS = {
    "together": lambda profiles: lt.eval(*profiles),
    "backwards": lambda profiles: lt.eval(*profiles[::-1]),
    "stacked": lambda profiles: lt.stack(profiles).eval(),
    "every other": lambda profiles: [each.eval() for each in profiles[::2]],
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_summary_of_each_step_does_not_keep_every_step(ending, peak_arrays):
    u = random_array((2000, 200), "float64")
    profiles = history(lt.asarray(u), lambda u: u * 0.999 + 0.1)
    ENDINGS[ending](profiles)
    assert peak_arrays[0] < 60
    assert_same(profiles[-2], history(u, lambda u: u * 0.999 + 0.1)[-2])


def test_a_plan_finishes_a_chain_link_by_link(peak_arrays):
    """The last link is asked for first, and every link must be stored."""
    u, profiles = lt.asarray(random_array((2000, 200), "float64")), []
    for _ in range(40):
        u = u - u.max()
        profiles.append(u.sin().min(axis=0))
    lt.eval(*profiles[::-1])
    assert peak_arrays[0] < 16


def test_a_graph_may_hold_several_stores_and_knows_which_could_collide():
    a, b = np.arange(6.0), np.zeros(6)
    x, y = lt.asarray(a), lt.asarray(b)
    with counted() as work:
        evaluate([_store_node(y[:3]._node, (x[:3] + 1)._node), _store_node(y[3:]._node, (x[3:] * 2)._node)])
    assert b.tolist() == [1, 2, 3, 6, 8, 10] and work.launches == 1
    with pytest.raises(HazardError):
        evaluate([_store_node(y[:3]._node, x[:3]._node), _store_node(x[1:4]._node, y[3:]._node)])
    assert a.tolist() == list(range(6))
