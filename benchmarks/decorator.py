"""What `@lt.fused` gains, or loses, against the same function without it.

python benchmarks/decorator.py [NAME ...]
"""

import runpy
import sys
import time
from copy import deepcopy
from pathlib import Path

import numpy as np
from timing import timed

import lazyt as lt

EXAMPLES = Path(__file__).parent.parent / "examples"
SECONDS = 5  # for each program, after its first calls
MIN_ROUNDS = 2


@lt.fused
def power_iteration(a, x):
    for _ in range(8):
        x = a @ x
        x /= np.abs(x).max()
    return x


@lt.fused
def gauss_seidel(u):
    for i in range(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@lt.fused
def copy_elements(x, y):
    for i in range(len(x)):
        x[i] = y[i]


@lt.fused
def cholesky(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) / a[j, j]
        a[i, i] = np.sqrt(a[i, i] - np.dot(a[i, :i], a[i, :i]))


@lt.fused
def eliminate(a):
    for k in range(len(a) - 1):
        for i in range(k + 1, len(a)):
            a[i, k:] -= a[i, k] / a[k, k] * a[k, k:]


def example(name, function):
    names = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    return names[function], names["inputs"]()


def matrix(rows, columns=None):
    return np.random.default_rng(0).random((rows, columns or rows))


def definite(size):
    return matrix(size) @ matrix(size).T + size * np.eye(size)


# For each: what makes the function and its arguments, and the least speed-up that is wanted.
PROGRAMS = {
    "heat": (lambda: example("heat", "diffuse"), 3),
    "options": (lambda: example("options", "black_scholes"), 3),
    "nbody": (lambda: example("nbody", "simulate"), 3),
    "image": (lambda: example("image", "edges"), 3),
    "kmeans": (lambda: example("kmeans", "kmeans"), 3),
    "blas": (lambda: (power_iteration, (matrix(1500), matrix(1500, 400))), 0.9),
    "elements": (lambda: (gauss_seidel, (matrix(300),)), 0.85),
    "bare_copy": (lambda: (copy_elements, (np.zeros(200_000), np.ones(200_000))), 0.85),
    "row_dots": (lambda: (cholesky, (definite(200),)), 0.85),
    "row_updates": (lambda: (eliminate, (definite(200),)), 0.85),
}


def seconds(function, arguments):
    arguments = deepcopy(arguments)
    return timed(lambda: function(*arguments))[1]


def measure(function, arguments):
    """The first fused call, then the best of each kind. They alternate, so that noise meets both."""
    first, plain, fused = seconds(function, arguments), [], []
    deadline = time.perf_counter() + SECONDS
    while len(plain) < MIN_ROUNDS or time.perf_counter() < deadline:
        plain.append(seconds(function.__wrapped__, arguments))
        fused.append(seconds(function, arguments))
    return first, min(plain), min(fused)


def main(names):
    if unknown := set(names) - PROGRAMS.keys():
        sys.exit(f"unknown program {unknown.pop()!r}; choose from {', '.join(PROGRAMS)}")
    print(f"{lt.get_num_threads()} threads; times in ms")
    print(f"{'program':12}{'NumPy':>9}{'fused':>9}{'first call':>12}{'speed-up':>10}{'target':>8}")
    for name in names or PROGRAMS:
        make, target = PROGRAMS[name]
        first, plain, fused = measure(*make())
        verdict = f"{target:8.2f}{'  missed' * (plain / fused < target)}"
        times = f"{plain * 1e3:9.1f}{fused * 1e3:9.1f}{first * 1e3:12.1f}"
        print(f"{name:12}{times}{plain / fused:10.2f}{verdict}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
