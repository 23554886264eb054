"""Where in a function regions may start and end, from its code alone.

A *stretch* begins where nothing on the stack concerns it, usually at a statement, and goes on through
operations that the tracer can follow. Stacks here are only the part that a stretch has pushed. A call whose
arguments cut its stretch, as a lambda or an f-string does, begins another with its operands in hand.
"""

import builtins
import math
import operator
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from types import ModuleType
from typing import Any

import numpy as np

from lazyt.numpy_hooks.table import FUNCTIONS, METHODS
from lazyt.transforms.capture.assembly import VERSION, Handler
from lazyt.transforms.capture.bytecode import CALLABLE, VALUE, Listing, Operation
from lazyt.transforms.capture.lookup import PURE_FUNCTIONS
from lazyt.transforms.fused import costs
from lazyt.transforms.fused.tracing_time import many_elements_in_script

# These may run any code. If the tracer cannot follow one, the function's own frame does it as a call.
MAY_RUN_CODE = frozenset(
    ("apply", "attribute", "super_attribute", "set_attribute", "get_slice", "set_item", "set_slice")
) | {"call", "call_unpacking"}
# A function's own frame must do these itself. In a helper that is inlined, the tracer can.
_NEED_THE_FRAME = frozenset(
    ("other", "start", "return", "iterate", "next", "function", "function_part", "closure", "make_cell")
) | {"save_local", "delete_local"}
_LOCAL_STORES = ("set_local", "set_cell")
_REACH_DOWN = ("copy", "swap", "append", "extend", "add_item", "merge")
_HARMLESS_BUILTINS = PURE_FUNCTIONS | {all, any, dict, enumerate, isinstance, list, print, reversed, zip}
_ONLY_LOOKING = (operator.getitem, operator.truth, operator.not_)
# What NumPy calls its functions and methods.
NUMPY_NAMES = frozenset(
    [*(name for name, value in vars(np).items() if type(value) is np.ufunc), *METHODS]
    + [name.rpartition(".")[2] for name in FUNCTIONS]
)

# For each value on the stack, the variable and attributes that it was read through; None for a NULL.
_Sources = tuple[tuple[str, ...] | None, ...]
Pattern = tuple[bool, ...]  # of a stack: false for a NULL


@dataclass(eq=False)
class Group:
    """Stretches that run into each other, so that one region can span them."""

    handler: Handler | None
    sites: list[int] = field(default_factory=list)  # the starts of those that may run code
    # The ways on from a region, numbered together: to a position with a stack, or to the call at one.
    exits: dict[tuple[int, Pattern], int] = field(default_factory=dict)
    calls: dict[int, int] = field(default_factory=dict)


def _merged(ranges: Iterable[range]) -> list[range]:
    merged: list[range] = []
    for each in sorted(ranges, key=lambda each: each.start):
        if merged and each.start < merged[-1].stop:
            each = range(merged[-1].start, max(merged.pop().stop, each.stop))
        merged.append(each)
    return merged


