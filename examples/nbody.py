"""Bodies under each other's gravity, with all pairs summed directly."""

import numpy as np

import lazyt as lt


def accelerations(position, mass, softening=0.1):
    x, y, z = position[:, 0:1], position[:, 1:2], position[:, 2:3]
    dx, dy, dz = x.T - x, y.T - y, z.T - z
    squared = dx**2 + dy**2 + dz**2 + softening**2
    pull = mass / (squared * np.sqrt(squared))
    return np.stack([(dx * pull).sum(axis=1), (dy * pull).sum(axis=1), (dz * pull).sum(axis=1)], axis=1)


@lt.fused
def simulate(position, velocity, mass, steps, dt=0.01):
    """Advance the positions and velocities in place by leapfrog steps, and return the kinetic energy."""
    acceleration = accelerations(position, mass)
    for _ in range(steps):
        velocity += acceleration * dt / 2
        position += velocity * dt
        acceleration = accelerations(position, mass)
        velocity += acceleration * dt / 2
    return 0.5 * np.sum(mass[:, None] * velocity**2)


def inputs(bodies=2000, steps=5):
    rng = np.random.default_rng(0)
    return rng.normal(size=(bodies, 3)), rng.normal(size=(bodies, 3)), np.full(bodies, 20 / bodies), steps


def main():
    print(f"kinetic energy: {simulate(*inputs()):.4f}")


if __name__ == "__main__":
    main()
