"""Starting a cluster, and watching what it does."""

import os
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
from distributed import Client, LocalCluster

import lazyt as lt
from tests.support import assert_same

WORKERS, MEMORY_LIMIT = 2, 400 << 20


@contextmanager
def local_client(workers=WORKERS, threads=2, **options):
    """Worker processes on the loopback interface. It is no one's default, so other tests never meet it."""
    with (
        mock.patch.dict(os.environ),  # which Dask changes for its children
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            memory_limit=MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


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
