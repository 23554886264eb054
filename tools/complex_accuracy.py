"""Measures the complex functions for their table in docs/accuracy.md: `python -m tools.complex_accuracy`.

An error is the distance from the true value, in ULP of that value's magnitude. The reference is NumPy's
function in long double, or mpmath's where NumPy's own formula loses more than those extra bits.
"""

import argparse
import re
import sys

import mpmath
import numpy as np
from tabulate import tabulate

import lazyt as lt
from lazyt.ir.complex_numbers.operations import FUNCTIONS
from tools.accuracy import PAGE, running_on

BOUND = 4
NAMES = sorted(FUNCTIONS)
DTYPES = ["complex64", "complex128"]
BACK_ENDS = ["FMA", "SSE4"]
TABLE = re.compile(r"^\| Complex function.*?\n(?!\|)", re.MULTILINE | re.DOTALL)
_SLOW_REFERENCE = 50  # so it gets this many times fewer samples


def samples(dtype, size, seed):
    """Ordinary numbers, all magnitudes, and the neighbourhoods of branch points, cuts and overflow."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)

    def scaled(low, high):
        return rng.choice([-1, 1], size) * 2.0 ** rng.uniform(low, high, size)

    def tiny():
        return scaled(-info.nmant - 8, 0)

    lowest, highest = info.minexp - info.nmant, info.maxexp - 0.001
    units = rng.choice([1, -1, 1j, -1j], size)
    groups = [
        rng.uniform(-4, 4, size) + 1j * rng.uniform(-4, 4, size),
        scaled(-8, 8) + 1j * scaled(-8, 8),
        scaled(lowest, highest) + 1j * scaled(lowest, highest),
        scaled(lowest, highest) * np.exp(1j * rng.uniform(-4, 4, size)),
        units * (1 + tiny() + 1j * tiny()),
        units * (1 + 1j * scaled(lowest, 0)),
        units * (rng.uniform(-4, 4, size) + 1j * tiny()),
        units * (np.log(float(info.max)) + rng.uniform(-3, 3, size) + 1j * scaled(-20, 20)),
        (1 + tiny()) * np.exp(1j * rng.uniform(-4, 4, size)),
        tiny() + 1j * tiny(),
    ]
    return np.concatenate(groups).astype(dtype)


def exponents(dtype, size, seed):
    """Of up to a hundred, and none whole: those are multiplied out, with NumPy's bits."""
    rng = np.random.default_rng(seed + 1)
    real, imag = rng.choice([-1, 1], (2, size)) * 2.0 ** rng.uniform(-4, 6.6, (2, size))
    found = (real + 1j * imag * rng.integers(0, 2, size)).astype(dtype)
    return np.where(found.real % 1, found, 0.5)


@mpmath.workprec(120)
def _precisely(name, *numbers):
    z, *others = map(mpmath.mpc, map(complex, numbers))
    result = z ** others[0] if name == "pow" else mpmath.mpf(2) ** z if name == "exp2" else mpmath.log1p(z)
    nearest = complex(result)
    return np.clongdouble(nearest) + (complex(result - nearest) if np.isfinite(nearest) else 0)


def worst(name, dtype, size, seed=0):
    """The largest error where the true value is finite, and its arguments."""
    needs_mpmath = name in ("pow", "exp2", "log1p")
    z = samples(dtype, max(size // _SLOW_REFERENCE, 10) if needs_mpmath else size, seed)
    z = z[(z.real != 0) & (z.imag != 0)] if needs_mpmath else z  # it has no signed zeros
    z = z[abs(z) < 2.0**40] if name == "exp2" else z
    arguments = [z, exponents(dtype, z.size, seed)] if name == "pow" else [z]
    got = getattr(lt, name)(*map(lt.asarray, arguments)).numpy()
    with np.errstate(all="ignore"):
        if needs_mpmath:
            true = np.array([_precisely(name, *each) for each in zip(*arguments, strict=True)])
        else:
            true = getattr(np, name)(z.astype(np.clongdouble))
        info = np.finfo(dtype)
        ulp = 2 ** (np.floor(np.log2(np.maximum(abs(true), info.smallest_normal))) - info.nmant)
        errors = np.where(
            np.isfinite(true.astype(dtype)), np.nan_to_num(abs(got - true) / ulp, nan=np.inf), 0
        )
    at = errors.argmax()
    return float(errors[at]), [complex(each[at]) for each in arguments]


def main():
    parser = argparse.ArgumentParser("python -m tools.complex_accuracy", description=__doc__)
    parser.add_argument("--samples", type=int, default=50_000, help="in each of ten regions")
    size = parser.parse_args().samples
    if np.finfo(np.longdouble).nmant < 63:
        parser.error("the reference is long double, which is no wider than float64 here")
    found = {}
    for back_end in BACK_ENDS:
        with running_on(back_end):
            found |= {(name, back_end, each): worst(name, each, size) for name in NAMES for each in DTYPES}

    def entry(name, back_end):
        return " / ".join(f"{np.ceil(found[name, back_end, each][0] * 100) / 100:.2f}" for each in DTYPES)

    rows = [[f"`{name}`", *(entry(name, back_end) for back_end in BACK_ENDS)] for name in NAMES]
    table = tabulate(rows, ["Complex function", *BACK_ENDS], "github")
    PAGE.write_text(TABLE.sub(table + "\n", PAGE.read_text()))
    print(tabulate([[*cell, *result] for cell, result in found.items()], floatfmt=".3f"))
    return int(any(error > BOUND for error, _ in found.values()))


if __name__ == "__main__":
    sys.exit(main())
