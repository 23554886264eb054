"""The value and gradient of mean(gelu(x * w)) by w, beside jitted JAX, which must be installed."""

import jax
import numpy as np
from jax.scipy.special import erf
from timing import Rival, alternate

import lazyt as lt

SIZE = 1 << 24


def loss_with(erf):
    def loss(w, x):
        z = x * w
        return (0.5 * z * (1 + erf(z * 0.5**0.5))).mean()

    return loss


def main():
    arrays = np.random.default_rng(0).standard_normal((2, SIZE), np.float32)
    ours, theirs = lt.value_and_grad(loss_with(lt.erf)), jax.jit(jax.value_and_grad(loss_with(erf)))
    tensors, buffers = [lt.asarray(array) for array in arrays], [jax.device_put(array) for array in arrays]
    calls = {
        "lazyt": lambda: lt.eval(*ours(*tensors)),
        "JAX": lambda: jax.block_until_ready(theirs(*buffers)),
    }
    before = lt.stats().launches
    for got, want in zip(calls["lazyt"](), calls["JAX"](), strict=True):
        np.testing.assert_allclose(got.numpy(), want, rtol=1e-3, atol=1e-12)
    print(f"lazyt's kernels: {lt.stats().launches - before}")
    rivals = {name: Rival(call) for name, call in calls.items()}
    alternate(rivals, 15)
    for name, rival in rivals.items():
        print(f"{name:6}{rival.seconds * 1e3:8.1f} ms")


if __name__ == "__main__":
    main()
