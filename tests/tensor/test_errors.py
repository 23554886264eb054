"""Bad input raises NumPy's exception at that line, names what was wrong, and changes nothing."""

import re

import numpy as np
import pytest

import lazyt as lt
from tests.support import assert_same

# The statement, and part of our message. NumPy itself supplies the exception's type.
LIKE_NUMPY = [
    ("x + xp.ones(4)", "add(int32[2, 3], float64[4])"),
    ("xp.where(x > 0, x, xp.ones(4))", "where("),
    ("x += xp.ones((5, 2, 3), 'int32')", "add"),
    ("x += 0.5", "add: cannot cast the result float64[2, 3] to int32[2, 3]"),
    ("x /= 2", "divide"),
    ("x + 2**40", "add(int32[2, 3], int)"),
    ("x ** -1", "pow("),
    ("x **= x - 3", "pow("),
    ("(x > 0) - (x > 1)", "subtract(bool[2, 3], bool[2, 3])"),
    ("~(x / 2)", "bitwise_invert(float64[2, 3])"),
    ("xp.sqrt(x, out=x)", "sqrt"),
    ("xp.add(x, 1, out=x[0])", "add"),
    ("xp.add(x, 1, out=[1])", "out must be"),
    ("xp.add(x)", "add() takes 2"),
    ("x[2]", "index 2 is out of bounds for axis 0 with size 2"),
    ("(x + 1)[0, -4]", "index -4"),
    ("x[0, 0, 0]", "too many indices"),
    ("x[..., ...]", "ellipsis"),
    ("x[::0]", "zero"),
    ("x[1.0]", "indices"),
    ("x[0.0:]", "integer"),
    ("x[[0, 5]] = 1", "index 5"),
    ("x[0] = xp.ones(4)", "could not broadcast"),
    ("x[0, 0] = xp.ones(3)", "sequence"),
    ("x[0] = 2**40", "out of bounds"),
    ("x[0] = float('nan')", "NaN"),
    ("x.sum()[...] = 1", "scalar"),
    ("xp.broadcast_to(x, (2, 2, 3))[0] = 1", "read-only"),
    ("xp.broadcast_to(x, (3, 3))", "broadcast_to(int32[2, 3])"),
    ("x.sum(axis=2)", "sum(int32[2, 3]): axis 2 is out of bounds"),
    ("x.mean(axis=(0, -2))", "repeated axis"),
    ("x.max(axis=1.0)", "integer"),
    ("x.argmax(axis=(0, 1))", "tuple"),
    ("x[:0].max()", "max(int32[0, 3])"),
    ("x[:0].argmin(axis=0)", "argmin"),
    ("x.sum(axis=0, out=x)", "sum"),
    ("x.reshape(4)", "cannot reshape array of size 6"),
    ("x.reshape(-1, -1)", "one unknown"),
    ("x.T.reshape(6, copy=False)", "copy"),
    ("x.transpose(0, 0)", "repeated axis"),
    ("x.transpose(0, 2)", "axis 2"),
    ("x.squeeze(0)", "squeeze"),
    ("x.astype('int8', casting='safe')", "astype"),
    ("x.astype('no such')", "not understood"),
    ("xp.zeros(-1)", "negative"),
    ("xp.zeros(2.5)", "integer"),
    ("xp.zeros((2**40, 2**40))", "too big"),
    ("xp.full(3, 300, 'uint8')", "out of bounds"),
    ("xp.arange(0, 5, 0)", "step"),
    ("xp.arange(float('nan'))", "length"),
    ("xp.linspace(0, 1, -1)", "negative"),
    ("bool(x)", "ambiguous"),
    ("float(x)", "0-dimensional"),
    ("len(x.sum())", "len()"),
]


@pytest.mark.parametrize(("statement", "message"), LIKE_NUMPY, ids=[statement for statement, _ in LIKE_NUMPY])
def test_errors_are_numpys(statement, message):
    values = np.arange(6, dtype="int32").reshape(2, 3)
    with pytest.raises(Exception) as numpys:
        exec(statement, {"xp": np, "x": values.copy()})
    public = next(kind for kind in numpys.type.__mro__ if kind.__module__ in ("builtins", "numpy.exceptions"))
    x = lt.asarray(values.copy())
    with pytest.raises(public, match=re.escape(message)):
        exec(statement, {"xp": lt, "x": x})
    assert_same(x, values)


UNSUPPORTED = {
    "masked": np.ma.masked_array([1.0, 2.0], [True, False]),
    "object": np.array([1, None]),
    "string": np.array(["1", "2"]),
    "date": np.array(["2020-01-01"] * 2, "datetime64[D]"),
}


@pytest.mark.parametrize("kind", UNSUPPORTED)
def test_unsupported_arrays_say_so(kind):
    array, x = UNSUPPORTED[kind], lt.ones(2)
    attempts = [
        lambda: lt.asarray(array),
        lambda: lt.asarray(array, "float64"),
        lambda: x + array,
        lambda: lt.add(x, array),
        lambda: lt.sum(array),
        lambda: x.__setitem__(..., array),
    ]
    for attempt in attempts:
        with pytest.raises(TypeError, match=kind):
            attempt()


@pytest.mark.cpu_only
def test_read_only_memory_is_never_written():
    x = lt.asarray(np.frombuffer(bytes(24)))
    assert not x[1:].numpy().flags.writeable
    for statement in ("x[0] = 1", "x += 1", "lt.exp(x, out=x)", "x.device[lt.cpu] = 1", "x[[0]] = 1"):
        with pytest.raises(ValueError, match="read-only"):
            exec(statement, {"lt": lt, "x": x})


def test_an_impossible_allocation_is_a_memory_error():
    x = lt.ones(3)
    with pytest.raises(MemoryError):
        (x[:, None] + lt.zeros(2**55)).eval()
    assert float(x.sum()) == 3


def test_bad_settings_and_arguments():
    with pytest.raises(ValueError, match="threads"):
        lt.set_num_threads(0)
    with pytest.raises(ValueError, match="unknown device 'tpu'"):
        lt.zeros(1, device="tpu")
    with pytest.raises(TypeError, match="takes tensors"):
        lt.eval(np.ones(2))
