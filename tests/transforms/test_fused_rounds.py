"""Loops whose rounds run in batches: NumPy's results, variables and errors, wherever a batch must not go."""

import signal
from random import Random
from unittest import mock

import numpy as np
import pytest

from lazyt.transforms.fused import costs, renting, rounds
from tests.support import assert_same, random_array
from tests.transforms.fused_support import assert_alike, by_default, compared, defined, fused
from tests.transforms.scripts.scripts_support import captured, executed

pytestmark = pytest.mark.cpu_only


@pytest.fixture
def batched():
    """The lengths of the batches that have run."""
    lengths, run = [], rounds.Batch._run

    def counting(batch, *args):
        before = batch.loop.__length_hint__()
        run(batch, *args)
        lengths.append(before - batch.loop.__length_hint__())

    with mock.patch.object(rounds.Batch, "_run", counting):
        yield lengths


def arrays():
    return random_array((40, 40), "float64"), random_array((40, 40), "float64", 1)


def loop(over, *body):
    lines = [
        "def f(a, b):",
        "    t = s = 1.0",
        f"    for j in {over}:",
        *(f"        {each}" for each in body),
    ]
    return defined("\n".join([*lines, "    return j, t, s"])).f


@pytest.mark.parametrize(
    "case",
    [
        ("range(1, 40)", "a[:, j] = a[:, j - 1] * 0.5 + b[j]"),
        ("range(38, -1, -1)", "a[j] = a[j + 1] * 0.5 + b[39 - j]"),
        ("range(0, 19)", "a[2 * j, 1:] = b[j : j + 2, 1:][1] * 2 - a[2 * j + 1, :-1]"),
        ("range(0, 40, 3)", "a[j : j + 3] += b[j : j + 3] * 2"),
        ("range(40)", "t = b[j] * 2", "s = b[j, 3:]", "a[j] = t * t + 1"),
        ("range(40)", "a[0] += b[j] * (b[1, j] * 2) + j"),
        ("range(40)", "a[0] = a[0] * 0.5 + b[j] * a[0, j]"),
        ("range(40)", "a[0, 1:] = a[0, :-1] * 0.5 + b[0, 1:]"),
        ("range(40)", "unused = b[j] * 2 + 1"),
        ("range(40)", "a += b[j] * 2"),
        ("range(1100)", "a[:] = a * 0.5 + b"),
    ],
    ids=lambda case: case[-1],
)
def test_rounds_run_in_batches(case, batched):
    compared(loop(*case), arrays, calls=2)
    assert sum(batched) >= len(eval(case[0]))  # at least half


@pytest.mark.parametrize(
    "case",
    [
        ("range(-20, 20)", "a[j] = b[j] * 2 + 1"),
        ("range(50)", "a[0, j : j + 9] += b[0, j : j + 9] * 2"),
        ("range(40)", "a[j] = a[20] * 0.5 + b[j]"),
        ("range(40)", "a[j] = a[39 - j] * 0.5 + b[j]"),
        ("range(40)", "a[j * j % 40] += b[j] * 2"),
        ("range(40)", "a[j] = b[j] * s + 1", "s = s + 1"),
        ("range(40)", "a[j] = b[j] * 2 + 1", "a, b = b, a"),
        ("range(40)", "if j < 20: t = b[j] * 2", "a[j] = t * 2 + 1"),
        ("range(40)", "if a[0, 0] > 20: break", "a[0] += b[j] * b[j] + 1"),
        ("range(40)", "t = np.zeros(40)", "t += b[j] * 2", "a[j] = t + 1"),
        ("range(40)", "a[j] = b[j] * 2 + 1", "j = 0"),
        ("[*range(20), 3, *range(20, 40)]", "a[j] += b[j] * 2"),
    ],
    ids=lambda case: f"{case[0]}: {'; '.join(case[1:])}",
)
def test_rounds_that_differ_in_more_than_addresses(case):
    compared(loop(*case), arrays, calls=2)


@pytest.mark.parametrize(
    "statement", ["a[j] += b[j] * 2", "a[0] += b[0] * (1 / (j - 25))", "a[0] += b[0] * b[0, j]"]
)
def test_an_error_comes_in_its_round(statement):
    source = f"""def f(a, b):
        try:
            for j in range(60):
                {statement}
        except Exception as error:
            return j, type(error)"""
    compared(defined(source).f, arrays, calls=2)


def test_a_warning_comes_in_its_round(batched):
    def scale(a, b):
        for j in range(40):
            a[j] += b[j] * (1 / b[0, j])

    (a, b), (want, _) = arrays(), arrays()
    b[0, 20] = 0
    scale(want, b)
    with np.errstate(divide="warn"), pytest.warns(RuntimeWarning, match="divide"):
        fused(scale)(a, b)
    assert_same(a, want)
    assert batched[0] == 19


def test_arguments_that_come_to_overlap():
    def add(a, b):
        for j in range(40):
            a[j] += b[0] * 2

    def one_inside_the_other():
        a, _ = arrays()
        return a, a[25:]

    decorated = fused(add)
    for make in (arrays, one_inside_the_other):
        got, want = make(), make()
        decorated(*got), add(*want)
        assert_alike(got, want)


