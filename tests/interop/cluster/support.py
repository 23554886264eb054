"""Starting a cluster, and watching what it does."""

import os
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import dask
import numpy as np
from distributed import Client, LocalCluster

import lazyt as lt
from tests.support import assert_same

WORKERS, MEMORY_LIMIT = 2, 400 << 20
QUIET = {  # by default, workers spend processor time on watching themselves
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
}


@contextmanager
def local_client(workers=WORKERS, threads=2, memory_limit=MEMORY_LIMIT, **options):
    """Worker processes on the loopback interface. It is no one's default, so other tests never meet it."""
    with (
        mock.patch.dict(os.environ),  # which Dask changes for its children
        dask.config.set(QUIET),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def extra_worker(client, folder):
    """One more worker process, which imports from `folder` first."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address, "--name=extra"]
    command += ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    command += ["--no-nanny", "--nthreads=1"]
    environment = {**os.environ, "PYTHONPATH": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            client.wait_for_workers(WORKERS + 1, timeout=120)
            yield
        finally:
            client.retire_workers(names=["extra"], close_workers=False)
            process.kill()


def uneven(shape, seed=0):
    """Two to four chunks along each axis that is long enough."""
    rng = np.random.default_rng(seed)

    def widths(extent):
        count = min(max(extent - 1, 0), rng.integers(1, 4))
        cuts = np.sort(rng.choice(np.arange(1, extent), count, replace=False))
        return tuple(np.diff([0, *cuts, extent]).astype(int).tolist())

    return tuple(map(widths, shape))


def compare(cluster, program, *arrays, chunks=None, **tolerance):
    """`program` gives the same on the cluster, with each input chunked its own way, as on one machine."""
    chunks = chunks or [uneven(array.shape, seed) for seed, array in enumerate(arrays)]
    wanted = program(*(lt.asarray(array.copy("K")) for array in arrays))
    results = program(
        *(lt.asarray(array, device=cluster, chunks=each) for array, each in zip(arrays, chunks, strict=True))
    )
    if not isinstance(wanted, tuple | list):
        wanted, results = [wanted], [results]
    lt.eval(*results)
    for number, (got, want) in enumerate(zip(results, wanted, strict=True)):
        assert got.device == cluster
        assert_same(got, want, what=f"result {number}", **tolerance)


@contextmanager
def tasks_run(client):
    """Afterwards, `count` is how many tasks the workers ran."""

    def executed():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before, growth = executed(), SimpleNamespace()
    yield growth
    growth.count = executed() - before


@contextmanager
def fetches(cluster):
    """The sizes of the arrays that come to the client."""
    sizes, to_host = [], cluster.to_host
    with mock.patch.object(cluster, "to_host", lambda node: sizes.append(node.form.size) or to_host(node)):
        yield sizes