class Flow:
    def __init__(self, listing: Listing) -> None:
        self.listing, self.operations = listing, listing.operations
        jumps = [
            (number, each.target) for number, each in enumerate(self.operations) if each.target is not None
        ]
        self.loop_heads = {target for number, target in jumps if target <= number}
        self.outer_loops = _merged(range(target, number + 1) for number, target in jumps if target <= number)
        self._for_loops = [
            range(head + 1, end) for head, end in jumps if self.operations[head].name == "next"
        ]
        self.is_in_script = False  # then tracing it has to be paid for
        self.computing: set[int] = set()  # the sites with an operator, or a call that may be NumPy's
        self.group_at: dict[int, Group] = {}  # by the start of each stretch
        self._callees: dict[int, tuple[str, ...]] = {}
        self.operands_at: dict[int, int] = {}  # how many values a stretch starts with, if any
        # A module has local variables only in comprehensions, where they cannot be set from outside.
        self._need_the_frame = _NEED_THE_FRAME.union(_LOCAL_STORES if listing.is_module else ())
        self._find_groups()
        self.stored_attributes = {each.argument for each in self.operations if each.name == "set_attribute"}
        stores = ("set_global", *(() if listing.is_module else _LOCAL_STORES))
        self.assigned = {each.argument for each in self.operations if each.name in stores}
        # An inlined comprehension puts these back, even if they were not bound.
        self.assigned -= {each.argument for each in self.operations if each.name == "save_local"}
        looped = (each for loop in self.outer_loops for each in self.operations[loop.start : loop.stop])
        self.assigned_in_loops = {each.argument for each in looped if each.name in stores} & self.assigned

    @cached_property
    def many_elements(self) -> int:
        names = self.listing.code.co_names
        return many_elements_in_script(names) if self.is_in_script else costs.MANY_ELEMENTS

    @property
    def would_notice_us(self) -> bool:
        """It counts references, as `resize` does, starts a debugger, or keeps the dict of its locals."""
        names = {*self.listing.code.co_names}
        keeps_locals = (
            VERSION < (3, 13)
            and not self.listing.is_module
            and any(
                callee in (("global", "locals"), ("global", "vars"))
                and self.operations[position - 1].name == "global"
                and self.operations[position + 1].name.startswith("set")
                for position, callee in self._callees.items()
            )
        )
        imported = {
            store.argument
            for before, store in pairwise(self.operations)
            if before.instructions[-1].name.startswith("IMPORT")
        }
        kind = "global" if self.listing.is_module else "local"
        resizes = any(
            callee[:1] == (kind,) and callee[2:] == ("resize",) and callee[1] not in imported
            for callee in self._callees.values()
        )
        return keeps_locals or bool(names & {"getrefcount", "breakpoint", "set_trace"}) or resizes

    def must_stop(self, position: int, depth: int, start: int) -> bool:
        """Whether a region from `start` cannot do this operation, with `depth` values of its own stacked."""
        operation = self.operations[position]
        reach = operation.takes + (operation.argument if operation.name in _REACH_DOWN else 0)
        return (
            operation.name in self._need_the_frame
            or reach > depth
            or (operation.target is not None and operation.target <= position)
            or operation.handler != self.operations[start].handler
            or (position in self.loop_heads and position != start)
        )

    def _find_groups(self) -> None:
        handlers = {each.handler.target for each in self.operations if each.handler}
        starts, sites = {0} | self.loop_heads | handlers, set()
        arrivals: dict[int, set[tuple[int, _Sources]]] = defaultdict(set)  # with the start of their stretch
        joined: dict[int, int] = {}
        exits: list[tuple[int, int, _Sources]] = []
        calls: list[tuple[int, int]] = []

        def leader(start: int) -> int:
            while start in joined:
                start = joined[start]
            return start

        for position, operation in enumerate(self.operations):
            going_on = set()
            for start, stack in arrivals.pop(position, ()):
                is_foreign = (
                    position in self.loop_heads or operation.handler != self.operations[start].handler
                )
                if is_foreign or not stack:
                    exits.append((start, position, stack))
                    starts.add(position)
                    if not is_foreign and leader(start) != leader(position):
                        joined[leader(position)] = leader(start)
                else:
                    going_on.add((start, stack))
            going_on |= {(position, ())} if position in starts else set()
            if operands := self._operands_of_cut_call(position, going_on):
                exits += [(start, position, stack) for start, stack in going_on if start != position]
                exits.append((position, position, operands))
                starts.add(position)
                going_on, self.operands_at[position] = {(position, operands)}, len(operands)
            for start, stack in going_on:
                if self.must_stop(position, len(stack), start):
                    exits.append((start, position, stack))
                    starts.update(self.successors(position))
                    continue
                after = self._after(position, stack)
                if operation.name in MAY_RUN_CODE:
                    sites.add(start)
                    self.computing.update([start] * self.computes(position))
                    calls.append((start, position))
                    exits.append((start, position + 1, after))
                if operation.falls_through:
                    arrivals[position + 1].add((start, after))
                if operation.target is not None:
                    keeps_value = operation.name == "branch" and operation.argument.keeps_value
                    arrivals[operation.target].add((start, stack if keeps_value else after))

        for start in sorted(starts):
            group = self.group_at.setdefault(leader(start), Group(self.operations[start].handler))
            self.group_at[start] = group
            group.sites += [start] * (start in sites)
        for start, position, stack in sorted(exits, key=lambda each: each[:2]):
            numbers = self.group_at[start].exits
            numbers.setdefault((position, tuple(each is not None for each in stack)), len(numbers))
        for start, position in calls:
            group = self.group_at[start]
            group.calls.setdefault(position, len(group.exits) + len(group.calls))

    def loop_over(self, position: int) -> int | None:
        """The head of the `for` loop whose iterator is on top of the stack here."""
        operations = self.operations
        body = max(
            (each for each in self._for_loops if position in each), key=operator.itemgetter(0), default=None
        )
        if body is None or position in self.loop_heads:
            return None
        if operations[body.start - 1].handler != operations[position].handler:
            return None
        if position == body.start + 1 and operations[body.start].name.startswith("set"):
            return body.start - 1
        stack, own = self._whole_stacks[position], self._whole_stacks[body.start - 1]
        return body.start - 1 if stack == own else None

    def loop_variable(self, position: int) -> str | None:
        """If the body of a `for` loop with a plain variable starts here."""
        if position < 2 or self.loop_over(position) != position - 2:
            return None
        store, plain = self.operations[position - 1], "set_global" if self.listing.is_module else "set_local"
        return store.argument if store.name == plain else None

    def computes(self, position: int) -> bool:
        if (operation := self.operations[position]).name == "apply":
            return operation.argument not in _ONLY_LOOKING
        return self.callee_at(position) in NUMPY_NAMES

    def callee_at(self, position: int) -> str:
        """The name of what is called there, if it has one."""
        return "".join(self._callees.get(position, ())[1:][-1:])

    def _operands_of_cut_call(self, position: int, stretches: set[tuple[int, _Sources]]) -> _Sources:
        operation = self.operations[position]
        if operation.name != "call" or any(len(stack) >= operation.takes for _, stack in stretches):
            return ()
        pattern = tuple(each is None for each in self.null_makers(position, operation.takes))
        is_ordinary = stretches and pattern == CALLABLE + VALUE * (operation.takes - 2)
        return tuple(() if is_value else None for is_value in pattern) if is_ordinary else ()

    def null_makers(self, position: int, count: int) -> tuple[int | None, ...]:
        """For the top values of the stack here, None, or the position of the operation that left a NULL."""
        return self._whole_stacks.get(position, ())[-count:]

    @cached_property
    def _whole_stacks(self) -> dict[int, tuple[int | None, ...]]:
        # Only the top matters, so each stack starts with room for whatever the interpreter has put there.
        room = (None,) * (self.listing.code.co_stacksize + 2)
        stacks: dict[int, tuple[int | None, ...]] = {}
        for position, operation in enumerate(self.operations):
            stack = stacks.setdefault(position, room)
            for successor in self.successors(position):
                jumps = successor == operation.target
                depth = len(stack) + sum(each.stack_effect(jumps) for each in operation.instructions)
                left = tuple(None if is_value else position for is_value in operation.leaves)
                stacks.setdefault(successor, (stack + room)[: max(depth - len(left), 0)] + left)
        return stacks

    def _after(self, position: int, stack: _Sources) -> _Sources:
        operation = self.operations[position]
        name, kept = operation.name, len(stack) - operation.takes
        if name == "swap":
            down = operation.argument
            return (*stack[:-down], stack[-1], *stack[1 - down : -1], stack[-down])
        source: tuple[str, ...] = ()
        if name in ("global", "local", "cell"):
            source = name, operation.argument
        elif name == "attribute":
            source = *(stack[-1] or ("", "")), operation.argument
        elif name.startswith("call"):
            self._callees[position] = stack[kept] or stack[kept + 1] or ()
        return stack[:kept] + tuple(source if is_value else None for is_value in operation.leaves)

    def successors(self, position: int) -> list[int]:
        operation = self.operations[position]
        following = [position + 1] if operation.falls_through and position + 1 < len(self.operations) else []
        return following + ([] if operation.target is None else [operation.target])

    def starts_statement(self, position: int, group: Group) -> bool:
        return position in group.sites and position not in self.operands_at

    def runs_more_code(self, position: int) -> bool:
        """Whether the rest of the stretch, from this position on, may."""
        while position < len(self.operations) and position not in self.group_at:
            if self.operations[position].name in MAY_RUN_CODE:
                return True
            position += 1
        return False

    def statement_at(self, start: int) -> range:
        """The positions from there to the next stretch."""
        end = start + 1
        while end < len(self.operations) and end not in self.group_at:
            end += 1
        return range(start, end)

    def branches_by_round(self, start: int) -> bool:
        """Whether the statement there tests a variable that a loop changes, as `if step % 10 == 0` does."""
        operations = [self.operations[each] for each in self.statement_at(start)]
        read = {each.argument for each in operations if each.name in ("local", "cell", "global")}
        return operations[-1].name == "branch" and not read.isdisjoint(self.assigned_in_loops)

    def live_variables(self, scope: dict[str, Any], understood: Container[int]) -> list[int]:
        """For each position, a bit for each variable that may be read before it is rebound.

        Code that we do not know may read all of them, through its caller's frame. The calls at the
        positions in `understood` do not.
        """
        if self.listing.is_module:  # any function can read its variables
            return [-1] * len(self.operations)
        bits = {name: 1 << number for number, name in enumerate(self.listing.code.co_varnames)}
        live, is_settled = [0] * len(self.operations), False
        effects = []
        for position, operation in reversed(list(enumerate(self.operations))):
            name, own = operation.name, bits.get(operation.argument, 0) if "local" in operation.name else 0
            read, rebound = (0, own) if name in ("set_local", "delete_local") else (own, 0)
            if position not in understood and self._may_look(position, operation, scope):
                read = -1
            effects.append((position, read, ~rebound, self.successors(position), operation.handler))
        while not is_settled:
            is_settled = True
            for position, read, surviving, successors, handler in effects:
                for successor in successors:
                    read |= live[successor] & surviving
                read |= live[handler.target] if handler else 0
                if read != live[position]:
                    live[position], is_settled = read, False
        return live

    def _may_look(self, position: int, operation: Operation, scope: dict[str, Any]) -> bool:
        if not operation.name.startswith("call"):
            return operation.instructions[-1].name in ("RAISE_VARARGS", "YIELD_VALUE")
        kind, name, *attributes = self._callees.get(position) or ("", "")
        value = scope.get(name, getattr(builtins, name, None)) if kind == "global" else None
        if type(value) is ModuleType:
            is_numpys = value.__name__.partition(".")[0] == "numpy" and "bmat" not in attributes
            return not (is_numpys or value is math)
        if attributes:
            return attributes[-1] not in METHODS and attributes[-1] != "append"
        return not any(value is each for each in _HARMLESS_BUILTINS)
