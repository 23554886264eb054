"""Chains of kernels that run tile by tile. `tests/fuzz/stencils.py` tries many more."""

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.cpu import threads
from lazyt.devices.cpu.blocking import costs, wavefront
from lazyt.fuse import thresholds
from lazyt.runtime import planning
from lazyt.system.caches import Cache
from tests.fuzz import stencils
from tests.fuzz.guards import Guarded
from tests.fuzz.tiles import small_tiles
from tests.support import assert_same, counted

pytestmark = pytest.mark.cpu_only


def smoothed(xp, u, times=4):
    for _ in range(times):
        u = 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def periodic(xp, u):
    for _ in range(4):
        u = 0.25 * (xp.roll(u, 1, 0) + xp.roll(u, -2, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1))
    return u


def tilings(tensor):
    return [kernel.tiling for kernel in lt.explain(tensor).kernels]


@pytest.fixture
def every_step_stored(monkeypatch):
    monkeypatch.setattr(thresholds, "STORE_COST", 0)
    monkeypatch.setattr(thresholds, "CUT_COST", 0)


@pytest.fixture
def machine(monkeypatch, every_step_stored):
    def with_caches(second, last, count=2):
        levels = Cache(32 << 10, 1), Cache(second, 1), Cache(last, count)
        monkeypatch.setattr(costs, "data_caches", lambda: levels)
        monkeypatch.setattr(threads, "get_num_threads", lambda: count)

    yield with_caches
    planning.program_for.cache_clear()


@pytest.mark.parametrize("function", [smoothed, periodic])
@pytest.mark.parametrize("tiles", [(2, 40, 1), (3, 7, 1), (4, 9, 3)])
def test_tiles_do_not_change_the_bits(every_step_stored, function, tiles):
    u = np.random.default_rng(0).random((83, 301))
    with small_tiles(*tiles):
        result = function(lt, lt.asarray(u))
        assert all(tilings(result))
        assert_same(result.numpy(), function(np, u))


def test_temporaries_take_only_scratch_memory(every_step_stored):
    u = np.ones((800, 40))
    with small_tiles(2, 200, 1), counted() as work:
        smoothed(lt, lt.asarray(u)).eval()
    assert work.launches == 4
    assert work.bytes_allocated < 1.25 * u.nbytes


def test_a_rolled_vector_is_not_read_outside_its_memory(every_step_stored, monkeypatch):
    def rolled(xp, u):
        for _ in range(3):
            u = 0.5 * (xp.roll(u, 1) + xp.roll(u, -3))
        return u

    monkeypatch.setattr(lt.cpu, "allocate", lambda nbytes: Guarded(nbytes, at_back=False))
    u = np.random.default_rng(0).random(464)
    with small_tiles(3, 8, 1):
        result = rolled(lt, lt.asarray(u))
        assert all(tilings(result))
        assert_same(result.numpy(), rolled(np, u))


def test_a_profile_shows_each_kernel_of_a_chain(every_step_stored):
    with small_tiles(2, 5, 1), lt.profile() as profile:
        smoothed(lt, lt.asarray(np.ones((40, 40)))).eval()
    kernels = [row for row in profile.rows if row.kind == "kernel"]
    assert sum(row.calls for row in kernels) == 4 and all(row.seconds > 0 for row in kernels)


def test_unfused_work_is_not_blocked():
    with small_tiles(2, 5, 1), lt.unfused():
        assert not any(tilings(smoothed(lt, lt.asarray(np.ones((40, 40))))))


def test_tiles_follow_the_caches(machine):
    u = lt.asarray(np.empty((2048, 4096)))
    machine(512 << 10, 32 << 20)
    first, *others = tilings(smoothed(lt, u))
    assert "next 3 kernels in tiles of 1 x 4094, down 4 bands; 3 temporaries stay in scratch" in first
    assert others == ["runs in the same tiles"] * 3
    machine(2 << 20, 32 << 20)
    assert "in tiles of 5 x 4094, down 4 bands" in tilings(smoothed(lt, u))[0]
    machine(2 << 20, 64 << 20, count=16)
    assert "in tiles of 1 x 4094, down 16 bands" in tilings(smoothed(lt, u))[0]


def test_planes_that_outgrow_the_cache_are_cut_into_strips(machine):
    u = lt.asarray(np.empty((64, 512, 256)))
    machine(512 << 10, 16 << 20)
    height, width, depth = tilings(periodic(lt, u))[0].split("tiles of ")[1].split(",")[0].split(" x ")
    assert (height, depth) == ("1", "256") and 8 <= int(width) <= 256


def test_strips_aim_for_the_second_cache(machine):
    def width(second):
        machine(second, 16 << 20)
        planning.program_for.cache_clear()
        tiling = tilings(periodic(lt, lt.asarray(np.empty((64, 512, 256)))))[0]
        return int(tiling.split(" x ")[1])

    assert 2 * width(512 << 10) <= width(2 << 20)


def test_nothing_is_blocked_where_that_would_not_gain(machine):
    machine(512 << 10, 32 << 20)
    assert not any(tilings(smoothed(lt, lt.asarray(np.empty((300, 300))))))
    far = lt.asarray(np.empty((2048, 2048)))
    for _ in range(3):
        far = lt.roll(far, 700, 0) + lt.roll(far, -700, 0) * far
    assert len(tilings(far)) == 3 and not any(tilings(far))


def test_random_time_loops_match_numpy():
    counts = stencils.fuzz(seed=1, programs=16)
    assert counts["rounds", "runs of several"] and counts["chains", "with scratch"]


@pytest.mark.slow
def test_many_random_time_loops_match_numpy():
    assert stencils.fuzz(seed=2, programs=400)["chains", "with strips"]


def test_the_fuzzer_finds_a_wavefront_that_does_not_wait(monkeypatch):
    earliest = wavefront._earliest
    monkeypatch.setattr(wavefront, "_earliest", lambda after, *rest: earliest(np.full_like(after, -1), *rest))
    with pytest.raises(AssertionError):
        stencils.fuzz(seed=1, programs=24)
