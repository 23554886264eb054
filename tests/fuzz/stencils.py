"""Random time loops over grids, with small tiles forced, against NumPy.

python -m tests.fuzz.stencils --programs 3000 --seed 7
"""

import argparse
import random
import re
from textwrap import indent
from types import SimpleNamespace
from unittest import mock

import numpy as np

import lazyt as lt
from lazyt.fuse import thresholds
from lazyt.transforms.fused.time_steps import TimeSteps
from tests.fuzz.guards import Guarded, overruns
from tests.fuzz.running import quietly
from tests.fuzz.tally import tally
from tests.fuzz.tiles import small_tiles
from tests.transforms.fused_support import assert_alike, defined, fused

# F is any field, and T one field throughout. I is the interior, N a neighbour of it, E an edge and P a point.
# X is an axis, R a shift and K a round.
_SWEEPS = [
    "F[I] = 0.25 * (F[N] + F[N] + F[N])", "F[I] = 0.25 * (T[N] + T[N] + T[N])", "F[I] -= 0.5 * (F[N] - F[N])",
    "F = 0.5 * (np.roll(F, R, X) + np.roll(F, R, X))", "T = T + dt * (np.roll(T, R, X) - T)",
    "F[...] = np.roll(F, R, X) - F", "F = F - 0.5 * F", "F *= 0.75",
    "wide = np.pad(F, 2, MODE)\nF = wide[N] - wide[N]",
    "new = np.zeros_like(F)\nnew[I] = F[N] + F[N]\nF = new",
    "flux = F[1:] - F[:-1]\nF[1:-1] += dt * (flux[1:] - flux[:-1])",
    "T = np.concatenate([T[3:], T[:3]]) * 0.5",
]  # fmt: skip
_DETAILS = [
    "F[E] = F[E] * 1", "T[E] = T[E] + 0", "F[E] = t * dt", "F[P] += 0.5", "a, b = b, a", "a, b, c = b, c, a",
    "F[::2] *= 0.5", "F[1:-1:2] = F[:-2:2] + F[2::2]", "dt *= 0.99", "probe[t] = F[P]", "F[P] = probe[t]",
]  # fmt: skip
_AWKWARD = [
    "F[...] = F[::-1] + F", "F += F[1] * 0.5", "F[t % 3] = 1.0", "F = F - F.max()", "log.append(F[1] + 0)",
    "F[...] = F.T.copy().T * 0.5", "F = F[order] + F", "if t == K:\n    break",
    "if t % 5 == K:\n    continue", "dt += 1 / (t - K)", "if t % 6 == K:\n    look(locals())",
    "if t % 2:\n    F[I] += F[N]", "log.append(t)", "if F[P] > 2:\n    break", "F[P] = probe[t + K + 9]",
]  # fmt: skip
_LOOPS = [
    "for t in range(n):", "for t in range(n):", "for t in range(n - 1, -1, -1):",
    "while t < n - 1:\n    t += 1", "for again in range(2):\n  for t in range(n // 2):",
]  # fmt: skip
_MOST_ROUNDS = 20
_FAMILY = 4  # programs that share their text, and so most of their kernels


def _indented(text):
    return indent(text, "    ")


def program(rng, rank):
    def index(choices):
        return ", ".join(rng.choice(choices) for _ in range(rank))

    def filled(line):
        own, edge = rng.choice("abc"), ":, " * rng.randrange(rank)
        blanks = {
            "F": lambda: rng.choice("abc"),
            "T": lambda: own,
            "I": lambda: index(["2:-2"]),
            "N": lambda: index(["2:-2", "2:-2", "1:-3", "3:-1", ":-4", "4:"]),
            "E": lambda: edge + rng.choice(["0", "1", "-2", "-1"]),
            "P": lambda: index(["0", "3", "-1"]),
            "R": lambda: rng.choice(["1", "-1", "2", "-3"]),
            "X": lambda: str(rng.randrange(rank)),
            "K": lambda: str(rng.randrange(12)),
            "MODE": lambda: repr(rng.choice(["constant", "edge", "wrap", "reflect"])),
        }
        return re.sub(r"(?<![.\w])[A-Z]+\b", lambda found: blanks[found[0]](), line)

    lines = rng.choices(_SWEEPS, k=rng.randint(1, 3)) + rng.choices(_DETAILS, k=rng.randint(0, 3))
    lines += rng.choices(_AWKWARD, k=rng.random() < 0.4)
    rng.shuffle(lines)
    body = "\n".join(map(filled, lines))
    if rng.random() < 0.25:
        body = re.sub(r"\b[abc]\b", r"state.\g<0>", body)
    loop = _indented(f"{rng.choice(_LOOPS)}\n{_indented(body)}")
    handler = "except Exception as error:\n    log.append(type(error))"
    whole = f"t = -1\ntry:\n{loop}\n{handler}\nreturn a, b, c, t, dt"
    return f"def run(a, b, c, state, probe, order, log, look, n, dt):\n{_indented(whole)}"


