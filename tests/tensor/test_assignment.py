"""Writes, and the promise that laziness cannot be seen."""

import operator
import pickle

import numpy as np
import pytest

import lazyt as lt
from lazyt.ir.ops import UFUNC_OPS
from lazyt.runtime import shortcuts
from tests.support import assert_same, check, counted, random_array


@pytest.mark.parametrize(
    "op", [op for op in UFUNC_OPS if op.operator and op.arity == 2 and not op.is_predicate]
)
def test_in_place_operators_allocate_nothing(op):
    dtype = "float32" if op.name == "divide" else "uint8"
    a, b = random_array(77, dtype), random_array(77, dtype, 1) % 5
    x, y = lt.asarray(a.copy()), lt.asarray(b)
    with counted() as work:
        assert getattr(operator, f"__i{op.operator}__")(x, y) is x
    assert (work.launches, work.bytes_allocated) == (1, 0)
    assert_same(x, op.typed_like(a, b))


@pytest.mark.cpu_only
def test_writes_land_in_borrowed_memory_at_once():
    a = np.zeros((2, 4))
    x = lt.asarray(a)
    x[0] = 1
    x.T[1] += 2
    np.add(x[1], 10, out=x[1])
    lt.sqrt(lt.full(2, 16.0), out=a[:, 3])
    assert a.tolist() == [[1, 3, 1, 4], [10, 12, 10, 4]]


@pytest.mark.cpu_only
def test_a_write_protects_readers_of_the_same_memory_through_another_tensor():
    a = np.arange(10.0)
    doubled, total = lt.asarray(a[2:]) * 2, lt.asarray(memoryview(a)).sum()
    alias = a
    alias += lt.ones(10)
    assert alias is a and a[0] == 1
    assert_same(doubled, np.arange(2.0, 10) * 2)
    assert float(total) == 45


def test_a_bare_array_is_not_borrowed():
    a = np.ones(5)
    pending = [
        lt.zeros(5) + a,
        a * lt.ones(5),
        lt.where(a > 0, a, 0),
        lt.asarray(a, copy=True),
        lt.full(5, a),
    ]
    pending += [lt.zeros(5), lt.zeros(5), lt.zeros((2, 5)).sum(axis=0) + np.broadcast_to(a[:1], 5)]
    pending[-2][...] = a
    pending[-3] += a
    a[:] = 9
    for each in pending:
        assert_same(each, np.ones(5))


def test_assigning_an_expression_of_the_target_allocates_nothing_and_keeps_its_value():
    a = random_array(100, "float64")
    x = lt.asarray(a.copy())
    value = x * 2
    tail = value[50:]
    with counted() as work:
        x[...] = value
    assert (work.launches, work.bytes_allocated) == (1, 0)
    x += 1
    value[0] = 7
    assert_same(x, a * 2 + 1)
    assert_same(value[1:], a[1:] * 2)
    assert_same(tail, a[50:] * 2)


def test_an_update_that_reads_its_target():
    def program(xp, x):
        step = x * 0.5
        x += step
        x -= x.max(axis=1, keepdims=True)
        x[...] = x / x.min(axis=1, keepdims=True)
        return x, step

    check(program, random_array((20, 50), "float32"))


def test_a_write_copies_its_old_values_rather_than_store_a_large_reader():
    a = random_array(1000, "float32")
    x = lt.asarray(a.copy())
    table = x[:, None] - x
    with counted() as work:
        x[...] = 0
    assert work.bytes_allocated <= 2 * a.nbytes
    assert_same(table, a[:, None] - a)


def test_a_write_leaves_unrelated_expressions_pending():
    x = lt.asarray(np.arange(100.0))
    low = x[:50] * 2
    with counted() as work:
        x[50:] = 1
    assert work.launches == 1 and len(lt.explain(low).kernels) == 1


def test_writes_to_a_pending_tensor_extend_it():
    x = lt.asarray(np.arange(9, dtype="float32"))
    with counted() as work:
        y = x * 2
        y += np.float64(0.1)
        y[:] = y * y
        y.eval()
    assert work.launches == 1
    assert_same(y, (np.arange(9) * 2 + 0.1).astype("float32") ** 2)


def test_many_pending_readers_of_one_array():
    def program(xp, x):
        rows = [x[number] * 2 for number in range(60)]
        for number in range(60):
            x[number] = number
        return [x, *rows[::7]]

    check(program, random_array((60, 5), "int32"))


