import numpy as np
import pytest

import lazyt as lt
from tests.support import assert_same, counted, fused_result, random_array


def whole(shape, dtype="float64", seed=0):
    """Small whole numbers, whose sums of products are exact in any order."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def check_fused(function, *arrays):
    wanted = function(*arrays)
    with counted() as work:
        got = function(*map(lt.asarray, arrays))
    assert (work.launches, work.fallbacks) == (0, 0)
    assert got._node.form.is_scalar == isinstance(wanted, np.generic)
    assert got.squeeze().strides == np.asarray(wanted).squeeze().strides
    assert_same(fused_result(got), wanted)


@pytest.mark.parametrize(
    ("function", "left", "right"),
    [
        (np.matmul, (7000, 3), (3, 3)),
        (np.matmul, (2, 4), (4, 900)),
        (np.matmul, (2000, 2, 2), (2000, 2, 2)),
        (np.matmul, (5, 1, 3, 8), (9, 8, 2)),
        (np.matmul, (3,), (300, 3, 3)),
        (np.dot, (20, 5, 4), (3, 4, 2)),
        (np.inner, (900, 3), (2, 3)),
        (lambda a, b: np.tensordot(a, b, ([2, 0], [0, -1])), (2, 200, 3), (3, 2, 2)),
        (lambda a, b: np.einsum("nij,nj->ni", a, b), (300, 3, 3), (300, 3)),
        (lambda a, b: np.einsum("...b, ...Ab", a, b), (80, 1, 9), (3, 2, 9)),
        (lambda a, b: np.einsum("iij,j->", a, b), (50, 50, 50), (1,)),
        (lambda a, b: np.einsum("ij,jk,k->ji", a.T, b, b[0]), (100, 20), (100, 5)),
    ],
)
def test_a_small_product_is_one_kernel_with_numpys_layout(function, left, right):
    check_fused(function, whole(left), whole(right, seed=1))


def test_batches_keep_the_order_of_their_memory():
    a = whole((20, 30, 2, 2)).transpose(1, 0, 3, 2)
    check_fused(np.matmul, a, a)


@pytest.mark.parametrize(
    ("left", "right"), [("int8", "int8"), ("bool", "bool"), ("uint8", "float32"), ("float16", "float16")]
)
def test_dtypes_promote_and_wrap_as_in_numpy(left, right):
    check_fused(np.matmul, random_array((300, 4), "int8").astype(left), whole((4, 2), right))


def test_complex_numbers_are_not_conjugated():
    check_fused(np.inner, whole((600, 2)) + 1j * whole((600, 2), seed=1), whole((2, 2), "complex64") + 2j)


def test_a_matrix_times_a_vector_is_fused_only_while_that_spares_storing_it():
    a, v = whole((100, 100)), whole(100)
    check_fused(lambda a, v: (a * a) @ v + 1, a, v)
    check_fused(lambda a, v: v @ (2 * a), a, v)
    x = lt.asarray(a) * 2
    for fallbacks in (0, 1, 1):
        with counted() as work:
            assert_same(x @ v, 2 * a @ v)
        assert work.fallbacks == fallbacks


@pytest.mark.parametrize(("left", "right"), [((64, 64), (64, 64)), ((100, 100), (100,)), ((3, 3), (3, 3))])
def test_the_library_keeps_what_it_does_better(left, right):
    a, b = whole(left), whole(right)
    with counted() as work:
        assert_same(lt.asarray(a) @ lt.asarray(b), a @ b)
    assert (work.launches, work.fallbacks) == (0, 1)


@pytest.mark.cpu_only
def test_points_are_moved_and_projected_with_lanes_along_the_points():
    def project(points, rotation, shift):
        moved = points @ rotation.T + shift
        return moved[:, :2] / moved[:, 2:]

    arrays = whole((9001, 3), "float32"), whole((3, 3), "float32"), whole(3, "float32") + 50
    check_fused(project, *arrays)
    assert "map over 9001;" in str(lt.explain(project(*map(lt.asarray, arrays))))


@pytest.mark.parametrize("shift", [0, 1])
def test_a_product_written_over_its_own_operand(shift):
    a, rotation = whole(3 * 7000 + 1), whole((3, 3))
    x = lt.asarray(a.copy())
    for each in (a, x):
        each[shift:][:21000].reshape(-1, 3)[...] = each[:21000].reshape(-1, 3) @ rotation
    assert_same(x, a)


@pytest.mark.cpu_only
def test_points_are_turned_in_place_without_a_temporary():
    a, rotation = whole((7000, 3)), whole((3, 3))
    x = lt.asarray(a.copy())
    with counted() as work:
        x @= lt.asarray(rotation)
    assert (work.launches, work.bytes_allocated) == (1, 0)
    assert_same(x, a @ rotation)


@pytest.mark.parametrize("rows", [1000, 10_000])
def test_a_bare_operand_may_change_afterwards(rows):
    a, b = whole((rows, 6))[:, ::2], whole((3, 3))
    wanted, got = a @ b, lt.matmul(a, lt.asarray(b))
    a[:] = 0
    assert_same(got, wanted)


@pytest.mark.parametrize(
    "subscripts",
    ["ij,jk->iz", "ij,jk->ii", "ii,jk", "i,jk", "ij,ik", "ij,j.k", "...j,jk->k", "ij,jk- >", "ij"],
)
def test_wrong_subscripts_raise(subscripts):
    with pytest.raises(ValueError):
        lt.einsum(subscripts, lt.ones((900, 3)), lt.ones((3, 3)))


def test_matmul_does_not_broadcast_the_axis_that_it_sums():
    with pytest.raises(ValueError):
        lt.ones((3000, 3)) @ lt.ones((1, 3))


@pytest.mark.parametrize("rows", [2, 1000])
def test_gradients_at_any_size(rows):
    a, b, weights = whole((rows, 3)), whole((3, 2)), whole((rows, 2))
    for product in (lt.matmul, lambda x, y: lt.einsum("ij,jk", x, y), lambda x, y: lt.tensordot(x, y, 1)):
        gradient = lt.grad(lambda y: (product(lt.asarray(a), y) * weights).sum())(lt.asarray(b))  # noqa: B023
        assert np.array_equal(gradient.numpy(), a.T @ weights)