def _fields(seed, shape, layout):
    values = np.random.default_rng(seed).random((3, *shape))
    if layout == "interleaved":
        return list(np.moveaxis(np.moveaxis(values, 0, -1).copy(), -1, 0))
    arranged = {"apart": np.copy, "Fortran": np.asfortranarray, "backwards": lambda each: each[::-1]}
    fields = list(map(arranged.get(layout, np.asarray), values))
    return [fields[0], *fields[:2]] if layout == "twice" else fields


def _outcome(function, seed, shape, layout, rounds):
    fields, log, probe = _fields(seed, shape, layout), [], np.linspace(0, 1, _MOST_ROUNDS)
    state = SimpleNamespace(**dict(zip("abc", fields, strict=True)))

    def look(names):
        log.append([names["t"], *(each.copy() for each in (names["a"], names["b"], state.c))])

    result = function(*fields, state, probe, np.arange(shape[0])[::-1].copy(), log, look, rounds, 0.125)
    return [result, fields, vars(state), probe, log]


def check(seed, number):
    family, rng = random.Random(f"{seed} family {number // _FAMILY}"), random.Random(f"{seed} {number}")
    rank = family.choice([1, 2, 2, 2, 3])
    source = program(family, rank)
    shape = [rng.randint(6, 90 if rank < 3 else 30), rng.randint(6, 70), rng.randint(6, 20)][:rank]
    shape[0] *= 8 if rank == 1 else 1
    layout = rng.choice(["apart"] * 6 + ["stacked", "twice", "Fortran", "backwards", "interleaved"])
    tiles = rng.randint(2, 4), rng.randint(1, 24), rng.choice([1, 1, 2, 3])
    cells = rng.choice([8, 64]), rng.choice([1 << 14] * 4 + [9])
    at_back, stores = rng.random() < 0.5, family.choice([0, thresholds.STORE_COST])
    run = defined(source).run
    lt.set_num_threads(rng.randint(1, 3))
    with (
        small_tiles(*tiles, *cells),
        mock.patch.multiple(thresholds, STORE_COST=stores, CUT_COST=min(stores, thresholds.CUT_COST)),
        mock.patch.object(lt.cpu, "allocate", lambda nbytes: Guarded(nbytes, at_back)),
    ):
        decorated = fused(run)
        for call in range(2):
            data = call, shape, layout, rng.randint(3, _MOST_ROUNDS)
            try:
                assert_alike(_outcome(decorated, *data), _outcome(run, *data))
                assert not overruns
            except AssertionError as error:
                error.add_note(f"check({seed}, {number}): {data}, tiles {tiles}, cells {cells}\n{source}")
                raise


def fuzz(seed, programs):
    """Gives counts of what was reached."""
    several, before, threads = TimeSteps._several, tally.copy(), lt.get_num_threads()

    def counted(*args):
        assigned = several(*args)
        tally["rounds", "runs of several"] += assigned is not None
        return assigned

    try:
        with quietly(), mock.patch.object(TimeSteps, "_several", counted):
            for number in range(programs):
                check(seed, number)
    finally:
        lt.set_num_threads(threads)
    return tally - before


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    for (heading, what), count in sorted(fuzz(**vars(parser.parse_args())).items()):
        print(f"{heading}, {what}: {count}")
