"""`jvp`, `jacobian` and `hessian`, and all the transforms around each other."""

from itertools import product

import numpy as np
import pytest

import lazyt as lt
from lazyt.transforms.grad import jacobians
from tests.support import counted, fused_result
from tests.transforms.counting import traced

RNG = np.random.default_rng(0)
POINT, MATRIX = RNG.uniform(0.5, 1.5, 3), RNG.uniform(-1, 1, (3, 3))


def differences(function, x, step=1e-6):
    moves = step * np.eye(x.size).reshape(-1, *x.shape)
    slopes = np.stack([(function(x + move) - function(x - move)) / (2 * step) for move in moves], -1)
    return slopes.reshape(*slopes.shape[:-1], *x.shape)


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=2e-6, atol=2e-7)


def mixed(p):
    """It has writes, a library call, a gather, a scan and a reduction."""
    y = np.zeros(3)
    y[0] = p[0] * p[1]
    y[1:] = np.tanh(MATRIX @ p)[:2]
    y[2] *= y[0]
    return y + np.cumsum(p)[[2, 0, 0]] * p.max()


def test_jvp():
    value, slope, rest = lt.jvp(lambda p: (mixed(p), p[0]), (POINT,), (MATRIX[0],), has_aux=True)
    assert type(slope) is np.ndarray and rest == POINT[0]
    assert_close(value, mixed(POINT))
    assert_close(slope, differences(mixed, POINT) @ MATRIX[0])


def test_jvp_of_containers_fuses():
    x, dx = lt.asarray(POINT), lt.asarray(MATRIX[0])

    def function(named, scale):
        return [lt.sin(named["x"] * scale) + named["y"], named["x"].argmax()]

    _, (slope, flat) = lt.jvp(function, ({"x": x, "y": 1.0}, 2.0), ({"y": 3.0, "x": dx}, 0.5))
    assert_close(fused_result(slope).numpy(), np.cos(POINT * 2) * (MATRIX[0] * 2 + POINT * 0.5) + 3)
    assert flat == 0


def test_jvp_through_complex_numbers():
    def function(p):
        z = np.exp(1j * p) * p
        return abs(np.fft.fft(z)) + z.conj().imag

    assert_close(lt.jvp(function, (POINT,), (MATRIX[0],))[1], differences(function, POINT) @ MATRIX[0])


def test_bad_tangents():
    with pytest.raises(TypeError, match="tuples or lists"):
        lt.jvp(np.sin, POINT, POINT)
    with pytest.raises(ValueError, match="same containers"):
        lt.jvp(np.sin, (POINT,), (POINT, POINT))
    with pytest.raises(ValueError, match="does not have the shape"):
        lt.jvp(np.sin, (POINT,), (POINT[:2],))


@pytest.mark.cpu_only  # CuPy lacks it altogether
def test_a_tangent_through_a_function_without_a_rule():
    with pytest.raises(lt.DifferentiationError, match="spacing has no derivative rule"):
        lt.jvp(np.spacing, (POINT,), (POINT,))


def test_the_containers_of_a_jacobian_and_a_hessian():
    def function(named, scale):
        return (named["x"] ** 2 * scale, named["x"].sum()), "rest"

    args = {"x": POINT}, 3.0
    ((by_named, by_scale), (of_sum, flat)), rest = lt.jacobian(function, (0, 1), has_aux=True)(*args)
    assert rest == "rest" and flat == 0 and of_sum["x"].tolist() == [1, 1, 1]
    assert_close(by_named["x"], np.diag(6 * POINT))
    assert_close(by_scale, POINT**2)
    found = lt.hessian(lambda *args: function(*args)[0][0].sum(), (0, 1))(*args)
    assert_close(found[0]["x"][0]["x"], 6 * np.eye(3))
    assert_close([found[0]["x"][1], found[1][0]["x"]], [2 * POINT] * 2)
    assert lt.hessian(lambda x: x**3)(2.0) == 12 and lt.jacobian(np.sin)(np.ones(0)).shape == (0, 0)


