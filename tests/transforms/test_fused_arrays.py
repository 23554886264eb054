"""Arrays of every layout and origin under the decorator: masks, overlaps, maps of files, and lifetimes."""

import gc
import weakref
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support import assert_same, random_array
from tests.transforms.fused_support import LARGE, assert_alike, compared, defined, fused, launches, ramp

pytestmark = pytest.mark.cpu_only


def unaligned(array):
    copy = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), 1)
    copy[...] = array
    return copy


def read_only(array):
    array.flags.writeable = False
    return array


LAYOUTS = {
    "C": lambda a: a,
    "Fortran": np.asfortranarray,
    "reversed": lambda a: a[::-1, ::-1],
    "strided": lambda a: np.repeat(a, 2, 1)[:, ::2],
    "broadcast": lambda a: np.broadcast_to(a[0], a.shape),
    "unaligned": unaligned,
    "read-only": read_only,
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "empty": lambda a: a[:0],
}


def described(function, array):
    try:
        results = function(array)
    except ValueError as error:
        return str(error), array
    return [
        (each, each.size and each.strides, each.flags.writeable, each is array, np.shares_memory(each, array))
        for each in (*results, array)
    ]


@pytest.mark.parametrize(
    "body",
    [
        "return a * 2 + a, a.T - 1, (a + 1)[1:], a.max(1)",
        "a += a * 2; return a, a[1:]",
        "return a.reshape(-1), a.astype(float, copy=False), a.copy(), np.broadcast_to(a * 2, (2, *a.shape))",
        "a[a > 0] *= 2; return ()",
    ],
)
def test_one_function_given_every_layout_in_turn(body):
    plain = defined(f"def f(a): {body}").f
    decorated = fused(plain)
    assert launches(decorated, random_array((4, 5), float))
    for layout in LAYOUTS.values():
        got, wanted = (described(each, layout(random_array((4, 5), float))) for each in (decorated, plain))
        assert_alike(got, wanted)


def test_array_that_becomes_read_only_after_a_warm_call():
    @fused
    def f(x, y):
        x += 1
        y += x

    x, y = ramp(), ramp()
    f(x, y), f(x, y)
    with pytest.raises(ValueError, match="read-only"):
        f(x, read_only(y))
    assert_same(x, ramp() + 3)


def test_overlap_changes_from_call_to_call():
    def f(x, y):
        x += y * 2
        y -= x
        return x + y

    decorated = fused(f)
    for start in (50, 0, 1, 39, 40, 2, 3, 50, 0):
        lent, plain = ramp(), ramp()
        assert_same(decorated(lent[:40], lent[start:][:40]), f(plain[:40], plain[start:][:40]))
        assert_same(lent, plain)


def test_two_maps_of_one_file_overlap(tmp_path):
    def f(written, read):
        before = read * 2
        written += 1
        return before + read

    decorated = fused(f)
    assert launches(decorated, ramp(), ramp())
    for _ in range(2):
        ramp().tofile(tmp_path / "data")
        maps = [np.memmap(tmp_path / "data", float, mode) for mode in ("r+", "r")]
        assert_same(decorated(*maps), ramp() * 3 + 1)
        assert_same(decorated(*map(np.asarray, maps)), ramp() * 3 + 4)


def test_mapped_input_gives_numpys_types(tmp_path):
    ramp().tofile(tmp_path / "data")
    mapped = np.memmap(tmp_path / "data", float, "r")
    assert compared(lambda x: (x * 2 + 1, x[1:], x.max(), x.copy(), x.astype("f4")), lambda: [mapped])


def test_saving_over_a_mapped_input(tmp_path):
    @fused
    def f(path):
        np.save(path, np.load(path, mmap_mode="r") * 2 + 1)

    np.save(path := tmp_path / "data.npy", ramp(10_000))
    assert launches(f, path)
    assert_same(np.load(path), ramp(10_000) * 2 + 1)


MASKED = ["a[m] = b[m] * 2", "a[m] += 1", "a[m] = 0", "a[m] = np.abs(a[m] - b[m])", "m = b < 1; a[m] -= b[m]"]


def masked_arguments(size, share):
    chosen = np.random.default_rng(2).random(size) < share
    return lambda: [random_array(size, float), random_array(size, float, 1), chosen.copy()]


@pytest.mark.parametrize(("mode", "size"), [("always", 100), ("", LARGE // 2)])
@pytest.mark.parametrize("statement", MASKED)
def test_masks_fuse(statement, mode, size):
    assert compared(defined(f"def f(a, b, m): {statement}").f, masked_arguments(size, 0.5), mode)


@pytest.mark.parametrize("share", [0, 0.001])
def test_sparse_mask_is_left_to_numpy(share):
    assert not compared(defined(f"def f(a, b, m): {MASKED[0]}").f, masked_arguments(LARGE // 2, share), "")


@pytest.mark.parametrize(
    "body",
    [
        "t = a[m]; a[:] = 0; b[m] = t",
        "t = a[m]; t += 1; b[m] = t * 2; return t",
        "t = a[m]; m[:] = m[::-1]; b[m] = t",
        "a[m] = a[::-1][m]",
        "a[m[::-1]] = b[m]",
        "m[m] = a[m] > 0",
        "a[m] = b[m] - b[m].max()",
        "a[m] = np.arange(m.sum())",
        "c = a.astype(int); c[m] = b[m] * 9; return c",
        "c = np.outer(a, b); c[m] = 0; c[~m] *= 2; return c",
    ],
)
def test_masks_that_are_not_elementwise(body):
    compared(defined(f"def f(a, b, m): {body}").f, masked_arguments(100, 0.5))


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(("mode", "size"), [("always", 100), ("", 100), ("", LARGE // 2)])
@pytest.mark.parametrize(
    "body",
    [
        "return x * 2 + x * x",
        "return (x * 2 + x * x)[1:]",
        "return x.T * 2, x[1:]",
        "return np.sort(x * 2 + 1) * 2 + x",
        "x += x * 2 + 1",
        "box.y = box.x * 2 + 1",
        "return (lambda k: x * k + 1)(2)",
        "return [each * 2 + 1 for each in (x, x)]",
        "return x * 2 + x[1:]",
    ],
)
def test_no_array_outlives_the_call(body, mode, size, no_collector):
    f = fused(defined(f"def f(x, box): {body}").f, mode)
    for _ in range(3):
        box = SimpleNamespace(x=ramp(size))
        with suppress(ValueError):
            box.result = f(box.x, box)
        arrays = [each for each in vars(box).values() if isinstance(each, np.ndarray)]
        arrays += [each.base for each in arrays if isinstance(each.base, np.ndarray)]
        references = list(map(weakref.ref, arrays))
        del box, arrays
        assert all(reference() is None for reference in references)


def test_deleted_and_rebound_arrays_are_freed_at_once(no_collector):
    def f(make):
        x = make()
        y = x * 2 + 1
        references = weakref.ref(x), weakref.ref(y)
        del x
        y = np.sort(y)
        return [reference() is None for reference in references]

    assert compared(f, lambda: [ramp])


@pytest.mark.parametrize("mode", ["always", ""])
def test_resize_in_place(mode):
    def f():
        grown = np.zeros(3)
        grown.resize(5)
        return grown

    compared(f, tuple, mode)
