"""Finds the region that starts at a position, and writes the code before and after its array work."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import takewhile
from math import inf, prod
from types import CodeType
from typing import Any, NamedTuple

from lazyt.runtime.context import open_traces
from lazyt.runtime.timing import Extent, SourceLine
from lazyt.system.collector import collector_paused
from lazyt.transforms.capture.bytecode import Operation
from lazyt.transforms.fused import costs, index_costs
from lazyt.transforms.fused.boundaries import ENOUGH, SELECTION, Stop, stop_before
from lazyt.transforms.fused.draws.states import commit
from lazyt.transforms.fused.epilogue import Epilogue, held_memory, parts_of
from lazyt.transforms.fused.flow import MAY_RUN_CODE, Flow, Group
from lazyt.transforms.fused.glances import glance
from lazyt.transforms.fused.labelled.chained import may_be_chained
from lazyt.transforms.fused.labelled.kinds import size_of
from lazyt.transforms.fused.labelled.operations import Labelling
from lazyt.transforms.fused.masks import can_compact
from lazyt.transforms.fused.recipe import Given, Recipe, Result
from lazyt.transforms.fused.round_plans import round_plan
from lazyt.transforms.fused.rounds import Rounds
from lazyt.transforms.fused.sizes import magnitude, size_class
from lazyt.transforms.fused.tracer import TracedFrame, Tracer
from lazyt.transforms.fused.tracing_time import many_elements_in_script, tracing_time
from lazyt.transforms.fused.trail import Trail
from lazyt.transforms.fused.values import MAGNITUDE, Bound, Boundary, Built, Path, Real, Selected

_LONG = 32  # steps; such a region is not traced and compiled anew for each way through a later branch


@dataclass(eq=False)
class Region:
    # From the function's variables and stack: a signature and the recipe's values, or None if a guard fails.
    prologue: Callable[[Any, list[Any]], tuple[Any, tuple[Any, ...]] | None]
    recipe: Recipe
    outputs: list[int]  # the steps whose results outlive it
    make_epilogue: Callable[[], Any]  # most regions never need theirs
    position: int  # where it ends
    call: Operation | None  # which the function's own frame does there
    is_pure: bool  # it changes nothing, so NumPy can try it in its place
    is_idle: bool  # nothing in it or in the rest of its statement can gain
    operation_count: int
    paths: list[Path]  # to the arrays and counts that decide its size
    variable_sizes: dict[Path, int]  # of the arrays that it reaches from the function's variables
    argument_paths: list[Path | None]  # of its call
    work: list[costs.Work]  # with the sizes of the trace
    sizes: list[int]
    saving: float
    many_elements: int  # from which its math and sums may be our own
    extent: Extent  # this and the next two are for reports
    stop: Stop
    # The largest array on each line, also in the statements that it stands for.
    line_sizes: dict[SourceLine, int] = field(default_factory=dict)
    shapes: dict[Any, Any] = field(default_factory=dict)  # what is known for each signature
    covered: list[int] = field(default_factory=list)  # the sites of later statements that it stands for
    is_compiled: bool = False
    explored: list[costs.Work] = field(default_factory=list)  # its work, and all that it could go on to
    spared: float = 0  # of pandas' or xarray's time, with or without kernels; it is no part of `saving`
    rounds: Rounds | None = None  # if it is the body of a loop that can run in batches

    @cached_property
    def epilogue(self) -> Callable[..., tuple[dict[str, Any], list[Any], Any]]:
        """Does the stores. From the values and the outputs: the variables assigned, the stack, any call."""
        return self.make_epilogue()

    @cached_property
    def compiling(self) -> float:
        return costs.compiling(self.work)

    @cached_property
    def is_worth_an_alarm(self) -> bool:
        """One exact operation would gain too little, however large it grew."""
        work = [each for each in self.explored if each.size]
        # `a[i] += b` is one, as it stores what is there already.
        is_update = len(work) == 2 and all(each.written_bytes for each in work)
        return len(work) > 1 + is_update or not all(each.is_exact for each in work)

    def sizes_of(self, values: tuple[Any, ...]) -> list[int]:
        settings = (values[place] for place in self.recipe.settings)
        counts = (abs(int(each)) for each in settings if hasattr(each, "__index__"))
        return [*(values[place].size for place in self.recipe.arrays), *counts]

    def _ratios(self, values: tuple[Any, ...]) -> list[float]:
        """Of those that have changed, or that are large enough to decide the work themselves."""
        pairs, few = zip(self.sizes_of(values), self.sizes, strict=True), max(self.sizes, default=0) / 64
        return [now / (then or 1) for now, then in pairs if now != then or then > few] or [1]

    def largest_ratio(self, values: tuple[Any, ...]) -> float:
        return max(self._ratios(values))

    def growth(self, values: tuple[Any, ...]) -> float:
        """A bound on how many times as many elements its steps have with these values as in the trace."""
        ratios = self._ratios(values)
        # Each float that decides a length is guarded to within a factor of two.
        return 2 ** len(self.recipe.range_arguments) * min(max(ratios), 1) * prod(max(1, r) for r in ratios)

    def was_traced_for(self, values: tuple[Any, ...]) -> bool:
        """Roughly. Where a region ends depends on sizes."""
        pairs = zip(self.recipe.arrays, self.sizes, strict=False)
        return all(values[place].size.bit_length() == size.bit_length() for place, size in pairs)

    def will_do_for(self, values: tuple[Any, ...]) -> bool:
        """Whether other sizes can do without a trace of their own, which would cost more than it could save.

        Not if that trace might find a large region, since the bits would then depend on which came first.
        """
        growth = self.growth(values)
        elements = max(each.size for each in self.explored) * growth
        has_best_ending = growth <= 1 or len(self.work) == len(self.explored)
        is_small = elements < costs.MANY_ELEMENTS or costs.numpy_time(self.explored, growth) < costs.LARGE
        return elements <= costs.TOO_FEW_TO_GAIN or (has_best_ending and is_small)


class _Candidate(NamedTuple):
    """An ending, with what is needed to weigh it once it is known which variables are live."""

    operations: int
    makes_call: bool
    position: int
    step_count: int
    array_count: int
    held: dict[str | None, set[int]]  # by variable, or None for the stack and the stores
    compactions: dict[
        str | None, float
    ]  # likewise, what its selections would cost; inf if they cannot be made


class RegionFinder:
    """For one visit to a position. It traces once to see how far it could get, and again as far as pays."""

    def __init__(
        self, flow: Flow, group: Group, scope: dict[str, Any], start: int, variables: Any, stack: list[Any]
    ) -> None:
        self.flow, self.group, self.scope, self.start = flow, group, scope, start
        self.variables, self.stack = variables, stack
        self.visited: list[int] = []

    def _frame(self) -> TracedFrame:
        return TracedFrame(self.flow.listing.code, self.scope, self.start)

    def _line(self, position: int) -> SourceLine:
        code, earlier = self.flow.listing.code, self.flow.operations[position::-1]
        return SourceLine(
            code.co_filename, next((each.line for each in earlier if each.line), code.co_firstlineno)
        )

    def _candidate(self, tracer: Tracer, makes_call: bool) -> _Candidate | None:
        """None while there are values that cannot be made for real."""
        compactions: dict[str | None, float] = {
            name: _compaction_cost(tracer, [value]) for name, value in tracer.assigned.items()
        }
        compactions[None] = _compaction_cost(tracer, tracer.top.stack)
        if compactions[None] == inf:
            return None
        held: dict[str | None, set[int]] = {
            name: held_memory(tracer, [value]) for name, value in tracer.assigned.items()
        }
        held[None] = held_memory(
            tracer, [*tracer.top.stack, *(store.value for store in tracer.objects.stores)]
        )
        recipe = tracer.arrays.recipe
        return _Candidate(
            len(self.visited),
            makes_call,
            tracer.top.position,
            len(recipe.steps),
            len(recipe.arrays),
            held,
            compactions,
        )

    def _explore(self, tracer: Trail) -> tuple[list[_Candidate], bool]:
        """The possible endings, and whether the tracer is still at the last of them. It keeps the reason."""
        frame, candidates = tracer.top, list[_Candidate]()
        inside = before = self._candidate(tracer, False)  # the latest ways out of the current statement
        assert before
        while True:
            position, operation = frame.position, frame.operations[frame.position]
            must_stop = self.flow.must_stop(position, len(frame.stack), self.start)
            is_between_statements = self.visited and not frame.stack
            if must_stop or is_between_statements:
                inside = self._candidate(tracer, False)
                count = len(tracer.arrays.recipe.steps)
                if must_stop or not count or (count >= _LONG and self.flow.branches_by_round(position)):
                    tracer.stop = self._stop(position, must_stop) if inside else self._selection(before)
                    return [*candidates, inside or before], bool(inside)
                candidates += [inside] if inside else []
            elif self.visited and frame.operations[self.visited[-1]].name in MAY_RUN_CODE:
                inside = self._candidate(tracer, False)
            is_call = operation.name in MAY_RUN_CODE and not may_be_chained(operation, frame.stack)
            latest = self._candidate(tracer, True) if is_call else inside
            before = latest or before
            try:
                tracer.advance(frame)
            except Exception:  # as written, it will raise too, or do what we cannot
                tracer.stop = tracer.stop if latest else self._selection(before)
                return [*candidates, before], False
            if latest and latest.makes_call and frame.stack and isinstance(frame.stack[-1], Selected):
                candidates += [] if latest.compactions[None] else [latest]  # NumPy may be quicker to choose
            self.visited.append(position)

    def _stop(self, position: int, must_stop: bool) -> Stop:
        if not must_stop:
            return Stop(self._line(self.visited[-1]), ENOUGH, is_costly=False)
        operation, is_loop_head = self.flow.operations[position], position in self.flow.loop_heads
        return stop_before(self._line(position), operation, position, is_loop_head)

    def _selection(self, ending: _Candidate) -> Stop:
        return Stop(self._line(ending.position), SELECTION)

    def _saving(self, tracer: Tracer, candidate: _Candidate, live: list[int]) -> float:
        sketch, names = tracer.arrays.sketch, self.flow.listing.code.co_varnames
        held = set().union(
            *(
                steps
                for name, steps in candidate.held.items()
                if self._is_live(name, live[candidate.position], names)
            )
        )
        inputs = [
            sketch.values[Given(place)].nbytes
            for place in tracer.arrays.recipe.arrays[: candidate.array_count]
        ]
        outputs = [sketch.values[Result(step)].nbytes for step in held]
        spared = tracer.arrays.recipe.spared(candidate.step_count, held)
        compacting = sum(
            cost
            for name, cost in candidate.compactions.items()
            if self._is_live(name, live[candidate.position], names)
        )
        compacting += costs.ON_TENSORS_PER_STEP * candidate.step_count * bool(compacting)
        work = sketch.work[: candidate.step_count]
        return costs.saving(work, inputs, outputs, self.flow.many_elements) + spared - compacting

    def _is_live(self, name: str | None, live: int, names: tuple[str, ...]) -> bool:
        return (
            name not in names
            or name in self.flow.listing.code.co_cellvars
            or bool(live >> names.index(name) & 1)
        )

    @cached_property
    def nearby_size(self) -> int:
        own = [] if self.flow.listing.is_module else [*self.variables.values()]
        return glance([*self.stack, *own, *map(self.scope.get, self.flow.listing.code.co_names)]).size

    @property
    def must_wait(self) -> bool:
        """A script has spent enough on tracing for now."""
        has_time = not self.flow.is_in_script or tracing_time.is_left or open_traces
        return not has_time and self.nearby_size < self.flow.many_elements

    def _may_inline(self, code: CodeType) -> bool:
        """Not what has our own math by itself, where this has NumPy's. The bits would hang on the waiting."""
        many = self.flow.many_elements
        if not self.flow.is_in_script or (helpers := many_elements_in_script(code.co_names)) >= many:
            return True
        return not helpers <= self.nearby_size < many

    def _rounds(self, tracer: Tracer, ending: _Candidate, savings: list[float]) -> Rounds | None:
        """If the last ending is that of a loop's body, and is the best one once rounds run in batches."""
        variable, last = self.flow.loop_variable(self.start), self.flow.operations[ending.position]
        is_whole_body = last.name == "jump" and last.target == self.start - 2 and not tracer.top.stack
        if variable is None or self.stack or not is_whole_body or any(ending.compactions.values()):
            return None
        work, outputs = tracer.arrays.sketch.work, set().union(*ending.held.values())
        spared = costs.spared_in_a_batch(work, ending.array_count, len(outputs))
        if not spared or savings[-1] + spared < max(*savings, costs.numpy_time(work) / 4):
            return None
        try:
            return Rounds(round_plan(tracer, variable), tracer.arrays.recipe, variable, spared)
        except Boundary:
            return None

    @collector_paused
    @tracing_time.charged
    def region(self, takes_all: bool) -> Region:
        """`takes_all` is for when everything is to be fused, whatever that costs."""
        trail = Trail(self._frame(), self.variables, self.stack)
        trail.may_inline = bool if takes_all else self._may_inline
        tracer: Tracer = trail
        candidates, is_at_last = self._explore(trail)
        has_arrays = bool(candidates[-1].step_count)
        live = (
            self.flow.live_variables(self.scope, set(self.visited[: candidates[-1].operations]))
            if has_arrays
            else None
        )
        savings = [self._saving(tracer, each, live) if live else 0.0 for each in candidates]
        counts = [
            each.step_count if saving > -inf else -1 for each, saving in zip(candidates, savings, strict=True)
        ]
        order = counts if takes_all else savings
        rounds = self._rounds(trail, candidates[-1], savings) if is_at_last and has_arrays else None
        # Of equal endings the first is best, unless a later one leaves fewer arrays to store.
        chosen = max(range(len(candidates)), key=lambda number: (order[number], savings[number], -number))
        chosen = len(candidates) - 1 if rounds else chosen
        ending = candidates[chosen]
        if not (is_at_last and ending is candidates[-1]):
            tracer = Tracer(self._frame(), self.variables, self.stack)
            for _ in range(ending.operations):
                tracer.advance(tracer.top)
        extent = trail.extent(ending.step_count, self._line(self.start))
        region = self._finished(
            tracer, ending, live[ending.position] if live else -1, savings[chosen], extent
        )
        if not takes_all and savings[chosen] <= costs.WORTH_WATCHING:
            # Else each of these statements would trace all the following ones again.
            gains = (max(savings[number:]) - each for number, each in enumerate(savings))
            barren = [*takewhile(lambda gain: gain <= 2 * costs.WORTH_WATCHING, gains)]
            ending = candidates[max(chosen, min(len(barren), len(candidates) - 1))]
        region.rounds = rounds
        region.explored = trail.arrays.sketch.work
        region.line_sizes = trail.line_sizes(ending.step_count)
        if ending.step_count == candidates[-1].step_count and trail.stop:
            region.stop = trail.stop
        region.covered = [
            each
            for each in self.visited[1 : ending.operations]
            if self.flow.starts_statement(each, self.group)
        ]
        if ending.makes_call and region.covered and ending.position not in self.flow.group_at:
            region.covered.pop()  # that statement may go on to gain by itself
        return region

    def _finished(
        self, tracer: Tracer, ending: _Candidate, live: int, saving: float, extent: Extent
    ) -> Region:
        frame, prologue, recipe = tracer.top, tracer.prologue, tracer.arrays.recipe
        epilogue, operation = Epilogue(tracer), frame.operations[frame.position]
        call, argument_paths = "None", []
        if ending.makes_call:
            function, args, keywords = tracer.as_call(operation, taken := frame.take(operation.takes))
            tracer.guard_kinds(taken)
            Labelling(tracer.arrays, tracer.objects).guard_refusal(function, args)
            keywords = Built(dict, keywords) if isinstance(keywords, dict) else keywords
            call = f"({epilogue.spelled(function)}, {epilogue.spelled(args)}, {epilogue.spelled(keywords)})"
            given = [function.owner] if isinstance(function, Bound) else []
            given += args.items if isinstance(args, Built) else []
            argument_paths = [getattr(each, "path", None) for each in given]
        names, variables = frame.code.co_varnames, []
        for name, value in tracer.assigned.items():
            is_costly = held_memory(tracer, [value]) or ending.compactions[name]
            is_skipped = is_costly and not self._is_live(name, live, names)
            variables.append(
                f"{prologue.constant(name).name}: {'None' if is_skipped else epilogue.spelled(value)}"
            )
        stack = ", ".join(map(epilogue.spelled, frame.stack))
        stores = []
        for how, owner, key, value in tracer.objects.stores:
            target, stored = epilogue.spelled(owner), epilogue.spelled(value)
            forms = {"attribute": f"{target}.{key} = {stored}", "append": f"{target}.append({stored})"}
            stores.append(forms.get(how) or f"{target}[{prologue.constant(key).name}] = {stored}")
        if recipe.advances:
            epilogue.lines.append(f"{prologue.constant(partial(commit, recipe.advances)).name}(values)")
        epilogue.lines += [*stores, f"return {{{', '.join(variables)}}}, [{stack}], {call}"]

        spacings = _guard_extents(tracer)
        exported = [real.name for real in prologue.exported]
        signature = [f"{exported[place]}.shape, {exported[place]}.strides" for place in recipe.arrays]
        for place, real in enumerate(prologue.exported):
            if place in recipe.settings:  # as text, 0.0 differs from -0.0
                signature.append(real.name if hasattr(real.value, "__index__") else f"repr({real.name})")
        listed = ("".join(f"{each}, " for each in parts) for parts in (signature, exported))
        prologue.lines.append("return ({}), ({})".format(*listed))
        is_pure = not (stores or tracer.assigned or any(step.written for step in recipe.steps))
        arrays = [(real.path, real.value) for real in prologue.reads if real.path and _is_array(real)]
        region = Region(
            _compiled("prologue", "variables, stack", prologue.lines, prologue.scope),
            recipe,
            epilogue.outputs,
            partial(_compiled, "epilogue", "values, outputs", epilogue.lines, prologue.scope),
            frame.position,
            operation if ending.makes_call else None,
            is_pure,
            not recipe.steps and not ending.makes_call,
            tracer.operation_count,
            [real.path for real in prologue.reads if real.path and (_is_array(real) or _is_count(real))]
            + spacings,
            {path: size_of(array) or 0 for path, array in arrays if path[0][0] == "variable"},
            argument_paths,
            tracer.arrays.sketch.work,
            [],
            saving,
            self.flow.many_elements,
            extent,
            Stop(SourceLine(extent.file, extent.last_line), ENOUGH, is_costly=False),
        )
        region.sizes = region.sizes_of(tuple(real.value for real in prologue.exported))
        region.spared = max(0, recipe.spared(len(recipe.steps), epilogue.outputs))
        region.saving -= region.spared
        return region


