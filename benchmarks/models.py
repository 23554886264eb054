"""Models that people fit, each written once for lazyt and JAX.

A model takes a `Library`, and gives the function to jit and its arguments as ndarrays. At `scale` 1 it has
its full size.
"""

from collections.abc import Callable
from math import log, pi
from typing import Any, NamedTuple

import numpy as np


class Library(NamedTuple):
    xp: Any
    transforms: Any  # has grad, vmap and the others
    logsumexp: Callable
    linalg: Any  # SciPy's, or its counterpart
    repeat: Callable  # (step, state, count): the state after so many steps


def mixture(library, scale):
    """A million points in the plane, under 8 Gaussians, in float64."""
    xp, rng = library.xp, np.random.default_rng(0)

    def loss(parameters, points):
        logits, means, log_widths = parameters
        z = (points[:, None, :] - means) * xp.exp(-log_widths)
        densities = -0.5 * (z * z).sum(-1) - log_widths.sum(-1) - log(2 * pi)
        return -library.logsumexp(densities + logits - library.logsumexp(logits), axis=1).mean()

    parameters = rng.normal(size=8), rng.normal(size=(8, 2)), rng.normal(0, 0.3, (8, 2))
    return library.transforms.value_and_grad(loss), [parameters, rng.normal(size=(int(2**20 * scale), 2))]


def gaussian_process(library, scale):
    """The marginal likelihood of 1,024 observations in 4 dimensions, in float64."""
    xp, rng, count = library.xp, np.random.default_rng(0), int(1024 * scale**0.5)

    def loss(parameters, x, y):
        log_lengths, log_signal, log_noise = parameters[:4], parameters[4], parameters[5]
        scaled = x * xp.exp(-log_lengths)
        squares = ((scaled[:, None, :] - scaled[None, :, :]) ** 2).sum(-1)
        covariance = xp.exp(log_signal - 0.5 * squares) + xp.exp(log_noise) * xp.eye(len(y))
        factor = xp.linalg.cholesky(covariance)
        weights = library.linalg.cho_solve((factor, True), y)
        return 0.5 * y @ weights + xp.log(xp.diagonal(factor)).sum()

    x = rng.normal(size=(count, 4))
    y = np.sin(x).sum(1) + rng.normal(0, 0.1, count)
    return library.transforms.value_and_grad(loss), [np.array([0.1, 0.2, 0.3, 0.4, 0.0, -2.0]), x, y]


def per_example_gradients(library, scale):
    """Of a network with 64 inputs, two layers of 64 and 10 classes, for 2,048 examples, in float32."""
    xp, rng, count = library.xp, np.random.default_rng(0), max(2, int(2048 * scale))

    def loss(layers, x, label):
        for weights, bias in layers[:-1]:
            x = xp.tanh(x @ weights + bias)
        logits = x @ layers[-1][0] + layers[-1][1]
        return library.logsumexp(logits) - logits[label]

    def normal(*shape):
        return rng.standard_normal(shape, np.float32)

    layers = [(normal(64, width) / 8, normal(width) / 8) for width in (64, 64, 10)]
    gradients = library.transforms.vmap(library.transforms.grad(loss), in_axes=(None, 0, 0))
    return gradients, [layers, normal(count, 64), rng.integers(0, 10, count)]


def wave(library, scale):
    """The misfit after 1,000 steps on a 512² grid, by each cell's speed, in float32, with 25 checkpoints."""
    xp, side, stretches = library.xp, int(512 * scale**0.5), max(1, int(25 * scale))

    def loss(speed, start, seen):
        factor = (0.5 * speed) ** 2

        def step(state):
            before, u = state
            around = xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1)
            return u, 2 * u - before + factor * (around - 4 * u)

        stretch = library.transforms.checkpoint(lambda state: library.repeat(step, state, 40))
        return ((library.repeat(stretch, (start, start), stretches)[1] - seen) ** 2).sum()

    # The start has no tails that fade to subnormal numbers, which JAX would flush to 0.
    y, x = np.mgrid[:side, :side] * (2 * pi / side)
    start, speed = np.sin(3 * x) * np.cos(5 * y) + np.sin(7 * x + y), 1 + 0.1 * np.sin(x) * np.sin(y)
    arrays = [each.astype(np.float32) for each in (speed, start, np.sin(x))]
    return library.transforms.value_and_grad(loss), arrays


MODELS = {model.__name__: model for model in (mixture, gaussian_process, per_example_gradients, wave)}
