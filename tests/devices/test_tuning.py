"""Settings follow the caches and the threads of machines that are described, not present."""

from dataclasses import replace

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.cpu import compiler, tuning
from lazyt.fuse import make_plan
from lazyt.ir.graph import flatten, graph_of
from lazyt.lower_cpu import geometry
from lazyt.system.caches import Cache

pytestmark = pytest.mark.cpu_only

MIB = 1 << 20
FIRST = Cache(32 << 10, 1)
LAPTOP = (FIRST, Cache(MIB // 4, 1), Cache(8 * MIB, 4))
CHIPLETS = (FIRST, Cache(MIB, 1), Cache(32 * MIB, 8))
SERVER = (FIRST, Cache(2 * MIB, 1), Cache(300 * MIB, 56))


def launch_of(nbytes, count):
    """Of a sum of so many arrays."""
    first, *others = (lt.asarray(np.empty(nbytes // 8)) for _ in range(count))
    (launch,) = make_plan(graph_of(flatten([sum(others, 2 * first)._node])[1])).launches
    return launch


@pytest.fixture
def settings(monkeypatch):
    def find(nbytes, caches, threads, count=2):
        monkeypatch.setattr(tuning, "data_caches", lambda: caches)
        monkeypatch.setattr(tuning, "get_num_threads", lambda: threads)
        target = replace(compiler.host(), cpu="znver4" if caches is CHIPLETS else "icelake-server")
        launch = launch_of(nbytes, count)
        return tuning.tuned(geometry.settings(launch, target, 0, 0)[0], launch, target)

    return find


@pytest.mark.parametrize(
    ("nbytes", "caches", "threads", "prefetching", "streaming"),
    [
        (1 << 13, LAPTOP, 4, False, False),
        (2 * MIB, LAPTOP, 4, True, False),
        (8 * MIB, LAPTOP, 4, True, True),
        (2 * MIB, SERVER, 2, False, False),
        (8 * MIB, SERVER, 2, True, True),
        (8 * MIB, SERVER, 16, False, False),
        (64 * MIB, SERVER, 16, True, True),
        (8 * MIB, CHIPLETS, 8, True, False),
        (4 * MIB, CHIPLETS, 16, False, False),
    ],
)
def test_many_arrays_in_the_cache_are_neither_prefetched_nor_streamed(
    settings, nbytes, caches, threads, prefetching, streaming
):
    found = settings(nbytes, caches, threads, count=4)
    assert (found.prefetching, found.streaming) == (prefetching, streaming)


def test_few_arrays_are_prefetched_from_the_cache_too(settings):
    assert settings(2 * MIB, SERVER, 2).prefetching


@pytest.mark.skipif(not compiler.host().x86, reason="only x86 takes pages in turn")
@pytest.mark.parametrize(
    ("nbytes", "caches", "count", "pages"),
    [(64 * MIB, SERVER, 2, 4), (64 * MIB, SERVER, 5, 2), (2 * MIB, SERVER, 2, 1), (64 * MIB, CHIPLETS, 2, 1)],
)
def test_pages_are_taken_in_turn_from_intels_memory(settings, nbytes, caches, count, pages):
    assert 1 << settings(nbytes, caches, 2, count).turn_bits == pages


@pytest.mark.parametrize(
    ("columns", "is_in_order"), [(slice(None), True), (slice(1, -1), True), (slice(500), False)]
)
def test_only_an_operand_with_few_gaps_is_read_in_order(columns, is_in_order):
    x = lt.asarray(np.empty((100, 1000))[:, columns])
    (launch,) = make_plan(graph_of(flatten([(2 * x)._node])[1])).launches
    assert tuning._is_read_in_order(launch, 0) == is_in_order


@pytest.mark.parametrize("bits", [1, 2])
def test_taking_pages_in_turn_changes_no_result(monkeypatch, bits):
    monkeypatch.setattr(tuning, "_turn_bits", lambda *_: bits)
    a = np.arange(300.0 * (1000 + bits)).reshape(300, -1)
    x = lt.asarray(a)
    assert np.array_equal((x[1:, 1:] * x[:-1, :-1]).numpy(), a[1:, 1:] * a[:-1, :-1])
    assert (x + 1).sum().item() == (a + 1).sum()


@pytest.mark.parametrize("threads", [2, 6, 16, 48])
def test_threads_get_even_shares(settings, threads):
    for nbytes in range(MIB * threads // 4, MIB * threads, MIB * threads // 11):
        found = settings(nbytes, SERVER, threads)
        tasks = geometry.ceil_div(found.units, found.units_per_task)
        longest = geometry.ceil_div(tasks, threads) * found.units_per_task
        assert longest <= 1.05 * found.units / threads


def test_a_launch_gets_the_tuned_settings(monkeypatch):
    monkeypatch.setattr(tuning, "get_num_threads", lambda: 2)
    launch = launch_of(2 * MIB, 4)
    for caches, prefetching in (LAPTOP[:2], True), (SERVER, False):
        monkeypatch.setattr(tuning, "data_caches", lambda caches=caches: caches)
        words = lt.cpu.prepare(launch).owners[1]
        assert geometry.Settings(*words[: len(geometry.Settings._fields)]).prefetching == prefetching
