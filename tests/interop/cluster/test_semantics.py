"""Laziness stays invisible on a cluster, and what it lacks is an error at its line."""

import copy
import pickle
from unittest import mock

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr

import lazyt as lt
from tests.interop.cluster.support import compare, fetches, tasks_run
from tests.support import assert_same, random_array

A = random_array((50, 40), "float64")


@pytest.fixture
def x(cluster):
    return lt.asarray(A, device=cluster, chunks=((7, 43), (30, 10)))


def test_the_device(client, cluster, x):
    assert lt.cluster(client) is cluster and x.device == cluster != lt.cpu
    assert lt.zeros(3, device=str(cluster)).device == lt.ones_like(x).device == cluster
    assert x.to_device(cluster) is x
    assert_same(lt.asarray(A).to_device(cluster).to_device("cpu"), A)
    with lt.default_device(cluster):
        assert lt.asarray([1, 2]).device == lt.arange(3).device == cluster
    with pytest.raises(TypeError, match=r"takes a distributed\.Client, not str"):
        lt.cluster("scheduler")
    with pytest.raises(ValueError, match="chunks are for a cluster"):
        lt.asarray(A, chunks=5)
    with pytest.raises(ValueError, match="unable to avoid a copy"):
        lt.asarray(A, device=cluster, copy=False)
    with pytest.raises(ValueError, match="this tensor is on cpu"):
        lt.asarray(A).to_dask()


def test_expressions_keep_their_values_and_views_see_writes(cluster):
    def program(x, y):
        view, twin = x[1:, ::2], x.copy().eval()
        before, of_view, element, total = x * 2, view + 1, x[3, 3], x.sum(0)
        x += y
        between = x - 1
        x[...] = x[::-1] * y[0]
        x[x > 0] = 0
        pending = y * 3
        row, square = pending[2], pending[2] ** 2
        lt.subtract(pending, 1, out=pending)
        return x, view, twin, before, of_view, element, total, between, row, square

    compare(cluster, program, *(random_array((6, 5), "int64", seed) for seed in (1, 2)))


def test_readers_that_only_a_view_or_a_dask_array_holds_keep_their_values(client, x):
    shifted, exported, flat = (x * 2)[1:], (x + 1).to_dask(), x.T.reshape(-1)
    x -= x.max(0)
    x *= x
    assert_same(shifted, A[1:] * 2)
    assert_same(client.compute(exported).result(), A + 1)
    assert_same(flat, A.T.reshape(-1))
    assert_same(x, (A - A.max(0)) ** 2)


def test_arrays_are_copied_when_they_are_given(client, cluster, x):
    large, small, lazy = A.copy(), A[0].copy(), da.ones(40, chunks=15)
    results = lt.asarray(large, device=cluster), x + large, x + small, x + lazy
    exported = x.to_dask()
    large[...] = small[...] = lazy[:] = 0
    x.numpy()[...] = 0
    assert_same(x, A)
    x.fill(5)
    exported = client.compute(exported).result()
    for got, want in zip((*results, exported), (A, A + A, A + A[0], A + 1, A), strict=True):
        assert_same(got, want)
    assert x.to_dask().chunks == ((7, 43), (30, 10))


@pytest.mark.parametrize("pending", [False, True])
def test_a_write_through_a_view_is_refused(client, x, pending):
    x = x + 0 if pending else x
    writes = [
        lambda: x.__setitem__(slice(1, None), 0),
        lambda: x.__setitem__((0, 0), 0),
        lambda: x[:, ::-1].__iadd__(1),
        lambda: x.T.fill(0),
        lambda: lt.exp(x[0], out=x[1]),
    ]
    with tasks_run(client) as tasks:
        for write in writes:
            with pytest.raises(ValueError, match=r"cannot write through a slice .* on cluster"):
                write()
    assert tasks.count == 0
    assert_same(x, A)


def test_assignment_through_a_device(cluster, x):
    local = lt.zeros(A.shape)
    local.device[cluster] = x * 2
    assert_same(local, A * 2)
    x.device[cluster] = local[::-1] + 1
    x.device[lt.cpu] -= 3
    assert_same(x, A[::-1] * 2 + 1 - 3)


def test_errors_come_at_their_line(cluster, x):
    with pytest.raises(ValueError, match=r"operands are on cluster:\d+ and cpu"):
        x + lt.asarray(A)
    with pytest.raises(ValueError, match=r"operands are on cluster:\d+ and cpu"):
        x[...] = lt.asarray(A)
    with pytest.raises(ValueError, match="could not be broadcast"):
        x + x.T
    with pytest.raises(ValueError, match="negative integer powers"):
        2 ** x.astype("int32")
    with pytest.raises(IndexError, match="index 40 is out of bounds for axis 1"):
        x.index_fill_(1, [0, 40], 1)
    assert_same(x, A)


LACKING = {
    "sort": lt.sort,
    "matmul": lambda x: x @ x.T,
    "cumsum": lambda x: x.cumsum(),
    "mask": lambda x: x[x > 0],
    "gather": lambda x: x[[1, 2]],
    "scatter": lambda x: x.__setitem__([1, 2], 0),
    "concat": lambda x: lt.concat([x, x]),
    "roll": lambda x: lt.roll(x, 1),
    "NumPy's function": np.cov,
    "NumPy's ufunc": np.maximum.accumulate,
    "list": lambda x: lt.sum([x, x]),
    "pickle": pickle.dumps,
    "dlpack": np.from_dlpack,
    "jit": lt.jit(lambda x: x * 2),
    "jit that writes": lt.jit(lambda x: x.fill(1)),
    "fused on bare arrays": lambda x: lt.fused(device=x.device)(lambda a: a * 2)(A),
    "grad": lt.grad(lambda x: (x * x).eval().sum()),
}


