"""Runs a program as written and under the decorator, and compares the two after every call."""

import os
import sys
import traceback
from contextlib import contextmanager
from functools import lru_cache
from itertools import groupby
from types import ModuleType
from unittest import mock

import lazyt as lt
from tests.fuzz.programs import open_cases
from tests.fuzz.programs.observing import MODULES, difference, observe
from tests.fuzz.programs.props import PROPS
from tests.fuzz.reference import Mismatch
from tests.fuzz.running import quietly
from tests.fuzz.tally import tally
from tests.fuzz.tiles import small_tiles

_FILES = {f"<{name}>" for name in MODULES}


@lru_cache(maxsize=64)
def _compiled(text, name, settle):
    return compile(open_cases.settled(text) if settle else text, f"<{name}>", "exec")


class _Run:
    def __init__(self, main, lib, decorator=None, settle=False):
        self.decorator, self.settle, self.originals = decorator, settle, {}
        self.decorated = []  # kept, so that their ids stay theirs
        self.main, self.lib = map(ModuleType, MODULES)
        shared = {**PROPS, **open_cases.NAMES, "log": []}
        vars(self.lib).update(shared)
        vars(self.main).update(shared, lib=self.lib, results=[], decorate=self.decorate)
        for module, text in ((self.lib, lib), (self.main, main)):
            sys.modules[module.__name__] = module  # where `dataclass` looks
            exec(_compiled(text, module.__name__, settle), vars(module))

    def decorate(self, function):
        if not self.decorator:
            return function
        self.decorated.append(decorated := self.decorator(function))
        self.originals[id(decorated)] = function
        return decorated

    def facts_after(self, call):
        self.error, raised = None, "none"
        try:
            exec(_compiled(call, "call", self.settle), vars(self.main))
        except Exception as error:
            frames = traceback.walk_tb(error.__traceback__)
            places = [
                f"{f.f_code.co_filename}:{line}" for f, line in frames if f.f_code.co_filename in _FILES
            ]
            self.error, raised = error, (type(error).__name__, [place for place, _ in groupby(places)])
        state = {name: value for name, value in vars(self.main).items() if name not in _NOT_STATE}
        return {("the call", "exception"): raised, **observe(state, "globals()", self.originals)}


_NOT_STATE = {*PROPS, *open_cases.NAMES, *vars(ModuleType("")), "__builtins__", "decorate"}


def _is_left_open(main, calls, lib, wanted):
    other = _Run(main, lib, settle=True)
    return [other.facts_after(call) for call in calls] != wanted


def _compare(main, calls, lib):
    plain, decorated, wanted = _Run(main, lib), _Run(main, lib, lt.fused), []
    for number, call in enumerate(calls, 1):
        wanted.append(plain.facts_after(call))
        before = lt.stats().launches
        got = decorated.facts_after(call)
        launches = lt.stats().launches - before
        tally["kernels", "launched"] += launches
        tally["calls", "that launched"] += bool(launches)
        tally["calls", "that raised" if plain.error else "that returned"] += 1
        if found := difference(got, wanted[-1]):
            if _is_left_open(main, calls[:number], lib, wanted):
                tally["programs cut short", "at what NumPy leaves open"] += 1
                return
            kind, detail = found
            if kind == "exception" and decorated.error:
                detail += "\n" + "".join(traceback.format_exception(decorated.error, limit=-4))
            raise Mismatch(kind, f"after call {number}, {detail}")


@contextmanager
def checking():
    with quietly(), mock.patch.dict(os.environ, LAZYT_FUSE="always"), small_tiles(2, 3, 1):
        try:
            yield lambda texts: _compare(*texts)
        finally:
            for name in MODULES:
                sys.modules.pop(name, None)


def check(main, calls, lib=""):
    """Raises if the decorator makes any difference. `main` and `lib` are the texts of two modules."""
    with checking() as compare:
        compare((main, calls, lib))
