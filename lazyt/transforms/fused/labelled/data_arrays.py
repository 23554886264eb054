"""xarray's DataArrays: their dimensions, coordinates and attrs."""

import sys
from collections.abc import Hashable, Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

from lazyt.transforms.fused.labelled.library import Library, Sample, Times, frozen, is_numeric
from lazyt.transforms.fused.values import Boundary, Prologue, Real

_OPTIONS = ("keep_attrs", "arithmetic_join", "arithmetic_broadcast", "arithmetic_compat")


def _xarray() -> Any:
    return sys.modules["xarray"]


class _Axes(NamedTuple):
    owner: Any
    sizes: dict[Hashable, int]
    coordinates: dict[Hashable, Any]  # as variables
    indexes: Mapping[Hashable, Any]


class Xarray(Library):
    name, array_type, table_type = "xarray", "DataArray", "Dataset"
    value_attributes = ("values", "data")
    takes_smaller_arrays = True
    disagreement = "the coordinates differ, so xarray aligns them or drops some"
    times = Times(unary=2e4, operation=4.5e4, matching=3e5, reading=3e4, wrapping=8e4)

    def size_of(self, value: Any) -> int:
        return prod(value.shape if type(value).__name__ == self.array_type else value.sizes.values())

    def has_member(self, owner: Any, key: str | int) -> bool:
        variables = owner.variables if type(owner) is _xarray().Dataset else owner.coords.variables
        return type(key) is str and key in variables

    def array_of(self, labelled: Any) -> Any:
        return labelled.data if is_numeric(labelled.dtype) else None

    def attrs_of(self, labelled: Any) -> list[dict[Any, Any]]:
        return [labelled.attrs, *(each.attrs for each in labelled.coords.variables.values())]

    def description(self, labelled: Any) -> Hashable:
        if not is_numeric(dtype := labelled.dtype):
            raise Boundary("the DataArray does not hold real numbers, so xarray computes it")
        xarray, dims, variables = _xarray(), labelled.dims, labelled.coords.variables
        if len(set(dims)) < len(dims):
            raise Boundary("a dimension is repeated, which is left to xarray")
        indexes = labelled.xindexes
        if {*indexes} != {*variables} & {*dims} or not all(
            _is_default(indexes[name]) and variables[name].dims == (name,) for name in indexes
        ):
            raise Boundary("an index is more than one dimension's own coordinate, so xarray matches it")
        coordinates = [(name, each.dims, frozen(each.attrs)) for name, each in variables.items()]
        return dtype, dims, frozen(labelled.attrs), *coordinates, *map(xarray.get_options().get, _OPTIONS)

    def sample_of(self, labelled: Any) -> Any:
        coordinates = {
            name: (each.dims, np.zeros((1,) * each.ndim), each.attrs)
            for name, each in labelled.coords.variables.items()
        }
        values = np.ones((1,) * labelled.ndim, labelled.dtype)
        return _xarray().DataArray(values, coordinates, labelled.dims, attrs=labelled.attrs)

    def dims_of(self, labelled: Any) -> tuple[Hashable, ...]:
        return labelled.dims

    def axes_of(self, labelled: Any) -> Any:
        sizes = dict(zip(labelled.dims, labelled.shape, strict=True))
        return _Axes(labelled, sizes, dict(labelled.coords.variables), labelled.xindexes)

    def agree(self, axes: Any, other: Any) -> bool:
        return (
            _fits(axes, other)
            and _fits(other, axes)
            and all(
                _is_same_coordinate(name, axes, other)
                for name in axes.coordinates.keys() & other.coordinates.keys()
            )
        )

    def result_axes(self, prologue: Prologue, axes: list[Real], sample: Sample) -> list[Real]:
        return list(dict.fromkeys(axes))

    def wrapped(self, array: Any, sample: Any, name: Hashable, *axes: Any) -> Any:
        """The coordinates keep their memory, which the constructor would copy."""
        xarray, wanted, first = _xarray(), sample.coords.variables, axes[0]
        is_like_first = [*first.sizes] == [*sample.dims] and [*first.coordinates] == [*wanted]
        if is_like_first and type(first.owner.variable) is xarray.Variable:
            result = first.owner.copy(deep=False, data=array)
        else:
            sources = {key: next(each for each in axes if key in each.coordinates) for key in wanted}
            variables = {key: each.coordinates[key].copy(deep=False) for key, each in sources.items()}
            indexes = {key: each.indexes[key] for key, each in sources.items() if key in each.sizes}
            bare = xarray.DataArray(array, dims=sample.dims)
            result = bare.assign_coords(xarray.Coordinates(variables, indexes))
        result.name, result.attrs, result.encoding = name, sample.attrs, sample.encoding
        for key, coordinate in result.coords.variables.items():
            coordinate.attrs = wanted[key].attrs
        return result


def _is_default(index: Any) -> bool:
    """By name, since xarray need not have imported the module that exports the class."""
    return type(index).__name__ == "PandasIndex" and type(index).__module__.startswith("xarray.")


def _fits(axes: _Axes, other: _Axes) -> bool:
    """Whether each of its dimensions means the same in the other, or nothing there."""
    return all(
        other.sizes[dim] == size if dim in other.sizes else dim not in other.coordinates
        for dim, size in axes.sizes.items()
    )


def _is_same_coordinate(name: Hashable, axes: _Axes, other: _Axes) -> bool:
    first, second = axes.coordinates[name], other.coordinates[name]
    if first is second:
        return True
    if first.dims != second.dims or first.dtype != second.dtype:
        return False
    if name in axes.sizes:
        return bool(axes.indexes[name].to_pandas_index().equals(other.indexes[name].to_pandas_index()))
    first, second = first.data, second.data
    if first is second:
        return True
    are_plain = type(first) is type(second) is np.ndarray and not first.dtype.hasobject
    return are_plain and np.array_equal(first, second, equal_nan=first.dtype.kind in "fmM")
