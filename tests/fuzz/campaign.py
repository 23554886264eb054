"""A run of many programs over several processes, and its summary."""

import argparse
import itertools
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from tabulate import tabulate
from tqdm import tqdm

from tests import needs
from tests.fuzz import gradients
from tests.fuzz.child import Child, Verdict, forking
from tests.fuzz.settings import Setting
from tests.fuzz.shrinking import reproducible
from tests.fuzz.writing import FAMILY, Aim, Case, family, family_size, kind_of

GRADIENTS = "gradients"  # a kind of program that is run only when it is asked for

_child = Child()  # each process of the pool has its own

_ROWS = [
    "programs by kind", *(f"runs by {field}" for field in Setting._fields), "jitted runs", "statements",
    "arrays compared", "elements", "kernels", "shortcuts", "CPU launches planned", "those of several tasks",
    "those set to stream",
]  # fmt: skip


class Failure(NamedTuple):
    structure: int
    original: Case
    case: Case
    verdict: Verdict

    def __str__(self):
        heading = f"Structure {self.structure}, {self.verdict.detail}".splitlines()
        return "".join(f"# {line}\n" for line in heading) + f"{self.case}\n"


@dataclass
class Summary:
    counts: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)
    structures: set = field(default_factory=set)
    seconds: float = 0
    rows: list = field(default_factory=lambda: _ROWS)

    def __str__(self):
        counts = self.counts
        rows = [("programs", f"{counts['programs']:,}"), ("distinct structures", f"{len(self.structures):,}")]
        for row in self.rows:
            keys = sorted(key for key in counts if key[0] == row)
            rows.append((row, "; ".join(f"{key[1]}: {counts[key]:,}" for key in keys) or "none"))
        rows.append(("seconds", f"{self.seconds:,.0f}"))
        rows.append(("failed programs", f"{counts['failed']:,}, of {len(self.failures):,} structures"))
        return tabulate(rows, tablefmt="plain", disable_numparse=True)


def _run_family(seed, number, size, aim):
    """Only the first failure of a structure is shrunk, as the others are likely to be the same."""
    summary, first = Summary(), None
    for cases in family(seed, number, size, aim):
        verdicts = [_child.judge(case) for case in cases]
        for case, verdict in zip(cases, verdicts, strict=True):
            summary.counts.update((f"runs by {key}", value) for key, value in case.setting._asdict().items())
            summary.counts.update(verdict.counts)
            first = first or (verdict.kind and (case, verdict))
        summary.counts.update(programs=1, failed=any(verdict.kind for verdict in verdicts))
    summary.counts["programs by kind", kind_of(seed, number, aim)] += size
    summary.structures.add(hash(cases[0].structure))
    if first:
        summary.failures.append(Failure(number, first[0], *reproducible(*first, _child)))
    return summary


def _run_gradient_family(seed, number, size, aim):
    program, counts, failure = gradients.check_family(seed, number, size)
    return Summary(counts, [failure] if failure else [], {hash(program)})


def _families(seed, first, programs, most, aim):
    for number in itertools.count(first):
        if not aim.kind and kind_of(seed, number, aim) == "cuda" and not needs.has_host_compiler():
            continue
        size = min(most if aim.kind == GRADIENTS else family_size(seed, number, most, aim), programs)
        if not size:
            return
        programs -= size
        yield seed, number, size, aim


def fuzz(seed, programs=None, seconds=None, jobs=1, failures=None, first=0, family=FAMILY, **aim):
    """Run until `programs` are done, `seconds` have passed or `failures` are found, whichever is first."""
    summary, run_family = Summary(), _run_family
    if aim.get("kind") == GRADIENTS:
        run_family, summary.rows = _run_gradient_family, gradients.ROWS
    waiting = _families(seed, first, programs or inf, family, Aim(**aim))
    return run_families(run_family, waiting, summary, programs, seconds, jobs, failures)


def run_families(run_family, waiting, summary, programs, seconds, jobs, failures):
    """Adds to `summary` what `run_family` returns for each tuple of arguments in `waiting`."""
    start, running = time.monotonic(), set()
    with ProcessPoolExecutor(jobs, forking) as pool:
        pool.submit(int).result()  # which forks, before the bar starts its thread
        with tqdm(total=programs, unit=" programs", disable=None, smoothing=0) as bar:
            while True:
                if summary.seconds < (seconds or inf) and len(summary.failures) < (failures or inf):
                    more = itertools.islice(waiting, jobs - len(running))
                    running |= {pool.submit(run_family, *each) for each in more}
                if not running:
                    return summary
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for part in (future.result() for future in done):
                    summary.counts += part.counts
                    summary.structures |= part.structures
                    summary.failures += part.failures
                    bar.update(part.counts["programs"])
                    for failure in part.failures:
                        bar.write(str(failure))
                summary.seconds = time.monotonic() - start


def command_line(name, description, family):
    """A parser of the options that every fuzzer has."""
    parser = argparse.ArgumentParser(prog=name, description=description)
    parser.add_argument("--programs", type=int, help="stop after this many programs")
    parser.add_argument("--seconds", type=float, help="stop after this long")
    parser.add_argument("--failures", type=int, help="stop after this many structures have failed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="how many programs run at once")
    parser.add_argument("--first", type=int, default=0, help="the number of the structure to start from")
    parser.add_argument("--family", type=int, default=family, help="how many programs share a structure")
    return parser
