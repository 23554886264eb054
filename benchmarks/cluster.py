"""A cluster's speed beside plain dask.array on the same workers, and what one task costs.

Needs the extras `dask` and `bench`, and about 8 GB of memory.
"""

import argparse
import os
import statistics
import time
from functools import partial
from types import SimpleNamespace

import dask.array as da
import numpy as np
from distributed import Client, wait
from scipy.special import erf
from tabulate import tabulate

import lazyt as lt

REPEATS = 3
PLAIN = SimpleNamespace(
    sqrt=da.sqrt, log=da.log, exp=da.exp, sin=da.sin, cos=da.cos, arcsin=da.arcsin, erf=erf
)


def haversine(xp, lat1, lon1, lat2, lon2):
    north = xp.sin((lat2 - lat1) * 0.5) ** 2
    east = xp.cos(lat1) * xp.cos(lat2) * xp.sin((lon2 - lon1) * 0.5) ** 2
    return [12742.0 * xp.arcsin(xp.sqrt(north + east))]


def black_scholes(xp, price, strike, years):
    def normal(d):
        return 0.5 + 0.5 * xp.erf(d * 0.5**0.5)

    spread = 0.3 * xp.sqrt(years)
    d1 = (xp.log(price / strike) + 0.065 * years) / spread
    discounted = strike * xp.exp(-0.02 * years)
    call = price * normal(d1) - discounted * normal(d1 - spread)
    return [call, call - price + discounted]


RANGES = {haversine: [(-0.7, 0.7)] * 4, black_scholes: [(10, 50), (10, 50), (0.2, 2)]}


def inputs(client, workload, size, chunk):
    """The chunks of one number are made together, so that they lie on one worker."""
    low, high = np.array(RANGES[workload]).T[..., None]
    table = low + (high - low) * da.random.default_rng(0).random((len(low), size), chunks=(-1, chunk))
    arrays = client.persist([row.map_blocks(np.array) for row in table])
    wait(arrays)
    return arrays


def plain(client, workload, arrays):
    results = client.persist(workload(PLAIN, *arrays))
    wait(results)
    return results


def ours(workload, arrays):
    results = workload(lt, *map(lt.asarray, arrays))
    lt.eval(*results)
    return results


def seconds(client, call):
    """From building the expression until the workers hold the results, which are then dropped."""
    held = len(client.who_has())
    start = time.perf_counter()
    results = call()
    elapsed = time.perf_counter() - start
    del results
    time.sleep(0.1)
    while len(client.who_has()) > held:  # Dask would reuse them
        time.sleep(0.05)
    return elapsed


def speed(client, size, chunks):
    rows = []
    for workload in RANGES:
        sample = inputs(client, workload, 1 << 18, 1 << 14)  # which also compiles
        for got, want in zip(ours(workload, sample), plain(client, workload, sample), strict=True):
            np.testing.assert_allclose(got.numpy(), want.compute(), rtol=1e-10, atol=1e-11)
        for chunk in chunks:
            arrays = inputs(client, workload, size, 1 << chunk)
            calls = partial(plain, client, workload, arrays), partial(ours, workload, arrays)
            samples = [[seconds(client, call) for call in calls] for _ in range(REPEATS)]
            theirs, own = map(statistics.median, zip(*samples, strict=True))
            rows.append([workload.__name__, f"2^{chunk}", theirs * 1e3, own * 1e3, theirs / own])
            del arrays, calls
    headers = ["workload", "chunk", "dask.array, ms", "lazyt, ms", "ratio"]
    print(tabulate(rows, headers, floatfmt=("", "", ".0f", ".0f", ".1f")))


def cost_per_task(client, count=1024):
    """On chunks so small that the kernel takes no time."""

    def clocks():
        return np.array(
            [
                time.thread_time(),
                client.run_on_scheduler(lambda: time.thread_time()),  # its thread also serves this client
                sum(client.run(lambda: time.process_time()).values()),
                time.perf_counter(),
            ]
        )

    arrays = inputs(client, haversine, count * 16, 16)
    samples = []
    for _ in range(REPEATS):
        before = clocks()
        seconds(client, partial(ours, haversine, arrays))
        samples.append((clocks() - before) / count * 1e3)
    names = ["client's processor", "scheduler's processor", "workers' processors", "elapsed"]
    rows = zip(names, np.median(samples, axis=0), strict=True)
    print(tabulate(rows, [f"haversine in {count} tasks", "ms a task"], floatfmt=".2f"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "tasks"])
    parser.add_argument("--size", type=int, default=26, help="elements, as a power of 2")
    parser.add_argument("--chunks", type=int, nargs="+", default=[20], help="likewise")
    options = parser.parse_args()
    workers = {"n_workers": os.cpu_count(), "threads_per_worker": 1}
    with Client(host="127.0.0.1", dashboard_address=None, **workers) as client:
        if options.what == "speed":
            speed(client, 1 << options.size, options.chunks)
        else:
            cost_per_task(client)


if __name__ == "__main__":
    main()
