"""Library calls that are split among the threads give NumPy's bits, layouts, errors and warnings."""

import os
import signal
import threading
import warnings

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.cpu import batches, sharing
from tests import needs
from tests.support import assert_same, random_array

pytestmark = pytest.mark.cpu_only


@pytest.fixture(autouse=True)
def shared(monkeypatch):
    """Small arrays are split too, among three threads. Has the number of pieces of each call."""
    rounds, threads = [], lt.get_num_threads()

    def share(*given):
        sharing.share(*given)
        rounds.append(min(len(each.items) for each in given))

    monkeypatch.setattr(batches, "WORTH_SPLITTING", 64)
    monkeypatch.setattr(batches, "share", share)
    lt.set_num_threads(3)
    yield rounds
    lt.set_num_threads(threads)


def split(function, *args, **keywords):
    assert batches.splittable_time(function, args)
    return batches.split(function, False, *args, **keywords)


def layouts(dtype):
    x = (random_array((27, 6, 35), "float64") * 9).round(1).astype(dtype)
    if x.dtype.kind == "c":
        x.imag = x.real[::-1]
    unaligned = np.frombuffer(b"." + x.tobytes(), dtype, offset=1).reshape(x.shape)
    swapped, repeated = x.astype(x.dtype.newbyteorder()), np.broadcast_to(x[:1], x.shape)
    return [x, x.T, x.transpose(1, 2, 0)[::-1, ::2], unaligned, swapped, repeated]


def assert_alike(got, want):
    assert (got.dtype, got.shape, got.strides, got.flags) == (
        want.dtype,
        want.shape,
        want.strides,
        want.flags,
    )
    assert got.tobytes() == want.tobytes()


CALLS = """
    fft.fft(); fft.ifft(12, 0, "ortho"); fft.rfft(n=51, axis=1); fft.irfft(); fft.hfft(axis=0); fft.ihfft()
    fft.fft2(); fft.ifftn(norm="forward"); fft.rfftn(); fft.irfftn(); fft.rfft2((8, 41), (2, 0)); fft.irfft2()
    fft.fft2((32, 32), (0, 2))
    sort(); sort(0, "stable"); argsort(axis=1); argsort(stable=True); partition([1, -2]); argpartition(2, 0)
    median(0); median(axis=(0, 2), keepdims=True); percentile(30, -1); ndarray.argsort(0)
    percentile(np.float32([5, 50]), axis=[1, 2], keepdims=True); quantile([[0.1, 0.9]], 1, method="nearest")
"""


@pytest.mark.parametrize(
    "call", [each.strip() for line in CALLS.strip().splitlines() for each in line.split(";")]
)
def test_bits_and_layouts_are_numpys(call, shared):
    name, _, arguments = call.partition("(")
    function, (args, keywords) = eval(f"np.{name}"), eval(f"(lambda *a, **k: (a, k))({arguments}")
    takes_complex = not any(word in name for word in ("rfft", "ihfft", "percentile", "quantile"))
    for dtype in ["float64", "float32", "float16", "int16", *["complex128"] * takes_complex]:
        for x in layouts(dtype):
            shared.clear()
            assert_alike(split(function, x, *args, **keywords), function(x, *args, **keywords))
            assert min(shared) > 1


def test_tensors_are_split_too(shared):
    x = random_array((40, 30), "float64")
    x[3, 4], x[5, :20] = np.nan, -0.0
    for function in (np.fft.rfft, np.sort, np.argsort, np.median, lambda x, axis: np.percentile(x, 10, axis)):
        shared.clear()
        got = function(lt.asarray(x.T), axis=0)
        assert shared
        want = function(x.T, axis=0)
        assert (got.numpy().tobytes(), got.numpy().strides) == (want.tobytes(), want.strides)


def test_sorting_in_place(shared):
    x, want = (random_array((40, 30), "float32") for _ in range(2))
    assert split(np.ndarray.sort, x[::2], 0) is want[::2].sort(0)
    assert split(np.ndarray.partition, x, 3) is want.partition(3)
    assert_same(x, want)
    assert len(shared) == 2


def test_outputs(shared):
    x = layouts("complex128")[0]
    want, out = np.fft.fft(x, axis=0), np.empty_like(x, order="F")
    assert split(np.fft.fft, x, axis=0, out=out) is out
    assert_same(out, want)
    reversed_self = x[:, :, ::-1]
    assert split(np.fft.fft, x, None, 0, None, reversed_self) is reversed_self
    assert_same(reversed_self, want)
    assert len(shared) == 2
    for dtype in ("float64", "float32"):
        got, want = np.empty((27, 6), dtype), np.empty((27, 6), dtype)
        assert split(np.median, x.real, -1, got) is got
        assert_same(got, np.median(x.real, -1, want))


@pytest.mark.parametrize(
    ("function", "args", "keywords"),
    [
        (np.fft.fft, (0,), {}),
        (np.fft.fft, (), {"axis": 3}),
        (np.fft.fft, (8,), {"n": 8}),
        (np.fft.fft, (), {"out": np.empty(3)}),
        (np.fft.fft2, (), {"norm": "none"}),
        (np.partition, (99,), {}),
        (np.sort, (), {"out": None}),
        (np.ndarray.sort, (), {"kind": "best"}),
        (np.ndarray.partition, (99,), {}),
        (np.percentile, (101, 0), {}),
        (np.median, ((0, 0),), {}),
    ],
)
def test_errors_are_numpys_and_change_nothing(function, args, keywords):
    x = layouts("float64")[0]
    with pytest.raises(Exception) as wanted:
        function(x, *args, **keywords)
    with pytest.raises(wanted.type) as raised:
        split(function, x, *args, **keywords)
    assert str(raised.value) == str(wanted.value)
    assert_same(x, layouts("float64")[0])


def test_warnings_are_numpys():
    x = np.ones((40, 8))
    x[-1] = np.inf

    def warnings_of(call):
        with warnings.catch_warnings(record=True) as caught, np.errstate(invalid="warn"):
            warnings.simplefilter("always")
            call(np.percentile, x, 40, 1), call(np.fft.fft, x)
        return [(str(each.message), each.filename, each.lineno) for each in caught]

    assert warnings_of(split) == warnings_of(lambda function, *args: function(*args)) != []
    with np.errstate(invalid="raise"), pytest.raises(FloatingPointError):
        split(np.percentile, x, 40, 1)


def test_the_workers_take_part():
    together, names = threading.Barrier(3, timeout=30), set()
    sharing.share(sharing.Round(lambda _: (together.wait(), names.add(threading.get_ident())), range(3)))
    assert len(names) == 3


def test_ctrl_c_waits_for_every_piece():
    done = []

    def work(item):
        if item == 2:
            signal.raise_signal(signal.SIGINT)
        done.append(item)

    with pytest.raises(KeyboardInterrupt):
        sharing.share(sharing.Round(work, range(9)))
    assert sorted(done) == [*range(9)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@needs.posix
def test_a_forked_child_starts_its_own_workers():
    x = layouts("float64")[0]
    want = split(np.sort, x)
    if not (child := os.fork()):
        try:
            signal.alarm(30)
            test_the_workers_take_part()
            os._exit(int(not np.array_equal(split(np.sort, x), want)))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
