"""The seeded run, and proof that the fuzzer finds and shrinks faults."""

import subprocess
import sys

import numpy as np
import pytest

import lazyt as lt
from lazyt.fuse import merging, scheduling
from lazyt.ir.kernel import Schedule
from lazyt.ir.node import Form
from lazyt.lower_cpu import accumulators, geometry, memory
from lazyt.runtime import evaluate, planning
from tests import needs
from tests.fuzz.campaign import fuzz
from tests.fuzz.child import Child
from tests.fuzz.reference import Mismatch, compare, reference
from tests.fuzz.settings import JIT_MODES, LEVELS, Setting
from tests.fuzz.shrinking import reproducible
from tests.fuzz.writing import Case

pytestmark = pytest.mark.cpu_only


def passing(**options):
    summary = fuzz(**options)
    assert not summary.failures, "\n".join(map(str, summary.failures))
    assert summary.counts["programs"] == options["programs"]
    return summary.counts


@pytest.mark.parametrize("seed", [1, 2])
def test_programs_give_numpys_answers(seed):
    counts = passing(seed=seed, programs=400, family=6, kind="usual")
    assert all(counts["runs by mode", mode] for mode in ("fused", "unfused", "warm", *JIT_MODES))
    assert counts["shortcuts", "taken"] and counts["shortcuts", "refused"]
    assert all(counts["runs by level", level] for level in LEVELS)
    assert all(
        counts["those of several tasks", each.value] for each in Schedule if each is not Schedule.SCATTER
    )
    assert counts["those set to stream", "map"]


def test_programs_with_indices_reach_scatters_of_several_tasks():
    counts = passing(seed=1, programs=120, family=6, kind="usual", theme="indices")
    assert counts["those of several tasks", Schedule.SCATTER.value]


@pytest.mark.slow
def test_large_programs_reach_threads_and_streaming_stores():
    counts = passing(seed=1, programs=5, kind="large", theme="schedules", level="host")
    assert counts["those of several tasks", "map"] and counts["those set to stream", "map"]


def test_programs_give_numpys_answers_through_the_cuda_harness():
    needs.host_compiler()
    counts = passing(seed=1, programs=6, family=2, kind="cuda")
    assert counts["kernels", "launched"] and not counts["CPU launches planned", "map"]


def join_axes_that_only_the_result_keeps_together(monkeypatch):
    def joined_axes(loop, references, reduced):
        axes = []
        for number, extent in enumerate(loop.extents):
            if loop.reduced[number] == reduced:
                strides = tuple(reference.strides[number] for reference in references)
                if axes and not reduced and axes[-1].strides[-1] == strides[-1] * extent:
                    extent *= axes.pop().extent
                axes.append(scheduling.JoinedAxis(extent, strides))
        return axes

    monkeypatch.setattr(scheduling, "_joined_axes", joined_axes)


def take_a_stored_value_from_the_wrong_place(monkeypatch):
    """The merger takes a read of a loop's result for a read of the element just written."""
    merged = merging._merged

    def careless(first, second):
        places = {reference.slot: reference for reference in first.stores}
        if first.extents == second.extents:
            body = [
                each._replace(detail=places.get(each.detail.slot, each.detail)) if each.op == "load" else each
                for each in second.body
            ]
            second = type(second)(second.extents, second.reduced, body, second.stores)
        return merged(first, second)

    monkeypatch.setattr(merging, "_merged", careless)


def one_lane_too_many(module):
    def plant(monkeypatch):
        exact = memory.lane_mask
        monkeypatch.setattr(module, "lane_mask", lambda count, lanes: exact(count + 1, lanes))

    return plant


def read_whole_vectors_at_the_tail(monkeypatch):
    """No value is wrong, so only a guard page shows it."""
    load = memory.Cursor.load
    monkeypatch.setattr(
        memory.Cursor, "load", lambda self, index, lanes, count=None: load(self, index, lanes)
    )


def lose_the_last_part_of_a_split(monkeypatch):
    settings = geometry.settings

    def careless(*arguments):
        chosen, scratch = settings(*arguments)
        return chosen._replace(part_length=chosen.part_length - (chosen.parts > 1)), scratch

    monkeypatch.setattr(geometry, "settings", careless)


def planted(name, plant, *kinds, theme=None, slow=False):
    return pytest.param(plant, kinds, theme, id=name, marks=[pytest.mark.slow] * slow)


@pytest.mark.parametrize(
    ("plant", "kinds", "theme"),
    [
        planted("fuser joins axes", join_axes_that_only_the_result_keeps_together, "value", "crash"),
        planted("tail mask of memory", one_lane_too_many(memory), "crash", "overrun", "value"),
        planted("tail mask of a reduction", one_lane_too_many(accumulators), "value"),
        planted("tail read", read_whole_vectors_at_the_tail, "crash"),
        planted("fuser merges loops", take_a_stored_value_from_the_wrong_place, "value", slow=True),
        planted("split", lose_the_last_part_of_a_split, "value", theme="reductions", slow=True),
    ],
)
def test_a_planted_fault_is_found_and_shrunk(plant, kinds, theme, monkeypatch):
    with monkeypatch.context() as patches:
        plant(patches)
        (failure,) = fuzz(seed=3, programs=3000, family=3, failures=1, kind="usual", theme=theme).failures
    assert failure.verdict.kind in kinds
    statements = [line for line in failure.case.structure if " = given(" not in line]
    assert len(statements) <= 3 and len(failure.case.lines) < len(failure.original.lines), str(failure)
    exec(str(failure), {})  # without the fault, the program that was printed passes


