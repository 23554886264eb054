"""NumPy code that is run on tensors, with its calls followed."""

import contextlib
import functools
import traceback
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from numpy import zeros

import lazyt as lt
from lazyt.transforms.capture.on_tensors import on_tensors
from tests.support import assert_same
from tests.transforms.python_programs import PROGRAMS


@pytest.mark.parametrize("program", PROGRAMS)
def test_python_keeps_its_meaning(program):
    assert on_tensors(program)() == program()


def passing_on(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        return function(*args, **keywords)

    return wrapper


class Base:
    def make(self):
        return zeros(2)


@dataclass
class Maker(Base):
    size: int = 2

    def __post_init__(self):
        self.made = np.ones(self.size)

    def make(self):
        return super().make()

    @property
    def fresh(self):
        return np.arange(self.size)

    def __add__(self, other):
        return np.eye(2)

    def __call__(self):
        return np.array([1, 2])


@functools.singledispatch
def dispatched(value):
    return None


dispatched.register(np.ndarray, lambda value: np.zeros(2))

MAKERS = [
    lambda: Maker().made,
    lambda: Maker().make(),
    lambda: Maker().fresh,
    lambda: Maker() + 1,
    lambda: Maker()(),
    lambda: passing_on(lambda size: np.zeros(size))(2),
    lambda: functools.partial(np.full, 2)(fill_value=1),
    lambda: [np.ones(size) for size in (1, 2)][1],
    lambda: next(np.ones(size) for size in (1, 2)),
    lambda: next(map(np.ones, (1, 2))),
    lambda: np.errstate(all="ignore")(lambda: np.ones(2))(),
    lambda: lt.fused(lambda: np.ones(2))(),
    lambda: dispatched(np.ones(2)),
]


@pytest.mark.parametrize("make", MAKERS)
def test_new_arrays_are_tensors_wherever_they_are_made(make):
    result = on_tensors(make)()
    assert type(result) is lt.Tensor
    assert_same(result, make())


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.sum([x, x * 2], 0),
        lambda x: np.maximum.reduce([x, -x]),
        lambda x: np.array([[x[0, 0], 1], [2.5, x[1, 1]]]),
        lambda x: np.r_[0.0, x[0], 1],
        lambda x: np.r_[0:3, x[0]],
        lambda x: np.c_[x, x[:, 0]],
        lambda x: np.concatenate([x, x]),
    ],
)
def test_lists_of_tensors(function):
    a = np.arange(6, dtype="float32").reshape(3, 2)
    result = on_tensors(function)(lt.asarray(a))
    assert type(result) is lt.Tensor
    assert_same(result, function(a))


def test_tests_of_types_take_numpys_branch():
    def kinds(x):
        return isinstance(x, np.ndarray), type(x), np.isscalar(x), np.isscalar(x.sum()), type(x[0])

    assert on_tensors(kinds)(lt.ones(2)) == kinds(np.ones(2))


def test_generators_shuffle_rows():
    def shuffled(x):
        rng, before = np.random.default_rng(0), x + 0
        rng.shuffle(x)
        rng.random(out=before[0])
        return x, before, rng.permutation(x)

    a = np.arange(12.0).reshape(6, 2)
    for got, want in zip(on_tensors(shuffled)(lt.asarray(a.copy())), shuffled(a), strict=True):
        assert_same(got, want)


def test_foreign_code_runs_callbacks_as_written():
    @contextlib.contextmanager
    def made():
        yield np.zeros(2)

    def function():
        with made() as array:
            return namedtuple("Single", "array")(array)

    assert type(on_tensors(function)().array) is np.ndarray


def test_a_traceback_names_the_line():
    def failing(x):
        return x + np.ones(3)

    with pytest.raises(ValueError, match="broadcast") as caught:
        on_tensors(failing)(lt.ones(2))
    assert "return x + np.ones(3)" in [frame.line for frame in traceback.extract_tb(caught.tb)]
