"""Fit a damped oscillation with SciPy, which gets its gradients from lazyt."""

import numpy as np
from scipy.optimize import minimize

import lazyt as lt

TRUE_PARAMETERS = np.array([2.0, 0.4, 3.0, 0.5])


def model(parameters, t):
    amplitude, damping, frequency, phase = parameters
    return amplitude * np.exp(-damping * t) * np.cos(frequency * t + phase)


def fit(samples=20_000):
    t = np.linspace(0, 6, samples)
    measured = model(TRUE_PARAMETERS, t) + np.random.default_rng(0).normal(0, 0.1, samples)
    t, measured = lt.asarray(t), lt.asarray(measured)

    def loss(parameters):
        return np.mean((model(parameters, t) - measured) ** 2)

    return minimize(lt.value_and_grad(loss), [1.0, 0.2, 2.8, 0.0], jac=True)


if __name__ == "__main__":
    print("true  ", TRUE_PARAMETERS)
    print("fitted", fit().x.round(3))
