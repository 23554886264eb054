"""Arguments for the math functions, more precise results for them, and the distance in ULP."""

import mpmath as mp
import numpy as np
from scipy import special

BINARY = {"atan2", "hypot", "pow", "fmod", "xlogy"}
BY_MPMATH = {"erf", "erfc", "gammaln"}  # in float64; SciPy has no extended precision

COMMON_RANGES = {
    **dict.fromkeys(["log", "log2", "log10", "rsqrt", "pow"], (0, 4)),
    **dict.fromkeys(["asin", "acos", "atanh"], (-1, 1)),
    **dict.fromkeys(["sin", "cos", "tan"], (-100, 100)),
    "acosh": (1, 5),
    "erfc": (-4, 28),
    "gammaln": (0, 6),
    "sigmoid": (-40, 40),
    "xlogy": (0, 4),
}


def special_values(dtype):
    info = np.finfo(dtype)
    values = [0, 0.5, 1, 2, 3, info.smallest_subnormal, info.tiny, info.max, np.inf, np.nan]
    values += [1 / info.eps + 1, 2 / info.eps]
    return np.array([sign * float(value) for value in values for sign in (1, -1)], dtype)


def near_round_numbers(dtype):
    """The neighbours of the places where an implementation is likely to change its method."""
    info = np.finfo(dtype)
    powers = np.exp2(np.arange(info.minexp - info.nmant, info.maxexp, 0.5))
    steps = np.concatenate([np.arange(1, 641) / 16, np.arange(1, 2200) * (np.log(2) / 2)])
    bits = (
        np.concatenate([powers, steps, np.arange(1, 200) * (np.pi / 4)])
        .astype(dtype)
        .view(f"u{info.bits // 8}")
    )
    near = (bits[:, None] + np.arange(-4, 5).astype(bits.dtype)).view(dtype).ravel()
    return np.concatenate([near, -near])


def any_bits(rng, dtype, count):
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)


def arguments(name, dtype, count, seed=0):
    """Columns of about 8 * count arguments: common ones, every binade, and the hard places."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)

    def scattered(low, high):
        return np.exp2(rng.uniform(low, high, count)) * rng.choice([-1, 1], count)

    lowest, highest = info.minexp - info.nmant, info.maxexp
    edges = rng.choice([lowest - 1, info.minexp, highest, highest + 1, info.nmant + 1], count)
    edges = (edges + rng.uniform(-2, 2, count)) * rng.choice([-1, 1], count)
    if name in ("sin", "cos", "tan"):
        hard = np.rint(scattered(0, {"float16": 15, "float32": 17, "float64": 38}[dtype])) * (np.pi / 2)
    else:
        hard = edges if name == "exp2" else edges * np.log(2)
    parts = [
        rng.uniform(*COMMON_RANGES.get(name, (-6, 6)), 2 * count),
        rng.uniform(-1.6, 1.6, count),
        scattered(-info.nmant - 4, 30),
        scattered(-8, 10),
        (1 + scattered(-info.nmant, 0)) * rng.choice([-1, 1], count),
        scattered(lowest, info.minexp + 4)[: count // 4],
        hard,
    ]
    x = np.concatenate([*(part.astype(dtype) for part in parts), any_bits(rng, dtype, count)])
    if name not in BINARY:
        return (x,)
    if name == "xlogy":
        return rng.permutation(x), x
    if name == "pow":  # exponents that spread the results over every binade
        paired = rng.uniform(lowest - 2, highest + 2, len(x)) / np.log2(np.abs(x))
        paired = np.where(x < 0, np.rint(paired), paired)
    else:
        paired = x * rng.uniform(-3, 3, len(x))
    return x, np.where(rng.random(len(x)) < 0.6, paired, rng.permutation(x)).astype(dtype)


COMPOSED = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "x**3": lambda x: x**3,
    "x**4": lambda x: x**4,
}


def ordinary(name):
    return COMPOSED.get(name) or getattr(np, name, None) or getattr(special, name)


def precise_error_function(name, x):
    """SciPy has no extended precision, so mpmath supplies the bits that a double lacks."""
    with mp.workprec(80):
        exact = [getattr(mp, name)(item) for item in np.clip(x, -30, 30).tolist()]
        exact = np.array([np.longdouble(mp.nstr(item, 24)) for item in exact])
    return np.copysign(exact, x) if name == "erf" else exact  # mpmath has no negative zero


def precise_gammaln(x):
    is_pole = (x <= 0) & (x == np.rint(x))
    is_ordinary = np.isfinite(x) & ~is_pole
    exact = np.where(np.isfinite(x), np.inf, x).astype(np.longdouble)
    with mp.workprec(120):
        values = [mp.re(mp.loggamma(item)) for item in x[is_ordinary].tolist()]
        exact[is_ordinary] = [np.longdouble(mp.nstr(item, 24)) for item in values]
    return exact


def precise(name, *columns):
    """Results with at least 11 more bits than the arguments have."""
    # C does not define signalling NaNs, and glibc's hypot and pow treat them apart.
    columns = [np.where(np.isnan(column), np.nan, column) for column in columns]
    if columns[0].dtype != np.float64:
        return ordinary(name)(*(column.astype(np.float64) for column in columns))
    if name in ("erf", "erfc"):
        return precise_error_function(name, *columns)
    if name == "gammaln":
        return precise_gammaln(*columns)
    if name == "xlogy":
        x, y = (column.astype(np.longdouble) for column in columns)
        return np.where((x == 0) & ~np.isnan(y), 0, x * np.log(y))
    return ordinary(name)(*(column.astype(np.longdouble) for column in columns))


def ulps(got, exact):
    rounded = exact.astype(got.dtype)
    spacing = np.spacing(
        np.minimum(np.abs(rounded), np.nextafter(np.finfo(got.dtype).max, 0, dtype=got.dtype))
    )
    same = (got == rounded) | (np.isnan(got) & np.isnan(rounded))
    finite = np.isfinite(got) & np.isfinite(rounded)
    return np.where(finite, np.abs(got - exact) / spacing, np.where(same, 0, np.inf))
