import contextlib
import functools
import math
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest

import lazyt as lt
from lazyt.runtime import evaluate
from tests import harness
from tests.support import assert_same, counted, random_array
from tests.transforms.counting import traced

Pair = namedtuple("Pair", "low high")
WEIGHTS = np.ones(5)


def agree(function, make_arguments, **tolerance):
    """Call it three times on new values, beside NumPy, and compare results and arguments."""
    jitted = traced(lambda *args: function(lt, *args))
    for seed in range(3):
        arguments = make_arguments(seed)
        ours = [lt.asarray(each.copy()) if isinstance(each, np.ndarray) else each for each in arguments]
        for got, want in zip([*jitted(*ours), *ours], [*function(np, *arguments), *arguments], strict=True):
            assert_same(got, want, **tolerance)
    assert jitted.traces == 1


def test_a_replay_builds_no_graph_and_gives_fresh_outputs(monkeypatch):
    function = traced(lambda x, y: lt.sqrt(abs(x)) * y)
    a, b = random_array(50, "float32"), random_array(50, "float32", 1)
    x, y = lt.asarray(a), lt.asarray(b)
    first = function(x, y)
    with monkeypatch.context() as patch, counted() as work:
        patch.setattr(evaluate, "graph_to_run", None)
        second, third = function(y, x), function(y, x)
    assert (function.traces, work.launches, work.bytes_allocated) == (1, 2, 400)
    third[...] = 0
    assert_same(first, np.sqrt(abs(a)) * b)
    assert_same(second, np.sqrt(abs(b)) * a)


def test_floats_do_not_retrace_and_stay_weak():
    def function(xp, x, half, rate, typed):
        x[0] = rate
        scaled = x * (1 - rate / 2) + np.sqrt(rate) * typed
        return scaled, half * -rate, xp.where(x > rate, rate, x), xp.full(2, rate), x.clip(0, rate), rate**2

    agree(
        function,
        lambda n: (random_array(9, "float32", n), random_array(9, "float16", n), 0.1 + n, np.float32(n)),
    )


def test_everything_else_is_in_the_signature():
    function = traced(lambda x, n=1, *, name="": x * n + len(name))
    x = lt.arange(4).eval()
    calls = [(x,), (x, 2), (x, True), (x, 2.0), (x[::2],), (x[:3],), (x.astype("int8"),)]
    for arguments in calls * 2:
        assert_same(function(*arguments), arguments[0].numpy() * (*arguments, 1)[1])
    assert function(x, name="ab").tolist() == [2, 3, 4, 5] and function.traces == len(calls) + 1


def test_containers_keywords_and_numpy_arrays():
    function = traced(
        lambda data, *, scale: {"range": Pair(data["x"][0].min(), data["x"][1] * scale), "n": [3, None]}
    )
    for seed in range(3):
        a, b = random_array(5, "float64", seed), random_array(5, "int8", seed)
        result = function({"x": [a, b]}, scale=seed + 0.5)
        assert type(result["range"].low) is np.float64 and type(result["range"].high) is np.ndarray
        assert result["range"].low == a.min() and result["n"] == [3, None]
        assert_same(result["range"].high, b * (seed + 0.5))
    assert function.traces == 1


def test_temporaries_views_gathers_and_library_calls():
    def function(xp, x, index):
        scratch = xp.zeros((6, 6))
        scratch[1:] = x[:-1] * 2
        scratch[index] += xp.asarray([1, 2, 3, 4, 5, 6])
        product = (scratch @ x.T)[::-1]
        return product[index] - x.sum(axis=0), xp.sort(product).T, abs(xp.fft.fft(x) * 2j), x[2, 3], x[:0] + 1

    agree(function, lambda n: (random_array((6, 6), "float64", n).round(), np.array([n, -1])), rtol=1e-14)


def test_an_index_is_checked_in_every_call():
    function, x = lt.jit(lambda x, i: (x[i], x**i)), lt.arange(5).eval()
    function(x[:1], lt.asarray([0]))
    with pytest.raises(IndexError, match="index 7"):
        function(x[:1], lt.asarray([7]))
    with pytest.raises(ValueError, match="negative"):
        function(x[:1], lt.asarray([-1]))


def test_captured_arrays_are_read_afresh(monkeypatch):
    pending, holder, factor = lt.ones(5) * 1, SimpleNamespace(bias=np.zeros(5), tensor=lt.zeros(5)), 2
    function = lt.jit(lambda x: (x + np.exp2(WEIGHTS) + pending + holder.bias + holder.tensor) * factor)
    x = lt.zeros(5).eval()
    monkeypatch.setitem(globals(), "WEIGHTS", np.ones(5))
    assert function(x).tolist() == [6] * 5
    WEIGHTS[...] = 2
    pending += 10
    holder.bias += 100
    holder.tensor[...] = 1000
    assert function(x).tolist() == [2230] * 5
    factor = 1
    monkeypatch.setitem(globals(), "WEIGHTS", np.zeros(5))
    assert function(x).tolist() == [1112] * 5


