"""When a region is compiled, what a warm one costs, and that neither changes a bit of any result."""

import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import lazyt as lt
from lazyt.runtime.planning import program_for
from lazyt.system.collector import collector_paused
from lazyt.transforms.fused import renting
from lazyt.transforms.fused.regions import RegionFinder
from tests.support import assert_same, counted, random_array
from tests.transforms.fused_support import LARGE, by_default, compared, defined, fused, launches, ramp

pytestmark = pytest.mark.cpu_only

MATH = "np.exp(x) * np.sin(x) + np.log(x * x + 1)"
LONG = "((x * 1.5 + 2) * x - 3) * (x + 4) - np.abs(x * x - 5) / (x * x + 6) + np.maximum(x, 0) * 7"


def test_warm_region_is_neither_traced_nor_planned(monkeypatch):
    f = fused(lambda x, start, scale: x[start : start + 50] * scale + 1)
    f(ramp(), 0, 1.0)
    traces, plans = [], program_for.cache_info()
    monkeypatch.setattr(RegionFinder, "region", lambda *args: traces.append(args))
    with counted() as work:
        for start in range(40):
            assert_same(f(ramp(), start, start / 4), ramp()[start : start + 50] * (start / 4) + 1)
    assert (work.launches, work.compiles, traces, program_for.cache_info()) == (40, 0, [], plans)


@pytest.mark.parametrize("expression", [LONG, f"{LONG} + np.exp(x)", f"({LONG}).sum()"])
def test_small_region_launches_after_many_calls_with_numpys_bits(expression):
    plain, x = defined(f"def f(x): return {expression}").f, random_array(16000, float)
    f, wanted, counts = by_default(plain), plain(x), []
    while sum(counts[-3:]) < 3 and len(counts) < 3000:
        with counted() as work:
            assert_same(f(x), wanted)
        counts.append(bool(work.launches))
    assert not any(counts[:20]) and all(counts[-3:])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    "expression",
    [
        "np.tanh(x) * x + x**3",
        "x.sum(1) + x[:, :3].sum(1) + x.var(1)",
        "(x / 2).prod(0)",
        "(x / 2).prod(1)",
        "np.linalg.norm(x[:, :3], axis=1)",
        "np.append(x, 2) * 3",
    ],
)
def test_bought_region_has_numpys_bits(expression, dtype, monkeypatch):
    monkeypatch.setattr(renting, "_is_due", lambda *args: True)
    plain = defined(f"def f(x): return ({expression}) * 2").f
    assert compared(plain, lambda: [random_array((23, 37), dtype)], "")


@pytest.mark.parametrize("seed", range(25))
def test_small_sum_across_rows_is_fused_with_numpys_bits(seed, monkeypatch):
    monkeypatch.setattr(renting, "_is_due", lambda *args: True)
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 3, 5, 9, 11], rank := rng.integers(2, 5)).tolist()
    shape[-1] = rng.choice([2, 3, 8, 19])
    axes = sorted(rng.choice(rank - 1, rng.integers(1, rank), replace=False).tolist())
    x = rng.standard_normal(shape).astype(rng.choice(["float32", "float64"]))
    x[..., 0] = -0.0
    order = rng.permutation(rank).tolist()
    x = x[tuple(slice(None, None, rng.choice([1, 1, -1])) for _ in shape)].transpose(order)
    operand = rng.choice(["x", "(x * 3)", "(x * x[:1])"])
    summed = f"{operand}.{rng.choice(['sum', 'mean', 'var', 'std'])}({tuple(map(order.index, axes))})"
    plain = defined(f"def f(x): return {summed} * 2").f
    with counted() as work:
        assert_same(by_default(plain)(x), plain(x))
    assert work.launches and not work.fallbacks


@pytest.mark.parametrize(
    "options", ["initial=1.1", "where=x > 0", "out=np.zeros(19, 'float32')", "dtype=float", "keepdims=True"]
)
@pytest.mark.parametrize("rows", [5, 50])
def test_small_sum_with_options_has_numpys_bits(options, rows, monkeypatch):
    monkeypatch.setattr(renting, "_is_due", lambda *args: True)
    plain = defined(f"def f(x): return np.sum(x * 3, 0, {options}) * 2").f
    assert compared(plain, lambda: [np.random.default_rng(0).standard_normal((rows, 19), "float32")], "")