@pytest.fixture
def plans_that_forget_their_operations(monkeypatch):
    program_for, plans = planning.program_for, {}

    def careless(key, fused):
        short = [(f.kind, f.dtype, f.shape, f.strides) if isinstance(f, Form) else f for f in key]
        return plans.setdefault((*short, fused), program_for(key, fused))

    careless.cache_clear = lambda: (plans.clear(), program_for.cache_clear())
    monkeypatch.setattr(evaluate, "program_for", careless)


@pytest.mark.slow
def test_a_stale_cache_is_found(plans_that_forget_their_operations):
    (failure,) = fuzz(seed=3, programs=600, family=1, failures=1, kind="usual", theme="repeats").failures
    assert failure.verdict.kind == "value"


def test_shrinking_keeps_what_made_a_cache_stale(plans_that_forget_their_operations):
    opening, child = "x0 = given((9,), 'int16')", Child()
    stale = Case((opening, "v0 = x0 + x0", "v1 = x0[::2]", "v2 = x0 * x0"), Setting())
    alone = Case((opening, "v0 = x0 + x0"), Setting())
    try:
        short, _ = reproducible(stale, child.judge(stale), child)
        assert short.lines == (opening, "v0 = x0 + x0", "v2 = x0 * x0")
        child.judge_afresh(stale)
        _, verdict = reproducible(alone, child.judge(alone), child)
        assert verdict.detail.startswith("only after earlier programs, value")
    finally:
        child.stop()


def test_the_run_goes_on_after_a_crash():
    child = Child()
    try:
        crashed = child.judge(Case(("v0 = __import__('ctypes').string_at(8)",), Setting()))
        assert crashed.detail == "crash: SIGSEGV"
        assert not child.judge(Case(("x0 = given((9,), 'int8')", "v0 = x0 + x0"), Setting())).kind
    finally:
        child.stop()


@pytest.mark.parametrize(("guard", "beyond"), [("back", "v0.nbytes"), ("front", "-1")])
@pytest.mark.parametrize("array", ["x0", "x0 + x0"])
def test_inputs_and_results_touch_a_guard_page(array, guard, beyond):
    def reading(offset):
        read = (
            f"__import__('ctypes').string_at(v0.ctypes.data + {offset}, 1) if xp.__name__ == 'lazyt' else 0"
        )
        return Case(("x0 = given((9,), 'int16')", f"v0 = {array}", read), Setting(guard=guard))

    child = Child()
    try:
        assert [child.judge(reading(offset)).kind for offset in ("0", beyond)] == ["", "crash"]
    finally:
        child.stop()


@pytest.mark.parametrize(
    ("got", "kind"),
    [
        (np.array([[0.0, 1], [2, 3]]), "value"),
        (np.array([[-0.0, np.nextafter(1, 2)], [2, 3]]), "value"),
        (np.array([[-0.0, 1], [2, 3]], "float32"), "dtype"),
        (np.array([[[-0.0, 1], [2, 3]]]), "shape"),
        (np.array([[-0.0, 1], [2, 3]], order="F"), "layout"),
    ],
)
def test_the_least_difference_is_a_mismatch(got, kind):
    with pytest.raises(Mismatch, match=f"^{kind}"):
        compare("v0", got, np.array([[-0.0, 1], [2, 3]]), layout=True)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std"])
def test_a_range_holds_pairwise_sums_but_not_running_ones(name):
    values = np.tile(np.array([0.1, 0.7], "float32"), 50_000)
    wanted = getattr(reference, name)(values)
    compare(name, np.asarray(getattr(np, name)(values)), wanted, layout=False)
    running = getattr(np, name)(np.stack([values, values], axis=1), axis=0)[0]
    with pytest.raises(Mismatch):
        compare(name, np.asarray(running), wanted, layout=False)


def test_a_math_function_is_held_to_its_bound(monkeypatch):
    exp, values = lt.exp, np.linspace(0.1, 0.6, 50, dtype="float32")
    reference.exp(values)
    monkeypatch.setattr(lt, "exp", lambda x: exp(x) + 3 * 2.0**-23)
    with pytest.raises(Mismatch, match=r"^accuracy"):
        reference.exp(values)


def test_the_command_line(pytestconfig):
    command = [sys.executable, "-m", "tests.fuzz", "--programs", "5", "--family", "2", "--jobs", "2"]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=True)
    assert ["programs", "5"] in map(str.split, done.stdout.splitlines())
