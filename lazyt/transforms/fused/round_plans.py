"""Sorts the lines of a prologue by how they change from one round of a `for` loop to the next.

A line is *steady* if it gives the same in every round. It is *moving* if it gives an integer that is linear
in the loop's variable, or a view at such integers. Any other is *changing*, and has to run in each round.
"""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from lazyt.transforms.fused.arrays import SCALAR_TYPES
from lazyt.transforms.fused.tracer import Tracer
from lazyt.transforms.fused.values import Boundary, Real

COUNTER = "counter"  # the name of the loop's variable in generated code
_LAYOUT = ("dtype", "itemsize", "nbytes", "ndim", "shape", "size")
_NUMBERS = SCALAR_TYPES | {bool, int, float, complex}
_CONSTANT = _NUMBERS | {str, range, slice, type, type(None), type(...)}


class _Course(IntEnum):
    STEADY = 0
    MOVING = 1
    CHANGING = 2


@dataclass
class RoundPlan:
    """Lines of the prologue, and names that they assign."""

    scope: dict[str, Any]
    assigns: bool  # whether a round leaves something in a variable
    steady: list[str] = field(default_factory=list)
    moving: list[str] = field(default_factory=list)
    each_round: list[str] = field(default_factory=list)  # the changing lines, and what they need
    kept: list[str] = field(default_factory=list)  # the steady values that those read
    indices: list[str] = field(default_factory=list)  # the moving integers that views are taken at
    views: list[str] = field(default_factory=list)  # the moving ones
    arrays: dict[int, str] = field(default_factory=dict)  # those that the recipe takes, by their places
    numbers: dict[int, str] = field(default_factory=dict)  # the recipe's that change
    truths: set[int] = field(default_factory=set)  # those of them that are bools


def _names(tree: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(tree) if isinstance(each, ast.Name)]


def _is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    return type(value) in _CONSTANT or isinstance(value, np.dtype)


class _Sorter:
    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values  # by name, as they were in the trace
        self.courses = {COUNTER: _Course.MOVING}
        self.indices: set[str] = set()

    def highest(self, names: Iterable[str]) -> _Course:
        return max((self.courses.get(name, _Course.STEADY) for name in names), default=_Course.STEADY)

    def _is_array(self, tree: ast.expr) -> bool:
        return isinstance(tree, ast.Name) and isinstance(self.values.get(tree.id), np.ndarray)

    def _is_known(self, tree: ast.expr) -> bool:
        """Whether it is about a type or a layout, which moving leaves as it is."""
        match tree:
            case ast.Call(ast.Name("type"), [ast.Name()]):
                return True
            case ast.Attribute(owner, name):
                return self._is_array(owner) and name in _LAYOUT
        return False

    def course(self, tree: ast.expr) -> _Course:
        """Of an expression that is neither a view nor arithmetic on integers."""
        if self._is_known(tree):
            return _Course.CHANGING if self.highest(_names(tree)) is _Course.CHANGING else _Course.STEADY
        match tree:
            case ast.Name(name):
                return _Course.CHANGING if self.courses.get(name) else _Course.STEADY
            case ast.Subscript(owner) | ast.Attribute(owner) if self._is_array(owner):
                return _Course.CHANGING  # it reads elements
            case ast.Call(ast.Name(name), args) if name in self.values:
                given = (self.values.get(each.id) for each in args if isinstance(each, ast.Name))
                if not all(map(_is_constant, given)):  # so it may
                    return _Course.CHANGING
        parts = (each for each in ast.iter_child_nodes(tree) if isinstance(each, ast.expr))
        return max(map(self.course, parts), default=_Course.STEADY)

    def _view_course(self, tree: ast.Subscript) -> _Course:
        if (course := self.highest(_names(tree))) is not _Course.MOVING:
            return course
        for part in ast.walk(tree.slice):
            match part:
                case ast.Call(ast.Name("slice"), [*_, ast.Name(step)]) if self.highest(_names(part)):
                    if self.values[step] is not None:  # its length would not show that it has been clipped
                        return _Course.CHANGING
        self.indices.update(filter(self.courses.get, _names(tree.slice)))
        return course

    def assigned_course(self, name: str, tree: ast.expr) -> _Course:
        if name not in self.values:
            raise Boundary("it makes the same array twice")
        value, names = self.values[name], _names(tree)
        match tree:
            case ast.Name():
                return self.highest(names)
            case ast.Subscript(owner) if self._is_array(owner) and isinstance(value, np.ndarray):
                return self._view_course(tree)
            case ast.Call(ast.Name()) if isinstance(value, np.ndarray):  # a new one each time
                return _Course.CHANGING
            case ast.BinOp(_, ast.Add() | ast.Sub() | ast.Mult() as op) if type(value) is int:
                is_square = isinstance(op, ast.Mult) and all(map(self.courses.get, names))
                return _Course.CHANGING if is_square else self.highest(names)
        return self.course(tree)


