"""One thread's turn at the elements: a few groups, each of a few neighbouring lanes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from lazyt.lower_cuda import variants
from lazyt.lower_cuda.accumulators import accumulator
from lazyt.lower_cuda.frame import CudaFrame, Expressions
from lazyt.lower_cuda.primitives import c_type, cast, memory_type

# Declares the coordinates of group number `group`, and opens a block that runs if the group exists.
GroupOpener = Callable[[], AbstractContextManager[None]]


def along(frame: CudaFrame, axes: Sequence[int], position: str, condition: str) -> GroupOpener:
    """Groups at a flattened position on `axes`."""

    @contextmanager
    def place() -> Iterator[None]:
        frame.emit(f"const Index position = {position};")
        with frame.block(f"if ({condition})"):
            frame.locate(axes, "position")
            yield

    return place


@dataclass
class ThreadSweep:
    frame: CudaFrame
    place: GroupOpener
    lanes: int
    groups: int

    @contextmanager
    def each_group(self) -> Iterator[None]:
        with self.frame.unrolled("group", self.groups), self.place():
            yield

    def fetch(self, loads: Sequence[int], axis: int) -> Expressions:
        """Load every group now. The compiler could not move these loads above the stores itself."""
        frame, body = self.frame, self.frame.kernel.body
        if loads:
            frame.emit(*(f"{memory_type(body[n].dtype)} x{n}[{self.groups}][{self.lanes}];" for n in loads))
            with self.each_group():
                for value in loads:
                    frame.load(body[value].detail, f"x{value}[group]", self.lanes, axis)
        return {value: frame.loaded(value, f"x{value}[group][lane]") for value in loads}

    def fetch_ahead(self, known: Expressions, targets: Iterable[int]) -> Expressions:
        """Those loads for `targets` that gain from starting early."""
        kernel = self.frame.kernel
        slow = [
            value
            for value in self.frame.loads(known, targets)
            if not kernel.operands[kernel.body[value].detail].is_index
            and not variants.is_cached(kernel, kernel.body[value].detail)
        ]
        return self.fetch(slow if self.groups > 1 else [], kernel.fast_axis)

    def run(
        self,
        known: Expressions,
        outputs: Sequence[tuple[int, int]],
        reductions: Sequence[int] = (),
        keep: Sequence[int] = (),
    ) -> Expressions:
        """Write `outputs` and feed `reductions`. Gives the values in `keep`, for a later pass."""
        frame, kernel, body, lanes = self.frame, self.frame.kernel, self.frame.kernel.body, self.lanes
        targets = [*(value for _, value in outputs), *(body[n].args[0] for n in reductions)]
        known = known | self.fetch_ahead(known, targets)
        saved = [value for value in keep if value not in known]
        frame.emit(*(f"{c_type(body[n].dtype)} held{n}[{self.groups}][{lanes}];" for n in saved))
        with self.each_group():
            late = {}
            for value in frame.loads(known, targets):
                frame.emit(f"{memory_type(body[value].dtype)} x{value}[{lanes}];")
                frame.load(body[value].detail, f"x{value}", lanes, kernel.fast_axis)
                late[value] = frame.loaded(value, f"x{value}[lane]")
            frame.emit(*(f"{memory_type(body[value].dtype)} y{n}[{lanes}];" for n, value in outputs))
            frame.emit(*(f"{c_type(accumulator(kernel, n).takes)} run{n}[{lanes}];" for n in reductions))
            values, moved = known | late, {kernel.fast_axis: f"(i{kernel.fast_axis} + lane)"}
            if lanes > 1 and variants.lanes_go_in_step(kernel):
                values = frame.compute_in_step(values, targets, moved, lanes)
            with frame.unrolled("lane", lanes):
                values = frame.compute(values, targets, moved)
                frame.emit(*(f"held{value}[group][lane] = {values[value]};" for value in saved))
                frame.emit(*(f"y{number}[lane] = {values[value]};" for number, value in outputs))
                for number in reductions:
                    (arg,) = body[number].args
                    term = cast(values[arg], body[arg].dtype, accumulator(kernel, number).takes)
                    frame.emit(f"run{number}[lane] = {term};")
                    if variants.by_columns(kernel):
                        frame.emit(f"state{number}[lane].add(run{number}[lane], position);")
            if not variants.by_columns(kernel):
                frame.emit(*(f"add_run(state{n}[0], run{n}, position);" for n in reductions))
            for number, _ in outputs:
                frame.store(number, f"y{number}", lanes)
        return {value: known.get(value, f"held{value}[group][lane]") for value in keep}
