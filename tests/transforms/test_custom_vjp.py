"""Most rules here are wrong on purpose, which shows that they are used."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import lazyt as lt
from tests.support import fused_result
from tests.transforms.counting import traced

X = np.random.default_rng(0).uniform(0.5, 1.5, (4, 3))


@lt.custom_vjp
def sine(x):
    return np.sin(x)


sine.defvjp(lambda x: (sine(x), np.cos(x)), lambda cosine, g: (2 * g * cosine,))


def total(function):
    return lambda *args: function(*args).sum()


def test_the_rule_is_used_and_fuses():
    assert type(sine(X)) is np.ndarray and sine.__name__ == "sine"
    gradient = lt.grad(total(lambda x: sine(x * 3) + x))(lt.asarray(X))
    assert_allclose(fused_result(gradient).numpy(), 6 * np.cos(X * 3) + 1)


def test_the_rule_in_the_other_transforms():
    assert_allclose(lt.jvp(sine, (X,), (X,))[1], 2 * np.cos(X) * X)
    assert_allclose(lt.hessian(total(lambda x: sine(x) ** 2))(X[0]), np.diag(8 - 12 * np.sin(X[0]) ** 2))
    assert_allclose(lt.vmap(lt.grad(total(sine)))(X), 2 * np.cos(X))
    assert_allclose(lt.grad(total(lt.vmap(lt.vmap(sine))))(X), 2 * np.cos(X))


@pytest.mark.cpu_only
def test_the_rules_may_leave_lazyt():
    bessel = lt.custom_vjp(special.j0)
    bessel.defvjp(lambda x: (special.j0(x.tolist()), x.numpy()), lambda x, g: (-g.numpy() * special.j1(x),))
    assert_allclose(lt.grad(total(bessel))(X), -special.j1(X))
    tall = lt.jacobian(lambda scale: bessel(scale * X[0]))(1.0)
    assert_allclose(tall, -special.j1(X[0]) * X[0])


def test_containers_several_results_and_other_arguments():
    @partial(lt.custom_vjp, nondiff_argnums=(0,))
    def function(how, pair, shift=1.0):
        return {"a": how(pair[0]) + shift, "b": pair[0] * pair[1], "where": pair[0].argmax()}

    def backward(how, residuals, g):
        assert how is np.exp and residuals == "kept" and not g["b"].any()
        return (g["a"] * 7, None), g["a"].sum()

    function.defvjp(lambda *args: (function(*args), "kept"), backward)
    pair, shift = lt.grad(lambda p, s: function(np.exp, p, shift=s)["a"].sum(), (0, 1))((X, X), 2.0)
    assert (pair[0] == 7).all() and not pair[1].any() and shift == X.size
    assert (lt.grad(lambda x: function(np.exp, (x, X))["a"].sum())(X) == 7).all()


def test_a_rule_that_is_not_linear_applies_to_each_example():
    clipped = lt.custom_vjp(lambda limit, x: x, (0,))
    clipped.defvjp(lambda limit, x: (x, None), lambda limit, _, g: (np.clip(g, -limit, limit),))

    def loss(w):
        return lt.vmap(lambda x, limit: (clipped(limit, w) * x).sum())(X, X[:, 0]).sum()

    assert_allclose(lt.grad(loss)(X[0]), np.minimum(X, X[:, :1]).sum(0))


def test_a_captured_value_is_differentiated_as_usual():
    def loss(x, scale):
        scaled = lt.custom_vjp(lambda x: x * scale)
        scaled.defvjp(lambda x: (x * scale, None), lambda _, g: (-g,))
        return scaled(x).sum()

    by_x, by_scale = lt.grad(loss, (0, 1))(X, 3.0)
    assert (by_x == -1).all() and by_scale == pytest.approx(X.sum())


def test_residuals_keep_the_values_of_their_time():
    def loss(x):
        y = (x * 1).eval()
        result = square(y)
        y[...] = 0
        return result.sum()

    square = lt.custom_vjp(np.square)
    square.defvjp(lambda x: (x * x, x), lambda x, g: (3 * g * x,))
    assert_allclose(lt.grad(loss)(X), 3 * X)


def test_jit_sees_what_the_rules_read():
    settings = {"slope": np.array(2.0)}
    function = lt.custom_vjp(np.sin)
    function.defvjp(lambda x: (np.sin(x), None), lambda _, g: (g * settings["slope"],))
    gradient = traced(lt.grad(total(function)))
    for slope in (2.0, 5.0):
        settings["slope"] = np.array(slope)
        assert (gradient(X) == slope).all()
    assert gradient.traces == 1
    function.defvjp(lambda x: (np.sin(x), None), lambda _, g: (-g,))
    assert (gradient(X) == -1).all()


@pytest.mark.parametrize(
    ("rules", "error", "message"),
    [
        ((), lt.DifferentiationError, "call its defvjp"),
        ((np.sin, lambda _, g: (g,)), TypeError, "must return a pair"),
        ((lambda x: (x, None), lambda _, g: g), TypeError, "must return a tuple"),
        ((lambda x: (x, None), lambda _, g: (g, g)), TypeError, "must return a tuple"),
        ((lambda x: (x, None), lambda _, g: (g[0],)), ValueError, r"float64\[3\] as the gradient of"),
    ],
)
def test_bad_rules(rules, error, message):
    function = lt.custom_vjp(np.sin)
    if rules:
        function.defvjp(*rules)
    with pytest.raises(error, match=message):
        lt.grad(total(function))(X)
