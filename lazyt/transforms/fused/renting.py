"""Decides whether a region's arrays are computed by kernels this time, and computes them.

A large region is compiled at once. A smaller one is left to NumPy until what it would have saved has paid for
compiling it. Whatever may wait has only NumPy's very bits, so that nobody can tell when it was compiled.
"""

from contextvars import ContextVar
from dataclasses import dataclass, field
from opcode import opmap
from time import perf_counter_ns
from types import CodeType
from typing import Any, NamedTuple

from lazyt.runtime.context import active
from lazyt.runtime.counters import counters
from lazyt.system.collector import collector_paused
from lazyt.system.interrupts import uninterrupted
from lazyt.transforms.fused import costs, stretching
from lazyt.transforms.fused.regions import Region
from lazyt.transforms.fused.rehearsal import Math, Replay, can_write, replay_of
from lazyt.transforms.fused.rounds import Batch
from lazyt.transforms.fused.sketching import Sketch, sketched
from lazyt.transforms.fused.values import BadValues

MAX_SIGNATURES = 128  # of one region
MAX_LENGTHS = 1024  # the same, where its replays are stretched and so small
MAX_OVERLAPS = 4  # ways for the arrays of one signature to overlap, each with its replay
MAX_IDLE_VISITS = 8
_MANY_SHAPES = 8
_NEARLY = 8  # a site whose work is within this factor of large is not given up on quickly
_NEGLIGIBLE = 0.02  # of NumPy's time
_SAVED = 0.75  # of NumPy's time, by a kernel
_UNDERRATED = 2  # NumPy's time may be, where temporaries come as fresh pages
_FUTURE = 2  # a function that is called again is expected to run this many times as long as it has
_ADVANCE = costs.COMPILING + 12 * costs.COMPILING_PER_STEP + costs.PLANNING + costs.LOADING_LLVM
_BACKWARD_JUMPS = {number for name, number in opmap.items() if "BACKWARD" in name and "INTERRUPT" not in name}


@dataclass(slots=True)
class Purse:
    """What a function's first call may spend on compiling, as it may be the only call."""

    credit: float = 0
    spare: float = 0.25  # of NumPy's time, which may go to compiling
    start_up: float = costs.LOADING_LLVM  # which the first purchase pays
    paid_until: int = 0  # for a script, whose time is read from the clock

    def earn(self, estimate: float) -> None:
        if self.paid_until:
            before, self.paid_until = self.paid_until, perf_counter_ns()
            estimate = self.paid_until - before
        self.credit += self.spare * estimate


@dataclass(slots=True)
class _StartUp:
    """Smaller regions pay together for loading LLVM, before the first of them is compiled."""

    owed: float = costs.LOADING_LLVM + costs.COMPILING


_start_up = _StartUp()


def purse_for(code: CodeType) -> Purse:
    """A loop earns its own credit as it goes. Code without one gets enough for one short region."""
    return Purse(0 if _BACKWARD_JUMPS.intersection(code.co_code[::2]) else _ADVANCE)


def purse_for_script() -> Purse:
    """A script is one long first call, and has no second."""
    return Purse(spare=0.1, paid_until=perf_counter_ns())


first_call: ContextVar[Purse | None] = ContextVar("first_call", default=None)


@dataclass(slots=True)
class Account:
    """What watching one statement has brought. It decides when to stop."""

    idle_visits: int = 0  # so far, unless one has shown promise
    shows_promise: bool = False
    is_large: bool = False  # then it must be watched for good, or its bits could change
    waste: float = 0
    allowance: float = 5e6
    good_visits: int = 0
    rent_of_updates: float = 0  # whose lengths will share a replay
    rounds_left: int = 0  # of the loops around it, in a first call
    runs_once: bool = False  # in a script, which then has to gain by that one run
    _asked_at: int = 0
    _batch: "tuple[_Signature, float, int] | None" = None  # that NumPy is running, its estimate and its start

    @property
    def is_hopeless(self) -> bool:
        has_nothing = not self.shows_promise and self.idle_visits >= MAX_IDLE_VISITS
        return not self.is_large and (has_nothing or self.waste > self.allowance)

    def loop_will_save(self, saving: float, rounds: int) -> float:
        """To be asked in each round or batch. The estimate can be too high, and the clock shows that."""
        if not self.rounds_left:
            return 0
        before, self._asked_at = self._asked_at, perf_counter_ns()
        self.rounds_left = max(self.rounds_left - rounds, 0)
        return _SAVED * self.rounds_left / rounds * min(saving, self._asked_at - before) if before else 0

    def begin_batch(self, signature: "_Signature", estimate: float) -> None:
        self._batch = signature, estimate, perf_counter_ns()

    def end_batch(self) -> None:
        """Nothing else runs in its rounds, so here the clock can show that NumPy is slower than estimated."""
        if batch := self._batch:
            (signature, estimate, began), self._batch = batch, None
            signature.rent += min(max(perf_counter_ns() - began - estimate, 0), _UNDERRATED * estimate)

    def note_gain(self, saving: float) -> None:
        self.shows_promise, self.good_visits = True, self.good_visits + 1
        if self.waste > -self.allowance:
            self.waste -= saving


