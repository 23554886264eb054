"""Reductions. A team of threads shares a row, which is one position on the kept axes.

Along rows, a team's threads are neighbours and their lanes lie on the last reduced axis. Along
columns, neighbouring threads are in different teams and each lane is a row of its own.
"""

from collections.abc import Iterable, Sequence

from lazyt.ir.body import needed
from lazyt.ir.kernel import Pass, is_per_row, passes, row_outputs
from lazyt.lower_cuda import variants
from lazyt.lower_cuda.accumulators import accumulator
from lazyt.lower_cuda.frame import CudaFrame, Expressions
from lazyt.lower_cuda.geometry import WARP, has_tail
from lazyt.lower_cuda.primitives import c_type, cast
from lazyt.lower_cuda.sweep import ThreadSweep, along
from lazyt.lower_cuda.variants import MAX_HOLDING_TEAM, TEAM_THREADS, Style


class _Team:
    """Writes one function, and tracks which per-row values it has at hand."""

    def __init__(self, frame: CudaFrame, columns: bool) -> None:
        self.frame, self.kernel, self.columns = frame, frame.kernel, columns
        self.rows = frame.variant.lanes if columns else 1  # of one thread
        self.lane = "lane" if columns else "0"
        self.known: Expressions = {}
        self.per_row = {value for value in range(len(self.kernel.body)) if is_per_row(self.kernel, value)}
        self.axes = range(self.kernel.kept_rank, self.kernel.rank)

    def begin(self, block: str, shift: str, teams: str) -> None:
        """A thread without a row looks at row 0 and writes nothing, as it must still reach the barriers."""
        frame = self.frame
        fast, slow = ("team_number", "member") if self.columns else ("member", "team_number")
        frame.emit(
            f"__shared__ Slot exchange[{TEAM_THREADS if self.columns else MAX_HOLDING_TEAM // WARP}];",
            f"const Index {fast} = threadIdx.x & ((1U << {shift}) - 1), {slow} = threadIdx.x >> {shift};",
            f"const Index wanted = ((Index){block} * {teams} + team_number) * {self.rows};",
            "const bool active = wanted < a.kept;",
            "const Index row = active ? wanted : 0;",
        )
        frame.locate(range(self.kernel.kept_rank), "row")

    # Once per row

    def _own_coordinates(self) -> dict[int, str]:
        """Of each lane's row. Lanes past the last row repeat the first lane."""
        axis = self.kernel.fast_axis
        return {axis: f"(i{axis} + (row + lane < a.kept ? lane : 0))"} if self.rows > 1 else {}

    def _compute(self, targets: Sequence[int]) -> Expressions:
        frame, moved = self.frame, self._own_coordinates()
        loads = {}
        for value in frame.loads(self.known, targets):
            _, dtype, _, operand = self.kernel.body[value]
            frame.emit(
                f"const {c_type(dtype)} v{value} = {frame.loaded(value, frame.element(operand, moved))};"
            )
            loads[value] = f"v{value}"
        return frame.compute(self.known | loads, targets, moved)

    def _declare(self, values: Iterable[int]) -> Expressions:
        names = {value: f"row{value}" for value in values}
        self.frame.emit(
            *(f"{c_type(self.kernel.body[n].dtype)} {name}[{self.rows}];" for n, name in names.items())
        )
        return {value: f"{name}[{self.lane}]" for value, name in names.items()}

    def hoist(self, targets: Sequence[int]) -> None:
        """Compute the per-row values that the loop uses on its way to `targets`."""
        body = self.kernel.body
        used = {arg for value in needed(body, targets, self.per_row) for arg in body[value].args}
        if missing := sorted((self.per_row & used.union(targets)) - self.known.keys()):
            declared = self._declare(missing)
            with self.frame.unrolled("lane", self.rows):
                values = self._compute(missing)
                self.frame.emit(*(f"{place} = {values[value]};" for value, place in declared.items()))
            self.known |= declared

    def write_rows(self) -> None:
        frame = self.frame
        if outputs := row_outputs(self.kernel):
            with frame.unrolled("lane", self.rows), frame.block("if (member == 0 && wanted + lane < a.kept)"):
                values, moved = self._compute([value for _, value in outputs]), self._own_coordinates()
                frame.emit(
                    *(f"{frame.element(number, moved)} = {values[value]};" for number, value in outputs)
                )

    # States

    def start(self, reductions: Sequence[int]) -> None:
        for number in reductions:
            each = accumulator(self.kernel, number)
            self.frame.emit(
                f"{each.type} state{number}[{self.rows}] = {{{', '.join([each.start] * self.rows)}}};"
            )

    def merge(self, reductions: Sequence[int], team: str) -> None:
        bits = "a.teams, blockDim.x" if self.columns else f"1, {team}"
        for number in reductions:
            with self.frame.unrolled("lane", self.rows):
                self.frame.emit(f"merge_team(state{number}[lane], {bits}, exchange);")

    def finish(self, reductions: Sequence[int], saved: bool = False) -> None:
        """Make results of this function's states, or of the totals that an earlier launch `saved`."""
        for number, place in self._declare(reductions).items():
            state = self.slot(number, "a.parts") if saved else f"state{number}[lane]"
            gives, dtype = accumulator(self.kernel, number).gives, self.kernel.body[number].dtype
            with self.frame.unrolled("lane", self.rows):
                self.frame.emit(f"{place} = {cast(f'{state}.result()', gives, dtype)};")
            self.known[number] = place

    def slot(self, reduction: int, part: str) -> str:
        """In scratch memory each reduction of each row has a state for every part, and then the total."""
        earlier = sum(instruction.op == "reduce" for instruction in self.kernel.body[:reduction])
        row = "(row + lane < a.kept ? row + lane : row)" if self.rows > 1 else "row"
        index = f"({earlier} * a.kept + {row}) * (a.parts + 1) + {part}"
        return f"(*({accumulator(self.kernel, reduction).type}*)((Slot*)a.scratch + ({index})))"

    def save(self, reductions: Sequence[int], part: str) -> None:
        frame = self.frame
        with frame.unrolled("lane", self.rows), frame.block("if (member == 0 && wanted + lane < a.kept)"):
            frame.emit(*(f"{self.slot(number, part)} = state{number}[lane];" for number in reductions))

    # Passes

    def stream(self, step: Pass) -> None:
        """Loop from `start` to `stop` on the reduced axes."""
        frame, lanes = self.frame, self.frame.variant.lanes
        width = lanes // self.rows
        self.hoist(step.targets)
        self.start(step.reductions)
        turn = f"base += a.team * {width * frame.groups}"
        frame.emit("#pragma unroll 1")
        with frame.block(f"for (Index base = start + member * {width}; base < stop; {turn})"):
            whole = along(frame, self.axes, f"base + group * a.team * {width}", f"position + {width} <= stop")
            ThreadSweep(frame, whole, lanes, frame.groups).run(self.known, step.outputs, step.reductions)
        if width > 1 and has_tail(self.kernel, frame.variant.style):
            frame.emit("#pragma unroll 1")
            with frame.block(f"for (Index base = (stop & -{width}) + member; base < stop; base += a.team)"):
                tail = along(frame, self.axes, "base", "true")
                ThreadSweep(frame, tail, 1, 1).run(self.known, step.outputs, step.reductions)
        self.merge(step.reductions, "a.team")

    def hold(self, step: Pass, keep: Sequence[int]) -> None:
        """The whole row is one turn, so what later passes reuse stays in registers."""
        frame, lanes = self.frame, self.frame.variant.lanes
        self.hoist(step.targets)
        self.start(step.reductions)
        place = along(frame, self.axes, f"(member + group * a.team) * {lanes}", "position < stop")
        sweep = ThreadSweep(frame, place, lanes, frame.groups)
        self.known |= sweep.run(self.known, step.outputs, step.reductions, keep)
        self.merge(step.reductions, "a.team")


