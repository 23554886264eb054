"""The inside of a grid, computed as one line for each plane, leaves the edges as they were."""

from unittest import mock

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.cpu import compiler
from lazyt.lower_cpu.bridges import Bridge
from lazyt.lower_cpu.target import level
from lazyt.runtime import planning
from tests.fuzz.guards import Guarded
from tests.fuzz.tiles import small_tiles
from tests.support import assert_same, random_array
from tests.transforms.fused_support import fused

pytestmark = pytest.mark.cpu_only


@pytest.fixture
def built(monkeypatch):
    """The bridges that launches have used, in code for AVX-512 on any host."""
    used, applied = [], Bridge.applied
    monkeypatch.setattr(Bridge, "applied", lambda self, *rest: used.append(self) or applied(self, *rest))
    if not compiler.host().avx512:
        monkeypatch.setattr(lt.cpu, "design", level("avx512"))
    planning.program_for.cache_clear()
    yield used
    planning.program_for.cache_clear()


def beside_a_guard(values, at_back):
    array = np.asarray(Guarded(values.nbytes, at_back)).view(values.dtype).reshape(values.shape)
    array[...] = values
    return array


def step(a, b):
    b[..., 1:, 1:-1] = a[..., :-1, 2:] * a[..., 1:, :-2] + b[..., 1:, 1:-1]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "float32", ">f8", "int64"])
@pytest.mark.parametrize("shape", [(30, 21), (9, 7, 41), (700, 301)])
@pytest.mark.parametrize("at_back", [False, True])
def test_only_the_inside_is_written(built, dtype, shape, at_back):
    native = np.dtype(dtype).newbyteorder("=")
    a, b = (beside_a_guard(random_array(shape, native, seed).astype(dtype), at_back) for seed in (0, 1))
    expected = b.copy()
    step(a, expected)
    step(lt.asarray(a), lt.asarray(b))
    assert built
    assert_same(b, expected)


def test_complex_numbers_keep_both_parts_at_the_edges(built):
    a, b = (random_array((20, 21), "float64", seed) + 1j for seed in (0, 1))
    expected = b.copy()
    expected[:, 1:-1] = a[:, 2:] - a[:, :-2]
    lt.asarray(b)[:, 1:-1] = lt.asarray(a)[:, 2:] - lt.asarray(a)[:, :-2]
    assert built
    assert_same(b, expected)


@pytest.mark.parametrize(("read", "written"), [(42, 40), (400, 400)])
def test_unequal_or_wide_gaps_are_not_bridged(built, read, written):
    a, b = np.ones((30, read)), np.zeros((30, written))
    lt.asarray(b)[:, :38] = 2 * lt.asarray(a)[:, :38]
    assert not built and b.sum() == 2 * 30 * 38


@pytest.mark.parametrize("shape", [(60, 21), (24, 18, 21)])
@pytest.mark.parametrize("strips", [1, 2])
def test_tiles_of_a_bridged_grid(built, shape, strips):
    def relax(a, b):
        inside = np.s_[1:-1, ..., 1:-1]
        for _ in range(6):
            b[inside] = 0.3 * (a[2:, ..., 1:-1] + a[:-2, ..., 1:-1] + a[1:-1, ..., 2:])
            a[inside] = 0.3 * (b[2:, ..., 1:-1] + b[:-2, ..., 1:-1] + b[1:-1, ..., :-2])

    got = [np.random.default_rng(seed).random(shape) for seed in (0, 1)]
    expected = [each.copy() for each in got]
    relax(*expected)
    with (
        small_tiles(2, 5, strips),
        mock.patch.object(Bridge, "moved", autospec=True, side_effect=Bridge.moved) as moved,
    ):
        fused(relax)(*got)
    assert moved.called
    for pair in zip(got, expected, strict=True):
        assert_same(*pair)
