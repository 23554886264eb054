"""What the tests of pandas and xarray in captured code share."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr

from tests.support import assert_same, counted
from tests.transforms.fused_support import assert_alike, defined, fused


def assert_labelled_alike(got, want, is_exact=True):
    """Also what the libraries' own comparisons leave out."""
    assert type(got) is type(want)
    if isinstance(want, tuple | list):
        for each, wanted in zip(got, want, strict=True):
            assert_labelled_alike(each, wanted, is_exact)
    elif isinstance(want, pd.Series):
        pd.testing.assert_series_equal(got, want, check_exact=is_exact, check_index_type=True)
        np.testing.assert_equal(got.attrs, want.attrs)
        assert type(got.name) is type(want.name)
    elif isinstance(want, pd.DataFrame):
        pd.testing.assert_frame_equal(got, want, check_exact=is_exact)
    elif isinstance(want, xr.DataArray):
        if not is_exact:
            xr.testing.assert_allclose(got, want)
            got = got.copy(data=want.data) if got.dtype == want.dtype else got
        xr.testing.assert_identical(got, want)
        assert _details(got) == _details(want)
    elif isinstance(want, xr.Dataset):
        xr.testing.assert_identical(got, want)
    elif isinstance(want, np.ndarray):
        assert_same(got, want)
        assert got.flags.writeable == want.flags.writeable
    else:
        assert_alike(got, want)


def _details(array):
    coordinates = [
        (name, each.dtype, each.encoding, type(each), [*each.attrs])
        for name, each in array.coords.variables.items()
    ]
    return array.dtype, type(array.data), array.encoding, [*array.attrs], coordinates, [*array.xindexes]


def outcome(function, args):
    """Its result, or the type of its exception."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*args)
    except Exception as error:
        return type(error)


def function_of(names, body):
    """`body` is an expression, or statements with a `return`."""
    body = body if "return" in body else f"return {body}"
    return defined(f"def function({', '.join(names)}): {body}", pd=pd, xr=xr).function


class Comparison:
    """Of one function, with the decorator and without."""

    def __init__(self, names, body, mode="always"):
        self.plain = function_of(names, body)
        self.decorated = fused(self.plain, mode)

    def launches(self, *args, is_exact=True):
        """Each is called on copies of the arguments, which must end up alike too."""
        plain, lent = _copies(args), _copies(args)
        with counted() as work:
            result = outcome(self.decorated, lent)
        assert_labelled_alike(result, outcome(self.plain, plain), is_exact)
        for each, wanted in zip(lent, plain, strict=True):
            if isinstance(wanted, pd.Series | pd.DataFrame | xr.DataArray | xr.Dataset | np.ndarray):
                assert_labelled_alike(each, wanted)
        return work.launches


def _copies(args):
    return [each.copy() if hasattr(each, "copy") else each for each in args]


def compared(body, is_exact=True, **arguments):
    """The launches of a call with these arguments."""
    return Comparison(arguments, body).launches(*arguments.values(), is_exact=is_exact)
