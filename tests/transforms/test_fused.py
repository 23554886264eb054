"""What goes into a fused call, what comes out, and which work reaches the engine."""

import threading
from collections import namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import lazyt as lt
from lazyt.runtime.planning import program_for
from tests.support import assert_same, counted
from tests.transforms.fused_support import LARGE, by_default, fused, ramp

N = 100
Pair = namedtuple("Pair", "first second")
calls, stored, shared = 0, None, None


def helper(x):
    return np.ones(x.shape) + x


@fused
def polynomial(x):
    """Its documentation."""
    return helper(x) * x + 2


def test_one_kernel_with_the_helpers_arrays_in_it():
    with counted() as work:
        result = polynomial(ramp())
    assert (work.launches, work.fallbacks) == (1, 0)
    assert type(result) is np.ndarray and result.flags.writeable
    assert_same(result, polynomial.__wrapped__(ramp()))
    assert (polynomial.__name__, polynomial.__doc__) == ("polynomial", "Its documentation.")


def test_results_share_a_pass_and_dead_locals_are_not_computed():
    @fused
    def f(x):
        _unused = x[:, None] * x
        return x + 1, {"twice": [x * 2]}

    with counted() as work:
        first, second = f(ramp(5000))
    assert work.launches == 1 and work.bytes_allocated < 4 * 5000 * 8
    assert type(first) is type(second["twice"][0]) is np.ndarray


def test_arguments_of_other_code_share_a_pass():
    with counted() as work:
        result = fused(lambda x: Pair(x + 1, {"twice": [x * 2]}))(ramp())
    assert work.launches == 1
    assert type(result) is Pair and type(result.first) is type(result.second["twice"][0]) is np.ndarray


def test_identity_of_arguments_and_results():
    @fused
    def f(x, y, *, rest):
        z = x + 1
        return x is y is rest[0]["a"], x, rest, z, z, x[1:]

    a = ramp()
    rest = [{"a": a}]
    same, x, returned, z, again, view = f(a, a, rest=rest)
    assert same and x is a and returned is rest and rest[0]["a"] is a and z is again
    view[0] = -1
    assert a[1] == -1


def test_changes_to_containers_reach_the_caller():
    @fused
    def f(items, table, log):
        items.append(items[0] * 2)
        table["y"] = table.pop("x") + 1
        log.append((items[0] + 1,))

    a = ramp()
    items, table, log = [a], {"x": a}, []
    f(items, table, log)
    assert items[0] is a and list(table) == ["y"]
    for got, want in [(items[1], a * 2), (table["y"], a + 1), (log[0][0], a + 1)]:
        assert type(got) is np.ndarray
        assert_same(got, want)


def test_other_arrays_pass_through():
    others = [np.ma.masked_array([1.0]), np.array(["a"]), np.zeros(2, ">f8"), np.zeros(2, "i4,i4")]
    assert fused(lambda *args: [id(each) for each in args])(*others) == [id(each) for each in others]


def test_memmap(tmp_path):
    @fused
    def f(x):
        before = x + 1
        x.reshape(-1)[0] = 5
        x *= 2
        return before, x

    mapped = np.memmap(tmp_path / "data", float, "w+", shape=N)
    with counted() as work:
        before, same = f(mapped)
    assert work.launches and same is mapped and before[0] == 1 and mapped[0] == 10


@dataclass(slots=True, frozen=True)
class Result:
    values: np.ndarray


class Model:
    def __init__(self):
        self.state, self.history = ramp(), []

    @fused
    def step(self, x):
        doubled = x * 2
        self.state[0] = -1
        self.last = doubled
        self.history.append(x + 1)
        return Result(doubled)

    @fused
    @staticmethod
    def negated(x):
        return -x


def test_methods_leave_ndarrays_in_attributes():
    model = Model()
    result = model.step(ramp())
    assert type(result.values) is type(model.history[0]) is np.ndarray and model.last is result.values
    assert_same(model.negated(ramp()), -ramp())


