"""The solver behind the derivatives of `cholesky` and of SciPy's triangular systems."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import lazyt as lt
from lazyt.functions import triangular
from tests.transforms.grad.differences import check, complex_normal, normal


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("sides", [(), (3,), (40,)])
@pytest.mark.parametrize("trans", "NTC")
def test_only_one_triangle_is_read(lower, sides, trans):
    a, b = complex_normal(75, 75) + 20 * np.eye(75), normal(75, *sides)
    wanted = linalg.solve_triangular(a, b, trans, lower)
    a[np.triu_indices(75, 1) if lower else np.tril_indices(75, -1)] = np.nan
    assert_allclose(lt.vjp(lambda a: linalg.solve_triangular(a, b, trans, lower), a)[0], wanted, atol=1e-14)


@pytest.mark.parametrize("axes", [(0, 0), (0, None), (None, 0)])
def test_a_batch_of_systems(axes):
    a, b = normal(2, 35, 35) + 20 * np.eye(35), normal(2, 35, 20)
    given = [x if axis == 0 else x[0] for x, axis in zip((a, b), axes, strict=True)]
    found = lt.vmap(lambda a, b: linalg.solve_triangular(a, b), axes)(*given)
    assert_allclose(found, np.linalg.solve(np.triu(given[0]), given[1]), atol=1e-14)


def test_bad_systems():
    solved = lt.grad(lambda a, b: linalg.solve_triangular(a, b).sum())
    with pytest.raises(np.linalg.LinAlgError):
        solved(np.zeros((2, 2)), np.ones(2))
    with pytest.raises(ValueError, match="no square system"):
        solved(np.eye(2), np.ones(3))


@pytest.mark.slow
@pytest.mark.parametrize("draw", [normal, complex_normal])
def test_the_derivatives_through_halves(draw, monkeypatch):
    monkeypatch.setattr(triangular, "SMALLEST_BLOCK", 2)

    def function(x):
        factor = np.linalg.cholesky(x @ x.conj().T + np.eye(5))
        return linalg.cho_solve((factor, True), x), linalg.solve_triangular(x + 5 * np.eye(5), x[0], "C")

    check(function, draw(5, 5))
