"""`vmap`'s arguments, its refusals, and what it must not share."""

import random

import numpy as np
import pytest
from scipy import stats

import lazyt as lt
from tests.support import counted, fused_result

X = np.random.default_rng(0).uniform(0.5, 1.5, (4, 3))


def test_axes_follow_the_containers():
    def function(pair, named, *, shift):
        return {"sum": pair[0] + pair[1] * named["scale"] + shift, "same": named["scale"], "none": None}

    mapped = lt.vmap(function, ([1, None], {"scale": None}), {"sum": -1, "same": None, "none": 0})
    found = mapped((X.T, X[0]), {"scale": 2.0}, shift=X[:, 0])
    assert type(found["sum"]) is np.ndarray and (found["same"], found["none"]) == (2.0, None)
    np.testing.assert_array_equal(found["sum"], (X + X[0] * 2 + X[:, :1]).T)


def test_what_is_not_mapped_arrives_as_it_is():
    found = lt.vmap(lambda x, how, axis: getattr(x, how)(axis), (0, None, None))(X, "max", 0)
    np.testing.assert_array_equal(found, X.max(1))
    np.testing.assert_array_equal(lt.vmap(lambda: X[0], axis_size=2)(), [X[0], X[0]])


@pytest.mark.parametrize("count", [0, 1])
def test_few_examples(count):
    found = lt.vmap(lambda x: (np.sort(x) * 2, x.argmax()))(X[:count])
    np.testing.assert_array_equal(found[0], np.sort(X[:count]) * 2, strict=True)
    np.testing.assert_array_equal(found[1], X[:count].argmax(1), strict=True)


def test_awkward_arrays():
    for array in (X[::-1, ::2], np.asfortranarray(X), X.astype(">f8"), np.broadcast_to(X[0], X.shape)):
        np.testing.assert_array_equal(lt.vmap(lambda x: x[::-1] * x[0])(array), array[:, ::-1] * array[:, :1])


def test_nested_maps_fuse_into_one_kernel():
    points = lt.asarray(X)
    distances = lt.vmap(lambda a: lt.vmap(lambda b: ((a - b) ** 2).sum())(points))(points)
    np.testing.assert_allclose(fused_result(distances).numpy(), ((X[:, None] - X) ** 2).sum(-1))


def rotated(p):
    result = np.zeros(3)
    result[0] = p[2]
    turn = np.array([[np.cos(p[2]), -np.sin(p[2])], [np.sin(p[2]), np.cos(p[2])]])
    result[1:] = turn @ p[:2]
    return result


def test_ordinary_numpy():
    np.testing.assert_allclose(lt.vmap(rotated)(X), list(map(rotated, X)))


def test_a_long_loop():
    def iterated(x):
        for _ in range(150):
            x = 0.5 * x + 0.25 * x[::-1] + 1
        return x

    np.testing.assert_array_equal(lt.vmap(iterated)(X), list(map(iterated, X)))


def test_a_captured_array_keeps_the_values_of_its_time():
    weights = lt.ones(3).eval()

    def function(x):
        before = x * weights
        weights[0] = 5
        return before + x * weights

    np.testing.assert_array_equal(lt.vmap(function)(X), X + X * [5, 1, 1])


def test_results_and_arguments_share_no_memory():
    def function(x):
        y = (x * 2).eval()
        return x.eval(), y, y, y[1:]

    x = lt.asarray(X.copy())
    results = lt.vmap(function)(x)
    for number, result in enumerate(results):
        result[...] = number
    assert [np.unique(each.numpy()).tolist() for each in results] == [[0], [1], [2], [3]]
    lt.vmap(lambda row: row.fill(0))(x)
    np.testing.assert_array_equal(x.numpy(), X)


