import os

import pytest

from tests import children

pytestmark = [pytest.mark.slow, pytest.mark.cpu_only]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity masks")
@pytest.mark.parametrize("size", [1 << 17, 1 << 21])
def test_four_busy_processes_on_two_cores_do_not_collapse(size):
    """Workers that spun while others needed the core would multiply the CPU time of the same work."""
    code = f"""
        os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[:2]})
        x = lt.linspace(0, 1, {size}).eval()
        x.exp().eval()
        print(flush=True)
        input()
        start = time.process_time(), time.perf_counter()
        for _ in range({(1 << 29) // size}):
            x.exp().eval()
        print(time.process_time() - start[0], time.perf_counter() - start[1])
    """

    def seconds(threads):
        processes = [children.start(code, LAZYT_NUM_THREADS=threads) for _ in range(4)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            print(file=process.stdin, flush=True)
        cpu, wall = zip(*(map(float, children.finish(each).split()) for each in processes), strict=True)
        return sum(cpu), max(wall)

    unthreaded, threaded = seconds("1"), seconds("2")
    print(f"CPU and wall seconds: {unthreaded} with one thread each, {threaded} with two")
    assert threaded[0] < 1.5 * unthreaded[0] and threaded[1] < 3 * unthreaded[1]
