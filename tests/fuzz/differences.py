"""Finite differences of a program that NumPy runs, with bounds on their errors.

They are taken in `longdouble`, whose range shows a derivative even where a float64 result underflows.
"""

import itertools
import re
from functools import lru_cache
from types import SimpleNamespace

import numpy as np

from tests.fuzz.gradient_programs import NAMES, SHAPE, WEIGHTS

WIDE = np.longdouble
_FLOAT64 = np.finfo("float64")
_STEPS = {1: 2.0**-18, 2: 2.0**-12}  # by order, as a part of the value
_SAFETY = 16

# What the programs ask of lazyt by name.
_LAZYT = SimpleNamespace(
    eval=lambda x: x,
    sigmoid=lambda x: 1 / (1 + np.exp(-x)),
    rsqrt=lambda x: 1 / np.sqrt(x),
    vectorize=lambda function: np.vectorize(lambda *args: function(*map(WIDE, args)), [WIDE]),
    linspace=np.linspace,
    logspace=np.logspace,
)


@lru_cache(maxsize=256)
def _compiled(line):
    return compile(line, "<program>", "exec")


def _run(line, arrays):
    exec(_compiled(line), {"np": np, "lt": _LAZYT}, arrays)


def _run_alone(line, state):
    arrays = dict(zip(NAMES, state.copy(), strict=True))
    _run(line, arrays)
    return [arrays[name] for name in NAMES]


def states(program, x, rounding=None):
    """All three arrays, before the first line and after each. `rounding` draws errors of float64's size."""
    arrays = dict(zip(NAMES, x[[0, 1, 0]], strict=True))
    found = []
    for line in ("pass", *program.lines):
        _run(line, arrays)
        for each in arrays.values() if rounding else ():
            each += each * (_FLOAT64.eps * rounding.standard_normal(SHAPE))
        found.append(np.array([arrays[name] for name in NAMES]))
    return found


def _result(program, x, rounding=None):
    return states(program, x, rounding)[-1][NAMES.index(program.result)]


def has_value(program, x):
    """Not if a line leaves its domain, or leaves float64's range before the last."""
    sizes = abs(np.array(states(program, x.astype(WIDE))))
    earlier = sizes[:-1]
    is_lost = (earlier > _FLOAT64.max) | ((earlier > 0) & (earlier < _FLOAT64.smallest_normal))
    return np.isfinite(sizes).all() and np.isfinite(states(program, x)[:-1]).all() and not is_lost.any()


def has_extreme_operands(program, x, order):
    """Whether a line takes a value so large or small that a derivative of its reciprocal is out of range."""
    sizes = abs(np.array(states(program, x.astype(WIDE))[:-1]))
    limit = _FLOAT64.smallest_normal ** (1 / (order + 1))
    return ((sizes > 1 / limit) | ((sizes > 0) & (sizes < limit))).any()


def _moves(x, places):
    """A small move of each of those elements. A zero moves by less than any other element would."""
    moves = np.zeros((len(places), *x.shape), WIDE)
    for move, place in zip(moves, places, strict=True):
        move[place] = _STEPS[len(places)] * (abs(x[place]) or abs(x[x != 0]).min(initial=1))
    return moves


def _reached(program, x, moves):
    """The elements of the result that depend on those that move. The others add no rounding errors.

    They move together too: `1 ** 0` changes with neither of its operands alone.
    """
    at_rest, reached = _result(program, x), np.zeros(SHAPE, bool)
    for move in (*moves, moves.sum(0)):
        for value in (np.nan, np.inf, x + move, x * 1.01, 1e150, -1e150):
            reached |= _result(program, np.where(move, value, x)) != at_rest
    return reached


def derivative(program, x, places):
    """By the elements at one place or two, as an estimate and a bound on its error."""
    x = x.astype(WIDE)
    moves = _moves(x, places)
    weights = WEIGHTS * _reached(program, x, moves)
    volume = np.prod([move.sum() for move in moves])

    def central(scale):
        corners = itertools.product((scale, -scale), repeat=len(places))
        total = sum(np.prod(np.sign(at)) * _result(program, x + np.tensordot(at, moves, 1)) for at in corners)
        return (weights * total).sum() / (volume * (2 * scale) ** len(places))

    coarse, fine, beside = central(1), central(0.375), x + moves.sum(0)
    rounding, plain = np.random.default_rng(0), _result(program, beside)
    noise = np.max([abs(_result(program, beside, rounding) - plain) for _ in range(3)], axis=0)
    error = abs(coarse - fine) + (abs(weights) * noise).sum() / volume
    return fine, _SAFETY * error + _FLOAT64.smallest_normal


def _sides_differ(line, state, move, order):
    """Whether one line's one-sided differences, up to an order, stay apart or grow as the step shrinks."""

    def sides(scale, n):
        values = np.array([_run_alone(line, state + steps * scale * move) for steps in range(-n, n + 1)])
        left, *_, right = np.diff(values, n, axis=0) / scale**n
        return left, right, _SAFETY * np.finfo(WIDE).eps * abs(values).max(axis=0) / scale**n

    for n in range(1, order + 1):
        (left, right, _), (near_left, near_right, noise) = sides(1, n), sides(0.125, n)
        stay_apart = abs(near_right - near_left) > abs(right - left) / 2 + noise
        grow = abs(near_left) + abs(near_right) > 2 * (abs(left) + abs(right)) + noise
        if (stay_apart | grow | ~np.isfinite(left + right + near_left + near_right)).any():
            return True
    # Across many stairs of `floor`, both sides see one slope. Only a far shorter step sees another.
    (_, right, _), (_, near_right, noise) = sides(1, 1), sides(2.0**-20, 1)
    return (abs(right - near_right) > np.maximum(abs(right) / 2, 0.5) + noise).any()


# The steps inside a line whose kinks the rest of it can smooth away, as `abs(x) ** 2` does.
_INNER_KINKS = {
    r"\b(?:abs|copysign)\((\w)": "abs({})",
    r"\bclip\((\w, [^,]+)": "np.maximum({})",
    r"np\.[\w.]+\([^()]*keepdims=True[^()]*\)": "{}",
}


def _parts(line):
    """The line, and each of those steps by itself."""
    yield line
    for pattern, step in _INNER_KINKS.items():
        yield from (f"a[...] = {step.format(found)}" for found in re.findall(pattern, line))


def has_kink(program, x, places):
    """Whether some line has no derivative in the way that those elements move its operands.

    The chain rule needs one of every line, even if the whole has one anyway, as `abs(x) ** 2` has.
    """
    x = x.astype(WIDE)
    moves, at_rest = _moves(x, places), states(program, x)
    return any(
        _sides_differ(part, state, moved - state, len(places))
        for move in (*moves, *-moves, moves.sum(0))
        for line, state, moved in zip(program.lines, at_rest, states(program, x + move), strict=False)
        for part in _parts(line)
    )


def has_kink_anywhere(program, x, order):
    """An infinite slope spreads NaN to all that it is multiplied with, zeros included."""
    random = np.random.default_rng(0)
    return any(
        _sides_differ(
            part, state, _STEPS[2] * np.where(state, state, 1) * random.normal(size=state.shape), order
        )
        for line, state in zip(program.lines, states(program, x.astype(WIDE)), strict=False)
        for part in _parts(line)
    )