def test_the_indices_of_every_example_are_checked_at_once():
    take, table = lt.vmap(lambda table, i: table[i], (None, 0)), lt.asarray(X)
    with pytest.raises(IndexError, match="index 4 is out of bounds"):
        take(table, np.array([0, 4]))
    with pytest.raises(ZeroDivisionError):
        lt.vmap(lambda w: np.average(table[0], weights=w))(np.array([[1.0, 1, 1], [1, -1, 0]]))
    with counted() as work:
        take(table, np.arange(1000) % 4).eval()
    assert work.launches < 10


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x[0] > 1 else -x, "reads a mapped value"),
        (lambda x: x.tolist(), "reads a mapped value"),
        (lambda x: np.array_equal(x, x), "reads a mapped value"),
        (lambda x: x[: x.argmax()], "reads a mapped value"),
        (lambda x: x[x > 1.2], "shape or dtype depends"),
        (lambda x: x + np.random.default_rng().normal(size=3), "draws random numbers"),
        (lambda x: x + np.random.rand(), "draws random numbers"),
        (lambda x: x + random.gauss(0, 1), "draws random numbers"),
        (lambda x: x + random.random(), "draws random numbers"),
        (lambda x: x + stats.norm(1, 2).rvs(), "draws random numbers"),
    ],
)
def test_what_needs_an_examples_values_is_refused_with_its_line(function, message):
    with pytest.raises(lt.TracingError, match=f"{message}.*test_vmap.py:{function.__code__.co_firstlineno}"):
        lt.vmap(function)(X)


def test_one_examples_values_never_leak():
    stored, pending, seen = lt.zeros(3).eval(), lt.zeros(3), []
    with pytest.raises(lt.TracingError, match="an array that it did not make"):
        lt.vmap(lambda x: stored.__iadd__(x))(X)
    assert not stored.any()
    lt.vmap(lambda x: (pending.__iadd__(x), seen.append(x * 2)))(X)
    for leaked in (pending, seen[0]):
        with pytest.raises(lt.TracingError, match="stood for one example"):
            (leaked + 1).numpy()
    with pytest.raises(ValueError, match="read-only"):
        lt.vmap(lambda x, i: x[i].fill(0))(X[None], np.array([1]))


@pytest.mark.parametrize(
    ("options", "args", "message"),
    [
        ({}, (X, X.T), "one size, not 3 and 4"),
        ({"axis_size": 5}, (X, X), "one size, not 4 and 5"),
        ({}, (X, 1.0), r"cannot map over axis 0 of float64\[\]"),
        ({"in_axes": (0,)}, (X, X), "in_axes has"),
        ({"in_axes": None}, (X, X), "at least one array"),
        ({"out_axes": None}, (X, X), "depends on the example"),
        ({"out_axes": 2}, (X, X), "cannot put the mapped axis at 2"),
    ],
)
def test_bad_axes(options, args, message):
    with pytest.raises(ValueError, match=message):
        lt.vmap(lambda a, b: a + b, **options)(*args)


@pytest.mark.cpu_only
@pytest.mark.parametrize("product", [np.matmul, lambda x, matrix: np.einsum("i,ij", x, matrix)])
def test_a_pending_matrix_that_serves_all_examples_makes_one_product_of_matrices(product):
    weights, vectors = map(lt.asarray, np.random.default_rng(0).normal(size=(2, 64, 64)))
    with counted() as work:
        found = lt.vmap(lambda x: product(x, 2 * weights))(vectors).eval()
    assert work.fallbacks == 2  # the other call is for the first example
    np.testing.assert_allclose(found.numpy(), vectors.numpy() @ (2 * weights.numpy()), atol=1e-12)


@pytest.mark.cpu_only
def test_a_replay_leaves_out_the_first_example():
    mapped, matrix = lt.jit(lt.vmap(lambda x, matrix: (x + 1) @ matrix, (0, None))), X.T @ X
    mapped(X, matrix)
    with counted() as work:
        found = mapped(2 * X, matrix)
    assert (work.launches, work.fallbacks) == (1, 1)
    np.testing.assert_allclose(found, (2 * X + 1) @ matrix)


def test_scipy_is_mapped_as_it_is_differentiated():
    def density(x):
        return stats.norm.logpdf(X[0], x[0], x[1]).sum()

    np.testing.assert_allclose(lt.vmap(density)(X), list(map(density, X)))
