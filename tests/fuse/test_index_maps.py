"""Rolls, pads and joins stay in the graph as pieces, and the fuser reads through them."""

import itertools

import numpy as np
import pytest

import lazyt as lt
from lazyt.ir.graph import flatten
from tests.support import assert_same, check, counted, fused_result, random_array

MODES = ["constant", "edge", "wrap", "reflect", "symmetric"]

# Each takes a size for its shifts and widths.
MAPS = {
    "roll stencil": lambda xp, x, n: xp.roll(x, n, 0) + xp.roll(x, -n, 0) + xp.roll(x, n, 1) - 4 * x,
    "roll of two axes": lambda xp, x, n: xp.roll(x, (n, -1), (0, 1)),
    "flat roll": lambda xp, x, n: xp.roll(x, n),
    "concat": lambda xp, x, n: xp.concat([x[:, n:], x[::-1] * 2, x[:, :1]], axis=1),
    "stack": lambda xp, x, n: xp.stack([x, x * n]),
    **{mode: lambda xp, x, n, mode=mode: xp.pad(x, ((n, 1), (2, n)), mode) for mode in MODES},
}


def test_a_pad_is_one_node_and_its_positions_for_each_axis():
    assert len(flatten([lt.pad(lt.asarray(np.ones((5, 6))), 2, "reflect")._node])[0]) == 5


@pytest.mark.parametrize("mode", MODES)
def test_pads_of_any_width(mode):
    for extent, widths in itertools.product((1, 2, 3, 5), itertools.product((0, 1, 4, 5, 33), repeat=2)):
        for dtype in ("int32", "complex64"):
            check(lambda xp, x, widths=widths: xp.pad(x, widths, mode), np.arange(1, extent + 1, dtype=dtype))


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", MAPS)
def test_new_sizes_shifts_and_widths_reuse_the_kernel(name):
    sources = set()
    for shape, n in (((40, 40), 2), ((40, 52), 3), ((71, 33), 7)):
        a = random_array(shape, "int64")
        result = MAPS[name](lt, lt.asarray(a), n)
        sources.add(lt.explain(result).source)
        assert_same(result, MAPS[name](np, a, n))
    assert len(sources) == 1


@pytest.mark.parametrize(
    ("outer", "inner"), list(itertools.permutations(["roll of two axes", "concat", "reflect"], 2))
)
def test_maps_and_gathers_of_maps(outer, inner):
    def program(xp, x, rows):
        moved = MAPS[outer](xp, MAPS[inner](xp, x + xp.arange(x.shape[1]), 3).T[::-1], 2)
        return moved, moved[rows], MAPS[outer](xp, x[MAPS[inner](xp, rows[:, None] + rows, 2), 1], 2)

    check(program, random_array((19, 37), "int32"), np.array([3, -1, 0, 4, 4]))


def test_a_costly_source_is_stored_only_if_it_is_read_at_several_places():
    x = lt.asarray(random_array((64, 64), "float64"))
    fused_result(lt.roll(x.exp(), 1, 1))
    first, _ = lt.explain(MAPS["roll stencil"](lt, x.exp(), 1)).kernels
    assert first.lines == ("tmp0 = exp(in0)",)


@pytest.mark.parametrize("n", [2, 11])
@pytest.mark.parametrize("name", MAPS)
def test_two_derivatives_make_no_library_call(name, n):
    """The maps are linear, so NumPy gives their matrices."""
    a, direction = np.arange(20.0).reshape(4, 5) - 7, np.arange(20.0).reshape(4, 5) % 3
    matrix = np.array([MAPS[name](np, unit.reshape(a.shape), n).ravel() for unit in np.eye(a.size)]).T
    gradient = lt.grad(lambda x: (MAPS[name](lt, x, n) ** 3).sum())
    with counted() as work:
        first = gradient(lt.asarray(a)).eval()
        second = lt.grad(lambda x: (gradient(x) * direction).sum())(lt.asarray(a)).eval()
    y = matrix @ a.ravel()
    assert work.fallbacks == 0
    assert np.array_equal(first.numpy().ravel(), matrix.T @ (3 * y**2))
    assert np.array_equal(second.numpy().ravel(), matrix.T @ (6 * y * (matrix @ direction.ravel())))


def test_a_piece_that_is_not_used_may_have_no_derivative():
    gradient = lt.grad(lambda x: lt.stack([x.sqrt(), x * 3])[1].sum())(lt.zeros(4))
    assert_same(gradient, np.full(4, 3.0))
