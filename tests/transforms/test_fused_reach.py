"""Whatever a decorated function reaches fuses, and a change to any of it is seen by the next call."""

import io
from collections import namedtuple
from dataclasses import dataclass
from functools import partial, wraps
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from tests.support import assert_same, counted
from tests.transforms.fused_support import LARGE, assert_alike, compared, defined, fused, launches, ramp

pytestmark = pytest.mark.cpu_only

Pair = namedtuple("Pair", "first second")
FIELD = ramp()


def formula(x):
    return x * x + 2 * x - 1


def applied(function, x):
    return function(x)


def with_default(x=FIELD, *, scale=2.0):
    return x * x + scale * x


def with_boundary(x):
    repr(x.dtype)
    return x * x + 2 * x


def rows():
    for scale in (2, 3):
        yield FIELD * scale + 1


def loaded():
    file = io.BytesIO()
    np.save(file, FIELD)
    return np.load(io.BytesIO(file.getvalue()))


@dataclass(frozen=True, slots=True)
class Frozen:
    values: np.ndarray


@dataclass
class Base:
    u: np.ndarray
    shared = FIELD

    def energy(self):
        return self.u * self.u + 1

    @property
    def doubled(self):
        return self.u + self.u

    @staticmethod
    def static(x):
        return x * x + 1

    @classmethod
    def of_class(cls):
        return cls.shared * 2 + 1

    def __call__(self, x):
        return self.u * x + 1


class Derived(Base):
    def energy(self):
        return super().energy() * 2


other_module = ModuleType("other_module")
exec("field = None\ndef formula(x): return x * field + 1", vars(other_module))
other_module.field = FIELD
base, derived, frozen, pair = Base(ramp()), Derived(ramp()), Frozen(ramp()), Pair(ramp(), ramp())
nested = SimpleNamespace(table={"layers": [(ramp(),)]})
bound_scale, stored_lambda = partial(with_default, scale=3.0), lambda x: x * x + 1

REACHED = {
    "attribute": lambda: base.u * base.u + 1,
    "class attribute": lambda: base.shared * Base.shared + 1,
    "frozen dataclass": lambda: frozen.values * 2 + 1,
    "named tuple": lambda: pair.first * pair[1] + 1,
    "global": lambda: FIELD * FIELD + 1,
    "default": lambda x=FIELD: x * x + 1,
    "default of a helper": lambda: with_default() + 1,
    "containers": lambda: nested.table["layers"][0][0] * 2 + 1,
    "helper": lambda: formula(FIELD) * 2,
    "helper with a boundary": lambda: with_boundary(FIELD),
    "method": lambda: base.energy() * 2,
    "super": lambda: derived.energy(),
    "property": lambda: base.doubled * 2 + 1,
    "static method": lambda: base.static(FIELD) * 2,
    "class method": lambda: Base.of_class() * 2,
    "callable object": lambda: base(FIELD) * 2,
    "partial": lambda: bound_scale(FIELD),
    "lambda": lambda: stored_lambda(FIELD),
    "lambda as an argument": lambda: applied(lambda x: x * x + 1, FIELD),
    "helper given a comprehension": lambda: formula(max([x for x in [FIELD] if x.ndim], key=len)),
    "list comprehension": lambda: [x * x + 1 for x in [FIELD]],
    "dict comprehension": lambda: {key: x * x + 1 for key, x in [("a", FIELD)]},
    "generator expression": lambda: next(x * x + 1 for x in [FIELD]),
    "generator": lambda: next(rows()),
    "other module": lambda: other_module.formula(other_module.field) * 2,
    "np.load": lambda: formula(loaded()),
    "np.mgrid": lambda: formula(np.mgrid[0:9, 0:9][0]),
    "SciPy": lambda: formula(ndimage.maximum_filter(FIELD, 3)),
    "argument of other code": lambda: np.sort(FIELD * FIELD - 50 * FIELD),
}


@pytest.mark.parametrize("name", REACHED)
def test_it_is_one_kernel(name):
    assert compared(REACHED[name], tuple) == 1


