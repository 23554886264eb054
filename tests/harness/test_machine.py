"""The harness must notice each kind of fault that it is trusted to rule out."""

import ctypes

import numpy as np
import pytest

from tests.harness import machine as host

pytestmark = pytest.mark.cpu_only

FAULTS = {
    "read_past_the_end": ("p[t] = p[t + 1];", "outside the arrays"),
    "write_before_the_start": ("p[t - 1] = 0;", "outside the arrays"),
    "misaligned_vector": ("if (t == 1) *(Four*)p = *(Four*)(p + t);", "misaligned"),
    "barrier_for_one_warp": ("if (t < 32) __syncthreads();", "divergent barrier"),
    "two_barriers": ("if (t < 32) __syncthreads();\nelse __syncthreads();", "divergent barrier"),
    "shuffle_for_some_lanes": ("if (t % 2) p[t] = __shfl_sync(~0U, t, 1);", "divergent barrier or shuffle"),
    "signed_overflow": ("p[t] = t * 0x7fffffff;", "signed overflow"),
    "long_shift": ("p[t] = 1U << t;", "undefined shift"),
    "conversion": ("p[t] = (int)(t * 1e30f);", "undefined conversion"),
    "past_shared_memory": ("__shared__ int s[8]; s[t] = t; p[t] = s[0];", "outside a local or shared"),
}
SOUND = {
    "read_the_second": "if (t == 0) p[0] = p[1] + 1;",
    "reverse": "__shared__ int s[64]; s[t] = t; __syncthreads();"
    "p[t] = __shfl_sync(~0U, s[63 - t], t % 32 ^ 1);",
    "race": "__shared__ int s; if (t == 0) s = 1; p[t] = s;",
}


@pytest.fixture(scope="module")
def run():
    bodies = {name: body for name, (body, _) in FAULTS.items()} | SOUND
    source = "struct alignas(16) Four { int word[4]; };\n" + "".join(
        f'extern "C" __global__ void __launch_bounds__(64) {name}(int* p) {{\n'
        f"int t = threadIdx.x; {body}\n}}\n"
        for name, body in bodies.items()
    )

    def run(name, order=host.FORWARDS, access=True):
        address = ctypes.c_void_p(host.machine().allocate(256, run))
        host.machine().allow(host.machine().view(address.value + 4, (1,), np.int32), access)
        host.machine().run(host.Function(library, name), ctypes.addressof(address), range(1), 64, order)
        return host.machine().view(address.value, (64,), np.int32).copy()

    library = host.load_kernels(host.build_kernels(source), run)
    return run


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_reported_and_the_next_kernel_runs(run, name):
    with pytest.raises(host.KernelFault, match=FAULTS[name][1]):
        run(name)
    assert run("reverse")[0] == 62


def test_read_only_memory_may_be_read_and_not_written(run):
    values = run("read_the_second", access=host.READ_ONLY)
    assert values[0] == values[1] + 1
    with pytest.raises(host.KernelFault, match="may only be read"):
        run("reverse", access=host.READ_ONLY)


@pytest.mark.parametrize("order", host.ORDERS)
def test_barriers_and_shuffles_work_in_any_order(run, order):
    assert run("reverse", order).tolist() == [63 - (thread ^ 1) for thread in range(64)]


def test_a_missing_barrier_shows_in_some_order(run):
    assert (run("race", host.FORWARDS) == 1).all()
    assert (run("race", host.BACKWARDS) != 1).any()