def test_a_loop_over_short_rows_comes_to_be_compiled(batched):
    def sweep(a, b):
        for j in range(1, 4000):
            a[j] = (0.5 * a[j - 1] + 0.25 * b[j]) / (b[j - 1] * b[j - 1] + 1)

    decorated, (a, b) = by_default(sweep), random_array((2, 4000, 16), "float64")
    want = a.copy()
    sweep(want, b)
    for _ in range(60):
        decorated(a, b)
        assert_same(a, want)
        if batched:
            break
    assert batched


@pytest.mark.parametrize("source", ["b[: i + 1, k]", "a[39, : i + 1]", "a[i, 1 : i + 2]", "b[k, :1]"])
def test_a_triangular_nest_shares_one_replay(source, monkeypatch):
    monkeypatch.setattr(costs, "WORTH_STRETCHING", 0)
    update = f"""def f(a, b):
        for i in range(16, 31):
            for k in range(40):
                a[i, : i + 1] += {source} * 0.125 * b[i, k] - 0.25 * {source}"""
    with mock.patch.object(renting, "replay_of", wraps=renting.replay_of) as rehearsed:
        assert compared(defined(update).f, arrays, calls=1) == 15 * 40 or source == "a[i, 1 : i + 2]"
    assert rehearsed.call_count == (15 if source in ("a[i, 1 : i + 2]", "b[k, :1]") else 1)


def test_a_module_has_batches_too(batched):
    source = "for j in range(1, 40):\n    t = a[j - 1] * 0.5\n    a[j] = t + b[j]\n    b[j] += 1"
    (a, b), (other_a, other_b) = arrays(), arrays()
    got, want = captured(source, a=a, b=b)[0], executed(source, a=other_a, b=other_b)
    assert_alike([got.a, got.b, got.t, got.j], [want.a, want.b, want.t, want.j])
    assert batched


def test_ctrl_c_finds_whole_rounds_and_their_variable():
    def count(a, b):
        try:
            for j in range(2000):  # noqa: B007
                a += b * 2
        except KeyboardInterrupt:
            return j

    run = rounds.Batch._run

    def interrupted(*args):
        signal.raise_signal(signal.SIGINT)
        run(*args)

    a, previous = np.zeros(9), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with mock.patch.object(rounds.Batch, "_run", interrupted):
            last = fused(count)(a, np.full(9, 0.5))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert 0 < last == a[0] - 1


def random_loop(random):
    def index():
        return random.choice(["j", "j", "j + 1", "j - 1", "2 * j", "30 - j", "7", "-j", "j // 2", "j - 12"])

    def vector(names="ab"):
        start = index()
        keys = [f"{start}, :6", f"2:8, {start}", f"3, {start} : {start} + 6", f"{start}, 9:3:-1"]
        return f"{random.choice(names)}[{random.choice(keys)}]"

    def number():
        return random.choice(["0.5", "0.5", "j", f"a[3, {index()}]", f"b[{index()}, 2]"])

    statements = [
        lambda: f"{vector()} = {vector()} * {number()} + {vector()}",
        lambda: f"{vector('a')} += {vector('b')} * {number()}",
        lambda: f"t = {vector()} * 0.5; {vector('a')} = t + s",
        lambda: f"s = {vector()}",
    ]
    body = "; ".join(random.choice(statements)() for _ in range(random.choice([1, 1, 2])))
    over = random.choice(["1, 15", "19", "28, 0, -1", "0, 45, 2", "-3, 30"])
    return f"""def f(a, b):
        t = s = 1.0
        try:
            for j in range({over}): {body}
        except (IndexError, ValueError) as error:
            return j, t, s, type(error)
        return j, t, s"""


@pytest.mark.parametrize("count", [25, pytest.param(1500, marks=pytest.mark.slow)])
def test_random_loops(count, batched):
    for seed in range(count):
        compared(defined(random_loop(Random(seed))).f, arrays, calls=1)
    assert len(batched) > count / 10


def test_rounds_that_call_a_helper_run_in_batches(batched):
    source = """
def edges(a):
    a[0], a[-1, -1] = -a[1], 0.5 * (a[-2, -1] + a[-1, -2])
def f(a, b):
    for _ in range(40):
        a[1:-1] = 0.25 * (a[:-2] + a[2:]) + b[1:-1]
        edges(a)
"""
    compared(defined(source).f, arrays, calls=2)
    assert sum(batched) >= 40


@pytest.mark.parametrize("counter", ["j", "row.__globals__['j']"])
def test_a_helper_sees_each_value_of_a_scripts_loop_variable(counter):
    source = f"def row():\n    return b[{counter}] * 2\nfor j in range(40):\n    a[j] += row()"
    (a, b), (wanted, _) = arrays(), arrays()
    captured(source, "always", a=a, b=b)
    assert_same(a, wanted + b * 2)