def test_argument_that_is_also_an_attribute():
    model = Model()
    assert_same(model.step(model.state).values, ramp() * 2)
    assert model.history[0][0] == 0


def test_argument_that_is_also_a_global():
    global shared

    def clear():
        shared["array"][:] = 0

    @fused
    def f(x):
        before = x + 1
        clear()
        return before, x + 1

    shared = {"array": ramp()}
    before, after = f(shared["array"][1:])
    assert_same(before, ramp()[1:] + 1)
    assert (after == 1).all()


def test_body_runs_every_time_and_assigns_real_variables():
    enclosed = None

    @fused
    def f(x):
        global calls, stored
        nonlocal enclosed
        calls += 1
        stored, enclosed = x * 2, x + 1

    start, a = calls, ramp()
    f(a), f(a)
    a[:] = 0
    assert calls == start + 2 and type(stored) is type(enclosed) is np.ndarray
    assert_same(stored, ramp() * 2)


def test_closure_that_escapes_acts_like_numpy():
    @fused
    def f(x):
        y = x * 2
        return lambda: (y + 0, x + 1)

    a = ramp()
    later = f(a)
    a[0] = 10
    doubled, shifted = later()
    a[0] = 20
    assert type(doubled) is type(shifted) is np.ndarray and (doubled[0], shifted[0]) == (0, 11)


def test_exception_keeps_earlier_writes_and_its_frame_holds_ndarrays():
    @fused
    def f(x, box):
        x += 1
        box.kept = x * 2
        table = x[:, None] * x
        raise KeyError(table[:200])

    a, box = ramp(400), SimpleNamespace()
    with pytest.raises(KeyError) as caught:
        f(a, box)
    assert_same(caught.traceback[-1].locals["table"], a[:, None] * a)
    assert_same(a, ramp(400) + 1)
    wanted = (a[:, None] * a)[:200]
    a[:] = 0
    assert type(box.kept) is np.ndarray and box.kept[0] == 2
    assert_same(caught.value.args[0], wanted)


@pytest.mark.parametrize("size", [4, LARGE])
def test_errors_have_numpys_types(size):
    frozen = ramp(size)
    frozen.flags.writeable = False
    for error, function in [
        (ValueError, lambda x: x + x[1:]),
        (IndexError, lambda x: x[size]),
        (IndexError, lambda x: (x + 1)[0, 0]),
        (TypeError, lambda x: x & x),
        (ValueError, lambda x: x.__iadd__(1)),
        (ValueError, lambda x: x.__setitem__(0, 1)),
    ]:
        with pytest.raises(error):
            fused(function)(frozen)


def test_trapped_floating_point_errors_are_raised():
    @fused
    def f(x):
        with np.errstate(divide="raise"):
            return 1 / x

    with pytest.raises(FloatingPointError):
        f(ramp())
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        fused(lambda x: 1 / x)(ramp())


def test_what_cannot_be_decorated():
    with pytest.raises(TypeError, match="device="):
        lt.fused("gpu")
    with pytest.raises(TypeError, match="generator"):
        fused(lambda: (yield))


def test_nested_calls_fuse_with_their_caller():
    with counted() as work:
        result = fused(lambda x: polynomial(x) - 1)(ramp())
    assert work.launches == 1
    assert_same(result, polynomial.__wrapped__(ramp()) - 1)


def test_tensors_stay_lazy():
    with counted() as work:
        result = polynomial(lt.asarray(ramp(5)))
    assert type(result) is lt.Tensor and not work.launches
    assert_same(result, polynomial.__wrapped__(ramp(5)))


def test_gradient_through_a_fused_function():
    assert_same(lt.grad(lambda x: polynomial(x).sum())(ramp(5)), 2 * ramp(5) + 1)


def test_a_training_loop_updates_its_argument():
    def train(w, rate):
        momentum = np.zeros(3)
        for _ in range(2):
            momentum = 0.5 * momentum + lt.grad(lambda v: (v * v).sum() * rate)(w)
            w -= rate * momentum

    fused(train)(w := np.arange(3.0), 0.25)
    assert w.tolist() == [0, 0.703125, 1.40625]


