"""What keeping time steps in the cache gains, on grids that are far larger than it.

python benchmarks/blocking.py [--beside CHECKOUT] [NAME ...]

Each program runs under `lt.fused` in two processes, which take turns. The second has blocking switched off,
or else is the lazyt of another checkout. Their results must have the same bits.
"""

import argparse
import multiprocessing
import sys
import zlib
from pathlib import Path
from statistics import median

import numpy as np
from timing import timed

TURNS = 7


def jacobi(a, b, steps):
    for _ in range(steps // 2):
        b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
        a[1:-1, 1:-1] = 0.25 * (b[:-2, 1:-1] + b[2:, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:])
    return a


def jacobi_in_one_array(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def wave(u, before, speed, steps):
    inside = np.s_[1:-1, 1:-1, 1:-1]
    for _ in range(steps):
        around = (
            u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1]
            + u[1:-1, :-2, 1:-1] + u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2]
        )  # fmt: skip
        before[inside] = 2 * u[inside] - before[inside] + speed[inside] * (around - 6 * u[inside])
        u, before = before, u
    return u


def laplacian(f):
    return np.roll(f, 1, 0) + np.roll(f, -1, 0) + np.roll(f, 1, 1) + np.roll(f, -1, 1) - 4 * f


def reaction(u, v, steps):
    for _ in range(steps):
        rate = u * v**2
        du, dv = 0.16 * laplacian(u) - rate + 0.035 * (1 - u), 0.08 * laplacian(v) + rate - 0.1 * v
        u, v = u + du, v + dv
    return u


def grids(count, *shape):
    return [np.random.default_rng(seed).random(shape) / 4 for seed in range(count)]


PROGRAMS = {
    "jacobi": lambda: (jacobi, *grids(2, 4096, 4096), 32),
    "jacobi_in_one_array": lambda: (jacobi_in_one_array, *grids(1, 4096, 4096), 32),
    "wave": lambda: (wave, *grids(3, 256, 256, 256), 16),
    "reaction": lambda: (reaction, *grids(2, 4096, 4096), 16),
}


def serve(pipe, checkout, blocks):
    """Answers a program's name with the seconds of one call, and a checksum of its result."""
    sys.path.insert(0, str(checkout))
    import lazyt as lt

    if not blocks:
        lt.cpu.blocked = lambda steps, *rest: steps
    for name in iter(pipe.recv, None):
        function, *args = PROGRAMS[name]()
        fused = lt.fused(function)
        while pipe.recv():
            result, seconds = timed(lambda: fused(*args))  # noqa: B023
            pipe.send((seconds, zlib.crc32(result)))
            del result


def compare(name, pipes):
    times = [[] for _ in pipes]
    for pipe in pipes:
        pipe.send(name)
    for _ in range(1 + TURNS):
        checksums = set()
        for pipe, own in zip(pipes, times, strict=True):
            pipe.send(True)
            seconds, checksum = pipe.recv()
            own.append(seconds * 1e3)
            checksums.add(checksum)
        if len(checksums) > 1:
            sys.exit(f"{name}: the results differ")
    for pipe in pipes:
        pipe.send(False)
    ours, other = (median(own[1:]) for own in times)
    print(f"{name:22}{ours:10.0f}{other:10.0f}{other / ours:8.2f}{times[0][0]:12.0f}{times[1][0]:10.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PROGRAMS))
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    if unknown := set(options.names) - PROGRAMS.keys():
        parser.error(f"no such program: {', '.join(unknown)}")
    here, context, pipes = Path(__file__).parent.parent, multiprocessing.get_context("spawn"), []
    for setting in (here, True), (options.beside or here, bool(options.beside)):
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=(theirs, *setting), daemon=True).start()
        pipes.append(ours)
    print(f"{'ms':22}{'blocked':>10}{'other':>10}{'gain':>8}{'first call':>12}{'other':>10}")
    for name in options.names or PROGRAMS:
        compare(name, pipes)
    for pipe in pipes:
        pipe.send(None)


if __name__ == "__main__":
    main()
