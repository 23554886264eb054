"""`lt.fused(device=...)`: what moves, and what other code sees."""

import contextlib
import statistics
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

import lazyt as lt
from tests import harness
from tests.support import assert_same, counted
from tests.transforms.python_programs import PROGRAMS

on_gpu = lt.fused(device="gpu")


def ramp(size):
    return np.arange(size, dtype=float)


@pytest.fixture
def moves(monkeypatch, device):
    """The bytes of each transfer to the device, and from it."""
    moves, kind = SimpleNamespace(there=[], back=[]), type(lt.gpu)
    from_host, to_host = kind.from_host, kind.to_host
    monkeypatch.setattr(
        kind, "from_host", lambda self, a, *rest: moves.there.append(a.nbytes) or from_host(self, a, *rest)
    )
    monkeypatch.setattr(
        kind, "to_host", lambda self, node: moves.back.append(node.form.nbytes) or to_host(self, node)
    )
    with harness.installed() if device is lt.cpu else contextlib.nullcontext():
        yield moves


@pytest.mark.parametrize("program", PROGRAMS)
def test_python_keeps_its_meaning(program, moves):
    assert on_gpu(program)() == program()


def test_each_argument_moves_once_and_only_changed_ones_return(moves):
    @on_gpu
    def f(x, y, again):
        for _ in range(3):
            x += y[:10] + np.ones(10)
        return x, again

    x, y = ramp(10), ramp(20)
    result = f(x, y, y)
    assert result[0] is x and result[1] is y
    assert sorted(moves.there) == [80, 160] and moves.back == [80]
    assert_same(x, ramp(10) * 4 + 3)


def test_temporaries_fuse_and_stay_there(moves):
    def f(x):
        parts = [abs(x.reshape(2, -1).T * each) for each in (1, 2)]
        return np.where(sum(parts) > len(x), parts[0].astype(x.dtype, copy=False), 0)

    with counted() as work:
        result = on_gpu(f)(ramp(10))
    assert (moves.there, moves.back, work.launches) == ([80], [80], 1)
    assert type(result) is np.ndarray and result.strides == f(ramp(10)).strides
    assert_same(result, f(ramp(10)))


def test_overlapping_arguments(moves):
    def f(x, y, column):
        x += 1
        column += 1
        return y + 1, y[1:]

    plain, lent = ramp(40), ramp(40)
    wanted = f(plain[:8], plain[11:3:-1], plain[15::10])
    results = on_gpu(f)(lent[:8], lent[11:3:-1], lent[15::10])
    assert len(moves.there) == 2 and np.shares_memory(results[1], lent)
    for got, want in zip([*results, lent], [*wanted, plain], strict=True):
        assert_same(got, want)


def test_writes_before_an_exception_come_back(moves):
    @on_gpu
    def f(x):
        x += 1
        return x + np.ones(3)

    x = ramp(10)
    with pytest.raises(ValueError, match="operands could not be broadcast"):
        f(x)
    assert_same(x, ramp(10) + 1)


def foreign_writes(x, state):
    x += 1
    np.lib.stride_tricks.as_strided(x)[0] = 7
    y = x * 2
    memoryview(y)[1] = -1.0
    return x + y


def foreign_reads(x, state):
    y = x * 2
    text = f"{y}"
    y += 1
    return text, statistics.fmean(y), list(y.flat), y.tobytes(), max(y), sorted(-y), [*(y + 1)], 3.0 in y


def generator_for_foreign_code(x, state):
    def doubles():
        for each in (1, 2):
            yield x * each
        x[0] = 9

    return np.array(list(map(np.ndarray.tolist, deque(doubles())))), statistics.fmean(
        (x * n)[1] for n in (1, 2)
    )


def captured_views(x, state):
    for row in range(12):
        state.table[row, 1:] += x[row]
    state.table[:, 0] *= 2
    state.kept = state.table.sum(axis=0)
    first, second = np.split(x * 1, 2)
    first += second
    first.view("int64")[0] = 0
    return first, second, np.ascontiguousarray(state.table[:, 0]), np.asarray(x) is x


def outputs(x, state):
    y = np.zeros((2, 12), order="F")
    np.add(x, 1, y[0])
    np.multiply(x, 2, out=y[1])
    x[x > 8] = -1
    np.copyto(state.table[0, :2], x[1:3])
    y.fill(y[1, 2]) if y.sum() < 0 else y.clip(0, 9, out=y)
    return y, y.max(), np.r_[x, 1], np.array(["a"]) == "a", x[:0] + 1


@pytest.mark.parametrize(
    "function", [foreign_writes, foreign_reads, generator_for_foreign_code, captured_views, outputs]
)
def test_it_ends_as_numpy_does(function, moves):
    def outcome(run):
        x, state = ramp(12), SimpleNamespace(table=ramp(120).reshape(12, 10))
        return run(x, state), x, vars(state)

    np.testing.assert_equal(outcome(on_gpu(function)), outcome(function))
    assert moves.there or function is generator_for_foreign_code