def test_sum_that_two_writes_need_is_computed_once():
    def pushed(x, y, table):
        force = (table * table).sum(1)
        x += force
        y -= force

    arguments = ramp(40), ramp(40), np.ones((40, 50))
    with lt.profile() as profile:
        fused(pushed)(*arguments)
    assert sum(row.calls for row in profile.rows if row.kind == "kernel" and "sum(" in row.name) == 1
    assert_same(arguments[1], ramp(40) - 50)


def test_smaller_arrays_are_not_traced_again(monkeypatch):
    f, traces, trace = by_default(defined(f"def f(x): return {LONG}").f), [], RegionFinder.region
    monkeypatch.setattr(RegionFinder, "region", lambda *args: traces.append(args) or trace(*args))
    for power in range(13, 0, -1):
        assert_same(f(ramp(2**power)), f.__wrapped__(ramp(2**power)))
    assert len(traces) == 1


@pytest.mark.parametrize(
    ("loop", "is_bought"),
    [
        ("for _ in range(rounds):", True),
        ("for _ in range(rounds // 50):\n  for _ in range(50):", True),
        ("for _ in range(rounds // 100):", False),
        ("for _ in range(rounds):\n  if x is None: break", False),
        ("for _ in range(rounds):\n  if rounds:", False),
        ("while rounds > 0:\n  rounds -= 1", True),
        ("t = 0.0\n while t < rounds / 1000:\n  t += 0.001", True),
        ("while rounds > 0:\n  rounds -= 1000", False),
        ("while rounds > 0:\n  rounds += 1", False),
        ("while rounds < np.inf:\n  rounds += 1", False),
        ("while rounds > 0:\n  rounds -= 1\n  if x is None: break", False),
    ],
)
def test_first_call_buys_early_for_a_loop_that_will_repay_it(loop, is_bought):
    indent = "   " if loop.endswith(":") else "  "
    source = f"def f(x, rounds, seen):\n {loop}\n{indent}y = {LONG}\n{indent}seen()"
    before, visits = lt.stats().launches, iter(range(20))
    with pytest.raises(StopIteration):
        by_default(defined(source).f)(ramp(16000), 100_000, visits.__next__)
    assert (lt.stats().launches > before) == is_bought