def _reused(frame: CudaFrame, steps: Sequence[Pass]) -> list[list[int]]:
    """For each pass, the per-element values that it computes and a later pass uses."""
    body = frame.kernel.body
    per_row = [value for value in range(len(body)) if is_per_row(frame.kernel, value)]
    computed_in: dict[int, int] = {}
    reused: set[int] = set()
    for number, step in enumerate(steps):
        new = needed(body, step.targets, [*per_row, *computed_in])
        reused |= {*step.targets, *(arg for value in new for arg in body[value].args)} & computed_in.keys()
        computed_in |= dict.fromkeys(new, number)
    return [sorted(value for value in reused if computed_in[value] == n) for n in range(len(steps))]


def whole_rows(frame: CudaFrame) -> None:
    holds, steps = frame.variant.style is Style.HELD, passes(frame.kernel)
    with frame.function("reduce", MAX_HOLDING_TEAM if holds else TEAM_THREADS):
        team = _Team(frame, variants.by_columns(frame.kernel))
        team.begin("blockIdx.x", "a.shift", "a.teams")
        frame.emit("const Index start = 0, stop = active ? a.length : 0;")
        for step, keep in zip(steps, _reused(frame, steps), strict=True):
            if holds:
                team.hold(step, keep)
            else:
                team.stream(step)
            team.finish(step.reductions)
        team.write_rows()


def split_rows(frame: CudaFrame) -> None:
    """Launches stand in for barriers between blocks, so there are no atomics and the order is fixed."""
    steps = passes(frame.kernel)
    done: list[int] = []
    for number, step in enumerate(steps):
        with frame.function(f"pass{number}", TEAM_THREADS):
            team = _Team(frame, variants.by_columns(frame.kernel))
            frame.emit(
                "const Index part = divide(blockIdx.x, a.blocks_across), start = part * a.part_length;"
            )
            team.begin("(blockIdx.x - part * a.blocks_across.value)", "a.shift", "a.teams")
            frame.emit(
                "const Index stop = !active ? 0 : part + 1 < a.parts ? start + a.part_length : a.length;"
            )
            team.finish(done, saved=True)
            team.stream(step)
            team.save(step.reductions, "part")
        if step.reductions:
            with frame.function(f"merge{number}", TEAM_THREADS):
                _merge_parts(_Team(frame, columns=False), step, done, steps[number + 1 :])
        done += step.reductions


def _merge_parts(team: _Team, step: Pass, done: Sequence[int], later: Sequence[Pass]) -> None:
    frame = team.frame
    team.begin("blockIdx.x", "a.merge_shift", f"({TEAM_THREADS} >> a.merge_shift)")
    team.start(step.reductions)
    frame.emit("const Index mergers = 1 << a.merge_shift;", "#pragma unroll 4")
    with frame.block("for (Index part = member; part < a.parts; part += mergers)"):
        frame.emit(*(f"state{number}[0].merge({team.slot(number, 'part')});" for number in step.reductions))
    team.merge(step.reductions, "mergers")
    if later:
        team.save(step.reductions, "a.parts")
    if not any(each.reductions for each in later):
        team.finish(done, saved=True)
        team.finish(step.reductions)
        team.write_rows()