def _compaction_cost(tracer: Tracer, values: list[Any]) -> float:
    arrays = tracer.arrays
    return sum(
        index_costs.compaction(arrays.sketch_of(each.whole)._node.form) if can_compact(arrays, each) else inf
        for each in parts_of(values)
        if isinstance(each, Selected)
    )


def _guard_extents(tracer: Tracer) -> list[Path]:
    """Where a region ends depends on the rough sizes of the arrays that it makes, as from `np.arange`.

    Gives the paths to the floats that decide those.
    """
    prologue, recipe, paths = tracer.prologue, tracer.arrays.recipe, []
    for real, place in prologue.exported.items():
        if place in recipe.settings and hasattr(real.value, "__index__"):
            prologue.guard(f"(abs(int({real.name})) | 15).bit_length() == {size_class(int(real.value))}")
        elif place in recipe.settings and Given(place) in recipe.range_arguments:
            prologue.guard(f"{prologue.constant(magnitude).name}({real.name}) == {magnitude(real.value)}")
            paths += [(*real.path, MAGNITUDE)] if real.path else []
    return paths


def _is_array(real: Real) -> bool:
    return size_of(real.value) is not None


def _is_count(real: Real) -> bool:
    return real.has_known_type and type(real.value) is int


def _compiled(name: str, parameters: str, lines: list[str], scope: dict[str, Any]) -> Any:
    source = "\n    ".join([f"def {name}({parameters}):", *lines])
    exec(compile(source, f"<lazyt.{name}>", "exec"), scope)
    return scope.pop(name)