@pytest.mark.parametrize("name", LACKING)
def test_what_it_lacks_is_refused_and_nothing_is_fetched(cluster, x, name):
    with fetches(cluster) as sizes, pytest.raises((TypeError, BufferError), match=r" on cluster:\d"):
        LACKING[name](x)
    assert max(sizes, default=0) <= 1


def test_looking_at_a_tensor_fetches_little(cluster, x):
    described = f"Tensor(shape=(50, 40), dtype=float64, device='{cluster}')"
    with fetches(cluster) as sizes:
        assert repr(x) == str(x * 2) == f"{x}" == described
        assert repr(x[0, :2]) == f"{repr(lt.asarray(A[0, :2]))[:-1]}, device='{cluster}')"
        assert (x.item(45), x.item(-1, 2), f"{x[1, 1]:.2f}") == (A.item(45), A[-1, 2], f"{A[1, 1]:.2f}")
        assert A[9, 9] in x and np.allclose(x, copy.deepcopy(x))
        assert "sqrt" in str(lt.explain(lt.sqrt(x).sum()))
        with pytest.raises(ValueError, match="size 1"):
            x.item()
    assert max(sizes) == 2


def test_numpys_hooks_and_decorated_functions(cluster, x):
    @lt.fused
    def centred(x):
        return np.where(x > 0, x, 0.0) - np.max(x, axis=0)

    with fetches(cluster) as sizes:
        results = centred(x), np.maximum(A[0], x), lt.vectorize(lambda v: v * v + 1)(x)
    assert not sizes and all(each.device == cluster for each in results)
    for got, want in zip(results, (centred.__wrapped__(A), np.maximum(A[0], A), A * A + 1), strict=True):
        assert_same(got, want)


def test_the_gradient_of_a_pending_expression(cluster):
    compare(cluster, lt.value_and_grad(lambda x: (lt.tanh(x) * x.T).max(0).sum()), A[:9, :9], rtol=1e-13)


def test_dask_arrays_in_and_out(client, cluster):
    source = da.from_array(A.astype(">f4"), chunks=((20, 0, 30), 40))
    with tasks_run(client) as tasks, client.as_current():
        x = lt.asarray(source)
        result = (x[1:] * 2).to_dask()
    assert tasks.count == 0 and x.device == cluster and isinstance(result, da.Array)
    assert_same(client.compute(result).result(), A.astype("f4")[1:] * 2)
    assert_same(client.compute(source - x).result(), np.zeros(A.shape, "f4"))
    assert lt.asarray(client.persist(source)).device == cluster
    assert lt.asarray(x + 1, chunks=(25, 10)).to_dask().chunks == ((25, 25), (10,) * 4)
    assert lt.asarray(source, "int8", device=cluster, chunks=10).to_dask().npartitions == 20
    assert_same(lt.asarray(source, device="cpu"), A.astype(">f4"))


@pytest.fixture
def held(client):
    """A Dask array on the workers, which may not be computed on the client."""
    with mock.patch.object(da.Array, "compute", side_effect=AssertionError("gathered")):
        yield client.persist(da.from_array(A, chunks=(30, 40)))


def test_a_bare_dask_array_stays_on_its_cluster(cluster, held):
    def program(d):
        made = lt.zeros_like(d), lt.asarray(xr.DataArray(d)), lt.stack([d, d])
        return *made, lt.abs(d), lt.add(A, d), lt.where(d > 0, d, 0), lt.max(d, 0), lt.clip(d, 0, 1)

    for got, want in zip(program(held), program(A), strict=True):
        assert got.device == cluster
        assert_same(got, want)


def test_a_bare_dask_array_is_refused_where_a_tensor_is(cluster, x, held):
    calls = [
        lambda: lt.sort(held),
        lambda: lt.matmul(held, held.T),
        lambda: lt.sum([A, held]),
        lambda: lt.asarray([[held]], device=cluster),
        lambda: x + [held],  # noqa: RUF005
        lambda: x[held > 0],
    ]
    for call in calls:
        with pytest.raises(TypeError, match=r"not available on cluster:\d"):
            call()
    x[held > 0] = 0
    assert_same(x, np.minimum(A, 0))


def test_dask_arrays_that_mislead(cluster):
    source = da.arange(10, chunks=5)
    with pytest.raises(ValueError, match="unknown size"):
        lt.asarray(source[source > 2], device=cluster)
    with pytest.raises(TypeError, match="masked"):
        lt.asarray(da.ma.masked_less(source, 2), device=cluster)
    short = lt.asarray(da.from_delayed(dask.delayed(np.ones)(3), (1000,), float), device=cluster)
    for read in (short.numpy, short.sum().eval):
        with pytest.raises(ValueError, match=r"has shape \(3,\), but its chunks say \(1000,\)"):
            read()


def test_a_write_that_fails_changes_nothing(cluster, x):
    broken = da.from_delayed(dask.delayed(int)("no number"), A.shape, float)
    with pytest.raises(ValueError, match="no number"):
        x += broken
    assert_same(x, A)
