"""Code at a module's top level."""

import math

import numpy as np
import pytest

import lazyt as lt
from lazyt.transforms.fused import scouts
from lazyt.transforms.fused.regions import RegionFinder
from lazyt.transforms.fused.sites import Site
from lazyt.transforms.fused.tracing_time import tracing_time
from lazyt.transforms.scripts.gatekeeping import Gatekeeper
from tests import harness
from tests.support import assert_same, counted
from tests.transforms.fused_support import LARGE, assert_alike, ramp
from tests.transforms.scripts.scripts_support import captured, executed

PROGRAMS = {
    "a loop": """
        u = np.arange(100.0)
        for step in range(3):
            flux = u[1:] - u[:-1]
            flux = flux * flux
            u[1:] += 0.01 * flux
        """,
    "a helper reads and writes the module's variables": """
        def bump():
            global x
            x = x + y
        x = np.arange(9.0) * 2
        y = x * x + 1
        bump()
        z = x * 3 + y
        """,
    "the variables are reached as a dict": """
        x, names = np.arange(9.0), globals()
        t = x * 2 + 1
        seen = names["t"]
        names["t"] = t * t
        t2 = t + 1
        t = x * 5
        del names
        """,
    "foreign code sees a temporary": """
        x = np.arange(9.0)
        t = x * 2 + 1
        seen = eval("t")
        t = t * t + 1
        """,
    "an error leaves what came before it": """
        x = np.arange(9.0)
        try:
            t = x * 2 + 1
            x += t
            t = t + np.ones(4)
        except ValueError as error:
            message = str(error)
        """,
    "comprehensions have variables of their own": """
        x = t = np.arange(9.0)
        rows = [t * x + 1 for t in (x, x * 2) if (last := t * t + 1).any()]
        after = t * 2 + last
        total = sum(t * t + x for t in rows)
        """,
    "a class body has variables of its own": """
        x = np.arange(9.0)
        class Shape:
            x = x * 2 + 1
            y = x * x
        y = Shape.y * 2 + x
        """,
    "a built-in's name is taken": """
        x = np.arange(9.0) - 4
        y = abs(x) * 2
        abs = np.negative
        z = abs(x) * 2
        del abs
        w = abs(x) * 2
        """,
    "an array is resized": """
        def grown(x):
            return x * 2 + 1
        x = np.arange(1e6) * 2 + 1
        x.resize(12, refcheck=False)
        y = grown(x)
        """,
}


@pytest.fixture(autouse=True)
def time_to_trace(monkeypatch):
    """Whatever earlier tests have spent."""
    monkeypatch.setattr(tracing_time, "spent", -math.inf)


def data_of(module):
    return {name: each for name, each in vars(module).items() if name[0] != "_" and not callable(each)}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_fuses_and_leaves_the_same_variables(name):
    module, launches = captured(PROGRAMS[name])
    assert_alike(data_of(module), data_of(executed(PROGRAMS[name])))
    assert launches


def test_a_temporary_that_is_rebound_is_not_stored():
    x = ramp(LARGE)
    lt.empty_cache()
    with counted() as work:
        module, launches = captured("t = x * 2\nt = t + 1\nt = t * t", x=x)
    assert_same(module.t, (x * 2 + 1) ** 2)
    assert launches == 1 and x.nbytes <= work.bytes_allocated < 2 * x.nbytes


def test_other_locals_are_respected():
    code = Gatekeeper("always").gated(compile("import numpy\ny = x * x + 1", "script.py", "exec"))
    outer, inner, second = {"x": ramp(3)}, {"x": ramp(5)}, {"x": ramp(4)}
    exec(code, outer, inner)
    assert "y" not in outer
    exec(code, outer)
    exec(code, second)
    for scope in (outer, inner, second):
        assert_same(scope["y"], scope["x"] ** 2 + 1)


GROWING = {
    "a variable": "x = np.ones(n)\n    for _ in range(40):\n        x = x * x * 0.5 + x * 0.25 + 0.25",
    "an attribute": "o.x = np.ones(n)\n    for _ in range(40):\n        o.x = o.x * o.x * 0.5 + o.x * 0.5",
    "a call's result": "for _ in range(40):\n        x = (rng.random(n) * 2 + 1) * 3 - 1",
    "a new array": "for _ in range(40):\n        x = (np.arange(n) * 2.0 + 1) * 3 - 1",
    "a global": "g = np.ones(n)\n    for _ in range(40):\n        g = g * g * 0.5 + g * 0.25 + 0.25",
    "a helper": "x = np.ones(n)\n    for _ in range(40):\n        y = helper(x) * 2 + 1",
}


@pytest.mark.parametrize("name", GROWING)
@pytest.mark.parametrize("indent", [0, 4], ids=["at the top level", "in a function called once"])
def test_sleeping_statements_wake_for_larger_arrays(name, indent):
    loop = f"for n in (8, 16, {LARGE}):\n    {GROWING[name]}\n    launches.append(lt.stats().launches)\n"
    if indent:
        loop = "def main():\n    global g\n    " + loop.replace("\n", "\n    ") + "\nmain()"
    helper = "def helper(x):\n    return x * x + x\n"
    given = {"lt": lt, "rng": np.random.default_rng(0), "o": type("Holder", (), {})(), "launches": []}
    module, _ = captured(helper + loop, "auto", **given)
    small, still_small, large = module.launches
    assert small == still_small and large - still_small >= 40


