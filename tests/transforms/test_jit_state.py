"""`lt.jit` never goes stale. Each scenario takes a decorator, and must end as it does with none."""

import contextlib
import functools
import math
import random
import sys
import weakref
from collections import OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass, field
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

import lazyt as lt
from lazyt.transforms.jit import EAGER_TRACES
from tests import harness
from tests.transforms.counting import traced
from tests.transforms.python_programs import PROGRAMS

X = np.arange(1.0, 5.0)
Pair = namedtuple("Pair", "first second")
GAIN, total = 1.0, 0


@pytest.mark.parametrize("program", PROGRAMS)
def test_python_keeps_its_meaning(program):
    results = []
    jitted = lt.jit(lambda: results.append(program()))
    jitted(), jitted()
    assert results == [program()] * 2


class Slotted:
    __slots__ = ("value",)


class Fallback:
    def __getattr__(self, name):
        return self.table[name]


class Base:
    shared = None

    def read(self):
        return self.value


class Holder(Base):
    def __init__(self, value=None):
        self.value = value

    @property
    def derived(self):
        return self.value

    @classmethod
    def from_class(cls):
        return cls.shared

    def read(self):
        return super().read()

    def __getitem__(self, key):
        return self.value

    def __iter__(self):
        yield self.value

    def __rmul__(self, other):
        return other * self.value

    def __call__(self):
        return self.value