@pytest.mark.cpu_only  # elsewhere the closure's write is refused
def test_gradient_inside_a_fused_function():
    @fused
    def f(x, weights):
        scratch = np.zeros(4)

        def loss(y):
            scratch[:] = y * weights
            return scratch.sum() + scratch[1] * weights[2]

        return lt.grad(loss)(x)

    result = f(ramp(4), ramp(4))
    assert type(result) is np.ndarray and result.tolist() == [0, 3, 2, 3]


@pytest.mark.cpu_only
def test_jit_reads_a_fused_helpers_captured_arrays_afresh():
    weights = ramp(3)
    weighted = fused(lambda x: x + weights * 2)
    for jitted in lt.jit(weighted), lt.jit(lambda x: weighted(x)):
        for _ in range(3):
            weights += 1
            assert_same(jitted(ramp(3)), ramp(3) + weights * 2)


def test_jit_inside_a_fused_function():
    square = lt.jit(lambda x: x * x)
    for _ in range(2):
        result = fused(lambda x: square(x + 1) + x)(ramp(5))
        assert type(result) is np.ndarray
        assert_same(result, (ramp(5) + 1) ** 2 + ramp(5))


def test_tensors_are_shuffled_by_rows():
    def f(x):
        np.random.default_rng(0).shuffle(x)
        return x

    assert_same(fused(f)(lt.asarray(ramp(12).reshape(6, 2))), f(ramp(12).reshape(6, 2)))


@pytest.mark.cpu_only
def test_compiled_functions_are_given_ndarrays():
    class CPUDispatcher:  # Numba's name for a compiled function
        def __call__(self, array):
            memoryview(array)[0] = 5.0

    kernel = CPUDispatcher()

    @fused
    def f(x):
        before = x + 1
        kernel(x)
        return before[0], (x + 1)[0]

    assert f(ramp()) == (1, 6)


def test_other_threads_see_numpy():
    seen = []

    @fused
    def f(x):
        thread = threading.Thread(target=lambda: seen.extend([id(type(helper(x))), x[:2].sum()]))
        thread.start()
        thread.join()

    f(ramp())
    assert seen == [id(np.ndarray), 1]


@pytest.mark.cpu_only
def test_small_operations_never_reach_the_engine():
    @by_default
    def f(a):
        b = np.zeros(a.shape)
        for i in range(1, 20):
            b[i, :i] += a[i, :i] * 2
            b[i, i] = np.sqrt(a[i, :i] @ b[i, :i]) + a[:i, i].sum()
        return b

    a = ramp(300 * 300).reshape(300, 300)
    with counted() as work:
        result = f(a)
    assert not (work.launches or work.fallbacks)
    assert_same(result, f.__wrapped__(a))


@pytest.mark.cpu_only
def test_small_inputs_with_a_large_result_fuse():
    with counted() as work:
        result = by_default(lambda x: np.abs(x[:, None] - x).max(axis=1))(ramp(5000))
    assert (work.launches, work.bytes_allocated) == (1, 40000)
    assert result[0] == 4999


@pytest.mark.cpu_only
def test_shapes_that_never_repeat_are_not_planned():
    @by_default
    def f(x):
        for start in range(64):
            x[start:] += x[start:] * 0 + 1

    a, before = np.zeros(1 << 16), program_for.cache_info().misses
    f(a)
    assert program_for.cache_info().misses == before
    assert_same(a, np.minimum(ramp(1 << 16) + 1, 64))


@pytest.mark.cpu_only
def test_element_writes_leave_earlier_expressions_as_they_were():
    @fused
    def f(x, y):
        table = x[:, None] * x
        for i in range(len(y)):
            y[i] = i
        x[0] = 100
        return table.max(axis=1)

    y = np.zeros(10)
    assert_same(f(ramp(), y), ramp() * 99)
    assert_same(y, ramp(10))
