"""What is worth computing again, and long formulas that stay in one kernel."""

import numpy as np

import lazyt as lt
from lazyt.fuse import thresholds
from tests.fuse.test_repeats import kernels_of
from tests.support import assert_same, counted

LARGE = thresholds.WORTH_LONG_KERNELS


def formula(x, y, terms):
    """No two terms look alike, and each is needed by both halves."""
    rng, values = np.random.default_rng(0), [x, y]
    for _ in range(terms):
        a, b = (values[number] for number in rng.integers(len(values), size=2))
        values.append([a + b, a - b, a * 0.5 - b, abs(a) * 0.25 + b][rng.integers(4)])
    first, second = x, y
    for value in values:
        first = first + value if rng.integers(2) else value - first
    for value in values:
        second = second - value if rng.integers(2) else value + second
    return first * second


def test_a_long_formula_of_few_arrays_is_one_kernel():
    a, b = np.random.default_rng(1).random((2, LARGE))
    with counted() as work:
        result = formula(lt.asarray(a), lt.asarray(b), 60).eval()
    assert work.launches == 1
    assert_same(result, formula(a, b, 60))


def test_a_formula_that_must_be_cut_keeps_within_the_bound_on_arrays(monkeypatch):
    monkeypatch.setattr(thresholds, "FEW_ROUNDS", 100)  # or its sums would be cut at their periods
    x, y = (lt.asarray(np.ones(LARGE)) for _ in range(2))
    values = [x ** (y + n) for n in range(44)]
    first, second = sum(values), sum(values[::-1])
    del values
    kernels = kernels_of(first * second)
    assert len(kernels) > 1 and max(len(kernel.operands) for kernel in kernels) <= thresholds.MAX_ARRAYS


def test_a_value_that_is_used_twice_at_one_place_is_not_taken_for_twice_as_costly():
    def limited_flux(xp, u):
        smooth = 4 * u[1:-1] - (u[2:] + u[:-2] + u[1:-1] * u[2:])
        slope = smooth[1:] - smooth[:-1]
        flux = xp.where(slope * u[2:-1] > 0, 0, slope) * slope
        return flux[1:] - flux[:-1]

    a = np.random.default_rng(2).random(500)
    result = limited_flux(lt, lt.asarray(a))
    assert len(kernels_of(result)) == 1
    assert_same(result, limited_flux(np, a))


def test_what_is_cheap_once_its_costly_part_is_stored_is_not_stored_too():
    def divergence(xp, u):
        pressure = xp.sqrt(u) / (u + 1) / xp.sqrt(u + 2) / (u + 3)
        jump = pressure[1:] - pressure[:-1]
        flux = pressure[1:-1] + 0.25 * (jump[1:] + jump[:-1])
        return flux[1:] - flux[:-1]

    a = np.random.default_rng(3).random(500)
    result = divergence(lt, lt.asarray(a))
    assert len(kernels_of(result)) == 2
    assert_same(result, divergence(np, a))
