"""The worst error of one math function, over every input or over a sample."""

from functools import cache

import mpmath as mp
import numpy as np

import lazyt as lt
from tools.accuracy_samples import BINARY, arguments, near_round_numbers, precise, ulps

BLOCK = 1 << 20  # float32 inputs, all of one binade
BLOCKS = (1 << 32) // BLOCK
WITNESS_EVERY = 509  # inputs, for the comparison that does not depend on lazyt's float64
AGREEMENT = 0.01  # ULP, between the two comparisons

_POWERS = {"x**3": lambda x: x**3, "x**4": lambda x: x**4}


def _special(name):
    """SciPy's functions have no float16, so the op is applied as it is."""
    return lambda x, *others: x._applied(name, *others)


def function(name):
    return _POWERS.get(name) or getattr(lt, name, None) or _special(name)


def errors(name, *columns):
    got = function(name)(*map(lt.asarray, columns)).numpy()
    assert got.dtype == columns[0].dtype
    exact = precise(name, *columns)
    wrong_zero = (got == 0) & (exact == 0) & (np.signbit(got) != np.signbit(exact))
    return np.where(wrong_zero, np.inf, ulps(got, exact))


def _worst(found, columns):
    at = np.argmax(found)
    return float(found[at]), [float(column[at]) for column in columns]


def every_half(name):
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    return _worst(errors(name, x), [x])


def sampled(name, dtype, count, seed):
    """About `count` arguments from everywhere, then a quarter as many round the worst of those."""
    rng, columns = np.random.default_rng(seed), arguments(name, dtype, count // 8, seed)
    if not seed:
        near = near_round_numbers(dtype)
        near = [near, rng.permutation(near)] if name in BINARY else [near]
        columns = [np.concatenate(pair) for pair in zip(columns, near, strict=True)]
    found = errors(name, *columns)
    centres = rng.choice(np.argsort(found)[-200:], count // 4)

    def nudged(column):
        sizes = np.exp2(rng.uniform(-np.finfo(dtype).nmant, -6, len(centres)))
        return (column[centres] * (1 + sizes * rng.choice([-1, 1], len(centres)))).astype(dtype)

    closer = [nudged(column) for column in columns]
    return max(_worst(found, columns), _worst(errors(name, *closer), closer))


@cache
def _turns_per_step(exponent):
    """The fraction of 2^exponent / (2 pi), as 64 bits and the 32 after them."""
    with mp.workprec(400):
        high, low = divmod(int(mp.frac(mp.mpf(2) ** exponent / (2 * mp.pi)) * 2**96), 1 << 32)
    return np.uint64(high), np.uint64(low)


def _of_huge_angle(name, bits, first):
    """Past 2^36 the float64 functions are slow, so the angle is first reduced exactly, in integers."""
    high, low = _turns_per_step((first >> 23 & 0xFF) - 150)
    steps = (bits & 0x7FFFFF | 0x800000).astype(np.uint64)
    turns = steps * high + (steps * low >> 32)
    turns = turns * np.uint64(2**64 - 1 if first >> 31 else 1) + np.uint64((name == "cos") << 62)
    quarter = (turns + (1 << 61)) >> 62
    angle = (turns - (quarter << 62)).astype(np.int64).astype(np.float64) * (np.pi / 2**63)
    odd = (quarter & 1) == 1
    if name == "tan":
        tangent = lt.tan(angle)
        return lt.where(odd, -1 / tangent, tangent)
    sine = lt.sin(lt.where(odd, angle + np.pi / 2, angle))
    return lt.where(quarter >= 2, -sine, sine)


def _fused_errors(name, bits, first):
    """`errors`, as an expression, with lazyt's own float64 function as the reference."""
    x = lt.asarray(bits.view(np.float32))
    if name in ("sin", "cos", "tan") and 127 + 36 <= first >> 23 & 0xFF < 0xFF:
        exact = _of_huge_angle(name, lt.asarray(bits), first)
    else:
        exact = function(name)(x.astype(np.float64))
    got, rounded = function(name)(x), exact.astype(np.float32)
    size = lt.minimum(abs(rounded), np.nextafter(np.finfo(np.float32).max, np.float32(0)))
    # Five eighths of 2^-23 of a number is between a half and one and a half of its spacing.
    above = (size * np.float64(1 + 0.625 * 2**-23)).astype(np.float32)
    spacing = lt.maximum(above - size, np.float32(2**-149))
    same = (got == rounded) | (lt.isnan(got) & lt.isnan(rounded))
    error = lt.where(same, 0, np.inf)
    error = lt.where(lt.isfinite(got) & lt.isfinite(rounded), abs(got - exact) / spacing, error)
    return lt.where((got == 0) & (exact == 0) & (lt.signbit(got) != lt.signbit(rounded)), np.inf, error)


_OFFSETS = np.arange(BLOCK, dtype=np.uint32)


def every_single(name, block):
    """The worst of one block of float32 inputs. NumPy must agree on a regular subset, and on the worst."""
    bits = _OFFSETS + np.uint32(block * BLOCK)
    found = _fused_errors(name, bits, block * BLOCK).numpy()
    places = np.append(np.arange(block % WITNESS_EVERY, BLOCK, WITNESS_EVERY), np.argmax(found))
    x = bits[places].view(np.float32)
    witnessed = errors(name, x)
    agrees = np.isclose(found[places], witnessed, rtol=0, atol=AGREEMENT)
    assert agrees.all(), f"{name}: the references disagree at {x[~agrees][0]!r}"
    return _worst(witnessed, [x])
