"""What `lt.profile` costs, and whether its lines are right.

python benchmarks/profiling.py [--programs FILE] [NAME ...]

A FILE's `PROGRAMS` are functions that take a decorator, set up fresh data and give the call to time.
The default is the programs of decorator.py. For a first call, from an empty cache, and for warm ones:

slowed   the time with a profile over the time without, the median of pairs
sum      the seconds of the user's lines over the wall time around the `with`, the worst of all
placed   the share of the time that is on the same line as with a stopwatch on every line, both undecorated
"""

import argparse
import functools
import json
import os
import runpy
import sys
import tempfile
import warnings
from collections import Counter
from copy import deepcopy
from pathlib import Path
from statistics import median
from time import perf_counter

import lazyt as lt
from lazyt.reports.reasons import package_of

WARMING_CALLS, TURNS_FOR_PLACES = 4, 2
MOST_SLOWED, MOST_ERROR = 1.2, 0.1


def decorators_programs():
    from decorator import PROGRAMS

    def set_up(make, decorate):
        function, arguments = make()
        return functools.partial(decorate(function.__wrapped__), *deepcopy(arguments))

    return {name: functools.partial(set_up, functools.cache(make)) for name, (make, _) in PROGRAMS.items()}


def run(call, is_profiled):
    """The wall time, and the seconds of each of the user's lines."""
    start = perf_counter()
    if not is_profiled:
        call()
        return perf_counter() - start, {}
    with lt.profile() as profile:
        call()
    wall = perf_counter() - start
    return wall, {f"{each.file}:{each.line}": each.seconds for each in profile.lines if each.file}


def traced(call):
    """The seconds of each line, from a hook on all of them. That is exact where lines are slow."""
    seconds, place, since = Counter(), None, perf_counter()

    def hook(frame, event, _):
        nonlocal place, since
        if package_of(frame.f_code.co_filename):
            return None
        seconds[place] += perf_counter() - since
        if event == "return":
            frame = frame.f_back
            while package_of(frame.f_code.co_filename):
                frame = frame.f_back
        place, since = f"{frame.f_code.co_filename}:{frame.f_lineno}", perf_counter()
        return hook

    sys.settrace(hook)
    call()
    sys.settrace(None)
    return seconds


def in_fork(function):
    """With nothing compiled, in memory or on disk."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        if not (child := os.fork()):
            try:
                os.environ["LAZYT_CACHE_DIR"] = folder
                result.write_text(json.dumps(function()))
            except BaseException:
                sys.excepthook(*sys.exc_info())
            os._exit(0)
        os.waitpid(child, 0)
        return json.loads(result.read_text())


def compared(measure, rounds):
    ratios, shares = [], []
    for number in range(rounds):
        runs = {each: measure(each) for each in ((False, True) if number % 2 else (True, False))}
        ratios.append(runs[True][0] / runs[False][0])
        shares.append(sum(runs[True][1].values()) / runs[True][0])
    return runs[False][0], median(ratios), max(shares, key=lambda share: abs(share - 1))


def first_calls(program, rounds):
    return compared(
        lambda is_profiled: in_fork(lambda: run(program(functools.cache(lt.fused)), is_profiled)), rounds
    )


def warm_calls(program, rounds):
    fused = functools.cache(lt.fused)
    for _ in range(WARMING_CALLS):
        program(fused)()
    return compared(lambda is_profiled: run(program(fused), is_profiled), rounds)


def placed(program):
    sampled, exact = Counter(), Counter()
    for _ in range(TURNS_FOR_PLACES):
        sampled.update(run(program(lambda function: function), True)[1])
        exact.update(traced(program(lambda function: function)))
    return sum(min(sampled[each] / sampled.total(), exact[each] / exact.total()) for each in sampled)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--programs", type=Path, metavar="FILE")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--parts", nargs="+", choices=["first", "warm", "placed"], default=["first", "warm", "placed"]
    )
    options = parser.parse_args()
    if options.programs:
        sys.path.insert(0, str(options.programs.parent))
    programs = (
        runpy.run_path(str(options.programs))["PROGRAMS"] if options.programs else decorators_programs()
    )
    if unknown := set(options.names) - programs.keys():
        parser.error(f"unknown program {unknown.pop()!r}; choose from {', '.join(programs)}")
    warnings.simplefilter("ignore")
    lt.profile()  # imports its modules
    has_missed = False
    for name in options.names or programs:
        program, cells = programs[name], []
        measures = {
            "first": functools.partial(first_calls, program, options.rounds),
            "warm": functools.partial(in_fork, functools.partial(warm_calls, program, options.rounds)),
        }
        for part in filter(measures.__contains__, options.parts):
            wall, slowed, share = measures[part]()
            has_missed |= (misses := slowed > MOST_SLOWED or abs(share - 1) > MOST_ERROR)
            cells.append(
                f"{part} {wall * 1e3:5.0f} ms, slowed {slowed:.2f}, sum {share:.2f}{' MISSED' * misses}"
            )
        if "placed" in options.parts:
            cells.append(f"placed {in_fork(functools.partial(placed, program)):.2f}")
        print(f"{name:20}", " | ".join(cells), flush=True)
    return has_missed


if __name__ == "__main__":
    sys.exit(main())
