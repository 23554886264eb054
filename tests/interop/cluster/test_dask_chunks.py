"""Tensors as the chunks of a plain Dask array."""

from unittest import mock

import dask.array as da
import numpy as np
import pytest
from dask.sizeof import sizeof

import lazyt as lt
from tests.support import assert_same, random_array

pytestmark = pytest.mark.cpu_only
A = random_array((12, 10), "float64")


def programs(x):
    return x * x + 1, x.sum(0), x.mean(), x.std(1), x[1:, ::2].T, x @ x.T, x.rechunk(7).reshape(-1), x + A


def test_chunks_stay_tensors():
    x = da.from_array(lt.asarray(A), chunks=(5, 4))
    results = da.compute(*programs(x), scheduler="threads")
    for got, want in zip(results, programs(da.from_array(A, chunks=(5, 4))), strict=True):
        assert isinstance(got, lt.Tensor)
        assert_same(got, want.compute(scheduler="sync"), rtol=1e-12)
    assert isinstance(lt.asarray(A) + x, da.Array)
    assert sizeof(lt.asarray(A)) == A.nbytes


def test_on_workers(client):
    x = da.from_array(A, chunks=(5, 4)).map_blocks(lt.asarray)
    result = client.compute(np.abs(x * 2).max(0)).result()
    assert isinstance(result, lt.Tensor)
    assert_same(result, np.abs(A * 2).max(0))
    assert_same(lt.asarray(x, device=lt.cluster(client)) + 1, A + 1)


def test_dasks_own_tasks_take_one_thread_on_a_worker(client):
    def threads(chunk):
        with mock.patch("lazyt.system.resources.cores", lambda: 8):
            return np.array([lt.get_num_threads()])

    one = da.ones(1).map_blocks(threads, meta=np.empty(0, int))
    assert client.compute(one).result().tolist() == [1]


def test_without_a_client_a_dask_array_is_computed_here():
    x = lt.asarray(da.from_array(A, chunks=5))
    assert x.device == lt.cpu
    assert_same(x, A)
