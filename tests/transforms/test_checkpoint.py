"""A checkpoint changes what a gradient keeps, and not its value."""

import sys
from weakref import WeakSet

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lazyt as lt
from lazyt.runtime import buffers
from lazyt.transforms.grad import passes

START = np.random.default_rng(0).uniform(0.5, 1.5, 12)


def functional(u, rate):
    return (u + rate * u * (np.roll(u, 1) - u)).eval()


def in_place(u, rate):
    u[1:-1] += rate * (u[2:] - u[:-2]) * u[1:-1]
    return u


def filled(u, rate):
    new = np.zeros(12)
    new[1:] = u[1:] + rate * u[:-1] ** 2
    new[0] = new[3] * u[0] / 2
    return new


def spectral(u, rate):
    return np.fft.irfft(np.fft.rfft(np.tanh(u)) * (1 + 1j * rate))


def shuffled(u, rate):
    """Other code writes to memory that the function computed."""
    order = (lt.arange(12) * 1).eval()
    np.random.default_rng(0).shuffle(order)
    return u[order].eval() * (u + rate) / 2


def simulation(step, wrap, stretches=2, steps=3):
    def loss(u, rate):
        def stretch(u):
            for _ in range(steps):
                u = step(u, rate)
            return u

        for _ in range(stretches):
            u = wrap(stretch)(u)
        return (u**2).sum()

    return loss


def plainly(function):
    return function


@pytest.mark.parametrize("step", [functional, in_place, filled, spectral, shuffled])
def test_the_gradient_is_the_same(step):
    found, wanted = (lt.grad(simulation(step, wrap), (0, 1))(START, 0.1) for wrap in (lt.checkpoint, plainly))
    assert_allclose(np.hstack(found), np.hstack(wanted), rtol=1e-12)


@pytest.mark.slow
def test_forwards_and_to_second_order():
    def derivatives(wrap):
        loss = simulation(in_place, wrap)
        return lt.jvp(loss, (START, 0.1), (START, 1.0))[1], lt.hessian(lambda r: loss(lt.array(START), r))(
            0.1
        )

    assert_allclose(derivatives(lt.checkpoint), derivatives(plainly), rtol=1e-12)


def test_the_function_runs_once():
    """So it may draw random numbers, and read variables that change later."""

    def gradient(wrap):
        rng, runs = np.random.default_rng(0), []

        def loss(u):
            def stretch(u):
                runs.append(number)
                return functional(functional(u, number / 8), rng.random(12) / 4)

            for number in range(3):  # noqa: B007
                u = wrap(stretch)(u)
            return u.prod()

        return lt.grad(loss)(START), len(runs)

    (found, runs), (wanted, _) = gradient(lt.checkpoint), gradient(plainly)
    assert runs == 3
    assert_allclose(found, wanted, rtol=1e-12)


def test_later_writes_change_no_gradient():
    rate = lt.asarray(START / 10)
    wanted = lt.grad(simulation(functional, plainly))(START, rate)
    _, pullback = lt.vjp(lambda u: simulation(functional, lt.checkpoint)(u, rate), lt.asarray(START))
    lt.eval(wanted)
    rate[...] = 0
    for _ in range(2):
        assert_allclose(pullback(1.0)[0].numpy(), wanted.numpy(), rtol=1e-12)


@pytest.fixture
def most_arrays(monkeypatch):
    """Gives the most buffers of the size of `START` that were alive at once during a call."""
    alive, counts = WeakSet(), []

    def counting(nbytes):
        buffer = buffers.allocate(nbytes)
        if nbytes >= START.nbytes - 16:
            alive.add(buffer)
            counts.append(len(alive))
        return buffer

    def measure(call):
        alive.clear(), counts.clear()
        call()
        return max(counts)

    monkeypatch.setattr(lt.cpu, "allocate", counting)
    monkeypatch.setattr(sys.modules[type(lt.cpu).__module__], "allocate", counting)
    with lt.unfused():  # which needs few kernels
        yield measure


def in_a_batch(loss):
    return lambda u, rate: lt.vmap(loss, (0, None))(np.stack([u, u]), rate).sum()


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("step", "around"), [(functional, plainly), (in_place, plainly), (filled, plainly), (filled, in_a_batch)]
)
def test_few_arrays_are_kept(step, around, most_arrays):
    def peak(wrap):
        return most_arrays(lambda: lt.grad(around(simulation(step, wrap, 8, 8)), (0, 1))(START, 0.01))

    assert peak(lt.checkpoint) < 0.6 * peak(plainly)


@pytest.mark.cpu_only
def test_checkpoints_within_checkpoints_keep_fewer(most_arrays):
    def nested(u, rate):
        def repeated(depth):
            inner = repeated(depth - 1) if depth else lambda u: functional(u, rate)
            return lt.checkpoint(lambda u: inner(inner(u)))

        return (repeated(5)(u) ** 2).sum()

    found = []
    assert most_arrays(lambda: found.append(lt.grad(nested)(START, 0.1))) < 24
    assert_allclose(found[0], lt.grad(simulation(functional, plainly, 8, 8))(START, 0.1), rtol=1e-12)


@pytest.mark.parametrize("room", [500, pytest.param(1 << 20, marks=pytest.mark.slow)])
def test_a_long_loop_that_never_evaluates(room, monkeypatch):
    """Its states are computed again together, or every few of them if they are large."""
    monkeypatch.setattr(passes, "MOST_STATE_BYTES", room)

    def lazy(u, rate):
        return u + rate * u * (np.roll(u, 1) - u)

    loss = simulation(lazy, lt.checkpoint, 1, 70)
    wanted = loss(START, 0.1 + 1e-30j).imag / 1e-30  # NumPy's derivative, by a complex step
    assert_allclose(lt.grad(loss, (0, 1))(START, 0.1)[1], wanted, rtol=1e-10)
    assert_allclose(lt.jvp(loss, (START, 0.1), (0 * START, 1.0))[1], wanted, rtol=1e-10)
