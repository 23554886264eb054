"""Heat spreading through a plate whose edges are held at fixed temperatures."""

import numpy as np

import lazyt as lt


@lt.fused
def diffuse(u, steps, alpha=0.2):
    """Advance the temperatures `u` in place, and return their mean."""
    for _ in range(steps):
        laplacian = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        u[1:-1, 1:-1] += alpha * laplacian
    return u.mean()


def inputs(size=2000, steps=20):
    plate = np.zeros((size, size))
    plate[0] = 100
    return plate, steps


def main():
    print(f"mean temperature: {diffuse(*inputs()):.4f}")


if __name__ == "__main__":
    main()