@pytest.mark.parametrize("mode", ["always", ""])
def test_decorated_bound_method(mode):
    class Model:
        def step(self, dt):
            self.u += dt * (self.u * self.u - self.u)

    model, plain = Model(), Model()
    step = fused(model.step, mode)
    for dt in (0.5, 0.25, 0.125):
        model.u, plain.u = ramp(LARGE), ramp(LARGE)
        count = launches(step, dt)
        plain.step(dt)
        assert_same(model.u, plain.u)
    assert count == 1


def test_function_without_source():
    assert compared(defined("def f(x): return x * x + np.abs(x)").f, lambda: [ramp()]) == 1


GUARDED = """
class Base:
    scale = 2.0
    def shifted(self, x): return x + self.scale
class Model(Base): pass
def helper(x, by=1.0, *, times=2): return (x + by) * times
def enclosing(offset): return lambda x: x + offset
model, added, pick, axis, flip = Model(), enclosing(1.0), np.maximum, 0, False
weights, table, x = [1.0, 2.0], {"k": 3}, np.arange(12.0).reshape(3, 4)
def total(x):
    for weight in weights: x = x * weight + 1
    return x
def f():
    y = total(added(helper(model.shifted(x)))) * table.get("k", 5)
    return pick(-y if flip else abs(y), 7).max(axis), len(x)
"""
CHANGES = [
    "Base.scale = 3.0",
    "Model.scale = 4",
    "model.scale = np.float32(5)",
    "Model.scale = property(lambda self: 6.0)",
    "Model.shifted = lambda self, x: x - 1",
    "model.shifted = np.negative",
    "model.__class__ = type('Other', (Base,), {'scale': 7.0})",
    "helper.__defaults__ = (2.0,)",
    "helper.__kwdefaults__['times'] = 3",
    "helper.__code__ = (lambda x, by, *, times: x - by).__code__",
    "helper = np.square",
    "added = enclosing(2.0)",
    "added.__closure__[0].cell_contents = x",
    "pick = np.minimum",
    "abs = np.negative",
    "axis = 1",
    "axis = None",
    "flip = True",
    "weights[0] = -1.5",
    "weights.append(3.0)",
    "weights = ()",
    "table['k'] = 4.5",
    "del table['k']",
    "x[1] = 9",
    "x = x.astype(np.float32)",
    "x = x.astype(np.int8)",
    "x = x.reshape(4, 3)",
    "x = np.asfortranarray(x)",
    "x = x[::-1]",
    "x = x.ravel()",
    "x = np.ma.masked_less(x, 9)",
]


@pytest.mark.parametrize("change", CHANGES)
def test_change_is_seen(change):
    plain = defined(GUARDED).f
    decorated = fused(plain)
    assert launches(decorated) and launches(decorated)
    exec(change, plain.__globals__)
    for _ in range(2):
        assert_alike(decorated(), plain())


def test_changed_defaults_and_code_of_the_function_itself():
    def f(x, scale=2, *, shift=1):
        return x * scale + shift

    decorated = fused(f)
    for name, value in [
        ("__name__", "f"),
        ("__defaults__", (3,)),
        ("__kwdefaults__", {"shift": 5}),
        ("__code__", (lambda x, scale, *, shift: x - scale * shift).__code__),
    ]:
        setattr(f, name, value)
        for _ in range(3):
            assert_same(decorated(ramp()), f(ramp()))


def test_a_decorator_around_a_fused_helper_still_runs():
    inner, log = fused(formula), []

    @wraps(inner)
    def logged(x):
        log.append(1)
        return inner(x)

    outer = fused(lambda x: logged(x) + 1)
    with counted() as work:
        outer(ramp()), outer(ramp())
    assert log == [1, 1] and work.launches == 2


NUMBERS = [2, 300, -1, 2**70, 2.5, -0.0, 0.0, np.nan, 1e300, True, np.float32(1.1), np.int8(3), 1j, None]


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize(
    "statement", ["a = a * k + a", "a += k", "a[a > 1] = k", "a = np.where(a < k, k, a)"]
)
def test_number_changes_value_and_type(statement, dtype):
    def outcome(function, number):
        try:
            return function(np.arange(5, dtype=dtype), number)
        except (TypeError, ValueError, OverflowError) as error:
            return repr(error)

    plain = defined(f"def f(a, k):\n {statement}\n return a").f
    decorated = fused(plain)
    for number in NUMBERS:
        assert_alike(outcome(decorated, number), outcome(plain, number))
