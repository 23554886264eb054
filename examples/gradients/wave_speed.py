"""Recover the speed of waves, inside a lens and around it, from one picture taken after 1,000 steps.

A gradient needs the states of the simulation, 2 GiB in all. With `lt.checkpoint` it keeps one in 40, and
computes the others again when it reaches them.
"""

import numpy as np
from scipy.optimize import minimize

import lazyt as lt

TRUE_SPEEDS = np.array([0.50, 0.42])  # in cells per step: around the lens, and inside it
STRETCH = 40  # steps


@lt.checkpoint
def advance(before, u, speed):
    factor = speed**2
    for _ in range(STRETCH):
        around = np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1)
        before, u = u, 2 * u - before + factor * (around - 4 * u)
    return before, u


def simulate(speeds, splash, lens, steps):
    speed, before, u = np.where(lens, speeds[1], speeds[0]), splash, splash
    for _ in range(steps // STRETCH):
        before, u = advance(before, u, speed)
    return u


def recover(side=512, steps=1000):
    y, x = np.mgrid[:side, :side] / side
    splash = lt.asarray(np.exp(-100 * ((x - 0.3) ** 2 + (y - 0.5) ** 2)))
    lens = lt.asarray((x - 0.65) ** 2 + (y - 0.5) ** 2 < 0.2**2)
    picture = simulate(lt.asarray(TRUE_SPEEDS), splash, lens, steps).eval()

    def misfit(speeds):
        return np.sum((simulate(speeds, splash, lens, steps) - picture) ** 2) / np.sum(picture**2)

    # Beyond 0.7 cells per step, the simulation is unstable.
    with_gradient = lt.jit(lt.value_and_grad(misfit))
    return minimize(with_gradient, [0.47, 0.47], jac=True, bounds=[(0.4, 0.55)] * 2, tol=1e-6)


if __name__ == "__main__":
    print("true     ", TRUE_SPEEDS)
    print("recovered", recover().x.round(4))
