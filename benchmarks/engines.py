"""How each engine takes arrays, runs a workload and gives results back. A peer is imported only when used."""

import os
from collections.abc import Callable
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec

import numpy as np

import lazyt as lt
from benchmarks.workloads import extended, in_namespace, several
from lazyt.runtime import buffers


@dataclass(frozen=True)
class Engine:
    bind: Callable  # (function, operands) -> a call without arguments, which returns finished results
    upload: Callable = np.asarray
    download: Callable = np.asarray
    setting: Callable = nullcontext  # gives the context that its calls run in

    def arrays(self, results):
        return [self.download(result) for result in several(results)]


def _binder(translate, wait=None):
    """`translate` turns a workload into the engine's function, and `wait` takes that function's results."""

    def bind(function, operands):
        call = partial(translate(function), *operands)

        def waiting():
            results = call()
            wait(results)
            return results

        return waiting if wait else call

    return bind


def numpy(device="cpu"):
    from scipy.special import erf

    return Engine(_binder(partial(in_namespace, namespace=extended(np, erf=erf))))


def numexpr(device):
    from benchmarks.numexpr_text import bind

    return Engine(bind)


def numba(device):
    from numba import njit

    return Engine(_binder(njit(parallel=True, error_model="numpy")))


def cupy(device):
    import cupy as cp
    from cupyx.scipy.special import erf

    translate = partial(in_namespace, namespace=extended(cp, erf=erf))
    return Engine(_binder(translate, lambda _: cp.cuda.runtime.deviceSynchronize()), cp.asarray, cp.asnumpy)


def jax(device):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the others need GPU memory too
    import jax
    from jax.scipy.special import erf

    jax.config.update("jax_enable_x64", True)
    namespace, place = extended(jax.numpy, erf=erf), jax.devices(device)[0]
    return Engine(
        _binder(lambda function: jax.jit(in_namespace(function, namespace)), jax.block_until_ready),
        upload=lambda array: jax.device_put(array, place).block_until_ready(),
    )


def torch(device):
    import torch

    namespace = extended(torch, max=torch.amax, min=torch.amin)  # torch's own also return indices
    place, wait = ("cuda", lambda _: torch.cuda.synchronize()) if device == "gpu" else ("cpu", None)
    return Engine(
        _binder(lambda function: torch.compile(in_namespace(function, namespace), dynamic=False), wait),
        upload=partial(torch.as_tensor, device=place),
        download=lambda tensor: tensor.numpy(force=True),
    )


def _building_anew(function):
    return lambda *operands: lt.eval(*several(function(*operands)))


def lazyt(device="cpu", wrap=_building_anew):
    wait = (lambda _: lt.gpu.synchronize()) if device == "gpu" else None
    return Engine(
        _binder(lambda function: wrap(in_namespace(function, lt)), wait),
        upload=lambda array: lt.asarray(array, device=device).eval(),
        download=lt.Tensor.numpy,
    )


@contextmanager
def pool_off():
    limit, buffers.pool.limit = buffers.pool.limit, 0
    buffers.pool.shrink(0)
    try:
        yield
    finally:
        buffers.pool.limit = limit


PEERS = {"numpy": numpy, "numexpr": numexpr, "numba": numba, "cupy": cupy, "jax": jax, "torch": torch}
# Plain lazyt comes first, so that its first call finds none of its kernels compiled by the others.
OURS = {
    "lazyt": lazyt,
    "jit": partial(lazyt, wrap=lt.jit),
    "unfused": lambda device: replace(lazyt(device), setting=lt.unfused),
    "no_pool": lambda device: replace(lazyt(device), setting=pool_off),
}
ENGINES = PEERS | OURS
_NOT_ON = {"cpu": {"cupy"}, "gpu": {"numpy", "numexpr", "numba", "no_pool"}}


def available(device):
    return [name for name in ENGINES if name not in _NOT_ON[device] and (name in OURS or find_spec(name))]
