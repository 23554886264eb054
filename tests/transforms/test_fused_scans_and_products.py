"""Scans and small products in code that `lt.fused` captures."""

import numpy as np
import pytest

from tests.support import assert_same, counted, random_array
from tests.transforms.fused_support import by_default, compared, fused

pytestmark = pytest.mark.cpu_only


def whole(*shapes):
    return lambda: [random_array(shape, "int8", seed) % 5 * 1.0 for seed, shape in enumerate(shapes)]


def drawdown(returns):
    level = 100 + (0.1 * returns).cumsum(axis=1)
    return (1 - level / np.maximum.accumulate(level, axis=1)).max(axis=1) + 1


def test_scans_join_their_region():
    assert compared(drawdown, lambda: [random_array((30, 40), "float64")]) == 1


def test_a_scan_is_exact_and_so_is_bought_by_a_region_of_middling_size():
    def energy(x):
        return np.sqrt(np.cumsum(x * x))

    assert compared(energy, lambda: [random_array(200_000, "float64")], mode="") == 1


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda p, r: (p @ r.T + 1) * 2, [(900, 3), (3, 3)]),
        (lambda a, x: 2 * a @ x + x.dot(a * a), [(70, 70), 70]),
        (lambda s, n: np.einsum("ni,ni->n", np.einsum("nij,nj->ni", s, n), n), [(900, 3, 3), (900, 3)]),
        (lambda p, r: np.tensordot(p, r, 1) - np.matmul(p, r + 1), [(900, 2), (2, 2)]),
    ],
)
def test_small_products_join_their_region(function, shapes):
    assert 1 <= compared(function, whole(*shapes)) <= 2


@pytest.mark.parametrize("shapes", [[(70, 70), (70, 70)], [(70, 70), 70], [(3, 3), 3]])
def test_other_products_are_numpys(shapes):
    assert compared(lambda a, b: a @ b, lambda: [random_array(each, "float64") for each in shapes]) == 0


def test_a_product_keeps_the_bits_of_blas_in_a_region_that_is_not_large():
    def moved(points, rotation):
        return ((points * 2 + 1) * points - 3) @ rotation * 2 + 1

    decorated, arrays = (
        by_default(moved),
        (random_array((20_000, 3), "float64"), random_array((3, 3), "float64")),
    )
    with counted() as work:
        for _ in range(600):
            result = decorated(*arrays)
    assert work.launches
    assert_same(result, moved(*arrays))


def test_a_product_of_selections_takes_only_the_chosen_elements():
    compared(lambda a, b: (2 * a[b > 1]) @ b[b > 1], whole(5000, 5000))


def test_a_product_that_does_not_fit_raises_at_its_line_with_earlier_writes_done():
    def step(a, b):
        a += 1
        return a @ b

    decorated, a = fused(step), np.zeros((900, 3))
    decorated(a, np.ones((3, 2)))
    with pytest.raises(ValueError, match="matmul"):
        decorated(a, np.ones((2, 3)))
    assert (a == 2).all()


@pytest.mark.parametrize("shape", [(9, 9), (4, 9), (9, 4)])
def test_fill_diagonal(shape):
    def filled(a):
        b = a * 2
        np.fill_diagonal(b, np.inf)
        np.fill_diagonal(a.T, 7)
        return 1 / b

    assert compared(filled, lambda: [random_array(shape, "float32")]) >= 2


def test_pair_forces_store_no_table_of_differences():
    def forces(position):
        apart = position[:, None, :] - position[None, :, :]
        apart -= 4 * np.round(apart / 4)
        squared = np.einsum("ijk,ijk->ij", apart, apart)
        np.fill_diagonal(squared, 0)
        return np.einsum("ij,ijk->ik", squared, apart)

    decorated, (position,) = fused(forces), whole((100, 3))()
    decorated(position)
    with counted() as work:
        assert np.array_equal(decorated(position), forces(position))
    assert work.launches and work.bytes_allocated < 100 * position.nbytes and not work.fallbacks
