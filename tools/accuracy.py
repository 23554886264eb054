"""Measures the math functions and writes the table in docs/accuracy.md: `python -m tools.accuracy`.

Progress is kept in a file, so a run that was stopped goes on where it left off. Delete that file
after changing a function.
"""

import argparse
import json
import math
import re
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from tabulate import tabulate
from tqdm import tqdm

import lazyt as lt
from lazyt.lower_cpu import target, vecmath
from lazyt.runtime import planning
from tools import accuracy_sweep as sweep
from tools.accuracy_samples import BINARY, BY_MPMATH

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "accuracy.md"
TABLE = re.compile(r"^\| Function.*?\n(?!\|)", re.MULTILINE | re.DOTALL)
CPU_BOUND = 2
ROUNDS, ROUND_SIZE = 8, 500_000
NAMES = [*sorted(vecmath.FUNCTIONS.keys() - {"fmod"}), "x**3", "x**4"]
DTYPES = ["float16", "float32", "float64"]
BACK_ENDS = ["FMA", "SSE4", "CUDA"]


def pieces(back_end, dtype, name):
    """Calls that each give an error and its arguments."""
    if name not in BINARY and dtype == "float16":
        return [partial(sweep.every_half, name)]
    is_quick = name != "gammaln"  # whose negative lanes go to libm
    if name not in BINARY and dtype == "float32" and back_end != "SSE4" and is_quick:
        return [partial(sweep.every_single, name, block) for block in range(sweep.BLOCKS)]
    size = ROUND_SIZE // 50 if dtype == "float64" and name in BY_MPMATH else ROUND_SIZE  # mpmath is slow
    return [partial(sweep.sampled, name, dtype, size, seed) for seed in range(ROUNDS)]


@contextmanager
def running_on(back_end):
    lt.cpu.design = lt.cpu.target = target.level("sse4") if back_end == "SSE4" else None
    planning.program_for.cache_clear()
    try:
        with lt.default_device(lt.gpu if back_end == "CUDA" else lt.cpu), np.errstate(all="ignore"):
            yield
    finally:
        lt.cpu.design = lt.cpu.target = None
        planning.program_for.cache_clear()


def measure(cells, progress, deadline):
    """Adds to `progress`, and gives whether every cell is finished."""
    for cell in tqdm(cells, disable=None):
        state = progress.setdefault(" ".join(cell), {"done": 0, "worst": (0, [])})
        with running_on(cell[0]):
            for piece in pieces(*cell)[state["done"] :]:
                if time.monotonic() > deadline:
                    return False
                state.update(worst=max(tuple(state["worst"]), piece()), done=state["done"] + 1)
    return True


def read_table(text):
    """The figures by back end, dtype and function, as text."""
    figures = {}
    for line in TABLE.search(text)[0].splitlines()[2:]:
        name, *columns = (part.strip(" `") for part in line.strip("|").split("|"))
        for back_end, column in zip(BACK_ENDS, columns, strict=True):
            if "/" in column:
                for dtype, figure in zip(DTYPES, column.split(" / "), strict=True):
                    figures[back_end, dtype, name] = figure
    return figures


def with_figures(text, measured):
    """The page with these errors, rounded up. Its other figures stay."""
    figures = read_table(text) | {
        cell: f"{np.ceil(error * 100) / 100:.2f}" for cell, error in measured.items()
    }

    def entry(back_end, name):
        found = [figures.get((back_end, dtype, name)) for dtype in DTYPES]
        return " / ".join(found) if all(found) else "not measured"

    rows = [[f"`{name}`", *(entry(back_end, name) for back_end in BACK_ENDS)] for name in NAMES]
    return TABLE.sub(tabulate(rows, ["Function", *BACK_ENDS], "github") + "\n", text)


def main():
    parser = argparse.ArgumentParser("python -m tools.accuracy", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES, metavar="FUNCTION")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop after so long, with status 3")
    parser.add_argument("--progress", type=Path, default=ROOT / "build" / "accuracy.json", metavar="FILE")
    options = parser.parse_args()
    if np.finfo(np.longdouble).nmant < 63:
        parser.error("the reference for float64 is long double, which is no wider here")
    if options.device == "gpu":
        try:
            lt.gpu.check()
        except lt.GpuUnavailableError as error:
            parser.error(str(error))
    host = target.host()
    back_ends = ["CUDA"] if options.device == "gpu" else ["FMA"] * host.fma + ["SSE4"] * host.x86
    cells = [(back_end, dtype, name) for name in options.only for back_end in back_ends for dtype in DTYPES]

    options.progress.parent.mkdir(parents=True, exist_ok=True)
    progress = json.loads(options.progress.read_text()) if options.progress.exists() else {}
    try:
        finished = measure(cells, progress, time.monotonic() + options.seconds)
    finally:
        options.progress.write_text(json.dumps(progress))
    if not finished:
        print("Not finished; run it again to go on.")
        return 3
    worst = {cell: progress[" ".join(cell)]["worst"] for cell in cells}
    PAGE.write_text(with_figures(PAGE.read_text(), {cell: error for cell, (error, _) in worst.items()}))
    print(tabulate([[*cell, error, at] for cell, (error, at) in worst.items()], floatfmt=".3f"))
    return int(options.device == "cpu" and any(error > CPU_BOUND for error, _ in worst.values()))


if __name__ == "__main__":
    sys.exit(main())
