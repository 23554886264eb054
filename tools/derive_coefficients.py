#!/usr/bin/env python3
"""Derives the vector math library's polynomials and split constants, and writes coefficients.py.

    python tools/derive_coefficients.py

Each polynomial minimises the largest weighted error on a grid. Its coefficients are rounded one at
a time, lowest first, and the rest are fitted again to make up for each rounding.
"""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
import numpy as np
from scipy.optimize import linprog

mp.mp.prec = 240
OUTPUT = Path(__file__).resolve().parent.parent / "lazyt/lower_cpu/vecmath/coefficients.py"
PRECISION = {"float": 24, "double": 53}
GRID_POINTS = 400  # even, so that a symmetric interval's grid misses the 0/0 at its centre


class Fit(NamedTuple):
    """`function` on [low, high]. `weight` turns the polynomial's error into the result's relative error."""

    formula: str
    function: Callable
    weight: Callable
    low: float
    high: float
    terms: int


def rounded(number, element, rounding="n"):
    return mp.fadd(number, 0, prec=PRECISION[element], rounding=rounding)


def split(number, element, count, rounding="n"):
    parts = []
    for _ in range(count):
        parts.append(rounded(number - sum(parts), element, rounding))
    return parts


def without(vector, amount, direction):
    return [a - amount * b for a, b in zip(vector, direction, strict=True)]


def minimax_step(basis, residual):
    """The combination of the basis that is nearest to the residual in the maximum norm."""
    size = max(map(abs, residual))
    matrix, target = np.array(basis, float).T, np.array([item / size for item in residual], float)
    ones = np.ones((len(target), 1))
    constraints = np.block([[matrix, -ones], [-matrix, -ones]])
    cost = [0] * len(basis) + [1]
    solution = linprog(cost, constraints, np.concatenate([target, -target]), bounds=(None, None))
    return [size * float(item) for item in solution.x[:-1]]


def solve(fit, element):
    """The coefficients, lowest first, and their largest weighted error."""
    middle, radius = mp.mpf(fit.high + fit.low) / 2, mp.mpf(fit.high - fit.low) / 2
    grid = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * GRID_POINTS)) for i in range(GRID_POINTS)]
    weights = [abs(fit.weight(x)) for x in grid]
    error = [w * fit.function(x) for x, w in zip(grid, weights, strict=True)]

    # Powers are too ill-conditioned for a solver in doubles, so it gets an orthonormal basis. With the
    # highest power first, only the last vector holds the lowest power, and fixing that one drops it.
    columns, basis, norms = [], [], []
    for power in reversed(range(fit.terms)):
        vector = [w * x**power for x, w in zip(grid, weights, strict=True)]
        columns.append(vector)
        for direction in basis:
            vector = without(vector, mp.fdot(vector, direction), direction)
        norms.append(mp.norm(vector))
        basis.append([item / norms[-1] for item in vector])

    coefficients = []
    while basis:
        residual = error
        for direction in basis:
            residual = without(residual, mp.fdot(residual, direction), direction)
        amount = mp.fdot(error, basis[-1]) + minimax_step(basis, residual)[-1]
        coefficients.append(rounded(amount / norms.pop(), element))
        error = without(error, coefficients[-1], columns.pop())
        basis.pop()
    return coefficients, max(map(abs, error))


def odd_series(name, function, high, terms):
    """function(x) = x + x^3 P(x^2) for x up to `high`."""
    return Fit(
        f"{name}(x) = x + x^3 P(x^2)",
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        0,
        high**2,
        terms,
    )


def in_ulps(value):
    """The weight that counts ULPs of a value near 1, where they are twice as fine below as above."""
    return 1 if value < 1 else 0.5


def exp2_fit(terms):
    return Fit("2^r = 1 + r P(r)", lambda r: (2**r - 1) / r, lambda r: r * in_ulps(2**r), -0.5, 0.5, terms)


def erfc_exponent(v):
    u = v + 0.5
    a = 1.5 * u / (1 - u)
    return (a * a + mp.log(mp.erfc(a) * (1 + 1.75 * a))) / u


def log_gamma_fit(terms):
    """Below 1.5 a logarithm is subtracted, which leaves as little as 0.24 t."""
    formula = "log gamma(2 + t) = t P(t)"
    return Fit(formula, lambda t: mp.loggamma(2 + t) / t, lambda t: 4 if t < 0.5 else 2, -0.5, 1, terms)


def stirling_fit(terms):
    def rest(z):
        x = 1 / mp.sqrt(z)
        return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)

    formula = "log gamma(x) = (x - 1/2) log x - x + log(2 pi) / 2 + P(1 / x^2) / x"
    return Fit(formula, rest, lambda z: mp.sqrt(z) / mp.loggamma(1 / mp.sqrt(z)), 0, 1 / 9, terms)