def passing_on(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        return function(*args, **keywords)

    return wrapper


class World:
    """One value, kept in many places."""

    def __init__(self):
        self.holder, self.slotted, self.fallback = Holder(), Slotted(), Fallback()
        self.items, self.table, self.queue = [0, 0], OrderedDict(a=0), deque([0])
        self.module, self.fallback.table = ModuleType("settings"), {}

        def with_default(given=None, *, named=None):
            return given, named

        self.with_default = with_default

    def put(self, value):
        self.holder.value = self.slotted.value = self.module.value = Base.shared = value
        self.items[1] = self.table["a"] = self.queue[0] = self.fallback.table["value"] = value
        self.pair, self.nested, self.closure = Pair(0, value), {"a": [(value,)]}, lambda: value
        self.with_default.__defaults__, self.with_default.__kwdefaults__ = (value,), {"named": value}
        self.partial, globals()["GAIN"] = functools.partial(lambda a: a, value), value


def unpacked(w):
    _, *rest = w.items
    return rest[0]


def imported(w):
    from tests.transforms.test_jit_state import GAIN

    return GAIN


READS = {
    "global": lambda w: GAIN,
    "import": imported,
    "attribute": lambda w: w.holder.value,
    "getattr": lambda w: getattr(w.holder, "value", None),
    "vars": lambda w: w.holder.__dict__["value"],
    "slot": lambda w: w.slotted.value,
    "__getattr__": lambda w: w.fallback.value,
    "property": lambda w: w.holder.derived,
    "super": lambda w: w.holder.read(),
    "class attribute": lambda w: w.holder.shared,
    "class attribute of a new object": lambda w: Holder().shared,
    "class method of a new object": lambda w: Holder().from_class(),
    "in a new object": lambda w: Holder(w.holder).value.value,
    "__getitem__": lambda w: w.holder[0],
    "__iter__": lambda w: next(iter(w.holder)),
    "__rmul__": lambda w: 1 * w.holder,
    "__call__": lambda w: w.holder(),
    "module": lambda w: w.module.value,
    "item": lambda w: w.items[-1],
    "slice": lambda w: w.items[1:][0],
    "unpacking": unpacked,
    "star": lambda w: (lambda *items: items[1])(*w.items),
    "double star": lambda w: (lambda a: a)(**w.table),
    "concatenation": lambda w: ([0] + w.items)[2],  # noqa: RUF005
    "sum": lambda w: sum(w.items),
    "zip": lambda w: [b for _, b in zip(range(2), w.items, strict=True)][1],
    "reversed": lambda w: next(reversed(w.items)),
    "map": lambda w: list(map(lambda each: each.value, [w.holder]))[0],  # noqa: C417, RUF015
    "reduce": lambda w: functools.reduce(lambda a, b: a + b, w.items),
    "get": lambda w: w.table.get("a"),
    "items": lambda w: sum(value for _, value in w.table.items()),
    "copy": lambda w: dict(w.table)["a"] + w.table.copy()["a"],
    "deque": lambda w: w.queue[0],
    "named tuple": lambda w: w.pair.second,
    "nested": lambda w: w.nested["a"][0][0],
    "closure": lambda w: w.closure(),
    "defaults": lambda w: sum(w.with_default()),
    "partial": lambda w: w.partial(),
    "wrapper": lambda w: WRAPPED(),
    "errstate": lambda w: QUIET(),
    "inner jit": lambda w: JITTED(),
    "numpy": lambda w: np.stack([np.ones(4) * each for each in w.items]).sum(0),
    "grad": lambda w: lt.grad(lambda v: (v * w.holder.value).sum())(np.ones(4)),
}
WRAPPED, QUIET, JITTED = (wrap(lambda: GAIN) for wrap in (passing_on, np.errstate(all="ignore"), lt.jit))


@pytest.mark.parametrize("name", READS)
@pytest.mark.parametrize(
    ("make", "traces"),
    [(int, 4), (float, 2), (np.float64, 2), (lambda n: X * n, 1), (lambda n: lt.asarray(X) * n, 1)],
)
def test_a_change_is_seen_and_the_function_still_replays(name, make, traces):
    world, read = World(), READS[name]
    function = traced(lambda x: x * read(world))
    for number in (2, 2, 3, 3, 4, 5, 5, 2):
        world.put(make(number))
        assert function(X).tolist() == (X * np.asarray(read(world))).tolist()
    assert function.traces == traces


def scenario(program):
    def test():
        got, want = program(lt.jit), program(lambda function: function)
        np.testing.assert_equal(got, want)
        assert kinds(got) == kinds(want)

    return test


def kinds(value):
    if isinstance(value, tuple | list | deque | dict):
        return [kinds(each) for each in (value.values() if isinstance(value, dict) else value)]
    return type(value)


@scenario
def test_the_structure_of_captured_state(jit):
    state = SimpleNamespace(items=[1], table={}, flags=set(), other=None)

    @jit
    def function(x):
        extra = state.table.get("a", 0) + ("b" in state.flags) + hasattr(state, "late") + len(state.items)
        extra += state.table.keys() == {"a"}
        return x * sum(state.items) + extra + (state.other is state.items) + (10 if state.table else 0)

    changes = [
        lambda: state.items.append(2),
        lambda: state.table.update(a=5),
        lambda: state.flags.add("b"),
        lambda: setattr(state, "late", 1),
        lambda: setattr(state, "other", [1, 2]),
        lambda: setattr(state, "other", state.items),
    ]
    return [function(X)] + [(change(), function(X)) for change in changes]


@scenario
def test_captured_values_that_python_reads(jit):
    state = SimpleNamespace(rate=1.0, shift=np.array([1]), big=np.ones(20_000))

    @jit
    def function(x):
        scaled = x * math.sqrt(state.rate) if state.rate > 2 else np.linspace(0, state.rate, 4)
        return np.roll(scaled, int(state.shift[0])) * float(f"{state.rate:.0f}") + np.array([state.rate])

    results, large = [], jit(lambda x: x * float(state.big.sum()))
    for number in (1, 2, 3, 4, 4, 1):
        state.rate, state.shift[0], state.big[0] = number + 0.25, number // 2, number
        results += [function(X), large(X)]
    return results


@scenario
def test_code_that_changes(jit):
    class Model:
        def inner(self, x):
            return x + 1

    def helper(x):
        return x * 2

    model, function = Model(), jit(lambda x: helper(model.inner(x)))
    results = [function(X)]
    Model.inner = lambda self, x: x + 2
    results.append(function(X))
    model.inner = np.sqrt
    results.append(function(X))
    helper.__code__ = (lambda x: x * 3).__code__
    return results, function(X)


@scenario
def test_effects_happen_in_every_call(jit):
    global total
    total, count, log, state = 0, 0, deque(), SimpleNamespace(w=X.copy(), steps=0, table=defaultdict(int))

    @jit
    def step(g):
        global total
        nonlocal count
        total, count = total + g.sum(), count + g
        state.w, state.steps = state.w - g, state.steps + 1
        state.last = {"both": (g * 2, [g.max()])}
        state.table[state.steps % 2] += 1
        log.append(g + state.steps)
        return state.w * 2

    return [step(X) for _ in range(4)], total, count, list(log), vars(state)


@scenario
def test_every_source_of_random_numbers(jit):
    random.seed(0), np.random.seed(0)
    rng, numbers = np.random.default_rng(0), iter(range(100))
    draws = [random.random, np.random.rand, rng.random, lambda: next(numbers), lambda: rng.normal(X)]
    functions = [jit(lambda x, draw=draw: x * draw()) for draw in draws]
    shuffle = jit(lambda x, scale: (rng.shuffle(x), x + rng.normal(0, scale))[1])
    return [[function(X) for function in functions] + [shuffle(np.eye(4), 0.5)] for _ in range(3)]


@scenario
def test_effects_under_a_gradient(jit):
    rng, log, weights = np.random.default_rng(0), [], {"w": X.copy()}

    def loss(given, rate):
        kept = given["w"] * rate
        log.append(len(log))
        return (kept * given["w"] * (rng.random(4) > 0.5)).sum()

    @jit
    def step(rate, x):
        weights["w"] = weights["w"] - lt.grad(loss)(weights, rate)["w"] * x

    return [step(0.25, X) for _ in range(3)], weights, log


@pytest.mark.cpu_only
@scenario
def test_writes_to_captured_arrays(jit):
    state = SimpleNamespace(u=X.copy(), table={"v": X.copy()})

    @jit
    def step(x):
        before = x * 1
        state.u += 1
        state.table["v"][1:] = state.u[:-1]
        return before + x

    first = state.u
    return [step(each) for each in (X, X, state.u, state.u[::-1], X)], vars(state), state.u is first


@scenario
def test_foreign_code_may_write_to_what_is_pending(jit):
    class Clearing(contextlib.AbstractContextManager):
        def __exit__(self, *_):
            memoryview(data).cast("B")[:8] = bytes(8)

    @jit
    def function(x):
        with Clearing():
            doubled = x * 2
        return doubled + x

    data = X.copy()
    return function(data), function(data)


@scenario
def test_shapes_from_data_after_a_write(jit):
    @jit
    def function(x):
        x -= 1
        return x[x > 0] * 2

    x = X.copy()
    return [function(x) for _ in range(4)], x


@scenario
def test_errors_that_the_function_catches(jit):
    @jit
    def function(x, index, rate):
        x += 1
        try:
            return x[index] * (1 / rate)
        except (IndexError, ZeroDivisionError):
            return -x

    x = X.copy()
    return [function(x, np.array([i]), rate) for i, rate in [(0, 1.0), (9, 1.0), (1, 0.0), (2, 2.0)] * 2], x


@scenario
def test_changed_arguments_and_local_arrays(jit):
    @jit
    def function(items, options):
        window = np.hanning(4)
        first = items[0] * window
        window[1] = 5
        items.append(first * window * len(options["names"]))
        options["names"].add(len(items))

    items, options = [X], {"names": {0}}
    return [function(items, options) for _ in range(3)], items, sorted(options["names"])


@scenario
def test_floats_in_containers_of_arguments(jit):
    function = jit(lambda x, pair, table: x * pair[0] + sum(pair) + sum(table.values()) * pair[1])
    return [function(X, (n + 0.5, np.float32(n)), {"a": n / 4}) for n in range(3)]


@scenario
def test_floats_as_keys(jit):
    function = jit(lambda x, table, levels: sum(x * table[key] * key for key in table) + max(levels))
    return [function(X, {0.5: X, n + 0.25: n / 2}, {n / 4}) for n in range(4)]


@scenario
def test_deep_recursion(jit):
    def nested(x, depth):
        return nested(x + 1, depth - 1) if depth else x

    return jit(nested)(X, 300)


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@scenario
def test_subclasses(jit):
    masked, matrix = np.ma.array(X, mask=[0, 1, 0, 0]), np.eye(4).view(np.matrix)
    functions = [jit(lambda x, m: (x + m).sum()), jit(lambda x, m: (x * 2 + masked).filled(0))]
    return [function(X, masked) for function in functions * 2], jit(lambda m: (m + 1) * m)(matrix)


@scenario
def test_a_memoised_helper_and_a_lazy_attribute(jit):
    class Grid:
        size = 2

        @functools.cached_property
        def weights(self):
            return np.ones(4) * self.size

    grid, table = Grid(), functools.cache(lambda n: np.arange(n) * grid.size)
    function = jit(lambda x: x * grid.weights + table(4))
    results = [function(X) for _ in range(3)]
    grid.size = 3
    del grid.weights
    table.cache_clear()
    return results, function(X), function(X)


def test_instances_share_a_trace_and_are_not_kept_alive():
    @dataclass
    class Layer:  # unhashable
        weights: np.ndarray
        names: list = field(default_factory=list)

        def forward(self, x):
            return x * self.weights + len(self.names)

    forward, layers = traced(Layer.forward), [Layer(X * n) for n in range(3)]
    references = [weakref.ref(each) for layer in layers for each in (layer, layer.weights)]
    assert [forward(layer, X)[0] for layer in layers] == [0, 1, 2] and forward.traces == 1
    layers.clear()
    assert not any(each() is not None for each in references)


def in_place(x, state=SimpleNamespace(u=np.zeros(4))):  # noqa: B008
    state.u *= 0
    state.u += x
    return state.u * 1


@contextlib.contextmanager
def quiet():
    with np.errstate(all="ignore"):
        yield 2


def with_settings(x):
    with quiet() as count, contextlib.suppress(KeyError), lt.unfused(), lt.default_device(x.device):
        return x + lt.ones(4) * count


class Scaler:
    def scaled(self, gain, x):
        return x * gain

    doubled = functools.partialmethod(scaled, 2)


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(in_place, marks=pytest.mark.cpu_only),
        with_settings,
        lambda x: Scaler().doubled(x),
        functools.lru_cache(maxsize=0)(lambda x: x * 2),
        lambda x: sum(x[index] for index in np.ndindex(x.shape)) * len(list(filter(None, x.shape))),
        lambda x: x * np.hanning(4) * np.finfo(x.dtype).eps * np.prod(x.shape) / math.sqrt(len(x)),
        lambda x: np.nanargmax(x) + np.r_[0.0, x] + np.mgrid[0:5] + int(np.arange(3).sum()),
        lambda x: np.linalg.solve(np.eye(4) * 2, x) + np.fft.fftfreq(4) + np.add.reduce([x, x]),
        lambda x: (
            Pair(x, 1)._replace(second=x).second * max(x.shape) * len(f"{x.shape}") * sorted(x.shape)[0]
        ),
        lt.vectorize(lambda v: v * GAIN if v > 2 else -v),
        lt.fused(lambda x: x + np.ones(4)),
    ],
)
def test_pure_functions_replay(function, monkeypatch):
    monkeypatch.setitem(globals(), "GAIN", 2.0)
    jitted = traced(function)
    for seed in range(3):
        x = lt.asarray(X + seed)
        np.testing.assert_allclose(jitted(x).numpy(), np.asarray(function(x)), rtol=1e-14)
    assert jitted.traces == 1


