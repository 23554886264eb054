"""A brief kernel's built-in launcher reads its arguments as `struct` would."""

import gc
import sys
from types import BuiltinFunctionType

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.cpu import compiler
from lazyt.lower_cpu import entries
from tests.lower_cuda.programs import planned
from tests.support import check

pytestmark = pytest.mark.cpu_only


@pytest.fixture
def scale():
    """Starts `y = x * number`, given the two addresses and the number."""
    (launch,) = planned([lt.asarray(np.ones(5)) * 3.0])
    run = lt.cpu.prepare(launch)
    assert type(run) is BuiltinFunctionType
    return run


def test_it_keeps_its_kernel_and_leaks_nothing(scale):
    compiler.load_kernel.cache_clear()
    gc.collect()
    x, y, number = np.arange(5.0), np.zeros(5), float(len("four"))
    references = sys.getrefcount(number)
    for _ in range(10):
        scale(x.ctypes.data, y.ctypes.data, number)
    assert y.tolist() == [0, 4, 8, 12, 16] and sys.getrefcount(number) == references


def test_a_bad_argument_raises_before_anything_is_written(scale):
    x, y = np.arange(5.0), np.zeros(5)
    with pytest.raises(TypeError):
        scale(x.ctypes.data, y.ctypes.data, "2")
    assert not y.any()


@pytest.mark.parametrize(("dtype", "number"), [("uint64", 2**64 - 1), ("int64", -(2**63)), ("bool", True)])
def test_scalars_at_the_ends_of_their_range(dtype, number):
    check(lambda xp, x: x ^ number, np.arange(5).astype(dtype))


def test_more_arguments_than_its_stack_holds():
    def program(xp, x):
        for number in range(entries.MAX_ARGUMENTS + 5):
            x = x + number / 7
        return x

    check(program, np.arange(5.0))
