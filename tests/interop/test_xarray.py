"""xarray over tensors gives what it gives over NumPy's arrays."""

import numpy as np
import pytest
import xarray as xr

import lazyt as lt
from tests.support import counted, fused_result, random_array

POINTS = {"time": xr.DataArray([1, 3, 3], dims="point"), "place": xr.DataArray([0, 2, 1], dims="point")}


def field(wrap):
    values = random_array((8, 3), "float64")
    values[3, 2] = np.nan
    return xr.DataArray(wrap(values), coords={"time": np.arange(8) ** 2, "place": list("abc")})


def assert_equal(program):
    got = program(field(lt.asarray))
    assert isinstance(got.data, lt.Tensor)
    xr.testing.assert_allclose(got.as_numpy(), program(field(np.asarray)), rtol=1e-12)


LAZY = {
    "ufuncs": lambda a: np.sqrt(abs(a)) * a + 1,
    "a tensor before labels": lambda a: np.maximum(a.data[0], a),
    "anomaly": lambda a: (a - a.mean("time")) / a.std("time"),
    "sum": lambda a: a.sum("time", min_count=8),
    "slices": lambda a: a.isel(time=slice(2, 6), place=1),
    "lists": lambda a: a.isel(time=[1, 3], place=[0, 2]),
    "points": lambda a: (a * 2).isel(POINTS),
    "where": lambda a: a.where(a > 0).fillna(-1),
    "shift": lambda a: a.shift(time=1) - a.roll(time=2),
    "rolling": lambda a: a.rolling(time=3).mean(),
    "coarsen": lambda a: a.coarsen(time=4).max(),
    "groupby": lambda a: a.groupby(a.time % 2).mean(),
    "concat": lambda a: xr.concat([a, -a], "copy").transpose("place", ...),
    "reindex": lambda a: a.reindex(time=[1, 2, 4]),
    "integrate": lambda a: a.integrate("time"),
}
EAGER = {
    "median": lambda a: a.median("time"),
    "cumsum": lambda a: a.cumsum("time"),
    "idxmax": lambda a: a.idxmax("time"),
    "weighted": lambda a: a.weighted(abs(a.fillna(0))).mean("time"),
    "differentiate": lambda a: a.differentiate("time"),
}


@pytest.mark.parametrize("name", LAZY)
def test_stays_lazy(name, device):
    a = field(lt.asarray)
    with counted() as work:
        LAZY[name](a)
    index_checks = {} if device is lt.cpu else {"lists": 2, "points": 2, "groupby": 3, "reindex": 1}
    assert (work.launches, work.fallbacks) == (index_checks.get(name, 0), 0)
    assert_equal(LAZY[name])


@pytest.mark.parametrize("name", EAGER)
def test_gives_a_tensor(name):
    assert_equal(EAGER[name])


def test_an_expression_is_one_kernel():
    fused_result(LAZY["ufuncs"](field(lt.asarray)).data)


@pytest.mark.parametrize("key", [{"time": 1}, {"time": [1, 2], "place": [0, 1]}, POINTS])
def test_assignment(key):
    def assigned(a):
        a[key] = 0
        return a

    assert_equal(assigned)


def test_other_arrays_keep_xarrays_own_adapter():
    class Portable:
        __array_namespace__ = None

    assert type(xr.core.indexing.as_indexable(Portable())) is xr.core.indexing.ArrayApiIndexingAdapter
