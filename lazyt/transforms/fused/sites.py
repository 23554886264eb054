"""What runs when rewritten code reaches a statement that is being watched."""

from __future__ import annotations

import contextvars
import ctypes
import sys
from functools import partial
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from numpy._core.umath import _extobj_contextvar as _error_state

from lazyt.runtime.context import active
from lazyt.runtime.timing import SourceLine, open_observers, remark
from lazyt.system.interrupts import uninterrupted
from lazyt.transforms.capture.bytecode import VALUE, VERSION
from lazyt.transforms.fused import costs
from lazyt.transforms.fused.draws.states import while_unchanged
from lazyt.transforms.fused.flow import Group
from lazyt.transforms.fused.forecast import Forecast
from lazyt.transforms.fused.labelled.kinds import size_of
from lazyt.transforms.fused.regions import Region, RegionFinder
from lazyt.transforms.fused.rehearsal import Replay
from lazyt.transforms.fused.renting import Account, brief_replay, first_call, replayed
from lazyt.transforms.fused.rewriting import NULL, Entrance, packed, packed_call
from lazyt.transforms.fused.rounds import Batch, Rounds
from lazyt.transforms.fused.split_calls import split_call
from lazyt.transforms.fused.time_steps import TimeSteps, time_steps_for
from lazyt.transforms.fused.values import Path

if TYPE_CHECKING:
    from lazyt.transforms.fused.variants import Variant
    from lazyt.transforms.fused.watch import Watch

MAX_REGIONS = 40  # for one position; enough for a loop whose sizes double in each round
_MOST_WAITS = 64  # by then, looking has cost as much as tracing would

# A prologue computes with NumPy's scalars. Any trouble there sends the statement to NumPy, which reports it.
_STRICT = contextvars.Context()
_STRICT.run(np.seterr, all="raise", under="ignore")
_quiet_states: list[Any] = [None]  # the latest error state that was found to raise nothing and call nothing


def _is_unobserved() -> bool:
    """Whether skipping lines, and floating-point warnings, would go unnoticed."""
    if (state := _error_state.get()) is not _quiet_states[0]:
        if not {*np.geterr().values()} <= {"ignore", "warn"}:
            return False
        _quiet_states[0] = state
    return not is_traced()


if sys.version_info >= (3, 12):

    def is_traced() -> Any:
        tool = sys.monitoring.get_tool
        return sys.gettrace() or tool(sys.monitoring.DEBUGGER_ID) or tool(sys.monitoring.COVERAGE_ID)

else:
    is_traced = sys.gettrace


if VERSION >= (3, 13):

    def _leave(frame: FrameType, variables: Any, assigned: dict[str, Any] | None) -> None:
        if assigned:
            variables.update(assigned)

else:
    _write_back = ctypes.PYFUNCTYPE(None, ctypes.py_object, ctypes.c_int)(
        ("PyFrame_LocalsToFast", ctypes.pythonapi)
    )

    def _variable_count(code: CodeType) -> int:
        return len(code.co_varnames) + len(code.co_cellvars) + len(code.co_freevars)

    def _leave(frame: FrameType, variables: Any, assigned: dict[str, Any] | None) -> None:
        """`variables` is a snapshot that the frame keeps, which would keep every array in it alive."""
        code = frame.f_code
        has_more = len(variables) > code.co_nlocals and len(variables) > _variable_count(code)
        is_wanted = has_more or sys.getrefcount(variables) > _OWN_REFERENCES or "exec" in code.co_names
        snapshot = dict(variables) if is_wanted else None
        variables.clear()
        if assigned:
            variables.update(assigned)
            _write_back(frame, 0)
            variables.clear()
        if snapshot:
            variables.update(snapshot)


_OWN_REFERENCES = 4  # the frame's, the visitor's, and two for passing it on


class Obstacle(NamedTuple):
    """Tells a profile of a statement that had to run as written."""

    code: int  # its id
    line: SourceLine
    is_traced: bool  # or else it was for the error state


# For reports. These are the only way to the sites that are asleep, as no code has them any more.
_watches: WeakValueDictionary[int, Watch] = WeakValueDictionary()
captured_files: set[str] = set()


def watches() -> list[Watch]:
    """The oldest first."""
    return [watch for reference in _watches.valuerefs() if (watch := reference())]


