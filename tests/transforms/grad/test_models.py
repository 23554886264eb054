"""Ordinary NumPy and SciPy under the transforms, and what is refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import interpolate, special, stats

import lazyt as lt
from tests.transforms.grad.differences import cases, slope
from tests.transforms.grad.models import MODELS, START

pytestmark = pytest.mark.cpu_only
POINTS = np.stack([START, 1.1 * START + 0.01])


def differences(function, point):
    return np.array([slope(function, point, direction) for direction in np.eye(len(point))])


def assert_close(found, wanted):
    assert_allclose(found, wanted, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", cases(MODELS, ["mixture", "gaussian_process", "rotation", "spectrum"]))
def test_gradients_and_their_replays(name):
    model = MODELS[name]
    plain = lt.value_and_grad(model)
    jitted = lt.jit(plain)
    for function, point in [(plain, START), (jitted, START), (jitted, POINTS[1])]:
        value, gradient = function(point)
        assert_allclose(value, model(point), rtol=1e-11)
        assert_close(gradient, differences(model, point))


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_hessians(name):
    assert_close(lt.hessian(MODELS[name])(START), differences(lt.grad(MODELS[name]), START))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in MODELS if name != "garch"])  # whose `max` is a branch
def test_gradients_at_several_points(name):
    assert_close(lt.vmap(lt.grad(MODELS[name]))(POINTS), [differences(MODELS[name], each) for each in POINTS])


OUTSIDE = np.zeros(4)
REFUSED = {
    "a function without a rule": lambda p: special.airy(p)[0].sum(),
    "an operand without a rule": lambda p: special.jv(p, 2.0).sum(),
    "an option without a rule": lambda p: stats.skew(p, bias=False),
    "another distribution": lambda p: stats.rice.logpdf(1.0, np.exp(p)).sum(),
    "another method": lambda p: stats.gamma(np.exp(p[0])).entropy(),
    "an object": lambda p: interpolate.CubicSpline([0, 1, 2, 3], p)(0.5),
    "a float": lambda p: float(p[0]) * p[1],
    "an array from outside": lambda p: np.copyto(OUTSIDE, p),
    "a series that is trimmed": lambda p: np.polynomial.polynomial.polymul(p - START, [1, 2]).sum(),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_line_and_the_way_out(name):
    with pytest.raises(lt.DifferentiationError, match="custom_vjp") as caught:
        lt.grad(REFUSED[name])(START)
    assert f"{__file__}:{REFUSED[name].__code__.co_firstlineno};" in str(caught.value)