def test_only_large_work_is_traced_once_the_time_for_that_is_spent(monkeypatch):
    monkeypatch.setattr(tracing_time, "spent", math.inf)
    traced, find = [], RegionFinder.region
    monkeypatch.setattr(
        RegionFinder, "region", lambda self, *a: traced.append(self.scope["x"].size) or find(self, *a)
    )
    source = "for x in arrays:\n    for _ in steps[x.size]:\n        y = x * x * 0.5 + 0.5"
    steps = {8: range(200), 5000: range(200), LARGE: range(40)}
    _, launches = captured(source, "auto", arrays=[*map(np.ones, steps)], steps=steps)
    assert set(traced) == {LARGE} and launches


@pytest.mark.parametrize("work", ["(x * x + x) * (x**1.5 + x) + x**2.5", "(x * x + x) * wave(x) + x**2.5"])
def test_bits_do_not_depend_on_the_time_left_for_tracing(monkeypatch, work):
    source = f"""
def wave(x):
    return np.sin(x) * np.exp(-x) + np.cos(x)
def f(x):
    return {work}
y = [f(x) for _ in range(3)]
"""
    results = []
    for spent in (math.inf, -math.inf):
        monkeypatch.setattr(tracing_time, "spent", spent)
        results += captured(source, "auto", x=np.linspace(0, 9, 200_000))[0].y
    for result in results[1:]:
        assert_same(result, results[0])


def test_work_on_medium_arrays_is_traced_when_there_is_time_again(monkeypatch):
    monkeypatch.setattr(tracing_time, "spent", math.inf)
    source = """
for round in range(2):
    for _ in range(300):
        y = (x * x * 0.5 + x) * (x - 3) / (x + 4)
    launches.append(lt.stats().launches)
    time.spent = -1e9
"""
    given = {"x": np.ones(200_000), "lt": lt, "launches": [lt.stats().launches], "time": tracing_time}
    before, without_time, with_time = captured(source, "auto", **given)[0].launches
    assert before == without_time < with_time


def test_work_that_waits_to_be_traced_earns_the_time_for_that(monkeypatch):
    monkeypatch.setattr(f"{type(tracing_time).__module__}._SHARE", 0)  # the clock brings none
    monkeypatch.setattr(tracing_time, "spent", 0.25)
    traced, find = [], RegionFinder.region
    monkeypatch.setattr(RegionFinder, "region", lambda *args: traced.append(1) or find(*args))
    monkeypatch.setattr(f"{type(tracing_time).__module__}._EARNED", 1e-8)
    source = "for _ in steps:\n    y = (x * x * 0.5 + x) * (x - 3) / (x + 4)"
    for rounds, is_traced in [(50, False), (1000, True)]:
        captured(source, "auto", x=np.ones(20_000), steps=[0] * rounds)
        assert bool(traced) == is_traced


@pytest.mark.parametrize(
    ("calls", "is_compiled"), [("f(x)", False), ("f(x), f(x)", True), ("[f(x) for _ in 'a']", True)]
)
def test_what_surely_runs_once_is_not_compiled_for_a_small_saving(tmp_path, calls, is_compiled):
    source = f"import numpy as np\ndef f(x):\n    return np.exp(-x * x)\ny = np.exp(x * x)\nz = {calls}"
    (file := tmp_path / "main.py").write_text(source)
    with counted() as work:
        exec(Gatekeeper("auto").gated(compile(source, file, "exec"), is_main=True), {"x": np.zeros(LARGE)})
    assert work.launches == is_compiled * calls.count("f(x)")


@pytest.mark.parametrize(("size", "launches"), [(1 << 18, 0), (1 << 23, 1)])
def test_a_single_run_must_repay_its_own_compiling(size, launches):
    source = "y = np.exp(np.sin(np.ones(size) * 2) + 1)"  # only tracing can tell the size of this
    with counted() as work:
        captured(source, "auto", size=size)
    assert work.launches == launches


def test_a_sleeping_statement_is_jumped_over(monkeypatch):
    tests = []
    monkeypatch.setattr(Site, "__bool__", lambda self: tests.append(1) or len(self) > 0, raising=False)
    module, _ = captured("total = 0\nfor i in range(1000):\n    total += i * i", "auto")
    assert module.total == sum(i * i for i in range(1000))
    assert 0 < len(tests) < 2 * scouts.VISITS


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", [each for each in PROGRAMS if "resized" not in each])
def test_on_a_device(name):
    with harness.installed(), counted() as work:
        module = executed(PROGRAMS[name], Gatekeeper("auto", lt.gpu))
    assert_alike(data_of(module), data_of(executed(PROGRAMS[name])))
    assert work.launches
