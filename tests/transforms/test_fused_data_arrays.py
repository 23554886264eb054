"""Arithmetic on DataArrays in captured code fuses where coordinates agree, and gives xarray's result."""

import numpy as np
import pytest
import xarray as xr

from tests.transforms.fused_support import by_default, fused, launches, ramp
from tests.transforms.labelled_support import Comparison, assert_labelled_alike, compared

pytestmark = pytest.mark.cpu_only


def field(name="t", **attrs):
    coordinates = {
        "lat": ("lat", [10.0, 20.0, 30.0], {"units": "degrees"}),
        "lon": [0, 90, 180],
        "area": (("lat", "lon"), ramp(9).reshape(3, 3)),
        "level": 850,
    }
    return xr.DataArray(ramp(9).reshape(3, 3), coordinates, ("lat", "lon"), name, attrs)


def dataset():
    return xr.Dataset({"t": field(units="K"), "u": field(units="m/s").T, "w": ("time", ramp(3))})


@pytest.mark.parametrize(
    "body",
    [
        "np.sqrt(ds.t**2 + ds['u'] ** 2)",
        "ds.u * 2 - ds.t",
        "ds.w * ds.t + 1",
        "ds.lat / 90 * ds.t - ds.t.lon + ds.t['area']",
        "ds.lat * 2",
        "ds.t * ds.level",
        "ds['z'] = ds.t * 2 + ds.u; return ds",
        "ds.t.values * 2 + (ds.u + 1).data - ds.w.to_numpy()",
        "np.where(ds.t > 2, ds.u * 2, ds.w)",
        "ds.t * np.arange(3) + 1",
        "t = ds.t; t += ds.u * 2 + 1; return ds",
    ],
)
def test_variables_broadcast_by_name_within_one_kernel(body):
    assert compared(body, ds=dataset()) == 1


@pytest.mark.parametrize(
    "other",
    [
        field().assign_coords(lat=[30.0, 20.0, 10.0]),
        field().assign_coords(level=500),
        field().assign_coords(area=field().area * 2),
        field().isel(lat=0),
        field().isel(lat=[0]).drop_vars(["lat", "area"]),
        field().stack(cell=["lat", "lon"]),
        field().astype(complex),
        field().variable,
        dataset(),
    ],
    ids=lambda each: type(each).__name__,
)
def test_other_operands_go_to_xarray_and_do_not_spoil_later_calls(other):
    comparison = Comparison("ab", "a + b")
    assert comparison.launches(field(), other) == 0
    assert comparison.launches(field(), field("u")) == 1
    assert comparison.launches(field(), other) == 0


def test_dask_arrays_stay_dask_arrays():
    pytest.importorskip("dask.array")
    comparison = Comparison("ab", "a * b + 1")
    assert [comparison.launches(field(), other) for other in (field().chunk(), field())] == [0, 1]


def test_options_are_followed_from_call_to_call():
    comparison = Comparison("abc", "a * 2, a + b, np.maximum(a, b), -a * c")
    operands = field(units="K", source="model"), field("u", units="m/s"), xr.DataArray(ramp(2), dims="time")
    for options in [{}, {"keep_attrs": True}, {"keep_attrs": False}, {"arithmetic_join": "exact"}, {}]:
        with xr.set_options(**options):
            assert comparison.launches(*operands)
    with xr.set_options(arithmetic_broadcast=False):
        comparison.launches(*operands)


def test_each_call_has_its_own_coordinates():
    comparison = Comparison("ab", "a * b + 1")
    for level in range(3):
        moved = field().assign_coords(level=level, lat=ramp(3) + level)
        assert comparison.launches(moved, moved.lon) == comparison.launches(moved.lon, moved) == 1


@pytest.mark.parametrize("body", ["a * 2 + 1", "a.lon * a"])
def test_a_result_is_writable_and_shares_only_its_coordinates_memory(body):
    operand, decorated = field(units="K"), Comparison("a", body).decorated
    first = decorated(operand)
    want = first.copy()
    assert np.shares_memory(first.area.data, operand.area.data)
    first[0] = -1
    first.attrs["units"] = first.lat.attrs["units"] = "changed"
    del first.coords["level"]
    assert_labelled_alike(operand, field(units="K"))
    assert_labelled_alike(decorated(operand), want)


def test_a_write_to_the_values_comes_in_its_turn():
    assert compared("b = a * 2; a.values[0] = 7; a.area.data[0] = 7; return b + a + c", a=field(), c=field())


def test_a_file_is_read_only_when_its_values_are_needed(tmp_path):
    dataset().to_netcdf(path := tmp_path / "fields.nc", engine="scipy")
    with xr.open_dataset(path, engine="scipy") as opened:
        first = fused(lambda ds: ds.u.isel(lat=0))(opened)
        assert "9 values with" in repr(opened.u.variable)
        assert_labelled_alike(first, opened.u.isel(lat=0))
        decorated = fused(lambda ds: ds.t * 2 + ds.u)
        assert launches(decorated, opened) == 1
        assert_labelled_alike(decorated(opened), opened.t * 2 + opened.u)


def test_small_arrays_give_the_same_without_kernels():
    def function(ds):
        return ds.t * np.cos(ds.lat) / ds.u

    decorated = by_default(function)
    assert sum(launches(decorated, dataset()) for _ in range(3)) == 0
    assert_labelled_alike(decorated(dataset()), function(dataset()))
