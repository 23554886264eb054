"""Makes a failing case as short and plain as it can be while it fails in the same way."""

import re
from contextlib import suppress

import numpy as np

from tests.fuzz.running import NAME, execute, numpy_scope, quietly
from tests.fuzz.settings import Setting

MOST_TRIES = 300

_DEFINITION = re.compile(r"([nksxv]\d+) = (.*)")
_OPTION = re.compile(r", \w+=(\([^)]*\)|[^,)]+)")


def _tidied(lines):
    """Without what needs a name that is gone, and without the parameters that nothing reads."""
    kept, known = [], set()
    for line in lines:
        definition = _DEFINITION.fullmatch(line)
        names = NAME.findall(definition[2] if definition else line)
        if line.startswith(("del ", "evaluate(")):
            if left := ", ".join(name for name in names if name in known):
                kept.append(f"del {left}" if line.startswith("del") else f"evaluate({left})")
        elif known.issuperset(names):
            kept.append(line)
            known.update([definition[1]] if definition else [])
    read = NAME.findall(" ".join(kept))
    return tuple(
        line for line in kept if not re.match(r"[nksx]\d+ = ", line) or read.count(line.split()[0]) > 1
    )


def _without_a_line(case):
    for number in reversed(range(len(case.lines))):
        yield case._replace(lines=_tidied(case.lines[:number] + case.lines[number + 1 :]))


def _numpys_values(case):
    scope = numpy_scope(np)
    with quietly(), suppress(Exception):  # the failure may be NumPy's
        execute([line for line in case.lines if not line.startswith("del ")], scope)
    return scope


def _bypassing_a_line(case):
    """Its readers read an earlier array instead: one of the same dtype, for which they were written."""
    scope = _numpys_values(case)
    for number, line in enumerate(case.lines):
        name, *operands = NAME.findall(line)
        if line.startswith(f"{name} = ") and name[0] == "v" and name in scope:
            for operand in dict.fromkeys(operands):
                if operand[0] in "xv" and scope[operand].dtype.name == scope[name].dtype.name:
                    later = [
                        re.sub(rf"\b{name}\b", operand, each)
                        for each in case.lines[number + 1 :]
                        if not (each.startswith("del ") and {name, operand} & set(NAME.findall(each)))
                    ]
                    earlier = case.lines[:number]
                    yield case._replace(lines=_tidied([*earlier, *later]))


def _an_input_for_a_line(case):
    """Its readers read a new input of the same shape and dtype."""
    scope = _numpys_values(case)
    for number, line in enumerate(case.lines):
        name = line.partition(" = ")[0]
        if re.fullmatch(r"v\d+", name) and name in scope:
            new, value = f"x{100 + int(name[1:])}", scope[name]
            later = [re.sub(rf"\b{name}\b", new, each) for each in case.lines[number + 1 :]]
            opening = f"{new} = given({value.shape}, '{value.dtype.name}')"
            yield case._replace(lines=_tidied([opening, *case.lines[:number], *later]))


def _plainer_settings(case):
    for field, default in Setting._field_defaults.items():
        yield case._replace(setting=case.setting._replace(**{field: default}))


def _plainer_openings(case):
    for number, line in enumerate(case.lines):
        others = []
        if re.match(r"x\d+ = ", line):
            others = [line.replace(option[0], "") for option in _OPTION.finditer(line)]
        elif size := re.fullmatch(r"(n\d+) = (\d+)", line):
            extent = int(size[2])
            smaller = sorted(n for n in {1, 2, 9, 17, 65, extent // 2} if 0 < n < extent)
            others = [f"{size[1]} = {n}" for n in smaller]
        for other in others:
            yield case._replace(lines=(*case.lines[:number], other, *case.lines[number + 1 :]))


_STEPS = (_without_a_line, _bypassing_a_line, _plainer_settings, _plainer_openings, _an_input_for_a_line)


def _shrunk(case, verdict, judge, steps, most_tries):
    """The smallest case found, and its verdict."""
    tried, progress = {case}, True
    while progress:
        progress = False
        for simpler in steps:
            candidates = simpler(case)
            while len(tried) < most_tries and (candidate := next(candidates, None)):
                if candidate not in tried:
                    tried.add(candidate)
                    if (found := judge(candidate)).kind == verdict.kind:
                        case, verdict, progress, candidates = candidate, found, True, simpler(candidate)
    return case, verdict


def shortest(variants, verdict, child, steps, most_tries=MOST_TRIES):
    """Shrinks the first variant that fails in a new process too. The last is the one that has failed."""
    for case in variants:
        if (found := child.judge_afresh(case)).kind:
            break
    else:
        return case, verdict._replace(detail=f"only after earlier programs, {verdict.detail}")
    short = _shrunk(case, found, child.judge, steps, most_tries)
    if child.judge_afresh(short[0]).kind == found.kind:
        return short
    return _shrunk(case, found, child.judge_afresh, steps, most_tries)  # it needs a stale cache


def reproducible(case, verdict, child):
    # What a stray access meets among the pool's buffers is chance, but a guard page is always there.
    guards = ("back", "front") if case.setting.guard == "pool" else (case.setting.guard,)
    guarded = [
        case._replace(setting=case.setting._replace(guard=guard))
        for guard in dict.fromkeys((*guards, case.setting.guard))
    ]
    return shortest(guarded, verdict, child, _STEPS)