@pytest.mark.cpu_only
def test_pure_libraries_replay():
    special, einops = pytest.importorskip("scipy.special"), pytest.importorskip("einops")
    function = traced(lambda x: einops.rearrange(special.erf(x) + special.gammaln(x), "(a b) -> b a", a=2))
    for seed in range(3):
        want = (special.erf(X + seed) + special.gammaln(X + seed)).reshape(2, 2).T
        np.testing.assert_allclose(function(X + seed), want, rtol=1e-14)
    assert function.traces == 1


def test_a_counter_does_not_trace_for_ever():
    state = SimpleNamespace(step=0)
    function, compiled = lt.jit(lambda x: x + state.step), set()
    for state.step in range(60):
        assert function(X)[0] == 1 + state.step
        compiled.add(function.__closure__[0].cell_contents.latest)
    assert len(compiled) == EAGER_TRACES


def test_tracing_leaves_other_expressions_pending():
    other = lt.asarray(X) + 1
    lt.jit(lambda x: -x)(lt.ones(2))
    assert other._node.args


def test_tensor_callers_are_left_tensors(capsys):
    state = SimpleNamespace(w=lt.asarray(X))

    @lt.jit
    def step(g, rate):
        state.w = state.w - rate * g
        print(rate, file=sys.stdout)

    step(lt.ones(4), 0.5), step(lt.ones(4), 0.25)
    assert type(state.w) is lt.Tensor and state.w.tolist() == (X - 0.75).tolist()
    assert capsys.readouterr().out == "0.5\n0.25\n"


def test_on_a_gpu_writes_to_numpy_arrays_come_back(device):
    with harness.installed() if device is lt.cpu else contextlib.nullcontext():
        state = SimpleNamespace(total=np.zeros(3))

        @lt.jit
        def add(x):
            state.total += x
            return x * state.total

        results = [add(lt.ones(3, device="gpu")).tolist() for _ in range(3)]
        assert results == [[1] * 3, [2] * 3, [3] * 3] and state.total.tolist() == [3] * 3


def test_cloudpickle_takes_a_bound_operator():
    cloudpickle = pytest.importorskip("cloudpickle")
    assert cloudpickle.loads(cloudpickle.dumps(lt.ones(3).__mul__))(2).tolist() == [2, 2, 2]


def test_cloudpickle_takes_a_warm_function():
    cloudpickle, scale = pytest.importorskip("cloudpickle"), X * 2
    function = lt.jit(lambda x: x * scale)
    function(X)
    assert cloudpickle.loads(cloudpickle.dumps(function))(X).tolist() == (X * scale).tolist()
