"""Fused beside unfused: the same results from fewer kernels and less memory. Times are only reported."""

import contextlib

import pytest

import lazyt as lt
from benchmarks.workloads import in_namespace
from benchmarks.workloads.standard import gelu, softmax, sqrt_abs_mul
from tests.support import assert_same, counted, random_array

SHAPE = (1024, 1024)
ARRAY = 4 * SHAPE[0] * SHAPE[1]
COLUMN = 4 * SHAPE[0]


def stencil(x):
    return (x[:-2] + x[1:-1] + x[2:]) / 3


def squared_error(x, y):
    return ((x - y) ** 2).sum()


# Unfused, the kernels and the bytes that they allocate.
WORKLOADS = {
    sqrt_abs_mul: (3, 3 * ARRAY),
    gelu: (5, 5 * ARRAY),
    stencil: (3, 3 * (ARRAY - 2 * COLUMN)),
    squared_error: (3, 2 * ARRAY + 4),
    softmax: (5, 3 * ARRAY + 2 * COLUMN),
}


@pytest.mark.parametrize("mode", ["fused", "unfused"])
@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.__name__)
def test_fusion(benchmark, workload, mode):
    build = in_namespace(workload, lt)
    inputs = [lt.asarray(random_array(SHAPE, "float32", seed)) for seed in range(build.__code__.co_argcount)]
    modes = {"fused": contextlib.nullcontext, "unfused": lt.unfused}

    def run(mode):
        with modes[mode]():
            result = build(*inputs).eval()
        result.device.synchronize()
        return result

    with counted() as work:
        result = run(mode)
    assert (work.launches, work.bytes_allocated) == (
        (1, result.nbytes) if mode == "fused" else WORKLOADS[workload]
    )
    benchmark.group = workload.__name__
    timed = benchmark.pedantic(run, (mode,), rounds=20, warmup_rounds=2)
    assert_same(timed, run("unfused" if mode == "fused" else "fused"))