def test_a_complex_jacobian_must_be_holomorphic():
    z = POINT * (1 + 2j)
    assert_close(lt.jacobian(np.exp, holomorphic=True)(z), np.diag(np.exp(z)))
    with pytest.raises(lt.DifferentiationError, match="holomorphic"):
        lt.jacobian(np.exp)(z)


def test_a_tall_jacobian_is_taken_forwards():
    t = lt.linspace(0, 1, 100_000).eval()
    with counted() as work:
        found = lt.jacobian(lambda p: p[0] * lt.exp(p[1] * t))(lt.asarray(POINT)).numpy()
    assert work.bytes_allocated < 4 * found.nbytes
    growth = np.exp(POINT[1] * t.numpy())
    assert_close(found, np.stack([growth, POINT[0] * t.numpy() * growth, 0 * growth], 1))


def test_a_large_jacobian_is_taken_in_parts(monkeypatch):
    monkeypatch.setattr(jacobians, "MOST_ELEMENTS", 6)
    assert_close(lt.jacobian(lambda p: p * p[::-1])(POINT), differences(lambda p: p * p[::-1], POINT))


def with_own_rule(function):
    ruled = lt.custom_vjp(function)
    ruled.defvjp(lambda x: (ruled(x), x), lambda x, g: lt.vjp(function, x)[1](g))
    return ruled


def mapped_by_loop(function):
    return lambda x: np.stack([function(x * scale) for scale in (1.0, 0.5)]).sum(0)


# Each turns a function of three numbers to three into another, as does its counterpart without lazyt.
WIDE = 1e-4  # a step for differences of differences
TRANSFORMS = {
    "grad": (
        lambda f: lt.grad(lambda x: (f(x) ** 2).sum()),
        lambda f: lambda x: 2 * f(x) @ differences(f, x, WIDE),
    ),
    "jvp": (lambda f: lambda x: lt.jvp(f, (x,), (x,))[1], lambda f: lambda x: differences(f, x, WIDE) @ x),
    "jacobian": (
        lambda f: lambda x: lt.jacobian(f)(x)[:, 1],
        lambda f: lambda x: differences(f, x, WIDE)[:, 1],
    ),
    "vmap": (lambda f: lambda x: lt.vmap(f)(np.stack([x, x * 0.5])).sum(0), mapped_by_loop),
    "jit": (lt.jit, lambda f: f),
    "checkpoint": (lt.checkpoint, lambda f: f),
    "custom_vjp": (with_own_rule, lambda f: f),
}


def check_composition(names):
    ours = plain = mixed
    for name in reversed(names):
        ours, plain = TRANSFORMS[name][0](ours), TRANSFORMS[name][1](plain)
    for point in (POINT, POINT[::-1] * 1.1):  # the second call of a jit is a replay
        np.testing.assert_allclose(ours(point), plain(point), rtol=2e-5, atol=2e-5)


USUAL = ["jit vmap grad", "grad vmap custom_vjp", "jacobian checkpoint", "jvp grad"]
DERIVATIVES = {"grad", "jvp", "jacobian"}
# Differences are too rough for a third derivative.
ALL = [" ".join(names) for names in product(TRANSFORMS, repeat=3) if not DERIVATIVES.issuperset(names)]


@pytest.mark.parametrize(
    "names", [*USUAL, *(pytest.param(n, marks=pytest.mark.slow) for n in ALL if n not in USUAL)]
)
def test_a_composition(names):
    check_composition(names.split())


@pytest.mark.parametrize("transform", [lt.vmap, lt.jacobian, lt.hessian, lambda f: lt.grad(lt.checkpoint(f))])
def test_jit_replays_and_nothing_goes_stale(transform):
    settings = {"scale": POINT}
    transformed = transform(lambda x: (x**2 * settings["scale"]).sum())
    jitted = traced(transformed)
    for scale in (POINT, POINT * 2, POINT * 3):
        settings["scale"] = scale
        assert_close(jitted(scale + 1), transformed(scale + 1))
    assert jitted.traces == 1