@pytest.mark.cpu_only
def test_overlap_between_dtypes():
    a = np.arange(400, dtype=np.int32)
    want = a.view(np.int16)[:400].astype(np.int32)
    lt.asarray(a)[...] = lt.asarray(a.view(np.int16)[:400])
    assert_same(a, want)


def test_assignment_converts_and_broadcasts_as_numpy_does():
    def program(xp, x):
        x[0] = 2.9
        x[1] = [1, 2, 3]
        x[2:4] = xp.asarray([[[-1.5, 0.5, 7.0]]])
        x[4, 1] = xp.asarray([3.5, 1]).max()
        x[5] = np.int64(300) > 1
        x[0, 0] += 4
        return x

    check(program, np.zeros((6, 3), "int8"))


def test_device_assignment():
    a = random_array(50, "float32")
    x = lt.asarray(a)
    out, device = lt.empty_like(x), x.device
    with counted() as work:
        out.device[device] = x * 2
    assert (work.launches, work.bytes_allocated) == (1, a.nbytes)
    with counted() as work:
        out.device[device] += x
        out[10:].device[str(device)] -= 1
    assert (work.launches, work.bytes_allocated) == (2, 0)
    assert_same(out, a * 2 + a - (np.arange(50) >= 10))
    assert out.device(device).assign(5) is out
    assert_same(out, np.full(50, 5, "float32"))


@pytest.mark.cpu_only
def test_a_tensors_device_acts_as_the_device():
    device = lt.zeros(3).device
    assert device == lt.cpu and lt.cpu == device and device == "cpu" and device == lt.ones(1).device
    assert (hash(device), repr(device), str(device)) == (hash(lt.cpu), repr(lt.cpu), "cpu")
    assert pickle.loads(pickle.dumps(device)) is lt.cpu
    assert lt.ones(2, device=device).device == lt.cpu
    device.synchronize()
    with pytest.raises(TypeError):
        iter(device)


@pytest.mark.cpu_only
def test_an_assigned_expression_does_not_come_to_depend_on_more_memory():
    a = np.ones(100)
    x = lt.asarray(a)
    value = x[:50].sum() * lt.ones(100)
    x[...] = value
    a[99] = -5
    assert_same(value, np.full(100, 50.0))


def test_protecting_a_broadcast_copies_only_its_memory():
    x = lt.arange(1000.0).eval()
    table = lt.broadcast_to(x[::-1], (10**9, 1000)) * 2
    with counted() as work:
        x[0] = 3
    assert work.bytes_allocated == x.nbytes
    assert_same(table[77] + 0, np.arange(1000.0)[::-1] * 2)


def test_interleaved_but_disjoint_operands_are_updated_in_place():
    a = random_array((30, 20), "int32")
    x = lt.asarray(a.copy())
    with counted() as work:
        for each in (x, a):
            each[:, :10] += each[:, 10:]
            each[:, 0] *= each[:, 1]
            each[::2] = each[1::2]
    assert (work.launches, work.bytes_allocated) == (3, 0)
    assert_same(x, a)


@pytest.mark.cpu_only
def test_accumulating_large_bare_arrays_copies_none():
    total, term = lt.zeros(100_000), np.ones(100_000)
    with counted() as work:
        for _ in range(3):
            total += term
            term += 1
    assert work.bytes_allocated == term.nbytes
    assert_same(total, np.full(100_000, 6.0))


@pytest.mark.parametrize("shape", [(1000,), (64, 6), (40, 300)])
@pytest.mark.parametrize(
    "statement",
    [
        "x += np.roll(x, 1, 0)",
        "x[...] = np.roll(x, 1, -1) - x",
        "x += x[np.arange(len(x))[::-1]]",
        "x += np.concatenate([x[-2:], x[:-2]])",
        "x += np.pad(x, 1, 'edge')[(slice(-2),) * x.ndim]",
        "y = (x + np.roll(x, -1, 0)).T; x[...] = np.roll(x, 1, -1)",
    ],
)
def test_a_write_that_reads_its_target_both_in_place_and_shifted(shape, statement):
    a = random_array(shape, "int32")
    x = lt.asarray(a.copy())
    ours, theirs = ({"np": np, "x": each, "y": each} for each in (x, a))
    for _ in range(shortcuts.AFTER_RUNS + 2):
        for scope in (ours, theirs):
            exec(statement, scope)
        assert_same(x, a)
        assert_same(ours["y"], theirs["y"])