@dataclass(slots=True)
class _Signature:
    saving: float
    numpy: float
    is_large: bool = False
    has_own_math: bool = False  # then it cannot wait
    is_refused: bool = False  # the trace does not hold for it
    rent: float = 0
    replays: list[Replay] = field(default_factory=list)


class _Visit(NamedTuple):
    """What is at stake in one."""

    saving: float
    numpy: float
    rounds: int = 1
    length: int = 0  # of an update whose replay could be stretched to others


def _visit_with(region: Region, signature: _Signature, batch: Batch) -> _Visit:
    rounds, recipe = len(batch.ahead) + 1, region.recipe
    saving = rounds * (signature.saving + batch.rounds.spared) - costs.SETTING_OUT
    is_wanted = saving > costs.WORTH_STRETCHING and not (signature.replays or signature.is_large)
    is_update = is_wanted and active.get().fusing and stretching.is_update(recipe, region.outputs)
    length = stretching.common_length(recipe, batch.values) if is_update else 0
    return _Visit(saving, max(rounds * signature.numpy, saving), rounds, length)


def _add_stretched(region: Region, signature: _Signature, batch: Batch, length: int) -> None:
    if model := batch.rounds.models.get(stretching.strides_of(region.recipe, batch.values)):
        signature.replays.append(stretching.stretched(model, region.recipe, length))


def _note_model(region: Region, replay: Replay, batch: Batch, length: int) -> None:
    if (launches := vars(replay).get("launches")) and stretching.can_stretch(launches, length):
        batch.rounds.models[stretching.strides_of(region.recipe, batch.values)] = launches


def _appraised(region: Region, values: tuple[Any, ...], are_traced: bool) -> _Signature:
    """Cheaply where the answer is clear, as a new length may come with every call."""
    numpy, growth = costs.numpy_time(region.work), 1 if are_traced else region.growth(values)
    if costs.numpy_time(region.work, growth) < costs.LARGE:
        # Where several arrays have grown, the bound is far too high to go by.
        likely = costs.numpy_time(region.work, min(growth, region.largest_ratio(values)))
        return _Signature(region.saving + _SAVED * (likely - numpy), likely)
    try:
        work = region.work if are_traced else sketched(region.recipe, values).work
    except Exception:
        return _Signature(0, numpy, is_refused=True)
    scale = sum(each.numpy for each in work) / numpy
    is_large = region.saving > 0 and costs.is_large(work)
    has_own_math = is_large and costs.uses_own_math(work, region.many_elements)
    return _Signature(region.saving * scale, numpy * scale, is_large, has_own_math)


def _price(region: Region) -> float:
    count = len(region.work)
    planning = costs.PLANNING + costs.PLANNING_PER_STEP * count
    return planning + (0 if region.is_compiled else region.compiling)


def _is_due(region: Region, signature: _Signature, account: Account, visit: _Visit) -> bool:
    if account.runs_once:  # by shapes alone, as the choice can change its last bits
        return _UNDERRATED * signature.saving >= region.compiling + costs.LOADING_LLVM
    price, purse = _price(region), first_call.get()
    is_urgent = signature.rent and not region.is_compiled and signature.numpy >= costs.WORTH_COMPILING_AT_ONCE
    is_large = signature.is_large or bool(is_urgent)
    if len(region.shapes) > _MANY_SHAPES:  # as where an array shrinks in each round; few of them come back
        is_large, price = signature.has_own_math, price * len(region.shapes) / _MANY_SHAPES
    if purse is None:
        _start_up.owed -= max(visit.saving, 0) * bool(signature.rent)
        if _start_up.owed > 0 and not counters.launches:
            return signature.is_large and is_large
        if visit.length and not region.is_compiled:
            return _FUTURE * account.rent_of_updates >= _price(region)
        return is_large or _FUTURE * signature.rent >= price
    purse.earn(visit.numpy)
    needed = price + purse.start_up
    if (
        signature.rent
        and len(region.shapes) == 1
        and account.loop_will_save(visit.saving, visit.rounds) >= needed
    ):
        return True
    return signature.has_own_math or (purse.credit >= needed and (is_large or signature.rent >= needed))


