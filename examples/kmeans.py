"""Lloyd's algorithm for k-means clustering."""

import numpy as np

import lazyt as lt


@lt.fused
def kmeans(points, k, max_steps=10):
    """The centres, and the number of each point's centre."""
    centres = points[:k].copy()
    for _ in range(max_steps):
        distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
        labels = distances.argmin(axis=1)
        moved = np.array([points[labels == j].mean(axis=0) for j in range(k)])
        if np.allclose(moved, centres):
            break
        centres = moved
    return centres, labels


def inputs(count=100_000, dimensions=8, k=16):
    rng = np.random.default_rng(0)
    sources = rng.uniform(-5, 5, (k, dimensions))
    return sources[rng.integers(k, size=count)] + rng.normal(size=(count, dimensions)), k


def main():
    _, labels = kmeans(*inputs())
    print("cluster sizes:", np.bincount(labels))


if __name__ == "__main__":
    main()