def test_writes_to_arguments_that_may_alias():
    def function(x, y):
        before = y * 1
        x += y
        x[...] = x * y
        return x, before

    jitted = lt.jit(function)
    for first, second in [(slice(9), slice(9))] * 2 + [
        (slice(9), slice(9, 18)),
        (slice(1, 10), slice(9)),
    ] * 2:
        a = np.arange(20)
        x = lt.asarray(a.copy())
        reader, target = x * 2, x[first]
        changed, before = jitted(target, x[second])
        assert changed is target
        assert_same(before, function(a[first], a[second])[1])
        assert_same(x, a)
        assert_same(reader, np.arange(20) * 2)


def test_returning_an_argument_or_a_captured_array_gives_a_copy():
    captured = lt.ones(3).eval()
    function, x = lt.jit(lambda x: (x, x[1:], captured, lt.asarray([1, 2]))), lt.ones(3).eval()
    for _ in range(3):
        for result in function(x):
            assert result.tolist()[0] == 1
            result[...] = 5


def test_jitted_functions_nest():
    inner = lt.jit(lambda x, rate: x * rate)
    outer = traced(lambda x, rate: inner(x, rate + 1) + 1)
    x = lt.ones(2).eval()
    outer(x, 1.0)
    with counted() as work:
        result = outer(x, 2.0)
    assert (result.tolist(), outer.traces, work.launches) == ([4, 4], 1, 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, rate: x if x.sum() > 0 else -x,
        lambda x, rate: x * float(x[0]),
        lambda x, rate: np.asarray(x + 1).tolist(),
        lambda x, rate: x if rate > 0 else -x,
        lambda x, rate: x * math.sqrt(rate),
        lambda x, rate: SimpleNamespace(x=x),
    ],
)
def test_what_cannot_be_replayed_points_to_fused(function):
    with pytest.raises(lt.TracingError, match=r"lt\.fused"):
        lt.jit(function)(lt.ones(3), 0.5)
    assert float(lt.ones(3).sum()) == 3


def test_on_a_gpu_numpy_arrays_follow_the_tensors(device):
    with harness.installed() if device is lt.cpu else contextlib.nullcontext():
        bias = np.zeros(3)
        function = lt.jit(lambda x, y, rate: (x * y + bias * 2).sum() * rate)
        for step in range(3):
            bias[...] = step
            result = function(lt.ones(3, device="gpu"), np.full(3, step), 0.5 + step)
            assert result.device == lt.gpu and float(result) == 9 * step * (0.5 + step)


def test_captured_arrays_are_read_afresh_by_every_kind_of_callable():
    weights, holder = np.ones(3), SimpleNamespace(single=np.array(1.0))
    parameters = {"layers": [weights]}

    class Model:
        def __call__(self, x):
            return x * (2 * weights)

    inner = lt.jit(lambda x: x * (2 * weights))
    callables = [Model(), Model().__call__, lambda x: inner(x), lambda x, w=weights: x * (2 * w)]
    callables += [functools.partial(lambda w, x: x * (2 * w), weights), lambda x: x * holder.single * 2]
    callables.append(lambda x: x * (2 * parameters["layers"][0]))
    functions, x = list(map(lt.jit, callables)), lt.ones(3).eval()
    for value in (1, 2, 3):
        weights[...] = holder.single[...] = value
        assert [function(x).tolist() for function in functions] == [[2 * value] * 3] * len(functions)
    parameters["layers"][0] = np.zeros(3)
    assert functions[-1](x).tolist() == [0] * 3


@pytest.mark.cpu_only
def test_a_view_that_a_library_gives_is_found_again():
    a = np.arange(3)
    second, trimmed = lt.jit(lambda a, b: np.ix_(a, b)[1] + 0), lt.jit(lambda a: np.trim_zeros(a))
    assert [second(a, b).tolist() for b in (a, a + 10)] == [[[0, 1, 2]], [[10, 11, 12]]]
    assert [trimmed(each).tolist() for each in (a, a[::-1].copy())] == [[1, 2], [2, 1]]


def test_a_float_argument_acts_as_a_float():
    def function(xp, x, p):
        is_float = isinstance(p, float) and type(p) is float and np.isscalar(p)
        return x**p, x * (round(p, 1) if is_float else 0), x * (1j * p), x[x.argmax()]

    values = np.append(random_array(999, "float64"), [-0.0, -np.inf])
    jitted = lt.jit(lambda *args: function(lt, *args))
    for p in (2.0, 0.5, -1.0):
        got, want = jitted(lt.asarray(values), p), function(np, values, p)
        assert_same(got[2][:-1], want[2][:-1])
        for number in (0, 1, 3):
            assert_same(got[number], want[number])
