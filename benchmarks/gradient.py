"""The value and gradient of mean(gelu(x * w)) by w, beside jitted JAX, which must be installed."""

import statistics
import time

import jax
import numpy as np
from jax.scipy.special import erf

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
    times = {name: [] for name in calls}
    for _ in range(15):
        for name, call in calls.items():
            time.sleep(0.03)  # for the other's threads to stop spinning
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    for name, samples in times.items():
        print(f"{name:6}{statistics.median(samples) * 1e3:8.1f} ms")


if __name__ == "__main__":
    main()
