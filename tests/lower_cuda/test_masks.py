"""Selections on the host harness: predicated stores, reductions and compaction."""

import numpy as np
import pytest

import lazyt as lt
from tests.lower_cuda.placing import placed
from tests.support import assert_same, counted

pytestmark = pytest.mark.cpu_only  # these bring their own GPU

A = np.random.default_rng(0).integers(-99, 99, (61, 83)).astype(np.float32)


def test_stores_and_reductions_are_kernels(cupy):
    def program(x):
        x[x > 0] = x[x > 0] * 2 + 1
        return x, x[x < 9].mean(), x[x < 9].max()

    with counted() as work:
        results = lt.eval(*program(placed(cupy, A)))
    assert work.fallbacks == 0
    for result, expected in zip(results, program(A.copy()), strict=True):
        assert_same(result, expected, ulps=1)


@pytest.mark.parametrize("least", [-100, 0, 95, 100])
def test_compaction(cupy, least):
    def program(x):
        return (x.T + x[0, 0])[least < x.T], (x > 9)[x > least], *np.nonzero(x > least)

    with counted() as work:
        results = lt.eval(*program(placed(cupy, A)))
    assert work.fallbacks == 0
    for result, expected in zip(results, program(A), strict=True):
        assert_same(result, expected)
