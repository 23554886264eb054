"""The constructors, operators and setters of the user's classes are a part of regions."""

from abc import ABC, abstractmethod
from collections import namedtuple
from dataclasses import dataclass
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

from tests.support import counted
from tests.transforms.fused_support import assert_alike, defined, fused, launches, ramp

pytestmark = pytest.mark.cpu_only


class Vector:
    scale = 2.0

    def __init__(self, x, y):
        self.x, self.y = x, y

    def __add__(self, other):
        if not isinstance(other, Vector):
            return NotImplemented
        return self.__class__(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        return type(self)(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    def __neg__(self):
        return self * -1

    def __abs__(self):
        return np.sqrt(self @ self)

    def __matmul__(self, other):
        return self.x * other.x + self.y * other.y

    def __gt__(self, limit):
        return abs(self) > limit

    def __isub__(self, other):
        self.x -= other.x
        self.y = self.y - other.y
        return self

    def __getitem__(self, key):
        return Vector(self.x[key], self.y[key])

    def __setitem__(self, key, other):
        self.x[key] = other.x

    def __call__(self, weight):
        return self.x * weight * self.scale

    @property
    def total(self):
        return self.x + self.y

    @total.setter
    def total(self, value):
        self.y = value - self.x


class Deferred(Vector):
    __array_ufunc__ = None

    def __radd__(self, other):
        return "the subclass was asked first"


@dataclass
class State:
    u: np.ndarray
    time: float = 0.0

    def __post_init__(self):
        self.energy = self.u * self.u


@dataclass(frozen=True, slots=True)
class Frozen:
    u: np.ndarray


Pair = namedtuple("Pair", "first second", defaults=[1.5])


class Span(NamedTuple):
    low: np.ndarray
    high: np.ndarray

    def __add__(self, other):
        return Span(self.low + other, self.high + other)


class Counted:
    log = ()

    def __init__(self, u):
        self.u = u

    def __del__(self):
        Counted.log += ("deleted",)


class Shared:
    def __new__(cls, u):
        return "the one instance"

    def __init__(self, u):
        self.u = u


class Logged:
    def __init__(self, u):
        self.u = u

    def __setattr__(self, name, value):
        vars(self)[f"_{name}"] = value


class Abstract(ABC):
    def __init__(self, u):
        self.u = u

    @abstractmethod
    def step(self): ...


class Concrete(Abstract):
    def step(self):
        return self.u * 2


def taken_apart(value):
    if isinstance(value, tuple | list):
        return type(value), [*map(taken_apart, value)]
    if type(value).__module__ != __name__:
        return value
    attributes = vars(value) if hasattr(value, "__dict__") else {"u": value.u}
    return type(value), {name: taken_apart(each) for name, each in attributes.items()}


def compared(body):
    """Gives the launches, having compared the results, or the errors, and the arguments afterwards."""
    function = defined(f"def function(a, v, w): {body}", **globals()).function
    decorated, outcomes = fused(function), []
    for each in (function, decorated, decorated):
        args = ramp(), Vector(ramp(), ramp() + 1), Deferred(ramp() - 3, ramp() * 2)
        with counted() as work:
            try:
                outcomes.append(taken_apart([each(*args), args]))
            except Exception as error:
                outcomes.append((type(error), str(error), taken_apart(args)))
        assert_alike(outcomes[-1], outcomes[0])
    return work.launches


@pytest.mark.parametrize(
    "body",
    [
        "return abs(v + 0.5 * -v * a)",
        "return v * 2 + Vector(a * a, y=a + 1)",
        "return 3 < v * 2",
        "return (a * w).x + 1",
        "return v[1:] + v[:-1] * 2",
        "v[:] = v * 2 + v; return v",
        "u = v; u += v * 2; return u, u is v",
        "u = v * 2; u -= v; return u.total",
        "v.total = a * 2 + 1; return v.y * 2",
        "u = v * 2; u.total = a; u.note = 'new'; return u",
        "u = v * 2; return [u, u][0] is u, u(3) + 1",
        "s = State(a * 2 + 1); return s.energy + s.time",
        "return Frozen(Frozen(a * 2).u + 1)",
        "p = Pair(a * 2); first, second = p; return Pair(second=p[0] + len(p), first=first * p.second)",
        "s = Span(a * 2, a * 3); s += 1; return s.high - s.low",
        "return Concrete(a + 1).step() + 1",
    ],
)
def test_one_kernel(body):
    assert compared(body) == 1


@pytest.mark.parametrize(
    "body",
    [
        "return v * 2 + w",
        "return v * 2 + 1",
        "return (a[:2] * (v * 2)).shape",
        "return np.float64(2) * (v * 2)",
        "a *= w",
        "return Shared(a * 2)",
        "return Logged(a * 2)",
        "return Abstract(a * 2)",
        "return Vector(a * 2)",
        "return (v * 2).missing",
        "f = Frozen(a * 2); f.u = a",
        "p = Pair(a * 2); p.first = a",
        "u = v * 2; u.me = u; return u.me is u",
        "u = v * 2; other = u; repr(a); other.x = 1; return u",
        "v -= v * 2; return 1 / 0",
    ],
)
def test_what_python_must_do_itself(body):
    compared(body)


def test_an_instance_that_would_notice_is_made():
    decorated = fused(lambda a: Counted(a * 2).u + 1)
    with mock.patch.object(Counted, "log", ()):
        decorated(ramp())
        assert Counted.log == ("deleted",)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("__mul__", lambda self, factor: Vector(self.y, self.x)),
        ("__init__", lambda self, x, y: vars(self).update(x=y, y=x)),
        ("__iadd__", lambda self, other: other),
        ("scale", 3.0),
        ("x", property(lambda self: self.y, lambda self, value: None)),
    ],
)
def test_a_change_to_the_class_is_seen(name, value):
    def function(v):
        u = v * 2
        u += v
        return u(3)

    decorated, v = fused(function), Vector(ramp(), ramp() + 1)
    assert launches(decorated, v) == 1
    with mock.patch.object(Vector, name, value, create=True):
        assert_alike(decorated(v), function(v))
