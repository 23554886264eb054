"""The time of each model's derivatives under `lt.jit`, beside jitted JAX if that is installed."""

from functools import partial

import numpy as np

import lazyt as lt
from benchmarks.models import Library
from benchmarks.speed import WrongAnswer
from benchmarks.timing import Rival, alternate, timed
from lazyt.tensor.containers import leaves, mapped

TOLERANCE = {"float32": 2e-3, "float64": 1e-9}  # as a share of an array's largest element


def _loop(step, state, count):
    for _ in range(count):
        state = step(state)
    return state


def lazyt(model, scale):
    from scipy import linalg, special

    function, arguments = model(Library(np, lt, special.logsumexp, linalg, _loop), scale)
    return partial(lt.jit(function), *mapped(lt.asarray, arguments))


def jax(model, scale):
    import jax
    from jax.scipy import linalg, special

    def scan(step, state, count):
        return jax.lax.scan(lambda state, _: (step(state), None), state, length=count)[0]

    jax.config.update("jax_enable_x64", True)
    function, arguments = model(Library(jax.numpy, jax, special.logsumexp, linalg, scan), scale)
    call = partial(
        jax.jit(function), *mapped(partial(jax.device_put, device=jax.devices("cpu")[0]), arguments)
    )
    return lambda: jax.block_until_ready(call())


def agree(ours, theirs):
    pairs = [tuple(map(np.asarray, pair)) for pair in zip(leaves(ours), leaves(theirs), strict=True)]
    return all(
        (a.shape, a.dtype) == (b.shape, b.dtype)
        and abs(a - b).max() <= TOLERANCE[a.dtype.name] * abs(b).max()
        for a, b in pairs
    )


def measure(model, scale, with_jax, rounds):
    """For each engine, its `first` call and the `samples`."""
    calls = {engine.__name__: engine(model, scale) for engine in (lazyt, jax)[: 1 + with_jax]}
    firsts = {name: timed(call) for name, call in calls.items()}
    replayed = calls["lazyt"]()  # the path that is timed
    if not all(agree(replayed, result) for result, _ in firsts.values()):
        raise WrongAnswer(model.__name__)
    firsts = {name: seconds for name, (_, seconds) in firsts.items()}
    del replayed
    rivals = {name: Rival(call) for name, call in calls.items()}
    alternate(rivals, rounds)
    return {name: {"first": firsts[name], "samples": rival.samples} for name, rival in rivals.items()}
