"""Train a small network on scikit-learn's copy of the UCI handwritten digits (Alpaydin and Kaynak)."""

import numpy as np
from sklearn.datasets import load_digits

import lazyt as lt


def scores(weights, images):
    hidden = lt.maximum(images @ weights["w1"] + weights["b1"], 0)
    return hidden @ weights["w2"] + weights["b2"]


def cross_entropy(weights, images, labels):
    logits = scores(weights, images)
    logits -= lt.stop_gradient(logits.max(axis=1, keepdims=True))
    chosen = lt.take_along_axis(logits, labels[:, None], axis=1)
    return (logits.exp().sum(axis=1, keepdims=True).log() - chosen).mean()


@lt.jit
def step(weights, images, labels, rate):
    gradient = lt.grad(cross_entropy)(weights, images, labels)
    return {name: weights[name] - rate * gradient[name] for name in weights}


def train(steps=200, hidden=32):
    """Gives the accuracy on the digits that were held out."""
    rng = np.random.default_rng(0)
    images, labels = load_digits(return_X_y=True)
    held_out, seen = np.split(rng.permutation(len(labels)), [400])
    images, labels = lt.asarray(images / 16, "float32"), lt.asarray(labels)
    shapes = {"w1": (64, hidden), "b1": (hidden,), "w2": (hidden, 10), "b2": (10,)}
    weights = {name: lt.asarray(rng.normal(0, 0.1, shape), "float32") for name, shape in shapes.items()}
    batch = images[seen], labels[seen]
    for _ in range(steps):
        weights = step(weights, *batch, 0.5)
    return float((scores(weights, images[held_out]).argmax(axis=1) == labels[held_out]).mean())


if __name__ == "__main__":
    print(f"accuracy on held-out digits: {train():.1%}")