@collector_paused
def _bought(region: Region, signature: _Signature, values: tuple[Any, ...], always: bool) -> Replay | None:
    try:
        sketch: Sketch = sketched(region.recipe, values)
        math = Math.ALL_OURS if always else Math.OURS if signature.has_own_math else Math.NUMPYS
        # A batch moves views without their guards. And a second replay is for views that have moved.
        is_steady = not (signature.replays or (region.rounds and region.rounds.plan.arrays))
        replay = replay_of(region.recipe, values, sketch, region.outputs, math, is_steady)
    except MemoryError:
        return None
    except Exception:  # as written, it will raise too, or do what we cannot
        signature.is_refused = True
        return None
    signature.replays[:] = [replay, *signature.replays[: MAX_OVERLAPS - 1]]
    signature.rent, region.is_compiled = 0, True
    return replay


def replayed(
    region: Region, key: Any, values: tuple[Any, ...], account: Account, always: bool, batch: Batch | None
) -> Any:
    """What the region's epilogue gives. None, with nothing done, if NumPy is to do the work."""
    key = key if active.get().fusing else (key, "unfused")
    if (signature := region.shapes.get(key)) is None:
        signature = _appraised(region, values, are_traced=not region.shapes)
        if len(region.shapes) >= (MAX_LENGTHS if region.rounds and region.rounds.models else MAX_SIGNATURES):
            region.shapes = {key: signature}
        region.shapes[key] = signature
        is_new = True
    else:
        is_new = False
    account.is_large |= signature.is_large
    try:
        return _replayed_or_bought(region, signature, values, account, always, is_new, batch)
    except BadValues:
        account.waste += signature.numpy / 2
        return None


def _replayed_or_bought(
    region: Region,
    signature: _Signature,
    values: tuple[Any, ...],
    account: Account,
    always: bool,
    is_new: bool,
    batch: Batch | None,
) -> Any:
    visit = _visit_with(region, signature, batch) if batch else _Visit(signature.saving, signature.numpy)
    if batch and visit.length:
        _add_stretched(region, signature, batch, visit.length)
    for replay in signature.replays:
        if done := _run(region, signature, replay, values, batch):
            account.note_gain(visit.saving)
            if purse := first_call.get():
                purse.credit += visit.saving
            return done

    is_hopeful = costs.is_clear_gain(visit.numpy, visit.saving) and not signature.is_refused
    if (is_hopeful and (visit.length or not is_new)) or _NEARLY * signature.numpy > costs.LARGE:
        account.note_gain(0)
    if is_hopeful:
        account.allowance = max(account.allowance, 2 * _price(region))
    account.waste += costs.ENTERING - _NEGLIGIBLE * visit.numpy
    signature.rent += visit.saving * is_hopeful
    if batch:
        account.waste += costs.SETTING_OUT + costs.SKIPPING * visit.rounds
        if is_hopeful:
            account.begin_batch(signature, visit.numpy)
        account.rent_of_updates += visit.saving * bool(is_hopeful and visit.length)
    if (
        signature.is_refused
        or not (always or _is_due(region, signature, account, visit))
        or not can_write(region.recipe, values)
    ):
        return None
    account.waste += costs.PLANNING * region.is_compiled
    began, price = perf_counter_ns(), _price(region)
    bought = _bought(region, signature, values, always)
    if purse := first_call.get():  # a new shape can need new kernels, which the price does not foresee
        purse.credit -= max(price + purse.start_up, perf_counter_ns() - began)
        purse.start_up = 0
    if bought and batch and visit.length:
        _note_model(region, bought, batch, visit.length)
    return bought and _run(region, signature, bought, values, batch)


def brief_replay(region: Region, key: Any) -> Replay | None:
    """One that is so short that keeping accounts of it would show, and that needs nothing done around it."""
    signature = region.shapes.get(key)
    if not (signature and signature.replays and signature.saving < costs.WORTH_GUARDING):
        return None
    is_plain = not (region.recipe.advances or any(each.is_checked or each.is_unsized for each in region.work))
    return signature.replays[0] if is_plain else None


def _run(
    region: Region, signature: _Signature, replay: Replay, values: tuple[Any, ...], batch: Batch | None
) -> Any:
    if batch:
        batch.launches = vars(replay).get("launches")
    if region.is_pure or signature.saving < costs.WORTH_GUARDING:
        return _finished(region, replay, values)
    return uninterrupted(_finished, region, replay, values)  # so that Ctrl-C finds it done or not begun


def _finished(region: Region, replay: Replay, values: tuple[Any, ...]) -> Any:
    outputs = replay(values)
    return None if outputs is None else region.epilogue(values, outputs)
