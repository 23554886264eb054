"""Writes differentiable programs, and the points to differentiate them at.

A program changes the float64 arrays `a`, `b` and `c`, which all keep one shape, so any line can be dropped.
"""

import re
from typing import NamedTuple

import numpy as np

SHAPE = (2, 3)
NAMES = "abc"
WEIGHTS = np.array([[1.0, -0.75, 1.5], [0.625, 1.25, -1.125]])
SPECIAL = [0.0, 1.0, -1.0, 2.0, 0.5, 3.0]

# T is the target, X and Y are operands, K is a special number, N an axis, and {this|that} is a choice.
STATEMENTS = {
    "arithmetic": [
        "T = X {+|-|*|/} {Y|Y|K|Y[0]|Y[:, 1:2]|Y[1, 1]}",
        "T = K {-|/} X",
        "T = np.{negative|square|reciprocal|abs|fabs|deg2rad|rad2deg|sign|floor|rint}(X) + Y",
        "T = np.{maximum|minimum|fmax|fmin|hypot|arctan2|logaddexp|copysign|remainder|fmod}(X, {Y|K})",
        "T = np.where(X > {K|Y}, X * Y, np.{sin|exp|square}(Y))",
        "T = np.where(X > 0, np.{sqrt|log}(X), Y)",
        "T = np.clip(X, {-1|Y}, 2)",
    ],
    "math": [
        "T = np.{exp|exp2|expm1|sin|cos|tan|arctan|sinh|cosh|tanh|arcsinh|sinc}(X)",
        "T = np.{sqrt|log|log2|log10|log1p}({X|abs(X)})",
        "T = np.{arcsin|arccos|arctanh}(X / 4)",
        "T = np.arccosh(X * X + 1.5)",
        "T = lt.{sigmoid(X)|rsqrt(abs(X))}",
    ],
    "powers": [
        "T = X ** {K|2|3|4|5|-2}",
        "T = {X|abs(X)|(X * X + 1)} ** {Y|Y[0, 1]|Y[1, 2:]}",
        "T = {3.0|0.5|1.0} ** Y[1, 0] * X",
        "T = np.{power|float_power}({abs(X)|2.0}, Y)",
        "T = lt.vectorize(lambda u, v: 3.0**u if u > v else u * v)(X, Y)",
    ],
    "views": [
        "T = X{[::-1]|[:, ::-1]|.T.reshape(2, 3)|.reshape(3, 2).T}",
        "T = {X[:, ::2][:, :1]|X.diagonal()[:, None]|np.broadcast_to(X[1], (2, 3))} * Y",
    ],
    "reductions": [
        "T = np.{sum|mean|max|min|var|std|ptp}(X, axis=N, keepdims=True) {+|*} Y",
        "T = np.prod(X, axis=N, keepdims=True) * {Y|np.ones((2, 3))}",
        "T = np.{nansum|nanprod|nanmean|nanmax|nanvar|nanstd}(X, axis=N, keepdims=True) * Y",
        "T = np.{sum|max|min}(X, axis=N, keepdims=True, initial=Y[0, 0], where=X != 1) * Y",
        "T = np.linalg.vector_norm(X, axis=N, keepdims=True, ord={1|2|3|4|-2|np.inf}) * Y",
        "T = X @ Y.T @ X",
        "T = {np.einsum('ij,kj,kl->il', X, Y, X)|np.cumsum(X, 1) * Y|np.cumsum(X * Y).reshape(2, 3)}",
    ],
    "index maps": [
        "T = np.roll(X, {1|-1|2}, N)",
        "T = np.pad(X, 1, '{constant|edge|reflect|wrap|symmetric}'){[:2, :3]|[2:, 1:4]}",
        "T = np.{concatenate([X, Y])[1:3]|hstack([X, Y])[:, ::2]|stack([X, Y], 1)[1]}",
        "T = {X[[1, 1]]|X[:, [2, 0, 2]]|np.take_along_axis(X, np.argsort(Y, 1, stable=True), 1)}",
    ],
    "writes": [
        "T {+=|-=|*=|/=} X",
        "T[:, 1:] {=|+=|*=} X[:, :-1]",
        "T[{0|1, 2|:, [2, 0]|X > 0.75}] = {K|Y[0, 1]}",
        "np.{multiply|hypot}(X, Y, out=T{|, where=X > 0.75})",
    ],
    "composites": [
        "T = np.{sinc|nan_to_num}(X)",
        "T = np.polyval({Y[0]|[2.0, K, 1.0]}, X)",
        "T = np.average(X, {0|None}, Y * Y + 1) * X",
        "T = np.{cross(X, Y)|gradient(X, Y[0, 0], axis=1)|trapezoid(X, Y)[:, None] * X}",
        "T = np.{convolve|correlate}(X.ravel(), Y[0], 'same').reshape(X.shape)",
        "T = np.select([X > 1.5, Y < 0.25], [X * Y, Y], K)",
        "T = lt.{linspace|logspace}(X[:, 0], Y[:, 1], 3, axis=1)",
    ],
}


class Program(NamedTuple):
    lines: tuple[str, ...]
    result: str

    def __str__(self):
        body = ["a, b = x[0].copy(), x[1].copy()", "c = a.copy()", *self.lines]
        body.append(f"return ({self.result} * np.array({WEIGHTS.tolist()})).sum()")
        return "def f(x):\n" + "".join(f"    {line}\n" for line in body)


def write_program(random):
    """Each statement reads the one before, so that most of them reach the result."""
    lines, latest = [], "a"
    for _ in range(random.choice([1, 1, 2, 3, 4, 6])):
        line = random.choice(random.choice(list(STATEMENTS.values())))
        line = re.sub(r"\{(.*?)\}", lambda found: random.choice(found[1].split("|")), line)
        meanings = {
            "T": random.choice(NAMES),
            "X": latest,
            "Y": random.choice(NAMES + "b"),
            "K": f"({random.choice(SPECIAL)})",
            "N": random.choice(["0", "1", "None"]),
        }
        lines.append("".join(meanings.get(word, word) for word in re.split(r"(\.T\b|\b[TXYKN]\b)", line)))
        latest = meanings["T"]
        if random.random() < 0.25:
            lines.append(f"lt.eval({random.choice(NAMES)})")
    return Program(tuple(lines), latest)


def write_point(random, program):
    """The kind of point, and the values of `a` and `b`."""
    kind = random.choice(["ordinary", "special", "special", "ties", "tiny and huge"])
    signs = random.choice([[1], [1, 1, -1]])
    values = [random.choice(signs) * round(random.uniform(0.2, 2.5), 4) for _ in range(2 * WEIGHTS.size)]
    # The chain rule itself leaves the range of floats if a longer program is given the most extreme values.
    power = 55 if len(program.lines) == 1 else 12
    if re.search("floor|rint|remainder|fmod", str(program)):  # a difference would span many of their jumps
        power = 1
    unusual = {"special": SPECIAL, "ties": values[:2], "tiny and huge": [1.3 * 10**power, 0.7 / 10**power]}
    share = random.choice([0.2, 0.5, 1]) if kind in unusual else 0
    values = [random.choice(unusual[kind]) if random.random() < share else each for each in values]
    return kind, np.reshape(values, (2, *SHAPE))


def choose_place(random, x):
    """The element whose row of the Hessian is checked. Zeros are likeliest, and then other special values."""
    weights = 1 + 3 * np.isin(x, SPECIAL) + 12 * (x == 0)
    return random.choices(list(np.ndindex(x.shape)), weights.ravel())[0]