def _spelled(tracer: Tracer, variable: str) -> str:
    """As the prologue reads it."""
    constant, frame = tracer.prologue.constant, tracer.top
    holder = constant(frame.scope).name if frame.is_module else "variables"
    return f"{holder}[{constant(variable).name}]"


def _rebound(tracer: Tracer) -> set[str]:
    """The variables that a round changes. After `total += x`, an array's name means what it did."""
    lines = {*tracer.prologue.lines}
    return {
        name
        for name, value in tracer.assigned.items()
        if not (isinstance(value, Real) and f"{value.name} = {_spelled(tracer, name)}" in lines)
    }


def _is_used(real: Real, tracer: Tracer) -> bool:
    """For more than a guard on which object it is, as the globals of a helper have."""
    own = (f"{real.name} = ", f"if not ({real.name} is ")
    others = (line for line in tracer.prologue.lines if not line.startswith(own))
    return real in tracer.prologue.exported or any(real.name in _names(ast.parse(line)) for line in others)


def _check_rounds_are_apart(tracer: Tracer, variable: str, rebound: set[str]) -> None:
    """A round must leave nothing for the next but the contents of arrays."""
    frame, code = tracer.top, tracer.top.code
    scope = tracer.prologue.constant(frame.scope)
    aliases = [real for real in tracer.prologue.reads if real.value is frame.scope and real is not scope]
    carried = {_spelled(tracer, name) for name in rebound}
    if (
        variable in rebound
        or tracer.arrays.recipe.advances
        or rebound & {*code.co_cellvars, *code.co_freevars}
        or any(not frame.is_module or store.owner is not scope for store in tracer.objects.stores)
        or any(store.key not in tracer.assigned for store in tracer.objects.stores)
        or any(line.partition(" = ")[2] in carried for line in tracer.prologue.lines)
        or any(_is_used(real, tracer) for real in aliases)
    ):
        raise Boundary("a round depends on the one before")


def round_plan(tracer: Tracer, variable: str) -> RoundPlan:
    """`tracer` has followed the whole body of a loop. Raises unless its rounds can run in batches."""
    _check_rounds_are_apart(tracer, variable, rebound := _rebound(tracer))
    prologue, recipe, counter = tracer.prologue, tracer.arrays.recipe, _spelled(tracer, variable)
    sorter = _Sorter({real.name: real.value for real in prologue.reads} | prologue.scope)
    plan = RoundPlan(prologue.scope, bool(rebound))
    varying: list[tuple[str, str, list[str]]] = []  # lines, with the names that they assign and read
    for line in prologue.lines:
        line = line.replace(counter, COUNTER)
        match ast.parse(line).body[0]:
            case ast.Assign([ast.Name(name)], tree):
                course = sorter.courses[name] = sorter.assigned_course(name, tree)
            case ast.If(tree):
                name, course = "", sorter.course(tree)
                if course is _Course.CHANGING and not line.startswith("if not (type("):
                    raise Boundary("another round may go another way")
                course = max(course, sorter.highest(_names(tree)))
        if course:
            varying.append((line, name, _names(tree)))
            plan.moving += [line] * (course is _Course.MOVING)
        elif sorter.highest(_names(tree)):
            raise Boundary("the layout of a moving view is read")
        else:
            plan.steady.append(line)

    names = [real.name for real in prologue.exported]
    plan.indices = sorted(sorter.indices)
    plan.views = [
        name
        for name, course in sorter.courses.items()
        if course is _Course.MOVING and isinstance(sorter.values.get(name), np.ndarray)
    ]
    plan.arrays = {place: names[place] for place in recipe.arrays if sorter.courses.get(names[place])}
    plan.numbers = {place: names[place] for place in recipe.numbers if sorter.courses.get(names[place])}
    plan.truths = {place for place, name in plan.numbers.items() if type(sorter.values[name]) is np.bool_}
    needed = {name for name, course in sorter.courses.items() if course is _Course.CHANGING}
    if not {*plan.arrays.values()} <= {*plan.views} or sorter.highest(
        names[each] for each in recipe.settings
    ):
        raise Boundary("another round may need other kernels")
    if needed and plan.assigns:  # such a line may fail, and then the round before must have been completed
        raise Boundary("a round may have to run as written")
    for line, name, reads in reversed(varying):
        if name in needed if name else sorter.highest(reads) is _Course.CHANGING:
            plan.each_round.insert(0, line)
            needed.update(reads)
    plan.kept = sorted(name for name in needed if sorter.courses.get(name) is _Course.STEADY)
    return plan
