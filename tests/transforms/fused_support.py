"""What the tests of `lt.fused` share."""

import os
from types import SimpleNamespace
from unittest import mock

import numpy as np

import lazyt as lt
from tests.support import assert_same, counted

LARGE = 1 << 20  # float64 elements, with which a short region is compiled without renting


def fused(function, mode="always"):
    with mock.patch.dict(os.environ, LAZYT_FUSE=mode):
        return lt.fused(function)


def by_default(function):
    return fused(function, "")


def ramp(size=100):
    return np.arange(size, dtype=float)


def assert_alike(got, want):
    """The same types all the way down, and the same bits."""
    assert type(got) is type(want)
    if isinstance(want, dict):
        assert_alike(list(got.items()), list(want.items()))
    elif isinstance(want, tuple | list):
        for each, wanted in zip(got, want, strict=True):
            assert_alike(each, wanted)
    elif isinstance(want, np.ndarray | np.generic):
        assert_same(got, want)
    else:
        assert got == want


def launches(function, *args):
    with counted() as work:
        function(*args)
    return work.launches


def compared(function, make_arguments, mode="always", calls=3):
    """Calls it with and without the decorator, on arguments made anew. Gives the last call's launches."""
    decorated = fused(function, mode)
    for _ in range(calls):
        plain, lent = make_arguments(), make_arguments()
        with counted() as work:
            result = decorated(*lent)
        assert_alike(result, function(*plain))
        assert_alike(lent, plain)
    return work.launches


def defined(source, **variables):
    """The namespace in which `source` has run. Each has code of its own, which nothing has called yet."""
    scope = {"np": np, **variables}
    exec(source, scope)
    return SimpleNamespace(**scope)
