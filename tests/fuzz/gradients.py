"""Compares the first and second derivatives of random programs with finite differences."""

from collections import Counter
from random import Random
from typing import NamedTuple

import numpy as np

import lazyt as lt
from tests.fuzz import differences
from tests.fuzz.gradient_programs import Program, choose_place, write_point, write_program
from tests.fuzz.running import quietly

ROWS = ["points", "first derivatives", "second derivatives"]
_RELATIVE_ERROR = 1e-7
_CLOSELY = 1e-3  # of the derivative, or of 1 if it is 0: a comparison with a wider tolerance says little


class Failure(NamedTuple):
    structure: int
    program: Program
    x: np.ndarray
    places: tuple  # of the elements to differentiate by
    found: str
    wanted: float = np.nan
    tolerance: float = np.nan

    def __str__(self):
        return (
            f"# Structure {self.structure}, derivative of order {len(self.places)}: {self.found}\n"
            f"import numpy as np\nfrom numpy import inf, nan\nimport lazyt as lt\n\n{self.program}\n"
            f"x = np.array({self.x.tolist()})\n"
            f"found = {_gradient_text(self.places[:-1])}[{self.places[-1]}]\n"
            f"assert abs(found - {self.wanted}) <= {self.tolerance:.3g}, found\n"
        )


def _gradient_text(earlier):
    return f"lt.grad(lambda x: lt.grad(f)(x)[{earlier[0]}])(x)" if earlier else "lt.grad(f)(x)"


def _verdict(program, x, places, found, wanted, tolerance):
    if abs(found - wanted) <= tolerance or found == np.float64(wanted):
        return "agreed" if tolerance <= _CLOSELY * (abs(wanted) or 1) else "agreed, within wide bounds"
    if np.isinf(np.float64(wanted)) and np.isnan(found):
        return "skipped, no finite differences"
    if differences.has_kink(program, x, places):
        return "skipped, not differentiable"
    if not np.isfinite(found) and differences.has_kink_anywhere(program, x, len(places)):
        return "skipped, NaN from a kink elsewhere"
    if differences.has_extreme_operands(program, x, len(places)):
        return "skipped, out of the chain rule's range"
    return "wrong" if np.isfinite(np.float64(tolerance)) else "skipped, no finite differences"


def compare(number, program, x, earlier, counts):
    """The first failure in the gradient of the program, or of its derivative by the place in `earlier`."""
    scope = {"np": np, "lt": lt, "x": x}
    try:
        exec(f"{program}gradient = {_gradient_text(earlier)}", scope)
    except Exception as error:
        return Failure(number, program, x, (*earlier, (0, 0, 0)), repr(error))
    for place, found in np.ndenumerate(scope["gradient"]):
        places = (*earlier, place)
        wanted, error = differences.derivative(program, x, places)
        tolerance = error + _RELATIVE_ERROR * abs(wanted)
        verdict = _verdict(program, x, places, found, wanted, tolerance)
        counts[ROWS[len(places)], verdict] += 1
        if verdict == "wrong":
            return Failure(number, program, x, places, str(found), float(wanted), float(tolerance))


def _simpler(program, x):
    for n in range(len(program.lines)):
        for result in dict.fromkeys(program.result + "abc"):
            yield Program(program.lines[:n] + program.lines[n + 1 :], result), x
    for place in zip(*np.nonzero(x != 1.25), strict=True):
        plainer = x.copy()
        plainer[place] = 1.25
        yield program, plainer


def _shrunk(failure):
    for program, x in _simpler(failure.program, failure.x):
        if differences.has_value(program, x) and (
            smaller := compare(failure.structure, program, x, failure.places[:-1], Counter())
        ):
            return _shrunk(smaller)
    return failure


@quietly()
def check_family(seed, number, size):
    """One program at several points: the program, the counts, and the first failure, shrunk."""
    random = Random(f"gradients {seed} {number}")
    program, counts, first = write_program(random), Counter(), None
    for _ in range(size):
        kind, x = write_point(random, program)
        place = choose_place(random, x)
        counts["programs"] += 1
        if not differences.has_value(program, x):
            counts["points", "skipped, not finite"] += 1
            continue
        counts["points", kind] += 1
        failure = compare(number, program, x, (), counts) or compare(number, program, x, (place,), counts)
        counts["failed"] += bool(failure)
        first = first or failure
    return program, counts, first and _shrunk(first)
