"""A region computes a costly value once, and a huge one is not cut for a few math functions."""

from unittest import mock

import numpy as np
import pytest

import lazyt as lt
from tests.support import assert_same, counted
from tests.transforms.fused_support import LARGE, by_default, compared, defined, fused, ramp


@pytest.mark.cpu_only
def test_an_output_that_two_writes_read_is_computed_once():
    def relax(a, b, total, scaled):
        ratio = np.sqrt(a / b) / np.sqrt(a + b) / (b - 0.5) / (a + 3)
        total += ratio
        scaled[::2] = ratio * b
        return ratio

    def arguments():
        return ramp(), ramp() + 1, ramp(), ramp(200)

    assert compared(relax, arguments) == 3
    with lt.profile() as profile:
        fused(relax)(*arguments())
    assert sum("sqrt" in row.name or "/" in row.name for row in profile.rows if row.kind == "kernel") == 1


def test_an_output_that_reads_the_target_is_stored_by_the_write():
    def advance(u):
        new = np.sqrt(u / 3) / np.sqrt(u + 2) / (u + 1) / (u + 4)
        u[:] = new * 2
        return new

    assert compared(advance, lambda: (ramp(),)) == 1


@pytest.mark.cpu_only
def test_a_huge_region_keeps_its_one_logarithm_in_the_kernel():
    steps = "".join(f"    y = y * x + {n}\n" for n in range(20))
    polynomial = defined(f"def f(x):\n    y = x\n{steps}    y = np.log(y)\n{steps}    return y").f
    x, decorated = np.linspace(0.1, 0.9, LARGE), by_default(polynomial)
    with counted() as work:
        got = decorated(x)
    assert (work.launches, work.fallbacks) == (1, 0)
    np.testing.assert_allclose(got[::1000], polynomial(x[::1000]), rtol=1e-14)


def inputs_of_kernels(function, *args):
    decorated = fused(function)
    with mock.patch.object(lt.cpu, "prepare", wraps=lt.cpu.prepare) as prepare:
        decorated(*args)
    return [call.args[0].kernel.input_count for call in prepare.call_args_list]


@pytest.mark.cpu_only
def test_views_of_the_same_elements_share_a_load():
    def bend(u, n):
        return (u[2 : n + 2] - u[1 : n + 1]) - (u[1:-1] - u[:n]) * u[1 : n + 2][:-1]

    def arguments():
        return np.random.default_rng(0).random((202, 200)), 200

    assert inputs_of_kernels(bend, *arguments()) == [3]
    assert compared(bend, arguments) == 1


def test_views_that_shared_a_load_may_move_apart():
    def lagged(u, i, j):
        return u[i : i + 200] * 2 - u[j : j + 200]

    u, decorated = np.random.default_rng(0).random((210, 200)), fused(lagged)
    for i, j in (1, 1), (4, 4), (1, 2), (5, 0), (3, 3):
        with counted() as work:
            assert_same(decorated(u, i, j), lagged(u, i, j))
        assert work.launches == 1


def test_views_that_meet_in_one_round_of_a_batch_keep_their_own_loads():
    def correlate(total, u):
        for lag in range(20):
            total += u[:200] * u[lag : lag + 200]

    compared(correlate, lambda: (np.zeros((200, 200)), np.random.default_rng(0).random((220, 200))), calls=1)
