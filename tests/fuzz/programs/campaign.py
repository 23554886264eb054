"""A run of many programs."""

import itertools
from math import inf

from tests.fuzz.campaign import Failure, Summary, run_families
from tests.fuzz.child import Child
from tests.fuzz.programs.running import checking
from tests.fuzz.programs.shrinking import MOST_TRIES, STEPS
from tests.fuzz.programs.writing import FAMILY, structure_of, write
from tests.fuzz.shrinking import shortest

_ROWS = ["calls", "kernels", "chains", "programs cut short"]


class _ProgramChild(Child):
    def judge(self, case):
        return super().judge(case.texts())


_child = _ProgramChild(checking)  # each process of the pool has its own


def _run_family(seed, number, size):
    """Only the first failure of a structure is shrunk, as the others are likely to be the same."""
    summary, first = Summary(), None
    for member in range(size):
        program = write(seed, number, member)
        verdict = _child.judge(program)
        summary.counts.update(verdict.counts)
        launched = bool(verdict.counts and verdict.counts["kernels", "launched"])
        summary.counts.update({"programs": 1, "failed": bool(verdict.kind), "launching": launched})
        first = first or (verdict.kind and (program, verdict))
    summary.structures.add(hash(structure_of(program)))
    if first:
        program, verdict = first
        summary.failures.append(
            Failure(number, program, *shortest([program], verdict, _child, STEPS, MOST_TRIES))
        )
    return summary


def _families(seed, first, programs, family):
    for number in itertools.count(first):
        if not (size := min(family, programs)):
            return
        programs -= size
        yield seed, number, size


def fuzz(seed, programs=None, seconds=None, jobs=1, failures=None, first=0, family=FAMILY):
    """Run until `programs` are done, `seconds` have passed or `failures` are found, whichever is first."""
    waiting = _families(seed, first, programs or inf, family)
    summary = run_families(_run_family, waiting, Summary(rows=_ROWS), programs, seconds, jobs, failures)
    counts = summary.counts
    counts["kernels", "% of programs that launched any"] = 100 * counts["launching"] // counts["programs"]
    return summary
