"""Everyday array code from many trades, written before any tuning for it, to show where speed falls away.

An engine runs a workload with `xp` naming its own namespace. A recipe turns `n`, about the number of
elements in the largest array, into a (shape, dtype, low, high) for each uniformly random input. No
workload changes its inputs. The file imports only NumPy, so that any harness can load it by its path.
"""

from math import factorial, isqrt

import numpy as xp

WORKLOADS = {}


def inputs(recipe):
    def register(function):
        WORKLOADS[function.__name__] = function, recipe
        return function

    return register


def stacked(n, *item):
    """The shape of as many items as make up `n` elements."""
    return (max(n // int(xp.prod(item)), 2), *item)


def plane(n):
    return (isqrt(n) // 2 * 2,) * 2


def cube(n):
    return (round(n ** (1 / 3)),) * 3


# Short and odd inner axes


@inputs(lambda n: [(stacked(n, 3), "float32", -1, 1), ((3,), "float32", 0.3, 0.8)])
def diffuse_shading(normals, light):
    unit = normals / xp.sqrt(xp.sum(normals * normals, axis=-1, keepdims=True))
    return unit, xp.clip(xp.sum(unit * light, axis=-1), 0.0, 1.0)


@inputs(lambda n: [(stacked(n, 13), "float32", -6, 6), (stacked(n, 13), "float32", 0, 0.15)])
def cross_entropy(logits, targets):
    shifted = logits - xp.max(logits, axis=1, keepdims=True)
    log_odds = shifted - xp.log(xp.sum(xp.exp(shifted), axis=1, keepdims=True))
    return -xp.sum(targets * log_odds, axis=1)


@inputs(lambda n: [(stacked(n, 5), "float64", 1, 2)])
def gas_pressure(cells):
    """Each row holds a density, three momenta and an energy."""
    kinetic = 0.5 * (cells[:, 1] ** 2 + cells[:, 2] ** 2 + cells[:, 3] ** 2) / cells[:, 0]
    return 0.4 * (cells[:, 4] - kinetic)


# Reductions over middle axes, and over several


@inputs(lambda n: [((12, 30, max(n // 360, 2)), "float32", -10, 35)])
def daily_anomaly(temperature):
    """Axes: month, day, station."""
    return temperature - xp.mean(temperature, axis=1, keepdims=True)


@inputs(lambda n: [(stacked(n, 24, 14, 14), "float32", 0, 4)])
def channel_moments(x):
    mean = xp.mean(x, axis=(0, 2, 3), keepdims=True)
    return mean, xp.mean((x - mean) ** 2, axis=(0, 2, 3), keepdims=True)


@inputs(lambda n: [(plane(n), "float32", 0, 1)])
def max_pool(image):
    height, width = image.shape
    return xp.max(image.reshape(height // 2, 2, width // 2, 2), axis=(1, 3))


# Several statistics of one input


@inputs(lambda n: [((n,), "float64", 5, 90)])
def summary(readings):
    return xp.min(readings), xp.max(readings), xp.mean(readings), xp.std(readings, correction=1)


@inputs(lambda n: [(stacked(n, 250), "float64", 90, 110)])
def price_risk(prices):
    """A year of closing prices in each row."""
    returns = prices[:, 1:] / prices[:, :-1] - 1.0
    volatility = xp.sqrt(xp.mean(returns * returns, axis=1))
    return volatility, xp.argmin(returns, axis=1), xp.sum(returns < -0.05, axis=1)


# Mixed and narrow dtypes


@inputs(lambda n: [((*plane(n // 3), depth), "uint8", 0, 256) for depth in (3, 3, 1)])
def alpha_blend(front, back, alpha):
    weight = xp.asarray(alpha, dtype=xp.int32)
    return xp.asarray((front * weight + back * (255 - weight) + 127) // 255, dtype=xp.uint8)


@inputs(
    lambda n: [
        (stacked(n, 320), "int8", -127, 127),
        ((stacked(n, 320)[0], 1), "float16", 0.01, 0.02),
        ((320,), "float32", -1, 1),
    ]
)
def quantized_scores(weights, scales, query):
    return xp.sum(xp.asarray(weights, dtype=xp.float32) * scales * query, axis=1)


# Integer hashing


@inputs(lambda n: [((n,), "uint32", 0, 2**32 - 1)])
def hash_mix(keys):
    h = (keys ^ (keys >> 16)) * 0x45D9F3B
    h = (h ^ (h >> 16)) * 0x45D9F3B
    return h ^ (h >> 16)


@inputs(lambda n: [((n,), "int64", -5000, 5000)] * 3)
def spatial_hash(i, j, k):
    return ((i * 73856093) ^ (j * 19349663) ^ (k * 83492791)) % 1000003


# Strided, reversed and Fortran operands


@inputs(lambda n: [(plane(n), "int16", 0, 4096)])
def bayer_planes(raw):
    green = (raw[0::2, 1::2] + raw[1::2, 0::2]) >> 1
    return raw[0::2, 0::2] - green, green, raw[1::2, 1::2] - green


@inputs(lambda n: [((n,), "float32", -1, 1), ((n,), "float32", 0, 1)])
def reverse_crossfade(sound, fade):
    return sound * fade + xp.flip(sound, (0,)) * (1.0 - fade)


@inputs(lambda n: [(stacked(n, 90), "float64", 1, 30)] * 2 + [((90, 1), "float64", 0.5, 1.2)])
def fortran_wind(east, north, density):
    """The fields come from a Fortran model, with the level as their first and fastest axis."""
    energy = 0.5 * density * (east.T**2 + north.T**2)
    return energy, xp.sum(energy, axis=0)


# Gathers


@inputs(lambda n: [((n,), "float64", 0, 4095), ((4097,), "float64", 0, 1)])
def table_lookup(position, table):
    below = xp.asarray(position, dtype=xp.int64)
    fraction = position - below
    return table[below] * (1.0 - fraction) + table[below + 1] * fraction


@inputs(lambda n: [(stacked(n // 48, 10), "int64", 0, n // 256), ((n // 256, 48), "float32", -1, 1)])
def embedding_bag(words, vectors):
    return xp.mean(vectors[words], axis=1)


# roll and pad


@inputs(lambda n: [(plane(n), "uint8", 0, 2)])
def game_of_life(board):
    column = board + xp.roll(board, 1, 0) + xp.roll(board, -1, 0)
    neighbours = column + xp.roll(column, 1, 1) + xp.roll(column, -1, 1) - board
    return (neighbours == 3) | ((board == 1) & (neighbours == 2))


@inputs(lambda n: [(plane(n), "float32", 0, 500)])
def terrain_slope(height):
    z = xp.pad(height, 1, mode="edge")
    east, north = z[1:-1, 2:] - z[1:-1, :-2], z[2:, 1:-1] - z[:-2, 1:-1]
    return xp.arctan(xp.sqrt(east * east + north * north) / 60.0)


# Stencils in three dimensions


@inputs(lambda n: [(cube(n), "float32", -1, 1)] * 2 + [(cube(n), "float32", 0.1, 0.3)])
def seismic_wave(now, before, speed):
    centre = now[1:-1, 1:-1, 1:-1]
    around = now[2:, 1:-1, 1:-1] + now[:-2, 1:-1, 1:-1] + now[1:-1, 2:, 1:-1] + now[1:-1, :-2, 1:-1]
    laplacian = around + now[1:-1, 1:-1, 2:] + now[1:-1, 1:-1, :-2] - 6.0 * centre
    return 2.0 * centre - before[1:-1, 1:-1, 1:-1] + speed[1:-1, 1:-1, 1:-1] ** 2 * laplacian


# Sums over all pairs


@inputs(lambda n: [((isqrt(n // 3), 3), "float64", -1, 1), ((isqrt(n // 3),), "float64", 1, 2)])
def gravity(positions, masses):
    offsets = positions[None, :, :] - positions[:, None, :]
    squared = xp.sum(offsets * offsets, axis=-1) + 0.01
    pull = masses / (squared * xp.sqrt(squared))
    return xp.sum(offsets * pull[:, :, None], axis=1)


@inputs(lambda n: [((isqrt(n),), "float32", -3, 3)] * 2)
def kernel_density(grid, samples):
    distance = (grid[:, None] - samples[None, :]) / 0.5
    return xp.mean(xp.exp(-0.5 * distance * distance), axis=1) * 0.7978845608


# Long polynomials

BESSEL_SERIES = tuple((-1) ** k / factorial(k) ** 2 for k in reversed(range(20)))


@inputs(lambda n: [((n,), "float64", 0, 6)])
def bessel_series(x):
    t = 0.25 * x * x
    total = BESSEL_SERIES[0] * t + BESSEL_SERIES[1]
    for coefficient in BESSEL_SERIES[2:]:
        total = total * t + coefficient
    return total


# Updates in place


@inputs(lambda n: [((n,), "float32", -1, 1)] * 2)
def leapfrog(position, velocity):
    velocity = velocity - 0.005 * position
    position = position + 0.01 * velocity
    for _ in range(3):
        velocity -= 0.01 * position
        velocity *= 0.999
        position += 0.01 * velocity
    return position, velocity


@inputs(lambda n: [(plane(n), "float64", 0, 1)] * 2)
def upwind_step(dye, source):
    dye = dye + 0.1 * source
    dye[:, 1:] -= 0.4 * (dye[:, 1:] - dye[:, :-1])
    dye[:, 0] = 1.0
    return dye
