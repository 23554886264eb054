"""A script's functions: captured whoever calls them, and otherwise as they were written."""

import asyncio
import dis
import doctest
import gc
import inspect
import marshal
import pickle
import sys
import threading
import traceback
import warnings
import weakref
from pathlib import Path
from types import FunctionType

import numpy as np
import pytest

import lazyt as lt
from lazyt.transforms.capture.gates import gate_of
from lazyt.transforms.fused.sites import watches
from lazyt.transforms.scripts.gatekeeping import Gatekeeper, _FunctionGate
from tests import needs
from tests.support import assert_same, counted
from tests.transforms import python_programs
from tests.transforms.fused_support import LARGE, assert_alike, launches, ramp
from tests.transforms.scripts.scripts_support import captured, executed

SOURCE = '''
    import sys, warnings

    def plain(x):
        """
        >>> plain(np.arange(2.0))
        array([1., 2.])
        """
        return x * x + 1

    def every_kind(x, /, y=2, *more, scale=3, **named):
        return x * y * scale + len(more) + len(named)

    def closure(y):
        def inner(x):
            nonlocal y
            y = y + 1
            return [x * y + each for each in (1, 2)]
        return inner

    def generator(x):
        while (sent := (yield x * x + 1)) is not None:
            x = x * sent + 1

    async def coroutine(x):
        return x * x + 1

    class Base:
        def __init__(self, x):
            self.x = x * x + 1

    class Model(Base):
        def __init__(self, x):
            super().__init__(x * 2 + 1)
        def __add__(self, y):
            return self.x * y + 1
        @property
        def doubled(self):
            return self.x * 2 + 1

    anonymous = lambda x: x * x + 1

    def fails(x):
        y = x * x + 1
        return y * 2 + y.reshape(7, 9) * 2

    def looks_up(x):
        y = x * x + 1
        warnings.warn("careful", stacklevel=2)
        return y, sys._getframe(1).f_code.co_name

    def recurses(x, depth):
        return recurses(x * 1.0 + 1, depth - 1) if depth else x

    def lets_go(x, is_freed):
        x = x * 2 + 1
        return is_freed()
    '''


@pytest.fixture(scope="module")
def script():
    return captured(SOURCE)[0]


def in_a_thread(function, x):
    results = []
    (thread := threading.Thread(target=lambda: results.append(function(x)))).start()
    thread.join()
    return results


def sent(generator):
    return next(generator), generator.send(2)


CALLS = {
    "plain": lambda s, x: s.plain(x),
    "defaults": lambda s, x: s.every_kind(x),
    "all kinds of parameter": lambda s, x: s.every_kind(x, 4, 5, 6, scale=x, x=1),
    "closure": lambda s, x: [*map(s.closure(1), (x, x))],
    "generator": lambda s, x: sent(s.generator(x)),
    "coroutine": lambda s, x: asyncio.run(s.coroutine(x)),
    "constructor": lambda s, x: s.Model(x).x,
    "operator": lambda s, x: s.Model(x) + x,
    "property": lambda s, x: s.Model(x).doubled,
    "lambda": lambda s, x: s.anonymous(x),
    "thread": lambda s, x: in_a_thread(s.plain, x),
    "other globals": lambda s, x: FunctionType(s.plain.__code__, {})(x),
    "decorated": lambda s, x: lt.fused(s.plain)(x),
}


@pytest.mark.parametrize("name", CALLS)
def test_foreign_callers_get_fused_code(script, name, monkeypatch):
    monkeypatch.setenv("LAZYT_FUSE", "always")
    with counted() as work:
        result = CALLS[name](script, ramp())
    assert_alike(result, CALLS[name](executed(SOURCE), ramp()))
    assert work.launches


def test_python_keeps_its_meaning():
    code = compile(Path(python_programs.__file__).read_text(), python_programs.__file__, "exec")
    exec(
        Gatekeeper("always").gated(code, has_libraries=True), scope := {"__name__": python_programs.__name__}
    )
    assert any(gate_of(each.__code__) is not None for each in scope["PROGRAMS"])
    for ours, plain in zip(scope["PROGRAMS"], python_programs.PROGRAMS, strict=True):
        assert repr(ours()) == repr(plain()), plain.__name__


def test_tracebacks_have_the_same_frames_and_columns(script):
    def frames(module):
        with pytest.raises(ValueError) as caught:
            module.fails(ramp())
        return [
            (each.name, each.lineno, each.colno, each.end_colno) for each in traceback.extract_tb(caught.tb)
        ]

    assert frames(script) == frames(executed(SOURCE))


def test_the_caller_is_the_next_frame(script):
    with warnings.catch_warnings(record=True) as caught, counted() as work:
        warnings.simplefilter("always")
        (_, caller), line = script.looks_up(ramp()), sys._getframe().f_lineno
    assert work.launches and caller == "test_the_caller_is_the_next_frame"
    assert [(each.filename, each.lineno) for each in caught] == [(__file__, line)]


def test_recursion_goes_nearly_as_deep(script):
    depth = sys.getrecursionlimit() - len(inspect.stack(0)) - 150
    assert_same(script.recurses(ramp(), depth), ramp() + depth)
    with pytest.raises(RecursionError):
        script.recurses(ramp(), sys.getrecursionlimit())


