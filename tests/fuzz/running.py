"""Runs a program with NumPy and with lazyt, and compares all that it leaves.

A program is Python, one statement to a line. It opens with its sizes and integers (`n0`, `k0`), floats
(`s0`) and inputs (`x0`). Its results are its inputs and each `v` that it has not deleted.
"""

import ast
import re
import sys
import warnings
from contextlib import contextmanager, suppress
from functools import lru_cache, reduce
from operator import getitem
from textwrap import dedent
from typing import NamedTuple

import numpy as np
from scipy import special

import lazyt as lt
from tests.fuzz import guards
from tests.fuzz.inputs import gaps_are_intact, laid_out
from tests.fuzz.reference import Mismatch, compare, reference
from tests.fuzz.settings import JIT_MODES, Setting, compiling_for, running_as
from tests.fuzz.tally import tally
from tests.harness.machine import READ_ONLY
from tests.lower_cuda.placing import placed
from tests.transforms.counting import traced

__all__ = ["Setting", "check"]

REFUSALS = (ValueError, TypeError, IndexError, OverflowError, ZeroDivisionError)
NAME = re.compile(r"\b[nksxv]\d+\b")

_REPLAYS = {True: "traced on other values", False: "traced on the same values"}
_is_opening = re.compile(r"[nksx]\d+ = ").match
_ASSIGNMENT = re.compile(r"^([xv]\d+\[.*\]) = (.*)$")
_OPERANDS_OF_OUT = re.compile(r"\((\w+), (\w+), out=")


class Outcome(NamedTuple):
    arrays: dict
    inputs: list
    errors: dict  # by line


@contextmanager
def quietly():
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


@lru_cache(maxsize=4096)
def compiled(line, for_numpy):
    if for_numpy:  # which does not always read an overlapping right side first
        line = _ASSIGNMENT.sub(r"\1 = snapshot(\2)", line)
        line = _OPERANDS_OF_OUT.sub(r"(snapshot(\1), snapshot(\2), out=", line)
    return compile(line, line, "exec"), frozenset(NAME.findall(re.sub(r"^\w+ = ", "", line)))


def _snapshot(value):
    return value.copy() if isinstance(value, np.ndarray) else value


def numpy_scope(xp):
    def given(*args, **keywords):
        return laid_out(*args, **keywords, at_back=True)

    own = {"borrowed": getitem, "snapshot": _snapshot, "evaluate": lambda *_: None}
    return {
        "xp": xp,
        "special": getattr(xp, "special", special),
        "np": np,
        "fold": reduce,
        "given": given,
        **own,
    }


def _lazyt_scope(setting, inputs, decoy=False):
    def given(shape, dtype, seed=0, **keywords):
        array = laid_out(shape, dtype, seed + decoy, **keywords, at_back=setting.guard == "back")
        if setting.level == "cuda":
            # A concat reads each piece at every position, anywhere within its span, and then chooses.
            return placed(sys.modules["cupy"], array, gaps=READ_ONLY)
        inputs.append(array)
        return lt.asarray(array)

    def borrowed(tensor, key):
        """The same memory again, as a tensor that knows nothing of the first."""
        return lt.asarray(tensor.numpy()[key])

    def evaluate(first, *others):
        return lt.eval(first, *others) if others else first.eval()

    return {
        "xp": lt,
        "special": lt.special,
        "np": np,
        "fold": reduce,
        "given": given,
        "borrowed": borrowed,
        "evaluate": evaluate,
    }


def execute(lines, scope):
    """The errors. A line is skipped, with None, if it needs what an earlier one failed to make."""
    errors = {}
    for line in lines:
        code, names = compiled(line, scope["xp"] is not lt)
        if not errors or names <= scope.keys():
            try:
                exec(code, scope)
            except lt.TracingError:
                raise
            except REFUSALS as error:
                errors.setdefault(line, error.with_traceback(None))
        else:
            errors.setdefault(line, None)
    return errors


def _arrays(scope):
    return {name: value for name, value in scope.items() if re.fullmatch(r"[xv]\d+", name)}


def expected(lines):
    scope = numpy_scope(reference)
    errors = execute(lines, scope)
    return Outcome(_arrays(scope), [], errors)


def _parts(lines):
    return [*filter(_is_opening, lines)], [line for line in lines if not _is_opening(line)]


def _arguments(opening, setting, inputs, decoy):
    """A decoy has other values in its inputs and floats."""
    scope = _lazyt_scope(setting, inputs, decoy)
    execute(opening, scope)
    arguments = {name: value for name, value in scope.items() if NAME.fullmatch(name)}
    return arguments | {name: value + 1 for name, value in arguments.items() if decoy and name[0] == "s"}


def _warm_up(lines, setting):
    opening, body = _parts(lines)
    scope = _lazyt_scope(setting, []) | _arguments(opening, setting, [], decoy=True)
    execute(body, scope)
    for tensor in reversed(_arrays(scope).values()):
        tensor.numpy()


