"""Plain Python that instrumenting must not change. Each program returns something that can be compared."""

import contextlib
import enum
import functools
import itertools
import operator
from collections import defaultdict, namedtuple
from dataclasses import dataclass

PROGRAMS = []
TABLE = {"a": [1, 2, 3], "b": (4, 5)}
Point = namedtuple("Point", "x y")


def program(function):
    PROGRAMS.append(function)
    return function


class Colour(enum.Enum):
    RED = 1

    def doubled(self):
        return self.value * 2


@dataclass(frozen=True)
class Frozen:
    value: int

    def __radd__(self, other):
        return Frozen(self.value + other)

    def __len__(self):
        return self.value

    @classmethod
    def one(cls):
        return cls(1)


class Logged:
    def __init__(self, log):
        self.log = log

    def __enter__(self):
        self.log.append("in")
        return self

    def __exit__(self, kind, *rest):
        self.log.append(kind is None)
        return True

    def __getattr__(self, name):
        return name


@program
def calls():
    def gather(first, *rest, key=3, **others):
        return first, rest, key, others

    decorated = functools.wraps(gather)(lambda *args: gather(*args))
    return (
        gather(1, key=2),
        gather(*TABLE["a"], **{"z": 1}),
        gather(*TABLE["b"]),
        decorated(5),
        sorted(locals()),
    )


@program
def closures_and_comprehensions():
    total = 0

    def add(amount):
        nonlocal total
        total += amount
        return total

    squares = {key: [add(each) for each in items if each % 2] for key, items in TABLE.items()}
    return squares, sorted({each for each in TABLE["a"]}), sum(each for each in TABLE["b"]), total  # noqa: C416


@program
def generators():
    def inner():
        received = yield 1
        yield received
        yield from TABLE["a"]

    def outer():
        yield from inner()

    running = outer()
    return next(running), running.send(7), [*running], any(each > 2 for each in TABLE["a"]), all([])


@program
def exceptions_and_contexts():
    log = []
    with Logged(log) as entered:
        log.append(entered.anything)
    with Logged(log):
        raise KeyError
    with contextlib.suppress(IndexError):
        TABLE["a"][5]
    try:
        assert not TABLE["missing"], "unreachable"
    except KeyError as error:
        log.append(error.args)
    finally:
        log.append("end")
    return log


@program
def containers():
    items, counts = list(TABLE["a"]), defaultdict(int)
    first, *rest = items
    items[1:] = [*rest, *TABLE["b"]]
    items += TABLE["a"]
    del items[0]
    items.sort(key=lambda each: -each)
    for each in items:
        counts[each] += 1
    pairs = list(zip(reversed(TABLE["a"]), itertools.chain(TABLE["b"], [0]), strict=True))
    found = (
        2 in items,
        "c" not in TABLE,
        TABLE.get("c", 0),
        TABLE["a"][::2],
        items[:2],
        first or rest,
        rest and 1,
    )
    return items, dict(counts), pairs, found, sorted({**TABLE}), functools.reduce(operator.mul, items)


@program
def classes():
    from math import pi

    point, kind = Point(1, y=2), None
    match point:
        case Point(x=1, y=y):
            kind = f"{y:>3} {pi:.2f} {point!r}"
    numbers = (2 + Frozen.one()).value, bool(Frozen(0)), Colour.RED.doubled(), getattr(point, "z", 3)
    return kind, numbers, tuple(point), hasattr(point, "x"), Colour.RED is not point, type(point) is Point