def test_an_argument_is_freed_when_it_is_rebound(script):
    held = [ramp()]
    reference = weakref.ref(held[0])
    is_freed = script.lets_go(held.pop(), lambda: reference() is None)
    assert is_freed


def test_a_loop_does_not_keep_the_arrays_that_it_has_replaced():
    source = """
        def f(x, note):
            for _ in range(5):
                x = x * x + 1
                alive = note(x)
            return alive
        """
    references = []

    def note(x):
        references.append(weakref.ref(x))
        return sum(each() is not None for each in references)

    assert captured(source)[0].f(ramp(), note) == 1


def test_a_function_looks_as_it_was_written(script):
    def instructions(function):
        return [(each.opname, each.arg) for each in dis.get_instructions(function) if each.opname != "NOP"]

    plain = executed(SOURCE)
    for name in ("plain", "every_kind", "generator", "anonymous"):
        ours, theirs = getattr(script, name), getattr(plain, name)
        assert gate_of(ours.__code__) is not None
        assert instructions(ours) == instructions(theirs)
        assert (inspect.signature(ours), ours.__doc__) == (inspect.signature(theirs), theirs.__doc__)
    assert inspect.isgeneratorfunction(script.generator) and inspect.iscoroutinefunction(script.coroutine)
    (example,) = doctest.DocTestFinder().find(script.plain, globs=vars(script), module=False)
    assert doctest.DocTestRunner().run(example) == (0, 1)
    with pytest.raises(TypeError, match=r"every_kind\(\) missing 1 required"):
        script.every_kind()


def test_code_can_be_copied(script):
    cloudpickle = needs.package("cloudpickle")
    code = script.plain.__code__
    copies = [FunctionType(each, {}) for each in (marshal.loads(marshal.dumps(code)), code.replace())]
    for copy in (*copies, pickle.loads(cloudpickle.dumps(script.plain))):
        assert_same(copy(ramp()), ramp() ** 2 + 1)
    assert b"lazyt" not in cloudpickle.dumps(script.plain)


def test_transforms_see_through_a_gate(script):
    x = lt.asarray(ramp())
    assert_same(lt.jit(script.plain)(x).numpy(), ramp() ** 2 + 1)
    assert_same(lt.grad(lambda x: script.plain(x).sum())(x).numpy(), 2 * ramp())
    assert isinstance(script.plain(x), lt.Tensor)


def test_a_helper_is_inlined():
    module, count = captured("def f(x):\n    return x * x\ny = f(x) + f(x + 1)", x=ramp())
    assert_same(module.y, ramp() ** 2 + (ramp() + 1) ** 2)
    assert count == 1


def test_a_profiler_is_told_of_each_call_once(script):
    events = []
    sys.setprofile(lambda frame, event, _: events.append(event) if frame.f_code.co_name == "plain" else None)
    try:
        script.plain(ramp())
    finally:
        sys.setprofile(None)
    assert events == ["call", "return"]


@pytest.fixture
def entries(monkeypatch):
    calls, enter = [], _FunctionGate.enter
    monkeypatch.setattr(_FunctionGate, "enter", lambda *args: calls.append(1) or enter(*args))
    return calls


def test_a_gate_closes_if_it_meets_no_arrays(entries):
    module, _ = captured("def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)", "auto")
    assert module.fib(18) == 2584 and 0 < len(entries) < 300
    entries.clear()
    assert module.fib(18) == 2584 and not entries


def test_a_gate_that_met_small_arrays_still_notices_large_ones(entries):
    module, _ = captured("def step(x):\n    return x * x * 0.5 + x * 0.25 + 1", "auto")
    for _ in range(3000):
        module.step(ramp(4))
    assert len(entries) < 200
    x = ramp(LARGE // 4)
    assert any(launches(module.step, x) for _ in range(200))
    assert all(launches(module.step, x) for _ in range(20))


def test_large_arrays_are_found_in_objects_when_the_allowance_is_spent():
    source = """
        class Plate:
            def __init__(self, n):
                self.fields = {"heat": np.ones(n)}
            def cool(self):
                heat = self.fields["heat"]
                heat -= 0.1 * heat * heat + 0.1 * heat
        """
    module = executed(source, Gatekeeper("auto", allowance=0))
    assert launches(module.Plate(LARGE).cool)


def test_watching_stops_when_the_allowance_is_spent():
    source = "x = np.ones(3)\n" + "".join(
        f"def f{n}(x):\n    return np.sqrt(x) * {n}\nf{n}(x)\n" for n in range(200)
    )
    gc.collect()
    before = set(watches())
    captured(source, "auto")
    assert 10 < len(set(watches()) - before) < 120


def test_code_without_libraries_is_not_watched():
    code = compile("import math\ndef f(n):\n    return math.sqrt(n) * 2\nx = f(2) + 1", "script.py", "exec")
    before = set(watches())
    exec(Gatekeeper("auto").gated(code, is_main=True), scope := {})
    assert scope["x"] == np.sqrt(2) * 2 + 1 and not set(watches()) - before
