"""The pool of host memory."""

import gc
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lazyt as lt
from lazyt.runtime import buffers
from lazyt.runtime.buffers import allocate, empty_cache, pool
from tests import children, harness
from tests.support import assert_same
from tests.system.test_resources import VERSION_2

pytestmark = pytest.mark.cpu_only

MIB = 1 << 20


@pytest.fixture(autouse=True)
def fresh_pool(monkeypatch):
    monkeypatch.setattr(pool, "limit", pool.limit)
    monkeypatch.setattr(pool, "_pressed", False)
    pool.shrink(0)


@pytest.fixture
def allocated():
    """The MiB that have been allocated and not freed since the test began. NumPy reports its own."""
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0] / MIB
    tracemalloc.stop()


def test_memory_returns_to_the_pool_only_when_its_last_array_dies():
    array = (lt.ones(12345) * 2).numpy()[5:]
    address = array.ctypes.data - 40
    gc.collect()
    assert address % 64 == 0
    other = (lt.ones(12345) * 3).numpy()
    assert other.ctypes.data != address and (array == 2).all()
    del array
    assert pool.held > 12345 * 8
    assert (lt.ones(12345) * 4).numpy().ctypes.data == address


@pytest.mark.parametrize("sizes", [range(100_000, 9_000_000, 100_000), [64] * 22_000], ids=["large", "tiny"])
def test_the_pool_has_a_cap(allocated, sizes):
    pool.limit = 4 * MIB
    alive = [allocate(size) for size in sizes]
    assert allocated() > 8
    del alive
    assert 2 < allocated() < 4.5


def test_a_limit_of_zero_switches_the_pool_off(allocated):
    early = allocate(4 * MIB)
    pool.limit = 0
    del early
    allocate(4 * MIB)
    assert pool.held == 0 and allocated() < 1


def test_empty_cache_releases_the_pool_and_nothing_else(allocated):
    kept, _ = allocate(2 * MIB), allocate(8 * MIB).address
    assert allocated() > 10
    empty_cache()
    assert 2 < allocated() < 3 and kept.nbytes == 2 * MIB
    allocate(8 * MIB)
    assert allocated() > 10  # and it fills again


def test_empty_cache_releases_the_pool_of_a_gpu_in_use(monkeypatch):
    calls = []
    cupys = type("Pool", (), {"free_all_blocks": lambda _: calls.append("freed")})
    with harness.installed():
        monkeypatch.setattr(sys.modules["cupy"], "get_default_memory_pool", cupys, raising=False)
        lt.gpu.check()
        empty_cache()
    assert calls == ["freed"]


@pytest.mark.parametrize("who", ["machine", "container"])
def test_the_pool_gives_way_under_pressure_and_then_recovers(system, allocated, who):
    def leave(spare):
        machine, container = (spare, 1024) if who == "machine" else (1024, spare)
        files = {"cg/pod/memory.max": f"{1024 * MIB}", "cg/pod/memory.current": f"{(1024 - container) * MIB}"}
        system(VERSION_2 | files | {"proc/meminfo": f"MemAvailable: {machine * 1024} kB"})

    leave(1000)
    allocate(40 * MIB), allocate(48 * MIB)
    assert allocated() > 88
    leave(150)
    allocate(32 * MIB)
    assert allocated() < 1
    leave(1000)
    allocate(32 * MIB)
    assert allocated() > 32


def test_a_loop_that_only_reuses_its_blocks_notices_pressure_too(system, allocated, monkeypatch):
    allocate(16 * MIB), allocate(24 * MIB)
    system({"proc/meminfo": "MemAvailable: 1024 kB"})
    monkeypatch.setattr(buffers, "CHECK_SECONDS", 0)
    allocate(16 * MIB)
    assert allocated() < 1


def test_a_containers_limit_sets_the_cap_and_refuses_what_it_could_not_hold(system):
    system(VERSION_2 | {"cg/pod/memory.max": f"{800 * MIB}", "proc/meminfo": "SwapTotal: 0 kB"})
    assert buffers._Pool().limit == 100 * MIB
    with pytest.raises(MemoryError, match=r"cannot allocate 1.0 GiB: this process may use 0.8 GiB"):
        allocate(1024 * MIB)


@pytest.mark.parametrize("size", [1 << 44, (1 << 60) - 1])
def test_an_impossible_allocation_is_a_memory_error_and_work_goes_on(size):
    x = lt.asarray(np.array([3.0]))
    huge = lt.broadcast_to(x, (size,)) * 2
    for attempt in (huge.eval, huge.numpy, lambda: lt.eval(x + 1, huge), lambda: lt.empty(size).numpy()):
        with pytest.raises(MemoryError):
            attempt()
    x += 1  # the expression that could not be stored still reads this
    assert_same(huge[:3].copy(), np.full(3, 6.0))
    assert_same(x * 2, np.array([8.0]))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_pool_is_given_up_before_an_allocation_fails():
    code = """
        import resource
        from lazyt.runtime.buffers import allocate, pool
        pool.limit = 1 << 30
        allocate(300 << 20)
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (100 << 20), -1))
        print(allocate(256 << 20).nbytes >> 20)
    """
    assert children.run(code) == "256"


def test_a_finalizer_in_a_cycle_still_has_its_tensors():
    seen = []

    class Owner:
        def __init__(self, tensor):
            self.tensor, self.cycle = tensor, self

        def __del__(self):
            others = [lt.zeros(777).eval() for _ in range(3)]
            seen.append((float(self.tensor.sum()), len(others)))

    Owner(lt.ones(777).eval())
    gc.collect()
    assert seen == [(777, 3)]


def test_no_block_is_handed_out_twice_while_threads_take_return_and_trim():
    pool.limit, owners = 40_000, {}

    def work(number):
        for turn in range(1500):
            held = [allocate(1000 + 500 * (turn % 3)) for _ in range(4)]
            assert all(owners.setdefault(each.address, each) is each for each in held)
            for each in held:
                del owners[each.address]
            if turn % 50 == number:
                empty_cache()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as executor:
            list(executor.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