def _plain(lines, setting):
    inputs = []
    scope = _lazyt_scope(setting, inputs)
    errors = execute(lines, scope)
    return Outcome(_arrays(scope), inputs, errors)


def _as_function(names, body, scope):
    """It does what `execute` does, and has no effect that would keep `lt.jit` from replaying it."""
    source = [f"def function({', '.join(names)}):", "made, errors = {}, {}"]
    for number, line in enumerate(body):
        variables = [each for each in ast.walk(ast.parse(line)) if isinstance(each, ast.Name)]
        variables = [each for each in variables if NAME.fullmatch(each.id) and each.id not in names]
        needed = " and ".join(f"{name!r} in made" for name in compiled(line, False)[1] if name not in names)
        source += [f"if {needed or True}:", "  try:", f"    {line}"]
        source += [f"    made[{v.id!r}] = {v.id}" for v in variables if isinstance(v.ctx, ast.Store)]
        source += [f"    del made[{v.id!r}]" for v in variables if isinstance(v.ctx, ast.Del)]
        source += ["  except lt.TracingError: raise"]
        source += [
            f"  except REFUSALS as error: errors[{number}] = type(error)",
            f"else: errors[{number}] = None",
        ]
    scope = scope | {"lt": lt, "REFUSALS": REFUSALS}
    exec("\n ".join([*source, "return made, errors"]), scope)
    return scope["function"]


def _jitted(lines, setting, decoy):
    """The last of several calls of the program as a function. None if a decoy's trace could not serve it."""
    opening, body = _parts(lines)
    names = [line.split()[0] for line in opening]
    function = traced(_as_function(names, body, _lazyt_scope(setting, [])))
    has_rival = setting.mode == "rival jit" and any(name[0] == "k" for name in names)
    for _ in range(1 if setting.mode == "jit" else 2):
        arguments = _arguments(opening, setting, [], decoy)
        function(*(value + 1 if has_rival and name[0] == "k" else value for name, value in arguments.items()))
    arguments, traces = _arguments(opening, setting, inputs := [], decoy=False), function.traces
    results, failed = function(*arguments.values())
    errors = {}
    for number, kind in failed.items():
        errors.setdefault(body[number], kind and kind.__new__(kind))
    if has_rival:
        fate = "traced for the call"
    elif function.traces == traces:
        fate = _REPLAYS[decoy]
    elif errors or "borrowed" in "".join(opening):  # an error from the values, or a write to an alias
        fate = "ran the body"
    elif decoy:
        return None
    else:
        raise Mismatch("trace", "a call was traced again")
    tally["jitted runs", fate] += 1
    return Outcome(_arrays(arguments) | _arrays(results), inputs, errors)


def _outcome(lines, setting, wanted):
    if setting.mode == "warm":
        _warm_up(lines, setting)
    if setting.mode not in JIT_MODES:
        return _plain(lines, setting)
    # Tracing on other values shows that none is frozen, unless a shape or an error depends on them.
    if not wanted.errors:
        with suppress(lt.TracingError):
            if (outcome := _jitted(lines, setting, decoy=True)) and not outcome.errors:
                return outcome
    return _jitted(lines, setting, decoy=False)


def _compare_errors(lines, got, wanted):
    for line in lines:
        ours, theirs = got.get(line), wanted.get(line)
        public = next(kind for kind in type(theirs).__mro__ if "._" not in kind.__module__)
        if not isinstance(ours, public):
            raise Mismatch("exception", f"`{line}` raised {ours!r}, and in NumPy {theirs!r}")
        if not _is_opening(line) and not line.startswith(("del ", "evaluate(")):
            fate = "run" if line not in wanted else "refused by both" if theirs else "skipped after a refusal"
            tally["statements", fate] += 1


def run(lines, setting, wanted):
    """Raises `Mismatch` unless lazyt gives what is wanted. It needs the setting's `compiling_for`."""
    guards.overruns.clear()
    before = lt.stats()
    with running_as(setting):
        got = _outcome(lines, setting, wanted)
        _compare_errors(lines, got.errors, wanted.errors)
        for name in reversed(wanted.arrays):
            # A replay returns fresh arrays, and a GPU's come to the host as copies.
            has_layout = setting.mode not in JIT_MODES and setting.level != "cuda"
            compare(name, got.arrays.pop(name).numpy(), wanted.arrays[name], has_layout)
        if not all(map(gaps_are_intact, got.inputs)):
            raise Mismatch("overrun", "an input was written to between its elements")
    del got
    after = lt.stats()
    tally["kernels", "compiled"] += after.compiles - before.compiles
    tally["kernels", "launched"] += after.launches - before.launches
    tally["kernels", "runs that launched none"] += after.launches == before.launches
    if guards.overruns:
        raise Mismatch("overrun", f"a write went beyond a buffer of {guards.overruns[0]} bytes")


def check(source, setting=Setting()):  # noqa: B008
    """Run one program in this process."""
    lines = dedent(source).strip().splitlines()
    with quietly(), compiling_for(setting.level, setting.thresholds):
        run(lines, setting, expected(lines))
