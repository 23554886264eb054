"""The workloads that lazyt is tuned on, in the same format as trades.py."""

from math import isqrt, sqrt

import numpy as xp

from benchmarks.workloads.trades import stacked

ROOT_HALF = sqrt(0.5)


def sqrt_abs_mul(x, y):
    return xp.sqrt(xp.abs(x)) * y


def log_exp(x):
    return xp.exp(xp.log(x))


def axpby(x, y):
    return 2.0 * x + 3.0 * y


def sin_cos(angle):
    return xp.sin(angle) ** 2 + xp.cos(2.0 * angle) * 0.5


def gelu(x):
    return 0.5 * x * (1.0 + xp.erf(x * ROOT_HALF))


def swiglu_half(gate, value):
    return gate / (1.0 + xp.exp(-gate)) * value


def black_scholes(spot, strike, term):
    """The prices of a European call and put."""
    rate, volatility = 0.02, 0.3

    def normal_cdf(z):
        return 0.5 + 0.5 * xp.erf(z * ROOT_HALF)

    deviation = volatility * xp.sqrt(term)
    upper = (xp.log(spot / strike) + (rate + volatility**2 / 2) * term) / deviation
    lower = upper - deviation
    present_strike = strike * xp.exp(-rate * term)
    call = spot * normal_cdf(upper) - present_strike * normal_cdf(lower)
    return call, call - spot + present_strike


def haversine(from_latitude, from_longitude, to_latitude, to_longitude):
    earth_diameter = 12742.0
    along = xp.sin((to_latitude - from_latitude) * 0.5) ** 2
    narrowing = xp.cos(from_latitude) * xp.cos(to_latitude)
    across = narrowing * xp.sin((to_longitude - from_longitude) * 0.5) ** 2
    return earth_diameter * xp.arcsin(xp.sqrt(along + across))


def adam(weights, gradient, mean, mean_square):
    new_mean = 0.9 * mean + 0.1 * gradient
    new_square = 0.999 * mean_square + 0.001 * gradient * gradient
    step = 0.001 * new_mean / (xp.sqrt(new_square) + 1e-8)
    return weights - step, new_mean, new_square


def scale_bias_relu(features, scale, bias):
    scaled = features * scale + bias
    return xp.where(scaled > 0, scaled, 0.01 * scaled)


def image_normalize(pixels, offset, spread):
    return (pixels - offset) / spread


def add_transposed(x, y):
    return x + 2.0 * y.T


def jacobi(grid):
    centre, west, east = grid[1:-1, 1:-1], grid[1:-1, :-2], grid[1:-1, 2:]
    north, south = grid[:-2, 1:-1], grid[2:, 1:-1]
    return 0.2 * (centre + west + east + north + south)


def squared_error(predicted, actual):
    return xp.mean((predicted - actual) ** 2)


def softmax(scores):
    weights = xp.exp(scores - xp.max(scores, axis=-1, keepdims=True))
    return weights / xp.sum(weights, axis=-1, keepdims=True)


def layer_norm(tokens, scale, shift):
    residual = tokens - xp.mean(tokens, axis=-1, keepdims=True)
    spread = xp.sqrt(xp.mean(residual * residual, axis=-1, keepdims=True) + 1e-5)
    return residual / spread * scale + shift


def column_norms(matrix):
    return xp.sqrt(xp.sum(matrix * matrix, axis=0))


def nearest_centre(points, centres):
    offsets = points[:, None, :] - centres[None, :, :]
    return xp.min(xp.sum(offsets**2, axis=-1), axis=-1)


def _each(dtype, *shapes, within=(-2, 2)):
    return [(shape, dtype, *within) for shape in shapes]


_RECIPES = {
    sqrt_abs_mul: lambda n: _each("float32", (n,), (n,)),
    log_exp: lambda n: _each("float32", (n,), within=(0.01, 50)),
    axpby: lambda n: _each("float64", (n,), (n,)),
    sin_cos: lambda n: _each("float64", (n,)),
    gelu: lambda n: _each("float32", (n,), within=(-5, 5)),
    swiglu_half: lambda n: _each("float16", (n,), (n,)),
    black_scholes: lambda n: [((n,), "float64", *bounds) for bounds in ((10, 50), (10, 50), (0.2, 2))],
    haversine: lambda n: 4 * _each("float64", (n,), within=(-0.7, 0.7)),
    adam: lambda n: 4 * _each("float32", (n,), within=(0.1, 1)),
    scale_bias_relu: lambda n: _each("float32", (n // 64 // 28**2 or 1, 64, 28, 28), (64, 1, 1), (64, 1, 1)),
    image_normalize: lambda n: [
        ((isqrt(n // 3), isqrt(n // 3), 3), "uint8", 0, 255),
        *_each("float32", (3,), (3,), within=(60, 120)),
    ],
    add_transposed: lambda n: 2 * _each("float32", (isqrt(n), isqrt(n))),
    jacobi: lambda n: _each("float64", (isqrt(n), isqrt(n))),
    squared_error: lambda n: _each("float32", (n,), (n,)),
    softmax: lambda n: _each("float32", stacked(n, 4096), within=(-8, 8)),
    layer_norm: lambda n: _each("float32", stacked(n, 768), (768,), (768,)),
    column_norms: lambda n: _each("float64", stacked(n, 256)),
    nearest_centre: lambda n: _each("float32", stacked(n // 8, 3), (32, 3)),
}
WORKLOADS = {function.__name__: (function, recipe) for function, recipe in _RECIPES.items()}
