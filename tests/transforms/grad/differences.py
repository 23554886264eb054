"""Checks derivatives against finite differences of the function as NumPy and SciPy run it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lazyt as lt

STEP = 1e-5


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def complex_normal(*shape, seed=0):
    return normal(*shape, seed=seed) + 1j * normal(*shape, seed=seed + 100)


def slope(function, x, direction):
    """Central differences of the fourth order."""
    at = [np.asarray(function(x + n * STEP * direction)) for n in (2, 1, -1, -2)]
    return (8 * (at[1] - at[2]) - (at[0] - at[3])) / (12 * STEP)


def check(function, x):
    """Reverse and forward, to second order, along random directions. The result may be a tuple of arrays."""
    draw = complex_normal if np.iscomplexobj(x) else normal
    first, second = (draw(*x.shape, seed=seed) / 3 for seed in (7, 8))

    def loss(x):
        result, total = function(x * 1), 0.0
        for number, part in enumerate(result if isinstance(result, tuple) else [result]):
            weights = (complex_normal if np.iscomplexobj(part) else normal)(*np.shape(part), seed=number)
            total = total + np.real(np.sum(part * weights))
        return total + 0.1 * total * total

    def reverse(function, direction):
        return lambda x: np.real(np.sum(lt.grad(function)(x) * direction))

    def forward(function, direction):
        return lambda x: lt.jvp(function, (x,), (direction,))[1]

    value, gradient = lt.value_and_grad(loss)(x)
    assert_allclose(value, loss(x), rtol=1e-11, atol=1e-12)
    wanted = pytest.approx(slope(loss, x, first), rel=1e-7, abs=1e-7)
    assert np.real(np.sum(gradient * first)) == wanted
    modes = (reverse, forward)
    assert forward(loss, first)(x) == wanted
    wanted = pytest.approx(slope(reverse(loss, first), x, second), rel=1e-6, abs=1e-6)
    for outer in modes:
        for inner in modes:
            assert outer(inner(loss, first), second)(x) == wanted, f"{outer.__name__} over {inner.__name__}"


def cases(table, quick):
    """The names of a table's cases, of which all but the `quick` ones are slow."""
    assert set(quick) <= table.keys()
    return [pytest.param(name, marks=[] if name in quick else [pytest.mark.slow]) for name in table]