class Site(list[bool]):
    """True while its statement is watched. It is a list since nothing else that can change tests faster."""

    __hash__, __eq__ = object.__hash__, object.__eq__  # type: ignore[assignment]

    def __init__(self, watch: Watch, position: int) -> None:
        super().__init__([True])
        self.watch, self.variant, self.flow, self.position = watch, watch.variant, watch.flow, position
        self.group: Group = self.flow.group_at[position]
        self.account, self._forecast = Account(), Forecast(self.flow, position)
        self.region: Region | None = None  # the latest that was left to NumPy
        self.covered: list[Site] = []  # by that one
        self._warm: tuple[Region, Any, Replay] | None = None
        self._rounds: Rounds | None = None  # of its latest region
        self._skipped_loop, self._rounds_to_skip = None, 0  # of a batch that was left to NumPy
        self._waits = 0  # for a script's time to trace it
        self.time_steps: TimeSteps | None = None
        self.skipped_in = 0  # the frame in which it is part of a region that NumPy is running
        # The arrays that it has had: for its own work, for its helpers, and from calls on the way.
        self._own_sizes: dict[Path, int] = {}
        self._passed_sizes: dict[Path, int] = {}
        self._result_sizes: dict[Entrance, int] = {}
        self.latest: dict[int, Region] = {}  # at each position in its statement
        self.callees: dict[Variant, int] = {}  # with the position of the latest call
        if id(watch) not in _watches:
            _watches[id(watch)] = watch
            captured_files.add(self.flow.listing.code.co_filename)

    def __reduce__(self) -> Any:
        return tuple, ()

    @property
    def array_sizes(self) -> dict[Path, int]:
        """Of the variables' arrays that it, or a helper, might fuse if they were larger."""
        return self._own_sizes | (self._passed_sizes if self._helpers_have_work(0, set()) else {})

    @property
    def result_sizes(self) -> dict[Entrance, int]:
        """Likewise for the results of its calls. An alarm on any other would cost time for nothing."""
        sizes = self._result_sizes.copy()
        return {
            entrance: size for entrance, size in sizes.items() if self._has_work(entrance.position, set())
        }

    def _has_work(self, start: int, seen: set[Variant]) -> bool:
        """Whether it has met work that would gain on larger arrays, from this position on."""
        for place, regions in self.watch.regions.copy().items():
            position = place if type(place) is int else place[0]
            is_ahead = position >= start and position in self.latest
            if is_ahead and any(each.is_worth_an_alarm for each in regions):
                return True
        return self._helpers_have_work(start, seen)

    def _helpers_have_work(self, start: int, seen: set[Variant]) -> bool:
        helpers = {each for each, position in self.callees.copy().items() if position >= start} - seen
        seen |= helpers
        theirs = [watch for helper in helpers for watch in [*helper._watches.values()]]
        return any(site._has_work(0, seen) for watch in theirs for site in watch.sites.values())

    def __call__(self, loop: Any = None) -> Any:
        """`loop` is the iterator of a `for` loop that the statement is directly in."""
        frame = sys._getframe(1)
        if self.skipped_in == id(frame):
            self.skipped_in = 0
            return None
        if (steps := self.time_steps) and steps.is_due(loop) and _is_unobserved():  # noqa: SIM102
            if way_on := uninterrupted(self._several_rounds, frame, steps, loop):
                return way_on
        if self._rounds:
            if self._rounds_to_skip and loop is self._skipped_loop:
                self._rounds_to_skip -= 1
                if not self._rounds_to_skip:
                    self.account.end_batch()
                return self._leave_to_numpy(frame)
            if not self._rounds.is_promising(loop):
                loop = None
        if self._warm and (loop is None or not self._rounds) and (way_on := self._again(frame, *self._warm)):
            return way_on
        account = self.account
        if account.is_hopeless and not self.variant.always:
            self.watch.put_to_sleep(self)
            return None
        if not _is_unobserved():
            if open_observers:
                code = frame.f_code
                remark(Obstacle(id(code), SourceLine(code.co_filename, frame.f_lineno), bool(is_traced())))
            return None
        account.idle_visits += 1
        return self._visit(frame, self.position, [], loop)

    def _leave_to_numpy(self, frame: FrameType) -> None:
        for site in self.covered:
            site.skipped_in = id(frame)

    def _again(self, frame: FrameType, region: Region, key: Any, replay: Replay) -> Any:
        """The latest replay once more. The general way would take as long as a small kernel does."""
        if _error_state.get() is not _quiet_states[0] or is_traced() or not active.get().fusing:
            return None
        variables, assigned = frame.f_locals, None
        try:
            try:
                found = _STRICT.copy().run(region.prologue, variables, [])
            except Exception:
                found = None
            if not found or found[0] != key or (outputs := replay(found[1])) is None:
                self._warm = None
                return None
            assigned, stack, _ = region.epilogue(found[1], outputs)
        finally:
            if not self.flow.listing.is_module:
                _leave(frame, variables, assigned)
        self.variant.good_visits += 1
        if assigned and self.watch.alarms:
            self._check_alarms(assigned)
        return self._exit(region.position, stack)

    def _several_rounds(self, frame: FrameType, steps: TimeSteps, loop: Any) -> Any:
        """Ctrl-C must wait until the variables have caught up with the arrays."""
        variables, assigned = frame.f_locals, None
        try:
            assigned = steps.run(frame.f_globals, variables, loop, _STRICT.copy().run)
        finally:
            if not self.flow.listing.is_module:
                _leave(frame, variables, assigned)
        if assigned is None:
            return None
        self.account.note_gain(0)
        self._check_alarms(assigned)
        return self._exit(steps.region.position, [])

    def _check_alarms(self, assigned: dict[str, Any]) -> None:
        for name, value in assigned.items():
            if alarm := self.watch.alarms.get(name):
                alarm.check(value)

    def enter(self, position: int, values: tuple[Any, ...]) -> Any:
        """In the middle of its statement, with the stack so far."""
        stack = list(values)
        if self.account.is_hopeless and not self.variant.always:
            self.watch.put_to_sleep(self)
        elif _is_unobserved():
            self.account.idle_visits += 1
            return self._visit(sys._getframe(1), position, stack) or self._exit(position, stack)
        return self._exit(position, stack)

    def _resume(self, stack: list[Any], region: Region, callee: Any, result: Any) -> Any:
        assert region.call
        stack += [result if is_value else NULL for is_value in region.call.leaves]
        if callee:
            self.variant.note_call(self.account, region.argument_paths, *callee)
            self.callees[callee[0]] = region.position
            self._passed_sizes |= region.variable_sizes
        position = region.position + 1
        is_worth_going_on = stack and self.flow.runs_more_code(position) and _is_unobserved()
        if is_worth_going_on and region.call.leaves == VALUE and (size := size_of(result)) is not None:
            self._result_sizes[Entrance(self.position, position, len(stack))] = size
        return (is_worth_going_on and self._visit(sys._getframe(1), position, stack)) or self._exit(
            position, stack
        )

    def _exit(self, position: int, stack: list[Any]) -> Any:
        if not stack:
            if following := self.watch.sites.get(position):
                following.skipped_in = 0
            return self.group.exits[position, ()], ()
        return self.group.exits[position, tuple([value is not NULL for value in stack])], packed(stack)

    def _visit(self, frame: FrameType, position: int, stack: list[Any], loop: Any = None) -> Any:
        """Run the region that starts here, and say how to go on. None leaves the rest as it was written."""
        variables, assigned = frame.f_locals, None
        try:
            region, key, values = self._region_for(frame, position, variables, stack)
            if region is None or region.is_idle:
                self.account.waste += costs.ENTERING / 2
                return None
            if position == self.position:
                self._rounds = region.rounds
            batch = region.rounds and region.rounds.batch(loop, variables, values)
            if advances := region.recipe.advances:
                done = while_unchanged(advances, values, partial(self._computed, region, key, values))
            else:
                done = self._computed(region, key, values, batch)
            if done is None:
                if region is not self.region or not self.covered:
                    self.region, self.covered = region, [self.watch.sites[each] for each in region.covered]
                    self._note_sizes(region)
                if self._forecast.is_open and self.account.shows_promise and first_call.get():
                    rounds = _STRICT.copy().run(self._forecast.rounds, frame.f_globals, variables)
                    self.account.rounds_left = max(self.account.rounds_left, rounds)
                if batch:
                    self._skipped_loop, self._rounds_to_skip = loop, len(batch.ahead)
                return self._leave_to_numpy(frame)
            assigned, stack, call = done
            if batch:
                batch.run(frame.f_globals if self.flow.listing.is_module else assigned)
        finally:
            if not self.flow.listing.is_module:  # whose variables are globals, which regions store to
                _leave(frame, variables, assigned)
        if assigned and self.watch.alarms:
            self._check_alarms(assigned)
        if call is None:
            if position == self.position and (replay := brief_replay(region, key)):
                self._warm = region, key, replay
            if position == self.position and region.is_compiled and not stack:
                self.time_steps = time_steps_for(self, region, key, values)
            return self._exit(region.position, stack)
        assert region.call
        function, args, callee = self.variant.redirected(*call)
        if not callee and (split := split_call(function, args, call[2], self.variant.always)):
            function, args = split.function, split.args
            self.account.note_gain(split.saving)
            self.variant.note_promise(self.account)
        resume = partial(self._resume, stack, region, callee)
        return self.group.calls[region.position], packed_call(resume, function, args, call[2])

    def _region_for(self, frame: FrameType, position: int, variables: Any, stack: list[Any]) -> Any:
        place = (position, *[value is NULL for value in stack]) if stack else position
        regions, strictly = (
            self.watch.regions.get(place) or self.watch.regions.setdefault(place, []),
            _STRICT.copy().run,
        )
        for region in regions:
            try:
                found = strictly(region.prologue, variables, stack)
            except Exception:
                continue
            if found and (found[0] in region.shapes or self._suits(region, found[1])):
                self.latest[position] = region
                return region, *found
        try:
            finder = RegionFinder(self.flow, self.group, frame.f_globals, position, variables, stack)
            if not self.variant.always and self._waits < _MOST_WAITS and finder.must_wait:
                self._waits += 1
                is_worth_waiting = finder.nearby_size >= costs.FEW_ELEMENTS
                self.account.idle_visits -= is_worth_waiting
                self.account.waste += -costs.ENTERING / 2 if is_worth_waiting else self.account.allowance
                return None, None, None
            region = strictly(finder.region, self.variant.always)
            found = strictly(region.prologue, variables, stack)
        except Exception:  # what cannot be traced runs as written
            self.account.waste += self.account.allowance
            return None, None, None
        self._waits = 0
        self.account.waste += costs.TRACING_PER_OPERATION * region.operation_count
        regions[:] = [region, *regions[: MAX_REGIONS - 1]]
        self.variant.watch(self.flow, region.paths)
        self.latest[position] = region
        return (region, *found) if found else (None, None, None)

    def _note_sizes(self, region: Region) -> None:
        if region.is_worth_an_alarm:
            self._own_sizes |= region.variable_sizes

    def _suits(self, region: Region, values: tuple[Any, ...]) -> bool:
        if not region.recipe.steps or region.was_traced_for(values):
            return True
        if self.variant.always or not region.will_do_for(values):
            return False
        region.variable_sizes = dict.fromkeys(region.variable_sizes, 0)  # an alarm learns them as it rings
        return True

    def _computed(self, region: Region, key: Any, values: tuple[Any, ...], batch: Batch | None = None) -> Any:
        account = self.account
        if not region.recipe.steps:
            account.waste += costs.ENTERING
            return region.epilogue(values, ())
        good_visits = account.good_visits
        done = replayed(region, key, values, account, self.variant.always, batch)
        if done is None and open_observers:
            remark(region.extent)
        spares_labels = region.spared > costs.WORTH_WATCHING and not region.recipe.write_count
        # Without kernels, NumPy is still quicker than pandas, and what follows a call may still gain.
        if done is None and (spares_labels or (region.call and region.is_pure)):
            try:
                outputs = _STRICT.copy().run(region.recipe.with_numpy, values, region.outputs)
            except Exception:
                account.waste += region.spared
            else:
                if region is not self.region:
                    self._note_sizes(region)
                self.region, done = region, region.epilogue(values, outputs)
        if done and spares_labels:
            account.note_gain(region.spared)
        if account.good_visits != good_visits:
            self.variant.note_promise(account)
        return done