def fits(element):
    def pick(for_float, for_double):
        return for_float if element == "float" else for_double

    half_ln2 = 0.3467  # with room for the rounding of x / ln 2
    largest_s = float(3 - mp.sqrt(8)) * 1.0001
    table = {
        "EXP": Fit(
            "e^r = 1 + r P(r)",
            lambda r: mp.expm1(r) / r,
            lambda r: r * in_ulps(mp.exp(r)),
            -half_ln2,
            half_ln2,
            pick(6, 11),
        ),
        "EXP2": exp2_fit(pick(6, 11)),
        "EXPM1": Fit(
            "e^r = 1 + r + r^2 P(r)",
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r * r / mp.expm1(r),
            -half_ln2,
            half_ln2,
            pick(5, 10),
        ),
        "LOG": pick(
            Fit(
                "log(1 + f) = f + f^2 P(f)",
                lambda f: (mp.log1p(f) - f) / f**2,
                lambda f: f * f / mp.log1p(f),
                -0.2929,
                0.4143,
                8,
            ),
            Fit(
                "2 atanh(s) = 2 s + s^3 P(s^2)",
                lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
                lambda z: z / 2,
                0,
                largest_s**2,
                7,
            ),
        ),
        # Past pi / 2 and pi / 4, since a rounded x / pi may pick the second nearest multiple.
        "SIN": odd_series("sin", mp.sin, pick(1.58, 1.5709), pick(4, 8)),
        "TAN": odd_series("tan", mp.tan, pick(0.795, 0.7855), pick(7, 14)),
        "TANH": odd_series("tanh", mp.tanh, 0.625, pick(5, 11)),
        "ASIN": odd_series("asin", mp.asin, 0.5, pick(5, 12)),
        "ATAN": odd_series("atan", mp.atan, 1, pick(9, 20)),
        "ERF_NEAR": Fit(
            "erf(a) = a + a P(a^2)",
            lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
            lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
            0,
            1,
            pick(6, 12),
        ),
        "ERF_FAR": Fit(
            "erfc(a) = P(a - 1)^4",
            lambda t: mp.erfc(t + 1) ** 0.25,
            # The floor keeps the fourth power of the error itself negligible.
            lambda t: 4 * (mp.erfc(t + 1) + 2.0 ** -PRECISION[element]) ** 0.75,
            0,
            pick(3, 5),
            pick(9, 21),
        ),
        "ERFC": Fit(
            "erfc(a) = exp(u P(u - 1/2) - a^2) / (1 + 1.75 a), u = a / (a + 1.5)",
            erfc_exponent,
            lambda v: v + 0.5,
            -0.5,
            pick(0.371, 0.448),
            pick(12, 27),
        ),
    }
    if element == "double":
        table["POW_LOG"] = Fit(
            "atanh(s) = s + s^3 / 3 + s^5 P(s^2)",
            lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
            lambda z: z * z,
            0,
            largest_s**2,
            7,
        )
        table["SHORT_LOG2"] = Fit(
            "2 atanh(s) / ln 2 = s P(s^2), for float32 results",
            lambda z: 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) / mp.ln2,
            lambda z: mp.ln2 / 2,
            0,
            largest_s**2,
            5,
        )
        table["SHORT_EXP2"] = exp2_fit(6)._replace(formula="2^r = 1 + r P(r), for float32 results")
        table["LOG_GAMMA"], table["SHORT_LOG_GAMMA"] = log_gamma_fit(22), log_gamma_fit(11)
        table["STIRLING"], table["SHORT_STIRLING"] = stirling_fit(11), stirling_fit(4)
    return table


def short_parts(number, bits, count):
    parts = []
    with mp.workprec(2 * bits * count):
        rest = number()
        for _ in range(count):
            with mp.workprec(bits):
                parts.append(+rest)
            rest -= parts[-1]
    return parts


def constants(element):
    table = {
        "LN2": split(mp.ln2, element, 2),
        "LOG2_E": split(1 / mp.ln2, element, 2),
        "LOG10_E": split(1 / mp.ln10, element, 2),
        "LOG10_2": split(mp.log10(2), element, 2),
        "THIRD": split(mp.mpf(1) / 3, element, 2),
        "HALF_PI": split(mp.pi / 2, element, 2),
        # With so low a head, asin's first sum is exact wherever the result is below 1.
        "HALF_PI_FOR_ASIN": [1.5625, rounded(mp.pi / 2 - 1.5625, element)],
        # Subtracting zero times a negative part would turn -0 into +0.
        "PI_IN_POSITIVE_PARTS": split(mp.pi, element, 3, rounding="d"),
    }
    if element == "double":  # each part times any float32 is exact, and together they reach past the largest
        table["INVERSE_PI_IN_SHORT_PARTS"] = short_parts(lambda: 1 / mp.pi, 29, 7)
        table["STIRLING_CONSTANT"] = split((mp.log(2 * mp.pi) - 1) / 2, element, 1)
    return table


def entry(element, numbers, comment=None):
    lines = [f"    # {comment}"] if comment else []
    rows = textwrap.wrap(" ".join(f"{float(item)!r}," for item in numbers), 100, break_on_hyphens=False)
    return [*lines, f'    "{element}": (', *(f"        {row}" for row in rows), "    ),"]


def main():
    entries = {}
    for element, precision in PRECISION.items():
        for name, parts in constants(element).items():
            entries.setdefault(name, []).extend(entry(element, parts))
        for name, fit in fits(element).items():
            coefficients, error = solve(fit, element)
            comment = f"{fit.formula}; error 2^{float(mp.log(error, 2)):.1f}"
            print(f"{name:12}{element:8}{fit.terms:3} terms {float(error * 2**precision):10.3g} ULP")
            entries.setdefault(name, []).extend(entry(element, coefficients, comment))
    lines = [
        '"""Written by tools/derive_coefficients.py; do not edit.',
        "",
        "Constants are sums of parts, largest first. Polynomials start with the constant term.",
        '"""',
        "",
        "# fmt: off",
        "Table = dict[str, tuple[float, ...]]",
    ]
    for name, body in entries.items():
        lines += ["", f"{name}: Table = {{", *body, "}"]
    OUTPUT.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
