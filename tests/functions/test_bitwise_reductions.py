"""`reduce` of the bitwise ufuncs, which has nothing in the package but a record each."""

import numpy as np
import pytest

import lazyt as lt
from tests.functions.test_reductions import CASES
from tests.support import DTYPES, FLOATS, assert_same, counted, fused_result

UFUNCS = [np.bitwise_and, np.bitwise_or, np.bitwise_xor]
EXACT = [dtype for dtype in DTYPES if dtype not in FLOATS]


def rare_bits(shape, axis, dtype):
    """So few bits are set that the results differ, and one lost element shows."""
    count = np.prod(shape) if axis is None else shape[axis]
    rng, width = np.random.default_rng(0), 8 * np.dtype(dtype).itemsize
    bits = np.uint64(1) << rng.integers(0, width, shape).astype("uint64")
    return (bits * (rng.random(shape) < min(0.4, (1 if dtype == "bool" else width / 2) / count))).astype(
        dtype
    )


def check_all(x, host, axis):
    def program(x):
        return np.bitwise_and.reduce(~x, axis), np.bitwise_or.reduce(x, axis), np.bitwise_xor.reduce(x, axis)

    with counted() as work:
        results = lt.eval(*program(x))
    assert work.fallbacks == 0
    for got, want in zip(results, program(host), strict=True):
        assert_same(got, want)


@pytest.mark.parametrize(
    ("case", "dtype"),
    [
        (case, dtype)
        for case in CASES
        for dtype in EXACT
        if case == "row" or dtype in ("bool", "int8", "uint64")
    ],
)
def test_every_schedule_and_dtype(case, dtype):
    shape, axis = CASES[case]
    host = rare_bits(shape, axis, dtype)
    check_all(lt.asarray(host), host, axis)


def test_it_fuses_with_its_operand():
    host = np.arange(100, dtype="int8")
    assert_same(fused_result(np.bitwise_or.reduce(lt.asarray(host) + 1)), np.int8(127))


MASK = np.arange(40).reshape(2, 20) % 7 == 0
CALLS = {
    "the first axis": lambda reduce, x: reduce(x),
    "keepdims": lambda reduce, x: reduce(x, (0, 1), keepdims=True),
    "no axes": lambda reduce, x: reduce(x, ()),
    "0-d": lambda reduce, x: reduce(x[0, 0, ...]),
    "initial": lambda reduce, x: reduce(x, 1, initial=77),
    "where": lambda reduce, x: reduce(x, 0, where=MASK),
    "narrower": lambda reduce, x: reduce(x, 1, "uint8"),
    "as bool": lambda reduce, x: reduce(x, 1, bool),
    "wider, where": lambda reduce, x: reduce(x, 0, "int64", where=MASK),
    "floats as integers": lambda reduce, x: reduce(x.astype("float32"), 0, "int32", where=MASK),
    "empty": lambda reduce, x: reduce(x[:0]),
    "empty, wider": lambda reduce, x: reduce(x[:0], dtype="uint64"),
    "empty, initial": lambda reduce, x: reduce(x[:0], initial=5),
    "out": lambda reduce, x: reduce(x, 1, out=x[:, 0].copy()),
    "wider out": lambda reduce, x: reduce(x, 0, out=x[0].astype("int32"), where=MASK),
    "wider out, empty": lambda reduce, x: reduce(x[:0], out=x[0].astype("int32")),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16"])
def test_numpys_arguments(call, dtype):
    host = (np.arange(40).reshape(2, 20) * 37 - 555).astype(dtype)
    with counted() as work:
        results = lt.eval(*(CALLS[call](ufunc.reduce, lt.asarray(host)) for ufunc in UFUNCS))
    assert work.fallbacks == 0
    for ufunc, result in zip(UFUNCS, results, strict=True):
        assert_same(result, CALLS[call](ufunc.reduce, host))


@pytest.mark.parametrize("ufunc", UFUNCS)
@pytest.mark.parametrize(
    ("error", "call"),
    [
        (TypeError, lambda reduce, x: reduce(x.astype("float16"))),
        (TypeError, lambda reduce, x: reduce(x.astype("float64")[:0])),
        (TypeError, lambda reduce, x: reduce(x.astype("complex64"))),
        (TypeError, lambda reduce, x: reduce(x, dtype="float32")),
        (TypeError, lambda reduce, x: reduce(x, out=x[0].astype("float64"))),
        (OverflowError, lambda reduce, x: reduce(x, initial=-1)),
        (np.exceptions.AxisError, lambda reduce, x: reduce(x, 2)),
    ],
)
def test_numpys_errors(ufunc, error, call):
    host = np.ones((3, 4), "uint8")
    for x in (host, lt.asarray(host)):
        with pytest.raises(error):
            call(ufunc.reduce, x)