def test_first_call_buys_little():
    source = "def f(x):\n" + "".join(f"    repr(0); x = (x * x + {n}) / (x * x + 9)\n" for n in range(12))
    f, x = by_default(defined(source + "    return x").f), ramp(LARGE // 4)
    assert launches(f, x) <= 3
    assert max(launches(f, x) for _ in range(4)) == 12


def test_large_region_does_not_rent():
    x = ramp(LARGE)
    assert launches(by_default(lambda x: x * x + 2 * x), x) == 1
    long = by_default(defined(f"def f(x): return {LONG}").f)  # too dear to compile in a first call
    assert [launches(long, x) for _ in range(2)][-1] == 1


def test_long_region_is_not_compiled_again_for_each_way_through_a_later_branch():
    def f(x):
        for step in range(4):
            x = long(long(long(x)))
            if step % 2:
                total = x.max()
        return x, total

    long, traced, find = defined(f"def f(x): return ({LONG}) % 3").f, [], RegionFinder.region
    with mock.patch.object(RegionFinder, "region", lambda *args: traced.append(find(*args)) or traced[-1]):
        assert compared(f, lambda: [ramp()])
    assert sum(len(each.work) > 32 for each in traced) == 1


def test_new_length_in_each_call_is_not_planned():
    f, plans = by_default(defined(f"def f(x): return {LONG}").f), program_for.cache_info()
    assert not any(launches(f, ramp(size)) for size in range(3000, 3300))
    assert program_for.cache_info() == plans


def test_long_list_on_self_is_not_walked():
    class Model:
        @fused
        def step(self, x):
            self.history.append(x * 2 + self.history[-1])

    @collector_paused  # or finalizers of other tests' garbage would count too
    def calls_made(length):
        model, events = Model(), []
        model.history = [ramp()] * length
        for _ in range(3):
            model.step(ramp())
        sys.setprofile(lambda *event: events.append(event[1]))
        try:
            assert launches(model.step, ramp()) == 1
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls_made(10_000) <= calls_made(1)


@pytest.mark.parametrize("mode", ["always", ""])
def test_large_zeros_stay_untouched(mode):
    def f(x):
        table = np.zeros((4096, 4096))
        table[5, :100] = x * 2 + 1
        return table

    with counted() as work:
        table = fused(f, mode)(ramp())
    assert work.bytes_allocated < 10_000 and table.flags.owndata and table[5, 99] == 199


SIZE_ARRIVES = {
    "argument": ("x = given", lambda x: x),
    "attribute": ("x = given.u", lambda x: SimpleNamespace(u=x)),
    "attributes": (
        "inner = given.inner\n x = inner.u",
        lambda x: SimpleNamespace(inner=SimpleNamespace(u=x)),
    ),
    "converted": ("x = np.asarray(given.u)", lambda x: SimpleNamespace(u=x)),
    "loop": ("for x in given.items: pass", lambda x: SimpleNamespace(items=[x])),
    "library": ("x = given()", lambda x: x.copy),
    "count": ("x = np.arange(given) / given", len),
    "step": ("x = np.arange(0, 1, given)", lambda x: 1 / len(x)),
}


def assert_as_if_fresh(source, earlier, argument):
    fresh, used = (by_default(defined(source).f) for _ in range(2))
    for _ in range(20):
        earlier(used)
    assert_same(used(argument), fresh(argument))
    assert launches(used, argument)


@pytest.mark.parametrize("name", SIZE_ARRIVES)
def test_bits_do_not_depend_on_earlier_small_calls(name):
    statement, given = SIZE_ARRIVES[name]
    x = random_array(1 << 18, float)
    assert_as_if_fresh(f"def f(given):\n {statement}\n return {MATH}", lambda f: f(given(x[:10])), given(x))


@pytest.mark.parametrize(
    "body",
    [
        "return inlined(box.load())",
        "x = box.load(); return called(x)",
        "box.x = box.load(); return inlined(box.x)",
        "return called(box.load())",
        "return {0: 1}.get(1, abs(2 - np.add(1, inlined(box.load()))))",
        "return ' '.join(['a']) and {}.setdefault(f'{1}', [box][0].__dict__.get('', inlined(box.load())))",
    ],
)
def test_bits_do_not_depend_on_earlier_small_loads(body):
    source = f"def inlined(x): return {MATH}\ndef called(x): repr(0); return {MATH}\ndef f(box): {body}"
    x = random_array(1 << 18, float)
    fresh, used = (by_default(defined(source).f) for _ in range(2))
    for _ in range(30):
        used(SimpleNamespace(load=x[:10].copy))
    with counted() as work:
        result = used(SimpleNamespace(load=x.copy))
    assert_same(result, fresh(SimpleNamespace(load=x.copy)))
    assert work.launches


@pytest.mark.parametrize(
    "earlier",
    [lambda f, x: f(x.astype("G")), np.errstate(all="raise")(lambda f, x: f(x))],
    ids=["no kernel", "errstate"],
)
def test_bits_do_not_depend_on_earlier_calls_that_could_not_fuse(earlier):
    x = random_array(1 << 18, float)
    assert_as_if_fresh(f"def f(x): return {MATH}", lambda f: earlier(f, x), x)


def test_bits_are_the_same_in_every_call():
    f, x = by_default(defined(f"def f(x): return {MATH}, (x * x).sum()").f), random_array(1 << 18, float)
    first = f(x)
    for _ in range(5):
        for got, wanted in zip(f(x), first, strict=True):
            assert_same(got, wanted)


@pytest.mark.parametrize(
    ("mode", "small", "large"), [("always", 1, 1), ("never", 0, 0), ("auto", 0, 1), ("", 0, 1)]
)
def test_modes(mode, small, large):
    f = fused(defined("def f(x): return x * x + 2 * x").f, mode)
    assert (launches(f, ramp()), launches(f, ramp(LARGE))) == (small, large)


def test_unknown_mode(monkeypatch):
    monkeypatch.setenv("LAZYT_FUSE", "sometimes")
    with pytest.raises(ValueError, match=r"LAZYT_FUSE.*always.*'sometimes'"):
        lt.fused(ramp)


def test_steps_that_differ_only_in_their_keywords_are_told_apart():
    def rolled(x):
        return np.roll(x, shift=0, axis=1) + 1, np.roll(x, axis=0, shift=1) + 1

    assert compared(rolled, lambda: [ramp(12).reshape(3, 4)])
