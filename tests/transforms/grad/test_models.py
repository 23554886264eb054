"""Ordinary NumPy and SciPy under the transforms, and what is refused."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import interpolate, special, stats

import lazyt as lt
from lazyt.transforms.grad import taping
from tests.transforms.grad.differences import cases, slope
from tests.transforms.grad.models import MODELS, START

pytestmark = pytest.mark.cpu_only
POINTS = np.stack([START, 1.1 * START + 0.01])


def differences(function, point):
    return np.array([slope(function, point, direction) for direction in np.eye(len(point))])


def assert_close(found, wanted):
    assert_allclose(found, wanted, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", cases(MODELS, ["mixture", "gaussian_process", "rotation", "spectrum"]))
def test_gradients_and_their_replays(name, monkeypatch):
    model = MODELS[name]
    plain = lt.value_and_grad(model)
    jitted = lt.jit(plain)
    for function, point in [(plain, START), (jitted, START), (jitted, POINTS[1])]:
        value, gradient = function(point)
        assert_allclose(value, model(point), rtol=1e-11)
        assert_close(gradient, differences(model, point))
        if function is jitted:
            monkeypatch.setattr(taping, "Tape", None)  # a replay needs none


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_hessians(name):
    assert_close(lt.hessian(MODELS[name])(START), differences(lt.grad(MODELS[name]), START))


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_gradients_at_several_points(name):
    assert_close(lt.vmap(lt.grad(MODELS[name]))(POINTS), [differences(MODELS[name], each) for each in POINTS])


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.eye(2),
        lambda: np.diag([1.0, 2.0]),
        lambda: POINTS @ POINTS.T,
        lambda: copy.deepcopy(POINTS),
    ],
)
def test_any_new_array_can_take_differentiated_values(make):
    def function(p):
        array = make()
        array[0, 1] *= p[0]
        array[1, 0] = p[1]
        return (array * array).sum()

    wanted, jitted = [differences(function, each) for each in POINTS], lt.jit(lt.grad(function))
    assert_close([jitted(each) for each in POINTS], wanted)
    assert_close(lt.vmap(lt.grad(function))(POINTS), wanted)


def test_a_draw_can_take_differentiated_values():
    def function(p):
        noise = np.random.default_rng(0).normal(size=4)
        noise *= p
        return noise @ noise

    for gradient in (lt.grad(function), lt.jit(lt.grad(function))):
        assert_close(gradient(START), differences(function, START))


def test_pythons_max_and_min_need_no_branch():
    function = lt.value_and_grad(lambda p: max(p[0], 0) + 2 * min(1.0, p[1], p[0]))
    points = np.array([[-1.0, 3], [2, 0.5], [0, 0], [np.nan, 2], [2, np.nan]])
    values, gradients = zip(*map(function, points), strict=True)
    for found in (lt.vmap(function)(points), zip(*map(lt.jit(function), points), strict=True)):
        np.testing.assert_equal(tuple(map(np.array, found)), (np.array(values), np.array(gradients)))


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
    "an element from outside": lambda p: OUTSIDE.__setitem__(0, p[0]),
    "a column of a table": lambda p: (pd.Series(START) * p[0]).sum(),
    "a matrix, whose product differs": lambda p: (START[:1, None].view(np.matrix) * p[:1, None]).sum(),
    "a series that is trimmed": lambda p: np.polynomial.polynomial.polymul(p - START, [1, 2]).sum(),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_line_and_the_way_out(name):
    with pytest.raises(lt.DifferentiationError, match="custom_vjp") as caught:
        lt.grad(REFUSED[name])(START)
    assert f"{__file__}:{REFUSED[name].__code__.co_firstlineno};" in str(caught.value)


@pytest.mark.parametrize("name", ["a float", "an element from outside", "another distribution"])
def test_a_refusal_is_not_lost_in_a_handler(name):
    def guarded(p):
        try:
            return REFUSED[name](p)
        except (TypeError, ValueError):
            return 1e10

    with pytest.raises(lt.DifferentiationError, match="custom_vjp"):
        lt.grad(guarded)(START)


def test_a_handler_that_names_the_refusal_may_go_on():
    def function(p):
        try:
            return float(p[0])
        except lt.DifferentiationError:
            return np.float64(p[0])

    assert lt.grad(function)(START).tolist() == [1, 0, 0, 0]
